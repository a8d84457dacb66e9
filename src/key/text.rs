//! The encoding of `text` and `nocase`: the bytes, then 00. Inside, 00 is 01 01 and 01 is 01 02.

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;

use super::words::{invert, last_word, mask, repeated};
use crate::copy::append_first;

pub const END: u8 = 0;
const ESCAPE: u8 = 1;

#[inline(always)]
pub fn encode(cell: &[u8], descending: bool, out: &mut Vec<u8>) {
    if !copy_plain::<false>(cell, descending, out) {
        encode_escaped(cell, descending, out);
    }
}

#[inline(always)]
pub fn encode_folded(cell: &[u8], descending: bool, out: &mut Vec<u8>) {
    let trimmed = cell.first().is_some_and(|&first| first > b' ') && cell[cell.len() - 1] > b' ';
    if !(trimmed && copy_plain::<true>(cell, descending, out)) {
        encode_escaped(&fold(cell), descending, out);
    }
}

/// Encodes a word at a time, unless a byte needs an escape or, to `FOLD`, is not ASCII.
#[inline(always)]
fn copy_plain<const FOLD: bool>(cell: &[u8], descending: bool, out: &mut Vec<u8>) -> bool {
    let start = out.len();
    let unusual_in = |word: u64| needs_escape(word) | if FOLD { word } else { 0 };
    let encoded =
        |word: u64| ((if FOLD { lowercase(word) } else { word }) ^ mask(descending)).to_le_bytes();
    let (words, rest) = cell.as_chunks::<8>();
    let mut unusual = 0;
    for word in words {
        let word = u64::from_le_bytes(*word);
        unusual |= unusual_in(word);
        out.extend_from_slice(&encoded(word));
    }
    // The zeros above the last bytes supply the terminator.
    let last = last_word(cell);
    unusual |= unusual_in(last | repeated(b' ') << (8 * rest.len()));
    append_first(out, encoded(last), rest.len() + 1);
    let plain = unusual & repeated(0x80) == 0;
    if !plain {
        out.truncate(start);
    }
    plain
}

/// A word in which some byte's top bit is set if any byte of `word` is [`END`] or [`ESCAPE`].
#[inline(always)]
pub fn needs_escape(word: u64) -> u64 {
    word.wrapping_sub(repeated(2)) & !word
}

/// Lowers eight ASCII bytes.
#[inline(always)]
fn lowercase(word: u64) -> u64 {
    let from_a = word.wrapping_add(repeated(0x80 - b'A'));
    let past_z = word.wrapping_add(repeated(0x7f - b'Z'));
    word | (from_a & !past_z & repeated(0x80)) >> 2
}

#[cold]
fn encode_escaped(cell: &[u8], descending: bool, out: &mut Vec<u8>) {
    let start = out.len();
    cell.iter().for_each(|&byte| push_escaped(byte, out));
    out.push(END);
    if descending {
        invert(&mut out[start..]);
    }
}

#[inline]
pub fn push_escaped(byte: u8, out: &mut Vec<u8>) {
    match byte {
        END | ESCAPE => out.extend_from_slice(&[ESCAPE, byte + 1]),
        _ => out.push(byte),
    }
}

/// The byte that `first` stands for, which takes one of the `rest` if it is an escape.
#[inline]
pub fn unescape(first: u8, rest: &mut impl Iterator<Item = u8>) -> u8 {
    if first == ESCAPE { rest.next().map_or(0, |code| code - 1) } else { first }
}

/// Unicode's canonical caseless form, composed and trimmed. Bytes that are not UTF-8 stay.
#[cold]
pub fn fold(cell: &[u8]) -> Vec<u8> {
    let mut folded = Vec::with_capacity(cell.len());
    for (index, chunk) in cell.utf8_chunks().enumerate() {
        let mut text = chunk.valid();
        if index == 0 {
            text = text.trim_start();
        }
        if chunk.invalid().is_empty() {
            text = text.trim_end();
        }
        if text.is_ascii() {
            folded.extend(text.bytes().map(|byte| byte.to_ascii_lowercase()));
        } else {
            for letter in text.nfd().default_case_fold().nfc() {
                folded.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
        folded.extend_from_slice(chunk.invalid());
    }
    folded
}

#[inline(always)]
pub fn skip(encoded: &[u8], descending: bool) -> usize {
    let end = END ^ mask(descending) as u8;
    let (words, rest) = encoded.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word) ^ repeated(end);
        let ends = word.wrapping_sub(repeated(1)) & !word & repeated(0x80);
        if ends != 0 {
            return 8 * index + ends.trailing_zeros() as usize / 8 + 1;
        }
    }
    8 * words.len() + rest.iter().position(|&byte| byte == end).map_or(rest.len(), |at| at + 1)
}

/// The text of a whole ascending encoding, unless that has an escape.
#[inline(always)]
pub fn plain(encoded: &[u8]) -> Option<&[u8]> {
    let (_, text) = encoded.split_last()?;
    let (words, rest) = text.as_chunks::<8>();
    let last = needs_escape(last_word(text) | repeated(b' ') << (8 * rest.len()));
    let unusual =
        words.iter().fold(last, |any, word| any | needs_escape(u64::from_le_bytes(*word)));
    (unusual & repeated(0x80) == 0).then_some(text)
}

/// The length of the ascending text that `encoded` starts with, if that ends there and has no escape.
#[inline(always)]
pub fn short_plain_len(encoded: [u8; 16]) -> Option<usize> {
    let bytes = wide::u8x16::from_array(encoded);
    let len = bytes.simd_eq(wide::u8x16::splat(END)).to_bitmask().trailing_zeros();
    let escape = bytes.simd_eq(wide::u8x16::splat(ESCAPE)).to_bitmask().trailing_zeros();
    (len < escape).then_some(len as usize)
}

#[inline]
pub fn decode(encoded: &[u8], descending: bool, out: &mut Vec<u8>) {
    let flip = mask(descending) as u8;
    let body = &encoded[..skip(encoded, descending) - 1];
    let mut bytes = body.iter().map(|byte| byte ^ flip);
    if !body.contains(&(ESCAPE ^ flip)) {
        return out.extend(bytes);
    }
    while let Some(byte) = bytes.next() {
        out.push(unescape(byte, &mut bytes));
    }
}

//! Text as characters. A byte that is no part of valid UTF-8 is a character by itself, and is kept.

use std::ops::Range;

/// The length of the character that `text`, which is not empty, starts with.
#[inline(always)]
pub fn first_len(text: &[u8]) -> usize {
    let len = text[0].leading_ones() as usize;
    if len > 1 && text.get(..len).is_some_and(|bytes| str::from_utf8(bytes).is_ok()) {
        len
    } else {
        1
    }
}

/// The bytes of each character of `text`.
#[inline]
pub fn characters(mut text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    std::iter::from_fn(move || (!text.is_empty()).then(|| text.split_off(..first_len(text)))?)
}

#[inline]
pub fn count(text: &[u8]) -> usize {
    if text.is_ascii() { text.len() } else { characters(text).count() }
}

/// The length of the first `count` characters of `text`, or of all if it has fewer.
#[inline]
pub fn prefix_len(text: &[u8], count: usize) -> usize {
    match &text[..count.min(text.len())] {
        prefix if prefix.is_ascii() => prefix.len(),
        _ => characters(text).take(count).map(<[u8]>::len).sum(),
    }
}

/// The bytes of the characters from `start` up to `end`, counted from 0, as far as `text` has them.
#[inline]
pub fn span(text: &[u8], start: i64, end: i64) -> Range<usize> {
    let (start, end) = (start.max(0) as usize, end.max(0) as usize);
    let from = prefix_len(text, start);
    from..from + prefix_len(&text[from..], end.saturating_sub(start))
}

/// Appends `text` in lower case.
#[inline]
pub fn lower(text: &[u8], out: &mut Vec<u8>) {
    if text.is_ascii() {
        return out.extend(text.iter().map(u8::to_ascii_lowercase));
    }
    map(text, out, |letter| letter.to_lowercase().next().unwrap_or(letter))
}

/// Appends `text` in upper case. One letter stays one letter, so one whose capital is two, such as `ﬁ`, is left as it is.
#[inline]
pub fn upper(text: &[u8], out: &mut Vec<u8>) {
    if text.is_ascii() {
        return out.extend(text.iter().map(u8::to_ascii_uppercase));
    }
    map(text, out, |letter| match letter.to_uppercase() {
        _ if letter == 'ß' => 'ẞ',
        mut capital if capital.len() == 1 => capital.next().unwrap_or(letter),
        _ => letter,
    })
}

/// What [`lower`] or [`upper`] makes of `text`.
pub fn in_case(text: &[u8], change: fn(&[u8], &mut Vec<u8>)) -> Vec<u8> {
    let mut changed = Vec::with_capacity(text.len());
    change(text, &mut changed);
    changed
}

fn map(text: &[u8], out: &mut Vec<u8>, change: impl Fn(char) -> char) {
    for chunk in text.utf8_chunks() {
        for letter in chunk.valid().chars() {
            out.extend_from_slice(change(letter).encode_utf8(&mut [0; 4]).as_bytes());
        }
        out.extend_from_slice(chunk.invalid());
    }
}

//! The encoding of `num`, which `time` shares as seconds since 1970.
//!
//! ```text
//! 81..88  magnitude under 2^63: 1 to 8 bytes of (integer part * 2 + has a fraction), the fraction
//! 89      a larger one: count(integer digits), digits
//! 8A      infinity
//! FF      missing
//!
//! fraction  digits, or for a tiny number 00, inverted count(zeros after the point), digits
//! digits    a byte for two, (pair * 2 + more follow); the last pair is never zero
//! count     its length in bytes, then those bytes
//! ```
//! Being negative inverts every byte, and so does `desc`. Missing is never inverted.

use super::numeral::{Digits, Numeral, Plain, value_of};
use super::print::{TENS, write_integer, write_natural};
use super::words::{
    digit_pairs, digit_values, invert, last_word, mask, repeated, short_word, spread_digits,
    word_at,
};
use super::{Notation, Presence, Unreadable};
use crate::copy::append_first;

const POSITIVE: u8 = 0x80;
const HUGE: u8 = 0x89;
const INFINITE: u8 = 0x8a;
pub const MISSING: u8 = 0xff;
const TINY: u8 = 0;
const MORE_FOLLOW: u8 = 1;
/// Integer parts under this are written in binary.
const SMALL: u64 = 1 << 63;
/// A number with more zeros than this after "0." is tiny.
const MOST_ZEROS: i64 = 8;
/// A number is printed with an exponent where more zeros than this would pad its digits.
const MOST_PADDING: i64 = 40;

#[inline(always)]
pub fn encode(
    cell: &[u8],
    notation: &Notation,
    descending: bool,
    out: &mut Vec<u8>,
) -> Result<Presence, Unreadable> {
    match Plain::parse(cell, notation) {
        Some(Plain { negative, integer, scale: 0, .. }) => {
            put_integer(integer, false, (negative & (integer != 0)) ^ descending, out);
        }
        Some(Plain { negative, integer, fraction, .. }) => {
            let inverted = (negative & (integer | fraction != 0)) ^ descending;
            put_integer(integer, fraction != 0, inverted, out);
            put_eight_digits(fraction, inverted, out);
        }
        None => return encode_unusual(cell, notation, descending, out),
    }
    Ok(Presence::Present)
}

#[inline(always)]
pub fn encode_int(value: i64, descending: bool, out: &mut Vec<u8>) {
    if value == i64::MIN {
        return encode_scaled(value, 0, descending, out);
    }
    put_integer(value.unsigned_abs(), false, (value < 0) ^ descending, out);
}

/// Encodes `units / 10^scale`.
#[inline(never)]
pub fn encode_scaled(units: i64, scale: u8, descending: bool, out: &mut Vec<u8>) {
    let (magnitude, negative) = (units.unsigned_abs(), units < 0);
    // The fraction gets 18 digits. The rest are integers, tiny numbers and longer fractions.
    if let 1..=18 = scale {
        let power = TENS[usize::from(scale)] as u64;
        let (whole, fraction) =
            (magnitude / power, magnitude % power * TENS[18 - usize::from(scale)] as u64);
        if whole > 0 || fraction >= TENS[17 - MOST_ZEROS as usize] as u64 {
            put_integer(whole, fraction != 0, negative ^ descending, out);
            return put_eighteen_digits(fraction, negative ^ descending, out);
        }
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(magnitude).as_bytes();
    let exponent = -i64::from(scale);
    let digits = Digits { negative, integer: digits.into(), fraction: &[], exponent };
    encode_digits(&digits, descending, out);
}

/// Encodes `whole + billionths / 10^9`, whose two terms must not differ in sign.
#[inline]
pub fn encode_fixed(whole: i64, billionths: i32, descending: bool, out: &mut Vec<u8>) {
    let inverted = (whole < 0 || billionths < 0) ^ descending;
    put_integer(whole.unsigned_abs(), billionths != 0, inverted, out);
    if billionths != 0 {
        put_eighteen_digits(u64::from(billionths.unsigned_abs()) * TENS[9] as u64, inverted, out);
    }
}

/// Writes the head and an integer part under 2^63.
#[inline(always)]
fn put_integer(integer: u64, has_fraction: bool, inverted: bool, out: &mut Vec<u8>) {
    let (bytes, len) = integer_bytes(integer, has_fraction, inverted);
    append_first(out, bytes, len);
}

/// What [`put_integer`] writes, and its length. Any further bytes mean nothing.
#[inline(always)]
pub fn integer_bytes(integer: u64, has_fraction: bool, inverted: bool) -> ([u8; 9], usize) {
    let (head, rest, len) = integer_code(integer, has_fraction, inverted);
    let mut bytes = [head as u8; 9];
    bytes[1..].copy_from_slice(&rest.to_be_bytes());
    (bytes, len as usize)
}

/// An integer part's head, the next eight bytes as a big-endian number, and how many of the nine it takes.
#[inline(always)]
fn integer_code(integer: u64, has_fraction: bool, inverted: bool) -> (u64, u64, u64) {
    let tagged = integer << 1 | u64::from(has_fraction);
    let unused = u64::from((tagged | 1).leading_zeros()) / 8;
    let head = (u64::from(POSITIVE) + 8 - unused) ^ mask(inverted);
    (head & 0xff, tagged << (8 * unused) ^ mask(inverted), 9 - unused)
}

/// The encoding of `integer` and a `fraction` of eight digits as a big-endian word, and its length. The
/// word is right if that is at most 8. It takes no branch.
#[inline(always)]
pub fn short_code(integer: u64, fraction: u32, inverted: bool) -> (u64, u64) {
    let (head, rest, len) = integer_code(integer, fraction != 0, inverted);
    let (high, low) = (fraction / 10_000, fraction % 10_000);
    let pairs = u64::from((high / 100) << 24 | (high % 100) << 16 | (low / 100) << 8 | (low % 100));
    let reaches = |pair: u64| u64::from(pairs << (32 + 8 * pair) != 0);
    let count = reaches(0) + reaches(1) + reaches(2) + reaches(3);
    let digits = (pairs << 33 | 0x0001_0101 << 40 << (32 - 8 * count)) ^ mask(inverted);
    let past = |len: u64| (u64::MAX >> 8) >> (8 * (len - 1) % 64);
    let word = (head << 56 | rest >> 8) & !past(len)
        | digits >> (8 * len % 64) & past(len) & !past(len + count);
    (word, len + count + (integer >> 63) * 8)
}

/// Writes a fraction of eight digit values, the first one in the lowest byte. Zero is no bytes.
#[inline(always)]
fn put_eight_digits(digits: u64, inverted: bool, out: &mut Vec<u8>) {
    let pairs = four_pairs(digits);
    let len = 4 - pairs.leading_zeros() / 8;
    let more_follow = (0x0001_0101_u64 >> (32 - 8 * len)) as u32;
    let bytes = (pairs << 1 | more_follow) ^ mask(inverted) as u32;
    append_first(out, bytes.to_le_bytes(), len as usize);
}

/// Writes a `fraction` of eighteen digits, as [`put_eight_digits`] does.
#[inline(always)]
fn put_eighteen_digits(fraction: u64, inverted: bool, out: &mut Vec<u8>) {
    let (sixteen, word) = (fraction / 100, TENS[8] as u64);
    let (high, low) =
        (four_pairs(spread_digits(sixteen / word)), four_pairs(spread_digits(sixteen % word)));
    let pairs = u128::from(high) | u128::from(low) << 32 | u128::from(fraction % 100) << 64;
    let len = 16 - pairs.leading_zeros() / 8;
    let more_follow = u128::from(repeated(MORE_FOLLOW)) >> (72 - 8 * len);
    let bytes = (pairs << 1 | more_follow) ^ u128::from(inverted).wrapping_neg();
    append_first(out, bytes.to_le_bytes(), len as usize);
}

#[inline(always)]
fn four_pairs(digits: u64) -> u32 {
    let pairs = digit_pairs(digits) & 0x00ff_00ff_00ff_00ff;
    let pairs = (pairs | pairs >> 8) & 0x0000_ffff_0000_ffff;
    (pairs | pairs >> 16) as u32
}

/// Writes `integer.fraction`. The integer is under 2^63, and the number is not tiny.
#[inline(always)]
pub fn put_mixed(integer: u64, mut fraction: &[u8], inverted: bool, out: &mut Vec<u8>) {
    if fraction.len() <= 8 {
        let digits = digit_values(short_word(fraction));
        put_integer(integer, digits != 0, inverted, out);
        return put_eight_digits(digits, inverted, out);
    }
    while let [rest @ .., b'0'] = fraction {
        fraction = rest;
    }
    put_integer(integer, !fraction.is_empty(), inverted, out);
    put_digits(fraction, inverted, out);
}

#[inline(never)]
fn encode_unusual(
    cell: &[u8],
    notation: &Notation,
    descending: bool,
    out: &mut Vec<u8>,
) -> Result<Presence, Unreadable> {
    match Numeral::parse(cell, notation)? {
        Numeral::Finite(digits) => encode_digits(&digits, descending, out),
        Numeral::Infinite { negative } => out.push(INFINITE ^ mask(negative ^ descending) as u8),
        Numeral::Missing => {
            out.push(MISSING);
            return Ok(Presence::Missing);
        }
    }
    Ok(Presence::Present)
}

fn encode_digits(number: &Digits, descending: bool, out: &mut Vec<u8>) {
    let (integer, fraction) = (&*number.integer, number.fraction);
    if number.exponent == 0
        && integer.len() <= 19
        && let whole @ 1..SMALL = value_of(integer)
    {
        return put_mixed(whole, fraction, number.negative ^ descending, out);
    }
    let mut inline = [0; 48];
    let spilled;
    let digits = if fraction.is_empty() {
        integer
    } else if let Some(joined) = inline.get_mut(..integer.len() + fraction.len()) {
        joined[..integer.len()].copy_from_slice(integer);
        joined[integer.len()..].copy_from_slice(fraction);
        &*joined
    } else {
        spilled = [integer, fraction].concat();
        &spilled[..]
    };
    let Some(first) = digits.iter().position(|&digit| digit != b'0') else {
        return put_integer(0, false, descending, out);
    };
    let last = digits.iter().rposition(|&digit| digit != b'0').unwrap_or(first);
    let start = out.len();
    put_magnitude(
        &digits[first..=last],
        integer.len() as i64 - first as i64 + number.exponent,
        out,
    );
    if number.negative ^ descending {
        invert(&mut out[start..]);
    }
}

/// Writes `0.digits` times ten to the `point`. The first and last digits are not zero.
fn put_magnitude(digits: &[u8], point: i64, out: &mut Vec<u8>) {
    if point < -MOST_ZEROS {
        put_integer(0, true, false, out);
        out.push(TINY);
        put_count(point.unsigned_abs(), true, out);
        return put_digits(digits, false, out);
    }
    if point <= 0 {
        put_integer(0, true, false, out);
        let zeros = point.unsigned_abs() as usize;
        out.extend(std::iter::repeat_n(MORE_FOLLOW, zeros / 2));
        let (odd, paired) = digits.split_at(zeros % 2);
        out.extend(odd.iter().map(|digit| (digit - b'0') * 2 + u8::from(!paired.is_empty())));
        return put_digits(paired, false, out);
    }
    if point <= 19 {
        let (whole, fraction) = digits.split_at(digits.len().min(point as usize));
        let integer = value_of(whole) * 10_u64.pow(point as u32 - whole.len() as u32);
        if integer < SMALL {
            return put_mixed(integer, fraction, false, out);
        }
    }
    out.push(HUGE);
    put_count(point as u64, false, out);
    put_digits(digits, false, out);
}

fn put_count(count: u64, inverted: bool, out: &mut Vec<u8>) {
    let unused = count.leading_zeros() / 8;
    out.push((8 - unused as u8) ^ mask(inverted) as u8);
    append_first(out, (count << (8 * unused) ^ mask(inverted)).to_be_bytes(), 8 - unused as usize);
}

/// Writes ASCII `digits`, of which the last is not zero.
#[inline]
fn put_digits(digits: &[u8], inverted: bool, out: &mut Vec<u8>) {
    if digits.is_empty() {
        return;
    }
    let encoded = |word: u64| {
        let bytes = four_pairs(digit_values(word)) << 1 | u32::from_ne_bytes([MORE_FOLLOW; 4]);
        (bytes ^ mask(inverted) as u32).to_le_bytes()
    };
    let (words, rest) = digits.as_chunks::<8>();
    for word in words {
        out.extend_from_slice(&encoded(u64::from_le_bytes(*word)));
    }
    append_first(out, encoded(last_word(digits)), rest.len().div_ceil(2));
    *out.last_mut().unwrap() ^= MORE_FOLLOW;
}

/// Reads an encoding as if it were of a positive number in ascending order.
struct Reader<'a> {
    encoded: &'a [u8],
    at: usize,
    flip: u8,
}

/// What an encoding holds before its digits.
enum Lead {
    Missing,
    Infinite,
    Whole(u64),
    /// The digits that follow are this number's fraction.
    Mixed(u64),
    /// The number is `0.digits` times ten to this power.
    Scaled(i64),
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn open(encoded: &'a [u8]) -> (Self, Lead) {
        let mut reader = Self { encoded, at: 0, flip: mask(encoded[0] < POSITIVE) as u8 };
        let lead = match reader.byte() {
            head @ ..HUGE => match reader.integer(head - POSITIVE, 0) {
                1 if encoded[reader.at] ^ reader.flip == TINY => {
                    reader.at += 1;
                    Lead::Scaled(-reader.count(0xff))
                }
                tagged if tagged & 1 == 0 => Lead::Whole(tagged >> 1),
                tagged => Lead::Mixed(tagged >> 1),
            },
            HUGE => Lead::Scaled(reader.count(0)),
            INFINITE => Lead::Infinite,
            _ => Lead::Missing,
        };
        (reader, lead)
    }

    #[inline(always)]
    fn byte(&mut self) -> u8 {
        self.at += 1;
        self.encoded[self.at - 1] ^ self.flip
    }

    #[inline(always)]
    fn integer(&mut self, len: u8, flip: u8) -> u64 {
        let len = usize::from(len);
        let rest = &self.encoded[self.at..];
        let word = if rest.len() >= 8 { word_at(rest, 0) } else { short_word(rest) };
        self.at += len;
        (word.swap_bytes() ^ mask(self.flip != flip)) >> (64 - 8 * len)
    }

    fn count(&mut self, flip: u8) -> i64 {
        let len = self.byte() ^ flip;
        self.integer(len, flip) as i64
    }

    /// The remaining digits, two at a time.
    #[inline]
    fn pairs(&mut self) -> impl Iterator<Item = u8> {
        let mut more = true;
        std::iter::from_fn(move || {
            let byte = more.then(|| self.byte())?;
            more = byte & 1 == 1;
            Some(byte >> 1)
        })
    }

    fn write_digits(&mut self, out: &mut Vec<u8>) {
        out.extend(self.pairs().flat_map(|pair| [b'0' + pair / 10, b'0' + pair % 10]));
        out.pop_if(|digit| *digit == b'0');
    }

    #[inline(always)]
    fn is_negative(&self, descending: bool) -> bool {
        (self.flip != 0) ^ descending
    }
}

#[inline(always)]
pub fn skip(encoded: &[u8]) -> usize {
    let (mut reader, lead) = Reader::open(encoded);
    if matches!(lead, Lead::Mixed(_) | Lead::Scaled(_)) {
        reader.pairs().for_each(drop);
    }
    reader.at
}

#[inline(always)]
pub fn decode_int(encoded: &[u8], descending: bool) -> Option<i64> {
    match Reader::open(encoded) {
        (reader, Lead::Whole(integer)) => {
            let sign = mask(reader.is_negative(descending)) as i64;
            Some((integer as i64 ^ sign) - sign)
        }
        (_, Lead::Scaled(19)) => decode_smallest_int(encoded, descending),
        _ => None,
    }
}

/// An integer whose encoding lies within a word.
pub struct ShortInteger {
    pub magnitude: u64,
    pub is_negative: bool,
    /// The bytes of the encoding.
    pub len: u64,
    /// Whether the word holds such an integer. If not, the rest means nothing.
    pub is_valid: bool,
}

/// The integer whose encoding starts `word`. It takes no branch.
#[inline(always)]
pub fn decode_word(word: u64, descending: bool) -> ShortInteger {
    let inverted = word >> 56 < u64::from(POSITIVE);
    let word = word ^ mask(inverted);
    let len = (word >> 56) - u64::from(POSITIVE);
    let tagged = word << 8 >> ((8 * len).wrapping_neg() % 64);
    let is_valid = (len.wrapping_sub(1) < 7) & (tagged & 1 == 0);
    ShortInteger {
        magnitude: tagged >> 1,
        is_negative: inverted ^ descending,
        len: len + 1,
        is_valid,
    }
}

#[cold]
fn decode_smallest_int(encoded: &[u8], descending: bool) -> Option<i64> {
    let mut smallest = Vec::new();
    encode_int(i64::MIN, descending, &mut smallest);
    encoded.starts_with(&smallest).then_some(i64::MIN)
}

/// The reverse of [`encode_fixed`].
#[inline]
pub fn decode_fixed(encoded: &[u8], descending: bool) -> Option<(i64, i32)> {
    let (mut reader, lead) = Reader::open(encoded);
    let (whole, billionths) = match lead {
        Lead::Whole(whole) => (whole, 0),
        Lead::Mixed(whole) => {
            let places = [100_000_000, 1_000_000, 10_000, 100, 1];
            let tenths = reader.pairs().zip(places).map(|(pair, place)| u64::from(pair) * place);
            (whole, tenths.sum::<u64>() / 10)
        }
        _ => return None,
    };
    let sign = if reader.is_negative(descending) { -1 } else { 1 };
    Some((whole as i64 * i64::from(sign), billionths as i32 * sign))
}

#[inline]
pub fn canonical(encoded: &[u8], descending: bool, out: &mut Vec<u8>) {
    let (mut reader, lead) = Reader::open(encoded);
    let signed = reader.is_negative(descending) & !matches!(lead, Lead::Missing);
    append_first(out, [b'-'], usize::from(signed));
    match lead {
        Lead::Missing => {}
        Lead::Infinite => out.extend_from_slice(b"inf"),
        Lead::Whole(integer) => write_natural(integer, out),
        Lead::Mixed(integer) => {
            write_natural(integer, out);
            out.push(b'.');
            reader.write_digits(out);
        }
        Lead::Scaled(point) => write_scaled(reader, point, out),
    }
}

fn write_scaled(mut reader: Reader, point: i64, out: &mut Vec<u8>) {
    let start = out.len();
    if (-MOST_PADDING..0).contains(&point) {
        out.extend_from_slice(b"0.");
        out.resize(out.len() + point.unsigned_abs() as usize, b'0');
        return reader.write_digits(out);
    }
    reader.write_digits(out);
    let len = (out.len() - start) as i64;
    if point < 0 || point > len + MOST_PADDING {
        if len > 1 {
            out.insert(start + 1, b'.');
        }
        out.push(b'e');
        write_integer(point - 1, out);
    } else if point < len {
        out.insert(start + point as usize, b'.');
    } else {
        out.resize(start + point as usize, b'0');
    }
}

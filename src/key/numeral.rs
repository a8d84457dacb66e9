//! How numbers are written in cells: the one grammar of `num` keys and of sums.

use std::borrow::Cow;

use super::Notation;
use super::notation::is_missing;
use super::unreadable::{Cause, Unreadable};
use super::words::{
    digit_values, eight_digits, last_word, over_nine, repeated, short_word, word_at,
};

/// The most digits that an exponent may have.
pub const EXPONENT_DIGITS: usize = 18;

/// The usual number: at most 16 bytes, with no spaces, exponent or grouping.
pub struct Plain {
    pub negative: bool,
    pub integer: u64,
    /// The digits after the point as values 0 to 9, the first one in the lowest byte.
    pub fraction: u64,
    /// How many digits follow the point, at most 8.
    pub scale: usize,
}

impl Plain {
    /// `None` leaves the cell to [`Numeral::parse`].
    #[inline(always)]
    pub fn parse(cell: &[u8], notation: &Notation) -> Option<Self> {
        let (len, words @ (negative, front, back)) = (cell.len(), Self::words(cell)?);
        if let Some(integer) = Self::integer(words, len) {
            return Some(integer);
        }
        let others = u128::from(over_nine(back)) << 64 | u128::from(over_nine(front));
        let scale = others.leading_zeros() as usize / 8;
        if others & (others - 1) != 0
            || !(1..=8).contains(&scale)
            || cell[len - 1 - scale] != notation.point()
        {
            return None;
        }
        let integer = (u128::from(back) << 64 | u128::from(front)) << (8 * (scale + 1));
        let integer = sixteen_digits(integer as u64, (integer >> 64) as u64);
        Some(Self { negative, integer, fraction: back >> (8 * (8 - scale)), scale })
    }

    /// The cell's sign, and its bytes less `0` as two words.
    #[inline(always)]
    fn words(cell: &[u8]) -> Option<(bool, u64, u64)> {
        let len = cell.len();
        let negative = *cell.first()? == b'-';
        // The sign becomes a leading zero, and the cell is padded in front to 16 digits.
        let zeros = repeated(b'0') ^ (u64::from(negative) * u64::from(b'-' ^ b'0'));
        let (front, back) = match len {
            9..=16 => (
                (word_at(cell, 0) ^ zeros) << (8 * (16 - len)),
                word_at(cell, len - 8) ^ repeated(b'0'),
            ),
            ..=8 if len > usize::from(negative) => {
                (0, (short_word(cell) ^ zeros) << (8 * (8 - len)))
            }
            _ => return None,
        };
        Some((negative, front, back))
    }

    #[inline(always)]
    fn integer((negative, front, back): (bool, u64, u64), len: usize) -> Option<Self> {
        if over_nine(front) | over_nine(back) != 0 {
            return None;
        }
        let integer = if len <= 8 { eight_digits(back) } else { sixteen_digits(front, back) };
        Some(Self { negative, integer, fraction: 0, scale: 0 })
    }
}

/// Any cell of a numeric column.
pub enum Numeral<'a> {
    Missing,
    Infinite { negative: bool },
    Finite(Digits<'a>),
}

/// `integer.fraction` times ten to the `exponent`, with ASCII digits as written.
pub struct Digits<'a> {
    pub negative: bool,
    pub integer: Cow<'a, [u8]>,
    pub fraction: &'a [u8],
    pub exponent: i64,
}

impl<'a> Numeral<'a> {
    #[inline(always)]
    pub fn parse(cell: &'a [u8], notation: &Notation) -> Result<Self, Unreadable> {
        let cell = cell.trim_ascii();
        let unreadable = match notation.decimal_comma {
            true => Cause::NotACommaNumber,
            false => Cause::NotANumber,
        };
        let (negative, unsigned) = split_sign(cell);
        let (integer, rest) = split_integer(unsigned, notation);
        let (fraction, rest) =
            rest.strip_prefix(&[notation.point()]).map_or((&[][..], rest), split_digits);
        if integer.is_empty() && fraction.is_empty() {
            let is = |word: &[u8]| unsigned.eq_ignore_ascii_case(word);
            return if is(b"inf") || is(b"infinity") {
                Ok(Self::Infinite { negative })
            } else if is_missing(cell) || is(b"nan") {
                Ok(Self::Missing)
            } else {
                Err(unreadable.into())
            };
        }
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', exponent @ ..] => {
                let (negative, unsigned) = split_sign(exponent);
                let (digits @ [_, ..], []) = split_digits(unsigned) else {
                    return Err(unreadable.into());
                };
                if digits.iter().skip_while(|&&digit| digit == b'0').count() > EXPONENT_DIGITS {
                    return Err(Cause::ExponentTooLong.into());
                }
                if negative { -(value_of(digits) as i64) } else { value_of(digits) as i64 }
            }
            _ => return Err(unreadable.into()),
        };
        Ok(Self::Finite(Digits { negative, integer, fraction, exponent }))
    }
}

/// The digits of a number's integer part, without the marks between thousands, and the rest.
///
/// Only the mark that the notation does not use as its point is taken. Were `1.250,50` read beside
/// `1,250.50`, the `1.250` of the same column would pass for one and a quarter.
#[inline(always)]
fn split_integer<'a>(text: &'a [u8], notation: &Notation) -> (Cow<'a, [u8]>, &'a [u8]) {
    let (first, after_first) = split_digits(text);
    let (mut integer, mut rest) = (Cow::Borrowed(first), after_first);
    if matches!(first.len(), 1..=3) && first[0] != b'0' {
        let mark = if notation.decimal_comma { b"." } else { b"," };
        while let Some((group @ [_, _, _], after)) = rest.strip_prefix(mark).map(split_digits) {
            integer.to_mut().extend_from_slice(group);
            rest = after;
        }
        // The lone comma of `1,250` may as well stand before a fraction.
        let is_told = notation.decimal_comma || notation.thousands;
        if !is_told && integer.len() == first.len() + 3 && !rest.starts_with(b".") {
            return (Cow::Borrowed(first), after_first);
        }
    }
    (integer, rest)
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    let first = text.first();
    (first == Some(&b'-'), &text[usize::from(matches!(first, Some(b'-' | b'+')))..])
}

/// The leading digits, and the rest.
#[inline(always)]
pub fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    let digits_in = |word: u64| over_nine(word ^ repeated(b'0')).trailing_zeros() as usize / 8;
    for (index, word) in text.as_chunks::<8>().0.iter().enumerate() {
        let digits = digits_in(u64::from_le_bytes(*word));
        if digits < 8 {
            return text.split_at(8 * index + digits);
        }
    }
    text.split_at(text.len() / 8 * 8 + digits_in(last_word(text)))
}

/// The number that at most 19 significant ASCII digits make.
#[inline(always)]
pub fn value_of(digits: &[u8]) -> u64 {
    const TENS: [u64; 8] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000];
    let (words, rest) = digits.as_chunks::<8>();
    let value = words.iter().fold(0, |value, word| {
        value * 100_000_000 + eight_digits(digit_values(u64::from_le_bytes(*word)))
    });
    let last = digit_values(last_word(digits)) << 8 << (56 - 8 * rest.len());
    value * TENS[rest.len()] + eight_digits(last)
}

#[inline(always)]
pub fn sixteen_digits(front: u64, back: u64) -> u64 {
    eight_digits(front).wrapping_mul(100_000_000).wrapping_add(eight_digits(back))
}

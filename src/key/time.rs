//! `time` keys: seconds since 1970 in the encoding of numbers, and the quick reading of ISO 8601.

use std::io::Write;

use jiff::{SignedDuration, civil};

use super::calendar::{self, Instant};
use super::notation::is_missing;
use super::number::{self, MISSING};
use super::numeral::{split_digits, value_of};
use super::words::{digit_pairs, over_nine, word_at};
use super::{Notation, Presence, Unreadable};

const DAY: i64 = 86_400;
const DAYS_IN_400_YEARS: i64 = 146_097;

#[inline]
pub fn encode(
    cell: &[u8],
    notation: &Notation,
    descending: bool,
    out: &mut Vec<u8>,
) -> Result<Presence, Unreadable> {
    match notation.time_format.is_none().then(|| parse_iso(cell)).flatten() {
        Some((seconds, [])) => number::encode_int(seconds, descending, out),
        Some((seconds @ 0.., fraction)) => {
            number::put_mixed(seconds as u64, &fraction[..fraction.len().min(9)], descending, out);
        }
        Some((seconds, fraction)) => {
            put_instant(Instant::new(seconds, nanoseconds(fraction) as i32), descending, out);
        }
        None => return encode_unusual(cell, notation, descending, out),
    }
    Ok(Presence::Present)
}

#[cold]
fn encode_unusual(
    cell: &[u8],
    notation: &Notation,
    descending: bool,
    out: &mut Vec<u8>,
) -> Result<Presence, Unreadable> {
    let Some(instant) = parse_unusual(cell, notation)? else {
        out.push(MISSING);
        return Ok(Presence::Missing);
    };
    put_instant(instant, descending, out);
    Ok(Presence::Present)
}

/// The time since 1970 that a cell spells; `None` is a missing value.
#[inline]
pub fn parse_time(cell: &[u8], notation: &Notation) -> Result<Option<Instant>, Unreadable> {
    match notation.time_format.is_none().then(|| parse_iso(cell)).flatten() {
        Some((seconds, fraction)) => Ok(Some(Instant::new(seconds, nanoseconds(fraction) as i32))),
        None => parse_unusual(cell, notation),
    }
}

fn parse_unusual(cell: &[u8], notation: &Notation) -> Result<Option<Instant>, Unreadable> {
    let cell = cell.trim_ascii();
    Ok(match &notation.time_format {
        _ if is_missing(cell) => None,
        Some(format) => Some(format.read(cell)?),
        None => Some(calendar::parse(cell)?),
    })
}

fn put_instant(instant: Instant, descending: bool, out: &mut Vec<u8>) {
    number::encode_fixed(instant.as_secs(), instant.subsec_nanos(), descending, out);
}

/// The nanoseconds in the digits of a second's fraction. Digits past the ninth are dropped.
pub fn nanoseconds(fraction: &[u8]) -> u64 {
    let digits = &fraction[..fraction.len().min(9)];
    value_of(digits) * 10_u64.pow(9 - digits.len() as u32)
}

/// If `word` has digits where `shape` has `0`, and its other bytes, the number at each two digits.
#[inline(always)]
fn match_shape(word: u64, shape: &[u8; 8]) -> Option<[u8; 8]> {
    let digits = word ^ u64::from_le_bytes(*shape);
    let punctuation = u64::from_le_bytes(shape.map(|byte| if byte == b'0' { 0 } else { 0xff }));
    (over_nine(digits) | digits & punctuation == 0).then(|| digit_pairs(digits).to_le_bytes())
}

/// The seconds and the fraction's digits of `YYYY-MM-DD[ HH:MM[:SS[.fraction][Z|+HH:MM]]]` or
/// `YYYYMMDD`.
#[inline(always)]
fn parse_iso(cell: &[u8]) -> Option<(i64, &[u8])> {
    if cell.len() < 10 {
        let [century, _, year, _, month, _, day, _] =
            match_shape(u64::from_le_bytes(cell.try_into().ok()?), b"00000000")?;
        return Some((DAY * days_since_1970(century, year, month, day)?, &[]));
    }
    let (front, back) = (word_at(cell, 0), word_at(cell, 2));
    let ([century, ..], [year, _, _, month, _, _, day, _]) = match cell[4] {
        b'/' => (match_shape(front, b"0000/00/")?, match_shape(back, b"00/00/00")?),
        _ => (match_shape(front, b"0000-00-")?, match_shape(back, b"00-00-00")?),
    };
    let midnight = DAY * days_since_1970(century, year, month, day)?;
    if cell.len() == 10 {
        return Some((midnight, &[]));
    }
    if cell.len() < 16 || !matches!(cell[10], b' ' | b'T') {
        return None;
    }
    let (clock, rest) = match cell.get(19..) {
        Some(rest) => (word_at(cell, 11), rest),
        None if cell.len() == 16 => {
            (word_at(cell, 8) >> 24 | u64::from_le_bytes(*b"\0\0\0\0\0:00"), &[][..])
        }
        None => return None,
    };
    let [hour @ ..24, _, _, minute @ ..60, _, _, second @ ..60, _] =
        match_shape(clock, b"00:00:00")?
    else {
        return None;
    };
    let seconds = midnight + i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second);
    let (fraction, zone) = match rest {
        [b'.', rest @ ..] if rest.first()?.is_ascii_digit() => split_digits(rest),
        rest => (&[][..], rest),
    };
    let offset = match *zone {
        [] | [b'Z'] => 0,
        [sign @ (b'+' | b'-'), h1, h2, b':', m1, m2] => {
            let word = u64::from_le_bytes([h1, h2, m1, m2, b'0', b'0', b'0', b'0']);
            let [hours @ ..24, _, minutes @ ..60, ..] = match_shape(word, b"00000000")? else {
                return None;
            };
            // The comma lies between plus and minus in ASCII.
            (i64::from(b',') - i64::from(sign))
                * (i64::from(hours) * 3600 + i64::from(minutes) * 60)
        }
        _ => return None,
    };
    Some((seconds - offset, fraction))
}

/// `None` for a date that does not exist, and for 29 February, which is left to the calendar.
#[inline(always)]
fn days_since_1970(century: u8, year: u8, month: u8, day: u8) -> Option<i64> {
    const LENGTHS: [u8; 12] = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    const SINCE_MARCH: [u16; 12] = [306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275];
    const MARCH_OF_YEAR_ZERO: i64 = -719_468;
    let (month, day) = (usize::from(month.wrapping_sub(1)), day.wrapping_sub(1));
    if day >= *LENGTHS.get(month)? {
        return None;
    }
    // Years that begin in March end in their leap day. One more cycle keeps them positive.
    let year = u32::from(century) * 100 + u32::from(year) + 400 - u32::from(month < 2);
    let days = year * 365 + year / 4 - year / 100 + year / 400;
    let days = days + u32::from(SINCE_MARCH[month]) + u32::from(day);
    Some(i64::from(days) - DAYS_IN_400_YEARS + MARCH_OF_YEAR_ZERO)
}

pub fn canonical(encoded: &[u8], descending: bool, out: &mut Vec<u8>) {
    let Some((seconds, nanoseconds)) = number::decode_fixed(encoded, descending) else { return };
    // An offset can carry an instant out of jiff's years, but the calendar repeats.
    let cycles = seconds.div_euclid(DAYS_IN_400_YEARS * DAY);
    let rest = SignedDuration::new(seconds.rem_euclid(DAYS_IN_400_YEARS * DAY), nanoseconds);
    let time = civil::date(1970, 1, 1).at(0, 0, 0, 0) + rest;
    let (year, month, day) = (i64::from(time.year()) + 400 * cycles, time.month(), time.day());
    let written = match year {
        0..=9999 => write!(out, "{year:04}"),
        _ => write!(out, "{year:+07}"),
    };
    written.and(write!(out, "-{month:02}-{day:02}T{}Z", time.time())).expect("a vector takes all");
}

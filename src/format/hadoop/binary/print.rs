//! Binary values to the text that Hive prints for them.

use std::fmt::{Display, LowerExp};
use std::io::Write;

use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::{
    EMPTY_STRING, EPOCH, LOW_SECOND_BITS, LOW_SECONDS, SECONDS_A_DAY, reverse_nine_digits,
};
use crate::format::hadoop::lines::push_string_cell;
use crate::format::hadoop::schema::HiveType;
use crate::format::text::NULL;
use crate::format::wire::{take_size, take_text, take_vint, whole_vint};

/// Appends `value` as a cell of a line. Returns `None` if it is no value of `kind`.
#[inline]
pub fn print(kind: HiveType, value: &[u8], line: &mut Vec<u8>) -> Option<()> {
    match (kind, value) {
        (_, []) => line.extend(NULL),
        (HiveType::String, [EMPTY_STRING]) => {}
        (HiveType::String | HiveType::Varchar(_), _) => push_string_cell(value, line),
        (HiveType::Char(size), _) => {
            let padding = (size as usize).saturating_sub(super::characters(value));
            push_string_cell(&[value, &b" ".repeat(padding)].concat(), line);
        }
        (HiveType::Boolean, [0]) => line.extend(b"false"),
        (HiveType::Boolean, [1]) => line.extend(b"true"),
        (HiveType::Boolean | HiveType::Opaque, _) => return None,
        (HiveType::TinyInt, _) => print_integer(i8::from_be_bytes(value.try_into().ok()?), line),
        (HiveType::SmallInt, _) => print_integer(i16::from_be_bytes(value.try_into().ok()?), line),
        (HiveType::Int, _) => print_integer(i32::try_from(whole_vint(value)?).ok()?, line),
        (HiveType::BigInt, _) => print_integer(whole_vint(value)?, line),
        (HiveType::Float, _) => print_float(f32::from_be_bytes(value.try_into().ok()?), line)?,
        (HiveType::Double, _) => print_float(f64::from_be_bytes(value.try_into().ok()?), line)?,
        (HiveType::Date, _) => {
            let day = civil_time(whole_vint(value)?.checked_mul(SECONDS_A_DAY)?)?;
            print_date(day, line);
        }
        (HiveType::Timestamp, _) => print_timestamp(value, line)?,
        (HiveType::Decimal { scale, .. }, _) => print_decimal(value, scale as usize, line)?,
    }
    Some(())
}

#[inline]
fn print_integer(value: impl itoa::Integer, line: &mut Vec<u8>) {
    line.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Appends the last `N` digits of `value`.
#[inline]
fn print_digits<const N: usize>(value: impl Into<i64>, line: &mut Vec<u8>) {
    let (mut digits, mut value) = ([0; N], value.into());
    for digit in digits.iter_mut().rev() {
        (*digit, value) = (b'0' + (value % 10) as u8, value / 10);
    }
    line.extend(digits);
}

/// Prints as Java's `toString` does since version 19.
fn print_float<F>(value: F, line: &mut Vec<u8>) -> Option<()>
where
    F: Copy + Display + LowerExp + Into<f64>,
{
    let (wide, start): (f64, _) = (value.into(), line.len());
    if wide.is_nan() {
        line.extend(b"NaN");
    } else if wide.is_infinite() {
        line.extend(if wide < 0.0 { &b"-Infinity"[..] } else { b"Infinity" });
    } else if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        write!(line, "{value}").ok()?;
        if !line[start..].contains(&b'.') {
            line.extend(b".0");
        }
    } else {
        write!(line, "{value:e}").ok()?;
        if !line[start..].contains(&b'.') {
            line.truncate(start);
            write!(line, "{value:.1e}").ok()?;
        }
        line[start..].make_ascii_uppercase();
    }
    Some(())
}

/// Hive's years run from 0 to 9999.
fn civil_time(seconds: i64) -> Option<DateTime> {
    EPOCH.checked_add(SignedDuration::from_secs(seconds)).ok().filter(|time| time.year() >= 0)
}

fn print_date(time: DateTime, line: &mut Vec<u8>) {
    print_digits::<4>(time.year(), line);
    for part in [time.month(), time.day()] {
        line.push(b'-');
        print_digits::<2>(part, line);
    }
}

fn print_timestamp(value: &[u8], line: &mut Vec<u8>) -> Option<()> {
    let (word, mut rest) = value.split_first_chunk()?;
    let word = u32::from_be_bytes(*word);
    let (mut seconds, mut reversed) = (i64::from(word & LOW_SECONDS), 0);
    if word > LOW_SECONDS {
        reversed = take_vint(&mut rest)?;
        if reversed < 0 {
            reversed = !reversed;
            seconds |= take_vint(&mut rest)?.checked_mul(1 << LOW_SECOND_BITS)?;
        }
    }
    if !rest.is_empty() || reversed > 999_999_999 {
        return None;
    }
    let time = civil_time(seconds)?;
    print_date(time, line);
    for (separator, part) in [(b' ', time.hour()), (b':', time.minute()), (b':', time.second())] {
        line.push(separator);
        print_digits::<2>(part, line);
    }
    if reversed > 0 {
        line.push(b'.');
        print_digits::<9>(reverse_nine_digits(reversed), line);
        while line.pop_if(|digit| *digit == b'0').is_some() {}
    }
    Some(())
}

/// A value with more decimals than its column keeps them, where Hive would round.
fn print_decimal(mut value: &[u8], column_scale: usize, line: &mut Vec<u8>) -> Option<()> {
    let scale = take_size(&mut value).filter(|&scale| scale <= 38)?;
    let bytes = take_text(&mut value).filter(|bytes| bytes.len() <= 16 && value.is_empty())?;
    let (&first, rest) = bytes.split_first()?;
    let unscaled =
        rest.iter().fold(i128::from(first as i8), |sum, &byte| sum << 8 | i128::from(byte));
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(unscaled.unsigned_abs()).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    let zeros = |count| std::iter::repeat_n(b'0', count);
    line.extend((unscaled < 0).then_some(b'-'));
    line.extend(if whole.is_empty() { b"0" } else { whole });
    if scale.max(column_scale) > 0 {
        line.push(b'.');
        line.extend(zeros(scale - fraction.len()));
        line.extend(fraction);
        line.extend(zeros(column_scale.saturating_sub(scale)));
    }
    Some(())
}

//! Text to binary values.

use std::str::FromStr;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, ToPrimitive, Zero};
use jiff::civil::{Date, DateTime};

use super::{
    EMPTY_STRING, EPOCH, LOW_SECOND_BITS, LOW_SECONDS, SECONDS_A_DAY, characters,
    reverse_nine_digits,
};
use crate::format::hadoop::schema::HiveType;
use crate::format::wire::{push_text, push_vint};

/// No number or time needs more, and parsing a longer decimal is slow.
const MOST_TEXT: usize = 1100;

/// Appends the value that `text` stands for, which is NULL for an empty cell that is no `string`.
/// Returns `None` if `kind` cannot hold the value.
#[inline]
pub fn store(kind: HiveType, text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match (kind, text) {
        (HiveType::String, []) => out.push(EMPTY_STRING),
        (HiveType::String, [EMPTY_STRING]) => return None,
        (HiveType::String, _) => out.extend_from_slice(text),
        (_, []) => {}
        (HiveType::Varchar(size), _) => store_limited(text, size, out)?,
        (HiveType::Char(size), _) => {
            let end = text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
            store_limited(&text[..end], size, out)?;
        }
        (HiveType::Boolean, _) if text.eq_ignore_ascii_case(b"true") => out.push(1),
        (HiveType::Boolean, _) if text.eq_ignore_ascii_case(b"false") => out.push(0),
        (HiveType::Boolean | HiveType::Opaque, _) => return None,
        (HiveType::TinyInt, _) => out.extend(parse::<i8>(text)?.to_be_bytes()),
        (HiveType::SmallInt, _) => out.extend(parse::<i16>(text)?.to_be_bytes()),
        (HiveType::Int, _) => push_vint(parse::<i32>(text)?.into(), out),
        (HiveType::BigInt, _) => push_vint(parse(text)?, out),
        (HiveType::Float, _) => out.extend(parse_float::<f32>(text)?.to_be_bytes()),
        (HiveType::Double, _) => out.extend(parse_float::<f64>(text)?.to_be_bytes()),
        (HiveType::Date, _) => {
            // The parser would take a time of day too, and drop it.
            let date: Date = parse(text).filter(|_| text.len() == "2016-11-26".len())?;
            push_vint(seconds_of(date.into())? / SECONDS_A_DAY, out);
        }
        (HiveType::Timestamp, _) => store_timestamp(text, out)?,
        (HiveType::Decimal { precision, scale }, _) => store_decimal(text, precision, scale, out)?,
    }
    Some(())
}

#[inline]
fn parse<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok().filter(|text| text.len() <= MOST_TEXT)?.parse().ok()
}

/// Refuses a finite number that is too large for `F`.
fn parse_float<F: FromStr + Copy + Into<f64>>(text: &[u8]) -> Option<F> {
    parse(text)
        .filter(|&value: &F| value.into().is_finite() || !text.iter().any(u8::is_ascii_digit))
}

fn store_limited(text: &[u8], size: u32, out: &mut Vec<u8>) -> Option<()> {
    (characters(text) <= size as usize).then(|| out.extend_from_slice(text))
}

/// The whole seconds since 1970, rounded down.
fn seconds_of(time: DateTime) -> Option<i64> {
    let whole = time.date().at(time.hour(), time.minute(), time.second(), 0);
    (time.year() >= 0).then(|| whole.duration_since(EPOCH).as_secs())
}

fn store_timestamp(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    // The parser would take an offset too, and drop it.
    let has_offset = text.iter().skip("2016-11-26".len()).any(|byte| b"+-[".contains(byte));
    let time: DateTime = parse(text).filter(|_| !has_offset && text.get(4) == Some(&b'-'))?;
    let seconds = seconds_of(time)?;
    let reversed = reverse_nine_digits(time.subsec_nanosecond().into());
    let high = seconds >> LOW_SECOND_BITS;
    let more = u32::from(high != 0 || reversed != 0) << LOW_SECOND_BITS;
    out.extend((seconds as u32 & LOW_SECONDS | more).to_be_bytes());
    if high != 0 {
        push_vint(!reversed, out);
        push_vint(high, out);
    } else if reversed != 0 {
        push_vint(reversed, out);
    }
    Some(())
}

fn store_decimal(text: &[u8], precision: u32, scale: u32, out: &mut Vec<u8>) -> Option<()> {
    let number: BigDecimal = parse(text).filter(|_| !text.contains(&b'_'))?;
    // An extreme exponent is out of range anyway, and would overflow below.
    i16::try_from(number.fractional_digit_count()).ok()?;
    let number = number.normalized();
    let decimals = number.fractional_digit_count();
    let whole_digits = if number.is_zero() { 0 } else { number.digits().to_i64()? - decimals };
    if decimals > scale.into() || whole_digits > (precision - scale).into() {
        return None;
    }
    let (unscaled, decimals): (BigInt, _) =
        number.with_scale(decimals.max(0)).into_bigint_and_exponent();
    push_vint(decimals, out);
    push_text(&unscaled.to_signed_bytes_be(), out);
    Some(())
}

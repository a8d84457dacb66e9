//! Prints numbers, dates and times as DuckDB does.

use std::io::Write;
use std::ops::RangeInclusive;

use super::float::shortest_decimal;
use super::words::{repeated, spread_digits};
use crate::copy::append_first;

/// What follows a timestamp that has a time zone.
pub(crate) const UTC: &str = "+00";

// Lengths of time in microseconds.
pub(crate) const SECOND: i64 = 1_000_000;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;

/// The days of jiff's years, -9999 to 9999.
pub(crate) const DAYS: RangeInclusive<i64> = -4_371_587..=2_932_896;

/// The powers of ten that fit 64 bits.
pub(crate) const TENS: [i64; 19] = powers_of(10);

pub(super) const fn powers_of<const N: usize>(base: i64) -> [i64; N] {
    let (mut powers, mut index) = ([1; N], 1);
    while index < N {
        powers[index] = powers[index - 1] * base;
        index += 1;
    }
    powers
}

/// Appends `integer`. Its sign and its length take few branches, since those are hard to predict.
#[inline(always)]
pub(crate) fn write_integer(integer: i64, out: &mut Vec<u8>) {
    append_first(out, [b'-'], usize::from(integer < 0));
    write_natural(integer.unsigned_abs(), out);
}

#[inline(always)]
pub(super) fn write_natural(number: u64, out: &mut Vec<u8>) {
    const WORD: u64 = TENS[8] as u64;
    if number < WORD {
        write_short(number, out);
    } else if number < WORD * WORD {
        write_short(number / WORD, out);
        out.extend_from_slice(&(spread_digits(number % WORD) | repeated(b'0')).to_le_bytes());
    } else {
        out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    }
}

/// Appends a `number` of up to eight digits.
#[inline(always)]
fn write_short(number: u64, out: &mut Vec<u8>) {
    let digits = spread_digits(number);
    let zeros = (digits | 1 << 56).trailing_zeros() / 8;
    let text = (digits | repeated(b'0')) >> (8 * zeros);
    append_first(out, text.to_le_bytes(), 8 - zeros as usize);
}

/// Appends `units / 10^scale`, with `point` before any decimal places.
#[inline]
pub(crate) fn write_decimal(units: i64, scale: u8, point: u8, out: &mut Vec<u8>) {
    let (mut buffer, scale) = (itoa::Buffer::new(), usize::from(scale));
    if scale == 0 {
        return write_integer(units, out);
    }
    if scale < 8 {
        // The point lies among the last eight digits, so no division by a variable is needed.
        const WORD: u64 = TENS[8] as u64;
        let magnitude = units.unsigned_abs();
        let (high, digits) = (magnitude / WORD, spread_digits(magnitude % WORD));
        append_first(out, [b'-'], usize::from(units < 0));
        let mut zeros = 0;
        match high {
            0 => zeros = (digits.trailing_zeros() as usize / 8).min(7 - scale),
            _ => write_natural(high, out),
        }
        let text = digits | repeated(b'0');
        append_first(out, (text >> (8 * zeros)).to_le_bytes(), 8 - scale - zeros);
        let fraction = text >> (64 - 8 * scale) << 8 | u64::from(point);
        return append_first(out, fraction.to_le_bytes(), 1 + scale);
    }
    let digits = buffer.format(units.unsigned_abs()).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.extend((units < 0).then_some(b'-'));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    out.push(point);
    out.extend(std::iter::repeat_n(b'0', scale - fraction.len()));
    out.extend_from_slice(fraction);
}

/// Appends the fewest digits that read back as `value`. An exponent has a sign and two digits or more.
pub(crate) fn write_float(value: f64, point: u8, out: &mut Vec<u8>) {
    if value.is_nan() {
        return out.extend_from_slice(b"nan");
    }
    if let Some((units, scale)) = shortest_decimal(value).filter(|_| value != 0.0) {
        if value.abs() >= 1e-4 {
            write_decimal(units, scale, point, out);
            return append_first(out, [point, b'0'], if scale == 0 { 2 } else { 0 });
        }
        let places = units.unsigned_abs().ilog10() as u8;
        write_decimal(units, places, point, out);
        out.extend_from_slice(b"e-");
        return write_padded((scale - places).into(), 2, out);
    }
    let start = out.len();
    write!(out, "{value:?}").expect("a vector takes all");
    if let Some(byte) = out[start..].iter_mut().find(|byte| **byte == b'.') {
        *byte = point;
    }
    if let Some(at) = out[start..].iter().position(|&byte| byte == b'e') {
        match out[start + at + 1..] {
            [b'-', _] => out.insert(out.len() - 1, b'0'),
            [b'-', ..] => {}
            _ => out.insert(start + at + 1, b'+'),
        }
    }
}

/// The fewest digits that read back as `value`, with an exponent. They are put in `buffer`.
pub(crate) fn float_digits(value: f64, buffer: &mut [u8; 32]) -> &[u8] {
    let mut rest = &mut buffer[..];
    write!(rest, "{value:e}").expect("a float has at most 17 digits");
    let unused = rest.len();
    &buffer[..buffer.len() - unused]
}

/// Appends the time that lies `micros` after 1970.
#[inline]
pub(crate) fn write_timestamp(micros: i64, out: &mut Vec<u8>) {
    write_time(micros.div_euclid(DAY), Some(micros.rem_euclid(DAY)), out);
}

/// The year, the month and the day of a date. It takes no branch, and does not panic out of range.
#[inline(always)]
pub(crate) fn year_month_day(days: i64) -> [i64; 3] {
    // Years that begin in March end in their leap day. Thirty cycles of 400 years keep them positive.
    let days = (days.wrapping_add(719_468 + 30 * 146_097) & 0xff_ffff) as u32;
    let (century, day_of_century) = ((4 * days + 3) / 146_097, (4 * days + 3) % 146_097 / 4);
    let (year, day_of_year) =
        ((4 * day_of_century + 3) / 1461, (4 * day_of_century + 3) % 1461 / 4);
    let (month, day) = ((5 * day_of_year + 2) / 153, (5 * day_of_year + 2) % 153 / 5 + 1);
    let year = i64::from(100 * century + year + u32::from(month >= 10)) - 30 * 400;
    [year, (if month >= 10 { month - 9 } else { month + 3 }).into(), day.into()]
}

/// Appends `2016-11-26`, and then any time of day in microseconds as `12:34:56.5`.
pub(crate) fn write_time(days: i64, time_of_day: Option<i64>, out: &mut Vec<u8>) {
    let [year, month, day] = year_month_day(days);
    write_padded(if year > 0 { year } else { 1 - year } as u64, 4, out);
    for part in [month, day] {
        out.extend_from_slice(&[b'-', b'0' + (part / 10) as u8, b'0' + (part % 10) as u8]);
    }
    if year <= 0 {
        out.extend_from_slice(b" (BC)");
    }
    if let Some(micros) = time_of_day {
        out.push(b' ');
        write_clock(micros, out);
    }
}

/// Appends a length of time as `1 year 2 months` or `3 days 04:05:06`.
pub(crate) fn write_interval(months: i64, micros: i64, out: &mut Vec<u8>) {
    let start = out.len();
    for (count, unit) in [(months / 12, "year"), (months % 12, "month"), (micros / DAY, "day")] {
        if count != 0 {
            let plural = if count.abs() == 1 { "" } else { "s" };
            write!(out, "{count} {unit}{plural} ").expect("a vector takes all");
        }
    }
    if micros % DAY != 0 || out.len() == start {
        out.extend((micros < 0).then_some(b'-'));
        write_clock((micros % DAY).abs(), out);
    } else {
        out.pop();
    }
}

/// Appends a time of day in microseconds as `12:34:56.5`.
pub(crate) fn write_clock(micros: i64, out: &mut Vec<u8>) {
    let parts = [micros / HOUR, micros % HOUR / MINUTE, micros % MINUTE / SECOND];
    for (part, after) in parts.into_iter().zip(*b"::.") {
        out.extend_from_slice(&[b'0' + (part / 10) as u8, b'0' + (part % 10) as u8, after]);
    }
    write_padded((micros % SECOND) as u64, 6, out);
    while out.pop_if(|digit| *digit == b'0').is_some() {}
    out.pop_if(|last| *last == b'.');
}

fn write_padded(number: u64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number).as_bytes();
    out.extend(std::iter::repeat_n(b'0', width.saturating_sub(digits.len())));
    out.extend_from_slice(digits);
}

#[cfg(test)]
mod tests {
    use bigdecimal::BigDecimal;

    #[test]
    fn floats_have_a_point_or_an_exponent() {
        for text in [
            "0.0",
            "-0.0",
            "100.0",
            "-1.5",
            "0.0001",
            "9.9e-05",
            "-1e-10",
            "1.5e-20",
            "0.30000000000000004",
        ]
        .into_iter()
        .chain(["4000000000000000.0", "9000000000000000.0", "1e+16", "inf", "nan"])
        {
            let mut printed = Vec::new();
            super::write_float(text.parse().unwrap(), b',', &mut printed);
            assert_eq!(String::from_utf8(printed).unwrap(), text.replace('.', ","));
        }
    }

    #[test]
    fn decimals_have_just_their_places_and_one_digit_before_them_at_least() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let (units, scale) = (random.i64(..) >> random.u32(..64), random.u8(..=18));
            let mut text = Vec::new();
            super::write_decimal(units, scale, b'.', &mut text);
            let expected = BigDecimal::new(units.into(), scale.into()).to_plain_string();
            assert_eq!(String::from_utf8(text).unwrap(), expected);
        }
    }
}

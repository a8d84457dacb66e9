//! Dates and timestamps as days and microseconds since 1970 in UTC, and how they are printed.

use std::io::Write;
use std::ops::RangeInclusive;

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};

use super::Value;

// Lengths of time in microseconds.
pub(super) const SECOND: i64 = 1_000_000;
pub(super) const MINUTE: i64 = 60 * SECOND;
pub(super) const HOUR: i64 = 60 * MINUTE;
pub(super) const DAY: i64 = 24 * HOUR;

/// The days of jiff's years, -9999 to 9999.
pub(super) const DAYS: RangeInclusive<i64> = -4_371_587..=2_932_896;

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

pub(super) fn out_of_range() -> String {
    "the time is out of range: dates lie in the years -9999 to 9999, and intervals within 292,000 years"
        .into()
}

/// The date that lies `days` after 1970, if they were computed and are in range.
pub(super) fn checked_date(days: Option<i64>) -> Result<Value, String> {
    days.filter(|days| DAYS.contains(days)).map(Value::Date).ok_or_else(out_of_range)
}

/// The timestamp that lies `micros` after 1970, if they were computed and are in range.
pub(super) fn checked_timestamp(micros: Option<i64>) -> Result<Value, String> {
    let is_in_range = |micros: &i64| DAYS.contains(&micros.div_euclid(DAY));
    micros.filter(is_in_range).map(Value::Timestamp).ok_or_else(out_of_range)
}

/// The time that lies `micros` after 1970, or the nearest that the calendar has.
pub(super) fn civil(micros: i64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_micros(micros))
}

/// The reverse of [`civil`].
pub(super) fn micros_of(time: DateTime) -> i64 {
    floor_micros(time.duration_since(EPOCH))
}

/// The microseconds that have begun by `instant`, which lies in the calendar.
#[inline]
pub(super) fn floor_micros(instant: SignedDuration) -> i64 {
    instant.as_secs() * SECOND + i64::from(instant.subsec_nanos().div_euclid(1000))
}

/// The year, the month and the day of a date. It takes no branch, and does not panic out of range.
#[inline(always)]
pub(super) fn year_month_day(days: i64) -> [i64; 3] {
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
pub(super) fn write_time(days: i64, time_of_day: Option<i64>, out: &mut Vec<u8>) {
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
pub(super) fn write_interval(months: i64, micros: i64, out: &mut Vec<u8>) {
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

fn write_clock(micros: i64, out: &mut Vec<u8>) {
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

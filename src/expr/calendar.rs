//! Dates and timestamps as days and microseconds since 1970 in UTC.

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};

use super::Value;
pub(super) use crate::key::print::{DAY, DAYS, HOUR, MINUTE, SECOND, year_month_day};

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

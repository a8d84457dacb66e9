//! Dates and timestamps as days and microseconds since 1970 in UTC.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, date};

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
    let (days, rest) = (micros.div_euclid(DAY), micros.rem_euclid(DAY));
    if !DAYS.contains(&days) {
        return if days < 0 { DateTime::MIN } else { DateTime::MAX };
    }
    let [hour, minute, second] = [rest / HOUR, rest % HOUR / MINUTE, rest % MINUTE / SECOND];
    day_of(micros).at(hour as i8, minute as i8, second as i8, (rest % SECOND) as i32 * 1000)
}

/// The date of [`civil`].
pub(super) fn day_of(micros: i64) -> Date {
    let [year, month, day] =
        year_month_day(micros.div_euclid(DAY).clamp(*DAYS.start(), *DAYS.end()));
    date(year as i16, month as i8, day as i8)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn civil_times_are_those_that_jiff_counts_to() {
        let mut random = fastrand::Rng::with_seed(1);
        let ends = [DAYS.start() * DAY, (DAYS.end() + 1) * DAY, 0];
        let near_ends = ends.into_iter().flat_map(|end| end - 1..=end + 1);
        for micros in near_ends.chain((0..20_000).map(|_| random.i64(..) >> random.u32(..20))) {
            assert_eq!(civil(micros), EPOCH.saturating_add(SignedDuration::from_micros(micros)));
        }
    }
}

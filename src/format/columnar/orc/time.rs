//! ORC's timestamps, which count from the start of 2015 in the writer's time zone.

use jiff::tz::{Offset, TimeZone};

use crate::format::columnar::values::Instant;
use crate::format::columnar::{Fault, Result};

/// 2015-01-01 in UTC.
const EPOCH: i64 = 1_420_070_400;

/// Common names that some systems keep in a package of their own.
const OLD_NAMES: [(&str, &str); 7] = [
    ("US/Pacific", "America/Los_Angeles"),
    ("US/Mountain", "America/Denver"),
    ("US/Central", "America/Chicago"),
    ("US/Eastern", "America/New_York"),
    ("PRC", "Asia/Shanghai"),
    ("Asia/Calcutta", "Asia/Kolkata"),
    ("Japan", "Asia/Tokyo"),
];

/// The zone in which a stripe's timestamps were written. They are read as its clocks showed them.
pub(super) struct WriterZone {
    /// `None` for UTC.
    zone: Option<TimeZone>,
    epoch: i64,
}

impl WriterZone {
    pub fn new(name: &str) -> Result<Self> {
        if matches!(name.trim_start_matches("Etc/"), "" | "UTC" | "GMT" | "Z") {
            return Ok(Self { zone: None, epoch: EPOCH });
        }
        let known = OLD_NAMES.iter().find(|old| old.0 == name).map_or(name, |old| old.1);
        let zone = fixed(name).or_else(|| TimeZone::get(known).ok()).ok_or_else(|| {
            Fault::Refused(format!(
                "it was written in the time zone {name:?}, which this machine does not know; install \
                 the tzdata package, and tzdata-legacy where that exists"
            ))
        })?;
        Ok(Self { epoch: EPOCH - offset_at(&zone, EPOCH), zone: Some(zone) })
    }

    #[inline]
    pub fn instant(&self, seconds: i64, encoded_nanos: i64) -> Instant {
        // The low bits say how many zeros were dropped.
        let zeros = (encoded_nanos & 7) as u32;
        let nanos =
            (encoded_nanos >> 3).wrapping_mul(if zeros > 0 { 10i64.pow(zeros + 1) } else { 1 });
        let second = seconds.wrapping_add(self.epoch);
        // Java rounds milliseconds towards 1970, and does so before it applies the zone.
        let second = second.wrapping_sub((second < 0 && nanos > 999_999).into());
        let second = second.wrapping_add(nanos.div_euclid(1_000_000_000));
        let offset = self.zone.as_ref().map_or(0, |zone| offset_at(zone, second));
        Instant {
            second: second.wrapping_add(offset),
            nanos: nanos.rem_euclid(1_000_000_000) as u32,
        }
    }
}

/// A zone such as Java's `GMT+08:00`.
fn fixed(name: &str) -> Option<TimeZone> {
    let (hours, minutes) = name.strip_prefix("GMT")?.split_once(':')?;
    let minutes =
        i32::from(minutes.parse::<u8>().ok()?) * if hours.starts_with('-') { -1 } else { 1 };
    let seconds = 60 * (60 * i32::from(hours.parse::<i8>().ok()?) + minutes);
    Offset::from_seconds(seconds).ok().map(TimeZone::fixed)
}

fn offset_at(zone: &TimeZone, second: i64) -> i64 {
    let nearest = if second < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
    zone.to_offset(jiff::Timestamp::from_second(second).unwrap_or(nearest)).seconds().into()
}

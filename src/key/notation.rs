//! How the input writes its numbers, times and missing values.

use std::fmt;
use std::str::FromStr;

use jiff::fmt::strtime;

use super::calendar::{self, Instant};
use super::unreadable::Cause;

/// How the input writes its numbers and times.
#[derive(Clone, Debug, Default)]
pub struct Notation {
    /// Numbers are written as `1.234,5`.
    pub decimal_comma: bool,
    /// `1,250` means 1250.
    pub thousands: bool,
    /// The pattern of times that are not in ISO 8601.
    pub time_format: Option<TimeFormat>,
}

impl Notation {
    /// The byte before a number's fraction.
    #[inline(always)]
    pub(crate) fn point(&self) -> u8 {
        if self.decimal_comma { b',' } else { b'.' }
    }
}

/// Whether a trimmed `num` or `time` cell stands for no value.
pub(crate) fn is_missing(cell: &[u8]) -> bool {
    const WORDS: [&[u8]; 5] = [b"null", b"na", b"nan", b"n/a", b"#n/a"];
    matches!(cell, b"" | b"\\N") || WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// The boolean that a trimmed cell spells, if it spells one.
pub(crate) fn parse_truth(cell: &[u8]) -> Option<bool> {
    let is_any =
        |words: [&str; 5]| words.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()));
    let is_true = is_any(["true", "t", "yes", "y", "1"]);
    (is_true || is_any(["false", "f", "no", "n", "0"])).then_some(is_true)
}

/// A strptime pattern, in the dialect of [`jiff::fmt::strtime`], that is known to read times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeFormat(String);

impl TimeFormat {
    pub(super) fn read(&self, cell: &[u8]) -> Result<Instant, Cause> {
        match self.read_strictly(cell) {
            Ok(instant) => Ok(instant),
            // Another column or input may be in ISO 8601, which only a pattern like it could contradict.
            Err(_) if cell.get(4) == Some(&b'-') && !self.0.starts_with("%Y-") => {
                calendar::parse(cell).map_err(|_| Cause::NotInFormat)
            }
            Err(_) => Err(Cause::NotInFormat),
        }
    }

    /// Whether `pattern` reads `cell`.
    pub(super) fn reads(pattern: &str, cell: &[u8]) -> bool {
        Self(pattern.into()).read_strictly(cell).is_ok()
    }

    fn read_strictly(&self, cell: &[u8]) -> Result<Instant, String> {
        let explain = |error: jiff::Error| error.to_string();
        let mut time = strtime::parse(&self.0, cell).map_err(explain)?;
        if let Some(timestamp) = time.timestamp() {
            let fraction = Instant::from_nanos(time.subsec_nanosecond().unwrap_or(0).into());
            let sign = if cell.starts_with(b"-") { -1 } else { 1 };
            return Ok(timestamp.as_duration() + fraction * sign);
        }
        // `%Y` would take the 16 of 03/04/16 for the year 16.
        if let Some(year @ 0..100) = time.year()
            && memchr::memmem::find(cell, format!("{year:04}").as_bytes()).is_none()
        {
            return Err("the year is too short".into());
        }
        let weeks = [time.iso_week(), time.sunday_based_week(), time.monday_based_week()];
        if time.day_of_year().is_none() && weeks == [None; 3] {
            // A leap year, so that a pattern without a year reads 29 February.
            time.set_year(time.year().or(Some(1972))).map_err(explain)?;
            time.set_month(time.month().or(Some(1))).map_err(explain)?;
            time.set_day(time.day().or(Some(1))).map_err(explain)?;
            time.set_weekday(None);
        }
        if time.iana_time_zone().is_some() {
            return Ok(time.to_zoned_datetime().map_err(explain)?.timestamp().as_duration());
        }
        let offset = time.offset().map_or(0, |offset| offset.seconds());
        Ok(calendar::instant(time.to_datetime().map_err(explain)?, offset))
    }
}

impl FromStr for TimeFormat {
    type Err = String;

    fn from_str(pattern: &str) -> Result<Self, String> {
        const EXAMPLE: &str = "write a strptime pattern, such as '%d/%m/%Y %H:%M:%S'";
        if !pattern.contains('%') {
            return Err(format!("it has no % field; {EXAMPLE}"));
        }
        if pattern.contains("%I") && !["%p", "%P"].iter().any(|half| pattern.contains(half)) {
            return Err("%I is a 12-hour clock and needs %p; %H is the 24-hour one".into());
        }
        let format = Self(pattern.trim_ascii().to_owned());
        let sample = jiff::Timestamp::constant(1_480_163_696, 123_000_000)
            .to_zoned_datetime(jiff::tz::TimeZone::fixed(jiff::tz::Offset::constant(1)));
        strtime::format(&format.0, &sample)
            .map_err(|error| error.to_string())
            .and_then(|sample| format.read_strictly(sample.trim_ascii().as_bytes()))
            .map_err(|problem| format!("it cannot read times ({problem}); {EXAMPLE}"))?;
        Ok(format)
    }
}

impl fmt::Display for TimeFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

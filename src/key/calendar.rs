//! The ways of writing a time that need no `--time-format`, because each has only one reading.

use jiff::fmt::temporal::Pieces;
use jiff::{SignedDuration, civil};

use super::numeral::{split_digits, value_of};
use super::time::nanoseconds;
use super::unreadable::Cause;

/// The time since 1970. Unlike `jiff::Timestamp`, it reaches the usual end marker, 9999-12-31.
pub type Instant = SignedDuration;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// The instant that clocks `offset` seconds east of UTC show as `time`.
pub fn instant(time: civil::DateTime, offset: i32) -> Instant {
    time.duration_since(civil::date(1970, 1, 1).at(0, 0, 0, 0))
        - SignedDuration::from_secs(offset.into())
}

pub fn parse(cell: &[u8]) -> Result<Instant, Cause> {
    if let Some(Written { date: [year, month, day], clock, offset }) = CellRest(cell).written() {
        let Clock { hour, minute, second, nanosecond } = clock;
        let date = civil::Date::new(year, month as i8, day as i8).map_err(|_| Cause::NoSuchTime)?;
        if (hour, minute, second, nanosecond) == (24, 0, 0, 0) {
            return Ok(instant(date.at(0, 0, 0, 0), offset) + SignedDuration::from_hours(24));
        }
        let second = if second == 60 { 59 } else { second };
        let time = civil::Time::new(hour as i8, minute as i8, second as i8, nanosecond);
        return Ok(instant(date.to_datetime(time.map_err(|_| Cause::NoSuchTime)?), offset));
    }
    parse_annotated(cell).or_else(|| parse_week_or_ordinal(cell)).ok_or(Cause::NotATime)
}

/// The rest of ISO 8601 and RFC 9557, such as `2016-11-26T12:00[Asia/Shanghai]`.
fn parse_annotated(cell: &[u8]) -> Option<Instant> {
    let pieces = Pieces::parse(cell).ok()?;
    let time = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    Some(match pieces.to_numeric_offset() {
        Some(offset) => instant(time, offset.seconds()),
        None => match pieces.to_time_zone().ok()? {
            Some(zone) => zone.to_timestamp(time).ok()?.as_duration(),
            None => instant(time, 0),
        },
    })
}

/// `2016-W47-6` and `2016-331`.
fn parse_week_or_ordinal(cell: &[u8]) -> Option<Instant> {
    let format = match cell {
        [_, _, _, _, b'-', b'W', _, _, b'-', _] => "%G-W%V-%u",
        [_, _, _, _, b'-', _, _, _] => "%Y-%j",
        _ => return None,
    };
    Some(instant(civil::Date::strptime(format, cell).ok()?.at(0, 0, 0, 0), 0))
}

/// A time's parts, not yet checked against the calendar.
struct Written {
    date: [i16; 3],
    clock: Clock,
    offset: i32,
}

#[derive(Default)]
struct Clock {
    hour: i16,
    minute: i16,
    second: i16,
    nanosecond: i32,
}

/// The part of a cell that is still to be read.
#[derive(Clone, Copy)]
struct CellRest<'a>(&'a [u8]);

impl CellRest<'_> {
    fn written(mut self) -> Option<Written> {
        if self.name(&WEEKDAYS).is_some() {
            self.skip(b"., ");
        }
        let date = self
            .attempt(Self::year_first)
            .or_else(|| self.attempt(Self::day_first))
            .or_else(|| self.attempt(Self::dotted))
            .or_else(|| self.attempt(Self::month_first));
        let written = match date {
            Some(date) if self.0.is_empty() => Written { date, clock: Clock::default(), offset: 0 },
            Some(date) => {
                self.skip(b"Tt:_, ");
                Written { date, clock: self.clock()?, offset: self.zone()? }
            }
            None => self.year_last()?,
        };
        self.0.is_empty().then_some(written)
    }

    /// `2016-11-26`, `2016/1/2`, `2016-Nov-26`, `20161126`, `20161126123456` and `2016-11`.
    fn year_first(&mut self) -> Option<[i16; 3]> {
        if matches!(split_digits(self.0).0.len(), 8 | 14) {
            return Some([self.fixed(4)?, self.fixed(2)?, self.fixed(2)?]);
        }
        let year = self.number(4, 4)?;
        let separator = self.one_of(b"-/. ")?;
        let month = self.number(1, 2).or_else(|| self.name(&MONTHS))?;
        if self.0.is_empty() && separator != b'.' {
            return Some([year, month, 1]);
        }
        self.one_of(&[separator])?;
        Some([year, month, self.number(1, 2)?])
    }

    /// `26 Nov 2016`, `26-Nov-2016` and `26NOV2016`.
    fn day_first(&mut self) -> Option<[i16; 3]> {
        let day = self.day()?;
        self.skip(b"-/. ");
        let month = self.name(&MONTHS)?;
        self.skip(b"-/., ");
        Some([self.number(4, 4)?, month, day])
    }

    /// `26.11.2016` and `3. 4. 2016`. With dots the day comes first; with slashes either may.
    fn dotted(&mut self) -> Option<[i16; 3]> {
        let mut part = || {
            let number = self.number(1, 2)?;
            self.one_of(b".")?;
            self.skip(b" ");
            Some(number)
        };
        let (day, month) = (part()?, part()?);
        Some([self.number(4, 4)?, month, day])
    }

    /// `Nov 26, 2016` and `November 2016`.
    fn month_first(&mut self) -> Option<[i16; 3]> {
        let month = self.name(&MONTHS)?;
        self.skip(b"-/. ");
        let day = self.day().unwrap_or(1);
        self.skip(b"-/, ");
        Some([self.number(4, 4)?, month, day])
    }

    /// `Nov 26 12:34:56 UTC 2016`, as `date` prints it.
    fn year_last(&mut self) -> Option<Written> {
        let month = self.name(&MONTHS)?;
        self.skip(b" ");
        let day = self.day()?;
        self.skip(b" ");
        let (clock, offset) = (self.clock()?, self.zone()?);
        self.skip(b" ");
        Some(Written { date: [self.number(4, 4)?, month, day], clock, offset })
    }

    fn day(&mut self) -> Option<i16> {
        let day = self.number(1, 2)?;
        self.name(&["st", "nd", "rd", "th"]);
        Some(day)
    }

    /// `12:34`, `1:02:03.5 PM` and `123456`.
    fn clock(&mut self) -> Option<Clock> {
        let (mut hour, minute, second);
        if split_digits(self.0).0.len() == 6 {
            (hour, minute, second) = (self.fixed(2)?, self.fixed(2)?, self.fixed(2));
        } else {
            (hour, minute) = (self.number(1, 2)?, self.after_colon()?);
            second = self.attempt(Self::after_colon);
        }
        let mut nanosecond = 0;
        if second.is_some() && self.one_of(b".,").is_some() {
            let (fraction @ [_, ..], rest) = split_digits(self.0) else { return None };
            (nanosecond, self.0) = (nanoseconds(fraction) as i32, rest);
        }
        self.skip(b" ");
        // Recent locale data puts a narrow no-break space before AM and PM.
        self.0 = self.0.strip_prefix("\u{202f}".as_bytes()).unwrap_or(self.0);
        if let Some(half) = self.name(&["am", "pm"]) {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * (half - 1))?;
        }
        Some(Clock { hour, minute, second: second.unwrap_or(0), nanosecond })
    }

    /// Seconds east of UTC: nothing, `Z`, `UTC`, `+08`, `-0530` or `GMT+08:00`.
    fn zone(&mut self) -> Option<i32> {
        self.skip(b" ");
        self.name(&["z", "ut", "utc", "gmt"]);
        let Some(sign) = self.one_of(b"+-") else { return Some(0) };
        let (hours, minutes) = match split_digits(self.0).0.len() {
            4 => (self.fixed(2)?, self.fixed(2)?),
            _ => (self.number(1, 2)?, self.attempt(Self::after_colon).unwrap_or(0)),
        };
        let seconds =
            (hours < 24 && minutes < 60).then_some(i32::from(hours * 60 + minutes) * 60)?;
        Some(if sign == b'-' { -seconds } else { seconds })
    }

    fn after_colon(&mut self) -> Option<i16> {
        self.one_of(b":")?;
        self.number(2, 2)
    }

    /// Moves on only if `read` succeeds.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }

    /// A whole run of digits, if its length is in the range.
    fn number(&mut self, shortest: usize, longest: usize) -> Option<i16> {
        let len = split_digits(self.0).0.len();
        (shortest..=longest).contains(&len).then(|| self.fixed(len))?
    }

    /// The next `len` bytes, which are known to be digits.
    fn fixed(&mut self, len: usize) -> Option<i16> {
        Some(value_of(self.0.split_off(..len)?) as i16)
    }

    /// The position, from 1, of the name that the next word spells or shortens to 3 or more letters.
    fn name(&mut self, names: &[&str]) -> Option<i16> {
        let len = self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let (word, rest) = self.0.split_at(len);
        let index = names.iter().position(|name| {
            len >= name.len().min(3)
                && name.as_bytes().get(..len).is_some_and(|start| start.eq_ignore_ascii_case(word))
        })?;
        self.0 = rest;
        Some(index as i16 + 1)
    }

    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first().filter(|(first, _)| bytes.contains(first))?;
        self.0 = rest;
        Some(first)
    }

    fn skip(&mut self, bytes: &[u8]) {
        while self.one_of(bytes).is_some() {}
    }
}

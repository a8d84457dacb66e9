//! Times as text in a pattern.

use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::Offset;

use super::texts::{check_len, text};
use super::{
    Arguments, Computed, Overload, Prepared, define, has_varying_options, with_constant_options,
};
use crate::expr::DataType::{Text, Timestamp};
use crate::expr::calendar::{SECOND, checked_timestamp, civil, floor_micros, micros_of};
use crate::expr::kernels::Kernel;
use crate::expr::{Expr, Value};
use crate::key::quoted;

pub const OVERLOADS: &[Overload] = &[
    define("strftime", &[Timestamp, Text], Text, |a| {
        TimePattern::new(a.text(1)).format(a.integer(0))
    })
    .fallible_if(has_varying_options)
    .prepared(|arguments| {
        with_constant_pattern(arguments, |pattern, a| pattern.format(a.integer(0)))
    }),
    define("strftime", &[Text, Timestamp], Text, |a| {
        TimePattern::new(a.text(0)).format(a.integer(1))
    })
    .fallible(),
    define("dayname", &[Timestamp], Text, |a| text(civil(a.integer(0)).strftime("%A").to_string())),
    define("monthname", &[Timestamp], Text, |a| {
        text(civil(a.integer(0)).strftime("%B").to_string())
    }),
    define("strptime", &[Text, Text], Timestamp, |a| TimePattern::new(a.text(1)).parse(a))
        .fallible()
        .prepared(|arguments| with_constant_pattern(arguments, TimePattern::parse)),
    define("try_strptime", &[Text, Text], Timestamp, |a| TimePattern::new(a.text(1)).try_parse(a))
        .prepared(|arguments| with_constant_pattern(arguments, TimePattern::try_parse)),
];

/// A pattern as the query has it, and as jiff needs it.
struct TimePattern {
    given: Vec<u8>,
    for_formatting: Vec<u8>,
    for_parsing: Vec<u8>,
}

impl TimePattern {
    fn new(given: &[u8]) -> Self {
        Self {
            given: given.into(),
            for_formatting: translated(given, false),
            for_parsing: translated(given, true),
        }
    }

    fn format(&self, micros: i64) -> Computed {
        let (mut time, mut formatted) = (BrokenDownTime::from(civil(micros)), Vec::new());
        time.set_offset(Some(Offset::UTC));
        time.format(&self.for_formatting, &mut formatted).map_err(|error| {
            format!(
                "{} is not a time pattern such as '%Y-%m-%d %H:%M:%S': {error}",
                quoted(&self.given)
            )
        })?;
        check_len(formatted.len(), self.given.len())?;
        text(formatted)
    }

    /// The timestamp that the first argument spells.
    fn parse(&self, a: Arguments<'_>) -> Computed {
        let micros = parse_micros(a.text(0).trim_ascii(), &self.for_parsing).map_err(|error| {
            format!(
                "{} is not a time in the pattern {} ({error}); try_strptime gives null for such a text",
                quoted(a.text(0)),
                quoted(&self.given)
            )
        })?;
        checked_timestamp(Some(micros))
    }

    fn try_parse(&self, a: Arguments<'_>) -> Computed {
        Ok(self.parse(a).unwrap_or(Value::Null))
    }
}

fn with_constant_pattern(
    arguments: &[Expr],
    body: fn(&TimePattern, Arguments<'_>) -> Computed,
) -> Prepared {
    with_constant_options(arguments, |a| {
        let pattern = TimePattern::new(a.text(1));
        pattern.format(0)?;
        Ok(Some(Kernel::row(move |a| body(&pattern, a))))
    })
}

/// A pattern of DuckDB's as jiff writes it.
fn translated(pattern: &[u8], is_parsed: bool) -> Vec<u8> {
    let (mut changed, mut rest) = (Vec::with_capacity(pattern.len() + 8), pattern);
    while !rest.is_empty() {
        let (piece, len): (&[u8], _) = match rest {
            [b'%', b'f' | b'g' | b'n', ..] if is_parsed => (b"%f", 2),
            [b'%', b'g', ..] => (b"%3f", 2),
            [b'%', b'f', ..] => (b"%6f", 2),
            [b'%', b'n', ..] => (b"%9f", 2),
            [b'%', b'c', ..] => (b"%F %T", 2),
            [b'%', b'x', ..] => (b"%F", 2),
            [b'%', b'X', ..] => (b"%T", 2),
            [b'%', b'z', ..] if !is_parsed => (b"+00", 2),
            [b'%', b'Z', ..] => (if is_parsed { b"%Q" } else { b"" }, 2),
            [b'%', _, ..] => (&rest[..2], 2),
            _ => (&rest[..1], 1),
        };
        changed.extend_from_slice(piece);
        rest = &rest[len..];
    }
    changed
}

/// The parts that the pattern lacks are those of 1900-01-01 00:00:00.
fn parse_micros(text: &[u8], pattern: &[u8]) -> Result<i64, jiff::Error> {
    let mut time = strtime::parse(pattern, text)?;
    if let Some(timestamp) = time.timestamp() {
        return Ok(floor_micros(timestamp.as_duration()));
    }
    let weeks = [time.iso_week(), time.sunday_based_week(), time.monday_based_week()];
    if weeks == [None; 3] {
        time.set_year(time.year().or(Some(1900)))?;
        time.set_weekday(None);
        if time.day_of_year().is_none() {
            time.set_month(time.month().or(Some(1)))?;
            time.set_day(time.day().or(Some(1)))?;
        }
    }
    if time.iana_time_zone().is_some() {
        return Ok(floor_micros(time.to_zoned_datetime()?.timestamp().as_duration()));
    }
    let offset = time.offset().map_or(0, |offset| i64::from(offset.seconds()));
    Ok(micros_of(time.to_datetime()?) - offset * SECOND)
}

//! Times as text in a pattern.

use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::Offset;

use super::texts::{check_len, text};
use super::{
    Arguments, Computed, Overload, Prepared, define, has_varying_options, with_constant_options,
};
use crate::expr::DataType::{Text, Timestamp};
use crate::expr::calendar::{SECOND, checked_timestamp, civil, floor_micros, micros_of};
use crate::expr::{Expr, Value};
use crate::key::quoted;

pub const OVERLOADS: &[Overload] = &[
    define("strftime", &[Timestamp, Text], Text, |a| format(a.integer(0), a.text(1)))
        .fallible_if(has_varying_options)
        .prepared(check_pattern),
    define("strftime", &[Text, Timestamp], Text, |a| format(a.integer(1), a.text(0))).fallible(),
    define("dayname", &[Timestamp], Text, |a| format(a.integer(0), b"%A")),
    define("monthname", &[Timestamp], Text, |a| format(a.integer(0), b"%B")),
    define("strptime", &[Text, Text], Timestamp, parse).fallible().prepared(check_pattern),
    define("try_strptime", &[Text, Text], Timestamp, |a| Ok(parse(a).unwrap_or(Value::Null)))
        .prepared(check_pattern),
];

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

fn format(micros: i64, pattern: &[u8]) -> Computed {
    let (mut time, mut formatted) = (BrokenDownTime::from(civil(micros)), Vec::new());
    time.set_offset(Some(Offset::UTC));
    time.format(translated(pattern, false), &mut formatted).map_err(|error| {
        format!(
            "{} is not a pattern of times, such as '%Y-%m-%d %H:%M:%S': {error}",
            quoted(pattern)
        )
    })?;
    check_len(formatted.len(), pattern.len())?;
    text(formatted)
}

fn check_pattern(arguments: &[Expr]) -> Prepared {
    with_constant_options(arguments, |a| format(0, a.text(1)).map(|_| None))
}

fn parse(a: Arguments<'_>) -> Computed {
    let micros = parse_micros(a.text(0).trim_ascii(), &translated(a.text(1), true)).map_err(|error| {
        format!(
            "{} is not a time in the pattern {} ({error}); try_strptime gives null for such a text",
            quoted(a.text(0)),
            quoted(a.text(1))
        )
    })?;
    checked_timestamp(Some(micros))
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

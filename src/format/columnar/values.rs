//! Turns values as files hold them into a chunk's arrays, and prints those that have no form there.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::Write;

use crate::format::typed::{ArrayValues, MOST_SCALE, StoredType, TextArray, TimeUnit};
use crate::key::print::{self, DAY, DAYS};

const NANOS_IN_SECOND: i128 = 1_000_000_000;
pub(super) const NANOS_IN_DAY: i128 = DAY as i128 * 1000;

/// The days of 400 years, after which the calendar repeats.
const DAYS_IN_CYCLE: i64 = 146_097;

macro_rules! put {
    ($out:expr, $($format:tt)*) => { write!($out, $($format)*).expect("a vector takes all") };
}
pub(super) use put;

fn nanos_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

/// Roughly the bytes of a value of a type that has a fixed size, as text or in a chunk.
pub(super) fn usual_bytes(stored: &StoredType) -> usize {
    match stored {
        StoredType::Uuid | StoredType::Interval => 44,
        StoredType::Timestamp { .. } | StoredType::Time(_) | StoredType::Duration(_) => 20,
        _ => 8,
    }
}

/// Whether the values of `stored` vary in size.
pub(super) fn has_varying_size(stored: &StoredType) -> bool {
    use StoredType::*;
    matches!(stored, Text | Json | Binary(_) | List(_) | Map(..) | Struct(_))
}

/// Values that a file holds in 64 bits or fewer. A float is the bits of an `f64`.
pub(super) fn integers(mut units: Vec<i64>, stored: &StoredType) -> ArrayValues {
    let len = units.len();
    let printed = |write: &dyn Fn(i64, &mut Vec<u8>)| {
        TextArray::build(len, |row, out| write(units[row], out))
    };
    match *stored {
        StoredType::Null => ArrayValues::Nulls,
        StoredType::Boolean => ArrayValues::Booleans(bits(len, |row| units[row] != 0)),
        StoredType::Float { .. } => {
            ArrayValues::Floats(units.into_iter().map(|bits| f64::from_bits(bits as u64)).collect())
        }
        StoredType::Integer { bits: 64, is_signed: false } if !all_within(&units, 0, i64::MAX) => {
            ArrayValues::Digits(printed(&|value, out| put!(out, "{}", value as u64)))
        }
        StoredType::Decimal { scale: scale @ ..=MOST_SCALE, .. } => {
            ArrayValues::Numbers { units, scale }
        }
        StoredType::Decimal { scale, .. } => {
            ArrayValues::Digits(printed(&|value, out| write_wide(value, scale.into(), out)))
        }
        StoredType::Date if all_within(&units, *DAYS.start(), *DAYS.end()) => {
            ArrayValues::Dates(units)
        }
        StoredType::Date => ArrayValues::Digits(printed(&|days, out| {
            if !write_infinity(days, i32::MAX.into(), out) {
                write_date(days, out);
            }
        })),
        StoredType::Time(unit) | StoredType::Duration(unit) => {
            ArrayValues::Texts(printed(&|value, out| {
                write_clock(i128::from(value) * i128::from(nanos_in(unit)), out)
            }))
        }
        StoredType::Timestamp { unit, ref zone } => {
            let (is_zoned, factor) = (zone.is_some(), nanos_in(unit) / 1000);
            let (first, end) = (DAYS.start() * DAY, (DAYS.end() + 1) * DAY);
            if factor == 0 && units.iter().all(|nanos| nanos % 1000 == 0) {
                units.iter_mut().for_each(|nanos| *nanos /= 1000);
            } else if factor == 0 || !all_within(&units, first / factor, end / factor - 1) {
                return ArrayValues::Digits(printed(&|value, out| {
                    if !write_infinity(value, i64::MAX, out) {
                        write_instant(i128::from(value) * i128::from(nanos_in(unit)), is_zoned, out)
                    }
                }));
            } else if factor > 1 {
                units.iter_mut().for_each(|value| *value *= factor);
            }
            ArrayValues::Timestamps { micros: units, is_zoned }
        }
        _ => ArrayValues::Numbers { units, scale: 0 },
    }
}

fn all_within(values: &[i64], least: i64, most: i64) -> bool {
    crate::cpu::with_wide_vectors(
        #[inline(always)]
        || values.iter().fold(true, |all, value| all & (least..=most).contains(value)),
    )
}

/// The rows for which `holds`, 64 to a word.
pub(super) fn bits(len: usize, mut holds: impl FnMut(usize) -> bool) -> Vec<u64> {
    let word = |first: usize| {
        (first..len.min(first + 64)).fold(0, |word, row| word | u64::from(holds(row)) << (row % 64))
    };
    (0..len).step_by(64).map(word).collect()
}

/// The `len` decimals whose units are `wide`, of which `narrow` gives those that fit 64 bits.
pub(super) fn decimals<T: Display>(
    len: usize,
    scale: i16,
    wide: impl Fn(usize) -> T,
    narrow: impl Fn(T) -> Option<i64>,
) -> ArrayValues {
    if let Ok(scale @ ..=MOST_SCALE) = u8::try_from(scale) {
        let mut fits = true;
        let unit = |row| narrow(wide(row)).unwrap_or_else(|| i64::from(std::mem::take(&mut fits)));
        let units = (0..len).map(unit).collect();
        if fits {
            return ArrayValues::Numbers { units, scale };
        }
    }
    ArrayValues::Digits(TextArray::build(len, |row, out| write_wide(wide(row), scale, out)))
}

/// Appends `units / 10^scale`.
fn write_wide(units: impl Display, scale: i16, out: &mut Vec<u8>) {
    let (start, places) = (out.len(), usize::from(scale.unsigned_abs()));
    put!(out, "{units}");
    let first = start + usize::from(out[start] == b'-');
    if scale > 0 {
        let zeros = (places + 1).saturating_sub(out.len() - first);
        out.splice(first..first, std::iter::repeat_n(b'0', zeros));
        out.insert(out.len() - places, b'.');
    } else if out[first] != b'0' {
        out.extend(std::iter::repeat_n(b'0', places));
    }
}

/// How many values at the start of a column of [`Instant`]s decide its unit.
#[cfg(any(feature = "parquet", feature = "orc"))]
pub(super) const UNIT_SAMPLE: usize = 4096;

/// The `len` timestamps of the type `stored` that lie these `nanos` after 1970.
#[cfg(any(feature = "parquet", feature = "orc"))]
pub(super) fn instants(
    len: usize,
    stored: &StoredType,
    nanos: impl Fn(usize) -> Instant,
) -> super::Result<ArrayValues> {
    let is_zoned = matches!(stored, StoredType::Timestamp { zone: Some(_), .. });
    const SECONDS_IN_DAY: i64 = DAY / print::SECOND;
    let seconds = DAYS.start() * SECONDS_IN_DAY..(DAYS.end() + 1) * SECONDS_IN_DAY;
    let mut fits = true;
    let micros = (0..len).map(&nanos).map(|Instant { second, nanos }| {
        fits &= seconds.contains(&second) & (nanos % 1000 == 0);
        second.wrapping_mul(print::SECOND).wrapping_add((nanos / 1000).into())
    });
    let micros = micros.collect();
    if fits {
        return Ok(ArrayValues::Timestamps { micros, is_zoned });
    }
    if !matches!(stored, StoredType::Timestamp { unit: TimeUnit::Nanosecond, .. })
        && (0..len).any(|row| !nanos(row).nanos.is_multiple_of(1000))
    {
        return Err(super::Fault::Refused(
            "a time has nanoseconds, but those in the first rows have none, so the column's unit is \
             microseconds; write the table again as Parquet with INT64 timestamps"
                .into(),
        ));
    }
    Ok(ArrayValues::Digits(TextArray::build(len, |row, out| {
        let Instant { second, nanos } = nanos(row);
        write_instant(i128::from(second) * NANOS_IN_SECOND + i128::from(nanos), is_zoned, out)
    })))
}

/// A time of any year to the nanosecond, which 64 bits cannot hold.
#[cfg(any(feature = "parquet", feature = "orc"))]
#[derive(Clone, Copy, Default)]
pub(super) struct Instant {
    /// From 1970.
    pub second: i64,
    /// Less than a second.
    pub nanos: u32,
}

/// Values that a file holds as bytes: text, binary or UUIDs.
pub(super) fn byte_strings(raw: TextArray, stored: &StoredType) -> ArrayValues {
    let len = raw.lens.len();
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !b"\\'\"".contains(byte);
    ArrayValues::Texts(match stored {
        StoredType::Null => return ArrayValues::Nulls,
        StoredType::Binary(_) if !(0..len).all(|row| raw.get(row).iter().all(is_plain)) => {
            print_each(&raw, |bytes, out| {
                for byte in bytes {
                    if is_plain(byte) {
                        out.push(*byte);
                    } else {
                        out.extend_from_slice(b"\\x");
                        out.extend(hex(*byte).map(|digit| digit.to_ascii_uppercase()));
                    }
                }
            })
        }
        StoredType::Uuid => print_each(&raw, |bytes, out| {
            for (at, &byte) in bytes.iter().enumerate() {
                out.extend(matches!(at, 4 | 6 | 8 | 10).then_some(b'-'));
                out.extend(hex(byte));
            }
        }),
        _ => raw,
    })
}

fn hex(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)])
}

/// Prints each of `raw`. A dictionary's entry is printed once, however many rows have it.
fn print_each(raw: &TextArray, write: impl Fn(&[u8], &mut Vec<u8>)) -> TextArray {
    let len = raw.lens.len();
    if raw.expanded_len() <= raw.bytes.len() {
        return TextArray::build(len, |row, out| write(raw.get(row), out));
    }
    let mut firsts = HashMap::new();
    let first = |row: usize| *firsts.entry((raw.starts[row], raw.lens[row])).or_insert(row as u32);
    let firsts: Vec<u32> = (0..len).map(first).collect();
    let printed = TextArray::build(len, |row, out| {
        if firsts[row] as usize == row {
            write(raw.get(row), out);
        }
    });
    printed.take(&firsts)
}

/// The `len` intervals that have these months, days and nanoseconds.
pub(super) fn intervals(len: usize, parts: impl Fn(usize) -> [i64; 3]) -> ArrayValues {
    ArrayValues::Texts(TextArray::build(len, |row, out| {
        let ([months, days, nanos], start) = (parts(row), out.len());
        for (count, unit) in [(months / 12, "year"), (months % 12, "month"), (days, "day")] {
            if count != 0 {
                put!(out, "{count} {unit}{} ", if count.abs() == 1 { "" } else { "s" });
            }
        }
        if nanos != 0 || out.len() == start {
            write_clock(nanos.into(), out);
        } else {
            out.pop();
        }
    }))
}

/// Appends a length of time as `12:34:56.5`, with as many hours as it has.
fn write_clock(nanos: i128, out: &mut Vec<u8>) {
    out.extend((nanos < 0).then_some(b'-'));
    let (seconds, fraction) = (nanos.abs() / NANOS_IN_SECOND, nanos.abs() % NANOS_IN_SECOND);
    let (seconds, fraction) = (seconds as u64, fraction as u32);
    put!(out, "{:02}:{:02}:{:02}.{fraction:09}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    while out.pop_if(|digit| *digit == b'0').is_some() {}
    out.pop_if(|last| *last == b'.');
}

/// DuckDB writes infinity as the `most` of a type, or its negative. Says whether `value` was that.
fn write_infinity(value: i64, most: i64, out: &mut Vec<u8>) -> bool {
    let is_infinite = value == most || value == -most;
    if is_infinite {
        out.extend_from_slice(if value < 0 { b"-infinity" } else { b"infinity" });
    }
    is_infinite
}

/// Appends a date of any year.
fn write_date(days: i64, out: &mut Vec<u8>) {
    let [year, month, day] = print::year_month_day(days.rem_euclid(DAYS_IN_CYCLE));
    let year = year + 400 * days.div_euclid(DAYS_IN_CYCLE);
    let (year, era) = if year > 0 { (year, "") } else { (1 - year, " (BC)") };
    put!(out, "{year:04}-{month:02}-{day:02}{era}");
}

fn write_instant(nanos: i128, is_zoned: bool, out: &mut Vec<u8>) {
    write_date(nanos.div_euclid(NANOS_IN_DAY) as i64, out);
    out.push(b' ');
    write_clock(nanos.rem_euclid(NANOS_IN_DAY), out);
    out.extend_from_slice(if is_zoned { print::UTC.as_bytes() } else { b"" });
}

/// The range for [`Bounds`](crate::format::typed::Bounds) whose ends a file's statistics give as these two
/// `values`, unless they cannot be trusted. A greatest text that is not exact may have been cut short.
#[cfg(any(feature = "parquet", feature = "orc"))]
pub(super) fn range(
    mut values: ArrayValues,
    stored: &StoredType,
    is_exact: bool,
) -> Option<crate::format::typed::ColumnArray> {
    let is_ordered = match &mut values {
        ArrayValues::Booleans(truths) => truths[0] != 0b01,
        ArrayValues::Numbers { units, .. }
        | ArrayValues::Dates(units)
        | ArrayValues::Timestamps { micros: units, .. } => units[0] <= units[1],
        // Statistics leave out NaN, which is greater than any other float.
        ArrayValues::Floats(floats) => floats[0] <= std::mem::replace(&mut floats[1], f64::NAN),
        ArrayValues::Texts(texts) if *stored == StoredType::Text => {
            let is_ordered = texts.get(0) <= texts.get(1);
            *texts = TextArray::build(2, |row, out| {
                out.extend_from_slice(texts.get(row));
                out.extend((row == 1 && !is_exact).then_some(u8::MAX));
            });
            is_ordered
        }
        _ => false,
    };
    is_ordered.then_some(crate::format::typed::ColumnArray { valid: None, values })
}

/// The bits of the `f64` that is nearest to the shortest digits of `narrow`.
pub(super) fn widen_float(narrow: f32) -> i64 {
    const POWERS: [f64; 12] = [1., 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11];
    /// Adding this rounds a positive number to an integer.
    const ROUNDING: f64 = (1u64 << 52) as f64;
    let exact = f64::from(narrow);
    let size = exact.abs();
    if size == 0. || !size.is_finite() {
        return exact.to_bits() as i64;
    }
    // These products are exact. Below a power of two, floats lie closer together, so the nearest digits
    // may not be the shortest.
    if (1e-3..1e6).contains(&size) && (narrow.to_bits() << 9 != 0 || size >= 1. / 256.) {
        let six_digits = POWERS.iter().take_while(|&power| size * power < 1e5).count();
        for power in &POWERS[six_digits..] {
            let digits = size * power + ROUNDING - ROUNDING;
            if (digits / power) as f32 == narrow.abs() {
                if (digits - size * power).abs() == 0.5 {
                    break;
                }
                return (digits / power).copysign(exact).to_bits() as i64;
            }
        }
    }
    format!("{narrow:e}").parse().unwrap_or(exact).to_bits() as i64
}

/// As [`widen_float`], for the bits of a 16-bit float, which prints as a 32-bit one does.
pub(super) fn widen_half(bits: u16) -> i64 {
    type Half = <arrow_array::types::Float16Type as arrow_array::ArrowPrimitiveType>::Native;
    widen_float(Half::from_bits(bits).to_f32())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_narrow_float_keeps_its_shortest_digits() {
        let mut random = fastrand::Rng::with_seed(1);
        let powers = (-20..30).map(|exponent| 2f32.powi(exponent));
        let halves = (0..20_000).map(|count| 900_000. - count as f32 / 16.);
        let any = (0..200_000).map(|_| f32::from_bits(random.u32(0x3900_0000..0x4b00_0000)));
        for narrow in powers.chain(halves).chain(any).flat_map(|value| [value, -value]) {
            let wide: f64 = narrow.to_string().parse().unwrap();
            assert_eq!(f64::from_bits(super::widen_float(narrow) as u64), wide);
        }
    }
}

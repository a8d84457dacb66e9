//! Reads a value of a stored type from its text: a cell's, or that which a typed file's reader has printed.

use arrow_array::ArrowPrimitiveType;
use arrow_array::types::Float16Type;
use bigdecimal::num_bigint::BigInt;

use super::numbers::{is_usual, printed, to_float, to_wide, truth, without_text};
use super::{Misfit, OutputColumn};
use crate::format::typed::{StoredType, TimeUnit};
use crate::key::{Decimal, parse_time};

pub(super) type Half = <Float16Type as ArrowPrimitiveType>::Native;

/// The most digits of a decimal that is held in 64 bits, and in 128.
pub(super) const NARROW_DIGITS: u8 = 18;
pub(super) const WIDE_DIGITS: u8 = 38;

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;

const OUT_OF_RANGE: &str = "is out of range";

pub(super) fn nanoseconds(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

/// The least and the greatest units of an integer or of a narrow decimal.
pub(super) fn range(stored: &StoredType) -> (i128, i128) {
    match *stored {
        StoredType::Integer { bits, is_signed: true } => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
        StoredType::Integer { bits, is_signed: false } => (0, (1 << bits) - 1),
        StoredType::Decimal { precision, .. } => {
            let most = 10_i128.pow(precision.min(WIDE_DIGITS).into()) - 1;
            (-most, most)
        }
        _ => (0, -1),
    }
}

/// The bits of the float of that many `bits` which has the shortest digits of `value`.
#[inline(always)]
pub(super) fn float_bits(value: f64, bits: u8) -> i64 {
    /// The digits that a float of 32 bits lacks, and those of a value halfway between two such floats.
    const LOST: u64 = (1 << 29) - 1;
    const HALFWAY: u64 = 1 << 28;
    match bits {
        64 => value.to_bits() as i64,
        // The digits may have been rounded to the halfway point from either side.
        32 if value.to_bits() & LOST == HALFWAY => {
            std::hint::cold_path();
            value.to_string().parse().unwrap_or(value as f32).to_bits().into()
        }
        32 => (value as f32).to_bits().into(),
        _ => Half::from_f64(value).to_bits().into(),
    }
}

impl OutputColumn {
    /// The value in `text` of a type that is held in 64 bits, unless it is missing. The type is the
    /// column's own, or one inside it.
    pub(super) fn word(&self, stored: &StoredType, text: &[u8]) -> Result<Option<i64>, Misfit> {
        let in_units = |nanos: Option<i128>, unit: i128| match nanos {
            Some(nanos) if nanos % unit != 0 => Err("is more precise".into()),
            Some(nanos) => (nanos / unit).try_into().map(Some).map_err(|_| OUT_OF_RANGE.into()),
            None => Ok(None),
        };
        match *stored {
            StoredType::Boolean => Ok(truth(text)?.map(i64::from)),
            StoredType::Integer { .. } | StoredType::Decimal { .. } => {
                let units = |number| self.units(stored, &number).map(|units| units as i64);
                self.number(text)?.map(units).transpose()
            }
            StoredType::Float { bits } => match self.float(text)? {
                Some(float) if bits == 32 && float.is_finite() && (float as f32).is_infinite() => {
                    Err(OUT_OF_RANGE.into())
                }
                float => Ok(float.map(|float| float_bits(float, bits))),
            },
            StoredType::Date => {
                // The fast path reads all usual dates.
                self.check_guess(text)?;
                let days = in_units(self.instant(text)?, DAY)?;
                days.map(|days| i32::try_from(days).map(i64::from).map_err(|_| OUT_OF_RANGE.into()))
                    .transpose()
            }
            StoredType::Timestamp { unit, .. } => {
                if !matches!(text, [_, _, _, _, b'-', _, _, b'-', _, _, b' ' | b'T', ..]) {
                    self.check_guess(text)?;
                }
                in_units(self.instant(text)?, nanoseconds(unit).into())
            }
            StoredType::Time(unit) | StoredType::Duration(unit) => match length(text)? {
                (0, days, nanos) => {
                    in_units(Some(i128::from(days) * DAY + nanos), nanoseconds(unit).into())
                }
                _ => Err("has months".into()),
            },
            _ => Err("is not null".into()),
        }
    }

    /// The units of `number` as an integer or a decimal of at most 38 digits.
    #[inline]
    pub(super) fn units(&self, stored: &StoredType, number: &Decimal) -> Result<i128, Misfit> {
        let (scale, (least, most)) = (stored.digits().map_or(0, |digits| digits.1), range(stored));
        let units = match number.as_small() {
            Some((units, own)) if own <= scale => 10_i128
                .checked_pow((scale - own).into())
                .and_then(|factor| units.checked_mul(factor)),
            _ => self.wide_units(number, scale)?.try_into().ok(),
        };
        units.filter(|units| (least..=most).contains(units)).ok_or_else(|| OUT_OF_RANGE.into())
    }

    #[cold]
    fn wide_units(&self, number: &Decimal, scale: u8) -> Result<BigInt, Misfit> {
        let number = to_wide(number).ok_or(OUT_OF_RANGE)?;
        let scaled = number.with_scale(scale.into());
        // A guess counts trailing zeros among the places.
        let has_more = self.fits_guess.is_some() && number.fractional_digit_count() > scale.into();
        if has_more || scaled != number {
            return Err("has more decimal places".into());
        }
        Ok(scaled.into_bigint_and_scale().0)
    }

    /// Appends `number` as a decimal of more than 18 digits: 16 or 32 bytes, little-endian.
    pub(super) fn push_wide(
        &self,
        stored: &StoredType,
        number: &Decimal,
        out: &mut Vec<u8>,
    ) -> Result<(), Misfit> {
        match *stored {
            StoredType::Decimal { precision, scale } if precision > WIDE_DIGITS => {
                let units = self.wide_units(number, scale)?;
                if *units.magnitude() >= *BigInt::from(10).pow(precision.into()).magnitude() {
                    return Err(OUT_OF_RANGE.into());
                }
                let end = out.len() + 32;
                out.extend(units.to_signed_bytes_le());
                out.resize(end, if units < BigInt::ZERO { 0xff } else { 0 });
            }
            _ => out.extend_from_slice(&self.units(stored, number)?.to_le_bytes()),
        }
        Ok(())
    }

    fn float(&self, text: &[u8]) -> Result<Option<f64>, Misfit> {
        let (float, is_exact) = match text {
            _ if is_usual(text, &self.notation) => to_float(text),
            _ if self.is_nan(text) => return Ok(Some(f64::NAN)),
            _ => {
                let Some(number) = self.number(text)? else { return Ok(None) };
                let (float, is_exact) = to_float(&printed(&number));
                (
                    float.copysign(if text.trim_ascii().starts_with(b"-") { -1.0 } else { 1.0 }),
                    is_exact,
                )
            }
        };
        match is_exact {
            false if float.is_infinite() => Err(OUT_OF_RANGE.into()),
            false if !self.may_round => Err("would be rounded".into()),
            _ => Ok(Some(float)),
        }
    }

    /// The nanoseconds since 1970, unless `text` is a missing value.
    fn instant(&self, text: &[u8]) -> Result<Option<i128>, Misfit> {
        match parse_time(text, &self.notation) {
            Ok(instant) => Ok(instant.map(|instant| instant.as_nanos())),
            Err(why) => printed_instant(text)
                .map(Some)
                .ok_or_else(|| without_text(&why.describe(text), text)),
        }
    }

    /// Appends the value in `text` of a type that is held as bytes. Returns false for a missing value.
    pub(super) fn push_bytes(
        &self,
        stored: &StoredType,
        text: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<bool, Misfit> {
        let start = out.len();
        match *stored {
            StoredType::Decimal { .. } => match self.number(text)? {
                Some(number) => self.push_wide(stored, &number, out)?,
                None => return Ok(false),
            },
            StoredType::Binary(len) => {
                push_unescaped(text, out);
                if len.is_some_and(|len| out.len() - start != len as usize) {
                    return Err("has another length".into());
                }
            }
            StoredType::Uuid => {
                let digits = String::from_utf8_lossy(text).replace('-', "");
                let bits = u128::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 32);
                out.extend_from_slice(&bits.ok_or("is not a UUID")?.to_be_bytes());
            }
            StoredType::Interval => {
                let (months, days, nanos) = length(text)?;
                out.extend([months, days].into_iter().flat_map(i32::to_le_bytes));
                out.extend(i64::try_from(nanos).map_err(|_| OUT_OF_RANGE)?.to_le_bytes());
            }
            _ => crate::copy::append(out, text),
        }
        Ok(true)
    }
}

/// Appends the bytes that were printed with escapes such as `\xAA`.
fn push_unescaped(mut text: &[u8], out: &mut Vec<u8>) {
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    while let Some(at) = memchr::memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        let (byte, len) = match text[at..] {
            [_, b'x', high, low, ..] if let Some((high, low)) = digit(high).zip(digit(low)) => {
                (high << 4 | low, 4)
            }
            _ => (b'\\', 1),
        };
        out.push(byte);
        text = &text[at + len..];
    }
    out.extend_from_slice(text);
}

/// The months, days and nanoseconds in a text such as `1 year 2 days 03:04:05.6`.
fn length(text: &[u8]) -> Result<(i32, i32, i128), Misfit> {
    let read = || {
        let mut words = str::from_utf8(text).ok()?.split_ascii_whitespace();
        let (mut months, mut days, mut nanos) = (0_i64, 0_i64, 0);
        while let Some(word) = words.next() {
            let Ok(count) = word.parse::<i32>().map(i64::from) else {
                nanos += clock(word)?;
                continue;
            };
            match words.next()?.trim_end_matches('s') {
                "year" => months += 12 * count,
                "month" => months += count,
                "day" => days += count,
                _ => return None,
            }
        }
        Some((months.try_into().ok()?, days.try_into().ok()?, nanos))
    };
    read()
        .ok_or_else(|| "is not a time such as 12:30:00, or a length such as 2 days 12:30:00".into())
}

/// The nanoseconds in a text such as `-26:03:04.5`.
fn clock(text: &str) -> Option<i128> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let mut parts = whole.splitn(3, ':').map(|part| part.parse::<u64>().ok().map(i128::from));
    let seconds = (parts.next()?? * 60 + parts.next()??) * 60 + parts.next()??;
    let factor = 10_i128.pow(9_u32.checked_sub(fraction.len() as u32)?);
    Some(sign * (seconds * SECOND + i128::from(fraction.parse::<u32>().ok()?) * factor))
}

/// The nanoseconds since 1970 of a printed time that no cell may spell: one before Christ, or after 9999.
#[cold]
fn printed_instant(text: &[u8]) -> Option<i128> {
    const CYCLE_DAYS: i128 = 146_097;
    let text = str::from_utf8(text).ok()?;
    let mut words = text.strip_suffix(crate::key::print::UTC).unwrap_or(text).split(' ').peekable();
    let mut parts = words.next()?.splitn(3, '-').map(|part| part.parse::<i64>().ok());
    let (year, month, day) = (parts.next()??, parts.next()??, parts.next()??);
    let year = words.next_if_eq(&"(BC)").map_or(year, |_| 1 - year);
    // The calendar repeats every 400 years.
    let date = jiff::civil::Date::new(
        year.rem_euclid(400) as i16,
        month.try_into().ok()?,
        day.try_into().ok()?,
    );
    let in_cycle = date.ok()?.duration_since(jiff::civil::date(1970, 1, 1)).as_nanos();
    let time_of_day = words.next().map_or(Some(0), clock)?;
    let cycles = i128::from(year.div_euclid(400));
    words.next().is_none().then_some(cycles * CYCLE_DAYS * DAY + in_cycle + time_of_day)
}

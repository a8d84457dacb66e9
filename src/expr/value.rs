//! One value of any type, and how it is printed.

use std::hash::{Hash, Hasher};
use std::io::Write;

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};

use super::{DataType, Number};

/// One value of an expression. See [`DataType`] for the units.
///
/// Two are equal only if they are the same in every way. Expressions compare them as SQL does.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Value {
    Null,
    Boolean(bool),
    Number(Number),
    Float(f64),
    Text(Vec<u8>),
    Date(i64),
    Timestamp(i64),
    Interval(i64),
    Months(i64),
}

/// The microseconds in a day.
pub(super) const DAY: i64 = 86_400_000_000;

impl Value {
    /// Its type.
    pub fn data_type(&self) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Boolean(_) => DataType::Boolean,
            Self::Number(_) => DataType::Number,
            Self::Float(_) => DataType::Float,
            Self::Text(_) => DataType::Text,
            Self::Date(_) => DataType::Date,
            Self::Timestamp(_) => DataType::Timestamp,
            Self::Interval(_) => DataType::Interval,
            Self::Months(_) => DataType::Months,
        }
    }

    /// The value of `data_type` that vectors and packed rows hold as `number`.
    #[inline]
    pub(crate) fn of_number(number: Number, data_type: DataType) -> Self {
        match (data_type, number) {
            (DataType::Boolean, Number::Small { units, .. }) => Self::Boolean(units != 0),
            (DataType::Float, Number::Small { units, .. }) => {
                Self::Float(f64::from_bits(units as u64))
            }
            (DataType::Date, Number::Small { units, .. }) => Self::Date(units),
            (DataType::Timestamp, Number::Small { units, .. }) => Self::Timestamp(units),
            (DataType::Interval, Number::Small { units, .. }) => Self::Interval(units),
            (DataType::Months, Number::Small { units, .. }) => Self::Months(units),
            (_, number) => Self::Number(number),
        }
    }

    /// The reverse of [`of_number`](Self::of_number), for any value but null and text.
    #[inline]
    pub(crate) fn to_number(&self) -> Option<Number> {
        Some(match *self {
            Self::Null | Self::Text(_) => return None,
            Self::Number(ref number) => number.clone(),
            Self::Boolean(value) => i64::from(value).into(),
            Self::Float(value) => (value.to_bits() as i64).into(),
            Self::Date(units)
            | Self::Timestamp(units)
            | Self::Interval(units)
            | Self::Months(units) => units.into(),
        })
    }

    /// Appends it as DuckDB prints it, with `point` before any decimal places. Null is nothing.
    pub(crate) fn write(&self, point: u8, out: &mut Vec<u8>) {
        let start = out.len();
        // Writing to a vector cannot fail.
        let _ = match *self {
            Self::Null => Ok(()),
            Self::Boolean(value) => write!(out, "{value}"),
            Self::Number(ref number) => return number.write(point, out),
            Self::Float(value) => write!(out, "{value:?}"),
            Self::Text(ref text) => return out.extend_from_slice(text),
            Self::Date(days) => write!(out, "{}", civil(days.saturating_mul(DAY)).date()),
            Self::Timestamp(micros) => {
                write!(out, "{} {}", civil(micros).date(), civil(micros).time())
            }
            Self::Interval(micros) => write!(out, "{:#}", SignedDuration::from_micros(micros)),
            Self::Months(months) => write!(out, "{months} months"),
        };
        if matches!(self, Self::Float(_)) {
            out[start..].iter_mut().filter(|byte| **byte == b'.').for_each(|byte| *byte = point);
        }
    }
}

/// The time in UTC that lies `micros` after 1970, or the nearest that the calendar has.
pub(super) fn civil(micros: i64) -> DateTime {
    date(1970, 1, 1).at(0, 0, 0, 0).saturating_add(SignedDuration::from_micros(micros))
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(own), Self::Text(other)) => own == other,
            _ => self.data_type() == other.data_type() && self.to_number() == other.to_number(),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Text(text) => text.hash(state),
            other => other.to_number().hash(state),
        }
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Number(integer.into())
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Boolean(value)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

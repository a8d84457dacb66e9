//! One value of any type, and how it is printed.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use super::{DataType, Number};
use crate::key::print;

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

    /// Whether it is null.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// How it compares in SQL with a value of the same type, unless either is null.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        Some(match (self, other) {
            (Self::Text(own), Self::Text(other)) => own.cmp(other),
            (&Self::Float(own), &Self::Float(other)) => float_rank(own).cmp(&float_rank(other)),
            _ => self.to_number()?.compare(&other.to_number()?),
        })
    }

    /// Appends it as DuckDB prints it, with `point` before any decimal places. Null is nothing.
    pub(crate) fn write(&self, point: u8, out: &mut Vec<u8>) {
        match *self {
            Self::Null => {}
            Self::Boolean(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
            Self::Number(ref number) => number.write(point, out),
            Self::Float(value) => print::write_float(value, point, out),
            Self::Text(ref text) => out.extend_from_slice(text),
            Self::Date(days) => print::write_time(days, None, out),
            Self::Timestamp(micros) => print::write_timestamp(micros, out),
            Self::Interval(micros) => print::write_interval(0, micros, out),
            Self::Months(months) => print::write_interval(months, 0, out),
        }
    }
}

/// An integer in the order of SQL's floats, where both zeros are equal and NaN is the greatest.
#[inline(always)]
pub(super) fn float_rank(value: f64) -> i64 {
    let magnitude = value.abs().to_bits() as i64;
    match value {
        _ if value.is_nan() => i64::MAX,
        ..0.0 => -magnitude,
        _ => magnitude,
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write(b'.', &mut text);
        out.write_str(&String::from_utf8_lossy(&text))
    }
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

//! The types of columns and expressions.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Input;
use crate::format::hadoop::HiveType;
use crate::format::typed::{StoredType, TimeUnit};

/// The type of a column or an expression. Any value may be null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DataType {
    /// The type of a bare `NULL`, which becomes any other.
    Null,
    /// True or false.
    Boolean,
    /// An exact integer or decimal of any size. Each value has its own number of decimal places.
    Number,
    /// A 64-bit float.
    Float,
    /// Bytes, which are usually UTF-8.
    Text,
    /// Days since 1970-01-01.
    Date,
    /// Microseconds since 1970-01-01 00:00 UTC.
    Timestamp,
    /// A length of time in microseconds.
    Interval,
    /// A length of time in months.
    Months,
    /// A cell of a text file as the file spells it, with any quotes. It is written as it came.
    Cell,
}

impl DataType {
    /// The type that holds the values of both `a` and `b`, as a column of a `UNION` or a `CASE` must.
    /// If either is text then so is this, since any value can be written as text.
    pub fn common(a: Self, b: Self) -> Option<Self> {
        Some(match (a.min(b), a.max(b)) {
            _ if a.is_text() || b.is_text() => Self::Text,
            (Self::Null, wider) => wider,
            (Self::Boolean | Self::Number, wider @ (Self::Number | Self::Float)) => wider,
            (Self::Date, Self::Timestamp) => Self::Timestamp,
            _ => return (a == b).then_some(a),
        })
    }

    /// The type in which `a` and `b` are compared, as the keys of a join are. It is the
    /// [common](Self::common) type, except that text is read as the other side's type.
    pub fn compared(a: Self, b: Self) -> Option<Self> {
        match if a.is_text() { (b, a) } else { (a, b) } {
            // The text may have a time of day.
            (Self::Date, text) if text.is_text() => Some(Self::Timestamp),
            (other, text) if text.is_text() && !other.is_text() && other != Self::Null => {
                Some(other)
            }
            _ => Self::common(a, b),
        }
    }

    /// The type of a `column` of `input`, if its files or `--schema` give one. Others are guessed.
    pub(crate) fn declared(input: &Input, column: usize) -> Option<Self> {
        let stored = input.stored_types().and_then(|types| match types.get(column)? {
            StoredType::Duration(unit) if *unit != TimeUnit::Nanosecond => Some(Self::Interval),
            stored => Self::of_stored(stored),
        });
        stored.or_else(|| input.declared_type(column).map(Self::from))
    }

    /// The type that holds each value of a `stored` column, and prints it alike. Where there is none, the
    /// column is carried as cells and its type is guessed, as a text file's is, unless it is a duration.
    pub(crate) fn of_stored(stored: &StoredType) -> Option<Self> {
        Some(match stored {
            StoredType::Null
            | StoredType::JsonNumber
            | StoredType::Timestamp { unit: TimeUnit::Nanosecond, .. } => return None,
            StoredType::Duration(unit) if *unit != TimeUnit::Nanosecond => return None,
            StoredType::Boolean => Self::Boolean,
            StoredType::Integer { .. } | StoredType::Decimal { .. } => Self::Number,
            StoredType::Float { .. } => Self::Float,
            StoredType::Date => Self::Date,
            StoredType::Timestamp { .. } => Self::Timestamp,
            _ => Self::Text,
        })
    }

    /// For a date or a timestamp, the length of the unit that it counts.
    pub(crate) fn microseconds_in_unit(self) -> i64 {
        if self == Self::Date { crate::key::print::DAY } else { 1 }
    }

    /// Whether it is [`Text`](Self::Text), or a [`Cell`](Self::Cell), which is read like text.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Cell)
    }
}

impl From<HiveType> for DataType {
    fn from(declared: HiveType) -> Self {
        use HiveType as Hive;
        match declared {
            Hive::String | Hive::Varchar(_) | Hive::Char(_) | Hive::Opaque => Self::Text,
            Hive::Boolean => Self::Boolean,
            Hive::TinyInt | Hive::SmallInt | Hive::Int | Hive::BigInt | Hive::Decimal { .. } => {
                Self::Number
            }
            Hive::Float | Hive::Double => Self::Float,
            Hive::Date => Self::Date,
            Hive::Timestamp => Self::Timestamp,
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Number => "number",
            Self::Float => "double",
            Self::Text | Self::Cell => "text",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::Interval | Self::Months => "interval",
        })
    }
}

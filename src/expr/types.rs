//! The types of columns and expressions.

use std::fmt;

/// The type of a column or an expression. Any value may be null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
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

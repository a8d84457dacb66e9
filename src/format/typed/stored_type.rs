//! The type that a file gives a column.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::format::hadoop::HiveType;

const MOST_DECIMAL_DIGITS: u8 = 76;

/// The type that a file gives a column, which a typed output gives it again. Any value may be null.
///
/// A live job's journal holds these as JSON, so their names must not change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum StoredType {
    /// No value has shown a type.
    Null,
    Boolean,
    Integer {
        bits: u8,
        is_signed: bool,
    },
    Float {
        bits: u8,
    },
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// A JSON number, which keeps its digits as they were written.
    JsonNumber,
    Text,
    /// Bytes, which all have this length if it is given.
    Binary(Option<u32>),
    Uuid,
    /// Any JSON value, as its text.
    Json,
    Date,
    Time(TimeUnit),
    /// With a zone it is an instant, and is printed in UTC. The zone is only passed on.
    Timestamp {
        unit: TimeUnit,
        zone: Option<String>,
    },
    Duration(TimeUnit),
    /// Months, days and a part of a day.
    Interval,
    List(Box<Self>),
    Map(Box<Self>, Box<Self>),
    Struct(Vec<(String, Self)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum TimeUnit {
    Second,
    Millisecond,
    Microsecond,
    Nanosecond,
}

impl StoredType {
    /// The type that holds all values of both without loss, if there is one.
    pub fn widened(&self, other: &Self) -> Option<Self> {
        self.widened_one_way(other).or_else(|| other.widened_one_way(self))
    }

    fn widened_one_way(&self, other: &Self) -> Option<Self> {
        use StoredType::*;
        Some(match (self, other) {
            _ if self == other => self.clone(),
            (Null, _) => other.clone(),
            (&Integer { bits, is_signed }, &Integer { bits: more, is_signed: also })
                if (is_signed == also && bits < more) || (!is_signed && also && bits < 64) =>
            {
                let bits = if is_signed == also { more } else { more.max(2 * bits) };
                Integer { bits, is_signed: also }
            }
            (&Float { bits }, &Float { bits: other }) => Float { bits: bits.max(other) },
            (&Integer { bits: ..=32, .. }, Float { .. }) => Float { bits: 64 },
            (Integer { .. } | Decimal { .. } | Float { .. }, JsonNumber) => JsonNumber,
            (Integer { bits: 64, is_signed: false }, Integer { is_signed: true, .. })
            | (Integer { .. } | Decimal { .. }, Decimal { .. }) => {
                let [(whole, scale), (other_whole, other_scale)] =
                    [self.digits()?, other.digits()?];
                let scale = scale.max(other_scale);
                let precision = whole.max(other_whole) + scale;
                (precision <= MOST_DECIMAL_DIGITS).then_some(Decimal { precision, scale })?
            }
            (Binary(_), Binary(_)) => Binary(None),
            (Date, Timestamp { zone: None, .. }) => other.clone(),
            (Timestamp { unit, zone }, Timestamp { unit: other, zone: also })
                if zone.is_some() == also.is_some() =>
            {
                let zone = if zone == also { zone.clone() } else { Some("UTC".into()) };
                Timestamp { unit: *unit.max(other), zone }
            }
            (Time(unit), Time(other)) => Time(*unit.max(other)),
            (Duration(unit), Duration(other)) => Duration(*unit.max(other)),
            (List(_) | Map(..) | Struct(_), Json) => Json,
            (List(item), List(other)) => List(item.widened(other)?.into()),
            (Map(key, value), Map(other_key, other_value)) => {
                Map(key.widened(other_key)?.into(), value.widened(other_value)?.into())
            }
            (Struct(fields), Struct(others)) => {
                let mut fields = fields.clone();
                for (name, other) in others {
                    match fields.iter_mut().find(|field| field.0 == *name) {
                        Some((_, own)) => *own = own.widened(other)?,
                        None => fields.push((name.clone(), other.clone())),
                    }
                }
                Struct(fields)
            }
            _ => return None,
        })
    }

    /// Itself, if its values may have fields.
    pub fn as_object(&self) -> Option<&Self> {
        matches!(self, Self::Struct(_) | Self::Map(..) | Self::Json | Self::Null).then_some(self)
    }

    /// Whether a text such as `NA` is a missing value of it.
    pub fn is_number_or_time(&self) -> bool {
        use StoredType::*;
        self.digits().is_some()
            || matches!(self, Float { .. } | JsonNumber | Date | Timestamp { .. })
    }

    /// The most digits of an integer or a decimal, before its point and after it.
    pub fn digits(&self) -> Option<(u8, u8)> {
        match *self {
            Self::Integer { bits, is_signed } => {
                let most = u64::MAX >> (64 - bits + u8::from(is_signed));
                Some((most.ilog10() as u8 + 1, 0))
            }
            Self::Decimal { precision, scale } => Some((precision.saturating_sub(scale), scale)),
            _ => None,
        }
    }
}

impl From<HiveType> for StoredType {
    fn from(declared: HiveType) -> Self {
        use HiveType as Hive;
        let integer = |bits| Self::Integer { bits, is_signed: true };
        match declared {
            Hive::String | Hive::Varchar(_) | Hive::Char(_) | Hive::Opaque => Self::Text,
            Hive::Boolean => Self::Boolean,
            Hive::TinyInt => integer(8),
            Hive::SmallInt => integer(16),
            Hive::Int => integer(32),
            Hive::BigInt => integer(64),
            Hive::Float => Self::Float { bits: 32 },
            Hive::Double => Self::Float { bits: 64 },
            Hive::Date => Self::Date,
            Hive::Timestamp => Self::Timestamp { unit: TimeUnit::Microsecond, zone: None },
            Hive::Decimal { precision, scale } => {
                Self::Decimal { precision: precision as u8, scale: scale as u8 }
            }
        }
    }
}

/// As a message names it.
impl fmt::Display for StoredType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer { bits, is_signed } => {
                write!(out, "{}int{bits}", if *is_signed { "" } else { "u" })
            }
            Self::Float { bits } => write!(out, "float{bits}"),
            Self::Decimal { precision, scale } => write!(out, "decimal({precision},{scale})"),
            Self::List(item) => write!(out, "list<{item}>"),
            Self::Map(key, value) => write!(out, "map<{key},{value}>"),
            Self::Struct(fields) => {
                let fields = fields.iter().map(|(name, own)| format!("{name}:{own}"));
                write!(out, "struct<{}>", Vec::from_iter(fields).join(","))
            }
            Self::Null => out.write_str("null"),
            Self::Boolean => out.write_str("boolean"),
            Self::JsonNumber => out.write_str("number"),
            Self::Text => out.write_str("string"),
            Self::Binary(_) => out.write_str("binary"),
            Self::Uuid => out.write_str("uuid"),
            Self::Json => out.write_str("JSON"),
            Self::Date => out.write_str("date"),
            Self::Time(_) => out.write_str("time"),
            Self::Timestamp { zone: None, .. } => out.write_str("timestamp"),
            Self::Timestamp { .. } => out.write_str("timestamp with time zone"),
            Self::Duration(_) => out.write_str("duration"),
            Self::Interval => out.write_str("interval"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::StoredType::{self, *};

    #[test]
    fn types_widen_without_loss_in_either_order() {
        let int = |bits| Integer { bits, is_signed: true };
        let uint = |bits| Integer { bits, is_signed: false };
        let decimal = |precision, scale| Decimal { precision, scale };
        let cases: [(StoredType, StoredType, Option<StoredType>); 10] = [
            (int(8), int(32), Some(int(32))),
            (uint(32), int(8), Some(int(64))),
            (uint(8), int(64), Some(int(64))),
            (uint(64), int(8), Some(decimal(20, 0))),
            (int(32), decimal(5, 2), Some(decimal(12, 2))),
            (decimal(10, 1), decimal(5, 3), Some(decimal(12, 3))),
            (int(32), Float { bits: 32 }, Some(Float { bits: 64 })),
            (int(64), Float { bits: 64 }, None),
            (int(64), Text, None),
            (List(Null.into()), List(Date.into()), Some(List(Date.into()))),
        ];
        for (a, b, wider) in cases {
            assert_eq!((a.widened(&b), b.widened(&a)), (wider.clone(), wider), "{a} and {b}");
        }
    }
}

//! Reads an ORC schema as stored types.

use super::proto::{self, TypeKind as Kind};
use crate::format::columnar::errors::{check_depth, require};
use crate::format::columnar::{Fault, Result};
use crate::format::typed::{StoredType, TimeUnit};

/// Hive 0.11 gave decimals no precision or scale. Later versions read them with these.
const OLD_DECIMAL: (u32, u32) = (38, 18);

/// A column, or a part of a nested one. They are numbered in the order in which the schema is written.
pub(super) struct Field {
    pub number: usize,
    /// The number after those of its parts.
    pub end: usize,
    pub kind: Kind,
    pub stored: StoredType,
    pub children: Vec<Field>,
}

impl Field {
    /// The field of this `number`, which is at this `depth`.
    pub fn read(types: &[proto::Type], number: usize, depth: usize) -> Result<Self> {
        check_depth(depth)?;
        let own = types.get(number).ok_or_else(|| Fault::corrupt("its schema lacks a type"))?;
        let kind = Kind::try_from(own.kind.unwrap_or(0)).map_err(|_| {
            Fault::Refused("it has a type that bykey does not know; write it as a string".into())
        })?;
        let (mut end, mut children) = (number + 1, Vec::new());
        for &child in &own.subtypes {
            require(child as usize == end, "its schema is out of order")?;
            children.push(Self::read(types, end, depth + 1)?);
            end = children[children.len() - 1].end;
        }
        let integer = |bits| StoredType::Integer { bits, is_signed: true };
        let named = |names: Vec<String>| {
            let types = children.iter().map(|child| child.stored.clone());
            StoredType::Struct(names.into_iter().zip(types).collect())
        };
        let stored = match (kind, &children[..]) {
            (Kind::Boolean, []) => StoredType::Boolean,
            (Kind::Byte, []) => integer(8),
            (Kind::Short, []) => integer(16),
            (Kind::Int, []) => integer(32),
            (Kind::Long, []) => integer(64),
            (Kind::Float, []) => StoredType::Float { bits: 32 },
            (Kind::Double, []) => StoredType::Float { bits: 64 },
            (Kind::String | Kind::Varchar | Kind::Char, []) => StoredType::Text,
            (Kind::Binary, []) => StoredType::Binary(None),
            (Kind::Date, []) => StoredType::Date,
            (Kind::Timestamp | Kind::TimestampInstant, []) => StoredType::Timestamp {
                unit: TimeUnit::Nanosecond,
                zone: (kind == Kind::TimestampInstant).then(|| "UTC".into()),
            },
            (Kind::Decimal, []) => {
                let digits = (own.precision(), own.scale());
                let (precision, scale) = if digits.0 == 0 { OLD_DECIMAL } else { digits };
                require(precision <= 38 && scale <= precision, "a decimal has too many digits")?;
                StoredType::Decimal { precision: precision as u8, scale: scale as u8 }
            }
            (Kind::List, [item]) => StoredType::List(item.stored.clone().into()),
            (Kind::Map, [key, value]) => {
                StoredType::Map(key.stored.clone().into(), value.stored.clone().into())
            }
            (Kind::Struct, all) if all.len() == own.field_names.len() => {
                named(own.field_names.clone())
            }
            (Kind::Union, all) => named((0..all.len()).map(|tag| format!("field{tag}")).collect()),
            _ => return Err(Fault::corrupt("a type has the wrong number of parts")),
        };
        Ok(Self { number, end, kind, stored, children })
    }
}

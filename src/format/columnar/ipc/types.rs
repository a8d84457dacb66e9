//! The stored type of each Arrow type.

use arrow_schema::{DataType, Field, FieldRef};

use crate::format::columnar::errors::{check_depth, require};
use crate::format::columnar::{Fault, Result};
use crate::format::typed::{StoredType, TimeUnit};

/// The fields whose arrays are parts of an array of `data_type`.
pub(in crate::format::columnar) fn children(data_type: &DataType) -> Vec<&FieldRef> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => vec![item],
        FixedSizeList(item, _) | Map(item, _) => vec![item],
        Struct(fields) => fields.iter().collect(),
        Union(fields, _) => fields.iter().map(|(_, field)| field).collect(),
        RunEndEncoded(ends, values) => vec![ends, values],
        _ => Vec::new(),
    }
}

/// The type of a `field` that is at this `depth` of a schema.
pub(super) fn stored_type(field: &Field, depth: usize) -> Result<StoredType> {
    use DataType::*;
    check_depth(depth)?;
    let child = |field: &FieldRef| stored_type(field, depth + 1);
    Ok(match (field.data_type(), field.extension_type_name()) {
        (FixedSizeBinary(16), Some("arrow.uuid")) => StoredType::Uuid,
        (Utf8 | LargeUtf8 | Utf8View, Some("arrow.json")) => StoredType::Json,
        (Dictionary(_, values), _) => {
            stored_type(&field.clone().with_data_type((**values).clone()), depth + 1)?
        }
        (RunEndEncoded(_, values), _) => child(values)?,
        (Map(entry, _), _) => match children(entry.data_type())[..] {
            [key, value] => StoredType::Map(child(key)?.into(), child(value)?.into()),
            _ => return Err(Fault::corrupt("a map lacks its keys or its values")),
        },
        (own @ (Struct(_) | Union(..)), _) => {
            let named = |field: &FieldRef| Ok((field.name().clone(), child(field)?));
            StoredType::Struct(children(own).into_iter().map(named).collect::<Result<_>>()?)
        }
        (own, _) => match children(own).first() {
            Some(item) => StoredType::List(child(item)?.into()),
            None => {
                let stored = flat_type(own);
                let digits = stored.digits().map_or(0, |(whole, scale)| whole.max(scale));
                require(digits <= 76, "a decimal has over 76 digits").map(|()| stored)?
            }
        },
    })
}

/// The type of values that have no parts.
pub(in crate::format::columnar) fn flat_type(data_type: &DataType) -> StoredType {
    use DataType::*;
    let unit = |unit: &arrow_schema::TimeUnit| match unit {
        arrow_schema::TimeUnit::Second => TimeUnit::Second,
        arrow_schema::TimeUnit::Millisecond => TimeUnit::Millisecond,
        arrow_schema::TimeUnit::Microsecond => TimeUnit::Microsecond,
        arrow_schema::TimeUnit::Nanosecond => TimeUnit::Nanosecond,
    };
    let bits = (8 * data_type.primitive_width().unwrap_or(0)) as u8;
    match data_type {
        Boolean => StoredType::Boolean,
        Int8 | Int16 | Int32 | Int64 => StoredType::Integer { bits, is_signed: true },
        UInt8 | UInt16 | UInt32 | UInt64 => StoredType::Integer { bits, is_signed: false },
        Float16 | Float32 | Float64 => StoredType::Float { bits },
        // A negative scale stands for zeros before the point.
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => match u8::try_from(*scale) {
            Ok(scale) => StoredType::Decimal { precision: scale.max(*precision), scale },
            Err(_) => StoredType::Decimal {
                precision: precision.saturating_add(scale.unsigned_abs()),
                scale: 0,
            },
        },
        Utf8 | LargeUtf8 | Utf8View => StoredType::Text,
        Binary | LargeBinary | BinaryView => StoredType::Binary(None),
        FixedSizeBinary(len) => StoredType::Binary(Some(*len as u32)),
        Date32 | Date64 => StoredType::Date,
        Time32(own) | Time64(own) => StoredType::Time(unit(own)),
        Timestamp(own, zone) => {
            let zone = zone.as_deref().filter(|zone| !zone.is_empty()).map(String::from);
            StoredType::Timestamp { unit: unit(own), zone }
        }
        Duration(own) => StoredType::Duration(unit(own)),
        Interval(_) => StoredType::Interval,
        _ => StoredType::Null,
    }
}

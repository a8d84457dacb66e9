//! How each stored type is laid out in Parquet.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::thrift::{Fields, push_struct};
use crate::format::encode::OutputSchema;
use crate::format::encode::arrow::{arrow_schema, schema_message};
use crate::format::encode::scalars::{NARROW_DIGITS, WIDE_DIGITS};
use crate::format::typed::{StoredType, TimeUnit};

/// The most digits of a decimal that is stored in 32 bits.
const INT32_DIGITS: u8 = 9;

/// `FieldRepetitionType`.
const REQUIRED: i32 = 0;
const OPTIONAL: i32 = 1;
const REPEATED: i32 = 2;

/// A file's columns.
#[derive(Default)]
pub(super) struct ParquetSchema {
    pub leaves: Vec<Leaf>,
    /// For each of the output's columns, the number of its first leaf.
    pub first_leaves: Vec<usize>,
    /// The `SchemaElement`s, and how many there are.
    pub elements: Vec<u8>,
    pub element_count: usize,
    /// The value of `ARROW:schema`, if Parquet's own types do not say all.
    pub arrow_schema: Option<String>,
}

/// A column that holds values, and not other columns.
pub(super) struct Leaf {
    pub path: Vec<String>,
    pub stored: StoredType,
    pub physical: Physical,
    /// The greatest definition level, and the greatest repetition level.
    pub levels: (u16, u16),
}

/// Parquet's `Type`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Physical {
    Boolean,
    Int32,
    Int64,
    Float,
    Double,
    Bytes,
    Fixed(u32),
}

impl Physical {
    fn of(stored: &StoredType) -> Self {
        use StoredType::*;
        match *stored {
            Boolean => Self::Boolean,
            Null | Date | Integer { bits: ..=32, .. } | Time(TimeUnit::Millisecond) => Self::Int32,
            Decimal { precision: ..=INT32_DIGITS, .. } => Self::Int32,
            Decimal { precision: ..=NARROW_DIGITS, .. } => Self::Int64,
            Integer { .. } | Time(_) | Timestamp { .. } | Duration(_) => Self::Int64,
            Decimal { precision: ..=WIDE_DIGITS, .. } | Uuid => Self::Fixed(16),
            Decimal { .. } => Self::Fixed(32),
            Float { bits: 16 } => Self::Fixed(2),
            Float { bits: 32 } => Self::Float,
            Float { .. } => Self::Double,
            Binary(Some(len)) => Self::Fixed(len),
            Interval => Self::Fixed(12),
            _ => Self::Bytes,
        }
    }

    pub fn code(self) -> i32 {
        match self {
            Self::Boolean => 0,
            Self::Int32 => 1,
            Self::Int64 => 2,
            Self::Float => 4,
            Self::Double => 5,
            Self::Bytes => 6,
            Self::Fixed(_) => 7,
        }
    }

    /// The bytes of each value, unless they vary.
    pub fn width(self) -> Option<usize> {
        match self {
            Self::Boolean => Some(1),
            Self::Int32 | Self::Float => Some(4),
            Self::Int64 | Self::Double => Some(8),
            Self::Bytes => None,
            Self::Fixed(len) => Some(len as usize),
        }
    }
}

/// Replaces the types in `stored` that Parquet lacks with the nearest that hold their values.
pub(super) fn make_storable(stored: &mut StoredType) {
    use StoredType::*;
    match stored {
        Time(unit) | Timestamp { unit, .. } => *unit = (*unit).max(TimeUnit::Millisecond),
        Binary(len) => *len = len.filter(|&len| len > 0),
        Struct(fields) if fields.is_empty() => *stored = Json,
        Struct(fields) => fields.iter_mut().for_each(|field| make_storable(&mut field.1)),
        List(item) => make_storable(item),
        Map(key, value) => [key, value].into_iter().for_each(|own| make_storable(own)),
        _ => {}
    }
}

impl ParquetSchema {
    pub fn of(schema: &OutputSchema) -> Self {
        let mut own = Self::default();
        own.add_element(|root| _ = root.binary(4, b"schema").i32(5, schema.columns.len() as i32));
        for column in &schema.columns {
            own.first_leaves.push(own.leaves.len());
            own.add(&[], &column.name, &column.stored, OPTIONAL, (0, 0));
        }
        let needs_arrow = own.leaves.iter().any(|leaf| match &leaf.stored {
            StoredType::Timestamp { zone: Some(zone), .. } => zone != "UTC",
            stored => matches!(stored, StoredType::Duration(_)),
        });
        own.arrow_schema =
            needs_arrow.then(|| BASE64_STANDARD.encode(schema_message(&arrow_schema(schema))));
        own
    }

    fn add_element(&mut self, write: impl FnOnce(&mut Fields<'_>)) {
        push_struct(&mut self.elements, write);
        self.element_count += 1;
    }

    /// Adds the column `name` to the group at `path`, which has these `levels`.
    fn add(
        &mut self,
        path: &[String],
        name: &str,
        stored: &StoredType,
        repetition: i32,
        levels: (u16, u16),
    ) {
        let mut path = [path, &[name.into()]].concat();
        let levels = (levels.0 + u16::from(repetition == OPTIONAL), levels.1);
        let (repeated, children): (_, Vec<(&str, &StoredType, i32)>) = match stored {
            StoredType::List(item) => (Some("list"), vec![("element", item, OPTIONAL)]),
            StoredType::Map(key, value) => {
                (Some("key_value"), vec![("key", key, REQUIRED), ("value", value, OPTIONAL)])
            }
            StoredType::Struct(fields) => {
                (None, fields.iter().map(|(name, own)| (&name[..], own, OPTIONAL)).collect())
            }
            _ => {
                let physical = Physical::of(stored);
                self.add_element(|element| {
                    element.i32(1, physical.code());
                    if let Physical::Fixed(len) = physical {
                        element.i32(2, len as i32);
                    }
                    annotate(element.i32(3, repetition).binary(4, name.as_bytes()), stored);
                });
                return self.leaves.push(Leaf { path, stored: stored.clone(), physical, levels });
            }
        };
        self.add_element(|element| {
            let count = repeated.map_or(children.len(), |_| 1);
            annotate(
                element.i32(3, repetition).binary(4, name.as_bytes()).i32(5, count as i32),
                stored,
            );
        });
        if let Some(name) = repeated {
            let count = children.len() as i32;
            self.add_element(|group| {
                _ = group.i32(3, REPEATED).binary(4, name.as_bytes()).i32(5, count)
            });
            path.push(name.into());
        }
        let deeper = u16::from(repeated.is_some());
        for (name, stored, repetition) in children {
            self.add(&path, name, stored, repetition, (levels.0 + deeper, levels.1 + deeper));
        }
    }
}

/// Adds to a `SchemaElement` its `ConvertedType`, which older readers go by, and its `LogicalType`.
fn annotate(element: &mut Fields<'_>, stored: &StoredType) {
    use StoredType::*;
    let units = [TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond];
    let place = |unit: &TimeUnit| units.iter().position(|own| own == unit).unwrap_or(0) as u8;
    let (converted, logical) = match stored {
        Text | JsonNumber => (Some(0), Some(1)),
        Map(..) => (Some(1), Some(2)),
        List(_) => (Some(3), Some(3)),
        Decimal { .. } => (Some(5), Some(5)),
        Date => (Some(6), Some(6)),
        Time(unit) => ([7, 8].get(usize::from(place(unit))).copied(), Some(7)),
        Timestamp { unit, .. } => ([9, 10].get(usize::from(place(unit))).copied(), Some(8)),
        Integer { bits: 32 | 64, is_signed: true } => (None, None),
        Integer { bits, is_signed } => {
            (Some(if *is_signed { 12 } else { 8 } + bits.ilog2() as i32), Some(10))
        }
        Null => (None, Some(11)),
        Json => (Some(19), Some(12)),
        Uuid => (None, Some(14)),
        Float { bits: 16 } => (None, Some(15)),
        Interval => (Some(21), None),
        _ => (None, None),
    };
    if let Some(converted) = converted {
        element.i32(6, converted);
    }
    if let &Decimal { precision, scale } = stored {
        element.i32(7, scale.into()).i32(8, precision.into());
    }
    let details = |own: &mut Fields<'_>| match stored {
        &Decimal { precision, scale } => _ = own.i32(1, scale.into()).i32(2, precision.into()),
        &Integer { bits, is_signed } => _ = own.byte(1, bits).bool(2, is_signed),
        Time(unit) | Timestamp { unit, .. } => {
            own.bool(1, matches!(stored, Timestamp { zone: Some(_), .. }));
            own.nested(2, |union| _ = union.case(place(unit) + 1));
        }
        _ => {}
    };
    if let Some(logical) = logical {
        element.nested(10, |union| _ = union.nested(logical, details));
    }
}

//! Reads a Parquet schema as columns of stored types, by the rules that keep old files readable.

use std::ops::Range;

use arrow_schema::DataType;
use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit as Unit, Type as Kind};
use parquet::schema::types::Type;

use super::plain::Physical;
use crate::format::columnar::errors::require;
use crate::format::columnar::{Fault, Result, ipc};
use crate::format::typed::{StoredType, TimeUnit};

/// A field that has values, and so a column chunk in each row group.
#[derive(Clone)]
pub(super) struct Leaf {
    pub physical: Physical,
    pub stored: StoredType,
    /// The definition level of a value that is not null, and the number of lists around it.
    pub most_definition: usize,
    pub most_repetition: usize,
}

/// A column, or a part of a nested one.
pub(super) struct Node {
    /// The least definition level at which it is not null. A list is empty at just this level.
    pub definition: usize,
    pub leaves: Range<usize>,
    pub shape: Shape,
}

/// A list or a map has the repetition level at which it goes on.
pub(super) enum Shape {
    Leaf,
    Struct(Vec<(String, Node)>),
    List(usize, Box<Node>),
    Map(usize, Box<[Node; 2]>),
}

impl Node {
    pub fn stored(&self, leaves: &[Leaf]) -> StoredType {
        let stored = |node: &Self| Box::new(node.stored(leaves));
        match &self.shape {
            _ if self.leaves.is_empty() => StoredType::Null,
            Shape::Leaf => leaves[self.leaves.start].stored.clone(),
            Shape::Struct(fields) => StoredType::Struct(
                fields.iter().map(|(name, node)| (name.clone(), *stored(node))).collect(),
            ),
            Shape::List(_, item) => StoredType::List(stored(item)),
            Shape::Map(_, entry) => StoredType::Map(stored(&entry[0]), stored(&entry[1])),
        }
    }
}

/// The definition and repetition levels of a field's parent.
type Levels = (usize, usize);

/// Walks a schema, and collects its leaves in order.
pub(super) struct SchemaReader {
    pub leaves: Vec<Leaf>,
    /// The type of each leaf in the Arrow schema that the writer left, if it left one.
    pub hints: Vec<DataType>,
}

impl SchemaReader {
    pub fn field(&mut self, field: &Type, (definition, repetition): Levels) -> Result<Node> {
        match field.get_basic_info().repetition() {
            Repetition::REQUIRED => self.present(field, (definition, repetition)),
            Repetition::OPTIONAL => self.present(field, (definition + 1, repetition)),
            Repetition::REPEATED => {
                let item = self.present(field, (definition + 1, repetition + 1))?;
                let leaves = item.leaves.clone();
                Ok(Node { definition, leaves, shape: Shape::List(repetition + 1, item.into()) })
            }
        }
    }

    /// `field` where it is there once, at these `levels`.
    fn present(&mut self, field: &Type, levels: Levels) -> Result<Node> {
        let first = self.leaves.len();
        let shape = if field.is_primitive() {
            let (physical, stored) = leaf_type(field, self.hints.get(first))?;
            let (most_definition, most_repetition) = levels;
            self.leaves.push(Leaf { physical, stored, most_definition, most_repetition });
            Shape::Leaf
        } else {
            self.group(field, levels)?
        };
        Ok(Node { definition: levels.0, leaves: first..self.leaves.len(), shape })
    }

    fn group(&mut self, group: &Type, levels: Levels) -> Result<Shape> {
        use ConvertedType::{LIST, MAP, MAP_KEY_VALUE};
        let is_repeated =
            |field: &Type| field.get_basic_info().repetition() == Repetition::REPEATED;
        let (annotation, inner) =
            (group.get_basic_info().converted_type(), (levels.0 + 1, levels.1 + 1));
        let repeated = match group.get_fields() {
            [only] if is_repeated(only) && matches!(annotation, LIST | MAP | MAP_KEY_VALUE) => only,
            fields => {
                let field = |own: &Type| Ok((own.name().to_owned(), self.field(own, levels)?));
                let fields = fields.iter().map(|own| &**own).map(field);
                return fields.collect::<Result<_>>().map(Shape::Struct);
            }
        };
        // In the oldest lists, the repeated field is the item itself.
        let name = repeated.name();
        let is_named_as_item = name == "array" || name.strip_suffix("_tuple") == Some(group.name());
        let item = match if repeated.is_group() { repeated.get_fields() } else { &[] } {
            [key, value] if annotation != LIST => {
                let entry = [self.field(key, inner)?, self.field(value, inner)?];
                return Ok(Shape::Map(inner.1, entry.into()));
            }
            [item] if !is_repeated(item) && !is_named_as_item => self.field(item, inner)?,
            _ => self.present(repeated, inner)?,
        };
        Ok(Shape::List(inner.1, item.into()))
    }
}

fn leaf_type(field: &Type, hint: Option<&DataType>) -> Result<(Physical, StoredType)> {
    use {ConvertedType as Old, StoredType::*};
    let Type::PrimitiveType { ref basic_info, physical_type: kind, type_length, scale, precision } =
        *field
    else {
        unreachable!("it is a leaf");
    };
    let width = usize::try_from(type_length).unwrap_or(0);
    let unit = |unit: &Unit| match unit {
        Unit::MILLIS => TimeUnit::Millisecond,
        Unit::MICROS => TimeUnit::Microsecond,
        Unit::NANOS => TimeUnit::Nanosecond,
    };
    let zone = || match hint {
        Some(DataType::Timestamp(_, Some(zone))) => zone.to_string(),
        _ => "UTC".into(),
    };
    let integer = |bits, is_signed| Integer { bits, is_signed };
    // The library has checked that each annotation suits its field, and has derived the old from the new.
    let stored = match (basic_info.logical_type_ref(), basic_info.converted_type()) {
        (Some(LogicalType::Unknown), _) => Null,
        (Some(LogicalType::Uuid), _) => Uuid,
        (Some(LogicalType::Float16), _) => Float { bits: 16 },
        (Some(LogicalType::Time(time)), _) => Time(unit(&time.unit)),
        (Some(LogicalType::Timestamp(time)), _) => {
            Timestamp { unit: unit(&time.unit), zone: time.is_adjusted_to_u_t_c.then(zone) }
        }
        (_, Old::UTF8 | Old::ENUM) => Text,
        (_, Old::JSON) => Json,
        (_, Old::DATE) => Date,
        (_, Old::INTERVAL) => Interval,
        (_, Old::TIME_MILLIS) => Time(TimeUnit::Millisecond),
        (_, Old::TIME_MICROS) => Time(TimeUnit::Microsecond),
        (_, Old::TIMESTAMP_MILLIS) => Timestamp { unit: TimeUnit::Millisecond, zone: None },
        (_, Old::TIMESTAMP_MICROS) => Timestamp { unit: TimeUnit::Microsecond, zone: None },
        (_, Old::DECIMAL) => match (u8::try_from(precision), u8::try_from(scale)) {
            (Ok(precision @ ..=76), Ok(scale)) => Decimal { precision, scale },
            _ => {
                return Err(Fault::Refused(format!(
                    "its column {:?} is a decimal of over 76 digits; write it again as a string",
                    field.name()
                )));
            }
        },
        (_, Old::INT_8) => integer(8, true),
        (_, Old::INT_16) => integer(16, true),
        (_, Old::UINT_8) => integer(8, false),
        (_, Old::UINT_16) => integer(16, false),
        (_, Old::UINT_32) => integer(32, false),
        (_, Old::UINT_64) => integer(64, false),
        // Parquet has no annotation for these.
        _ => match (kind, hint) {
            (Kind::INT32, Some(hint @ (DataType::Time32(_) | DataType::Timestamp(..))))
            | (Kind::INT64, Some(hint @ (DataType::Duration(_) | DataType::Timestamp(..)))) => {
                ipc::flat_type(hint)
            }
            (Kind::BOOLEAN, _) => Boolean,
            (Kind::INT32, _) => integer(32, true),
            (Kind::INT64, _) => integer(64, true),
            (Kind::INT96, _) => Timestamp { unit: TimeUnit::Microsecond, zone: None },
            (Kind::FLOAT, _) => Float { bits: 32 },
            (Kind::DOUBLE, _) => Float { bits: 64 },
            (Kind::BYTE_ARRAY, _) => Binary(None),
            (Kind::FIXED_LEN_BYTE_ARRAY, _) => Binary(Some(width as u32)),
        },
    };
    let physical = match (kind, &stored) {
        (Kind::BOOLEAN, _) => Physical::Bit,
        (Kind::INT32, Integer { is_signed: false, .. }) => Physical::Uint32,
        (Kind::INT32, _) => Physical::Int32,
        (Kind::INT64 | Kind::DOUBLE, _) => Physical::Int64,
        (Kind::INT96, _) => Physical::Fixed(12),
        (Kind::FLOAT, _) => Physical::Float32,
        (Kind::BYTE_ARRAY, _) => Physical::Variable,
        (_, Float { .. }) => Physical::Float16,
        (_, Decimal { .. }) if width <= 8 => Physical::BigEndian(width),
        _ => Physical::Fixed(width),
    };
    require(physical != Physical::BigEndian(0), "a decimal has no bytes")?;
    Ok((physical, stored))
}

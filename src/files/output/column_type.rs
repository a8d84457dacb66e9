//! The types that a program gives the columns of its output.

use crate::files::Input;
use crate::format::Format;
use crate::format::encode::OutputColumn;
use crate::format::hadoop::{HiveSchema, HiveType};
use crate::format::text::NULL;
use crate::format::typed::StoredType;

/// The type of an output's column in Parquet, Arrow and JSON Lines. See [`Shape::types`](super::Shape::types).
///
/// A program writes its cells as text, and the output reads them as this type. One that does not fit is an error.
#[derive(Clone)]
pub struct ColumnType(pub(crate) OutputColumn);

impl ColumnType {
    /// That of a `column` of `input`, counted from 0: the type that its files or `--schema` give it, or else text.
    pub fn of(input: &Input, column: usize) -> Self {
        Self::given(input, column).0
    }

    /// As [`of`](Self::of), and whether that says all. Otherwise the column's cells could tell more.
    pub(crate) fn given(input: &Input, column: usize) -> (Self, bool) {
        let (mut own, schema) = (Self::text_of(input).0, input.options().hive.schema.as_ref());
        let name = match input.names() {
            Some(names) => {
                names.row().get(column).map(|name| String::from_utf8_lossy(&name.text()).into())
            }
            // A job that names no column has not matched the schema to its text.
            None => schema
                .map(HiveSchema::names)
                .filter(|names| Some(names.len()) == input.width())
                .and_then(|names| names.into_iter().nth(column)),
        };
        own.name = name.unwrap_or_default();
        let declared = schema.and_then(|schema| schema.type_of(own.name.as_bytes()));
        let is_given = match (input.stored_types().and_then(|types| types.get(column)), declared) {
            // A JSON key that has only been null may have a value further on.
            (Some(StoredType::Null), _) if input.format() == Format::Jsonl => false,
            (Some(stored), _) => {
                own.stored = stored.clone();
                *stored != StoredType::JsonNumber
            }
            (None, Some(declared)) => {
                (own.stored, own.advice) =
                    (declared.into(), "give the column another type in --schema".into());
                true
            }
            (None, None) => false,
        };
        (Self(own), is_given)
    }

    /// Text that has the nulls and the notation of the cells of `input`.
    pub(super) fn text_of(input: &Input) -> Self {
        let mut own = Self::text().0;
        if input.stored_types().is_none() {
            let usual = [Vec::new(), NULL.into()].into_iter().filter(|_| !input.dialect().hive);
            let listed = input.options().nulls.iter().map(|null| null.clone().into_bytes());
            (own.null_texts, own.notation) =
                (usual.chain(listed).collect(), input.notation().clone());
        }
        Self(own)
    }

    fn new(stored: StoredType) -> Self {
        Self(OutputColumn::of_cells(stored))
    }

    /// A string, which must be UTF-8.
    pub fn text() -> Self {
        Self::new(StoredType::Text)
    }

    /// `true` or `false`.
    pub fn boolean() -> Self {
        Self::new(StoredType::Boolean)
    }

    /// A signed integer of 64 bits.
    pub fn integer() -> Self {
        Self::new(StoredType::Integer { bits: 64, is_signed: true })
    }

    /// An exact number of `precision` digits, of which `scale` follow the point.
    ///
    /// # Panics
    /// Unless the precision is 1 to 76, and no less than the scale.
    pub fn decimal(precision: u8, scale: u8) -> Self {
        assert!(
            (scale.max(1)..=76).contains(&precision),
            "there is no decimal({precision},{scale})"
        );
        Self::new(StoredType::Decimal { precision, scale })
    }

    /// A float of 64 bits.
    pub fn float() -> Self {
        Self::new(StoredType::Float { bits: 64 })
    }

    /// A day, such as `2016-11-26`.
    pub fn date() -> Self {
        Self::new(StoredType::Date)
    }

    /// A time in microseconds with no zone, such as `2016-11-26 12:30:00.5`.
    pub fn timestamp() -> Self {
        Self::new(HiveType::Timestamp.into())
    }
}

//! Columns and keys as a program writes them, found in a relation.

use crate::expr::{DataType, Expr};
use crate::key::{Field, KeySpec, KeyType};
use crate::plan::SortKey;
use crate::sql::{NamedColumn, Relation};
use crate::{Error, Result};

/// Where the column is that has this `name`, or else this number from 1.
pub(super) fn position(relation: &Relation, name: &str) -> Result<usize> {
    let numbered =
        name.parse::<usize>().ok().filter(|number| (1..=relation.columns.len()).contains(number));
    relation.position(name).or_else(|error| Ok(numbered.ok_or(error)? - 1))
}

/// One `COLUMN[:TYPE][:desc]`.
pub(super) struct TableKey {
    pub column: String,
    /// Without one, the column's own type counts.
    pub kind: Option<KeyType>,
    pub descending: bool,
}

impl TableKey {
    pub fn parse(text: &str) -> Self {
        let (column, kind, descending) = KeySpec::split(text);
        Self { column: column.into(), kind, descending }
    }

    /// The values of `column`, as the key compares them.
    pub fn over(&self, column: &NamedColumn) -> Result<SortKey> {
        let value = Expr::from(column.value);
        let value = match (self.kind, value.data_type) {
            (None, _)
            | (Some(KeyType::Num), DataType::Float)
            | (Some(KeyType::Time), DataType::Date) => Ok(value),
            (Some(KeyType::Num), _) => value.cast(DataType::Number),
            (Some(KeyType::Time), _) => value.cast(DataType::Timestamp),
            (Some(_), DataType::Text) => Ok(value),
            (Some(_), _) => column.output().cast(DataType::Text),
        };
        let key = SortKey::new(
            value.map_err(|problem| Error::Usage(format!("{}: {problem}", column.name)))?,
            self.descending,
        );
        let kind = self.kind.filter(|_| key.expr.data_type.is_text()).unwrap_or(key.field.kind);
        Ok(SortKey { field: Field { kind, ..key.field }, ..key })
    }
}

/// The names of the columns of `keys`.
pub(super) fn key_columns<'k>(keys: impl IntoIterator<Item = &'k String>) -> Vec<String> {
    keys.into_iter().map(|key| TableKey::parse(key).column).collect()
}

/// Where the column of `key` is in `relation`, and how it is compared.
pub(super) fn find_key(relation: &Relation, key: &str) -> Result<(usize, SortKey)> {
    let key = TableKey::parse(key);
    let at = position(relation, &key.column)?;
    Ok((at, key.over(&relation.columns[at])?))
}

pub(super) fn sort_keys(relation: &Relation, keys: &[String]) -> Result<Vec<SortKey>> {
    keys.iter().map(|key| Ok(find_key(relation, key)?.1)).collect()
}

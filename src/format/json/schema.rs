//! Infers columns and their types from the keys that some lines have.

use serde::{Deserialize, Serialize};

use super::syntax::{Kinds, means_null, members};
use crate::format::hadoop::{HiveSchema, HiveType};
use crate::format::typed::StoredType;
use crate::key::same_name;

/// The most columns that an input gets from its keys, beside those that the job names.
pub(super) const MOST_COLUMNS: usize = 10_000;

/// An object with more different keys is taken for a map, whose keys are data.
const MOST_FIELDS: usize = 256;

/// The fields that are typed: how deep they lie, and how many there are in all.
const MOST_DEPTH: usize = 16;
const MOST_FIELDS_IN_ALL: usize = 20_000;

/// The keys of some lines, and the kinds of their values. The order in which lines are added, or schemas
/// merged, makes no difference.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct JsonSchema {
    keys: foldhash::HashMap<String, Column>,
    fields_seen: usize,
    /// The names that the job may use, which are columns however many others there are.
    named: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Column {
    /// The first line that has the key, and its place there.
    first: (u64, usize),
    values: Values,
}

/// What is known of one key's values.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Values {
    kinds: Kinds,
    /// Whether any is `NaN` or an infinity.
    has_non_finite: bool,
    fields: foldhash::HashMap<String, Values>,
    /// Whether its objects' fields are too many, or lie too deep, to be listed.
    is_map: bool,
}

impl JsonSchema {
    /// A schema of no lines, for a job that may use the `named` keys.
    pub fn new(named: Vec<String>) -> Self {
        Self { named, ..Self::default() }
    }

    /// Adds a well-formed `line`. Its `position` orders it among the others, and `nulls` are strings that
    /// mean null.
    pub fn add(&mut self, line: &[u8], position: u64, nulls: &[String]) {
        for (place, (key, value)) in members(line).enumerate() {
            let Ok(key) = str::from_utf8(&key) else { continue };
            let mut fields_seen = self.fields_seen;
            let (column, value) = (self.column(key, (position, place)), &line[value]);
            if let Some(column) = column.filter(|_| !means_null(value, nulls)) {
                column.add(value, 1, &mut fields_seen);
            }
            self.fields_seen = fields_seen;
        }
    }

    /// Adds the lines of `other`, whose positions count from `base`.
    pub fn merge(&mut self, other: Self, base: u64) {
        let mut fields_seen = self.fields_seen;
        for (key, Column { first: (line, place), values }) in other.keys {
            let first = (base + line, place);
            let column =
                self.keys.entry(key).or_insert(Column { first, values: Values::default() });
            column.first = column.first.min(first);
            column.values.merge(values, &mut fields_seen);
        }
        self.fields_seen = fields_seen;
        if self.keys.len() > MOST_COLUMNS {
            let limit = self.sorted()[MOST_COLUMNS].1.first;
            self.keys.retain(|key, column| column.first < limit || is_among(key, &other.named));
        }
    }

    fn column(&mut self, key: &str, first: (u64, usize)) -> Option<&mut Values> {
        if !self.keys.contains_key(key) {
            if self.keys.len() >= MOST_COLUMNS && !is_among(key, &self.named) {
                return None;
            }
            self.keys.insert(key.into(), Column { first, values: Values::default() });
        }
        let column = self.keys.get_mut(key)?;
        column.first = column.first.min(first);
        Some(&mut column.values)
    }

    fn sorted(&self) -> Vec<(&String, &Column)> {
        let mut keys = Vec::from_iter(&self.keys);
        keys.sort_unstable_by_key(|(key, column)| (column.first, *key));
        keys
    }

    /// The columns: those that `--schema` has `declared`, and then the others as they first appear.
    pub fn columns(&self, declared: Option<&HiveSchema>) -> Vec<(String, StoredType)> {
        let typed = |(key, column): (&String, &Column)| (key.clone(), column.values.column_type());
        let mut seen: Vec<_> = self.sorted().into_iter().map(typed).collect();
        let mut columns = Vec::new();
        for (schema, name) in
            declared.iter().flat_map(|own| own.names().into_iter().map(move |name| (own, name)))
        {
            let exact = seen.iter().position(|own| own.0 == name);
            let alike = || seen.iter().position(|own| same_name(own.0.as_bytes(), name.as_bytes()));
            let own = exact.or_else(alike).map(|at| seen.remove(at));
            let own = own.unwrap_or((name.clone(), StoredType::Null));
            let stored = match (schema.type_of(name.as_bytes()), own.1) {
                (Some(declared), _) => declared_type(declared),
                (None, StoredType::Null) => StoredType::Text,
                (None, seen) => seen,
            };
            columns.push((own.0, stored));
        }
        columns.extend(seen);
        columns
    }

    /// The columns that hold objects, each with the type of those: a struct, or JSON if any key may occur.
    pub fn objects(&self) -> Vec<(String, StoredType)> {
        let keys =
            self.sorted().into_iter().filter(|key| key.1.values.kinds.includes(Kinds::OBJECT));
        let typed = |values: &Values| match self.fields_seen < MOST_FIELDS_IN_ALL {
            true => values.object_type(),
            false => StoredType::Json,
        };
        keys.map(|(key, column)| (key.clone(), typed(&column.values))).collect()
    }

    /// The keys that have both strings and other values.
    pub fn mixed_strings(&self) -> Vec<String> {
        let is_mixed = |kinds: Kinds| kinds.includes(Kinds::STRING) && kinds != Kinds::STRING;
        let keys = self.sorted().into_iter().filter(|key| is_mixed(key.1.values.kinds));
        keys.map(|key| key.0.clone()).collect()
    }
}

fn is_among(key: &str, names: &[String]) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(key))
}

impl Values {
    fn add(&mut self, value: &[u8], depth: usize, fields_seen: &mut usize) {
        let kind = Kinds::of(value[0]);
        self.kinds = self.kinds.with(kind);
        self.has_non_finite |= matches!(value, [b'N' | b'I', ..] | [b'-', b'I', ..]);
        self.is_map |= kind == Kinds::OBJECT && depth > MOST_DEPTH;
        if kind != Kinds::OBJECT || self.is_map {
            return;
        }
        for (key, span) in members(value) {
            if let Some(field) = self.field(&String::from_utf8_lossy(&key), fields_seen) {
                field.add(&value[span], depth + 1, fields_seen);
            }
        }
    }

    fn merge(&mut self, other: Self, fields_seen: &mut usize) {
        self.kinds = self.kinds.with(other.kinds);
        self.has_non_finite |= other.has_non_finite;
        self.is_map |= other.is_map;
        for (key, values) in other.fields {
            if let Some(field) = self.field(&key, fields_seen) {
                field.merge(values, fields_seen);
            }
        }
    }

    fn field(&mut self, key: &str, fields_seen: &mut usize) -> Option<&mut Self> {
        if !self.fields.contains_key(key) {
            self.is_map |= self.fields.len() == MOST_FIELDS || *fields_seen >= MOST_FIELDS_IN_ALL;
            if self.is_map {
                self.fields = Default::default();
                return None;
            }
            *fields_seen += 1;
            self.fields.insert(key.into(), Self::default());
        }
        self.fields.get_mut(key)
    }

    fn column_type(&self) -> StoredType {
        match self.kinds {
            Kinds::NULL => StoredType::Null,
            Kinds::BOOLEAN => StoredType::Boolean,
            Kinds::NUMBER => StoredType::JsonNumber,
            Kinds::STRING => StoredType::Text,
            _ => StoredType::Json,
        }
    }

    fn object_type(&self) -> StoredType {
        if self.is_map {
            return StoredType::Json;
        }
        let typed = |(key, values): (&String, &Self)| (key.clone(), values.field_type());
        let mut fields: Vec<_> = self.fields.iter().map(typed).collect();
        fields.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        StoredType::Struct(fields)
    }

    fn field_type(&self) -> StoredType {
        match self.kinds {
            Kinds::OBJECT => self.object_type(),
            Kinds::NUMBER if self.has_non_finite => StoredType::Float { bits: 64 },
            kinds if kinds.includes(Kinds::STRING) => StoredType::Text,
            _ => self.column_type(),
        }
    }
}

fn declared_type(declared: HiveType) -> StoredType {
    if declared == HiveType::Opaque { StoredType::Json } else { declared.into() }
}

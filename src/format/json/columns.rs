//! An input's columns as the decoder looks them up, and the errors for lines that do not fit them.

use super::schema::MOST_COLUMNS;
use super::syntax::Kinds;
use crate::format::hadoop::HiveSchema;
use crate::format::typed::StoredType;
use crate::key::{fold_name, quoted};

/// Is in the message for a key or a value that the sample did not show. A job knows by this that it may
/// start again.
pub(crate) const FROM_SAMPLE: &str = "a JSON input's columns come from a sample of its lines";

/// The columns of a JSON input.
pub(crate) struct JsonColumns {
    places: foldhash::HashMap<Vec<u8>, usize>,
    /// By folded name, as a job finds a column.
    alike: foldhash::HashMap<Vec<u8>, usize>,
    pub(super) forms: Vec<Form>,
}

/// What a column takes, and how it holds that.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub kinds: Kinds,
    /// Whether a string stays in its quotes, as JSON text.
    pub is_json: bool,
}

impl JsonColumns {
    /// A column that `--schema` has `declared` takes any value, and the scan reads that as its type.
    pub fn new(names: &[Vec<u8>], types: &[StoredType], declared: Option<&HiveSchema>) -> Self {
        let declared = declared.iter().flat_map(|schema| schema.names());
        let declared: Vec<_> = declared.map(|name| fold_name(name.as_bytes())).collect();
        let form = |(name, stored): (&Vec<u8>, &StoredType)| {
            let kinds = match stored {
                _ if !declared.is_empty() && declared.contains(&fold_name(name)) => Kinds::ALL,
                StoredType::Null => Kinds::NULL,
                StoredType::Boolean => Kinds::BOOLEAN,
                StoredType::JsonNumber => Kinds::NUMBER,
                StoredType::Text => Kinds::STRING,
                _ => Kinds::ALL,
            };
            Form { kinds, is_json: *stored == StoredType::Json }
        };
        Self {
            places: names.iter().cloned().zip(0..).collect(),
            alike: names.iter().map(|name| fold_name(name)).zip(0..).collect(),
            forms: names.iter().zip(types).map(form).collect(),
        }
    }

    /// The column of `key`.
    pub(super) fn place(&self, key: &[u8]) -> Option<usize> {
        self.places.get(key).copied()
    }

    /// A column whose name differs from `key` only in case, so that the job may have meant either.
    pub(super) fn alike(&self, key: &[u8]) -> Option<usize> {
        self.alike.get(&fold_name(key)).copied()
    }

    /// The message for a `key` that is no column, where the job needs it.
    pub(super) fn new_key(&self, key: &[u8]) -> String {
        let limit = match self.forms.len() >= MOST_COLUMNS {
            true => format!(", and are at most {MOST_COLUMNS}"),
            false => String::new(),
        };
        format!(
            "the key {} first appears in this line, and {FROM_SAMPLE}{limit}. Declare it, as in \
             {}, or name the columns that you want",
            quoted(key),
            declaration(key)
        )
    }

    /// The message for a value of the `found` kind in the `column` of `key`, which does not take it.
    pub(super) fn other_kind(&self, key: &[u8], column: usize, found: Kinds) -> String {
        format!(
            "the key {} holds {} here and {} before, and {FROM_SAMPLE}. Declare its type, as in {}",
            quoted(key),
            found.name(),
            self.forms[column].kinds.name(),
            declaration(key)
        )
    }
}

/// The flag that declares `key` as a string.
fn declaration(key: &[u8]) -> String {
    format!("--schema {}", HiveSchema::declaration(&String::from_utf8_lossy(key)))
}

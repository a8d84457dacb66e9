//! The grammar of `-k`.

use std::fmt;
use std::str::FromStr;

use super::{Column, Field, KeyType, gnu};

/// One `COLUMN[:TYPE][:desc]`.
///
/// ```
/// use bykey::key::{Column, Field, KeySpec};
///
/// let key: KeySpec = "2:num:desc".parse().unwrap();
/// assert_eq!((key.column, key.field), (Column::Index(1), Field::NUM.desc()));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeySpec {
    /// Where the cell is.
    pub column: Column,
    /// How it is compared.
    pub field: Field,
    /// Whether the user named the type. Otherwise a typed file's column is compared by its own type.
    pub has_type: bool,
}

impl KeySpec {
    /// The column of a key's `text`, its type if it names one, and whether it is descending.
    pub(crate) fn split(mut text: &str) -> (&str, Option<KeyType>, bool) {
        let (mut kind, mut descending) = (None, None);
        // Suffixes are taken from the right, and one of each only, since a name may hold colons.
        while let Some((rest, suffix)) = text.rsplit_once(':') {
            match suffix.trim().to_ascii_lowercase().as_str() {
                "desc" if descending.is_none() => descending = Some(true),
                "asc" if descending.is_none() => descending = Some(false),
                suffix => match suffix.parse() {
                    Ok(named) if kind.is_none() => kind = Some(named),
                    _ => break,
                },
            }
            text = rest;
        }
        (text, kind, descending == Some(true))
    }

    /// Refuses what is really GNU sort's `-k2,2n` or `-k2,2`, with bykey's spelling of it.
    pub fn check_list(keys: &[Self]) -> Result<(), String> {
        keys.windows(2).find_map(|pair| gnu::range_advice(&pair[0], &pair[1])).map_or(Ok(()), Err)
    }
}

impl FromStr for KeySpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (column, kind, descending) = Self::split(text);
        Ok(Self {
            column: column.parse()?,
            field: Field { kind: kind.unwrap_or_default(), descending },
            has_type: kind.is_some(),
        })
    }
}

impl fmt::Display for KeySpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let column = self.column.to_string();
        // A name such as `start:time` needs both suffixes to be read back whole.
        if column.parse().is_ok_and(|plain: Self| plain.column.to_string() != column) {
            let direction = if self.field.descending { "desc" } else { "asc" };
            return write!(f, "{column}:{}:{direction}", self.field.kind);
        }
        match self.field {
            Field::TEXT => f.write_str(&column),
            Field { kind: KeyType::Text, .. } => write!(f, "{column}:desc"),
            field => write!(f, "{column}:{field}"),
        }
    }
}

//! A column by number or by name, and finding it in a header.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Deref;
use std::str::FromStr;
use std::sync::OnceLock;

use super::unreadable::quoted;
use super::{KeyType, gnu, text};

/// A column, as the user gave it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Column {
    /// Its position from 0. Users count from 1.
    Index(usize),
    /// Its name in the header.
    Name(String),
}

/// Whether two header names are equal, ignoring case and outer spaces.
pub fn same_name(a: &[u8], b: &[u8]) -> bool {
    a == b || fold_name(a) == fold_name(b)
}

/// The form that a header name shares with every [`same_name`], to look names up in a hash map.
pub fn fold_name(name: &[u8]) -> Vec<u8> {
    text::fold(name)
}

/// The names of a table's columns, in which many can be looked up without a search for each.
#[derive(Clone, Debug, Default)]
pub struct ColumnNames {
    names: Vec<Vec<u8>>,
    /// The hash of each folded name with its position, sorted. The first look-up makes it.
    index: OnceLock<Vec<(u64, usize)>>,
}

impl ColumnNames {
    /// The positions of the columns that have the [`same_name`] as `name`, in order.
    fn positions(&self, name: &[u8]) -> Vec<usize> {
        let hash =
            |name: &[u8]| BuildHasherDefault::<DefaultHasher>::new().hash_one(fold_name(name));
        let index = self.index.get_or_init(|| {
            let mut index: Vec<_> = self.iter().map(|name| hash(name)).zip(0..).collect();
            index.sort_unstable();
            index
        });
        let wanted = hash(name);
        let from = &index[index.partition_point(|&(hash, _)| hash < wanted)..];
        let alike = from.iter().take_while(|&&(hash, _)| hash == wanted).map(|&(_, at)| at);
        alike.filter(|&at| same_name(&self[at], name)).collect()
    }
}

impl From<Vec<Vec<u8>>> for ColumnNames {
    fn from(names: Vec<Vec<u8>>) -> Self {
        Self { names, index: OnceLock::new() }
    }
}

impl Deref for ColumnNames {
    type Target = [Vec<u8>];

    fn deref(&self) -> &Self::Target {
        &self.names
    }
}

impl Column {
    /// Whether this column is given by a name, and `name` is that name.
    pub fn matches(&self, name: &[u8]) -> bool {
        matches!(self, Self::Name(own) if same_name(own.as_bytes(), name))
    }

    /// The column's position from 0, or a message. Names match ignoring case and outer spaces, but
    /// an exact match wins. A number past the header's end is taken as a name, such as `2016`.
    pub fn resolve(&self, header: Option<&ColumnNames>) -> Result<usize, String> {
        let name = self.to_string();
        let header = match (self, header) {
            (&Self::Index(index), _) if header.is_none_or(|names| index < names.len()) => {
                return Ok(index);
            }
            (_, Some(header)) => header,
            (_, None) => {
                let advice =
                    advice(&name).unwrap_or("give the column's number, counted from 1".into());
                return Err(format!(
                    "the input has no header, so there is no column {name:?}; {advice}"
                ));
            }
        };
        let mut found = header.positions(name.as_bytes());
        let is_exact = |&index: &usize| header[index] == name.as_bytes();
        if found.iter().any(is_exact) {
            found.retain(is_exact);
        }
        match found[..] {
            // A header may be marked as a comment, as VCF's `#CHROM` is.
            [] if header
                .first()
                .and_then(|first| first.strip_prefix(b"#"))
                .is_some_and(|first| self.matches(first)) =>
            {
                Ok(0)
            }
            [index] => Ok(index),
            [first, second, ..] => Err(format!(
                "columns {} and {} are both named {name:?}; give the number of the one you mean",
                first + 1,
                second + 1
            )),
            [] => {
                let advice = advice(&name).map_or(String::new(), |advice| format!("; {advice}"));
                Err(format!("there is no column {name:?}: the header has {}{advice}", list(header)))
            }
        }
    }
}

/// What a name that matches no column may have meant.
fn advice(name: &str) -> Option<String> {
    gnu::advice(name).or_else(|| {
        let suffix = name.rsplit_once(':')?.1;
        let misplaced = |_| format!("this column takes no type, so leave out :{suffix}");
        Some(suffix.parse::<KeyType>().map_or_else(|unknown| unknown, misplaced))
    })
}

fn list(header: &[Vec<u8>]) -> String {
    const MOST: usize = 40;
    let names: Vec<String> = header.iter().take(MOST).map(|name| quoted(name)).collect();
    match header.len().saturating_sub(MOST) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

impl FromStr for Column {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let trimmed = text.trim();
        if trimmed.is_empty() {
            return Err("a column is a number from 1 or a header name".into());
        }
        match trimmed.parse::<u32>() {
            Ok(0) => Err("columns are numbered from 1".into()),
            Ok(number) if !trimmed.starts_with('+') => Ok(Self::Index(number as usize - 1)),
            _ => Ok(Self::Name(text.to_owned())),
        }
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Index(index) => write!(f, "{}", index + 1),
            Self::Name(name) => f.write_str(name),
        }
    }
}

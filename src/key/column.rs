//! A column by number or by name, and finding it in a header.

use std::fmt;
use std::str::FromStr;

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

impl Column {
    /// Whether this column is given by a name, and `name` is that name.
    pub fn matches(&self, name: &[u8]) -> bool {
        matches!(self, Self::Name(own) if same_name(own.as_bytes(), name))
    }

    /// The column's position from 0, or a message. Names match ignoring case and outer spaces, but
    /// an exact match wins. A number past the header's end is taken as a name, such as `2016`.
    pub fn resolve(&self, header: Option<&[Vec<u8>]>) -> Result<usize, String> {
        let name = self.to_string();
        let header = match (self, header) {
            (&Self::Index(index), _) if header.is_none_or(|names| index < names.len()) => {
                return Ok(index);
            }
            (_, Some(header)) => header,
            (_, None) => {
                let advice = advice(&name).unwrap_or("give its number, from 1".into());
                return Err(format!("without a header there is no column {name:?}; {advice}"));
            }
        };
        let positions = |same: fn(&[u8], &[u8]) -> bool| -> Vec<usize> {
            (0..header.len()).filter(|&index| same(&header[index], name.as_bytes())).collect()
        };
        let exact = positions(|a, b| a == b);
        let found = if exact.is_empty() { positions(same_name) } else { exact };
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

//! The names of a typed output's columns. Each has one, and no two have the same.

use std::collections::HashSet;

use crate::files::output::Shape;
use crate::format::encode::OutputColumn;
use crate::{Error, Result};

/// The names that `shape` gives.
pub(super) fn of(shape: &Shape) -> Result<Vec<String>> {
    let names = shape.header.as_ref().or(shape.names.as_ref()).map(|line| line.names());
    let text = |name| {
        String::from_utf8(name).map_err(|invalid| {
            Error::Output(format!(
                "the column name \"{}\" is not UTF-8; give the input's --encoding, such as latin1",
                invalid.as_bytes().escape_ascii()
            ))
        })
    };
    names.unwrap_or_default().into_iter().map(text).collect()
}

/// Gives `columns` these `names`. A column that gets none keeps any that it has, or else is `c1`, `c2` and so on.
/// Those numbers leave out the `counts` in front. A name that is taken gets `_2`, `_3` and so on.
pub(super) fn give(names: &[String], columns: &mut [OutputColumn], counts: usize) {
    for (place, column) in columns.iter_mut().enumerate() {
        match names.get(place).filter(|name| !name.is_empty()) {
            Some(name) => column.name.clone_from(name),
            None if column.name.is_empty() => column.name = format!("c{}", place + 1 - counts),
            None => {}
        }
    }
    let mut taken = HashSet::<_>::from_iter(columns.iter().map(|column| column.name.clone()));
    let mut repeats = std::collections::HashMap::new();
    for column in columns {
        let count = repeats.entry(column.name.clone()).or_insert(0);
        *count += 1;
        if *count > 1 {
            while !taken.insert(format!("{}_{count}", column.name)) {
                *count += 1;
            }
            column.name = format!("{}_{count}", column.name);
        }
    }
}

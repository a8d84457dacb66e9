//! The tables and parameters that a query may name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::errors;
use crate::expr::Value;
use crate::{ReadOptions, Result, storage};

/// What a query's names mean.
#[derive(Clone, Default)]
pub struct Catalog {
    /// How every table is read, but for the options that `read(...)` gives.
    pub read: ReadOptions,
    /// Each table's name, and a file, directory, glob or pipe. A name that is repeated has all its inputs.
    pub tables: Vec<(String, PathBuf)>,
    /// Directories whose files and folders are tables, named by what stands before their first dot.
    pub directories: Vec<PathBuf>,
    /// The value of each `$NAME`. A text is read as a number or a time where the query needs one.
    pub params: BTreeMap<String, Value>,
}

impl Catalog {
    /// Adds `input` to the table `name`.
    #[must_use]
    pub fn table(mut self, name: impl Into<String>, input: impl Into<PathBuf>) -> Self {
        self.tables.push((name.into(), input.into()));
        self
    }

    /// Gives `$name` a value.
    #[must_use]
    pub fn param(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.params.insert(name.into(), value.into());
        self
    }

    /// The tables in its directories.
    pub(super) fn listed_tables(&self) -> Result<Vec<(String, PathBuf)>> {
        let mut tables = Vec::new();
        for directory in &self.directories {
            for (file, _) in storage::of(directory)?.list(directory)? {
                let entry =
                    file.strip_prefix(directory).ok().and_then(|below| below.components().next());
                let path = entry.map_or_else(|| file.clone(), |entry| directory.join(entry));
                tables.push((stem(&path), path));
            }
        }
        tables.dedup();
        Ok(tables)
    }

    /// How a table is read under some `options` of `read(...)`, which are the input flags.
    pub(super) fn options(&self, options: &[(String, String)]) -> Result<ReadOptions, String> {
        let mut read = self.read.clone();
        if options.iter().any(|(name, _)| name == "null") {
            // A table's own null texts replace those of the flags.
            read.nulls.clear();
        }
        for (name, value) in options {
            if name == "window" {
                return Err("read(..., window => N) is for queries that follow their tables, which is not supported".into());
            } else if !ReadOptions::NAMES.contains(&name.as_str()) {
                return Err(errors::unknown("option", name, &ReadOptions::NAMES));
            }
            read.set(name, value).map_err(|why| format!("{name} cannot be '{value}': {why}"))?;
        }
        Ok(read)
    }
}

/// The name of the table at `path`.
pub(super) fn stem(path: &Path) -> String {
    path.file_prefix().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

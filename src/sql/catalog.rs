//! The tables and parameters that a query may name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::errors;
use super::relation::is_named;
use crate::expr::Value;
use crate::live::WindowLength;
use crate::{IoContext, ReadOptions, Result, storage};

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
            let entries = storage::of(directory)?.list_directory(directory);
            let entries =
                entries.cannot(|| format!("list the tables in {}", directory.display()))?;
            let mut paths = Vec::from_iter(entries.iter().map(|entry| directory.join(&entry.0)));
            paths.retain(|path| !storage::is_hidden(path));
            paths.sort();
            tables.extend(paths.into_iter().map(|path| (stem(&path), path)));
        }
        tables.dedup();
        Ok(tables)
    }

    /// The same catalog with no directories, and in their place their tables that are in use.
    pub(super) fn with_listed_tables(&self, is_used: impl Fn(&PathBuf) -> bool) -> Result<Self> {
        let mut listed = self.listed_tables()?;
        listed.retain(|(name, path)| {
            is_used(path) && !self.tables.iter().any(|table| is_named(&table.0, name))
        });
        let tables = [self.tables.clone(), listed].concat();
        Ok(Self { tables, directories: Vec::new(), ..self.clone() })
    }

    /// How a table is read under some `options` of `read(...)`, which are the input flags.
    pub(super) fn options(&self, options: &[(String, String)]) -> Result<ReadOptions, String> {
        let mut read = self.read.clone();
        if options.iter().any(|(name, _)| name == "null") {
            // A table's own null texts replace those of the flags.
            read.nulls.clear();
        }
        for (name, value) in options {
            let invalid = |why: &str| format!("{name} cannot be '{value}': {why}");
            if name == "window" {
                value.parse::<WindowLength>().map_err(invalid)?;
                continue;
            } else if !ReadOptions::NAMES.contains(&name.as_str()) {
                return Err(errors::unknown("option", name, &ReadOptions::NAMES));
            }
            read.set(name, value).map_err(|why| invalid(&why))?;
        }
        Ok(read)
    }
}

/// The name of the table at `path`.
pub(super) fn stem(path: &Path) -> String {
    path.file_prefix().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

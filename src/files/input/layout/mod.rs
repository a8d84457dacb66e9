//! Settles from a file's first rows how to read the rest.

mod container;
mod text;

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::file::{display_name, read_error};
use super::{Needs, Reading};
use crate::Error;
use crate::format::Format;
use crate::format::text::{Dialect, Line};

/// Where a file's rows are and how they are spelled.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Layout {
    pub format: Format,
    pub dialect: Dialect,
    /// Whether a CR alone ends a row, as an LF always does.
    pub ends_in_cr: bool,
    /// The bytes and lines before the first row: a byte-order mark, titles and the header.
    pub skipped_bytes: u64,
    pub skipped_lines: u64,
    pub title_lines: usize,
    pub has_header: bool,
    /// The header, or the names of `--schema`.
    pub names: Option<Line>,
    /// The cells of the first row, if there is one.
    pub width: Option<usize>,
    /// The mean length of the first rows.
    pub row_bytes: usize,
    /// Whether whole lines will be keys although spaces may be meant to divide them.
    pub may_be_spaced: bool,
}

impl Layout {
    /// A file that starts with its first row, of which nothing is known yet.
    fn bare(format: Format, dialect: Dialect) -> Self {
        Self {
            format,
            dialect,
            ends_in_cr: false,
            skipped_bytes: 0,
            skipped_lines: 0,
            title_lines: 0,
            has_header: false,
            names: None,
            width: None,
            row_bytes: 1,
            may_be_spaced: false,
        }
    }

    /// Whether it is a container of one column whose cells are read as lines of text.
    pub fn holds_lines(&self) -> bool {
        self.format.container().is_some() && self.dialect != Dialect::CONTAINER
    }
}

/// What is known while one file is examined.
pub(super) struct Examiner<'a> {
    pub path: &'a Path,
    pub reading: &'a Reading,
    pub needs: &'a Needs,
    /// Whether no file before it has a row.
    pub leads: bool,
    /// Whether its directory is an epoch, whose name says nothing of formats.
    pub is_in_epoch: bool,
}

impl Examiner<'_> {
    fn schema_names(&self) -> Option<Line> {
        self.reading.options.hive.schema.as_ref().map(|schema| Line::of_cells(schema.names()))
    }

    /// The error for flags that do not fit the file.
    fn usage(&self, problem: impl std::fmt::Display) -> Error {
        Error::Usage(format!("{}: {problem}", self.name()))
    }

    /// The error for a failure to read the file.
    pub fn error(&self, cause: io::Error) -> Error {
        read_error(&self.name(), cause)
    }

    fn name(&self) -> String {
        display_name(self.path)
    }
}

//! Settles from a file's first rows how to read the rest.

mod container;
mod dialect;
mod head;
mod preamble;
mod text;

use std::io;
use std::num::NonZero;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub(super) use head::BYTE_ORDER_MARK;
pub(super) use preamble::Preamble;

use super::file::{display_name, read_error};
use super::sparse::{Empty, Sparse};
use super::{Needs, ReadContext, zip};
use crate::Error;
use crate::format::Format;
use crate::format::json::JsonSchema;
use crate::format::text::{Dialect, Line};
use crate::format::typed::StoredType;

/// Where a file's rows are and in which dialect.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FileLayout {
    pub format: Format,
    pub dialect: Dialect,
    /// Whether a CR alone ends a row, as an LF always does.
    pub ends_in_cr: bool,
    /// The bytes and lines before the first row: a byte-order mark, comments, titles and the header.
    pub skipped_bytes: u64,
    pub skipped_lines: u64,
    pub has_header: bool,
    #[serde(skip)]
    pub findings: Sparse<Findings>,
    /// Whether it is JSON Lines with keys that the input's columns may lack.
    pub is_sampled: bool,
    /// Roughly the bytes of its rows as text, where its own size says little of that. Samples are spread
    /// over this.
    pub text_size: Option<NonZero<u64>>,
    /// The cells of the first row, if there is one.
    pub width: Option<usize>,
    /// The cells of the header, or else of most of the first rows. For an RCFile, the columns that it stores.
    pub usual_width: u32,
    /// The mean length of the first rows.
    pub row_bytes: usize,
    /// Whether whole lines will be keys although spaces may be meant to divide them.
    pub may_be_spaced: bool,
    /// Whether a comment among the rows is an error: it has some at its top, and one would become a key.
    pub refuses_comments: bool,
}

/// What the input takes from a file's layout, once the file has been examined.
#[derive(Clone, Default)]
pub(super) struct Findings {
    /// The header, or the names of `--schema`.
    pub names: Option<Box<Line>>,
    pub preamble: Option<Box<Preamble>>,
    /// The columns' types, if the file gives them.
    pub types: Option<Box<[StoredType]>>,
    /// The keys in its sample, if it is JSON Lines.
    pub json_schema: Option<Box<JsonSchema>>,
}

impl Empty for Findings {
    const EMPTY: &Self = &Self { names: None, preamble: None, types: None, json_schema: None };
}

impl FileLayout {
    /// A file that starts with its first row, of which nothing is known yet.
    fn bare(format: Format, dialect: Dialect) -> Self {
        Self {
            format,
            dialect,
            ends_in_cr: false,
            skipped_bytes: 0,
            skipped_lines: 0,
            usual_width: 0,
            has_header: false,
            findings: Sparse::default(),
            is_sampled: false,
            text_size: None,
            width: None,
            row_bytes: 1,
            may_be_spaced: false,
            refuses_comments: false,
        }
    }

    /// A file with these `columns`, whose rows take about `row_bytes` as text.
    pub fn typed(format: Format, columns: Vec<(String, StoredType)>, row_bytes: usize) -> Self {
        let (names, types): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let has_columns = !names.is_empty();
        let mut layout = Self {
            has_header: has_columns,
            width: has_columns.then_some(names.len()),
            row_bytes: row_bytes.max(1),
            ..Self::bare(format, Dialect::CONTAINER)
        };
        layout.findings.names = has_columns.then(|| Box::new(Line::of_cells(names)));
        layout.findings.types = has_columns.then(|| types.into());
        layout
    }

    /// The cells of its first row, without any that `--schema` adds to an RCFile's.
    pub fn stored_width(&self) -> usize {
        let is_padded = self.format == Format::Rcfile && !self.holds_lines();
        self.width.map_or(0, |width| if is_padded { self.usual_width as usize } else { width })
    }

    /// Whether it is a container of one column whose cells are read as lines of text.
    pub fn holds_lines(&self) -> bool {
        !self.format.is_text() && self.dialect != Dialect::CONTAINER
    }
}

/// What is known while one file is examined.
pub(super) struct SchemaDetector<'a> {
    pub path: &'a Path,
    /// The directory above its partition directories, whose name counts in place of theirs.
    pub table: Option<&'a Path>,
    /// Set if it is in a zip archive.
    pub entry: Option<&'a zip::Entry>,
    pub reading: &'a ReadContext,
    pub needs: &'a Needs,
    /// Whether no file before it has a row.
    pub leads: bool,
    /// Whether its directory is an epoch, whose name says nothing of formats.
    pub is_in_epoch: bool,
    /// Whether its first row is taken for a header although nothing says so.
    pub presumes_header: bool,
    pub schema_use: SchemaUse,
}

/// Which of a job's inputs `--schema` may be meant for.
#[derive(Clone, Copy, Default)]
pub(super) struct SchemaUse {
    /// Whether several inputs have the same schema.
    pub is_shared: bool,
    /// Whether one of those is in a format of Hive's.
    pub has_hive_table: bool,
}

impl SchemaDetector<'_> {
    /// The member of a zip archive that it is, if any.
    pub fn member(&self) -> crate::Result<Option<zip::Member>> {
        let member = self
            .entry
            .cloned()
            .transpose()
            .map_err(|problem| Error::input(self.name(), problem))?;
        Ok(member.inspect(|member| member.unpack_into(&self.reading.unpacked)))
    }

    fn schema_names(&self) -> Option<Box<Line>> {
        let schema = self.reading.options.hive.schema.as_ref()?;
        Some(Box::new(Line::of_cells(schema.names())))
    }

    fn schema_columns(&self) -> Option<usize> {
        self.reading.options.hive.schema.as_ref().map(|schema| schema.names().len())
    }

    /// Whether `--schema` says that it has no header.
    fn is_named_by_schema(&self) -> bool {
        self.reading.options.hive.schema.is_some() && !self.schema_use.has_hive_table
    }

    /// Whether it is CSV, and nothing says if its first row is a header.
    pub fn leaves_header_open(&self) -> bool {
        let is_told = self.reading.options.no_header || self.is_named_by_schema();
        self.is_named_csv() && !is_told && !self.expects_header(&self.needs.named())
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

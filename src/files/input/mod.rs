//! An input: its files, their common header, and the splits in which workers read them.

mod bytes;
mod chunk;
mod column_statistics;
mod decode;
mod dropped;
mod escapes;
mod file;
mod file_list;
mod footer;
mod format;
mod found;
mod json_keys;
mod layout;
mod listing;
mod location;
mod named_options;
mod options;
mod origin;
mod partition_columns;
mod partition_needs;
mod partitions;
mod presumed_header;
mod read_ahead;
mod sample;
mod shares;
mod sparse;
mod split;
mod split_queue;
mod typed;
mod wrong_guess;
mod zip;

use std::sync::{Arc, OnceLock};

pub(crate) use dropped::Skipped;
pub(crate) use found::FoundFiles;
pub(crate) use listing::{Examining, InputRequest, InputSchema, Listing};
pub(crate) use location::RowLocation;
pub use options::{Needs, ReadOptions, RightTable};
pub(crate) use origin::Origin;
pub(crate) use sample::{Sampling, StandsFor};
pub(crate) use split_queue::{SourceReader, SplitQueue};
pub(crate) use wrong_guess::{WRONG_GUESS, wrong_guess_in_output};
pub(crate) use zip::UnpackedFiles;

use crate::format::Format;
use crate::format::hadoop::{HiveType, Limits};
use crate::format::json::JsonSchema;
use crate::format::text::{CellRules, Dialect, Line};
use crate::format::typed::{ScanFilter, StoredType};
use crate::key::{Column, ColumnNames, Notation};
use crate::{Abort, Error, Result};
use file::InputFile;
use file_list::FileList;
use partition_columns::PartitionColumns;

/// Roughly how much larger compressed text is once read.
const EXPANSION: u64 = 4;

/// What all the files of an input are read with.
#[derive(Clone)]
pub(crate) struct ReadContext {
    pub options: ReadOptions,
    pub limits: Limits,
    pub abort: Abort,
    pub unpacked: Arc<UnpackedFiles>,
    /// The keys of its JSON files, if those have been read through.
    pub json_schema: Option<Arc<JsonSchema>>,
    /// Whether text is taken as it stands: JSON, `#` lines, repeated headers and spaces after separators are
    /// all data, and directories add no columns. A live job that was begun under version 1 of the journal
    /// must read so, or it would take back rows that it never wrote.
    pub is_verbatim: bool,
}

/// The files that a job reads as one table. Clones share it.
#[derive(Clone)]
pub struct Input(Arc<InputState>, Option<Arc<ReadColumns>>);

/// The only columns that a job reads of an input.
#[derive(Clone, Default)]
struct ReadColumns {
    /// Counted from 0.
    columns: Vec<usize>,
    /// Rules that stop a user's mapper from reading any other column, where a reader has skipped it.
    guard: Option<Arc<CellRules>>,
    /// Whether typed files give chunks of columns, and not of text.
    is_columnar: bool,
    /// Whether the job passes on each JSON line whole, with any keys that are no columns.
    keeps_lines: bool,
    filter: Option<Arc<dyn ScanFilter>>,
}

#[derive(Clone)]
struct InputState {
    files: FileList,
    partitioning: PartitionColumns,
    /// See [`Listing::is_presumed`].
    is_presumed: bool,
    /// See [`Listing::epochs`].
    epochs: Vec<(usize, String)>,
    input_schema: Option<InputSchema>,
    names: Option<ColumnNames>,
    reading: ReadContext,
    blank_lines: bool,
    /// The ways in which the files write their header, and the comments at their top.
    headers: Vec<Vec<u8>>,
    comments: Vec<u8>,
    cell_rules: Option<Arc<CellRules>>,
    skips: Arc<dropped::Skips>,
    json: Arc<json_keys::JsonState>,
    first_rows: OnceLock<Vec<Line>>,
}

impl Input {
    pub(crate) fn new(listing: Listing, reading: ReadContext, needs: &Needs) -> Self {
        let Listing { epochs, input_schema, headers, comments, is_presumed, .. } = listing;
        let files = FileList::new(listing.files, listing.file_partitions);
        files
            .iter()
            .flat_map(|file| &file.member)
            .for_each(|own| own.unpack_into(&reading.unpacked));
        let partitioning = PartitionColumns::new(listing.partitions, input_schema.as_ref());
        let nulls: Vec<_> =
            reading.options.nulls.iter().map(|null| null.clone().into_bytes()).collect();
        let schema = reading.options.hive.schema.as_ref();
        let has_header = input_schema.as_ref().is_some_and(|input_schema| input_schema.has_header);
        let schema_columns =
            schema.filter(|_| !has_header).map_or(0, |schema| schema.names().len());
        let cell_rules = (!nulls.is_empty() || schema_columns > 0)
            .then(|| Arc::new(CellRules { nulls, schema_columns, only_columns: None }));
        let own_names = input_schema.as_ref().and_then(|input_schema| input_schema.names.as_ref());
        let names = partitioning.names.as_ref().or(own_names);
        let names = names.map(|names| ColumnNames::from(names.names()));
        let wanted = needs.columns.iter().map(|column| column.resolve(names.as_ref()).ok());
        let wanted = wanted.collect::<Option<Vec<usize>>>().filter(|_| needs.nothing_else);
        let wanted = wanted.map(|columns| {
            let rules = cell_rules.as_deref().cloned().unwrap_or_default();
            let guard = CellRules { only_columns: Some(columns.clone()), ..rules };
            Arc::new(ReadColumns {
                columns,
                guard: Some(Arc::new(guard)),
                ..ReadColumns::default()
            })
        });
        let shared = InputState {
            files,
            partitioning,
            is_presumed,
            epochs,
            input_schema,
            names,
            reading,
            blank_lines: needs.blank_lines,
            headers,
            comments,
            cell_rules,
            skips: Default::default(),
            json: json_keys::JsonState::new(needs).into(),
            first_rows: OnceLock::new(),
        };
        Self(Arc::new(shared), wanted)
    }

    /// The same files, for a scan that reads only `columns`, or all if `None`. A columnar format does
    /// not decode the others, and leaves their cells empty. Columns keep their numbers.
    #[must_use]
    pub(crate) fn with_columns(&self, columns: Option<Vec<usize>>) -> Self {
        Self(
            Arc::clone(&self.0),
            columns.map(|columns| Arc::new(ReadColumns { columns, ..ReadColumns::default() })),
        )
    }

    /// As [`with_columns`](Self::with_columns), for a scan of typed files that takes chunks of columns.
    #[must_use]
    pub(crate) fn columnar(
        &self,
        columns: Vec<usize>,
        filter: Option<Arc<dyn ScanFilter>>,
    ) -> Self {
        let projection =
            ReadColumns { columns, is_columnar: true, filter, ..ReadColumns::default() };
        Self(Arc::clone(&self.0), Some(Arc::new(projection)))
    }

    /// The types that its files give their columns, if they give any. Partition columns follow, and have none.
    pub(crate) fn stored_types(&self) -> Option<&[StoredType]> {
        self.0.input_schema.as_ref()?.types.as_deref()
    }

    /// Its format and columns, unless it has neither rows nor names.
    pub(crate) fn input_schema(&self) -> Option<InputSchema> {
        self.0.input_schema.clone()
    }

    /// The format and dialect of the first file that has anything, or else of the first.
    fn format_and_dialect(&self) -> (Format, Dialect) {
        let first = self.0.files.first().map(|file| (file.layout.format, file.layout.dialect));
        let input_schema = self
            .0
            .input_schema
            .as_ref()
            .map(|input_schema| (input_schema.format, input_schema.dialect));
        input_schema.or(first).unwrap_or((Format::Tsv, Dialect::TSV))
    }

    /// Whether the `other` is a clone of it.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The first file's format.
    pub fn format(&self) -> Format {
        self.format_and_dialect().0
    }

    /// The first file's separator, quoting and nulls.
    pub fn dialect(&self) -> Dialect {
        self.format_and_dialect().1
    }

    pub(crate) fn options(&self) -> &ReadOptions {
        &self.0.reading.options
    }

    /// How numbers and times are written.
    pub fn notation(&self) -> &Notation {
        &self.0.reading.options.notation
    }

    /// The columns' names: the files' header or `--schema`'s, and then those of any partition directories. Where
    /// only the partitions have names, the others are empty.
    pub fn names(&self) -> Option<&Line> {
        self.0.partitioning.names.as_ref().or(self.own_names())
    }

    /// The names of its files' own columns.
    fn own_names(&self) -> Option<&Line> {
        self.0.input_schema.as_ref()?.names.as_ref()
    }

    /// Whether none of its files has been opened, and it is presumed to have the columns that the job names.
    pub(crate) fn is_presumed(&self) -> bool {
        self.0.is_presumed
    }

    /// The header that an output of these rows starts with. `--schema` makes one only with `--header`.
    pub fn header(&self) -> Option<&Line> {
        let is_in_file = self.0.input_schema.as_ref()?.has_header;
        self.names().filter(|_| is_in_file || self.options().header)
    }

    /// The comment lines at the top of its files.
    pub(crate) fn comments(&self) -> &[u8] {
        &self.0.comments
    }

    /// Roughly the memory that the list of its files takes.
    pub(crate) fn memory(&self) -> usize {
        self.0.files.memory() + self.0.partitioning.partitions.memory() + 2 * self.0.comments.len()
    }

    /// The number of columns: the header's or the first row's, and any partition directories'. `None` if there is neither.
    pub fn width(&self) -> Option<usize> {
        Some(self.0.input_schema.as_ref()?.width + self.partition_columns().len())
    }

    /// The index of `column`, counted from 0. In an input with no rows and no header, any name is 0.
    pub fn column(&self, column: &Column) -> Result<usize> {
        if matches!(column, Column::Name(_)) && self.width().is_none() {
            return Ok(0);
        }
        let has_names = matches!(column, Column::Name(_)) || self.own_names().is_some();
        let index = column.resolve(self.0.names.as_ref().filter(|_| has_names));
        index.map_err(|problem| Error::Usage(format!("{}: {problem}", self.name())))
    }

    /// The type that `--schema` gives the column of this one's name.
    pub(crate) fn declared_type(&self, column: usize) -> Option<HiveType> {
        self.options().hive.schema.as_ref()?.type_of(self.0.names.as_ref()?.get(column)?)
    }

    /// What messages call it: its first file.
    pub fn name(&self) -> String {
        let first = || self.0.files.first().map_or("an empty input".into(), InputFile::name);
        self.0.input_schema.as_ref().map_or_else(first, |input_schema| input_schema.file.clone())
    }

    /// Its first file and how many more there are, their format and their size.
    pub(crate) fn describe(&self) -> String {
        let more = match self.0.files.len() {
            0 | 1 => String::new(),
            count => format!(" and {} more", count - 1),
        };
        let size = self
            .size()
            .map_or_else(|| "size unknown".into(), |size| bytesize::ByteSize(size).to_string());
        let (name, format) = (self.name(), format!("{:?}", self.format()).to_lowercase());
        if self.partition_count() == 0 {
            return format!("{name}{more} ({format}, {size})");
        }
        let name = self.0.files.first().map_or("no file".into(), InputFile::name);
        let (read, all) = (self.0.files.len(), self.0.partitioning.partitions.files);
        format!("{name}{more} ({format}, {size}, {read} of {all} files)")
    }

    /// The bytes of its files, unless one is a pipe.
    pub fn size(&self) -> Option<u64> {
        self.0.files.iter().map(|file| file.size()).sum()
    }

    /// Roughly how many rows it has, unless a file is a pipe.
    pub fn estimated_rows(&self) -> Option<u64> {
        let rows = |file: &InputFile| Some(text_size(file)? / file.layout.row_bytes.max(1) as u64);
        self.0.files.iter().map(rows).sum()
    }

    /// Whether reading it takes a decoder, with memory of its own.
    pub(crate) fn needs_decoder(&self) -> bool {
        self.0.files.iter().any(|file| file.is_compressed || !file.format().has_lines())
    }
}

/// Roughly how many bytes of text `file` holds, unless it is a pipe.
fn text_size(file: &InputFile) -> Option<u64> {
    let expanded = |size| size * if file.is_compressed { EXPANSION } else { 1 };
    file.size().map(|size| file.layout.text_size.map_or(expanded(size), u64::from))
}

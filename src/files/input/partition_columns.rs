//! The columns that partition directories add, and how they get into a chunk's rows.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::chunk::Lines;
use super::partitions::{Partitions, position};
use super::{Input, InputSchema, InputState, Origin};
use crate::files::Rows;
use crate::format::Format;
use crate::format::text::{Cell, Dialect, Line, NULL, Row, Scan, Variant};
use crate::format::typed::{ArrayValues, Bounds, ColumnArray, ColumnChunk, TextArray};
use crate::memory::Buffer;

/// How an input's partitions make some of its columns.
#[derive(Clone)]
pub(super) struct PartitionColumns {
    pub partitions: Arc<Partitions>,
    /// The columns that follow the files' own.
    added: Range<usize>,
    /// For each of the partitions' names, the column that has its values. In a typed input that may be one
    /// of the files' own, for those files that lack it.
    columns: Vec<Option<usize>>,
    /// The names of all columns, if any were added.
    pub names: Option<Line>,
    /// Which partitions are read, if conditions have ruled out some.
    kept: Option<Vec<bool>>,
}

impl PartitionColumns {
    pub fn new(partitions: Partitions, schema: Option<&InputSchema>) -> Self {
        let (width, added) =
            schema.map_or((0, &[][..]), |schema| (schema.width, &schema.partition_columns));
        let column = |name: &String| {
            let typed = schema.filter(|schema| schema.types.is_some());
            let own = || position(&typed?.names.as_ref()?.names(), name);
            position(added, name).map(|nth| width + nth).or_else(own)
        };
        Self {
            added: width..width + added.len(),
            columns: partitions.names.iter().map(column).collect(),
            names: schema.filter(|_| !added.is_empty()).map(all_names),
            partitions: partitions.into(),
            kept: None,
        }
    }

    /// Which of the partitions' names gives `column` its values.
    fn name_of(&self, column: usize) -> Option<usize> {
        self.columns.iter().position(|&own| own == Some(column))
    }
}

/// The names of the files' own columns, spelled as they were if that can be, and then the added ones.
fn all_names(schema: &InputSchema) -> Line {
    let unnamed = Line::of_cells(vec![""; schema.width]);
    let own = schema.names.as_ref().unwrap_or(&unnamed).row();
    let cells =
        || own.cells().take(schema.width).chain(schema.partition_columns.iter().map(Cell::from));
    let (dialect, mut text) = (own.dialect(), Vec::new());
    match dialect.push_each(cells(), &mut text, |cell, text| cell.write(dialect, text)) {
        Ok(()) => (text, dialect).into(),
        Err(_) => Line::of_cells(cells().map(|cell| cell.text())),
    }
}

impl Input {
    /// The columns that its partition directories add after the files' own.
    pub(crate) fn partition_columns(&self) -> Range<usize> {
        self.0.partitioning.added.clone()
    }

    /// How many partitions conditions can choose among. A live job's epochs are read whole, and have none.
    pub(crate) fn partition_count(&self) -> usize {
        let can_prune = self.0.epochs.is_empty() && !self.partition_columns().is_empty();
        if can_prune { self.0.partitioning.partitions.values.len() } else { 0 }
    }

    /// The value that `column` has from the directories of `partition`, unless it is null.
    pub(crate) fn partition_value(&self, partition: usize, column: usize) -> Option<&[u8]> {
        let partitioning = &self.0.partitioning;
        partitioning.partitions.value(partition, partitioning.name_of(column)?)
    }

    /// The same input without the files of the partitions that are not `kept`.
    #[must_use]
    pub(crate) fn with_partitions(&self, kept: Vec<bool>) -> Self {
        let mut state = InputState::clone(&self.0);
        (state.files, state.first_rows) = (state.files.pruned(&kept), OnceLock::new());
        state.partitioning.kept = Some(kept);
        Self(Arc::new(state), self.1.clone())
    }

    /// For each of its partitions, whether any of `scans` reads it.
    pub(crate) fn partitions_read_by(&self, scans: &[&Self]) -> Vec<bool> {
        let all = &self.0.partitioning.partitions;
        let own = scans.iter().map(|scan| &scan.0.partitioning);
        let own = Vec::from_iter(own.filter(|scan| Arc::ptr_eq(&scan.partitions, all)));
        let is_read = |at| own.iter().any(|scan| scan.kept.as_ref().is_none_or(|kept| kept[at]));
        (0..all.values.len()).map(is_read).collect()
    }

    /// Whether the job reads `column`.
    fn reads(&self, column: usize) -> bool {
        self.1.as_ref().is_none_or(|read| read.columns.contains(&column))
    }

    /// Whether its rows of text get the partition columns. A job that reads none of those is spared that.
    fn adds_partition_cells(&self) -> bool {
        self.partition_columns().any(|column| self.reads(column))
    }

    /// How many of its last columns its rows of text come without.
    pub(super) fn spared_columns(&self) -> usize {
        let has_all = self.stored_types().is_some() || self.adds_partition_cells();
        if has_all { 0 } else { self.partition_columns().len() }
    }

    /// How much text to read for a chunk that should take `bytes` with its partition cells.
    pub(super) fn chunk_size(&self, bytes: usize) -> usize {
        if self.stored_types().is_some() || !self.adds_partition_cells() {
            return bytes;
        }
        let files = &self.0.files;
        let growth = |file: usize| {
            let value = |column| self.partition_value(files.partition(file), column);
            let cells =
                self.partition_columns().map(|column| 1 + value(column).map_or(0, <[u8]>::len));
            let has_rows = files[file].layout.width.is_some();
            if has_rows { cells.sum::<usize>() / files[file].layout.row_bytes.max(1) } else { 0 }
        };
        (bytes / (1 + (0..files.len()).map(growth).max().unwrap_or(0))).max(bytes.min(4 << 10))
    }
}

impl Origin {
    fn partition_value(&self, column: usize) -> Option<&[u8]> {
        self.input.partition_value(self.input.0.files.partition(self.file), column)
    }

    /// `len` rows of `column`, if its file has that from its directories.
    fn partition_array(&self, column: usize, len: usize) -> Option<ColumnArray> {
        let (partitioning, file) = (&self.input.0.partitioning, self.file());
        let is_lacking = || match file.layout.format {
            // Any line may have any of the input's keys.
            Format::Jsonl => partitioning.added.contains(&column),
            _ => file.place_of(column) >= file.layout.width.unwrap_or(0),
        };
        partitioning.name_of(column).filter(|_| is_lacking())?;
        let repeated = |value: &[u8]| {
            let bytes = TextArray::build(1, |_, out| out.extend_from_slice(value)).bytes;
            ArrayValues::Texts(TextArray {
                bytes,
                starts: vec![0; len],
                lens: vec![value.len() as u32; len],
            })
        };
        let values = self.partition_value(column).map_or(ArrayValues::Nulls, repeated);
        Some(ColumnArray { valid: None, values })
    }

    /// Gives `chunk`, whose columns are in the input's order, those that come from its file's directories.
    pub(super) fn add_partition_arrays(&self, chunk: &mut ColumnChunk) {
        let columns = self.input.0.partitioning.columns.iter().flatten();
        for &column in columns.filter(|&&column| self.input.reads(column)) {
            if let Some(array) = self.partition_array(column, chunk.len) {
                chunk.columns[column] = array;
            }
        }
    }

    /// The bounds of `column`, if its file has that from its directories.
    pub(super) fn partition_bounds(&self, column: usize) -> Option<Bounds> {
        let range = self.partition_array(column, 2)?;
        let is_null = !range.is_valid(0);
        Some(Bounds {
            range: (!is_null).then_some(range),
            may_have_nulls: is_null,
            may_have_values: !is_null,
        })
    }

    /// Adds the partition cells to each row of `lines`, if the job reads any. Returns the dialect of the result.
    pub(super) fn add_partition_cells(&mut self, lines: &mut Lines) -> Dialect {
        let own = self.file().layout.dialect;
        if !self.input.adds_partition_cells() {
            return own;
        }
        // Where its file could not spell a value, the rows get quotes.
        let quoted = Dialect { quoted: true, variant: Variant::PLAIN, ..own };
        let (dialect, cells) = [own, quoted]
            .into_iter()
            .find_map(|dialect| Some((dialect, self.partition_cells(dialect)?)))
            .expect("quotes hold any cell");
        let scan = lines.scan.take().unwrap_or_else(|| {
            let mut scan = Box::<Scan>::default();
            // Quoted text has been scanned without fault already, and other text can have none.
            let _ = scan.run(&lines.text, own);
            scan
        });
        self.size.get_or_insert(lines.text.len());
        // Which lines are rows is decided by the file's own cells.
        let origin = Self { input: self.input.with_columns(Some(Vec::new())), ..self.clone() };
        let rows = Rows { dialect: own, origin: Some(origin.into()), ..Rows::default() };
        let (rules, keeps_blank) = (rows.rules(), rows.keeps_blank_lines());
        let (width, mut text) = (self.input.partition_columns().start, Buffer::reused());
        let is_plain = own.variant.without(Variant::SPACED | Variant::ESCAPED).is_plain();
        let is_plain = is_plain && dialect == own && (width > 1 || !own.quoted);
        for row in scan.rows(&lines.text).map(|row| row.placed(rules).without_cr()) {
            if row.holds_nothing() && !keeps_blank {
                // It stays as a blank line, so that later rows keep their line numbers.
            } else if is_plain && row.width() == width {
                crate::copy::append(&mut text, row.bytes());
                crate::copy::append(&mut text, &cells);
            } else {
                self.push_uneven_row(row, &cells, dialect, &mut text);
            }
            text.push(b'\n');
        }
        lines.text = text;
        dialect
    }

    /// Its partition cells, each after a separator, if `dialect` can hold them.
    fn partition_cells(&self, dialect: Dialect) -> Option<Vec<u8>> {
        let mut cells = Vec::new();
        for column in self.input.partition_columns() {
            dialect.push_separator(&mut cells);
            match self.partition_value(column) {
                Some(value) => dialect.push_cell(value, &mut cells).then_some(())?,
                None => cells.extend_from_slice(dialect.null()),
            }
        }
        Some(cells)
    }

    /// Appends `row` with the partition `cells` in their columns. A short row is padded, and the further
    /// cells of a long one come last.
    fn push_uneven_row(&self, row: Row<'_>, cells: &[u8], dialect: Dialect, text: &mut Vec<u8>) {
        let (width, has_header) =
            (self.input.partition_columns().start, self.file().layout.has_header);
        let write = |cell: Cell<'_>, text: &mut Vec<u8>| {
            cell.write(dialect, text).expect("it is the cell's own dialect, or one with quotes")
        };
        let mut own = row.cells().take(row.width() - usize::from(row.is_terminated()));
        let start = text.len();
        let Ok(()) = dialect.push_each(0..width, text, |_, text| {
            match own.next() {
                Some(cell) => write(cell, text),
                None => text.extend_from_slice(if has_header {
                    dialect.padding()
                } else {
                    dialect.null()
                }),
            }
            Ok::<_, std::convert::Infallible>(())
        });
        // With only empty cells after it, the one empty cell of such a row would make a blank line.
        let are_empty = || cells.iter().all(|&byte| byte == dialect.separator);
        if text[start..] == *b"\"\"" && has_header && are_empty() {
            dialect.push_separator(text);
            text.extend_from_slice(NULL);
            text.extend_from_slice(&cells[1..]);
        } else {
            text.extend_from_slice(cells);
        }
        let further = Vec::from_iter(own);
        if further.iter().any(|cell| !cell.raw().is_empty() && !cell.is_null()) {
            for cell in further {
                dialect.push_separator(text);
                write(cell, text);
            }
        }
        text.extend(dialect.variant.has(Variant::TERMINATED).then_some(dialect.separator));
    }
}

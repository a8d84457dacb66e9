//! Makes one table of typed files: their columns are matched by name, and their types widened.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::file::InputFile;
use super::{Input, InputSchema, Origin, ReadContext};
use crate::files::Rows;
use crate::format::Format;
use crate::format::text::{Dialect, Line};
use crate::format::typed::{Bounds, ColumnChunk, ScanFilter, StoredType};
use crate::memory::Buffer;
use crate::{Error, Result};

/// The place in a file of a column that it lacks.
const ABSENT: usize = usize::MAX;

/// A page and a dictionary of the usual size for each of a hundred columns fit in half of this.
const MOST_COLUMNAR_MEMORY: usize = 400 << 20;

/// Adds the columns of one typed file after another to an input's schema.
pub(super) struct SchemaMerger<'a> {
    /// If earlier epochs have fixed the schema, the columns that they have left [without a type](InputSchema::untyped).
    untyped: Option<&'a [usize]>,
    /// For each column, the file that last widened it, unless that is the schema's first.
    widened_by: HashMap<usize, String>,
    /// The columns whose type is not the same in all files.
    mixed: BTreeSet<usize>,
}

impl<'a> SchemaMerger<'a> {
    pub fn new(untyped: Option<&'a [usize]>) -> Self {
        Self { untyped, widened_by: HashMap::new(), mixed: BTreeSet::new() }
    }

    /// Adds the columns of `file`, and notes where it has those of `schema`.
    pub fn add(
        &mut self,
        schema: &mut InputSchema,
        file: &mut InputFile,
        (own_names, own_types): (Line, Vec<StoredType>),
    ) -> Result<()> {
        let (Some(header), Some(types)) = (&mut schema.names, &mut schema.types) else {
            return Err(mixed(&schema.file, &file.name()));
        };
        if header.row().bytes() == own_names.row().bytes() && *types == own_types {
            return Ok(());
        }
        let (mut names, own_names) = (header.names(), own_names.names());
        let is_positional = |names: &[Vec<u8>]| are_positional(names.iter().map(Vec::as_slice));
        if is_positional(&names) != is_positional(&own_names) {
            let problem = format!(
                "of this file and {}, one calls its columns _col0, _col1 and so on, as old Hive \
                 does, and the other has real names; give --schema with the table's names in \
                 order",
                schema.file
            );
            return Err(Error::input(file.name(), problem));
        }
        let places = Line::places(&names, &own_names).into_iter();
        let mut order: Vec<_> = places.map(|place| place.unwrap_or(ABSENT)).collect();
        let mut is_new = vec![true; own_names.len()];
        for (column, &place) in order.iter().enumerate().filter(|&(_, &place)| place != ABSENT) {
            let (known, own) = (&types[column], &own_types[place]);
            let may_change = self.untyped.is_none_or(|untyped| untyped.contains(&column));
            let fits = |wider: &StoredType| may_change || wider == known;
            let wider = known.widened(own).filter(fits).ok_or_else(|| {
                let name = String::from_utf8_lossy(&names[column]);
                let other = self.widened_by.get(&column).unwrap_or(&schema.file);
                let advice = match may_change {
                    true => "read them as two tables, and cast one in a UNION ALL",
                    false => {
                        "a live job keeps a column's first type, so write this file again with \
                         that type. Or write the earlier files with the new type, and start over \
                         with a new output directory"
                    }
                };
                let problem = format!(
                    "its column {name:?} is {own}, and that of {other} is {known}; {advice}"
                );
                Error::input(file.name(), problem)
            })?;
            self.mixed.extend((own != known).then_some(column));
            if wider != *known {
                self.widened_by.insert(column, file.name());
            }
            (types[column], is_new[place]) = (wider, false);
        }
        for place in (0..own_names.len()).filter(|&place| is_new[place]) {
            if self.untyped.is_some() {
                let name = String::from_utf8_lossy(&own_names[place]);
                let problem = format!(
                    "it has a column {name:?} that {} lacks, and a live job's columns are those \
                     of its first epoch; start the job again with a new output directory",
                    schema.file
                );
                return Err(Error::input(file.name(), problem));
            }
            self.widened_by.insert(names.len(), file.name());
            names.push(own_names[place].clone());
            types.push(own_types[place].clone());
            order.push(place);
        }
        let is_in_place = order.iter().take(own_names.len()).copied().eq(0..own_names.len());
        // JSON's keys are looked up among the input's names.
        file.columns.reorder =
            (!is_in_place && file.layout.format != Format::Jsonl).then(|| order.into());
        (schema.width, *header) = (names.len(), Line::of_cells(names));
        Ok(())
    }

    /// Tells all `files` which columns to widen. JSON keeps its own spelling.
    pub fn finish(self, files: &mut [InputFile]) {
        let widens =
            |file: &&mut InputFile| !self.mixed.is_empty() && file.layout.format != Format::Jsonl;
        for file in files.iter_mut().filter(widens) {
            file.columns.widened = self.mixed.iter().copied().collect();
        }
    }
}

/// Whether these are the `names` that old versions of Hive gave to the columns of any table.
pub(super) fn are_positional<'a>(names: impl ExactSizeIterator<Item = &'a [u8]>) -> bool {
    let is_positional = |(place, name): (usize, &[u8])| name == format!("_col{place}").as_bytes();
    names.len() > 0 && names.enumerate().all(is_positional)
}

/// The error for an input that has a file with types and one without.
pub(super) fn mixed(text: &str, typed: &str) -> Error {
    Error::Usage(format!(
        "{typed} has typed columns and {text} does not, so they are not one table; name the files \
         of one kind with a glob, or convert the others with `bykey cat`"
    ))
}

impl ReadContext {
    /// What one reader of a columnar file may keep between chunks, with its share of the parsed footers.
    pub(super) fn columnar_memory(&self) -> usize {
        self.limits.memory.min(MOST_COLUMNAR_MEMORY)
    }
}

impl Input {
    /// Whether it is a text in which an empty cell is null, so that it has no empty string.
    pub(crate) fn takes_empty_for_null(&self) -> bool {
        self.stored_types().is_none() && self.width().is_some() && !self.dialect().hive
    }

    /// What each worker needs to read its columnar files.
    pub(crate) fn columnar_memory(&self) -> usize {
        self.0.files.iter().map(|file| file.columnar_memory(&self.0.reading)).max().unwrap_or(0)
    }
}

impl Origin {
    /// The chunk of `columns` at this place, which are in its file's order. `size` is their share of the
    /// file's [text size](super::layout::FileLayout::text_size).
    pub(super) fn column_rows(mut self, mut columns: ColumnChunk, size: usize) -> Result<Rows> {
        self.align_columns(&mut columns);
        (self.size, self.has_cr) = (Some(size), false);
        let mut rows = Rows { dialect: Dialect::CONTAINER, ..Rows::default() };
        if self.is_columnar() {
            rows.columns = Some(Arc::new(columns));
        } else {
            let lines = columns.lines.as_ref().filter(|_| !columns.columns.is_empty());
            if let (Some((row, problem)), None) = (columns.faults.first(), lines) {
                return Err(self.mark_row(columns.row_number(*row)).error(None, problem));
            }
            rows.text = Buffer::reused();
            let mut faults = columns.faults.iter().peekable();
            for row in 0..columns.len {
                columns.push_row(row, &mut rows.text);
                if let Some((fault, lines)) = faults.next_if(|fault| fault.0 == row).zip(lines) {
                    self.push_fault(lines.get(row), &fault.1, &mut rows.text);
                }
                rows.text.push(b'\n');
                let skipped = columns.row_number(row) as usize - row;
                self.dropped.resize(skipped, row as u32);
            }
            let mut wanted = self.wanted().into_iter().map(|wanted| wanted.len());
            self.is_pruned = wanted.any(|count| count < columns.columns.len());
        }
        Ok(Rows { origin: Some(Arc::new(self)), ..rows })
    }

    /// Whether the job takes chunks of columns, and not of text.
    pub(super) fn is_columnar(&self) -> bool {
        self.input.1.as_ref().is_some_and(|projection| projection.is_columnar)
    }

    /// Puts the columns of `chunk` in the input's order and types, with nulls for those that the file lacks.
    fn align_columns(&self, chunk: &mut ColumnChunk) {
        let mut own = std::mem::take(&mut chunk.columns);
        let take = |column| own.get_mut(self.file().place_of(column)).map(std::mem::take);
        let columns = (0..self.input.width().unwrap_or(0)).map(take);
        chunk.columns = columns.map(Option::unwrap_or_default).collect();
        let types = self.input.stored_types().unwrap_or_default();
        for &column in &self.file().columns.widened {
            chunk.columns[column].widen(chunk.len, &types[column]);
        }
        self.add_partition_arrays(chunk);
    }

    pub(super) fn filter(&self) -> Option<&dyn ScanFilter> {
        self.input.1.as_ref()?.filter.as_deref().filter(|filter| !filter.is_empty())
    }

    /// Where the columns of the scan's filter are in its file, if the scan has a filter.
    pub(super) fn filter_columns(&self) -> Option<Vec<usize>> {
        let columns = self.filter()?.columns().iter();
        Some(columns.map(|&column| self.file().place_of(column)).collect())
    }

    /// As [`ScanFilter::may_match`], where `bounds` takes a place in its file. That may be past the end.
    pub(super) fn may_match(&self, bounds: &dyn Fn(usize) -> Bounds) -> bool {
        let stored = |column| bounds(self.file().place_of(column));
        let own = |column| self.partition_bounds(column).unwrap_or_else(|| stored(column));
        self.filter().is_none_or(|filter| filter.may_match(&own))
    }

    /// As [`ScanFilter::select`], for columns in its file's order.
    pub(super) fn select(
        &self,
        stage: usize,
        chunk: &mut ColumnChunk,
        passing: &mut [u64],
    ) -> bool {
        let own_width = chunk.columns.len();
        self.align_columns(chunk);
        let is_sound = self.filter().is_none_or(|filter| filter.select(stage, chunk, passing));
        // The arrays are only lent to the filter, and go back to their places.
        let aligned = std::mem::replace(&mut chunk.columns, vec![Default::default(); own_width]);
        for (column, array) in aligned.into_iter().enumerate() {
            if let Some(own) = chunk.columns.get_mut(self.file().place_of(column)) {
                *own = array;
            }
        }
        is_sound
    }
}

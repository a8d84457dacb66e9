//! Decodes a row group some rows at a time: the filter's columns first, and the others only for the rows
//! that pass.

use std::collections::VecDeque;
use std::ops::Range;

use crate::files::input::Origin;
use crate::format::columnar::{ColumnInfo, ColumnReader, Result};
use crate::format::typed::{ColumnArray, ColumnChunk};

/// Few and narrow columns still make records of some size.
const MOST_ROWS: usize = 32 << 10;

/// The bytes of a value in a chunk, beside any text.
const LANE: usize = size_of::<u64>();

/// The text of a null and its separator.
const NULL_CELL: usize = 3;

/// A column may take this many times its usual bytes in one step.
const LEEWAY: usize = 4;

/// The most steps for which a filter that passes most rows is switched off.
const LONGEST_REST: usize = 64;

/// The rows of one step.
#[derive(Default)]
pub(super) struct Decoded {
    pub chunk: ColumnChunk,
    /// Where it starts in the file, and how many rows of the file it stands for.
    pub first_row: u64,
    pub span: u64,
    /// What each row takes beside its texts, and what all rows take.
    pub padding: usize,
    bytes: usize,
    /// The bytes of each row, if they have been needed.
    sizes: Vec<usize>,
}

impl Decoded {
    /// The rows from `first` on that fit in `most` bytes, at least one, and their bytes.
    pub fn next_rows(&mut self, first: usize, most: usize) -> (Range<usize>, usize) {
        if first == 0 && self.bytes <= most {
            return (0..self.chunk.len, self.bytes);
        }
        if self.sizes.is_empty() {
            self.sizes = vec![self.padding; self.chunk.len];
            for texts in self.chunk.columns.iter().filter_map(ColumnArray::texts) {
                let sizes = self.sizes.iter_mut().zip(&texts.lens);
                sizes.for_each(|(size, &len)| *size += len as usize);
            }
        }
        let (mut end, mut bytes) = (first + 1, self.sizes[first]);
        while let Some(size) = self.sizes.get(end).filter(|&size| bytes + size <= most) {
            (end, bytes) = (end + 1, bytes + size);
        }
        (first..end, bytes)
    }
}

#[derive(Default)]
pub(super) struct Scan {
    /// Where the columns that are read are in the file, in order, and what is known of each.
    places: Vec<usize>,
    columns: Vec<Column>,
    /// The bytes of a row beside its texts.
    padding: usize,
    /// The most bytes that the readers may keep between steps.
    budget: usize,
    /// Whether they have wanted more. Steps are then long, since each decodes some pages again.
    is_tight: bool,
    /// Whether any column can be decoded for fewer rows by running the filter first.
    decodes_late: bool,
    /// For how many more steps the filter is off, and for how many it was last switched off.
    rest: (usize, usize),

    /// The open row group: its first row in the file, and the runs of its rows that are left.
    first_row: u64,
    runs: VecDeque<Range<u64>>,
    readers: Vec<Box<dyn ColumnReader>>,
    /// Which of `columns` is being decoded.
    reading: Option<usize>,
}

struct Column {
    is_filtered: bool,
    /// The mean bytes of its texts when it was last read.
    text_bytes: usize,
}

impl Scan {
    /// A scan of the file of `origin`, which has these columns.
    pub fn new(origin: &Origin, all: &[ColumnInfo]) -> Self {
        let filtered = origin.filter_columns();
        let mut places = origin.wanted().unwrap_or_else(|| (0..all.len()).collect());
        places.extend(filtered.iter().flatten());
        let nulls =
            if origin.is_columnar() { places.len() } else { origin.input.width().unwrap_or(0) };
        places.retain(|&place| place < all.len());
        places.sort_unstable();
        places.dedup();
        let column = |place: &usize| Column {
            is_filtered: filtered.as_ref().is_some_and(|own| own.contains(place)),
            text_bytes: all[*place].value_bytes.saturating_sub(LANE),
        };
        let columns = Vec::from_iter(places.iter().map(column));
        Self {
            padding: (LANE * places.len() + NULL_CELL * nulls.saturating_sub(places.len())).max(1),
            budget: origin.input.0.reading.columnar_memory() / 2,
            decodes_late: filtered.is_some() && columns.iter().any(|column| !column.is_filtered),
            places,
            columns,
            ..Self::default()
        }
    }

    pub fn places(&self) -> &[usize] {
        &self.places
    }

    /// The place of the column whose reader has failed, if one has.
    pub fn reading(&self) -> Option<usize> {
        self.reading.map(|column| self.places[column])
    }

    /// Starts on these `runs` of the row group at `first_row`, given a reader for each of its places.
    pub fn start(
        &mut self,
        first_row: u64,
        mut runs: VecDeque<Range<u64>>,
        readers: Vec<Box<dyn ColumnReader>>,
    ) {
        runs.retain(|run| !run.is_empty());
        (self.first_row, self.runs, self.readers, self.is_tight) =
            (first_row, runs, readers, false);
    }

    pub fn has_rows(&self) -> bool {
        !self.runs.is_empty()
    }

    /// Decodes the next rows, which take about `size` bytes unless memory is tight. None of them may pass.
    pub fn step(&mut self, origin: &Origin, size: usize) -> Result<Decoded> {
        let rows = self.next_rows(if self.is_tight { size.max(self.budget / 2) } else { size })?;
        let span = rows.end - rows.start;
        let columns = vec![ColumnArray::default(); self.places.last().map_or(0, |last| last + 1)];
        let mut chunk = ColumnChunk { len: span as usize, columns, ..ColumnChunk::default() };
        let filters = self.decodes_late && self.rest.0 == 0;
        self.rest.0 = self.rest.0.saturating_sub(1);
        let mut kept = 0;
        if filters {
            self.read(&rows, &mut chunk, &mut kept, |column| column.is_filtered)?;
            self.filter(origin, &mut chunk);
        }
        self.read(&rows, &mut chunk, &mut kept, |column| !(filters && column.is_filtered))?;

        let mut bytes = self.padding * chunk.len;
        for (column, &place) in self.columns.iter_mut().zip(&self.places).filter(|_| chunk.len > 0)
        {
            let own = chunk.columns[place].texts().map_or(0, |texts| texts.expanded_len());
            (column.text_bytes, bytes) = (own / chunk.len, bytes + own);
        }
        self.runs[0].start = rows.end;
        self.runs.pop_front_if(|run| run.is_empty());
        if !self.has_rows() {
            self.readers.clear();
        }
        let (first_row, padding) = (self.first_row + rows.start, self.padding);
        Ok(Decoded { chunk, first_row, span, padding, bytes, sizes: Vec::new() })
    }

    /// The next rows of the row group that take about `size` bytes.
    fn next_rows(&mut self, size: usize) -> Result<Range<u64>> {
        let row_bytes = self.padding + self.columns.iter().map(|own| own.text_bytes).sum::<usize>();
        let most = if self.is_tight { size } else { MOST_ROWS };
        let count = (size / row_bytes).clamp(1, most);
        let count = if count > 64 { count / 64 * 64 } else { count };
        let mut rows = self.runs[0].start..self.runs[0].end.min(self.runs[0].start + count as u64);
        let mut kept = 0;
        for (at, column) in self.columns.iter().enumerate() {
            self.reading = Some(at);
            let (reader, bytes) =
                (&mut self.readers[at], LEEWAY * count * (column.text_bytes + LANE));
            rows.end = rows.start + reader.rows_within(rows.clone(), bytes)? as u64;
            self.is_tight |= release_past(&mut **reader, &mut kept, self.budget);
        }
        self.reading = None;
        Ok(rows)
    }

    /// Fills those columns of `chunk` that are `chosen`, for the rows that it has of `rows`.
    fn read(
        &mut self,
        rows: &Range<u64>,
        chunk: &mut ColumnChunk,
        kept: &mut usize,
        chosen: impl Fn(&Column) -> bool,
    ) -> Result<()> {
        for (at, _) in self.columns.iter().enumerate().filter(|own| chosen(own.1) && chunk.len > 0)
        {
            self.reading = Some(at);
            let (reader, array) = (&mut self.readers[at], &mut chunk.columns[self.places[at]]);
            *array = reader.read(rows.clone(), chunk.row_numbers.as_deref())?;
            if release_past(&mut **reader, kept, self.budget) {
                array.compact();
                self.is_tight = true;
            }
        }
        self.reading = None;
        Ok(())
    }

    /// Drops the rows of `chunk` that fail the filter, unless they are too few to pay for that.
    fn filter(&mut self, origin: &Origin, chunk: &mut ColumnChunk) {
        let mut passing = origin.select(chunk);
        if let Some(last) = passing.get_mut(chunk.len / 64) {
            *last &= (1 << (chunk.len % 64)) - 1;
        }
        let count = passing.iter().map(|word| word.count_ones() as usize).sum::<usize>();
        if count > chunk.len / 2 {
            let rest = (2 * self.rest.1 + 1).min(LONGEST_REST);
            self.rest = (rest, rest);
            return;
        }
        let mut rows = Vec::with_capacity(count);
        for (first, mut word) in (0..).step_by(64).zip(passing) {
            while word != 0 {
                rows.push(first + word.trailing_zeros());
                word &= word - 1;
            }
        }
        for (_, &place) in self.columns.iter().zip(&self.places).filter(|own| own.0.is_filtered) {
            chunk.columns[place] = chunk.columns[place].take(&rows);
        }
        (chunk.len, chunk.row_numbers, self.rest) = (count, Some(rows), (0, 0));
    }
}

/// Adds what `reader` keeps to `kept`, or releases it if that would pass `budget`. Says whether it did.
fn release_past(reader: &mut dyn ColumnReader, kept: &mut usize, budget: usize) -> bool {
    let own = reader.memory();
    if *kept + own > budget {
        reader.release();
        return true;
    }
    *kept += own;
    false
}

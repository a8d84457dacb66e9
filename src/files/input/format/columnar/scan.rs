//! Decodes a row group some rows at a time. Each stage of the filter has its columns decoded first, and later
//! columns are decoded only for the rows that pass.

use std::collections::VecDeque;
use std::ops::Range;

use crate::files::input::Origin;
use crate::format::columnar::{ColumnInfo, ColumnReader, Result};
use crate::format::typed::{ColumnArray, ColumnChunk, all_rows, count_rows, row_list};

/// Few and narrow columns still make records of some size.
const MOST_ROWS: usize = 32 << 10;

/// The bytes of a value in a chunk, beside any text.
const LANE: usize = size_of::<u64>();

/// The text of a null and its separator.
const NULL_CELL: usize = 3;

/// A column may take this many times its usual bytes in one step.
const LEEWAY: usize = 4;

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
    /// The places of the columns of each stage of the filter.
    stages: Vec<Vec<usize>>,

    /// The open row group: its first row in the file, and the runs of its rows that are left.
    first_row: u64,
    runs: VecDeque<Range<u64>>,
    readers: Vec<Box<dyn ColumnReader>>,
    /// Which of `columns` is being decoded.
    reading: Option<usize>,
}

struct Column {
    /// Whether this step has decoded it.
    is_read: bool,
    /// The mean bytes of its texts when it was last read.
    text_bytes: usize,
}

impl Scan {
    /// A scan of the file of `origin`, which has these columns.
    pub fn new(origin: &Origin, all: &[ColumnInfo]) -> Self {
        let mut places = origin.wanted().unwrap_or_else(|| (0..all.len()).collect());
        places.extend(origin.filter_columns().into_iter().flatten());
        let nulls =
            if origin.is_columnar() { places.len() } else { origin.input.width().unwrap_or(0) };
        places.retain(|&place| place < all.len());
        places.sort_unstable();
        places.dedup();
        let column = |place: &usize| Column {
            is_read: false,
            text_bytes: all[*place].value_bytes.saturating_sub(LANE),
        };
        let columns = Vec::from_iter(places.iter().map(column));
        let stages = origin.filter().map(|filter| filter.stages()).unwrap_or_default();
        let in_file =
            |stage: &&[usize]| stage.iter().map(|&own| origin.file().place_of(own)).collect();
        Self {
            padding: (LANE * places.len() + NULL_CELL * nulls.saturating_sub(places.len())).max(1),
            budget: origin.input.0.reading.columnar_memory() / 2,
            stages: stages.iter().map(in_file).collect(),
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
        let mut kept = 0;
        self.columns.iter_mut().for_each(|column| column.is_read = false);
        self.filter(origin, &rows, &mut chunk, &mut kept)?;
        self.read(&rows, &mut chunk, &mut kept, None)?;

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

    /// Fills the columns of `chunk` that it lacks, or only those of a `stage`, for the rows that it has of `rows`.
    fn read(
        &mut self,
        rows: &Range<u64>,
        chunk: &mut ColumnChunk,
        kept: &mut usize,
        stage: Option<usize>,
    ) -> Result<()> {
        for (at, (column, &place)) in self.columns.iter_mut().zip(&self.places).enumerate() {
            let is_wanted = stage.is_none_or(|stage| self.stages[stage].contains(&place));
            if column.is_read || !is_wanted || chunk.len == 0 {
                continue;
            }
            (self.reading, column.is_read) = (Some(at), true);
            let (reader, array) = (&mut self.readers[at], &mut chunk.columns[place]);
            *array = reader.read(rows.clone(), chunk.row_numbers.as_deref())?;
            if release_past(&mut **reader, kept, self.budget) {
                array.compact();
                self.is_tight = true;
            }
        }
        self.reading = None;
        Ok(())
    }

    /// Runs the filter's stages, and drops the rows of `chunk` that fail them once those are half of it.
    fn filter(
        &mut self,
        origin: &Origin,
        rows: &Range<u64>,
        chunk: &mut ColumnChunk,
        kept: &mut usize,
    ) -> Result<()> {
        let Some(filter) = origin.filter() else { return Ok(()) };
        let mut passing = all_rows(chunk.len);
        for stage in 0..self.stages.len() {
            // With no column left to decode, the job's own check of the conditions costs the same.
            let mut columns = self.columns.iter().zip(&self.places);
            let saves_decoding = columns
                .any(|(column, place)| !column.is_read && !self.stages[stage].contains(place));
            if chunk.len == 0 || !saves_decoding || !filter.is_due(stage) {
                continue;
            }
            self.read(rows, chunk, kept, Some(stage))?;
            if !origin.select(stage, chunk, &mut passing) {
                break;
            }
            if count_rows(&passing) <= chunk.len / 2 {
                self.keep(chunk, &passing);
                passing = all_rows(chunk.len);
            }
        }
        Ok(())
    }

    /// Keeps only the `passing` rows of `chunk`.
    fn keep(&self, chunk: &mut ColumnChunk, passing: &[u64]) {
        let mut rows = row_list(passing);
        for (_, &place) in self.columns.iter().zip(&self.places).filter(|own| own.0.is_read) {
            chunk.columns[place] = chunk.columns[place].take(&rows);
        }
        if let Some(numbers) = &chunk.row_numbers {
            rows.iter_mut().for_each(|row| *row = numbers[*row as usize]);
        }
        (chunk.len, chunk.row_numbers) = (rows.len(), Some(rows));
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

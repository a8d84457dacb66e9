//! Yields the chunks of one split, row group after row group.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::footer::{Footer, Slice};
use super::scan::{Decoded, Scan};
use crate::Result;
use crate::files::Rows;
use crate::files::input::Origin;
use crate::files::input::format::ChunkReader;
use crate::format::Format;
use crate::format::columnar::ipc::IpcStream;
use crate::format::columnar::{self, Source, describe, guarded};
use crate::format::typed::{Bounds, ColumnArray, ColumnChunk};
use crate::storage::local::socket;

/// A reader that is asked for less takes a sample, and should not fetch whole row groups.
const LEAST_WHOLE_READ: usize = 512 << 10;

/// The row groups that are left to read.
pub(super) enum RowGroups {
    File { footer: Arc<Footer>, slices: VecDeque<Slice> },
    Stream { stream: IpcStream, next_row: u64 },
}

pub(super) struct Reader {
    origin: Origin,
    groups: RowGroups,
    scan: Scan,
    /// The number of the open row group, from 1.
    group: usize,
    /// Rows that have been decoded and not yet given, and how many of them have been.
    decoded: Option<(Decoded, usize)>,
    is_done: bool,
}

impl Reader {
    pub fn new(origin: Origin, groups: RowGroups) -> Self {
        let scan = match &groups {
            RowGroups::File { slices, .. } if slices.is_empty() => Scan::default(),
            RowGroups::File { footer, .. } => Scan::new(&origin, footer.file.columns()),
            RowGroups::Stream { stream, .. } => Scan::new(&origin, stream.columns()),
        };
        let origin = Origin { offset: 0, ..origin };
        Self { origin, groups, scan, group: 0, decoded: None, is_done: false }
    }

    /// Gives the scan the next row group, and says whether there is one.
    fn open_next(&mut self, size: usize) -> columnar::Result<bool> {
        match &mut self.groups {
            RowGroups::Stream { stream, next_row } => {
                self.group += 1;
                let Some((len, readers)) = stream.next_batch(self.scan.places())? else {
                    return Ok(false);
                };
                self.scan.start(*next_row, std::iter::once(0..len).collect(), readers);
                *next_row = next_row.saturating_add(len);
            }
            RowGroups::File { footer, slices } => {
                let Some(slice) = slices.pop_front() else { return Ok(false) };
                self.group = slice.group + 1;
                let open = || footer.source(&self.origin, size < LEAST_WHOLE_READ);
                if let Some((source, runs)) = prune(&self.origin, footer, &slice, open)? {
                    let readers = footer.file.readers(&source, slice.group, self.scan.places())?;
                    self.scan.start(footer.first_row(slice.group), runs, readers);
                }
            }
        }
        Ok(true)
    }

    /// Decodes more rows, unless there are none.
    fn decode(&mut self, size: usize) -> Result<Option<Decoded>> {
        loop {
            self.origin.input.0.reading.abort.check()?;
            let step = guarded(|| match self.scan.has_rows() {
                true => self.scan.step(&self.origin, size).map(Some),
                false => Ok(self.open_next(size)?.then(Decoded::default)),
            });
            match step.map_err(|fault| self.error(fault))? {
                Some(decoded) if decoded.chunk.len == 0 => {}
                decoded => return Ok(decoded),
            }
        }
    }

    #[cold]
    fn error(&self, fault: columnar::Fault) -> crate::Error {
        let file = self.origin.file();
        let unit = match file.layout.format {
            Format::Parquet => "row group",
            Format::Orc => "stripe",
            _ => "record batch",
        };
        let columns = match &self.groups {
            RowGroups::File { footer, .. } => footer.file.columns(),
            RowGroups::Stream { stream, .. } => stream.columns(),
        };
        let column = self.scan.reading().map(|place| format!(", column {:?}", columns[place].name));
        let place = format!(" in {unit} {}{}", self.group, column.unwrap_or_default());
        file.error(describe(fault, file.layout.format, &place))
    }
}

impl ChunkReader for Reader {
    fn next(&mut self, size: usize, may_hold: &dyn Fn(usize) -> bool) -> Result<Option<Rows>> {
        if self.decoded.is_none() {
            self.decoded = self.decode(size)?.map(|decoded| (decoded, 0));
        }
        let Some((decoded, given)) = &mut self.decoded else {
            self.is_done = true;
            return self.origin.clone().column_rows(ColumnChunk::default(), 0).map(Some);
        };
        let row_limit = self.origin.input.0.reading.limits.row;
        let (rows, bytes) = decoded.next_rows(*given, (size + size / 4).min(row_limit));
        let (all, mut origin) = (decoded.chunk.len, self.origin.clone());
        // Each chunk stands for the skipped rows before its own, and the last for those after them too.
        let after =
            |row: usize| row.checked_sub(1).map_or(0, |last| decoded.chunk.row_number(last) + 1);
        let span = after(rows.start)..if rows.end == all { decoded.span } else { after(rows.end) };
        if bytes > row_limit + decoded.padding {
            origin.lines = decoded.first_row + decoded.chunk.row_number(rows.start);
            return Err(origin.too_long(&[]));
        }
        if !may_hold(bytes) {
            return Ok(None);
        }
        origin.lines = decoded.first_row + span.start;
        let chunk = match rows.len() == all {
            true => std::mem::take(&mut decoded.chunk),
            false => part(&decoded.chunk, rows.clone(), span.start as u32),
        };
        *given = rows.end;
        if rows.end == all {
            self.decoded = None;
            let is_last =
                matches!(&self.groups, RowGroups::File { slices, .. } if slices.is_empty());
            self.is_done = is_last && !self.scan.has_rows();
        }
        let size = (span.end - span.start) as usize * origin.file().layout.row_bytes;
        origin.column_rows(chunk, size).map(Some)
    }

    /// Only the job's own reading calls this. A sample must not ask for columns, since it may need fewer.
    fn next_undecoded(
        &mut self,
        size: usize,
        may_hold: &dyn Fn(usize) -> bool,
    ) -> Result<Option<Rows>> {
        if let RowGroups::Stream { stream, .. } = &mut self.groups
            && let Some(request) = stream.request_columns(self.scan.places())
        {
            socket::tell_writer(&self.origin.file().path(), &request);
        }
        self.next(size, may_hold)
    }

    fn is_done(&self) -> bool {
        self.is_done
    }
}

/// Some `rows` of `chunk`, as a chunk that starts this many rows of the file `later`.
fn part(chunk: &ColumnChunk, rows: Range<usize>, later: u32) -> ColumnChunk {
    let numbers = |all: &Vec<u32>| all[rows.clone()].iter().map(|number| number - later).collect();
    let places = Vec::from_iter(rows.start as u32..rows.end as u32);
    ColumnChunk {
        len: rows.len(),
        columns: chunk.columns.iter().map(|column: &ColumnArray| column.take(&places)).collect(),
        row_numbers: chunk.row_numbers.as_ref().map(numbers),
        ..ColumnChunk::default()
    }
}

/// The runs of rows in `slice` that may pass the scan's filter, going by statistics, and the file, which is
/// opened only if there may be any.
fn prune(
    origin: &Origin,
    footer: &Footer,
    slice: &Slice,
    open: impl FnOnce() -> std::io::Result<Source>,
) -> columnar::Result<Option<(Source, VecDeque<Range<u64>>)>> {
    let (file, width) = (&footer.file, footer.file.columns().len());
    let mut places = origin.filter_columns().unwrap_or_default();
    places.retain(|&place| place < width);
    let known = Vec::from_iter(places.iter().map(|&place| file.bounds(slice.group, place)));
    let of_group = |place: usize| match places.iter().position(|&own| own == place) {
        Some(at) => known[at].clone(),
        None => Bounds { may_have_values: place < width, ..Bounds::UNKNOWN },
    };
    if !origin.may_match(&of_group) {
        return Ok(None);
    }
    let (source, mut excluded) = (open()?, Vec::new());
    for &place in &places {
        for (rows, bounds) in file.page_bounds(&source, slice.group, place)? {
            let of_page = |other| if other == place { bounds.clone() } else { of_group(other) };
            if rows.start < slice.rows.end
                && rows.end > slice.rows.start
                && !origin.may_match(&of_page)
            {
                excluded.push(rows);
            }
        }
    }
    excluded.sort_by_key(|rows| rows.start);
    excluded.push(slice.rows.end..slice.rows.end);
    let (mut runs, mut next) = (VecDeque::new(), slice.rows.start);
    for rows in excluded {
        runs.extend((next < rows.start).then_some(next..rows.start));
        next = next.max(rows.end);
    }
    Ok((!runs.is_empty()).then_some((source, runs)))
}

/// The bytes that a scan reads of row group `group`, which are none if its statistics rule it out.
pub(super) fn wanted_ranges(origin: &Origin, footer: &Footer, group: usize) -> Vec<Range<u64>> {
    let (file, columns) = (&footer.file, footer.file.columns());
    let bounds =
        |place| if place < columns.len() { file.bounds(group, place) } else { Bounds::UNKNOWN };
    if !origin.may_match(&bounds) {
        return Vec::new();
    }
    file.byte_ranges(group, Scan::new(origin, columns).places())
}

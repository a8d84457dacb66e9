//! Row groups to lines.
//!
//! Rows go in batches that fit the cache. First each column notes where its cells' text lies,
//! printing those that need it behind the group's bytes. Then one loop copies the cells in order.

use std::io::{self, BufRead};
use std::sync::Arc;

use super::ColumnDecoding;
use super::group::RowGroup;
use super::lengths::LengthCursor;
use crate::format::codec::Codec;
use crate::format::fault::Fault;
use crate::format::hadoop::Limits;
use crate::format::hadoop::body::Body;
use crate::format::hadoop::buffer::SLACK;
use crate::format::hadoop::lines::{EMPTY_ROW, row_too_long};
use crate::format::text::NULL;

const BATCH_CELLS: usize = 1024;

pub struct RcFileReader {
    group: RowGroup,
    readings: Arc<[ColumnDecoding]>,
    /// The cells in a row: one for each reading, and then NULLs.
    width: usize,
    /// One for each wanted column.
    sources: Vec<WantedColumn>,
    rows_left: usize,
    /// No row of the group is stored in more bytes.
    longest_row: usize,
    row_limit: usize,
    /// The batch, row by row: offsets and lengths in the group's buffer.
    cells: Vec<(usize, usize)>,
    printed: Vec<u8>,
}

struct WantedColumn {
    column: usize,
    cursor: LengthCursor,
    verbatim: bool,
}

impl RcFileReader {
    pub fn new(
        readings: Arc<[ColumnDecoding]>,
        least_width: usize,
        wanted: Option<&[usize]>,
        codec: Option<Codec>,
        limits: Limits,
    ) -> io::Result<Self> {
        let width = readings.len().max(least_width).max(1);
        let is_wanted = |column| wanted.is_none_or(|wanted| wanted.contains(&column));
        let wanted: Vec<_> = (0..readings.len()).map(is_wanted).collect();
        Ok(Self {
            group: RowGroup::new(&wanted, codec, limits.memory)?,
            readings,
            width,
            sources: Vec::new(),
            rows_left: 0,
            longest_row: 0,
            row_limit: limits.row,
            cells: vec![(0, 0); BATCH_CELLS.div_ceil(width) * width],
            printed: Vec::new(),
        })
    }

    /// Appends some rows, of about `room` bytes at most. Returns false at the end of the span.
    pub fn advance(
        &mut self,
        body: &mut Body<impl BufRead>,
        lines: &mut Vec<u8>,
        room: usize,
    ) -> Result<bool, Fault> {
        if self.rows_left == 0 {
            return self.next_group(body);
        }
        let width = self.width;
        let rows = (room / self.longest_row).clamp(1, self.cells.len() / width).min(self.rows_left);
        let group_size = self.group.buffer.len();
        let text_size = self.locate(rows)?;
        self.group.buffer.push(&self.printed);
        let (cells, bytes) = (&self.cells[..rows * width], self.group.buffer.padded());
        if text_size + width > self.row_limit {
            let size =
                |row: &[(usize, usize)]| row.iter().map(|cell| cell.1 + 1).sum::<usize>() - 1;
            if cells.chunks_exact(width).any(|row| size(row) > self.row_limit) {
                return Err(row_too_long(self.row_limit));
            }
        }
        copy_rows(cells, width, bytes, text_size, lines);
        self.group.buffer.truncate(group_size);
        self.rows_left -= rows;
        Ok(true)
    }

    fn next_group(&mut self, body: &mut Body<impl BufRead>) -> Result<bool, Fault> {
        if !self.group.read(body)? {
            return Ok(false);
        }
        self.sources.clear();
        self.longest_row = self.width + NULL.len() * (self.width - self.readings.len());
        for (index, column) in self.group.columns.iter().enumerate() {
            if column.wanted {
                let verbatim = self.readings[index].is_verbatim(&self.group, index)?;
                self.sources.push(WantedColumn { column: index, cursor: column.start, verbatim });
                self.longest_row += column.summary.longest;
            }
        }
        self.rows_left = self.group.rows;
        Ok(true)
    }

    /// Fills in the next `rows` rows of `self.cells`, and returns the size of their text.
    fn locate(&mut self, rows: usize) -> Result<usize, Fault> {
        let (bytes, printed_at) = (self.group.buffer.padded(), self.group.buffer.len());
        let width = self.width;
        let mut size = 0;
        self.printed.clear();
        for source in &mut self.sources {
            let slots = self.cells[source.column..rows * width].iter_mut().step_by(width);
            let mut cursor = source.cursor;
            if source.verbatim {
                for slot in slots {
                    *slot = cursor.next(bytes);
                    size += slot.1;
                }
            } else {
                let reading = &self.readings[source.column];
                for slot in slots {
                    let ((start, length), before) = (cursor.next(bytes), self.printed.len());
                    reading.print(&bytes[start..start + length], &mut self.printed)?;
                    *slot = (printed_at + before, self.printed.len() - before);
                }
            }
            source.cursor = cursor;
        }
        for column in self.readings.len()..width {
            for slot in self.cells[column..rows * width].iter_mut().step_by(width) {
                *slot = (printed_at + self.printed.len(), NULL.len());
                self.printed.extend_from_slice(NULL);
            }
        }
        Ok(size + self.printed.len())
    }
}

/// Appends `cells` of `bytes`, which have `text_size` bytes in all, as lines.
fn copy_rows(
    cells: &[(usize, usize)],
    width: usize,
    bytes: &[u8],
    text_size: usize,
    lines: &mut Vec<u8>,
) {
    let mut at = lines.len();
    let empty_rows = if width == 1 { cells.len() * EMPTY_ROW.len() } else { 0 };
    lines.resize(at + text_size + cells.len() + empty_rows + SLACK, 0);
    let out = &mut lines[..];
    for row in cells.chunks_exact(width) {
        if let [(_, 0)] = row {
            out[at..at + EMPTY_ROW.len()].copy_from_slice(EMPTY_ROW);
            at += EMPTY_ROW.len();
        }
        for &(start, length) in row {
            // A copy of a fixed size needs no call and no branch on the length.
            if length <= SLACK {
                out[at..at + SLACK].copy_from_slice(&bytes[start..start + SLACK]);
            } else {
                copy_long(&bytes[start..start + length], &mut out[at..]);
            }
            out[at + length] = b'\t';
            at += length + 1;
        }
        out[at - 1] = b'\n';
    }
    lines.truncate(at);
}

/// Apart, or the compiler would merge both kinds of copy into one call.
#[inline(never)]
fn copy_long(cell: &[u8], out: &mut [u8]) {
    out[..cell.len()].copy_from_slice(cell);
}

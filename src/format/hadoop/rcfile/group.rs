//! One row group, checked and decompressed.

use std::io::{self, BufRead};
use std::ops::Range;

use super::lengths::{self, LengthCursor, Summary};
use crate::format::codec::{Codec, Decoder};
use crate::format::fault::Fault;
use crate::format::hadoop::body::{Body, skip};
use crate::format::hadoop::buffer::PaddedBuffer;
use crate::format::wire::{fixed_size, read_fixed_size, take_size, take_text};

pub(super) struct RowGroup {
    /// The key, and then the wanted columns.
    pub buffer: PaddedBuffer,
    pub rows: usize,
    pub columns: Vec<ColumnChunk>,
    decoder: Option<Decoder>,
}

#[derive(Clone, Default)]
pub(super) struct ColumnChunk {
    pub wanted: bool,
    pub summary: Summary,
    /// The cells end to end, in the group's buffer.
    pub bytes: Range<usize>,
    /// At the first cell.
    pub start: LengthCursor,
    lengths: Range<usize>,
    stored_size: usize,
    plain_size: usize,
}

impl RowGroup {
    pub fn new(wanted: &[bool], codec: Option<Codec>, memory: usize) -> io::Result<Self> {
        Ok(Self {
            buffer: PaddedBuffer::new(memory),
            rows: 0,
            columns: wanted
                .iter()
                .map(|&wanted| ColumnChunk { wanted, ..ColumnChunk::default() })
                .collect(),
            decoder: codec.map(|codec| Decoder::new(codec, memory)).transpose()?,
        })
    }

    /// Reads the next group. Returns false at the end of the span.
    pub fn read(&mut self, body: &mut Body<impl BufRead>) -> Result<bool, Fault> {
        let Some(start) = body.next_unit()? else {
            return if body.ended_at_mark() { Err(Fault::Cut) } else { Ok(false) };
        };
        let (input, total) = (&mut body.input, fixed_size(start)?);
        let (plain_key, stored_key) = (read_fixed_size(input)?, read_fixed_size(input)?);
        let lies = || Fault::corrupt("the lengths in a row group do not add up");
        if plain_key > total || (self.decoder.is_none() && plain_key != stored_key) {
            return Err(lies());
        }
        self.buffer.truncate(0);
        self.buffer.admit(plain_key)?;
        if self.buffer.load(input, stored_key, self.decoder.as_mut())?.len() != plain_key {
            return Err(lies());
        }
        self.parse_key(total - plain_key).ok_or_else(lies)?;
        let wanted = self.columns.iter().filter(|column| column.wanted);
        self.buffer.admit(wanted.map(|column| column.plain_size).sum())?;
        for column in &mut self.columns {
            if !column.wanted {
                skip(input, column.stored_size as u64)?;
                continue;
            }
            column.bytes = self.buffer.load(input, column.stored_size, self.decoder.as_mut())?;
            if column.bytes.len() != column.plain_size {
                return Err(lies());
            }
            column.start = LengthCursor::new(column.lengths.start, column.bytes.start);
        }
        Ok(true)
    }

    fn parse_key(&mut self, mut stored_left: usize) -> Option<()> {
        let size = self.buffer.len();
        let mut key = &self.buffer.padded()[..size];
        self.rows = take_size(&mut key)?;
        // Only the lengths vouch for the number of rows, so some column's must be checked.
        let mut vouched = false;
        for column in &mut self.columns {
            (column.stored_size, column.plain_size) = (take_size(&mut key)?, take_size(&mut key)?);
            stored_left = stored_left.checked_sub(column.stored_size)?;
            let code = take_text(&mut key)?;
            column.lengths = size - key.len() - code.len()..size - key.len();
            if column.wanted || !vouched {
                column.summary = lengths::check(code, self.rows, column.plain_size)?;
                vouched = true;
            }
        }
        (vouched && key.is_empty() && stored_left == 0).then_some(())
    }

    /// A wanted column's cells end to end.
    pub fn bytes(&self, column: usize) -> &[u8] {
        &self.buffer.padded()[self.columns[column].bytes.clone()]
    }

    /// A wanted column's cells.
    pub fn cells(&self, column: usize) -> impl Iterator<Item = &[u8]> + Clone {
        let (bytes, mut cursor) = (self.buffer.padded(), self.columns[column].start);
        (0..self.rows).map(move |_| {
            let (start, length) = cursor.next(bytes);
            &bytes[start..start + length]
        })
    }
}

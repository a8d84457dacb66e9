//! Writes a hash join's rows many at a time, where each is a left value beside any right one.

use crate::batch::BATCH;
use crate::cpu::with_bit_instructions;
use crate::dataflow::ChunkOutput;
use crate::shuffle::{PADDING, Padded};

/// Rows are written once they take this much, so that long ones do not pile up.
const MOST_BYTES: usize = 16 << 10;

/// What all rows of a join have in common.
#[derive(Clone)]
pub(super) struct PlainRows {
    /// What stands between the values, unless the join has no right columns.
    separator: Option<u8>,
    /// What stands in for a right value, and padding.
    nulls: Vec<u8>,
    is_right_first: bool,
}

impl PlainRows {
    /// `nulls` is set if the join has right columns.
    pub fn new(separator: u8, nulls: Option<&[u8]>, is_right_first: bool) -> Self {
        let padded = [nulls.unwrap_or_default(), &[0; PADDING]].concat();
        Self { separator: nulls.map(|_| separator), nulls: padded, is_right_first }
    }
}

/// The values of rows that have yet to be written.
pub(super) struct RowQueue<'a> {
    separator: Option<u8>,
    nulls: Padded<'a>,
    is_right_first: bool,
    rows: [[Padded<'a>; 2]; BATCH],
    len: usize,
    bytes: usize,
}

impl<'a> RowQueue<'a> {
    #[inline(always)]
    pub fn new(plain: &'a PlainRows) -> Self {
        let &PlainRows { separator, ref nulls, is_right_first } = plain;
        let nulls = Padded::new(nulls, nulls.len() - PADDING);
        Self { separator, nulls, is_right_first, rows: [[nulls; 2]; BATCH], len: 0, bytes: 0 }
    }

    /// Adds a row, whose `left` value is not empty.
    #[inline(always)]
    pub fn push(&mut self, left: Padded<'a>, right: Option<Padded<'a>>, out: &mut ChunkOutput<'_>) {
        let right = right.unwrap_or(self.nulls);
        self.rows[self.len % BATCH] =
            if self.is_right_first { [right, left] } else { [left, right] };
        (self.len, self.bytes) = (self.len + 1, self.bytes + left.len() + right.len());
        if self.len == BATCH || self.bytes >= MOST_BYTES {
            self.write(out);
        }
    }

    /// Writes the rows that wait.
    #[inline(never)]
    pub fn write(&mut self, out: &mut ChunkOutput<'_>) {
        let (rows, separator) = (&self.rows[..std::mem::take(&mut self.len)], self.separator);
        if rows.is_empty() {
            return;
        }
        let text = out.writer.next_cell();
        let mut end = text.len();
        text.resize(end + std::mem::take(&mut self.bytes) + 2 * rows.len() + PADDING, 0);
        let room = &mut text[..];
        with_bit_instructions(
            #[inline(always)]
            || {
                let mut at = end;
                for [first, second] in rows {
                    first.copy_to(room, at);
                    at += first.len();
                    if let Some(separator) = separator {
                        room[at] = separator;
                        second.copy_to(room, at + 1);
                        at += 1 + second.len();
                    }
                    room[at] = b'\n';
                    at += 1;
                }
                end = at;
            },
        );
        // The writer ends the last row itself.
        text.truncate(end - 1);
        out.writer.end_row();
        out.pass_on_if_full(|| 0);
    }
}

//! The reducer that turns removed and added lines into signed counts.

use crate::expr::packed;
use crate::files::Shape;
use crate::format::text::{Dialect, Line};
use crate::memory::free_if_long;
use crate::{Group, Record, Result, RowWriter, Spool};

/// The header of the column of counts.
const COUNT_NAME: &[u8] = b"diff";

/// The shape of changes to rows of `shape`: a column of counts, and then the row.
pub(crate) fn counted(shape: &Shape) -> Shape {
    shape.with_first_column(|header| {
        let (row, mut text) = (header.row(), COUNT_NAME.to_vec());
        row.dialect().push_separator(&mut text);
        text.extend_from_slice(row.bytes());
        Line::from((text, row.dialect()))
    })
}

/// Adds up equal lines of a group, and writes each with its net count, the removed ones first. The
/// lines come in order, tagged 0 if they are old and 1 if they are new.
pub(crate) struct Consolidator {
    line: Vec<u8>,
    /// The added lines, each with its count. They wait here until the removed ones have been written.
    added: Spool,
    writer: ChangeWriter,
}

type Convert = Box<dyn FnMut(&[u8], &mut Vec<u8>) -> Result<()>>;

struct ChangeWriter {
    writes_counts: bool,
    convert: Option<Convert>,
}

impl ChangeWriter {
    #[inline(always)]
    fn write(&mut self, count: i64, line: &[u8], out: &mut RowWriter<'_>) -> Result<()> {
        let Some(convert) = self.convert.as_mut().filter(|_| count != 0) else {
            return write(count, line, self.writes_counts, out);
        };
        let mut converted = Vec::new();
        convert(line, &mut converted)?;
        write(count, &converted, self.writes_counts, out)
    }
}

impl Consolidator {
    pub fn new(added: Spool) -> Self {
        Self {
            line: Vec::new(),
            added,
            writer: ChangeWriter { writes_counts: true, convert: None },
        }
    }

    /// Writes a whole result in place of a change: each line is repeated, and has no count.
    pub fn plain(added: Spool) -> Self {
        Self { writer: ChangeWriter { writes_counts: false, convert: None }, ..Self::new(added) }
    }

    /// For lines that are not in the output's dialect. `convert` appends each one that is written.
    pub fn convert_with(
        &mut self,
        convert: impl FnMut(&[u8], &mut Vec<u8>) -> Result<()> + 'static,
    ) {
        self.writer.convert = Some(Box::new(convert));
    }

    #[inline(always)]
    pub fn reduce(
        &mut self,
        group: &mut Group<'_, '_>,
        line_of: impl Fn(Record<'_>) -> &[u8],
        out: &mut RowWriter<'_>,
    ) -> Result<()> {
        let mut count = 0;
        while let Some(record) = group.next_record()? {
            if count == 0 || line_of(record) != self.line {
                self.settle(std::mem::take(&mut count), out)?;
                self.line.clear();
                self.line.extend_from_slice(line_of(record));
            }
            count += if record.tag() == 0 { -1 } else { 1 };
        }
        if self.added.is_empty() {
            self.writer.write(count, &self.line, out)?;
            free_if_long(&mut self.line);
            return Ok(());
        }
        self.settle(count, out)?;
        free_if_long(&mut self.line);
        self.added.for_each(|entry| {
            let (line, count) = entry.split_last_chunk().expect("it ends in its count");
            self.writer.write(i64::from_ne_bytes(*count), line, out)
        })?;
        self.added.clear();
        Ok(())
    }

    #[inline(always)]
    fn settle(&mut self, count: i64, out: &mut RowWriter<'_>) -> Result<()> {
        if count <= 0 {
            return self.writer.write(count, &self.line, out);
        }
        self.line.extend_from_slice(&count.to_ne_bytes());
        self.added.push(&self.line)
    }
}

#[inline(always)]
fn write(count: i64, line: &[u8], writes_count: bool, out: &mut RowWriter<'_>) -> Result<()> {
    if count == 0 || !writes_count {
        (0..count).for_each(|_| out.line(line));
        return Ok(());
    }
    let (mut digits, mut signed) = (itoa::Buffer::new(), [if count < 0 { b'-' } else { b'+' }; 21]);
    let digits = digits.format(count.unsigned_abs()).as_bytes();
    signed[1..=digits.len()].copy_from_slice(digits);
    let count = &signed[..=digits.len()];
    if out.dialect() == Dialect::PACKED {
        [count, line].into_iter().for_each(|cell| packed::push_bytes(cell, out.next_cell()));
        out.end_row();
        return Ok(());
    }
    out.cell(count)?;
    out.line(line);
    Ok(())
}

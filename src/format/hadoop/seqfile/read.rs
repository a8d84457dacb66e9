//! Keys and values to lines.

use std::io::BufRead;

use wide::u8x16;

use super::{PairForm, Pairs, Writable};
use crate::format::fault::Fault;
use crate::format::hadoop::body::Body;
use crate::format::hadoop::lines::{EMPTY_ROW, push_text_cell, row_too_long};
use crate::format::text::NULL;

pub struct SequenceFileReader {
    pub pairs: Pairs,
    pub form: PairForm,
    /// Narrower rows are padded with NULL.
    pub least_width: usize,
    pub row_limit: usize,
}

impl SequenceFileReader {
    /// Appends one row. Returns false at the end of the span.
    #[inline]
    pub fn advance(
        &mut self,
        body: &mut Body<impl BufRead>,
        lines: &mut Vec<u8>,
    ) -> Result<bool, Fault> {
        let Pairs { key: key_class, value: value_class, .. } = self.pairs;
        let Some([key, value]) = self.pairs.next(body)? else { return Ok(false) };
        let (start, is_padded) = (lines.len(), self.least_width > 1);
        let mut width = 0;
        if self.form.has_key && !(key_class == Writable::Bytes && key.is_empty()) {
            push_cells(key, b'\t', lines);
            if value_class != Writable::Null {
                lines.push(b'\t');
                push_cells(value, b'\t', lines);
            }
            if is_padded {
                width = count_cells(key, b'\t') + count_cells(value, b'\t')
                    - usize::from(value_class == Writable::Null);
            }
        } else {
            push_cells(value, self.form.separator, lines);
            if is_padded {
                width = count_cells(value, self.form.separator);
            }
        }
        for _ in width.max(1)..self.least_width {
            lines.push(b'\t');
            lines.extend_from_slice(NULL);
        }
        match lines.len() - start {
            0 => lines.extend(EMPTY_ROW),
            size if size > self.row_limit => {
                lines.truncate(start);
                return Err(row_too_long(self.row_limit));
            }
            _ => {}
        }
        lines.push(b'\n');
        Ok(true)
    }
}

/// How many cells `separator` divides `text` into.
#[inline]
pub(super) fn count_cells(text: &[u8], separator: u8) -> usize {
    memchr::memchr_iter(separator, text).count() + 1
}

/// Appends the cells that `separator` divides `text` into.
#[inline(always)]
fn push_cells(text: &[u8], separator: u8, line: &mut Vec<u8>) {
    const LANES: usize = 16;
    // Padding makes whole vectors of it: rows are short, and a bytewise tail would cost the most.
    let start = line.len();
    line.extend_from_slice(text);
    line.extend([b' '; LANES - 1]);
    let mut special = u8x16::ZERO;
    for chunk in line[start..].as_chunks_mut::<LANES>().0 {
        let bytes = u8x16::from(*chunk);
        let is = |byte| bytes.simd_eq(u8x16::splat(byte));
        special |= is(b'"') | is(b'\n') | is(b'\r') | (is(b'\t') & !is(separator));
        *chunk = (bytes ^ (is(separator) & u8x16::splat(separator ^ b'\t'))).into();
    }
    if special.to_bitmask() == 0 {
        return line.truncate(start + text.len());
    }
    line.truncate(start);
    for cell in text.split(|&byte| byte == separator) {
        push_text_cell(cell, line);
        line.push(b'\t');
    }
    line.pop();
}

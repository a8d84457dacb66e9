//! Finds the cells of a block's rows, a batch at a time.

use std::ops::Range;

use super::{CellForm, OutputColumn, OutputSchema};
use crate::batch::{BATCH, Places, Subset, all_of, members, subset, subset_of};
use crate::copy::PADDING;
use crate::format::packed;
use crate::format::text::{Cell, Dialect, NULL, Scan};
use crate::key::print;
use crate::{Error, Result};

/// One column of up to 64 rows. Any quotes have been taken off.
#[derive(Clone)]
pub(super) struct CellColumn {
    pub places: Places,
    /// The rows that are not null.
    pub valid: Subset,
}

impl CellColumn {
    #[inline(always)]
    pub fn get<'t>(&self, text: &'t [u8], at: usize) -> &'t [u8] {
        let (start, len) = self.places.get(at);
        &text[start as usize..start as usize + len as usize]
    }

    /// The units and the scale of the packed value in the row `at`.
    #[inline(always)]
    pub fn small(&self, text: &[u8], at: usize) -> (i64, u8) {
        let (start, len) = self.places.get(at);
        packed::small_at(text, start as usize, len as usize)
    }

    /// Appends the packed value in the row `at` as it is printed.
    pub fn print(&self, text: &[u8], at: usize, form: CellForm, out: &mut Vec<u8>) {
        let (start, len) = self.places.get(at);
        print_packed(text, start as usize..start as usize + len as usize, form, out);
    }

    /// Finds the null cells, and leaves the others as their text. That is never longer than its cell.
    /// `is_bare` says that `text` is rows of text with no quote and no backslash.
    #[inline]
    fn unquote(
        &mut self,
        text: &mut [u8],
        is_bare: bool,
        dialect: Dialect,
        null_texts: &[Vec<u8>],
    ) {
        let Places { starts, lens } = &self.places;
        let has_own_nulls = null_texts.iter().any(|null| !matches!(&null[..], b"" | NULL));
        let special = if has_own_nulls {
            self.valid
        } else if is_bare {
            self.valid & subset(|at| lens[at] == 0)
        } else {
            subset_of(self.valid, |at| {
                let first = text[starts[at] as usize];
                (lens[at] == 0) | (first == b'"') | (first == b'\\') | (first == b'\n')
            })
        };
        for at in members(special) {
            let cell = Cell::carried(self.get(text, at), dialect);
            let (is_null, value) = (self.get(text, at) == dialect.null(), cell.text());
            if is_null || null_texts.iter().any(|null| *null == *value) {
                self.valid &= !(1 << at);
                continue;
            }
            let (mut start, len) = (self.places.starts[at] as usize, value.len());
            match value {
                std::borrow::Cow::Borrowed(own) => {
                    start = own.as_ptr().addr() - text.as_ptr().addr()
                }
                std::borrow::Cow::Owned(own) => text[start..start + len].copy_from_slice(&own),
            }
            self.places.set(at, start..start + len);
        }
    }
}

/// Appends the packed value at `place` in the padded `text` as it is printed.
pub(crate) fn print_packed(text: &[u8], place: Range<usize>, form: CellForm, out: &mut Vec<u8>) {
    let small = || packed::small_at(text, place.start, place.len());
    match form {
        CellForm::Cell | CellForm::Text => out.extend_from_slice(&text[place]),
        CellForm::Boolean if small().0 == 0 => out.extend_from_slice(b"false"),
        CellForm::Boolean => out.extend_from_slice(b"true"),
        CellForm::Number => match small() {
            (_, packed::WIDE) => out.extend_from_slice(&text[place][1..]),
            (units, scale) => print::write_decimal(units, scale, b'.', out),
        },
        CellForm::Float => print::write_float(f64::from_bits(small().0 as u64), b'.', out),
        CellForm::Date => print::write_time(small().0, None, out),
        CellForm::Timestamp => print::write_timestamp(small().0, out),
        CellForm::Microseconds => print::write_interval(0, small().0, out),
        CellForm::Months => print::write_interval(small().0, 0, out),
    }
}

/// Shows `visit` each batch of `rows`: the text that its cells are in, its columns and its length.
/// It leaves `rows` padded and unquoted.
pub(super) fn for_each_batch(
    schema: &OutputSchema,
    rows: &mut Vec<u8>,
    mut visit: impl FnMut(&[u8], &[CellColumn], usize) -> Result<()>,
) -> Result<()> {
    let (end, mut scan) = (rows.len(), Scan::default());
    if !schema.is_packed {
        scan.run(rows, schema.dialect).map_err(Error::custom)?;
    }
    let is_bare = !schema.is_packed && memchr::memchr2(b'"', b'\\', rows).is_none();
    rows.extend_from_slice(&[0; PADDING]);
    let mut columns = vec![CellColumn { places: Places::EMPTY, valid: 0 }; schema.columns.len()];
    let (mut cell_ends, mut next) = (scan.cell_ends(), 0);
    while next < end {
        let len = match schema.is_packed {
            true => index_packed(rows, &mut next, end, &mut columns),
            false => index_text(rows, &mut cell_ends, (&mut next, end), &mut columns)?,
        };
        for (cells, OutputColumn { form, null_texts, .. }) in
            columns.iter_mut().zip(&schema.columns)
        {
            cells.valid &= all_of(len);
            if *form == CellForm::Cell {
                cells.unquote(rows, is_bare, schema.dialect, null_texts);
            }
        }
        visit(rows, &columns, len)?;
    }
    Ok(())
}

/// Finds the cells of the packed rows from `next` on, and returns how many rows it took.
#[inline(never)]
fn index_packed(rows: &[u8], next: &mut usize, end: usize, columns: &mut [CellColumn]) -> usize {
    columns.iter_mut().for_each(|column| column.valid = 0);
    let (mut start, mut len) = (*next, 0);
    while start < end && len < BATCH {
        let columns = columns.iter_mut().map(|own| (&mut own.places, &mut own.valid));
        (start, len) = (packed::index_row(rows, start, len, columns), len + 1);
    }
    *next = start;
    len
}

/// As [`index_packed`], for text. A cell that a row lacks is null.
#[inline(never)]
fn index_text(
    rows: &[u8],
    cell_ends: &mut impl Iterator<Item = usize>,
    (next, end): (&mut usize, usize),
    columns: &mut [CellColumn],
) -> Result<usize> {
    columns.iter_mut().for_each(|column| column.valid = Subset::MAX);
    let (mut start, mut len) = (*next, 0);
    while start < end && len < BATCH {
        let mut column = 0;
        loop {
            let stop = cell_ends.next().unwrap_or(end);
            match columns.get_mut(column) {
                Some(cells) => cells.places.set(len, start..stop),
                None if stop == start => {}
                // A row of no cells is written in quotes, so that it is no blank line.
                None if column == 0 && rows[start..stop] == *b"\"\"" => {}
                None => return Err(too_wide(&rows[start..stop], columns.len())),
            }
            (start, column) = (stop + 1, column + 1);
            if rows[stop] == b'\n' || stop >= end {
                break;
            }
        }
        columns.iter_mut().skip(column).for_each(|cells| cells.valid &= !(1 << len));
        len += 1;
    }
    *next = start;
    Ok(len)
}

#[cold]
fn too_wide(cell: &[u8], columns: usize) -> Error {
    Error::Output(format!(
        "a row has the cell {} after the last of the output's {columns} column(s); name all columns \
         with --schema, or write CSV or TSV, whose rows may differ in width",
        crate::key::quoted(cell)
    ))
}

impl OutputSchema {
    /// Where the first of some whole `rows` ends that has at least `len` bytes up to its end.
    pub fn end_of_row_at(&self, rows: &[u8], len: usize) -> usize {
        if self.is_packed {
            let mut end = 0;
            while end < len {
                end = self.end_of_packed_row(rows, end);
            }
            return end;
        }
        let line_ends = memchr::memchr_iter(b'\n', &rows[len - 1..]).map(|at| len + at);
        let first = line_ends.clone().next().unwrap_or(rows.len());
        if !self.dialect.quoted || memchr::memchr(b'"', &rows[..first]).is_none() {
            return first;
        }
        // The rows are well formed, since the job has read or formatted them.
        let mut scan = Scan::default();
        let _ = scan.run(&rows[..first], self.dialect);
        if scan.whole_len() < first {
            let _ = scan.run(rows, self.dialect);
        }
        { line_ends }.find(|&end| scan.ends_row(end - 1)).unwrap_or(rows.len())
    }

    #[inline(always)]
    fn end_of_packed_row(&self, rows: &[u8], mut start: usize) -> usize {
        for _ in 0..self.columns.len() {
            let (from, len, _) = packed::cell_at(rows, start);
            start = from + len + 1;
        }
        start + usize::from(self.columns.is_empty())
    }

    /// How many packed `rows` there are.
    pub fn count_packed_rows(&self, rows: &[u8]) -> usize {
        let next =
            |&start: &usize| (start < rows.len()).then(|| self.end_of_packed_row(rows, start));
        std::iter::successors(Some(0), next).count() - 1
    }
}

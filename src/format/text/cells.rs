//! All cells of a row in turn, and the row in another dialect.

use super::bitmap::Bitmap;
use super::{Cell, Dialect, Scan, Variant};
use crate::Result;
use crate::cpu::with_bit_instructions;

pub(super) struct CellIter<'a> {
    scan: &'a Scan,
    /// The row, and where it starts in the scanned text.
    line: &'a [u8],
    offset: usize,
    /// The next cell's offset in the row, and its column.
    start: usize,
    column: usize,
    /// An offset in the row, and the stops in the window from there that have not been passed.
    window: usize,
    stops: u64,
}

impl<'a> CellIter<'a> {
    #[inline(always)]
    pub fn of(scan: &'a Scan, line: &'a [u8], offset: usize) -> Self {
        Self {
            scan,
            line,
            offset,
            start: 0,
            column: 0,
            window: 0,
            stops: scan.stops.window(offset),
        }
    }
}

impl<'a> Iterator for CellIter<'a> {
    type Item = Cell<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Cell<'a>> {
        let Self { scan, line, offset, start, column, .. } = *self;
        let rest = line.get(start..)?;
        // The row's end is a stop, so there is one to find.
        while self.stops == 0 {
            self.window += Bitmap::WINDOW;
            self.stops = scan.stops.window(offset + self.window);
        }
        let stop = self.window + self.stops.trailing_zeros() as usize;
        (self.start, self.column, self.stops) =
            (stop + 1, column + 1, self.stops & (self.stops - 1));
        Some(scan.cell(&rest[..rest.len().min(stop - start)], column))
    }
}

/// Appends the row that is this `line` at `offset` of the scanned text, in another `dialect`.
#[inline(never)]
pub(super) fn convert(
    scan: &Scan,
    (line, offset): (&[u8], usize),
    dialect: Dialect,
    out: &mut Vec<u8>,
) -> Result<()> {
    // MapReduce jobs store whole lines as the one column of an RCFile.
    if scan.dialect == Dialect::CONTAINER
        && (dialect.separator, dialect.quoted) == (b'\t', false)
        && let Some(only) =
            CellIter::of(scan, line, offset).next().filter(|first| first.raw().len() == line.len())
        && !only.text().contains(&b'\n')
    {
        out.extend_from_slice(&only.text());
        return Ok(());
    }
    let line = match line.strip_suffix(&[scan.dialect.separator]) {
        Some(cells) if scan.dialect.variant.has(Variant::TERMINATED) => cells,
        _ => line,
    };
    let start = out.len();
    with_bit_instructions(
        #[inline(always)]
        || {
            // With the dialects known, the usual pairs' loops lose most of their branches.
            let cells = CellIter::of(scan, line, offset);
            match (scan.dialect, dialect) {
                (Dialect::TSV, Dialect::CSV) => {
                    convert_each(cells, Dialect::TSV, Dialect::CSV, out)
                }
                (Dialect::CSV, Dialect::TSV) => {
                    convert_each(cells, Dialect::CSV, Dialect::TSV, out)
                }
                (from, to) => convert_each(cells, from, to, out),
            }
        },
    )?;
    if !line.is_empty() {
        dialect.keep_row_visible(start, out);
    }
    Ok(())
}

/// Appends the `cells`, which are in the dialect `from`.
#[inline(always)]
fn convert_each(cells: CellIter<'_>, from: Dialect, to: Dialect, out: &mut Vec<u8>) -> Result<()> {
    to.push_each(
        cells,
        out,
        #[inline(always)]
        |cell, out| Cell { dialect: from, ..cell }.convert(to, out),
    )
}

/// Whether all cells of such a row are empty.
#[inline(never)]
pub(super) fn has_no_text(scan: &Scan, line: &[u8], offset: usize) -> bool {
    CellIter::of(scan, line, offset).all(|cell| cell.plain_text() == Some(b""))
}

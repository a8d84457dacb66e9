//! One row of scanned text.

use std::ops::Range;

use super::scan::Bitmap;
use super::{Cell, Dialect, Rules, Scan};
use crate::Result;
use crate::cpu::with_bit_instructions;

/// Cells up to here are first looked for in one word, a step for each.
pub(super) const NEAR_COLUMNS: usize = 12;

#[inline(always)]
fn without_lowest(mut bits: u64, mut count: usize) -> u64 {
    // The test of `bits` keeps the compiler from unrolling a loop that seldom runs twice.
    while count > 0 && bits != 0 {
        (bits, count) = (bits & (bits - 1), count - 1);
    }
    bits
}

/// Where some cells are in a row of `len` bytes, given its cell starts from the first of them and from
/// the last; and whether those bits were enough to tell. It takes no branch.
#[inline(always)]
pub(super) fn near_span(from_first: u64, from_last: u64, len: usize) -> (Range<usize>, bool) {
    let after = from_last & from_last.wrapping_sub(1);
    let [first, last, next] =
        [from_first.trailing_zeros(), from_last.trailing_zeros(), after.trailing_zeros()];
    let end = len.min((next as usize).wrapping_sub(1));
    (first as usize..end, (after != 0) & (last as usize <= end))
}

/// One row. Its cells are found when they are asked for.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    scan: &'a Scan,
    /// The row without its line end, and where it starts in the scanned text.
    line: &'a [u8],
    start: usize,
    /// A bit for each offset in the row, and maybe past it, at which a cell starts; of the first 57.
    starts: u64,
    /// Where the scanned text lies in its input.
    base: u64,
    /// How many columns the header promises; 0 without one.
    columns: usize,
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub(super) fn new(scan: &'a Scan, text: &'a [u8], span: Range<usize>, starts: u64) -> Self {
        Self { scan, start: span.start, line: &text[span], starts, base: 0, columns: 0 }
    }

    /// The row within its input.
    #[inline(always)]
    pub(crate) fn placed(self, Rules { base, columns, .. }: Rules) -> Self {
        Self { base, columns, ..self }
    }

    /// The row without the CR of a CRLF.
    #[inline(always)]
    pub(crate) fn without_cr(self) -> Self {
        Self { line: self.line.strip_suffix(b"\r").unwrap_or(self.line), ..self }
    }

    /// Where the row starts in the scanned text.
    #[inline(always)]
    pub(crate) fn offset(&self) -> usize {
        self.start
    }

    /// The whole line as its file spells it, without the line end.
    #[inline(always)]
    pub fn bytes(&self) -> &'a [u8] {
        self.line
    }

    /// How the row's file spells cells.
    #[inline(always)]
    pub fn dialect(&self) -> Dialect {
        self.scan.dialect
    }

    /// A number that grows along the input, whichever worker reads the row.
    #[inline(always)]
    pub fn position(&self) -> u64 {
        self.base + self.start as u64
    }

    /// Whether all cells are empty.
    #[inline(always)]
    pub(crate) fn is_blank(&self) -> bool {
        let separator = self.dialect().separator;
        match self.bytes() {
            [b'"', b'"', ..] => self.has_no_text(),
            [first, ..] if *first == separator => self.has_no_text(),
            [b' ', rest @ ..] if self.columns > 1 => rest.iter().all(|&byte| byte == b' '),
            bytes => bytes.is_empty(),
        }
    }

    #[inline(never)]
    fn has_no_text(self) -> bool {
        self.cells().all(|cell| cell.plain_text() == Some(b""))
    }

    /// Whether it has more cells than its header.
    #[inline(always)]
    pub(crate) fn overhangs(&self) -> bool {
        self.columns > 0 && self.is_wider_than(self.columns)
    }

    /// Rejects the row if it has a filled cell past its header's last column.
    #[cold]
    pub(crate) fn check_overhang(self) -> Result<()> {
        match self.cells().skip(self.columns).find(|cell| !cell.text().is_empty()) {
            Some(cell) => Err(cell.reject(format!(
                "the cell {:?} lies past the header's {} column(s)",
                String::from_utf8_lossy(&cell.raw()[..cell.raw().len().min(60)]),
                self.columns
            ))),
            None => Ok(()),
        }
    }

    /// The number of cells.
    #[inline(always)]
    pub fn width(&self) -> usize {
        let (mut at, mut cells) = (self.start, 1);
        while self.end() - at > Bitmap::WINDOW {
            cells += self.scan.stops.window(at).count_ones();
            at += Bitmap::WINDOW;
        }
        let within = (1 << (self.end() - at)) - 1;
        (cells + (self.scan.stops.window(at) & within).count_ones()) as usize
    }

    /// The cell in `column`, counted from 0. One that the row lacks is empty under a header, and an
    /// error without.
    #[inline(always)]
    pub fn cell(&self, column: usize) -> Result<Cell<'a>> {
        match self.get(column) {
            Some(cell) => Ok(cell),
            None if column < self.columns => Ok(self.cell_of(b"", column)),
            None => Err(self.cell_of(b"", column).reject(self.too_short())),
        }
    }

    /// The cell in `column`, counted from 0, if the row has one.
    #[inline(always)]
    pub fn get(&self, column: usize) -> Option<Cell<'a>> {
        Some(self.cell_of(self.span(column, column)?, column))
    }

    /// The row's cells in order.
    #[inline]
    pub fn cells(&self) -> impl Iterator<Item = Cell<'a>> + use<'a> {
        Cells { row: *self, start: 0, column: 0, window: 0, stops: self.starts >> 1 }
    }

    /// The cells from `first` to `last` with their separators, if the row has them all.
    #[inline(always)]
    pub(crate) fn span(&self, first: usize, last: usize) -> Option<&'a [u8]> {
        if last < NEAR_COLUMNS {
            let from_first = without_lowest(self.starts, first);
            let (span, is_near) =
                near_span(from_first, without_lowest(from_first, last - first), self.line.len());
            if is_near {
                return self.line.get(span);
            }
        }
        self.far_span(first, last)
    }

    fn far_span(self, first: usize, last: usize) -> Option<&'a [u8]> {
        let place = with_bit_instructions(
            #[inline(always)]
            || self.place_of(first, last),
        )?;
        Some(&self.line[place.start - self.start..place.end - self.start])
    }

    /// Where that [span](Self::span) is in the scanned text.
    #[inline(always)]
    pub(super) fn place_of(&self, first: usize, last: usize) -> Option<Range<usize>> {
        let start = self.skip_cells(self.start, first)?;
        Some(start..self.end_from(self.skip_cells(start, last - first)?))
    }

    fn far_width(self) -> usize {
        with_bit_instructions(
            #[inline(always)]
            || self.width(),
        )
    }

    /// Whether it has more than `width` cells.
    #[inline(always)]
    pub(crate) fn is_wider_than(&self, width: usize) -> bool {
        let len = self.line.len();
        if width <= NEAR_COLUMNS && len <= Bitmap::WINDOW {
            without_lowest(self.starts, width).trailing_zeros() as usize <= len
        } else {
            self.far_width() > width
        }
    }

    /// The first `count` cells as `dialect` spells them: the row's own bytes where they serve, or else
    /// built in `scratch`. It must have them, as for [`cell`](Self::cell).
    #[inline(always)]
    pub fn leading<'s>(
        &self,
        count: usize,
        dialect: Dialect,
        scratch: &'s mut Vec<u8>,
    ) -> Result<&'s [u8]>
    where
        'a: 's,
    {
        if count > 0
            && self.reads_as(dialect)
            && let Some(cells) = self.span(0, count - 1)
        {
            return Ok(cells);
        }
        scratch.clear();
        for column in 0..count {
            self.cell(column)?.write(dialect, scratch)?;
            scratch.push(dialect.separator);
        }
        scratch.pop();
        Ok(scratch)
    }

    /// Whether the row's bytes are the same row in `dialect`.
    #[inline(always)]
    pub fn reads_as(&self, dialect: Dialect) -> bool {
        let own = self.dialect();
        own.reads_as(dialect)
            || (own.separator == dialect.separator && !dialect.quoted && !self.scan.has_quotes)
    }

    /// The row as `dialect` spells it: its own bytes where they serve, or else built in `scratch`.
    #[inline(always)]
    pub fn spelled<'s>(&self, dialect: Dialect, scratch: &'s mut Vec<u8>) -> Result<&'s [u8]>
    where
        'a: 's,
    {
        if self.reads_as(dialect) {
            return Ok(self.bytes());
        }
        scratch.clear();
        self.convert(dialect, scratch)?;
        Ok(scratch)
    }

    fn convert(self, dialect: Dialect, line: &mut Vec<u8>) -> Result<()> {
        // MapReduce jobs store whole lines as the one column of an RCFile.
        if self.dialect() == Dialect::CONTAINER && dialect.separator == b'\t' && self.width() == 1 {
            let text = self.cell(0)?.text();
            if !dialect.quoted && !text.contains(&b'\n') {
                line.extend_from_slice(&text);
                return Ok(());
            }
        }
        with_bit_instructions(
            #[inline(always)]
            || -> Result<()> {
                for cell in self.cells() {
                    cell.convert(dialect, line)?;
                    line.push(dialect.separator);
                }
                Ok(())
            },
        )?;
        line.pop();
        if line.is_empty() && dialect.quoted && !self.line.is_empty() {
            Dialect::push_quoted(b"", line);
        }
        Ok(())
    }

    #[inline(always)]
    fn cell_of(&self, raw: &'a [u8], column: usize) -> Cell<'a> {
        self.scan.cell(raw, column)
    }

    #[inline(always)]
    fn end(&self) -> usize {
        self.start + self.line.len()
    }

    #[inline(always)]
    fn end_from(&self, start: usize) -> usize {
        self.scan.stops.next(start).min(self.end())
    }

    /// The start of the cell that lies `count` cells after the one at `at`.
    #[inline(always)]
    fn skip_cells(&self, mut at: usize, mut count: usize) -> Option<usize> {
        while count > 0 && at <= self.end() {
            let stops = self.scan.stops.window(at);
            let in_window = stops.count_ones() as usize;
            if in_window < count {
                (at, count) = (at + Bitmap::WINDOW, count - in_window);
            } else {
                (at, count) =
                    (at + without_lowest(stops, count - 1).trailing_zeros() as usize + 1, 0);
            }
        }

        (at <= self.end()).then_some(at)
    }

    #[cold]
    fn too_short(self) -> String {
        let shown = String::from_utf8_lossy(&self.bytes()[..self.bytes().len().min(60)]);
        let separator = char::from(self.dialect().separator);
        format!(
            "the row {shown:?} ends after column {}; if {separator:?} is not its separator, \
                 name that with -d",
            self.width()
        )
    }
}

struct Cells<'a> {
    row: Row<'a>,
    /// The next cell's offset in the row, and its column.
    start: usize,
    column: usize,
    /// An offset in the row, and the stops in the window from there that have not been passed.
    window: usize,
    stops: u64,
}

impl<'a> Iterator for Cells<'a> {
    type Item = Cell<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Cell<'a>> {
        let Self { row, start, column, .. } = *self;
        let rest = row.line.get(start..)?;
        // The row's end is a stop, so there is one to find.
        while self.stops == 0 {
            self.window += Bitmap::WINDOW;
            self.stops = row.scan.stops.window(row.start + self.window);
        }
        let stop = self.window + self.stops.trailing_zeros() as usize;
        (self.start, self.column, self.stops) =
            (stop + 1, column + 1, self.stops & (self.stops - 1));
        Some(row.cell_of(&rest[..rest.len().min(stop - start)], column))
    }
}

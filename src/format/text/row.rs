//! One row of scanned text.

use std::ops::Range;

use super::bitmap::Bitmap;
use super::cells::{CellIter, convert, has_no_text};
use super::{Cell, Dialect, Rules, Scan, Variant};
use crate::cpu::with_bit_instructions;
use crate::{Error, Result};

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

/// It takes no [`Row`], since a copy of one that was just made waits for each of its fields' stores.
#[inline(never)]
fn far_count(stops: &Bitmap, span: Range<usize>) -> usize {
    with_bit_instructions(
        #[inline(always)]
        || stops.count(span),
    )
}

/// As [`place_of`], out of line like [`far_count`].
#[inline(never)]
fn far_place(stops: &Bitmap, row: Range<usize>, first: usize, last: usize) -> Option<Range<usize>> {
    with_bit_instructions(
        #[inline(always)]
        || place_of(stops, row, first, last),
    )
}

/// Where the cells from `first` to `last` of the `row` are in its text, if it has them all.
#[inline(always)]
pub(super) fn place_of(
    stops: &Bitmap,
    row: Range<usize>,
    first: usize,
    last: usize,
) -> Option<Range<usize>> {
    let start = skip_cells(stops, row.start..row.end, first)?;
    Some(start..stops.next(skip_cells(stops, start..row.end, last - first)?).min(row.end))
}

/// The start of the cell that lies `count` cells after the one that starts the `rest` of a row.
#[inline(always)]
fn skip_cells(stops: &Bitmap, rest: Range<usize>, mut count: usize) -> Option<usize> {
    let mut at = rest.start;
    while count > 0 && at <= rest.end {
        let bits = stops.window(at);
        let in_window = bits.count_ones() as usize;
        if in_window < count {
            (at, count) = (at + Bitmap::WINDOW, count - in_window);
        } else {
            (at, count) = (at + without_lowest(bits, count - 1).trailing_zeros() as usize + 1, 0);
        }
    }
    (at <= rest.end).then_some(at)
}

/// The error for a graph that reads a column which it said that it would not.
#[cold]
fn unread(column: usize) -> Error {
    Error::custom(format!(
        "the graph reads column {column} (counted from 0), which was not decoded because the input's \
         Needs lack it; add it there, or give Needs::default() to read whole rows"
    ))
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

    /// The whole line as its file spells it, without the line end. A columnar file leaves the cells
    /// empty that the input's [`Needs`](crate::Needs) lack.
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
            // That is how a table of one column spells an empty cell.
            b"\"\"" if self.columns == 1 => false,
            [b'"', b'"', ..] => has_no_text(self.scan, self.line, self.start),
            [first, ..] if *first == separator => has_no_text(self.scan, self.line, self.start),
            [b' ' | b'\t', ..] if self.columns > 1 => self.bytes().trim_ascii().is_empty(),
            bytes => bytes.is_empty(),
        }
    }

    /// Whether it is a blank line, or under a header has only empty cells.
    #[inline(always)]
    pub(crate) fn holds_nothing(&self) -> bool {
        if self.columns > 0 { self.is_blank() } else { self.line.is_empty() }
    }

    /// Whether it ends in the separator that ends each row of its file.
    pub(crate) fn is_terminated(&self) -> bool {
        self.dialect().variant.has(Variant::TERMINATED)
            && self.line.ends_with(&[self.dialect().separator])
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
                "the cell {:?} lies past the header's {} column(s){}",
                String::from_utf8_lossy(&cell.raw()[..cell.raw().len().min(60)]),
                self.columns,
                if self.line.contains(&b'\\') {
                    "; give --escaped if backslashes escape separators"
                } else {
                    ""
                }
            ))),
            None => Ok(()),
        }
    }

    /// The number of cells.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.scan.stops.count(self.start..self.end()) + 1
    }

    /// The cell in `column`, counted from 0. One that the row lacks is empty under a header, null under
    /// `--schema`, and otherwise an error.
    #[inline(always)]
    pub fn cell(&self, column: usize) -> Result<Cell<'a>> {
        if self.scan.is_unread(column) {
            return Err(unread(column));
        }
        match self.between_stops(column, column) {
            Some(raw) => Ok(self.cell_of(raw, column)),
            None if column < self.columns => Ok(self.cell_of(b"", column)),
            None if self.scan.rules.as_ref().is_some_and(|rules| column < rules.schema_columns) => {
                Ok(self.cell_of(self.dialect().null(), column))
            }
            None => Err(self.cell_of(b"", column).reject(self.too_short())),
        }
    }

    /// The cell in `column`, counted from 0, if the row has one.
    ///
    /// # Panics
    /// If a columnar file did not decode `column`, because the input's [`Needs`](crate::Needs) lack it.
    #[inline(always)]
    pub fn get(&self, column: usize) -> Option<Cell<'a>> {
        assert!(!self.scan.is_unread(column), "{}", unread(column));
        Some(self.cell_of(self.between_stops(column, column)?, column))
    }

    /// The row's cells in order. It panics where [`get`](Self::get) would.
    #[inline]
    pub fn cells(&self) -> impl Iterator<Item = Cell<'a>> + use<'a> {
        let scan = self.scan;
        self.unchecked_cells().enumerate().map(move |(column, cell)| {
            assert!(!scan.is_unread(column), "{}", unread(column));
            cell
        })
    }

    /// As [`cells`](Self::cells), with the columns that were not read as empty cells.
    #[inline]
    pub(crate) fn unchecked_cells(&self) -> impl Iterator<Item = Cell<'a>> + use<'a> {
        CellIter::of(self.scan, self.line, self.start)
    }

    /// The cells from `first` to `last` with their separators, if the row has them all.
    #[inline(always)]
    pub(crate) fn span(&self, first: usize, last: usize) -> Option<&'a [u8]> {
        let cells = self.between_stops(first, last)?;
        Some(if self.scan.is_plain { cells } else { self.scan.trim(cells, first) })
    }

    #[inline(always)]
    fn between_stops(&self, first: usize, last: usize) -> Option<&'a [u8]> {
        if last < NEAR_COLUMNS {
            let from_first = without_lowest(self.starts, first);
            let (span, is_near) =
                near_span(from_first, without_lowest(from_first, last - first), self.line.len());
            if is_near {
                return self.line.get(span);
            }
        }
        let place = far_place(&self.scan.stops, self.start..self.end(), first, last)?;
        Some(&self.line[place.start - self.start..place.end - self.start])
    }

    /// Whether it has more than `width` cells.
    #[inline(always)]
    pub(crate) fn is_wider_than(&self, width: usize) -> bool {
        let len = self.line.len();
        if width <= NEAR_COLUMNS && len <= Bitmap::WINDOW {
            without_lowest(self.starts, width).trailing_zeros() as usize <= len
        } else {
            far_count(&self.scan.stops, self.start..self.end()) >= width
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
        if (1..=self.scan.first_unread).contains(&count)
            && self.spans_read_as(dialect)
            && let Some(cells) = self.span(0, count - 1)
        {
            return Ok(cells);
        }
        scratch.clear();
        dialect
            .push_each(0..count, scratch, |column, line| self.cell(column)?.write(dialect, line))?;
        Ok(scratch)
    }

    /// Whether the row's bytes are the same row in `dialect`.
    #[inline(always)]
    pub fn reads_as(&self, dialect: Dialect) -> bool {
        self.dialect().variant == dialect.variant
            && self.has_punctuation_of(dialect)
            && !self.scan.is_pruned()
    }

    /// Whether each of its [spans](Self::span) is the same cells in `dialect`.
    #[inline(always)]
    pub(crate) fn spans_read_as(&self, dialect: Dialect) -> bool {
        self.dialect().variant.without(Variant::TERMINATED) == dialect.variant
            && self.has_punctuation_of(dialect)
    }

    #[inline(always)]
    fn has_punctuation_of(&self, dialect: Dialect) -> bool {
        let own = self.dialect();
        own.has_punctuation_of(dialect)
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

    /// Appends the row as `dialect`, which it does not [read as](Self::reads_as), spells it.
    #[inline(always)]
    pub(crate) fn convert(&self, dialect: Dialect, line: &mut Vec<u8>) -> Result<()> {
        if self.scan.is_pruned() {
            return Err(unread(self.scan.first_unread));
        }
        convert(self.scan, (self.line, self.start), dialect, line)
    }

    #[inline(always)]
    fn cell_of(&self, raw: &'a [u8], column: usize) -> Cell<'a> {
        self.scan.cell(raw, column)
    }

    #[inline(always)]
    fn end(&self) -> usize {
        self.start + self.line.len()
    }

    #[cold]
    fn too_short(self) -> String {
        let shown = String::from_utf8_lossy(&self.bytes()[..self.bytes().len().min(60)]);
        let separator = char::from(self.dialect().separator);
        format!(
            "the row {shown:?} ends after column {}; if {separator:?} is not its separator, give \
             --format csv for CSV, -d blank for aligned columns, or -d and the separator",
            self.width()
        )
    }
}

//! Up to [`BATCH`] rows of scanned text, whose cells are found for all of them at once.

use super::cell::Form;
use super::cell_index::CellIndex;
use super::row::{NEAR_COLUMNS, near_span, place_of};
use super::{Cell, Row, Scan};
use crate::batch::{BATCH, Lanes, Places, Subset, all_of, for_each, lanes, members, subset};
use crate::cpu::{with_bit_instructions, with_wide_vectors};

/// So few rows are searched faster one by one than with the whole batch.
const FEW_ROWS: u32 = 6;

/// Each window moves a row on by some cells, so columns past this are searched faster row by row.
const MOST_SKIPPED: usize = 32;

/// How many windows of a batch's rows are searched together.
const MOST_WINDOWS: usize = 12;

#[inline(always)]
fn without_lowest(mut bits: Lanes<u64>, count: usize) -> Lanes<u64> {
    for _ in 0..count {
        bits.iter_mut().for_each(|bits| *bits &= bits.wrapping_sub(1));
    }
    bits
}

/// Neighbouring rows, blank ones too.
pub(crate) struct RowBatch<'a> {
    scan: &'a Scan,
    /// What follows its last complete row is only padding.
    text: &'a [u8],
    rules: Rules,
    len: usize,
    /// The rows without their line ends.
    rows: Places,
    /// Where the row after the last starts.
    next: usize,
    /// Where all cells are, for as long as the text's rows suit that.
    index: Option<CellIndex>,
    /// As a [`Row`] has them, where there is no index.
    cell_starts: Lanes<u64>,
}

/// How the lines of a text are read as rows.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    /// Where the text lies in its input.
    pub base: u64,
    /// How many columns a header promises; 0 without one.
    pub columns: usize,
    /// Whether any row may end in the CR of a CRLF.
    pub has_cr: bool,
}

impl<'a> RowBatch<'a> {
    /// A batch takes no row that starts this far after its first.
    pub const MOST_BYTES: usize = 64 << 10;

    /// A batch of no rows, before the first of the `text` that was scanned.
    pub fn new(scan: &'a Scan, text: &'a [u8], rules: Rules) -> Self {
        let index = scan.is_plain.then(CellIndex::new);
        Self {
            scan,
            text,
            rules,
            len: 0,
            rows: Places::EMPTY,
            next: 0,
            index,
            cell_starts: [0; BATCH],
        }
    }

    /// Moves on to the next rows, if there are any. Returns those of them that must be read as a [`Row`]:
    /// blank ones, those wider than their header, and very long ones.
    #[inline(never)]
    pub fn advance(&mut self) -> Option<Subset> {
        let Self { scan, text, rules, next, .. } = *self;
        if next == scan.whole_len() {
            return None;
        }
        Some(with_wide_vectors(
            #[inline(always)]
            || {
                let mut starts = [next as u32; 1 + 2 * BATCH + 4];
                let (span, out) = (next..next + Self::MOST_BYTES, &mut starts[1..]);
                let has_long_rows = self.bytes() >= self.len.max(1) * 80;
                let listed = if let Some(index) = &mut self.index
                    && let Some(len) =
                        index.fill((scan, text), next, out.first_chunk_mut().expect("it has room"))
                {
                    len
                } else {
                    self.index = None;
                    if has_long_rows {
                        scan.ends.list::<1>(span, out)
                    } else {
                        scan.ends.list::<4>(span, out)
                    }
                };
                self.len = listed.min(BATCH);
                self.next = starts[self.len] as usize;
                let Places { starts: own, lens } = &mut self.rows;
                for at in 0..BATCH {
                    (own[at], lens[at]) = (starts[at], starts[at + 1].wrapping_sub(starts[at] + 1));
                }
                if self.index.is_none() {
                    for (cell_starts, &start) in self.cell_starts[..self.len].iter_mut().zip(&*own)
                    {
                        *cell_starts = scan.cell_starts(start as usize);
                    }
                }
                if rules.has_cr {
                    for (len, &start) in lens[..self.len].iter_mut().zip(&*own) {
                        *len -= u32::from(text[start as usize..][..*len as usize].ends_with(b"\r"));
                    }
                }
                let mut odd = subset(|at| lens[at].wrapping_sub(1) >= Self::MOST_BYTES as u32);
                if rules.columns > 0 {
                    let widths = match &self.index {
                        Some(index) => Some([index.width() as u32; BATCH]),
                        None => scan.stops.count_each(&starts, self.len),
                    };
                    let widths = widths.unwrap_or_else(|| self.widths());
                    let mut suspects = subset(|at| widths[at] as usize > rules.columns);
                    let separator = scan.dialect.separator;
                    // A blank row is empty cells, each in quotes at most, or else only white space.
                    let mut short = self.all();
                    if let Some(width @ 2..) = self.index.as_ref().map(CellIndex::width)
                        && !separator.is_ascii_whitespace()
                    {
                        short &= subset(|at| self.rows.lens[at] as usize <= 3 * width);
                    }
                    for_each(
                        short,
                        #[inline(always)]
                        |at| {
                            // Only a row that opens with one of these can be blank.
                            let first = text[starts[at] as usize];
                            if ((first == separator) | (first <= b'"')) && self.row(at).is_blank() {
                                suspects |= 1 << at;
                            }
                        },
                    );
                    for at in members(suspects & self.all()) {
                        odd |= Subset::from(self.is_blank_or_too_wide(at)) << at;
                    }
                }
                odd & self.all()
            },
        ))
    }

    #[inline(always)]
    fn widths(&self) -> Lanes<u32> {
        lanes(
            #[inline(always)]
            |at| if at < self.len { self.row(at).width() as u32 } else { 0 },
        )
    }

    #[cold]
    fn is_blank_or_too_wide(&self, at: usize) -> bool {
        self.row(at).is_blank() || self.row(at).check_overhang().is_err()
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn all(&self) -> Subset {
        all_of(self.len)
    }

    /// The text that the rows are pieces of.
    #[inline(always)]
    pub fn text(&self) -> &'a [u8] {
        self.text
    }

    #[inline(always)]
    pub fn scan(&self) -> &'a Scan {
        self.scan
    }

    /// The bytes of its lines.
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.next - self.rows.starts[0] as usize
    }

    /// Whether `padding` bytes of the text follow its last row.
    #[inline(always)]
    pub fn is_padded(&self, padding: usize) -> bool {
        self.next + padding <= self.text.len()
    }

    /// The rows that have more than `width` cells.
    #[inline(always)]
    pub fn wider_than(&self, width: usize) -> Subset {
        if let Some(index) = &self.index {
            return if index.width() > width { self.all() } else { 0 };
        }
        with_bit_instructions(
            #[inline(always)]
            || {
                (0..self.len).fold(0, |rows, at| {
                    rows | Subset::from(self.row(at).is_wider_than(width)) << at
                })
            },
        )
    }

    /// Where the rows are in the text.
    #[inline(always)]
    pub fn places(&self) -> &Places {
        &self.rows
    }

    #[inline(always)]
    pub fn row(&self, at: usize) -> Row<'a> {
        let (start, len) = self.rows.get(at);
        let span = start as usize..start as usize + len as usize;
        Row::new(self.scan, self.text, span, self.scan.cell_starts(start as usize))
            .placed(self.rules)
    }

    /// Each row's [position](Row::position).
    #[inline(always)]
    pub fn position(&self, at: usize) -> u64 {
        self.rules.base + u64::from(self.rows.get(at).0)
    }

    /// Finds each row's cell in `column`. Returns the rows that must be read as a [`Row`],
    /// such as those that lack the cell, whose places are empty.
    #[inline(always)]
    pub fn find(&self, column: usize, cells: &mut Places) -> Subset {
        let (lacking, unusual) = self.find_run(column, column, cells);
        // Under a header, a cell that is absent is empty.
        unusual | if column < self.rules.columns { 0 } else { lacking }
    }

    /// Finds each row's cells from `first` to `last`, as one piece. Returns the rows that lack any of them.
    #[inline(always)]
    pub fn find_whole(&self, first: usize, last: usize, cells: &mut Places) -> Subset {
        self.find_run(first, last, cells).0
    }

    /// Returns the rows that lack a cell, and those where a single cell's value is not its bytes.
    #[inline(never)]
    fn find_run(&self, first: usize, last: usize, cells: &mut Places) -> (Subset, Subset) {
        let far = match (&self.index, last) {
            (Some(index), _) if last < index.width() => {
                with_wide_vectors(
                    #[inline(always)]
                    || index.find(first, last, &self.rows, cells),
                );
                return (0, 0);
            }
            (Some(_), _) => {
                (cells.starts, cells.lens) = (self.rows.starts, [0; BATCH]);
                return (self.all(), 0);
            }
            (None, ..NEAR_COLUMNS) => with_wide_vectors(
                #[inline(always)]
                || {
                    let from_first = without_lowest(self.cell_starts, first);
                    let (from_last, mut found) =
                        (without_lowest(from_first, last - first), Places::EMPTY);
                    let far = subset(
                        #[inline(always)]
                        |at| {
                            let (span, is_near) = near_span(
                                from_first[at],
                                from_last[at],
                                self.rows.lens[at] as usize,
                            );
                            found.starts[at] = self.rows.starts[at].wrapping_add(span.start as u32);
                            found.lens[at] = span.end.wrapping_sub(span.start) as u32;
                            !is_near
                        },
                    );
                    *cells = found;
                    far & self.all()
                },
            ),
            _ => {
                *cells = Places::EMPTY;
                self.all()
            }
        };
        let far =
            if far.count_ones() > FEW_ROWS && first < MOST_SKIPPED && last - first < NEAR_COLUMNS {
                with_wide_vectors(
                    #[inline(always)]
                    || self.find_far(first, last, far, cells),
                )
            } else {
                far
            };
        with_bit_instructions(
            #[inline(always)]
            || {
                let mut lacking = 0;
                for at in members(far) {
                    let (start, len) = (self.rows.starts[at] as usize, self.rows.lens[at] as usize);
                    let span = place_of(&self.scan.stops, start..start + len, first, last);
                    lacking |= Subset::from(span.is_none()) << at;
                    cells.set(at, span.unwrap_or(start..start));
                }
                (lacking, if self.scan.is_plain { 0 } else { self.trim(first, last, cells) })
            },
        )
    }

    /// Finds the cells of some `rows` that lie past their first window of bits. All rows move on a window
    /// at a time. Returns those that must be searched one by one.
    #[inline(always)]
    fn find_far(&self, first: usize, last: usize, mut rows: Subset, cells: &mut Places) -> Subset {
        let Places { starts, lens } = &self.rows;
        // Each row's bits are for the cell starts from its offset on, of which so many are to be skipped.
        let (mut bits, mut offsets, mut skips) =
            (self.cell_starts, [0_u32; BATCH], [first as u32; BATCH]);
        for _ in 0..MOST_WINDOWS {
            // The cell that each row moves to: the wanted one, or else the last that starts in its window.
            let steps = lanes(
                #[inline(always)]
                |at| skips[at].min(bits[at].count_ones().saturating_sub(1)),
            );
            let is_last = |at: usize| steps[at] + 1 >= bits[at].count_ones();
            let (mut most, mut from_cell) = (0, bits);
            for (at, &steps) in steps.iter().enumerate() {
                most = most.max(if is_last(at) { 0 } else { steps });
            }
            for step in 0..most {
                for (bits, &steps) in from_cell.iter_mut().zip(&steps) {
                    *bits &= bits.wrapping_sub(u64::from(step < steps));
                }
            }
            for at in 0..BATCH {
                let to_last = 63 - (bits[at] | 1).leading_zeros();
                offsets[at] += if is_last(at) { to_last } else { from_cell[at].trailing_zeros() };
                skips[at] -= steps[at];
            }
            for at in 0..self.len.min(BATCH) {
                bits[at] = self.scan.cell_starts((starts[at] + offsets[at].min(lens[at])) as usize);
            }
            if subset(|at| skips[at] == 0) & rows == 0 {
                continue;
            }
            let from_last = without_lowest(bits, last - first);
            rows &= !subset(
                #[inline(always)]
                |at| {
                    let (span, is_near) =
                        near_span(1, from_last[at], lens[at].saturating_sub(offsets[at]) as usize);
                    let is_found = is_near & (skips[at] == 0) & (offsets[at] <= lens[at]);
                    cells.starts[at] = if is_found {
                        starts[at].wrapping_add(offsets[at])
                    } else {
                        cells.starts[at]
                    };
                    cells.lens[at] = if is_found { span.end as u32 } else { cells.lens[at] };
                    is_found
                },
            );
            if (subset(|at| skips[at] > 0) & rows).count_ones() <= FEW_ROWS {
                break;
            }
        }
        rows
    }

    /// Trims the cells of a text that is not plain. Returns the rows where a single cell's value is
    /// not its bytes.
    #[inline(never)]
    fn trim(&self, first: usize, last: usize, cells: &mut Places) -> Subset {
        let mut unusual = 0;
        for at in 0..self.len {
            let cell = self.cell(cells.get(at), first);
            let start = cell.raw.as_ptr().addr() - self.text.as_ptr().addr();
            cells.set(at, start..start + cell.raw.len());
            unusual |= Subset::from(first == last && cell.form > Form::MayDoubleQuotes) << at;
        }
        unusual
    }

    /// The cell that was [found](Self::find) in `column`.
    #[inline(always)]
    pub fn cell(&self, (start, len): (u32, u32), column: usize) -> Cell<'a> {
        self.scan.cell(&self.text[start as usize..start as usize + len as usize], column)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::text::Dialect;

    #[test]
    fn finds_the_cells_that_one_row_at_a_time_does() {
        let (mut random, mut scan) = (fastrand::Rng::with_seed(3), Scan::default());
        for _ in 0..200 {
            let (width, longest) = (random.usize(1..70), [1, 4, 12, 70][random.usize(..4)]);
            let mut text = Vec::new();
            let (ragged, has_cr) = ([8, 200][random.usize(..2)], random.bool());
            for _ in 0..150 {
                let cells =
                    if random.u8(..ragged) == 0 { random.usize(1..width + 3) } else { width };
                let cells: Vec<_> =
                    (0..cells).map(|_| "x".repeat(random.usize(..=longest))).collect();
                text.extend(cells.join("\t").bytes().chain(has_cr.then_some(b'\r')).chain([b'\n']));
            }
            scan.run(&text, Dialect::TSV).unwrap();
            let mut batch = RowBatch::new(&scan, &text, Rules { base: 0, columns: 0, has_cr });
            let mut rows = scan.rows(&text);
            while batch.advance().is_some() {
                let (first, mut cells) = (random.usize(..width), Places::EMPTY);
                let last = first + random.usize(..3) * random.usize(..8);
                let lacking = batch.find_whole(first, last, &mut cells);
                for at in 0..batch.len() {
                    let (start, len) = cells.get(at);
                    let found =
                        (lacking >> at & 1 == 0).then_some(start as usize..(start + len) as usize);
                    let (start, len) = batch.places().get(at);
                    assert_eq!(batch.row(at).bytes(), rows.next().unwrap().without_cr().bytes());
                    assert_eq!(
                        found,
                        place_of(&scan.stops, start as usize..(start + len) as usize, first, last)
                    );
                }
            }
            assert!(rows.next().is_none());
        }
    }
}

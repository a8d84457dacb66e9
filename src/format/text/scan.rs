//! Finds the rows and cells of a piece of text, 64 bytes at a time.
//!
//! ```text
//! text    a,"b,c"␊dd,e␊
//! stops   0100000100101     where a cell ends
//! ends    0000000100001     where a row ends
//! ```
//!
//! Nothing is done for each cell: a job reads from the bitmaps only the cells that it needs.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::bitmap::{Bitmap, WORD};
use super::cell::Form;
use super::quoting::Quoting;
use super::variant::VariantScan;
use super::{Cell, Dialect, NULL, Row, Variant};

use crate::batch::{BATCH, Lanes};
use crate::cpu::Cpu;

/// The places where a text's cells and rows end.
#[derive(Clone, Debug)]
pub struct Scan {
    pub(super) dialect: Dialect,
    pub(super) stops: Bitmap,
    pub(super) ends: Bitmap,
    /// Whether any cell is quoted.
    pub(super) has_quotes: bool,
    /// Whether any quoted cell holds a doubled quote.
    has_doubled_quotes: bool,
    /// Whether cells are the bytes between stops, with no variant or `--null` to look at.
    pub(super) is_plain: bool,
    pub(super) rules: Option<Arc<CellRules>>,
    /// The first column that [`CellRules::only_columns`] lacks, or `usize::MAX`.
    pub(super) first_unread: usize,
    /// The length of the text's complete rows.
    whole: usize,
}

/// What the user has said of an input's cells.
#[derive(Clone, Debug, Default)]
pub(crate) struct CellRules {
    /// The texts that are null.
    pub nulls: Vec<Vec<u8>>,
    /// The columns of `--schema`. One that a row lacks is null.
    pub schema_columns: usize,
    /// The columns that were read, if the reader left the others empty.
    pub only_columns: Option<Vec<usize>>,
}

/// Text that follows a closing quote, which is how a quote left open usually shows.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error(
    "a quoted cell is not closed where the cell ends; write a quote inside a cell twice, \
     give --escaped if the file writes it as \\\", or read the file without quoting by --format tsv and -d"
)]
pub struct Malformed;

impl From<Malformed> for io::Error {
    fn from(malformed: Malformed) -> Self {
        Self::new(io::ErrorKind::InvalidData, malformed)
    }
}

impl Default for Scan {
    fn default() -> Self {
        let (dialect, stops, ends, has_quotes, has_doubled_quotes, rules) = Default::default();
        Self {
            dialect,
            stops,
            ends,
            has_quotes,
            has_doubled_quotes,
            is_plain: true,
            rules,
            first_unread: usize::MAX,
            whole: 0,
        }
    }
}

impl Scan {
    /// Scans `text`, which begins at the start of a row. After an error, the rows before the
    /// faulty one can still be read.
    pub fn run(&mut self, text: &[u8], dialect: Dialect) -> Result<(), Malformed> {
        (self.dialect, self.has_quotes, self.has_doubled_quotes) = (dialect, false, false);
        (self.is_plain, self.rules) =
            (dialect.variant.without(Variant::TERMINATED).is_plain(), None);
        self.first_unread = usize::MAX;
        self.stops.reset(text.len());
        self.ends.reset(text.len());
        let (words, rest) = text.as_chunks::<WORD>();
        let mut last = [b'\n'; WORD];
        last[..rest.len()].copy_from_slice(rest);

        let outcome = Cpu::best(
            #[inline(always)]
            |cpu| {
                let mut quoting = Quoting::AT_START;
                if self.is_plain {
                    let (blocks, rest) =
                        if dialect.quoted { words.as_chunks() } else { (&[][..], words) };
                    for (first, block) in (0..).step_by(BATCH).zip(blocks) {
                        if !self.has_quotes && !has_quote(block) {
                            self.scan_bare(first, block, cpu);
                            quoting.after_stop =
                                self.stops.window((first + BATCH) * WORD - 1) & 1 == 1;
                        } else if self.scan_quoted(first, block, &mut quoting, cpu).is_none() {
                            self.scan_words(first, block, &mut quoting, None, cpu)?;
                        }
                    }
                    self.scan_words(blocks.len() * BATCH, rest, &mut quoting, None, cpu)?;
                    return self.scan_words(words.len(), &[last], &mut quoting, None, cpu);
                }
                let mut variant = VariantScan::new(text, dialect);
                self.scan_words(0, words, &mut quoting, Some(&mut variant), cpu)?;
                self.scan_words(words.len(), &[last], &mut quoting, Some(&mut variant), cpu)
            },
        );
        self.ends.clear_from(text.len());
        self.whole = self.ends.last().map_or(0, |end| end + 1);
        if dialect.variant.has(Variant::BLANKS) {
            self.ignore_trailing_blanks(text);
        }
        outcome
    }

    /// Makes the cells of the text that was last scanned follow `rules`.
    pub(crate) fn follow(&mut self, rules: Option<&Arc<CellRules>>) {
        self.is_plain &= rules.is_none_or(|rules| rules.nulls.is_empty());
        self.rules = rules.cloned();
        if rules.is_some_and(|rules| rules.only_columns.is_some()) {
            self.first_unread = (0..usize::MAX).find(|&column| self.lacks(column)).unwrap_or(0);
        }
    }

    /// Whether the reader left any column empty.
    #[inline(always)]
    pub(crate) fn is_pruned(&self) -> bool {
        self.first_unread != usize::MAX
    }

    /// Whether the reader left the cells of `column` empty.
    #[inline(always)]
    pub(super) fn is_unread(&self, column: usize) -> bool {
        column >= self.first_unread && self.lacks(column)
    }

    #[inline(never)]
    fn lacks(&self, column: usize) -> bool {
        let read = self.rules.as_ref().and_then(|rules| rules.only_columns.as_ref());
        read.is_some_and(|read| !read.contains(&column))
    }

    fn ignore_trailing_blanks(&mut self, text: &[u8]) {
        let mut start = 0;
        while start < self.whole {
            let end = self.ends.next(start);
            let line = text[start..end].strip_suffix(b"\r").unwrap_or(&text[start..end]);
            let blanks = line.iter().rev().take_while(|byte| is_blank(byte)).count();
            if blanks > 0 {
                self.stops.clear(start + line.len() - blanks);
            }
            start = end + 1;
        }
    }

    /// As [`scan_words`](Self::scan_words), for words outside quotes that have none.
    #[inline(always)]
    fn scan_bare(&mut self, first: usize, words: &[[u8; WORD]], cpu: Cpu) {
        let separator = self.dialect.separator;
        let outputs = self.stops.words_from(first).zip(self.ends.words_from(first));
        for (word, (stops_out, ends_out)) in words.iter().zip(outputs) {
            let ends = cpu.matches(word, b'\n');
            (*stops_out, *ends_out) =
                ((cpu.matches(word, separator) | ends).to_le_bytes(), ends.to_le_bytes());
        }
    }

    /// As [`scan_words`](Self::scan_words), with no branch for each word. `None` if a quote is out of place.
    #[inline(always)]
    fn scan_quoted(
        &mut self,
        first: usize,
        words: &Lanes<[u8; WORD]>,
        quoting: &mut Quoting,
        cpu: Cpu,
    ) -> Option<()> {
        let (mut ends, mut stops, mut quotes, mut any_quotes) =
            ([0; BATCH], [0; BATCH], [0; BATCH], 0);
        for (at, word) in words.iter().enumerate() {
            ends[at] = cpu.matches(word, b'\n');
            stops[at] = cpu.matches(word, self.dialect.separator) | ends[at];
            quotes[at] = cpu.matches(word, b'"');
        }
        quotes.iter().for_each(|quotes| any_quotes |= quotes);
        let mut inside = [0; BATCH];
        if any_quotes != 0 || quoting.inside || quoting.after_close {
            let doubles_quotes;
            (inside, doubles_quotes) = quoting.cover_all(words, &quotes, &stops, cpu)?;
            (self.has_quotes, self.has_doubled_quotes) =
                (true, self.has_doubled_quotes | doubles_quotes);
        }
        quoting.after_stop = stops[BATCH - 1] >> 63 == 1 && !quoting.inside;
        for (bitmap, bits) in [(&mut self.stops, &stops), (&mut self.ends, &ends)] {
            for (out, at) in bitmap.words_from(first).zip(0..BATCH) {
                *out = (bits[at] & !inside[at]).to_le_bytes();
            }
        }
        Some(())
    }

    #[inline(always)]
    fn scan_words(
        &mut self,
        first: usize,
        words: &[[u8; WORD]],
        quoting: &mut Quoting,
        mut variant: Option<&mut VariantScan<'_>>,
        cpu: Cpu,
    ) -> Result<(), Malformed> {
        let Dialect { separator, quoted, .. } = self.dialect;
        let outputs = self.stops.words_from(first).zip(self.ends.words_from(first));
        for (word, (stops_out, ends_out)) in words.iter().zip(outputs) {
            let mut ends = cpu.matches(word, b'\n');
            let mut stops = cpu.matches(word, separator) | ends;
            let (mut outcome, mut escaped, mut boundaries) = (Ok(()), 0, stops);
            if let Some(variant) = &mut variant {
                (escaped, boundaries) = variant.adjust(word, &mut stops, &mut ends, cpu);
            }
            if quoted {
                let quotes = cpu.matches(word, b'"') & !escaped;
                if quotes != 0 || quoting.inside || quoting.after_close {
                    let covered = quoting.cover(word, quotes, boundaries);
                    self.has_quotes = true;
                    self.has_doubled_quotes |= covered.doubles_quotes;
                    stops &= !covered.bits;
                    ends &= !covered.bits;
                    outcome = covered.outcome;
                }
                quoting.after_stop = boundaries >> 63 == 1 && !quoting.inside;
            }
            (*stops_out, *ends_out) = (stops.to_le_bytes(), ends.to_le_bytes());
            outcome?;
        }
        Ok(())
    }

    /// The dialect of the text that was scanned.
    pub(crate) fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Whether any cell is quoted.
    #[inline(always)]
    pub(crate) fn has_quotes(&self) -> bool {
        self.has_quotes
    }

    /// The length of the complete rows: the text up to and with its last line end.
    pub fn whole_len(&self) -> usize {
        self.whole
    }

    /// Whether the LF at `offset` ends a row, and is not part of a cell.
    pub(crate) fn ends_row(&self, offset: usize) -> bool {
        self.ends.window(offset) & 1 == 1
    }

    /// Where each cell ends, for a job that reads all of them. Any offsets past the text mean nothing.
    #[inline(always)]
    pub(crate) fn cell_ends(&self) -> impl Iterator<Item = usize> {
        self.stops.ones()
    }

    /// The complete rows of the `text` that was scanned.
    #[inline]
    pub fn rows<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Row<'a>> {
        self.rows_in(text, 0..self.whole)
    }

    /// As [`rows`](Self::rows), for the whole lines in `span`.
    #[inline]
    pub(crate) fn rows_in<'a>(&'a self, text: &'a [u8], span: Range<usize>) -> ScannedRows<'a> {
        ScannedRows { scan: self, text: &text[..span.end], next: span.start }
    }

    /// A bit for each of the 57 offsets from `start`, where a row starts, at which a cell does.
    #[inline(always)]
    pub(super) fn cell_starts(&self, start: usize) -> u64 {
        self.stops.window(start) << 1 | 1
    }

    /// The cell in `column` that has these `raw` bytes of the text.
    #[inline(always)]
    pub(crate) fn cell<'a>(&self, raw: &'a [u8], column: usize) -> Cell<'a> {
        let form = if self.has_doubled_quotes { Form::MayDoubleQuotes } else { Form::Plain };
        let mut cell = Cell { raw, column: Some(column as u32), dialect: self.dialect, form };
        if !self.is_plain {
            cell.raw = self.trim(raw, column);
            cell.form = self.form_of(cell.raw, form);
        }
        cell
    }

    /// The cells from `column` on that lie between two stops, without the spaces that only divide cells.
    #[cold]
    pub(super) fn trim<'a>(&self, cells: &'a [u8], column: usize) -> &'a [u8] {
        let variant = self.dialect.variant;
        let (mut start, mut end) = (0, cells.len());
        if variant.has(Variant::BLANKS) {
            end -= cells.iter().rev().take_while(|byte| is_blank(byte)).count();
            start = cells[..end].iter().take_while(|byte| is_blank(byte)).count();
        } else if variant.has(Variant::SPACED) && column > 0 {
            start = cells.iter().take_while(|&&byte| byte == b' ').count();
        }
        &cells[start..end]
    }

    #[cold]
    fn form_of(&self, raw: &[u8], usual: Form) -> Form {
        let is_escaped =
            self.dialect.variant.has(Variant::ESCAPED) && raw != NULL && raw.contains(&b'\\');
        let form = if is_escaped { Form::Escaped } else { usual };
        let nulls = self.rules.as_ref().map_or(&[][..], |rules| &rules.nulls);
        let is_listed = |text: &[u8]| nulls.iter().any(|null| null == text);
        let cell = Cell { raw, column: None, dialect: self.dialect, form };
        if !nulls.is_empty() && is_listed(&cell.text()) { Form::Null } else { form }
    }
}

#[inline(always)]
fn has_quote(words: &Lanes<[u8; WORD]>) -> bool {
    let mut least = u8::MAX;
    for &byte in words.as_flattened() {
        least = least.min(byte ^ b'"');
    }
    least == 0
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// The complete rows of a scanned text.
#[derive(Clone)]
pub(crate) struct ScannedRows<'a> {
    scan: &'a Scan,
    text: &'a [u8],
    next: usize,
}

impl<'a> Iterator for ScannedRows<'a> {
    type Item = Row<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Row<'a>> {
        let start = self.next;
        if start >= self.text.len() {
            return None;
        }
        let end = self.scan.ends.next(start);
        self.next = end + 1;
        Some(Row::new(self.scan, self.text, start..end, self.scan.cell_starts(start)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// RFC 4180 a byte at a time: the complete rows' cells, and whether a fault ended the reading.
    fn model(text: &[u8]) -> (Vec<Vec<Vec<u8>>>, bool) {
        let (mut rows, mut row, mut cell) = (vec![], vec![], vec![]);
        let (mut inside, mut closed, mut fresh) = (false, false, true);
        for &byte in text {
            let (was_closed, was_fresh) = (closed, fresh);
            (closed, fresh) = (false, false);
            match byte {
                b'"' if inside => (inside, closed) = (false, true),
                _ if inside => cell.push(byte),
                b'"' if was_closed || was_fresh => {
                    inside = true;
                    cell.extend(was_closed.then_some(b'"'));
                }
                b',' | b'\n' => {
                    fresh = true;
                    row.push(std::mem::take(&mut cell));
                    rows.extend((byte == b'\n').then(|| std::mem::take(&mut row)));
                }
                _ if was_closed => return (rows, true),
                _ => cell.push(byte),
            }
        }
        (rows, false)
    }

    #[test]
    fn agrees_with_a_bytewise_reader() {
        let pieces =
            ["a", "bb", ",", ",", "\n", ",\"x,\n\"\"y\",", ",\"\",", &"w".repeat(70), "z\""];
        let mut random = fastrand::Rng::with_seed(1);
        let mut scan = Scan::default();
        for round in 0..4000 {
            // Long texts are scanned in blocks, unless a quote is in the middle of a bare cell.
            let (most, kinds) = if round % 16 == 0 {
                (2000, pieces.len() - random.usize(..2))
            } else {
                (60, pieces.len())
            };
            let mut text: Vec<u8> = (0..random.usize(..most))
                .flat_map(|_| pieces[random.usize(..kinds)].bytes())
                .collect();
            if random.u8(..4) == 0 {
                text.insert(random.usize(..=text.len()), b'"');
            }
            let faulty = scan.run(&text, Dialect::CSV).is_err();
            let (expected, expected_faulty) = model(&text);
            assert_eq!((scan.rows(&text).count(), faulty), (expected.len(), expected_faulty));
            for (row, cells) in scan.rows(&text).zip(expected) {
                assert_eq!(
                    row.cells().map(|cell| cell.text().into_owned()).collect::<Vec<_>>(),
                    cells
                );
                assert_eq!(row.width(), cells.len());
                for (column, cell) in cells.iter().enumerate() {
                    assert_eq!(*row.cell(column).unwrap().text(), **cell);
                }
                assert!(row.cell(cells.len()).is_err());
            }
        }
    }
}

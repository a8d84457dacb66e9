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

use super::bitmap::{Bitmap, WORD};
use super::{Cell, Dialect, Row};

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
    pub(super) has_escapes: bool,
    /// The length of the text's complete rows.
    whole: usize,
}

/// Text that follows a closing quote, which is how a quote left open usually shows.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error(
    "a quoted cell is not closed where the cell ends; write a quote inside a cell twice, \
     or read the file without quoting by --format tsv and -d"
)]
pub struct Malformed;

impl From<Malformed> for io::Error {
    fn from(malformed: Malformed) -> Self {
        Self::new(io::ErrorKind::InvalidData, malformed)
    }
}

impl Default for Scan {
    fn default() -> Self {
        let (stops, ends) = Default::default();
        Self { dialect: Dialect::TSV, stops, ends, has_quotes: false, has_escapes: false, whole: 0 }
    }
}

impl Scan {
    /// Scans `text`, which begins at the start of a row. After an error, the rows before the
    /// faulty one can still be read.
    pub fn run(&mut self, text: &[u8], dialect: Dialect) -> Result<(), Malformed> {
        (self.dialect, self.has_quotes, self.has_escapes) = (dialect, false, false);
        self.stops.reset(text.len());
        self.ends.reset(text.len());
        let (words, rest) = text.as_chunks::<WORD>();
        let mut last = [b'\n'; WORD];
        last[..rest.len()].copy_from_slice(rest);

        let outcome = Cpu::best(
            #[inline(always)]
            |cpu| {
                let mut quoting = Quoting::AT_START;
                self.scan_words(0, words, &mut quoting, cpu)?;
                self.scan_words(words.len(), &[last], &mut quoting, cpu)
            },
        );
        self.ends.clear_from(text.len());
        self.whole = self.ends.last().map_or(0, |end| end + 1);
        outcome
    }

    #[inline(always)]
    fn scan_words(
        &mut self,
        first: usize,
        words: &[[u8; WORD]],
        quoting: &mut Quoting,
        cpu: Cpu,
    ) -> Result<(), Malformed> {
        let Dialect { separator, quoted, .. } = self.dialect;
        let outputs = self.stops.words_from(first).zip(self.ends.words_from(first));
        for (word, (stops_out, ends_out)) in words.iter().zip(outputs) {
            let mut ends = cpu.matches(word, b'\n');
            let mut stops = cpu.matches(word, separator) | ends;
            let mut outcome = Ok(());
            if quoted {
                let quotes = cpu.matches(word, b'"');
                if quotes != 0 || quoting.inside || quoting.after_close {
                    let covered = quoting.cover(word, quotes, stops);
                    self.has_quotes = true;
                    self.has_escapes |= covered.escapes;
                    stops &= !covered.bits;
                    ends &= !covered.bits;
                    outcome = covered.outcome;
                }
                quoting.after_stop = stops >> 63 == 1;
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

    /// The length of the complete rows: the text up to and with its last line end.
    pub fn whole_len(&self) -> usize {
        self.whole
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
    pub(super) fn cell<'a>(&self, raw: &'a [u8], column: usize) -> Cell<'a> {
        Cell {
            raw,
            column: Some(column as u32),
            dialect: self.dialect,
            may_escape: self.has_escapes,
        }
    }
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

/// What the last byte of one word means for the next word.
#[derive(Clone, Copy)]
struct Quoting {
    inside: bool,
    after_stop: bool,
    after_close: bool,
}

/// The bytes of a word that lie inside quotes. After a fault, all the rest.
struct Covered {
    bits: u64,
    escapes: bool,
    outcome: Result<(), Malformed>,
}

impl Quoting {
    const AT_START: Self = Self { inside: false, after_stop: true, after_close: false };

    /// Takes every quote to open or close a cell, and checks that afterwards.
    #[inline(always)]
    fn cover(&mut self, word: &[u8; WORD], quotes: u64, stops: u64) -> Covered {
        let parity = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, shift| bits ^ (bits << shift));
        let bits = if self.inside { !parity } else { parity };
        let (opens, closes) = (quotes & bits, quotes & !bits);
        let after_close = closes << 1 | u64::from(self.after_close);
        let after_stop = stops << 1 | u64::from(self.after_stop);
        let trailing = after_close & !(stops | quotes);
        if opens & !(after_stop | after_close) != 0
            || (trailing != 0 && trailing & !Cpu::PLAIN.matches(word, b'\r') != 0)
        {
            // A copy goes, so that the usual path keeps the state in registers.
            let covered;
            (*self, covered) = self.cover_bytewise(word, stops);
            return covered;
        }
        (self.inside, self.after_close) = (bits >> 63 == 1, closes >> 63 == 1);
        Covered { bits, escapes: opens & after_close != 0, outcome: Ok(()) }
    }

    /// For words with a quote in the middle of a bare cell (`12" pipe`), or with a fault.
    #[cold]
    fn cover_bytewise(mut self, word: &[u8; WORD], stops: u64) -> (Self, Covered) {
        let mut covered = Covered { bits: 0, escapes: false, outcome: Ok(()) };
        for (at, &byte) in word.iter().enumerate() {
            let (quote, stop) = (byte == b'"', stops >> at & 1 == 1);
            let closes = self.inside && quote;
            if self.inside {
                self.inside = !quote;
            } else if quote && (self.after_stop || self.after_close) {
                self.inside = true;
                covered.escapes |= self.after_close;
            } else if self.after_close && !stop && byte != b'\r' {
                covered.bits |= u64::MAX << at;
                covered.outcome = Err(Malformed);
                break;
            }
            covered.bits |= u64::from(self.inside) << at;
            (self.after_stop, self.after_close) = (stop && !self.inside, closes);
        }
        (self, covered)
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
            ["a", "bb", ",", ",", "\n", ",\"x,\n\"\"y\",", ",\"\",", "z\"", &"w".repeat(70)];
        let mut random = fastrand::Rng::with_seed(1);
        let mut scan = Scan::default();
        for _ in 0..4000 {
            let mut text: Vec<u8> = (0..random.usize(..60))
                .flat_map(|_| pieces[random.usize(..pieces.len())].bytes())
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

//! Neighbouring rows of a typed file, column by column.

use std::ops::Range;

use bytes::Bytes;

use crate::copy::PADDING;
use crate::format::text::{Dialect, NULL};
use crate::key::print;

/// Neighbouring rows of a typed file, which take about as much memory as a chunk of text.
#[derive(Default)]
pub(crate) struct ColumnChunk {
    pub len: usize,
    /// A column that the job does not read, or that is past the end of these, is all nulls.
    pub columns: Vec<ColumnArray>,
    /// For JSON Lines, each row as it was written, without its line end.
    pub lines: Option<TextArray>,
    /// If rows or lines were skipped: for each row, how many stand between the chunk's start and it.
    pub row_numbers: Option<Vec<u32>>,
    /// The rows that could not be read, in order, and why. Their columns are null.
    pub faults: Vec<(usize, String)>,
}

/// One column of a chunk.
#[derive(Clone, Default)]
pub(crate) struct ColumnArray {
    /// The rows that are not null, 64 to a word, unless that is all. A null row's value is harmless.
    pub valid: Option<Vec<u64>>,
    pub values: ArrayValues,
}

/// Only the usual values have a form of their own. A reader prints any other as DuckDB does, such as a
/// decimal past 64 bits, a time with nanoseconds, or a list. That may differ from chunk to chunk.
#[derive(Clone, Default)]
pub(crate) enum ArrayValues {
    #[default]
    Nulls,
    /// The rows that are true, 64 to a word.
    Booleans(Vec<u64>),
    /// Each is `units / 10^scale`, with a scale of at most 18.
    Numbers { units: Vec<i64>, scale: u8 },
    /// A narrower float is here as the nearest to its shortest digits, so that it prints as those.
    Floats(Vec<f64>),
    /// Days since 1970, within [`print::DAYS`].
    Dates(Vec<i64>),
    /// Microseconds since 1970, on such a day.
    Timestamps { micros: Vec<i64>, is_zoned: bool },
    /// Strings, and printed values.
    Texts(TextArray),
    /// Printed numbers or times, which are never empty and need no quotes.
    Digits(TextArray),
}

/// Pieces of one buffer, which may overlap or repeat, as a dictionary's do.
#[derive(Clone, Default)]
pub(crate) struct TextArray {
    /// [`PADDING`] readable bytes follow each piece.
    pub bytes: Bytes,
    pub starts: Vec<u32>,
    pub lens: Vec<u32>,
}

impl TextArray {
    /// The texts that `write` appends for each of `len` rows.
    pub fn build(len: usize, mut write: impl FnMut(usize, &mut Vec<u8>)) -> Self {
        let Ok(texts) = Self::try_build(len, |row, out| {
            write(row, out);
            Ok::<_, std::convert::Infallible>(())
        });
        texts
    }

    /// As [`build`](Self::build), where `write` may fail.
    #[inline]
    pub fn try_build<E>(
        len: usize,
        mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<(), E>,
    ) -> Result<Self, E> {
        let (mut bytes, mut starts, mut lens) =
            (Vec::new(), Vec::with_capacity(len), Vec::with_capacity(len));
        for row in 0..len {
            let start = bytes.len();
            write(row, &mut bytes)?;
            starts.push(start as u32);
            lens.push((bytes.len() - start) as u32);
        }
        bytes.extend_from_slice(&[0; PADDING]);
        Ok(Self { bytes: bytes.into(), starts, lens })
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.starts[row] as usize..][..self.lens[row] as usize]
    }
}

impl ColumnArray {
    /// Of the 64 rows from `64 * word` on, those that are not null.
    #[inline(always)]
    pub fn valid_word(&self, word: usize) -> u64 {
        match (&self.values, &self.valid) {
            (ArrayValues::Nulls, _) => 0,
            (_, valid) => valid.as_ref().map_or(u64::MAX, |valid| valid[word]),
        }
    }

    #[inline(always)]
    pub fn is_valid(&self, row: usize) -> bool {
        self.valid_word(row / 64) >> (row % 64) & 1 == 1
    }

    /// Appends the value of a `row` that is not null.
    #[inline]
    pub fn print(&self, row: usize, out: &mut Vec<u8>) {
        match &self.values {
            ArrayValues::Nulls => {}
            ArrayValues::Booleans(truths) => {
                let is_true = truths[row / 64] >> (row % 64) & 1 == 1;
                out.extend_from_slice(if is_true { b"true" } else { b"false" });
            }
            ArrayValues::Numbers { units, scale } => {
                print::write_decimal(units[row], *scale, b'.', out)
            }
            ArrayValues::Floats(floats) => print::write_float(floats[row], b'.', out),
            ArrayValues::Dates(days) => print::write_time(days[row], None, out),
            ArrayValues::Timestamps { micros, is_zoned } => {
                print::write_timestamp(micros[row], out);
                out.extend_from_slice(if *is_zoned { print::UTC.as_bytes() } else { b"" });
            }
            ArrayValues::Texts(texts) | ArrayValues::Digits(texts) => {
                out.extend_from_slice(texts.get(row))
            }
        }
    }

    /// Appends a `row` as a cell of [`Dialect::CONTAINER`].
    #[inline]
    pub fn push_cell(&self, row: usize, out: &mut Vec<u8>) {
        match &self.values {
            _ if !self.is_valid(row) => out.extend_from_slice(NULL),
            ArrayValues::Texts(texts) => match texts.get(row) {
                text if text != NULL && Dialect::CONTAINER.holds_bare(text) => {
                    crate::copy::append(out, text)
                }
                text => Dialect::push_quoted(text, out),
            },
            _ => self.print(row, out),
        }
    }

    /// Roughly the bytes that some `rows` take, once they are apart from any dictionary.
    #[inline]
    pub fn memory(&self, rows: Range<usize>) -> usize {
        let texts = match &self.values {
            ArrayValues::Nulls => return 0,
            ArrayValues::Texts(texts) | ArrayValues::Digits(texts) => &texts.lens[rows.clone()],
            _ => &[],
        };
        rows.len() * size_of::<u64>() + texts.iter().map(|&len| len as usize).sum::<usize>()
    }
}

impl ColumnChunk {
    #[inline(always)]
    pub fn column(&self, column: usize) -> &ColumnArray {
        static NULLS: ColumnArray = ColumnArray { valid: None, values: ArrayValues::Nulls };
        self.columns.get(column).unwrap_or(&NULLS)
    }

    /// How many rows or lines of the file stand between the chunk's start and `row`.
    pub fn row_number(&self, row: usize) -> u64 {
        self.row_numbers.as_ref().map_or(row as u64, |numbers| numbers[row].into())
    }

    /// Appends `row` in [`Dialect::CONTAINER`], without a line end.
    pub fn push_row(&self, row: usize, out: &mut Vec<u8>) {
        let Ok(()) = Dialect::CONTAINER.push_each(&self.columns, out, |column, out| {
            column.push_cell(row, out);
            Ok::<_, std::convert::Infallible>(())
        });
    }

    /// Roughly the bytes that it takes.
    pub fn memory(&self) -> usize {
        let lines = self.lines.as_ref().map_or(0, |lines| lines.bytes.len());
        lines + self.columns.iter().map(|column| column.memory(0..self.len)).sum::<usize>()
    }
}

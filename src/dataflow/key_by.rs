//! The mapper of a plain sort, which keys a row by a piece of itself, a batch of rows at a time.

use super::keyed::{MapChunk, map_rows};
use super::{Keyed, RowStream};
use crate::batch::{Places, Subset, runs, subset};
use crate::format::text::{Dialect, RowBatch};
use crate::key::{Codes, Field, Integers, KeyType};
use crate::shuffle::{BatchKeys, PADDING};

/// The longest row, and the furthest start and greatest length of a key in it, that a batch takes.
/// Their records have short headers.
const LONGEST_ROW: u32 = 1 << 11;
const LONGEST_KEY: u32 = u8::MAX as u32;

impl<'scope> RowStream<'scope> {
    /// Keys each row by its cell in `column`, counted from 0, with the row in `dialect` as the value.
    /// It is [`key`](Self::key) with the obvious mapper, and faster on text and integers.
    pub fn key_by(self, column: usize, dialect: Dialect) -> Keyed<'scope> {
        self.key_by_piece(Some(column), move || dialect)
    }

    /// As [`key_by`](Self::key_by), with the whole row in `dialect` as the key too.
    pub fn key_by_line(self, dialect: Dialect) -> Keyed<'scope> {
        self.key_by_piece(None, move || dialect)
    }

    pub(super) fn key_by_piece(
        self,
        column: Option<usize>,
        dialect: impl Fn() -> Dialect + 'static,
    ) -> Keyed<'scope> {
        let map: MapChunk = Box::new(move |rows, scan, emitter, mut overflow, reject| {
            let (scan, rules, mut scratch) = (rows.scanned(scan)?, rows.rules(), Vec::new());
            let dialect = dialect();
            let mut map_lines = |lines, emitter: &mut _, overflow: &mut _| {
                map_rows(
                    rows.within(scan, rules, lines),
                    #[inline(always)]
                    |row, out| {
                        let Some(column) = column else {
                            let line = row.spelled(dialect, &mut scratch)?;
                            return out.emit(&[line.into()], line);
                        };
                        // A bad key sets a row aside even if the output could not hold the row.
                        let mut record = out.record();
                        record.cell(row.cell(column)?)?;
                        record.value(row.spelled(dialect, &mut scratch)?)
                    },
                    emitter,
                    overflow,
                    reject,
                )
            };
            let keeps_bytes = scan.rows(&rows.text).next().is_some_and(|row| row.reads_as(dialect));
            let (mut batch, mut keys) = (RowBatch::new(scan, &rows.text, rules), Keys::NONE);
            // The rows before `mapped` have their records.
            let (mut mapped, mut count) = (0, 0);
            while let Some(field) = emitter.batch_field().filter(|_| keeps_bytes)
                && let Some(odd) = batch.advance()
            {
                let (plain, keys) = keys.read(&batch, column, field);
                // Where few rows are plain, the rest of the chunk is likely to be no better.
                if 2 * (plain.count_ones() as usize) < batch.len() {
                    break;
                }
                for run in runs(plain & !odd) {
                    let lines = batch.lines(run.clone());
                    if mapped < lines.start {
                        count += map_lines(mapped..lines.start, emitter, &mut overflow)?;
                    }
                    overflow.make_room(emitter, batch.position(run.start))?;
                    (mapped, count) = (lines.end, count + run.len() as u64);
                    emitter.emit_batch(run, keys, (batch.text(), batch.places()));
                }
            }
            Ok(count + map_lines(mapped..scan.whole_len(), emitter, &mut overflow)?)
        });
        Keyed::new(self, map)
    }
}

/// Room for a batch's keys.
struct Keys {
    cells: Places,
    codes: Codes,
}

impl Keys {
    const NONE: Self = Self { cells: Places::EMPTY, codes: Codes::EMPTY };

    /// The rows whose records can be made here, and their keys.
    #[inline(always)]
    fn read(
        &mut self,
        batch: &RowBatch<'_>,
        column: Option<usize>,
        field: Field,
    ) -> (Subset, BatchKeys<'_>) {
        let (Self { cells, codes }, rows) = (self, batch.places());
        let mut unfit = batch.near_end(rows, PADDING) | subset(|at| rows.lens[at] > LONGEST_ROW);
        match column {
            Some(column) => unfit |= batch.find(column, column, cells) | batch.unquote(cells),
            None => cells.clone_from(rows),
        }
        if field.kind == KeyType::Num {
            let mut integers = Integers::read(batch.text(), cells);
            integers.encode(field.descending, codes);
            return (batch.all() & integers.plain & !unfit, BatchKeys::Encoded(codes));
        }
        unfit |= subset(|at| {
            cells.starts[at].wrapping_sub(rows.starts[at]) | cells.lens[at] > LONGEST_KEY
        });
        (batch.all() & !unfit, BatchKeys::Within(cells))
    }
}

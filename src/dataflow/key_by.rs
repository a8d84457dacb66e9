//! The mapper of a plain sort, which keys a row by one of its cells.

use super::keyed::{MapChunk, map_rows};
use super::{Keyed, RowStream};
use crate::batch::{Places, runs, subset};
use crate::format::text::{Dialect, RowBatch};
use crate::key::{Codes, Integers};
use crate::shuffle::PADDING;

/// A row that is longer than this gains little from a batch.
const SHORT_ROW: u32 = 1 << 10;

impl<'scope> RowStream<'scope> {
    /// Keys each row by its cell in `column`, counted from 0, with the row in `dialect` as the value.
    /// It is [`key`](Self::key) with the obvious mapper, and faster on integers, which it reads a
    /// batch at a time.
    pub fn key_by(self, column: usize, dialect: Dialect) -> Keyed<'scope> {
        let mut scratch = Vec::new();
        let map: MapChunk = Box::new(move |rows, scan, emitter, mut overflow, reject| {
            let (scan, rules) = (rows.scanned(scan)?, rows.rules());
            let keeps_bytes = scan.rows(&rows.text).next().is_some_and(|row| row.reads_as(dialect));
            let (mut batch, mut cells, mut codes) =
                (RowBatch::new(scan, &rows.text, rules), Places::EMPTY, Codes::EMPTY);
            // The rows before `mapped` have their records.
            let (mut mapped, mut count) = (0, 0);
            let mut map_until = |end: usize, mapped: usize, emitter: &mut _, overflow: &mut _| {
                map_rows(
                    rows.within(scan, rules, mapped..end),
                    #[inline(always)]
                    |row, out| out.emit(&[row.cell(column)?], row.spelled(dialect, &mut scratch)?),
                    emitter,
                    overflow,
                    reject,
                )
            };
            while let Some(descending) = emitter.lone_number().filter(|_| keeps_bytes)
                && let Some(odd) = batch.advance()
            {
                let odd = odd | batch.find(column, column, &mut cells) | unfit(&batch);
                let mut integers = Integers::read(batch.text(), &cells);
                integers.encode(descending, &mut codes);
                let plain = integers.plain & !odd & batch.all();
                if plain == 0 {
                    break;
                }
                for run in runs(plain) {
                    let lines = batch.lines(run.clone());
                    if mapped < lines.start {
                        count += map_until(lines.start, mapped, emitter, &mut overflow)?;
                    }
                    overflow.make_room(emitter, batch.position(run.start))?;
                    (mapped, count) = (lines.end, count + run.len() as u64);
                    emitter.emit_batch(run, &codes, (batch.text(), batch.places()));
                }
            }
            Ok(count + map_until(scan.whole_len(), mapped, emitter, &mut overflow)?)
        });
        Keyed::new(self, map)
    }
}

/// The rows that are long, or too near the text's end to be copied at a fixed size.
#[inline(always)]
fn unfit(batch: &RowBatch<'_>) -> u64 {
    let (Places { starts, lens }, end) =
        (batch.places(), batch.text().len().saturating_sub(PADDING) as u32);
    subset(|at| (lens[at] > SHORT_ROW) | (starts[at].wrapping_add(lens[at]) >= end))
}

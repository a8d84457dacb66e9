//! The key cells of a batch's rows, as their file spells them.

use crate::batch::{Places, Subset, members};
use crate::copy;
use crate::format::text::{Dialect, RowBatch};
use crate::shuffle::{PADDING, Padded};

/// Rows whose keys are spelled alike are of one group.
pub(super) struct Spellings {
    pub dialect: Dialect,
    /// The first and last column of each run of neighbouring key columns, and where that is in the rows.
    runs: Vec<((usize, usize), Places)>,
    /// The keys, unless they are one run, and so a piece of the chunk's text, with enough text after it.
    joined: Vec<u8>,
    places: Places,
}

impl Spellings {
    pub fn new(columns: &[usize], dialect: Dialect) -> Self {
        let mut columns = columns.to_vec();
        columns.sort_unstable();
        let runs = columns.chunk_by(|&column, &next| next <= column + 1);
        let runs = runs.map(|run| ((run[0], run[run.len() - 1]), Places::EMPTY)).collect();
        Self { dialect, runs, joined: Vec::new(), places: Places::EMPTY }
    }

    /// The function from a row's place in `rows` to its key. A row without one is `left`.
    #[inline(always)]
    pub fn read<'a, 'r: 'a>(
        &'a mut self,
        rows: &RowBatch<'r>,
        left: &mut Subset,
    ) -> impl Fn(usize) -> Padded<'a> + Copy + use<'a> {
        let (Self { dialect, runs, joined, places }, text) = (self, rows.text());
        for ((first, last), cells) in runs.iter_mut() {
            *left |= rows.find(*first, *last, cells);
        }
        for (_, cells) in runs.iter_mut() {
            members(*left).for_each(|at| cells.set(at, 0..0));
        }
        let (buffer, places) = match &runs[..] {
            [(_, cells)] if rows.near_end(cells, PADDING) == 0 => (text, cells),
            runs => {
                let mut keys = std::mem::take(joined);
                keys.clear();
                for at in 0..rows.len() {
                    let start = keys.len();
                    for (_, cells) in runs {
                        copy::append(&mut keys, rows.cell(cells.get(at), 0).raw());
                        keys.push(dialect.separator);
                    }
                    places.set(at, start..keys.len() - 1);
                }
                keys.extend_from_slice(&[0; PADDING]);
                *joined = keys;
                (&joined[..], &*places)
            }
        };
        #[inline(always)]
        move |at| Padded::at(buffer, places.get(at))
    }
}

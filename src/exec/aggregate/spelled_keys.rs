//! The key cells of a batch's rows, as their file spells them.

use crate::batch::{BATCH, Places, Subset, lanes, members, subset};
use crate::copy;
use crate::expr::Batch;
use crate::shuffle::PADDING;

/// A run that is shorter than this is copied in one step, if the key has few runs.
const STEP: usize = 32;
const MOST_RUNS: usize = 8;

/// Rows whose keys are spelled alike are of one group.
pub(super) struct SpelledKeys {
    /// The first and last column of each run of neighbouring key columns, and where that is in the rows.
    runs: Vec<((usize, usize), Places)>,
    /// The keys, unless they are one run, and so a piece of the chunk's text.
    joined: Vec<u8>,
    places: Places,
}

impl SpelledKeys {
    pub fn new(columns: &[usize]) -> Self {
        let mut columns = columns.to_vec();
        columns.sort_unstable();
        let runs = columns.chunk_by(|&column, &next| next <= column + 1);
        let runs = runs.map(|run| ((run[0], run[run.len() - 1]), Places::EMPTY)).collect();
        Self { runs, joined: Vec::new(), places: Places::EMPTY }
    }

    /// A padded buffer, where the rows' keys are in it, and the rows that have all of their key's cells.
    #[inline(always)]
    pub fn read<'k>(&'k mut self, batch: &'k Batch<'_>) -> (&'k [u8], &'k Places, Subset) {
        let (Self { runs, joined, places }, rows) =
            (self, batch.text().expect("only text is spelled"));
        let lacking = runs.iter_mut().fold(0, |lacking, ((first, last), cells)| {
            lacking | rows.find_whole(*first, *last, cells)
        });
        if let ([(_, cells)], true) = (&runs[..], rows.is_padded(PADDING)) {
            return (rows.text(), cells, !lacking);
        }
        let (wanted, separator) = (batch.live() & !lacking, rows.scan().dialect().separator);
        let mut short = if rows.is_padded(PADDING) && runs.len() <= MOST_RUNS { wanted } else { 0 };
        runs.iter().for_each(|(_, cells)| short &= subset(|at| cells.lens[at] < STEP as u32));
        // Short keys have rooms of one size, which are filled a run at a time.
        let room = runs.len().min(MOST_RUNS) * STEP;
        joined.resize(BATCH * room, 0);
        places.starts = lanes(|at| (at * room) as u32);
        let (text, rooms, mut ends) = (rows.text(), &mut joined[..], places.starts);
        for (_, cells) in &*runs {
            for at in members(short) {
                let ((start, len), end) = (cells.get(at), &mut ends[at % BATCH]);
                let (start, to) = (start as usize, *end as usize);
                let to = &mut rooms[to..to + STEP];
                to.copy_from_slice(&text[start..start + STEP]);
                to[len as usize % STEP] = separator;
                *end += len + 1;
            }
        }
        places.lens = lanes(|at| ends[at] - places.starts[at]);
        for at in members(wanted & !short) {
            let start = joined.len();
            for (start, len) in runs.iter().map(|(_, cells)| cells.get(at)) {
                copy::append(joined, &rows.text()[start as usize..][..len as usize]);
                joined.push(separator);
            }
            places.set(at, start..joined.len());
        }
        joined.extend_from_slice(&[0; PADDING]);
        (joined, places, !lacking)
    }
}

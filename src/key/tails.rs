//! The last bytes of a batch's cells, as words from which numbers are read.

use super::words::word_at;
use crate::batch::{BATCH, Places, Subset, for_each, subset, subset_of};

/// The longest cell that is read from its tail.
pub(super) const LONGEST: usize = 16;

/// Shows `read` each of `rows`: its place, the sixteen bytes that end where its cell does as two words, and
/// the cell's length. Returns the rows for which that is true. Near the text's start, the words are zeros.
#[inline(always)]
pub(super) fn read_tails(
    (text, cells): (&[u8], &Places),
    rows: Subset,
    mut read: impl FnMut(usize, (u64, u64), u64) -> bool,
) -> Subset {
    let tail = |at: usize| {
        let from =
            cells.starts[at].wrapping_add(cells.lens[at]).wrapping_sub(LONGEST as u32) as usize;
        text.get(from..from + LONGEST)
    };
    let (mut fronts, mut backs) = ([0; BATCH], [0; BATCH]);
    // Most columns have no cell over eight bytes, and then half of the work folds away.
    if subset(|at| cells.lens[at] > 8) & rows == 0 {
        for_each(
            rows,
            #[inline(always)]
            |at| backs[at] = tail(at).map_or(0, |bytes| word_at(bytes, 8)),
        );
        return subset_of(
            rows,
            #[inline(always)]
            |at| read(at, (0, backs[at]), cells.lens[at].min(8).into()),
        );
    }
    for_each(
        rows,
        #[inline(always)]
        |at| {
            if let Some(bytes) = tail(at) {
                (fronts[at], backs[at]) = (word_at(bytes, 0), word_at(bytes, 8));
            }
        },
    );
    subset_of(
        rows,
        #[inline(always)]
        |at| read(at, (fronts[at], backs[at]), cells.lens[at].into()),
    )
}

//! Sets of a chunk's rows, as bits, 64 to a word.

use crate::batch::{BATCH, all_of};
use crate::cpu::with_bit_instructions;

/// All of `len` rows.
pub(crate) fn all_rows(len: usize) -> Vec<u64> {
    (0..len).step_by(BATCH).map(|first| all_of((len - first).min(BATCH))).collect()
}

pub(crate) fn count_rows(rows: &[u64]) -> usize {
    with_bit_instructions(
        #[inline(always)]
        || rows.iter().map(|word| word.count_ones() as usize).sum(),
    )
}

/// The numbers of `rows`, in order.
pub(crate) fn row_list(rows: &[u64]) -> Vec<u32> {
    /// This many are written at a time, in the set or not, so that the loop is as long for most words.
    const AT_ONCE: usize = 8;
    let (mut list, mut len) = (vec![0; count_rows(rows) + AT_ONCE], 0);
    with_bit_instructions(
        #[inline(always)]
        || {
            for (first, mut word) in (0..).step_by(BATCH).zip(rows.iter().copied()) {
                let mut next = len;
                len += word.count_ones() as usize;
                while next < len {
                    for row in &mut list[next..next + AT_ONCE] {
                        (*row, word) = (first + word.trailing_zeros(), word & word.wrapping_sub(1));
                    }
                    next += AT_ONCE;
                }
            }
        },
    );
    list.truncate(len);
    list
}

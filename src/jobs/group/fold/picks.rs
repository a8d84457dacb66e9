//! One `min`, `max`, `first` or `last` of all groups.
//!
//! Most rows lose on the first word of their rank. Only the others are spelled out as picks.

use super::Operand;
use crate::batch::{BATCH, Lanes, Subset, all_of, members, subset};
use crate::cpu::{with_bit_instructions, with_wide_vectors};
use crate::format::text::{Dialect, RowBatch};
use crate::jobs::group::pick::Pick;
use crate::jobs::group::state::close_pick;
use crate::memory::prefetch_at;
use crate::shuffle::Found;
use crate::{Result, copy};

/// A group's words are its *bar* and its *place*. The bar is the first word of the best rank, turned
/// so that the lowest is the best. The place is `room << 32 | start` of the best pick in the heap.
pub(super) struct Picks {
    pub column: usize,
    pub first_word: usize,
    /// The operand that ranks rows before their positions do.
    pub rank: Option<usize>,
    pub highest: bool,
    /// How the cells are spelled.
    pub dialect: Dialect,
}

impl Picks {
    pub const FRESH: [u64; 2] = [u64::MAX, 0];

    /// Folds the rows that are not `left`.
    #[inline(never)]
    pub fn fold(
        &self,
        (rows, left): (&RowBatch<'_>, Subset),
        mut groups: Found<'_>,
        operands: &[Operand],
        heap: &mut Vec<u8>,
    ) -> Result<()> {
        let rank = self.rank.map(|rank| &operands[rank]);
        let (winners, tied) = with_wide_vectors(
            #[inline(always)]
            || {
                let (words, may_win_tie) = self.words(rows, rank);
                let (winners, tied) = self.lower_bars(groups.local(), &words);
                (winners & rows.all() & !left, tied & may_win_tie & rows.all() & !left)
            },
        );
        for at in members(winners | tied) {
            prefetch_at(heap, groups.array::<2>(at, self.first_word)[1] as u32 as usize);
        }
        with_bit_instructions(
            #[inline(always)]
            || {
                for at in members(winners | tied) {
                    let (row, start) = (rows.row(at), Pick::open(heap));
                    rank.inspect(|rank| rank.append(at, heap));
                    close_pick(start, (&row, row.cell(self.column)?), self.dialect, heap);
                    let [_, place] = groups.array(at, self.first_word);
                    self.keep(place, winners >> at & 1 == 1, start, heap);
                }
                Ok(())
            },
        )
    }

    /// Each row's word, and the rows that may be better than an earlier one with the same word.
    #[inline(always)]
    fn words(&self, rows: &RowBatch<'_>, rank: Option<&Operand>) -> (Lanes<u64>, Subset) {
        let (turn, mut words) = (u64::from(self.highest).wrapping_neg(), [0; BATCH]);
        let Some(Operand { codes, .. }) = rank else {
            (0..BATCH).for_each(|at| words[at] = rows.position(at) ^ turn);
            return (words, 0);
        };
        let may_win_tie = subset(
            #[inline(always)]
            |at| {
                let (word, len) = (codes.words[at] ^ turn, codes.lens[at]);
                words[at] = if len == 0 { u64::MAX } else { word };
                // A tie on the whole rank goes to the earlier row, unless the last is wanted.
                (len > 0) & (self.highest | (len > 8) | (word == u64::MAX))
            },
        );
        (words, may_win_tie)
    }

    /// Returns the rows that lower their groups' bars for the last time in the batch, and the others
    /// whose `words` are those bars.
    #[inline(always)]
    fn lower_bars(&self, mut groups: Found<'_>, words: &Lanes<u64>) -> (Subset, Subset) {
        let (first_word, mut before) = (self.first_word, [0; BATCH]);
        for at in 0..groups.len.min(BATCH) {
            let [bar] = groups.array(at, first_word);
            (before[at], *bar) = (*bar, words[at].min(*bar));
        }
        let mut rivals = subset(|at| words[at] <= before[at]) & all_of(groups.len);
        for at in members(rivals) {
            rivals ^= Subset::from(*groups.array(at, first_word) != [words[at]]) << at;
        }
        let lower = subset(|at| words[at] < before[at]);
        (rivals & lower, rivals & !lower)
    }

    /// Makes the pick that ends the heap from `start` on the one at `place`, if it `wins` or proves better.
    #[inline(always)]
    fn keep(&self, place: &mut u64, wins: bool, start: usize, heap: &mut Vec<u8>) {
        let (earlier, new) = heap.split_at_mut(start);
        let held = &mut earlier[*place as u32 as usize..][..(*place >> 32) as usize];
        if wins || held.is_empty() || Pick::at(new).beats(new, Pick::at(held), held, self.highest) {
            let Some(held) = held.get_mut(..new.len()) else {
                *place = (new.len() as u64) << 32 | start as u64;
                return;
            };
            held.copy_from_slice(new);
        }
        heap.truncate(start);
    }

    /// Appends the slot of the group that has `words`.
    #[inline(always)]
    pub fn append(&self, words: &[u64], heap: &[u8], out: &mut Vec<u8>) {
        match words[self.first_word + 1] {
            0 => Pick::append_none(out),
            place => {
                let pick = &heap[place as u32 as usize..];
                copy::append(out, &pick[..Pick::at(pick).size]);
            }
        }
    }
}

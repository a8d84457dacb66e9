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
use crate::shuffle::{Found, KeyIndex};
use crate::{Result, copy};

/// A group's words are its *bar* and its *place*. The bar is the first word of the best rank, turned
/// so that the lowest is the best. The place is `room << 32 | start` of the best pick in the heap.
pub(super) struct Picks {
    column: usize,
    first_word: usize,
    /// The operand that ranks rows before their positions do.
    rank: Option<usize>,
    highest: bool,
    /// How the cells are spelled.
    dialect: Dialect,
    /// The last batch's rivals, end to end. They wait here while their places come into cache.
    rivals: Vec<u8>,
    /// Each one's group, and whether it surely wins.
    waiting: Vec<(u32, bool)>,
}

impl Picks {
    pub const FRESH: [u64; 2] = [u64::MAX, 0];

    pub fn new(
        column: usize,
        first_word: usize,
        rank: Option<usize>,
        highest: bool,
        dialect: Dialect,
    ) -> Self {
        Self { column, first_word, rank, highest, dialect, rivals: Vec::new(), waiting: Vec::new() }
    }

    /// Finds the rivals among the rows that are not `left`. They count once they are [kept](Self::keep).
    #[inline(never)]
    pub fn fold(
        &mut self,
        (rows, left): (&RowBatch<'_>, Subset),
        mut groups: Found<'_>,
        operands: &[Operand],
        heap: &[u8],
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
        let Self { column, first_word, dialect, ref mut rivals, ref mut waiting, .. } = *self;
        with_bit_instructions(
            #[inline(always)]
            || {
                for at in members(winners | tied) {
                    let [_, place] = *groups.array(at, first_word);
                    prefetch_at(heap, place as u32 as usize);
                    prefetch_at(heap, (place + (place >> 32)) as u32 as usize);
                    let (row, start) = (rows.row(at), Pick::open(rivals));
                    rank.inspect(|rank| rank.append(at, rivals));
                    close_pick(start, (&row, row.cell(column)?), dialect, rivals);
                    waiting.push((groups.numbers[at], winners >> at & 1 == 1));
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
            // Positions never tie, but the first of all, turned, is the word of a group with no pick.
            return (words, Subset::MAX);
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

    /// Puts the rivals that win in their groups' places.
    #[inline(never)]
    pub fn keep(&mut self, index: &mut KeyIndex, heap: &mut Vec<u8>) {
        let (mut rivals, before) = (&self.rivals[..], heap.len());
        for (number, wins) in self.waiting.drain(..) {
            let rival = rivals.split_off(..Pick::at(rivals).size).expect("it was appended whole");
            let place = &mut index.words_mut(number as usize)[self.first_word + 1];
            let held = &mut heap[*place as u32 as usize..][..(*place >> 32) as usize];
            if !(wins
                || held.is_empty()
                || Pick::at(rival).beats(rival, Pick::at(held), held, self.highest))
            {
                continue;
            }
            if rival.len() <= held.len() {
                copy::overwrite(held, rival);
            } else {
                *place = (rival.len() as u64) << 32 | heap.len() as u64;
                copy::append(heap, rival);
            }
        }
        self.rivals.clear();
        index.charge(heap.len() - before);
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

//! `min`, `max`, `first` and `last`: the value of each group's best row. A state is a [`PickState`].
//!
//! Most rows lose on the first word of their rank. Only the others, the *rivals*, are written out.

use super::accumulator::{Accumulator, GroupedRows, MergedSizes, Ranked};
use super::brief_pick::{self, BriefCell, is_brief};
use super::pick_state::PickState;
use crate::batch::{BATCH, Lanes, Subset, all_of, members, subset};
use crate::cpu::{with_bit_instructions, with_wide_vectors};
use crate::exec::keys::EncodedKeys;
use crate::exec::rows::Encoding;
use crate::expr::{Batch, DataType};
use crate::memory::{prefetch_at, vacate};
use crate::plan::Ties;
use crate::shuffle::{Found, KeyIndex};
use crate::{Result, copy};

/// A group's words are its *place* and its *bar*. The place is `room << 32 | start` of the best state in
/// the heap. The bar is the first word of the best rank, turned so that the lowest is the best.
///
/// Until a group has a state in the heap, its place may be a [brief pick](brief_pick) instead. That has its
/// rank in the bar, and its row's position in the last word.
#[derive(Clone)]
pub(super) struct Picker {
    value: (usize, DataType),
    brief: Option<BriefCell>,
    /// Which of the batch's ranks orders rows before their ties do.
    rank: Option<usize>,
    /// Whether a row is left out if the first field of its rank is null.
    needs_rank: bool,
    /// Whether something else has made sure that each row has the value.
    is_checked: bool,
    pub ties: Ties,
    encoding: Encoding,
    heap: Vec<u8>,
    /// The last batch's rivals, end to end. They wait here while their places come into cache.
    rivals: Vec<u8>,
    /// Each one's group, and whether it surely wins.
    waiting: Vec<(u32, bool)>,
}

impl Picker {
    pub fn new(
        (value, brief): ((usize, DataType), Option<BriefCell>),
        (rank, needs_rank): (Option<usize>, bool),
        ties: Ties,
        is_checked: bool,
        encoding: &Encoding,
    ) -> Self {
        let (heap, rivals, waiting) = Default::default();
        Self {
            value,
            brief,
            rank,
            needs_rank,
            is_checked,
            ties,
            encoding: encoding.clone(),
            heap,
            rivals,
            waiting,
        }
    }

    /// Whether a group's first row wins, since rows come in order. It then needs no bar.
    fn takes_first(&self) -> bool {
        self.rank.is_none() && self.ties == Ties::First
    }

    /// Whether it has a word for the position of a brief pick. That of a plain `last` is its bar.
    fn has_position_word(&self) -> bool {
        self.brief.is_some()
            && (self.ties == Ties::First || (self.ties == Ties::Last && self.rank.is_some()))
    }

    /// What turns the first word of a rank into a bar, and back.
    fn turn(&self) -> u64 {
        u64::from(self.ties == Ties::Last).wrapping_neg()
    }

    /// The rows that take part.
    #[inline(always)]
    fn ranked(&self, ranks: &[EncodedKeys]) -> Subset {
        self.rank.filter(|_| self.needs_rank).map_or(Subset::MAX, |rank| ranks[rank].first_is_valid)
    }

    /// Each row's word, and the rows that may be better than an earlier one with the same word.
    #[inline(always)]
    fn words(&self, input: Ranked<'_, '_>, rows: Subset) -> (Lanes<u64>, Subset) {
        let (turn, mut words) = (self.turn(), [0; BATCH]);
        let codes = self.rank.map(|rank| &input.ranks[rank].codes);
        let mut lens = &[u32::MAX; BATCH];
        match codes {
            Some(codes) => (words, lens) = (codes.words, &codes.lens),
            None if self.ties != Ties::Any => input.batch.positions(&mut words),
            None => {}
        }
        // A tie on the whole rank goes to the earlier row, if that is what is wanted.
        let may_win_tie = match self.ties {
            Ties::First => subset(
                #[inline(always)]
                |at| (lens[at] > 8) | (words[at] == u64::MAX),
            ),
            _ => Subset::MAX,
        };
        for (at, word) in words.iter_mut().enumerate() {
            *word = (*word ^ turn) | (rows >> at & 1).wrapping_sub(1);
        }
        (words, may_win_tie)
    }

    /// Appends the state of the row `at`.
    #[inline(always)]
    fn append(&self, input: Ranked<'_, '_>, at: usize, out: &mut Vec<u8>) {
        let start = PickState::open(out);
        if let Some(rank) = self.rank {
            input.ranks[rank].append(at, out);
        }
        out.extend_from_slice(&input.batch.position(at).to_be_bytes());
        let value = out.len();
        self.encoding.carry_slot(input.batch, self.value, at, out);
        self.close(start, value, out);
    }

    /// Ends the state at `start`, whose cell is at `value`.
    #[inline(always)]
    fn close(&self, start: usize, value: usize, out: &mut Vec<u8>) {
        if self.ties == Ties::Any {
            let hash = rapidhash::v3::rapidhash_v3(&out[value..]);
            out[value - 8..value].copy_from_slice(&hash.to_be_bytes());
        }
        PickState::close(out, start, value);
    }

    /// Appends the state of a group whose `words` hold a brief pick.
    #[inline(always)]
    fn append_brief(&self, words: &[u64], out: &mut Vec<u8>) {
        let (start, last) = (PickState::open(out), words[self.fresh().len() - 1]);
        let rank = (words[1] ^ self.turn()).to_be_bytes();
        copy::append_first(out, rank, brief_pick::rank_len(words[0]));
        out.extend_from_slice(&if self.has_position_word() { last } else { !last }.to_be_bytes());
        let value = out.len();
        self.brief.expect("it has made the pick").append(words[0], &self.encoding, out);
        self.close(start, value, out);
    }

    /// Settles those of the `winners` and the `tied` rows that brief picks suffice for, and returns them.
    #[inline(always)]
    fn keep_brief(
        &self,
        input: Ranked<'_, '_>,
        (winners, tied): (Subset, Subset),
        mut groups: Found<'_>,
        word: usize,
    ) -> Subset {
        if self.brief.is_none() || winners | tied == 0 {
            return 0;
        }
        let lens = self.rank.map_or(&[0; BATCH], |rank| &input.ranks[rank].codes.lens);
        let (values, count) = ((input.batch, self.value.0), self.fresh().len());
        let has_position_word = self.has_position_word();
        let kept = BriefCell::read(
            values,
            winners,
            &self.encoding,
            #[inline(always)]
            |at, cell| {
                let words = groups.words(at, word, count);
                // A group that has room in the heap keeps it.
                let is_kept = (lens[at] <= 8) & ((words[0] == 0) | is_brief(words[0]));
                if is_kept {
                    words[0] = brief_pick::pick(cell, lens[at]);
                    if has_position_word {
                        words[count - 1] = input.batch.position(at);
                    }
                }
                is_kept
            },
        );
        if self.ties != Ties::Any || kept != winners {
            return kept;
        }
        // Where any row will do, one with the same rank and cell changes nothing.
        kept | BriefCell::read(
            values,
            tied,
            &self.encoding,
            #[inline(always)]
            |at, cell| {
                lens[at] <= 8 && *groups.array(at, word) == [brief_pick::pick(cell, lens[at])]
            },
        )
    }
}

/// Returns the rows that lower their groups' bars for the last time in the batch, and the others whose
/// `words` are those bars.
#[inline(always)]
fn lower_bars(mut groups: Found<'_>, bar_word: usize, words: &Lanes<u64>) -> (Subset, Subset) {
    let mut before = [0; BATCH];
    for at in 0..groups.len.min(BATCH) {
        let [bar] = groups.array(at, bar_word);
        (before[at], *bar) = (*bar, words[at].min(*bar));
    }
    let mut rivals = subset(|at| words[at] <= before[at]) & all_of(groups.len);
    for at in members(rivals) {
        rivals ^= Subset::from(*groups.array(at, bar_word) != [words[at]]) << at;
    }
    let lower = subset(|at| words[at] < before[at]);
    (rivals & lower, rivals & !lower)
}

impl Accumulator for Picker {
    fn fresh(&self) -> &'static [u64] {
        let len = 1 + usize::from(!self.takes_first()) + usize::from(self.has_position_word());
        &[0, u64::MAX, 0][..len]
    }

    #[inline(always)]
    fn read(&mut self, batch: &Batch<'_>) {
        if !self.is_checked {
            batch.vector(self.value.0);
        }
    }

    #[inline(never)]
    fn update(
        &mut self,
        input: Ranked<'_, '_>,
        rows: GroupedRows<'_>,
        mut groups: Found<'_>,
        word: usize,
    ) -> usize {
        if self.takes_first() {
            let kept = self.keep_brief(input, (rows.firsts, 0), groups.local(), word);
            let mut heap = std::mem::take(&mut self.heap);
            let before = heap.len();
            for at in members(rows.firsts & !kept) {
                let start = heap.len();
                self.append(input, at, &mut heap);
                *groups.array(at, word) = [((heap.len() - start) as u64) << 32 | start as u64];
            }
            self.heap = heap;
            return self.heap.len() - before;
        }
        let rows = rows.rows & self.ranked(input.ranks);
        let (winners, tied) = with_wide_vectors(
            #[inline(always)]
            || {
                let (words, may_win_tie) = self.words(input, rows);
                let (winners, tied) = lower_bars(groups.local(), word + 1, &words);
                (winners & rows, tied & may_win_tie & rows)
            },
        );
        let (mut rivals, mut waiting) =
            (std::mem::take(&mut self.rivals), std::mem::take(&mut self.waiting));
        with_bit_instructions(
            #[inline(always)]
            || {
                let kept = self.keep_brief(input, (winners, tied), groups.local(), word);
                for at in members((winners | tied) & !kept) {
                    let [place] = *groups.array(at, word);
                    prefetch_at(&self.heap, place as u32 as usize);
                    prefetch_at(&self.heap, (place + (place >> 32)) as u32 as usize);
                    self.append(input, at, &mut rivals);
                    waiting.push((groups.numbers[at], winners >> at & 1 == 1));
                }
            },
        );
        (self.rivals, self.waiting) = (rivals, waiting);
        0
    }

    /// Puts the rivals that win in their groups' places.
    #[inline(never)]
    fn settle(&mut self, table: &mut KeyIndex, word: usize) {
        if self.waiting.is_empty() {
            return;
        }
        let (mut taken_heap, highest) = (std::mem::take(&mut self.heap), self.ties == Ties::Last);
        let (mut rivals, before, heap) = (&self.rivals[..], taken_heap.len(), &mut taken_heap);
        for &(number, wins) in &self.waiting {
            let rival =
                rivals.split_off(..PickState::at(rivals).size).expect("it was appended whole");
            let words = &mut table.words_mut(number as usize)[word..];
            if is_brief(words[0]) {
                let start = heap.len();
                if !wins {
                    self.append_brief(words, heap);
                }
                words[0] = ((heap.len() - start) as u64) << 32 | start as u64;
            }
            let place = &mut words[0];
            let held = &mut heap[*place as u32 as usize..][..(*place >> 32) as usize];
            if !(wins
                || held.is_empty()
                || PickState::at(rival).beats(rival, PickState::at(held), held, highest))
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
        table.charge(heap.len() - before);
        self.heap = taken_heap;
        self.rivals.clear();
        self.waiting.clear();
    }

    #[inline(always)]
    fn state(&mut self, _: u32, words: &[u64], out: &mut Vec<u8>) {
        match words[0] {
            0 => PickState::append_none(out),
            place if is_brief(place) => self.append_brief(words, out),
            place => {
                let state = &self.heap[place as u32 as usize..];
                copy::append(out, &state[..PickState::at(state).size]);
            }
        }
    }

    #[inline(always)]
    fn row_state(&self, input: Ranked<'_, '_>, at: usize, out: &mut Vec<u8>) {
        if self.ranked(input.ranks) >> at & 1 == 1 {
            self.append(input, at, out)
        } else {
            PickState::append_none(out)
        }
    }

    fn reserve(&mut self, bytes: usize) {
        self.heap = crate::memory::with_huge_pages(bytes);
    }

    fn clear(&mut self) {
        // The next groups may divide their memory among the accumulators otherwise.
        vacate(&mut self.heap);
    }

    #[inline(always)]
    fn size(&self, bytes: &[u8]) -> usize {
        PickState::at(bytes).size
    }

    #[inline(always)]
    fn merge(&self, held: &mut [u8], other: &[u8], grown: &mut Vec<u8>) -> MergedSizes {
        let (best, rival) = (PickState::at(held), PickState::at(other));
        let has_grown = rival.beats(other, best, held, self.ties == Ties::Last)
            && !rival.replace(other, best, held);
        if has_grown {
            grown.extend_from_slice(&other[..rival.size]);
        }
        MergedSizes { held: best.size, other: rival.size, has_grown }
    }

    fn set_position(&self, bytes: &mut [u8], position: u64) {
        if self.ties != Ties::Any {
            PickState::at(bytes).set_position(bytes, position);
        }
    }

    #[inline(always)]
    fn finish(&self, bytes: &[u8], encoding: &Encoding, out: &mut Vec<u8>) -> Result<()> {
        encoding
            .push_carried(PickState::at(bytes).cell(bytes).unwrap_or(encoding.dialect.null()), out)
    }
}

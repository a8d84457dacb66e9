//! One count of distinct values. The reducer counts them in key order; this spares it most repeats.

use super::value_bitmaps::ValueBitmaps;
use super::values::{self, ListNumber};
use crate::Emitter;
use crate::batch::{Lanes, Places, Subset, members, subset};
use crate::cpu::with_bit_instructions;
use crate::exec::keys::EncodedKeys;
use crate::shuffle::{KeyIndex, PADDING, Padded};

pub(super) struct DistinctValues {
    number: ListNumber,
    /// Which of the batch's ranks is the value.
    value: usize,
    /// The pairs of a group's number and a value that have been emitted: of few groups and small values, and others.
    small: ValueBitmaps,
    emitted: KeyIndex,
    is_resting: bool,
    /// The batch's pairs, and padding.
    pairs: Vec<u8>,
}

impl DistinctValues {
    pub fn new(number: ListNumber, value: usize, bytes: usize) -> Self {
        Self {
            number,
            value,
            small: ValueBitmaps::new(bytes / 8),
            emitted: KeyIndex::new(bytes - bytes / 8, &[]),
            is_resting: false,
            pairs: Vec::new(),
        }
    }

    pub fn open_chunk(&mut self) {
        self.is_resting = self.emitted.is_resting();
    }

    pub fn close_chunk(&mut self) {
        if !self.is_resting {
            self.emitted.judge(self.emitted.met());
        }
        if self.emitted.is_stale() {
            self.emitted.clear();
        }
    }

    /// Emits the values of `rows` under their `keys`, but for those that it knows to have been emitted.
    /// It can know that of the `grouped` rows, whose numbers are in `groups`.
    #[inline(never)]
    pub fn emit_new(
        &mut self,
        (rows, grouped): (Subset, Subset),
        groups: &Lanes<u32>,
        (keys, ranks): (&EncodedKeys, &[EncodedKeys]),
        out: &mut Emitter,
    ) {
        let values = &ranks[self.value];
        let mut unsent = rows & values.first_is_valid;
        let (noted, repeats) = self.small.note(unsent & grouped, groups, values);
        let others = unsent & grouped & !noted;
        unsent &= !repeats;
        if !self.is_resting && others != 0 {
            unsent &= !with_bit_instructions(
                #[inline(always)]
                || self.repeats(others, groups, values),
            );
        }
        let append = |at, key: &mut Vec<u8>| values.append(at, key);
        values::emit(unsent, (keys, self.number, values), None, append, out);
    }

    /// Those of `rows` whose groups have had their values before.
    #[inline(always)]
    fn repeats(&mut self, rows: Subset, groups: &Lanes<u32>, values: &EncodedKeys) -> Subset {
        let (pairs, mut places) = (&mut self.pairs, Places::EMPTY);
        pairs.clear();
        for (nth, at) in members(rows).enumerate() {
            let start = pairs.len();
            pairs.extend_from_slice(&groups[at].to_le_bytes());
            values.append(at, pairs);
            places.set(nth, start..pairs.len());
        }
        pairs.extend_from_slice(&[0; PADDING]);
        let pair = |nth: usize| Padded::at(pairs, places.get(nth));
        self.emitted.seek(rows.count_ones() as usize, pair);
        let new = self.emitted.settle(pair, |_| Some(0));
        let numbers = self.emitted.found().numbers;
        crate::batch::spread(subset(|nth| numbers[nth] != 0) & !new, rows)
    }

    pub fn clear(&mut self) {
        self.small.clear();
        self.emitted.clear();
    }
}

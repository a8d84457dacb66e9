//! One `distinct` of all groups. The reducer counts the values; this spares it most repeats.

use super::Operand;
use crate::batch::{Lanes, Places, Subset, members, subset};
use crate::format::text::RowBatch;
use crate::jobs::group::aggregation::Number;
use crate::shuffle::{KeyIndex, PADDING, Padded};
use crate::{Emitter, Result};

pub(super) struct Distinct {
    number: Number,
    /// The operands that are a row's group key and its value.
    key: usize,
    value: usize,
    /// The pairs of a group's number and a value that have been emitted.
    emitted: KeyIndex,
    is_resting: bool,
    /// The batch's pairs, and padding.
    pairs: Vec<u8>,
}

impl Distinct {
    pub fn new(number: Number, [key, value]: [usize; 2], bytes: usize) -> Self {
        let emitted = KeyIndex::new(bytes, &[]);
        Self { number, key, value, emitted, is_resting: false, pairs: Vec::new() }
    }

    pub fn open_chunk(&mut self) {
        self.is_resting = self.emitted.is_resting();
    }

    pub fn close_chunk(&mut self) {
        if !self.is_resting {
            self.emitted.judge(self.emitted.met());
        }
        if self.emitted.is_stale() {
            self.clear();
        }
    }

    /// Emits the values of the `rows` that are not `left`, but for those that it knows to have been emitted.
    #[inline(never)]
    pub fn emit_new(
        &mut self,
        (rows, left): (&RowBatch<'_>, Subset),
        groups: &Lanes<u32>,
        operands: &[Operand],
        out: &mut Emitter,
    ) -> Result<()> {
        let (keys, values) = (&operands[self.key], &operands[self.value]);
        let mut unsent = subset(|at| values.codes.lens[at] > 0) & rows.all() & !left;
        if !self.is_resting {
            unsent &= !self.repeats(&groups[..rows.len()], values);
        }
        for at in members(unsent) {
            let mut record = out.record();
            record.encoded_key(
                #[inline(always)]
                |key| {
                    keys.append(at, key);
                    key.extend_from_slice(&self.number.to_be_bytes());
                    values.append(at, key);
                    keys.codes.lens[at] as usize
                },
            );
            record.value(b"")?;
        }
        Ok(())
    }

    /// The rows whose groups have had their values before.
    fn repeats(&mut self, groups: &[u32], values: &Operand) -> Subset {
        let (pairs, mut places) = (&mut self.pairs, Places::EMPTY);
        pairs.clear();
        for (at, group) in groups.iter().enumerate() {
            let start = pairs.len();
            pairs.extend_from_slice(&group.to_le_bytes());
            values.append(at, pairs);
            places.set(at, start..pairs.len());
        }
        pairs.extend_from_slice(&[0; PADDING]);
        let pair = |at: usize| Padded::at(pairs, places.get(at));
        self.emitted.seek(groups.len(), pair);
        let new = self.emitted.settle(pair, |_| Some(0));
        let numbers = self.emitted.found().numbers;
        subset(|at| numbers[at] != 0) & !new
    }

    pub fn clear(&mut self) {
        self.emitted.clear();
    }
}

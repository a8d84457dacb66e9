//! One `distinct` of all groups. The reducer counts the values; this spares it most repeats.

use super::Operand;
use crate::batch::{Lanes, Places, Subset, members, subset};
use crate::format::text::RowBatch;
use crate::jobs::common::KeyColumns;
use crate::jobs::group::aggregation::emit_distinct;
use crate::shuffle::{KeyIndex, PADDING, Padded};
use crate::{Emitter, Result};

pub(super) struct Distinct {
    /// Which `distinct` it is, counted from 1.
    number: i64,
    operand: usize,
    /// The pairs of a group's number and a value that have been emitted.
    emitted: KeyIndex,
    is_resting: bool,
    /// The batch's pairs, and padding.
    pairs: Vec<u8>,
}

impl Distinct {
    pub fn new(number: i64, operand: usize, bytes: usize) -> Self {
        let emitted = KeyIndex::new(bytes, &[]);
        Self { number, operand, emitted, is_resting: false, pairs: Vec::new() }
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
        (groups, operands): (&Lanes<u32>, &[Operand]),
        keys: &KeyColumns,
        out: &mut Emitter,
    ) -> Result<()> {
        let (values, pairs, mut places) = (&operands[self.operand], &mut self.pairs, Places::EMPTY);
        pairs.clear();
        for (at, group) in groups[..rows.len()].iter().enumerate() {
            let start = pairs.len();
            pairs.extend_from_slice(&group.to_le_bytes());
            values.append(at, pairs);
            places.set(at, start..pairs.len());
        }
        pairs.extend_from_slice(&[0; PADDING]);
        let pair = |at: usize| Padded::at(pairs, places.get(at));
        let mut unsent = subset(|at| values.codes.lens[at] > 0) & rows.all() & !left;
        if !self.is_resting {
            self.emitted.seek(rows.len(), pair);
            let new = self.emitted.settle(pair, |_| Some(0));
            let numbers = self.emitted.found().numbers;
            unsent &= new | subset(|at| numbers[at] == 0);
        }
        members(unsent).try_for_each(|at| {
            emit_distinct(
                keys,
                &rows.row(at),
                self.number,
                pair(at).after(size_of::<u32>()).bytes(),
                out,
            )
        })
    }

    pub fn clear(&mut self) {
        self.emitted.clear();
    }
}

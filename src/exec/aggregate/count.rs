//! `count`. A state is a `u64`.

use super::accumulator::{Accumulator, GroupedRows, MergedSizes, Ranked};
use crate::Result;
use crate::batch::{BATCH, Subset, members};
use crate::exec::rows::Encoding;
use crate::expr::{Batch, Values};
use crate::shuffle::Found;

#[derive(Clone)]
pub(super) struct Count {
    /// The slot whose values are counted, unless all rows are.
    slot: Option<usize>,
    /// The batch's rows that count.
    counted: Subset,
}

impl Count {
    pub fn new(slot: Option<usize>) -> Self {
        Self { slot, counted: Subset::MAX }
    }
}

/// The count that `bytes` starts with.
#[inline(always)]
pub(super) fn load(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(bytes[..8].try_into().unwrap())
}

/// Adds the count that `other` starts with to that of `held`.
#[inline(always)]
pub(super) fn add(held: &mut [u8], other: &[u8]) {
    let total = load(held) + load(other);
    held[..8].copy_from_slice(&total.to_le_bytes());
}

impl Accumulator for Count {
    fn fresh(&self) -> &'static [u64] {
        &[0]
    }

    #[inline(always)]
    fn read(&mut self, batch: &Batch<'_>) {
        let Some(vector) = self.slot.map(|slot| batch.vector(slot)) else { return };
        self.counted = vector.valid;
        if let Values::Cells(cells) = &vector.values {
            members(batch.live())
                .for_each(|at| self.counted ^= Subset::from(cells.get(at).is_null()) << at);
        }
    }

    #[inline(always)]
    fn update(
        &mut self,
        _: Ranked<'_, '_>,
        rows: GroupedRows<'_>,
        mut groups: Found<'_>,
        word: usize,
    ) -> usize {
        let counted = rows.rows & self.counted;
        if let Some(by_group) = rows.by_group {
            for own in by_group {
                groups.words(own.trailing_zeros() as usize, word, 1)[0] +=
                    u64::from((own & counted).count_ones());
            }
        } else if counted == Subset::MAX {
            (0..BATCH).for_each(|at| groups.words(at, word, 1)[0] += 1);
        } else {
            members(counted).for_each(|at| groups.words(at, word, 1)[0] += 1);
        }
        0
    }

    #[inline(always)]
    fn state(&mut self, _: u32, words: &[u64], out: &mut Vec<u8>) {
        out.extend_from_slice(&words[0].to_le_bytes());
    }

    #[inline(always)]
    fn row_state(&self, _: Ranked<'_, '_>, at: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(&(self.counted >> at & 1).to_le_bytes());
    }

    #[inline(always)]
    fn size(&self, _: &[u8]) -> usize {
        8
    }

    #[inline(always)]
    fn merge(&self, held: &mut [u8], other: &[u8], _: &mut Vec<u8>) -> MergedSizes {
        add(held, other);
        MergedSizes { held: 8, other: 8, has_grown: false }
    }

    #[inline(always)]
    fn finish(&self, bytes: &[u8], encoding: &Encoding, out: &mut Vec<u8>) -> Result<()> {
        encoding.push_integer(load(bytes) as i64, out)
    }
}

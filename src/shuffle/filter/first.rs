//! Drops records that cannot be among the first few of their group.

use std::cell::Cell;

use super::super::KeyIndex;
use super::super::map_output::{MapOutput, RecordEntry};
use super::ShuffleFilter;
use crate::Result;
use crate::cpu::with_bit_instructions;

/// Remembers for each group how its best records' order keys begin. It holds no record back.
pub(crate) struct FirstRows {
    /// A group's words are `count`, ascending; unused ones are all ones.
    index: KeyIndex,
    count: usize,
}

impl FirstRows {
    /// Past this many for a group, the words would cost more than they save.
    pub const MOST: usize = 32;

    /// `count` is from 1 to [`MOST`](Self::MOST).
    pub fn new(count: usize, bytes: usize) -> Self {
        Self { index: KeyIndex::new(bytes, &vec![u64::MAX; count]), count }
    }
}

/// Puts the record among its group's `best`, and returns whether it may be one of them.
#[inline(always)]
fn may_be_among(best: &mut [u64], entry: RecordEntry, bytes: &[u8]) -> bool {
    let (key, worst) = (entry.record(bytes).padded_key(), best[best.len() - 1]);
    // Where only the input orders a group, the branch spares all work on the key.
    let (mut word, is_exact) = if key.len() == entry.group.1 as usize {
        (0, true)
    } else {
        let order = key.after(entry.group.1 as usize);
        (order.word(), order.len() <= 8 && order.word() != u64::MAX)
    };
    // Of two records with equal keys the earlier is kept, and this one is the later.
    let stays = (word < worst) | ((word == worst) & !is_exact);
    for place in best {
        (*place, word) = (word.min(*place), word.max(*place));
    }
    stays
}

impl ShuffleFilter for FirstRows {
    fn apply(&mut self, map_output: &mut MapOutput) -> Result<()> {
        let Self { index, count } = self;
        if index.is_resting() {
            return Ok(());
        }
        let (bytes, count, mut kept) = (&map_output.bytes[..], *count, 0);
        let records = Cell::from_mut(&mut map_output.records[..]).as_slice_of_cells();
        with_bit_instructions(
            #[inline(always)]
            || {
                index.number_all(
                    records,
                    #[inline(always)]
                    |entry| entry.group(bytes),
                    #[inline(always)]
                    |batch, mut groups| {
                        for (at, entry) in batch.iter().map(Cell::get).enumerate() {
                            let stays = may_be_among(groups.words(at, 0, count), entry, bytes)
                                | (groups.numbers[at] == 0);
                            records[kept].set(entry);
                            kept += usize::from(stays);
                        }
                    },
                );
            },
        );
        index.judge(records.len() - kept);
        map_output.records.truncate(kept);
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.index.is_stale()
    }

    fn drain(&mut self, _map_output: &mut MapOutput, _most: usize) -> bool {
        self.index.clear();
        false
    }
}

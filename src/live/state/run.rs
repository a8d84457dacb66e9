//! Records of one tag in key order, in blocks that can be searched. A block starts with its *marks*, a
//! sparse index of its records.
//!
//! ```text
//! block    marks │ records │ padding
//! mark     a record's group key, past what the block's keys share:40 │ its offset in the records:24
//! ```

use std::cell::Cell;
use std::rc::Rc;

use bytesize::ByteSize;

use super::block_store::{BlockSlot, BlockStore};
use crate::shuffle::{Padded, Record};
use crate::{Error, Result};

pub(super) const MARK: usize = size_of::<u64>();
pub(super) const OFFSET_MASK: u64 = (1 << 24) - 1;

/// How many bytes of each block's last key stay in memory, as the fence that tells a seek which block
/// to read.
pub(super) const FENCE: usize = 64;

/// A key is copied `KEY_COPIES` times on its way to the output. All keys together may take as much
/// memory as `ROWS_FOR_KEYS` of the longest rows.
const KEY_COPIES: usize = 6;
const ROWS_FOR_KEYS: usize = 4;

/// Sorted records that never change. Equal keys are in order of epoch and then of input.
pub(crate) struct SortedRun {
    pub(super) block_store: Rc<BlockStore>,
    pub(super) blocks: Vec<RunBlock>,
    /// The start of each block's last group key, end to end, and padding.
    pub(super) fences: Vec<u8>,
    /// The bytes of its records.
    pub(super) bytes: u64,
    /// The longest key of a record that starts a block, as each long record does.
    pub(super) long_key: usize,
    /// In a multiset, the bytes that readers have had to pass because other runs cancel them.
    pub(super) wasted: Cell<u64>,
}

pub(super) struct RunBlock {
    pub slot: BlockSlot,
    /// Where its records start and end.
    pub start: u32,
    pub end: u32,
    /// How many bytes its group keys share.
    pub depth: u32,
    pub fence_len: u32,
    pub fence_start: usize,
}

impl SortedRun {
    /// The bytes of its records.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The first block, from `first` on, that may hold `key` or a later group.
    #[inline(always)]
    pub(super) fn block_for(&self, first: usize, key: Padded<'_>) -> usize {
        let (later, key) = (&self.blocks[first..], key.first(FENCE));
        let is_before = |block: &RunBlock| {
            Padded::new(&self.fences[block.fence_start..], block.fence_len as usize).precedes(key)
        };
        let mut reach = 1;
        while reach <= later.len() && is_before(&later[reach - 1]) {
            reach *= 2;
        }
        first
            + reach / 2
            + later[reach / 2..(reach - 1).min(later.len())].partition_point(is_before)
    }
}

impl RunBlock {
    /// The offset in the block's `bytes` of the last marked record before `key`, or else of the first
    /// record.
    ///
    /// If `key` is after the first record and lacks the shared prefix, it is after all records, so any
    /// answer is right.
    #[inline(always)]
    pub fn last_mark_before(&self, bytes: &[u8], key: Padded<'_>) -> usize {
        let (start, wanted) = (self.start as usize, mark_of(key, self.depth as usize));
        let marks = bytes[..start].as_chunks::<MARK>().0;
        let word = |mark: &[u8; MARK]| u64::from_ne_bytes(*mark);
        let place = |mark: &[u8; MARK]| start + (word(mark) & OFFSET_MASK) as usize;
        let mut before = marks.partition_point(|mark| word(mark) < wanted);
        let ties = |mark: &[u8; MARK]| word(mark) & !OFFSET_MASK == wanted;
        if marks.get(before).is_some_and(ties) {
            before += marks[before..].partition_point(|mark| {
                ties(mark) && Record::at(bytes, place(mark)).padded_group().precedes(key)
            });
        }
        place(&marks[before.saturating_sub(1)])
    }
}

impl Drop for SortedRun {
    fn drop(&mut self) {
        self.blocks.iter().for_each(|block| self.block_store.release(&block.slot));
    }
}

/// Refuses runs whose long `keys` would not fit in memory. Each run's reader holds one, and the longest
/// is copied.
pub(super) fn check_keys(
    keys: impl Iterator<Item = usize> + Clone,
    row_limit: usize,
) -> Result<()> {
    let longest = keys.clone().max().unwrap_or(0);
    if keys.sum::<usize>() + KEY_COPIES * longest <= ROWS_FOR_KEYS * row_limit {
        return Ok(());
    }
    Err(Error::custom(format!(
        "keys of up to {} are too long for --follow in this much memory; raise --memory, or lower \
         --workers",
        ByteSize(longest as u64)
    )))
}

/// The key's part of a mark.
#[inline(always)]
pub(super) fn mark_of(key: Padded<'_>, depth: usize) -> u64 {
    key.after(depth).word() & !OFFSET_MASK
}

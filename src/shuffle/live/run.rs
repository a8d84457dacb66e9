//! Records of one tag in key order, in blocks that can be searched.
//!
//! ```text
//! block    marks │ records │ padding
//! mark     a record's group key, past what the block's keys share:40 │ its offset in the records:24
//! ```

use std::rc::Rc;

use super::super::record::Padded;
use super::shelf::{Shelf, Slot};

pub(super) const MARK: usize = size_of::<u64>();
pub(super) const OFFSET_MASK: u64 = (1 << 24) - 1;

/// How much of each block's last key stays in memory.
pub(super) const FENCE: usize = 64;

/// Sorted records that never change. Equal keys are in order of epoch and then of input.
pub(crate) struct Run {
    pub(super) shelf: Rc<Shelf>,
    pub(super) blocks: Vec<Block>,
    /// The start of each block's last group key, end to end.
    pub(super) fences: Vec<u8>,
    /// The bytes of its records.
    pub(super) bytes: u64,
}

pub(super) struct Block {
    pub slot: Slot,
    /// Where its records start and end.
    pub start: u32,
    pub end: u32,
    /// How many bytes its group keys share.
    pub depth: u32,
    pub fence_len: u32,
    pub fence_start: usize,
}

impl Run {
    /// The bytes of its records.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Whether `block` is known to hold only group keys before `key`.
    #[inline]
    pub(super) fn is_before(&self, block: &Block, key: Padded<'_>) -> bool {
        &self.fences[block.fence_start..][..block.fence_len as usize] < key.first(FENCE).bytes()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.blocks.iter().for_each(|block| self.shelf.release(&block.slot));
    }
}

/// The key's part of a mark.
#[inline(always)]
pub(super) fn mark_of(key: Padded<'_>, depth: usize) -> u64 {
    key.after(depth).word() & !OFFSET_MASK
}

//! Records in range order behind an index: what is exchanged, held and spilled.
//!
//! ```text
//! offsets (u64, little-endian; one for each range and one more) │ range 0 │ range 1 │ ...
//! ```

use std::ops::Range;

use timely::bytes::arc::{Bytes, BytesMut};

use super::map_output::{MapOutput, RecordEntry};
use super::record::{PADDING, Padded};
use crate::memory::Arena;

pub(super) const OFFSET: usize = size_of::<u64>();

/// The part of a mapper's input that a page's records came from. It keeps equal keys in input order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stretch {
    /// The mapper's number.
    pub mapper: u64,
    pub from: u64,
    pub to: u64,
}

impl Stretch {
    /// Whether nothing can come between this stretch and `next`.
    pub fn adjoins(self, next: Self) -> bool {
        self.mapper == next.mapper && self.to == next.from
    }
}

/// Where a range lies in its page, from the two offsets at the start of `index`.
#[inline]
pub(super) fn extent(index: &[u8]) -> Range<u64> {
    let offsets = index[..2 * OFFSET].as_chunks().0;
    u64::from_le_bytes(offsets[0])..u64::from_le_bytes(offsets[1])
}

/// The records of `range` in a page.
#[inline]
pub(super) fn segment(page: &[u8], range: usize) -> &[u8] {
    let extent = extent(&page[range * OFFSET..]);
    &page[extent.start as usize..extent.end as usize]
}

/// Appends the index of a page whose ranges have `sizes`.
pub(super) fn write_index(sizes: impl ExactSizeIterator<Item = u64>, out: &mut Vec<u8>) {
    let mut offset = ((sizes.len() + 1) * OFFSET) as u64;
    out.extend_from_slice(&offset.to_le_bytes());
    for size in sizes {
        offset += size;
        out.extend_from_slice(&offset.to_le_bytes());
    }
}

/// How many ranges a page says that it has.
pub(crate) fn range_count(page: &[u8]) -> usize {
    let index_len = page.first_chunk().map_or(0, |first| u64::from_le_bytes(*first) as usize);
    (index_len.min(page.len()) / OFFSET).saturating_sub(1)
}

/// Whether a page from another process has an index of `ranges` ranges that lie within it.
pub(super) fn is_sound(page: &[u8], ranges: usize) -> bool {
    let Some(index) = page.get(..(ranges + 1) * OFFSET) else { return false };
    let offsets = index.as_chunks().0.iter().map(|offset| u64::from_le_bytes(*offset));
    [index.len() as u64].into_iter().chain(offsets).chain([page.len() as u64]).is_sorted()
}

/// Sorts a map output's records into numbered slots by counting, and copies them to pages.
#[derive(Default)]
pub(crate) struct Scatter {
    /// For each slot, its bytes, and where its records end in `order`.
    slots: Vec<(u32, u32)>,
    order: Vec<(u32, u32)>,
    index: Vec<u8>,
}

impl Scatter {
    /// Orders the records by `part`, which holds each one's slot, one of `slots`.
    pub fn order(&mut self, records: &[RecordEntry], slots: usize) {
        self.slots.clear();
        self.slots.resize(slots, (0, 0));
        for record in records {
            let (bytes, count) = &mut self.slots[record.part as usize];
            (*bytes, *count) = (*bytes + record.size, *count + 1);
        }
        let mut before = 0;
        for (_, count) in &mut self.slots {
            before += std::mem::replace(count, before);
        }
        self.order.resize(records.len(), (0, 0));
        let (slots, order) = (&mut self.slots[..], &mut self.order[..]);
        for record in records {
            let next = &mut slots[record.part as usize].1;
            order[*next as usize] = (record.start, record.size);
            *next += 1;
        }
    }

    /// The records of `slots`, and the length of their page, whose index is now in `index`.
    fn plan(&mut self, slots: Range<usize>) -> (Range<usize>, usize) {
        let end_of = |slots: usize| self.slots[..slots].last().map_or(0, |slot| slot.1 as usize);
        let records = end_of(slots.start)..end_of(slots.end);
        let sizes = self.slots[slots].iter().map(|slot| u64::from(slot.0));
        self.index.clear();
        write_index(sizes.clone(), &mut self.index);
        (records, self.index.len() + sizes.sum::<u64>() as usize)
    }

    /// As [`page`](Self::page), for `slots` that hold the `long` record. That is not copied: the page is
    /// made around it, in the map output's own `bytes`.
    pub(super) fn page_around(
        &mut self,
        long: RecordEntry,
        mut bytes: Vec<u8>,
        slots: Range<usize>,
    ) -> (Bytes, usize) {
        let (records, _) = self.plan(slots);
        let (mut before, mut after) = (self.index.clone(), Vec::new());
        let mut side = &mut before;
        for &(start, size) in &self.order[records.clone()] {
            if start == long.start {
                side = &mut after;
            } else {
                side.extend_from_slice(&bytes[start as usize..][..size as usize]);
            }
        }
        bytes.truncate(long.start as usize + long.size as usize);
        bytes.splice(..long.start as usize, before);
        bytes.append(&mut after);
        bytes.shrink_to_fit();
        (BytesMut::from(bytes).freeze(), records.len())
    }

    /// The page of `slots`, and how many records it holds.
    pub fn page(
        &mut self,
        map_output: &MapOutput,
        slots: Range<usize>,
        arena: &Arena,
    ) -> (Bytes, usize) {
        let (records, len) = self.plan(slots);
        let records = &self.order[records];
        let bytes = &map_output.bytes[..];
        let mut page = arena.fill(len + PADDING, |page| {
            let mut at = self.index.len();
            page[..at].copy_from_slice(&self.index);
            for &(start, size) in records {
                Padded::within(bytes, start as usize, size as usize).copy_to(page, at);
                at += size as usize;
            }
        });
        (page.extract_to(len), records.len())
    }
}

//! One mapping of huge pages that holds a process's arranged rows.
//!
//! Its size bounds their resident memory however they come and go, which no general allocator
//! promises.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, Mutex, MutexGuard, Once};

use memmap2::{MmapOptions, MmapRaw, UncheckedAdvice};
use timely::bytes::arc::{Bytes, BytesMut};

use super::Buffer;
use crate::{IoContext, Result};

const CACHE_LINE: usize = 64;

/// A small job stays in ordinary pages, so that it does not wait for 2 MiB to be zeroed.
#[cfg(target_os = "linux")]
const SMALL_PAGES: usize = 256 << 10;

/// A worker's own buffers have room for this much at a time. More is a long row.
const USUAL_BYTES: usize = 3 << 20;

/// A chunk of text is a megabyte and the rest of its last row. More than this has a long one.
const USUAL_TEXT: usize = 5 << 18;

/// Some jobs copy a row so often that one of this length counts, even in a chunk of the usual size.
pub(super) const LONG_ROW: usize = 512 << 10;

/// How often a worker may hold a long row: as text, as a record, and in pages that come and go.
const LONG_ROW_COPIES: usize = 4;

/// The further copies of a job that also has the row in its key, joins it or follows it. A worker's own
/// buffers have room for these up to [`USUAL_TEXT`].
const FURTHER_COPIES: usize = 10;

/// With less than this of the arena left for each worker, no freed copy of a long row is kept for reuse.
const LEAN_SHARE: usize = 16 << 20;
const LEAN_BLOCK: usize = 256 << 10;

/// The free bytes that a trim leaves resident, so that small jobs after it take no page faults.
const KEPT_BY_TRIM: usize = 32 << 20;

/// Whether `len` bytes in one piece are more than a worker's own buffers have room for.
pub(crate) fn is_long(len: usize) -> bool {
    len > USUAL_BYTES
}

/// The memory for arranged rows. Clones share it.
#[derive(Clone)]
pub(crate) struct Arena(Arc<ArenaShared>);

struct ArenaShared {
    map: MmapRaw,
    workers: usize,
    state: Mutex<ArenaState>,
    long_row_turn: Mutex<()>,
}

struct ArenaState {
    /// Start to length of the parts of the map that no [`Extent`] owns. No two touch.
    free: BTreeMap<usize, usize>,
    /// The bytes of all extents.
    used: usize,
    /// No new extent ends past this.
    capacity: usize,
    /// Whether a request has not fitted since memory was last freed.
    overflowed: bool,
    /// The longest row for whose copies capacity has been reserved.
    long_row: usize,
}

impl Arena {
    /// Reserves addresses; memory becomes resident as it is first used.
    pub fn new(capacity: usize, workers: usize) -> Result<Self> {
        let map = MmapOptions::new().len(capacity.max(1)).no_reserve_swap().map_anon();
        let map = map.cannot(|| format!("reserve {capacity} bytes; lower --memory"))?;
        #[cfg(target_os = "linux")]
        if capacity > SMALL_PAGES {
            // Only advice: a kernel without huge pages refuses it, and is merely slower.
            let _ =
                map.advise_range(memmap2::Advice::HugePage, SMALL_PAGES, capacity - SMALL_PAGES);
        }
        let free = BTreeMap::from([(0, capacity)]);
        let state =
            Mutex::new(ArenaState { free, used: 0, capacity, overflowed: false, long_row: 0 });
        Ok(Self(Arc::new(ArenaShared {
            map: map.into(),
            workers,
            state,
            long_row_turn: Mutex::default(),
        })))
    }

    /// `len` bytes that `fill` writes. What does not fit goes to the heap, and the arena is then
    /// [over its limit](Self::should_spill) until somebody spills.
    pub fn fill(&self, len: usize, fill: impl FnOnce(&mut [u8])) -> Bytes {
        self.make_way_for(len);
        let Some(mut extent) = self.allocate(len) else {
            let mut buffer = Buffer::reused();
            buffer.resize(len, 0);
            fill(&mut buffer);
            return buffer.freeze();
        };
        fill(&mut extent);
        BytesMut::from(extent).freeze()
    }

    /// As [`fill`](Self::fill), but `None` if the bytes do not fit.
    pub fn try_fill(&self, len: usize, fill: impl FnOnce(&mut [u8])) -> Option<Bytes> {
        let mut extent = self.allocate(len)?;
        fill(&mut extent);
        Some(BytesMut::from(extent).freeze())
    }

    /// Takes the lowest place that fits, so that pages are touched only when all before are in use.
    fn allocate(&self, len: usize) -> Option<Extent> {
        let size = rounded(len);
        let mut state = self.0.state.lock().unwrap();
        let place =
            state.free.iter().map(|(&start, &room)| (start, room)).find(|&(_, room)| room >= size);
        let Some((start, room)) = place.filter(|(start, _)| start + size <= state.capacity) else {
            state.overflowed = true;
            return None;
        };
        state.free.remove(&start);
        if room > size {
            state.free.insert(start + size, room - size);
        }
        state.used += size;
        Some(Extent { arena: Arc::clone(&self.0), start, len })
    }

    /// Whether `bytes` lie in the arena.
    pub fn holds(&self, bytes: &[u8]) -> bool {
        bytes.as_ptr().addr().wrapping_sub(self.0.map.as_ptr().addr()) < self.0.map.len()
    }

    /// Whether it is time to spill.
    pub fn should_spill(&self) -> bool {
        self.should_spill_with(0)
    }

    /// Whether it would be time to spill with `more` bytes in use.
    pub fn should_spill_with(&self, more: usize) -> bool {
        let state = self.0.state.lock().unwrap();
        state.overflowed || state.used + more > state.capacity - state.capacity / 8
    }

    /// The most bytes that it will hold.
    pub fn capacity(&self) -> usize {
        self.0.state.lock().unwrap().capacity
    }

    /// Gives up `bytes` of the capacity to another use, but keeps enough to spill in runs. Memory past
    /// the new capacity goes back to the system as it becomes free. Returns what it has given up.
    pub fn reserve(&self, bytes: usize) -> usize {
        let mut state = self.0.state.lock().unwrap();
        let least = (self.0.map.len() / 8).min(16 << 20);
        let given = bytes.min(state.capacity.saturating_sub(least));
        state.capacity -= given;
        for (&start, &room) in &state.free {
            self.0.release(start.max(state.capacity)..start + room, &state);
        }
        given
    }

    /// Takes back `bytes` that it has [given up](Self::reserve).
    pub fn take_back(&self, bytes: usize) {
        self.0.state.lock().unwrap().capacity += bytes;
    }

    /// Reserves, for the rest of the job, what the workers need to handle `len` bytes in one piece.
    /// Returns whether that is more than usual.
    pub fn make_way_for(&self, len: usize) -> bool {
        if is_long(len) {
            self.reserve_for_copies(len);
        }
        is_long(len)
    }

    /// As [`make_way_for`](Self::make_way_for), for a chunk of text, which is usually smaller than a page.
    pub fn make_way_for_text(&self, len: usize) -> bool {
        if len > USUAL_TEXT {
            self.reserve_for_copies(len);
        }
        len > USUAL_TEXT
    }

    /// Makes way for the first or last of `lines` if it is long. One of a megabyte can be no other.
    pub fn make_way_for_lines(&self, lines: &[u8]) {
        let Some(tail) = lines.len().checked_sub(LONG_ROW + 1) else { return };
        let is_one_line = |text: &[u8]| memchr::memchr(b'\n', &text[..LONG_ROW]).is_none();
        if is_one_line(lines) || is_one_line(&lines[tail..]) {
            self.reserve_for_copies(USUAL_TEXT);
        }
    }

    #[cold]
    fn reserve_for_copies(&self, len: usize) {
        let mut state = self.0.state.lock().unwrap();
        let copies =
            |len: usize| len * LONG_ROW_COPIES + len.saturating_sub(USUAL_TEXT) * FURTHER_COPIES;
        let more = copies(len).saturating_sub(copies(state.long_row));
        state.long_row = state.long_row.max(len);
        drop(state);
        if more > 0 {
            self.reserve(more * self.0.workers);
            let is_lean = self.is_short() || self.is_lean();
            let (spares, block) = if is_lean { (2, LEAN_BLOCK) } else { (usize::MAX, 2 << 20) };
            Buffer::drop_spares(spares);
            super::heap::stop_keeping_blocks_of(block);
        }
    }

    /// For a job that goes on after it has freed its buffers. Where memory is lean, they go back to the
    /// system from the start: holes that they left in the heap would fill with later long rows.
    pub fn expect_rounds(&self) {
        static ONCE: Once = Once::new();
        if self.is_lean() {
            ONCE.call_once(|| super::heap::stop_keeping_blocks_of(LEAN_BLOCK));
        }
    }

    fn is_lean(&self) -> bool {
        self.capacity() < LEAN_SHARE * self.0.workers
    }

    /// Whether long rows have left it too small to reserve what every worker would need for one.
    pub fn is_short(&self) -> bool {
        let state = self.0.state.lock().unwrap();
        state.long_row > 0 && state.capacity <= self.0.map.len() / 8
    }

    /// If it [is short](Self::is_short), makes the caller the only worker that copies a long row. The
    /// caller must not wait for another worker meanwhile.
    pub fn turn_for_long_rows(&self) -> Option<MutexGuard<'_, ()>> {
        self.is_short().then(|| self.0.long_row_turn.lock().unwrap())
    }

    /// Returns most of the free memory to the system.
    pub fn trim(&self) {
        let (state, mut to_keep) = (self.0.state.lock().unwrap(), KEPT_BY_TRIM);
        for (&start, &room) in &state.free {
            let kept = room.min(to_keep);
            self.0.release(start + kept..start + room, &state);
            to_keep -= kept;
        }
    }
}

impl ArenaShared {
    /// Returns the whole pages of `free`, which no extent owns in `_locked`, to the system.
    fn release(&self, free: Range<usize>, _locked: &ArenaState) {
        let page = rustix::param::page_size();
        let (start, end) = (free.start.next_multiple_of(page), free.end / page * page);
        if start < end {
            // SAFETY: nothing borrows these bytes, and nothing can come to while the state is locked.
            // If the kernel refuses, they merely stay resident.
            let _ = unsafe {
                self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, start, end - start)
            };
        }
    }
}

fn rounded(len: usize) -> usize {
    len.max(1).next_multiple_of(CACHE_LINE)
}

/// A part of the map with one owner.
struct Extent {
    arena: Arc<ArenaShared>,
    start: usize,
    len: usize,
}

impl Deref for Extent {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        // SAFETY: the extent lies within the map, which it keeps alive and which is initialised
        // memory. It left the free list when it was made, so no other extent overlaps it.
        unsafe { std::slice::from_raw_parts(self.arena.map.as_ptr().add(self.start), self.len) }
    }
}

impl DerefMut for Extent {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and `&mut self` makes this the only borrow.
        unsafe {
            std::slice::from_raw_parts_mut(self.arena.map.as_mut_ptr().add(self.start), self.len)
        }
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        let mut state = self.arena.state.lock().unwrap();
        let (mut start, mut size) = (self.start, rounded(self.len));
        (state.used, state.overflowed) = (state.used - size, false);
        size += state.free.remove(&(start + size)).unwrap_or(0);
        if let Some((&before, &room)) = state.free.range(..start).next_back()
            && before + room == start
        {
            (start, size) = (before, size + room);
        }
        state.free.insert(start, size);
        if self.start + self.len > state.capacity {
            self.arena.release(start.max(state.capacity)..start + size, &state);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extents_never_overlap_and_all_come_back() {
        let arena = Arena::new(1 << 16, 1).unwrap();
        let mut random = fastrand::Rng::with_seed(2);
        let mut held: Vec<(u8, Bytes)> = Vec::new();
        for mark in (0..=255).cycle().take(3000) {
            held.push((mark, arena.fill(random.usize(..5000), |bytes| bytes.fill(mark))));
            // Pages that go back to the system must not take a neighbour's bytes along.
            if mark == 200 {
                arena.reserve(1000);
            }
            while held.len() > random.usize(1..60) {
                let (mark, bytes) = held.swap_remove(random.usize(..held.len()));
                assert!(bytes.iter().all(|&byte| byte == mark));
            }
        }
        held.clear();
        let all = arena.capacity() / CACHE_LINE * CACHE_LINE;
        assert!(arena.holds(&arena.fill(all, |_| ())));
        assert!(!arena.holds(&arena.fill(all + 1, |_| ())));
        assert!(arena.should_spill());
        arena.reserve(usize::MAX);
        assert_eq!(arena.capacity(), 1 << 13);
    }
}

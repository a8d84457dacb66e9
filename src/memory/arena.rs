//! One mapping of huge pages that holds a process's arranged rows.
//!
//! Its size bounds their resident memory however they come and go, which no general allocator
//! promises.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use memmap2::{MmapOptions, MmapRaw};
use timely::bytes::arc::{Bytes, BytesMut};

use super::Buffer;
use crate::{IoContext, Result};

const CACHE_LINE: usize = 64;

/// A small job stays in ordinary pages, so that it does not wait for 2 MiB to be zeroed.
const SMALL_PAGES: usize = 256 << 10;

/// The memory for arranged rows. Clones share it.
#[derive(Clone)]
pub(crate) struct Arena(Arc<Shared>);

struct Shared {
    map: MmapRaw,
    state: Mutex<State>,
}

struct State {
    /// Start to length of the parts of the map that no [`Extent`] owns. No two touch.
    free: BTreeMap<usize, usize>,
    /// The bytes of all extents.
    used: usize,
    /// No new extent ends past this.
    capacity: usize,
    /// Whether a request has not fitted since memory was last freed.
    overflowed: bool,
}

impl Arena {
    /// Reserves addresses; memory becomes resident as it is first used.
    pub fn new(capacity: usize) -> Result<Self> {
        let map = MmapOptions::new().len(capacity.max(1)).no_reserve_swap().map_anon();
        let map = map.cannot(|| format!("reserve {capacity} bytes; lower --memory"))?;
        #[cfg(target_os = "linux")]
        if capacity > SMALL_PAGES {
            // Only advice: a kernel without huge pages refuses it, and is merely slower.
            let _ =
                map.advise_range(memmap2::Advice::HugePage, SMALL_PAGES, capacity - SMALL_PAGES);
        }
        let free = BTreeMap::from([(0, capacity)]);
        let state = Mutex::new(State { free, used: 0, capacity, overflowed: false });
        Ok(Self(Arc::new(Shared { map: map.into(), state })))
    }

    /// `len` bytes that `fill` writes. What does not fit goes to the heap, and the arena is then
    /// [tight](Self::is_tight) until somebody spills.
    pub fn fill(&self, len: usize, fill: impl FnOnce(&mut [u8])) -> Bytes {
        let Some(mut extent) = self.allocate(len) else {
            let mut buffer = Buffer::reused();
            buffer.resize(len, 0);
            fill(&mut buffer);
            return buffer.freeze();
        };
        fill(&mut extent);
        BytesMut::from(extent).freeze()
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
    pub fn is_tight(&self) -> bool {
        let state = self.0.state.lock().unwrap();
        state.overflowed || state.used > state.capacity - state.capacity / 8
    }

    /// The most bytes that it will hold.
    pub fn capacity(&self) -> usize {
        self.0.state.lock().unwrap().capacity
    }

    /// Gives up `bytes` of the capacity to another use. To count, this comes before they are touched.
    pub fn cede(&self, bytes: usize) {
        let mut state = self.0.state.lock().unwrap();
        state.capacity = state.capacity.saturating_sub(bytes);
    }
}

fn rounded(len: usize) -> usize {
    len.max(1).next_multiple_of(CACHE_LINE)
}

/// A part of the map with one owner.
struct Extent {
    arena: Arc<Shared>,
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
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extents_never_overlap_and_all_come_back() {
        let arena = Arena::new(1 << 16).unwrap();
        let mut random = fastrand::Rng::with_seed(2);
        let mut held: Vec<(u8, Bytes)> = Vec::new();
        for mark in (0..=255).cycle().take(3000) {
            held.push((mark, arena.fill(random.usize(..5000), |bytes| bytes.fill(mark))));
            while held.len() > random.usize(1..60) {
                let (mark, bytes) = held.swap_remove(random.usize(..held.len()));
                assert!(bytes.iter().all(|&byte| byte == mark));
            }
        }
        held.clear();
        assert!(arena.holds(&arena.fill(1 << 16, |_| ())));
        assert!(!arena.holds(&arena.fill((1 << 16) + 1, |_| ())));
        assert!(arena.is_tight());
    }
}

//! Byte vectors that are used again, because fresh pages cost more than filling them does.

use std::ops::{Deref, DerefMut};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Smaller vectors are the allocator's to reuse; larger ones held an unusual row.
const KEPT_CAPACITY: std::ops::RangeInclusive<usize> = 64 << 10..=3 << 19;

/// As many as a worker has in use at once: a chunk, and the pieces that it has sent.
const SPARES_FOR_WORKER: usize = 4;

static SPARE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());
static MOST_SPARES: AtomicUsize = AtomicUsize::new(0);

/// A vector that goes back to the process's spares when it is dropped.
#[derive(Clone, Debug, Default)]
pub(crate) struct Buffer(Vec<u8>);

impl Buffer {
    /// Lets the process keep enough spares for `workers`.
    pub fn keep_spares_for(workers: usize) {
        MOST_SPARES.fetch_max(workers * SPARES_FOR_WORKER, Relaxed);
    }

    /// Frees the spares, and keeps no more than `most` from now on.
    pub fn drop_spares(most: usize) {
        MOST_SPARES.fetch_min(most, Relaxed);
        SPARE.lock().unwrap().clear();
    }

    /// An empty buffer, with the capacity of an earlier one if there is any.
    pub fn reused() -> Self {
        Self(SPARE.lock().unwrap().pop().unwrap_or_default())
    }

    /// The bytes, as timely shares them.
    pub fn freeze(self) -> timely::bytes::arc::Bytes {
        struct Slice(Buffer);
        impl Deref for Slice {
            type Target = [u8];
            fn deref(&self) -> &[u8] {
                &self.0
            }
        }
        impl DerefMut for Slice {
            fn deref_mut(&mut self) -> &mut [u8] {
                &mut self.0
            }
        }
        // Send credit counts lengths, so a few bytes must not keep a large vector from being used again.
        let buffer = if self.len() < self.capacity() / 4 { self.clone() } else { self };
        timely::bytes::arc::BytesMut::from(Slice(buffer)).freeze()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if KEPT_CAPACITY.contains(&self.0.capacity()) {
            let mut spare = SPARE.lock().unwrap();
            if spare.len() < MOST_SPARES.load(Relaxed) {
                self.0.clear();
                spare.push(std::mem::take(&mut self.0));
            }
        }
    }
}

impl Deref for Buffer {
    type Target = Vec<u8>;
    #[inline(always)]
    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }
}

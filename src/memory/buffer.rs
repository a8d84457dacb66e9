//! Byte vectors that are used again, because fresh pages cost more than filling them does.

use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

/// Smaller vectors are the allocator's to reuse; larger ones held an unusual row.
const KEPT_CAPACITY: std::ops::RangeInclusive<usize> = 64 << 10..=3 << 19;

/// Never more than were once in use together.
static SPARE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// A vector that goes back to the process's spares when it is dropped.
#[derive(Clone, Debug, Default)]
pub(crate) struct Buffer(Vec<u8>);

impl Buffer {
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
        timely::bytes::arc::BytesMut::from(Slice(self)).freeze()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if KEPT_CAPACITY.contains(&self.0.capacity()) {
            self.0.clear();
            SPARE.lock().unwrap().push(std::mem::take(&mut self.0));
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

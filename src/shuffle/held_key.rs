//! A key that is kept to compare later ones with.

use super::record::{PADDING, Padded};

/// A copy of a key, which outlives its buffer.
pub(crate) struct HeldKey {
    /// The key, and at least [`PADDING`] arbitrary bytes.
    room: Vec<u8>,
    len: usize,
}

impl HeldKey {
    pub fn new() -> Self {
        Self { room: vec![0; PADDING], len: 0 }
    }

    /// Writes no zeros after the key, as a load across two fresh stores would stall.
    #[inline(always)]
    pub fn set(&mut self, key: Padded<'_>) {
        self.len = key.len();
        if self.room.len() < self.len + PADDING {
            self.room.resize(self.len + PADDING, 0);
        }
        key.copy_to(&mut self.room, 0);
    }

    /// Frees what longer keys have made it take.
    pub fn shrink(&mut self) {
        self.room.truncate(self.len + PADDING);
        self.room.shrink_to_fit();
    }

    #[inline(always)]
    pub fn get(&self) -> Padded<'_> {
        Padded::new(&self.room, self.len)
    }
}

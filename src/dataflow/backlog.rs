//! The rows that a user's reducer writes for one group, while they cannot be sent on.
//!
//! Sending a chunk pauses the sender until the output wants the next. A reducer that was paused while
//! it held a lock could block the very worker that it waits for. So its chunks wait here, on disk if
//! there are many, and are sent once the reducer has returned.

use crate::Result;
use crate::memory::Buffer;
use crate::shuffle::Spool;

/// Chunks of rows, in order.
pub(super) struct Backlog {
    /// A usual group completes at most one chunk, which is kept without a copy.
    first: Option<Buffer>,
    later: Spool,
    /// The first failure to spill, which the reducer's calls have no way to return.
    spilling: Result<()>,
}

impl Backlog {
    pub fn new(spool: Spool) -> Self {
        Self { first: None, later: spool, spilling: Ok(()) }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    pub fn push(&mut self, chunk: Buffer) {
        if self.is_empty() {
            self.first = Some(chunk);
        } else if self.spilling.is_ok() {
            self.spilling = self.later.push(&chunk);
        }
    }

    /// Gives `send` all chunks.
    #[cold]
    pub fn drain(&mut self, send: &mut dyn FnMut(Buffer)) -> Result<()> {
        std::mem::replace(&mut self.spilling, Ok(()))?;
        self.first.take().into_iter().for_each(&mut *send);
        self.later.for_each(|text| {
            let mut chunk = Buffer::reused();
            chunk.extend_from_slice(text);
            send(chunk);
            Ok(())
        })?;
        self.later.clear();
        Ok(())
    }
}

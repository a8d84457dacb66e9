//! Gathers small pages into fewer messages.
//!
//! A chunk makes a page for each worker of the job, so pages shrink as workers are added. The workers of a
//! process therefore pool their small pages by receiver, and whoever finds enough for one sends them.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::block::ShuffleBlock;
use crate::memory::Budget;

/// Pages take this fraction of a worker's send credit while they wait.
const CREDIT_SHARE: usize = 8;

/// The unsent pages of one mapper, from all workers of a process.
pub(super) struct Outbox {
    /// The size at which a message is sent. It depends on the number of processes, and not of workers.
    message_bytes: usize,
    state: Mutex<Messages>,
}

struct Messages {
    /// For each receiver, the size of its pages so far, and those.
    filling: Vec<(usize, Vec<ShuffleBlock>)>,
    full: VecDeque<ShuffleBlock>,
}

impl Outbox {
    pub fn new(budget: Budget, processes: usize) -> Self {
        let filling = vec![Default::default(); budget.workers * processes];
        Self {
            message_bytes: budget.window / CREDIT_SHARE / processes,
            state: Mutex::new(Messages { filling, full: VecDeque::new() }),
        }
    }

    /// Takes the small ones of `pages`, and returns the messages that the caller must send now. A large page
    /// takes its receiver's small ones along, since a gap between pages would cut a spilled run short.
    pub fn add(&self, pages: Vec<ShuffleBlock>) -> Vec<ShuffleBlock> {
        let (Messages { filling, full }, mut now) = (&mut *self.state.lock().unwrap(), Vec::new());
        for page in pages {
            let (bytes, waiting) = &mut filling[page.receiver];
            *bytes += page.weight();
            let is_large = page.weight() >= self.message_bytes / 2;
            if !is_large && *bytes < self.message_bytes {
                waiting.push(page);
                continue;
            }
            let message = ShuffleBlock { further: std::mem::take(waiting), ..page };
            *bytes = 0;
            if is_large { now.push(message) } else { full.push_back(message) }
        }
        now
    }

    /// A message that is full or, with `flushes`, any.
    pub fn take(&self, flushes: bool) -> Option<ShuffleBlock> {
        let Messages { filling, full } = &mut *self.state.lock().unwrap();
        if !flushes || !full.is_empty() {
            return full.pop_front();
        }
        let mut further = std::mem::take(filling.iter_mut().find(|own| !own.1.is_empty())?).1;
        further.pop().map(|last| ShuffleBlock { further, ..last })
    }
}

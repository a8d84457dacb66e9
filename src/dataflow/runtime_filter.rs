//! Lets one mapper's keys filter another's records, across all workers and processes.
//!
//! Each process fills one filter. The last of its workers to finish sends that to the first worker of
//! every process, which merges them and then lets its siblings start on the filtered input.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};

use super::Graph;
use super::flow::Mailbox;
use super::graph::WorkerContext;
use crate::shuffle::Bloom;

const WORDS_IN_A_MESSAGE: usize = 16 << 10;

#[derive(Serialize, Deserialize)]
enum FilterMessage {
    /// Some of a process's filter, from this word on.
    Words(usize, Vec<u64>),
    /// A process has sent all of its filter.
    Sent,
    Ready,
}

/// One worker's part in sharing a filter.
pub(super) struct RuntimeFilter {
    context: Rc<WorkerContext>,
    /// The process's filter, and how many of its workers are still filling it.
    shared: Arc<(Bloom, AtomicUsize)>,
    mailbox: Mailbox<FilterMessage>,
    processes_heard: Cell<usize>,
    is_ready: Cell<bool>,
}

impl RuntimeFilter {
    /// The size of a filter for `keys`, if there is room for one that is worth having.
    pub fn size(graph: &Graph<'_>, keys: u64) -> Option<usize> {
        let process = &graph.context.process;
        let (ideal, taken) = (Bloom::bytes_for(keys), &graph.context.bloom_bytes);
        let room = (graph.context.process_context.arena_bytes / 6 / process.cluster.count())
            .saturating_sub(taken.get());
        (ideal / 3 <= room && room > 0)
            .then_some(ideal.min(room))
            .inspect(|bytes| taken.set(taken.get() + bytes))
    }

    /// A filter of `bytes`, whose readiness wakes `operator`.
    pub fn new(graph: &Graph<'_>, operator: Rc<[usize]>, bytes: usize) -> Rc<Self> {
        let (context, process) = (graph.context.clone(), &graph.context.process);
        let shared = context.shared(|| {
            context.process_context.reserve(bytes * process.cluster.count());
            (Bloom::new(bytes), AtomicUsize::new(process.budget.workers))
        });
        let mailbox = Mailbox::new(graph.scope, operator);
        Rc::new(Self {
            context,
            shared,
            mailbox,
            processes_heard: Cell::new(0),
            is_ready: Cell::new(false),
        })
    }

    pub fn bloom(&self) -> &Bloom {
        &self.shared.0
    }

    /// Notes that this worker has added all of its keys.
    pub fn filled(&self) {
        if self.shared.1.fetch_sub(1, Ordering::AcqRel) > 1 {
            return;
        }
        let process = &self.context.process;
        for other in 0..process.cluster.count() {
            let first_worker = other * process.budget.workers;
            let pieces = self
                .bloom()
                .words()
                .chunks(WORDS_IN_A_MESSAGE)
                .filter(|_| other != process.cluster.index());
            for (nth, words) in pieces.enumerate() {
                let words = words.iter().map(|word| word.load(Ordering::Relaxed)).collect();
                self.mailbox
                    .send(first_worker, FilterMessage::Words(nth * WORDS_IN_A_MESSAGE, words));
            }
            self.mailbox.send(first_worker, FilterMessage::Sent);
        }
    }

    /// Whether the filter has the keys of all workers.
    pub fn is_ready(&self) -> bool {
        let WorkerContext { process, index, .. } = &*self.context;
        while let Some(message) = self.mailbox.receive() {
            match message {
                FilterMessage::Words(first, words) => {
                    for (own, word) in self.bloom().words()[first..].iter().zip(words) {
                        own.fetch_or(word, Ordering::Relaxed);
                    }
                }
                FilterMessage::Sent => {
                    self.processes_heard.set(self.processes_heard.get() + 1);
                    if self.processes_heard.get() == process.cluster.count() {
                        (*index..index + process.budget.workers)
                            .for_each(|worker| self.mailbox.send(worker, FilterMessage::Ready));
                    }
                }
                FilterMessage::Ready => self.is_ready.set(true),
            }
        }
        self.is_ready.get()
    }
}

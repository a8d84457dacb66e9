//! Back-pressure, which timely's unbounded channels leave to us.
//!
//! Within a worker, a producer makes one chunk and waits at its [`Demand`] until that is taken. Across
//! an exchange, a sender stops while its [`SendCredit`] of unacknowledged bytes is full.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use timely::communication::{Pull, Push};
use timely::dataflow::Scope;
use timely::scheduling::Activator;
use timely::{Bincode, ExchangeData};

use super::Epoch;
use super::graph::WorkerContext;
use crate::memory::Turns;
use crate::runtime::Process;

/// Messages between the instances of one operator, outside timely's progress tracking. They arrive
/// in order from each sender, and wake the operator.
pub(super) struct Mailbox<T> {
    senders: RefCell<Vec<Box<dyn Push<Bincode<T>>>>>,
    receiver: RefCell<Box<dyn Pull<Bincode<T>>>>,
}

impl<T: ExchangeData> Mailbox<T> {
    pub fn new(scope: Scope<'_, Epoch>, operator: Rc<[usize]>) -> Self {
        let (senders, receiver) =
            scope.worker().allocate(scope.worker().new_identifier(), operator);
        Self { senders: senders.into(), receiver: receiver.into() }
    }

    pub fn send(&self, worker: usize, message: T) {
        let sender = &mut self.senders.borrow_mut()[worker];
        sender.send(message.into());
        sender.done();
    }

    pub fn receive(&self) -> Option<T> {
        self.receiver.borrow_mut().recv().map(|message| message.payload)
    }
}

/// The bytes that an operator has sent and that their receivers still hold in their queues.
pub(super) struct SendCredit {
    receipts: Mailbox<usize>,
    outstanding: Cell<usize>,
    limit: usize,
}

impl SendCredit {
    /// What a message counts for beyond its bytes, so that empty ones are bounded too.
    const OVERHEAD: usize = 256;

    pub fn new(scope: Scope<'_, Epoch>, operator: Rc<[usize]>, limit: usize) -> Rc<Self> {
        Rc::new(Self { receipts: Mailbox::new(scope, operator), outstanding: Cell::new(0), limit })
    }

    pub fn charge(&self, bytes: usize) {
        self.outstanding.set(self.outstanding.get() + bytes + Self::OVERHEAD);
    }

    /// Acknowledges a message of `bytes`, which gives `sender` that much credit back.
    pub fn acknowledge(&self, sender: usize, bytes: usize) {
        self.receipts.send(sender, bytes + Self::OVERHEAD);
    }

    pub fn is_open(&self) -> bool {
        while let Some(bytes) = self.receipts.receive() {
            self.outstanding.set(self.outstanding.get() - bytes);
        }
        self.outstanding.get() < self.limit
    }
}

/// Lets the consumers of a stream set the pace of its producer.
#[derive(Default)]
pub(crate) struct Demand {
    producer: RefCell<Option<Activator>>,
    /// For each consumer, whether it wants a chunk.
    wanted: RefCell<Vec<bool>>,
    is_cancelled: Cell<bool>,
}

/// One consumer's hold on a [`Demand`].
pub(crate) struct DemandHandle {
    demand: Rc<Demand>,
    index: usize,
}

impl Demand {
    pub fn new(producer: Activator) -> Rc<Self> {
        Rc::new(Self { producer: Some(producer).into(), ..Self::default() })
    }

    /// Says that the stream's only consumer needs no more rows.
    pub fn cancel(&self) {
        self.is_cancelled.set(true);
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.get()
    }

    /// Whether it can hold a producer back.
    pub fn is_paced(&self) -> bool {
        self.producer.borrow().is_some()
    }

    /// Adds a consumer, which wants nothing yet.
    pub fn demand_handle(self: &Rc<Self>) -> DemandHandle {
        self.wanted.borrow_mut().push(false);
        DemandHandle { demand: Rc::clone(self), index: self.wanted.borrow().len() - 1 }
    }

    pub fn is_open(&self) -> bool {
        self.wanted.borrow().iter().all(|&wanted| wanted)
    }

    /// Notes that the producer has made a chunk. It is woken when the next is wanted.
    pub fn produced(&self) {
        self.wanted.borrow_mut().fill(false);
        self.wake_if_open();
    }

    fn wake_if_open(&self) {
        self.producer.borrow().iter().filter(|_| self.is_open()).for_each(Activator::activate);
    }
}

impl DemandHandle {
    /// Asks for the next chunk.
    pub fn want(&self) {
        let was_wanted = std::mem::replace(&mut self.demand.wanted.borrow_mut()[self.index], true);
        if !was_wanted {
            self.demand.wake_if_open();
        }
    }
}

/// Keeps the workers of one reducer from all holding long rows while they wait for the output.
#[derive(Clone)]
pub(super) struct WalkTurns {
    context: Rc<WorkerContext>,
    turns: Arc<Turns>,
    /// The place of range 0 in the walk in hand. Every worker makes the same walks.
    start: Rc<Cell<u64>>,
}

impl WalkTurns {
    pub fn new(context: &Rc<WorkerContext>) -> Self {
        let turns = context.shared(|| Turns::new(context.process.budget.workers, 0));
        Self { context: Rc::clone(context), turns, start: Rc::default() }
    }

    /// Leaves the last range, and says whether this worker may start on `range`, of `bytes`, now.
    pub fn may_enter(&self, range: usize, bytes: u64) -> bool {
        let Process { budget, arena, .. } = &*self.context.process;
        self.turns.stand(self.worker(), self.start.get() + range as u64);
        bytes <= budget.sort_buffer as u64
            || !arena.is_short()
            || self.turns.is_first(self.worker())
    }

    pub fn end_walk(&self) {
        self.start.set(self.start.get() + (1 << 32));
        self.turns.stand(self.worker(), self.start.get());
    }

    fn worker(&self) -> usize {
        self.context.index % self.context.process.budget.workers
    }
}

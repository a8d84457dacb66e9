//! One worker's copy of a job's graph, while it is being built.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use timely::dataflow::Scope;
use timely::worker::Worker;

use super::bad_rows::BadRows;
use super::mapper_turn::MapperTurns;
use super::profile::{ProcessProfile, WorkerProfile};
use super::worker_pool::{Increment, WorkerState};
use super::{Epoch, RowStream};
use crate::Result;
use crate::cpu_time::{Lane, Phase};
use crate::format::text::Dialect;
use crate::memory::Arena;
use crate::runtime::{Meter, Process};
use crate::shuffle::{KeyLayout, Spool, Workspace};
use crate::stack::with_deep_stack;

/// What the workers of a process share while they run one graph.
pub(super) struct ProcessContext {
    /// Made by the first worker to ask, in the order in which all ask.
    objects: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
    pub bad_rows: Option<BadRows>,
    /// Roughly how much text the job reads.
    pub input_bytes: u64,
    /// What hash joins have left of the arena, of which combiners and Bloom filters take their shares.
    pub arena_bytes: usize,
    pub increment: Option<Increment>,
    pub profile: ProcessProfile,
    /// How many workers have built their copy of the graph.
    graphs_built: AtomicUsize,
    arena: Arena,
    /// What this graph has asked of the arena, and the most that any graph of the job has.
    reserved: Mutex<(usize, usize)>,
}

/// What one worker's operators share.
pub(crate) struct WorkerContext {
    pub process: Arc<Process>,
    pub(super) process_context: Arc<ProcessContext>,
    pub workspace: Rc<Workspace>,
    pub state: Rc<WorkerState>,
    /// This worker among all of the job's.
    pub index: usize,
    pub peers: usize,
    pub(super) mapper_turns: Rc<MapperTurns>,
    /// What has been reserved for the combiner whose turn it is, and for all Bloom filters.
    pub(super) combiner_bytes: Cell<usize>,
    pub(super) bloom_bytes: Cell<usize>,
    /// Set under `--stats`.
    pub(super) profile: Option<WorkerProfile>,
    /// Its sampling and its choosing of ranges, for which other workers wait.
    pub(super) sampling: Lane,
    next_object: Cell<usize>,
    counters: RefCell<Vec<(String, Counter)>>,
}

impl ProcessContext {
    /// For a graph whose job's earlier ones have had `reserved` bytes of the `arena`.
    pub fn new(
        bad_rows: Option<BadRows>,
        input_bytes: u64,
        increment: Option<Increment>,
        (arena, arena_bytes): (Arena, usize),
        reserved: usize,
    ) -> Self {
        let (objects, reserved) = (Mutex::default(), Mutex::new((0, reserved)));
        let (profile, graphs_built) = Default::default();
        Self {
            objects,
            bad_rows,
            input_bytes,
            arena_bytes,
            increment,
            profile,
            graphs_built,
            arena,
            reserved,
        }
    }

    /// Takes `bytes` from the arena for another use. What earlier graphs took is used first.
    pub fn reserve(&self, bytes: usize) {
        let (asked, most) = &mut *self.reserved.lock().unwrap();
        *asked += bytes;
        self.arena.reserve(asked.saturating_sub(*most));
        *most = (*most).max(*asked);
    }

    pub fn reserved(&self) -> usize {
        self.reserved.lock().unwrap().1
    }
}

impl WorkerContext {
    /// For the dataflow that `worker` builds next.
    pub(super) fn new(
        process: Arc<Process>,
        process_context: Arc<ProcessContext>,
        state: Rc<WorkerState>,
        worker: &Worker,
    ) -> Rc<Self> {
        Rc::new(Self {
            profile: process.counts_rows.then(|| WorkerProfile::start(worker)),
            process,
            process_context,
            workspace: Rc::clone(&state.workspace),
            state,
            index: worker.index(),
            peers: worker.peers(),
            mapper_turns: Rc::default(),
            combiner_bytes: Cell::new(0),
            bloom_bytes: Cell::new(0),
            sampling: Lane::new(Phase::Sampling),
            next_object: Cell::new(0),
            counters: RefCell::default(),
        })
    }

    /// Roughly how much text the graph reads.
    pub fn input_bytes(&self) -> u64 {
        self.process_context.input_bytes
    }

    /// Where this worker's positions start, for rows that it makes and that no input orders.
    pub fn first_position(&self) -> u64 {
        (self.index as u64) << 48
    }

    pub fn meter(&self) -> &Meter {
        &self.process.meters[self.index % self.process.budget.workers]
    }

    /// Runs an operator's `step`, unless the job has failed, and fails the job on its error.
    pub fn attempt(&self, step: impl FnOnce() -> Result<()>) {
        let abort = &self.process.abort;
        abort.ok(abort.check().and_then(|()| step()));
    }

    /// The one `T` that all workers of the process get at this point of building their graphs.
    pub fn shared<T: Send + Sync + 'static>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let (mut objects, index) =
            (self.process_context.objects.lock().unwrap(), self.next_object.get());
        self.next_object.set(index + 1);
        if index == objects.len() {
            objects.push(Arc::new(make()));
        }
        Arc::clone(&objects[index]).downcast().expect("every worker builds the same graph")
    }

    /// Runs `sampling`, and takes back what mappers counted meanwhile.
    pub fn uncounted<T>(&self, sampling: impl FnOnce() -> T) -> T {
        let before: Vec<u64> =
            self.counters.borrow().iter().map(|(_, counter)| counter.0.get()).collect();
        self.meter().is_sampling.store(true, Relaxed);
        let outcome = sampling();
        self.meter().is_sampling.store(false, Relaxed);
        self.counters
            .borrow()
            .iter()
            .zip(before)
            .for_each(|((_, counter), count)| counter.0.set(count));
        outcome
    }

    /// Notes that an arrangement is whole.
    pub fn end_reading(&self) {
        let mut seconds = self.meter().read_seconds.lock().unwrap();
        if *seconds == 0.0 {
            *seconds = self.process.started.elapsed().as_secs_f64();
        }
    }

    /// Puts what is left to count in the meter.
    pub fn finish(&self) {
        self.end_reading();
        let (meter, seconds) = (self.meter(), self.process.started.elapsed().as_secs_f64());
        *meter.reduce_seconds.lock().unwrap() = seconds - *meter.read_seconds.lock().unwrap();
        meter.bytes_spilled.fetch_add(self.workspace.spilled.take(), Relaxed);
        self.profile.iter().for_each(|profile| profile.finish(&self.process_context.profile));
        for (name, counter) in self.counters.take() {
            *meter.counters.lock().unwrap().entry(name).or_default() += counter.0.get();
        }
    }
}

/// Where a job's operators are added. Each worker builds its own copy, and all must build the same.
#[derive(Clone)]
pub struct Graph<'scope> {
    pub(crate) scope: Scope<'scope, Epoch>,
    pub(crate) context: Rc<WorkerContext>,
    /// The rows that mappers have set aside for `--bad-rows`.
    pub(super) rejects: Rc<RefCell<Vec<RowStream<'scope>>>>,
}

impl<'scope> Graph<'scope> {
    /// Has `build` add a job's operators to `scope`, and adds those that write its bad rows.
    pub(super) fn build(
        scope: Scope<'scope, Epoch>,
        context: Rc<WorkerContext>,
        build: impl FnOnce(&Self) -> Result<()>,
    ) {
        let graph = Self { scope, context, rejects: Rc::default() };
        graph.context.attempt(|| with_deep_stack(0, || build(&graph)));
        // They stay listed, because mappers are numbered by the length of the list.
        let rejects = graph.rejects.borrow().clone();
        // After a failure, this worker may have built less than the others have.
        let is_built = !graph.context.process.abort.failed();
        if let Some(bad_rows) = graph.context.process_context.bad_rows.as_ref().filter(|_| is_built)
        {
            // With no key, they stay in the order in which they were read.
            let lines =
                rejects.into_iter().map(|rows| rows.key(|row, out| out.emit(&[], row.bytes())));
            let arranged = graph.exchange(lines, KeyLayout::default()).arrange().unshown();
            arranged.values(Dialect::TSV).sink(&bad_rows.output);
        }
        // Each holds the graph.
        graph.rejects.take();
        // The code that planned and built the graph does not run again.
        let WorkerContext { process, process_context, .. } = &*graph.context;
        if process_context.graphs_built.fetch_add(1, Relaxed) + 1 == process.budget.workers {
            process.release_idle_memory();
        }
    }

    pub(crate) fn is_first_worker(&self) -> bool {
        self.context.index == 0
    }

    pub(super) fn takes_rejects(&self) -> bool {
        self.context.process_context.bad_rows.is_some()
    }

    /// The timely scope, for stock operators.
    pub fn scope(&self) -> Scope<'scope, Epoch> {
        self.scope
    }

    /// A Hadoop counter. [`Job::dataflow`](super::Job::dataflow) returns the sums over all workers,
    /// and `--stats` lists them.
    pub fn counter(&self, name: &str) -> Counter {
        let counter = Counter::default();
        self.context.counters.borrow_mut().push((name.to_owned(), counter.clone()));
        counter
    }

    /// An empty list of values for a reducer, which spills as arrangements do.
    pub fn spool(&self) -> Spool {
        Spool::new(&self.context.workspace)
    }
}

/// One worker's share of a named count.
#[derive(Clone, Default)]
pub struct Counter(Rc<Cell<u64>>);

impl Counter {
    /// Counts `amount` more.
    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.set(self.0.get() + amount);
    }
}

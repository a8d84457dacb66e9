//! Workers that stay from one dataflow to the next, and the state that they keep meanwhile.

use std::any::Any;
use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use timely::worker::Worker;

use super::Graph;
use super::graph::{ProcessContext, WorkerContext};
use crate::runtime::{Process, run_workers};
use crate::shuffle::Workspace;
use crate::{Error, IoContext, Result};

/// After this long without an order, what the last dataflow took is given back. Dataflows that come
/// sooner use it again.
const IDLE: Duration = Duration::from_millis(50);

/// Marks a dataflow that reads one more piece of its job's inputs. It runs on the pool's workers, so it
/// finds the state that earlier increments left.
#[derive(Clone, Copy)]
pub(crate) struct Increment {
    /// Whether it reads only what an earlier one has read, whose bad rows the user knows of.
    pub is_repeat: bool,
}

/// State that operators leave with a worker for its later dataflows.
pub(crate) trait Resident: Any {
    /// Does work that can wait until a dataflow's outputs have been committed.
    fn tidy(&self);

    /// Drops all state, with any dataflows that it has installed in `worker`.
    fn clear(&self, worker: &mut Worker);
}

/// What a worker keeps for as long as its thread runs.
pub(crate) struct WorkerState {
    pub workspace: Rc<Workspace>,
    resident: OnceCell<Rc<dyn Resident>>,
}

impl WorkerState {
    pub fn new(process: &Process) -> Rc<Self> {
        let Process { budget, arena, abort, temp_dir, .. } = process;
        let workspace = Workspace::new(*budget, arena.clone(), abort.clone(), temp_dir.clone());
        Rc::new(Self { workspace, resident: OnceCell::new() })
    }

    /// The worker's resident state, if it has any and that is a `T`.
    pub fn resident<T: Resident>(&self) -> Option<Rc<T>> {
        (Rc::clone(self.resident.get()?) as Rc<dyn Any>).downcast().ok()
    }

    /// The worker's resident state, which the first call has `make`.
    pub fn resident_or<T: Resident>(&self, make: impl FnOnce() -> T) -> Rc<T> {
        self.resident.get_or_init(|| Rc::new(make()));
        self.resident().expect("a job has one kind of resident state")
    }
}

type Build = Arc<dyn Fn(&Graph<'_>) -> Result<()> + Send + Sync>;

#[derive(Clone)]
enum Order {
    Run(Arc<ProcessContext>, Build),
    Tidy,
}

/// One process's workers. They sleep between orders, and end when this is dropped.
pub(super) struct WorkerPool {
    process: Arc<Process>,
    orders: Vec<Sender<Order>>,
    /// Gets a message when a worker's dataflow has ended, or the job has failed.
    reports: Receiver<()>,
    thread: Option<JoinHandle<()>>,
}

impl WorkerPool {
    pub fn start(process: &Arc<Process>) -> Result<Self> {
        let (orders, inboxes): (Vec<_>, Vec<_>) =
            (0..process.budget.workers).map(|_| channel()).unzip();
        let inboxes: Vec<_> = inboxes.into_iter().map(Mutex::new).collect();
        let (report, reports) = channel();
        let (on_failure, own, shared) = (report.clone(), Arc::clone(process), Arc::clone(process));
        process.abort.on_failure(move |_| _ = on_failure.send(()));
        let work = move |worker: &mut Worker| {
            let inbox = inboxes[worker.index() % inboxes.len()].lock().unwrap();
            serve(worker, &shared, &inbox, &report);
            || ()
        };
        let thread =
            std::thread::Builder::new().spawn(move || _ = own.abort.ok(run_workers(&own, work)));
        let thread = Some(thread.cannot(|| "start the workers".into())?);
        Ok(Self { process: Arc::clone(process), orders, reports, thread })
    }

    /// Has each worker build a dataflow and run it to its end.
    pub fn run(&self, process_context: Arc<ProcessContext>, build: Build) -> Result<()> {
        self.give(Order::Run(process_context, build));
        self.orders.iter().try_for_each(|_| {
            self.process.abort.check()?;
            self.reports.recv().map_err(|_| Error::Aborted)?;
            self.process.abort.check()
        })
    }

    /// Has the workers tidy their state, now that nobody waits for them.
    pub fn tidy(&self) {
        self.give(Order::Tidy);
    }

    fn give(&self, order: Order) {
        // A worker has gone only if the job has failed.
        self.orders.iter().for_each(|orders| _ = orders.send(order.clone()));
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        self.orders.clear();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn serve(
    worker: &mut Worker,
    process: &Arc<Process>,
    inbox: &Receiver<Order>,
    report: &Sender<()>,
) {
    let state = WorkerState::new(process);
    let after_trim = |_| {
        process.arena.trim();
        inbox.recv()
    };
    while let Ok(order) = inbox.recv_timeout(IDLE).or_else(after_trim) {
        let Order::Run(process_context, build) = order else {
            state.resident.get().inspect(|resident| resident.tidy());
            continue;
        };
        let context =
            WorkerContext::new(Arc::clone(process), process_context, Rc::clone(&state), worker);
        let dataflow = worker.next_dataflow_index();
        worker.dataflow(|scope| Graph::build(scope, Rc::clone(&context), &*build));
        while worker.installed_dataflows().contains(&dataflow) && !process.abort.failed() {
            worker.step_or_park(None);
        }
        context.finish();
        drop((context, build));
        let _ = report.send(());
    }
    state.resident.get().inspect(|resident| resident.clear(worker));
}

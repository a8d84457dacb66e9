//! Workers that stay from one dataflow to the next.

use std::rc::Rc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use timely::worker::Worker;

use super::super::Graph;
use super::super::graph::{ProcessContext, WorkerContext};
use super::Standing;
use crate::runtime::{Process, run_workers};
use crate::{Error, IoContext, Result};

/// After this long without an order, what the last epoch's work took is given back. Epochs that come
/// sooner use it again.
const IDLE: Duration = Duration::from_millis(50);

type Build = Arc<dyn Fn(&Graph<'_>) -> Result<()> + Send + Sync>;

#[derive(Clone)]
enum Order {
    Run(Arc<ProcessContext>, Build),
    Tidy,
}

/// One process's workers. They sleep between orders, and end when this is dropped.
pub(in super::super) struct WorkerPool {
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

    /// Has the workers merge their traces, now that nobody waits for them.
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
    let standing = Standing::new(process);
    let after_trim = |_| {
        process.arena.trim();
        inbox.recv()
    };
    while let Ok(order) = inbox.recv_timeout(IDLE).or_else(after_trim) {
        let Order::Run(process_context, build) = order else {
            standing.tidy();
            continue;
        };
        if process_context.round.is_some_and(|round| round.starts_over) {
            standing.clear(worker);
        }
        let (index, peers) = (worker.index(), worker.peers());
        let context = WorkerContext::new(
            Arc::clone(process),
            process_context,
            Rc::clone(&standing),
            index,
            peers,
        );
        let dataflow = worker.next_dataflow_index();
        worker.dataflow(|scope| Graph::build(scope, Rc::clone(&context), &*build));
        while worker.installed_dataflows().contains(&dataflow) && !process.abort.failed() {
            worker.step_or_park(None);
        }
        context.finish();
        drop((context, build));
        let _ = report.send(());
    }
    standing.clear(worker);
}

//! Runs timely's workers until all have finished or any has failed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::channel;

use timely::worker::Worker;

use super::Process;
use crate::{Error, Result};

/// Has each worker `build` its dataflow and run it, and then call what `build` returned.
///
/// After a failure it returns at once: a worker may be stuck in a system call, and the others are
/// about to stop.
pub(crate) fn run_workers<Done: FnOnce()>(
    process: &Process,
    build: impl Fn(&mut Worker) -> Done + Send + Sync + 'static,
) -> Result<()> {
    let (allocators, network) = process.cluster.allocators(process.budget.workers)?;
    let (report, reports) = channel();
    let (abort, on_failure) = (process.abort.clone(), report.clone());
    process.abort.on_failure(move |_| _ = on_failure.send(()));

    let budget = process.budget;
    let work = move |worker: &mut Worker| {
        crate::memory::keep_freed_blocks(&budget);
        let thread = std::thread::current();
        abort.on_failure(move |_| thread.unpark());
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let done = build(worker);
            while worker.has_dataflows() && !abort.failed() {
                worker.step_or_park(None);
            }
            done();
        }));
        if let Err(panic) = outcome {
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            abort.fail(Error::custom(format!(
                "a worker stopped on a bug: {}",
                text.unwrap_or("unknown")
            )));
        }
        worker
            .installed_dataflows()
            .into_iter()
            .for_each(|dataflow| worker.drop_dataflow(dataflow));
        let _ = report.send(());
    };
    let guards =
        timely::execute::execute_from(allocators, network, timely::WorkerConfig::default(), work);
    let guards =
        guards.map_err(|cause| Error::custom(format!("cannot start the workers: {cause}")))?;
    for _ in 0..process.budget.workers {
        if reports.recv().is_err() || process.abort.failed() {
            std::mem::forget(guards);
            return Err(Error::Aborted);
        }
    }
    drop(guards);
    process.abort.check()
}

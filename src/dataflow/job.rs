//! A job: its inputs, its outputs and the graph between them.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;

use super::bad_rows::{Audit, BadRows};
use super::graph::{ProcessContext, WorkerContext};
use super::pruning::Pruning;
use super::restart::Restart;
use super::worker_pool::{Increment, WorkerPool, WorkerState};
use super::{Graph, explain};
use crate::files::input::Skipped;
use crate::files::{Input, Output, ReadOptions, Shape, WriteOptions};
use crate::format::Format;
use crate::runtime::{
    Attempt, Cluster, ClusterOptions, Counters, DataflowRole, Explain, Process, ProgressBar,
    Running, Stats, run_workers,
};
use crate::storage::local::print;
use crate::storage::{OutputRole, Target, refuse_url, uses_a_store};
use crate::{Abort, Error, Result};

/// What the usual decoder takes: gzip's and zstd's windows, or a row group and its text.
const DECODER_MEMORY: usize = 4 << 20;

/// A running job. Every process of it runs the same code, and must make the same calls.
pub struct Job {
    pub(crate) process: Arc<Process>,
    pub(crate) running: Running,
    read_options: ReadOptions,
    write_options: WriteOptions,
    pub(super) inputs: RefCell<Vec<Input>>,
    /// The outputs that are not yet committed.
    pub(super) outputs: RefCell<Vec<Output>>,
    /// The workers of a job that has preludes, increments or several processes. Other dataflows start their own.
    worker_pool: OnceCell<WorkerPool>,
    has_run_increment: Cell<bool>,
    /// What its dataflows have taken from the arena.
    reserved: Cell<usize>,
    /// What the tables of its hash joins take.
    pub(super) hash_tables: Cell<usize>,
    audit: RefCell<Audit>,
    pub(super) restart: Restart,
    pub(super) pruning: Pruning,
    /// Whether the last dataflow was passed over, because an earlier attempt at the job had committed it.
    has_replayed: Cell<bool>,
}

impl Job {
    /// Starts the processes that `running` asks for, and runs `body` in each.
    ///
    /// A failure anywhere ends all of them, and leaves the outputs as they were. The error is the
    /// first that happened, or [`Error::Aborted`] in a process whose launcher reports it.
    ///
    /// The caller is process 0, and the loss of another process is [`Error::Lost`]. Only a
    /// [program](crate::cli::program) runs its job again after that.
    pub fn run<T>(running: &Running, body: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        Self::run_with(running, &ReadOptions::default(), &WriteOptions::default(), body)
    }

    /// As [`run`](Self::run), with the job's [`read_options`](Self::read_options) and
    /// [`write_options`](Self::write_options).
    pub fn run_with<T>(
        running: &Running,
        read_options: &ReadOptions,
        write_options: &WriteOptions,
        body: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        running.temp_dir.as_deref().map_or(Ok(()), refuse_url)?;
        let (abort, alone) = (Abort::default(), ClusterOptions::default());
        let options = if running.explain.is_some() { &alone } else { &running.cluster };
        let cluster = Arc::new(Cluster::start(options, &abort)?);
        let outcome = abort
            .ok(Process::new(running, Arc::clone(&cluster), abort.clone()))
            .and_then(|process| {
                let (inputs, outputs, worker_pool, reserved, hash_tables, audit) =
                    Default::default();
                let job = Self {
                    process: Arc::new(process),
                    running: running.clone(),
                    read_options: read_options.clone(),
                    write_options: write_options.clone(),
                    inputs,
                    outputs,
                    worker_pool,
                    has_run_increment: Cell::default(),
                    reserved,
                    hash_tables,
                    audit,
                    restart: Restart::default(),
                    pruning: Pruning::default(),
                    has_replayed: false.into(),
                };
                let outcome = abort.ok(body(&job));
                job.outputs.take().iter().for_each(Output::discard);
                outcome
            });
        cluster.finish();
        if let Some(loss) = abort.loss()
            && outcome.is_some()
            && cluster.index() == 0
            && !running.quiet
        {
            _ = writeln!(std::io::stderr(), "note: {loss}; the job no longer needed it");
        }
        outcome.ok_or_else(|| {
            abort.take().filter(|_| cluster.reports_errors()).unwrap_or(Error::Aborted)
        })
    }

    /// How the job reads an input unless it is told otherwise: a program's `--format`, `--header` and so on.
    pub fn read_options(&self) -> &ReadOptions {
        &self.read_options
    }

    /// How the job writes an output unless it is told otherwise: a program's `--parts`, `--compress` and so on.
    pub fn write_options(&self) -> &WriteOptions {
        &self.write_options
    }

    /// Checks that `path` (none is standard output) can be written. It is committed when the next
    /// [`dataflow`](Self::dataflow) has succeeded.
    ///
    /// A dataflow's first output is its main one. If that is a pipe whose reader leaves, the job ends
    /// with [`Error::OutputClosed`]. For any other output, that is a failure to write.
    pub fn output(
        &self,
        path: Option<&Path>,
        options: &WriteOptions,
        shape: &Shape,
    ) -> Result<Output> {
        let is_main = self.outputs.borrow().is_empty();
        self.add_output(path, options, shape, is_main)
    }

    fn add_output(
        &self,
        path: Option<&Path>,
        options: &WriteOptions,
        shape: &Shape,
        is_main: bool,
    ) -> Result<Output> {
        let Process { cluster, abort, .. } = &*self.process;
        let attempt = Attempt::current();
        let is_own_result = attempt.zip(path).is_some_and(|(own, path)| own.has_published(path));
        let options =
            &WriteOptions { overwrite: options.overwrite || is_own_result, ..options.clone() };
        let output = Output::plan(path, options, shape, self.process.budget.row, abort.clone())?;
        let inputs = self.inputs.borrow();
        inputs.iter().try_for_each(|input| output.check_replacing(input, Skipped::default()))?;
        self.end_planning();
        if !self.is_explaining() {
            let users = cluster.all_gather(&rustix::process::geteuid().as_raw())?;
            let mut staging = None;
            if cluster.index() == 0 && !attempt.is_some_and(Attempt::is_replaying) {
                announce(output.target())?;
                let for_other_users = users.iter().any(|user| *user != users[0]);
                staging = output.prepare(is_main, for_other_users)?.map(OsString::from);
            }
            self.outputs.borrow_mut().push(output.clone());
            if let Some(staging) =
                cluster.all_gather(&staging)?.swap_remove(0).filter(|_| cluster.index() > 0)
            {
                output.attach(Path::new(&staging))?;
            }
        }
        Ok(output)
    }

    /// Has each worker `build` the graph, runs it, and commits the outputs. Returns the
    /// [counters](Graph::counter).
    pub fn dataflow(
        &self,
        build: impl Fn(&Graph<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<BTreeMap<String, u64>> {
        self.run_graph(None, self.running.bad_rows.as_deref(), build)
    }

    /// Runs a graph that only prepares for the next [`dataflow`](Self::dataflow): it commits nothing, and
    /// sets no row aside.
    pub(crate) fn prelude(
        &self,
        build: impl Fn(&Graph<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let process_context = self.process_context(&self.inputs.borrow(), None, None);
        let _bar = self.show_progress(DataflowRole::Prelude);
        // Threads take long to start, and a query may have a dozen preludes. Threads that end free more memory.
        if !self.process.budget.is_tight() {
            self.started_pool()?;
        }
        self.work(process_context, build)
    }

    /// Has this process report its progress, and returns the bar if it is the one to draw that.
    fn show_progress(&self, role: DataflowRole) -> Option<ProgressBar> {
        let (watched, cluster) = (Arc::downgrade(&self.process), &self.process.cluster);
        cluster.share_progress(move || watched.upgrade().map_or([0; 4], |own| own.advance()));
        let is_shown =
            cluster.index() == 0 && !self.running.quiet && std::io::stderr().is_terminal();
        is_shown.then(|| ProgressBar::start(Arc::clone(&self.process), role))
    }

    fn started_pool(&self) -> Result<&WorkerPool> {
        match self.worker_pool.get() {
            Some(worker_pool) => Ok(worker_pool),
            None => {
                WorkerPool::start(&self.process).map(|own| self.worker_pool.get_or_init(|| own))
            }
        }
    }

    /// Whether it only says, or finds out, what it would do.
    pub(crate) fn is_explaining(&self) -> bool {
        self.running.explain.is_some() || self.is_probing()
    }

    fn process_context(
        &self,
        inputs: &[Input],
        bad_rows: Option<Output>,
        increment: Option<Increment>,
    ) -> Arc<ProcessContext> {
        let Process { arena, budget, .. } = &*self.process;
        let input_bytes =
            inputs.iter().map(|input| input.text_size(super::range_planner::PIPE_BYTES)).sum();
        let process_context = ProcessContext::new(
            bad_rows.map(BadRows::new),
            input_bytes,
            increment,
            (arena.clone(), budget.arena - self.hash_tables.get()),
            self.reserved.get(),
        );
        let decoder = if inputs.iter().any(Input::needs_decoder) { DECODER_MEMORY } else { 0 };
        let decoder = inputs.iter().map(Input::columnar_memory).fold(decoder, usize::max);
        let encoder = self.outputs.borrow().iter().map(Output::encoder_memory).max().unwrap_or(0);
        let transfers = if uses_a_store() { budget.transfer_memory() } else { 0 };
        process_context.reserve(
            (decoder + encoder) * budget.workers
                + transfers
                + inputs.iter().map(Input::memory).sum::<usize>(),
        );
        Arc::new(process_context)
    }

    fn explain(
        &self,
        form: Explain,
        process_context: Arc<ProcessContext>,
        build: impl FnOnce(&Graph<'_>) -> Result<()>,
    ) -> Result<()> {
        let text = explain::describe(form, &self.process, process_context, build)?;
        print(text.as_bytes())
    }

    /// As [`dataflow`](Self::dataflow), or for an `increment`.
    pub(crate) fn run_graph(
        &self,
        increment: Option<Increment>,
        bad_rows: Option<&Path>,
        build: impl Fn(&Graph<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<BTreeMap<String, u64>> {
        let (process, running) = (&self.process, &self.running);
        self.check_side_files()?;
        let plain = WriteOptions { output_format: Some(Format::Tsv), ..WriteOptions::default() };
        let bad_rows =
            bad_rows.map(|path| self.add_output(Some(path), &plain, &Shape::default(), false));
        let inputs = self.inputs.take();
        let process_context = self.process_context(&inputs, bad_rows.transpose()?, increment);
        if let Some(form) = running.explain {
            return self.explain(form, process_context, build).map(|()| BTreeMap::new());
        }
        let outputs = self.outputs.borrow().clone();
        if let Some(counters) = self.replay(&inputs, &outputs)? {
            self.outputs.take();
            return Ok(counters);
        }
        let is_first = process.cluster.index() == 0;
        let stats_file = running.stats.clone().filter(|_| is_first).map(Target::File);
        let create = |file| announce(&file).and_then(|()| file.create(OutputRole::Secondary));
        let stats_file = stats_file.map(create).transpose()?;

        let is_later_increment = increment.is_some() && self.has_run_increment.replace(true);
        let role = match outputs.iter().any(Output::is_stdout) && std::io::stdout().is_terminal() {
            true => DataflowRole::MainToTerminal,
            false => DataflowRole::Main,
        };
        let bar = if is_later_increment { None } else { self.show_progress(role) };

        self.work(Arc::clone(&process_context), build)?;
        let report = match process_context.bad_rows.as_ref().zip(running.bad_rows.as_ref()) {
            Some((bad_rows, path)) => {
                self.audit.borrow_mut().review(bad_rows, &process.cluster, increment, path)?
            }
            None => None,
        };
        let operators = process_context.profile.take_operators();
        drop(process_context);
        self.review_skipped(&inputs)?;
        outputs.iter().try_for_each(|output| {
            output.finish(process.cluster.index(), process.cluster.count())?;
            output.hand_over(|parts| process.cluster.all_gather(parts))
        })?;
        let stats = Stats::gather(process, operators)?;
        drop(bar);

        if let Some(destination) = stats_file {
            let mut file = destination.open(0)?;
            let json = serde_json::to_string_pretty(&stats).map_err(Error::custom)?;
            file.write_all((json + "\n").as_bytes())?;
            file.finish().and_then(|()| destination.commit())?;
        }
        if is_first {
            commit(&outputs, increment.is_none().then_some(&stats.counters), report)?;
        }
        self.restart.is_impossible.set(true);
        // The other processes wait here to learn whether the commit succeeded. It stands if one is lost.
        match process.cluster.all_gather(&()) {
            Err(error) if !is_first || process.abort.loss().is_none() => return Err(error),
            _ => self.outputs.take(),
        };
        self.worker_pool.get().inspect(|worker_pool| worker_pool.tidy());
        Ok(stats.counters)
    }

    /// The counters of the dataflow from `inputs` to `outputs`, if an earlier attempt at the job has
    /// committed it.
    fn replay(&self, inputs: &[Input], outputs: &[Output]) -> Result<Option<Counters>> {
        let mut counters = None;
        if let Some(attempt) = Attempt::current() {
            let targets: Vec<_> = outputs.iter().map(Output::target).collect();
            counters = attempt.replay(&targets)?;
            let is_own_input = |path: &&Path| {
                attempt.has_published(path) && inputs.iter().any(|input| input.reads_from(path))
            };
            let mut paths = targets.iter().filter_map(|target| target.path());
            if let Some(path) = paths.find(is_own_input).filter(|_| counters.is_none()) {
                return Err(Error::Cluster(format!(
                    "the job cannot run again, because it has replaced its input {} with a \
                     result, and then lost a process before it had committed its other outputs",
                    path.display()
                )));
            }
        }
        let counters = self.process.cluster.all_gather(&counters)?.swap_remove(0);
        self.has_replayed.set(counters.is_some());
        Ok(counters)
    }

    /// Has each worker `build` the graph and run it.
    fn work(
        &self,
        process_context: Arc<ProcessContext>,
        build: impl Fn(&Graph<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        if self.process.budget.is_cramped() {
            self.process.arena.expect_rounds();
        }
        let (process, shared) = (Arc::clone(&self.process), Arc::clone(&process_context));
        // The links between processes serve one set of workers, so those stay for any later dataflow.
        // So do those that a prelude has started.
        let keeps_workers = process_context.increment.is_some() || process.cluster.count() > 1;
        if keeps_workers || self.worker_pool.get().is_some() {
            self.started_pool()?.run(shared, Arc::new(build))?;
        } else {
            run_workers(&self.process, move |worker| {
                let state = WorkerState::new(&process);
                let context = WorkerContext::new(process.clone(), shared.clone(), state, worker);
                worker.dataflow(|scope| Graph::build(scope, context.clone(), &build));
                move || context.finish()
            })?;
        }
        self.process.cpu.end_dataflow();
        self.reserved.set(process_context.reserved());
        Ok(())
    }

    /// Tells the user something on standard error, once, unless `--quiet`.
    pub fn note(&self, note: &str) {
        if !self.is_probing() {
            self.tell(note);
        }
    }

    /// As [`note`](Self::note), for what no later pass of the job will find again.
    pub(super) fn tell(&self, note: &str) {
        // A dataflow that was passed over has seen no row, so a note on it would mislead.
        if self.process.cluster.index() == 0 && !self.running.quiet && !self.has_replayed.get() {
            _ = writeln!(std::io::stderr(), "note: {note}");
        }
    }
}

fn announce(target: &Target) -> Result<()> {
    Attempt::current().map_or(Ok(()), |attempt| attempt.announce(target))
}

/// Commits a dataflow's outputs, and prints its `report` on bad rows. An increment has no `counters`.
fn commit(outputs: &[Output], counters: Option<&Counters>, report: Option<String>) -> Result<()> {
    // The main output is committed last, so that it exists only if all others do.
    let in_order = || outputs.iter().rev();
    let commit = || {
        in_order().try_for_each(Output::commit)?;
        report.iter().for_each(|report| _ = writeln!(std::io::stderr(), "{report}"));
        Ok(())
    };
    let Some(attempt) = Attempt::current() else { return commit() };
    let receipts = in_order().map(|output| Ok((output.target().clone(), output.receipt()?)));
    attempt.commit(receipts.collect::<Result<_>>()?, counters.cloned(), report.clone(), commit)
}

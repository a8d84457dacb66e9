//! Runs a live job's steps. Every process runs the same ones, which process 0 chooses.

use std::any::Any;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::epochs::{
    self, Arrival, BadRowsFile, Schedule, StagedRows, Until, VERSION, Windows, hidden,
};
use super::operators::{StepKind, StepMode};
use super::step::{DirectoryFormat, directory_format};
use super::{Follow, LiveJob, Step, WindowLength};
use crate::files::input::InputSchema;
use crate::{Error, Input, Job, ReadOptions, Result, WriteOptions};

const NOWHERE: &str = "/dev/null";

impl Follow {
    /// Calls `step` for each epoch of `live`'s inputs as it arrives, and so writes each epoch's change.
    ///
    /// Without `--follow` it reads every epoch that is there, ready or not, and writes their result.
    pub fn run(
        &self,
        job: &Job,
        live: &LiveJob<'_>,
        mut step: impl FnMut(&Step<'_>) -> Result<()>,
    ) -> Result<()> {
        let paths = live.inputs.iter().map(|(dir, ..)| dir.as_path());
        paths.chain(live.output).try_for_each(crate::storage::refuse_url)?;
        let lengths = self.windows(live.inputs.len())?;
        let mut driver = Driver {
            job,
            live,
            step: &mut step,
            is_following: self.follow,
            write: live.write.clone(),
            windows: Windows::new(&lengths),
            schemas: vec![None; lengths.len()],
            format: None,
            journal_version: VERSION,
            starts_over: false,
            plan: OnceCell::new(),
            bad_rows: None,
        };
        if !self.follow {
            return driver.run_once();
        }
        let Some(dir) = live.output.filter(|path| *path != Path::new("-")) else {
            return Err(Error::Usage("--follow writes a directory; name one with -o".into()));
        };
        if live.write.overwrite {
            return Err(Error::Usage(
                "--follow goes on where its directory ends, and has no --overwrite; remove the \
                 directory to start again"
                    .into(),
            ));
        }
        driver.write.parts.get_or_insert(1);
        match job.running.explain {
            Some(_) => driver.explain(),
            None => driver.follow(dir, &lengths, self.until.as_deref().map(Until)),
        }
    }
}

struct Driver<'a> {
    job: &'a Job,
    live: &'a LiveJob<'a>,
    step: &'a mut dyn FnMut(&Step<'_>) -> Result<()>,
    is_following: bool,
    write: WriteOptions,
    windows: Windows,
    /// Each input's columns, from its first epoch that had any.
    schemas: Vec<Option<InputSchema>>,
    /// Set by the first epoch that shows any columns.
    format: Option<DirectoryFormat>,
    /// The journal's version when the last epoch was written.
    journal_version: u32,
    /// Whether the next step drops all state.
    starts_over: bool,
    plan: OnceCell<Box<dyn Any>>,
    /// In process 0 of a job with `--follow`, the file that each epoch adds to.
    bad_rows: Option<BadRowsFile>,
}

impl Driver<'_> {
    fn follow(
        &mut self,
        dir: &Path,
        lengths: &[WindowLength],
        until: Option<Until<'_>>,
    ) -> Result<()> {
        let (job, live) = (self.job, self.live);
        let open = || Schedule::open(self.directories(), dir, live.all_settings(lengths));
        let mut schedule = (job.process.cluster.index() == 0).then(open).transpose()?;
        let past = share(job, schedule.as_ref().map(Schedule::past))?;
        (self.schemas, self.format) = (past.schemas, past.format);
        self.journal_version = past.version;
        past.arrivals.iter().for_each(|arrival| self.windows.admit(arrival));
        if let Some(schedule) = &mut schedule {
            if let Some((until, last)) = until.zip(self.windows.last()) {
                schedule.check_until(until, last)?;
            }
            schedule.verify(&self.windows)?;
            let entry = StagedRows::left_in(dir, schedule.epochs())?;
            self.open_bad_rows(past.arrivals.is_empty())?;
            if let Some((bad_rows, entry)) = self.bad_rows.as_ref().zip(entry) {
                bad_rows.recover(&entry)?;
            }
        }
        let is_done =
            |windows: &Windows| until.is_some_and(|until| until.is_reached(windows.last()));
        if is_done(&self.windows) {
            return Ok(());
        }
        if !past.arrivals.is_empty() {
            self.restore(&mut schedule)?;
        }
        while !is_done(&self.windows) {
            let next = schedule.as_mut().map(|own| own.next(&self.windows, until, job));
            let Some(arrival) = share(job, next.transpose()?)? else { break };
            let outcome = self.update(dir, &arrival, &mut schedule);
            // Files that change under a reader also cause other errors, which would mislead.
            schedule.iter().try_for_each(|schedule| schedule.confirm(&arrival.name))?;
            outcome?;
            if let Some(schedule) = &mut schedule {
                self.bad_rows.iter().try_for_each(BadRowsFile::sync)?;
                schedule.commit()?;
                self.bad_rows.iter_mut().try_for_each(BadRowsFile::commit)?;
                schedule.publish(&arrival.name)?;
            }
        }
        self.verify(&mut schedule)
    }

    /// Writes the change that `arrival` makes, under its hidden name in `dir`.
    fn update(
        &mut self,
        dir: &Path,
        arrival: &Arrival,
        schedule: &mut Option<Schedule>,
    ) -> Result<()> {
        let (mut inputs, mut new_schemas) = (self.open(Some(arrival))?, Vec::new());
        if let Some(schemas) = self.new_schemas(&inputs) {
            self.format = self.format.or(directory_format(&schemas));
            if self.windows.last().is_some() {
                self.verify(schedule)?;
                self.run(StepKind::SetAside, None, self.open(None)?)?;
                self.schemas.clone_from(&schemas);
                self.restore(schedule)?;
                inputs = self.open(Some(arrival))?;
            }
            (self.schemas, new_schemas) = (schemas.clone(), schemas);
        }
        if let Some(schedule) = schedule {
            self.bad_rows.iter_mut().try_for_each(|rows| rows.stage(dir, schedule.epochs()))?;
            schedule.begin(&arrival.name, new_schemas)?;
        }
        self.windows.admit(arrival);
        self.journal_version = VERSION;
        self.run(StepKind::Update, Some(&arrival.name), inputs)
    }

    /// Checks every epoch in the windows, and has all processes wait for the outcome.
    fn verify(&self, schedule: &mut Option<Schedule>) -> Result<()> {
        let own = schedule.as_mut().map(|schedule| schedule.verify(&self.windows).map(|()| true));
        share(self.job, own.transpose()?).map(drop)
    }

    /// Without `--follow`: one step that reads all epochs and writes their result.
    fn run_once(&mut self) -> Result<()> {
        self.list_all()?.iter().for_each(|arrival| self.windows.admit(arrival));
        let inputs = self.open_epochs(|input| self.windows.held(input))?;
        self.run(StepKind::Batch, None, inputs)
    }

    /// Prints the first epoch's dataflow, with the columns that the inputs' epochs show so far.
    fn explain(&mut self) -> Result<()> {
        let arrivals = self.list_all()?;
        for arrival in &arrivals {
            if self.schemas.iter().any(Option::is_none)
                && let Some(schemas) = self.new_schemas(&self.open(Some(arrival))?)
            {
                self.schemas = schemas;
            }
        }
        let first = arrivals.first();
        self.run(StepKind::Update, first.map(|first| first.name.as_str()), self.open(first)?)
    }

    /// Every epoch that is there, ready or not.
    fn list_all(&self) -> Result<Vec<Arrival>> {
        let list = || {
            let mut all = BTreeMap::new();
            for (at, input) in self.directories().iter().enumerate() {
                for name in epochs::list(input)? {
                    all.entry(name).or_insert_with(|| vec![false; self.schemas.len()])[at] = true;
                }
            }
            Ok(all.into_iter().map(|(name, is_in)| Arrival { name, is_in }).collect::<Vec<_>>())
        };
        share(self.job, (self.job.process.cluster.index() == 0).then(list).transpose()?)
    }

    /// Builds the state anew from the epochs in the windows.
    fn restore(&mut self, schedule: &mut Option<Schedule>) -> Result<()> {
        self.starts_over = true;
        for arrival in self.windows.all_held() {
            self.run(StepKind::Load, Some(&arrival.name), self.open(Some(&arrival))?)?;
        }
        // What has just been read must be what the committed epochs were made of.
        self.verify(schedule)?;
        self.run(StepKind::Replay, None, self.open(None)?)
    }

    fn directories(&self) -> Vec<PathBuf> {
        self.live.inputs.iter().map(|(dir, ..)| dir.clone()).collect()
    }

    /// Each input's files of an epoch.
    fn open(&self, arrival: Option<&Arrival>) -> Result<Vec<Input>> {
        self.open_epochs(|input| match arrival {
            Some(arrival) if arrival.is_in[input] => std::slice::from_ref(&arrival.name),
            _ => &[],
        })
    }

    /// Each input's files of the epochs that `names` gives for it.
    fn open_epochs<'n>(&self, names: impl Fn(usize) -> &'n [String]) -> Result<Vec<Input>> {
        let open = |(at, (dir, read, needs)): (usize, &(PathBuf, &ReadOptions, _))| {
            let paths: Vec<_> = names(at).iter().map(|name| dir.join(name)).collect();
            self.job.input_under(&paths, read, needs, self.schemas[at].clone())
        };
        self.live.inputs.iter().enumerate().map(open).collect()
    }

    /// The columns of `inputs`, if any of them shows its own for the first time.
    fn new_schemas(&self, inputs: &[Input]) -> Option<Vec<Option<InputSchema>>> {
        let schemas: Vec<_> = inputs.iter().map(Input::input_schema).collect();
        let is_new = schemas.iter().flatten().count() > self.schemas.iter().flatten().count();
        is_new.then_some(schemas)
    }

    fn open_bad_rows(&mut self, is_new: bool) -> Result<()> {
        let path = self.job.running.bad_rows.as_ref();
        let path = path.filter(|_| self.job.process.cluster.index() == 0);
        self.bad_rows = path.map(|path| BadRowsFile::open(path, is_new)).transpose()?;
        Ok(())
    }

    fn run(&mut self, kind: StepKind, epoch: Option<&str>, inputs: Vec<Input>) -> Result<()> {
        let bad_rows =
            self.job.running.bad_rows.as_ref().map(|path| match (kind, &self.bad_rows) {
                (StepKind::Batch, _) => path.clone(),
                (StepKind::Update, Some(file)) => file.descriptor().into(),
                _ => NOWHERE.into(),
            });
        let path = self.live.output.map(|output| match epoch {
            _ if !self.is_following => output.to_owned(),
            Some(epoch) if self.job.running.explain.is_none() => hidden(output, epoch),
            _ => output.join(epoch.unwrap_or("EPOCH")),
        });
        let starts_over = std::mem::take(&mut self.starts_over);
        if starts_over {
            self.plan.take();
        }
        (self.step)(&Step {
            inputs,
            windows: self.windows.bounds(epoch.unwrap_or_default()),
            latest: self.windows.lasts(),
            journal_version: self.journal_version,
            plan: &self.plan,
            held: &self.windows,
            job: self.job,
            mode: StepMode { kind, starts_over, is_snapshot: false },
            path,
            dir: self.live.output.filter(|_| self.is_following),
            format: self.format,
            write: &self.write,
            bad_rows: bad_rows.as_deref(),
        })
    }
}

/// Gives every process the value that process 0 has in `own`.
fn share<T: Serialize + DeserializeOwned>(job: &Job, own: Option<T>) -> Result<T> {
    Ok(job.process.cluster.all_gather(&own)?.swap_remove(0).expect("process 0 has the value"))
}

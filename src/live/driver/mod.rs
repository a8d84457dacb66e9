//! Runs a live job's steps. Every process runs the same ones, which process 0 chooses.

mod columns;
mod start;

use std::any::Any;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::epochs::{
    Arrival, BadRowsFile, Schedule, Source, StagedRows, Until, VERSION, Windows, unpublished,
};
use super::operators::{StepKind, StepMode};
use super::step::{DirectoryFormat, directory_format};
use super::tables::{Columns, StepTables};
use super::{Follow, LiveInput, LiveSpec, Step};
use crate::format::codec::Codec;
use crate::{Error, Input, Job, Needs, ReadOptions, Result, WriteOptions};

const NOWHERE: &str = "/dev/null";

/// Plans a step over an epoch's tables, and so fixes the types of the columns that it shows.
type FixTypes<'a> = &'a dyn Fn(&StepTables<'_>) -> Result<()>;

struct Driver<'a> {
    job: &'a Job,
    follow: &'a Follow,
    spec: &'a LiveSpec<'a>,
    sources: Vec<Source>,
    /// Absent if columns have no types but those that are declared.
    fix_types: Option<FixTypes<'a>>,
    step: &'a mut dyn FnMut(&Step<'_>) -> Result<()>,
    write: WriteOptions,
    windows: Windows,
    columns: Columns,
    /// Set by the first epoch that shows any columns, or that writes without them.
    format: Option<DirectoryFormat>,
    /// Whether inputs with no columns may still give a header or a row, as they do for `count(*)`.
    writes_without_columns: bool,
    /// As [`Step::dir`].
    dir: Option<PathBuf>,
    /// Whether the inputs are read as the first release read them.
    is_verbatim: bool,
    /// The journal's version when the last epoch was written.
    journal_version: u32,
    /// Whether the next step drops all state.
    starts_over: bool,
    /// See [`Step::plan`].
    plan: OnceCell<Box<dyn Any>>,
    /// In process 0 of a job with `--follow`, the file that each epoch adds to.
    bad_rows: Option<BadRowsFile>,
}

impl Driver<'_> {
    fn follow(&mut self, dir: &Path, until: Option<Until<'_>>) -> Result<()> {
        let (job, settings) = (self.job, self.spec.all_settings(self.follow)?);
        let open = || Schedule::open(self.sources.clone(), dir, settings);
        let mut schedule = (job.process.cluster.index() == 0).then(open).transpose()?;
        let past = share(job, schedule.as_ref().map(Schedule::past))?;
        (self.columns, self.format) = (past.columns, past.format);
        self.fix_types.take_if(|_| !past.has_types);
        (self.journal_version, self.is_verbatim) = (past.version, past.is_verbatim);
        if past.ignores_extension {
            let codec = Codec::from_extension(dir).map_or("", Codec::extension);
            self.dir = Some(format!("epochs{codec}").into());
        }
        past.arrivals.iter().for_each(|arrival| self.windows.admit(arrival));
        if let Some(schedule) = &mut schedule {
            if let Some((until, last)) = until.zip(self.windows.last()) {
                schedule.check_until(until, last)?;
            }
            schedule.verify(&self.windows)?;
            if let Some(path) = &job.running.bad_rows {
                let left = StagedRows::left_for(dir, path, schedule.epochs())?;
                let file =
                    self.bad_rows.insert(BadRowsFile::open(path, dir, past.arrivals.is_empty())?);
                left.iter().try_for_each(|left| file.recover(left))?;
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
            let unseen = schedule.iter().find(|own| own.hides_epochs() || outcome.is_err());
            unseen.iter().try_for_each(|schedule| schedule.confirm(&arrival.name))?;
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

    /// Writes the change that `arrival` makes, in `dir`. It is yet to be committed.
    fn update(
        &mut self,
        dir: &Path,
        arrival: &Arrival,
        schedule: &mut Option<Schedule>,
    ) -> Result<()> {
        let mut inputs = self.open(Some(arrival))?;
        let (mut columns, is_foreseen) = match self.columns_with(&inputs) {
            Err(error @ Error::Usage(_)) => {
                (self.foresee_columns(arrival, &inputs)?.ok_or(error)?, true)
            }
            columns => (columns?, false),
        };
        self.format = self.format.or(directory_format(&columns.schemas));
        let must_choose = self.format.is_none() && self.writes_without_columns;
        let chosen = must_choose.then(|| (inputs[0].format(), inputs[0].dialect()));
        self.format = self.format.or(chosen);
        let rebuilds = columns.changes_plan(&self.columns) && self.windows.last().is_some();
        if rebuilds {
            self.verify(schedule)?;
            // A snapshot retracts nothing.
            if !self.follow.snapshot {
                self.run(StepKind::SetAside, None, self.open(None)?)?;
            }
        }
        let earlier = std::mem::replace(&mut self.columns, columns.clone());
        if rebuilds {
            self.restore(schedule)?;
        }
        if rebuilds || is_foreseen {
            inputs = self.open(Some(arrival))?;
        }
        if let Some(schedule) = schedule {
            // The step reads the versions of the files that are open now, or fails.
            if !schedule.hides_epochs() {
                schedule.confirm(&arrival.name)?;
            }
            if !columns.has_new_schema(&earlier) {
                columns.schemas.clear();
            }
            if columns.types == earlier.types {
                columns.types.clear();
            }
            self.bad_rows.iter_mut().try_for_each(|rows| rows.stage(dir, schedule.epochs()))?;
            schedule.begin(&arrival.name, columns, chosen)?;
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
            if self.columns.schemas.iter().any(Option::is_none) {
                self.columns = self.columns_with(&self.open(Some(arrival))?)?;
            }
        }
        let first = arrivals.first();
        self.run(StepKind::Update, first.map(|first| first.name.as_str()), self.open(first)?)
    }

    /// Every epoch that is there, ready or not.
    fn list_all(&self) -> Result<Vec<Arrival>> {
        let list = || {
            let mut all = BTreeMap::new();
            for (at, source) in self.sources.iter().enumerate() {
                for name in source.epochs()? {
                    all.entry(name).or_insert_with(|| vec![false; self.sources.len()])[at] = true;
                }
            }
            for (is_in, source) in all.values_mut().take(1).flatten().zip(&self.sources) {
                *is_in |= source.directory().is_none();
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

    /// Each input's files of an epoch.
    fn open(&self, arrival: Option<&Arrival>) -> Result<Vec<Input>> {
        self.open_epochs(|input| match arrival {
            Some(arrival) if arrival.is_in[input] => std::slice::from_ref(&arrival.name),
            _ => &[],
        })
    }

    /// Each input's files of the epochs that `names` gives for it.
    fn open_epochs<'n>(&self, names: impl Fn(usize) -> &'n [String]) -> Result<Vec<Input>> {
        (0..self.sources.len()).map(|input| self.open_input(input, names(input))).collect()
    }

    fn open_input(&self, input: usize, epochs: &[String]) -> Result<Input> {
        let (LiveInput { read, needs, .. }, source) =
            (&self.spec.inputs[input], &self.sources[input]);
        let paths = Vec::from_iter(epochs.iter().flat_map(|name| source.paths_of(name)));
        if source.directory().is_none() && !paths.is_empty() {
            return self.job.whole_input(&paths, read, needs);
        }
        let read = ReadOptions { no_escapes: read.no_escapes || self.is_verbatim, ..read.clone() };
        let needs =
            Needs { writes_names: needs.writes_names && !self.is_verbatim, ..needs.clone() };
        let schema = self.columns.schemas[input].clone();
        self.job.input_under(&paths, &read, &needs, schema, self.is_verbatim)
    }

    fn run(&mut self, kind: StepKind, epoch: Option<&str>, inputs: Vec<Input>) -> Result<()> {
        let bad_rows =
            self.job.running.bad_rows.as_ref().map(|path| match (kind, &self.bad_rows) {
                (StepKind::Batch, _) => path.clone(),
                (StepKind::Update, Some(file)) => file.descriptor().into(),
                _ => NOWHERE.into(),
            });
        let path = self.spec.output.map(|output| match epoch {
            _ if !self.follow.follow => Ok(output.to_owned()),
            Some(epoch) if self.job.running.explain.is_none() => unpublished(output, epoch),
            _ => Ok(output.join(epoch.unwrap_or("EPOCH"))),
        });
        let starts_over = std::mem::take(&mut self.starts_over);
        if starts_over {
            self.plan.take();
        }
        let mut windows = self.windows.bounds(epoch.unwrap_or_default());
        for (window, source) in windows.iter_mut().zip(&self.sources) {
            window.is_constant = source.directory().is_none();
        }
        (self.step)(&Step {
            inputs,
            windows,
            latest: self.windows.lasts(),
            journal_version: self.journal_version,
            types: &self.columns.types,
            plan: &self.plan,
            held: &self.windows,
            job: self.job,
            mode: StepMode { kind, starts_over, is_snapshot: self.follow.snapshot },
            path: path.transpose()?,
            dir: self.dir.as_deref(),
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

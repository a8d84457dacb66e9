//! Runs a live job's steps, in every process alike.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::epochs::{
    self, Arrival, BadRowsFile, Fingerprint, RecordEntry, Schedule, Until, VERSION, Windows, hidden,
};
use super::operators::{Purpose, Round};
use super::step::{Spelling, spelling};
use super::{Follow, LiveJob, Step, Window};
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
        paths.chain(live.output).try_for_each(crate::files::refuse_url)?;
        let lengths = self.windows(live.inputs.len())?;
        let mut driver = Driver {
            job,
            live,
            step: &mut step,
            is_following: self.follow,
            piled_bytes: None,
            write: live.write.clone(),
            windows: Windows::new(&lengths),
            headings: vec![None; lengths.len()],
            spelling: None,
            journal_version: VERSION,
            starts_over: false,
            bad_rows: None,
        };
        if !self.follow {
            return driver.report();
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
            Some(_) => driver.survey_all().and_then(|all| driver.explain(Purpose::Answer, &all)),
            None => driver.follow(dir, &lengths, self.until.as_deref().map(Until)),
        }
    }
}

struct Driver<'a> {
    job: &'a Job,
    live: &'a LiveJob<'a>,
    step: &'a mut dyn FnMut(&Step<'_>) -> Result<()>,
    is_following: bool,
    /// Without `--follow`, the bytes of all epochs' files.
    piled_bytes: Option<u64>,
    write: WriteOptions,
    windows: Windows,
    /// Each input's columns, from its first epoch that had any.
    headings: Vec<Option<InputSchema>>,
    /// Set by the first epoch that shows any columns.
    spelling: Option<Spelling>,
    /// The journal's version when the last epoch was written.
    journal_version: u32,
    /// Whether the next round drops all state.
    starts_over: bool,
    /// In process 0, the file that each epoch adds to.
    bad_rows: Option<BadRowsFile>,
}

impl Driver<'_> {
    fn follow(&mut self, dir: &Path, lengths: &[Window], until: Option<Until<'_>>) -> Result<()> {
        let (job, live) = (self.job, self.live);
        let open = || Schedule::open(self.directories(), dir, live.all_settings(lengths));
        let mut schedule = (job.process.cluster.index() == 0).then(open).transpose()?;
        let past = share(job, schedule.as_ref().map(Schedule::past))?;
        (self.headings, self.spelling) = (past.headings, past.spelling);
        self.journal_version = past.version;
        past.arrivals.iter().for_each(|arrival| self.windows.admit(arrival));
        if let Some(schedule) = &mut schedule {
            if let Some((until, last)) = until.zip(self.windows.last()) {
                schedule.check_until(until, last)?;
            }
            schedule.verify(&self.windows)?;
            let entry = RecordEntry::left_in(dir, schedule.epochs())?;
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
            let outcome = self.answer(dir, &arrival, &mut schedule);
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
    fn answer(
        &mut self,
        dir: &Path,
        arrival: &Arrival,
        schedule: &mut Option<Schedule>,
    ) -> Result<()> {
        let (mut inputs, mut new_headings) = (self.open(Some(arrival))?, Vec::new());
        if let Some(headings) = self.new_headings(&inputs) {
            self.spelling = self.spelling.or(spelling(&headings));
            if self.windows.last().is_some() {
                self.verify(schedule)?;
                self.run(Purpose::Withdraw, None, self.open(None)?)?;
                self.headings.clone_from(&headings);
                self.restore(schedule)?;
                inputs = self.open(Some(arrival))?;
            }
            (self.headings, new_headings) = (headings.clone(), headings);
        }
        if let Some(schedule) = schedule {
            self.bad_rows
                .iter_mut()
                .try_for_each(|rows| rows.map_output(dir, schedule.epochs()))?;
            schedule.begin(&arrival.name, new_headings)?;
        }
        self.windows.admit(arrival);
        self.journal_version = VERSION;
        self.run(Purpose::Answer, Some(&arrival.name), inputs)
    }

    /// Checks every epoch in the windows, and has all processes wait for the outcome.
    fn verify(&self, schedule: &mut Option<Schedule>) -> Result<()> {
        let own = schedule.as_mut().map(|schedule| schedule.verify(&self.windows).map(|()| true));
        share(self.job, own.transpose()?).map(drop)
    }

    /// The batch job.
    fn report(&mut self) -> Result<()> {
        let arrivals = self.survey_all()?;
        let mut paths = Vec::new();
        for arrival in &arrivals {
            paths.extend((0..self.headings.len()).filter_map(|at| self.path(at, arrival)));
        }
        let bytes = || paths.iter().map(|path| Ok(Fingerprint::of(path)?.bytes)).sum();
        self.piled_bytes = Some(from_first(self.job, bytes)?);
        if self.job.running.explain.is_some() {
            return self.explain(Purpose::Report, &arrivals);
        }
        self.open_bad_rows(true)?;
        arrivals.iter().for_each(|arrival| self.windows.admit(arrival));
        for arrival in &arrivals {
            self.run(Purpose::Load, Some(&arrival.name), self.open(Some(arrival))?)?;
        }
        self.run(Purpose::Report, None, self.open(None)?)
    }

    fn explain(&mut self, purpose: Purpose, arrivals: &[Arrival]) -> Result<()> {
        let first = arrivals.first();
        self.run(purpose, first.map(|first| first.name.as_str()), self.open(first)?)
    }

    /// Finds every epoch that is there, and the inputs' columns.
    fn survey_all(&mut self) -> Result<Vec<Arrival>> {
        let list = || {
            let mut all = BTreeMap::new();
            for (at, input) in self.directories().iter().enumerate() {
                for name in epochs::list(input)? {
                    all.entry(name).or_insert_with(|| vec![false; self.headings.len()])[at] = true;
                }
            }
            Ok(all.into_iter().map(|(name, is_in)| Arrival { name, is_in }).collect::<Vec<_>>())
        };
        let arrivals = from_first(self.job, list)?;
        for arrival in &arrivals {
            if self.headings.iter().any(Option::is_none)
                && let Some(headings) = self.new_headings(&self.open(Some(arrival))?)
            {
                self.headings = headings;
            }
        }
        Ok(arrivals)
    }

    /// Builds the state anew from the epochs in the windows.
    fn restore(&mut self, schedule: &mut Option<Schedule>) -> Result<()> {
        self.starts_over = true;
        for arrival in self.windows.all_held() {
            self.run(Purpose::Load, Some(&arrival.name), self.open(Some(&arrival))?)?;
        }
        // What has just been read must be what the committed epochs were made of.
        self.verify(schedule)?;
        self.run(Purpose::Recall, None, self.open(None)?)
    }

    fn directories(&self) -> Vec<PathBuf> {
        self.live.inputs.iter().map(|(dir, ..)| dir.clone()).collect()
    }

    /// An epoch's directory in `input`, if that has it.
    fn path(&self, input: usize, arrival: &Arrival) -> Option<PathBuf> {
        arrival.is_in[input].then(|| self.live.inputs[input].0.join(&arrival.name))
    }

    /// Each input's files of an epoch.
    fn open(&self, arrival: Option<&Arrival>) -> Result<Vec<Input>> {
        let open = |(at, (_, read, needs)): (usize, &(PathBuf, &ReadOptions, _))| {
            let path = arrival.and_then(|arrival| self.path(at, arrival));
            self.job.input_under(path.as_slice(), read, needs, self.headings[at].clone())
        };
        self.live.inputs.iter().enumerate().map(open).collect()
    }

    /// The columns of `inputs`, if any of them shows its own for the first time.
    fn new_headings(&self, inputs: &[Input]) -> Option<Vec<Option<InputSchema>>> {
        let headings: Vec<_> = inputs.iter().map(Input::heading).collect();
        let is_new = headings.iter().flatten().count() > self.headings.iter().flatten().count();
        is_new.then_some(headings)
    }

    fn open_bad_rows(&mut self, is_new: bool) -> Result<()> {
        let path = self.job.running.bad_rows.as_ref();
        let path = path.filter(|_| self.job.process.cluster.index() == 0);
        self.bad_rows = path.map(|path| BadRowsFile::open(path, is_new)).transpose()?;
        Ok(())
    }

    fn run(&mut self, purpose: Purpose, epoch: Option<&str>, inputs: Vec<Input>) -> Result<()> {
        let is_repeat = self.is_following && purpose != Purpose::Answer;
        let bad_rows = match &self.bad_rows {
            Some(bad_rows) if !is_repeat => bad_rows.descriptor(),
            _ => NOWHERE.into(),
        };
        let path = self.live.output.map(|output| match epoch {
            _ if !self.is_following => output.to_owned(),
            Some(epoch) if self.job.running.explain.is_none() => hidden(output, epoch),
            _ => output.join(epoch.unwrap_or("EPOCH")),
        });
        let starts_over = std::mem::take(&mut self.starts_over);
        (self.step)(&Step {
            inputs,
            tenures: self.windows.tenures(epoch.unwrap_or_default()),
            epoch,
            latest: self.windows.lasts(),
            journal_version: self.journal_version,
            job: self.job,
            round: Round { purpose, is_repeat, starts_over, piled_bytes: self.piled_bytes },
            path,
            dir: self.live.output.filter(|_| self.is_following),
            spelling: self.spelling,
            write: &self.write,
            bad_rows: self.job.running.bad_rows.as_ref().map(|_| Path::new(&bad_rows)),
        })
    }
}

/// In every process, the value that process 0 has.
fn share<T: Serialize + DeserializeOwned>(job: &Job, own: Option<T>) -> Result<T> {
    Ok(job.process.cluster.all_gather(&own)?.swap_remove(0).expect("process 0 has the value"))
}

/// In every process, what process 0 has `find`.
fn from_first<T: Serialize + DeserializeOwned>(
    job: &Job,
    find: impl FnOnce() -> Result<T>,
) -> Result<T> {
    share(job, (job.process.cluster.index() == 0).then(find).transpose()?)
}

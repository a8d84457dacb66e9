//! Opens only those partitions of an input that a plan reads.
//!
//! A plan needs its inputs' columns, and only the plan tells which files may be left unopened. So a job with
//! a partitioned input is planned in several passes:
//!
//! | pass | examines | what follows |
//! |---|---|---|
//! | `Blind` | no file; the input is presumed to have every column that the job names | `Narrowed`, or `Sampled` if there is no plan |
//! | `Sampled` | one file | `Narrowed`, or `Whole` if there is no plan |
//! | `Narrowed` | the partitions that the earlier plan reads | the job runs, or `Whole` if there is no plan or it reads others |
//! | `Whole` | all files | the job runs |
//!
//! The first two only *probe*: they read no rows and create no output. All processes take the same passes.

use std::cell::{Cell, RefCell};

use super::Job;
use crate::files::input::{Examining, FoundFiles, InputRequest, Listing};
use crate::{Error, Input, Result};

/// Ends a pass whose plan cannot run. No user sees it.
const PLAN_AGAIN: &str = "the job must be planned again";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    Blind,
    Sampled,
    Narrowed,
    Whole,
}

/// What a job has learnt in the passes so far.
#[derive(Default)]
pub(super) struct Pruning {
    /// `None` unless the job is being planned in passes.
    pass: Cell<Option<Pass>>,
    /// The pass that follows if this one ends in a usage error.
    next_pass: Cell<Option<Pass>>,
    /// Whether this pass has got as far as an output or a plan that runs.
    is_planned: Cell<bool>,
    /// Every pass opens its inputs in the same order. This many have been opened in this one.
    opened: Cell<usize>,
    openings: RefCell<Vec<Opening>>,
}

impl Pruning {
    pub fn is_in_probing_pass(&self) -> bool {
        matches!(self.pass.get(), Some(Pass::Blind | Pass::Sampled))
    }
}

/// Some inputs that are opened together.
#[derive(Default)]
pub(super) struct Opening {
    pub inputs: Vec<Input>,
    /// Whether each pass opens them again. Otherwise all their files have been examined, once.
    pub is_deferred: bool,
    /// In process 0, the files of deferred inputs.
    found: Vec<FoundFiles>,
    /// For each input, the partitions that the probing plan reads.
    read: Vec<Vec<bool>>,
}

impl Opening {
    /// Finds and examines the files of `inputs`, which are its own from the `first` on.
    pub fn list(
        &mut self,
        first: usize,
        inputs: &[InputRequest<'_>],
        examining: &[Examining],
        threads: usize,
    ) -> Result<Vec<Listing>> {
        if !self.is_deferred {
            // A missing file should be reported before any pipe is waited for.
            let found = inputs.iter().map(FoundFiles::of).collect::<Result<Vec<_>>>()?;
            self.is_deferred = !matches!(examining, [Examining::All, ..])
                && found.iter().any(FoundFiles::is_partitioned)
                && !found.iter().any(FoundFiles::has_pipe);
            if !self.is_deferred {
                let all = Vec::from_iter(inputs.iter().map(|_| Examining::All));
                return Listing::take(inputs, &found, &all, threads);
            }
            self.found = found;
        }
        Listing::take(inputs, &self.found[first..], examining, threads)
    }
}

impl Job {
    /// Calls `body`, which opens inputs and then has its plan [reviewed](Self::review_scans), once for each pass.
    /// That is once in all unless an input is partitioned.
    pub(crate) fn in_pruning_passes<T>(&self, mut body: impl FnMut() -> Result<T>) -> Result<T> {
        let Pruning { pass, next_pass, is_planned, opened, openings } = &self.pruning;
        let mut narrowed_error = None;
        pass.set(Some(Pass::Blind));
        loop {
            opened.set(0);
            is_planned.set(false);
            let outcome = body().and_then(|done| match self.is_probing() {
                true => Err(Error::Usage(PLAN_AGAIN.into())),
                false => Ok(done),
            });
            let ended = pass.replace(next_pass.take());
            // Any other error may be one process's alone.
            let may_go_on =
                matches!(outcome, Err(Error::Usage(_))) && self.process.abort.check().is_ok();
            if pass.get().is_none() || !may_go_on {
                pass.set(None);
                openings.take();
                // A fault in a pruned file is not what the user has to mend.
                return outcome.map_err(|error| match error {
                    Error::Input { .. } if !is_planned.get() => narrowed_error.unwrap_or(error),
                    _ => error,
                });
            }
            let is_users =
                |error: &Error| ended == Some(Pass::Narrowed) && error.to_string() != PLAN_AGAIN;
            narrowed_error = outcome.err().filter(is_users);
            self.outputs.take().iter().for_each(crate::Output::discard);
            for opening in openings.borrow_mut().iter_mut().filter(|own| own.is_deferred) {
                let stale = std::mem::take(&mut opening.inputs);
                self.inputs
                    .borrow_mut()
                    .retain(|input| !stale.iter().any(|own| own.is_same(input)));
            }
        }
    }

    /// Opens `inputs` as far as this pass needs them.
    pub(super) fn open_for_pass(&self, inputs: &[InputRequest<'_>]) -> Result<Vec<Input>> {
        let Pruning { pass, next_pass, opened, openings, .. } = &self.pruning;
        let Some(pass) = pass.get() else { return self.open_all(inputs) };
        let (nth, mut openings) = (opened.replace(opened.get() + 1), openings.borrow_mut());
        if nth == openings.len() {
            openings.push(Opening::default());
        } else if !openings[nth].is_deferred {
            return Ok(openings[nth].inputs.clone());
        }
        let opening = &mut openings[nth];
        let examining = |at: usize| match (pass, opening.read.get(at)) {
            (Pass::Blind, _) => Examining::Nothing,
            (Pass::Sampled, _) => Examining::Partitions(Vec::new()),
            (Pass::Narrowed, Some(read)) => Examining::Partitions(read.clone()),
            _ => Examining::All,
        };
        let examining = Vec::from_iter((0..inputs.len()).map(examining));
        let outcome = self.open_into(opening, inputs, &examining);
        if opening.is_deferred {
            next_pass.set(match pass {
                Pass::Blind => Some(Pass::Sampled),
                Pass::Sampled | Pass::Narrowed => Some(Pass::Whole),
                Pass::Whole => None,
            });
        } else if outcome.is_err() {
            next_pass.set(None);
        }
        outcome.map(|()| opening.inputs.clone())
    }

    /// Whether some files of its inputs may not have been examined, so that its plan must be reviewed.
    pub(crate) fn has_deferred_files(&self) -> bool {
        self.pruning.pass.get() != Some(Pass::Whole)
            && self.pruning.openings.borrow().iter().any(|opening| opening.is_deferred)
    }

    /// Whether it is planned only to learn which partitions it reads.
    pub(crate) fn is_probing(&self) -> bool {
        self.pruning.is_in_probing_pass() && self.has_deferred_files()
    }

    /// Says that a later error is not for want of examined files, unless the job is only probing.
    pub(super) fn end_planning(&self) {
        if !self.is_probing() {
            self.pruning.next_pass.set(None);
            self.pruning.is_planned.set(true);
        }
    }

    /// Ends this pass with an error, unless a plan that has these `scans` can run.
    pub(crate) fn review_scans(&self, scans: &[&Input]) -> Result<()> {
        let (is_probing, mut lacks_files, mut prunes) = (self.is_probing(), false, false);
        for opening in self.pruning.openings.borrow_mut().iter_mut().filter(|own| own.is_deferred) {
            let read =
                Vec::from_iter(opening.inputs.iter().map(|own| own.partitions_read_by(scans)));
            let mut pairs = read.iter().flatten().zip(opening.read.iter().flatten());
            lacks_files |= pairs.any(|(&is_read, &is_examined)| is_read && !is_examined);
            prunes |= read.iter().flatten().any(|is_read| !is_read);
            opening.read = read;
        }
        let next = if is_probing && prunes { Pass::Narrowed } else { Pass::Whole };
        self.pruning.next_pass.set((is_probing || lacks_files).then_some(next));
        match self.pruning.next_pass.get() {
            Some(_) => Err(Error::Usage(PLAN_AGAIN.into())),
            None => {
                self.end_planning();
                Ok(())
            }
        }
    }
}

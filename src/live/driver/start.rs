//! Checks a live job's flags and inputs, and starts its driver.

use std::cell::OnceCell;
use std::path::Path;

use super::{Driver, FixTypes, share};
use crate::live::epochs::{Source, Until, VERSION, Windows};
use crate::live::tables::{Columns, OpenTypes, StepTables};
use crate::live::{Follow, LiveJob, LiveSpec, Step, WindowLength};
use crate::{Error, Job, Result, storage};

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
        let spec = live.spec()?;
        self.check(job, &spec)?;
        let sources = live.inputs.iter().map(|(dir, ..)| Source::Epochs(dir.clone()));
        self.drive(job, &spec, sources.collect(), (None, false), &mut step)
    }

    /// As [`run`](Self::run), for a job that has `plan` bind a plan to each step's tables, and `run`
    /// run it. An input that is no directory of epochs is constant. The flag says whether the job may write
    /// a header or a row before any input has shown columns.
    pub(crate) fn run_planned<P>(
        &self,
        job: &Job,
        spec: &LiveSpec<'_>,
        writes_without_columns: bool,
        plan: impl Fn(&StepTables<'_>) -> Result<P>,
        run: impl Fn(P, &Step<'_>) -> Result<()>,
    ) -> Result<()> {
        self.check(job, spec)?;
        let paths = Vec::from_iter(spec.inputs.iter().map(|input| &input.paths[..]));
        let own = (job.process.cluster.index() == 0).then(|| Source::of_all(job, &paths));
        let sources = share(job, own.transpose()?)?;
        let fix_types: FixTypes<'_> = &|tables| plan(tables).map(drop);
        self.drive(job, spec, sources, (Some(fix_types), writes_without_columns), &mut |step| {
            run(plan(&StepTables::new(&step.inputs, step.types, OpenTypes::Text))?, step)
        })
    }

    /// Refuses flags that cannot work.
    fn check(&self, job: &Job, spec: &LiveSpec<'_>) -> Result<()> {
        let paths = spec.inputs.iter().flat_map(|input| &input.paths).map(|path| &**path);
        paths.chain(spec.output).try_for_each(|path| storage::of(path).map(drop))?;
        self.windows(spec.inputs.len())?;
        let problem = match spec.output {
            _ if !self.follow => return Ok(()),
            path if path.is_none_or(|path| path == Path::new("-")) => {
                "--follow writes a directory; name one with -o"
            }
            _ if spec.write.overwrite => {
                "--overwrite cannot be used with --follow, since a live job resumes after the \
                 last epoch in its output directory; remove the directory to start over"
            }
            // Each epoch appends to the file.
            _ => return job.running.bad_rows.iter().try_for_each(|path| storage::refuse_url(path)),
        };
        Err(Error::Usage(problem.into()))
    }

    fn drive(
        &self,
        job: &Job,
        spec: &LiveSpec<'_>,
        sources: Vec<Source>,
        (fix_types, writes_without_columns): (Option<FixTypes<'_>>, bool),
        step: &mut dyn FnMut(&Step<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut lengths = self.windows(sources.len())?;
        for ((length, source), input) in lengths.iter_mut().zip(&sources).zip(&spec.inputs) {
            *length = match (source, input.window) {
                (Source::Epochs(_), own) => own.unwrap_or(*length),
                (Source::Constant(_), None | Some(WindowLength::All)) => WindowLength::All,
                (Source::Constant(_), Some(_)) => {
                    return Err(Error::Usage(format!(
                        "{} is not a directory of epochs, so it has no window; leave out window \
                         => N",
                        source.name()
                    )));
                }
            };
        }
        let mut driver = Driver {
            job,
            follow: self,
            spec,
            sources,
            fix_types,
            step,
            write: spec.write.clone(),
            windows: Windows::new(&lengths),
            columns: Columns::unknown(lengths.len()),
            format: None,
            writes_without_columns,
            dir: spec.output.filter(|_| self.follow).map(Path::to_owned),
            is_verbatim: false,
            journal_version: VERSION,
            starts_over: false,
            plan: OnceCell::new(),
            bad_rows: None,
        };
        let Some(dir) = spec.output.filter(|_| self.follow) else { return driver.run_once() };
        driver.write.parts.get_or_insert(1);
        match job.running.explain {
            Some(_) => driver.explain(),
            None => driver.follow(dir, self.until.as_deref().map(Until)),
        }
    }
}

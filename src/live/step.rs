//! What a live job's code is given each time that it is called.

use std::path::{Path, PathBuf};

use super::Tenure;
use super::operators::{Purpose, Round, Standing, counted};
use crate::dataflow::Increment;
use crate::files::input::InputSchema;
use crate::format::Format;
use crate::{Dialect, Graph, Input, Job, Output, Result, Shape, WriteOptions};

/// The inputs' format that a directory of changes follows.
pub(super) type Spelling = (Format, Dialect);

/// That of the first input that has shown columns.
pub(super) fn spelling(headings: &[Option<InputSchema>]) -> Option<Spelling> {
    headings.iter().flatten().next().map(|heading| (heading.format, heading.dialect))
}

/// One epoch's files, and the place for what comes of them.
///
/// Steps also rebuild the state after a restart, and then write nothing. Each must call
/// [`dataflow`](Self::dataflow) once, and build the same graph.
pub struct Step<'a> {
    /// For each input, the epoch's files, which may be none. All epochs have the same columns.
    pub inputs: Vec<Input>,
    /// For each input, what [`Exchange::keep`](crate::Exchange::keep) needs to know of its window.
    pub tenures: Vec<Tenure>,
    /// The epoch's name, unless the step reads none.
    pub epoch: Option<&'a str>,
    /// For each input, the name of its latest epoch in the result that the step arrives at.
    pub latest: Vec<Option<&'a str>>,
    /// The journal's version when that result was written. It is old only while a restart rebuilds what an
    /// earlier release wrote. A job whose rows have changed since then builds the old rows in such a
    /// step, and the next epoch takes them back.
    pub journal_version: u32,
    pub(super) job: &'a Job,
    pub(super) round: Round,
    pub(super) path: Option<PathBuf>,
    /// Under `--follow`, the directory of all epochs.
    pub(super) dir: Option<&'a Path>,
    pub(super) spelling: Option<Spelling>,
    pub(super) write: &'a WriteOptions,
    pub(super) bad_rows: Option<&'a Path>,
}

impl Step<'_> {
    /// The output for changes to rows of `shape`. Under `--follow`, a shape that has an input's format
    /// gets that of the first input to have shown columns, so that all epochs have one.
    pub fn output(&self, shape: &Shape) -> Result<Output> {
        let (path, abort) = (self.path.as_deref(), self.job.process.abort.clone());
        let purpose = self.round.purpose;
        let mut shape = if purpose == Purpose::Answer { counted(shape) } else { shape.clone() };
        if let Some(dir) = self.dir {
            shape = shape.within(dir, self.spelling);
        }
        if purpose.writes() {
            self.job.output(path, self.write, &shape)
        } else {
            Output::plan(path, self.write, &shape, self.job.process.budget.row, abort)
        }
    }

    /// Has each worker `build` the graph, runs it, and commits the output.
    pub fn dataflow(
        &self,
        build: impl Fn(&Graph<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let round = self.round;
        let increment =
            Increment { is_repeat: round.is_repeat, has_result: round.purpose.writes() };
        let build = move |graph: &Graph<'_>| {
            Standing::begin(graph, round);
            build(graph)
        };
        self.job.run_graph(Some(increment), self.bad_rows, build).map(drop)
    }
}

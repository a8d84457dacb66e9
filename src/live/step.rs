//! What a live job's code is given each time that it is called.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use super::Tenure;
use super::journal::Syncing;
use crate::dataflow::{Purpose, Round, counted};
use crate::{Graph, Input, Job, Output, Result, Shape, WriteOptions};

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
    pub(super) job: &'a Job,
    pub(super) round: Round,
    pub(super) path: Option<PathBuf>,
    pub(super) write: &'a WriteOptions,
    pub(super) bad_rows: Option<&'a Path>,
    pub(super) begun: Cell<Option<Syncing>>,
}

impl Step<'_> {
    /// The output for changes to rows of `shape`.
    pub fn output(&self, shape: &Shape) -> Result<Output> {
        let (path, abort) = (self.path.as_deref(), self.job.process.abort.clone());
        match self.round.purpose {
            Purpose::Answer => self.job.output(path, self.write, &counted(shape)),
            Purpose::Report => self.job.output(path, self.write, shape),
            _ => Output::plan(path, self.write, shape, abort),
        }
    }

    /// Has each worker `build` the graph, runs it, and commits the output.
    pub fn dataflow(
        &self,
        build: impl Fn(&Graph<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let await_journal = || self.begun.take().map_or(Ok(()), Syncing::wait);
        self.job.run_graph(Some(self.round), self.bad_rows, &await_journal, build).map(drop)
    }
}

//! What a live job's code is given each time that it is called.

use std::any::Any;
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::epochs::Windows;
use super::operators::{LiveState, StepKind, StepMode, counted};
use super::tables::FixedTypes;
use super::{Day, WindowBounds};
use crate::dataflow::Increment;
use crate::files::input::InputSchema;
use crate::format::Format;
use crate::{Dialect, Graph, Input, Job, Output, Result, Shape, WriteOptions};

/// The format and dialect of the inputs, which the directory of changes takes on.
pub(super) type DirectoryFormat = (Format, Dialect);

/// The format of the first input that has shown columns.
pub(super) fn directory_format(schemas: &[Option<InputSchema>]) -> Option<DirectoryFormat> {
    schemas.iter().flatten().next().map(|schema| (schema.format, schema.dialect))
}

/// One run of a live job's graph: the files that it reads, and the output that it writes.
///
/// With `--follow` there is a step for each new epoch. Further steps rebuild the state after a restart,
/// and write nothing. Each step must call [`dataflow`](Self::dataflow) once, and build the same graph.
pub struct Step<'a> {
    /// For each input, the files that the step reads, which may be none: one epoch's or, without `--follow`,
    /// those of all. [`key_with_epoch`](crate::RowStream::key_with_epoch) tells a mapper a row's epoch.
    pub inputs: Vec<Input>,
    /// For each input, what [`Exchange::keep`](crate::Exchange::keep) needs to know of its window.
    pub windows: Vec<WindowBounds>,
    /// For each input, the name of the last epoch in its window, once the step has run.
    pub latest: Vec<Option<&'a str>>,
    /// The journal's version when the last of those epochs was written. It is an old version only while
    /// a restart rebuilds what an earlier release wrote. If a job's rows have changed since that
    /// release, it builds the old rows in such a step, and the next epoch retracts them.
    pub journal_version: u32,
    pub(super) types: &'a [FixedTypes],
    pub(super) held: &'a Windows,
    pub(super) job: &'a Job,
    pub(super) mode: StepMode,
    /// The plan that the workers' state was built for, once a step has chosen it.
    pub(crate) plan: &'a OnceCell<Box<dyn Any>>,
    pub(super) path: Option<PathBuf>,
    /// Under `--follow`, a path whose extensions say the format and the codec of all epochs.
    pub(super) dir: Option<&'a Path>,
    pub(super) format: Option<DirectoryFormat>,
    pub(super) write: &'a WriteOptions,
    pub(super) bad_rows: Option<&'a Path>,
}

impl<'a> Step<'a> {
    /// The names of the epochs in the inputs' windows, once the step has run.
    pub fn epochs(&self) -> BTreeSet<&'a str> {
        let held = (0..self.inputs.len()).flat_map(|input| self.held.held(input));
        held.map(String::as_str).collect()
    }

    /// Those names by their [`Day`]. It is an error if one of them is no day.
    pub fn days(&self) -> Result<BTreeMap<Day, String>> {
        self.epochs().into_iter().map(|name| Ok((Day::parse(name)?, name.into()))).collect()
    }

    /// The output for changes to rows of `shape`, or under `--snapshot` for those rows. Under `--follow`, a shape that has an input's format
    /// gets that of the first input to have shown columns, so that all epochs have one.
    pub fn output(&self, shape: &Shape) -> Result<Output> {
        let (path, abort) = (self.path.as_deref(), self.job.process.abort.clone());
        let kind = self.mode.kind;
        let has_counts = kind == StepKind::Update && !self.mode.is_snapshot;
        let mut shape = if has_counts { counted(shape) } else { shape.clone() };
        if let Some(dir) = self.dir {
            shape = shape.within(dir, self.format);
        }
        if kind.writes() {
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
        let mode = self.mode;
        // Without `--follow`, the only step is an ordinary dataflow.
        let increment = (mode.kind != StepKind::Batch)
            .then_some(Increment { is_repeat: mode.kind != StepKind::Update });
        let build = move |graph: &Graph<'_>| {
            LiveState::begin(graph, mode);
            build(graph)
        };
        self.job.run_graph(increment, self.bad_rows, build).map(drop)
    }
}

//! Rows and time for each operator of a plan, under `--stats`.
//!
//! The pipeline that reads an operator counts its rows. A filter or a probe runs within the mapper that follows
//! it, so its time is estimated from a few batches, and moved from that mapper's operator to its own.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::operator::{Build, Explained, Operator};
use crate::expr::Batch;
use crate::live::{Changes, WindowBounds};
use crate::runtime::{OperatorMeter, OperatorStats, Process};
use crate::{Graph, Result, RowStream};

/// One batch in so many is timed, since reading the clock can take as long as filtering a batch.
const BATCHES_FOR_A_TIMING: u32 = 16;

/// An operator that is charged for what it adds to a graph. All its explanations have the same meter.
pub(super) struct Metered {
    operator: Box<dyn Operator>,
    explained: Explained,
}

impl Metered {
    pub fn boxed(operator: Box<dyn Operator>) -> Box<dyn Operator> {
        Box::new(Self { explained: operator.explain(), operator })
    }
}

impl Operator for Metered {
    fn rows<'scope>(&self, build: &Build<'_, 'scope>) -> Result<RowStream<'scope>> {
        build.graph.charging(&self.explained.meter, || self.operator.rows(build))
    }

    fn changes<'scope>(
        &self,
        build: &Build<'_, 'scope>,
        windows: &[WindowBounds],
    ) -> Result<Changes<'scope>> {
        build.graph.charging(&self.explained.meter, || self.operator.changes(build, windows))
    }

    fn first_rows<'scope>(&self, build: &Build<'_, 'scope>) -> Option<RowStream<'scope>> {
        build.graph.charging(&self.explained.meter, || self.operator.first_rows(build))
    }

    fn explain(&self) -> Explained {
        self.explained.clone()
    }
}

impl Explained {
    /// Has `add` add this whole plan to `graph`, and `--stats` list its operators.
    pub fn measure<T>(self: &Arc<Self>, graph: &Graph<'_>, add: impl FnOnce() -> T) -> T {
        if graph.context.process.counts_rows {
            let plan = Arc::clone(self);
            graph.report_plan(move || {
                let mut operators = Vec::new();
                plan.list(None, &mut operators);
                operators
            });
        }
        graph.charging(&self.meter, add)
    }

    /// Appends it and all below it in the order of `--explain`, and returns its `id`. Its `reader` may have
    /// counted its rows.
    fn list(&self, reader: Option<u64>, operators: &mut Vec<OperatorStats>) -> usize {
        let (id, (rows, seconds)) = (operators.len() + 1, self.meter.read());
        let (name, rows) = (self.line.clone(), rows.or(reader));
        operators.push(OperatorStats { id, name, inputs: Vec::new(), rows, seconds });
        let passed = rows.filter(|_| self.passes_all_rows);
        operators[id - 1].inputs =
            self.inputs.iter().map(|input| input.list(passed, operators)).collect();
        id
    }
}

/// The steps of a pipeline that one line of `--explain` stands for.
#[derive(Clone)]
pub(super) struct StepGroup {
    pub steps: Range<usize>,
    pub meter: Arc<OperatorMeter>,
}

/// Measures the steps of one worker's pipeline.
#[derive(Clone)]
pub(super) struct StepMeters {
    /// The source's come first. Each has its rows and its time in the chunk in hand.
    groups: Vec<(StepGroup, u64, Duration)>,
    /// The operator within which the steps run.
    host: Arc<OperatorMeter>,
    batches: u32,
    process: Arc<Process>,
    worker: usize,
}

impl StepMeters {
    /// For a pipeline of the operator that is being added to `graph`. Without `--stats` there are none.
    pub fn new(groups: &[StepGroup], graph: &Graph<'_>) -> Option<Self> {
        let (host, process) = (graph.charged_meter()?, Arc::clone(&graph.context.process));
        groups.iter().for_each(|group| group.meter.add_rows(0));
        let groups = groups.iter().map(|group| (group.clone(), 0, Duration::ZERO)).collect();
        let worker = graph.context.index % process.budget.workers;
        Some(Self { groups, host, batches: 0, process, worker })
    }

    /// Has `apply` take `batch` through each group's steps in turn.
    #[inline(never)]
    pub fn apply<'a>(
        &mut self,
        batch: &mut Batch<'a>,
        apply: &mut dyn FnMut(Range<usize>, &mut Batch<'a>),
    ) {
        self.batches = (self.batches + 1) % BATCHES_FOR_A_TIMING;
        for (group, rows, time) in self.groups.iter_mut().filter(|own| !own.0.steps.is_empty()) {
            let start = (self.batches == 0).then(Instant::now);
            apply(group.steps.clone(), batch);
            *time += start.map_or(Duration::ZERO, |start| start.elapsed());
            *rows += u64::from(batch.live().count_ones());
        }
    }

    /// Adds a chunk of `source_rows` to the meters, unless it was only read for a sample.
    pub fn end_chunk(&mut self, source_rows: u64) {
        let is_sample = self.process.meters[self.worker].is_sampling.load(Relaxed);
        self.groups[0].1 = source_rows;
        for (group, rows, time) in &mut self.groups {
            let rows = std::mem::take(rows);
            let seconds = (std::mem::take(time) * BATCHES_FOR_A_TIMING).as_secs_f64();
            if !is_sample {
                group.meter.add_rows(rows);
                group.meter.add_seconds(seconds);
                self.host.add_seconds(-seconds);
            }
        }
    }
}

//! Rows and time for each operator, under `--stats`.
//!
//! Timely times each turn that it gives an operator. A plan's operator is made of several of timely's, and is
//! charged for them all. Any other graph is reported as timely has it, which is how `--explain` shows it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use timely::worker::Worker;

use super::operator_log::OperatorLog;
use super::{Graph, WorkerContext};
use crate::runtime::{OperatorMeter, OperatorStats};

/// How the names start of operators that count nothing, because they pass on all that they get.
const PASS_ALL_ROWS: [&str; 4] = ["Concatenate", "Exchange and arrange", "Route each part", "Sink"];

/// The way from one operator to another, by their indices in the dataflow.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Edge {
    pub producer: usize,
    /// It may be left out where the producer does the counting.
    pub consumer: Option<usize>,
}

/// What the workers of a process have measured of one dataflow.
#[derive(Default)]
pub(super) struct ProcessProfile {
    /// Reads the meters of the plan that the dataflow runs, if it runs one.
    plan: OnceLock<Box<dyn Fn() -> Vec<OperatorStats> + Send + Sync>>,
    timely_operators: Mutex<Vec<OperatorStats>>,
}

impl ProcessProfile {
    pub fn take_operators(&self) -> Vec<OperatorStats> {
        match self.plan.get() {
            Some(read) => read(),
            None => std::mem::take(&mut self.timely_operators.lock().unwrap()),
        }
    }
}

/// What one worker measures of one dataflow.
pub(super) struct WorkerProfile {
    dataflow: usize,
    log: OperatorLog,
    /// The plan's operator that is charged for timely's from each identifier on, in ascending order.
    charged: RefCell<Vec<(usize, Option<Arc<OperatorMeter>>)>>,
    rows: RefCell<BTreeMap<Edge, u64>>,
}

impl WorkerProfile {
    /// For the dataflow that `worker` builds next.
    pub fn start(worker: &Worker) -> Self {
        let (charged, rows) = Default::default();
        Self {
            dataflow: worker.next_dataflow_index(),
            log: OperatorLog::start(worker),
            charged,
            rows,
        }
    }

    /// The plan's operator that is charged for timely's with this `id`.
    fn charged_for(&self, id: usize) -> Option<Arc<OperatorMeter>> {
        self.charged.borrow().iter().rfind(|(first, _)| *first <= id)?.1.clone()
    }

    /// Adds what it has measured to the plan's meters, and to `sums`.
    pub fn finish(&self, sums: &ProcessProfile) {
        let (log, mut operators) = (self.log.read(), Vec::<OperatorStats>::new());
        for (&(_, index), operator) in log.operators.iter().filter(|own| own.0.0 == self.dataflow) {
            let seconds = log.seconds(operator);
            self.charged_for(operator.id).inspect(|meter| meter.add_seconds(seconds));
            let rows = if PASS_ALL_ROWS.iter().any(|start| operator.name.starts_with(start)) {
                let rows_of = |&input: &usize| operators.iter().find(|own| own.id == input)?.rows;
                operator.inputs.iter().map(rows_of).sum()
            } else {
                // Each of several consumers has counted the same rows.
                let edges = self.rows.borrow();
                edges.iter().filter(|own| own.0.producer == index).map(|own| *own.1).max()
            };
            let (name, inputs) = (operator.name.clone(), operator.inputs.clone());
            operators.push(OperatorStats { id: index, name, inputs, rows, seconds });
        }
        OperatorStats::add_all(&mut sums.timely_operators.lock().unwrap(), operators);
    }
}

impl WorkerContext {
    /// Counts `rows` that have gone along `edge`. An edge that counts none has an unknown number, not 0.
    pub(super) fn count_rows(&self, edge: Edge, rows: u64) {
        if let Some(profile) = &self.profile {
            *profile.rows.borrow_mut().entry(edge).or_default() += rows;
        }
    }
}

impl Graph<'_> {
    /// Charges `meter` for the operators that `add` adds, except where a call within `add` names another.
    pub(crate) fn charging<T>(&self, meter: &Arc<OperatorMeter>, add: impl FnOnce() -> T) -> T {
        let Some(profile) = &self.context.profile else { return add() };
        let charge = |meter| {
            profile.charged.borrow_mut().push((self.scope.worker().peek_identifier(), meter));
        };
        let outer = self.charged_meter();
        charge(Some(Arc::clone(meter)));
        let added = add();
        charge(outer);
        added
    }

    /// The meter that is being [charged](Self::charging). Without `--stats` there is none.
    pub(crate) fn charged_meter(&self) -> Option<Arc<OperatorMeter>> {
        self.context.profile.as_ref()?.charged_for(usize::MAX)
    }

    /// What counts the rows that reach an output along `edge`, for the operator that is being charged too.
    pub(super) fn written_rows_counter(&self, edge: Edge) -> impl Fn(u64) + use<> {
        let (context, meter) = (self.context.clone(), self.charged_meter());
        let count = move |rows| {
            context.count_rows(edge, rows);
            meter.iter().for_each(|meter| meter.add_rows(rows));
        };
        count(0);
        count
    }

    /// Has `--stats` list the operators that `read` gives when the dataflow has ended, in place of timely's.
    pub(crate) fn report_plan(
        &self,
        read: impl Fn() -> Vec<OperatorStats> + Send + Sync + 'static,
    ) {
        self.context.process_context.profile.plan.get_or_init(|| Box::new(read));
    }
}

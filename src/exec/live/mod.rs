//! Runs a plan as a live job: the batch job's lowering, where rows between stages are signed changes.
//!
//! The first step makes the plan's orders [explicit](Plan::with_explicit_order) and optimizes it. Later steps
//! lower that same plan over their own files, since the state is laid out for it. Each operator with an
//! exchange becomes a *stage*, which keeps what later steps need of its inputs.

mod lower;
mod one_stage;

use std::sync::Arc;

use foldhash::HashMap;
pub(super) use lower::LiveLowering;

use super::Query;
use super::lower::{Lowering, Position};
use super::mapper::Mapper;
use super::operator::{Build, Explained};
use super::rows::RowEncoder;
use crate::expr::Expr;
use crate::live::{Retention, Step};
use crate::plan::{Plan, RowOrder, SortKey, TableScan, optimize_for_live};
use crate::storage::local::print;
use crate::{Error, Input, Job, Output, Partition, Result};

/// The plan that a live job's state is built for.
struct LivePlan {
    plan: Plan,
    /// The inputs of the step that chose it, which its scans have.
    inputs: Vec<Input>,
    columns: Vec<Expr>,
    /// As much of the result's order as is written.
    order: RowOrder,
    partition: Partition,
}

impl Query {
    /// Runs one `step` of a live job, and writes its change to `output`.
    ///
    /// Every scan must be of one of the step's inputs, and every step must run the same query.
    pub fn run_step(&self, job: &Job, step: &Step<'_>, output: &Output) -> Result<()> {
        if let Some(query) = self.with_stored_spellings() {
            return query.run_step(job, step, output);
        }
        if self.is_one_stage() {
            return self.run_one_stage(job, step, output);
        }
        if step.is_batch() {
            return self.run(job, output);
        }
        if step.plan.get().is_none() {
            let chosen = LivePlan::new(self, step)?;
            step.plan.get_or_init(|| Box::new(chosen));
        }
        let chosen = step.plan.get().and_then(|own| own.downcast_ref::<LivePlan>());
        chosen.expect("only a query sets the plan").run(job, step, output)
    }
}

/// Which of a step's `inputs` is that of `scan`.
fn input_of(scan: &TableScan, inputs: &[Input]) -> Result<usize> {
    inputs.iter().position(|input| input.is_same(&scan.input)).ok_or_else(|| {
        Error::Usage(format!(
            "--follow cannot keep a scan of {} up to date, since that is not an input of the live \
             job; add it to the job's inputs, and scan `Step::inputs`",
            scan.name
        ))
    })
}

/// The whole plan of a step that writes the changes of `operator` to `output`.
fn writing_changes(output: &Output, operator: Explained) -> Arc<Explained> {
    let line =
        format!("Keep the state of each epoch, and write its change to {}", output.describe());
    Arc::new(Explained::passing(line, operator))
}

fn print_step(job: &Job, plan: &Explained) -> Result<()> {
    print(super::render(job, plan).as_bytes())
}

impl LivePlan {
    fn new(query: &Query, step: &Step<'_>) -> Result<Self> {
        let (plan, mut order) = query.plan.clone().with_explicit_order()?;
        // As nodes of the plan, the optimizer may rewrite the columns' expressions too.
        let (plan, columns) = plan.compute(query.columns.iter().cloned());
        let columns = Vec::from_iter(columns.into_iter().map(Expr::from));
        let mut partition = query.partition.clone();
        if !step.is_snapshot() {
            order.keys.truncate(order.grouping);
        } else if order.grouping == 0 {
            // As in a batch job, each part gets a run of rows that have no groups.
            (order.grouping, partition) = (order.keys.len(), Partition::Range);
        }
        let keys = order.keys.iter().map(|key| key.expr.clone());
        let read: Vec<_> = columns.iter().cloned().chain(keys).collect();
        let (plan, inputs) = (optimize_for_live(plan, &read), step.inputs.clone());
        Ok(Self { plan, inputs, columns, order, partition })
    }

    /// Has the scans of `plan` read the `inputs` of a later step. `shared` has the shared plans that do.
    fn rebind(
        &self,
        plan: &mut Plan,
        inputs: &[Input],
        shared: &mut HashMap<*const Plan, Arc<Plan>>,
    ) -> Result<()> {
        match plan {
            Plan::Scan(scan) => scan.input = inputs[input_of(scan, &self.inputs)?].clone(),
            Plan::Shared(own) => {
                let key = Arc::as_ptr(&own.input);
                if !shared.contains_key(&key) {
                    let mut input = Plan::clone(&own.input);
                    self.rebind(&mut input, inputs, shared)?;
                    shared.insert(key, Arc::new(input));
                }
                own.input = Arc::clone(&shared[&key]);
            }
            _ => {}
        }
        plan.inputs_mut().into_iter().try_for_each(|input| self.rebind(input, inputs, shared))
    }

    fn run(&self, job: &Job, step: &Step<'_>, output: &Output) -> Result<()> {
        let mut plan = self.plan.clone();
        self.rebind(&mut plan, &step.inputs, &mut HashMap::default())?;
        let mut lowering = Lowering::new(job, &plan, output, self.partition.clone(), true);
        lowering.live = Some(LiveLowering::new(&plan, step)?);

        let position = Position { is_ordered: false, is_last: false };
        let request = lowering.output_request(&plan, &self.columns, position)?;
        let keys: &[SortKey] = &self.order.keys;
        let needed = request.with_exprs(keys.iter().map(|key| &key.expr));
        let mut pipeline = lowering.pipeline(&plan, needed, position)?;
        let (groups, order_by) = keys.split_at(self.order.grouping);
        let layout = lowering.layout(groups, order_by);
        let line = RowEncoder::new(&request.columns, &lowering.encoding(&request), &mut pipeline)?;
        let mapper = Mapper::new(keys, &layout, vec![line], &mut pipeline)?;
        let pipeline = pipeline.finish();
        let explained = writing_changes(output, pipeline.explained.clone());
        if job.is_explaining() {
            return print_step(job, &explained);
        }

        let live = lowering.live.as_ref().expect("it was just set");
        let retention = Retention { is_kept: true, ..live.retention(&plan) };
        let (output, partition) = (output.clone(), self.partition.clone());
        step.dataflow(move |graph| {
            explained.measure(graph, || {
                let build = Build::new(graph, &output, true);
                let exchange = build.exchange([mapper.keyed(&pipeline, &build)?], &layout, None);
                exchange.ungrouped_stage(vec![retention]).sink(
                    layout.clone(),
                    partition.clone(),
                    &output,
                )
            })
        })
    }
}

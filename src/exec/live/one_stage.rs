//! The plans of the `join` and `group` commands: one exchange of cells, straight from the scans.
//!
//! Their reducer writes the output's text, and each epoch's records are dropped whole when it expires. That
//! takes half the state of a general stage, and no stage for the result.

use super::{input_of, print_step, writing_changes};
use crate::exec::Query;
use crate::exec::lower::Lowering;
use crate::exec::operator::Build;
use crate::exec::output_types::with_zones;
use crate::expr::DataType;
use crate::live::Step;
use crate::plan::{Aggregate, JoinOrder, Plan, SortKey};
use crate::{Job, Output, Result};

impl Query {
    pub(super) fn is_one_stage(&self) -> bool {
        let columns = with_zones(&self.plan, &self.columns);
        let are_attributes = columns.iter().all(|column| column.as_attribute().is_some());
        let is_cell = |key: &SortKey| key.expr.data_type == DataType::Cell;
        let is_of_command = match &self.plan {
            Plan::Sort(sort) => {
                sort.keys.iter().any(is_cell) && (sort.offset, sort.limit) == (0, None)
            }
            Plan::Aggregation(aggregation) => {
                // The texts of `string_agg` have positions, which folding does not stamp with their epochs.
                // Folding also keeps only one of a quantile's equal values.
                let is_folded = |own: &(_, _)| {
                    !matches!(own.1, Aggregate::Concat { .. } | Aggregate::Quantile(_))
                };
                are_attributes
                    && aggregation.keys.iter().any(|key| is_cell(&key.1))
                    && aggregation.aggregates.iter().all(is_folded)
            }
            Plan::Join(join) => {
                let is_plain =
                    join.condition.is_none() && join.as_of.is_none() && join.mark.is_none();
                are_attributes && is_plain && join.order == JoinOrder::Key && !join.keys.is_empty()
            }
            _ => false,
        };
        is_of_command && self.plan.inputs().into_iter().all(is_scan)
    }

    pub(super) fn run_one_stage(&self, job: &Job, step: &Step<'_>, output: &Output) -> Result<()> {
        let lowering = Lowering::new(job, &self.plan, output, self.partition.clone(), true);
        let operator = self.lower(&self.plan, &lowering)?;
        let explained = writing_changes(output, operator.explain());
        if job.is_explaining() {
            return print_step(job, &explained);
        }
        let window = |scan| input_of(scan, &step.inputs).map(|input| step.windows[input]);
        let windows: Vec<_> = self.plan.scans().into_iter().map(window).collect::<Result<_>>()?;
        let (output, partition) = (output.clone(), self.partition.clone());
        step.dataflow(move |graph| {
            explained.measure(graph, || {
                let changes = operator.changes(&Build::new(graph, &output, false), &windows)?;
                changes.in_reducer_order().sink(partition.clone(), &output)
            })
        })
    }
}

fn is_scan(plan: &Plan) -> bool {
    match plan {
        Plan::Filter(_) | Plan::Compute(_) => is_scan(plan.inputs()[0]),
        _ => matches!(plan, Plan::Scan(_)),
    }
}

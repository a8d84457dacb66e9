//! Runs a plan: one lowering picks the operators, for batch and live jobs alike.
//!
//! ```text
//! scan ─► filter, compute, hash probe ─► mapper ═► reducer ─► filter, ... ─► mapper ═► reducer ─► output
//! └────────────── a pipeline ──────────────────┘             └──── a pipeline ─────┘
//! ```
//!
//! A pipeline takes a batch of 64 rows at a time from its source to the next exchange. A reducer writes the
//! output's text if nothing follows it, and packed rows otherwise.

mod aggregate;
mod batch_rows;
mod bounds;
mod cell_difference;
mod difference;
mod explain;
mod filter_stages;
mod join;
mod key_by;
mod keys;
mod live;
mod lower;
mod mapper;
mod metering;
mod operator;
mod output_types;
mod packed_batch;
mod pipeline;
mod rows;
mod scan;
mod scan_filter;
mod sort;
mod sources;
mod stored_spelling;
mod typed_difference;
mod window;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::expr::Expr;
use crate::plan::{JoinKey, Plan, optimize, optimize_keeping_scans};
use crate::storage::local::print;
use crate::{Budget, Job, Output, Partition, Result};
use lower::{Lowering, Position};
use operator::{Build, Explained, Operator};
pub(crate) use output_types::with_zones;

/// A plan, and what of it is written.
#[derive(Clone)]
pub struct Query {
    /// What is computed.
    pub plan: Plan,
    /// The output's columns.
    pub columns: Vec<Expr>,
    /// How the last exchange shares its groups among the output's parts.
    pub partition: Partition,
}

impl Query {
    /// Runs it as a batch job, and commits the `output`.
    pub fn run(&self, job: &Job, output: &Output) -> Result<()> {
        if let Some(lines) = self.of_json_lines().filter(|_| output.copies_lines()) {
            return lines.run(job, output);
        }
        if let Some(query) = self.with_stored_spellings() {
            return query.run(job, output);
        }
        self.review(job)?;
        if job.is_explaining() {
            return print(self.explain(job, output)?.as_bytes());
        }
        let plan = self.optimized(job);
        let lowering = Lowering::new(job, &plan, output, self.partition.clone(), false);
        let operator = self.lower(&plan, &lowering)?;
        let explained = Arc::new(writing(output, operator.explain()));
        let (output, takes_turns) = (output.clone(), lowering.has_several_exchanges());
        // A reducer that feeds a mapper holds its buffers beside that one's.
        let Budget { workers, chunk, sort_buffer, .. } = job.process.budget;
        let reserved = job.process.arena.reserve(if takes_turns {
            workers * (2 * chunk + sort_buffer)
        } else {
            0
        });
        job.dataflow(move |graph| {
            let build = Build::new(graph, &output, takes_turns);
            explained.measure(graph, || operator.rows(&build).map(|rows| rows.sink(&output)))
        })?;
        job.process.arena.take_back(reserved);
        Self::note_no_match(&plan, job, lowering.has_matched.load(Relaxed))
    }

    /// The same query with a scan's lines in place of that scan's columns, which are all that it writes.
    fn of_json_lines(&self) -> Option<Self> {
        let first = self.columns.first()?.as_attribute()?;
        let scan = self.plan.scans().into_iter().find(|scan| scan.relation == first.relation)?;
        (first != scan.line()).then(|| Self { columns: vec![scan.line().into()], ..self.clone() })
    }

    /// What [`run`](Self::run) would do, in a job that only explains.
    pub(crate) fn explain(&self, job: &Job, output: &Output) -> Result<String> {
        let plan = self.optimized(job);
        let lowering = Lowering::new(job, &plan, output, self.partition.clone(), false);
        Ok(render(job, &writing(output, self.lower(&plan, &lowering)?.explain())))
    }

    /// Ends the job's [pass](Job::in_pruning_passes), unless it has examined the partitions that the plan reads.
    pub(crate) fn review(&self, job: &Job) -> Result<()> {
        if !job.has_deferred_files() {
            return Ok(());
        }
        let plan = self.optimized(job);
        job.review_scans(&Vec::from_iter(plan.scans().into_iter().map(|scan| &scan.input)))
    }

    fn optimized(&self, job: &Job) -> Plan {
        let optimize =
            if job.running.bad_rows.is_some() { optimize_keeping_scans } else { optimize };
        optimize(self.plan.clone(), &self.columns)
    }

    fn lower(&self, plan: &Plan, lowering: &Lowering<'_>) -> Result<Box<dyn Operator>> {
        let position = Position { is_ordered: true, is_last: true };
        lowering.operator(plan, &lowering.output_request(plan, &self.columns, position)?)
    }

    /// Shows a key of each input of a join that wants a note if it has no match.
    fn note_no_match(plan: &Plan, job: &Job, has_matched: bool) -> Result<()> {
        let mut noted = None;
        plan.visit(&mut |plan| {
            if let Plan::Join(join) = plan
                && join.notes_no_match
            {
                noted = Some(join);
            }
        });
        let Some(join) = noted else { return Ok(()) };
        if job.process.cluster.all_gather(&has_matched)?.contains(&true) {
            return Ok(());
        }
        let columns = |input: &'_ Plan, expr: fn(&JoinKey) -> &Expr| {
            let Plan::Scan(scan) = input else { return None };
            let columns =
                join.keys.iter().map(|key| Some(expr(key).attributes().first()?.index as usize));
            Some((scan.input.clone(), columns.collect::<Option<Vec<_>>>()?))
        };
        if let (Some(left), Some(right)) =
            (columns(&join.left, |key| &key.left), columns(&join.right, |key| &key.right))
        {
            job.note_no_match([(&left.0, &left.1), (&right.0, &right.1)]);
        }
        Ok(())
    }
}

/// The whole plan that writes the rows of `operator` to `output`.
fn writing(output: &Output, operator: Explained) -> Explained {
    Explained::passing(format!("Write {}", output.describe()), operator)
}

fn render(job: &Job, plan: &Explained) -> String {
    plan.render(job.running.explain.expect("the job is explained"))
}

//! Divides the steps of a scan's filter into stages, so that a reader decodes each stage's columns only for
//! the rows that earlier stages have passed.

use std::ops::Range;
use std::sync::Mutex;

use super::pipeline::{PipelineBuilder, Runner};
use crate::Result;
use crate::expr::Expr;
use crate::format::typed::{ColumnChunk, count_rows};
use crate::shuffle::Backoff;

pub(super) struct FilterStages {
    stages: Vec<FilterStage>,
    /// Whether a step may reject a row. All steps are then one stage, so that no other hides that row.
    can_fail: bool,
}

struct FilterStage {
    steps: Range<usize>,
    columns: Vec<usize>,
    backoff: Mutex<Backoff>,
}

impl FilterStages {
    /// Adds `conditions` to `pipeline`. Those that read the same columns are one stage, and stages of fewer
    /// columns come first.
    pub fn of_conditions(conditions: &[Expr], pipeline: &mut PipelineBuilder) -> Result<Self> {
        let can_fail = pipeline.step_count() > 0 || conditions.iter().any(Expr::can_fail);
        let mut stages = Self { stages: Vec::new(), can_fail };
        let columns = Vec::from_iter(conditions.iter().map(|own| columns_of([own])));
        let mut order = Vec::from_iter(0..conditions.len());
        if !can_fail {
            let first_alike = |at: usize| columns.iter().position(|own| *own == columns[at]);
            order.sort_by_cached_key(|&at| (columns[at].len(), first_alike(at)));
        }
        for alike in order.chunk_by(|&a, &b| columns[a] == columns[b]) {
            alike.iter().try_for_each(|&at| pipeline.filter(&conditions[at]))?;
            stages.end_stage([&conditions[alike[0]]], pipeline);
        }
        Ok(stages)
    }

    /// Makes a stage of the steps that `pipeline` has gained, which evaluate `exprs`.
    pub fn end_stage<'a>(
        &mut self,
        exprs: impl IntoIterator<Item = &'a Expr>,
        pipeline: &PipelineBuilder,
    ) {
        let (columns, end) = (columns_of(exprs), pipeline.step_count());
        match self.stages.last_mut() {
            Some(last) if self.can_fail => {
                last.columns.extend(columns);
                last.steps.end = end;
            }
            last => {
                let steps = last.map_or(0, |last| last.steps.end)..end;
                self.stages.push(FilterStage { steps, columns, backoff: Mutex::default() });
            }
        }
    }

    pub fn columns(&self) -> Vec<&[usize]> {
        self.stages.iter().map(|stage| &stage.columns[..]).collect()
    }

    pub fn is_due(&self, stage: usize) -> bool {
        !self.stages[stage].backoff.lock().unwrap().is_resting()
    }

    /// As [`Runner::select`], for the steps of `stage`.
    pub fn select(
        &self,
        stage: usize,
        runner: &Runner,
        chunk: &ColumnChunk,
        passing: &mut [u64],
    ) -> bool {
        let (FilterStage { steps, backoff, .. }, before) =
            (&self.stages[stage], count_rows(passing));
        let is_sound = runner.select(steps.clone(), chunk, passing);
        // The job checks the rows that pass again. A stage that passes over half pays only with a later one.
        let most = if stage + 1 < self.stages.len() { before * 2 / 3 } else { chunk.len / 2 };
        backoff.lock().unwrap().judge(count_rows(passing) <= most);
        is_sound
    }
}

fn columns_of<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<usize> {
    let attributes = exprs.into_iter().flat_map(Expr::attributes);
    let mut columns = Vec::from_iter(attributes.map(|own| own.index as usize));
    columns.sort_unstable();
    columns.dedup();
    columns
}

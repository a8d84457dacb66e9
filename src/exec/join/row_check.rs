//! Reports the bad values of rows that a probe may drop.
//!
//! A merge join computes and writes the values of all its inputs' rows, and a probe needs only those of the rows
//! that it keeps. Memory and processes decide which of them runs, and must not decide whether the job fails.

use super::ProjectedJoin;
use super::values::ValueEncoder;
use crate::Result;
use crate::batch::{Subset, members};
use crate::exec::lower::Lowering;
use crate::exec::pipeline::PipelineBuilder;
use crate::exec::rows::RowEncoder;
use crate::expr::{Batch, Expr};
use crate::format::text::Dialect;
use crate::plan::Side;

/// Writes the values that can fail, and throws them away.
#[derive(Clone)]
pub(super) struct RowCheck {
    values: ValueEncoder,
    /// The output's dialect, if the values are only copies of cells. Text in that dialect needs no check.
    copied_to: Option<Dialect>,
    scratch: Vec<u8>,
}

impl RowCheck {
    /// Rejects the live rows whose values cannot be computed, and those of `rows` that cannot be written.
    #[inline(never)]
    pub fn reject_bad(&mut self, batch: &Batch<'_>, rows: Subset) {
        if batch.text().zip(self.copied_to).is_some_and(|(text, to)| text.row(0).spans_read_as(to))
        {
            return;
        }
        self.values.prepare(batch);
        let values = self.values.of(batch);
        for at in members(rows & batch.live() & !values.rows_in_place()) {
            self.scratch.clear();
            if let Err(error) = values.append(at, &mut self.scratch) {
                batch.reject(at, error);
            }
        }
        crate::memory::free_if_long(&mut self.scratch);
    }
}

impl Lowering<'_> {
    /// The check for the rows of `side` in `pipeline`, if any of their values can fail.
    pub(super) fn row_check(
        &self,
        joining: &ProjectedJoin<'_>,
        side: Side,
        pipeline: &mut PipelineBuilder,
    ) -> Result<Option<RowCheck>> {
        let mut columns = joining.segments(side).concat();
        let fallible = pipeline.fallible_sources(&columns);
        if !fallible.is_empty() {
            // The reader must not skip the rows either, for this join or a later one.
            pipeline.scan_filter = None;
        }
        let dialect = joining.request.dialect;
        let is_copied = |column: &Expr| pipeline.text_column(column).is_some();
        let copied_to = (fallible.is_empty() && columns.iter().all(is_copied)).then_some(dialect);
        // Packed rows hold any value, but the output's text may not hold a cell. A typed file's cells are not
        // checked for that, because its reader skips most rows that match nothing.
        if dialect == Dialect::PACKED || pipeline.table.is_columnar {
            columns = fallible;
        }
        if columns.is_empty() {
            return Ok(None);
        }
        let encoder = RowEncoder::new(&columns, &self.encoding(&joining.request), pipeline)?;
        Ok(Some(RowCheck {
            values: ValueEncoder::new(vec![encoder]),
            copied_to,
            scratch: Vec::new(),
        }))
    }
}

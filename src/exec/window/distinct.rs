//! Counts the distinct values in a frame without holding them.
//!
//! Earlier exchanges number the rows of each partition, and tell each row where its value was last and will be
//! next. A row that enters the frame counts if the last is outside it. One that leaves is counted off if the
//! next is outside it.

use std::ops::Range;

use super::WindowStage;
use super::frame::moves_back;
use super::partition::{PartitionRows, RowReader};
use crate::Result;
use crate::exec::lower::{Lowering, Needed, Position, Request};
use crate::exec::pipeline::PipelineBuilder;
use crate::expr::{DataType, Expr, RelationId};
use crate::plan::{Aggregate, SortKey, WindowFunction};

impl Lowering<'_> {
    /// Adds the exchanges that find the `repeats` of a `stage` to its `pipeline`, if it counts distinct
    /// values. They pass on the `carried` attributes.
    pub(super) fn find_repeats(
        &self,
        stage: &mut WindowStage<'_>,
        pipeline: PipelineBuilder,
        mut carried: Needed,
    ) -> Result<PipelineBuilder> {
        let fresh = || RelationId::fresh().attribute(0, DataType::Number);
        for (_, function) in &stage.functions {
            if let WindowFunction::Aggregate(Aggregate::CountDistinct(key), _) = function
                && !stage.repeats.iter().any(|known| known.0 == *key)
            {
                stage.repeats.push((key.clone(), [fresh(), fresh()]));
            }
        }
        if stage.repeats.is_empty() {
            return Ok(pipeline);
        }
        let mut add = |stage: WindowStage<'_>, pipeline| -> Result<_> {
            carried.extend(stage.functions.iter().map(|function| function.0));
            let columns = Vec::from_iter(carried.iter().copied());
            let request = Request::packed(&columns, Position { is_ordered: false, is_last: false });
            let operator = self.window_stage(stage, pipeline, &request)?;
            Ok(PipelineBuilder::of_packed(operator, self.slot_table(), &columns))
        };
        let number = (fresh(), WindowFunction::RowNumber);
        let line = "Number the rows of each partition".into();
        let numbering = WindowStage::new(stage.partition_by.clone(), stage.order_by.clone(), line);
        let (tie_breakers, retention) = (stage.tie_breakers.clone(), stage.retention);
        let numbering =
            WindowStage { functions: vec![&number], tie_breakers, retention, ..numbering };
        let mut pipeline = add(numbering, pipeline)?;
        // The later exchanges read an earlier one, and no scan.
        stage.retention.iter_mut().for_each(|own| own.window = None);
        let by_number = SortKey::new(number.0, false);
        for (key, [last, next]) in &stage.repeats {
            let shift = |rows| WindowFunction::Shift {
                value: number.0.into(),
                rows,
                default: Expr::null(DataType::Number),
            };
            let (last, next) = ((*last, shift(-1)), (*next, shift(1)));
            let line = format!("Find where each value of {} repeats", self.names.expr(&key.expr));
            let keys = stage.partition_by.iter().chain([key]).cloned().collect();
            let finding = WindowStage::new(keys, vec![by_number.clone()], line);
            let (functions, retention) = (vec![&last, &next], stage.retention);
            pipeline = add(WindowStage { functions, retention, ..finding }, pipeline)?;
        }
        stage.tie_breakers = vec![by_number];
        Ok(pipeline)
    }
}

/// The number of distinct values in a frame that moves forward.
#[derive(Clone)]
pub(super) struct SlidingDistinct {
    entering: RowReader,
    /// None if the frame starts with the partition.
    leaving: Option<RowReader>,
    frame: Range<u64>,
    count: u64,
}

/// The numbers, from 1, of the rows where a value was last and will be next, unless it is null.
#[inline(always)]
fn repeats(argument: &[u8]) -> Option<[u64; 2]> {
    let &[last, next] = argument.as_chunks().0 else { return None };
    Some([last, next].map(u64::from_le_bytes))
}

impl SlidingDistinct {
    pub fn new(entering: RowReader, leaving: Option<RowReader>) -> Self {
        Self { entering, leaving, frame: 0..0, count: 0 }
    }

    pub fn reset(&mut self) {
        (self.frame, self.count) = (0..0, 0);
    }

    /// Moves to the frame `to`, and returns its count.
    pub fn slide(&mut self, rows: &mut PartitionRows<'_, '_, '_>, to: Range<u64>) -> Result<u64> {
        if moves_back(&self.frame, &to) {
            self.reset();
        }
        if let Some(leaving) = self.leaving {
            for index in self.frame.start..to.start.min(self.frame.end) {
                let next = repeats(rows.argument(leaving, index)?).map(|[_, next]| next);
                self.count -=
                    u64::from(next.is_some_and(|next| next == 0 || next > self.frame.end));
            }
        }
        for index in self.frame.end.max(to.start)..to.end {
            let last = repeats(rows.argument(self.entering, index)?).map(|[last, _]| last);
            self.count += u64::from(last.is_some_and(|last| last <= to.start));
        }
        self.frame = to;
        Ok(self.count)
    }
}

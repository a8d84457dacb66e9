//! A join's further condition, which is evaluated on up to 64 pairs at a time.

use std::sync::Arc;

use crate::batch::{BATCH, members};
use crate::exec::mapper::next_segment;
use crate::expr::{Batch, Evaluator, SlotTable};
use crate::format::text::{Dialect, RowBatch};
use crate::shuffle::PADDING;
use crate::{Error, Result};

/// Tells which right values match one left value. Each is the packed columns of its side.
#[derive(Clone)]
pub(super) struct Condition {
    /// For packed rows of the left columns and then the right ones.
    compiled: Arc<(SlotTable, Evaluator)>,
    /// Whether each side has any column.
    has_columns: [bool; 2],
    /// Whether a right value starts with a segment that stands in for the left columns.
    skips_segment: bool,
    /// The pairs that have been offered, as packed rows, and for each its number and its right value.
    pairs: Vec<u8>,
    values: Vec<u8>,
    rights: Vec<(usize, std::ops::Range<usize>)>,
}

impl Condition {
    pub fn new(
        table: SlotTable,
        evaluator: Evaluator,
        has_columns: [bool; 2],
        skips_segment: bool,
    ) -> Self {
        Self {
            compiled: Arc::new((table, evaluator)),
            has_columns,
            skips_segment,
            pairs: Vec::new(),
            values: Vec::new(),
            rights: Vec::new(),
        }
    }

    /// Takes the pair of `left` and the `nth` right value. `matched` sees the right values that match, in
    /// order, by the time of [`flush`](Self::flush).
    pub fn offer(
        &mut self,
        left: &[u8],
        (nth, right): (usize, &[u8]),
        matched: &mut dyn FnMut(usize, &[u8]),
    ) -> Result<()> {
        self.pairs.extend_from_slice(left);
        if self.has_columns == [true; 2] {
            Dialect::PACKED.push_separator(&mut self.pairs);
        }
        let mut columns = right;
        if self.skips_segment {
            next_segment(&mut columns, !self.has_columns[1]);
        }
        self.pairs.extend_from_slice(if self.has_columns[1] { columns } else { &[] });
        self.rights.push((nth, self.values.len()..self.values.len() + right.len()));
        self.values.extend_from_slice(right);
        self.pairs.push(b'\n');
        if self.rights.len() == BATCH || self.pairs.len() >= RowBatch::MOST_BYTES {
            self.flush(matched)
        } else {
            Ok(())
        }
    }

    pub fn flush(&mut self, matched: &mut dyn FnMut(usize, &[u8])) -> Result<()> {
        if self.rights.is_empty() {
            return Ok(());
        }
        self.pairs.extend_from_slice(&[0; PADDING]);
        let (table, evaluator) = &*self.compiled;
        let mut batch = Batch::of_packed(table, &self.pairs, 0);
        batch.advance(false);
        let truths = evaluator.evaluate(&batch, batch.live()).truths() & batch.live();
        if let Some((_, error)) = batch.take_rejected().into_iter().next() {
            return Err(Error::custom(error));
        }
        drop(batch);
        members(truths)
            .for_each(|at| matched(self.rights[at].0, &self.values[self.rights[at].1.clone()]));
        self.pairs.clear();
        self.values.clear();
        self.rights.clear();
        Ok(())
    }
}

//! One aggregate by itself, for a window: each row has a state, and a frame's value is that of its rows' states.

use super::accumulator::{Accumulator, AnyAccumulator, Ranked, StateMerger, check_size, dispatch};
use crate::Result;
use crate::exec::keys::{EncodedKeys, KeyEncoder};
use crate::exec::pipeline::PipelineBuilder;
use crate::exec::rows::Encoding;
use crate::expr::Batch;
use crate::plan::Aggregate;

/// Makes, merges and finishes the states of one aggregate. No bytes at all are the state of no rows.
#[derive(Clone)]
pub(in crate::exec) struct SingleAggregate {
    merger: StateMerger,
    ranks: Vec<EncodedKeys>,
    /// The accumulator's own state of no rows.
    fresh: Vec<u8>,
}

impl SingleAggregate {
    /// For an `aggregate` other than a mean or a count of distinct values. Its rows may come in their order.
    pub fn new(
        aggregate: &Aggregate,
        is_ordered: bool,
        encoding: &Encoding,
        pipeline: &mut PipelineBuilder,
    ) -> Result<Self> {
        let (mut ranks, mut fresh) = (Vec::new(), Vec::new());
        let mut any =
            super::accumulator(aggregate, (&[], is_ordered), encoding, &mut ranks, pipeline)?;
        dispatch!(&mut any, own => own.state(0, own.fresh(), &mut fresh));
        let rank = |keys: &Vec<_>| KeyEncoder::new(keys, false, pipeline).map(EncodedKeys::new);
        let ranks = ranks.iter().map(rank).collect::<Result<_>>()?;
        Ok(Self { merger: StateMerger::new(vec![any]), ranks, fresh })
    }

    /// Reads its arguments in the live rows of `batch`, and may reject rows.
    pub fn read(&mut self, batch: &Batch<'_>) {
        self.ranks.iter_mut().for_each(|rank| rank.read(batch));
        dispatch!(&mut self.merger.accumulators[0], own => own.read(batch));
    }

    /// Appends the state of the row `at`.
    #[inline(always)]
    pub fn row_state(&self, batch: &Batch<'_>, at: usize, out: &mut Vec<u8>) {
        let input = Ranked { batch, ranks: &self.ranks };
        dispatch!(&self.merger.accumulators[0], own => own.row_state(input, at, out));
    }

    /// Makes the `state` of one row say that the row is at `position`.
    #[inline(always)]
    pub fn set_position(&self, state: &mut [u8], position: u64) {
        match &self.merger.accumulators[0] {
            AnyAccumulator::Concat(_) => super::concat::set_row_position(state, position),
            any => dispatch!(any, own => own.set_position(state, position)),
        }
    }

    /// Merges `other` into `held`, which may not grow past `limit` bytes.
    #[inline(always)]
    pub fn merge(&mut self, held: &mut Vec<u8>, other: &[u8], limit: usize) -> Result<()> {
        if held.is_empty() {
            crate::copy::append(held, other);
        } else if !other.is_empty() && self.merger.merge(held, other) {
            return check_size(held.len(), limit);
        }
        Ok(())
    }

    /// Appends the value of `state`, or the mean if that is a sum's.
    #[inline(always)]
    pub fn finish(
        &self,
        state: &[u8],
        is_mean: bool,
        encoding: &Encoding,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let state = if state.is_empty() { &self.fresh } else { state };
        match &self.merger.accumulators[0] {
            AnyAccumulator::Sum(sum) => sum.write(state, is_mean, encoding, out),
            any => dispatch!(any, own => own.finish(state, encoding, out)),
        }
    }
}

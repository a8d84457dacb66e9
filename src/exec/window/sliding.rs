//! An aggregate of a frame that moves forward, in a constant number of merges for each row.
//!
//! The frame's rows are on two stacks. A row enters on the *back* one, whose total is kept. It leaves from the
//! *front* one, where each entry is the total of its row and all later ones there. When the front runs out,
//! the back is turned over onto it. Nothing is subtracted, so this serves every aggregate, and a sum has
//! only the decimal places of the terms in its frame.

use std::ops::Range;

use super::frame::moves_back;
use super::partition::{PartitionRows, RowReader};
use super::spill::SpillStack;
use crate::exec::aggregate::SingleAggregate;
use crate::exec::rows::Encoding;
use crate::memory::free_if_long;
use crate::{Result, copy};

#[derive(Clone)]
pub(super) struct SlidingAggregate {
    aggregate: SingleAggregate,
    is_mean: bool,
    states: RowReader,
    /// Whether the frame starts with the partition. No row then leaves, and the stacks are not used.
    only_grows: bool,
    frame: Range<u64>,
    front: SpillStack,
    back: SpillStack,
    back_total: Vec<u8>,
    scratch: Vec<u8>,
    /// The frame's value as it is written, if that is known.
    value: Vec<u8>,
    has_value: bool,
}

impl SlidingAggregate {
    pub fn new(
        aggregate: SingleAggregate,
        is_mean: bool,
        states: RowReader,
        only_grows: bool,
    ) -> Self {
        let (front, back, back_total, scratch, value) = Default::default();
        Self {
            aggregate,
            is_mean,
            states,
            only_grows,
            frame: 0..0,
            front,
            back,
            back_total,
            scratch,
            value,
            has_value: false,
        }
    }

    pub fn reset(&mut self) {
        self.restart_at(0);
        self.has_value = false;
        [&mut self.back_total, &mut self.scratch, &mut self.value]
            .into_iter()
            .for_each(free_if_long);
    }

    fn restart_at(&mut self, index: u64) {
        self.frame = index..index;
        self.front.clear();
        self.back.clear();
        self.back_total.clear();
    }

    /// Moves to the frame `to`, and returns its value as it is written.
    #[inline(always)]
    pub fn slide(
        &mut self,
        rows: &mut PartitionRows<'_, '_, '_>,
        to: Range<u64>,
        encoding: &Encoding,
    ) -> Result<&[u8]> {
        if !self.has_value || to != self.frame {
            if to.start >= self.frame.end || moves_back(&self.frame, &to) {
                self.restart_at(to.start);
            }
            self.remove_before(to.start, rows)?;
            self.add_before(to.end, rows)?;
            self.finish(rows, encoding)?;
        }
        Ok(&self.value)
    }

    #[inline(always)]
    fn remove_before(&mut self, start: u64, rows: &PartitionRows<'_, '_, '_>) -> Result<()> {
        let (space, limit) = (rows.space(), rows.state_limit());
        for _ in self.frame.start..start {
            if self.front.top(space)?.is_none() {
                self.back_total.clear();
                while let Some(state) = self.back.top(space)? {
                    self.aggregate.merge(&mut self.back_total, state, limit)?;
                    self.front.push(&self.back_total, space)?;
                    self.back.pop(space)?;
                }
                self.back_total.clear();
            }
            self.front.pop(space)?;
        }
        self.frame.start = start;
        Ok(())
    }

    #[inline(always)]
    fn add_before(&mut self, end: u64, rows: &mut PartitionRows<'_, '_, '_>) -> Result<()> {
        let state = &mut self.scratch;
        for index in self.frame.end..end {
            state.clear();
            copy::append(state, rows.argument(self.states, index)?);
            self.aggregate.set_position(state, index);
            self.aggregate.merge(&mut self.back_total, state, rows.state_limit())?;
            if !self.only_grows {
                self.back.push(state, rows.space())?;
            }
        }
        self.frame.end = end;
        Ok(())
    }

    #[inline(always)]
    fn finish(&mut self, rows: &PartitionRows<'_, '_, '_>, encoding: &Encoding) -> Result<()> {
        let mut total = &self.back_total;
        if let Some(front_total) = self.front.top(rows.space())? {
            self.scratch.clear();
            copy::append(&mut self.scratch, front_total);
            self.aggregate.merge(&mut self.scratch, total, rows.state_limit())?;
            total = &self.scratch;
        }
        self.value.clear();
        self.has_value = true;
        self.aggregate.finish(total, self.is_mean, encoding, &mut self.value)
    }
}

//! The records of a job that answers only once. Nothing is looked up in them, so they need no runs.

use std::rc::Rc;

use crate::Result;
use crate::shuffle::{Cursor, SortBuffer, SortedRange, Store};

/// A range's keys are chosen by hash, so a few ranges are a fair sample.
const SAMPLED_RANGES: usize = 4;

/// One worker's pages of all epochs. A group has the same range in each.
#[derive(Clone)]
pub(crate) struct Pile(pub Rc<Store>);

impl Pile {
    /// Shows `visit` some groups' keys, each with the bytes of records that it stands for.
    pub(super) fn sample(&self, mut visit: impl FnMut(&[u8], f64)) -> Result<()> {
        let stride = self.0.ranges().div_ceil(SAMPLED_RANGES);
        self.walk(stride, |cursor| {
            cursor.for_each(|record| {
                visit(record.group_key(), (record.size() * stride) as f64);
                Ok(())
            })
        })
    }

    /// Has `reduce` go through one range in each `stride`.
    pub(super) fn walk(
        &self,
        stride: usize,
        mut reduce: impl FnMut(&mut Cursor<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut sort_buffer = SortBuffer::default();
        (0..self.0.ranges()).step_by(stride).try_for_each(|range| {
            reduce(&mut Cursor::new(&mut SortedRange::new(&self.0, range, 0), &mut sort_buffer))
        })
    }
}

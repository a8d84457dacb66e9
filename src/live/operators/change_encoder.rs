//! Runs reducers on deltas, no faster than the output takes their rows, and encodes the rows as change
//! records.

use std::rc::Rc;

use super::change_record::push_change;
use super::delta_reducer::DeltaReducer;
use crate::dataflow::{Pausable, RangePlanner, WorkerContext, pausable};
use crate::files::Rows;
use crate::files::rows::Span;
use crate::live::state::Delta;
use crate::memory::Buffer;
use crate::{Dialect, KeyLayout, Result};

/// Turns deltas into change records.
pub(super) struct ChangeEncoder {
    pub context: Rc<WorkerContext>,
    pub layout: KeyLayout,
    pub dialect: Dialect,
}

impl ChangeEncoder {
    /// Gives `planner` a sample of the runs' keys. Changes come in key order, so the first of them
    /// would be a poor sample.
    pub fn sample(&self, tasks: &[(DeltaReducer, Delta)], planner: &RangePlanner) -> Result<()> {
        let (mut sample, mut key) = (planner.new_sample(), Vec::new());
        for (_, delta) in tasks {
            delta.sample(|group, bytes| {
                key.clear();
                self.layout.close_group(group, &mut key);
                sample.offer_group(&key, 1, bytes);
            })?;
        }
        planner.submit(true, sample);
        Ok(())
    }

    /// A coroutine that does the `tasks`, and pauses at each chunk of records.
    pub fn start(self, tasks: Vec<(DeltaReducer, Delta)>) -> Result<Pausable<Rows, Result<()>>> {
        pausable(move |pause| {
            let full_at = self.context.process.budget.chunk * 7 / 8;
            let mut from = self.context.first_position();
            let (mut records, mut key, mut scratch) = (Buffer::reused(), Vec::new(), Vec::new());
            for (mut reducer, delta) in tasks {
                reducer.run(&delta, &mut |group, row, sign| {
                    key.clear();
                    self.layout.close_group(group, &mut key);
                    push_change(&key, row.spelled(self.dialect, &mut scratch)?, sign, &mut records);
                    if records.len() >= full_at {
                        pause(chunk(std::mem::take(&mut records), &mut from));
                        records = Buffer::reused();
                    }
                    Ok(())
                })?;
            }
            pause(chunk(records, &mut from));
            Ok(())
        })
    }
}

/// A chunk that holds change `records` in place of text. Its span starts at `from`, which is moved past
/// it.
pub(super) fn chunk(records: Buffer, from: &mut u64) -> Rows {
    let to = *from + records.len().max(1) as u64;
    let span = Span { from: std::mem::replace(from, to), to, ..Span::default() };
    Rows { text: records, span, ..Rows::default() }
}

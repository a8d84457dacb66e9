//! Runs reducers on deltas at the pace of the output, and makes records of their rows.

use std::rc::Rc;

use super::change_record::{end_changes, push_change};
use super::reviser::Reviser;
use crate::dataflow::{Pausable, RangePlanner, WorkerContext, pausable};
use crate::files::Rows;
use crate::files::rows::Span;
use crate::live::state::Delta;
use crate::memory::Buffer;
use crate::{Dialect, KeyLayout, Result};

/// Turns deltas into records of changes.
pub(super) struct Walker {
    pub context: Rc<WorkerContext>,
    pub layout: KeyLayout,
    pub dialect: Dialect,
}

impl Walker {
    /// Changes come in key order, so their first would be a poor sample. The runs are a fair one.
    pub fn sample(&self, tasks: &[(Reviser, Delta)], planner: &RangePlanner) -> Result<()> {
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

    /// A walk that pauses at each chunk of records.
    pub fn start(self, tasks: Vec<(Reviser, Delta)>) -> Result<Pausable<Rows, Result<()>>> {
        pausable(move |pause| {
            let full_at = self.context.process.budget.chunk * 7 / 8;
            let mut from = self.context.first_position();
            let (mut records, mut key, mut scratch) = (Buffer::reused(), Vec::new(), Vec::new());
            for (mut reviser, delta) in tasks {
                reviser.run(&delta, &mut |group, row, sign| {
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

/// A chunk whose text is not rows but `records` of changes. It starts at `from`, which it moves on.
pub(super) fn chunk(mut records: Buffer, from: &mut u64) -> Rows {
    end_changes(&mut records);
    let to = *from + records.len() as u64;
    let span = Span { from: std::mem::replace(from, to), to, ..Span::default() };
    Rows { text: records, span, ..Rows::default() }
}

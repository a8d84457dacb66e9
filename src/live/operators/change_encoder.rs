//! Encodes the rows that a step writes as records, no faster than the output takes them.

use std::rc::Rc;

use super::change_record::{push_change, push_row};
use super::changes::WrittenAs;
use super::delta_reducer::DeltaReducer;
use super::set_aside::SetAsideResult;
use crate::dataflow::{Pausable, RangePlanner, WorkerContext, pausable};
use crate::files::Rows;
use crate::files::rows::Span;
use crate::live::state::{Delta, Sign};
use crate::memory::Buffer;
use crate::{Dialect, KeyLayout, Result};

/// Turns deltas into change records.
pub(super) struct ChangeEncoder {
    pub context: Rc<WorkerContext>,
    pub layout: KeyLayout,
    pub dialect: Dialect,
    pub written: WrittenAs,
}

impl ChangeEncoder {
    /// A coroutine that retracts any result that was `set_aside`, does the `task`, and pauses at each chunk
    /// of records. `planner` gets their sample.
    pub fn start(
        self,
        set_aside: Option<SetAsideResult>,
        task: (DeltaReducer, Delta),
        planner: &RangePlanner,
    ) -> Result<Pausable<Rows, Result<()>>> {
        let (tasks, unkeyed) = match set_aside {
            Some(SetAsideResult::Reduced(reducer, delta, layout))
                if layout.fields() == self.layout.fields() =>
            {
                (vec![(reducer, delta), task], None)
            }
            other => (vec![task], other),
        };
        let mut key = Vec::new();
        sample_groups(planner, |visit| {
            tasks.iter().try_for_each(|(_, delta)| {
                delta.sample(|group, bytes| {
                    key.clear();
                    self.layout.close_group(group, &mut key);
                    visit(&key, bytes);
                })
            })
        })?;
        pausable(move |pause| {
            let (mut records, mut scratch) = (ChangeRecords::new(&self.context, pause), Vec::new());
            if let Some(result) = unkeyed {
                key.clear();
                self.layout.of_changes().push_group_of(b"", &mut key);
                result.for_each_line(self.dialect, |line| {
                    records.push_change(&key, line, Sign::Removed)
                })?;
            }
            let mut number = 0_u64;
            for (mut reducer, delta) in tasks {
                reducer.run(&delta, &mut |group, row, sign| {
                    key.clear();
                    self.layout.close_group(group, &mut key);
                    let line = row.spelled(self.dialect, &mut scratch)?;
                    if self.written == WrittenAs::OrderedRows {
                        number += 1;
                        records.push_row(&key, &number.to_be_bytes(), line);
                    } else {
                        records.push_change(&key, line, sign);
                    }
                    Ok(())
                })?;
            }
            records.finish();
            Ok(())
        })
    }
}

/// Gives `planner` the groups that `draw` shows, each with the bytes that it stands for. Changes come in key
/// order, so the first of them would be a poor sample.
pub(super) fn sample_groups(
    planner: &RangePlanner,
    draw: impl FnOnce(&mut dyn FnMut(&[u8], f64)) -> Result<()>,
) -> Result<()> {
    let mut sample = planner.new_sample();
    draw(&mut |group, bytes| sample.offer_group(group, 1, bytes))?;
    planner.submit(true, sample);
    Ok(())
}

/// Gathers records into chunks, and pauses at each.
pub(super) struct ChangeRecords<'a> {
    records: Buffer,
    from: u64,
    full_at: usize,
    pause: &'a dyn Fn(Rows),
}

impl<'a> ChangeRecords<'a> {
    pub fn new(context: &WorkerContext, pause: &'a dyn Fn(Rows)) -> Self {
        let (from, full_at) = (context.first_position(), context.process.budget.chunk * 7 / 8);
        Self { records: Buffer::reused(), from, full_at, pause }
    }

    #[inline(always)]
    pub fn push_change(&mut self, group: &[u8], line: &[u8], sign: Sign) {
        push_change(group, line, sign, &mut self.records);
        self.pass_on_if_full();
    }

    #[inline(always)]
    pub fn push_row(&mut self, group: &[u8], order: &[u8], line: &[u8]) {
        push_row(group, order, line, &mut self.records);
        self.pass_on_if_full();
    }

    #[inline(always)]
    fn pass_on_if_full(&mut self) {
        if self.records.len() >= self.full_at {
            (self.pause)(chunk(std::mem::take(&mut self.records), &mut self.from));
            self.records = Buffer::reused();
        }
    }

    pub fn finish(mut self) {
        (self.pause)(chunk(self.records, &mut self.from));
    }
}

/// A chunk that holds change `records` in place of text. Its span starts at `from`, which is moved past
/// it.
pub(super) fn chunk(records: Buffer, from: &mut u64) -> Rows {
    let to = *from + records.len().max(1) as u64;
    let span = Span { from: std::mem::replace(from, to), to, ..Span::default() };
    Rows { text: records, span, ..Rows::default() }
}

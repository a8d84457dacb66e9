//! The last stage of a plan that is kept up to date. It keeps the result, and writes its change or all of it.

use std::rc::Rc;

use super::change_encoder::{ChangeRecords, sample_groups};
use super::changes::{WrittenAs, order_and_write};
use super::stage::Stage;
use super::{LiveState, StepKind};
use crate::dataflow::{Pausable, pausable};
use crate::files::Rows;
use crate::key::Field;
use crate::live::state::{MultisetUpdate, Sign};
use crate::{KeyLayout, Output, Partition, Result};
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::Operator;

/// A result that the next update retracts, with the layout of its keys.
pub(super) type SetAsideResult = (Rc<[MultisetUpdate]>, KeyLayout);

/// Which rows of a result are written.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Change,
    Whole(Sign),
}

/// Some rows of a result. A key there is the fields of `layout`, and then the row's line.
struct ResultRows {
    updates: Rc<[MultisetUpdate]>,
    layout: KeyLayout,
    extent: Extent,
}

impl<'scope> Stage<'scope> {
    /// Writes the change to its one multiset, or for a snapshot all of that, to the step's `output`. A
    /// record's key is the fields of `layout` and then a line of the output. The groups of `layout` are
    /// shared among the parts by `partition`.
    pub fn sink(self, layout: KeyLayout, partition: Partition, output: &Output) -> Result<()> {
        let graph = self.exchange.graph.clone();
        let (state, mode, updates) = (LiveState::of(&graph)?, graph.step_mode()?, self.updates()?);
        if mode.kind == StepKind::SetAside && !mode.is_snapshot {
            updates.sink(Pipeline, "Set the result aside", move |(input, _)| {
                input.for_each(|_, updates| {
                    state.set_aside_result.replace(updates.pop().map(|own| (own, layout.clone())));
                })
            });
            return Ok(());
        }
        if !mode.kind.writes() {
            return Ok(());
        }
        let set_aside = state.set_aside_result.take().map(|(updates, layout)| ResultRows {
            updates,
            layout,
            extent: Extent::Whole(Sign::Removed),
        });
        let is_whole = mode.is_snapshot || set_aside.is_some();
        let extent = if is_whole { Extent::Whole(Sign::Added) } else { Extent::Change };
        let written = if mode.is_snapshot { WrittenAs::OrderedRows } else { WrittenAs::Counts };
        let groups = Groups::new(&layout);
        let (context, changes_layout) = (graph.context.clone(), groups.layout.of_changes());
        let start = move |updates, planner: &_| -> Result<Pausable<Rows, Result<()>>> {
            let all: Vec<_> =
                set_aside.into_iter().chain([ResultRows { updates, layout, extent }]).collect();
            let mut groups = groups;
            sample_groups(planner, |visit| {
                all.iter().try_for_each(|rows| {
                    rows.updates[0].sample(rows.extent != Extent::Change, |key, bytes| {
                        visit(groups.split(&rows.layout, key).0, bytes)
                    })
                })
            })?;
            pausable(move |pause| {
                let mut records = ChangeRecords::new(&context, pause);
                all.iter().try_for_each(|rows| rows.write(&mut groups, written, &mut records))?;
                records.finish();
                Ok(())
            })
        };
        let name = "Read the result";
        order_and_write(
            &graph,
            (name, updates, start),
            (changes_layout, written),
            partition,
            output,
        );
        Ok(())
    }
}

impl ResultRows {
    fn write(
        &self,
        groups: &mut Groups,
        written: WrittenAs,
        out: &mut ChangeRecords<'_>,
    ) -> Result<()> {
        let update = &self.updates[0];
        let mut reader =
            if self.extent == Extent::Change { update.read_change()? } else { update.read()? };
        reader.open_all();
        while let Some(record) = reader.next()? {
            let (sign, count) = match self.extent {
                Extent::Change => record.signed_change(),
                Extent::Whole(sign) => (sign, record.count(Sign::Added)),
            };
            let (group, order, line) = groups.split(&self.layout, record.key.bytes());
            for _ in 0..count {
                match written {
                    WrittenAs::OrderedRows => out.push_row(group, order, line),
                    _ => out.push_change(group, line, sign),
                }
            }
        }
        Ok(())
    }
}

/// Finds the groups by which a result's lines are ordered and shared among parts.
struct Groups {
    layout: KeyLayout,
    /// Whether the result has no groups, so that each line is one.
    is_by_line: bool,
    made: Vec<u8>,
}

impl Groups {
    fn new(layout: &KeyLayout) -> Self {
        let is_by_line = layout.is_one_group();
        let layout = if is_by_line { KeyLayout::group_by([Field::TEXT]) } else { layout.clone() };
        Self { layout, is_by_line, made: Vec::new() }
    }

    /// The group, the rest of the order and the line in a `key` that starts with the fields of `layout`.
    #[inline(always)]
    fn split<'k>(
        &'k mut self,
        layout: &KeyLayout,
        key: &'k [u8],
    ) -> (&'k [u8], &'k [u8], &'k [u8]) {
        let line = layout.starting_at(key, layout.fields().len());
        let group_len = key.len() - layout.starting_at(key, layout.grouping).len();
        let (group, order) = key[..key.len() - line.len()].split_at(group_len);
        if !self.is_by_line && layout.fields() == self.layout.fields() {
            return (group, order, line);
        }
        self.made.clear();
        // A result that was set aside may have had keys of other types. Its rows then go under missing ones.
        let cell = if self.is_by_line { line } else { b"" };
        for field in &self.layout.fields()[..self.layout.grouping] {
            let _ = field.encode(cell, &self.layout.notation, &mut self.made);
        }
        (&self.made, order, line)
    }
}

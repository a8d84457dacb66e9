//! The last stage of a plan that is kept up to date. It keeps the result, and writes its change or all of it.

use std::rc::Rc;

use super::change_encoder::{ChangeRecords, sample_groups};
use super::changes::{WrittenAs, order_and_write};
use super::set_aside::SetAsideResult;
use super::stage::Stage;
use super::{LiveState, StepKind};
use crate::dataflow::{Pausable, pausable};
use crate::files::Rows;
use crate::key::Field;
use crate::live::state::{MultisetUpdate, Sign};
use crate::{KeyLayout, Output, Partition, Result};
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::Operator;

/// Which rows of a result are written.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Change,
    Whole(Sign),
}

/// Some rows of a result. A key there is the fields of `layout`, and then the row's line.
pub(super) struct ResultRows {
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
                    let (layout, extent) = (layout.clone(), Extent::Whole(Sign::Removed));
                    let rows = updates.pop().map(|updates| ResultRows { updates, layout, extent });
                    state.set_aside_results.borrow_mut().extend(rows.map(SetAsideResult::Kept));
                })
            });
            return Ok(());
        }
        if !mode.kind.writes() {
            return Ok(());
        }
        let set_aside = state.set_aside_results.borrow_mut().pop_front();
        let is_whole = mode.is_snapshot || set_aside.is_some();
        let extent = if is_whole { Extent::Whole(Sign::Added) } else { Extent::Change };
        let written = if mode.is_snapshot { WrittenAs::OrderedRows } else { WrittenAs::Counts };
        let (set_aside, unkeyed) = match set_aside {
            Some(SetAsideResult::Kept(rows)) => (Some(rows), None),
            other => (None, other),
        };
        let (groups, dialect) = (Groups::new(&layout), output.dialect());
        let (context, changes_layout) = (graph.context.clone(), groups.layout.of_changes());
        let start = move |updates, planner: &_| -> Result<Pausable<Rows, Result<()>>> {
            let all: Vec<_> =
                set_aside.into_iter().chain([ResultRows { updates, layout, extent }]).collect();
            let mut groups = groups;
            sample_groups(planner, |visit| {
                all.iter().try_for_each(|rows| {
                    rows.updates[0].sample(rows.extent != Extent::Change, |key, bytes| {
                        visit(groups.split(&rows.layout, key, rows.line_in(key)).0, bytes)
                    })
                })
            })?;
            pausable(move |pause| {
                let mut records = ChangeRecords::new(&context, pause);
                if let Some(result) = unkeyed {
                    result.for_each_line(dialect, |line| {
                        records.push_change(groups.of_unkeyed(line), line, Sign::Removed)
                    })?;
                }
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
    /// Shows `visit` each row's key, the line that ends that, and its sign.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(&[u8], &[u8], Sign)) -> Result<()> {
        let update = &self.updates[0];
        let mut reader =
            if self.extent == Extent::Change { update.read_change()? } else { update.read()? };
        reader.open_all();
        while let Some(record) = reader.next()? {
            let (sign, count) = match self.extent {
                Extent::Change => record.signed_change(),
                Extent::Whole(sign) => (sign, record.count(Sign::Added)),
            };
            let key = record.key.bytes();
            let line = self.line_in(key);
            (0..count).for_each(|_| visit(key, line, sign));
        }
        Ok(())
    }

    #[inline(always)]
    fn line_in<'k>(&self, key: &'k [u8]) -> &'k [u8] {
        self.layout.starting_at(key, self.layout.fields().len())
    }

    fn write(
        &self,
        groups: &mut Groups,
        written: WrittenAs,
        out: &mut ChangeRecords<'_>,
    ) -> Result<()> {
        self.for_each(|key, line, sign| {
            let (group, order) = groups.split(&self.layout, key, line);
            match written {
                WrittenAs::OrderedRows => out.push_row(group, order, line),
                _ => out.push_change(group, line, sign),
            }
        })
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

    /// The group and the rest of the order in a `key` that is the fields of `layout` and then `line`.
    #[inline(always)]
    fn split<'k>(
        &'k mut self,
        layout: &KeyLayout,
        key: &'k [u8],
        line: &[u8],
    ) -> (&'k [u8], &'k [u8]) {
        let group_len = key.len() - layout.starting_at(key, layout.grouping).len();
        let (group, order) = key[..key.len() - line.len()].split_at(group_len);
        if !self.is_by_line && layout.fields() == self.layout.fields() {
            return (group, order);
        }
        (self.of_unkeyed(line), order)
    }

    /// The group of a `line` that has no key of this layout.
    #[inline(always)]
    fn of_unkeyed(&mut self, line: &[u8]) -> &[u8] {
        self.made.clear();
        self.layout.push_group_of(if self.is_by_line { line } else { b"" }, &mut self.made);
        &self.made
    }
}

//! `--agg` as a mapper and a reducer. Most rows are [folded](super::fold) and never reach the mapper.
//!
//! A row's record is its group's key and its [state](super::state). `--order-by` is in the state and
//! not in the key, so that all rows of a group combine. To count distinct values without holding
//! them, the key goes on past the group, and the sort brings equal values together:
//!
//! ```text
//! group │ 0 │       ─► state
//! group │ n │ value ─► nothing     for the n-th `distinct`
//! ```

use super::pick::Pick;
use super::state::{self, Making, Merger, Room, Slot};
use super::{Aggregate, Table};
use crate::format::text::{Dialect, Row, Variant};
use crate::jobs::common::{KeyColumns, fields};
use crate::key::{Field, KeyType, Notation};
use crate::memory::free_if_long;
use crate::shuffle::HeldKey;
use crate::{Emitter, Error, Group, Input, KeyLayout, Result, RowWriter};

/// Which `distinct` a record is of, counted from 1, or 0 for a state. It is big-endian in keys.
pub(super) type Number = u16;

/// How to compute a [`Table`] from one input.
#[derive(Clone)]
pub(crate) struct Aggregation {
    pub(super) layout: KeyLayout,
    pub(super) keys: KeyColumns,
    pub(super) order_by: Vec<(usize, Field)>,
    pub(super) slots: Vec<Slot>,
    pub(super) distinct: Vec<(usize, Field)>,
    columns: Vec<Source>,
    pub(super) notation: Notation,
    pub(super) dialect: Dialect,
}

/// Where an output column comes from: a field of the key, a slot, or an entry of `distinct`.
#[derive(Clone, Copy)]
enum Source {
    Key(usize),
    Count(usize),
    Sum(usize),
    Mean(usize),
    Pick(usize),
    Distinct(usize),
}

impl Aggregation {
    /// For an output in `dialect`.
    pub fn new(table: Table<'_>, input: &Input, dialect: Dialect) -> Result<Self> {
        let keys = KeyColumns::new(table.keys, input)?;
        let order_by = KeyColumns::new(table.order_by, input)?.0;
        let order_by = order_by.into_iter().zip(fields(table.order_by)).collect();
        let (mut slots, mut distinct, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        // Equal text is spelled alike, except with CSV's optional quotes, escapes or `--null`.
        let has_one_spelling = (!dialect.quoted || dialect.hive)
            && !dialect.variant.has(Variant::ESCAPED)
            && input.options().nulls.is_empty();
        for place in table.selected(input)? {
            let first_cell;
            let aggregate = match table.keys.get(place) {
                Some(key) if key.field.kind == KeyType::Text && has_one_spelling => {
                    columns.push(Source::Key(place));
                    continue;
                }
                Some(key) => {
                    first_cell = Aggregate::First(key.column.clone());
                    &first_cell
                }
                None => &table.aggregates[place - table.keys.len()],
            };
            let column = aggregate.parts().1.map_or(Ok(0), |column| input.column(column))?;
            let mut slot = |slot| place_of(slot, &mut slots);
            let pick = |by, highest| Slot::Pick { column, by, highest };
            let field = |kind| Field { kind, descending: false };
            columns.push(match *aggregate {
                Aggregate::Count => Source::Count(slot(Slot::Count)),
                Aggregate::Sum(_) => Source::Sum(slot(Slot::Sum { column })),
                Aggregate::Mean(_) => Source::Mean(slot(Slot::Sum { column })),
                Aggregate::Min(_, kind) => Source::Pick(slot(pick(Some(field(kind)), false))),
                Aggregate::Max(_, kind) => {
                    Source::Pick(slot(pick(Some(field(kind).desc()), false)))
                }
                Aggregate::First(_) => Source::Pick(slot(pick(None, false))),
                Aggregate::Last(_) => Source::Pick(slot(pick(None, true))),
                Aggregate::Distinct(_, kind) => {
                    Source::Distinct(place_of((column, field(kind)), &mut distinct))
                }
            });
        }
        let notation = input.notation().clone();
        let mut layout = KeyLayout::group_by(fields(table.keys)).notation(&notation);
        if distinct.len() > Number::MAX.into() {
            return Err(Error::Usage(format!("--agg takes at most {} `distinct`s", Number::MAX)));
        }
        if !distinct.is_empty() {
            layout = layout.order_by([Field::TEXT]);
        }
        Ok(Self { layout, keys, order_by, slots, distinct, columns, notation, dialect })
    }

    /// The key of the mapper's records.
    pub fn layout(&self) -> KeyLayout {
        self.layout.clone()
    }

    /// What follows the group key in the key of a state.
    pub(super) fn state_key_end(&self) -> &'static [u8] {
        if self.distinct.is_empty() { &[] } else { &[0; size_of::<Number>()] }
    }

    /// Rows that tie on `--order-by` are ordered by [`Row::position`].
    pub fn mapper(&self) -> impl FnMut(&Row<'_>, &mut Emitter) -> Result<()> + use<> {
        let (plan, mut order, mut value) = (self.clone(), Vec::new(), Vec::new());
        let is_plain = plan.order_by.is_empty() && plan.distinct.is_empty();
        #[inline(always)]
        move |row, out| {
            let room = Room::after(out.map_output.bytes.len(), out.state_limit);
            if !is_plain
                && plan.order_and_count(row, &mut order, &mut value, room, out)?
                && plan.slots.is_empty()
            {
                return Ok(());
            }
            let Self { keys, slots, distinct, notation, dialect, .. } = &plan;
            let mut record = out.record();
            keys.add(row, &mut record)?;
            if !distinct.is_empty() {
                record.encoded_order(|key| key.extend_from_slice(plan.state_key_end()));
            }
            let making = Making { order: &order, notation, dialect: *dialect };
            record.value_with(
                #[inline(always)]
                |state| {
                    for slot in slots {
                        slot.append(row, making, state)?;
                        room.check(state)?;
                    }
                    Ok(())
                },
            )
        }
    }

    /// Encodes the row's `order`, and emits its `distinct` values. Returns whether there was any.
    #[inline(never)]
    fn order_and_count(
        &self,
        row: &Row<'_>,
        order: &mut Vec<u8>,
        value: &mut Vec<u8>,
        room: Room,
        out: &mut Emitter,
    ) -> Result<bool> {
        order.clear();
        for &(column, field) in &self.order_by {
            state::encode(row.cell(column)?, field, &self.notation, order)?;
        }
        let mut has_record = false;
        for (&(column, field), number) in self.distinct.iter().zip(1..=Number::MAX) {
            value.clear();
            if state::encode(row.cell(column)?, field, &self.notation, value)? {
                let mut record = out.record();
                self.keys.add(row, &mut record)?;
                record.encoded_order(|key| {
                    key.extend_from_slice(&number.to_be_bytes());
                    key.extend_from_slice(value);
                });
                record.value(b"")?;
                room.check(&out.map_output.bytes)?;
                has_record = true;
            }
        }
        Ok(has_record)
    }

    /// Merges a record's value into one of the caller's. An empty one takes the other's bytes.
    pub fn folder(&self) -> impl FnMut(&mut Vec<u8>, &[u8]) + use<> {
        let mut merger = Merger::new(&self.slots);
        move |held, new| {
            if held.is_empty() {
                held.extend_from_slice(new);
            } else if let Some(grown) = merger.merge(held, new) {
                std::mem::swap(held, grown);
                free_if_long(grown);
            }
        }
    }

    /// Makes a record's `value` say that all of its rows were at `position`.
    pub fn set_positions(&self, mut value: &mut [u8], position: u64) {
        for slot in if value.is_empty() { &[] } else { &self.slots[..] } {
            if let Slot::Pick { .. } = slot {
                Pick::at(value).set_position(value, position);
            }
            let size = slot.size(value);
            value = &mut value[size..];
        }
    }

    /// It writes one row for a group that has any record, and keeps nothing between groups.
    pub fn reducer(
        &self,
    ) -> impl FnMut(&mut Group<'_, '_>, &mut RowWriter<'_>) -> Result<()> + use<> {
        let mut reducer = Reducer {
            merger: Merger::new(&self.slots),
            state: Vec::new(),
            starts: vec![0; self.slots.len()],
            counts: vec![0; self.distinct.len()],
            last: HeldKey::new(),
            text: Vec::new(),
            plan: self.clone(),
        };
        move |group, out| {
            if reducer.read(group)? { reducer.write(group.key(), out) } else { Ok(()) }
        }
    }
}

/// Where `item` is in `list`, to which it is added if it is new.
pub(super) fn place_of<T: PartialEq>(item: T, list: &mut Vec<T>) -> usize {
    list.iter().position(|other| *other == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

struct Reducer {
    plan: Aggregation,
    merger: Merger,
    state: Vec<u8>,
    /// Where each slot is in `state`.
    starts: Vec<usize>,
    /// One for each `distinct`.
    counts: Vec<u64>,
    /// The end of the last distinct value's key.
    last: HeldKey,
    /// A cell that is being written.
    text: Vec<u8>,
}

impl Reducer {
    /// Returns whether the group has a record.
    #[inline(always)]
    fn read(&mut self, group: &mut Group<'_, '_>) -> Result<bool> {
        let Self { merger, state, counts, last, .. } = self;
        state.clear();
        counts.iter_mut().for_each(|count| *count = 0);
        let (mut has_record, mut is_first) = (false, true);
        let room = Room::after(0, group.state_limit());
        while let Some(record) = group.next_record()? {
            has_record = true;
            let new = record.value();
            if new.is_empty() {
                let order = record.padded_key().after(record.padded_group().len());
                if let Some(&number) = order.bytes().first_chunk()
                    && let Some(count) =
                        counts.get_mut(usize::from(Number::from_be_bytes(number)).wrapping_sub(1))
                {
                    *count += u64::from(is_first || !order.equals(last.get()));
                    last.set(order);
                    is_first = false;
                }
            } else if state.is_empty() {
                record.padded_value().append_to(state);
                room.check(state)?;
            } else if let Some(grown) = merger.merge(state, new) {
                std::mem::swap(state, grown);
                free_if_long(grown);
                room.check(state)?;
            }
        }
        Ok(has_record)
    }

    #[inline(always)]
    fn write(&mut self, key: &[u8], out: &mut RowWriter<'_>) -> Result<()> {
        let Self { plan, state, starts, counts, text, .. } = self;
        for next in 1..starts.len() {
            let start = starts[next - 1];
            starts[next] = start + plan.slots[next - 1].size(&state[start..]);
        }
        let slot = |index: usize| &state[starts[index]..];
        for &source in &plan.columns {
            text.clear();
            match source {
                Source::Key(index) => out.field(&plan.layout, key, index)?,
                Source::Count(index) => out.int(state::count(slot(index)))?,
                Source::Distinct(index) => out.int(counts[index])?,
                Source::Pick(index) => state::write_pick(slot(index), out)?,
                Source::Sum(index) | Source::Mean(index) => {
                    let (terms, sum, _) = state::sum(slot(index));
                    match source {
                        _ if terms == 0 => text.extend_from_slice(plan.dialect.null()),
                        Source::Sum(_) => sum.write(&plan.notation, text),
                        _ => sum.write_mean(terms, &plan.notation, text),
                    }
                    out.cell(text.as_slice())?;
                }
            }
        }
        [state, text].into_iter().for_each(free_if_long);
        out.end_row();
        Ok(())
    }
}

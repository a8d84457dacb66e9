//! Aggregation after the exchange: merges a group's states, and writes its row.

use std::cell::Cell;

use super::accumulator::{Accumulator, AnyAccumulator, StateMerger, check_size, dispatch};
use super::count;
use super::quantile::{QuantileFinder, QuantileList};
use super::values::ListNumber;
use crate::exec::keys;
use crate::exec::rows::Encoding;
use crate::expr::DataType;
use crate::memory::free_if_long;
use crate::shuffle::{HeldKey, PADDING, Padded};
use crate::{Group, KeyLayout, Result, RowWriter};

/// Where an output column comes from.
#[derive(Clone, Copy)]
pub(super) enum OutputColumn {
    /// This field of the key.
    Key(usize, DataType),
    /// This accumulator.
    Value(usize),
    /// The mean of this accumulator, which is a sum.
    Mean(usize),
    /// The number of terms of this accumulator, which is a sum.
    Terms(usize),
    /// This count of distinct values.
    Distinct(usize),
    /// Of this list, this quantile.
    Quantile(usize, usize),
}

pub(super) struct FinalAggregate {
    layout: KeyLayout,
    columns: Vec<OutputColumn>,
    encoding: Encoding,
    merger: StateMerger,
    states: Vec<u8>,
    /// Where each field of the group key starts, and where the last one ends.
    field_starts: Vec<Cell<usize>>,
    /// Where each accumulator's state is in `states`.
    starts: Vec<usize>,
    /// One for each count of distinct values.
    counts: Vec<u64>,
    /// The end of the last distinct value's key.
    last: HeldKey,
    lists: Vec<QuantileList>,
    finders: Vec<QuantileFinder>,
}

impl FinalAggregate {
    pub fn new(operator: &super::AggregateOperator) -> Self {
        let super::AggregateOperator { table, layout, columns, encoding, .. } = operator;
        Self {
            layout: layout.clone(),
            columns: columns.clone(),
            encoding: encoding.clone(),
            merger: StateMerger::new(table.accumulators.clone()),
            states: Vec::new(),
            field_starts: vec![Cell::new(0); layout.grouping_fields() + 1],
            starts: vec![0; table.accumulators.len()],
            counts: vec![0; table.distinct.len()],
            last: HeldKey::new(),
            lists: table.quantiles.clone(),
            finders: vec![QuantileFinder::default(); table.quantiles.len()],
        }
    }

    /// Writes one row for a group that has any record.
    #[inline(always)]
    pub fn reduce(&mut self, group: &mut Group<'_, '_>, out: &mut RowWriter<'_>) -> Result<()> {
        let has_only_states = self.counts.is_empty() && self.lists.is_empty();
        // The states of a group's only record are read where they lie.
        let (key, states) = if let Some(only) = group.only_record().filter(|_| has_only_states) {
            check_size(only.value().len(), group.state_limit())?;
            find_starts(&self.merger.accumulators, only.value(), &mut self.starts);
            (only.padded_group(), only.value())
        } else if self.read(group)? {
            (group.padded_key(), &self.states[..])
        } else {
            return Ok(());
        };
        self.write(key, states, out)?;
        free_if_long(&mut self.states);
        Ok(())
    }

    /// Writes the row of the group `key`, which has these `states`, `counts` of distinct values and
    /// quantiles. It swaps `finders` with its own.
    #[inline]
    pub fn write_of(
        &mut self,
        key: &[u8],
        (states, counts, finders): (&[u8], &[i64], &mut [QuantileFinder]),
        out: &mut RowWriter<'_>,
    ) -> Result<()> {
        self.finders.swap_with_slice(finders);
        find_starts(&self.merger.accumulators, states, &mut self.starts);
        self.counts.iter_mut().zip(counts).for_each(|(own, &count)| *own = count as u64);
        let mut room = std::mem::take(&mut self.states);
        room.clear();
        room.extend_from_slice(key);
        room.extend_from_slice(&[0; PADDING]);
        self.write(Padded::new(&room, key.len()), states, out)?;
        free_if_long(&mut room);
        self.states = room;
        Ok(())
    }

    /// Returns whether the group has a record.
    #[inline(always)]
    fn read(&mut self, group: &mut Group<'_, '_>) -> Result<bool> {
        let Self { merger, states, starts, counts, last, lists, finders, .. } = self;
        let (limit, mut has_record) = (group.state_limit(), false);
        states.clear();
        let mut next = group.next_record()?;
        while let Some(record) = next.filter(|record| !record.value().is_empty()) {
            if !std::mem::replace(&mut has_record, true) {
                record.padded_value().append_to(states);
                check_size(states.len(), limit)?;
            } else if merger.merge(states, record.value()) {
                check_size(states.len(), limit)?;
            }
            next = group.next_record()?;
        }
        if has_record {
            find_starts(&merger.accumulators, states, starts);
        }
        has_record |= next.is_some();
        counts.iter_mut().for_each(|count| *count = 0);
        for (list, finder) in lists.iter().zip(&mut *finders) {
            finder.open(list, count::load(&states[starts[list.count]..]));
        }
        let mut is_first = true;
        while let Some(record) = next {
            let order = record.padded_key().after(record.padded_group().len());
            let Some((&number, value)) = order.bytes().split_first_chunk() else { break };
            let list = usize::from(ListNumber::from_be_bytes(number)).wrapping_sub(1);
            if let Some(count) = counts.get_mut(list) {
                *count += u64::from(is_first || !order.equals(last.get()));
                last.set(order);
                is_first = false;
            } else if let Some(own @ [_, ..]) = finders.get_mut(list - counts.len()..) {
                own[0].offer(value, 1);
                if own.len() == 1 && own[0].is_done() {
                    break;
                }
            }
            next = group.next_record()?;
        }
        Ok(has_record)
    }

    #[inline(always)]
    fn write(&self, key: Padded<'_>, states: &[u8], out: &mut RowWriter<'_>) -> Result<()> {
        let Self { layout, columns, encoding, merger, starts, counts, field_starts, .. } = self;
        let accumulators = &merger.accumulators;
        let (fields, is_bare) = (&layout.fields()[..layout.grouping_fields()], layout.is_bare());
        // The fields up to this one have their starts.
        let mut found = 0;
        for &column in columns {
            match column {
                OutputColumn::Key(index, DataType::Cell) if !encoding.is_packed() => {
                    out.field(layout, key.bytes(), index)?
                }
                OutputColumn::Key(index, data_type) => {
                    for field in found..index {
                        let start = field_starts[field].get();
                        field_starts[field + 1]
                            .set(start + fields[field].skip(&key.bytes()[start..]));
                    }
                    let (field, start) = ((fields[index], is_bare), field_starts[index].get());
                    let rest = (key.after(start), data_type);
                    let len = keys::write_field(field, rest, encoding, out.next_cell())?;
                    field_starts[index + 1].set(start + len);
                    found = found.max(index + 1);
                }
                OutputColumn::Quantile(list, index) => {
                    let value = self.lists[list].decode(self.finders[list].found(index));
                    encoding.push_value(&value, out.next_cell())?
                }
                OutputColumn::Terms(index) => {
                    let terms = count::load(&states[starts[index]..]);
                    encoding.push_integer(terms as i64, out.next_cell())?
                }
                OutputColumn::Distinct(index) => {
                    encoding.push_integer(counts[index] as i64, out.next_cell())?
                }
                OutputColumn::Value(index) => {
                    dispatch!(&accumulators[index], own => own.finish(&states[starts[index]..], encoding, out.next_cell()))?
                }
                OutputColumn::Mean(index) => {
                    let AnyAccumulator::Sum(sum) = &accumulators[index] else {
                        unreachable!("a mean is of a sum")
                    };
                    sum.write(&states[starts[index]..], true, encoding, out.next_cell())?;
                }
            }
        }
        out.end_row();
        Ok(())
    }
}

/// Finds where the state of each of the `accumulators` starts in `states`.
#[inline(always)]
fn find_starts(accumulators: &[AnyAccumulator], states: &[u8], starts: &mut [usize]) {
    for next in 1..starts.len() {
        let start = starts[next - 1];
        starts[next] =
            start + dispatch!(&accumulators[next - 1], own => own.size(&states[start..]));
    }
}

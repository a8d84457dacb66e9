//! Aggregation after the exchange: merges a group's states, and writes its row.

use super::accumulator::{Accumulator, AnyAccumulator, StateMerger, check_size, dispatch};
use super::count;
use super::distinct::DistinctNumber;
use crate::exec::keys;
use crate::exec::rows::Encoding;
use crate::expr::DataType;
use crate::memory::free_if_long;
use crate::shuffle::HeldKey;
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
}

pub(super) struct FinalAggregate {
    layout: KeyLayout,
    columns: Vec<OutputColumn>,
    encoding: Encoding,
    merger: StateMerger,
    states: Vec<u8>,
    /// Where each field of the group key starts, and where the last one ends.
    field_starts: Vec<usize>,
    /// Where each accumulator's state is in `states`.
    starts: Vec<usize>,
    /// One for each count of distinct values.
    counts: Vec<u64>,
    /// The end of the last distinct value's key.
    last: HeldKey,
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
            field_starts: vec![0; layout.grouping_fields() + 1],
            starts: vec![0; table.accumulators.len()],
            counts: vec![0; table.distinct.len()],
            last: HeldKey::new(),
        }
    }

    /// Writes one row for a group that has any record.
    #[inline(always)]
    pub fn reduce(&mut self, group: &mut Group<'_, '_>, out: &mut RowWriter<'_>) -> Result<()> {
        if self.read(group)? { self.write(group.key(), out) } else { Ok(()) }
    }

    /// Writes the row of the group `key`, which has these `states` and `counts` of distinct values. It
    /// leaves other bytes in `states`.
    #[inline]
    pub fn write_of(
        &mut self,
        key: &[u8],
        (states, counts): (&mut Vec<u8>, &[i64]),
        out: &mut RowWriter<'_>,
    ) -> Result<()> {
        std::mem::swap(&mut self.states, states);
        self.counts.iter_mut().zip(counts).for_each(|(own, &count)| *own = count as u64);
        self.write(key, out)
    }

    /// Returns whether the group has a record.
    #[inline(always)]
    fn read(&mut self, group: &mut Group<'_, '_>) -> Result<bool> {
        let (Self { merger, states, counts, last, .. }, limit) = (self, group.state_limit());
        states.clear();
        counts.iter_mut().for_each(|count| *count = 0);
        let (mut has_record, mut is_first) = (false, true);
        while let Some(record) = group.next_record()? {
            has_record = true;
            if record.value().is_empty() {
                let order = record.padded_key().after(record.padded_group().len());
                if let Some(&number) = order.bytes().first_chunk()
                    && let Some(count) = counts
                        .get_mut(usize::from(DistinctNumber::from_be_bytes(number)).wrapping_sub(1))
                {
                    *count += u64::from(is_first || !order.equals(last.get()));
                    last.set(order);
                    is_first = false;
                }
            } else if states.is_empty() {
                record.padded_value().append_to(states);
                check_size(states.len(), limit)?;
            } else if merger.merge(states, record.value()) {
                check_size(states.len(), limit)?;
            }
        }
        Ok(has_record)
    }

    #[inline(always)]
    fn write(&mut self, key: &[u8], out: &mut RowWriter<'_>) -> Result<()> {
        let Self { layout, columns, encoding, merger, states, starts, counts, .. } = self;
        let (accumulators, field_starts) = (&merger.accumulators, &mut self.field_starts);
        let (fields, is_bare) = (&layout.fields()[..layout.grouping_fields()], layout.is_bare());
        for next in 1..fields.len() {
            let start = field_starts[next - 1];
            field_starts[next] = start + fields[next - 1].skip(&key[start..]);
        }
        field_starts[fields.len()] = key.len();
        for next in 1..starts.len() {
            let start = starts[next - 1];
            starts[next] =
                start + dispatch!(&accumulators[next - 1], own => own.size(&states[start..]));
        }
        for &column in &*columns {
            match column {
                OutputColumn::Key(index, DataType::Cell) if !encoding.is_packed() => {
                    out.field(layout, key, index)?
                }
                OutputColumn::Key(index, data_type) => {
                    let value = (&key[field_starts[index]..field_starts[index + 1]], data_type);
                    keys::write_field((fields[index], is_bare), value, encoding, out.next_cell())?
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
        free_if_long(states);
        out.end_row();
        Ok(())
    }
}

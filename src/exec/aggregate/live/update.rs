//! Applies a step's records to the groups of a live aggregation.

use super::records::ranked_cell;
use super::totals::Totals;
use super::{ONE_GROUP, RANKED, STATES, TOTALS};
use crate::exec::aggregate::accumulator::{AnyAccumulator, check_size};
use crate::exec::aggregate::concat;
use crate::exec::aggregate::pick_state::PickState;
use crate::exec::aggregate::quantile::{QuantileFinder, QuantileList};
use crate::exec::aggregate::reducer::FinalAggregate;
use crate::live::{
    CountedRunBuilder, MultisetReader, MultisetUpdate, Sign, SignedRowWriter, TouchedGroups,
};
use crate::shuffle::Padded;
use crate::{Result, copy};

/// Writes the old row and the new of each group that a step touches.
pub(super) struct DeltaAggregate {
    pub accumulators: Vec<AnyAccumulator>,
    /// How many counts of distinct values there are.
    pub distinct: usize,
    pub quantiles: Vec<QuantileList>,
    pub is_one_group: bool,
    /// Whether a later step can change the groups.
    pub is_kept: bool,
    /// The most bytes of one group's states.
    pub limit: usize,
}

/// The values of one count of distinct ones: the step's change, those held, and the change as that is kept.
struct DistinctMultiset<'r> {
    change: MultisetReader<'r>,
    held: MultisetReader<'r>,
    kept: CountedRunBuilder,
}

impl DistinctMultiset<'_> {
    /// How many more values the `group` has after the step.
    fn growth(&mut self, group: Padded<'_>) -> Result<i64> {
        let mut growth = 0;
        self.change.open(group)?;
        while let Some(value) = self.change.next()? {
            self.held.open(value.key)?;
            let before = self.held.next()?.map_or(0, |held| held.staying() as i64);
            growth += i64::from(before + value.change() > 0) - i64::from(before > 0);
            self.kept.push(value.key.bytes(), value.key.len(), value.change())?;
        }
        Ok(growth)
    }
}

impl DeltaAggregate {
    pub fn update(
        &self,
        updates: &[MultisetUpdate],
        writer: &mut FinalAggregate,
        out: &mut SignedRowWriter<'_>,
    ) -> Result<()> {
        let (ranked, values) =
            updates[RANKED..].split_at(updates.len() - RANKED - 2 * self.distinct);
        let values = values.as_chunks().0;
        let mut ranked: Vec<_> = ranked.iter().map(MultisetUpdate::read).collect::<Result<_>>()?;
        let mut sorted = ranked.split_off(ranked.len() - self.quantiles.len());
        let mut distinct = Vec::new();
        for [change, held] in values {
            let (change, held, kept) = (change.read_change()?, held.read()?, held.builder());
            distinct.push(DistinctMultiset { change, held, kept });
        }
        let (mut change, mut held) = (updates[STATES].read_change()?, updates[TOTALS].read()?);
        let (mut groups, mut kept) = (TouchedGroups::new(updates)?, updates[TOTALS].builder());

        // Each of these is for the group before the step, and after it.
        let mut totals = [(); 2].map(|()| Totals::new(self.accumulators.len() + self.distinct));
        let (mut records, mut states) = <([Vec<u8>; 2], [Vec<u8>; 2])>::default();
        let mut finders = [(); 2].map(|()| vec![QuantileFinder::default(); self.quantiles.len()]);
        while groups.advance()? {
            let group = groups.key();
            held.open(group)?;
            let stored = held.next()?.map_or(&[][..], |record| record.rest());
            for own in &mut totals {
                own.clear();
                own.add_stored(stored, 1);
            }
            records.iter_mut().for_each(|record| group.bytes().clone_into(record));
            copy::append(&mut records[0], stored);

            change.open(group)?;
            while let Some(record) = change.next()? {
                totals[1].add_stored(record.rest(), record.change());
            }
            for (count, values) in
                totals[1].counts[self.accumulators.len()..].iter_mut().zip(&mut distinct)
            {
                *count += values.growth(group)?;
            }
            if self.is_kept {
                totals[1].store(&mut records[1]);
                let mut sides = [0, 1];
                sides.sort_by_key(|&side| &records[side]);
                for side in sides.into_iter().filter(|&side| totals[side].states > 0) {
                    kept.push(&records[side], group.len(), Sign::BOTH[side].count() as i64)?;
                }
            }

            let was_there =
                totals[0].states > 0 || (self.is_one_group && !groups.is_changed_in(ONE_GROUP));
            let is_there = [was_there, totals[1].states > 0 || self.is_one_group];
            self.assemble(group, (&totals, &mut ranked), &mut states)?;
            self.find_quantiles(group, (&totals, &mut sorted), &mut finders)?;
            if is_there == [true; 2]
                && states[0] == states[1]
                && totals[0].counts == totals[1].counts
                && finders[0] == finders[1]
            {
                continue;
            }
            for side in (0..2).filter(|&side| is_there[side]) {
                let counts = &totals[side].counts[self.accumulators.len()..];
                writer.write_of(
                    group.bytes(),
                    (&states[side], counts, &mut finders[side]),
                    out.side(Sign::BOTH[side]),
                )?;
            }
        }
        if self.is_kept {
            updates[TOTALS].keep(kept)?;
            values.iter().zip(distinct).try_for_each(|([_, held], own)| held.keep(own.kept))?;
        }
        Ok(())
    }

    /// Has `finders` find the quantiles of `group` among its `sorted` values, before the step and after it.
    fn find_quantiles(
        &self,
        group: Padded<'_>,
        (totals, sorted): (&[Totals; 2], &mut [MultisetReader<'_>]),
        finders: &mut [Vec<QuantileFinder>; 2],
    ) -> Result<()> {
        for (index, (list, values)) in self.quantiles.iter().zip(sorted).enumerate() {
            let mut sides = finders.each_mut().map(|own| &mut own[index]);
            for (finder, totals) in sides.iter_mut().zip(totals) {
                finder.open(list, totals.counts[list.count] as u64);
            }
            values.open(group)?;
            while !sides.iter().all(|finder| finder.is_done())
                && let Some(value) = values.next()?
            {
                for (finder, sign) in sides.iter_mut().zip(Sign::BOTH) {
                    finder.offer(value.rest(), value.count(sign));
                }
            }
        }
        Ok(())
    }

    /// Makes the accumulators' `states` of `group`, before the step and after it.
    #[inline]
    fn assemble(
        &self,
        group: Padded<'_>,
        (totals, ranked): (&[Totals; 2], &mut [MultisetReader<'_>]),
        states: &mut [Vec<u8>; 2],
    ) -> Result<()> {
        let mut ranked = ranked.iter_mut();
        states.iter_mut().for_each(Vec::clear);
        for (index, any) in self.accumulators.iter().enumerate() {
            let sides = totals.iter().zip(&mut *states);
            match any {
                AnyAccumulator::Count(_) => sides
                    .for_each(|(own, out)| out.extend_from_slice(&own.counts[index].to_le_bytes())),
                AnyAccumulator::Sum(_) => sides.for_each(|(own, out)| own.push_sum(index, out)),
                _ => {
                    let cells = ranked.next().expect("each has a multiset");
                    cells.open(group)?;
                    match any {
                        AnyAccumulator::Pick(_) => push_best(cells, totals, states)?,
                        _ => push_all(cells, states, self.limit)?,
                    }
                }
            }
            states.iter().try_for_each(|own| check_size(own.len(), self.limit))?;
        }
        Ok(())
    }
}

/// Appends the pick of the first of `cells` before the step, and of the first after it.
fn push_best(
    cells: &mut MultisetReader<'_>,
    totals: &[Totals; 2],
    states: &mut [Vec<u8>; 2],
) -> Result<()> {
    let mut is_found = [false; 2];
    while (0..2).any(|side| !is_found[side] && totals[side].states > 0)
        && let Some(record) = cells.next()?
    {
        for side in 0..2 {
            if !is_found[side] && record.count(Sign::BOTH[side]) > 0 {
                PickState::append_only(ranked_cell(record.key.bytes()), &mut states[side]);
                is_found[side] = true;
            }
        }
    }
    (0..2)
        .filter(|&side| !is_found[side])
        .for_each(|side| PickState::append_none(&mut states[side]));
    Ok(())
}

/// Appends the list of all `cells` before the step, and that after it.
fn push_all(cells: &mut MultisetReader<'_>, states: &mut [Vec<u8>; 2], limit: usize) -> Result<()> {
    let mut lists = <[Vec<u8>; 2]>::default();
    while let Some(record) = cells.next()? {
        for (list, sign) in lists.iter_mut().zip(Sign::BOTH) {
            for _ in 0..record.count(sign) {
                concat::push_entry(|_| {}, ranked_cell(record.key.bytes()), list);
                check_size(list.len(), limit)?;
            }
        }
    }
    lists.iter().zip(states).for_each(|(list, out)| concat::push_state([list, &[]], 0, out));
    Ok(())
}

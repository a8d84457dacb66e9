//! The aggregation of a live plan. A step costs what it changes, however large the groups are.
//!
//! The accumulators' states are split up, so that each part can be retracted by itself:
//!
//! | part | record | kept |
//! |---|---|---|
//! | counts and sums | group │ their states | one record of [`Totals`] for each group |
//! | each pick, each `string_agg` | group │ rank │ cell | all, best first, so a pick reads one |
//! | each count of distinct values | group │ value | all, each as a group of its own, so it is looked up |
//!
//! Rows that come straight from a scan are aggregated as in a batch job first, since their epoch is retracted
//! whole. Rows of an earlier stage are retracted one by one, so each has states of its own.

use super::accumulator::{Accumulator, AnyAccumulator, Ranked, StateMerger, check_size, dispatch};
use super::distinct::DistinctNumber;
use super::partial::read_arguments;
use super::pick_state::PickState;
use super::reducer::FinalAggregate;
use super::totals::Totals;
use super::{AggregateOperator, concat};
use crate::batch::members;
use crate::exec::operator::{Build, Operator};
use crate::exec::sources::ValuesOperator;
use crate::live::{
    CountedRunBuilder, MultisetReader, MultisetUpdate, Retention, Sign, SignedRowWriter,
    TouchedGroups,
};
use crate::plan::Ties;
use crate::shuffle::{Cursor, Padded};
use crate::{Keyed, Result, RowStream, copy};

/// The first multisets: the changes to counts and sums, a record that makes the one group of no keys, and
/// the totals. One for each ranked accumulator follows, and then two for each count of distinct values.
const STATES: usize = 0;
const ONE_GROUP: usize = 1;
const TOTALS: usize = 2;
const RANKED: usize = 3;

const SIGNS: [Sign; 2] = [Sign::Removed, Sign::Added];

/// The bytes of the position that ends a rank, and of the length that follows a ranked cell.
const POSITION: usize = size_of::<u64>();
const CELL_LENGTH: usize = size_of::<u32>();

/// The least memory for the table of a step's groups, and how much more it gets for each byte of text.
const LEAST_TABLE_BYTES: usize = 256 << 10;
const TABLE_BYTES_FOR_A_BYTE: usize = 8;

fn is_ranked(any: &AnyAccumulator) -> bool {
    matches!(any, AnyAccumulator::Pick(_) | AnyAccumulator::Concat(_))
}

/// Splits the states of a group or a row into the records of its parts.
struct StateSplitter {
    accumulators: Vec<AnyAccumulator>,
    /// The epoch of a scan's rows, which are ranked by their positions. Other rows' ranks say their order.
    epoch: Option<u64>,
    key: Vec<u8>,
    additive: Vec<u8>,
}

impl StateSplitter {
    /// The multiset of the values of the count of distinct ones at `index`. Those that it has come next.
    fn distinct_tag(&self, index: usize) -> usize {
        RANKED + self.accumulators.iter().filter(|any| is_ranked(any)).count() + 2 * index
    }

    /// Gives `emit` the tag and the key of each record. Those of one tag come in order.
    #[inline]
    fn split(
        &mut self,
        group: &[u8],
        mut states: &[u8],
        mut emit: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (Self { accumulators, epoch, key, additive }, mut tag) = (self, RANKED);
        additive.clear();
        copy::append(additive, group);
        for any in &*accumulators {
            let state;
            (state, states) = states.split_at(dispatch!(any, own => own.size(states)));
            let mut emit_ranked = |rank: &[u8], cell: &[u8], ties: Ties| {
                key.clear();
                copy::append(key, group);
                let (rank, position) = rank.split_at(rank.len() - POSITION);
                copy::append(key, rank);
                match (ties, *epoch) {
                    // It is no position, but a hash of the cell.
                    (Ties::Any, _) => key.extend_from_slice(position),
                    (_, Some(epoch)) => {
                        key.extend([&epoch.to_be_bytes(), position].into_iter().flatten())
                    }
                    (_, None) => {}
                }
                if ties == Ties::Last {
                    key[group.len()..].iter_mut().for_each(|byte| *byte = !*byte);
                }
                copy::append(key, cell);
                key.extend_from_slice(&(cell.len() as u32).to_le_bytes());
                emit(tag, key)
            };
            match any {
                AnyAccumulator::Pick(picker) => {
                    let pick = PickState::at(state);
                    let mut cell = pick.cell(state).into_iter();
                    cell.try_for_each(|cell| emit_ranked(pick.rank(state), cell, picker.ties))?;
                }
                AnyAccumulator::Concat(_) => {
                    for [rank, text] in concat::sorted_entries(state) {
                        emit_ranked(&state[rank], &state[text], Ties::First)?;
                    }
                }
                _ => copy::append(additive, state),
            }
            tag += usize::from(is_ranked(any));
        }
        emit(STATES, additive)
    }
}

fn ranked_cell(key: &[u8]) -> &[u8] {
    let (rest, len) = key.split_last_chunk::<CELL_LENGTH>().expect("it ends in its cell's length");
    &rest[rest.len() - u32::from_le_bytes(*len) as usize..]
}

impl AggregateOperator {
    /// How a step changes its rows. `input` says how the rows that it reads are retracted.
    pub(super) fn changed_rows<'scope>(
        &self,
        input: Retention,
        build: &Build<'_, 'scope>,
    ) -> Result<RowStream<'scope>> {
        let (accumulators, context) = (self.table.accumulators.clone(), &build.graph.context);
        let (passing, made_here) = (Retention { is_kept: false, ..input }, Retention::default());
        let mut retentions = vec![passing, made_here, made_here];
        let first = |any: &AnyAccumulator| matches!(any, AnyAccumulator::Pick(_)).then_some(1);
        let ranked = accumulators.iter().filter(|any| is_ranked(any));
        retentions.extend(ranked.map(|any| Retention { first: first(any), ..input }));
        retentions.extend(self.table.distinct.iter().flat_map(|_| [passing, made_here]));

        let (epoch, (key, additive)) = (input.window.map(|own| own.arriving), Default::default());
        let splitter = StateSplitter { accumulators, epoch, key, additive };
        let limit = context.process.budget.state_limit(true);
        let stage = if input.window.is_some() {
            let bytes = (context.input_bytes() as usize).saturating_mul(TABLE_BYTES_FOR_A_BYTE);
            let inputs = [self.keyed(build, bytes.max(LEAST_TABLE_BYTES))?];
            let exchange = build.exchange(self.with_one_group(inputs, build)?, &self.layout, None);
            exchange.stage_with(retentions, collect_epoch(splitter, limit))
        } else {
            let inputs = [self.keyed_by_row(splitter, build)?];
            build
                .exchange(self.with_one_group(inputs, build)?, &self.layout, None)
                .stage(retentions)
        };
        let aggregator = DeltaAggregate {
            accumulators: self.table.accumulators.clone(),
            distinct: self.table.distinct.len(),
            is_one_group: self.layout.is_one_group(),
            is_kept: input.is_kept,
            limit,
        };
        let mut writer = FinalAggregate::new(self);
        stage.update("Update the groups", move |updates, out| {
            aggregator.update(updates, &mut writer, out)
        })
    }

    /// `inputs`, and one that adds the group of no keys in the first step.
    fn with_one_group<'scope>(
        &self,
        inputs: [Keyed<'scope>; 1],
        build: &Build<'_, 'scope>,
    ) -> Result<Vec<Keyed<'scope>>> {
        let mut inputs = Vec::from(inputs);
        if self.layout.is_one_group() {
            let row = ValuesOperator { is_live: true, ..ValuesOperator::one_row() }.rows(build)?;
            inputs.push(Keyed::new(
                row,
                Box::new(|_, _, emitter, _, _| {
                    emitter.map_output.push(&[], &[], ONE_GROUP);
                    Ok(0)
                }),
            ));
        }
        Ok(inputs)
    }

    /// The records of the parts of each row's own states.
    fn keyed_by_row<'scope>(
        &self,
        mut splitter: StateSplitter,
        build: &Build<'_, 'scope>,
    ) -> Result<Keyed<'scope>> {
        let ((rows, mut runner), mut spec) = (self.pipeline.start(build)?, self.table.clone());
        let (mut group, mut states, distinct_tag) =
            (Vec::new(), Vec::new(), splitter.distinct_tag(0));
        Ok(Keyed::new(
            rows,
            Box::new(move |rows, scan, emitter, mut overflow, reject| {
                runner.run(rows, scan, reject, |batch| {
                    spec.keys.prepare(batch);
                    read_arguments(
                        &mut spec.ranks,
                        &mut spec.accumulators,
                        batch,
                        emitter.state_limit,
                    );
                    for at in members(batch.live()) {
                        overflow.make_room(emitter, batch.position(at))?;
                        group.clear();
                        if let Err(error) = spec.keys.append(batch, at, &mut group) {
                            batch.reject(at, error);
                            continue;
                        }
                        states.clear();
                        for any in &spec.accumulators {
                            let input = Ranked { batch, ranks: &spec.ranks };
                            dispatch!(any, own => own.row_state(input, at, &mut states));
                            check_size(states.len(), emitter.state_limit)?;
                        }
                        let records = &mut emitter.map_output;
                        splitter.split(&group, &states, |tag, key| {
                            records.push_with(tag, |body| {
                                copy::append(body, key);
                                (group.len(), key.len())
                            });
                            Ok(())
                        })?;
                        for (index, &rank) in spec.distinct.iter().enumerate() {
                            if spec.ranks[rank].first_is_valid >> at & 1 == 1 {
                                records.push_with(distinct_tag + 2 * index, |body| {
                                    copy::append(body, &group);
                                    spec.ranks[rank].append(at, body);
                                    (group.len(), group.len())
                                });
                            }
                        }
                    }
                    Ok(())
                })
            }),
        ))
    }
}

/// Merges each group's states of one epoch, which a batch job's mapper has made, and splits the result.
fn collect_epoch(
    mut splitter: StateSplitter,
    limit: usize,
) -> impl FnMut(&mut Cursor<'_>, &mut [CountedRunBuilder]) -> Result<()> {
    let (mut merger, distinct_tag) =
        (StateMerger::new(splitter.accumulators.clone()), splitter.distinct_tag(0));
    let (mut states, mut key) = (Vec::new(), Vec::new());
    move |cursor, builders| {
        cursor.for_each_group(|group| {
            let mut has_rows = false;
            states.clear();
            while let Some(record) = group.next_record()? {
                let (group, order) = record.key().split_at(record.group_key().len());
                let numbered = order.split_first_chunk();
                has_rows |= record.tag() != ONE_GROUP;
                match numbered
                    .map(|(number, value)| (DistinctNumber::from_be_bytes(*number), value))
                {
                    _ if record.tag() == ONE_GROUP => builders[ONE_GROUP].push(&[], 0, 1)?,
                    Some((number @ 1.., value)) => {
                        key.clear();
                        [group, value].into_iter().for_each(|piece| copy::append(&mut key, piece));
                        builders[distinct_tag + 2 * usize::from(number - 1)].push(
                            &key,
                            group.len(),
                            1,
                        )?;
                    }
                    _ if states.is_empty() => record.padded_value().append_to(&mut states),
                    _ => _ = merger.merge(&mut states, record.value()),
                }
                check_size(states.len(), limit)?;
            }
            if !has_rows {
                return Ok(());
            }
            let group = group.key();
            splitter.split(group, &states, |tag, key| builders[tag].push(key, group.len(), 1))
        })
    }
}

/// Writes the old row and the new of each group that a step touches.
struct DeltaAggregate {
    accumulators: Vec<AnyAccumulator>,
    /// How many counts of distinct values there are.
    distinct: usize,
    is_one_group: bool,
    /// Whether a later step can change the groups.
    is_kept: bool,
    limit: usize,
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
    fn update(
        &self,
        updates: &[MultisetUpdate],
        writer: &mut FinalAggregate,
        out: &mut SignedRowWriter<'_>,
    ) -> Result<()> {
        let (ranked, values) =
            updates[RANKED..].split_at(updates.len() - RANKED - 2 * self.distinct);
        let values = values.as_chunks().0;
        let mut ranked: Vec<_> = ranked.iter().map(MultisetUpdate::read).collect::<Result<_>>()?;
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
        while groups.advance()? {
            let group = groups.key();
            held.open(group)?;
            let stored = held.next()?.map_or(&[][..], |record| record.rest());
            totals.iter_mut().for_each(|own| own.load(stored));
            records.iter_mut().for_each(|record| group.bytes().clone_into(record));
            copy::append(&mut records[0], stored);

            change.open(group)?;
            while let Some(record) = change.next()? {
                totals[1].add(&self.accumulators, record.rest(), record.change());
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
                    kept.push(&records[side], group.len(), SIGNS[side].count() as i64)?;
                }
            }

            let was_there =
                totals[0].states > 0 || (self.is_one_group && !groups.is_changed_in(ONE_GROUP));
            let is_there = [was_there, totals[1].states > 0 || self.is_one_group];
            self.assemble(group, (&totals, &mut ranked), &mut states)?;
            if is_there == [true; 2]
                && states[0] == states[1]
                && totals[0].counts == totals[1].counts
            {
                continue;
            }
            for side in (0..2).filter(|&side| is_there[side]) {
                let counts = &totals[side].counts[self.accumulators.len()..];
                writer.write_of(
                    group.bytes(),
                    (&mut states[side], counts),
                    out.side(SIGNS[side]),
                )?;
            }
        }
        if self.is_kept {
            updates[TOTALS].keep(kept)?;
            values.iter().zip(distinct).try_for_each(|([_, held], own)| held.keep(own.kept))?;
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
            if !is_found[side] && record.count(SIGNS[side]) > 0 {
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
        for (list, sign) in lists.iter_mut().zip(SIGNS) {
            for _ in 0..record.count(sign) {
                concat::push_entry(&[], ranked_cell(record.key.bytes()), list);
                check_size(list.len(), limit)?;
            }
        }
    }
    lists.iter().zip(states).for_each(|(list, out)| concat::push_state([list, &[]], 0, out));
    Ok(())
}

//! Makes the records of a live aggregation, of an epoch's groups or of an earlier stage's rows.

use super::totals::Totals;
use super::{ONE_GROUP, RANKED, STATES, is_ranked};
use crate::batch::members;
use crate::dataflow::MapChunk;
use crate::exec::aggregate::accumulator::{
    Accumulator, AnyAccumulator, Ranked, StateMerger, check_size, dispatch,
};
use crate::exec::aggregate::concat;
use crate::exec::aggregate::partial::{TableSpec, read_arguments};
use crate::exec::aggregate::pick_state::PickState;
use crate::exec::aggregate::values::ListNumber;
use crate::exec::pipeline::Runner;
use crate::live::CountedRunBuilder;
use crate::plan::Ties;
use crate::shuffle::{Cursor, MapOutput};
use crate::{Result, copy};

/// The bytes of the position that ends a rank, and of the length that follows a ranked cell.
const POSITION: usize = size_of::<u64>();
const CELL_LENGTH: usize = size_of::<u32>();

/// How many groups a mapper adds up at a time, and the longest key that it holds for that.
const RECENT_GROUPS: usize = 1024;
const LONGEST_RECENT_KEY: usize = 256;

fn no_totals(spec: &TableSpec) -> Totals {
    Totals::new(spec.accumulators.len() + spec.distinct.len())
}

/// The multiset of each list's values, in the order of the lists' numbers. For a count of distinct values,
/// the multiset of those that it has comes next.
fn list_tags(spec: &TableSpec) -> Vec<usize> {
    let first = RANKED + spec.accumulators.iter().filter(|any| is_ranked(any)).count();
    let quantiles = first..first + spec.quantiles.len();
    (quantiles.end..).step_by(2).take(spec.distinct.len()).chain(quantiles).collect()
}

/// Makes the records of the ranked cells among the states of a group or a row.
struct RankedCells {
    accumulators: Vec<AnyAccumulator>,
    /// The epoch of a scan's rows, which are ranked by their positions. Other rows' ranks say their order.
    epoch: Option<u64>,
    key: Vec<u8>,
}

impl RankedCells {
    fn new(spec: &TableSpec, epoch: Option<u64>) -> Self {
        Self { accumulators: spec.accumulators.clone(), epoch, key: Vec::new() }
    }

    /// Gives `emit` the tag and the key of each record. Those of one tag come in order.
    #[inline]
    fn split(
        &mut self,
        group: &[u8],
        mut states: &[u8],
        mut emit: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (Self { accumulators, epoch, key }, mut tag) = (self, RANKED);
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
                _ => {}
            }
            tag += usize::from(is_ranked(any));
        }
        Ok(())
    }
}

/// The cell in the `key` of such a record.
pub(super) fn ranked_cell(key: &[u8]) -> &[u8] {
    let (rest, len) = key.split_last_chunk::<CELL_LENGTH>().expect("it ends in its cell's length");
    &rest[rest.len() - u32::from_le_bytes(*len) as usize..]
}

/// Merges each group's states of one epoch, which a batch job's mapper has made, and splits the result.
pub(super) fn collect_epoch(
    spec: &TableSpec,
    epoch: u64,
    limit: usize,
) -> impl FnMut(&mut Cursor<'_>, &mut [CountedRunBuilder]) -> Result<()> + use<> {
    let (mut ranked, mut totals) = (RankedCells::new(spec, Some(epoch)), no_totals(spec));
    let (mut merger, list_tags) = (StateMerger::new(spec.accumulators.clone()), list_tags(spec));
    let (mut states, mut key) = (Vec::new(), Vec::new());
    move |cursor, builders| {
        cursor.for_each_group(|group| {
            let mut has_rows = false;
            states.clear();
            while let Some(record) = group.next_record()? {
                let (group, order) = record.key().split_at(record.group_key().len());
                let numbered = order.split_first_chunk();
                has_rows |= record.tag() != ONE_GROUP;
                match numbered.map(|(number, value)| (ListNumber::from_be_bytes(*number), value)) {
                    _ if record.tag() == ONE_GROUP => builders[ONE_GROUP].push(&[], 0, 1)?,
                    Some((number @ 1.., value)) => {
                        key.clear();
                        [group, value].into_iter().for_each(|piece| copy::append(&mut key, piece));
                        builders[list_tags[usize::from(number - 1)]].push(&key, group.len(), 1)?;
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
            totals.clear();
            totals.add_states(&merger.accumulators, &states);
            group.clone_into(&mut key);
            totals.store(&mut key);
            builders[STATES].push(&key, group.len(), 1)?;
            ranked.split(group, &states, |tag, key| builders[tag].push(key, group.len(), 1))
        })
    }
}

/// The mapper of an earlier stage's rows.
pub(super) fn map_rows(mut spec: TableSpec, mut runner: Runner) -> MapChunk {
    let (mut ranked, mut group, mut states) =
        (RankedCells::new(&spec, None), Vec::new(), Vec::new());
    let (list_tags, has_ranked) = (list_tags(&spec), spec.accumulators.iter().any(is_ranked));
    let mut recent = RecentTotals { none: no_totals(&spec), slots: Vec::new() };
    Box::new(move |rows, scan, emitter, mut overflow, reject| {
        let count = runner.run(rows, scan, reject, |batch| {
            let limit = emitter.state_limit;
            spec.keys.prepare(batch);
            read_arguments(&mut spec.ranks, &mut spec.accumulators, batch, limit);
            for at in members(batch.live()) {
                overflow.make_room(emitter, batch.position(at))?;
                group.clear();
                if let Err(error) = spec.keys.append(batch, at, &mut group) {
                    batch.reject(at, error);
                    continue;
                }
                states.clear();
                let input = Ranked { batch, ranks: &spec.ranks };
                for any in &spec.accumulators {
                    dispatch!(any, own => own.row_state(input, at, &mut states));
                    check_size(states.len(), limit)?;
                }
                let out = &mut emitter.map_output;
                recent.add(&group, (&spec.accumulators, &states), out);
                if has_ranked {
                    ranked.split(&group, &states, |tag, key| {
                        push(out, tag, &group, |body| copy::append(body, &key[group.len()..]));
                        Ok(())
                    })?;
                }
                for (index, values) in
                    spec.distinct.iter().map(|&rank| &spec.ranks[rank]).enumerate()
                {
                    if values.first_is_valid >> at & 1 == 1 {
                        push(out, list_tags[index], &group, |body| values.append(at, body));
                    }
                }
                for (list, &tag) in spec.quantiles.iter().zip(&list_tags[spec.distinct.len()..]) {
                    if spec.ranks[list.rank].first_is_valid >> at & 1 == 1 {
                        push(out, tag, &group, |body| list.append(input, at, body));
                    }
                }
            }
            Ok(())
        });
        // The next chunk may have the other sign.
        recent.slots.iter_mut().for_each(|slot| flush(slot, &mut emitter.map_output));
        count
    })
}

/// Adds a record of `group`, and of what `rest` appends.
#[inline(always)]
fn push(out: &mut MapOutput, tag: usize, group: &[u8], rest: impl FnOnce(&mut Vec<u8>)) {
    out.push_with(tag, |body| {
        copy::append(body, group);
        rest(body);
        (group.len(), group.len())
    });
}

/// Adds up the totals of a chunk's rows before the exchange. A group's hash picks its one slot, and the group
/// that was there is sent.
struct RecentTotals {
    none: Totals,
    slots: Vec<(Vec<u8>, Totals)>,
}

impl RecentTotals {
    #[inline(always)]
    fn add(
        &mut self,
        group: &[u8],
        (accumulators, states): (&[AnyAccumulator], &[u8]),
        out: &mut MapOutput,
    ) {
        if self.slots.is_empty() {
            self.slots = vec![(Vec::new(), self.none.clone()); RECENT_GROUPS];
        }
        let slot = &mut self.slots[rapidhash::v3::rapidhash_v3(group) as usize % RECENT_GROUPS];
        if slot.0 != group {
            flush(slot, out);
            group.clone_into(&mut slot.0);
        }
        slot.1.add_states(accumulators, states);
        if group.len() > LONGEST_RECENT_KEY {
            flush(slot, out);
            slot.0 = Vec::new();
        }
    }
}

#[inline(always)]
fn flush((group, totals): &mut (Vec<u8>, Totals), out: &mut MapOutput) {
    if totals.states > 0 {
        push(out, STATES, group, |body| totals.store(body));
        totals.clear();
    }
}

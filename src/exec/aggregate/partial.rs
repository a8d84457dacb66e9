//! Aggregation before the exchange: a hash table of groups, to which rows are added a batch at a time.
//!
//! ```text
//! batch ─► keys ─► groups' entries ─► each accumulator's words there ─► one record a group
//! ```
//!
//! A row whose group has no entry, as when keys hardly repeat, is a record by itself.

use super::accumulator::{Accumulator, AnyAccumulator, GroupedRows, Ranked, check_size, dispatch};
use super::direct_index::DirectIndex;
use super::distinct::DistinctValues;
use super::quantile::QuantileList;
use super::spelled_keys::SpelledKeys;
use super::values::ListNumber;
use crate::batch::{BATCH, Lanes, Subset, all_of, lanes, members, spread, subset};
use crate::cpu::{Cpu, with_bit_instructions, with_wide_vectors};
use crate::dataflow::{Overflow, PartialAggregate};
use crate::exec::keys::{EncodedKeys, KeyEncoder};
use crate::expr::Batch;
use crate::format::text::{Dialect, RowBatch};
use crate::memory::{vacate, with_huge_pages};
use crate::shuffle::{KeyIndex, Padded};
use crate::{Emitter, Result, copy};

const KEY_LENGTH: usize = size_of::<u32>();

/// The most that the table's accumulators may copy of one batch.
const MOST_COPIED_BYTES: usize = 1 << 20;

/// Up to this many groups, a batch's rows are added group by group.
const FEW_GROUPS: usize = 6;

/// Up to this many unwanted rows of a batch are looked up anyway, so that the others need not be moved together.
const MOST_GAPS: u32 = 8;

/// What each worker's table is made from.
#[derive(Clone)]
pub(super) struct TableSpec {
    pub keys: KeyEncoder,
    /// The columns of a text that the keys are, if they are that. Groups are then found by how those are
    /// spelled, so a key is read only when it is new. `1` and `1.0` are two groups here, and meet in the reducer.
    pub key_columns: Option<Vec<usize>>,
    pub ranks: Vec<EncodedKeys>,
    pub accumulators: Vec<AnyAccumulator>,
    /// For each count of distinct values, which of the ranks they are.
    pub distinct: Vec<usize>,
    /// Their numbers follow those of the counts of distinct values.
    pub quantiles: Vec<QuantileList>,
}

impl TableSpec {
    /// How many lists of values the reducer reads in order.
    pub fn lists(&self) -> usize {
        self.distinct.len() + self.quantiles.len()
    }

    /// What follows the group key in the key of a record of states.
    pub fn state_key_end(&self) -> &'static [u8] {
        if self.lists() == 0 { &[] } else { &[0; size_of::<ListNumber>()] }
    }
}

/// The groups that one worker has met.
pub(super) struct GroupTable {
    spec: TableSpec,
    index: KeyIndex,
    /// Where each accumulator's words start.
    words: Vec<usize>,
    /// How many accumulators copy cells.
    picks: usize,
    direct: Option<DirectIndex>,
    spelled: Option<SpelledKeys>,
    encoded: EncodedKeys,
    distinct: Vec<DistinctValues>,
    /// Each group's encoded key behind its length.
    keys: Vec<u8>,
    /// How the rows that are held are spelled, and whether a chunk has come that is spelled otherwise.
    dialect: Option<Dialect>,
    has_other_dialect: bool,
    /// Whether the chunk in hand is added to the table, and how many of its rows have been.
    is_adding: bool,
    added: usize,
    /// Whether much of the last batch was of new groups.
    has_many_new: bool,
    /// The last group that has been drained, and where the next one's key is.
    drained: (u32, usize),
}

impl GroupTable {
    /// A table that takes about `bytes` at most.
    pub fn new(mut spec: TableSpec, bytes: usize) -> Self {
        let (share, mut fresh, mut words) =
            (bytes / (1 + spec.distinct.len()), Vec::new(), Vec::new());
        for any in &mut spec.accumulators {
            words.push(fresh.len());
            fresh.extend_from_slice(dispatch!(&*any, own => own.fresh()));
        }
        let heap = share / spec.accumulators.len().max(1);
        spec.accumulators.iter_mut().for_each(|any| dispatch!(any, own => own.reserve(heap)));
        let distinct = spec.distinct.iter().zip(1..=ListNumber::MAX);
        Self {
            index: KeyIndex::new(share - spec.keys.number_slot().map_or(0, |_| share / 8), &fresh),
            words,
            picks: spec
                .accumulators
                .iter()
                .filter(|any| matches!(any, AnyAccumulator::Pick(_)))
                .count(),
            direct: spec.keys.number_slot().map(|slot| DirectIndex::new(slot, share / 8)),
            spelled: spec.key_columns.as_deref().map(SpelledKeys::new),
            encoded: EncodedKeys::new(spec.keys.clone()),
            distinct: distinct
                .map(|(&value, number)| DistinctValues::new(number, value, share))
                .collect(),
            keys: with_huge_pages(share),
            dialect: None,
            has_other_dialect: false,
            is_adding: false,
            added: 0,
            has_many_new: true,
            drained: (0, 0),
            spec,
        }
    }

    /// Starts on a chunk in `dialect`. Chunks come in input order between drains. A sample is not added.
    pub fn open_chunk(&mut self, dialect: Dialect, is_sample: bool) {
        self.has_other_dialect |= !is_sample && *self.dialect.get_or_insert(dialect) != dialect;
        (self.is_adding, self.added) =
            (!is_sample && !self.has_other_dialect && !self.index.is_resting(), 0);
        if self.is_adding {
            self.distinct.iter_mut().for_each(DistinctValues::open_chunk);
        }
    }

    pub fn close_chunk(&mut self) {
        self.spec.ranks.iter_mut().chain([&mut self.encoded]).for_each(EncodedKeys::free_if_long);
        if self.is_adding {
            settle(&mut self.spec.accumulators, &self.words, &mut self.index);
            self.index.judge(self.added);
            self.distinct.iter_mut().for_each(DistinctValues::close_chunk);
        }
    }

    /// Adds the live rows of `batch` to their groups, or else emits them.
    #[inline(never)]
    pub fn add(
        &mut self,
        batch: &Batch<'_>,
        out: &mut Emitter,
        overflow: &mut Overflow<'_>,
    ) -> Result<()> {
        // Each pick may copy every row of a batch. Rows that go alone are bounded one by one.
        let copies =
            if self.picks > 0 { self.picks.saturating_mul(batch.source_bytes()) } else { 0 };
        let is_adding = self.is_adding && !self.index.is_overfull() && copies <= MOST_COPIED_BYTES;
        let limit = out.state_limit;
        let (rows, firsts) = match is_adding {
            true => with_bit_instructions(
                #[inline(always)]
                || self.find_groups(batch, limit),
            ),
            false => {
                self.spec.keys.prepare(batch);
                read_arguments(&mut self.spec.ranks, &mut self.spec.accumulators, batch, limit);
                (0, 0)
            }
        };
        if self.spec.lists() > 0 {
            self.encoded.read(batch);
        }
        let input = Ranked { batch, ranks: &self.spec.ranks };
        let (are_few, mut subsets) = (self.index.end() <= FEW_GROUPS + 1, [0; FEW_GROUPS]);
        let (mut groups, mut taken) = (self.index.found(), 0);
        groups.len = batch.len();
        let by_group = are_few.then(|| split_by_group(rows, groups.numbers, &mut subsets));
        let grouped = GroupedRows { rows, firsts, by_group };
        for (any, &word) in
            self.spec.accumulators.iter_mut().zip(&self.words).filter(|_| grouped.rows != 0)
        {
            taken += dispatch!(any, own => own.update(input, grouped, groups.local(), word));
        }
        for values in &mut self.distinct {
            overflow.make_room(out, batch.position(0))?;
            values.emit_new(
                (batch.live(), grouped.rows),
                groups.numbers,
                (&self.encoded, input.ranks),
                out,
            );
        }
        for (list, nth) in self.spec.quantiles.iter().zip(self.distinct.len() + 1..) {
            overflow.make_room(out, batch.position(0))?;
            list.emit(input, &self.encoded, nth as ListNumber, out);
        }
        self.index.charge(taken);
        self.added += grouped.rows.count_ones() as usize;
        let alone = batch.live() & !grouped.rows;
        if alone != 0 && is_adding {
            self.spec.keys.prepare(batch);
        }
        self.emit_alone(batch, alone & batch.live(), out, overflow)
    }

    /// Finds the rows' groups, and meanwhile reads all else that a row can be rejected for. Returns the rows
    /// that have groups, and those that are the first of theirs.
    #[inline(always)]
    fn find_groups(&mut self, batch: &Batch<'_>, limit: usize) -> (Subset, Subset) {
        let (mut numbers, mut firsts) = ([0; BATCH], 0);
        let (known, repeats) = match &mut self.direct {
            Some(direct) => direct.find(batch, &mut numbers),
            // With no key, all rows are of the group that the first one has made.
            None if self.spec.keys.len() == 0 && self.index.end() > 1 => {
                let live = batch.live();
                numbers = lanes(|at| (live >> at & 1) as u32);
                (live, 0)
            }
            None => (0, 0),
        };
        // Where keys come in runs, as in sorted input, only the first row of each run is sought.
        let repeats = repeats & !known;
        let repeats = if repeats.count_ones() as usize >= BATCH / 4 { repeats } else { 0 };
        if known != 0 {
            self.index.table().prefetch_entries(&numbers);
        }
        let (mut rows, unknown) = (known, batch.live() & !known);
        if unknown == 0 {
            read_arguments(&mut self.spec.ranks, &mut self.spec.accumulators, batch, limit);
            settle(&mut self.spec.accumulators, &self.words, &mut self.index);
        } else {
            firsts = self.hash_groups(batch, unknown & !repeats, limit, &mut numbers);
            self.direct.iter_mut().for_each(|direct| direct.note(unknown & !repeats, &numbers));
            if repeats != 0 {
                let run_start = |at: usize| (!repeats & all_of(at + 1) | 1).ilog2();
                numbers = lanes(|at| numbers[run_start(at) as usize]);
            }
            rows = subset(|at| numbers[at] != 0);
        }
        members(rows & !batch.live()).for_each(|at| numbers[at] = 0);
        self.index.set_numbers(&numbers, batch.len(), (known | repeats).count_ones() as usize);
        (rows & batch.live(), firsts)
    }

    /// As [`find_groups`](Self::find_groups), for some `wanted` rows and by the hash table. It puts
    /// their groups in `numbers`, and returns the rows that are the first of theirs.
    #[inline(always)]
    fn hash_groups(
        &mut self,
        batch: &Batch<'_>,
        wanted: Subset,
        limit: usize,
        numbers: &mut Lanes<u32>,
    ) -> Subset {
        let Self { spec, index, words, spelled, encoded, keys, has_many_new, .. } = self;
        // A 64-bit id is too long for an entry as it is spelled, but not once it is encoded.
        if index.end() == 1 && spec.keys.number_slot().is_some() {
            spelled.take_if(|own| {
                let places = own.read(batch).1;
                subset(|at| places.lens[at] as usize > KeyIndex::LONGEST_INLINE) & wanted != 0
            });
        }
        let (bytes, places, has_key) = match spelled {
            Some(spelled) => spelled.read(batch),
            None => {
                let (bytes, places, _) = encoded.read_padded(batch);
                (bytes, places, Subset::MAX)
            }
        };
        // The table takes its keys without gaps, so the sought rows are moved together. Where gaps and new keys
        // are few, it is quicker to fill each gap with the first row's key.
        let sought = wanted & batch.live() & has_key;
        let fills_gaps = !*has_many_new && sought & 1 == 1 && sought.count_zeros() <= MOST_GAPS;
        let shown = if fills_gaps { Subset::MAX } else { sought };
        let (count, mut moved) = (shown.count_ones() as usize, None);
        let mut rows: Lanes<u8> = std::array::from_fn(|at| at as u8);
        let places = if shown & shown.wrapping_add(1) != 0 {
            rows.iter_mut().zip(members(sought)).for_each(|(row, at)| *row = at as u8);
            moved.insert(places.compacted(sought))
        } else if shown != sought {
            let filled = moved.insert(places.clone());
            for at in members(!sought) {
                (rows[at], (filled.starts[at], filled.lens[at])) = (0, places.get(0));
            }
            filled
        } else {
            places
        };
        let key = |nth: usize| Padded::at(bytes, places.get(nth));
        index.seek(count, key);
        read_arguments(&mut spec.ranks, &mut spec.accumulators, batch, limit);
        settle(&mut spec.accumulators, words, index);
        let mut is_prepared = false;
        let new = index.settle(
            key,
            #[inline(always)]
            |nth| {
                if !std::mem::replace(&mut is_prepared, true) {
                    // A few keys are encoded faster one by one than with the whole batch.
                    if *has_many_new {
                        spec.keys.prepare(batch)
                    } else {
                        spec.keys.prepare_nothing()
                    }
                }
                let (at, start) = (usize::from(rows[nth]), keys.len());
                keys.extend_from_slice(&[0; KEY_LENGTH]);
                // A key that cannot be read is reported when its row is emitted alone.
                if batch.live() >> at & 1 == 0 || spec.keys.append(batch, at, keys).is_err() {
                    keys.truncate(start);
                    return None;
                }
                let len = (keys.len() - start - KEY_LENGTH) as u32;
                keys[start..start + KEY_LENGTH].copy_from_slice(&len.to_ne_bytes());
                Some(keys.len() - start)
            },
        );
        *has_many_new = new.count_ones() as usize > BATCH / 4;
        let found = index.found().numbers;
        if shown == Subset::MAX {
            members(!sought).for_each(|at| found[at] = numbers[at]);
            *numbers = *found;
        } else {
            members(sought).zip(&*found).for_each(|(at, &number)| numbers[at] = number);
        }
        spread(new, shown)
    }

    /// Emits a record of states for each of `rows`.
    #[inline(always)]
    fn emit_alone(
        &self,
        batch: &Batch<'_>,
        rows: Subset,
        out: &mut Emitter,
        overflow: &mut Overflow<'_>,
    ) -> Result<()> {
        let (TableSpec { keys, accumulators, ranks, .. }, limit) = (&self.spec, out.state_limit);
        let key_end = self.spec.state_key_end();
        // With nothing but counts of distinct values, the record of a value shows that its group is there.
        let has_value = |shown, &value: &usize| shown | ranks[value].first_is_valid;
        let shown =
            if accumulators.is_empty() { self.spec.distinct.iter().fold(0, has_value) } else { 0 };
        for at in members(rows & !shown) {
            overflow.make_room(out, batch.position(at))?;
            let made = out.try_emit(
                #[inline(always)]
                |_, out| {
                    let start = out.len();
                    keys.append(batch, at, out)?;
                    let group_len = out.len() - start;
                    copy::append(out, key_end);
                    for any in accumulators {
                        dispatch!(any, own => own.row_state(Ranked { batch, ranks }, at, out));
                        check_size(out.len() - start, limit)?;
                    }
                    Ok(Some((group_len, group_len + key_end.len())))
                },
            );
            made.unwrap_or_else(|error| batch.reject(at, error));
        }
        Ok(())
    }

    /// Forgets all groups.
    #[inline(never)]
    fn clear(&mut self) {
        (self.dialect, self.has_other_dialect, self.drained) = (None, false, (0, 0));
        if self.index.is_slight() {
            self.keys.clear()
        } else {
            vacate(&mut self.keys)
        }
        self.index.clear();
        self.direct.iter_mut().for_each(DirectIndex::clear);
        self.spec.accumulators.iter_mut().for_each(|any| dispatch!(any, own => own.clear()));
        self.distinct.iter_mut().for_each(DistinctValues::clear);
    }

    /// Emits the states of no rows, under no key.
    pub fn emit_empty(&mut self, out: &mut Emitter) {
        let key_end = self.spec.state_key_end();
        out.emit_with(|out| {
            out.extend_from_slice(key_end);
            self.spec
                .accumulators
                .iter_mut()
                .for_each(|any| dispatch!(any, own => own.state(0, own.fresh(), out)));
            (0, key_end.len())
        });
    }
}

/// Divides `rows` by the `numbers` of their groups. Those must be under 256, and no more than `subsets`.
#[inline(never)]
fn split_by_group<'s>(
    mut rows: Subset,
    numbers: &Lanes<u32>,
    subsets: &'s mut [Subset],
) -> &'s [Subset] {
    with_wide_vectors(
        #[inline(always)]
        || {
            let (numbers, mut count) = (numbers.map(|number| number as u8), 0);
            while rows != 0 {
                let number = numbers[rows.trailing_zeros() as usize];
                subsets[count] = rows & Cpu::PLAIN.matches(&numbers, number);
                (rows, count) = (rows & !subsets[count], count + 1);
            }
            &subsets[..count]
        },
    )
}

/// Finishes the work on `index` that the accumulators have put off. Each one's words start at its entry of `words`.
#[inline(always)]
fn settle(accumulators: &mut [AnyAccumulator], words: &[usize], index: &mut KeyIndex) {
    for (any, &word) in accumulators.iter_mut().zip(words) {
        dispatch!(any, own => own.settle(index, word));
    }
}

#[inline(always)]
pub(super) fn read_arguments(
    ranks: &mut [EncodedKeys],
    accumulators: &mut [AnyAccumulator],
    batch: &Batch<'_>,
    limit: usize,
) {
    let mut held = 0;
    for rank in ranks {
        rank.read(batch);
        // A long row ends its batch. Its states would hold a cell beside each rank, so it is refused now.
        held += rank.held_bytes().saturating_sub(2 * RowBatch::MOST_BYTES);
        if let (Err(error), Some(last)) =
            (check_size(held / 5 * 8, limit), batch.live().checked_ilog2())
        {
            batch.reject(last as usize, error);
            held = 0;
        }
    }
    accumulators.iter_mut().for_each(|any| dispatch!(any, own => own.read(batch)));
}

impl PartialAggregate for GroupTable {
    fn is_full(&self) -> bool {
        self.has_other_dialect || self.index.is_stale()
    }

    #[inline(always)]
    fn has_record(&mut self) -> bool {
        let has_record = self.drained.0 as usize + 1 < self.index.end();
        if !has_record {
            self.clear();
        }
        has_record
    }

    #[inline(always)]
    fn drain_record(&mut self, body: &mut Vec<u8>) -> (usize, usize) {
        let (number, rest) = (self.drained.0 + 1, &self.keys[self.drained.1..]);
        let (len, rest) = rest.split_first_chunk().expect("each group has a key");
        let (key, key_end) =
            (&rest[..u32::from_ne_bytes(*len) as usize], self.spec.state_key_end());
        copy::append(body, key);
        copy::append(body, key_end);
        let words = self.index.words(number as usize);
        for (any, &word) in self.spec.accumulators.iter_mut().zip(&self.words) {
            dispatch!(any, own => own.state(number, &words[word..], body));
        }
        self.drained = (number, self.drained.1 + KEY_LENGTH + key.len());
        (key.len(), key.len() + key_end.len())
    }
}

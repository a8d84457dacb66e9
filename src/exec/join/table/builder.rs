//! Collects a table's rows from all workers, with no exchange, and then indexes them.

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::dense::DenseIndex;
use super::hashed::HashedIndex;
use super::ranges::Segments;
use super::rows::{Repeat, Row, Rows};
use super::shards::Collected;
use super::{Index, JoinTable};
use crate::batch::members;
use crate::dataflow::TableRoom;
use crate::exec::join::keys::{JoinKeys, WordForm};
use crate::exec::join::values::ValueEncoder;
use crate::exec::operator::Build;
use crate::exec::pipeline::Pipeline;
use crate::expr::Batch;
use crate::format::text::Dialect;
use crate::memory::{free_if_long, with_huge_pages};
use crate::plan::Estimate;
use crate::{Job, KeyLayout, Result};

/// A worker adds its rows to the table when they take this much, so that they are still in cache.
const RUN_BYTES: usize = 128 << 10;

/// What indexing takes for a row at most: its slot, and its place in a list of repeats that is being sorted.
const INDEX_BYTES: usize = HashedIndex::BYTES_FOR_A_ROW + 2 * size_of::<Repeat>();

/// A table's buffer is addressed by 32 bits.
const MOST_BYTES: usize = u32::MAX as usize - (1 << 20);

/// A bitmap is faster than a hashed index while it takes at most so much for each row, or fits in cache.
const BITMAP_BYTES_FOR_A_ROW: u64 = 32;
const CACHED_BITMAP_BYTES: u64 = 2 << 20;

/// The most keys that are encoded to find their range. More would seldom let a scan skip anything.
const MOST_RANGED_KEYS: usize = 1 << 18;

#[derive(Clone)]
pub(in crate::exec::join) struct TableOptions {
    pub layout: KeyLayout,
    /// Whether its rows have values. Otherwise it is a set of keys.
    pub has_values: bool,
    /// Whether a scan may ask for the range of its keys.
    pub needs_key_range: bool,
    /// Set if each key is the two ends of a range, to whether those are inclusive.
    pub range_ends: Option<[bool; 2]>,
}

/// A table that is being built.
pub(in crate::exec::join) struct TableBuilder {
    room: TableRoom,
    collector: Arc<Collector>,
}

/// The rows so far, which the workers share.
struct Collector {
    options: TableOptions,
    limit: usize,
    is_overfull: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    rows: Rows,
    /// The runs of rows that were added together, each with its position in the input.
    runs: Vec<(u64, Range<usize>)>,
    words: WordRange,
}

/// The least and the greatest of some rows' words as integers, and whether any of those rows is spelled.
#[derive(Clone, Copy)]
struct WordRange {
    least: i64,
    greatest: i64,
    has_spelled: bool,
}

impl Default for WordRange {
    fn default() -> Self {
        Self { least: i64::MAX, greatest: i64::MIN, has_spelled: false }
    }
}

impl WordRange {
    fn of(row: &Row) -> Self {
        Self {
            least: row.word as i64,
            greatest: row.word as i64,
            has_spelled: row.span.is_spelled(),
        }
    }

    fn with(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            greatest: self.greatest.max(other.greatest),
            has_spelled: self.has_spelled | other.has_spelled,
        }
    }

    /// The range, if there are keys and all are words.
    fn exact(self) -> Option<RangeInclusive<i64>> {
        Some(self.least..=self.greatest).filter(|range| !range.is_empty() && !self.has_spelled)
    }
}

impl TableBuilder {
    /// Whether rows of this `size` are likely to fit.
    pub fn fits(job: &Job, size: Estimate) -> bool {
        TableRoom::fits(job, likely_bytes(size), MOST_BYTES)
    }

    /// For rows of this `size`, if they [fit](Self::fits).
    pub fn new(job: &Job, size: Estimate, options: TableOptions) -> Option<Self> {
        let room = TableRoom::new(job, likely_bytes(size), MOST_BYTES)?;
        let limit = room.limit;
        let rows = Rows {
            rows: with_huge_pages(limit / (size_of::<Row>() + INDEX_BYTES)),
            bytes: with_huge_pages(limit),
        };
        let state = Mutex::new(State { rows, ..State::default() });
        let collector = Collector { options, limit, is_overfull: false.into(), state };
        Some(Self { room, collector: collector.into() })
    }

    /// What adds the steps to a worker's graph that put the rows of `pipeline` in the table.
    pub fn filler(
        &self,
        (pipeline, keys, values): (Pipeline, JoinKeys, ValueEncoder),
    ) -> impl Fn(&Build<'_, '_>) -> Result<()> + Send + Sync + use<> {
        let collector = Arc::clone(&self.collector);
        move |build| {
            let (rows, mut runner) = pipeline.start(build)?;
            let (collector, keys, values) = (Arc::clone(&collector), keys.clone(), values.clone());
            let mut run = Run { collector, keys, values, rows: Rows::default(), position: 0 };
            let name = "Hold in memory by key";
            let no_rows = rows.map_chunks(name, Dialect::PACKED, move |rows, scan, reject, _| {
                if run.collector.is_overfull.load(Relaxed) {
                    return Ok(0);
                }
                let count = runner.run(rows, scan, reject, |batch| {
                    run.add(batch);
                    Ok(())
                });
                run.end();
                count
            });
            no_rows.for_each_chunk("Ask for more rows", |_| Ok(()));
            Ok(())
        }
    }

    /// The table, if all rows have fitted. The arena gets back what that does not take.
    pub fn finish(self, job: &Job) -> Option<Arc<JoinTable>> {
        let Collector { options, limit, is_overfull, state } = &*self.collector;
        let state = Some(std::mem::take(&mut *state.lock().unwrap()));
        let table = state
            .filter(|_| !is_overfull.load(Relaxed))
            .and_then(|state| state.index(options, *limit, job.process.budget.workers));
        self.room.keep(job, table.as_ref().map_or(0, JoinTable::memory));
        table.map(Arc::new)
    }
}

fn likely_bytes(size: Estimate) -> usize {
    (size.bytes() + size.rows * (size_of::<Row>() + INDEX_BYTES) as f64) as usize
}

/// One worker's neighbouring rows, on their way into the table.
struct Run {
    collector: Arc<Collector>,
    keys: JoinKeys,
    values: ValueEncoder,
    rows: Rows,
    position: u64,
}

impl Run {
    #[inline(never)]
    fn add(&mut self, batch: &Batch<'_>) {
        let Self { collector, keys, values, rows, position } = self;
        let (keys, has_values) = (keys.read(batch), collector.options.has_values);
        values.prepare(batch);
        let values = values.of(batch);
        for at in members(keys.rows & batch.live()) {
            let key = (keys.words[at], keys.spelling(at));
            match rows.rows.last() {
                None => *position = batch.position(at),
                Some(last) if !has_values && key.1.is_none() && !last.span.is_spelled() => {
                    if last.word == key.0 {
                        continue;
                    }
                }
                Some(_) => {}
            }
            if let Err(error) = rows.push(
                key,
                #[inline(always)]
                |out| values.append(at, out),
            ) {
                batch.reject(at, error);
            }
            if rows.memory() >= RUN_BYTES {
                collector.take(rows, *position);
            }
        }
    }

    fn end(&mut self) {
        self.collector.take(&mut self.rows, self.position);
    }
}

impl Collector {
    /// Empties a `run` of rows that starts at `position` of the input.
    #[inline(never)]
    fn take(&self, run: &mut Rows, position: u64) {
        if let Some(words) = run.rows.iter().map(WordRange::of).reduce(WordRange::with) {
            let state = &mut *self.state.lock().unwrap();
            let numbers = state.rows.rows.len()..state.rows.rows.len() + run.rows.len();
            if state.rows.memory() + run.memory() + numbers.end * INDEX_BYTES > self.limit {
                self.is_overfull.store(true, Relaxed);
            } else {
                state.rows.append(run);
                state.runs.push((position, numbers));
                state.words = state.words.with(words);
            }
        }
        run.rows.clear();
        run.bytes.clear();
        free_if_long(&mut run.bytes);
    }
}

impl State {
    /// The table of its rows, unless that would pass `limit`.
    fn index(self, options: &TableOptions, limit: usize, workers: usize) -> Option<JoinTable> {
        let (Self { mut rows, mut runs, mut words }, has_values) = (self, options.has_values);
        rows.pad();
        runs.sort_by_key(|run| run.0);
        let (mut runs, mut segments) = (Vec::from_iter(runs.into_iter().map(|run| run.1)), None);
        if let Some(ends) = options.range_ends {
            let room = (limit.saturating_sub(rows.memory()), size_of::<Row>() + INDEX_BYTES);
            let (cut, keyed) = Segments::cut((&rows, &runs), (&options.layout, ends), room)?;
            words = keyed.iter().map(WordRange::of).fold(WordRange::default(), WordRange::with);
            (runs, rows.rows, segments) = (Vec::from_iter(Some(0..keyed.len())), keyed, Some(cut));
        }
        let key_range = segments.is_none().then(|| key_range(&rows, words, options)).flatten();
        let (count, cut_bytes) = (rows.rows.len(), segments.as_ref().map_or(0, Segments::memory));
        let spare = limit.saturating_sub(rows.memory() + cut_bytes + count * INDEX_BYTES);
        // A dense index has a number for each row in place of a slot.
        let most_bitmap_bytes = (count as u64 * BITMAP_BYTES_FOR_A_ROW + CACHED_BITMAP_BYTES)
            .min((spare / 2 + count * (HashedIndex::BYTES_FOR_A_ROW - size_of::<u32>())) as u64);
        let collected = Collected { rows: &rows, runs: &runs, has_values, workers };
        let (index, repeats) = match words.exact() {
            Some(range) if DenseIndex::bitmap_bytes(&range) <= most_bitmap_bytes => {
                DenseIndex::build(&collected, &range).map(|own| (Index::Dense(own.0), own.1))
            }
            _ => HashedIndex::build(&collected).map(|own| (Index::Hashed(own.0), own.1)),
        }?;
        let has_unique_keys = repeats.iter().all(Vec::is_empty);
        let mut table =
            JoinTable { segments, index, rows, is_empty: count == 0, has_unique_keys, key_range };
        let taken = table.memory() + repeats.iter().map(|own| size_of_val(&own[..])).sum::<usize>();
        let most_bytes = table.rows.bytes.len() + limit.saturating_sub(taken);
        repeats.into_iter().try_for_each(|repeats| table.rows.gather(&repeats, most_bytes))?;
        if let Index::Dense(index) = &mut table.index {
            index.resolve(&std::mem::take(&mut table.rows.rows));
        }
        table.rows.pad();
        table.rows.rows.shrink_to_fit();
        table.rows.bytes.shrink_to_fit();
        Some(table).filter(|table| table.memory() <= limit)
    }
}

/// The least encoded key of `rows` and the greatest, if those are needed and can be found quickly.
fn key_range(rows: &Rows, words: WordRange, options: &TableOptions) -> Option<[Vec<u8>; 2]> {
    let (layout, form) = (&options.layout, WordForm::of(&options.layout));
    let of_word = |word: u64| {
        let mut key = Vec::new();
        form.encode(word, layout, &mut key);
        key
    };
    if let (Some(range), WordForm::Integers { bits: u64::BITS }) = (words.exact(), form) {
        let [one, other] = [range.start(), range.end()].map(|&word| of_word(word as u64));
        return Some(if one <= other { [one, other] } else { [other, one] });
    }
    if !options.needs_key_range || rows.rows.len() > MOST_RANGED_KEYS {
        return None;
    }
    let (mut range, mut key) = (None::<[Vec<u8>; 2]>, Vec::new());
    for &row in &rows.rows {
        key.clear();
        form.restore((row.word, rows.spelling(row.span)), layout, &mut key);
        match range.get_or_insert_with(|| [key.clone(), key.clone()]) {
            [least, _] if key < *least => least.clone_from(&key),
            [_, greatest] if key > *greatest => greatest.clone_from(&key),
            _ => {}
        }
    }
    range
}

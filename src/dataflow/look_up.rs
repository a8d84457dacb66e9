//! The map-side join: a first graph puts one input's groups in memory, where all workers of the
//! process look up the other's records as they come.

use std::sync::{Arc, Mutex};

use super::{Arranged, ChunkOutput, Job, Keyed, Overflow, RowStream};
use crate::format::text::Dialect;
use crate::shuffle::{Emitter, KeyIndex, KeyLayout, Lookup, MapOutput, Matches, Record};

/// Records are looked up when they take this much, so that they are still in cache.
const MAP_OUTPUT_BYTES: usize = 256 << 10;

/// Workers add their groups in turn. Past this many, a second sort is soon faster.
const WORKERS_THAT_FILL: usize = 4;

/// How many times its likely size a table may come to take, if there is the memory.
const HEADROOM: usize = 8;

/// The groups of a hash join's smaller input, while they are added. Clones share them.
#[derive(Clone)]
pub(crate) struct BuildSide {
    lookup: Arc<Mutex<Option<Lookup>>>,
    /// What the arena has given up for it.
    reserved: usize,
}

impl BuildSide {
    /// Room for about so many `rows` of so many `bytes` in all, if those are likely to fit and to be worth
    /// holding while `other_bytes` stream past. A pipe's size is not known, and is taken to be large.
    pub fn new(job: &Job, (rows, bytes): (f64, f64), other_bytes: Option<f64>) -> Option<Self> {
        let budget = job.process.budget;
        let likely = (bytes + rows * Lookup::BYTES_FOR_A_ROW as f64) as usize;
        let most =
            (budget.arena / 2).saturating_sub(job.hash_tables.get()).min(KeyIndex::MOST_BYTES);
        // The estimate may be low, and an index stops short of its bytes.
        let fits = likely.saturating_add(likely / 3) <= most;
        let cost = bytes * budget.workers.div_ceil(WORKERS_THAT_FILL) as f64;
        let pays = other_bytes.is_none_or(|other| cost <= other.max(budget.chunk as f64));
        let is_alone = job.process.cluster.count() == 1 && job.running.bad_rows.is_none();
        (fits && pays && is_alone).then(|| {
            let limit = most.min(HEADROOM * likely + budget.sort_buffer);
            let lookup = Arc::new(Mutex::new(Some(Lookup::new(limit, rows as usize))));
            Self { lookup, reserved: job.process.arena.reserve(limit) }
        })
    }

    /// The table, if all groups have fitted. The arena gets back what that does not take.
    pub fn finish(self, job: &Job) -> Option<Arc<Lookup>> {
        let mut lookup = self.lookup.lock().unwrap().take().filter(Lookup::is_whole);
        let used = lookup.as_mut().map_or(0, Lookup::finish);
        job.hash_tables.set(job.hash_tables.get() + used);
        job.process.arena.take_back(self.reserved.saturating_sub(used));
        lookup.map(Arc::new)
    }
}

impl Arranged<'_> {
    /// Puts the groups in `table`.
    pub(crate) fn hold(self, table: &BuildSide) {
        let lookup = Arc::clone(&table.lookup);
        let _no_rows = self.shown_as("building a hash table").walk(
            "Hold in memory by key",
            Dialect::TSV,
            move |cursor, _| {
                // A range's first sort buffer, which is usually all of it, is sorted before the lock is taken.
                let mut locked = None;
                cursor.for_each_buffer(|sort_buffer, _| {
                    let lookup = locked.get_or_insert_with(|| lookup.lock().unwrap());
                    lookup.iter_mut().for_each(|lookup| lookup.add(sort_buffer));
                    Ok(())
                })
            },
        );
    }
}

impl<'scope> Keyed<'scope> {
    /// Has `join` write rows in `dialect` for each record, in the input's order, from the values that
    /// `lookup` has for its group. Several chunks may have one position, so only a sink keeps their order.
    pub(crate) fn look_up(
        self,
        (lookup, layout): (&Arc<Lookup>, KeyLayout),
        dialect: Dialect,
        mut join: impl FnMut(Record<'_>, Matches<'_>, &mut ChunkOutput<'_>) + 'static,
    ) -> RowStream<'scope> {
        let (Self { rows, mut map, .. }, lookup) = (self, Arc::clone(lookup));
        let (name, mut emitter) = (format!("Look up: {layout}"), Emitter::new(layout, 0));
        rows.map_chunks(&name, dialect, move |rows, scan, reject, out| {
            let mut empty = |map_output: &mut MapOutput, _| {
                map_output.pad();
                lookup.visit(
                    map_output,
                    #[inline(always)]
                    |record, matches| join(record, matches, out),
                );
                map_output.clear(4 * MAP_OUTPUT_BYTES);
                Ok(())
            };
            let overflow =
                Overflow { full_at: MAP_OUTPUT_BYTES, is_sample: false, empty: &mut empty };
            let count = map(rows, scan, &mut emitter, overflow, reject)?;
            empty(&mut emitter.map_output, 0).map(|()| count)
        })
    }
}

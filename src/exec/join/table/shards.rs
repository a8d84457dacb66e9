//! Builds an index on several threads. Each goes through all rows in input order, and takes those of its shard.

use std::ops::Range;
use std::thread;

use super::rows::{Repeat, Rows};

/// Rows are inserted so many at a time, so that their places can be prefetched.
const STEP: usize = 128;

/// Fewer rows are not worth a thread.
const LEAST_SHARD_ROWS: usize = 1 << 15;

/// With more, going through the other shards' rows would be most of a thread's work.
const MOST_SHARDS: usize = 16;

/// The rows that an index is built of.
pub(super) struct Collected<'a> {
    pub rows: &'a Rows,
    /// Runs of their numbers, in input order.
    pub runs: &'a [Range<usize>],
    /// Whether a key's later rows matter.
    pub has_values: bool,
    pub workers: usize,
}

impl Collected<'_> {
    pub fn shards(&self) -> usize {
        (self.rows.rows.len() / LEAST_SHARD_ROWS).clamp(1, self.workers.min(MOST_SHARDS))
    }

    /// Shows `insert` the rows that `locate` accepts by their words: each one's place, and its number.
    #[inline(always)]
    pub fn for_own_rows(
        &self,
        locate: impl Fn(u64) -> (u64, bool),
        mut insert: impl FnMut(&mut [(u64, u32)]),
    ) {
        let (mut own, mut len) = ([(0, 0); STEP], 0);
        for run in self.runs {
            for (row, number) in self.rows.rows[run.clone()].iter().zip(run.start as u32..) {
                let (place, is_own) = locate(row.word);
                own[len % STEP] = (place, number);
                len += usize::from(is_own);
                if len == STEP {
                    insert(&mut own);
                    len = 0;
                }
            }
        }
        insert(&mut own[..len]);
    }

    /// Has `build` fill each of `shards` and list its repeats, which it returns sorted by their first rows. It
    /// gives `None` if any `build` does, or a thread cannot start.
    pub fn build_each<S: Send, T: Send>(
        &self,
        shards: impl IntoIterator<Item = S>,
        build: impl Fn(S, &mut Vec<Repeat>) -> Option<T> + Sync,
    ) -> Option<(Vec<T>, Vec<Vec<Repeat>>)> {
        let build = &|shard| {
            let mut repeats = Vec::new();
            let built = build(shard, &mut repeats)?;
            repeats.sort_by_key(|repeat| repeat.0);
            Some((built, repeats))
        };
        thread::scope(|scope| {
            let mut shards = shards.into_iter();
            let first = shards.next()?;
            let start = |shard| thread::Builder::new().spawn_scoped(scope, move || build(shard));
            let threads = Vec::from_iter(shards.map(start));
            let first = build(first);
            let others = threads.into_iter().map(|thread| thread.ok()?.join().unwrap());
            [first].into_iter().chain(others).collect()
        })
    }
}

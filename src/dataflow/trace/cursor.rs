//! Differential dataflow's cursor over a [`TraceBatch`].

use std::ops::Range;

use differential_dataflow::trace::implementations::containers::SliceContainer;
use differential_dataflow::trace::{Cursor, Navigable};

use super::TraceBatch;
use super::batch::{END_OF_GROUP, take_bytes};
use crate::dataflow::Epoch;

/// A cursor releases a spilled batch's pages whenever it has moved on by this many bytes.
const RESIDENT_BYTES: usize = 2 << 20;

/// A position in a [`TraceBatch`]. Its ranges and offsets are in the batch's bytes.
#[derive(Default)]
pub struct TraceCursor {
    /// `None` after the last key.
    key: Option<Range<usize>>,
    next_group: usize,
    /// The key's distinct values in byte order, each with its count.
    values: Vec<(Range<usize>, isize)>,
    value: usize,
    released_at: usize,
}

impl Navigable for TraceBatch {
    type Cursor = TraceCursor;

    fn cursor(&self) -> TraceCursor {
        let mut cursor = TraceCursor::default();
        cursor.enter(self, 0);
        cursor
    }
}

/// Calls `visit` on each value from `at` to the end of their group, and returns where the next group starts.
#[inline(always)]
fn visit_values(bytes: &[u8], mut at: usize, mut visit: impl FnMut(Range<usize>)) -> usize {
    while !bytes[at..].starts_with(&END_OF_GROUP) {
        visit(take_bytes(bytes, &mut at));
    }
    at + END_OF_GROUP.len()
}

impl TraceCursor {
    /// Moves to the group that starts at `at`, or to the end.
    #[inline]
    fn enter(&mut self, batch: &TraceBatch, mut at: usize) {
        if at.abs_diff(self.released_at) >= RESIDENT_BYTES {
            batch.release_pages();
            self.released_at = at;
        }
        let (bytes, values) = (batch.bytes(), &mut self.values);
        values.clear();
        self.key = (at < bytes.len()).then(|| take_bytes(bytes, &mut at));
        if self.key.is_some() {
            at = visit_values(bytes, at, |value| values.push((value, 1)));
        }
        (self.next_group, self.value) = (at, 0);
        values.sort_unstable_by_key(|(value, _)| &bytes[value.clone()]);
        values.dedup_by(|(later, _), (earlier, count)| {
            let is_repeat = bytes[later.clone()] == bytes[earlier.clone()];
            *count += isize::from(is_repeat);
            is_repeat
        });
    }
}

impl Cursor for TraceCursor {
    type Storage = TraceBatch;
    type Key<'a> = &'a [u8];
    type ValOwn = Vec<u8>;
    type Val<'a> = &'a [u8];
    type Time = Epoch;
    type TimeGat<'a> = &'a Epoch;
    type Diff = isize;
    type DiffGat<'a> = &'a isize;
    type KeyContainer = SliceContainer<u8>;
    type ValContainer = SliceContainer<u8>;
    type TimeContainer = Vec<Epoch>;
    type DiffContainer = Vec<isize>;

    #[inline]
    fn key_valid(&self, _: &TraceBatch) -> bool {
        self.key.is_some()
    }

    #[inline]
    fn val_valid(&self, _: &TraceBatch) -> bool {
        self.value < self.values.len()
    }

    #[inline]
    fn key<'a>(&self, batch: &'a TraceBatch) -> &'a [u8] {
        self.get_key(batch).expect("the cursor is at a key")
    }

    #[inline]
    fn val<'a>(&self, batch: &'a TraceBatch) -> &'a [u8] {
        self.get_val(batch).expect("the cursor is at a value")
    }

    #[inline]
    fn get_key<'a>(&self, batch: &'a TraceBatch) -> Option<&'a [u8]> {
        self.key.clone().map(|key| &batch.bytes()[key])
    }

    #[inline]
    fn get_val<'a>(&self, batch: &'a TraceBatch) -> Option<&'a [u8]> {
        self.values.get(self.value).map(|(value, _)| &batch.bytes()[value.clone()])
    }

    #[inline]
    fn map_times<L: FnMut(&Epoch, &isize)>(&mut self, batch: &TraceBatch, mut logic: L) {
        if let Some((_, count)) = self.values.get(self.value) {
            logic(batch.epoch(), count);
        }
    }

    #[inline]
    fn step_key(&mut self, batch: &TraceBatch) {
        self.enter(batch, self.next_group);
    }

    fn seek_key(&mut self, batch: &TraceBatch, key: &[u8]) {
        if self.get_key(batch).is_none_or(|own| own >= key) {
            return;
        }
        let (bytes, index, mut at) = (batch.bytes(), batch.index(), self.next_group);
        let key_at = |mut start: usize| take_bytes(bytes, &mut start);
        let is_before = |&start: &usize| &bytes[key_at(start)] < key;
        // Most seeks are short, and a search that doubles its reach touches few pages for those.
        let (ahead, mut reach) = (&index[index.partition_point(|&start| start < at)..], 1);
        while ahead.get(reach - 1).is_some_and(is_before) {
            reach *= 2;
        }
        let passed = ahead[..ahead.len().min(reach - 1)].partition_point(is_before);
        at = ahead[..passed].last().copied().unwrap_or(at);
        while at < bytes.len() && is_before(&at) {
            at = visit_values(bytes, key_at(at).end, drop);
        }
        self.enter(batch, at);
    }

    #[inline]
    fn step_val(&mut self, _: &TraceBatch) {
        self.value = self.values.len().min(self.value + 1);
    }

    fn seek_val(&mut self, batch: &TraceBatch, value: &[u8]) {
        let rest = &self.values[self.value..];
        self.value += rest.partition_point(|(own, _)| &batch.bytes()[own.clone()] < value);
    }

    fn rewind_keys(&mut self, batch: &TraceBatch) {
        self.enter(batch, 0);
    }

    #[inline]
    fn rewind_vals(&mut self, _: &TraceBatch) {
        self.value = 0;
    }
}

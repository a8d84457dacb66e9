//! What each aggregate function must be able to do, whether it runs before the exchange, after it, or in
//! a live job.
//!
//! An accumulator has its partial results in two forms. While it adds rows, they are a few *words* for each
//! group in a hash table. From then on they are *states*: bytes that say their own length, of which any
//! two merge, in any order, with the same result.

use super::concat::Concat;
use super::count::Count;
use super::pick::Picker;
use super::sum::Sum;
use crate::batch::Subset;
use crate::exec::keys::EncodedKeys;
use crate::exec::rows::Encoding;
use crate::expr::Batch;
use crate::shuffle::{Found, KeyIndex};
use crate::{Result, memory::free_if_long};

/// A batch, with the keys that accumulators rank its rows by.
#[derive(Clone, Copy)]
pub(super) struct Ranked<'b, 'a> {
    pub batch: &'b Batch<'a>,
    pub ranks: &'b [EncodedKeys],
}

/// The rows of a batch that have groups in the table, and those that are the first of theirs.
#[derive(Clone, Copy)]
pub(super) struct GroupedRows<'g> {
    pub rows: Subset,
    pub firsts: Subset,
    /// The `rows` of each group, if the groups are few. One addition for each then spares many that wait
    /// for one another.
    pub by_group: Option<&'g [Subset]>,
}

/// The sizes of two states that have been merged, and whether the result has outgrown the first one's place.
pub(super) struct MergedSizes {
    pub held: usize,
    pub other: usize,
    pub has_grown: bool,
}

/// One aggregate function of all groups, as DataFusion's `GroupsAccumulator`.
pub(super) trait Accumulator {
    /// The words of a group with no rows.
    fn fresh(&self) -> &'static [u64];

    /// Reads its arguments in the live rows of `batch`. It may reject rows, which nothing later does.
    fn read(&mut self, batch: &Batch<'_>);

    /// Adds some rows to their `groups`, whose words for it start at `word`. Returns the bytes that it has
    /// taken beside them.
    fn update(
        &mut self,
        input: Ranked<'_, '_>,
        rows: GroupedRows<'_>,
        groups: Found<'_>,
        word: usize,
    ) -> usize;

    /// Finishes any work on the table that `update` has put off.
    fn settle(&mut self, _table: &mut KeyIndex, _word: usize) {}

    /// Appends the state of the group that has this `number` and these `words`.
    fn state(&mut self, number: u32, words: &[u64], out: &mut Vec<u8>);

    /// Appends the state of the row `at` alone, for when the table is not used.
    fn row_state(&self, input: Ranked<'_, '_>, at: usize, out: &mut Vec<u8>);

    /// Says that it may come to take `bytes` beside the table.
    fn reserve(&mut self, _bytes: usize) {}

    /// Forgets all groups.
    fn clear(&mut self) {}

    /// The size of the state that `bytes` starts with.
    fn size(&self, bytes: &[u8]) -> usize;

    /// Merges the state that `other` starts with into that of `held`, or else appends the result to `grown`.
    fn merge(&self, held: &mut [u8], other: &[u8], grown: &mut Vec<u8>) -> MergedSizes;

    /// Makes the state that `bytes` starts with say that all of its rows were at `position`.
    fn set_position(&self, _bytes: &mut [u8], _position: u64) {}

    /// Appends the value of the state that `bytes` starts with.
    fn finish(&self, bytes: &[u8], encoding: &Encoding, out: &mut Vec<u8>) -> Result<()>;
}

/// Any [`Accumulator`]. Its calls are made for each record, where a trait object's would not be inlined.
#[derive(Clone)]
pub(super) enum AnyAccumulator {
    Count(Count),
    Sum(Box<Sum>),
    Pick(Box<Picker>),
    Concat(Box<Concat>),
}

/// Evaluates `$call` with `$name` bound to the accumulator that `$any` holds.
macro_rules! dispatch {
    ($any:expr, $name:ident => $call:expr) => {
        match $any {
            $crate::exec::aggregate::accumulator::AnyAccumulator::Count($name) => $call,
            $crate::exec::aggregate::accumulator::AnyAccumulator::Sum($name) => $call,
            $crate::exec::aggregate::accumulator::AnyAccumulator::Pick($name) => $call,
            $crate::exec::aggregate::accumulator::AnyAccumulator::Concat($name) => $call,
        }
    };
}
pub(super) use dispatch;

/// Merges the states of several accumulators, which lie end to end.
#[derive(Clone)]
pub(super) struct StateMerger {
    pub accumulators: Vec<AnyAccumulator>,
    grown: Vec<u8>,
    outgrown: Vec<u8>,
}

impl StateMerger {
    pub fn new(accumulators: Vec<AnyAccumulator>) -> Self {
        Self { accumulators, grown: Vec::new(), outgrown: Vec::new() }
    }

    /// Merges `other` into `held`. Returns whether that has changed its size.
    #[inline(always)]
    pub fn merge(&mut self, held: &mut Vec<u8>, mut other: &[u8]) -> bool {
        let Self { accumulators, grown, outgrown } = self;
        // `held[..copied]` has been dealt with in `grown`.
        let (mut at, mut copied) = (0, 0);
        for any in accumulators.iter() {
            let merged = dispatch!(any, own => own.merge(&mut held[at..], other, outgrown));
            if merged.has_grown {
                std::hint::cold_path();
                grown.extend_from_slice(&held[copied..at]);
                grown.append(outgrown);
                copied = at + merged.held;
            }
            (at, other) = (at + merged.held, &other[merged.other..]);
        }
        if copied > 0 {
            grown.extend_from_slice(&held[copied..]);
            std::mem::swap(held, grown);
            grown.clear();
            [grown, outgrown].into_iter().for_each(free_if_long);
        }
        copied > 0
    }
}

/// Refuses `states` of more than `limit` bytes. Each pick holds a cell, so nothing else bounds them.
#[inline(always)]
pub(super) fn check_size(bytes: usize, limit: usize) -> Result<()> {
    #[cold]
    fn message(limit: usize) -> Box<dyn std::error::Error + Send + Sync> {
        let limit = bytesize::ByteSize(limit as u64);
        format!(
            "the cells that --agg or a query keeps for one group take more than {limit}; raise --memory, \
             lower --workers, or ask for fewer aggregates of long cells"
        )
        .into()
    }
    if bytes > limit { Err(crate::Error::Custom(message(limit))) } else { Ok(()) }
}

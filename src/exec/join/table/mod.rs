//! The table of a hash join, which all workers of a process fill and then probe.
//!
//! ```text
//! key ─► word ─► index: dense or hashed ─► a span ─► the key's values
//! ```

mod builder;
mod dense;
mod hashed;
mod ranges;
mod rows;
mod shards;

use super::keys::KeyWords;
use crate::batch::{BATCH, Lanes, Subset, members};
use crate::cpu::with_wide_vectors;
use crate::memory::prefetch_at;
use crate::shuffle::PADDING;
pub(super) use builder::{TableBuilder, TableOptions};
use dense::DenseIndex;
use hashed::HashedIndex;
use ranges::Segments;
use rows::Rows;
pub(super) use rows::{Matches, Span};

enum Index {
    Dense(DenseIndex),
    Hashed(HashedIndex),
}

/// The values of one input of a join, by their keys.
pub(in crate::exec) struct JoinTable {
    /// In a table of ranges, what finds the key of a value.
    segments: Option<Segments>,
    index: Index,
    rows: Rows,
    is_empty: bool,
    has_unique_keys: bool,
    /// The least encoded key and the greatest, if they have been found.
    key_range: Option<[Vec<u8>; 2]>,
}

impl JoinTable {
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    /// Whether no key has several values.
    pub fn has_unique_keys(&self) -> bool {
        self.has_unique_keys
    }

    /// Whether it may have a key from the encoded key `low` to `high`.
    pub fn may_overlap(&self, [low, high]: &[Vec<u8>; 2]) -> bool {
        self.key_range.as_ref().is_none_or(|[least, greatest]| low <= greatest && least <= high)
    }

    fn memory(&self) -> usize {
        self.rows.memory()
            + self.segments.as_ref().map_or(0, Segments::memory)
            + match &self.index {
                Index::Dense(index) => index.memory(),
                Index::Hashed(index) => index.memory(),
            }
    }

    /// Does `look_up` with the keys that the index knows `keys` by.
    #[inline(always)]
    fn with_indexed(
        &self,
        keys: &KeyWords<'_>,
        look_up: impl FnOnce(&KeyWords<'_>) -> Subset,
    ) -> Subset {
        match &self.segments {
            Some(segments) => look_up(&KeyWords::of_words(&segments.find(keys), keys.rows)),
            None => look_up(keys),
        }
    }

    /// The rows whose `keys` it has.
    #[inline]
    pub(super) fn contains(&self, keys: &KeyWords<'_>) -> Subset {
        self.with_indexed(keys, |keys| self.contains_indexed(keys))
    }

    /// As [`contains`](Self::contains), for a table with values. Each of those rows gets its match in `found`.
    #[inline]
    pub(super) fn find(&self, keys: &KeyWords<'_>, found: &mut Lanes<Span>) -> Subset {
        self.with_indexed(keys, |keys| self.find_indexed(keys, found))
    }

    #[inline(never)]
    fn contains_indexed(&self, keys: &KeyWords<'_>) -> Subset {
        with_wide_vectors(
            #[inline(always)]
            || match &self.index {
                Index::Dense(index) => index.contains(keys.words, keys.rows & !keys.spelled),
                Index::Hashed(index) => index.find(&self.rows, keys, &mut [Span::default(); BATCH]),
            },
        )
    }

    #[inline(never)]
    fn find_indexed(&self, keys: &KeyWords<'_>, found: &mut Lanes<Span>) -> Subset {
        let bytes = &self.rows.bytes;
        with_wide_vectors(
            #[inline(always)]
            || {
                let matched = match &self.index {
                    Index::Hashed(index) => index.find(&self.rows, keys, found),
                    Index::Dense(index) => {
                        let matched = index.contains(keys.words, keys.rows & !keys.spelled);
                        index.find(keys.words, matched, found);
                        matched
                    }
                };
                for span in members(matched).map(|at| found[at % BATCH].range()) {
                    prefetch_at(bytes, span.start);
                    // A value is copied in whole steps, which may reach a further cache line.
                    prefetch_at(
                        bytes,
                        span.start + span.len().next_multiple_of(PADDING / 2).max(1) - 1,
                    );
                }
                matched
            },
        )
    }

    /// The values of a `span` that has been found.
    #[inline(always)]
    pub(super) fn values(&self, span: Span) -> Matches<'_> {
        self.rows.values(span)
    }

    /// The padded buffer that holds all values.
    #[inline(always)]
    pub(super) fn bytes(&self) -> &[u8] {
        &self.rows.bytes
    }
}

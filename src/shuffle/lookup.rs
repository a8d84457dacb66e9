//! The values of one side of a join, held in memory by their group keys.

use super::map_output::MapOutput;
use super::record::Record;
use super::{KeyBatch, KeyIndex, PADDING, Padded, SortBuffer};
use crate::batch::{BATCH, Lanes, Subset, all_of, subset};
use crate::copy;
use crate::cpu::with_bit_instructions;
use crate::memory::{prefetch_at, with_huge_pages};

const LENGTH: usize = size_of::<u32>();

/// Groups, of a bounded size in all.
pub(crate) struct Lookup {
    /// A key's word is `end << 32 | start` of its values.
    index: KeyIndex,
    /// Each behind its length.
    values: Vec<u8>,
    is_whole: bool,
    has_unique_keys: bool,
    /// The least key and the greatest.
    key_range: Option<[Vec<u8>; 2]>,
}

/// The values of one group, in order.
#[derive(Default)]
pub(crate) struct Matches<'a>(&'a [u8]);

impl Matches<'_> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a> Iterator for Matches<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let (len, rest) = self.0.split_first_chunk::<LENGTH>()?;
        let value;
        (value, self.0) = rest.split_at(u32::from_ne_bytes(*len) as usize);
        Some(value)
    }
}

impl Lookup {
    /// About what it takes for a row, beside the row's own bytes.
    pub const BYTES_FOR_A_ROW: u64 = 48;

    /// One that takes about `bytes` at most, for about so many `rows`.
    pub fn new(bytes: usize, rows: usize) -> Self {
        let mut index = KeyIndex::new(bytes, &[0]);
        index.expect(rows);
        Self {
            index,
            values: with_huge_pages(bytes),
            is_whole: true,
            has_unique_keys: true,
            key_range: None,
        }
    }

    /// Whether all that was added has fitted.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// Whether no group has several values.
    pub fn has_unique_keys(&self) -> bool {
        self.has_unique_keys
    }

    /// The least key and the greatest, unless it has none.
    pub fn key_range(&self) -> Option<&[Vec<u8>; 2]> {
        self.key_range.as_ref()
    }

    /// Ends the adding, and returns the bytes that it takes.
    pub fn finish(&mut self) -> usize {
        self.values.extend_from_slice(&[0; PADDING]);
        self.index.used()
    }

    /// The padded buffer that holds all values.
    #[inline(always)]
    pub fn values(&self) -> &[u8] {
        &self.values
    }

    /// Those of `count` keys that have a group, and where its first value is in [`values`](Self::values).
    #[inline(always)]
    pub fn first_values<'k>(
        &self,
        count: usize,
        key: impl Fn(usize) -> Padded<'k> + Copy,
    ) -> (Subset, Lanes<u32>) {
        let (table, mut probe, mut starts) = (self.index.table(), KeyBatch::default(), [0; BATCH]);
        if count == 0 {
            return (0, starts);
        }
        with_bit_instructions(
            #[inline(always)]
            || {
                table.hash(&mut probe, count, key);
                table.guess(&mut probe);
                table.confirm(&mut probe, key);
                let found = subset(|at| probe.numbers[at] != 0) & all_of(count);
                for at in crate::batch::members(found) {
                    starts[at] = table.words(probe.numbers[at] as usize)[0] as u32 + LENGTH as u32;
                    prefetch_at(&self.values, starts[at] as usize);
                }
                (found, starts)
            },
        )
    }

    /// Adds the records of a sorted `sort_buffer`. No other group may come between those of one.
    pub fn add(&mut self, sort_buffer: &SortBuffer) {
        let Self { index, values, is_whole, has_unique_keys, key_range } = self;
        if let Some(last) = sort_buffer.len().checked_sub(1) {
            let [low, high] =
                [0, last].map(|at| sort_buffer.record(at).padded_group().bytes().to_vec());
            *key_range = Some(match key_range.take() {
                Some([least, greatest]) => [least.min(low), greatest.max(high)],
                None => [low, high],
            });
        }
        for first in (0..sort_buffer.len()).step_by(BATCH) {
            let (len, record) =
                (BATCH.min(sort_buffer.len() - first), |at: usize| sort_buffer.record(first + at));
            index.charge((0..len).map(|at| LENGTH + record(at).value().len()).sum());
            *is_whole &= !index.is_overfull();
            if !*is_whole {
                return;
            }
            index.seek(len, |at| record(at).padded_group());
            let new = index.settle(|at| record(at).padded_group(), |_| Some(0));
            *has_unique_keys &= new == all_of(len);
            let mut groups = index.found();
            *is_whole = subset(|at| groups.numbers[at] == 0) & all_of(len) == 0;
            for at in 0..len {
                let ([word], value) = (groups.array(at, 0), record(at).value());
                let start = if new >> at & 1 == 1 { values.len() as u32 } else { *word as u32 };
                values.extend_from_slice(&(value.len() as u32).to_ne_bytes());
                copy::append(values, value);
                *word = (values.len() as u64) << 32 | u64::from(start);
            }
        }
    }

    /// Shows `visit` each record of a padded `map_output` in turn, with the values of its group.
    #[inline(always)]
    pub fn visit(&self, map_output: &MapOutput, mut visit: impl FnMut(Record<'_>, Matches<'_>)) {
        let (table, bytes, mut probes) =
            (self.index.table(), &map_output.bytes[..], <[KeyBatch; 4]>::default());
        let word = |probe: &KeyBatch, at: usize| table.words(probe.numbers[at] as usize)[0];
        let batches = map_output.records.len().div_ceil(BATCH);
        // A batch takes one step a round, so that what it has asked of memory comes during the others' steps.
        let at_step = |round: usize, step: usize| {
            let nth = round.checked_sub(step)?;
            Some((nth % 4, map_output.records.chunks(BATCH).nth(nth)?))
        };
        with_bit_instructions(
            #[inline(always)]
            || {
                for round in 0..batches + 3 {
                    if let Some((nth, batch)) = at_step(round, 0) {
                        table.hash(&mut probes[nth], batch.len(), |at| batch[at].group(bytes));
                    }
                    if let Some((nth, batch)) = at_step(round, 2) {
                        table.confirm(&mut probes[nth], |at| batch[at].group(bytes));
                        (0..batch.len()).for_each(|at| {
                            prefetch_at(&self.values, word(&probes[nth], at) as u32 as usize)
                        });
                    }
                    if let Some((nth, _)) = at_step(round, 1) {
                        table.guess(&mut probes[nth]);
                    }
                    if let Some((nth, batch)) = at_step(round, 3) {
                        for (at, entry) in batch.iter().enumerate() {
                            let word = word(&probes[nth], at);
                            let values = &self.values[word as u32 as usize..(word >> 32) as usize];
                            visit(entry.record(bytes), Matches(values));
                        }
                    }
                }
            },
        );
    }
}

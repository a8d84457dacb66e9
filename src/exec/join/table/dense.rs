//! The index of words that lie close together: a bit for each word from the least to the greatest. The rank of
//! a word's bit among all that are set is its place in a list of spans.

use std::ops::RangeInclusive;

use super::rows::{Repeat, Row, Span};
use super::shards::Collected;
use crate::batch::{BATCH, Lanes, Subset, members, subset_of};
use crate::cpu::with_bit_instructions;
use crate::memory::{prefetch_at, with_huge_pages};

const BLOCK_BITS: u64 = u32::BITS as u64;
const NO_ROW: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Block {
    bits: u32,
    /// How many bits the earlier blocks have set.
    rank: u32,
}

pub(super) struct DenseIndex {
    least: u64,
    /// The last is empty, and stands for all words outside the range.
    blocks: Vec<Block>,
    /// The first row of each word, and later its span. A table without values has neither.
    numbers: Vec<u32>,
    spans: Vec<Span>,
}

impl DenseIndex {
    /// The bytes of the bits for a `range` of words.
    pub fn bitmap_bytes(range: &RangeInclusive<i64>) -> u64 {
        (range.end().abs_diff(*range.start()) / BLOCK_BITS + 2) * size_of::<Block>() as u64
    }

    /// For rows whose words all lie in `range`.
    pub fn build(
        collected: &Collected<'_>,
        range: &RangeInclusive<i64>,
    ) -> Option<(Self, Vec<Vec<Repeat>>)> {
        let (least, len) =
            (*range.start() as u64, Self::bitmap_bytes(range) as usize / size_of::<Block>());
        let mut blocks = with_huge_pages(len);
        blocks.resize(len, Block::default());
        for offset in collected.rows.rows.iter().map(|row| row.word.wrapping_sub(least)) {
            blocks[(offset / BLOCK_BITS) as usize].bits |= 1 << (offset % BLOCK_BITS);
        }
        let mut keys = 0;
        with_bit_instructions(
            #[inline(always)]
            || {
                for block in &mut blocks {
                    (block.rank, keys) = (keys, keys + block.bits.count_ones());
                }
            },
        );
        let mut index = Self { least, blocks, numbers: Vec::new(), spans: Vec::new() };
        if !collected.has_values {
            return Some((index, Vec::new()));
        }
        let mut numbers = with_huge_pages(keys as usize);
        numbers.resize(keys as usize, NO_ROW);
        let shard_keys = numbers.len().div_ceil(collected.shards());
        let shards = numbers.chunks_mut(shard_keys).enumerate();
        let (_, repeats) = collected.build_each(shards, |(nth, numbers), repeats| {
            with_bit_instructions(
                #[inline(always)]
                || index.number(collected, (nth * shard_keys, numbers), repeats),
            );
            Some(())
        })?;
        index.numbers = numbers;
        Some((index, repeats))
    }

    /// Fills the `numbers` from the rank `first` on.
    #[inline(always)]
    fn number(
        &self,
        collected: &Collected<'_>,
        (first, numbers): (usize, &mut [u32]),
        repeats: &mut Vec<Repeat>,
    ) {
        let len = numbers.len() as u64;
        collected.for_own_rows(
            #[inline(always)]
            |word| {
                let place = self.rank(word.wrapping_sub(self.least)).wrapping_sub(first) as u64;
                (place, place < len)
            },
            #[inline(always)]
            |rows| {
                rows.iter().for_each(|row| prefetch_at(numbers, row.0 as usize));
                for &mut (place, number) in rows {
                    match &mut numbers[place as usize] {
                        own @ &mut NO_ROW => *own = number,
                        first => repeats.push((*first, number)),
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn rank(&self, offset: u64) -> usize {
        let Block { bits, rank } = self.blocks[(offset / BLOCK_BITS) as usize];
        (rank + (bits & !(u32::MAX << (offset % BLOCK_BITS))).count_ones()) as usize
    }

    /// Its bytes, with those of the spans that it has yet to [resolve](Self::resolve).
    pub fn memory(&self) -> usize {
        size_of_val(&self.blocks[..])
            + size_of_val(&self.numbers[..])
            + self.numbers.len().max(self.spans.len()) * size_of::<Span>()
    }

    /// Those of `rows` whose `words` it has.
    #[inline(always)]
    pub fn contains(&self, words: &Lanes<u64>, rows: Subset) -> Subset {
        let (least, blocks) = (self.least, &self.blocks[..]);
        let last = blocks.len().checked_sub(1).expect("there is an empty block");
        subset_of(
            rows,
            #[inline(always)]
            |at| {
                let offset = words[at].wrapping_sub(least);
                let block = blocks[((offset / BLOCK_BITS) as usize).min(last)];
                block.bits >> (offset % BLOCK_BITS) & 1 == 1
            },
        )
    }

    /// Notes where each word's values are, once they have been gathered. It then needs `rows` no more.
    pub fn resolve(&mut self, rows: &[Row]) {
        let numbers = std::mem::take(&mut self.numbers);
        self.spans = with_huge_pages(numbers.len());
        self.spans.extend(numbers.iter().map(|&number| rows[number as usize].span));
    }

    /// Gives each of `rows`, all of whose `words` it has, its span in `found`.
    #[inline(always)]
    pub fn find(&self, words: &Lanes<u64>, rows: Subset, found: &mut Lanes<Span>) {
        let mut ranks = [0; BATCH];
        for at in members(rows).map(|at| at % BATCH) {
            ranks[at] = self.rank(words[at].wrapping_sub(self.least)) as u32;
            prefetch_at(&self.spans, ranks[at] as usize);
        }
        for at in members(rows).map(|at| at % BATCH) {
            found[at] = self.spans[ranks[at] as usize];
        }
    }
}

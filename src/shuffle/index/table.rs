//! The hash table under a [`KeyIndex`](super::KeyIndex).
//!
//! ```text
//! key ─► hash ─► bucket: marks │ numbers ─► entry: head │ its owner's words
//! ```

use wide::u8x16;

use super::super::record::Padded;
use super::head::KeyHead;
use crate::batch::{BATCH, Lanes, Subset, all_of, lanes, members, subset};
use crate::cpu::with_wide_vectors;
use crate::memory::{prefetch, prefetch_at, vacate, with_huge_pages};

/// The words of an entry's head.
const HEAD: usize = 2;

/// The keys that a bucket holds at most, and on average before the buckets double.
const SLOTS: usize = 11;
const LOAD: usize = 7;

/// A table whose entries take up to this many words stays in cache, and so needs no prefetches.
const CACHED_WORDS: usize = 8 << 10;

/// The words of a cache line.
const LINE: usize = 8;

/// One cache line.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Bucket {
    /// A byte of each key's hash, never 0. The last byte counts the keys.
    marks: [u8; 16],
    /// The last is always 0.
    numbers: [u32; SLOTS + 1],
}

impl Bucket {
    #[inline(always)]
    fn mark(hash: u64) -> u8 {
        ((hash >> 56) as u8).max(1)
    }

    /// A bit for each slot that may hold the key with `hash`.
    #[inline(always)]
    fn slots_like(&self, hash: u64) -> u32 {
        let alike = u8x16::from_array(self.marks).simd_eq(u8x16::splat(Self::mark(hash)));
        alike.to_bitmask() & ((1 << SLOTS) - 1)
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.marks[15].into()
    }
}

/// Puts `number` in the first bucket from its own that has room.
#[inline(always)]
fn place(buckets: &mut [Bucket], hash: u64, number: u32) {
    let mut at = hash as usize;
    loop {
        let bucket = &mut buckets[at & (buckets.len() - 1)];
        if let slot @ ..SLOTS = bucket.len() {
            (bucket.marks[slot], bucket.numbers[slot]) = (Bucket::mark(hash), number);
            bucket.marks[15] += 1;
            return;
        }
        at += 1;
    }
}

/// A batch of keys that are being looked up.
pub(crate) struct KeyBatch {
    pub(super) len: usize,
    /// The first word of each key's head, and the second.
    heads: [Lanes<u64>; 2],
    hashes: Lanes<u64>,
    /// 0 for a key that has none.
    pub numbers: Lanes<u32>,
}

impl Default for KeyBatch {
    fn default() -> Self {
        Self { len: 0, heads: [[0; BATCH]; 2], hashes: [0; BATCH], numbers: [0; BATCH] }
    }
}

impl KeyBatch {
    #[inline(always)]
    fn head(&self, at: usize) -> KeyHead {
        KeyHead([self.heads[0][at % BATCH], self.heads[1][at % BATCH]])
    }

    #[inline(never)]
    fn hash_heads(&mut self) {
        with_wide_vectors(
            #[inline(always)]
            || {
                self.hashes = lanes(
                    #[inline(always)]
                    |at| self.head(at).hash(),
                )
            },
        );
    }

    /// The short keys that are the same as the one before them.
    #[inline(never)]
    pub(super) fn repeats(&self) -> Subset {
        with_wide_vectors(
            #[inline(always)]
            || {
                let [firsts, seconds] = self.heads.each_ref().map(|words| {
                    let mut before = [0; BATCH];
                    before[1..].copy_from_slice(&words[..BATCH - 1]);
                    before
                });
                let is_repeat = |at| {
                    let head = self.head(at);
                    head.is_like(KeyHead([firsts[at], seconds[at]])) & !head.is_long()
                };
                subset(is_repeat) & all_of(self.len) & !1
            },
        )
    }
}

/// Keys, their numbers and their words. Entry 0 takes what is meant for no key.
pub(crate) struct KeyTable {
    buckets: Vec<Bucket>,
    /// The entries start at `origin`, on a cache line.
    memory: Vec<u64>,
    origin: usize,
    /// A new key's words, after room for its head.
    fresh: Vec<u64>,
    /// One more than the highest number.
    pub end: usize,
    /// An unused byte, and the long keys.
    long_keys: Vec<u8>,
}

/// The words of a batch's keys.
pub(crate) struct Found<'a> {
    /// 0 for a key that has none.
    pub numbers: &'a mut Lanes<u32>,
    pub len: usize,
    entries: &'a mut [u64],
    stride: usize,
}

impl Found<'_> {
    /// `count` words from the `first`, of the key at `at` in the batch.
    #[inline(always)]
    pub fn words(&mut self, at: usize, first: usize, count: usize) -> &mut [u64] {
        let start =
            (self.numbers[at % BATCH] as usize * self.stride + HEAD + first) as u32 as usize;
        &mut self.entries[start..start + count]
    }

    /// As [`words`](Self::words), for a fixed count.
    #[inline(always)]
    pub fn array<const N: usize>(&mut self, at: usize, first: usize) -> &mut [u64; N] {
        self.words(at, first, N).try_into().unwrap()
    }

    /// Every number that the table has given, and the words of its key from the `first` on.
    pub fn all(&mut self, first: usize) -> impl Iterator<Item = (u32, &mut [u64])> {
        let entries = self.entries.chunks_exact_mut(self.stride);
        (0..).zip(entries.map(move |entry| &mut entry[HEAD + first..])).skip(1)
    }

    /// The same, by value, so that a loop keeps it in registers.
    #[inline(always)]
    pub fn local(&mut self) -> Found<'_> {
        Found { numbers: self.numbers, len: self.len, entries: self.entries, stride: self.stride }
    }
}

impl KeyTable {
    /// An empty table with room for `bytes`, which gives each new key the words `fresh`.
    pub fn new(bytes: usize, fresh: &[u64]) -> Self {
        let mut fresh = [&[0; HEAD], fresh].concat();
        // A word or two more may keep each entry within one cache line.
        let rounded = fresh.len().next_power_of_two();
        if rounded <= LINE && 3 * rounded <= 4 * fresh.len() {
            fresh.resize(rounded, 0);
        }
        let memory = with_huge_pages::<u64>(bytes / size_of::<u64>() + LINE);
        let origin = memory.as_ptr().align_offset(size_of::<Bucket>());
        let (buckets, long_keys) = Default::default();
        let mut table = Self { buckets, memory, origin, fresh, end: 0, long_keys };
        table.clear();
        table
    }

    pub fn clear(&mut self) {
        (self.buckets, self.long_keys, self.end) = (vec![Bucket::default(); 64], vec![0], 0);
        vacate(&mut self.memory);
        self.memory.resize(self.origin, 0);
        self.add_entry(KeyHead::NONE);
    }

    /// As [`clear`](Self::clear), but it keeps its memory for as many keys again.
    pub fn reuse(&mut self) {
        self.buckets.fill(Bucket::default());
        self.long_keys.truncate(1);
        self.memory.truncate(self.origin + self.fresh.len());
        self.end = 1;
    }

    #[inline(always)]
    fn entries(&self) -> &[u64] {
        &self.memory[self.origin..]
    }

    /// Where the words of key `number` are among the entries.
    #[inline(always)]
    fn span(&self, number: usize) -> std::ops::Range<usize> {
        number * self.fresh.len() + HEAD..(number + 1) * self.fresh.len()
    }

    #[inline(always)]
    pub fn words(&self, number: usize) -> &[u64] {
        &self.entries()[self.span(number)]
    }

    #[inline(always)]
    pub fn words_mut(&mut self, number: usize) -> &mut [u64] {
        let span = self.span(number);
        &mut self.memory[self.origin..][span]
    }

    #[inline(always)]
    pub fn found<'a>(&'a mut self, probe: &'a mut KeyBatch) -> Found<'a> {
        let (stride, entries) = (self.fresh.len(), &mut self.memory[self.origin..]);
        Found { numbers: &mut probe.numbers, len: probe.len, entries, stride }
    }

    /// Hashes `len` keys, and prefetches their buckets.
    #[inline(always)]
    pub fn hash<'k>(&self, probe: &mut KeyBatch, len: usize, key: impl Fn(usize) -> Padded<'k>) {
        for at in 0..len.min(BATCH) {
            KeyHead([probe.heads[0][at], probe.heads[1][at]]) = KeyHead::of(key(at));
        }
        probe.len = len;
        probe.hash_heads();
        if self.memory.len() > CACHED_WORDS {
            let (buckets, mask) = (&self.buckets[..], self.buckets.len() - 1);
            probe.hashes[..len].iter().for_each(|&hash| prefetch_at(buckets, hash as usize & mask));
        }
    }

    /// Guesses the keys' numbers by their marks, and prefetches their entries.
    #[inline(always)]
    pub fn guess(&self, probe: &mut KeyBatch) {
        let buckets = &self.buckets[..];
        let mask = buckets.len().checked_sub(1).expect("there is a bucket");
        for (&hash, number) in probe.hashes[..probe.len].iter().zip(&mut probe.numbers) {
            let bucket = &buckets[hash as usize & mask];
            *number =
                bucket.numbers[(bucket.slots_like(hash) | 1 << SLOTS).trailing_zeros() as usize];
        }
        self.prefetch_entries(&probe.numbers[..probe.len]);
    }

    /// Asks for the entries with these `numbers`, unless they are in cache.
    #[inline(always)]
    pub fn prefetch_entries(&self, numbers: &[u32]) {
        let (entries, stride) = (self.entries(), self.fresh.len());
        if entries.len() > CACHED_WORDS {
            let may_cross_lines = !matches!(stride, 2 | 4 | LINE);
            for &number in numbers {
                prefetch_at(entries, number as usize * stride);
                if may_cross_lines {
                    prefetch_at(entries, number as usize * stride + stride - 1);
                }
            }
        }
    }

    /// The keys whose guesses are wrong, or cannot be told right by their heads. It takes no branch on that.
    #[inline(always)]
    pub fn doubtful(&self, probe: &KeyBatch) -> Subset {
        let (entries, stride) = (self.entries(), self.fresh.len());
        let (mut differences, mut any) = ([0; BATCH], 0);
        for (at, difference) in differences[..probe.len].iter_mut().enumerate() {
            let (own, sought) = (head_of(entries, stride, probe.numbers[at]).0, probe.head(at).0);
            *difference = (own[0] ^ sought[0]) | (own[1] ^ sought[1]);
            any |= *difference;
        }
        if any == 0 { 0 } else { subset(|at| differences[at] != 0) }
    }

    /// Asks for the long keys that were guessed for some `rows`, unless they are in cache.
    #[inline(always)]
    pub fn prefetch_long_keys(&self, probe: &KeyBatch, rows: Subset) {
        if self.long_keys.len() > CACHED_WORDS * size_of::<u64>() {
            for at in members(rows) {
                let (head, place) =
                    head_of(self.entries(), self.fresh.len(), probe.numbers[at]).unplaced();
                prefetch_at(&self.long_keys, place);
                prefetch_at(&self.long_keys, place + head.long_len());
            }
        }
    }

    /// The number of `key`, which is at `at` in the batch, or 0.
    #[inline(always)]
    pub fn find(&self, probe: &KeyBatch, at: usize, key: Padded<'_>) -> u32 {
        let (head, hash) = (probe.head(at), probe.hashes[at]);
        let mut at = hash as usize;
        loop {
            let bucket = &self.buckets[at & (self.buckets.len() - 1)];
            for slot in members(bucket.slots_like(hash).into()) {
                let number = bucket.numbers[slot];
                let (own, place) = head_of(self.entries(), self.fresh.len(), number).unplaced();
                if own.is_like(head)
                    && (!head.is_long() || self.long_keys[place..].starts_with(key.bytes()))
                {
                    return number;
                }
            }
            if bucket.len() < SLOTS {
                return 0;
            }
            at += 1;
        }
    }

    /// Gives the next number to `key`, which is at `at` in the batch. Returns the bytes that it takes.
    #[inline(always)]
    pub fn insert(&mut self, probe: &mut KeyBatch, at: usize, key: Padded<'_>) -> usize {
        let (mut head, hash) = (probe.head(at), probe.hashes[at]);
        let mut bytes = size_of_val(&self.fresh[..]) + 2 * size_of::<Bucket>() / LOAD;
        if head.is_long() {
            head = head.placed(self.long_keys.len() as u32);
            self.long_keys.extend_from_slice(key.bytes());
            bytes += key.len();
        }
        probe.numbers[at] = self.end as u32;
        place(&mut self.buckets, hash, self.end as u32);
        self.add_entry(head);
        if self.end > self.buckets.len() * LOAD {
            self.grow();
        }
        bytes
    }

    #[inline(always)]
    fn add_entry(&mut self, head: KeyHead) {
        self.memory.extend_from_slice(&head.0);
        // A call to `memcpy` would cost more than these few words do.
        self.fresh[HEAD..].iter().for_each(|&word| self.memory.push(word));
        self.end += 1;
    }

    #[cold]
    fn grow(&mut self) {
        // Small tables grow faster, since each step visits every key.
        self.reserve(self.buckets.len() * LOAD * if self.buckets.len() < 1 << 14 { 4 } else { 2 });
    }

    /// Makes buckets for `keys`, which are no fewer than it has.
    pub fn reserve(&mut self, keys: usize) {
        let len = keys.div_ceil(LOAD).next_power_of_two();
        self.buckets = Vec::new();
        let (mut buckets, mut hashes) = (with_huge_pages(len), [0; BATCH]);
        buckets.resize(len, Bucket::default());
        for first in (1..self.end as u32).step_by(BATCH) {
            for (number, hash) in (first..self.end as u32).zip(&mut hashes) {
                *hash = head_of(self.entries(), self.fresh.len(), number).unplaced().0.hash();
                prefetch(&buckets[*hash as usize & (len - 1)]);
            }
            for (number, &hash) in (first..self.end as u32).zip(&hashes) {
                place(&mut buckets, hash, number);
            }
        }
        self.buckets = buckets;
    }
}

#[inline(always)]
fn head_of(entries: &[u64], stride: usize, number: u32) -> KeyHead {
    let start = (number as usize * stride) as u32 as usize;
    KeyHead(entries[start..start + HEAD].try_into().unwrap())
}

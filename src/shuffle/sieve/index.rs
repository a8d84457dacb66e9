//! A table from keys to a few words each, in bounded memory, that is probed a batch at a time.
//!
//! ```text
//! key ─► hash ─► bucket: marks │ numbers ─► entry: head │ its user's words
//! ```
//!
//! Keys are numbered as they first come. Frequent ones come early, so their entries share the cache.

use wide::u8x16;

use super::super::record::Padded;
use super::Backoff;
use super::head::Head;
use crate::batch::{BATCH, Lanes, Subset, members};
use crate::memory::{prefetch, prefetch_at, with_huge_pages};

/// The words of an entry's head.
const HEAD: usize = 2;

/// The keys that a bucket holds at most, and on average before the buckets double.
const SLOTS: usize = 11;
const LOAD: usize = 7;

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

/// The keys that have numbers. Those start at 1, and entry 0 takes what is meant for no key.
pub(crate) struct KeyIndex {
    buckets: Vec<Bucket>,
    entries: Vec<u64>,
    /// A new key's words, after room for its head.
    fresh: Vec<u64>,
    /// One more than the highest number.
    end: usize,
    /// An unused byte, and the long keys.
    long_keys: Vec<u8>,
    /// The bytes in use, its user's too, and those at which it takes no new key.
    used: usize,
    limit: usize,
    /// The keys that were looked for since the last judgement, and how many of those it had.
    seen: usize,
    met: usize,
    backoff: Backoff,
    is_stale: bool,
    /// The batch in hand.
    len: usize,
    probes: Lanes<(Head, u64)>,
    numbers: Lanes<u32>,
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

    /// The same, by value, so that a loop keeps it in registers.
    #[inline(always)]
    pub fn local(&mut self) -> Found<'_> {
        Found { numbers: self.numbers, len: self.len, entries: self.entries, stride: self.stride }
    }
}

impl KeyIndex {
    /// A longer key gets no number.
    pub const LONGEST: usize = 1 << 12;

    /// An index that takes about `bytes` at most, and gives each new key the words `fresh`.
    pub fn new(bytes: usize, fresh: &[u64]) -> Self {
        let limit = bytes.min(1 << 30) / 8 * 7;
        let mut index = Self {
            buckets: Vec::new(),
            entries: with_huge_pages(limit / size_of::<u64>()),
            fresh: [&[0; HEAD], fresh].concat(),
            end: 0,
            long_keys: Vec::new(),
            used: 0,
            limit,
            seen: 0,
            met: 0,
            backoff: Backoff::default(),
            is_stale: false,
            len: 0,
            probes: [Default::default(); BATCH],
            numbers: [0; BATCH],
        };
        index.clear();
        index
    }

    /// Forgets all keys.
    pub fn clear(&mut self) {
        (self.buckets, self.long_keys) = (vec![Bucket::default(); 64], vec![0]);
        (self.end, self.used, self.is_stale) = (0, 0, false);
        self.entries.clear();
        self.add_entry(Head::NONE);
    }

    /// One more than the highest number.
    pub fn end(&self) -> usize {
        self.end
    }

    /// The words of key `number`.
    #[inline(always)]
    pub fn words(&mut self, number: usize) -> &mut [u64] {
        &mut self.entries[number * self.fresh.len()..][HEAD..self.fresh.len()]
    }

    /// Starts on a batch of `len` keys, and asks the cache for their entries. Other work that is done
    /// before [`settle`](Self::settle) hides the wait.
    #[inline(always)]
    pub fn seek<'k>(&mut self, len: usize, key: impl Fn(usize) -> Padded<'k>) {
        let (buckets, entries, stride) = (&self.buckets[..], &self.entries[..], self.fresh.len());
        let (probes, mask) = (&mut self.probes[..len], buckets.len().checked_sub(1).unwrap());
        for (at, probe) in probes.iter_mut().enumerate() {
            let head = Head::of(key(at));
            *probe = (head, head.hash());
            prefetch(&buckets[probe.1 as usize & mask]);
        }
        for (&(_, hash), number) in probes.iter().zip(&mut self.numbers) {
            let bucket = &buckets[hash as usize & mask];
            *number =
                bucket.numbers[(bucket.slots_like(hash) | 1 << SLOTS).trailing_zeros() as usize];
            prefetch_at(entries, *number as usize * stride);
            prefetch_at(entries, *number as usize * stride + stride - 1);
        }
        self.len = len;
    }

    /// Numbers the keys that were given to [`seek`](Self::seek), and returns the new ones.
    ///
    /// While there is room, `admit` is asked about each new key in turn. It refuses, or says how many
    /// bytes it has taken for it.
    #[inline(always)]
    pub fn settle<'k>(
        &mut self,
        key: impl Fn(usize) -> Padded<'k>,
        mut admit: impl FnMut(usize) -> Option<usize>,
    ) -> Subset {
        let (entries, stride, mut wrong, mut new) = (&self.entries[..], self.fresh.len(), 0, 0);
        for (&(head, _), &number) in self.probes[..self.len].iter().zip(&self.numbers).rev() {
            wrong = wrong << 1 | Subset::from(!head_of(entries, stride, number).is_like(head));
        }
        (self.seen, self.met) = (self.seen + self.len, self.met + self.len);
        for at in members(wrong) {
            let ((head, hash), key) = (self.probes[at], key(at));
            self.numbers[at] = self.find(head, hash, key);
            if self.numbers[at] != 0 {
                continue;
            }
            self.met -= 1;
            if self.used < self.limit
                && key.len() <= Self::LONGEST
                && let Some(taken) = admit(at)
            {
                (self.numbers[at], new) = (self.end as u32, new | 1 << at);
                self.used += taken;
                self.insert(head, hash, key);
            }
        }
        new
    }

    /// The batch that has been [settled](Self::settle).
    #[inline(always)]
    pub fn found(&mut self) -> Found<'_> {
        let Self { numbers, entries, len, fresh, .. } = self;
        Found { numbers, len: *len, entries, stride: fresh.len() }
    }

    #[inline(always)]
    fn find(&self, head: Head, hash: u64, key: Padded<'_>) -> u32 {
        let mut at = hash as usize;
        loop {
            let bucket = &self.buckets[at & (self.buckets.len() - 1)];
            for slot in members(bucket.slots_like(hash).into()) {
                let number = bucket.numbers[slot];
                let (own, place) = head_of(&self.entries, self.fresh.len(), number).unplaced();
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

    #[inline(always)]
    fn insert(&mut self, mut head: Head, hash: u64, key: Padded<'_>) {
        if head.is_long() {
            head = head.placed(self.long_keys.len() as u32);
            self.long_keys.extend_from_slice(key.bytes());
            self.used += key.len();
        }
        place(&mut self.buckets, hash, self.end as u32);
        self.add_entry(head);
        self.used += size_of_val(&self.fresh[..]) + 2 * size_of::<Bucket>() / LOAD;
        if self.end > self.buckets.len() * LOAD {
            self.grow();
        }
    }

    #[inline(always)]
    fn add_entry(&mut self, head: Head) {
        self.entries.extend_from_slice(&head.0);
        // A call to `memcpy` would cost more than these few words do.
        self.fresh[HEAD..].iter().for_each(|&word| self.entries.push(word));
        self.end += 1;
    }

    #[cold]
    fn grow(&mut self) {
        // Small tables grow faster, since each step visits every key.
        let len = self.buckets.len() * if self.buckets.len() < 1 << 14 { 4 } else { 2 };
        self.buckets = Vec::new();
        let (mut buckets, mut hashes) = (with_huge_pages(len), [0; BATCH]);
        buckets.resize(len, Bucket::default());
        for first in (1..self.end as u32).step_by(BATCH) {
            for (number, hash) in (first..self.end as u32).zip(&mut hashes) {
                *hash = head_of(&self.entries, self.fresh.len(), number).unplaced().0.hash();
                prefetch(&buckets[*hash as usize & (len - 1)]);
            }
            for (number, &hash) in (first..self.end as u32).zip(&hashes) {
                place(&mut buckets, hash, number);
            }
        }
        self.buckets = buckets;
    }

    /// Notes that its user has taken `bytes` more.
    #[inline(always)]
    pub fn charge(&mut self, bytes: usize) {
        self.used += bytes;
    }

    /// Whether its user has taken all the memory that there is, and must take no more.
    pub fn is_overfull(&self) -> bool {
        self.used > self.limit + self.limit / 8
    }

    /// Whether it is overfull, or full of keys that no longer come.
    pub fn is_stale(&self) -> bool {
        self.is_stale || self.is_overfull()
    }

    /// Whether the next chunk's keys should not be looked up, because keys have lately hardly repeated.
    pub fn is_resting(&mut self) -> bool {
        self.backoff.is_resting()
    }

    /// How many keys it already had, since the last judgement.
    pub fn met(&self) -> usize {
        self.met
    }

    /// Decides on a rest after a chunk, of whose records `spared` did not have to be sent.
    pub fn judge(&mut self, spared: usize) {
        let (seen, met) = (std::mem::take(&mut self.seen), std::mem::take(&mut self.met));
        // While it fills, few repeats are enough: if all keys fit, their share is its fill.
        let fill = self.used.min(self.limit) as f64 / self.limit.max(1) as f64;
        let pays = met as f64 >= 0.3 * fill * seen as f64 && spared * 16 >= met;
        self.backoff.judge(pays);
        self.is_stale = !pays && self.used >= self.limit;
    }
}

#[inline(always)]
fn head_of(entries: &[u64], stride: usize, number: u32) -> Head {
    let start = (number as usize * stride) as u32 as usize;
    Head(entries[start..start + HEAD].try_into().unwrap())
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::super::super::record::PADDING;
    use super::*;

    #[test]
    fn numbers_keys_in_the_order_in_which_they_first_come() {
        let mut random = fastrand::Rng::with_seed(6);
        let (mut index, mut model) = (KeyIndex::new(1 << 24, &[5]), HashMap::new());
        for _ in 0..500 {
            let mut key = || -> Vec<u8> {
                let zeros = random.usize(..24);
                (0..random.usize(..10)).map(|_| random.u8(..2)).chain(vec![0; zeros]).collect()
            };
            let rooms: Vec<_> = (0..50).map(|_| [key(), vec![9; PADDING]].concat()).collect();
            let key = |at: usize| Padded::new(&rooms[at], rooms[at].len() - PADDING);
            index.seek(rooms.len(), key);
            let new = index.settle(key, |at| (key(at).len() != 7).then_some(0));
            let mut found = index.found();
            for at in 0..rooms.len() {
                if key(at).len() == 7 {
                    assert_eq!(found.numbers[at], 0);
                    continue;
                }
                let next = model.len() as u32 + 1;
                let (number, word) = model.entry(key(at).bytes().to_vec()).or_insert((next, 5));
                assert_eq!((found.numbers[at], *found.array(at, 0)), (*number, [*word]));
                assert_eq!(new >> at & 1 == 1, *number == next);
                *word += 1;
                *found.array(at, 0) = [*word];
            }
        }
        assert!(model.len() > 3000);
    }
}

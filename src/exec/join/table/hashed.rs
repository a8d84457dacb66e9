//! The index of any words: buckets of one cache line, which list rows by 16 bits of their words' hashes.

use wide::i16x8;

use super::rows::{Repeat, Rows, Span};
use super::shards::Collected;
use crate::batch::{BATCH, Lanes, Subset, lanes, members, select};
use crate::cpu::with_bit_instructions;
use crate::exec::join::keys::KeyWords;
use crate::memory::{prefetch_at, with_huge_pages};
use crate::shuffle::Padded;

/// The keys that a bucket holds at most, and on average. One bucket in 70 then overflows into the next.
const SLOTS: usize = 10;
const LOAD: usize = 5;

/// Buckets of no more than this stay in cache, and are not prefetched.
const CACHED_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Bucket {
    /// Each key's mark, which is never 0. Then how many keys it has, and whether any has overflowed.
    marks: [i16; SLOTS + 2],
    numbers: [u32; SLOTS],
}

impl Bucket {
    /// A bit for each slot that may hold the key with `hash`.
    #[inline(always)]
    fn slots_like(&self, hash: u64) -> u32 {
        let alike = |marks: Option<&[i16; 8]>| {
            i16x8::from_array(*marks.unwrap()).simd_eq(i16x8::splat(mark(hash))).to_bitmask()
        };
        let (first, last) = (alike(self.marks.first_chunk()), alike(self.marks.last_chunk()));
        (first | last << (self.marks.len() - 8)) & ((1 << SLOTS) - 1)
    }

    #[inline(always)]
    fn has_overflowed(&self) -> bool {
        self.marks[SLOTS + 1] != 0
    }

    /// Whether the key with `hash`, which is at home here, may be in the table.
    #[inline(always)]
    fn may_lead_to(&self, hash: u64) -> bool {
        (self.slots_like(hash) != 0) | self.has_overflowed()
    }

    /// Adds a row, unless it is full.
    #[inline(always)]
    fn try_push(&mut self, hash: u64, number: u32) -> bool {
        let slot @ ..SLOTS = self.marks[SLOTS] as usize else { return false };
        (self.marks[slot], self.numbers[slot]) = (mark(hash), number);
        self.marks[SLOTS] += 1;
        true
    }
}

/// From the top, its 32, 16 and 16 bits choose a word's bucket, its shard and its mark.
#[inline(always)]
fn hash_of(word: u64) -> u64 {
    let mixed = (word ^ word >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    mixed ^ mixed >> 32
}

#[inline(always)]
fn mark(hash: u64) -> i16 {
    hash as i16 | 1
}

#[inline(always)]
fn shard_of(hash: u64, shards: usize) -> usize {
    (usize::from((hash >> 16) as u16) * shards) >> 16
}

#[inline(always)]
fn home_of(hash: u64, buckets: usize) -> usize {
    (((hash >> 32) * buckets as u64) >> 32) as usize
}

/// The buckets in which a key with `hash` may be, in order.
#[inline(always)]
fn probe_order(hash: u64, buckets: &[Bucket]) -> impl Iterator<Item = usize> + use<> {
    let home = home_of(hash, buckets.len());
    (home..buckets.len()).chain(0..home)
}

/// The number of the first row with `key`.
#[inline(always)]
fn search(buckets: &[Bucket], rows: &Rows, key: (u64, Option<Padded<'_>>)) -> Option<u32> {
    let hash = hash_of(key.0);
    for bucket in probe_order(hash, buckets).map(|at| &buckets[at]) {
        for number in members(bucket.slots_like(hash).into()).map(|slot| bucket.numbers[slot]) {
            if rows.has_key(rows.rows[number as usize], key) {
                return Some(number);
            }
        }
        if !bucket.has_overflowed() {
            break;
        }
    }
    None
}

/// Adds a row whose key is new, unless all buckets are full.
fn insert(buckets: &mut [Bucket], hash: u64, number: u32) -> bool {
    probe_order(hash, buckets).any(|at| {
        let is_added = buckets[at].try_push(hash, number);
        buckets[at].marks[SLOTS + 1] |= i16::from(!is_added);
        is_added
    })
}

pub(super) struct HashedIndex {
    shards: Vec<Vec<Bucket>>,
}

impl HashedIndex {
    pub const BYTES_FOR_A_ROW: usize = size_of::<Bucket>().div_ceil(LOAD);

    pub fn build(collected: &Collected<'_>) -> Option<(Self, Vec<Vec<Repeat>>)> {
        let count = collected.shards();
        let (shards, repeats) = collected.build_each(0..count, |nth, repeats| {
            with_bit_instructions(
                #[inline(always)]
                || build_shard(collected, (nth, count), repeats),
            )
        })?;
        Some((Self { shards }, repeats))
    }

    pub fn memory(&self) -> usize {
        self.shards.iter().map(|buckets| size_of_val(&buckets[..])).sum()
    }

    /// The rows whose `keys` it has. Each gets its key's span in `found`.
    ///
    /// All rows take each step together, so that their misses in cache overlap.
    #[inline(always)]
    pub fn find(&self, rows: &Rows, keys: &KeyWords<'_>, found: &mut Lanes<Span>) -> Subset {
        let hashes = lanes(
            #[inline(always)]
            |at| hash_of(keys.words[at]),
        );
        let (shards, len) = (&self.shards[..], self.shards[0].len());
        let homes = lanes(
            #[inline(always)]
            |at| home_of(hashes[at], len) as u32,
        );
        let shard = |at: usize| &shards[shard_of(hashes[at], shards.len())][..];
        let marked = match shards {
            [only] if size_of_val(&only[..]) <= CACHED_BYTES => select(
                keys.rows,
                #[inline(always)]
                |at| only[homes[at] as usize].may_lead_to(hashes[at]),
            ),
            _ => {
                for at in members(keys.rows).map(|at| at % BATCH) {
                    prefetch_at(shard(at), homes[at] as usize);
                }
                select(
                    keys.rows,
                    #[inline(always)]
                    |at| shard(at)[homes[at] as usize].may_lead_to(hashes[at]),
                )
            }
        };
        if marked == 0 {
            return 0;
        }
        let mut numbers = [0; BATCH];
        for at in members(marked).map(|at| at % BATCH) {
            // Where no slot is alike, the bucket is full, and its last row proves to have another key.
            let home = &shard(at)[homes[at] as usize];
            let slots = home.slots_like(hashes[at]) | 1 << (SLOTS - 1);
            numbers[at] = home.numbers[slots.trailing_zeros() as usize];
            prefetch_at(&rows.rows, numbers[at] as usize);
        }
        let alike = select(
            marked,
            #[inline(always)]
            |at| {
                let row = rows.rows[numbers[at] as usize];
                found[at] = row.span;
                (row.word == keys.words[at])
                    & (found[at].is_spelled() == (keys.spelled >> at & 1 == 1))
            },
        );
        for at in members(alike & keys.spelled) {
            prefetch_at(&rows.bytes, found[at % BATCH].start as usize - 1);
        }
        let key = |at: usize| (keys.words[at], keys.spelling(at));
        let matched = alike & !keys.spelled
            | select(
                alike & keys.spelled,
                #[inline(always)]
                |at| rows.has_key(rows.rows[numbers[at] as usize], key(at)),
            );
        matched
            | select(marked & !matched, |at| {
                let number = search(shard(at), rows, key(at));
                number.inspect(|&number| found[at] = rows.rows[number as usize].span).is_some()
            })
    }
}

/// The buckets of the `nth` of so many `shards`, unless it has far more than its share of the keys.
#[inline(always)]
fn build_shard(
    collected: &Collected<'_>,
    (nth, shards): (usize, usize),
    repeats: &mut Vec<Repeat>,
) -> Option<Vec<Bucket>> {
    let (rows, mut has_room) = (collected.rows, true);
    let len = rows.rows.len() / (shards * LOAD) + 1;
    let mut buckets = with_huge_pages(len);
    buckets.resize(len, Bucket::default());
    collected.for_own_rows(
        #[inline(always)]
        |word| (hash_of(word), shard_of(hash_of(word), shards) == nth),
        #[inline(always)]
        |own| {
            own.iter().for_each(|row| prefetch_at(&buckets, home_of(row.0, len)));
            // A row whose key may be there already waits until the row that it is like is in cache.
            let mut waiting = 0;
            for at in 0..own.len() {
                let ((hash, number), home) = (own[at], home_of(own[at].0, len));
                let (slots, bucket) = (buckets[home].slots_like(hash), &mut buckets[home]);
                if slots != 0 || !bucket.try_push(hash, number) {
                    let like = bucket.numbers[slots.trailing_zeros() as usize % SLOTS];
                    prefetch_at(&rows.rows, like as usize);
                    own[waiting] = own[at];
                    waiting += 1;
                }
            }
            for &(hash, number) in &own[..waiting] {
                let row = rows.rows[number as usize];
                match search(&buckets, rows, (row.word, rows.spelling(row.span))) {
                    Some(first) if collected.has_values => repeats.push((first, number)),
                    Some(_) => {}
                    None => has_room = has_room && insert(&mut buckets, hash, number),
                }
            }
        },
    );
    has_room.then_some(buckets)
}

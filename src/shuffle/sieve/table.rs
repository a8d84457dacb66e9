//! A hash table from encoded keys to bytes, of bounded size, that is probed a stage at a time.
//!
//! ```text
//! slot    hash bits:6 │ entry's offset / 4:26
//! entry   key length, group length, value length, room for the value (u16 each) │ key │ value
//! ```

use std::ops::{Deref, DerefMut};

use super::super::record::{PADDING, Padded, Record};
use super::super::stage::{Stage, Staged};
use super::{Backoff, LOOKAHEAD, hash};
use crate::Result;
use crate::memory::{prefetch, with_huge_pages};

const OFFSET_BITS: u32 = 26;
const OFFSET_MASK: u32 = (1 << OFFSET_BITS) - 1;
const ALIGN: usize = 4;

/// The records whose misses in cache overlap, and the size under which a table has none.
const BATCH: usize = 128;
const IN_CACHE: usize = 256 << 10;

const HEADER: usize = 8;

/// Longer records, and those whose values have grown longer, are not looked at.
const LONGEST: usize = 1 << 12;

/// The value that a combiner has built so far for one key. Change it in place, or [`set`](Self::set) it.
pub struct Partial<'a> {
    bytes: &'a mut [u8],
    replacement: &'a mut Option<Vec<u8>>,
}

impl Partial<'_> {
    /// Replaces the value by one of any length. Call it last.
    #[inline]
    pub fn set(&mut self, value: &[u8]) {
        if value.len() == self.bytes.len() {
            self.bytes.copy_from_slice(value);
        } else {
            *self.replacement = Some(value.to_vec());
        }
    }
}

impl Deref for Partial<'_> {
    type Target = [u8];
    #[inline(always)]
    fn deref(&self) -> &[u8] {
        self.bytes
    }
}

impl DerefMut for Partial<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        self.bytes
    }
}

/// What a sieve does with its table. Each method says whether the record stays in the stage.
pub(super) trait Policy {
    /// Whether it is safe to guess that a record leaves.
    const SELDOM_KEEPS: bool;

    fn key(record: Record<'_>) -> Padded<'_>;
    /// Appends the value for a key that is new.
    fn admit(&mut self, record: Record<'_>, value: &mut Vec<u8>) -> bool;
    /// What `meet` needs of a record.
    fn offer(record: Record<'_>) -> Padded<'_>;
    fn meet(&mut self, offer: Padded<'_>, held: &mut Partial<'_>) -> Result<bool>;
}

pub(super) struct Table {
    /// 0 is empty. At most three in eight are in use, since a probe past the first is a wrong guess.
    slots: Vec<u32>,
    count: usize,
    /// [`ALIGN`] unused bytes, the entries, and padding.
    entries: Vec<u8>,
    /// The size at which `entries` takes no new key.
    limit: usize,
    /// Set when the table is full of keys that no longer come.
    pub is_stale: bool,
    backoff: Backoff,
    /// Keys and values that grew too long for an entry.
    pub outgrown: Vec<(Entry, Vec<u8>)>,
}

/// A record that is about to be looked up.
#[derive(Clone, Copy, Default)]
struct Probe {
    hash: u64,
    head: [u64; 2],
    /// Start and length in the stage.
    key: (u32, u32),
    offer: (u32, u32),
}

/// An entry, read from its header.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub key_len: usize,
    pub group_len: usize,
    pub value_len: usize,
    room: usize,
}

impl Entry {
    #[inline(always)]
    fn at(entries: &[u8], at: usize) -> Self {
        let word = u64::from_le_bytes(entries[at..at + HEADER].try_into().unwrap());
        let [key_len, group_len, value_len, room] =
            [0, 16, 32, 48].map(|shift| (word >> shift) as u16 as usize);
        Self { key_len, group_len, value_len, room }
    }

    #[inline(always)]
    fn write(self, entries: &mut [u8], at: usize) {
        let word = self.key_len | self.group_len << 16 | self.value_len << 32 | self.room << 48;
        entries[at..at + HEADER].copy_from_slice(&(word as u64).to_le_bytes());
    }
}

#[inline(always)]
fn offset(slot: u32) -> usize {
    (slot & OFFSET_MASK) as usize * ALIGN
}

#[inline(always)]
fn mark(hash: u64) -> u32 {
    (hash >> 32) as u32 & !OFFSET_MASK
}

impl Table {
    /// A table that takes about `bytes` at most.
    pub fn new(bytes: usize) -> Self {
        let limit = (bytes / 5 * 3).min(ALIGN << (OFFSET_BITS - 1));
        let (entries, (slots, backoff)) = (with_huge_pages(limit + limit / 8), Default::default());
        let mut table = Self {
            slots,
            count: 0,
            entries,
            limit,
            is_stale: false,
            backoff,
            outgrown: Vec::new(),
        };
        table.clear();
        table
    }

    pub fn clear(&mut self) {
        (self.slots, self.count, self.is_stale) = (vec![0; 1 << 10], 0, false);
        self.entries.clear();
        self.entries.resize(ALIGN + PADDING, 0);
    }

    /// Shows `policy` each record of a padded stage, unless keys have lately hardly repeated.
    #[inline(always)]
    pub fn sift<P: Policy>(&mut self, stage: &mut Stage, policy: &mut P) -> Result<()> {
        if self.backoff.is_resting() {
            return Ok(());
        }
        let (bytes, records) = (&stage.bytes[..], &mut stage.records[..]);
        let (mut kept, mut met, mut dropped, mut replacement) = (0, 0, 0, None);
        let mut probes = [Probe::default(); BATCH];
        for first in (0..records.len()).step_by(BATCH) {
            let probes = &mut probes[..BATCH.min(records.len() - first)];
            self.prepare::<P>(bytes, &records[first..], probes);
            for (at, probe) in (first..).zip(&*probes) {
                let stays = match self.find(probe, bytes) {
                    (slot, None) => self.admit(slot, probe.hash, records[at].record(bytes), policy),
                    (_, Some((_, entry)))
                        if entry.value_len.max(probe.offer.1 as usize) > LONGEST =>
                    {
                        true
                    }
                    (slot, Some((start, entry))) => {
                        let value = start + HEADER + entry.key_len;
                        let mut held = Partial {
                            bytes: &mut self.entries[value..value + entry.value_len],
                            replacement: &mut replacement,
                        };
                        let stays = policy.meet(
                            Padded::within(bytes, probe.offer.0 as usize, probe.offer.1 as usize),
                            &mut held,
                        )?;
                        if replacement.is_some() {
                            self.replace(slot, entry, &replacement.take().unwrap());
                        }
                        (met, dropped) = (met + 1, dropped + usize::from(!stays));
                        stays
                    }
                };
                if P::SELDOM_KEEPS && !stays {
                    continue;
                }
                records[kept] = records[at];
                kept += usize::from(stays);
            }
        }
        // While the table fills, few repeats are enough: if all keys fit, their share is the table's fill.
        let fill = self.entries.len().min(self.limit) as f64 / self.limit as f64;
        let pays = met as f64 >= 0.3 * fill * records.len() as f64 && dropped * 16 >= met;
        self.backoff.judge(pays);
        self.is_stale = self.entries.len() > self.limit + if pays { self.limit / 8 } else { 0 }
            || !self.outgrown.is_empty();
        stage.records.truncate(kept);

        Ok(())
    }

    /// Fills `probes` from `records`, and asks the cache for their slots and then their entries.
    #[inline(always)]
    fn prepare<P: Policy>(&self, bytes: &[u8], records: &[Staged], probes: &mut [Probe]) {
        let mask = self.slots.len() - 1;
        for (staged, probe) in records.iter().zip(&mut *probes) {
            let record = staged.record(bytes);
            let key = P::key(record);
            *probe = Probe {
                hash: hash(key),
                head: key.head(),
                key: key.place(),
                offer: P::offer(record).place(),
            };
            prefetch(&self.slots[probe.hash as usize & mask]);
        }
        if self.entries.len() > IN_CACHE {
            let last_byte = (self.entries.len() / self.count).min(PADDING) - 1;
            for probe in probes {
                let start = offset(self.likely_slot(probe.hash));
                prefetch(&self.entries[start]);
                prefetch(&self.entries[start + last_byte]);
            }
        }
    }

    /// The first slot from the place of `hash` that is empty or has its mark.
    #[inline(always)]
    fn likely_slot(&self, hash: u64) -> u32 {
        let mut at = hash as usize;
        loop {
            let slot = self.slots[at & (self.slots.len() - 1)];
            if (slot == 0) | (slot & !OFFSET_MASK == mark(hash)) {
                return slot;
            }
            at += 1;
        }
    }

    /// The slot of `key` and its entry, or the empty slot where it would go.
    #[inline(always)]
    fn find(&self, probe: &Probe, bytes: &[u8]) -> (usize, Option<(usize, Entry)>) {
        let (mask, len) = (self.slots.len() - 1, probe.key.1 as usize);
        let mut at = probe.hash as usize & mask;
        loop {
            let slot = self.slots[at];
            if slot == 0 {
                return (at, None);
            }
            if slot & !OFFSET_MASK == mark(probe.hash) {
                let (entry, own) = (
                    Entry::at(&self.entries, offset(slot)),
                    Padded::within(&self.entries, offset(slot) + HEADER, 0),
                );
                let own = own.with_len(len);
                let [first, second] = own.head();
                if (first ^ probe.head[0]) | (second ^ probe.head[1]) | (entry.key_len ^ len) as u64
                    == 0
                    && (len <= 16 || own.bytes() == &bytes[probe.key.0 as usize..][..len])
                {
                    return (at, Some((offset(slot), entry)));
                }
            }
            at = (at + 1) & mask;
        }
    }

    #[inline(never)]
    fn admit<P: Policy>(
        &mut self,
        slot: usize,
        hash: u64,
        record: Record<'_>,
        policy: &mut P,
    ) -> bool {
        if self.entries.len() > self.limit || record.size() > LONGEST {
            return true;
        }
        let (key, mut stays) = (P::key(record), true);
        let start = self.append(key.len(), record.padded_group().len(), 0, |entries| {
            key.append_to(entries);
            stays = policy.admit(record, entries);
        });
        self.slots[slot] = mark(hash) | (start / ALIGN) as u32;
        self.count += 1;
        if self.count * 8 > self.slots.len() * 3 {
            self.grow();
        }
        stays
    }

    /// Adds an entry whose key and value `write` appends, with `spare` more bytes of room.
    #[inline(always)]
    fn append(
        &mut self,
        key_len: usize,
        group_len: usize,
        spare: usize,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> usize {
        let start = self.entries.len() - PADDING;
        self.entries.truncate(start + HEADER);
        write(&mut self.entries);
        let (value_start, end) =
            (start + HEADER + key_len, (self.entries.len() + spare).next_multiple_of(ALIGN));
        let (value_len, room) = (self.entries.len() - value_start, end - value_start);
        Entry { key_len, group_len, value_len, room }.write(&mut self.entries, start);
        self.entries.resize(end + PADDING, 0);
        start
    }

    #[cold]
    fn replace(&mut self, slot: usize, entry: Entry, value: &[u8]) {
        let start = offset(self.slots[slot]);
        let key = start + HEADER..start + HEADER + entry.key_len;
        if value.len() > LONGEST {
            self.outgrown.push((
                Entry { value_len: value.len(), ..entry },
                [&self.entries[key], value].concat(),
            ));
            // The key's later records find a long value, and stay in their stages.
            Entry { group_len: MOVED, value_len: LONGEST + 1, ..entry }
                .write(&mut self.entries, start);
        } else if value.len() <= entry.room {
            self.entries[key.end..][..value.len()].copy_from_slice(value);
            Entry { value_len: value.len(), ..entry }.write(&mut self.entries, start);
        } else {
            let moved = self.append(entry.key_len, entry.group_len, value.len() / 2, |entries| {
                entries.extend_from_within(key);
                entries.extend_from_slice(value);
            });
            self.slots[slot] = self.slots[slot] & !OFFSET_MASK | (moved / ALIGN) as u32;
            Entry { group_len: MOVED, ..entry }.write(&mut self.entries, start);
        }
    }

    #[cold]
    fn grow(&mut self) {
        // Small tables grow faster, since each step visits every entry.
        let len = self.slots.len() * if self.slots.len() < 1 << 16 { 4 } else { 2 };
        self.slots = Vec::new();
        let mut slots = with_huge_pages(len);
        slots.resize(len, 0);
        let (mut next, mut batch) = (ALIGN, Vec::with_capacity(4 * LOOKAHEAD));
        loop {
            while batch.len() < batch.capacity()
                && let Some((start, entry, body)) = self.next_entry(&mut next)
            {
                let hash = hash(body.first(entry.key_len));
                prefetch(&slots[hash as usize & (len - 1)]);
                batch.push((hash, start));
            }
            if batch.is_empty() {
                break;
            }
            for (hash, start) in batch.drain(..) {
                let mut at = hash as usize & (len - 1);
                while slots[at] != 0 {
                    at = (at + 1) & (len - 1);
                }
                slots[at] = mark(hash) | (start / ALIGN) as u32;
            }
        }
        self.slots = slots;
    }

    /// Steps `next`, which starts at 0, over one entry: its offset, its header, and its key and value.
    #[inline(always)]
    pub fn next_entry(&self, next: &mut usize) -> Option<(usize, Entry, Padded<'_>)> {
        loop {
            let start = (*next).max(ALIGN);
            if start + PADDING == self.entries.len() {
                return None;
            }
            let entry = Entry::at(&self.entries, start);
            *next = start + HEADER + entry.key_len + entry.room;
            if entry.group_len != MOVED {
                let body =
                    Padded::new(&self.entries[start + HEADER..], entry.key_len + entry.value_len);
                return Some((start, entry, body));
            }
        }
    }
}

/// The group length of an entry whose value is now elsewhere.
const MOVED: usize = u16::MAX as usize;

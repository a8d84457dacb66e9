//! Hadoop's combiner: folds the values of equal keys into one before the exchange.

use std::ops::{Deref, DerefMut};

use super::super::KeyIndex;
use super::super::map_output::{MapOutput, RecordEntry};
use super::super::record::Record;
use super::ShuffleFilter;
use crate::batch::{BATCH, Subset, all_of, members};
use crate::memory::{prefetch_at, vacate, with_huge_pages};
use crate::{Result, copy};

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

/// Holds one value for each key, until it is drained.
pub(crate) struct Combine<F> {
    fold: F,
    tag: usize,
    /// A key's words are its [`ValueLocation`].
    index: KeyIndex,
    /// Keys, each followed by its value.
    bytes: Vec<u8>,
    /// The last number that has been drained.
    drained: usize,
}

/// Where a key and its value are.
#[derive(Clone, Copy)]
struct ValueLocation {
    value: usize,
    len: usize,
    room: usize,
    key_len: usize,
    group_len: usize,
}

/// A value that is longer, or has grown longer, is not folded.
const LONGEST: usize = KeyIndex::LONGEST;

impl ValueLocation {
    #[inline(always)]
    fn load(words: &[u64]) -> Self {
        let bits = |word: usize, shift: u32, count: u32| {
            (words[word] >> shift & ((1 << count) - 1)) as usize
        };
        let (key_len, group_len) = (bits(1, 32, 16), bits(1, 48, 16));
        Self {
            value: bits(0, 0, 32),
            len: bits(0, 32, 32),
            room: bits(1, 0, 32),
            key_len,
            group_len,
        }
    }

    #[inline(always)]
    fn words(self) -> [u64; 2] {
        let Self { value, len, room, key_len, group_len } = self;
        assert!(u32::try_from(value + room).is_ok(), "combined values are under 4 GiB");
        [value | len << 32, room | key_len << 32 | group_len << 48].map(|word| word as u64)
    }

    /// Appends the key and the value of `record` to `bytes`.
    #[inline(always)]
    fn append(record: Record<'_>, bytes: &mut Vec<u8>) -> Self {
        let (key, value, group_len) = (record.key(), record.value(), record.group_key().len());
        copy::append(bytes, key);
        copy::append(bytes, value);
        let (len, key_len) = (value.len(), key.len());
        Self { value: bytes.len() - len, len, room: len, key_len, group_len }
    }

    #[cold]
    fn replace(mut self, value: &[u8], bytes: &mut Vec<u8>) -> Self {
        if value.len() > self.room {
            bytes.extend_from_within(self.value - self.key_len..self.value);
            (self.value, self.room) = (bytes.len(), value.len() + value.len().min(LONGEST) / 2);
            bytes.resize(self.value + self.room, 0);
        }
        bytes[self.value..][..value.len()].copy_from_slice(value);
        Self { len: value.len(), ..self }
    }
}

impl<F> Combine<F> {
    pub fn new(fold: F, tag: usize, bytes: usize) -> Self {
        let index = KeyIndex::new(bytes, &[0; 2]);
        Self { fold, tag, index, bytes: with_huge_pages(bytes), drained: 0 }
    }
}

impl<F: FnMut(&mut Partial<'_>, &[u8]) -> Result<()>> Combine<F> {
    /// Folds what it can of a `batch` of the records in `entry`, and returns the others.
    #[inline(always)]
    fn fold_batch(&mut self, batch: &[RecordEntry], entry: &[u8]) -> Result<Subset> {
        let Self { fold, index, bytes, .. } = self;
        let key = |at: usize| batch[at].record(entry).padded_key();
        index.seek(batch.len(), key);
        let new = index.settle(key, |at| (batch[at].size as usize <= LONGEST).then_some(0));
        let (mut keys, before, mut left, mut replacement) = (index.found(), bytes.len(), 0, None);
        for at in members(new) {
            *keys.array(at, 0) = ValueLocation::append(batch[at].record(entry), bytes).words();
        }
        for at in 0..batch.len() {
            prefetch_at(bytes, ValueLocation::load(keys.array::<2>(at, 0)).value);
        }
        for at in members(all_of(batch.len()) & !new) {
            let place = ValueLocation::load(keys.array::<2>(at, 0));
            if keys.numbers[at] == 0 || place.len.max(batch[at].size as usize) > LONGEST {
                left |= 1 << at;
                continue;
            }
            let held = &mut bytes[place.value..][..place.len];
            fold(
                &mut Partial { bytes: held, replacement: &mut replacement },
                batch[at].record(entry).value(),
            )?;
            if replacement.is_some() {
                *keys.array(at, 0) = place.replace(&replacement.take().unwrap(), bytes).words();
            }
        }
        index.charge(bytes.len() - before);
        Ok(left)
    }
}

impl<F: FnMut(&mut Partial<'_>, &[u8]) -> Result<()>> ShuffleFilter for Combine<F> {
    fn apply(&mut self, map_output: &mut MapOutput) -> Result<()> {
        if self.index.is_resting() {
            return Ok(());
        }
        let (records, mut kept) = (&mut map_output.records[..], 0);
        for first in (0..records.len()).step_by(BATCH) {
            let batch = &records[first..records.len().min(first + BATCH)];
            let left = match self.index.is_overfull() {
                true => all_of(batch.len()),
                false => self.fold_batch(batch, &map_output.bytes)?,
            };
            for at in members(left) {
                records[kept] = records[first + at];
                kept += 1;
            }
        }
        self.index.judge(records.len() - kept);
        map_output.records.truncate(kept);
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.index.is_stale()
    }

    fn drain(&mut self, map_output: &mut MapOutput, most: usize) -> bool {
        while self.drained + 1 < self.index.end() {
            self.drained += 1;
            let ValueLocation { value, len, key_len, group_len, .. } =
                ValueLocation::load(self.index.words(self.drained));
            map_output.push_with(self.tag, |body| {
                copy::append(body, &self.bytes[value - key_len..value + len]);
                (group_len, key_len)
            });
            if map_output.weight() >= most {
                return true;
            }
        }
        self.index.clear();
        vacate(&mut self.bytes);
        self.drained = 0;
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_grow_to_any_length() {
        let lengthen = |held: &mut Partial<'_>, new: &[u8]| {
            held.set(&[&held[..], new, &[0; 70_000]].concat());
            Ok(())
        };
        let (mut combine, mut map_output) =
            (Combine::new(lengthen, 0, 1 << 20), MapOutput::default());
        [b"1", b"2", b"3"].iter().for_each(|value| map_output.push(b"key", *value, 0));
        map_output.pad();
        combine.apply(&mut map_output).unwrap();
        assert!(!combine.drain(&mut map_output, usize::MAX));
        map_output.pad();
        let values: Vec<_> = map_output
            .records
            .iter()
            .map(|entry| entry.record(&map_output.bytes).value())
            .collect();
        assert_eq!(values, [&b"3"[..], &[&b"12"[..], &[0; 70_000]].concat()]);
    }
}

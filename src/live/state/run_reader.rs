//! Reads a run forwards, by steps and by seeks.

use std::borrow::Cow;

use super::block_store::BlockSlot;
use super::key_prefix::KeyPrefix;
use super::run::{MARK, OFFSET_MASK, SortedRun};
use crate::Result;
use crate::memory::prefetch;
use crate::shuffle::{HEADER, Header, PADDING, Padded, Record};

/// How many seeks are prefetched together.
const AHEAD: usize = 16;

const CACHE_LINE: usize = 64;

/// Where a [`RunReader`] is. The default is a run's start.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RunPosition {
    block: usize,
    /// 0 for the block's first record.
    at: usize,
}

pub(super) struct RunReader<'r> {
    run: &'r SortedRun,
    block: usize,
    bytes: Cow<'r, [u8]>,
    /// The block's unread records. It has some unless the run has ended.
    at: usize,
    end: usize,
    /// The size of the record at `at`, and the prefix of its group.
    size: usize,
    prefix: KeyPrefix,
    /// A *stub* is the key alone of a long record that has a block on disk to itself. A window has a
    /// reader for each epoch, and their long values would not all fit in memory. `is_stub` is about the
    /// record at `at`.
    makes_stubs: bool,
    is_stub: bool,
}

impl<'r> RunReader<'r> {
    pub fn new(run: &'r SortedRun, position: RunPosition) -> Result<Self> {
        Self::open(run, position, false)
    }

    /// A reader from the start, whose [`record`](Self::record) may lack its value.
    pub fn of_keys(run: &'r SortedRun) -> Result<Self> {
        Self::open(run, RunPosition::default(), true)
    }

    fn open(run: &'r SortedRun, position: RunPosition, makes_stubs: bool) -> Result<Self> {
        let (bytes, prefix, block) = (Cow::Borrowed(&[][..]), KeyPrefix::END, usize::MAX);
        let (at, end, size, is_stub) = Default::default();
        let mut reader = Self { run, block, bytes, at, end, size, prefix, makes_stubs, is_stub };
        reader.go_to(position).map(|()| reader)
    }

    /// The prefix of the record's group key, or [`KeyPrefix::END`] once the run has ended.
    #[inline(always)]
    pub fn prefix(&self) -> KeyPrefix {
        self.prefix
    }

    /// The record of a run that has not ended.
    #[inline(always)]
    pub fn record(&self) -> Record<'_> {
        Record::at(&self.bytes, self.at)
    }

    #[inline(always)]
    pub fn group(&self) -> Padded<'_> {
        self.record().padded_group()
    }

    /// Appends the current `record` in its encoded form, with its value even if it is a stub.
    #[inline(always)]
    pub fn append(&self, record: Record<'_>, out: &mut Vec<u8>) -> Result<()> {
        if self.is_stub {
            return self.append_from_disk(out);
        }
        record.encoded().append_to(out);
        Ok(())
    }

    #[cold]
    fn append_from_disk(&self, out: &mut Vec<u8>) -> Result<()> {
        let block = &self.run.blocks[self.block];
        self.run.block_store.append(&block.slot, block.start as usize..block.end as usize, out)
    }

    /// Replaces the block's only record by one with no value.
    #[cold]
    fn make_stub(&mut self) {
        let (record, mut stub) = (self.record(), self.bytes[..self.at].to_vec());
        let (key_len, mark) = (record.key().len(), record.group_key().len());
        stub.extend_from_slice(&[0; HEADER]);
        stub.extend_from_slice(record.key());
        let header = Header { len: key_len, key_len, mark, shared: false, tag: record.tag() };
        header.write(&mut stub, self.at);
        self.end = stub.len();
        stub.extend_from_slice(&[0; PADDING]);
        (self.bytes, self.is_stub) = (Cow::Owned(stub), true);
        self.move_to(self.at);
    }

    /// Moves to the next record.
    #[inline(always)]
    pub fn step(&mut self) -> Result<()> {
        if self.at + self.size == self.end {
            return self.enter(self.block + 1);
        }
        self.move_to(self.at + self.size);
        Ok(())
    }

    #[inline(always)]
    pub fn position(&self) -> RunPosition {
        RunPosition { block: self.block, at: self.at }
    }

    #[inline(always)]
    pub fn go_to(&mut self, position: RunPosition) -> Result<()> {
        if position.block != self.block {
            self.enter(position.block)?;
        }
        if position.at > 0 && position.at != self.at {
            self.move_to(position.at);
        }
        Ok(())
    }

    /// Moves on to the first record whose group is not before `key`.
    #[inline(always)]
    pub fn seek(&mut self, key: Padded<'_>) -> Result<()> {
        if self.is_before(key) { self.seek_further(key) } else { Ok(()) }
    }

    /// The group keys of the next records in the block, and the position after them.
    pub fn keys_ahead(&self) -> ([Padded<'_>; AHEAD], RunPosition) {
        let (mut at, mut last) = (self.at, self.at);
        let keys = std::array::from_fn(|_| {
            if at < self.end {
                last = at;
                at += Record::at(&self.bytes, at).size();
            }
            Record::at(&self.bytes, last).padded_group()
        });
        (keys, RunPosition { block: self.block, at })
    }

    /// Prefetches what seeks of the ascending `keys` will read. Without that, each seek would wait for
    /// memory several times.
    pub fn prefetch(&self, keys: &[Padded<'_>; AHEAD]) {
        let mut index = self.block;
        let blocks = keys.map(|key| {
            index = self.run.block_for(index, key);
            let block = self.run.blocks.get(index)?;
            let BlockSlot::Memory(bytes) = &block.slot else { return None };
            let marks = &bytes[..block.start as usize];
            marks.iter().step_by(CACHE_LINE.max(marks.len() / 16)).for_each(prefetch);
            prefetch(&bytes[marks.len()]);
            Some((block, &bytes[..], key))
        });
        for (block, bytes, key) in blocks.into_iter().flatten() {
            let records = &bytes[block.last_mark_before(bytes, key)..];
            records.iter().step_by(CACHE_LINE).take(6).for_each(prefetch);
        }
    }

    #[inline(always)]
    fn is_before(&self, key: Padded<'_>) -> bool {
        self.at < self.end && self.group().precedes(key)
    }

    /// Moves to the block's record at `at`.
    #[inline(always)]
    fn move_to(&mut self, at: usize) {
        let record = Record::at(&self.bytes, at);
        (self.at, self.size, self.prefix) =
            (at, record.size(), KeyPrefix::of(record.padded_group()));
    }

    #[inline(never)]
    fn seek_further(&mut self, key: Padded<'_>) -> Result<()> {
        let block = self.run.block_for(self.block, key);
        if block > self.block {
            self.enter(block)?;
        }
        while let Some(block) = self.run.blocks.get(self.block) {
            let bytes = &self.bytes[..];
            // Where the key is before the block, the marks say nothing of it.
            if !self.is_before(key) {
                break;
            }
            let mut at = self.at.max(block.last_mark_before(bytes, key));
            while at < self.end {
                let record = Record::at(bytes, at);
                if !record.padded_group().precedes(key) {
                    self.move_to(at);
                    return Ok(());
                }
                at += record.size();
            }
            self.enter(self.block + 1)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn enter(&mut self, block: usize) -> Result<()> {
        (self.block, self.at, self.end, self.prefix) = (block, 0, 0, KeyPrefix::END);
        self.is_stub = false;
        let Some(block) = self.run.blocks.get(block) else { return Ok(()) };
        self.run.block_store.get(&block.slot, &mut self.bytes)?;
        self.end = block.end as usize;
        self.move_to(block.start as usize);
        let is_long = self.size > self.run.block_store.workspace.budget.range / 32;
        let is_alone = self.at + self.size == self.end;
        if self.makes_stubs && is_long && is_alone && matches!(block.slot, BlockSlot::Disk { .. }) {
            self.make_stub();
        }
        Ok(())
    }
}

impl SortedRun {
    /// Shows `visit` about `count` evenly spaced records, each with the bytes that it stands for.
    pub(super) fn sample(
        &self,
        count: usize,
        mut visit: impl FnMut(Record<'_>, f64),
    ) -> Result<()> {
        let stride = self.blocks.len().div_ceil(count);
        let gap = (self.bytes as usize / count).max(1);
        for block in (0..self.blocks.len()).step_by(stride) {
            let reader = RunReader::new(self, RunPosition { block, at: 0 })?;
            let marks = reader.bytes[..reader.at].as_chunks::<MARK>().0;
            let bytes = (reader.end - reader.at) * stride;
            let marks = marks.iter().step_by(marks.len().div_ceil(bytes.div_ceil(gap)));
            let weight = bytes as f64 / marks.len() as f64;
            for mark in marks {
                let offset = (u64::from_ne_bytes(*mark) & OFFSET_MASK) as usize;
                visit(Record::at(&reader.bytes, reader.at + offset), weight);
            }
        }
        Ok(())
    }
}

//! A place in a run, which moves by steps and by seeks.

use std::borrow::Cow;

use super::super::record::{Padded, Record};
use super::run::{MARK, OFFSET_MASK, Run, mark_of};
use crate::Result;

/// Where a [`Reader`] is. The default is a run's start.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    block: usize,
    /// 0 for the block's first record.
    at: usize,
}

pub(super) struct Reader<'r> {
    run: &'r Run,
    block: usize,
    bytes: Cow<'r, [u8]>,
    /// The block's unread records. It has some unless the run has ended.
    at: usize,
    end: usize,
}

impl<'r> Reader<'r> {
    pub fn new(run: &'r Run, position: Position) -> Result<Self> {
        let mut reader = Self { run, block: usize::MAX, bytes: Cow::Borrowed(&[]), at: 0, end: 0 };
        reader.go_to(position).map(|()| reader)
    }

    #[inline(always)]
    pub fn record(&self) -> Option<Record<'_>> {
        (self.at < self.end).then(|| Record::at(&self.bytes, self.at))
    }

    /// The record, if it is in the group `key`.
    #[inline(always)]
    pub fn record_of(&self, key: Padded<'_>) -> Option<Record<'_>> {
        self.record().filter(|record| record.padded_group().equals(key))
    }

    /// Passes the record, which has `size` bytes.
    #[inline(always)]
    pub fn step(&mut self, size: usize) -> Result<()> {
        self.at += size;
        if self.at == self.end { self.enter(self.block + 1) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn position(&self) -> Position {
        Position { block: self.block, at: self.at }
    }

    #[inline(always)]
    pub fn go_to(&mut self, position: Position) -> Result<()> {
        if position.block != self.block {
            self.enter(position.block)?;
        }
        if position.at > 0 {
            self.at = position.at;
        }
        Ok(())
    }

    /// Goes on to the first record whose group is not before `key`.
    #[inline(always)]
    pub fn seek(&mut self, key: Padded<'_>) -> Result<()> {
        match self.size_if_before(key) {
            Some(_) => self.seek_further(key),
            None => Ok(()),
        }
    }

    #[inline(always)]
    fn size_if_before(&self, key: Padded<'_>) -> Option<usize> {
        self.record().filter(|record| record.padded_group().precedes(key)).map(|r| r.size())
    }

    fn seek_further(&mut self, key: Padded<'_>) -> Result<()> {
        let (run, later) = (self.run, &self.run.blocks[self.block..]);
        let mut reach = 1;
        while later.get(reach - 1).is_some_and(|block| run.is_before(block, key)) {
            reach *= 2;
        }
        let unsure = &later[reach / 2..(reach - 1).min(later.len())];
        let passed = reach / 2 + unsure.partition_point(|block| run.is_before(block, key));
        if passed > 0 {
            self.enter(self.block + passed)?;
        }
        let mut searched = usize::MAX;
        while let Some(size) = self.size_if_before(key) {
            if std::mem::replace(&mut searched, self.block) == self.block {
                self.step(size)?;
            } else {
                self.at = self.at.max(self.last_mark_before(key));
            }
        }
        Ok(())
    }

    /// The last marked record that is before `key`, as the record in hand is.
    ///
    /// A key that lacks the block's shared prefix is past all of it, so any answer is right for it.
    fn last_mark_before(&self, key: Padded<'_>) -> usize {
        let block = &self.run.blocks[self.block];
        let (start, wanted) = (block.start as usize, mark_of(key, block.depth as usize));
        let marks = self.bytes[..start].as_chunks::<MARK>().0;
        let place = |mark: &[u8; MARK]| start + (u64::from_ne_bytes(*mark) & OFFSET_MASK) as usize;
        let before = marks.partition_point(|mark| {
            let own = u64::from_ne_bytes(*mark) & !OFFSET_MASK;
            if own == wanted {
                std::hint::cold_path();
                return Record::at(&self.bytes, place(mark)).padded_group().precedes(key);
            }
            own < wanted
        });
        marks[..before].last().map_or(start, place)
    }

    #[inline(never)]
    fn enter(&mut self, block: usize) -> Result<()> {
        (self.block, self.at, self.end) = (block, 0, 0);
        let Some(block) = self.run.blocks.get(block) else { return Ok(()) };
        self.run.shelf.get(&block.slot, &mut self.bytes)?;
        (self.at, self.end) = (block.start as usize, block.end as usize);
        Ok(())
    }
}

impl Run {
    /// Shows `visit` about `count` evenly spaced records, each with the bytes that it stands for.
    pub(super) fn sample(
        &self,
        count: usize,
        mut visit: impl FnMut(Record<'_>, f64),
    ) -> Result<()> {
        let stride = self.blocks.len().div_ceil(count);
        let gap = (self.bytes as usize / count).max(1);
        for block in (0..self.blocks.len()).step_by(stride) {
            let reader = Reader::new(self, Position { block, at: 0 })?;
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

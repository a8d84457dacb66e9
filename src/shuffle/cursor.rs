//! Walks sorted records, one by one or in groups.

use std::ops::Range;

use super::record::{PADDING, Padded, Record};
use super::sort_buffer::SortBuffer;
use crate::Result;
use crate::memory::free_if_long;

/// How many records ahead a walk over groups prefetches.
const AHEAD: usize = 8;

/// A source of records in key order.
pub(crate) trait SortedSource {
    /// Puts the next records, at least one, in `sort_buffer`; or leaves it empty and returns false.
    fn next(&mut self, sort_buffer: &mut SortBuffer) -> Result<bool>;
}

/// The records of one range, in key order and then in the order of mappers and input.
pub(crate) struct Cursor<'a> {
    source: &'a mut dyn SortedSource,
    sort_buffer: &'a mut SortBuffer,
    /// The next record of the sort buffer.
    at: usize,
    /// The most bytes that a reducer may keep for one group.
    pub(crate) state_limit: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(source: &'a mut dyn SortedSource, sort_buffer: &'a mut SortBuffer) -> Self {
        Self { source, at: sort_buffer.len(), sort_buffer, state_limit: usize::MAX }
    }

    /// Calls `visit` on each record.
    #[inline(always)]
    pub fn for_each(&mut self, mut visit: impl FnMut(Record<'_>) -> Result<()>) -> Result<()> {
        self.for_each_buffer(
            #[inline(always)]
            |sort_buffer, first| sort_buffer.records_from(first).try_for_each(&mut visit),
        )
    }

    /// Calls `visit` on each sort buffer, with the index of its first record that has not been read.
    #[inline(always)]
    pub(crate) fn for_each_buffer(
        &mut self,
        mut visit: impl FnMut(&SortBuffer, usize) -> Result<()>,
    ) -> Result<()> {
        while self.has_record()? {
            visit(self.sort_buffer, std::mem::replace(&mut self.at, self.sort_buffer.len()))?;
        }
        Ok(())
    }

    /// Calls `reduce` on each group. It need not read all of the group.
    #[inline(always)]
    pub fn for_each_group(
        &mut self,
        mut reduce: impl FnMut(&mut Group<'_, 'a>) -> Result<()>,
    ) -> Result<()> {
        let mut group = Group { cursor: self, first: 0, end: 0, carried: Vec::new() };
        while group.cursor.has_record()? {
            group.first = group.cursor.at;
            group.carried.clear();
            free_if_long(&mut group.carried);
            group.end = group.end_from(group.first + 1);
            reduce(&mut group)?;
            group.cursor.at = group.end;
            while group.goes_on()? {
                group.cursor.at = group.end;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn has_record(&mut self) -> Result<bool> {
        if self.at < self.sort_buffer.len() {
            return Ok(true);
        }
        self.at = 0;
        self.source.next(self.sort_buffer)
    }
}

/// The records that share a group key, in order: the `Iterable` of a Hadoop reducer. It streams, so
/// it may be larger than memory.
pub struct Group<'c, 'a> {
    cursor: &'c mut Cursor<'a>,
    /// The group's records in the cursor's sort buffer.
    first: usize,
    end: usize,
    /// The key and padding, once the sort buffer of the group's first record has gone; else empty.
    carried: Vec<u8>,
}

impl Group<'_, '_> {
    /// The encoded group key, which [`KeyLayout`](super::KeyLayout) reads.
    #[inline(always)]
    pub fn key(&self) -> &[u8] {
        self.padded_key().bytes()
    }

    /// The most bytes that a reducer may keep for this group.
    #[inline(always)]
    pub(crate) fn state_limit(&self) -> usize {
        self.cursor.state_limit
    }

    /// The sort buffer and the group's records in it, if the group ends before that buffer does. It is
    /// for a group of which no record has been read.
    #[inline(always)]
    pub(crate) fn in_buffer(&self) -> Option<(&SortBuffer, Range<usize>)> {
        let buffer = &*self.cursor.sort_buffer;
        (self.end < buffer.len()).then_some((buffer, self.first..self.end))
    }

    /// Its record, if it is [in the buffer](Self::in_buffer) and has only one.
    #[inline(always)]
    pub(crate) fn only_record(&self) -> Option<Record<'_>> {
        let (buffer, records) = self.in_buffer()?;
        (records.len() == 1).then(|| buffer.record(records.start))
    }

    /// The next record.
    #[inline(always)]
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>> {
        if self.cursor.at == self.end && !self.goes_on()? {
            return Ok(None);
        }
        self.cursor.at += 1;
        Ok(Some(self.cursor.sort_buffer.record(self.cursor.at - 1)))
    }

    #[inline(always)]
    pub(crate) fn padded_key(&self) -> Padded<'_> {
        match self.carried.len() {
            0 => self.cursor.sort_buffer.record(self.first).padded_group(),
            len => Padded::new(&self.carried, len - PADDING),
        }
    }

    #[inline(always)]
    fn end_from(&self, from: usize) -> usize {
        let (key, sort_buffer, mut end) = (self.padded_key(), &*self.cursor.sort_buffer, from);
        while end < sort_buffer.len() && sort_buffer.record(end).padded_group().equals(key) {
            sort_buffer.prefetch(end + AHEAD);
            end += 1;
        }
        sort_buffer.prefetch(end + AHEAD);
        end
    }

    /// With the cursor at `end`, whether the next sort buffer has more of the group.
    #[inline(always)]
    fn goes_on(&mut self) -> Result<bool> {
        if self.end < self.cursor.sort_buffer.len() || self.end == 0 {
            Ok(false)
        } else {
            self.enter_next_buffer()
        }
    }

    #[cold]
    fn enter_next_buffer(&mut self) -> Result<bool> {
        if self.carried.is_empty() {
            self.carried = [self.key(), &[0; PADDING]].concat();
        }
        self.cursor.has_record()?;
        self.end = self.end_from(0);
        Ok(self.end > 0)
    }
}

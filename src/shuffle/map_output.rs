//! The records of about one chunk, in the order in which they were emitted.

use std::ops::Range;

use super::record::{HEADER, Header, PADDING, Padded, Record};
use crate::batch::{Subset, members};

/// Where one record lies in a [`MapOutput`].
#[derive(Clone, Copy, Default)]
pub(crate) struct RecordEntry {
    pub start: u32,
    pub size: u32,
    /// The start and length of its group key, which most passes over a map output want.
    pub group: (u32, u32),
    /// The record's part, under a partitioner that is not by range.
    pub part: u32,
}

/// Records that wait to be put in range order. To drop one, remove it from `records`.
#[derive(Default)]
pub(crate) struct MapOutput {
    pub bytes: Vec<u8>,
    pub records: Vec<RecordEntry>,
    /// Where in the input its first row lies.
    pub position: u64,
    /// If set, a filter will drop any record whose key starts with a greater word, so none need be made.
    pub last_word: Option<u64>,
}

impl MapOutput {
    /// Leaves room for a header, and returns where the record starts.
    #[inline(always)]
    pub fn open(&mut self) -> usize {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[0; HEADER]);
        start
    }

    /// Ends the record that was opened at `start`, whose body is all that has been appended since.
    #[inline(always)]
    pub(super) fn close(&mut self, start: usize, header: Header) {
        header.write(&mut self.bytes, start);
        self.records.push(RecordEntry::of(header, start..self.bytes.len()));
    }

    /// Ends the record that was opened at `start` with a `value`, which holds its `key`.
    #[inline(always)]
    pub(super) fn close_shared(
        &mut self,
        start: usize,
        value: &[u8],
        key: Range<usize>,
        tag: usize,
    ) {
        crate::copy::append(&mut self.bytes, value);
        self.close(
            start,
            Header { len: value.len(), key_len: key.len(), mark: key.start, shared: true, tag },
        );
    }

    /// Makes entries for the records that are all of its bytes, and pads those.
    pub(super) fn index(&mut self) {
        let (mut start, end) = (0, self.bytes.len());
        self.pad();
        while start < end {
            let record = Record::at(&self.bytes, start);
            let (group, size) = (record.padded_group().place(), record.size());
            self.records.push(RecordEntry {
                start: start as u32,
                size: size as u32,
                group,
                part: 0,
            });
            start += size;
        }
    }

    /// Adds a record whose key and value `write` appends. That returns the lengths of the group key and the key.
    #[inline(always)]
    pub fn push_with(&mut self, tag: usize, write: impl FnOnce(&mut Vec<u8>) -> (usize, usize)) {
        let start = self.open();
        let (mark, key_len) = write(&mut self.bytes);
        let len = self.bytes.len() - start - HEADER;
        self.close(start, Header { len, key_len, mark, shared: false, tag });
    }

    /// Adds a record whose whole key is its group's.
    pub fn push(&mut self, key: &[u8], value: &[u8], tag: usize) {
        self.push_with(tag, |body| {
            body.extend_from_slice(key);
            body.extend_from_slice(value);
            (key.len(), key.len())
        });
    }

    /// Adds a whole encoded record.
    #[inline(always)]
    pub fn push_encoded(&mut self, record: Padded<'_>) {
        let (start, (key, len)) = (self.bytes.len() as u32, record.record().padded_group().place());
        let group = (start + key - record.place().0, len);
        self.records.push(RecordEntry { start, size: record.len() as u32, group, part: 0 });
        record.append_to(&mut self.bytes);
    }

    /// Adds a record for each of some `rows` of a batch, in the fewest steps. Their headers must be short.
    #[inline(always)]
    pub(super) fn push_batch<'v, const WORDS: usize, const HAS_VALUES: bool>(
        &mut self,
        rows: Subset,
        header: impl Fn(usize) -> Header,
        key: impl Fn(usize) -> [u64; WORDS],
        value: impl Fn(usize) -> Padded<'v>,
    ) {
        // Usually no row has been left out, and counting is faster than finding bits.
        if rows & rows.wrapping_add(1) == 0 {
            self.push_rows::<_, HAS_VALUES>(
                0..rows.count_ones() as usize,
                rows.count_ones(),
                (header, key, value),
            );
        } else {
            self.push_rows::<_, HAS_VALUES>(members(rows), rows.count_ones(), (header, key, value));
        }
    }

    #[inline(always)]
    fn push_rows<'v, const WORDS: usize, const HAS_VALUES: bool>(
        &mut self,
        rows: impl Iterator<Item = usize> + Clone,
        count: u32,
        (header, key, value): (
            impl Fn(usize) -> Header,
            impl Fn(usize) -> [u64; WORDS],
            impl Fn(usize) -> Padded<'v>,
        ),
    ) {
        let (first, mut at) = (self.records.len(), self.bytes.len());
        let end = at + rows.clone().map(|row| HEADER + header(row).len).sum::<usize>();
        self.bytes.resize(end + PADDING, 0);
        self.records.resize(first + count as usize, RecordEntry::default());
        let bytes = &mut self.bytes[..];
        for (row, entry) in rows.zip(&mut self.records[first..]) {
            let (header, value, start) = (header(row), value(row), at as u32 as usize);
            let head = &mut bytes[start..start + HEADER + size_of::<[u64; WORDS]>()];
            head[..HEADER].copy_from_slice(&header.short());
            for (bytes, word) in head[HEADER..].as_chunks_mut().0.iter_mut().zip(key(row)) {
                *bytes = word.to_be_bytes();
            }
            at = start + HEADER + header.len;
            if HAS_VALUES {
                value.copy_to(bytes, at - value.len());
            }
            *entry = RecordEntry::of(header, start..at);
        }
        self.bytes.truncate(end);
    }

    /// Makes each record from the `first` on all key, and if `is_ungrouped` all group. Its tag is doubled,
    /// and then one more if it `is_removed`. No key may be shared with its value.
    pub fn sign_records(&mut self, first: usize, is_removed: bool, is_ungrouped: bool) {
        let Self { bytes, records, .. } = self;
        for entry in &mut records[first..] {
            let Header { len, mark, tag, .. } = entry.record(bytes).header;
            let (mark, tag) =
                (if is_ungrouped { len } else { mark }, tag << 1 | usize::from(is_removed));
            let header = Header { len, key_len: len, mark, shared: false, tag };
            let (mut start, mut end) = (entry.start as usize, (entry.start + entry.size) as usize);
            if header.is_short() && end - start == HEADER + len {
                header.write(bytes, start);
            } else {
                start = bytes.len();
                bytes.extend_from_slice(&[0; HEADER]);
                bytes.extend_from_within(end - len..end);
                header.write(bytes, start);
                end = bytes.len();
            }
            *entry = RecordEntry::of(header, start..end);
        }
    }

    /// Makes the records readable. More may be added afterwards.
    pub fn pad(&mut self) {
        self.bytes.extend_from_slice(&[0; PADDING]);
    }

    /// The memory in use, with what ordering the records will take.
    #[inline(always)]
    pub fn weight(&self) -> usize {
        self.bytes.len() + self.records.len() * (size_of::<RecordEntry>() + 4)
    }

    /// Empties the map output, and frees what an unusual row made it take past `kept` bytes.
    pub fn clear(&mut self, kept: usize) {
        self.records.clear();
        self.bytes.clear();
        self.bytes.shrink_to(kept);
    }
}

impl RecordEntry {
    /// For the record with `header` that lies at `span`.
    #[inline(always)]
    fn of(
        Header { len, key_len, mark, shared, .. }: Header,
        Range { start, end }: Range<usize>,
    ) -> Self {
        let group = if shared { (end - len + mark, key_len) } else { (end - len, mark) };
        let (size, group) = ((end - start) as u32, (group.0 as u32, group.1 as u32));
        Self { start: start as u32, size, group, part: 0 }
    }

    /// The record, in its map output's padded `bytes`.
    #[inline(always)]
    pub fn record(self, bytes: &[u8]) -> Record<'_> {
        Record::at(bytes, self.start as usize)
    }

    /// The record's group key.
    #[inline(always)]
    pub fn group(self, bytes: &[u8]) -> Padded<'_> {
        Padded::at(bytes, self.group)
    }
}

//! The records of about one chunk, in the order in which they were emitted.

use super::record::{HEADER, Header, PADDING, Padded, Record};

/// Where one record lies in a [`Stage`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Staged {
    pub start: u32,
    pub size: u32,
    /// The record's part, under a partitioner that is not by range.
    pub part: u32,
}

/// Records that wait to be put in range order. To drop one, remove it from `records`.
#[derive(Default)]
pub(crate) struct Stage {
    pub bytes: Vec<u8>,
    pub records: Vec<Staged>,
    /// Where in the input its first row lies.
    pub position: u64,
}

impl Stage {
    /// Leaves room for a header, and returns where the record starts.
    #[inline(always)]
    pub fn open(&mut self) -> usize {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[0; HEADER]);
        start
    }

    /// Ends the record that was opened at `start`, whose body is all that has been appended since.
    #[inline(always)]
    pub(super) fn close(&mut self, start: usize, header: Header, part: u32) {
        header.write(&mut self.bytes, start);
        let size = (self.bytes.len() - start) as u32;
        self.records.push(Staged { start: start as u32, size, part });
    }

    /// Adds a record whose whole key is its group's.
    pub fn push(&mut self, key: &[u8], value: &[u8], tag: usize, part: u32) {
        let start = self.open();
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(value);
        let (len, key_len) = (key.len() + value.len(), key.len());
        self.close(start, Header { len, key_len, mark: key_len, shared: false, tag }, part);
    }

    /// Adds a whole encoded record.
    #[inline(always)]
    pub fn push_encoded(&mut self, record: Padded<'_>, part: u32) {
        self.records.push(Staged {
            start: self.bytes.len() as u32,
            size: record.len() as u32,
            part,
        });
        record.append_to(&mut self.bytes);
    }

    /// Makes the records readable. More may be added afterwards.
    pub fn pad(&mut self) {
        self.bytes.extend_from_slice(&[0; PADDING]);
    }

    /// The memory in use, with what ordering the records will take.
    #[inline(always)]
    pub fn weight(&self) -> usize {
        self.bytes.len() + self.records.len() * 2 * size_of::<Staged>()
    }

    /// Empties the stage, and frees what an unusual row made it take past `kept` bytes.
    pub fn clear(&mut self, kept: usize) {
        self.records.clear();
        self.bytes.clear();
        self.bytes.shrink_to(kept);
    }
}

impl Staged {
    /// The record, in its stage's padded `bytes`.
    #[inline(always)]
    pub fn record(self, bytes: &[u8]) -> Record<'_> {
        Record::at(bytes, self.start as usize)
    }

    /// The record's header and body.
    #[inline(always)]
    pub fn encoded(self, bytes: &[u8]) -> Padded<'_> {
        Padded::within(bytes, self.start as usize, self.size as usize)
    }
}

//! The records of about one chunk, in the order in which they were emitted.

use super::record::{HEADER, Header, PADDING, Padded, Record};

/// Where one record lies in a [`Stage`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Staged {
    pub start: u32,
    pub size: u32,
    /// The start and length of its group key, which most passes over a stage want.
    pub group: (u32, u32),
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
    pub(super) fn close(&mut self, start: usize, header: Header) {
        header.write(&mut self.bytes, start);
        let (end, Header { len, key_len, mark, shared, .. }) = (self.bytes.len(), header);
        let group = if shared { (end - len + mark, key_len) } else { (end - len, mark) };
        let (size, group) = ((end - start) as u32, (group.0 as u32, group.1 as u32));
        self.records.push(Staged { start: start as u32, size, group, part: 0 });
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
        self.records.push(Staged { start, size: record.len() as u32, group, part: 0 });
        record.append_to(&mut self.bytes);
    }

    /// Adds records with short values, whose keys are the first bytes of a big-endian word, in the fewest steps.
    #[inline(always)]
    pub(super) fn push_short<'v>(
        &mut self,
        records: impl Iterator<Item = ((u64, u32), Padded<'v>)>,
        tag: usize,
    ) {
        let Self { bytes, records: staged, .. } = self;
        staged.extend(records.map(
            #[inline(always)]
            |((key, key_len), value)| {
                let (start, len) = (bytes.len() as u32, key_len as usize + value.len());
                let header = Header {
                    len,
                    key_len: key_len as usize,
                    mark: key_len as usize,
                    shared: false,
                    tag,
                };
                let mut head = [0; HEADER + 8];
                head[..HEADER].copy_from_slice(&header.short());
                head[HEADER..].copy_from_slice(&key.to_be_bytes());
                crate::copy::append_first(bytes, head, HEADER + key_len as usize);
                value.append_to(bytes);
                Staged {
                    start,
                    size: (HEADER + len) as u32,
                    group: (start + HEADER as u32, key_len),
                    part: 0,
                }
            },
        ));
    }

    /// Makes the records readable. More may be added afterwards.
    pub fn pad(&mut self) {
        self.bytes.extend_from_slice(&[0; PADDING]);
    }

    /// The memory in use, with what ordering the records will take.
    #[inline(always)]
    pub fn weight(&self) -> usize {
        self.bytes.len() + self.records.len() * (size_of::<Staged>() + 4)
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

    /// The record's group key.
    #[inline(always)]
    pub fn group(self, bytes: &[u8]) -> Padded<'_> {
        Padded::at(bytes, self.group)
    }
}

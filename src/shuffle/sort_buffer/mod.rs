//! As many records as are sorted at once, in one buffer that fits in cache.

mod pack;
mod radix;
mod sort;
mod uniform;

use super::record::{PADDING, Padded, Record};
use crate::Result;

/// The memory that sorting takes for each record: an entry, and two words of scratch.
const BYTES_TO_SORT: usize = 24;

/// Records, and the order in which to read them.
#[derive(Default)]
pub(crate) struct SortBuffer {
    /// `..whole` is whole records and `whole..filled` the start of more. Padding follows.
    bytes: Vec<u8>,
    whole: usize,
    filled: usize,
    /// The bits of `offset_mask` say where a record starts. Sorting uses the others.
    entries: Vec<u64>,
    offset_mask: u64,
    /// The size of each record, if they are [uniform].
    uniform_size: Option<usize>,
    scratch: Vec<[u64; 2]>,
}

impl SortBuffer {
    /// The encoded `records`, in key order.
    pub fn sorted(records: Vec<u8>) -> Self {
        let mut sort_buffer = Self { filled: records.len(), bytes: records, ..Self::default() };
        sort_buffer.bytes.extend_from_slice(&[0; PADDING]);
        sort_buffer.index(usize::MAX);
        sort_buffer.sort(0);
        sort_buffer
    }

    /// Forgets all records, and frees what an unusual one made it take past `kept` bytes.
    pub fn reset(&mut self, kept: usize) {
        (self.whole, self.filled, self.uniform_size) = (0, 0, None);
        self.entries.clear();
        if self.bytes.len() > kept + PADDING {
            self.bytes = Vec::new();
        }
    }

    /// Replaces the records by the next of a stream with `left` bytes unread, in the stream's order:
    /// about `most` bytes of them, and at least one if there is any.
    ///
    /// Returns whether these are the stream's last.
    pub fn fill(
        &mut self,
        most: usize,
        mut left: u64,
        mut read: impl FnMut(&mut [u8]) -> Result<()>,
    ) -> Result<bool> {
        self.bytes.copy_within(self.whole..self.filled, 0);
        self.filled -= self.whole;
        let mut wanted = most.max(self.filled);
        loop {
            let more = left.min((wanted - self.filled) as u64) as usize;
            let end = self.filled + more;
            if self.bytes.len() < end + PADDING {
                self.bytes.reserve_exact(end + PADDING - self.bytes.len());
                self.bytes.resize(end + PADDING, 0);
            }
            read(&mut self.bytes[self.filled..end])?;
            (self.filled, left) = (end, left - more as u64);
            self.index((most / BYTES_TO_SORT).max(1));
            if self.whole > 0 || left == 0 {
                return Ok(left == 0 && self.whole == self.filled);
            }
            // A record longer than `most`. Its length is known once its header is in.
            wanted = if end < PADDING { PADDING } else { Record::at(&self.bytes, 0).size() };
        }
    }

    /// Replaces the records by those of `queue`, which are in order, and empties that. Returns whether there
    /// are any. Neither keeps more than `kept` bytes that an unusual record made it take.
    pub fn take_sorted(&mut self, queue: &mut Vec<u8>, kept: usize) -> Result<bool> {
        self.reset(kept);
        let mut rest = &queue[..];
        self.fill(usize::MAX, rest.len() as u64, |bytes| {
            bytes.copy_from_slice(rest.split_off(..bytes.len()).expect("it asks for what is left"));
            Ok(())
        })?;
        queue.clear();
        queue.shrink_to(kept);
        Ok(self.len() > 0)
    }

    /// Lists the whole records, up to `most` of them.
    fn index(&mut self, most: usize) {
        let (bytes, filled, mut at) = (&self.bytes[..], self.filled, 0);
        // A local vector keeps its length in a register.
        let mut entries = std::mem::take(&mut self.entries);
        entries.clear();
        self.uniform_size = uniform::record_size(bytes, filled);
        if let Some(size) = self.uniform_size {
            let count = most.min(filled / size);
            entries.extend((0..count).map(|nth| (nth * size) as u64));
            at = count * size;
        }
        while at < filled && entries.len() < most {
            let end = at + Record::at(bytes, at).size();
            if end > filled {
                break;
            }
            entries.push(at as u64);
            at = end;
        }
        self.entries = entries;
        self.whole = at;
        self.offset_mask = (at as u64).next_power_of_two() - 1;
    }

    /// Puts the records in key order, keeping the order of equal keys. All share `depth` key bytes.
    pub fn sort(&mut self, depth: usize) {
        let len = self.entries.len();
        if self.scratch.len() < len {
            self.scratch.reserve_exact(len - self.scratch.len());
            self.scratch.resize(len, [0; 2]);
        }
        if let Some(size) = self.uniform_size {
            return uniform::sort(&mut self.bytes, size, &mut self.scratch[..len]);
        }
        let keys = sort::EntryKeys { bytes: &self.bytes, offset_mask: self.offset_mask };
        sort::sort(keys, &mut self.entries, &mut self.scratch, depth);
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline(always)]
    pub fn record(&self, index: usize) -> Record<'_> {
        Record::at(&self.bytes, (self.entries[index] & self.offset_mask) as usize)
    }

    /// Asks for the record at `index`, if there is one.
    #[inline(always)]
    pub fn prefetch(&self, index: usize) {
        if let Some(entry) = self.entries.get(index) {
            crate::memory::prefetch_at(&self.bytes, (entry & self.offset_mask) as usize);
        }
    }

    #[inline(always)]
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.records_from(0)
    }

    #[inline(always)]
    pub fn records_from(&self, first: usize) -> impl Iterator<Item = Record<'_>> {
        let (bytes, mask) = (&self.bytes[..], self.offset_mask);
        self.entries[first..].iter().map(move |entry| Record::at(bytes, (entry & mask) as usize))
    }

    /// Each record's header and body.
    #[inline(always)]
    pub fn encoded(&self) -> impl Iterator<Item = Padded<'_>> {
        self.entries.iter().map(|entry| {
            let at = (entry & self.offset_mask) as usize;
            Padded::new(&self.bytes[at..], Record::at(&self.bytes, at).size())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::map_output::MapOutput;
    use super::*;

    #[test]
    fn sorts_stably_whatever_the_keys_share() {
        let mut random = fastrand::Rng::with_seed(4);
        let long = [b'x'; 300];
        let pieces: [&[u8]; 8] =
            [b"\0", b"1", b"2", b"9", b"\xff", b"0123456789", b"\0\0\0\0\0\0\0\0\0", &long];
        for round in 0..200 {
            let (kinds, is_uniform) = (random.usize(1..=pieces.len()), round % 3 == 2);
            let count = random.usize(..if round % 10 == 0 { 9000 } else { 400 });
            let mut model: Vec<(Vec<u8>, Vec<u8>)> = (0..count)
                .map(|nth| {
                    let key = match round % 4 {
                        _ if is_uniform => {
                            (0..kinds).map(|_| random.u8(..) >> (round % 8)).collect()
                        }
                        0 => (0..random.usize(..24)).map(|_| random.u8(..)).collect(),
                        _ => (0..random.usize(..7))
                            .flat_map(|_| pieces[random.usize(..kinds)])
                            .copied()
                            .collect(),
                    };
                    (key, if is_uniform { Vec::new() } else { nth.to_be_bytes().into() })
                })
                .collect();
            let mut map_output = MapOutput::default();
            model.iter().for_each(|(key, value)| map_output.push(key, value, 0));
            model.sort();
            let sort_buffer = SortBuffer::sorted(map_output.bytes);
            let expected = model.iter().map(|(key, value)| (&key[..], &value[..]));
            assert!(
                sort_buffer.records().map(|record| (record.key(), record.value())).eq(expected)
            );
        }
    }
}

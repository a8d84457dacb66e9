//! Keeps only the records that can be among the first of the whole order.

use super::super::map_output::MapOutput;
use super::super::record::{PADDING, Padded};
use super::super::sort_buffer::SortBuffer;
use super::ShuffleFilter;
use crate::Result;
use crate::key::{Field, Notation};

/// A record's place in its input: its map output's position, and its index there.
const PLACE: usize = size_of::<u64>() + size_of::<u32>();

/// Holds the best `count` records until it is drained.
///
/// They are then sent out of input order, so each key gets its record's place appended, to break ties. The
/// keys no longer have their layout's form, and the exchange must have one range.
pub(crate) struct TopRows {
    count: usize,
    /// Whether only a key's first record counts.
    distinct: bool,
    /// Whether keys are a cell's own bytes, which need an end before anything can follow them.
    bare: bool,
    most_bytes: usize,
    /// Records whose values start with their place. Those with equal keys are in input order.
    held: MapOutput,
    /// The last key of the best `count`, and padding. Later records must come before it.
    bar: Option<Vec<u8>>,
}

impl TopRows {
    pub fn new(count: usize, distinct: bool, bare: bool, most_bytes: usize) -> Self {
        Self { count, distinct, bare, most_bytes, held: MapOutput::default(), bar: None }
    }

    fn bar(&self) -> Option<Padded<'_>> {
        self.bar.as_ref().map(|bar| Padded::new(bar, bar.len() - PADDING))
    }

    fn trim(&mut self) {
        if self.held.records.len() <= self.count && !self.distinct {
            return;
        }
        let sort_buffer = SortBuffer::sorted(std::mem::take(&mut self.held).bytes);
        let mut last = None;
        for (record, encoded) in sort_buffer.records().zip(sort_buffer.encoded()) {
            if self.held.records.len() == self.count {
                break;
            }
            if last.replace(record.key()) != Some(record.key()) || !self.distinct {
                self.held.push_encoded(encoded);
            }
        }
        if self.held.records.len() == self.count {
            self.bar = Some([last.unwrap_or_default(), &[0; PADDING]].concat());
        }
    }
}

impl ShuffleFilter for TopRows {
    fn apply(&mut self, map_output: &mut MapOutput) -> Result<()> {
        // The first word of most keys already shows that they come too late.
        let (mut value, bytes, most) =
            (Vec::new(), &map_output.bytes[..], self.bar().map_or(u64::MAX, Padded::word));
        let records = map_output.records.drain(..).zip(0u32..);
        for (entry, index) in records.filter(|(entry, _)| entry.group(bytes).word() <= most) {
            let record = entry.record(&map_output.bytes);
            if self.bar().is_none_or(|bar| record.padded_key().precedes(bar)) {
                value.clear();
                for piece in
                    [&map_output.position.to_be_bytes()[..], &index.to_be_bytes(), record.value()]
                {
                    value.extend_from_slice(piece);
                }
                self.held.push(record.key(), &value, record.tag());
                if self.held.records.len() >= self.count.saturating_mul(2).max(1024) {
                    self.trim();
                }
            }
        }
        if self.is_full() {
            self.trim();
        }
        map_output.last_word = self.bar().map(Padded::word);
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.held.weight() > self.most_bytes
    }

    fn drain(&mut self, map_output: &mut MapOutput, _most: usize) -> bool {
        self.trim();
        let mut held = std::mem::take(&mut self.held);
        held.pad();
        for record in held.records.iter().map(|entry| entry.record(&held.bytes)) {
            map_output.push_with(record.tag(), |body| {
                let start = body.len();
                if self.bare {
                    let encoded = Field::TEXT.encode(record.key(), &Notation::default(), body);
                    debug_assert!(encoded.is_ok());
                } else {
                    body.extend_from_slice(record.key());
                }
                let group_len = body.len() - start;
                body.extend_from_slice(record.value());
                (group_len, group_len + PLACE)
            });
        }
        (self.bar, map_output.last_word) = (None, None);
        false
    }
}

//! Reads one range of a store in key order, a sort buffer at a time.
//!
//! The usual range is one sort buffer. A frequent key's own range streams. Any other that is larger is read
//! through once: if it proves to be in order it streams too; if not, it is split again by the keys that were seen,
//! or by their [stand-ins](Pivot) where any is long.

use std::rc::Rc;

use super::classifier::Classifier;
use super::cursor::SortedSource;
use super::map_output::MapOutput;
use super::page::{Scatter, Stretch};
use super::pivot::Pivot;
use super::ranges::{ONE_KEY, assign_slots};
use super::record::{PADDING, Padded, Record};
use super::sort_buffer::SortBuffer;
use super::store::RangeReader;
use super::{Cuts, Sample, Store, Workspace};
use crate::Result;
use crate::memory::is_long;

/// The most ranges that one is split into at a time.
const FAN_OUT: usize = 2048;

/// Each range costs a read of every run that is spilled, so past this many, ranges grow to half a sort buffer.
const USUAL_FAN_OUT: usize = 256;

const KEYS_FOR_A_CUT: usize = 32;

/// Long keys make a small sample. With fewer keys for each cut than this, many ranges would be too large.
const LEAST_KEYS_FOR_A_CUT: usize = 4;

/// One range, in key order and then input order.
pub(crate) struct SortedRange {
    workspace: Rc<Workspace>,
    /// Ranges yet to be read, the first last.
    unread: Vec<Unread>,
    /// A range in order that is being passed on as it is.
    streaming: Option<RangeReader>,
}

struct Unread {
    reader: RangeReader,
    /// How many bytes its keys share.
    depth: usize,
}

/// What one pass over a range finds, where the range is larger than a sort buffer.
enum RangeSummary {
    InOrder,
    Keys(Sample),
    /// One of the keys, where they are too long for a good sample.
    LongKey(Pivot),
}

impl SortedRange {
    /// `range` of `store`, whose keys share `depth` bytes.
    pub fn new(store: &Rc<Store>, range: usize, depth: usize) -> Self {
        let unread = vec![Unread { reader: store.reader(range), depth }];
        Self { workspace: Rc::clone(store.workspace()), unread, streaming: None }
    }

    /// Puts the records of range `copies` of `store` first. They have the only key of this range.
    pub fn after(mut self, store: &Rc<Store>, copies: Option<usize>) -> Self {
        let unread = |range| Unread { reader: store.reader(range), depth: ONE_KEY };
        self.unread.extend(copies.map(unread));
        self
    }

    /// Has a range that is larger than a sort buffer stream, or splits it.
    fn open_large(
        &mut self,
        Unread { reader, depth }: Unread,
        sort_buffer: &mut SortBuffer,
    ) -> Result<()> {
        let arena = self.workspace.arena.clone();
        let _turn = arena.turn_for_long_rows();
        let (sample, pivot) = match self.summarize(reader.clone(), sort_buffer)? {
            RangeSummary::InOrder => (None, None),
            RangeSummary::Keys(sample) => (Some(sample), None),
            RangeSummary::LongKey(mut pivot) => {
                (self.sample_around(&mut pivot, reader.clone(), sort_buffer)?, Some(pivot))
            }
        };
        let cut = |sample: Sample| {
            let supported = (sample.len() / LEAST_KEYS_FOR_A_CUT).max(USUAL_FAN_OUT);
            sample.cuts(self.fan_out(&reader).min(supported), 1, Vec::new())
        };
        let Some(mut cuts) = sample.map(cut) else {
            self.streaming = Some(reader);
            return Ok(());
        };
        let has_stand_ins = pivot.is_some();
        if has_stand_ins {
            cuts.keys.extend(Pivot::CUTS.map(Vec::from));
            cuts.keys.sort();
        }
        let store = self.split(reader, &cuts, pivot, sort_buffer)?;
        self.unread.extend((0..=cuts.keys.len()).rev().map(|range| Unread {
            reader: store.reader(range),
            depth: if has_stand_ins { depth } else { cuts.depth(range) },
        }));
        Ok(())
    }

    fn summarize(
        &self,
        mut reader: RangeReader,
        sort_buffer: &mut SortBuffer,
    ) -> Result<RangeSummary> {
        let (budget, size) = (self.workspace.budget, reader.left());
        let (mut sample, most_sampled) = (self.new_sample(&reader), budget.sort_buffer / 64);
        let wanted = self.fan_out(&reader) * LEAST_KEYS_FOR_A_CUT;
        let (mut in_order, mut last_key, mut longest) = (true, vec![0; PADDING], Vec::new());
        sort_buffer.reset(budget.sort_buffer);
        loop {
            let is_last = fill(sort_buffer, &mut reader, budget.range)?;
            // The usual range of one long record needs no copy of its key.
            if sort_buffer.record(0).size() as u64 == size {
                return Ok(RangeSummary::InOrder);
            }
            let mut before = Padded::new(&last_key, last_key.len() - PADDING);
            for record in sort_buffer.records() {
                in_order = in_order && !record.padded_key().precedes(before);
                before = record.padded_key();
                if before.len() <= most_sampled {
                    sample.offer(before.bytes(), record.size(), 1.0);
                } else if before.len() > longest.len() {
                    before.bytes().clone_into(&mut longest);
                }
            }
            if is_last {
                break;
            }
            in_order = in_order && before.len() <= most_sampled;
            last_key = [if in_order { before.bytes() } else { b"" }, &[0; PADDING]].concat();
        }
        Ok(match (in_order, longest.is_empty()) {
            (true, _) => RangeSummary::InOrder,
            (false, true) => match sample.long_key_if_fewer_than(wanted) {
                Some(key) => RangeSummary::LongKey(Pivot::new(key.to_vec())),
                None => RangeSummary::Keys(sample),
            },
            (false, false) => RangeSummary::LongKey(Pivot::new(longest)),
        })
    }

    /// A sample of the keys' stand-ins, unless every key is the `pivot`.
    fn sample_around(
        &self,
        pivot: &mut Pivot,
        mut reader: RangeReader,
        sort_buffer: &mut SortBuffer,
    ) -> Result<Option<Sample>> {
        let budget = self.workspace.budget;
        let (mut sample, mut is_one_key, mut is_last) = (self.new_sample(&reader), true, false);
        sort_buffer.reset(budget.sort_buffer);
        while !is_last {
            is_last = fill(sort_buffer, &mut reader, budget.range)?;
            for record in sort_buffer.records() {
                let stand_in = pivot.stand_in(record.key()).bytes();
                is_one_key &= Pivot::is_own(stand_in);
                // Weighed by size, so that a long record gets a range of its own.
                sample.offer(stand_in, 1, record.size() as f64);
            }
        }
        Ok((!is_one_key).then_some(sample))
    }

    fn new_sample(&self, reader: &RangeReader) -> Sample {
        Sample::new(self.fan_out(reader) * KEYS_FOR_A_CUT, self.workspace.budget.sort_buffer / 4)
    }

    fn fan_out(&self, reader: &RangeReader) -> usize {
        let (size, budget) = (reader.left() as usize, self.workspace.budget);
        let usual = USUAL_FAN_OUT.max(size / budget.sort_buffer.div_ceil(2)).min(FAN_OUT);
        (size / budget.range).clamp(2, usual)
    }

    /// Copies the range to a store of smaller ones. The cuts fall between sampled keys and around
    /// frequent ones, so each new range has fewer distinct keys. With a `pivot`, they are of stand-ins.
    fn split(
        &self,
        mut reader: RangeReader,
        cuts: &Cuts,
        mut pivot: Option<Pivot>,
        sort_buffer: &mut SortBuffer,
    ) -> Result<Rc<Store>> {
        let budget = self.workspace.budget;
        let (classifier, ranges) = (Classifier::new(&cuts.keys), cuts.keys.len() + 1);
        let store = Store::new(&self.workspace, ranges);
        let (mut map_output, mut scatter) = (MapOutput::default(), Scatter::default());
        let (classify, has_stand_ins) =
            (|key: Padded<'_>| classifier.count_one(key), pivot.is_some());
        let mut range_of = |record: Record<'_>| match &mut pivot {
            Some(pivot) => classify(pivot.stand_in(record.key())),
            None => classify(record.padded_key()),
        };
        sort_buffer.reset(budget.sort_buffer);
        for from in 0.. {
            let is_last = fill(sort_buffer, &mut reader, budget.range)?;
            let stretch = Stretch { mapper: 0, from, to: from + 1 };
            let only = sort_buffer.encoded().next().filter(|_| sort_buffer.len() == 1);
            if let Some(long) = only.filter(|only| is_long(only.len())) {
                store.insert_long(stretch, range_of(long.record()) as usize, long.bytes())?;
            } else {
                sort_buffer.encoded().for_each(|record| map_output.push_encoded(record));
                map_output.pad();
                if has_stand_ins {
                    for entry in &mut map_output.records {
                        entry.part = range_of(entry.record(&map_output.bytes));
                    }
                } else {
                    assign_slots(
                        &mut map_output,
                        &classifier,
                        |entry, bytes| entry.record(bytes).padded_key(),
                        |_, range| range,
                    );
                }
                scatter.order(&map_output.records, ranges);
                store.spill_whole_if_tight(2 * map_output.bytes.len())?;
                let (page, _) = scatter.page(&map_output, 0..ranges, &self.workspace.arena);
                map_output.clear(budget.chunk);
                store.insert(stretch, page)?;
            }
            if is_last {
                break;
            }
        }
        Ok(store)
    }
}

fn fill(sort_buffer: &mut SortBuffer, reader: &mut RangeReader, most: usize) -> Result<bool> {
    sort_buffer.fill(most, reader.left(), |bytes| reader.read(bytes))
}

impl SortedSource for SortedRange {
    fn next(&mut self, sort_buffer: &mut SortBuffer) -> Result<bool> {
        let budget = self.workspace.budget;
        loop {
            if let Some(reader) = &mut self.streaming {
                if fill(sort_buffer, reader, budget.range)? {
                    self.streaming = None;
                }
                return Ok(true);
            }
            sort_buffer.reset(budget.sort_buffer);
            let Some(Unread { reader, depth }) = self.unread.pop() else {
                return Ok(false);
            };
            if reader.left() == 0 {
                continue;
            }
            if depth == ONE_KEY {
                self.streaming = Some(reader);
                continue;
            }
            if reader.left() <= budget.sort_buffer as u64
                && fill(sort_buffer, &mut reader.clone(), budget.sort_buffer)?
            {
                sort_buffer.sort(depth);
                return Ok(true);
            }
            self.open_large(Unread { reader, depth }, sort_buffer)?;
            sort_buffer.reset(budget.sort_buffer);
        }
    }
}

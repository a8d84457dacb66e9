//! Reads one range of a store in key order, a leaf at a time.
//!
//! The usual range is one leaf. One that is larger is read through once: if it proves to be in
//! order, as a single key's is, it streams; if not, it is split again by the keys that were seen.

use std::rc::Rc;

use super::classifier::Classifier;
use super::cursor::Leaves;
use super::leaf::Leaf;
use super::page::{Scatter, Stretch};
use super::ranges::assign_slots;
use super::record::{PADDING, Padded};
use super::stage::Stage;
use super::store::RangeReader;
use super::{Sample, Store, Workspace};
use crate::Result;

/// The most ranges that one is split into at a time.
const FAN_OUT: usize = 2048;

const KEYS_FOR_A_CUT: usize = 32;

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
    /// Whether the starts of its keys have failed to split it. Until then no long key is copied.
    needs_whole_keys: bool,
}

impl SortedRange {
    /// `range` of `store`, whose keys share `depth` bytes.
    pub fn new(store: &Rc<Store>, range: usize, depth: usize) -> Self {
        let unread = vec![Unread { reader: store.reader(range), depth, needs_whole_keys: false }];
        Self { workspace: Rc::clone(store.workspace()), unread, streaming: None }
    }

    /// A sample of the range's keys, each cut off at `longest`, or `None` if they are surely in order.
    fn survey(
        &self,
        mut reader: RangeReader,
        longest: usize,
        leaf: &mut Leaf,
    ) -> Result<Option<Sample>> {
        let budget = self.workspace.budget;
        let mut sample = Sample::new(self.fan_out(&reader) * KEYS_FOR_A_CUT, budget.leaf / 4);
        let (mut in_order, mut last_key) = (true, vec![0; PADDING]);
        leaf.reset(budget.leaf);
        loop {
            let is_last = fill(leaf, &mut reader, budget.range)?;
            let mut before = Padded::new(&last_key, last_key.len() - PADDING);
            for record in leaf.records() {
                in_order = in_order && !record.padded_key().precedes(before);
                before = record.padded_key();
                sample.offer(&record.key()[..before.len().min(longest)], record.size(), 1.0);
            }
            if is_last {
                return Ok((!in_order).then_some(sample));
            }
            in_order = in_order && before.len() <= longest;
            last_key = [if in_order { before.bytes() } else { b"" }, &[0; PADDING]].concat();
        }
    }

    fn fan_out(&self, reader: &RangeReader) -> usize {
        (reader.left() as usize / self.workspace.budget.range).clamp(2, FAN_OUT)
    }

    /// Copies the range to a store of smaller ones. The cuts fall between sampled keys and around
    /// frequent ones, so each new range has fewer distinct keys, if whole ones were sampled.
    fn split(&mut self, mut reader: RangeReader, sample: Sample, leaf: &mut Leaf) -> Result<()> {
        let budget = self.workspace.budget;
        let cuts = sample.cuts(self.fan_out(&reader), 1, Vec::new());
        drop(sample);
        let size = reader.left();
        let (classifier, ranges) = (Classifier::new(&cuts.keys), cuts.keys.len() + 1);
        let store = Store::new(&self.workspace, ranges);
        let (mut stage, mut scatter) = (Stage::default(), Scatter::default());
        leaf.reset(budget.leaf);
        for from in 0.. {
            let is_last = fill(leaf, &mut reader, budget.range)?;
            leaf.encoded().for_each(|record| stage.push_encoded(record));
            stage.pad();
            assign_slots(
                &mut stage,
                &classifier,
                |staged, bytes| staged.record(bytes).padded_key(),
                |_, range| range,
            );
            scatter.order(&stage.records, ranges);
            let (page, _) = scatter.page(&stage, 0..ranges, &self.workspace.arena);
            stage.clear(budget.chunk);
            store.insert(Stretch { lane: 0, from, to: from + 1 }, page)?;
            if is_last {
                break;
            }
        }
        self.unread.extend((0..ranges).rev().map(|range| Unread {
            reader: store.reader(range),
            depth: cuts.depth(range),
            needs_whole_keys: store.size(range) == size,
        }));
        Ok(())
    }
}

fn fill(leaf: &mut Leaf, reader: &mut RangeReader, most: usize) -> Result<bool> {
    leaf.fill(most, reader.left(), |bytes| reader.read(bytes))
}

impl Leaves for SortedRange {
    fn next(&mut self, leaf: &mut Leaf) -> Result<bool> {
        let budget = self.workspace.budget;
        loop {
            if let Some(reader) = &mut self.streaming {
                if fill(leaf, reader, budget.range)? {
                    self.streaming = None;
                }
                return Ok(true);
            }
            leaf.reset(budget.leaf);
            let Some(Unread { reader, depth, needs_whole_keys }) = self.unread.pop() else {
                return Ok(false);
            };
            if reader.left() == 0 {
                continue;
            }
            if reader.left() <= budget.leaf as u64 && fill(leaf, &mut reader.clone(), budget.leaf)?
            {
                leaf.sort(depth);
                return Ok(true);
            }
            let arena = self.workspace.arena.clone();
            let _turn = arena.turn_for_long_rows();
            let longest = if needs_whole_keys { usize::MAX } else { depth + budget.leaf / 64 };
            match self.survey(reader.clone(), longest, leaf)? {
                Some(sample) => self.split(reader, sample, leaf)?,
                None => self.streaming = Some(reader),
            }
            leaf.reset(budget.leaf);
        }
    }
}

//! One worker's records in key order, in memory or in a mapped spill file.
//!
//! ```text
//! group   key  value  value ...  END_OF_GROUP        each key and value follows its length, a u32
//! ```
//!
//! Differential's cursors lend keys and values for as long as their batch lives. So spilled records
//! cannot pass through a buffer that is used again, and their file is mapped.

use std::io::{BufWriter, Write};
use std::ops::Range;
use std::rc::Rc;

use differential_dataflow::trace::implementations::spine_fueled::{Merger, SpineBatch};
use memmap2::{Mmap, UncheckedAdvice};
use timely::progress::frontier::AntichainRef;

use crate::Result;
use crate::dataflow::{Epoch, WorkerContext};
use crate::shuffle::{Cursor, OwnRange, SortBuffer, SortedRange, Store};

/// It stands in place of a value's length.
pub(super) const END_OF_GROUP: [u8; 4] = u32::MAX.to_le_bytes();

/// The index has a group for about this many bytes, unless that would make it large.
const INDEX_SPACING: usize = 256;

/// Appends `bytes` behind their length.
#[inline(always)]
pub(super) fn push_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
    crate::copy::append(out, bytes);
}

/// Where the bytes lie that were [pushed](push_bytes) at `at` in `all`. It moves `at` past them.
#[inline(always)]
pub(super) fn take_bytes(all: &[u8], at: &mut usize) -> Range<usize> {
    let start = *at + size_of::<u32>();
    *at = start + u32::from_le_bytes(all[*at..start].try_into().unwrap()) as usize;
    start..*at
}

/// bykey's batch for differential dataflow's traces. It is `Navigable` by a [`TraceCursor`](super::TraceCursor).
#[derive(Clone)]
pub struct TraceBatch(Rc<SortedGroups>);

struct SortedGroups {
    epoch: Epoch,
    bytes: GroupBytes,
    /// Where some of the groups start, ascending.
    index: Vec<usize>,
    records: usize,
}

enum GroupBytes {
    Memory(Vec<u8>),
    Spilled(Mmap),
}

impl TraceBatch {
    /// The records of `store`, whose `ranges` are in key order.
    pub(super) fn sort(
        context: &WorkerContext,
        epoch: Epoch,
        store: &Rc<Store>,
        ranges: &[OwnRange],
    ) -> Result<Self> {
        let (workspace, budget) = (&context.workspace, context.process.budget);
        let size = (0..ranges.len()).map(|range| store.size(range)).sum::<u64>() as usize;
        // A batch cannot be spilled later, so it stays in memory only if all workers' batches fit well.
        let fits = size == 0 || !workspace.arena.should_spill_with(4 * size * budget.workers);
        let mut file = (!fits).then(|| workspace.spill_file().map(BufWriter::new)).transpose()?;
        let spacing = INDEX_SPACING.max(size / (budget.sort_buffer / size_of::<usize>()));
        let (mut bytes, mut index, mut records) = (Vec::new(), Vec::<usize>::new(), 0);
        let (mut sort_buffer, mut written) = (SortBuffer::default(), 0);
        let mut spill = |bytes: &mut Vec<u8>, least: usize| -> Result<usize> {
            let Some(file) = file.as_mut().filter(|_| bytes.len() >= least) else { return Ok(0) };
            workspace.on_disk(file.write_all(bytes).and_then(|()| file.flush()))?;
            Ok(bytes.drain(..).len())
        };
        for (number, range) in ranges.iter().enumerate() {
            let mut sorted = SortedRange::new(store, number, range.depth);
            Cursor::new(&mut sorted, &mut sort_buffer).for_each_group(|group| {
                let start = written + bytes.len();
                if index.last().is_none_or(|last| start - last >= spacing) {
                    index.push(start);
                }
                push_bytes(group.key(), &mut bytes);
                while let Some(record) = group.next_record()? {
                    push_bytes(record.value(), &mut bytes);
                    written += spill(&mut bytes, budget.chunk)?;
                    records += 1;
                }
                bytes.extend_from_slice(&END_OF_GROUP);
                Ok(())
            })?;
        }
        written += spill(&mut bytes, 0)?;
        workspace.spilled.set(workspace.spilled.get() + written as u64);
        let bytes = match file {
            // SAFETY: the file has no name and its only handle is closed here, so nothing can change it.
            Some(file) => {
                GroupBytes::Spilled(workspace.on_disk(unsafe { Mmap::map(file.get_ref()) })?)
            }
            None => {
                context.process_context.reserve(bytes.len());
                GroupBytes::Memory(bytes)
            }
        };
        Ok(Self(Rc::new(SortedGroups { epoch, bytes, index, records })))
    }

    pub(super) fn epoch(&self) -> &Epoch {
        &self.0.epoch
    }

    #[inline(always)]
    pub(super) fn bytes(&self) -> &[u8] {
        match &self.0.bytes {
            GroupBytes::Memory(bytes) => bytes,
            GroupBytes::Spilled(map) => map,
        }
    }

    /// The starts of some groups, ascending.
    pub(super) fn index(&self) -> &[usize] {
        &self.0.index
    }

    /// Takes the pages that have been read of a spilled batch out of the process's resident memory.
    #[cold]
    pub(super) fn release_pages(&self) {
        if let GroupBytes::Spilled(map) = &self.0.bytes {
            // SAFETY: the mapping is shared and read-only, so a page that is touched again has the same bytes.
            _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }
}

impl SpineBatch for TraceBatch {
    type Time = Epoch;
    type Merger = SingleBatch;

    fn len(&self) -> usize {
        self.0.records
    }
}

/// The merger of a trace that never has two batches, since all rows of a graph have one epoch.
pub enum SingleBatch {}

impl Merger<TraceBatch> for SingleBatch {
    fn new(_: &TraceBatch, _: &TraceBatch, _since: AntichainRef<'_, Epoch>) -> Self {
        unreachable!("all rows of a graph have one epoch")
    }

    fn work(&mut self, _: &TraceBatch, _: &TraceBatch, _fuel: &mut isize) {
        match *self {}
    }

    fn done(self) -> Option<TraceBatch> {
        match self {}
    }
}

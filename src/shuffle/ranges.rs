//! The partitioner: which range a record is in, and which part and worker a range belongs to.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use timely::bytes::arc::Bytes;

use super::KeyLayout;
use super::classifier::Classifier;
use super::map_output::{MapOutput, RecordEntry};
use super::page::Scatter;
use super::record::Padded;
use crate::batch::BATCH;
use crate::cpu::with_wide_vectors;
use crate::memory::Arena;
use crate::{Error, Result};

/// A caller's partitioner: from an encoded group key and the number of parts to a part.
type PartOf = Arc<dyn Fn(&[u8], usize) -> usize + Send + Sync>;

/// How groups are shared among an output's parts: Hadoop's `Partitioner`.
#[derive(Clone)]
pub enum Partition {
    /// The parts, read in order, are the whole result. Sampling balances them.
    Range,
    /// As `Range`, with the first key cell of the second part, the third and so on.
    Cuts(Vec<Vec<u8>>),
    /// Hadoop's `(Text.hashCode() & MAX_INT) % parts` of the grouping cells joined by tabs.
    Hash,
    /// See [`Partition::custom`].
    Custom(PartOf),
}

impl Partition {
    /// Asks `part_of(group_key, parts)` for each record's part. [`KeyLayout`] reads the key.
    pub fn custom(part_of: impl Fn(&[u8], usize) -> usize + Send + Sync + 'static) -> Self {
        Self::Custom(Arc::new(part_of))
    }

    /// The encoded keys at which the caller has cut `parts` parts.
    pub(crate) fn given_cuts(&self, layout: &KeyLayout, parts: usize) -> Result<Vec<Vec<u8>>> {
        let Self::Cuts(cells) = self else { return Ok(Vec::new()) };
        let refuse = |why: String| Error::Usage(format!("--cuts: {why}"));
        if cells.len() + 1 != parts {
            return Err(refuse(format!(
                "these cuts make {} parts, not {parts}; give one cut fewer than there are parts",
                cells.len() + 1
            )));
        }
        let cuts = cells.iter().map(|cell| layout.encode_first(cell));
        let cuts = cuts.collect::<Result<Vec<_>, _>>().map_err(refuse)?;
        if !cuts.is_sorted_by(|a, b| a < b) {
            return Err(refuse("give distinct keys, in the order of the output".into()));
        }
        Ok(cuts)
    }

    /// Whether a part is a run of the one order of all keys.
    pub(crate) fn is_ordered(&self) -> bool {
        matches!(self, Self::Range | Self::Cuts(_))
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Range => "sampled range",
            Self::Cuts(_) => "given range",
            Self::Hash => "hash",
            Self::Custom(_) => "custom",
        })
    }
}

/// The keys at which ranges begin. All workers use the same.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Cuts {
    /// Ascending. Range `i + 1` begins at `keys[i]`.
    pub keys: Vec<Vec<u8>>,
    /// Under an ordered partitioner, the first range of each part after the first. Under any other,
    /// every part has all of the ranges.
    pub part_starts: Vec<usize>,
}

/// The parts, processes and workers among which ranges are shared.
#[derive(Clone, Copy)]
pub(crate) struct Placement {
    pub parts: usize,
    pub processes: usize,
    /// In each process.
    pub workers: usize,
    /// Whether parts should be written side by side even if that leaves workers idle.
    pub whole_parts: bool,
}

impl Placement {
    /// The worker for `range`, which is in `part`.
    ///
    /// Ranges are assigned round-robin, so that all workers are at the front of the output. Where parts
    /// share out evenly, each stays with the process, or the worker, that writes it.
    fn worker(self, part: usize, range: usize) -> usize {
        let Self { parts, processes, workers, whole_parts } = self;
        let shares_evenly = |among: usize| parts % among == 0 || parts >= 8 * among;
        let first_of_process = part % processes * workers;
        if shares_evenly(processes * workers) || (whole_parts && parts > 1) {
            first_of_process + part / processes % workers
        } else if shares_evenly(processes) {
            first_of_process + range % workers
        } else {
            range % (processes * workers)
        }
    }
}

/// The depth of a range that can hold only one key.
pub(super) const ONE_KEY: usize = usize::MAX;

/// One of the ranges that a worker owns.
#[derive(Clone, Copy)]
pub(crate) struct OwnRange {
    /// Its place among all ranges of all parts.
    pub number: usize,
    pub part: usize,
    pub opens_part: bool,
    pub closes_part: bool,
    /// How many bytes all of its keys share.
    pub depth: usize,
}

/// The partitioner of one exchange: it assigns records to ranges, and ranges to workers.
pub(crate) struct Ranges {
    layout: KeyLayout,
    partition: Partition,
    parts: usize,
    classifier: Classifier,
    /// How many ranges a part has, where the part is computed; else 0.
    stride: usize,
    /// For each range, its place when they are listed worker by worker.
    slots: Vec<u32>,
    /// Each worker's ranges, in output order.
    owned: Vec<Vec<OwnRange>>,
}

impl Ranges {
    pub fn new(cuts: &Cuts, layout: KeyLayout, partition: Partition, placement: Placement) -> Self {
        let (parts, spans) = (placement.parts, cuts.keys.len() + 1);
        let stride = if partition.is_ordered() || parts == 1 { 0 } else { spans };
        let count = spans.max(stride * parts);
        let part_of = |range: usize| match stride {
            0 => cuts.part_starts.partition_point(|&start| start <= range),
            _ => range / stride,
        };
        let mut owned = vec![Vec::new(); placement.processes * placement.workers];
        for number in 0..count {
            let part = part_of(number);
            owned[placement.worker(part, number)].push(OwnRange {
                number,
                part,
                opens_part: number == 0 || part_of(number - 1) != part,
                closes_part: number + 1 == count || part_of(number + 1) != part,
                depth: match cuts.depth(number % spans) {
                    // The cuts are of group keys, and a group's records may differ past that.
                    ONE_KEY if layout.goes_past_group() => cuts.keys[number % spans - 1].len(),
                    depth => depth,
                },
            });
        }
        let mut slots = vec![0; count];
        owned.iter().flatten().zip(0..).for_each(|(range, slot)| slots[range.number] = slot);
        Self {
            layout,
            partition,
            parts,
            classifier: Classifier::new(&cuts.keys),
            stride,
            slots,
            owned,
        }
    }

    /// The ranges of `worker`, in output order.
    pub fn of(&self, worker: usize) -> &[OwnRange] {
        &self.owned[worker]
    }

    /// Makes one page of a padded map output for each worker, and gives `send` the worker, the page and
    /// its number of records.
    pub fn partition(
        &self,
        map_output: &mut MapOutput,
        scatter: &mut Scatter,
        arena: &Arena,
        mut send: impl FnMut(usize, Bytes, usize),
    ) -> Result<()> {
        if self.stride > 0 {
            self.assign_parts(map_output)?;
        }
        let (slots, stride) = (&self.slots[..], self.stride);
        let slot = move |part: u32, span: u32| slots[part as usize * stride + span as usize];
        assign_slots(map_output, &self.classifier, RecordEntry::group, slot);
        scatter.order(&map_output.records, self.slots.len());
        let (long, mut first, mut last) = (long_record(map_output, arena), 0, None);
        for (worker, ranges) in self.owned.iter().enumerate() {
            let slots = first..first + ranges.len();
            first = slots.end;
            if long.is_some_and(|long| slots.contains(&(long.part as usize))) {
                last = Some((worker, slots));
                continue;
            }
            let (page, records) = scatter.page(map_output, slots, arena);
            send(worker, page, records);
        }
        if let Some((long, (worker, slots))) = long.zip(last) {
            let (page, records) =
                scatter.page_around(long, std::mem::take(&mut map_output.bytes), slots);
            send(worker, page, records);
        }
        Ok(())
    }

    fn assign_parts(&self, map_output: &mut MapOutput) -> Result<()> {
        let mut scratch = Vec::new();
        for entry in &mut map_output.records {
            let group = entry.group(&map_output.bytes).bytes();
            let part = match &self.partition {
                Partition::Custom(part_of) => part_of(group, self.parts),
                _ => self.layout.hash(group, &mut scratch).part(self.parts),
            };
            if part >= self.parts {
                return Err(Error::custom(format!(
                    "the partitioner chose part {part} of {}",
                    self.parts
                )));
            }
            entry.part = part as u32;
        }
        Ok(())
    }
}

/// The longest record of `map_output`, if it is so long that `arena` has no room for a copy.
fn long_record(map_output: &MapOutput, arena: &Arena) -> Option<RecordEntry> {
    let is_short = arena.make_way_for(map_output.bytes.len()) && arena.is_short();
    is_short.then(|| map_output.records.iter().copied().max_by_key(|entry| entry.size))?
}

impl Cuts {
    /// How many bytes the keys of range `span` share.
    pub(super) fn depth(&self, span: usize) -> usize {
        match (self.keys.get(span.wrapping_sub(1)), self.keys.get(span)) {
            (Some(low), Some(high)) if high.strip_suffix(&[0]) == Some(low) => ONE_KEY,
            (Some(low), Some(high)) => super::record::shared_prefix(low, high),
            _ => 0,
        }
    }
}

/// Replaces each record's `part` by `slot(part, range)`, where the range is that of its `key`.
#[inline(always)]
pub(super) fn assign_slots(
    map_output: &mut MapOutput,
    classifier: &Classifier,
    key: impl Fn(RecordEntry, &[u8]) -> Padded<'_>,
    slot: impl Fn(u32, u32) -> u32,
) {
    let (bytes, records) = (&map_output.bytes[..], &mut map_output.records[..]);
    with_wide_vectors(
        #[inline(always)]
        move || {
            for batch in records.chunks_mut(BATCH) {
                let ranges = classifier.count(batch.len(), |at| key(batch[at], bytes));
                for (entry, range) in batch.iter_mut().zip(ranges) {
                    entry.part = slot(entry.part, range);
                }
            }
        },
    );
}

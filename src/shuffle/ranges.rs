//! The partitioner: which range a record is in, and which part and worker a range belongs to.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use timely::bytes::arc::Bytes;

use super::KeyLayout;
use super::classifier::Classifier;
use super::hot_keys::{COPIED, HotKey};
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
    /// The keys whose ranges are cut again, in order.
    pub hot_keys: Vec<HotKey>,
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

/// Added to the number of a hot span, it is the slot of a record that is to be copied.
const FOR_COPIES: u32 = 1 << 31;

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
    /// For a piece of a hot key, the range of the store that has the records which come before each piece.
    pub copies: Option<usize>,
}

/// The partitioner of one exchange: it assigns records to ranges, and ranges to workers.
pub(crate) struct Ranges {
    layout: KeyLayout,
    partition: Partition,
    parts: usize,
    classifier: Classifier,
    /// How many ranges a part has, where the part is computed; else 0.
    stride: usize,
    /// For each span of each part, the *slot* of its first range: its place when the ranges of all stores
    /// are listed worker by worker.
    slots: Vec<u32>,
    hot_spans: Vec<HotSpan>,
    /// By worker.
    shares: Vec<Share>,
}

/// A hot key in one part.
struct HotSpan {
    key: HotKey,
    /// Its place in [`Ranges::slots`].
    place: usize,
    /// The slot of each piece.
    slots: Vec<u32>,
}

/// What one worker's store holds.
#[derive(Clone, Default)]
struct Share {
    /// In output order.
    ranges: Vec<OwnRange>,
    /// The hot spans of which it has pieces, ascending. A range for the copied records of each follows its own.
    hot_spans: Vec<usize>,
}

impl Share {
    fn len(&self) -> usize {
        self.ranges.len() + self.hot_spans.len()
    }

    /// The range of the store that has the copied records of `hot_span`.
    fn copies_of(&self, hot_span: usize) -> Option<usize> {
        Some(self.ranges.len() + self.hot_spans.binary_search(&hot_span).ok()?)
    }
}

impl Ranges {
    pub fn new(cuts: &Cuts, layout: KeyLayout, partition: Partition, placement: Placement) -> Self {
        let (parts, spans) = (placement.parts, cuts.keys.len() + 1);
        let stride = if partition.is_ordered() || parts == 1 { 0 } else { spans };
        let count = spans.max(stride * parts);
        let part_of = |place: usize| match stride {
            0 => cuts.part_starts.partition_point(|&start| start <= place),
            _ => place / stride,
        };
        let mut shares = vec![Share::default(); placement.processes * placement.workers];
        // For each place, the numbers of its ranges.
        let (mut numbers, mut hot_spans) = (Vec::<Range<usize>>::new(), Vec::new());
        for place in 0..count {
            let (part, span) = (part_of(place), place % spans);
            let hot = cuts.hot_keys.binary_search_by_key(&span, |key| key.span);
            let hot = hot.ok().map(|at| &cuts.hot_keys[at]);
            let first = numbers.last().map_or(0, |earlier| earlier.end);
            let last = first + hot.map_or(0, |key| key.starts.len());
            for number in first..=last {
                let share = &mut shares[placement.worker(part, number)];
                share.ranges.push(OwnRange {
                    number,
                    part,
                    opens_part: number == first && (place == 0 || part_of(place - 1) != part),
                    closes_part: number == last
                        && (place + 1 == count || part_of(place + 1) != part),
                    depth: match cuts.depth(span) {
                        // The cuts are of group keys, and a group's records may differ past that.
                        ONE_KEY if layout.goes_past_group() => cuts.keys[span - 1].len(),
                        depth => depth,
                    },
                    copies: hot.map(|_| hot_spans.len()),
                });
                share.hot_spans.extend(hot.map(|_| hot_spans.len()));
            }
            numbers.push(first..last + 1);
            hot_spans.extend(hot.map(|key| HotSpan { key: key.clone(), place, slots: Vec::new() }));
        }
        let (mut slots, mut first) = (vec![0; numbers[count - 1].end], 0);
        for share in &mut shares {
            share.hot_spans.dedup();
            for at in 0..share.ranges.len() {
                let OwnRange { number, copies: hot_span, .. } = share.ranges[at];
                share.ranges[at].copies = hot_span.and_then(|hot_span| share.copies_of(hot_span));
                slots[number] = (first + at) as u32;
            }
            first += share.len();
        }
        hot_spans.iter_mut().for_each(|hot| hot.slots = slots[numbers[hot.place].clone()].into());
        Self {
            layout,
            partition,
            parts,
            classifier: Classifier::new(&cuts.keys),
            stride,
            slots: numbers.iter().map(|numbers| slots[numbers.start]).collect(),
            hot_spans,
            shares,
        }
    }

    /// The ranges of `worker`, in output order.
    pub fn of(&self, worker: usize) -> &[OwnRange] {
        &self.shares[worker].ranges
    }

    /// Finds the range of each record of a padded map output, whose `position` chooses among a hot key's
    /// pieces. If that is [`COPIED`], the records of hot keys are taken out and returned.
    pub fn assign(&self, map_output: &mut MapOutput, position: u64) -> Result<Vec<RecordEntry>> {
        if self.stride > 0 {
            self.assign_parts(map_output)?;
        }
        let (mut slots, stride) = (Cow::from(&self.slots), self.stride);
        for (hot, nth) in self.hot_spans.iter().zip(0..) {
            slots.to_mut()[hot.place] = match position {
                COPIED => FOR_COPIES + nth,
                _ => hot.slots[hot.key.piece(position)],
            };
        }
        let slots = &slots[..];
        let slot = move |part: u32, span: u32| slots[part as usize * stride + span as usize];
        assign_slots(map_output, &self.classifier, RecordEntry::group, slot);
        Ok(match position == COPIED && !self.hot_spans.is_empty() {
            true => map_output.records.extract_if(.., |entry| entry.part >= FOR_COPIES).collect(),
            false => Vec::new(),
        })
    }

    /// A page of those `copied` records of `map_output` that `worker` needs, and their number.
    pub fn copy(
        &self,
        (map_output, copied): (&MapOutput, &[RecordEntry]),
        worker: usize,
        scatter: &mut Scatter,
        arena: &Arena,
    ) -> Option<(Bytes, usize)> {
        let share = &self.shares[worker];
        let own = Vec::from_iter(copied.iter().filter_map(|&entry| {
            let part = share.copies_of((entry.part - FOR_COPIES) as usize)? as u32;
            Some(RecordEntry { part, ..entry })
        }));
        (!own.is_empty()).then(|| {
            scatter.order(&own, share.len());
            scatter.page(map_output, 0..share.len(), arena)
        })
    }

    /// Makes one page of an [assigned](Self::assign) map output for each worker, and gives `send` the
    /// worker, the page and its number of records.
    pub fn partition(
        &self,
        map_output: &mut MapOutput,
        scatter: &mut Scatter,
        arena: &Arena,
        mut send: impl FnMut(usize, Bytes, usize),
    ) {
        scatter.order(&map_output.records, self.shares.iter().map(Share::len).sum());
        let (long, mut first, mut last) = (long_record(map_output, arena), 0, None);
        for (worker, share) in self.shares.iter().enumerate() {
            let slots = first..first + share.len();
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
    /// The key of range `span`, if that can hold only one.
    pub(super) fn only_key(&self, span: usize) -> Option<&[u8]> {
        let low = self.keys.get(span.wrapping_sub(1)).map_or(&[][..], Vec::as_slice);
        self.keys.get(span)?.strip_suffix(&[0]).filter(|key| *key == low)
    }

    /// How many bytes the keys of range `span` share.
    pub(super) fn depth(&self, span: usize) -> usize {
        match (self.keys.get(span.wrapping_sub(1)), self.keys.get(span)) {
            (Some(_), _) if self.only_key(span).is_some() => ONE_KEY,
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

//! Finds each group that an epoch touches in all runs, and copies its records out in order.

use super::delta::{ChoosePasses, DeltaRun, Pass, PresentTags, ReduceGroups, Sign, Status};
use super::key_prefix::KeyPrefix;
use super::run::check_keys;
use super::run_reader::{RunPosition, RunReader};
use crate::shuffle::{Cursor, HeldKey, SortBuffer, SortedSource};
use crate::{Abort, Result};

/// Each pass of a group retracted to a queue of its own. In one queue, a reducer would take two passes for
/// one group.
const QUEUES: [Sign; 4] = [Sign::Removed, Sign::Removed, Sign::Added, Sign::Added];

/// Most groups have the same tags, so this many plans of passes are cached.
const PLANS: usize = 32;

/// Has `reduce` go through the `passes` of each group that has a record in an inserted or retracted
/// run.
pub(super) fn walk(
    runs: &[DeltaRun],
    passes: ChoosePasses<'_>,
    reduce: ReduceGroups<'_>,
) -> Result<()> {
    let Some(first) = runs.first() else { return Ok(()) };
    let workspace = &first.run.block_store.workspace;
    check_keys(runs.iter().map(|member| member.run.long_key), workspace.budget.row)?;
    let mut k_way_merge = KWayMerge::new(runs, workspace.budget.range / 4)?;
    let (mut sort_buffer, mut queues) =
        (SortBuffer::default(), <[Vec<u8>; QUEUES.len()]>::default());
    let mut flush = |sign, queue: &mut Vec<u8>, k_way_merge: &mut KWayMerge<'_>| {
        let mut queued = QueuedGroups { queue, k_way_merge, abort: &workspace.abort };
        reduce(sign, &mut Cursor::new(&mut queued, &mut sort_buffer))
    };
    let mut plans: [(PresentTags, Vec<(usize, Pass)>); PLANS] = Default::default();
    while let Some([retracted, inserted, stays]) = k_way_merge.next_groups()? {
        let (known, plan) = &mut plans[(retracted * 3 + inserted + stays * 7) as usize % PLANS];
        if (known[0] ^ retracted) | (known[1] ^ inserted) | (known[2] ^ stays) != 0 {
            *known = [retracted, inserted, stays];
            *plan = plan_for(*known, passes);
        }
        for &(nth, pass) in &*plan {
            k_way_merge.begin(pass, QUEUES[nth])?;
            k_way_merge.gather(&mut queues[nth])?;
            if queues[nth].len() >= k_way_merge.flush_at {
                flush(QUEUES[nth], &mut queues[nth], &mut k_way_merge)?;
            }
        }
    }
    let mut queues = QUEUES.into_iter().zip(&mut queues);
    queues.try_for_each(|(sign, queue)| flush(sign, queue, &mut k_way_merge))
}

/// The passes that see any record of a group, each with the index of its queue.
#[cold]
fn plan_for(present_tags: PresentTags, passes: ChoosePasses<'_>) -> Vec<(usize, Pass)> {
    let all = [Sign::Removed, Sign::Added].into_iter().flat_map(|sign| passes(present_tags, sign));
    let has_records = |&(nth, pass): &(usize, Pass)| {
        let changing = present_tags[QUEUES[nth].status() as usize];
        (pass.staying & present_tags[Status::Stays as usize]) | (pass.changing & changing) != 0
    };
    all.enumerate().filter(has_records).collect()
}

/// A run, as far as it has been read.
struct MergeInput<'r> {
    reader: RunReader<'r>,
    status: Status,
    /// Its tag's bit, in the place of its status.
    present_tags: PresentTags,
    /// Where the current groups start, if the run has them.
    start: RunPosition,
    /// How far seeks of its keys have been prefetched.
    prefetched: RunPosition,
}

/// The groups that are being gathered. That is one group and, if only one run has it, that run's
/// further groups up to the next key of any other run.
struct CurrentGroups {
    key: HeldKey,
    prefix: KeyPrefix,
    /// The further groups' prefixes are less than this.
    bound: KeyPrefix,
}

impl CurrentGroups {
    #[inline(always)]
    fn has(&self, reader: &RunReader<'_>) -> bool {
        let prefix = reader.prefix();
        if self.prefix.is_whole() {
            (prefix == self.prefix) | (prefix < self.bound)
        } else {
            prefix < self.bound || (prefix == self.prefix && reader.group().equals(self.key.get()))
        }
    }
}

struct KWayMerge<'r> {
    sources: Vec<MergeInput<'r>>,
    /// The runs that are inserted or retracted.
    changing: Vec<usize>,
    /// The runs that are so much larger than the change that seeks in them miss the cache.
    sparse: Vec<usize>,
    current: CurrentGroups,
    /// The runs that have the current groups, and those with records that the current pass has yet to
    /// take.
    holders: Vec<usize>,
    unread: Vec<usize>,
    /// How many bytes are reduced at a time.
    flush_at: usize,
}

impl<'r> KWayMerge<'r> {
    fn new(runs: &'r [DeltaRun], flush_at: usize) -> Result<Self> {
        let source = |&DeltaRun { ref run, tag, status }: &'r DeltaRun| {
            let (start, mut present_tags) = (RunPosition::default(), PresentTags::default());
            present_tags[status as usize] = 1 << tag;
            Ok(MergeInput {
                reader: RunReader::of_keys(run)?,
                status,
                present_tags,
                start,
                prefetched: start,
            })
        };
        let changing = (0..runs.len()).filter(|&at| runs[at].status != Status::Stays);
        let bytes: u64 = changing.clone().map(|at| runs[at].run.bytes()).sum();
        Ok(Self {
            sources: runs.iter().map(source).collect::<Result<_>>()?,
            changing: changing.collect(),
            sparse: (0..runs.len()).filter(|&at| runs[at].run.bytes() > 16 * bytes).collect(),
            current: CurrentGroups {
                key: HeldKey::new(),
                prefix: KeyPrefix::LEAST,
                bound: KeyPrefix::LEAST,
            },
            holders: Vec::new(),
            unread: Vec::new(),
            flush_at: flush_at.max(1),
        })
    }

    /// Moves to the next groups, and returns the tags that each of them has.
    #[inline(always)]
    fn next_groups(&mut self) -> Result<Option<PresentTags>> {
        for &at in &self.holders {
            let MergeInput { reader, status, .. } = &mut self.sources[at];
            while *status != Status::Stays && self.current.has(reader) {
                reader.step()?;
            }
        }
        self.holders.clear();
        let Some(least) = self.least() else { return Ok(None) };
        if !self.sparse.is_empty() {
            self.prefetch();
        }
        let Self { sources, current, holders, .. } = self;
        current.key.set(sources[least].reader.group());
        (current.prefix, current.bound) = (sources[least].reader.prefix(), KeyPrefix::LEAST);

        let (mut present_tags, mut bound) = (PresentTags::default(), KeyPrefix::END);
        for (at, source) in sources.iter_mut().enumerate() {
            if source.status == Status::Stays && source.reader.prefix() <= current.prefix {
                source.reader.seek(current.key.get())?;
            }
            if current.has(&source.reader) {
                holders.push(at);
                source.start = source.reader.position();
                present_tags = std::array::from_fn(|status| {
                    present_tags[status] | source.present_tags[status]
                });
            } else {
                bound = bound.min(source.reader.prefix());
            }
        }
        if holders.len() == 1 {
            current.bound = bound;
        }
        Ok(Some(present_tags))
    }

    /// Of the inserted and retracted runs, one with the least group, unless all have ended.
    #[inline(always)]
    fn least(&self) -> Option<usize> {
        let (mut least, mut prefix) = (0, KeyPrefix::END);
        for &at in &self.changing {
            let reader = &self.sources[at].reader;
            let mut is_less = reader.prefix() < prefix;
            if !reader.prefix().is_whole() && reader.prefix() == prefix && prefix != KeyPrefix::END
            {
                is_less = reader.group().precedes(self.sources[least].reader.group());
            }
            (least, prefix) = if is_less { (at, reader.prefix()) } else { (least, prefix) };
        }
        (prefix != KeyPrefix::END).then_some(least)
    }

    fn prefetch(&mut self) {
        for &at in &self.changing {
            let MergeInput { reader, prefetched, .. } = &self.sources[at];
            if reader.prefix() != KeyPrefix::END && reader.position() >= *prefetched {
                let (keys, end) = reader.keys_ahead();
                self.sparse.iter().for_each(|&large| self.sources[large].reader.prefetch(&keys));
                self.sources[at].prefetched = end;
            }
        }
    }

    #[inline(always)]
    fn begin(&mut self, pass: Pass, sign: Sign) -> Result<()> {
        for &at in &self.holders {
            let MergeInput { reader, present_tags, start, .. } = &mut self.sources[at];
            let staying = pass.staying & present_tags[Status::Stays as usize];
            if staying | (pass.changing & present_tags[sign.status() as usize]) != 0 {
                reader.go_to(*start)?;
                self.unread.push(at);
            }
        }
        Ok(())
    }

    /// Appends the pass's next records, until it has no more or `queue` has flush_at.
    #[inline(always)]
    fn gather(&mut self, queue: &mut Vec<u8>) -> Result<()> {
        let Self { sources, unread, current, flush_at, .. } = self;
        while !unread.is_empty() && queue.len() < *flush_at {
            let (mut nth, mut record) = (0, sources[unread[0]].reader.record());
            // Without a secondary sort, runs simply follow one another.
            if record.padded_key().len() > record.padded_group().len() {
                for (other, &at) in unread.iter().enumerate().skip(1) {
                    let rival = sources[at].reader.record();
                    if rival.padded_key().precedes(record.padded_key()) {
                        (nth, record) = (other, rival);
                    }
                }
            }
            sources[unread[nth]].reader.append(record, queue)?;
            let reader = &mut sources[unread[nth]].reader;
            reader.step()?;
            if !current.has(reader) {
                // The list is so short that swaps are faster than a call of `memmove`.
                (nth + 1..unread.len()).for_each(|later| unread.swap(later - 1, later));
                unread.pop();
            }
        }
        Ok(())
    }
}

/// The queued groups, and then the rest of the current pass, which may be of any size.
struct QueuedGroups<'q, 'r> {
    queue: &'q mut Vec<u8>,
    k_way_merge: &'q mut KWayMerge<'r>,
    abort: &'q Abort,
}

impl SortedSource for QueuedGroups<'_, '_> {
    fn next(&mut self, sort_buffer: &mut SortBuffer) -> Result<bool> {
        self.abort.check()?;
        self.k_way_merge.gather(self.queue)?;
        sort_buffer.take_sorted(self.queue, 4 * self.k_way_merge.flush_at)
    }
}

//! Finds each group that an epoch touches in all runs, and copies its records out in order.

use super::delta::{Part, Pass, Passes, Presence, Reduce, Sign, Status};
use super::key::Brief;
use super::reader::{Position, Reader};
use super::run::check_keys;
use crate::shuffle::{Cursor, HeldKey, SortBuffer, SortedSource};
use crate::{Abort, Result};

/// Each pass of a group goes to a queue of its own, or a reducer would take two for one.
const QUEUES: [Sign; 4] = [Sign::Removed, Sign::Removed, Sign::Added, Sign::Added];

/// Few groups differ in their presence, so the plans for this many are kept.
const PLANS: usize = 32;

/// Has `reduce` go through the `passes` of each group that is in a run that goes or comes.
pub(super) fn walk(parts: &[Part], passes: Passes<'_>, reduce: Reduce<'_>) -> Result<()> {
    let Some(first) = parts.first() else { return Ok(()) };
    let workspace = &first.run.block_store.workspace;
    check_keys(parts.iter().map(|part| part.run.long_key), workspace.budget.row)?;
    let mut k_way_merge = KWayMerge::new(parts, workspace.budget.range / 4)?;
    let (mut sort_buffer, mut queues) =
        (SortBuffer::default(), <[Vec<u8>; QUEUES.len()]>::default());
    let mut flush = |sign, queue: &mut Vec<u8>, k_way_merge: &mut KWayMerge<'_>| {
        let mut queued = Queued { queue, k_way_merge, abort: &workspace.abort };
        reduce(sign, &mut Cursor::new(&mut queued, &mut sort_buffer))
    };
    let mut plans: [(Presence, Vec<(usize, Pass)>); PLANS] = Default::default();
    while let Some([goes, comes, stays]) = k_way_merge.next_groups()? {
        let (known, plan) = &mut plans[(goes * 3 + comes + stays * 7) as usize % PLANS];
        if (known[0] ^ goes) | (known[1] ^ comes) | (known[2] ^ stays) != 0 {
            *known = [goes, comes, stays];
            *plan = plan_for(*known, passes);
        }
        for &(nth, pass) in &*plan {
            k_way_merge.begin(pass, QUEUES[nth])?;
            k_way_merge.gather(&mut queues[nth])?;
            if queues[nth].len() >= k_way_merge.enough {
                flush(QUEUES[nth], &mut queues[nth], &mut k_way_merge)?;
            }
        }
    }
    let mut queues = QUEUES.into_iter().zip(&mut queues);
    queues.try_for_each(|(sign, queue)| flush(sign, queue, &mut k_way_merge))
}

/// The passes that have any record of a group, each behind its queue.
#[cold]
fn plan_for(presence: Presence, passes: Passes<'_>) -> Vec<(usize, Pass)> {
    let all = [Sign::Removed, Sign::Added].into_iter().flat_map(|sign| passes(presence, sign));
    let has_records = |&(nth, pass): &(usize, Pass)| {
        let changing = presence[QUEUES[nth].status() as usize];
        (pass.staying & presence[Status::Stays as usize]) | (pass.changing & changing) != 0
    };
    all.enumerate().filter(has_records).collect()
}

/// A run, as far as it has been read.
struct Source<'r> {
    reader: Reader<'r>,
    status: Status,
    /// Its tag's bit, in the place of its status.
    presence: Presence,
    /// Where the groups in hand start, if it has them.
    start: Position,
    /// How far seeks of its keys have been prefetched.
    prefetched: Position,
}

/// One group and, if only one run has that, all later ones that come before any other run's.
struct InHand {
    key: HeldKey,
    brief: Brief,
    /// The later groups' briefs are less.
    bound: Brief,
}

impl InHand {
    #[inline(always)]
    fn has(&self, reader: &Reader<'_>) -> bool {
        let brief = reader.brief();
        if self.brief.is_whole() {
            (brief == self.brief) | (brief < self.bound)
        } else {
            brief < self.bound || (brief == self.brief && reader.group().equals(self.key.get()))
        }
    }
}

struct KWayMerge<'r> {
    sources: Vec<Source<'r>>,
    /// The runs that come or go.
    changing: Vec<usize>,
    /// The runs that stay and are so much larger that seeks in them jump.
    sparse: Vec<usize>,
    in_hand: InHand,
    /// The runs that have the groups in hand, and those with records that the pass has yet to take.
    holders: Vec<usize>,
    unread: Vec<usize>,
    /// How many bytes are reduced at a time.
    enough: usize,
}

impl<'r> KWayMerge<'r> {
    fn new(parts: &'r [Part], enough: usize) -> Result<Self> {
        let source = |&Part { ref run, tag, status }: &'r Part| {
            let (start, mut presence) = (Position::default(), Presence::default());
            presence[status as usize] = 1 << tag;
            Ok(Source { reader: Reader::of_keys(run)?, status, presence, start, prefetched: start })
        };
        let changing = (0..parts.len()).filter(|&at| parts[at].status != Status::Stays);
        let bytes: u64 = changing.clone().map(|at| parts[at].run.bytes()).sum();
        Ok(Self {
            sources: parts.iter().map(source).collect::<Result<_>>()?,
            changing: changing.collect(),
            sparse: (0..parts.len()).filter(|&at| parts[at].run.bytes() > 16 * bytes).collect(),
            in_hand: InHand { key: HeldKey::new(), brief: Brief::LEAST, bound: Brief::LEAST },
            holders: Vec::new(),
            unread: Vec::new(),
            enough: enough.max(1),
        })
    }

    /// Takes the next groups in hand, all of which have the presence that it returns.
    #[inline(always)]
    fn next_groups(&mut self) -> Result<Option<Presence>> {
        for &at in &self.holders {
            let Source { reader, status, .. } = &mut self.sources[at];
            while *status != Status::Stays && self.in_hand.has(reader) {
                reader.step()?;
            }
        }
        self.holders.clear();
        let Some(least) = self.least() else { return Ok(None) };
        if !self.sparse.is_empty() {
            self.prefetch();
        }
        let Self { sources, in_hand, holders, .. } = self;
        in_hand.key.set(sources[least].reader.group());
        (in_hand.brief, in_hand.bound) = (sources[least].reader.brief(), Brief::LEAST);

        let (mut presence, mut bound) = (Presence::default(), Brief::END);
        for (at, source) in sources.iter_mut().enumerate() {
            if source.status == Status::Stays && source.reader.brief() <= in_hand.brief {
                source.reader.seek(in_hand.key.get())?;
            }
            if in_hand.has(&source.reader) {
                holders.push(at);
                source.start = source.reader.position();
                presence = std::array::from_fn(|status| presence[status] | source.presence[status]);
            } else {
                bound = bound.min(source.reader.brief());
            }
        }
        if holders.len() == 1 {
            in_hand.bound = bound;
        }
        Ok(Some(presence))
    }

    /// Of the runs that come or go, one with the least group, unless all have ended.
    #[inline(always)]
    fn least(&self) -> Option<usize> {
        let (mut least, mut brief) = (0, Brief::END);
        for &at in &self.changing {
            let reader = &self.sources[at].reader;
            let mut is_less = reader.brief() < brief;
            if !reader.brief().is_whole() && reader.brief() == brief && brief != Brief::END {
                is_less = reader.group().precedes(self.sources[least].reader.group());
            }
            (least, brief) = if is_less { (at, reader.brief()) } else { (least, brief) };
        }
        (brief != Brief::END).then_some(least)
    }

    fn prefetch(&mut self) {
        for &at in &self.changing {
            let Source { reader, prefetched, .. } = &self.sources[at];
            if reader.brief() != Brief::END && reader.position() >= *prefetched {
                let (keys, end) = reader.keys_ahead();
                self.sparse.iter().for_each(|&large| self.sources[large].reader.prefetch(&keys));
                self.sources[at].prefetched = end;
            }
        }
    }

    #[inline(always)]
    fn begin(&mut self, pass: Pass, sign: Sign) -> Result<()> {
        for &at in &self.holders {
            let Source { reader, presence, start, .. } = &mut self.sources[at];
            let staying = pass.staying & presence[Status::Stays as usize];
            if staying | (pass.changing & presence[sign.status() as usize]) != 0 {
                reader.go_to(*start)?;
                self.unread.push(at);
            }
        }
        Ok(())
    }

    /// Appends the pass's next records, until it has no more or `queue` has enough.
    #[inline(always)]
    fn gather(&mut self, queue: &mut Vec<u8>) -> Result<()> {
        let Self { sources, unread, in_hand, enough, .. } = self;
        while !unread.is_empty() && queue.len() < *enough {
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
            if !in_hand.has(reader) {
                // A shift by hand, as few are too short to pay for a call.
                (nth + 1..unread.len()).for_each(|later| unread.swap(later - 1, later));
                unread.pop();
            }
        }
        Ok(())
    }
}

/// The queued groups, and then the rest of the pass in hand, which may be of any size.
struct Queued<'q, 'r> {
    queue: &'q mut Vec<u8>,
    k_way_merge: &'q mut KWayMerge<'r>,
    abort: &'q Abort,
}

impl SortedSource for Queued<'_, '_> {
    fn next(&mut self, sort_buffer: &mut SortBuffer) -> Result<bool> {
        self.abort.check()?;
        let kept = 4 * self.k_way_merge.enough;
        self.k_way_merge.gather(self.queue)?;
        sort_buffer.reset(kept);
        let mut rest = &self.queue[..];
        sort_buffer.fill(usize::MAX, rest.len() as u64, |bytes| {
            bytes.copy_from_slice(rest.split_off(..bytes.len()).expect("it asks for what is left"));
            Ok(())
        })?;
        self.queue.clear();
        self.queue.shrink_to(kept);
        Ok(sort_buffer.len() > 0)
    }
}

//! Shows a reducer each group that an epoch touches, as it was and as it is.

use std::rc::Rc;

use super::super::cursor::{Cursor, Leaves};
use super::super::leaf::Leaf;
use super::super::record::{PADDING, Padded};
use super::reader::{Position, Reader};
use super::run::Run;
use crate::Result;

/// What an epoch does to a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Goes,
    Comes,
    Stays,
}

/// Whether rows leave the result or enter it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sign {
    Removed,
    Added,
}

/// A run, and its part in a [`Revision`].
#[derive(Clone)]
pub(crate) struct Part {
    pub run: Rc<Run>,
    pub tag: usize,
    pub status: Status,
}

/// The runs before and after an epoch, in the order in which their equal keys are read.
#[derive(Clone, Default)]
pub(crate) struct Revision(pub Vec<Part>);

/// For each [`Status`], the tags that a group has records of, one bit each.
pub(crate) type Presence = [u64; 3];

/// The tags whose records a reducer is shown together: of those that stay, and of those that go or come.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pass {
    pub staying: u64,
    pub changing: u64,
}

/// Chooses a group's passes for a sign. They may leave out records whose rows both signs would have.
pub(crate) type Passes<'a> = &'a dyn Fn(Presence, Sign) -> [Pass; 2];

impl Pass {
    /// The whole group, which is right for any reducer.
    pub const WHOLE: [Self; 2] =
        [Self { staying: u64::MAX, changing: u64::MAX }, Self { staying: 0, changing: 0 }];
}

impl Sign {
    /// The status of the records that only this side of the change has.
    pub fn status(self) -> Status {
        if self == Self::Added { Status::Comes } else { Status::Goes }
    }
}

impl Revision {
    /// The revision in which all that is held after this one has `status`.
    pub fn whole(mut self, status: Status) -> Self {
        self.0.retain(|part| part.status != Status::Goes);
        self.0.iter_mut().for_each(|part| part.status = status);
        self
    }

    /// Shows `visit` some of the touched groups' keys, each with the bytes of records that it stands for.
    pub fn sample(&self, count: usize, mut visit: impl FnMut(&[u8], f64)) -> Result<()> {
        let mut changing = self.0.iter().filter(|part| part.status != Status::Stays);
        changing.try_for_each(|part| {
            part.run.sample(count, |record, bytes| visit(record.group_key(), bytes))
        })
    }

    /// Has `reduce` go through the touched groups, many at a call. A group may come in several calls,
    /// one for each of its passes.
    pub fn walk(
        &self,
        passes: Passes<'_>,
        reduce: &mut dyn FnMut(Sign, &mut Cursor<'_>) -> Result<()>,
    ) -> Result<()> {
        let Some(first) = self.0.first() else { return Ok(()) };
        let workspace = &first.run.shelf.workspace;
        let mut gatherer = Gatherer::new(&self.0, workspace.budget.range / 4)?;
        let (mut leaf, mut queues) = (Leaf::default(), <[Vec<u8>; QUEUES.len()]>::default());
        let mut flush = |sign, queue: &mut Vec<u8>, gatherer: &mut Gatherer<'_>| {
            workspace.abort.check()?;
            reduce(sign, &mut Cursor::new(&mut Queued { queue, gatherer }, &mut leaf))
        };
        // Few groups differ in their presence, so the plans for the last ones are kept.
        let mut plans: [(Presence, Vec<(usize, Pass)>); 32] = Default::default();
        while let Some(presence) = gatherer.next_group()? {
            let mixed = presence[0] * 3 + presence[1] + presence[2] * 7;
            let (known, plan) = &mut plans[mixed as usize % 32];
            if *known != presence {
                (*known, *plan) = (presence, plan_for(presence, passes));
            }
            for &(nth, pass) in &*plan {
                gatherer.begin(pass, QUEUES[nth])?;
                gatherer.gather(&mut queues[nth])?;
                if queues[nth].len() >= gatherer.enough {
                    flush(QUEUES[nth], &mut queues[nth], &mut gatherer)?;
                }
            }
        }
        for (sign, queue) in QUEUES.into_iter().zip(&mut queues) {
            flush(sign, queue, &mut gatherer)?;
        }
        Ok(())
    }
}

/// Each pass of a group goes to a queue of its own, or a reducer would take two for one.
const QUEUES: [Sign; 4] = [Sign::Removed, Sign::Removed, Sign::Added, Sign::Added];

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

/// Finds each touched group in all runs, and copies its records out in order.
struct Gatherer<'r> {
    parts: &'r [Part],
    readers: Vec<Reader<'r>>,
    /// The runs that come or go, and how far seeks of their keys have been prefetched.
    changing: Vec<(usize, Position)>,
    /// The runs that stay and are so much larger that seeks in them jump.
    sparse: Vec<usize>,
    /// The group in hand with padding, the runs that have it, and where it starts in each.
    key: Vec<u8>,
    holders: Vec<(usize, Position)>,
    /// The runs with records that the pass in hand has yet to take.
    unread: Vec<usize>,
    /// How many bytes are reduced at a time.
    enough: usize,
}

#[inline(always)]
fn unpadded(key: &[u8]) -> Padded<'_> {
    Padded::new(key, key.len() - PADDING)
}

impl<'r> Gatherer<'r> {
    fn new(parts: &'r [Part], enough: usize) -> Result<Self> {
        let readers = parts.iter().map(|part| Reader::new(&part.run, Position::default()));
        let changing = (0..parts.len()).filter(|&at| parts[at].status != Status::Stays);
        let bytes: u64 = changing.clone().map(|at| parts[at].run.bytes()).sum();
        Ok(Self {
            parts,
            readers: readers.collect::<Result<_>>()?,
            changing: changing.map(|at| (at, Position::default())).collect(),
            sparse: (0..parts.len()).filter(|&at| parts[at].run.bytes() > 16 * bytes).collect(),
            key: vec![0; PADDING],
            holders: Vec::new(),
            unread: Vec::new(),
            enough: enough.max(1),
        })
    }

    #[inline(always)]
    fn next_group(&mut self) -> Result<Option<Presence>> {
        let Self { parts, readers, changing, sparse, key, holders, .. } = self;
        for &(at, _) in &*holders {
            if parts[at].status != Status::Stays {
                readers[at].pass_group(unpadded(key))?;
            }
        }
        holders.clear();
        let mut least: Option<Padded<'_>> = None;
        for (at, prefetched) in changing {
            let Some(record) = readers[*at].record() else { continue };
            if least.is_none_or(|least| record.padded_group().precedes(least)) {
                least = Some(record.padded_group());
            }
            if !sparse.is_empty() && readers[*at].position() >= *prefetched {
                let keys;
                (keys, *prefetched) = readers[*at].keys_ahead();
                sparse.iter().for_each(|&large| readers[large].prefetch(&keys));
            }
        }
        let Some(least) = least else { return Ok(None) };
        key.clear();
        least.append_to(key);
        key.extend_from_slice(&[0; PADDING]);

        let (key, mut presence) = (unpadded(key), Presence::default());
        for (at, (part, reader)) in parts.iter().zip(readers).enumerate() {
            if part.status == Status::Stays {
                reader.seek(key)?;
            }
            if reader.record_of(key).is_some() {
                holders.push((at, reader.position()));
                presence[part.status as usize] |= 1 << part.tag;
            }
        }
        Ok(Some(presence))
    }

    #[inline(always)]
    fn begin(&mut self, pass: Pass, sign: Sign) -> Result<()> {
        for &(at, start) in &self.holders {
            let Part { tag, status, .. } = self.parts[at];
            let tags = match status {
                Status::Stays => pass.staying,
                _ if status == sign.status() => pass.changing,
                _ => 0,
            };
            if tags >> tag & 1 == 1 {
                self.readers[at].go_to(start)?;
                self.unread.push(at);
            }
        }
        Ok(())
    }

    /// Appends the pass's next records, until it has no more or `queue` has enough.
    #[inline(always)]
    fn gather(&mut self, queue: &mut Vec<u8>) -> Result<()> {
        let Self { readers, unread, key, enough, .. } = self;
        while !unread.is_empty() && queue.len() < *enough {
            let (mut nth, mut record) = (0, readers[unread[0]].next_record());
            // Without a secondary sort, runs simply follow one another.
            if record.key().len() > record.group_key().len() {
                for (other, &at) in unread.iter().enumerate().skip(1) {
                    let rival = readers[at].next_record();
                    if rival.padded_key().precedes(record.padded_key()) {
                        (nth, record) = (other, rival);
                    }
                }
            }
            record.append_to(queue);
            let size = record.size();
            let reader = &mut readers[unread[nth]];
            reader.step(size)?;
            if reader.record_of(unpadded(key)).is_none() {
                unread.remove(nth);
            }
        }
        Ok(())
    }
}

/// The queued groups, and then the rest of the last one, which may be of any size.
struct Queued<'q, 'r> {
    queue: &'q mut Vec<u8>,
    gatherer: &'q mut Gatherer<'r>,
}

impl Leaves for Queued<'_, '_> {
    fn next(&mut self, leaf: &mut Leaf) -> Result<bool> {
        let kept = 4 * self.gatherer.enough;
        self.gatherer.gather(self.queue)?;
        leaf.reset(kept);
        let mut rest = &self.queue[..];
        leaf.fill(usize::MAX, rest.len() as u64, |bytes| {
            bytes.copy_from_slice(rest.split_off(..bytes.len()).expect("it asks for what is left"));
            Ok(())
        })?;
        self.queue.clear();
        self.queue.shrink_to(kept);
        Ok(leaf.len() > 0)
    }
}

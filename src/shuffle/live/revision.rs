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
        let (mut leaf, mut queues) = (Leaf::default(), <[[Vec<u8>; 2]; 2]>::default());
        let mut flush = |sign, queue: &mut Vec<u8>, gatherer: &mut Gatherer<'_>| {
            workspace.abort.check()?;
            reduce(sign, &mut Cursor::new(&mut Queued { queue, gatherer }, &mut leaf))
        };
        while let Some(presence) = gatherer.next_group()? {
            for (sign, queues) in [Sign::Removed, Sign::Added].into_iter().zip(&mut queues) {
                for (pass, queue) in passes(presence, sign).into_iter().zip(queues) {
                    let staying = pass.staying & presence[Status::Stays as usize];
                    if staying | pass.changing & presence[sign.status() as usize] == 0 {
                        continue;
                    }
                    gatherer.begin(pass, sign)?;
                    gatherer.gather(queue)?;
                    if queue.len() >= gatherer.enough {
                        flush(sign, queue, &mut gatherer)?;
                    }
                }
            }
        }
        for (sign, queues) in [Sign::Removed, Sign::Added].into_iter().zip(&mut queues) {
            queues.iter_mut().try_for_each(|queue| flush(sign, queue, &mut gatherer))?;
        }
        Ok(())
    }
}

/// Finds each touched group in all runs, and copies its records out in order.
struct Gatherer<'r> {
    parts: &'r [Part],
    readers: Vec<Reader<'r>>,
    /// The runs that come or go.
    changing: Vec<usize>,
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
        Ok(Self {
            parts,
            readers: readers.collect::<Result<_>>()?,
            changing: (0..parts.len()).filter(|&at| parts[at].status != Status::Stays).collect(),
            key: vec![0; PADDING],
            holders: Vec::new(),
            unread: Vec::new(),
            enough: enough.max(1),
        })
    }

    #[inline(always)]
    fn next_group(&mut self) -> Result<Option<Presence>> {
        let Self { parts, readers, changing, key, holders, .. } = self;
        for (at, _) in holders.drain(..).filter(|&(at, _)| parts[at].status != Status::Stays) {
            while let Some(size) = readers[at].record_of(unpadded(key)).map(|record| record.size())
            {
                readers[at].step(size)?;
            }
        }
        let heads = changing.iter().filter_map(|&at| Some(readers[at].record()?.padded_group()));
        let Some(least) = heads.reduce(|a, b| if b.precedes(a) { b } else { a }) else {
            return Ok(None);
        };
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
            let head = |nth: usize| readers[unread[nth]].record().expect("it has records unread");
            let (mut nth, mut record) = (0, head(0));
            // Without a secondary sort, runs simply follow one another.
            if record.key().len() > record.group_key().len() {
                for other in 1..unread.len() {
                    if head(other).padded_key().precedes(record.padded_key()) {
                        (nth, record) = (other, head(other));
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

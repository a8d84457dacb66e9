//! Shows a reducer each group that an epoch touches, as it was and as it is.

use std::rc::Rc;

use super::k_way_merge;
use super::pile::Pile;
use super::run::Run;
use crate::Result;
use crate::shuffle::Cursor;

/// The keys that are sampled of each run that goes or comes.
const SAMPLED_KEYS: usize = 1024;

/// What an epoch does to a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Retracted,
    Inserted,
    Stays,
}

/// Whether rows leave the result or enter it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sign {
    Removed,
    Added,
}

/// A run, and its part in a [`Delta`].
#[derive(Clone)]
pub(crate) struct Part {
    pub run: Rc<Run>,
    pub tag: usize,
    pub status: Status,
}

/// What an epoch does to one worker's records.
#[derive(Clone)]
pub(crate) enum Delta {
    /// The runs before and after it, in the order in which their equal keys are read.
    Runs(Vec<Part>),
    /// All of the records come.
    Pile(Pile),
}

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

/// Retracted through some groups as they were or as they are.
pub(crate) type Reduce<'a> = &'a mut dyn FnMut(Sign, &mut Cursor<'_>) -> Result<()>;

impl Pass {
    /// The whole group, which is right for any reducer.
    pub const WHOLE: [Self; 2] =
        [Self { staying: u64::MAX, changing: u64::MAX }, Self { staying: 0, changing: 0 }];
}

impl Sign {
    /// The status of the records that only this side of the change has.
    pub fn status(self) -> Status {
        if self == Self::Added { Status::Inserted } else { Status::Retracted }
    }
}

impl Delta {
    /// The delta in which all runs that are held after this one have `status`.
    pub fn whole(mut self, status: Status) -> Self {
        if let Self::Runs(parts) = &mut self {
            parts.retain(|part| part.status != Status::Retracted);
            parts.iter_mut().for_each(|part| part.status = status);
        }
        self
    }

    /// Shows `visit` some of the touched groups' keys, each with the bytes of records that it stands for.
    pub fn sample(&self, mut visit: impl FnMut(&[u8], f64)) -> Result<()> {
        let parts = match self {
            Self::Runs(parts) => parts,
            Self::Pile(pile) => return pile.sample(visit),
        };
        let mut changing = parts.iter().filter(|part| part.status != Status::Stays);
        changing.try_for_each(|part| {
            part.run.sample(SAMPLED_KEYS, |record, bytes| visit(record.group_key(), bytes))
        })
    }

    /// Has `reduce` go through the touched groups, many at a call. A group may come in several calls,
    /// one for each of its passes.
    pub fn walk(&self, passes: Passes<'_>, reduce: Reduce<'_>) -> Result<()> {
        match self {
            Self::Runs(parts) => k_way_merge::walk(parts, passes, reduce),
            Self::Pile(pile) => pile.walk(1, |cursor| reduce(Sign::Added, cursor)),
        }
    }
}

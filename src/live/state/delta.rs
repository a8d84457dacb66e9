//! Shows a reducer each group that an epoch touches, as it was and as it is.

use std::rc::Rc;

use super::k_way_merge;
use super::run::SortedRun;
use crate::Result;
use crate::shuffle::{Cursor, SortBuffer, SortedRange, Store};

/// How many keys are sampled from each run that is inserted or retracted.
pub(super) const SAMPLED_KEYS: usize = 1024;

/// The ranges that are sampled of a batch arrangement. A hash chose their keys, so a few are a fair sample.
const SAMPLED_RANGES: usize = 4;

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

/// A run, and what a [`Delta`] does to it.
#[derive(Clone)]
pub(crate) struct DeltaRun {
    pub run: Rc<SortedRun>,
    pub tag: usize,
    pub status: Status,
}

/// What an epoch does to one worker's records.
#[derive(Clone)]
pub(crate) enum Delta {
    /// The runs before and after the epoch, in the order in which their equal keys are read.
    Runs(Vec<DeltaRun>),
    /// Without `--follow`, every record is new. They are in a batch arrangement's `store`, whose ranges
    /// have these `depths`.
    Arranged { store: Rc<Store>, depths: Vec<usize> },
}

/// For each [`Status`], the tags that a group has records of, one bit each.
pub(crate) type PresentTags = [u64; 3];

/// One call of a reducer on a group. It sees the records of these tags, one bit each: `staying` in the
/// runs that stay, and `changing` in those that are inserted or retracted.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pass {
    pub staying: u64,
    pub changing: u64,
}

/// Chooses the passes that compute a group's removed or added rows. They may leave out records whose
/// rows would be both removed and added, and so cancel.
pub(crate) type ChoosePasses<'a> = &'a dyn Fn(PresentTags, Sign) -> [Pass; 2];

/// Reduces some groups as they were before the epoch, or as they are after it.
pub(crate) type ReduceGroups<'a> = &'a mut dyn FnMut(Sign, &mut Cursor<'_>) -> Result<()>;

impl Pass {
    /// The whole group, which is right for any reducer.
    pub const WHOLE: [Self; 2] =
        [Self { staying: u64::MAX, changing: u64::MAX }, Self { staying: 0, changing: 0 }];
}

impl Sign {
    /// Each is at the index that is its number.
    pub const BOTH: [Self; 2] = [Self::Removed, Self::Added];

    /// What one row on this side of the change adds to its count.
    #[inline(always)]
    pub fn count(self) -> isize {
        if self == Self::Added { 1 } else { -1 }
    }

    /// The status of the records that only this side of the change has.
    pub fn status(self) -> Status {
        if self == Self::Added { Status::Inserted } else { Status::Retracted }
    }
}

impl Delta {
    /// The delta that gives `status` to all runs that remain after this one: it inserts or retracts the
    /// whole state.
    pub fn whole(mut self, status: Status) -> Self {
        if let Self::Runs(runs) = &mut self {
            runs.retain(|member| member.status != Status::Retracted);
            runs.iter_mut().for_each(|member| member.status = status);
        }
        self
    }

    /// Shows `visit` some of the touched groups' keys, each with the bytes of records that it stands for.
    pub fn sample(&self, mut visit: impl FnMut(&[u8], f64)) -> Result<()> {
        match self {
            Self::Runs(runs) => {
                let mut changing = runs.iter().filter(|member| member.status != Status::Stays);
                changing.try_for_each(|member| {
                    member
                        .run
                        .sample(SAMPLED_KEYS, |record, bytes| visit(record.group_key(), bytes))
                })
            }
            Self::Arranged { store, depths } => {
                let stride = depths.len().div_ceil(SAMPLED_RANGES);
                walk_ranges(store, depths, stride, |cursor| {
                    cursor.for_each(|record| {
                        visit(record.group_key(), (record.size() * stride) as f64);
                        Ok(())
                    })
                })
            }
        }
    }

    /// Has `reduce` go through the touched groups, many at a call. A group may come in several calls,
    /// one for each of its passes.
    pub fn walk(&self, passes: ChoosePasses<'_>, reduce: ReduceGroups<'_>) -> Result<()> {
        match self {
            Self::Runs(runs) => k_way_merge::walk(runs, passes, reduce),
            Self::Arranged { store, depths } => {
                walk_ranges(store, depths, 1, |cursor| reduce(Sign::Added, cursor))
            }
        }
    }
}

/// Sorts one range of `store` in each `stride`, and has `visit` go through it.
fn walk_ranges(
    store: &Rc<Store>,
    depths: &[usize],
    stride: usize,
    mut visit: impl FnMut(&mut Cursor<'_>) -> Result<()>,
) -> Result<()> {
    let mut sort_buffer = SortBuffer::default();
    depths.iter().enumerate().step_by(stride).try_for_each(|(range, &depth)| {
        visit(&mut Cursor::new(&mut SortedRange::new(store, range, depth), &mut sort_buffer))
    })
}

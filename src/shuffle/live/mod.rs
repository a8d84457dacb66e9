//! Sorted records that outlive an epoch, and the walk over the groups that an epoch touches.
//!
//! ```text
//! Store ─► RunBuilder ─► Run ─► Reader ─► Gatherer ─► Group
//!          folds or      blocks seeks     gathers a key's records,
//!          drops some    on a   by key    as they were and as they are
//!                        Shelf
//! ```

mod builder;
mod change;
mod gatherer;
mod key;
mod merge;
mod pile;
mod reader;
mod revision;
mod run;
mod shelf;

pub(crate) use builder::{Digest, Fold, RunBuilder};
pub(crate) use change::{changed_line, end_changes, push_change, stage_changes};
pub(crate) use merge::Merge;
pub(crate) use pile::Pile;
pub(crate) use revision::{Part, Pass, Presence, Revision, Sign, Status};
pub(crate) use run::Run;
pub(crate) use shelf::Shelf;

//! Sorted records that outlive an epoch, and the walk over the groups that an epoch touches.
//!
//! ```text
//! Store ─► RunBuilder ─► Run ─► Reader ─► KWayMerge ─► Group
//!          folds or      blocks seeks     gathers a key's records,
//!          drops some    on a   by key    as they were and as they are
//!                        BlockStore
//! ```

mod block_store;
mod builder;
mod delta;
mod k_way_merge;
mod key;
mod merge;
mod pile;
mod reader;
mod run;

pub(crate) use block_store::BlockStore;
pub(crate) use builder::{Digest, Fold, RunBuilder};
pub(crate) use delta::{Delta, Part, Pass, Presence, Sign, Status};
pub(crate) use merge::Merge;
pub(crate) use pile::Pile;
pub(crate) use run::Run;

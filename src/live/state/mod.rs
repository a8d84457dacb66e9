//! Sorted records that outlive an epoch, and the merge that finds the groups which an epoch touches.
//!
//! ```text
//! Store ─► RunBuilder ─► SortedRun ─► RunReader ─► KWayMerge ─► Group
//!          folds or      blocks in a  seeks by     gathers a key's records, as they
//!          drops records BlockStore   key          were before the epoch and after it
//! ```
//!
//! The stages of a plan keep a `Multiset` instead: the same runs, of records with signed counts.

mod block_store;
mod counted_run;
mod delta;
mod k_way_merge;
mod key_prefix;
mod multiset;
mod multiset_reader;
mod run;
mod run_builder;
mod run_merge;
mod run_reader;

pub(crate) use block_store::BlockStore;
pub(crate) use counted_run::CountedRunBuilder;
pub(crate) use delta::{Delta, DeltaRun, Pass, PresentTags, Sign, Status};
pub(crate) use multiset::{Multiset, MultisetUpdate};
pub(crate) use multiset_reader::{CountedRecord, MultisetReader, TouchedGroups};
pub(crate) use run::SortedRun;
pub(crate) use run_builder::{Fold, KeepPolicy, RunBuilder};
pub(crate) use run_merge::RunMerge;

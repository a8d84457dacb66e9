//! Live jobs: a result that is kept up to date as epochs arrive.
//!
//! Each input is a directory of *epochs*: subdirectories of files, such as one for each day.
//! [`Follow::run`] calls a job's code once for each [`Step`], and that code builds the batch job's graph
//! with [`Exchange::keep`](crate::Exchange::keep) in place of `arrange`. Without `--follow`, the same
//! code is called once and reads all epochs. `graphs/retention.rs` is a whole example.

// `epochs` decides which epoch is next and keeps the journal, and `driver` turns epochs into steps. A
// step's graph is built of `operators`, which keep their records in the sorted runs of `state`.
mod driver;
mod epochs;
mod operators;
mod options;
mod state;
mod step;
mod tables;

pub use epochs::Day;
pub use operators::{Changes, Counts, Kept, WindowBounds};
pub(crate) use operators::{Consolidator, GroupView, Retention, SignedRowWriter, counted};
pub use options::{Follow, LiveJob, WindowLength};
pub(crate) use options::{LiveInput, LiveSpec, digest, read_settings};
pub(crate) use state::{
    CountedRecord, CountedRunBuilder, Fold, MultisetReader, MultisetUpdate, Pass, PresentTags,
    Sign, Status, TouchedGroups,
};
pub use step::Step;
pub(crate) use tables::{OpenTypes, StepTables};

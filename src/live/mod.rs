//! Live jobs: a result that is kept up to date as epochs arrive.
//!
//! Each input is a directory of epochs. [`Follow::run`] calls a job's code once for each [`Step`], and
//! that code builds the batch job's graph with [`Exchange::keep`](crate::Exchange::keep) in place of
//! `arrange`. `graphs/retention.rs` is a whole example.

mod bad_rows_file;
mod driver;
mod epochs;
mod fingerprint;
mod journal;
mod options;
mod recheck;
mod schedule;
mod settle;
mod step;
mod until;
mod watch;
mod windows;

pub use options::{Follow, LiveJob, Window};
pub use step::Step;

pub use crate::dataflow::{Changes, Counts, Kept, Tenure};

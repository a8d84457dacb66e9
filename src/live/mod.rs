//! Live jobs: a result that is kept up to date as epochs arrive.
//!
//! Each input is a directory of epochs. [`Follow::run`] calls a job's code once for each [`Step`], and
//! that code builds the batch job's graph with [`Exchange::keep`](crate::Exchange::keep) in place of
//! `arrange`. `graphs/retention.rs` is a whole example.

mod driver;
mod epochs;
mod operators;
mod options;
mod state;
mod step;

pub use operators::{Changes, Counts, Kept, Tenure};
pub(crate) use operators::{Tally, changed_line, counted};
pub use options::{Follow, LiveJob, Window};
pub(crate) use state::{Fold, Pass, Presence, Sign, Status};
pub use step::Step;

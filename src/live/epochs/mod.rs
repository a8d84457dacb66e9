//! Which epochs run and when, and the journal of those that have. None of this reads a row.

mod bad_rows_file;
mod day;
mod fingerprint;
mod journal;
mod journal_file;
mod listing;
mod recheck;
mod schedule;
mod settle;
mod source;
mod until;
mod watch;
mod windows;

pub(super) use bad_rows_file::{BadRowsFile, StagedRows};
pub use day::Day;
pub(super) use journal::{VERSION, unpublished};
pub(super) use schedule::Schedule;
pub(super) use source::Source;
pub(super) use until::Until;
pub(super) use windows::{Arrival, Windows};

//! Live jobs, `retention` and `diff`.

#[path = "../support/mod.rs"]
mod support;

mod arriving;
mod bad_rows;
mod changed;
mod constants;
mod diff;
mod epochs;
mod errors;
mod journals;
mod late_columns;
mod library;
mod property;
mod restarts;
mod retention;
mod running;
mod snapshots;
mod sql;
mod tables;
mod until;

//! Live jobs, `retention` and `diff`.

#[path = "../support/mod.rs"]
mod support;

mod diff;
mod epochs;
mod errors;
mod library;
mod property;
mod restarts;
mod retention;
mod running;

//! `bykey group`, `sessions` and the library's hooks.

mod aggregates;
mod batches;
mod exec;
mod model;
mod sessions;
#[path = "../support/mod.rs"]
mod support;
mod table;

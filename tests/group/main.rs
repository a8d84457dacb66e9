//! `bykey group`, `sessions` and the library's hooks.

mod aggregates;
mod exec;
mod model;
mod sessions;
#[path = "../support/mod.rs"]
mod support;
mod table;

//! `bykey group`, `sessions` and the library's hooks.

mod aggregates;
mod exec;
mod library;
mod model;
mod sessions;
#[path = "../support/mod.rs"]
mod support;
mod table;

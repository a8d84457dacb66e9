//! Plans of several stages under `--follow`, against batch runs of the same query.

#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code, reason = "these tests wait for no job")]
#[path = "../live/epochs.rs"]
mod epochs;

mod commands;
mod costs;
mod library;
mod queries;
mod trial;

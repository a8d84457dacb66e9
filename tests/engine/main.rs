//! Sort and join against plain models, and the programs from end to end.
//!
//! `SEEDS=1000..5000 cargo test --test engine` tries other cases.

mod cells;
mod commands;
mod graphs;
mod hash_join;
mod hot_keys;
mod integers;
mod join;
mod join_bad_values;
mod long_numbers;
mod lookup;
mod messages;
mod notation;
mod parts;
mod range_join;
mod skew;
mod sort;
#[path = "../support/mod.rs"]
mod support;
mod table;
mod windows;

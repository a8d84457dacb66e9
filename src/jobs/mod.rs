//! The commands' graphs. Each takes its flags as a struct, and runs in a [`Job`](crate::Job).
#![allow(rustdoc::broken_intra_doc_links, reason = "the help of flags has [optional] parts")]

mod cat;
mod columns;
mod common;
mod diff;
mod follow;
mod group;
mod join;
mod sort;

pub use cat::Cat;
pub use common::{Files, Partitioning, Scheme};
pub use diff::Diff;
pub use group::{Aggregate, GroupBy};
pub use join::{How, Join};
pub use sort::Sort;

//! The commands. Each takes its flags as a struct, and turns them into a [`Query`](crate::Query).
#![allow(rustdoc::broken_intra_doc_links, reason = "the help of flags has [optional] parts")]

mod aggregate_spec;
mod aggregation;
mod cat;
mod common;
mod diff;
mod diff_columns;
mod expressions;
mod group;
mod group_columns;
mod join;
mod join_columns;
mod keys;
mod selection;
mod sort;
mod source;
mod sql;

pub use aggregate_spec::{AggregateSpec, NamedAggregate};
pub use cat::CatCommand;
pub use common::{Files, Partitioning, Scheme};
pub use diff::DiffCommand;
pub use expressions::{Assignment, Expressions};
pub use group::GroupCommand;
pub use join::JoinCommand;
pub use sort::SortCommand;
pub use sql::SqlCommand;

//! SQL: from the text of a query to a [plan](crate::plan).
//!
//! ```text
//! text ─► parse ─► bind: find tables and columns, check types, turn subqueries into joins ─► Statement
//! ```
//!
//! ```
//! use bykey::sql::{self, Catalog};
//! use bykey::{Running, WriteOptions};
//!
//! let directory = tempfile::tempdir()?;
//! let [from, to] = ["school.csv", "sizes.csv"].map(|name| directory.path().join(name));
//! std::fs::write(&from, "class,student\n1,ann\n2,bo\n1,cy\n")?;
//! let catalog = Catalog::default().table("school", from);
//! let query = "select class, count(*) as size from school group by class";
//! sql::run(&Running::default(), query, &catalog, Some(&to), &WriteOptions::default())?;
//! assert_eq!(std::fs::read_to_string(to)?, "class,size\n1,2\n2,1\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod aggregates;
mod binder;
mod builder;
mod calls;
mod catalog;
mod column_types;
mod decorrelate;
mod describe;
mod errors;
mod expressions;
mod fields;
mod from;
mod joins;
mod literals;
mod live;
mod names;
mod operators;
mod order;
mod parse;
mod relation;
mod scope;
mod select;
mod set_operations;
mod sharing;
mod statement;
mod subqueries;
mod synonyms;
mod table_list;
mod tables;
mod unread_dates;
mod windows;

pub use aggregates::{AggregateCall, AggregateSet};
pub(crate) use builder::RelationBuilder;
pub use catalog::Catalog;
pub(crate) use joins::{matching_key, merged_column};
pub use live::follow;
pub(crate) use live::{LiveStatement, LiveTable};
pub use parse::columns_in;
pub(crate) use parse::columns_in_query;
pub use relation::{NamedColumn, Relation};
pub use statement::{Statement, bind, run};

/// How deeply expressions and queries may nest. Everything that walks a plan recurses, on threads with
/// ordinary stacks.
const MOST_NESTING: usize = 128;

/// How many operators may lie between a table and the result, and how many a plan may have.
const MOST_PLAN_DEPTH: usize = 256;
const MOST_OPERATORS: usize = 20_000;

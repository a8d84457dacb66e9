//! Sort, group and join files of any size by key, as graphs of timely and differential dataflow.
//!
//! # Tables
//!
//! The [table API](table) filters, joins, groups and sorts named columns. All stages of a job run within one
//! memory limit, on any number of threads, processes or hosts.
//!
//! ```
//! use bykey::table::{How, count, mean};
//! use bykey::{Job, Running};
//! # let directory = tempfile::tempdir()?;
//! # std::env::set_current_dir(&directory)?;
//!
//! std::fs::write("flights.csv", "carrier,delay\nUA,10\nAA,-2\nUA,5\nAA,30\n")?;
//! std::fs::write("airlines.csv", "carrier,name\nAA,American\nUA,United\n")?;
//! Job::run(&Running::default(), |job| {
//!     job.read("flights.csv")
//!         .filter("delay > 0")
//!         .join(job.read("airlines.csv"), ["carrier"], How::Inner)
//!         .group_by(["name"])
//!         .aggregate([count(), mean("delay")])
//!         .sort(["count:desc"])
//!         .write("late.csv")
//! })?;
//! let late = std::fs::read_to_string("late.csv")?;
//! assert_eq!(late, "name,count,mean_delay\nUnited,2,7.5\nAmerican,1,30.0\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Job::sql`] makes a table of a query, and [`Table::map_reduce`](table::Table::map_reduce) puts steps of
//! your own between two table operations. `docs/library.md` has a whole program with its `Cargo.toml`.
//!
//! # MapReduce steps
//!
//! For what tables cannot say, a [`Job`] opens its [`Input`]s, creates its [`Output`]s, and has each worker
//! build the same [`Graph`]. The graph's operators are MapReduce's steps:
//!
//! | step | operator | it is given |
//! |---|---|---|
//! | read | [`Graph::source`] | files of any format, as [`Row`]s |
//! | map | [`RowStream::pairs`] | a function from a row to keys and typed values |
//! | combine | [`PairStream::combine`], [`PairStream::sum`] | a fold of the values of equal keys |
//! | bring inputs together | [`PairStream::cogroup`] | other pairs with the same key |
//! | shuffle | [`PairStream::exchange`] | a [`KeyLayout`]: the fields that group, and those that order |
//! | partition | [`PairExchange::partition`] | a [`Partition`] |
//! | sort and spill | [`PairExchange::arrange`] | |
//! | reduce | [`Grouped::reduce`] | a function from a key and its values to rows |
//! | write and commit | [`RowStream::sink`] | an output |
//!
//! This job is made of such steps:
//!
//! ```
//! use std::path::Path;
//!
//! use bykey::{Job, KeyLayout, Running, Shape, key::Field};
//!
//! fn total_by_region(job: &Job, from: &Path, to: &Path) -> bykey::Result<()> {
//!     let (sales, [region, units]) = job.open_only(from, ["region", "units"])?;
//!     let output = job.create(to, &Shape::with_columns(&sales, &["region", "total"]))?;
//!     job.dataflow(move |graph| {
//!         let units = graph.source(&sales).pairs(move |row, out| {
//!             out.emit(row.cell(region)?, row.cell(units)?.parse::<i64>()?)
//!         });
//!         let regions = units.sum().exchange(KeyLayout::group_by([Field::TEXT])).arrange();
//!         regions.reduce(|region, units, out| out.write((region, units.sum()?))).sink(&output);
//!         Ok(())
//!     })?;
//!     Ok(())
//! }
//!
//! let directory = tempfile::tempdir()?;
//! let [from, to] = ["sales.csv", "totals.tsv"].map(|name| directory.path().join(name));
//! std::fs::write(&from, "region,units\nsouth,2\nnorth,3\nsouth,5\n")?;
//! Job::run(&Running::default(), |job| total_by_region(job, &from, &to))?;
//! assert_eq!(std::fs::read_to_string(to)?, "region\ttotal\nnorth\t3\nsouth\t7\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`cli::program`] makes such a function a program with all of bykey's flags, among them `--memory`,
//! `--parts` and `--hosts`. [`Trial`] runs a graph on text in a test. `docs/from-mapreduce.md` has a whole
//! program with its `Cargo.toml`, and an example for each of Hadoop's hooks.
//!
//! # Rules for a graph's code
//!
//! - Every worker builds the same graph, and every process makes the same calls on its [`Job`].
//! - A mapper is also run on a sample of the rows. A combiner runs on any values in any order, or not at all.
//! - A reducer's rows depend only on its group, because which groups a worker gets varies.
//!
//! If the code keeps to these, the output's bytes do not depend on workers, processes or memory. An
//! [`Error`] from any closure ends the job everywhere, and leaves its outputs as they were.
//!
//! # Bytes, and the operators of timely and differential
//!
//! Under [`pairs`] lie the same steps for values that are plain bytes: [`RowStream::key`],
//! [`Graph::exchange`], [`Exchange::arrange`] and [`Arranged::reduce`].
//!
//! [`Exchange::into_differential`] and [`Arranged::into_differential`] make an arrangement that the
//! `join_core` and `reduce` of [`differential_dataflow`] read, also when it has spilled: see [`trace`].
//! [`RowStream::into_stream`] and [`RowStream::into_collection`] turn rows into items for any operator of
//! [`timely`] or differential. [`Graph::rows_of_stream`] and [`Graph::rows_of_collection`] turn items
//! back into rows.
//!
//! [`PairStream::combine`]: pairs::PairStream::combine
//! [`PairStream::sum`]: pairs::PairStream::sum
//! [`PairStream::cogroup`]: pairs::PairStream::cogroup
//! [`PairStream::exchange`]: pairs::PairStream::exchange
//! [`PairExchange::partition`]: pairs::PairExchange::partition
//! [`PairExchange::arrange`]: pairs::PairExchange::arrange
//! [`Grouped::reduce`]: pairs::Grouped::reduce
#![warn(missing_docs)]
// Much of the engine serves only the formats and stores that a program may leave out.
#![cfg_attr(
    not(all(feature = "parquet", feature = "orc", feature = "hdfs", feature = "s3")),
    allow(dead_code)
)]

mod abort;
mod batch;
pub mod cli;
mod copy;
mod cpu;
mod cpu_time;
mod dataflow;
mod error;
mod exec;
pub mod expr;
pub mod files;
pub mod format;
pub mod key;
pub mod live;
mod memory;
pub mod plan;
pub mod runtime;
mod shuffle;
pub mod sql;
mod stack;
mod storage;
pub mod table;
mod trial;

pub use abort::Abort;
pub use dataflow::{
    Arranged, Counter, Epoch, Exchange, Graph, IntoColumn, Job, Keyed, RowStream, RowWriter, pairs,
    trace,
};
pub use error::{BadRow, Error, IoContext, Loss, Result};
pub use exec::Query;
pub use files::{ColumnType, Input, Needs, Output, ReadOptions, RightTable, Shape, WriteOptions};
pub use format::text::{Cell, Dialect, Line, OwnedCell, Row, Variant};
pub use memory::Budget;
pub use runtime::Running;
pub use shuffle::{Emitter, Group, KeyLayout, Partial, Partition, Record, RecordBuilder, Spool};
pub use trial::{Trial, TrialOutput};

// The versions whose types are in this API.
pub use {differential_dataflow, jiff, timely};

#[cfg(doctest)]
#[doc = include_str!("../docs/from-mapreduce.md")]
struct FromMapReduce;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryGuide;

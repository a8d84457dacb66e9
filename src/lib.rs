//! Sort, group and join files of any size by key, as graphs of timely and differential dataflow.
//!
//! A [`Job`] finds its [`Input`]s, prepares its [`Output`]s, and has each worker build the same
//! [`Graph`]. The graph's operators are MapReduce's steps:
//!
//! | step | operator | it is given |
//! |---|---|---|
//! | read | [`Graph::source`] | files of any format, as [`Row`]s |
//! | map | [`RowStream::key`] | a function from a row to keyed records |
//! | combine | [`Keyed::combine`], [`Keyed::sum`] | a fold of the values of equal keys |
//! | shuffle | [`Graph::exchange`] | a [`KeyLayout`]: the fields that group, and those that order |
//! | partition | [`Exchange::partition`] | a [`Partition`] |
//! | sort and spill | [`Exchange::arrange`] | |
//! | reduce | [`Arranged::reduce`] | a function from a streamed [`Group`] to rows |
//! | write and commit | [`RowStream::sink`] | an output |
//!
//! # A whole job
//!
//! ```
//! use std::path::Path;
//!
//! use bykey::key::Field;
//! use bykey::{Job, KeyLayout, Needs, Partition, Running, Shape, cli::Flags};
//!
//! fn count_words(job: &Job, from: &Path, to: &Path, flags: &Flags) -> bykey::Result<u64> {
//!     let input = job.input(&[from.into()], &flags.read, &Needs::default())?;
//!     let output = job.output(Some(to), &flags.write, &Shape::default())?;
//!     let counters = job.dataflow(move |graph| {
//!         let (key, lines) = (KeyLayout::group_by([Field::TEXT]), graph.counter("lines"));
//!         let words = graph.source(&input).key(move |row, out| {
//!             lines.add(1);
//!             let words = row.bytes().split(u8::is_ascii_whitespace).filter(|w| !w.is_empty());
//!             words.map(|word| out.emit(&[word.into()], &1_i64.to_le_bytes())).collect()
//!         });
//!         let words = graph.exchange([words.sum()], key.clone());
//!         let words = words.partition(Partition::Hash, &output).arrange();
//!         let counts = words.reduce(output.dialect(), move |group, out| {
//!             out.field(&key, group.key(), 0)?;
//!             out.int(group.sum()?)?;
//!             Ok(out.end_row())
//!         });
//!         Ok(counts.sink(&output))
//!     })?;
//!     Ok(counters["lines"])
//! }
//!
//! let directory = tempfile::tempdir()?;
//! let [from, to] = ["text", "counts"].map(|name| directory.path().join(name));
//! std::fs::write(&from, "to be or\nnot to be\n")?;
//! let lines = Job::run(&Running::default(), |job| count_words(job, &from, &to, &Flags::default()))?;
//! assert_eq!(lines, 2);
//! assert_eq!(std::fs::read_to_string(to)?, "be\t2\nnot\t1\nor\t1\nto\t2\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`cli::graph`] makes such a function a program with all of bykey's flags, among them `--memory`,
//! `--parts` and `--hosts`. [`Trial`] runs a graph on text in a test. [`jobs`] has the commands'
//! graphs, and `docs/from-mapreduce.md` has an example for each of Hadoop's hooks.
//!
//! # What a graph's code must keep to
//!
//! - Every worker builds the same graph, and every process makes the same calls on its [`Job`].
//! - A mapper is also run on a sample, and a combiner on any values in any order, or not at all.
//! - A reducer's rows depend on its group alone, since which groups a worker gets varies.
//!
//! The output's bytes then do not depend on workers, processes or memory. An [`Error`] from any of
//! these functions ends the job everywhere, and leaves its outputs as they were.
//!
//! # Stock operators
//!
//! [`RowStream::into_stream`] and [`RowStream::into_collection`] lead to the operators of [`timely`]
//! and [`differential_dataflow`]; [`Graph::rows_of_stream`] and [`Graph::rows_of_collection`] lead back.
#![warn(missing_docs)]

mod abort;
mod batch;
pub mod cli;
mod copy;
mod cpu;
mod dataflow;
mod error;
pub mod expr;
pub mod files;
pub mod format;
pub mod jobs;
pub mod key;
pub mod live;
mod memory;
pub mod plan;
pub mod runtime;
mod shuffle;
mod storage;
mod trial;

pub use abort::Abort;
pub use dataflow::{Arranged, Counter, Epoch, Exchange, Graph, Job, Keyed, RowStream, RowWriter};
pub use error::{BadRow, Error, IoContext, Result};
pub use files::{Input, Needs, Output, ReadOptions, RightTable, Shape, WriteOptions};
pub use format::text::{Cell, Dialect, Line, Row, Variant};
pub use memory::Budget;
pub use runtime::Running;
pub use shuffle::{Emitter, Group, KeyLayout, Partial, Partition, Record, RecordBuilder, Spool};
pub use trial::{Trial, TrialOutput};

// The versions whose types are in this API.
pub use {differential_dataflow, jiff, timely};

#[cfg(doctest)]
#[doc = include_str!("../docs/from-mapreduce.md")]
struct FromMapReduce;

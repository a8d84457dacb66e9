//! Sort, group and join files of any size by key.
#![warn(missing_docs)]

mod abort;
pub mod cli;
mod dataflow;
mod error;
pub mod files;
pub mod format;
pub mod jobs;
pub mod key;
mod memory;
pub mod runtime;
mod shuffle;

pub use abort::Abort;
pub use dataflow::{Arranged, Counter, Epoch, Exchange, Graph, Job, Keyed, RowStream, RowWriter};
pub use error::{BadRow, Error, IoContext, Result};
pub use files::{Input, Needs, Output, ReadOptions, RightTable, Shape, WriteOptions};
pub use format::text::{Cell, Dialect, Line, Row};
pub use memory::Budget;
pub use runtime::Running;
pub use shuffle::{
    Cursor, Emitter, Group, KeyLayout, Partial, Partition, Record, RecordBuilder, Spool,
};

// The versions whose types are in this API.
pub use {differential_dataflow, jiff, timely};

//! The operators that jobs are made of.
//!
//! ```text
//! Graph::source ─► RowStream::key ─► Graph::exchange ─► Exchange::arrange ─► Arranged::reduce ─► RowStream::sink
//! ```

mod arrange;
mod backlog;
mod bad_rows;
mod batch;
mod block;
mod cache;
mod downstream;
mod exchange;
mod explain;
mod flow;
mod graph;
mod inputs;
mod job;
mod json_keys;
mod key;
mod keyed;
mod map_chunks;
mod mapper_turn;
mod open;
mod operator_log;
mod outbox;
pub mod pairs;
mod partial_aggregate;
mod partitioner;
mod pause;
mod profile;
mod pruning;
mod range_planner;
mod reduce;
mod restart;
mod runtime_filter;
mod sink;
mod source;
mod stock;
mod stream;
mod sum;
mod table_room;
pub mod trace;
mod worker_pool;
mod writer;

pub use arrange::Arranged;
pub(crate) use bad_rows::without_own_flag;
pub(crate) use cache::RowCache;
pub use exchange::Exchange;
pub(crate) use explain::dot_node;
pub(crate) use graph::WorkerContext;
pub use graph::{Counter, Graph};
pub use job::Job;
pub use keyed::Keyed;
pub(crate) use keyed::{MapChunk, Overflow};
pub(crate) use map_chunks::ChunkOutput;
pub use open::IntoColumn;
pub(crate) use partial_aggregate::PartialAggregate;
pub(crate) use pause::{Pausable, pausable};
pub(crate) use range_planner::{RangePlanner, ranges_for};
pub(crate) use reduce::write_values;
pub(crate) use restart::TOO_NARROW;
pub(crate) use stream::Reject;
pub use stream::RowStream;
pub(crate) use table_room::TableRoom;
pub(crate) use worker_pool::{Increment, Resident};
pub use writer::RowWriter;

/// A graph's timestamp. All of a batch job's rows are at 0.
pub type Epoch = u64;

//! The operators that jobs are made of.
//!
//! ```text
//! Graph::source ─► RowStream::key ─► Graph::exchange ─► Exchange::arrange ─► Arranged::reduce ─► RowStream::sink
//! ```

mod arrange;
mod batch;
mod cuts;
mod exchange;
mod explain;
mod flow;
mod graph;
mod job;
mod key;
mod keyed;
mod matching;
mod parcel;
mod reduce;
mod sink;
mod source;
mod stock;
mod stream;
mod sum;
mod writer;

pub use arrange::Arranged;
pub use exchange::Exchange;
pub use graph::{Counter, Graph};
pub use job::Job;
pub use keyed::Keyed;
pub use stream::RowStream;
pub use writer::RowWriter;

/// A graph's timestamp. All of a batch job's rows are at 0.
pub type Epoch = u64;

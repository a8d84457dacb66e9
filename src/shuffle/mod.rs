//! The hot loops: from keyed records in any order to groups in key order.
//!
//! ```text
//! Emitter         encodes a mapper's keys, and appends its records to a map output
//! MapOutput       buffers the records of about one chunk of input
//! ShuffleFilter   drops or combines records before they are sent
//! Ranges          partitions a map output by key range, into one page for each worker
//!     ═══ the exchange ═══
//! Store           keeps a worker's pages, and spills them when memory is short
//! SortedRange     reads one range of a store into a SortBuffer, and sorts it there
//! Cursor, Group   give the sorted records to a reducer
//! ```

mod backoff;
mod classifier;
mod cursor;
mod digit_search;
mod emitter;
mod filter;
mod held_key;
mod hot_keys;
mod index;
mod layout;
mod map_output;
mod page;
mod pivot;
mod queue;
mod ranges;
mod record;
mod sample;
mod sort_buffer;
mod sorted;
mod spool;
mod store;
mod workspace;

pub(crate) use backoff::Backoff;
pub(crate) use cursor::Cursor;
pub use cursor::Group;
pub(crate) use cursor::SortedSource;
pub(crate) use digit_search::DigitSearch;
pub(crate) use emitter::BatchKeys;
pub use emitter::{Emitter, RecordBuilder};
pub use filter::Partial;
pub(crate) use filter::{Bloom, Combine, FirstRows, ShuffleFilter, TopRows};
pub(crate) use held_key::HeldKey;
pub(crate) use hot_keys::{COPIED, PieceLimits};
pub(crate) use index::{Found, KeyIndex};
pub use layout::KeyLayout;
pub(crate) use map_output::MapOutput;
pub(crate) use page::{Scatter, Stretch, range_count};
pub(crate) use queue::MapOutputQueue;
pub use ranges::Partition;
pub(crate) use ranges::{Cuts, OwnRange, Placement, Ranges};
pub use record::Record;
pub(crate) use record::{HEADER, Header, PADDING, Padded, shared_prefix};
pub(crate) use sample::Sample;
pub(crate) use sort_buffer::SortBuffer;
pub(crate) use sorted::SortedRange;
pub use spool::Spool;
pub(crate) use spool::SpoolReader;
pub(crate) use store::Store;
pub(crate) use workspace::Workspace;

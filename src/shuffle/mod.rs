//! The hot loops: from keyed records in any order to groups in key order.
//!
//! ```text
//! Emitter ─► Stage ─► Sieve ─► Ranges ═► Page ═► Store ─► Cursor ─► Group
//! encodes    holds a  drops    orders a   goes    keeps    sorts a
//! keys       chunk's  or folds stage by   to one  or       range at
//!            records  records  range      worker  spills   a time
//! ```

mod backoff;
mod classifier;
mod cursor;
mod emitter;
mod held_key;
mod index;
mod layout;
mod leaf;
pub(crate) mod live;
mod lookup;
mod page;
mod pivot;
mod ranges;
mod record;
mod sample;
mod sieve;
mod sorted;
mod spool;
mod stage;
mod store;
mod workspace;

pub use cursor::{Cursor, Group};
pub(crate) use emitter::BatchKeys;
pub use emitter::{Emitter, RecordBuilder};
pub(crate) use held_key::HeldKey;
pub(crate) use index::{Found, KeyIndex, Probe};
pub use layout::KeyLayout;
pub(crate) use leaf::Leaf;
pub(crate) use lookup::{Lookup, Matches};
pub(crate) use page::{Scatter, Stretch, range_count};
pub use ranges::Partition;
pub(crate) use ranges::{Cuts, OwnRange, Placement, Ranges};
pub use record::Record;
pub(crate) use record::{PADDING, Padded};
pub(crate) use sample::Sample;
pub use sieve::Partial;
pub(crate) use sieve::{Bloom, Combine, FirstRows, Sieve, TopRows};
pub(crate) use sorted::SortedRange;
pub use spool::Spool;
pub(crate) use stage::Stage;
pub(crate) use store::Store;
pub(crate) use workspace::Workspace;

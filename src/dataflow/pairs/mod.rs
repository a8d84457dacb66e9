//! MapReduce on typed keys and values.
//!
//! ```text
//! RowStream::pairs ─► PairStream ─► exchange ─► PairExchange ─► partition, arrange ─► Grouped ─► reduce
//!                       └─► cogroup ─► Cogroup ─► exchange ─┘
//! ```
//!
//! A mapper emits a [`Key`] and a [`ToValue`] value. A reducer gets the key as a [`KeyRef`] and the
//! values as [`GroupValues`], and writes rows of [`ToCells`]. bykey formats cells for the output that
//! they reach, so the same closures serve every format.
//!
//! This is a thin layer over [`RowStream::key`](crate::RowStream::key), whose values are plain bytes.

/// Calls `implement` for tuples of one to eight items, with each item's type name and index.
macro_rules! for_each_tuple {
    ($implement:ident) => {
        $implement!(A 0);
        $implement!(A 0, B 1);
        $implement!(A 0, B 1, C 2);
        $implement!(A 0, B 1, C 2, D 3);
        $implement!(A 0, B 1, C 2, D 3, E 4);
        $implement!(A 0, B 1, C 2, D 3, E 4, F 5);
        $implement!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
        $implement!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
    };
}

mod cogroup;
mod group_values;
mod grouped;
mod key;
mod mapper;
mod to_cells;
mod value;

pub use cogroup::Cogroup;
pub(crate) use cogroup::GroupSplitter;
pub use group_values::{CogroupValues, GroupValues};
pub use grouped::{Grouped, PairExchange, ValuesOf};
pub use key::{Key, KeyField, KeyRef, Required};
pub use mapper::{PairEmitter, PairStream, PartialSum};
pub use to_cells::ToCells;
pub use value::{FirstCells, RowValue, ToValue, ValueType};

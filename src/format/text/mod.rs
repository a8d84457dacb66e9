//! Delimited text, the form that every row has inside the engine.

mod batch;
mod bitmap;
mod cell;
mod cell_index;
mod cell_value;
mod cells;
mod dialect;
mod escape;
pub(crate) mod header;
mod line;
mod quoting;
mod row;
mod scan;
pub(crate) mod sniff;
mod variant;

pub(crate) use batch::{RowBatch, Rules};
pub use cell::Cell;
pub use cell_value::OwnedCell;
pub use dialect::{Dialect, NULL};
pub use line::Line;
pub use row::Row;
pub(crate) use scan::CellRules;
pub(crate) use scan::ScannedRows;
pub(crate) use scan::{Malformed, Scan};
pub use variant::Variant;

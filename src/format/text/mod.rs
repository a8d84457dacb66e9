//! Delimited text, the form that every row has inside the engine.

mod batch;
mod bitmap;
mod cell;
mod cells;
mod dialect;
pub(crate) mod header;
mod line;
mod row;
mod scan;
pub(crate) mod sniff;

pub(crate) use batch::{RowBatch, Rules};
pub use cell::Cell;
pub(crate) use cell::unescape;
pub use dialect::{Dialect, NULL};
pub use line::Line;
pub use row::Row;
pub(crate) use scan::ScannedRows;
pub use scan::{Malformed, Scan};

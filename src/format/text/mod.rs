//! Delimited text, the form that every row has inside the engine.

mod cell;
mod dialect;
pub(crate) mod header;
mod line;
mod row;
mod scan;
pub(crate) mod sniff;

pub use cell::Cell;
pub(crate) use cell::unescape;
pub use dialect::{Dialect, NULL};
pub use line::Line;
pub use row::Row;
pub use scan::{Malformed, Scan};

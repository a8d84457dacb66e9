//! Delimited text, the form that every row has inside the engine.

mod cell;
mod dialect;
mod row;
mod scan;

pub use cell::Cell;
pub use dialect::{Dialect, NULL};
pub use row::Row;
pub use scan::{Malformed, Scan};

//! Delimited text, the form that every row has inside the engine.

mod dialect;

pub use dialect::{Dialect, NULL};

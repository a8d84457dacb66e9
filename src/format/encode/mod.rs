//! Encodes blocks of an output's rows in the formats that have types.
//!
//! ```text
//! rows, packed or text ─► cells, 64 rows at a time ─┬─► typed columns ─► Parquet, Arrow
//!                         cells.rs                  │   column.rs
//!                                                   └─► JSON Lines
//! ```

#[cfg(feature = "arrow")]
pub(crate) mod arrow;
mod cells;
#[cfg(feature = "arrow")]
mod column;
pub(crate) mod json_lines;
pub(crate) mod nested;
pub(crate) mod numbers;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
#[cfg(feature = "arrow")]
mod scalars;
mod schema;

pub(crate) use cells::print_packed;
pub(crate) use schema::{CellForm, OutputColumn, OutputSchema, SortColumn};

/// What is wrong with a value, in words that follow it: "is not an int64".
pub(crate) type Misfit = String;

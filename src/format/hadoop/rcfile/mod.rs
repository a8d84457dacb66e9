//! RCFile: rows in groups, each group stored column by column.
//!
//! ```text
//! group   = i32 plain key size + stored column sizes, i32 plain key size, i32 stored key size,
//!           the key, the columns                          (each compressed by itself)
//! key     = vint rows, then for each column: vint stored size, vint plain size, text lengths
//! lengths = vints: n >= 0 is a cell of n bytes, n < 0 repeats the last length !n more times
//! ```

mod group;
mod lengths;
mod read;
mod serde;
mod write;

pub(super) use read::RcFileReader;
pub(super) use serde::{ColumnDecoding, NEEDS_SCHEMA, decide};
pub(super) use write::encode;

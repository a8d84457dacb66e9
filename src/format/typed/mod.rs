//! What the formats that have types share: Parquet, ORC, Arrow and JSON Lines.
//!
//! Their readers give a [`ColumnChunk`] at a time. A plan reads its arrays as they are. Whatever needs
//! rows of cells, such as a library user's mapper, gets them printed as text.

mod chunk;
mod filter;
mod row_set;
mod stored_type;
#[cfg(feature = "arrow")]
mod take;
mod widen;

pub(crate) use chunk::{ArrayValues, ColumnArray, ColumnChunk, TextArray};
pub(crate) use filter::{Bounds, ScanFilter};
pub(crate) use row_set::{all_rows, count_rows, row_list};
pub(crate) use stored_type::{StoredType, TimeUnit};
#[cfg(feature = "arrow")]
pub(crate) use widen::{DIGITS_OF_FLOAT, MOST_SCALE};
pub(crate) use widen::{push_widened_json, push_with_scale};

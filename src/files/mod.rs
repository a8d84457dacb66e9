//! Files in and out: finding and splitting inputs, ordering and committing outputs.

pub(crate) mod input;
pub(crate) mod output;
pub(crate) mod rows;

pub use input::{Input, Needs, ReadOptions, RightTable};
pub use output::{ColumnType, Output, Shape, WriteOptions};
pub use rows::Rows;

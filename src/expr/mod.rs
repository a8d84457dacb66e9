//! Typed expressions, and the batches of rows that they are evaluated on.
//!
//! ```text
//! chunk of rows ─► Batch (64 rows) ─► a Vector for each column that is asked for ─► Evaluator
//! ```
//!
//! A chunk is an input's text, or the [packed] rows of an earlier stage.
//!
//! [`Expr::call`] checks types and folds constants. [`Expr::value`] and the table in `functions` define
//! every operator for one row, and `kernels` compute the common ones for a whole batch.

mod arithmetic;
mod arrays;
mod batch;
mod calendar;
mod cast;
mod display;
mod eval;
mod field;
mod functions;
mod kernels;
mod number;
pub(crate) mod packed;
mod pool;
pub(crate) mod read;
mod row;
mod simplify;
#[cfg(test)]
mod tests;
mod tree;
mod types;
mod typing;
mod value;
mod vector;

pub(crate) use batch::{Batch, Slot, SlotTable, TextRules};
pub(crate) use eval::Evaluator;
pub(crate) use functions::json::FIELD_JSON;
pub(crate) use functions::{CLOCK_SECONDS, FLOAT_RANK};
pub use number::Number;
use pool::Pooled;
pub use tree::{Attribute, Comparison, Expr, ExprKind, Function, RelationId};
pub use types::DataType;
pub use value::Value;
pub(crate) use vector::{Cells, Numbers, Texts, Values, Vector};

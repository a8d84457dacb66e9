//! The plan: what a job computes, as a tree of relational operators.
//!
//! Commands, SQL and the table API only build a plan. A node passes on all attributes of its inputs, unless
//! its description says otherwise, and the lowering carries only those that a node above it reads.
//!
//! Every node's rows have an order that depends on the plan and its inputs alone.

mod aggregate;
mod estimate;
mod explicit_order;
mod join;
mod node;
mod optimize;
mod properties;
mod range_condition;
mod rewrite;
mod statistics;
mod window;

pub use aggregate::{Aggregate, Aggregation, Pick, Quantile, Ties};
pub use estimate::Estimate;
pub(crate) use explicit_order::RowOrder;
pub use join::{AsOf, How, Join, JoinKey, JoinOrder, Side};
pub use node::{
    BuildSteps, CellComparison, Compute, ConstantRows, Difference, Filter, MapReduce, Plan, Shared,
    Sort, SortKey, TableScan, Union,
};
pub use optimize::optimize;
pub(crate) use optimize::{optimize_for_live, optimize_keeping_scans};
pub(crate) use range_condition::RangeCondition;
pub use statistics::Statistics;
pub use window::{Frame, FrameBound, Window, WindowFunction};

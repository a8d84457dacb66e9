//! Window functions.

use super::{Aggregate, Plan, SortKey};
use crate::expr::{Attribute, Expr};

/// The same rows with more attributes, by partition, then by `order_by`, and then in their own order.
#[derive(Clone)]
pub struct Window {
    /// The rows.
    pub input: Plan,
    /// `PARTITION BY`.
    pub partition_by: Vec<SortKey>,
    /// `ORDER BY`. Rows that are equal in it are peers.
    pub order_by: Vec<SortKey>,
    /// Each function, and the attribute that has its value.
    pub functions: Vec<(Attribute, WindowFunction)>,
}

/// One value for each row of a partition.
#[derive(Clone, Debug, PartialEq)]
pub enum WindowFunction {
    /// `row_number()`.
    RowNumber,
    /// `rank()`.
    Rank,
    /// `dense_rank()`.
    DenseRank,
    /// `ntile(n)`.
    Ntile(u64),
    /// `lag` and `lead`.
    Shift {
        /// The value of the other row.
        value: Expr,
        /// How many rows later that is; negative for `lag`.
        rows: i64,
        /// This row's value, of the same type, for where there is no such row.
        default: Expr,
    },
    /// An aggregate of the rows in a frame. `first_value` and `last_value` are picks.
    Aggregate(Aggregate, Frame),
}

impl WindowFunction {
    /// The expressions that it reads.
    pub fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::Shift { value, default, .. } => vec![value, default],
            Self::Aggregate(aggregate, Frame { start, end }) => {
                let bounds = [start, end].into_iter().filter_map(|bound| match bound {
                    FrameBound::Value(value) => Some(value),
                    _ => None,
                });
                aggregate.exprs().into_iter().chain(bounds).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether its value may depend on the order of peers.
    pub fn needs_order(&self) -> bool {
        match self {
            Self::Rank | Self::DenseRank => false,
            Self::Aggregate(aggregate, Frame { start, end }) => {
                let counts_rows = |bound: &FrameBound| matches!(bound, FrameBound::Rows(_));
                aggregate.needs_order() || counts_rows(start) || counts_rows(end)
            }
            _ => true,
        }
    }

    /// Whether its value may depend on later rows.
    pub fn looks_ahead(&self) -> bool {
        match self {
            Self::RowNumber | Self::Rank | Self::DenseRank => false,
            Self::Ntile(_) => true,
            Self::Shift { rows, .. } => *rows > 0,
            Self::Aggregate(_, frame) => !matches!(frame.end, FrameBound::Rows(..=0)),
        }
    }
}

/// The rows of a partition that an aggregate sees from one of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    /// The first of them.
    pub start: FrameBound,
    /// The last of them.
    pub end: FrameBound,
}

/// One end of a [`Frame`].
#[derive(Clone, Debug, PartialEq)]
pub enum FrameBound {
    /// The partition's first row for a start, and its last for an end.
    Unbounded,
    /// This many rows later; negative for earlier ones.
    Rows(i64),
    /// The row's first peer for a start, and its last for an end.
    Peers,
    /// The first row whose one `ORDER BY` key is not before this expression, or for an end the last that
    /// is not after it. `RANGE 3 PRECEDING` on an ascending `x` is `x - 3`. It must not move back as the key
    /// moves on, but for months that are added to a time. Other keys may come before that key, as one that puts nulls first does.
    Value(Expr),
}

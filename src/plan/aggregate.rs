//! Grouping, and the aggregates that all others are made of.

use super::{Plan, SortKey};
use crate::expr::{Attribute, DataType, Expr, Number};

/// One row for each group, in key order. With no keys it has exactly one row. It has only its own attributes.
#[derive(Clone)]
pub struct Aggregation {
    /// The rows.
    pub input: Plan,
    /// Each key, and the attribute of its type that has its value. A number there has no needless zeros.
    pub keys: Vec<(Attribute, SortKey)>,
    /// Each aggregate, and the attribute of its [type](Aggregate::data_type) that has its value.
    pub aggregates: Vec<(Attribute, Aggregate)>,
    /// Keys that every row must have, although no aggregate may read them.
    pub checked_keys: Vec<SortKey>,
}

impl Aggregation {
    /// Those of the keys, and then of the aggregates.
    pub fn attributes(&self) -> impl Iterator<Item = Attribute> {
        self.keys.iter().map(|key| key.0).chain(self.aggregates.iter().map(|aggregate| aggregate.0))
    }
}

/// One value for a group of rows. Null arguments are left out, and with none left it is null unless it counts.
#[derive(Clone, Debug, PartialEq)]
pub enum Aggregate {
    /// The number of rows, or of those where the expression is not null.
    Count(Option<Expr>),
    /// The number of different values.
    CountDistinct(SortKey),
    /// The exact sum of numbers, floats or cells.
    Sum(Expr),
    /// That sum over the count of its terms, rounded half to even at six more places.
    Mean(Expr),
    /// The value of one row.
    Pick(Pick),
    /// One of the two values that a quantile lies between. A window has no such aggregate.
    Quantile(Quantile),
    /// Texts end to end.
    Concat {
        /// The text.
        value: Expr,
        /// What stands between two texts.
        separator: Vec<u8>,
        /// Their order, before that of the rows.
        order_by: Vec<SortKey>,
    },
}

/// The value of the row that comes first in some order: `min`, `max`, `first`, `last`.
#[derive(Clone, Debug, PartialEq)]
pub struct Pick {
    /// It may be null.
    pub value: Expr,
    /// What `min` and `max` go by. A row where it is null is left out.
    pub by: Option<SortKey>,
    /// The order of the rows, after `by`.
    pub order_by: Vec<SortKey>,
    /// Which row is picked.
    pub ties: Ties,
}

/// The value that is a `fraction` of the way through a group's sorted values, or the nearest on one side.
/// Of equal numbers, those with fewer decimal places are first.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantile {
    /// A number, a float, a timestamp or an interval.
    pub value: Expr,
    /// From 0 to 1.
    pub fraction: Number,
    /// Whether it is the greater of the two nearest.
    pub is_upper: bool,
}

/// Which of a group's ordered rows is picked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ties {
    /// The first, and of equal ones the earliest in the input.
    First,
    /// The last, and of equal ones the latest in the input.
    Last,
    /// The first, and of equal ones any that does not depend on how the job runs. The input's order is not needed.
    Any,
}

impl Aggregate {
    /// The type of its values.
    pub fn data_type(&self) -> DataType {
        match self {
            Self::Count(_) | Self::CountDistinct(_) => DataType::Number,
            Self::Sum(terms) | Self::Mean(terms) if terms.data_type == DataType::Null => {
                DataType::Number
            }
            Self::Sum(value)
            | Self::Mean(value)
            | Self::Pick(Pick { value, .. })
            | Self::Quantile(Quantile { value, .. }) => value.data_type,
            Self::Concat { .. } => DataType::Text,
        }
    }

    /// The expressions that it reads.
    pub fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::Count(value) => value.iter().collect(),
            Self::CountDistinct(key) => vec![&key.expr],
            Self::Sum(value) | Self::Mean(value) | Self::Quantile(Quantile { value, .. }) => {
                vec![value]
            }
            Self::Pick(Pick { value, by, order_by, .. }) => {
                by.iter().chain(order_by).map(|key| &key.expr).chain([value]).collect()
            }
            Self::Concat { value, order_by, .. } => {
                order_by.iter().map(|key| &key.expr).chain([value]).collect()
            }
        }
    }

    /// Whether its value may depend on the order of its input.
    pub fn needs_order(&self) -> bool {
        matches!(
            self,
            Self::Concat { .. } | Self::Pick(Pick { ties: Ties::First | Ties::Last, .. })
        )
    }
}

//! The join, and the one definition of which rows each kind has.

use super::Plan;
use crate::expr::{Attribute, Comparison, Expr};
use crate::key::Field;

/// Which rows a join has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum How {
    /// Each pair of rows that match.
    #[default]
    Inner,
    /// The pairs, and the left rows with no match.
    Left,
    /// The pairs, and the right rows with no match.
    Right,
    /// The pairs, and all rows with no match.
    Full,
    /// The left rows with a match.
    Semi,
    /// The left rows with no match.
    Anti,
}

/// An input of a join. Its number is its place in the exchange, so a key's right rows come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Side {
    Right,
    Left,
}

impl How {
    /// Whether each pair of rows that match is a row.
    #[inline(always)]
    pub fn has_pairs(self) -> bool {
        !matches!(self, Self::Semi | Self::Anti)
    }

    /// Whether a row of `side` that matches nothing is a row by itself.
    #[inline(always)]
    pub fn keeps_unmatched(self, side: Side) -> bool {
        match side {
            Side::Left => matches!(self, Self::Left | Self::Full | Self::Anti),
            Side::Right => matches!(self, Self::Right | Self::Full),
        }
    }

    /// Whether a left row is a row by itself, given whether it has a match.
    #[inline(always)]
    pub fn keeps_alone(self, is_matched: bool) -> bool {
        if is_matched { self == Self::Semi } else { self.keeps_unmatched(Side::Left) }
    }
}

/// Two expressions of one type that must be equal for rows to match.
#[derive(Clone, Debug, PartialEq)]
pub struct JoinKey {
    /// Over the left input.
    pub left: Expr,
    /// Over the right input.
    pub right: Expr,
    /// As in a [`SortKey`](super::SortKey).
    pub field: Field,
    /// Whether null is equal to null.
    pub matches_nulls: bool,
}

/// Of the right rows with its key, a left row matches only the nearest in time. Of several at that time,
/// it matches the last.
#[derive(Clone, Debug, PartialEq)]
pub struct AsOf {
    /// The times. A null one matches nothing.
    pub times: JoinKey,
    /// How the left time must compare with the right one: `>=`, `>`, `<=` or `<`.
    pub comparison: Comparison,
}

/// The order of a join's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinOrder {
    /// By key, then in the left input's order, then in the right's. Right rows with no match end their key.
    Key,
    /// In the left input's order, then in the right's. It has no place for right rows with no match.
    Left,
    /// Whichever is cheapest. [`optimize`](super::optimize) may reorder such joins and swap their inputs,
    /// and leaves each with one of the other orders.
    Any,
}

/// The rows of two inputs that match. A side with no row has nulls.
#[derive(Clone)]
pub struct Join {
    /// The left input. A hash join streams it.
    pub left: Plan,
    /// The right input. A hash join holds it in memory.
    pub right: Plan,
    /// Which rows it has.
    pub how: How,
    /// With none, every pair of rows may match.
    pub keys: Vec<JoinKey>,
    /// A further condition, over both inputs, for a pair to match.
    pub condition: Option<Expr>,
    /// Set for an as-of join, which is inner or left.
    pub as_of: Option<AsOf>,
    /// Set for a mark join, which is a semi join that keeps every left row, and has whether it matched here.
    pub mark: Option<Attribute>,
    /// Left attributes that are not null where there is no left row, with the right ones that stand in.
    pub stand_ins: Vec<(Attribute, Attribute)>,
    /// The order of its rows.
    pub order: JoinOrder,
    /// Whether the user is told if no row matches.
    pub notes_no_match: bool,
}

impl Join {
    /// A join in key order with no further condition.
    pub fn new(left: Plan, right: Plan, how: How, keys: Vec<JoinKey>) -> Self {
        let (condition, as_of, mark, stand_ins) = Default::default();
        Self {
            left,
            right,
            how,
            keys,
            condition,
            as_of,
            mark,
            stand_ins,
            order: JoinOrder::Key,
            notes_no_match: false,
        }
    }

    /// Whether a row of `side` that matches nothing still gives a row.
    pub(crate) fn keeps_unmatched(&self, side: Side) -> bool {
        self.how.keeps_unmatched(side) || (self.mark.is_some() && side == Side::Left)
    }

    /// Whether a hash join can run it. An inner join's condition becomes a filter of its pairs.
    pub(crate) fn can_be_hashed(&self) -> bool {
        let can_test =
            |own: &Expr| self.how == How::Inner || !(self.how.has_pairs() || own.can_fail());
        !self.how.keeps_unmatched(Side::Right)
            && self.as_of.is_none()
            && self.condition.as_ref().is_none_or(can_test)
    }

    /// Whether its rows have the attributes of the right input.
    pub fn has_right_attributes(&self) -> bool {
        self.how.has_pairs()
    }
}

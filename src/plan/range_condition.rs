//! Finds `value BETWEEN low AND high` in the condition of a join that has no keys.

use super::{Join, Plan, Side};
use crate::expr::{Comparison, Expr, ExprKind, Function};

/// One end of a range.
#[derive(Clone)]
pub(crate) struct RangeEnd {
    pub expr: Expr,
    /// Whether a value that equals it lies within the range.
    pub is_inclusive: bool,
}

/// A condition that a value of one input lies within a range of the other.
#[derive(Clone)]
pub(crate) struct RangeCondition {
    pub value: Expr,
    /// The low end and the high one.
    pub ends: [RangeEnd; 2],
    /// The two comparisons that say so, and the rest of the join's condition.
    pub comparisons: Expr,
    pub rest: Option<Expr>,
}

impl Join {
    /// The range in its condition whose ends are of the input on `side`, if it has no keys.
    pub(crate) fn range_condition(&self, side: Side) -> Option<RangeCondition> {
        let has_no_keys = self.keys.is_empty() && self.as_of.is_none();
        // A lookup computes it for other rows than a comparison of all pairs does.
        let condition = self.condition.as_ref().filter(|own| has_no_keys && !own.can_fail())?;
        let inputs =
            if side == Side::Right { [&self.left, &self.right] } else { [&self.right, &self.left] };
        let mut conjuncts = condition.clone().into_conjuncts();
        let bounds = Vec::from_iter(conjuncts.iter().filter_map(|own| Bound::of(own, inputs)));
        let (low, high) = bounds.iter().filter(|low| low.is_low).find_map(|low| {
            Some((low, bounds.iter().find(|high| !high.is_low && high.value == low.value)?))
        })?;
        let (value, ends) = (low.value.clone(), [low.end.clone(), high.end.clone()]);
        let comparisons = [low.comparison.clone(), high.comparison.clone()];
        conjuncts.retain(|own| !comparisons.contains(own));
        Some(RangeCondition {
            value,
            ends,
            comparisons: Expr::all(comparisons)?,
            rest: Expr::all(conjuncts),
        })
    }
}

/// A `comparison` of a value with one end of a range.
struct Bound<'a> {
    comparison: &'a Expr,
    value: &'a Expr,
    end: RangeEnd,
    is_low: bool,
}

impl<'a> Bound<'a> {
    /// For a value of the first of `inputs`, and an end of the second.
    fn of(comparison: &'a Expr, inputs: [&Plan; 2]) -> Option<Self> {
        let (&ExprKind::Call(Function::Compare(operator), _), [a, b]) =
            (&comparison.kind, comparison.arguments())
        else {
            return None;
        };
        let is_of = |expr: &Expr, input: &Plan| {
            let attributes = expr.attributes();
            !attributes.is_empty() && attributes.iter().all(|&own| input.provides(own))
        };
        let readings = [(a, operator, b), (b, operator.flipped(), a)];
        let (value, operator, end) = readings
            .into_iter()
            .find(|&(value, _, end)| is_of(value, inputs[0]) && is_of(end, inputs[1]))?;
        let (is_low, is_inclusive) = match operator {
            Comparison::Greater => (true, false),
            Comparison::GreaterOrEqual => (true, true),
            Comparison::Less => (false, false),
            Comparison::LessOrEqual => (false, true),
            Comparison::Equal | Comparison::NotEqual => return None,
        };
        Some(Self { comparison, value, end: RangeEnd { expr: end.clone(), is_inclusive }, is_low })
    }
}

//! Simplifies a join by the filter above it.
//!
//! ```text
//! Filter b.x > 0 over a LEFT JOIN b   ─►  an inner join, since a padded row cannot pass
//! Filter mark over a mark join        ─►  a semi join
//! Filter NOT mark over a mark join    ─►  an anti join
//! ```

use super::conditions::{arguments_of, logical};
use crate::expr::{Attribute, DataType, Expr, ExprKind, Function};
use crate::plan::{How, Join, Plan, Side};

/// Stops `join` from keeping the unmatched rows that one of `conjuncts` would drop.
pub(super) fn narrow(join: &mut Join, conjuncts: &[Expr]) {
    if !matches!(join.how, How::Left | How::Right | How::Full) || !join.stand_ins.is_empty() {
        return;
    }
    let keeps = |side, padded: &Plan| {
        join.how.keeps_unmatched(side) && !conjuncts.iter().any(|own| rejects_nulls(own, padded))
    };
    join.how = match (keeps(Side::Left, &join.right), keeps(Side::Right, &join.left)) {
        (true, true) => How::Full,
        (true, false) => How::Left,
        (false, true) => How::Right,
        (false, false) => How::Inner,
    };
}

/// Makes a mark join a semi or an anti join, if one of `conjuncts` asks for that. Returns the mark, which
/// the join no longer has, and its value in the rows that are left.
pub(super) fn unmark(join: &mut Join, conjuncts: &[Expr]) -> Option<(Attribute, bool)> {
    let mark = Expr::from(join.mark?);
    let is_matched = conjuncts.contains(&mark);
    if !is_matched && !conjuncts.contains(&logical(Function::Not, vec![mark])) {
        return None;
    }
    join.how = if is_matched { How::Semi } else { How::Anti };
    Some((join.mark.take()?, is_matched))
}

/// Whether `condition` cannot be true where all attributes of `padded` are null.
fn rejects_nulls(condition: &Expr, padded: &Plan) -> bool {
    let rejects = |part| rejects_nulls(part, padded);
    match &condition.kind {
        ExprKind::Call(Function::And, parts) => parts.iter().any(rejects),
        ExprKind::Call(Function::Or, parts) => parts.iter().all(rejects),
        ExprKind::Call(Function::Not, negated)
            if let Some([tested]) = arguments_of(Function::IsNull, &negated[0]) =>
        {
            is_null(tested, padded)
        }
        _ => is_null(condition, padded),
    }
}

/// Whether `expr` is null where all attributes of `padded` are.
fn is_null(expr: &Expr, padded: &Plan) -> bool {
    let is_null = |argument| is_null(argument, padded);
    match &expr.kind {
        // A padded cell holds the output's spelling of null, which may be read back as text.
        ExprKind::Attribute(own) => own.data_type != DataType::Cell && padded.provides(*own),
        ExprKind::Literal(_) => false,
        ExprKind::Call(Function::And | Function::Or | Function::Coalesce, parts) => {
            parts.iter().all(is_null)
        }
        ExprKind::Call(Function::In, values) => values.len() > 1 && is_null(&values[0]),
        ExprKind::Call(_, arguments) => expr.propagates_nulls() && arguments.iter().any(is_null),
    }
}

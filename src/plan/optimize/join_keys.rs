//! Turns the equalities in a join's condition into its keys, so that it does not try every pair of rows.

use super::conditions::{arguments_of, equality, logical};
use crate::expr::{Attribute, Comparison, DataType, Expr, ExprKind, Function};
use crate::key::Field;
use crate::plan::{Join, JoinKey, JoinOrder, Side, SortKey};

/// Moves the equalities of the condition to the keys, unless that would change the order of the rows.
pub(super) fn find_keys(join: &mut Join) {
    if join.order == JoinOrder::Key || join.as_of.is_some() {
        return;
    }
    let side_of = |own| if join.left.provides(own) { Side::Left } else { Side::Right };
    let (mut keys, mut rest) = (std::mem::take(&mut join.keys), Vec::new());
    for conjunct in join.condition.take().into_iter().flat_map(Expr::into_conjuncts) {
        match as_key(&conjunct, &side_of) {
            Some(key) if !conjunct.can_fail() => keys.push(key),
            // No condition guards the first conjunct, so it would see every row anyway.
            Some(key) if keys.is_empty() && rest.is_empty() => keys.push(key),
            Some(_) if keys.is_empty() => {
                keys.extend(lenient(&conjunct).and_then(|own| as_key(&own, &side_of)));
                rest.push(conjunct);
            }
            _ => rest.push(conjunct),
        }
    }
    (join.keys, join.condition) = (keys, Expr::all(rest));
}

/// The key that `conjunct` is, if it equates an expression of each side.
pub(super) fn as_key(conjunct: &Expr, side_of: &dyn Fn(Attribute) -> Side) -> Option<JoinKey> {
    let not_distinct = arguments_of(Function::NotDistinct, conjunct).map(|own| [&own[0], &own[1]]);
    let [a, b] = equality(conjunct).or(not_distinct)?;
    let side = |expr: &Expr| {
        let mut sides = expr.attributes().into_iter().map(side_of);
        sides.next().filter(|&first| sides.all(|side| side == first))
    };
    let (left, right) = match (side(a)?, side(b)?) {
        (Side::Left, Side::Right) => (a.clone(), b.clone()),
        (Side::Right, Side::Left) => (b.clone(), a.clone()),
        _ => return None,
    };
    let field = SortKey::new(Expr::null(left.data_type), false).field;
    let key = JoinKey { left, right, field, matches_nulls: not_distinct.is_some() };
    is_compared_as_usual(&key.left, field).then_some(key)
}

/// The condition that means the same as `key`, if there is one.
pub(super) fn as_condition(key: &JoinKey) -> Option<Expr> {
    let equal = Function::Compare(Comparison::Equal);
    let function = if key.matches_nulls { Function::NotDistinct } else { equal };
    is_compared_as_usual(&key.left, key.field)
        .then(|| logical(function, vec![key.left.clone(), key.right.clone()]))
}

/// Whether values of `expr` are one key under `field` just where `=` holds for them.
pub(super) fn is_compared_as_usual(expr: &Expr, field: Field) -> bool {
    !matches!(expr.data_type, DataType::Cell | DataType::Null)
        && field.kind == SortKey::new(Expr::null(expr.data_type), false).field.kind
}

/// A condition that cannot fail, and is true wherever `conjunct` is, if `TRY_CAST` makes one.
pub(super) fn lenient(conjunct: &Expr) -> Option<Expr> {
    fn tried(expr: &Expr) -> Expr {
        let ExprKind::Call(function, arguments) = &expr.kind else { return expr.clone() };
        let function =
            if let Function::Cast(to) = *function { Function::TryCast(to) } else { *function };
        Expr::folded(function, arguments.iter().map(tried).collect(), expr.data_type)
    }
    Some(tried(conjunct)).filter(|own| !own.can_fail())
}

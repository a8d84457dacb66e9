//! Brings a condition into a list of simple conjuncts, which can move one by one.
//!
//! ```text
//! (k = j AND a) OR (k = j AND b)  ─►  k = j,  a OR b
//! NOT (a < 1 OR NOT b)            ─►  a >= 1,  b
//! x + 1 < 3, where x is 1         ─►  nothing
//! ```

use crate::expr::{Attribute, Comparison, DataType, Expr, ExprKind, Function, Value};

/// Adds the conjuncts of `condition` that the list does not have yet.
pub(super) fn add_conjuncts(condition: Expr, conjuncts: &mut Vec<Expr>) {
    for conjunct in normalized(condition).into_conjuncts() {
        if conjunct.as_literal() != Some(&Value::Boolean(true)) && !conjuncts.contains(&conjunct) {
            conjuncts.push(conjunct);
        }
    }
}

/// Puts the cheap conjuncts first. Those that can fail go last, and keep their order.
pub(super) fn sort_by_cost(conjuncts: &mut [Expr]) {
    conjuncts.sort_by_cached_key(|own| if own.can_fail() { usize::MAX } else { cost(own) });
}

/// Roughly how long `expr` takes for a row, where a comparison of numbers takes 1.
fn cost(expr: &Expr) -> usize {
    let own = match expr.kind {
        ExprKind::Attribute(_) => usize::from(expr.data_type.is_text()),
        ExprKind::Literal(_) => 0,
        ExprKind::Call(Function::Named(_), _) if expr.has_regexp() => 30,
        ExprKind::Call(Function::Named("+" | "-" | "*"), _) => 1,
        ExprKind::Call(Function::Named(_) | Function::Cast(_) | Function::TryCast(_), _) => 8,
        ExprKind::Call(Function::In, _) => 2,
        ExprKind::Call(..) => 1,
    };
    own + expr.arguments().iter().map(cost).sum::<usize>()
}

/// A call of a logical `function` or a comparison, whose `arguments` have the right types.
pub(super) fn logical(function: Function, arguments: Vec<Expr>) -> Expr {
    Expr::folded(function, arguments, DataType::Boolean)
}

/// The arguments of `expr`, if it is a call of `function`.
pub(super) fn arguments_of(function: Function, expr: &Expr) -> Option<&[Expr]> {
    matches!(expr.kind, ExprKind::Call(own, _) if own == function).then(|| expr.arguments())
}

/// The two sides of `expr`, if it is `a = b`.
pub(super) fn equality(expr: &Expr) -> Option<[&Expr; 2]> {
    arguments_of(Function::Compare(Comparison::Equal), expr).map(|sides| [&sides[0], &sides[1]])
}

/// As [`Expr::substitute`], with the constants folded that this gives.
pub(super) fn substituted(expr: &Expr, replace: &impl Fn(Attribute) -> Option<Expr>) -> Expr {
    let ExprKind::Call(function, arguments) = &expr.kind else { return expr.substitute(replace) };
    let arguments = arguments.iter().map(|argument| substituted(argument, replace));
    Expr::folded(*function, arguments.collect(), expr.data_type)
}

/// Whether `expr` is the same for rows whose attributes compare as equal. `1.0` and `1` do, but differ as text.
pub(super) fn respects_equality(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Attribute(_) => {
            !matches!(expr.data_type, DataType::Number | DataType::Float | DataType::Cell)
        }
        ExprKind::Call(
            Function::Compare(_) | Function::NotDistinct | Function::In | Function::IsNull,
            arguments,
        ) => arguments.iter().all(|argument| match argument.as_attribute() {
            Some(attribute) => attribute.data_type != DataType::Cell,
            None => respects_equality(argument),
        }),
        _ => expr.arguments().iter().all(respects_equality),
    }
}

/// The same condition with each `NOT` moved inwards, and with what all branches of an `OR` share taken out.
fn normalized(condition: Expr) -> Expr {
    let all = |parts: Vec<Expr>| parts.into_iter().map(normalized).collect();
    match condition.kind {
        ExprKind::Call(Function::And, parts) => logical(Function::And, all(parts)),
        ExprKind::Call(Function::Or, parts) => factored(logical(Function::Or, all(parts))),
        ExprKind::Call(Function::Not, mut negated) => negation(negated.remove(0)),
        _ => condition,
    }
}

fn negation(condition: Expr) -> Expr {
    use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
    let all = |parts: Vec<Expr>| parts.into_iter().map(negation).collect();
    match condition.kind {
        ExprKind::Call(Function::And, parts) => factored(logical(Function::Or, all(parts))),
        ExprKind::Call(Function::Or, parts) => logical(Function::And, all(parts)),
        ExprKind::Call(Function::Not, mut negated) => normalized(negated.remove(0)),
        ExprKind::Call(Function::Compare(comparison), sides) => {
            let opposite = match comparison {
                Equal => NotEqual,
                NotEqual => Equal,
                Less => GreaterOrEqual,
                LessOrEqual => Greater,
                Greater => LessOrEqual,
                GreaterOrEqual => Less,
            };
            logical(Function::Compare(opposite), sides)
        }
        _ => logical(Function::Not, vec![condition]),
    }
}

fn factored(condition: Expr) -> Expr {
    let Some(branches) = arguments_of(Function::Or, &condition) else { return condition };
    let is_same = |a: &Expr, b: &Expr| {
        a == b || equality(a).is_some_and(|[left, right]| equality(b) == Some([right, left]))
    };
    let has = |list: &[Expr], conjunct: &Expr| list.iter().any(|own| is_same(own, conjunct));
    let mut common = conjuncts_of(&branches[0]).to_vec();
    common.retain(|own| {
        branches.iter().all(|branch| has(conjuncts_of(branch), own)) && !own.can_fail()
    });
    if common.is_empty() {
        return condition;
    }
    let rest = branches.iter().map(|branch| {
        let rest = conjuncts_of(branch).iter().filter(|own| !has(&common, own));
        Expr::all(rest.cloned()).unwrap_or_else(|| Value::Boolean(true).into())
    });
    let rest = logical(Function::Or, rest.collect());
    common.push(rest);
    logical(Function::And, common)
}

/// The parts of an `AND`, or else `condition` itself.
pub(super) fn conjuncts_of(condition: &Expr) -> &[Expr] {
    arguments_of(Function::And, condition).unwrap_or(std::slice::from_ref(condition))
}

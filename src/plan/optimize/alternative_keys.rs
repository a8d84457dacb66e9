//! Gives keys to an inner join on `a.x = b.x OR a.y = b.y`, which would else try every pair of rows.
//!
//! Each input's rows are repeated for each branch of the `OR`, with its number. A copy is keyed by that
//! number and by that branch's key. A pair that meets under several branches is kept under the first that holds.

use super::conditions::{arguments_of, conjuncts_of, logical};
use super::join_keys::as_key;
use crate::expr::{Comparison, DataType, Expr, Function, RelationId, Value};
use crate::plan::{ConstantRows, How, Join, JoinKey, JoinOrder, Plan, Side, SortKey};

/// Trying this many pairs costs less than the copies and their exchange.
const FEW_PAIRS: f64 = 1e6;

/// Keys a `join` that has no keys and whose inputs have so many `rows`, if each branch of an `OR` has one.
pub(super) fn find_alternative_keys(join: &mut Join, rows: [f64; 2]) {
    if !join.keys.is_empty() || rows[0] * rows[1] <= FEW_PAIRS {
        return;
    }
    let Some(condition) = join.condition.as_ref().filter(|own| !own.can_fail()) else { return };
    let side_of = |own| if join.left.provides(own) { Side::Left } else { Side::Right };
    let keyed = |branch: Expr| {
        let mut keys = conjuncts_of(&branch).iter().filter_map(|own| as_key(own, &side_of));
        let key = keys.find(|key| !key.matches_nulls)?;
        Some((branch, key))
    };
    let all_keyed =
        |conjunct| branches(conjunct)?.into_iter().map(keyed).collect::<Option<Vec<_>>>();
    let Some(branches) = conjuncts_of(condition).iter().find_map(all_keyed) else { return };
    if branches.len() as f64 >= rows[0].min(rows[1]) {
        return;
    }
    let left = repeat(&mut join.left, branches.iter().map(|own| own.1.left.clone()).collect());
    let right = repeat(&mut join.right, branches.iter().map(|own| own.1.right.clone()).collect());
    let numbered =
        branches.into_iter().enumerate().flat_map(|(nth, own)| [own.0, number(nth).into()]);
    let first = case(numbered.collect(), DataType::Number);
    let is_first = equal(first, left[0].clone());
    join.condition = Expr::all([is_first].into_iter().chain(join.condition.take()));
    let key = |(left, right): (Expr, Expr)| {
        let field = SortKey::new(Expr::null(left.data_type), false).field;
        JoinKey { left, right, field, matches_nulls: true }
    };
    (join.keys, join.order) = (left.into_iter().zip(right).map(key).collect(), JoinOrder::Key);
}

/// The branches of an `OR`, or the equalities that an `IN` stands for.
fn branches(condition: &Expr) -> Option<Vec<Expr>> {
    if let Some([value, items @ ..]) = arguments_of(Function::In, condition) {
        return Some(items.iter().map(|item| equal(value.clone(), item.clone())).collect());
    }
    arguments_of(Function::Or, condition).map(<[Expr]>::to_vec)
}

/// Repeats each row of `input` for each of `keys` that it has. Returns the number of a copy, and then each
/// key, which is null in the copies for the others.
fn repeat(input: &mut Plan, keys: Vec<Expr>) -> Vec<Expr> {
    let branch = RelationId::fresh().attribute(0, DataType::Number);
    let rows = (0..keys.len()).map(|nth| vec![number(nth)]).collect();
    let numbers = Plan::Values(ConstantRows { attributes: vec![branch], rows });
    let copies =
        Join { order: JoinOrder::Left, ..Join::new(input.take(), numbers, How::Inner, Vec::new()) };
    let in_own_copy = |(nth, key): (usize, Expr)| {
        let data_type = key.data_type;
        case(vec![equal(branch.into(), number(nth).into()), key], data_type)
    };
    let keys: Vec<_> = keys.into_iter().enumerate().map(in_own_copy).collect();
    let is_present =
        |key: &Expr| logical(Function::Not, vec![logical(Function::IsNull, vec![key.clone()])]);
    let has_key = logical(Function::Or, keys.iter().map(is_present).collect());
    *input = Plan::Join(Box::new(copies)).filter(has_key);
    [branch.into()].into_iter().chain(keys).collect()
}

fn number(nth: usize) -> Value {
    Value::from(nth as i64)
}

fn equal(a: Expr, b: Expr) -> Expr {
    logical(Function::Compare(Comparison::Equal), vec![a, b])
}

/// A `CASE` of conditions and results in turn, with no `ELSE`.
fn case(mut arguments: Vec<Expr>, data_type: DataType) -> Expr {
    arguments.push(Expr::null(data_type));
    Expr::folded(Function::Case, arguments, data_type)
}

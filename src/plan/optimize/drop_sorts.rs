//! Drops a sort whose input can come in that order by itself.
//!
//! ```text
//! Sort by b descending, a   ─►   Aggregate by b descending, a
//!   Aggregate by a, b
//!
//! Sort by a.k               ─►   Join on a.k = b.k, in key order
//!   Join on a.k = b.k
//! ```

use super::join_keys::{find_keys, is_compared_as_usual};
use crate::expr::Expr;
use crate::plan::{Aggregation, How, Join, JoinKey, JoinOrder, Plan, Sort, SortKey};

pub(super) fn drop_sorts(plan: Plan) -> Plan {
    let mut plan = plan.map_inputs(drop_sorts);
    if let Plan::Sort(sort) = &mut plan
        && let Sort { input, keys, order_by, first: None, offset: 0, limit: None } = &mut **sort
        && order_by.is_empty()
        && !keys.is_empty()
        && takes_order(input, keys)
    {
        plan.replace_with(|plan| if let Plan::Sort(sort) = plan { sort.input } else { plan });
    }
    plan
}

/// Makes the rows of `plan` come in the order of `keys`, if that costs nothing.
fn takes_order(plan: &mut Plan, keys: &[SortKey]) -> bool {
    match plan {
        Plan::Filter(filter) => takes_order(&mut filter.input, keys),
        Plan::Compute(compute) => takes_order(&mut compute.input, keys),
        Plan::Aggregation(aggregation) => groups_take_order(aggregation, keys),
        Plan::Join(join) => join_takes_order(join, keys),
        _ => false,
    }
}

/// For each of `keys`, which of `count` others it `is`, if that pairs them all off.
fn permutation(
    keys: &[SortKey],
    count: usize,
    is: impl Fn(&SortKey, usize) -> bool,
) -> Option<Vec<usize>> {
    let places = keys.iter().map(|key| (0..count).find(|&place| is(key, place)));
    let places: Vec<_> = places.collect::<Option<_>>()?;
    (places.len() == count && (0..count).all(|place| places.contains(&place))).then_some(places)
}

fn groups_take_order(aggregation: &mut Aggregation, keys: &[SortKey]) -> bool {
    let own = &aggregation.keys;
    let is = |key: &SortKey, place: usize| {
        key.expr.as_attribute() == Some(own[place].0) && key.field.kind == own[place].1.field.kind
    };
    let Some(places) = permutation(keys, own.len(), is) else { return false };
    let reordered = places.into_iter().zip(keys).map(|(place, key)| {
        (own[place].0, SortKey { expr: own[place].1.expr.clone(), field: key.field })
    });
    aggregation.keys = reordered.collect();
    true
}

/// Only a join of two tables is fixed in this way, since a larger one gains more from being reordered.
fn join_takes_order(join: &mut Join, keys: &[SortKey]) -> bool {
    let is_table = |mut plan: &Plan| {
        while let Plan::Filter(_) | Plan::Compute(_) = plan {
            plan = plan.inputs()[0];
        }
        plan.inputs().is_empty()
    };
    // With several keys, the rows that have a null in one are not in the order of the others.
    let has_null_keys = !matches!(join.how, How::Inner | How::Semi) || join.mark.is_some();
    if join.order != JoinOrder::Any
        || matches!(join.how, How::Right | How::Full)
        || (has_null_keys && keys.len() > 1)
        || join.as_of.is_some()
        || !is_table(&join.left)
        || !is_table(&join.right)
    {
        return false;
    }
    find_keys(join);
    let is = |key: &SortKey, place: usize| {
        let JoinKey { left, right, field, .. } = &join.keys[place];
        let is_key = |own: &Expr| *own == key.expr;
        (is_key(left) || (is_key(right) && join.how == How::Inner))
            && key.field.kind == field.kind
            && is_compared_as_usual(left, *field)
    };
    let Some(places) = permutation(keys, join.keys.len(), is) else { return false };
    let reordered = places.into_iter().zip(keys);
    let reordered =
        reordered.map(|(own, key)| JoinKey { field: key.field, ..join.keys[own].clone() });
    (join.keys, join.order) = (reordered.collect(), JoinOrder::Key);
    true
}

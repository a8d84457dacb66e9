//! Moves each conjunct of a filter or of a join's condition as near to the scans as it can go.
//!
//! ```text
//! Filter a.x = 1 AND a.k = b.k       Join on a.k = b.k
//!   Join                        ─►     Filter a.x = 1
//!     Scan a                             Scan a
//!     Scan b                           Scan b
//! ```
//!
//! A conjunct that can fail passes only nodes that drop no rows.

use super::conditions::{add_conjuncts, respects_equality, sort_by_cost, substituted};
use super::implied_filters::{Equalities, implied_by_branches};
use super::join_keys::{as_condition, is_compared_as_usual};
use super::outer_joins;
use crate::expr::{Attribute, Expr, Value};
use crate::plan::{Compute, How, Join, JoinOrder, Plan, Side, SortKey};

/// A conjunct stays above a node if it would grow by more than this many terms below it. Columns that are
/// computed from others could double it at each step.
const MOST_GROWTH: usize = 64;

pub(super) fn push_filters(plan: Plan) -> Plan {
    push(plan, Vec::new())
}

/// The rows of `plan` for which all `conjuncts` are true.
fn push(mut plan: Plan, conjuncts: Vec<Expr>) -> Plan {
    // What each input is to be filtered by, for a conjunct that can pass the node.
    let below = |plan: &Plan, conjunct: &Expr| -> Option<Vec<Expr>> {
        let moved = match plan {
            Plan::Compute(compute) => vec![below_compute(compute, conjunct)?],
            Plan::Aggregation(aggregation) if !aggregation.keys.is_empty() => {
                let keys = aggregation.keys.iter().map(|(own, key)| (*own, key));
                vec![below_groups(keys.collect(), conjunct)?]
            }
            Plan::Window(window) => {
                let keys = window.partition_by.iter();
                let keys = keys.filter_map(|key| Some((key.expr.as_attribute()?, key)));
                vec![below_groups(keys.collect(), conjunct)?]
            }
            Plan::Sort(sort) if sort.keeps_all() => {
                vec![conjunct.clone()]
            }
            Plan::Union(union) => {
                let moved = union.inputs.iter().map(|(_, columns)| {
                    substituted(conjunct, &|own| Some(columns[own.index as usize].clone()))
                });
                moved.collect()
            }
            _ => return None,
        };
        let most = conjunct.size() + MOST_GROWTH;
        moved.iter().all(|own| own.size() <= most).then_some(moved)
    };
    match plan {
        Plan::Filter(filter) => {
            let mut all = Vec::new();
            let conditions = std::iter::once(filter.condition).chain(conjuncts);
            conditions.for_each(|condition| add_conjuncts(condition, &mut all));
            return push(filter.input, all);
        }
        Plan::Join(join) => return push_into_join(*join, conjuncts),
        _ => {}
    }
    let (mut pushed, mut kept) = (vec![Vec::new(); plan.inputs().len()], Vec::new());
    for conjunct in conjuncts {
        // One that can fail must not overtake a conjunct that guards it.
        let moved = below(&plan, &conjunct);
        match moved.filter(|moved| kept.is_empty() || !moved.iter().any(Expr::can_fail)) {
            Some(moved) => {
                moved.into_iter().zip(&mut pushed).for_each(|(own, list)| add_conjuncts(own, list));
            }
            None => kept.push(conjunct),
        }
    }
    for (input, conjuncts) in plan.inputs_mut().into_iter().zip(pushed) {
        input.replace_with(|input| push(input, conjuncts));
    }
    filtered(plan, kept)
}

fn filtered(plan: Plan, mut conjuncts: Vec<Expr>) -> Plan {
    sort_by_cost(&mut conjuncts);
    plan.filter_all(conjuncts)
}

fn below_compute(compute: &Compute, conjunct: &Expr) -> Option<Expr> {
    let column = |attribute| compute.columns.iter().find(|column| column.0 == attribute);
    // Just above a scan, a filter that reads a computed column saves computing it again.
    let is_computed = |attribute| column(attribute).is_some_and(|own| own.1.size() > 1);
    if compute.input.inputs().is_empty() && conjunct.attributes().into_iter().any(is_computed) {
        return None;
    }
    Some(substituted(conjunct, &|attribute| Some(column(attribute)?.1.clone())))
}

/// A conjunct that keeps or drops whole groups, as a filter of their rows. Each key has its attribute.
fn below_groups(keys: Vec<(Attribute, &SortKey)>, conjunct: &Expr) -> Option<Expr> {
    let key = |attribute| {
        let (_, key) = keys.iter().find(|key| key.0 == attribute)?;
        is_compared_as_usual(&key.expr, key.field).then(|| key.expr.clone())
    };
    let reads_only_keys = conjunct.attributes().into_iter().all(|own| key(own).is_some());
    (reads_only_keys && respects_equality(conjunct)).then(|| substituted(conjunct, &key))
}

fn push_into_join(mut join: Join, mut above: Vec<Expr>) -> Plan {
    if let Some((mark, is_matched)) = outer_joins::unmark(&mut join, &above) {
        let value = Expr::from(Value::Boolean(is_matched));
        let mut rest = Vec::new();
        for conjunct in &above {
            add_conjuncts(
                substituted(conjunct, &|own| (own == mark).then(|| value.clone())),
                &mut rest,
            );
        }
        let input = push_into_join(join, rest);
        return Plan::Compute(Box::new(Compute { input, columns: vec![(mark, value)] }));
    }
    outer_joins::narrow(&mut join, &above);

    let mut on = Vec::new();
    if let Some(condition) = join.condition.take() {
        add_conjuncts(condition, &mut on);
    }
    // The condition of an inner join and the filter above it mean the same. In key order, a filter must not
    // become a further key.
    if join.how == How::Inner && join.as_of.is_none() && join.order != JoinOrder::Key {
        let (failing, safe): (Vec<_>, Vec<_>) = above.into_iter().partition(Expr::can_fail);
        on.extend(safe);
        above = failing;
    }
    let mut equalities = Equalities::default();
    join.keys.iter().filter_map(as_condition).for_each(|key| equalities.add(&key));
    on.iter().for_each(|conjunct| equalities.add(conjunct));
    equalities.add_joins(&join.left);
    equalities.add_joins(&join.right);
    // The filter above says nothing of the rows of a padded input, since dropping those would pad others.
    let is_never_padded = |conjunct: &&Expr| match join.how {
        How::Left => join.left.can_evaluate(conjunct),
        How::Right => join.right.can_evaluate(conjunct),
        _ => true,
    };
    let implied = equalities.implied(on.iter().chain(above.iter().filter(is_never_padded)));

    let mut pushed = [Side::Left, Side::Right].map(|side| {
        let (input, other) = match side {
            Side::Left => (&join.left, Side::Right),
            Side::Right => (&join.right, Side::Left),
        };
        // An as-of join would match an earlier right row in place of one that is dropped.
        let is_searched = side == Side::Right && join.as_of.is_some();
        let is_padded = join.how.keeps_unmatched(other);
        let is_kept = join.how.keeps_unmatched(side) || (side == Side::Left && join.mark.is_some());
        let mut pushed = Vec::new();
        if !is_searched && !is_padded && (side == Side::Left || join.has_right_attributes()) {
            take_for(input, &mut above, &mut pushed);
        }
        if join.as_of.is_none() && !is_kept {
            take_for(input, &mut on, &mut pushed);
            take_for(input, &mut implied.clone(), &mut pushed);
        }
        pushed
    });
    join.left.replace_with(|left| push(left, std::mem::take(&mut pushed[0])));
    join.right.replace_with(|right| push(right, std::mem::take(&mut pushed[1])));
    sort_by_cost(&mut on);
    join.condition = Expr::all(on);
    filtered(Plan::Join(Box::new(join)), above)
}

/// Moves those `conjuncts` to `pushed` that `input` can evaluate, and adds what the others imply of it.
fn take_for(input: &Plan, conjuncts: &mut Vec<Expr>, pushed: &mut Vec<Expr>) {
    conjuncts.retain(|conjunct| {
        let is_moved = input.can_evaluate(conjunct) && !conjunct.can_fail();
        let moved =
            if is_moved { Some(conjunct.clone()) } else { implied_by_branches(conjunct, input) };
        moved.into_iter().for_each(|moved| add_conjuncts(moved, pushed));
        !is_moved
    });
}

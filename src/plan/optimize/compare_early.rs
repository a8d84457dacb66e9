//! For a live plan, compares the aggregates of a one-row aggregation before that row is joined to others.
//!
//! `x IN (subquery)` joins each row with the subquery's counts, to tell whether that is empty or has a null.
//! The counts change in every epoch, and all rows would then be joined again. The comparisons seldom change.

use crate::expr::{Attribute, Expr, ExprKind, Function, RelationId};
use crate::plan::{Compute, Plan};

/// A one-row aggregation's attributes, and the comparisons that are computed just above it.
struct OneRow {
    attributes: Vec<Attribute>,
    comparisons: Vec<(Attribute, Expr)>,
}

pub(super) fn compare_early(mut plan: Plan) -> Plan {
    let mut rows = Vec::new();
    take_comparisons(&mut plan, &mut rows);
    add_comparisons(plan, &mut rows.into_iter())
}

fn take_comparisons(plan: &mut Plan, rows: &mut Vec<OneRow>) {
    plan.inputs_mut().into_iter().for_each(|input| take_comparisons(input, rows));
    plan.exprs_mut().into_iter().for_each(|expr| replace(expr, rows));
    if let Plan::Aggregation(aggregation) = plan
        && aggregation.keys.is_empty()
    {
        rows.push(OneRow {
            attributes: aggregation.attributes().collect(),
            comparisons: Vec::new(),
        });
    }
}

/// Only attributes and constants are compared early. Such a comparison cannot fail, and is null where an outer
/// join pads the row.
fn replace(expr: &mut Expr, rows: &mut [OneRow]) {
    let ExprKind::Call(function, arguments) = &mut expr.kind else { return };
    let is_own = |row: &&mut OneRow| {
        let has = |own: &Expr| own.as_attribute().is_some_and(|own| row.attributes.contains(&own));
        arguments.iter().any(has)
            && arguments.iter().all(|own| has(own) || own.as_literal().is_some())
    };
    match rows.iter_mut().find(is_own).filter(|_| matches!(function, Function::Compare(_))) {
        Some(row) => {
            let attribute = RelationId::fresh().attribute(0, expr.data_type);
            row.comparisons.push((attribute, std::mem::replace(expr, attribute.into())));
        }
        None => arguments.iter_mut().for_each(|argument| replace(argument, rows)),
    }
}

/// `rows` has the one-row aggregations of `plan`, each after those below it.
fn add_comparisons(plan: Plan, rows: &mut impl Iterator<Item = OneRow>) -> Plan {
    let input = plan.map_inputs(|input| add_comparisons(input, rows));
    if !matches!(&input, Plan::Aggregation(aggregation) if aggregation.keys.is_empty()) {
        return input;
    }
    let columns = rows.next().expect("it has been listed").comparisons;
    Plan::Compute(Box::new(Compute { input, columns }))
}

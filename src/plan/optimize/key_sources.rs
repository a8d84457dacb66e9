//! Finds a cheap part of a plan that has all the values of one of its keys, for a semi join to filter by.

use super::join_keys::is_compared_as_usual;
use crate::expr::Expr;
use crate::plan::estimate::{Estimator, cost};
use crate::plan::{How, JoinKey, Plan};

/// The parts of `plan` that can be run again, each with an expression that takes every value there that
/// `key` takes in `plan`, null aside.
pub(super) fn key_sources<'p>(plan: &'p Plan, key: &Expr) -> Vec<(&'p Plan, Expr)> {
    let mut sources = Vec::new();
    find_sources(plan, key, &mut sources);
    sources
}

/// What it costs to run a copy of `source` and to hold its rows in a hash table.
pub(super) fn cost_of_copy(source: &Plan, estimator: &mut Estimator) -> f64 {
    fn scans(plan: &Plan, estimator: &mut Estimator) -> f64 {
        match plan {
            Plan::Scan(scan) => estimator.cost_of_scan(scan),
            Plan::Shared(_) => estimator.estimate(plan).rows * cost::KEEP_ROW,
            _ => plan.inputs().into_iter().map(|input| scans(input, estimator)).sum(),
        }
    }
    scans(source, estimator) + estimator.estimate(source).rows * cost::EXCHANGE + cost::DATAFLOW
}

fn find_sources<'p>(plan: &'p Plan, key: &Expr, sources: &mut Vec<(&'p Plan, Expr)>) {
    let Some(attribute) = key.as_attribute().filter(|&own| plan.provides(own)) else { return };
    if is_plain(plan) {
        sources.push((plan, key.clone()));
    }
    match plan {
        Plan::Filter(_) | Plan::Compute(_) => find_sources(plan.inputs()[0], key, sources),
        Plan::Join(join) if join.stand_ins.is_empty() && join.mark != Some(attribute) => {
            let is_left = join.left.provides(attribute);
            let (own, other) =
                if is_left { (&join.left, &join.right) } else { (&join.right, &join.left) };
            find_sources(own, key, sources);
            let is_matched = matches!(join.how, How::Inner | How::Semi) && join.mark.is_none();
            for JoinKey { left, right, field, .. } in join.keys.iter().filter(|_| is_matched) {
                let (own, equal) = if is_left { (left, right) } else { (right, left) };
                if own == key && is_compared_as_usual(own, *field) {
                    find_sources(other, equal, sources);
                }
            }
        }
        _ => {}
    }
}

/// Whether `plan` only filters and joins files or shared rows. A copy of it holds no aggregation, so the
/// attributes that it repeats are never in scope twice.
fn is_plain(plan: &Plan) -> bool {
    match plan {
        Plan::Scan(scan) => scan.input.size().is_some(),
        Plan::Shared(_) => true,
        Plan::Values(_) | Plan::Filter(_) | Plan::Compute(_) | Plan::Join(_) => {
            plan.inputs().into_iter().all(is_plain)
        }
        _ => false,
    }
}

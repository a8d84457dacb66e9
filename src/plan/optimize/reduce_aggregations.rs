//! Aggregates only the groups that a join will match, where a cheap part of its other input tells which.
//!
//! ```text
//! Join on p.k = k              Join on p.k = k
//!   Filter, Scan p       ─►      Filter, Scan p
//!   Aggregate by l.k             Aggregate by l.k
//!     Scan l                       Semi join on l.k = p.k
//!                                    Scan l
//!                                    Filter, Scan p
//! ```
//!
//! This is the shape of a correlated scalar subquery. A semi or anti join of a plain table needs no such
//! help, since a merge join's Bloom filter does the same for it.

use super::join_keys::is_compared_as_usual;
use super::key_sources::{cost_of_copy, key_sources};
use crate::plan::estimate::{Estimator, cost};
use crate::plan::{How, Join, JoinKey, JoinOrder, Plan, Side};

pub(super) fn reduce_aggregations(mut plan: Plan, estimator: &mut Estimator) -> Plan {
    if let Plan::Join(join) = &mut plan {
        let Join { left, right, how, keys, mark, .. } = &mut **join;
        if !how.keeps_unmatched(Side::Right) {
            reduce(right, left, keys, estimator);
        }
        if !how.keeps_unmatched(Side::Left) && mark.is_none() {
            let swapped = |key: &JoinKey| JoinKey {
                left: key.right.clone(),
                right: key.left.clone(),
                ..key.clone()
            };
            reduce(left, right, &keys.iter().map(swapped).collect::<Vec<_>>(), estimator);
        }
    }
    plan.map_inputs(|input| reduce_aggregations(input, estimator))
}

/// Reduces `groups`, if they are an aggregation and that pays. The `keys` have them on the right.
fn reduce(groups: &mut Plan, other: &Plan, keys: &[JoinKey], estimator: &mut Estimator) {
    let aggregation = match groups {
        Plan::Filter(filter) => return reduce(&mut filter.input, other, keys, estimator),
        Plan::Compute(compute) => return reduce(&mut compute.input, other, keys, estimator),
        Plan::Aggregation(aggregation) => aggregation,
        _ => return,
    };
    let mut best: Option<(f64, &Plan, JoinKey)> = None;
    for key in keys.iter().filter(|key| !key.matches_nulls) {
        let grouped = aggregation.keys.iter().find(|own| key.right.as_attribute() == Some(own.0));
        let Some((_, grouped)) = grouped.filter(|(_, own)| {
            own.expr.as_attribute().is_some()
                && is_compared_as_usual(&own.expr, own.field)
                && is_compared_as_usual(&own.expr, key.field)
        }) else {
            continue;
        };
        let rows = estimator.estimate(&aggregation.input).rows;
        for (source, values) in key_sources(other, &key.left) {
            let key = JoinKey { left: grouped.expr.clone(), right: values, ..key.clone() };
            let held = estimator.estimate(source).rows;
            let dropped = rows * (1.0 - estimator.matched_share(held, std::slice::from_ref(&key)));
            let gain =
                dropped * cost::EXCHANGE - rows * cost::PROBE - cost_of_copy(source, estimator);
            if gain > best.as_ref().map_or(0.0, |best| best.0) {
                best = Some((gain, source, key));
            }
        }
    }
    if let Some((_, source, key)) = best {
        add_semi_join(&mut aggregation.input, source.clone(), key);
    }
}

/// Keeps the rows of `plan` that have a match in `source`, as near to the scan of their `key` as it can.
fn add_semi_join(plan: &mut Plan, source: Plan, key: JoinKey) {
    match plan {
        Plan::Compute(compute) if compute.input.can_evaluate(&key.left) => {
            add_semi_join(&mut compute.input, source, key);
        }
        Plan::Join(join) if join.how == How::Inner && join.left.can_evaluate(&key.left) => {
            add_semi_join(&mut join.left, source, key);
        }
        _ => plan.replace_with(|plan| {
            let join = Join::new(plan, source, How::Semi, vec![key]);
            Plan::Join(Box::new(Join { order: JoinOrder::Left, ..join }))
        }),
    }
}

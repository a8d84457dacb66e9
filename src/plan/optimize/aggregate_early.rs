//! Aggregates the right input of a left join by its keys first, where that leaves far fewer rows to exchange.
//!
//! ```text
//! Aggregate by c.name: count(o.id)        Aggregate by c.name: coalesce(sum(n), 0)
//!   Left join on c.id = o.c          ─►     Left join on c.id = o.c
//!     Scan c                                  Scan c
//!     Scan o                                  Aggregate by o.c: n = count(o.id)
//!                                               Scan o
//! ```
//!
//! An inner join has its large input on the left. It gains nothing from this, since a probe of its small input
//! costs no more than finding a row's group.

use super::join_keys::is_compared_as_usual;
use crate::expr::{Attribute, DataType, Expr, Function, RelationId, Value};
use crate::plan::estimate::{Estimator, cost};
use crate::plan::{Aggregate, Aggregation, Compute, How, JoinOrder, Plan, SortKey};

/// The most groups that a worker is expected to hold before the exchange.
const MOST_GROUPS: f64 = 1e6;

/// The least rows of an average group.
const LEAST_GROUP_ROWS: f64 = 4.0;

pub(super) fn aggregate_early(plan: Plan, estimator: &mut Estimator) -> Plan {
    let mut plan = plan.map_inputs(|input| aggregate_early(input, estimator));
    let Plan::Aggregation(aggregation) = &mut plan else { return plan };
    match split(aggregation, estimator) {
        Some(columns) => Plan::Compute(Box::new(Compute { input: plan, columns })),
        None => plan,
    }
}

/// Divides `aggregation` into two, if it can and that pays. Returns how its counts are then computed.
fn split(
    aggregation: &mut Aggregation,
    estimator: &mut Estimator,
) -> Option<Vec<(Attribute, Expr)>> {
    let Aggregation { input: Plan::Join(join), keys, aggregates, checked_keys } = aggregation
    else {
        return None;
    };
    // The columns of a padded row are null, so it adds nothing to a count or a sum of them.
    let is_of_right = |(_, aggregate): &(Attribute, Aggregate)| match aggregate {
        Aggregate::Count(Some(value)) | Aggregate::Sum(value) => {
            value.as_attribute().is_some_and(|own| {
                // Sums of floats would be rounded twice.
                !matches!(own.data_type, DataType::Float | DataType::Cell)
                    && join.right.provides(own)
            })
        }
        Aggregate::Count(None) => true,
        _ => false,
    };
    let fits = join.how == How::Left
        && join.order == JoinOrder::Key
        && join.condition.is_none()
        && join.as_of.is_none()
        && join.keys.iter().all(|key| is_compared_as_usual(&key.right, key.field))
        && checked_keys.is_empty()
        && keys.iter().all(|key| join.left.can_evaluate(&key.1.expr))
        && aggregates.iter().all(is_of_right);
    if !fits || join.keys.is_empty() {
        return None;
    }
    let rows = estimator.estimate(&join.right).rows;
    let groups = estimator.distinct(join.keys.iter().map(|key| &key.right));
    if groups > MOST_GROUPS.min(rows / LEAST_GROUP_ROWS) || rows * cost::EXCHANGE < cost::DATAFLOW {
        return None;
    }

    let (relation, mut count) = (RelationId::fresh(), 0);
    let mut fresh = |data_type| {
        count += 1;
        relation.attribute(count - 1, data_type)
    };
    let (mut early_keys, mut early, mut counts) = (Vec::new(), Vec::new(), Vec::new());
    for key in &mut join.keys {
        let own = fresh(key.right.data_type);
        let expr = std::mem::replace(&mut key.right, own.into());
        early_keys.push((own, SortKey { expr, field: key.field }));
    }
    let or = |value: Attribute, otherwise: i64| {
        let values = vec![value.into(), Value::from(otherwise).into()];
        Expr::folded(Function::Coalesce, values, DataType::Number)
    };
    for (own, aggregate) in aggregates {
        let part = fresh(own.data_type);
        let terms = if *aggregate == Aggregate::Count(None) { or(part, 1) } else { part.into() };
        if let Aggregate::Count(_) = aggregate {
            let sum = RelationId::fresh().attribute(0, DataType::Number);
            counts.push((std::mem::replace(own, sum), or(sum, 0)));
        }
        early.push((part, std::mem::replace(aggregate, Aggregate::Sum(terms))));
    }
    join.right.replace_with(|input| {
        let (keys, aggregates, checked_keys) = (early_keys, early, Vec::new());
        Plan::Aggregation(Box::new(Aggregation { input, keys, aggregates, checked_keys }))
    });
    Some(counts)
}

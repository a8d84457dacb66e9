//! Tells whether two plans have the same rows under different attributes.

use std::sync::Arc;

use foldhash::HashMap;

use crate::expr::{Attribute, Expr, RelationId};
use crate::plan::{JoinKey, Plan, TableScan};

/// Whether two scans read the same rows in the same way.
pub(super) fn is_same_scan(a: &TableScan, b: &TableScan) -> bool {
    let rules = |scan: &TableScan| (scan.pads, scan.required_columns, scan.refuses_wider_rows);
    a.input.is_same(&b.input) && rules(a) == rules(b)
}

/// For the attributes of one plan, those of another that have the same values.
#[derive(Default)]
pub(super) struct Renaming {
    relations: HashMap<RelationId, RelationId>,
    attributes: HashMap<Attribute, Attribute>,
}

impl Renaming {
    /// Whether `from` has the rows of `to`, in some order. It knows only scans, filters and joins.
    pub fn unify(&mut self, from: &Plan, to: &Plan) -> bool {
        match (from, to) {
            (Plan::Scan(from), Plan::Scan(to)) => {
                self.relations.insert(from.relation, to.relation);
                is_same_scan(from, to)
            }
            (Plan::Shared(from), Plan::Shared(to)) => {
                for &(own, source) in &from.columns {
                    let other = to.columns.iter().find(|column| column.1 == source);
                    self.attributes.extend(other.map(|other| (own, other.0)));
                }
                Arc::ptr_eq(&from.input, &to.input)
            }
            (Plan::Filter(from), Plan::Filter(to)) => {
                self.unify(&from.input, &to.input) && self.apply(&from.condition) == to.condition
            }
            (Plan::Join(from), Plan::Join(to)) => {
                let are_plain = [from, to].iter().all(|join| {
                    join.as_of.is_none() && join.mark.is_none() && join.stand_ins.is_empty()
                });
                are_plain
                    && from.how == to.how
                    && self.unify(&from.left, &to.left)
                    && self.unify(&from.right, &to.right)
                    && self.apply_to_keys(&from.keys) == to.keys
                    && from.condition.as_ref().map(|own| self.apply(own)) == to.condition
            }
            _ => false,
        }
    }

    pub fn of_relation(from: RelationId, to: RelationId) -> Self {
        Self { relations: [(from, to)].into_iter().collect(), ..Self::default() }
    }

    pub fn apply(&self, expr: &Expr) -> Expr {
        expr.substitute(&|own| {
            let in_relation = self.relations.get(&own.relation);
            let in_relation = in_relation.map(|&relation| Attribute { relation, ..own });
            self.attributes.get(&own).copied().or(in_relation).map(Expr::from)
        })
    }

    pub fn apply_to_keys(&self, keys: &[JoinKey]) -> Vec<JoinKey> {
        let renamed = |key: &JoinKey| JoinKey {
            left: self.apply(&key.left),
            right: self.apply(&key.right),
            ..*key
        };
        keys.iter().map(renamed).collect()
    }
}

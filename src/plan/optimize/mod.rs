//! Rewrites a plan into one that has the same rows and costs less. The rules run in this order:
//!
//! | rule | what it does |
//! |---|---|
//! | `prune_partitions` | takes the partition directories that conditions rule out from each scan |
//! | `compare_early` | for a live plan, compares a one-row aggregation's values before they are joined |
//! | `push_filters` | moves conditions to the scans, with `conditions`, `outer_joins` and `implied_filters` |
//! | `prune_columns` | drops computed columns that nothing reads |
//! | `drop_sorts` | lets an aggregation or a join give the order that a sort asks for |
//! | `order_joins` | finds keys with `join_keys` and `alternative_keys`, and picks the order and the sides of joins |
//! | `aggregate_early` | aggregates the large input of a left join before it |
//! | `reduce_aggregations` | aggregates only the groups that a join will match |
//! | `share_scans` | reads a large input once |
//!
//! Reading text is most of a job's cost, and the rows that reach an exchange are most of the rest.
//!
//! No rule lets an expression that [can fail](Expr::can_fail) see a row that a condition kept from it. No
//! rule looks at memory, workers or processes, so the order of the rows does not depend on those.

mod aggregate_early;
mod alternative_keys;
mod compare_early;
mod conditions;
mod drop_sorts;
mod implied_filters;
mod join_keys;
mod key_sources;
mod order_joins;
mod outer_joins;
mod prune_columns;
mod prune_partitions;
mod push_filters;
mod reduce_aggregations;
mod same_rows;
mod share_scans;
mod tree;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Plan;
use super::estimate::Estimator;
use crate::expr::{Attribute, Expr};
use prune_partitions::ReadPartitions;

/// A plan with the same values of the output's `columns`, in any order that `plan` fixes. It has no join
/// in [any order](super::JoinOrder::Any).
#[must_use]
pub fn optimize(plan: Plan, columns: &[Expr]) -> Plan {
    Optimizer::run(plan, columns, Rules::All)
}

/// As [`optimize`], to rows in the same order, but no scan is added or shared. `--bad-rows` needs that.
pub(crate) fn optimize_keeping_scans(plan: Plan, columns: &[Expr]) -> Plan {
    Optimizer::run(plan, columns, Rules::KeepingScans)
}

/// As [`optimize_keeping_scans`], for a plan whose orders are explicit. Its sorts break ties, so they stay.
pub(crate) fn optimize_for_live(plan: Plan, columns: &[Expr]) -> Plan {
    Optimizer::run(plan, columns, Rules::Live)
}

#[derive(Clone, Copy, PartialEq)]
enum Rules {
    All,
    KeepingScans,
    Live,
}

struct Optimizer {
    rules: Rules,
    partitions: ReadPartitions,
    /// The attributes that any node or the output reads.
    mentioned: HashSet<Attribute>,
    /// The optimized form of each shared plan.
    shared: HashMap<*const Plan, Arc<Plan>>,
    /// What all uses of each shared plan read of it.
    shared_columns: HashMap<*const Plan, (Arc<Plan>, tree::Needed)>,
}

impl Optimizer {
    fn run(plan: Plan, columns: &[Expr], rules: Rules) -> Plan {
        let needed: tree::Needed = columns.iter().flat_map(Expr::attributes).collect();
        let (mentioned, (shared, shared_columns)) =
            (needed.iter().copied().collect(), Default::default());
        // A live plan outlasts the files that it was made for.
        let is_live = rules == Rules::Live;
        let partitions =
            if is_live { ReadPartitions::default() } else { ReadPartitions::of(&plan) };
        let mut optimizer = Self { rules, partitions, mentioned, shared, shared_columns };
        optimizer.note_reads(&plan);
        optimizer.apply_rules(plan, &needed)
    }

    fn note_reads(&mut self, plan: &Plan) {
        let mut uses = Vec::new();
        plan.visit(&mut |node| match node {
            Plan::Shared(shared) => uses.push(shared),
            _ => self.mentioned.extend(node.reads(&|_| true)),
        });
        // A use comes after the uses within its own input.
        for shared in uses.into_iter().rev() {
            let read = shared.columns.iter().filter(|column| self.mentioned.contains(&column.0));
            let read: Vec<_> = read.map(|column| column.1).collect();
            self.mentioned.extend(&read);
            let entry = self.shared_columns.entry(Arc::as_ptr(&shared.input));
            entry.or_insert_with(|| (Arc::clone(&shared.input), Default::default())).1.extend(read);
        }
    }

    fn apply_rules(&mut self, mut plan: Plan, needed: &tree::Needed) -> Plan {
        self.partitions.prune(&mut plan);
        let plan = self.optimize_shared(plan);
        let is_live = self.rules == Rules::Live;
        let plan = if is_live { compare_early::compare_early(plan) } else { plan };
        let plan = push_filters::push_filters(plan);
        let plan = prune_columns::prune_columns(plan, needed);
        let plan = if is_live { plan } else { drop_sorts::drop_sorts(plan) };
        let mut estimator = Estimator::default();
        let plan = order_joins::order_joins(plan, &mut estimator);
        let plan = aggregate_early::aggregate_early(plan, &mut estimator);
        if self.rules != Rules::All {
            return plan;
        }
        let plan = reduce_aggregations::reduce_aggregations(plan, &mut estimator);
        share_scans::share_scans(plan, needed, &mut estimator)
    }

    /// Optimizes the input of each shared node once, and drops the columns that nothing reads.
    fn optimize_shared(&mut self, plan: Plan) -> Plan {
        let Plan::Shared(mut shared) = plan else {
            return plan.map_inputs(|input| self.optimize_shared(input));
        };
        let key = Arc::as_ptr(&shared.input);
        if !self.shared.contains_key(&key) {
            let needed = self.shared_columns[&key].1.clone();
            let input = self.apply_rules(Plan::clone(&shared.input), &needed);
            self.shared.insert(key, Arc::new(input));
        }
        shared.input = Arc::clone(&self.shared[&key]);
        let read = &self.shared_columns[&key].1;
        shared
            .columns
            .retain(|(own, source)| self.mentioned.contains(own) && read.contains(source));
        Plan::Shared(shared)
    }
}

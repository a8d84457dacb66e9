//! Drops the computed columns that nothing reads.
//!
//! The lowering would skip them too, but a `Compute` node between two joins keeps those from being reordered.

use super::tree::Needed;
use crate::plan::Plan;

pub(super) fn prune_columns(mut plan: Plan, needed: &Needed) -> Plan {
    if let Plan::Compute(mut compute) = plan {
        compute.columns.retain(|column| needed.contains(&column.0));
        if compute.columns.is_empty() {
            return prune_columns(compute.input, needed);
        }
        plan = Plan::Compute(compute);
    }
    // The other nodes keep all their expressions, so everything that those read must stay.
    let needed = needed.iter().copied().chain(plan.reads(&|_| true)).collect();
    plan.map_inputs(|input| prune_columns(input, &needed))
}

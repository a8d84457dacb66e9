//! Rewrites a plan into one that has the same rows and costs less.

use super::Plan;
use crate::expr::Expr;

/// A plan with the same values of the output's `columns`, in any order that `plan` fixes.
#[must_use]
pub fn optimize(plan: Plan, _columns: &[Expr]) -> Plan {
    plan
}

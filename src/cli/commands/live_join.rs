//! A live join's expressions. Its reducer only pairs rows, so they are evaluated on the inputs.

use crate::expr::Expr;
use crate::plan::{Compute, Join, Plan, Side};
use crate::{Error, Result};

/// The join at the bottom of `plan`, with the filters and computed columns above it moved to its inputs.
pub(super) fn with_expressions_below(plan: Plan) -> Result<Box<Join>> {
    match plan {
        Plan::Join(join) => Ok(join),
        Plan::Filter(filter) => {
            let mut join = with_expressions_below(filter.input)?;
            for conjunct in filter.condition.into_conjuncts() {
                let input = input_for(&mut join, &conjunct, "--where")?;
                *input = input.clone().filter(conjunct);
            }
            Ok(join)
        }
        Plan::Compute(compute) => {
            let mut join = with_expressions_below(compute.input)?;
            for column in compute.columns {
                let input = input_for(&mut join, &column.1, "--set")?;
                *input =
                    Plan::Compute(Compute { input: input.clone(), columns: vec![column] }.into());
            }
            Ok(join)
        }
        _ => unreachable!("expressions add only filters and columns"),
    }
}

/// The input on whose rows `expr` has the value that it has on the joined rows.
fn input_for<'j>(join: &'j mut Join, expr: &Expr, flag: &str) -> Result<&'j mut Plan> {
    let how = join.how;
    let inputs = [(&mut join.left, Side::Right), (&mut join.right, Side::Left)];
    let mut problem = "reads both inputs; compute or filter the changes with a second job";
    for (input, other) in inputs {
        if expr.attributes().into_iter().all(|attribute| input.provides(attribute)) {
            if !how.keeps_unmatched(other) {
                return Ok(input);
            }
            problem = "reads an input whose row may be missing; use --how inner, or compute or \
                       filter the changes with a second job";
        }
    }
    Err(Error::Usage(format!("--follow cannot keep a {flag} up to date that {problem}")))
}

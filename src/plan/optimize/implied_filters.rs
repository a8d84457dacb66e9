//! Finds the filters of one input of a join that follow from conditions on others.
//!
//! ```text
//! a.k = b.k,  a.k < 5                          ─►  b.k < 5
//! (a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4)  ─►  a.x = 1 OR a.x = 3
//! ```

use foldhash::{HashMap, HashSet};

use super::conditions::{arguments_of, conjuncts_of, equality, logical, respects_equality};
use super::join_keys::as_condition;
use crate::expr::{Attribute, Expr, Function};
use crate::plan::{How, Plan};

/// What an `OR` asks of `input` in every branch, if that is anything.
pub(super) fn implied_by_branches(conjunct: &Expr, input: &Plan) -> Option<Expr> {
    let branches = arguments_of(Function::Or, conjunct)?.iter().map(|branch| {
        Expr::all(conjuncts_of(branch).iter().filter_map(|own| {
            let is_own = input.can_evaluate(own) && !own.can_fail();
            if is_own { Some(own.clone()) } else { implied_by_branches(own, input) }
        }))
    });
    Some(logical(Function::Or, branches.collect::<Option<_>>()?))
}

/// The attributes that some conditions make equal.
#[derive(Default)]
pub(super) struct Equalities(HashMap<Attribute, Vec<Attribute>>);

impl Equalities {
    /// Takes note of `condition`, if it equates two attributes.
    pub fn add(&mut self, condition: &Expr) {
        if let Some([Some(a), Some(b)]) = equality(condition).map(|own| own.map(Expr::as_attribute))
        {
            self.0.entry(a).or_default().push(b);
            self.0.entry(b).or_default().push(a);
        }
    }

    /// Takes note of the inner joins at the top of `plan`.
    pub fn add_joins(&mut self, plan: &Plan) {
        if let Plan::Join(join) = plan
            && join.how == How::Inner
        {
            join.keys.iter().filter_map(as_condition).for_each(|own| self.add(&own));
            join.condition.iter().flat_map(conjuncts_of).for_each(|own| self.add(own));
            self.add_joins(&join.left);
            self.add_joins(&join.right);
        }
    }

    /// Each of the `conjuncts` that reads one attribute, for each attribute that is equal to that one.
    pub fn implied<'a>(&self, conjuncts: impl IntoIterator<Item = &'a Expr>) -> Vec<Expr> {
        let (mut implied, mut seen) = (Vec::new(), HashSet::default());
        for conjunct in conjuncts {
            let mut class = conjunct.attributes();
            class.dedup();
            if !matches!(class[..], [only] if self.0.contains_key(&only))
                || conjunct.can_fail()
                || !respects_equality(conjunct)
                || seen.contains(conjunct)
            {
                continue;
            }
            let mut next = 0;
            while let Some(&member) = class.get(next) {
                for &other in &self.0[&member] {
                    if !class.contains(&other) {
                        class.push(other);
                    }
                }
                let moved = conjunct.substitute(&|_| Some(member.into()));
                seen.insert(moved.clone());
                implied.push(moved);
                next += 1;
            }
        }
        implied
    }
}

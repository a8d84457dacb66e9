//! Rows that a query reads more than once: those of a `WITH`, a pipe or a `NOT IN`.
//!
//! Each use is bound as [`Plan::Shared`]. Once all uses are known, a lone one gives way to the plan itself.

use std::collections::HashMap;
use std::sync::Arc;

use super::{NamedColumn, Relation};
use crate::expr::{Attribute, RelationId};
use crate::plan::{Plan, Shared};

/// The most operators that are repeated for each use in place of being shared.
const MOST_REPEATED: usize = 64;

/// One more use of the rows of `plan`.
pub(super) fn use_of(plan: &Arc<Plan>, columns: &[NamedColumn]) -> Relation {
    let (relation, mut columns, mut pairs) = (RelationId::fresh(), columns.to_vec(), Vec::new());
    for attribute in columns.iter_mut().flat_map(NamedColumn::attributes_mut) {
        let own = relation.attribute(pairs.len(), attribute.data_type);
        pairs.push((own, std::mem::replace(attribute, own)));
    }
    Relation { plan: Plan::Shared(Shared { input: Arc::clone(plan), columns: pairs }), columns }
}

/// Puts the plan itself in place of its only use. With `prefers_repeating` it does so for every use of
/// rows that can be read again.
pub(super) fn inline(relation: &mut Relation, prefers_repeating: bool) {
    let mut inliner = Inliner { prefers_repeating, ..Inliner::default() };
    // The original keeps the plans alive, and so their addresses apart.
    let original = relation.plan.clone();
    original.visit(&mut |node| {
        if let Plan::Shared(shared) = node {
            *inliner.uses.entry(Arc::as_ptr(&shared.input)).or_default() += 1;
        }
    });
    inliner.rewrite(&mut relation.plan);
    relation
        .columns
        .iter_mut()
        .flat_map(NamedColumn::attributes_mut)
        .for_each(|own| inliner.rename(own));
}

#[derive(Default)]
struct Inliner {
    prefers_repeating: bool,
    uses: HashMap<*const Plan, usize>,
    rewritten: HashMap<*const Plan, Arc<Plan>>,
    /// For the attributes of a use that is gone, those that stand in.
    renamed: HashMap<Attribute, Attribute>,
}

impl Inliner {
    fn rename(&self, attribute: &mut Attribute) {
        *attribute = *self.renamed.get(attribute).unwrap_or(attribute);
    }

    fn rewrite(&mut self, plan: &mut Plan) {
        let Plan::Shared(Shared { input, columns }) = plan else {
            plan.inputs_mut().into_iter().for_each(|input| self.rewrite(input));
            let renamed = |own| self.renamed.get(&own).map(|&other| other.into());
            return plan.exprs_mut().into_iter().for_each(|expr| *expr = expr.substitute(&renamed));
        };
        let address = Arc::as_ptr(input);
        if !self.rewritten.contains_key(&address) {
            let mut rewritten = Plan::clone(input);
            self.rewrite(&mut rewritten);
            self.rewritten.insert(address, rewritten.into());
        }
        *input = Arc::clone(&self.rewritten[&address]);
        columns.iter_mut().for_each(|column| self.rename(&mut column.1));
        let is_repeated =
            self.prefers_repeating && input.size().0 <= MOST_REPEATED && input.is_repeatable();
        if self.uses[&address] == 1 || is_repeated {
            let mut copy = Plan::clone(input);
            copy.renew_attributes(columns.iter_mut().map(|column| &mut column.1));
            self.renamed.extend(columns.iter().copied());
            *plan = copy;
        }
    }
}

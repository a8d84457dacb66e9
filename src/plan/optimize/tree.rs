//! Ways to walk and rebuild a plan, which several rules use.

use std::collections::BTreeSet;

use crate::expr::{Attribute, Expr};
use crate::plan::{MapReduce, Plan, SortKey, Union};

/// The attributes that are read above a node.
pub(super) type Needed = BTreeSet<Attribute>;

impl Plan {
    /// Puts what `rewrite` makes of it in its place.
    pub(super) fn replace_with(&mut self, rewrite: impl FnOnce(Self) -> Self) {
        *self = rewrite(self.take());
    }

    /// The same node over what `rewrite` makes of each input.
    pub(super) fn map_inputs(mut self, mut rewrite: impl FnMut(Self) -> Self) -> Self {
        self.inputs_mut().into_iter().for_each(|input| input.replace_with(&mut rewrite));
        self
    }

    /// Its rows for which all `conjuncts` are true.
    pub(super) fn filter_all(self, conjuncts: impl IntoIterator<Item = Expr>) -> Self {
        match Expr::all(conjuncts) {
            Some(condition) => self.filter(condition),
            None => self,
        }
    }

    /// Whether it has every attribute of `expr`.
    pub(super) fn can_evaluate(&self, expr: &Expr) -> bool {
        expr.attributes().into_iter().all(|attribute| self.provides(attribute))
    }

    /// What the node itself reads of its inputs, if only those of its own attributes are read for which
    /// `is_needed` holds.
    pub(crate) fn reads(&self, is_needed: &dyn Fn(&Attribute) -> bool) -> Vec<Attribute> {
        fn of_keys(keys: &[SortKey]) -> impl Iterator<Item = &Expr> {
            keys.iter().map(|key| &key.expr)
        }
        let (mut exprs, mut stand_ins) = (Vec::<&Expr>::new(), Vec::new());
        match self {
            Self::Scan(_) | Self::Values(_) | Self::Shared(_) => {}
            Self::Filter(filter) => exprs.push(&filter.condition),
            Self::Compute(compute) => {
                exprs.extend(
                    compute.columns.iter().filter(|own| is_needed(&own.0)).map(|own| &own.1),
                );
            }
            Self::Join(join) => {
                let keys = join.keys.iter().chain(join.as_of.iter().map(|as_of| &as_of.times));
                exprs.extend(keys.flat_map(|key| [&key.left, &key.right]).chain(&join.condition));
                stand_ins.extend(join.stand_ins.iter().map(|pair| pair.1));
            }
            Self::Aggregation(aggregation) => {
                let aggregates = aggregation.aggregates.iter().filter(|own| is_needed(&own.0));
                exprs.extend(aggregates.flat_map(|own| own.1.exprs()));
                exprs.extend(aggregation.keys.iter().map(|key| &key.1.expr));
                exprs.extend(of_keys(&aggregation.checked_keys));
            }
            Self::Window(window) => {
                exprs.extend(of_keys(&window.partition_by).chain(of_keys(&window.order_by)));
                exprs.extend(window.functions.iter().flat_map(|own| own.1.exprs()));
            }
            Self::Sort(sort) => exprs.extend(of_keys(&sort.keys).chain(of_keys(&sort.order_by))),
            Self::Union(Union { inputs, .. }) | Self::MapReduce(MapReduce { inputs, .. }) => {
                exprs.extend(inputs.iter().flat_map(|input| &input.1));
            }
            Self::Difference(difference) => {
                exprs
                    .extend(difference.inputs.iter().flat_map(|own| of_keys(&own.1).chain(&own.2)));
            }
        }
        exprs.into_iter().flat_map(Expr::attributes).chain(stand_ins).collect()
    }
}

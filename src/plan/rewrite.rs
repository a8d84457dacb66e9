//! Ways to change a plan in place.

use std::collections::HashMap;

use super::{
    Aggregate, ConstantRows, Frame, FrameBound, MapReduce, Pick, Plan, SortKey, TableScan, Union,
    WindowFunction,
};
use crate::expr::{Attribute, Expr, RelationId};

fn of_keys<'k>(
    keys: impl IntoIterator<Item = &'k mut SortKey>,
) -> impl Iterator<Item = &'k mut Expr> {
    keys.into_iter().map(|key| &mut key.expr)
}

impl Plan {
    /// One row of no columns.
    pub(crate) fn one_row() -> Self {
        Self::Values(ConstantRows { attributes: Vec::new(), rows: vec![Vec::new()] })
    }

    /// Takes it out of its place, and leaves a plan of no rows there.
    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(
            self,
            Self::Values(ConstantRows { attributes: Vec::new(), rows: Vec::new() }),
        )
    }

    /// As [`inputs`](Self::inputs).
    pub fn inputs_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Scan(_) | Self::Values(_) | Self::Shared(_) => Vec::new(),
            Self::Filter(filter) => vec![&mut filter.input],
            Self::Compute(compute) => vec![&mut compute.input],
            Self::Join(join) => vec![&mut join.left, &mut join.right],
            Self::Aggregation(aggregation) => vec![&mut aggregation.input],
            Self::Window(window) => vec![&mut window.input],
            Self::Sort(sort) => vec![&mut sort.input],
            Self::Union(Union { inputs, .. }) | Self::MapReduce(MapReduce { inputs, .. }) => {
                inputs.iter_mut().map(|input| &mut input.0).collect()
            }
            Self::Difference(difference) => {
                difference.inputs.iter_mut().map(|input| &mut input.0).collect()
            }
        }
    }

    /// The expressions of the node itself.
    pub(crate) fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Scan(_) | Self::Values(_) | Self::Shared(_) => Vec::new(),
            Self::Filter(filter) => vec![&mut filter.condition],
            Self::Compute(compute) => compute.columns.iter_mut().map(|own| &mut own.1).collect(),
            Self::Join(join) => {
                let keys =
                    join.keys.iter_mut().chain(join.as_of.as_mut().map(|as_of| &mut as_of.times));
                keys.flat_map(|key| [&mut key.left, &mut key.right])
                    .chain(&mut join.condition)
                    .collect()
            }
            Self::Aggregation(aggregation) => {
                let keys = aggregation
                    .keys
                    .iter_mut()
                    .map(|key| &mut key.1)
                    .chain(&mut aggregation.checked_keys);
                of_keys(keys)
                    .chain(aggregation.aggregates.iter_mut().flat_map(|own| own.1.exprs_mut()))
                    .collect()
            }
            Self::Window(window) => {
                let keys = window.partition_by.iter_mut().chain(&mut window.order_by);
                of_keys(keys)
                    .chain(window.functions.iter_mut().flat_map(|own| own.1.exprs_mut()))
                    .collect()
            }
            Self::Sort(sort) => of_keys(sort.keys.iter_mut().chain(&mut sort.order_by)).collect(),
            Self::Union(Union { inputs, .. }) | Self::MapReduce(MapReduce { inputs, .. }) => {
                inputs.iter_mut().flat_map(|input| &mut input.1).collect()
            }
            Self::Difference(difference) => difference
                .inputs
                .iter_mut()
                .flat_map(|own| of_keys(&mut own.1).chain(&mut own.2))
                .collect(),
        }
    }

    /// Gives every attribute that it defines a new name, here and in `outside`, so that a clone of a plan
    /// may stand beside the original.
    pub(crate) fn renew_attributes<'a>(
        &mut self,
        outside: impl IntoIterator<Item = &'a mut Attribute>,
    ) {
        let mut renamed = HashMap::new();
        self.renew(&mut renamed);
        outside
            .into_iter()
            .for_each(|own| own.relation = *renamed.get(&own.relation).unwrap_or(&own.relation));
    }

    fn renew(&mut self, renamed: &mut HashMap<RelationId, RelationId>) {
        self.inputs_mut().into_iter().for_each(|input| input.renew(renamed));
        for relation in self.relations_mut() {
            *relation = *renamed.entry(*relation).or_insert_with(RelationId::fresh);
        }
        let new = |own: Attribute| {
            Some(Attribute { relation: *renamed.get(&own.relation)?, ..own }.into())
        };
        self.exprs_mut().into_iter().for_each(|expr| *expr = expr.substitute(&new));
    }

    /// The relation of each attribute that the node defines, or names outside an expression.
    fn relations_mut(&mut self) -> Vec<&mut RelationId> {
        let attributes: Vec<&mut Attribute> = match self {
            Self::Scan(TableScan { relation, .. })
            | Self::MapReduce(MapReduce { relation, .. }) => {
                return vec![relation];
            }
            Self::Filter(_) | Self::Sort(_) => Vec::new(),
            Self::Values(ConstantRows { attributes, .. })
            | Self::Union(Union { attributes, .. }) => attributes.iter_mut().collect(),
            Self::Compute(compute) => compute.columns.iter_mut().map(|own| &mut own.0).collect(),
            Self::Join(join) => join
                .stand_ins
                .iter_mut()
                .flat_map(|(left, right)| [left, right])
                .chain(&mut join.mark)
                .collect(),
            Self::Aggregation(aggregation) => {
                let keys = aggregation.keys.iter_mut().map(|own| &mut own.0);
                keys.chain(aggregation.aggregates.iter_mut().map(|own| &mut own.0)).collect()
            }
            Self::Window(window) => window.functions.iter_mut().map(|own| &mut own.0).collect(),
            Self::Difference(difference) => difference.attributes.iter_mut().collect(),
            Self::Shared(shared) => shared.columns.iter_mut().map(|own| &mut own.0).collect(),
        };
        attributes.into_iter().map(|attribute| &mut attribute.relation).collect()
    }
}

impl Aggregate {
    /// As [`exprs`](Self::exprs).
    pub(crate) fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Count(value) => value.iter_mut().collect(),
            Self::CountDistinct(key) => vec![&mut key.expr],
            Self::Quantile(quantile) => vec![&mut quantile.value],
            Self::Sum(value) | Self::Mean(value) => vec![value],
            Self::Pick(Pick { value, by, order_by, .. }) => {
                of_keys(by.iter_mut().chain(order_by)).chain([value]).collect()
            }
            Self::Concat { value, order_by, .. } => of_keys(order_by).chain([value]).collect(),
        }
    }
}

impl WindowFunction {
    /// As [`exprs`](Self::exprs).
    pub(crate) fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Shift { value, default, .. } => vec![value, default],
            Self::Aggregate(aggregate, Frame { start, end }) => {
                let bounds = [start, end].into_iter().filter_map(|bound| {
                    if let FrameBound::Value(value) = bound { Some(value) } else { None }
                });
                aggregate.exprs_mut().into_iter().chain(bounds).collect()
            }
            _ => Vec::new(),
        }
    }
}

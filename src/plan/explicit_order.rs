//! Rewrites a plan so that nothing in it depends on the order in which rows come.
//!
//! A live job's stages pass changes on in no order. So each node's order is spelled out as sort keys over
//! attributes, down to the epoch and the position of each scanned row, and whatever reads that order gets
//! those keys. The lowering carries only the attributes that are read, so an order that nothing reads is free.
//!
//! | node | becomes |
//! |---|---|
//! | a sort that keeps all rows | its input |
//! | any other sort, `first`, `last`, `string_agg` | the same, with the input's order as its last keys |
//! | a window, an as-of join | the same, over a sort whose keys break its ties |
//!
//! A join in any order is taken to be in the order of its left input and then its right, as the query wrote
//! them. So the result is the same whichever way the optimizer then arranges the joins.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    Aggregate, Aggregation, Compute, Join, JoinOrder, Pick, Plan, Shared, Side, Sort, SortKey,
    TableScan, Ties, Union, Window, WindowFunction,
};
use crate::expr::{Attribute, DataType, Expr, RelationId, Value};
use crate::{Error, Result};

/// The order of a plan's rows. Each key is an attribute.
#[derive(Clone, Default)]
pub(crate) struct RowOrder {
    pub keys: Vec<SortKey>,
    /// How many of the keys make a group, which is never divided among an output's parts.
    pub grouping: usize,
}

impl RowOrder {
    fn ungrouped(attributes: impl IntoIterator<Item = Attribute>) -> Self {
        let keys = attributes.into_iter().map(|own| SortKey::new(own, false));
        Self { keys: keys.collect(), grouping: 0 }
    }

    fn attributes(&self) -> Vec<Attribute> {
        self.keys.iter().map(|key| key.expr.as_attribute().expect("it is an attribute")).collect()
    }

    /// The same order, by other `attributes`.
    fn by(&self, attributes: impl IntoIterator<Item = Attribute>) -> Self {
        let keys = self.keys.iter().zip(attributes);
        let keys = keys.map(|(key, own)| SortKey { expr: own.into(), field: key.field });
        Self { keys: keys.collect(), grouping: self.grouping }
    }
}

impl TableScan {
    /// The number of a row's epoch, and the row's position within that. Only a live job has them.
    pub(crate) fn place(&self) -> [Attribute; 2] {
        [2, 1].map(|back| {
            self.relation.attribute((Attribute::LINE - back) as usize, DataType::Number)
        })
    }
}

impl Plan {
    /// A plan with the same rows that depends on no order, and the order that those rows have.
    pub(crate) fn with_explicit_order(mut self) -> Result<(Self, RowOrder)> {
        let order = OrderRewriter::default().rewrite(&mut self, true)?;
        Ok((self, order))
    }

    /// The node whose rows it has, if all that stands between them filters, computes or breaks ties.
    pub(crate) fn source(&self) -> &Self {
        match self {
            Self::Filter(_) | Self::Compute(_) => self.inputs()[0].source(),
            Self::Sort(sort) if sort.keeps_all() => sort.input.source(),
            _ => self,
        }
    }

    /// The keys that break the ties of the node above it, once orders are explicit.
    pub(crate) fn tie_breakers(&self) -> &[SortKey] {
        match self {
            Self::Sort(sort) if sort.keeps_all() => &sort.keys,
            _ => &[],
        }
    }

    /// Gives it an attribute for each of `keys`, and returns the keys by those.
    fn compute_keys(&mut self, keys: &[SortKey]) -> Vec<SortKey> {
        let attributes;
        (*self, attributes) = self.take().compute(keys.iter().map(|key| key.expr.clone()));
        RowOrder { keys: keys.into(), grouping: 0 }.by(attributes).keys
    }

    fn break_ties_by(&mut self, order: &RowOrder) {
        *self = Self::Sort(Sort::new(self.take(), order.keys.clone()).into());
    }

    fn define(&mut self, columns: Vec<(Attribute, Expr)>) {
        *self = Self::Compute(Box::new(Compute { input: self.take(), columns }));
    }
}

#[derive(Default)]
struct OrderRewriter {
    /// Each shared plan, which is held so that no other gets its address, and what has become of it.
    shared: HashMap<*const Plan, (Arc<Plan>, Arc<Plan>, RowOrder)>,
}

impl OrderRewriter {
    /// `is_ordered` says whether a batch job would keep the order of `plan`.
    fn rewrite(&mut self, plan: &mut Plan, is_ordered: bool) -> Result<RowOrder> {
        let needs_orders = plan.needs_input_orders(is_ordered);
        // Where any row of a group will do, a batch job takes the first if it has them in order.
        let takes_first = needs_orders.first() == Some(&true)
            || plan.inputs().first().is_some_and(|input| input.is_always_ordered());
        let inputs = plan.inputs_mut().into_iter().zip(needs_orders);
        let mut orders: Vec<_> = inputs
            .map(|(input, is_ordered)| self.rewrite(input, is_ordered))
            .collect::<Result<_>>()?;
        Ok(match plan {
            Plan::Scan(scan) => RowOrder::ungrouped(scan.place()),
            Plan::Values(values) => {
                let number = next_attribute(&mut values.attributes, DataType::Number);
                values.rows.iter_mut().zip(0_i64..).for_each(|(row, nth)| row.push(nth.into()));
                RowOrder::ungrouped([number])
            }
            Plan::Filter(_) | Plan::Compute(_) => orders.remove(0),
            Plan::Join(join) => join_order(join, &orders[0], &orders[1]),
            Plan::Aggregation(aggregation) => {
                aggregation_order(aggregation, &orders[0], takes_first)
            }
            Plan::Window(window) => window_order(window, &orders[0], takes_first),
            Plan::Sort(sort) => {
                let (sorted, order) = split_sort(sort, orders.remove(0));
                *plan = sorted;
                order
            }
            Plan::Union(union) => union_order(union, &orders),
            Plan::Difference(difference) => RowOrder::ungrouped([difference.attributes[1]]),
            Plan::Shared(shared) => {
                let (rewritten, order) = self.shared(shared.clone())?;
                *plan = rewritten;
                order
            }
            Plan::MapReduce(_) => {
                return Err(Error::Usage(
                    "--follow cannot keep a program's own MapReduce steps up to date within a plan; \
                     build them with `Exchange::keep`, or run the job without --follow"
                        .into(),
                ));
            }
        })
    }

    fn shared(&mut self, Shared { input, mut columns }: Shared) -> Result<(Plan, RowOrder)> {
        let key = Arc::as_ptr(&input);
        if !self.shared.contains_key(&key) {
            let mut rewritten = Plan::clone(&input);
            let order = self.rewrite(&mut rewritten, true)?;
            self.shared.insert(key, (input, Arc::new(rewritten), order));
        }
        let (_, input, order) = &self.shared[&key];
        let (relation, first) = (RelationId::fresh(), columns.len());
        let sources = order.attributes().into_iter().enumerate();
        columns.extend(
            sources.map(|(nth, source)| (relation.attribute(nth, source.data_type), source)),
        );
        let order = order.by(columns[first..].iter().map(|column| column.0));
        if !matches!(input.source(), Plan::Scan(_) | Plan::Values(_)) {
            return Ok((Plan::Shared(Shared { input: Arc::clone(input), columns }), order));
        }
        // The stage that reads a scan retracts its epochs, so each use has a scan of its own.
        let mut own = Plan::clone(input);
        own.renew_attributes(columns.iter_mut().map(|column| &mut column.1));
        own.define(columns.into_iter().map(|(own, source)| (own, source.into())).collect());
        Ok((own, order))
    }
}

/// Adds one to `attributes` that are of one relation and numbered from 0, and returns it.
fn next_attribute(attributes: &mut Vec<Attribute>, data_type: DataType) -> Attribute {
    let relation = attributes.first().map_or_else(RelationId::fresh, |first| first.relation);
    attributes.push(relation.attribute(attributes.len(), data_type));
    attributes[attributes.len() - 1]
}

fn join_order(join: &mut Join, left: &RowOrder, right: &RowOrder) -> RowOrder {
    let mut order = left.clone();
    if join.order == JoinOrder::Key || (join.order == JoinOrder::Any && join.as_of.is_some()) {
        let define = |input: &mut Plan, exprs: Vec<Expr>| {
            let relation = RelationId::fresh();
            let own =
                exprs.iter().enumerate().map(|(nth, expr)| relation.attribute(nth, expr.data_type));
            let own: Vec<_> = own.collect();
            input.define(own.iter().copied().zip(exprs).collect());
            own
        };
        let keys = define(&mut join.left, join.keys.iter().map(|key| key.left.clone()).collect());
        if join.how.keeps_unmatched(Side::Right) {
            let rights = join.keys.iter().map(|key| key.right.clone()).collect();
            join.stand_ins.extend(keys.iter().copied().zip(define(&mut join.right, rights)));
        }
        let keys = keys.into_iter().zip(&join.keys);
        order
            .keys
            .splice(..0, keys.map(|(own, key)| SortKey { expr: own.into(), field: key.field }));
        order.grouping = join.keys.len();
    } else if join.order == JoinOrder::Any {
        order.grouping = 0;
    }
    if join.as_of.is_some() {
        join.right.break_ties_by(right);
    } else if join.has_right_attributes() {
        order.keys.extend_from_slice(&right.keys);
    }
    order
}

fn aggregation_order(
    aggregation: &mut Aggregation,
    input: &RowOrder,
    takes_first: bool,
) -> RowOrder {
    // An accumulator knows the positions of the rows that it gets from a scan.
    let is_by_position = matches!(aggregation.input.source(),
        Plan::Scan(scan) if input.keys == RowOrder::ungrouped(scan.place()).keys);
    for (_, aggregate) in &mut aggregation.aggregates {
        match aggregate {
            Aggregate::Pick(Pick { ties: ties @ Ties::Any, .. }) if takes_first => {
                *ties = Ties::First
            }
            _ => {}
        }
        if aggregate.needs_order()
            && !is_by_position
            && let Aggregate::Pick(Pick { order_by, .. }) | Aggregate::Concat { order_by, .. } =
                aggregate
        {
            order_by.extend_from_slice(&input.keys);
        }
    }
    let keys =
        aggregation.keys.iter().map(|(own, key)| SortKey { expr: (*own).into(), field: key.field });
    RowOrder { keys: keys.collect(), grouping: aggregation.keys.len() }
}

fn window_order(window: &mut Window, input: &RowOrder, takes_first: bool) -> RowOrder {
    let mut keys =
        window.input.compute_keys(&[&window.partition_by[..], &window.order_by].concat());
    keys.extend_from_slice(&input.keys);
    let reads_order = |(_, function): &(_, WindowFunction)| {
        function.needs_order()
            || (takes_first && matches!(function, WindowFunction::Aggregate(Aggregate::Pick(_), _)))
    };
    if window.functions.iter().any(reads_order) {
        window.input.break_ties_by(input);
    }
    RowOrder { keys, grouping: window.partition_by.len() }
}

/// A sort for the first rows of each group and one for the limit, each only if `sort` has that.
fn split_sort(sort: &mut Sort, input: RowOrder) -> (Plan, RowOrder) {
    let mut plan = sort.input.take();
    let mut keys = plan.compute_keys(&[&sort.keys[..], &sort.order_by].concat());
    let grouping = if keys.is_empty() { input.grouping } else { sort.keys.len() };
    keys.extend(input.keys);
    if sort.first.is_some() {
        let (groups, order_by) = keys.split_at(sort.keys.len());
        let first =
            Sort { order_by: order_by.into(), first: sort.first, ..Sort::new(plan, groups.into()) };
        plan = Plan::Sort(first.into());
    }
    if sort.offset > 0 || sort.limit.is_some() {
        let Sort { offset, limit, .. } = *sort;
        let limited = Sort { order_by: keys.clone(), offset, limit, ..Sort::new(plan, Vec::new()) };
        plan = Plan::Sort(limited.into());
    }
    (plan, RowOrder { keys, grouping })
}

/// The number of a row's input, and then the keys of each input, which are null in the rows of the others.
fn union_order(union: &mut Union, inputs: &[RowOrder]) -> RowOrder {
    let mut order = RowOrder::ungrouped([next_attribute(&mut union.attributes, DataType::Number)]);
    for ((_, columns), nth) in union.inputs.iter_mut().zip(0_i64..) {
        columns.push(Value::from(nth).into());
    }
    // Inputs share the attributes of the keys that are alike, or many inputs would make very wide rows.
    let mut shared: Vec<Vec<Option<Expr>>> = Vec::new();
    for (nth, input) in inputs.iter().enumerate() {
        let mut next = 1;
        for SortKey { expr, field } in &input.keys {
            let is_alike =
                |key: &SortKey| (key.expr.data_type, key.field) == (expr.data_type, *field);
            let place = (next..order.keys.len()).find(|&at| is_alike(&order.keys[at]));
            next = 1 + place.unwrap_or(order.keys.len());
            if place.is_none() {
                let own = next_attribute(&mut union.attributes, expr.data_type);
                order.keys.push(SortKey { expr: own.into(), field: *field });
                shared.push(vec![None; inputs.len()]);
            }
            shared[next - 2][nth] = Some(expr.clone());
        }
    }
    for exprs in shared {
        for ((_, columns), expr) in union.inputs.iter_mut().zip(exprs) {
            columns.push(expr.unwrap_or_else(|| Expr::null(DataType::Null)));
        }
    }
    order
}

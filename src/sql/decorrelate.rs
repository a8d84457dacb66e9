//! Turns a subquery that reads its outer query's columns into a plan that does not, and a join's condition.
//!
//! Usually the outer columns are only in filters, which are pulled to the top. An aggregation, window or
//! limit that they pass then works on each key by itself. Otherwise the distinct values of the outer
//! columns, their *domain*, are joined in at the bottom, and the subquery runs for all of them at once
//! (Neumann and Kemper, "Unnesting Arbitrary Queries", 2015).

use super::expressions::{built, compare, integer};
use super::joins::{join_key, split_keys, unordered};
use super::order::ascending;
use super::scope::fresh_attribute;
use super::subqueries::of_no_rows;
use super::windows::{WindowStep, add_windows};
use crate::expr::{Attribute, Comparison, Expr, Function};
use crate::plan::{Aggregation, Compute, How, JoinKey, Plan, Side, SortKey, WindowFunction};

/// What a subquery reads of its outer query: each attribute in the subquery, and its value outside.
#[derive(Clone)]
pub(super) struct Correlation(pub Vec<(Attribute, Expr)>);

impl Correlation {
    /// `expr` with the outer query's own expressions in place of the references to them.
    pub fn outside(&self, expr: &Expr) -> Expr {
        expr.substitute(&|own| Some(self.0[self.position(own)?].1.clone()))
    }

    /// The equalities between an outer and an inner value among `predicates`, and the others.
    pub fn split(&self, predicates: Vec<Expr>) -> (Vec<JoinKey>, Vec<Expr>) {
        split_keys(predicates, &|own| self.position(own).is_some())
    }

    /// `plan` with no reference to `outer`, and the predicates that select each outer row's rows of it.
    ///
    /// Rows that are to be aggregated come with the aggregates' `arguments`, which lose their references
    /// too. Each predicate is then an equality, or reads no inner value.
    pub fn remove(
        &self,
        mut plan: Plan,
        outer: &Plan,
        arguments: Option<Vec<&mut Expr>>,
    ) -> (Plan, Vec<Expr>) {
        let mut pulled = plan.clone();
        let suits = |predicates: &Vec<Expr>| {
            arguments.as_ref().is_none_or(|arguments| {
                self.as_keys(predicates.clone()).is_some()
                    && !arguments.iter().any(|own| self.is_read_by(own))
            })
        };
        if let Some(predicates) = self.pull_up(&mut pulled).filter(suits) {
            return (pulled, predicates);
        }
        let domain = self.push_down(&mut plan, outer);
        arguments
            .into_iter()
            .flatten()
            .for_each(|argument| *argument = self.over(argument, &domain));
        let equal = |(reference, value): (&(Attribute, Expr), Expr)| {
            built(Function::NotDistinct, [reference.0.into(), value])
        };
        (plan, self.0.iter().zip(domain).map(equal).collect())
    }

    fn position(&self, attribute: Attribute) -> Option<usize> {
        self.0.iter().position(|reference| reference.0 == attribute)
    }

    fn is_read_by(&self, expr: &Expr) -> bool {
        expr.attributes().into_iter().any(|own| self.position(own).is_some())
    }

    fn is_read_at(&self, node: &Plan) -> bool {
        node.reads(&|_| true).into_iter().any(|own| self.position(own).is_some())
    }

    fn is_read_in(&self, plan: &Plan) -> bool {
        self.is_read_at(plan) || plan.inputs().into_iter().any(|input| self.is_read_in(input))
    }

    /// As [`split`](Self::split), unless one of the others reads an inner value.
    fn as_keys(&self, predicates: Vec<Expr>) -> Option<(Vec<JoinKey>, Vec<Expr>)> {
        Some(self.split(predicates)).filter(|split| {
            split.1.iter().flat_map(Expr::attributes).all(|own| self.position(own).is_some())
        })
    }

    /// Takes the correlated predicates out of `plan`, if that leaves no reference in it.
    fn pull_up(&self, plan: &mut Plan) -> Option<Vec<Expr>> {
        if !self.is_read_in(plan) {
            return Some(Vec::new());
        }
        let divide = |condition: Option<Expr>, predicates: &mut Vec<Expr>| {
            let mut parts: Vec<_> = condition.into_iter().flat_map(Expr::into_conjuncts).collect();
            predicates.extend(parts.extract_if(.., |part| self.is_read_by(part)));
            Expr::all(parts)
        };
        let mut predicates;
        match plan {
            Plan::Filter(filter) => {
                predicates = self.pull_up(&mut filter.input)?;
                let rest = divide(Some(filter.condition.clone()), &mut predicates);
                *plan = rest.into_iter().fold(filter.input.take(), Plan::filter);
                return Some(predicates);
            }
            Plan::Compute(compute) => predicates = self.pull_up(&mut compute.input)?,
            Plan::Join(join) => {
                let is_inner = join.how == How::Inner && join.as_of.is_none();
                predicates = self
                    .pull_up(&mut join.left)
                    .filter(|left| left.is_empty() || !join.how.keeps_unmatched(Side::Right))?;
                predicates.extend(
                    self.pull_up(&mut join.right).filter(|right| right.is_empty() || is_inner)?,
                );
                if is_inner {
                    join.condition = divide(join.condition.take(), &mut predicates);
                }
            }
            // Aggregates of all rows have a row even for a key that has none.
            Plan::Aggregation(aggregation) if aggregation.keys.is_empty() => return None,
            Plan::Aggregation(_) | Plan::Window(_) | Plan::Sort(_) => {
                let (keys, others) = self.as_keys(self.pull_up(plan.inputs_mut()[0])?)?;
                if self.is_read_at(plan) {
                    return None;
                }
                let values = for_each_key(plan, keys.iter().map(|key| key.right.clone()).collect());
                let equal = |(key, value): (JoinKey, Expr)| {
                    built(
                        if key.matches_nulls {
                            Function::NotDistinct
                        } else {
                            Function::Compare(Comparison::Equal)
                        },
                        [key.left, value],
                    )
                };
                return Some(keys.into_iter().zip(values).map(equal).chain(others).collect());
            }
            _ => return None,
        }
        (!self.is_read_at(plan)).then_some(predicates)
    }

    /// `expr` with the values of a `domain` in place of the references.
    fn over(&self, expr: &Expr, domain: &[Expr]) -> Expr {
        expr.substitute(&|own| Some(domain[self.position(own)?].clone()))
    }

    /// The distinct values that the references have in `outer`.
    fn domain(&self, mut outer: &Plan) -> (Plan, Vec<Expr>) {
        // The joins of earlier subqueries keep every row. Copying them would double the plan each time.
        let read: Vec<_> = self.0.iter().flat_map(|own| own.1.attributes()).collect();
        while let Plan::Join(join) = outer
            && (join.how == How::Left || join.mark.is_some())
            && !read.iter().any(|&own| join.mark == Some(own) || join.right.provides(own))
        {
            outer = &join.left;
        }
        let keys: Vec<_> = self
            .0
            .iter()
            .map(|(own, value)| {
                (fresh_attribute(own.data_type), SortKey::new(value.clone(), false))
            })
            .collect();
        let mut values: Vec<_> = keys.iter().map(|key| key.0).collect();
        let mut plan = Plan::Aggregation(Box::new(Aggregation {
            input: outer.clone(),
            keys,
            aggregates: Vec::new(),
            checked_keys: Vec::new(),
        }));
        plan.renew_attributes(&mut values);
        (plan, values.into_iter().map(Expr::from).collect())
    }

    /// Makes `plan` have its rows for every value of the domain. Returns the value that each row is for.
    fn push_down(&self, plan: &mut Plan, outer: &Plan) -> Vec<Expr> {
        let same = |left: &[Expr], right: &[Expr]| {
            Vec::from_iter(
                left.iter()
                    .zip(right)
                    .map(|(left, right)| join_key(left.clone(), right.clone(), true)),
            )
        };
        if !self.is_read_in(plan) {
            let (domain, values) = self.domain(outer);
            *plan = Plan::Join(unordered(plan.take(), domain, How::Inner, Vec::new(), None).into());
            return values;
        }
        match plan {
            Plan::Union(union) => {
                for (input, exprs) in &mut union.inputs {
                    let domain = self.push_down(input, outer);
                    *exprs = exprs
                        .iter()
                        .map(|expr| self.over(expr, &domain))
                        .chain(domain.clone())
                        .collect();
                }
                let (relation, start) = (union.attributes[0].relation, union.attributes.len());
                union.attributes.extend(
                    self.0
                        .iter()
                        .enumerate()
                        .map(|(at, own)| relation.attribute(start + at, own.0.data_type)),
                );
                union.attributes[start..].iter().map(|&own| own.into()).collect()
            }
            Plan::Join(join) => {
                let left = self.push_down(&mut join.left, outer);
                let keeps_right = join.how.keeps_unmatched(Side::Right);
                let is_right_read = join
                    .keys
                    .iter()
                    .chain(join.as_of.as_ref().map(|as_of| &as_of.times))
                    .any(|key| self.is_read_by(&key.right));
                let right = (keeps_right || is_right_read || self.is_read_in(&join.right))
                    .then(|| self.push_down(&mut join.right, outer));
                if let Some(right) = &right {
                    join.keys
                        .iter_mut()
                        .chain(join.as_of.as_mut().map(|as_of| &mut as_of.times))
                        .for_each(|key| key.right = self.over(&key.right, right));
                    join.keys.extend(same(&left, right));
                }
                plan.exprs_mut().into_iter().for_each(|expr| *expr = self.over(expr, &left));
                let Some(right) = right.filter(|_| keeps_right) else { return left };
                let (computed, either) = plan.take().compute(
                    left.into_iter()
                        .zip(right)
                        .map(|(left, right)| built(Function::Coalesce, [left, right])),
                );
                *plan = computed;
                either.into_iter().map(Expr::from).collect()
            }
            _ => {
                let below = self.push_down(plan.inputs_mut()[0], outer);
                plan.exprs_mut().into_iter().for_each(|expr| *expr = self.over(expr, &below));
                let is_one_row =
                    matches!(plan, Plan::Aggregation(aggregation) if aggregation.keys.is_empty());
                let above = for_each_key(plan, below);
                let (Plan::Aggregation(aggregation), true) = (&mut *plan, is_one_row) else {
                    return above;
                };
                // A value of the domain that has no rows has aggregates all the same.
                let renamed = aggregation.aggregates.iter_mut().map(|(attribute, aggregate)| {
                    let own = std::mem::replace(attribute, fresh_attribute(attribute.data_type));
                    (own, of_no_rows(*attribute, aggregate))
                });
                let (columns, (domain, values)) = (renamed.collect(), self.domain(outer));
                let input = Plan::Join(
                    unordered(domain, plan.take(), How::Left, same(&values, &above), None).into(),
                );
                *plan = Plan::Compute(Box::new(Compute { input, columns }));
                values
            }
        }
    }
}

/// Has `node` work on the rows of each value of `keys` by themselves. Returns the keys as its own rows have them.
fn for_each_key(node: &mut Plan, keys: Vec<Expr>) -> Vec<Expr> {
    let sorted = ascending(keys.clone());
    match node {
        Plan::Aggregation(aggregation) => {
            let attributes: Vec<_> =
                keys.iter().map(|key| fresh_attribute(key.data_type)).collect();
            aggregation.keys.splice(..0, attributes.iter().copied().zip(sorted));
            return attributes.into_iter().map(Expr::from).collect();
        }
        Plan::Window(window) => _ = window.partition_by.splice(..0, sorted),
        Plan::Sort(sort) => {
            let (offset, limit) = (std::mem::take(&mut sort.offset), sort.limit.take());
            if offset == 0 && sort.first.is_none() {
                sort.order_by =
                    [std::mem::replace(&mut sort.keys, sorted), std::mem::take(&mut sort.order_by)]
                        .concat();
                sort.first = limit;
                return keys;
            }
            sort.keys.splice(..0, sorted.clone());
            if offset > 0 || limit.is_some() {
                let mut steps = Vec::new();
                let number = WindowStep::new(sorted, Vec::new(), WindowFunction::RowNumber)
                    .add_to(&mut steps);
                let bound = |comparison, count: usize| {
                    compare(
                        number.clone(),
                        comparison,
                        integer(count.try_into().unwrap_or(i64::MAX)),
                    )
                };
                let bounds = [
                    bound(Comparison::Greater, offset),
                    bound(
                        Comparison::LessOrEqual,
                        offset.saturating_add(limit.unwrap_or(usize::MAX)),
                    ),
                ];
                *node = add_windows(node.take(), steps).filter(built(Function::And, bounds));
            }
        }
        _ => {}
    }
    keys
}

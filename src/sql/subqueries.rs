//! Subqueries in expressions, which become joins.
//!
//! | subquery | join |
//! |---|---|
//! | `EXISTS` or `IN` as a whole condition | semi, or anti under `NOT` |
//! | the same inside an expression | mark |
//! | whether `IN` is null and not false | left, with the counts of the subquery's rows and values |
//! | `> ANY` and the like | left, with those counts and the least and greatest value |
//! | scalar | left, with the subquery's one value and the count of its rows |

use sqlparser::ast::{self, Spanned};

use super::aggregates::extreme;
use super::binder::{Binder, check_size};
use super::decorrelate::Correlation;
use super::expressions::{built, compare, integer, is_null, matching, not, only_if, operator, row};
use super::joins::{join_key, split_keys, unordered};
use super::scope::fresh_attribute;
use super::{Relation, sharing};
use crate::Result;
use crate::expr::{Attribute, Comparison, DataType, Expr, ExprKind, Function, Value};
use crate::plan::{Aggregate, Aggregation, How, Join, JoinKey, Pick, Plan, Sort, SortKey, Ties};

const SEVERAL_ROWS: &str = "a subquery that is used as a value has more than one row; aggregate its rows, or add ORDER BY and LIMIT 1";

#[derive(Clone, Copy, PartialEq)]
enum SubqueryKind {
    Scalar,
    Exists,
    /// Whether the operands compare like this with any row. `IN` is `= ANY`.
    Any(Comparison),
}

/// A subquery that has been bound, and waits to be joined with the rows of its outer query.
#[derive(Clone)]
pub(super) struct Subquery {
    kind: SubqueryKind,
    relation: Relation,
    correlation: Correlation,
    operands: Vec<Expr>,
}

impl Binder<'_, '_> {
    pub(super) fn exists(&mut self, query: &ast::Query) -> Result<Expr> {
        let subquery = self.subquery(query, SubqueryKind::Exists, Vec::new())?;
        Ok(self.defer(subquery, DataType::Boolean))
    }

    pub(super) fn scalar_subquery(&mut self, query: &ast::Query) -> Result<Expr> {
        let subquery = self.subquery(query, SubqueryKind::Scalar, Vec::new())?;
        let [column] = &subquery.relation.columns[..] else {
            let count = subquery.relation.columns.len();
            return Err(self.error(
                query.span(),
                format!("a subquery that is used as a value must have one column, not {count}"),
            ));
        };
        let data_type = column.value.data_type;
        Ok(self.defer(subquery, data_type))
    }

    pub(super) fn any(
        &mut self,
        operand: &ast::Expr,
        comparison: Comparison,
        query: &ast::Query,
        place: &ast::Expr,
    ) -> Result<Expr> {
        let operands = self.exprs(row(operand))?;
        self.refuse(
            place,
            &[(
                operands.len() > 1 && comparison != Comparison::Equal,
                "ANY or ALL of several columns",
            )],
        )?;
        let subquery = self.subquery(query, SubqueryKind::Any(comparison), operands)?;
        let (operands, values) = (&subquery.operands, subquery.relation.values());
        if operands.len() != values.len() {
            return Err(self.error(
                query.span(),
                format!(
                    "the subquery must have {} column(s), not {}",
                    operands.len(),
                    values.len()
                ),
            ));
        }
        for (operand, value) in operands.iter().zip(values) {
            self.call(Function::Compare(comparison), vec![operand.clone(), value], place)?;
        }
        Ok(self.defer(subquery, DataType::Boolean))
    }

    fn subquery(
        &mut self,
        query: &ast::Query,
        kind: SubqueryKind,
        operands: Vec<Expr>,
    ) -> Result<Subquery> {
        self.refuse(query, &[(self.tables.is_none(), "a subquery outside bykey sql")])?;
        let mut relation = self.query(query)?;
        relation.columns.retain(|_| kind != SubqueryKind::Exists);
        // `NOT IN` and its like read their rows twice. That is cheaper than keeping them only for a plain scan.
        if matches!(kind, SubqueryKind::Any(_))
            && !self.may_be_correlated()
            && !is_plain_scan(&relation.plan)
        {
            relation = sharing::use_of(&relation.plan.into(), &relation.columns);
        }
        let correlation = Correlation(std::mem::take(&mut self.scope().outer_references));
        Ok(Subquery { kind, relation, correlation, operands })
    }

    fn defer(&mut self, subquery: Subquery, data_type: DataType) -> Expr {
        let attribute = fresh_attribute(data_type);
        self.scope().subqueries.insert(attribute, subquery);
        attribute.into()
    }

    /// The subquery that `attribute` stands for, with what it reads of `plan` made computable.
    fn ready(&mut self, plan: &mut Plan, attribute: Attribute) -> Result<Subquery> {
        check_size(plan)?;
        let mut subquery = self.scope().subqueries[&attribute].clone();
        let references = subquery.correlation.0.iter_mut().map(|reference| &mut reference.1);
        self.resolve(plan, references.chain(&mut subquery.operands))?;
        Ok(subquery)
    }

    /// If `attribute` stands for a subquery, joins `plan` with that and notes its value.
    pub(super) fn join_subquery(&mut self, plan: &mut Plan, attribute: Attribute) -> Result<()> {
        if self.scope().subqueries.contains_key(&attribute)
            && !self.scope().joined.contains_key(&attribute)
        {
            let value = self.ready(plan, attribute)?.value(plan);
            self.scope()
                .joined
                .insert(attribute, built(Function::Cast(attribute.data_type), [value]));
        }
        Ok(())
    }

    /// Keeps the rows of `plan` that meet `condition`. Its parts with no subquery are applied first.
    pub(super) fn filter(&mut self, plan: &mut Plan, condition: Expr) -> Result<()> {
        let mut plain = self.regrouped(&condition)?.into_conjuncts();
        let subqueries = &self.scope().subqueries;
        let later: Vec<_> = plain
            .extract_if(.., |part| part.attributes().iter().any(|own| subqueries.contains_key(own)))
            .collect();
        keep(plan, Expr::all(plain));
        for mut part in later {
            let (tested, how) = match &part.kind {
                ExprKind::Call(Function::Not, inner) => (inner[0].as_attribute(), How::Anti),
                _ => (part.as_attribute(), How::Semi),
            };
            let subqueries = &self.scope().subqueries;
            let is_match = |own: &Attribute| {
                matches!(
                    subqueries[own].kind,
                    SubqueryKind::Exists | SubqueryKind::Any(Comparison::Equal)
                )
            };
            if let Some(attribute) = tested.filter(is_match) {
                self.ready(plan, attribute)?.filter(plan, how);
            } else {
                self.resolve(plan, [&mut part])?;
                keep(plan, Some(part));
            }
        }
        Ok(())
    }
}

fn is_plain_scan(plan: &Plan) -> bool {
    match plan {
        Plan::Filter(_) | Plan::Compute(_) => is_plain_scan(plan.inputs()[0]),
        _ => plan.inputs().is_empty(),
    }
}

fn keep(plan: &mut Plan, condition: Option<Expr>) {
    if let Some(condition) =
        condition.filter(|condition| condition.as_literal() != Some(&true.into()))
    {
        *plan = plan.take().filter(condition);
    }
}

/// `plan` without the computed columns at its top, which are written out in `values`.
fn without_computes(mut plan: Plan, values: &mut [Expr]) -> Plan {
    while let Plan::Compute(compute) = plan {
        let defined = |own| {
            compute.columns.iter().find(|column| column.0 == own).map(|column| column.1.clone())
        };
        values.iter_mut().for_each(|value| *value = value.substitute(&defined));
        plan = compute.input;
    }
    plan
}

impl Subquery {
    /// What it reads of the outer query.
    pub fn outer_exprs(&self) -> impl Iterator<Item = &Expr> {
        self.correlation.0.iter().map(|reference| &reference.1).chain(&self.operands)
    }

    /// Its rows and their values, under attributes that no other join has.
    fn rows(&self) -> (Plan, Vec<Expr>) {
        let copy = self.relation.copy();
        let mut values = copy.values();
        (without_computes(copy.plan, &mut values), values)
    }

    /// Keeps the rows of `outer` for which an `EXISTS` or `IN` is true, or with [`How::Anti`] false.
    fn filter(&self, outer: &mut Plan, how: How) {
        let (plan, values) = self.rows();
        self.match_rows(outer, plan, self.equalities(values), how, None);
        if how == How::Anti && self.kind != SubqueryKind::Exists {
            let is_unknown = self.is_unknown(outer);
            keep(outer, Some(not(is_unknown)));
        }
    }

    /// Joins `outer` with it, and returns its value for each row.
    fn value(&self, outer: &mut Plan) -> Expr {
        let (plan, mut values) = self.rows();
        let is_found = match self.kind {
            SubqueryKind::Scalar => return self.scalar(outer, plan, values.remove(0)),
            SubqueryKind::Exists => return self.mark(outer, plan, Vec::new()),
            SubqueryKind::Any(Comparison::Equal) => self.mark(outer, plan, self.equalities(values)),
            SubqueryKind::Any(comparison) => {
                let operand = &self.operands[0];
                let compared = DataType::compared(operand.data_type, values[0].data_type)
                    .expect("the binder has checked the types");
                let extremes = [false, true].map(|is_greatest| {
                    extreme(built(Function::Cast(compared), [values[0].clone()]), is_greatest)
                });
                let extremes = self.summarize(outer, plan, extremes.into());
                built(
                    Function::Or,
                    Vec::from_iter(
                        extremes.into_iter().map(|own| compare(operand.clone(), comparison, own)),
                    ),
                )
            }
        };
        let is_unknown = self.is_unknown(outer);
        built(
            Function::Case,
            [
                is_found,
                Value::from(true).into(),
                is_unknown,
                Expr::null(DataType::Boolean),
                Value::from(false).into(),
            ],
        )
    }

    fn equalities(&self, values: Vec<Expr>) -> Vec<Expr> {
        let equal =
            |(operand, value)| matching(operand, value).expect("the binder has checked the types");
        self.operands.iter().cloned().zip(values).map(equal).collect()
    }

    /// Whether a row of it that an `ANY` has not found might be a match, but for a null.
    fn is_unknown(&self, outer: &mut Plan) -> Expr {
        let (plan, values) = self.rows();
        if let ([operand], [value]) = (&self.operands[..], &values[..]) {
            let counts = self.summarize(
                outer,
                plan,
                vec![Aggregate::Count(None), Aggregate::Count(Some(value.clone()))],
            );
            let [rows, known] = <[Expr; 2]>::try_from(counts).expect("there are two aggregates");
            let meets_a_row = built(
                Function::And,
                [is_null(operand.clone()), compare(rows.clone(), Comparison::Greater, integer(0))],
            );
            return built(Function::Or, [meets_a_row, compare(known, Comparison::Less, rows)]);
        }
        // Pairs of rows are compared only where one of the two has a null.
        let has_null =
            |row: &[Expr]| built(Function::Or, Vec::from_iter(row.iter().cloned().map(is_null)));
        let may_match = |values: &[Expr]| -> Vec<Expr> {
            let parts =
                self.equalities(values.to_vec()).into_iter().zip(self.operands.iter().zip(values));
            parts
                .map(|(equal, (a, b))| {
                    built(Function::Or, [is_null(a.clone()), is_null(b.clone()), equal])
                })
                .collect()
        };
        let by_inner_null = self.mark(outer, plan.filter(has_null(&values)), may_match(&values));
        let (plan, values) = self.rows();
        let by_outer_null = self.mark(outer, plan, may_match(&values));
        let Plan::Join(join) = outer else { unreachable!("it has just been joined") };
        join.keys.push(join_key(has_null(&self.operands), Value::from(true).into(), false));
        built(Function::Or, [by_inner_null, by_outer_null])
    }

    fn mark(&self, outer: &mut Plan, plan: Plan, conditions: Vec<Expr>) -> Expr {
        let mark = fresh_attribute(DataType::Boolean);
        self.match_rows(outer, plan, conditions, How::Semi, Some(mark));
        mark.into()
    }

    /// Joins each row of `outer` with its own rows of `plan` that meet some `conditions`.
    fn match_rows(
        &self,
        outer: &mut Plan,
        plan: Plan,
        conditions: Vec<Expr>,
        how: How,
        mark: Option<Attribute>,
    ) {
        let (mut plan, predicates) = self.correlation.remove(plan, outer, None);
        let conditions = conditions
            .iter()
            .chain(&predicates)
            .map(|condition| self.correlation.outside(condition))
            .collect();
        let (keys, others) = split_keys(conditions, &|own| !plan.provides(own));
        if keys.is_empty() && others.is_empty() {
            plan = Plan::Sort(Box::new(Sort { limit: Some(1), ..Sort::new(plan, Vec::new()) }));
        }
        *outer = Plan::Join(Box::new(Join {
            mark,
            ..unordered(outer.take(), plan, how, keys, Expr::all(others))
        }));
    }

    /// Joins each row of `outer` with some `aggregates` of its own rows of `plan`, and returns their values.
    fn summarize(&self, outer: &mut Plan, plan: Plan, mut aggregates: Vec<Aggregate>) -> Vec<Expr> {
        let arguments = aggregates.iter_mut().flat_map(Aggregate::exprs_mut).collect();
        let (input, predicates) = self.correlation.remove(plan, outer, Some(arguments));
        let (how, mut group_keys) =
            (if predicates.is_empty() { How::Inner } else { How::Left }, Vec::new());
        let (mut keys, others) = self.correlation.split(predicates);
        for JoinKey { left, right, .. } in &mut keys {
            let attribute = fresh_attribute(right.data_type);
            group_keys
                .push((attribute, SortKey::new(std::mem::replace(right, attribute.into()), false)));
            *left = self.correlation.outside(left);
        }
        let aggregates: Vec<_> =
            aggregates.into_iter().map(|own| (fresh_attribute(own.data_type()), own)).collect();
        let values = aggregates
            .iter()
            .map(|(attribute, aggregate)| {
                if how == How::Left {
                    of_no_rows(*attribute, aggregate)
                } else {
                    (*attribute).into()
                }
            })
            .collect();
        let groups = Plan::Aggregation(Box::new(Aggregation {
            input,
            keys: group_keys,
            aggregates,
            checked_keys: Vec::new(),
        }));
        let condition = Expr::all(others.iter().map(|other| self.correlation.outside(other)));
        *outer = Plan::Join(unordered(outer.take(), groups, how, keys, condition).into());
        values
    }

    fn scalar(&self, outer: &mut Plan, mut plan: Plan, mut value: Expr) -> Expr {
        if let Plan::Filter(having) = &plan
            && matches!(&having.input, Plan::Aggregation(aggregation) if aggregation.keys.is_empty())
        {
            (value, plan) = (only_if(having.condition.clone(), value), having.input.clone());
        }
        match plan {
            // Aggregates of all rows are one row.
            Plan::Aggregation(aggregation) if aggregation.keys.is_empty() => {
                let (attributes, aggregates): (Vec<_>, _) =
                    aggregation.aggregates.into_iter().unzip();
                let values = self.summarize(outer, aggregation.input, aggregates);
                self.correlation.outside(&value.substitute(&|own| {
                    Some(values[attributes.iter().position(|&other| other == own)?].clone())
                }))
            }
            _ => {
                let only = Aggregate::Pick(Pick {
                    value,
                    by: None,
                    order_by: Vec::new(),
                    ties: Ties::Any,
                });
                let mut values = self.summarize(outer, plan, vec![only, Aggregate::Count(None)]);
                let has_several = compare(values.remove(1), Comparison::Greater, integer(1));
                built(
                    Function::Case,
                    [
                        has_several,
                        operator("error", [Value::from(SEVERAL_ROWS).into()]),
                        values.remove(0),
                    ],
                )
            }
        }
    }
}

/// The `attribute` of an `aggregate` after a left join, where a row with no match has a count of 0.
pub(super) fn of_no_rows(attribute: Attribute, aggregate: &Aggregate) -> Expr {
    match aggregate {
        Aggregate::Count(_) | Aggregate::CountDistinct(_) => {
            built(Function::Coalesce, [attribute.into(), integer(0)])
        }
        _ => attribute.into(),
    }
}

//! Dates such as `1/14/2024`. They are text until `--time-format` says which part is the day, and ordering
//! them as text would give a wrong answer with no sign of it.

use std::collections::HashMap;

use crate::expr::{Attribute, Comparison, DataType, Expr, ExprKind, Function, read};
use crate::files::Rows;
use crate::format::hadoop::HiveSchema;
use crate::format::text::Scan;
use crate::key::{Notation, is_missing, quoted};
use crate::plan::{Aggregate, Plan, SortKey, WindowFunction};
use crate::{Error, Result};

/// What the sampled cells of a column have been.
#[derive(Clone, Default)]
pub(super) enum Sampled {
    #[default]
    Missing,
    /// Unread dates. This one has the greatest day or month, and so best shows which is which.
    Dates(u8, Vec<u8>),
    Other,
}

impl Sampled {
    /// Adds the cells of `rows` to what is known of the first `columns`.
    pub fn add(columns: &mut [Self], rows: &Rows) {
        let mut scratch = Scan::default();
        let Ok(scan) = rows.scanned(&mut scratch) else { return };
        for row in rows.all(scan) {
            for (own, cell) in columns.iter_mut().zip(row.cells()) {
                if matches!(own, Self::Other) || cell.is_null() {
                    continue;
                }
                let text = cell.text();
                match (greatest_day_or_month(text.trim_ascii()), &*own) {
                    (None, _) if is_missing(text.trim_ascii()) => {}
                    (None, _) => *own = Self::Other,
                    (Some(part), Self::Dates(greatest, _)) if part <= *greatest => {}
                    (Some(part), _) => *own = Self::Dates(part, text.to_vec()),
                }
            }
        }
    }

    /// Why a text column with these cells cannot be ordered, and how to read it as dates.
    pub fn problem(&self) -> Option<String> {
        let Self::Dates(_, cell) = self else { return None };
        let unreadable = read::text_as(cell, DataType::Timestamp, &Notation::default()).err()?;
        let flag = &unreadable[unreadable.rfind("--time-format '")?..];
        Some(format!(
            "has dates such as {}, which would be ordered as text; give {flag}",
            quoted(cell)
        ))
    }
}

/// The greater of the first two numbers of a text that starts as `1/14/2024` or `14-01-24` does.
fn greatest_day_or_month(text: &[u8]) -> Option<u8> {
    let date = str::from_utf8(text).ok()?.split(' ').next()?;
    let mut parts = date.split(['/', '-']);
    let [first, second, year] = [parts.next()?, parts.next()?, parts.next()?];
    let greatest = first.parse::<u8>().ok()?.max(second.parse().ok()?);
    let has_year = matches!(year.len(), 2 | 4) && year.bytes().all(|byte| byte.is_ascii_digit());
    (greatest <= 31 && has_year && parts.next().is_none()).then_some(greatest)
}

/// The attributes that hold unread dates, each with its column's name and [problem](Sampled::problem).
#[derive(Default)]
pub(super) struct UnreadDates<'a>(pub HashMap<Attribute, (String, &'a str)>);

impl UnreadDates<'_> {
    /// Fails if `plan` orders any of them. The keys of a sort that `is_distributed` only pick parts.
    pub fn check_plan(mut self, plan: &Plan, is_distributed: bool) -> Result<()> {
        let mut nodes = Vec::new();
        if !self.0.is_empty() {
            plan.visit(&mut |node| nodes.push(node));
        }
        for node in nodes {
            match node {
                Plan::Filter(filter) => self.check_expr(&filter.condition)?,
                Plan::Compute(compute) => {
                    compute.columns.iter().try_for_each(|own| self.check_expr(&own.1))?;
                }
                Plan::Join(join) => {
                    join.condition.iter().try_for_each(|own| self.check_expr(own))?;
                    let times =
                        join.as_of.iter().flat_map(|own| [&own.times.left, &own.times.right]);
                    self.refuse(times)?;
                }
                Plan::Aggregation(aggregation) => {
                    for (attribute, key) in &aggregation.keys {
                        self.check_expr(&key.expr)?;
                        self.pass_on(&key.expr, *attribute);
                    }
                    aggregation
                        .aggregates
                        .iter()
                        .try_for_each(|own| self.check_aggregate(&own.1))?;
                }
                Plan::Window(window) => {
                    self.refuse_keys(&window.order_by)?;
                    for (_, function) in &window.functions {
                        if let WindowFunction::Aggregate(aggregate, _) = function {
                            self.check_aggregate(aggregate)?;
                        }
                    }
                }
                Plan::Sort(sort) => {
                    self.refuse_keys(&sort.order_by)?;
                    if sort.first.is_none() && !is_distributed {
                        self.refuse_keys(&sort.keys)?;
                    }
                }
                Plan::Union(union) => {
                    let columns =
                        union.inputs.iter().flat_map(|own| own.1.iter().zip(&union.attributes));
                    columns.for_each(|(from, &to)| self.pass_on(from, to));
                }
                Plan::Shared(shared) => {
                    shared.columns.iter().for_each(|&(to, from)| self.pass_on(&from.into(), to));
                }
                Plan::Scan(_) | Plan::Values(_) | Plan::Difference(_) | Plan::MapReduce(_) => {}
            }
        }
        Ok(())
    }

    /// Fails if `expr` asks which of them is the earlier.
    pub fn check_expr(&self, expr: &Expr) -> Result<()> {
        let ExprKind::Call(function, arguments) = &expr.kind else { return Ok(()) };
        match function {
            Function::Compare(Comparison::Equal | Comparison::NotEqual) => {}
            Function::Compare(_) | Function::Named("greatest" | "least") => {
                self.refuse(arguments)?
            }
            _ => {}
        }
        arguments.iter().try_for_each(|argument| self.check_expr(argument))
    }

    fn check_aggregate(&self, aggregate: &Aggregate) -> Result<()> {
        aggregate.exprs().into_iter().try_for_each(|expr| self.check_expr(expr))?;
        match aggregate {
            Aggregate::Pick(pick) => self.refuse_keys(pick.by.iter().chain(&pick.order_by)),
            Aggregate::Concat { order_by, .. } => self.refuse_keys(order_by),
            _ => Ok(()),
        }
    }

    fn pass_on(&mut self, from: &Expr, to: Attribute) {
        if let Some(column) = from.as_attribute().and_then(|own| self.0.get(&own)) {
            self.0.insert(to, column.clone());
        }
    }

    fn refuse_keys<'e>(&self, keys: impl IntoIterator<Item = &'e SortKey>) -> Result<()> {
        self.refuse(keys.into_iter().map(|key| &key.expr))
    }

    fn refuse<'e>(&self, ordered: impl IntoIterator<Item = &'e Expr>) -> Result<()> {
        match ordered.into_iter().find_map(|expr| self.0.get(&expr.as_attribute()?)) {
            Some((name, problem)) => Err(Error::Usage(format!(
                "the column {name:?} {problem}, or read it with strptime. If it is text, give \
                 --header --schema {}",
                HiveSchema::declaration(name)
            ))),
            None => Ok(()),
        }
    }
}

//! A plain evaluator of plans: one row at a time, with nested loops, written from the descriptions in
//! `bykey::plan`. It shares only `Expr::value` with the engine.

mod aggregate;
mod join;
mod window;

use std::cmp::Ordering;
use std::rc::Rc;

use bykey::expr::{Attribute, DataType, Expr, ExprKind, Function, Value};
use bykey::key::Notation;
use bykey::plan::{Plan, Sort, SortKey, TableScan};

use crate::generator::Table;

const MOST_ROWS: usize = 2000;
const MOST_PAIRS: usize = 20_000;

/// The values of some attributes. Any other is null, as on the missing side of an outer join.
#[derive(Clone, Default)]
pub struct Row(Vec<Rc<(Attribute, Value)>>);

impl Row {
    fn with(&self, more: impl IntoIterator<Item = (Attribute, Value)>) -> Self {
        Self(self.0.iter().cloned().chain(more.into_iter().map(Rc::new)).collect())
    }

    fn of(values: impl IntoIterator<Item = (Attribute, Value)>) -> Self {
        Self::default().with(values)
    }

    fn get(&self, attribute: Attribute) -> Value {
        let find = |wanted| self.0.iter().find(|own| own.0 == wanted).map(|own| own.1.clone());
        // A scan's row has its cells, which are read as any other type on demand.
        let read = || {
            let cell = find(Attribute { data_type: DataType::Cell, ..attribute })?;
            Some(cast(cell, attribute.data_type))
        };
        find(attribute).or_else(read).unwrap_or(Value::Null)
    }

    pub fn value(&self, expr: &Expr) -> Value {
        expr.value(&|attribute| self.get(attribute), &Notation::default()).unwrap()
    }

    fn holds(&self, condition: &Expr) -> bool {
        self.value(condition) == true.into()
    }
}

fn cast(value: Value, data_type: DataType) -> Value {
    let kind = ExprKind::Call(Function::Cast(data_type), vec![value.into()]);
    Row::default().value(&Expr { kind, data_type })
}

/// Nulls come last in both directions.
fn compare(one: &Value, other: &Value, descending: bool) -> Ordering {
    match one.compare(other) {
        Some(order) if descending => order.reverse(),
        Some(order) => order,
        None => one.is_null().cmp(&other.is_null()),
    }
}

fn compare_rows(one: &Row, other: &Row, keys: &[SortKey]) -> Ordering {
    let by = |key: &SortKey| {
        compare(&one.value(&key.expr), &other.value(&key.expr), key.field.descending)
    };
    keys.iter().map(by).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

fn sorted(mut rows: Vec<Row>, keys: &[SortKey]) -> Vec<Row> {
    rows.sort_by(|one, other| compare_rows(one, other, keys));
    rows
}

/// The rows that are equal in `keys`, in key order.
fn groups(rows: Vec<Row>, keys: &[SortKey]) -> Vec<Vec<Row>> {
    let rows = sorted(rows, keys);
    rows.chunk_by(|one, other| compare_rows(one, other, keys).is_eq()).map(Vec::from).collect()
}

/// The rows of `plan`, whose scans read `tables`, unless nested loops would take too long to find them.
pub fn rows(plan: &Plan, tables: &[Table]) -> Option<Vec<Row>> {
    let input = |plan| rows(plan, tables).filter(|rows| rows.len() <= MOST_ROWS);
    let can_pair = |lefts: &[Row], rights: &[Row]| lefts.len() * rights.len() <= MOST_PAIRS;
    Some(match plan {
        Plan::Scan(own) => scan(own, tables),
        Plan::Values(values) => {
            let row = |row: &Vec<_>| Row::of(values.attributes.iter().copied().zip(row.clone()));
            values.rows.iter().map(row).collect()
        }
        Plan::Filter(filter) => {
            input(&filter.input)?.into_iter().filter(|row| row.holds(&filter.condition)).collect()
        }
        Plan::Compute(compute) => {
            let more = |row: &Row| {
                row.with(compute.columns.iter().map(|(own, expr)| (*own, row.value(expr))))
            };
            input(&compute.input)?.iter().map(more).collect()
        }
        Plan::Join(own) => {
            let (lefts, rights) = (input(&own.left)?, input(&own.right)?);
            can_pair(&lefts, &rights).then(|| join::rows(own, &lefts, &rights))?
        }
        Plan::Aggregation(own) => aggregate::rows(own, input(&own.input)?),
        Plan::Window(own) => {
            window::rows(own, input(&own.input).filter(|rows| can_pair(rows, rows))?)
        }
        Plan::Sort(own) => sort(own, input(&own.input)?),
        Plan::Union(union) => {
            let mut all = Vec::new();
            for (plan, exprs) in &union.inputs {
                for row in input(plan)? {
                    let values = exprs.iter().map(|expr| row.value(expr));
                    all.push(Row::of(union.attributes.iter().copied().zip(values)));
                }
            }
            all
        }
        Plan::Shared(shared) => {
            let renamed = |row: &Row| {
                Row::of(shared.columns.iter().map(|&(own, source)| (own, row.get(source))))
            };
            input(&shared.input)?.iter().map(renamed).collect()
        }
        _ => unreachable!("SQL makes no other node"),
    })
}

fn scan(scan: &TableScan, tables: &[Table]) -> Vec<Row> {
    let is_read = |table: &&Table| scan.input.name().ends_with(&format!("{}.csv", table.name));
    let value = |cell: &Option<String>| match cell.as_deref() {
        None | Some("") => Value::Null,
        Some(text) => text.into(),
    };
    let row = |cells: &Vec<_>| Row::of((0..).map(|at| scan.cell(at)).zip(cells.iter().map(value)));
    tables.iter().find(is_read).unwrap().rows.iter().map(row).collect()
}

fn sort(sort: &Sort, rows: Vec<Row>) -> Vec<Row> {
    let all = |count: Option<usize>| count.unwrap_or(usize::MAX);
    let firsts = |group| sorted(group, &sort.order_by).into_iter().take(all(sort.first));
    let kept = groups(rows, &sort.keys).into_iter().flat_map(firsts);
    kept.skip(sort.offset).take(all(sort.limit)).collect()
}

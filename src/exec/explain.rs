//! `--explain`: the lowered plan in a user's terms.

use std::collections::HashMap;
use std::fmt::Write;

use super::operator::Explained;
use crate::expr::{Attribute, DataType, Expr, RelationId};
use crate::key::Field;
use crate::plan::{Aggregate, FrameBound, Pick, Plan, SortKey, TableScan, Ties, WindowFunction};
use crate::runtime::Explain;

/// What a plan's attributes are called.
#[derive(Default)]
pub(super) struct Names {
    /// The names of each scan's columns.
    columns: HashMap<RelationId, Vec<Vec<u8>>>,
    others: HashMap<Attribute, String>,
}

/// A name is cut off here, since one that is made of others could otherwise double at each step.
const LONGEST_NAME: usize = 200;

impl Names {
    pub fn of(plan: &Plan) -> Self {
        let mut names = Self::default();
        plan.visit(&mut |plan| names.add(plan));
        names
    }

    /// Names the attributes that the node `plan` defines.
    fn add(&mut self, plan: &Plan) {
        let defined: Vec<(Attribute, String)> = match plan {
            Plan::Scan(scan) => {
                self.columns.insert(
                    scan.relation,
                    scan.input.names().map(|names| names.names()).unwrap_or_default(),
                );
                scan.place().into_iter().zip(["epoch", "position"].map(String::from)).collect()
            }
            Plan::Compute(compute) => {
                compute.columns.iter().map(|(own, expr)| (*own, self.expr(expr))).collect()
            }
            Plan::Aggregation(aggregation) => {
                let keys = aggregation.keys.iter().map(|(own, key)| (*own, self.expr(&key.expr)));
                keys.chain(
                    aggregation
                        .aggregates
                        .iter()
                        .map(|(own, aggregate)| (*own, self.aggregate(aggregate))),
                )
                .collect()
            }
            Plan::Window(window) => {
                let functions = window.functions.iter();
                functions.map(|(own, function)| (*own, self.window_function(function))).collect()
            }
            Plan::Union(union) => {
                let first = union.inputs.first().map_or(&[][..], |input| &input.1);
                union
                    .attributes
                    .iter()
                    .zip(first)
                    .map(|(own, expr)| (*own, self.expr(expr)))
                    .collect()
            }
            Plan::Shared(shared) => {
                shared.columns.iter().map(|&(own, source)| (own, self.attribute(source))).collect()
            }
            Plan::Join(join) => {
                join.mark.iter().map(|&mark| (mark, "has a match".into())).collect()
            }
            _ => Vec::new(),
        };
        self.others.extend(
            defined.into_iter().map(|(own, name)| (own, name.chars().take(LONGEST_NAME).collect())),
        );
    }

    pub fn attribute(&self, attribute: Attribute) -> String {
        let named = self
            .columns
            .get(&attribute.relation)
            .and_then(|names| names.get(attribute.index as usize));
        match (self.others.get(&attribute), named) {
            (Some(name), _) => name.clone(),
            (_, Some(name)) => String::from_utf8_lossy(name).into(),
            _ if attribute.index == Attribute::LINE => "the whole line".into(),
            _ => format!("c{}", attribute.index + 1),
        }
    }

    pub fn list(&self, attributes: impl IntoIterator<Item = Attribute>) -> String {
        let names: Vec<_> =
            attributes.into_iter().map(|attribute| self.attribute(attribute)).collect();
        if names.is_empty() { "no columns".into() } else { names.join(", ") }
    }

    pub fn expr(&self, expr: &Expr) -> String {
        expr.display(&|attribute| self.attribute(attribute))
    }

    pub fn keys(&self, keys: &[SortKey]) -> String {
        let key = |SortKey { expr, field }: &SortKey| {
            let is_told = matches!(expr.data_type, DataType::Cell | DataType::Text)
                && field.kind != Field::TEXT.kind;
            let kind = if is_told { format!(":{}", field.kind) } else { String::new() };
            format!(
                "{}{kind}{}",
                self.expr(expr),
                if field.descending { " descending" } else { "" }
            )
        };
        keys.iter().map(key).collect::<Vec<_>>().join(", ")
    }

    pub fn aggregate(&self, aggregate: &Aggregate) -> String {
        let (function, argument) = match aggregate {
            Aggregate::Count(None) => return "count(*)".into(),
            Aggregate::CountDistinct(key) => {
                return format!("count(distinct {})", self.expr(&key.expr));
            }
            Aggregate::Quantile(own) => {
                let side = if own.is_upper { "upper" } else { "lower" };
                let (value, fraction) = (self.expr(&own.value), own.fraction.to_wide());
                return format!("{side}_quantile({value}, {})", fraction.to_plain_string());
            }
            Aggregate::Count(Some(value)) => ("count", value),
            Aggregate::Sum(terms) => ("sum", terms),
            Aggregate::Mean(terms) => ("mean", terms),
            Aggregate::Pick(Pick { by: Some(by), .. }) => {
                (if by.field.descending { "max" } else { "min" }, &by.expr)
            }
            Aggregate::Pick(Pick { value, ties, .. }) => {
                (if *ties == Ties::Last { "last" } else { "first" }, value)
            }
            Aggregate::Concat { value, .. } => ("string_agg", value),
        };
        format!("{function}({})", self.expr(argument))
    }

    fn window_function(&self, function: &WindowFunction) -> String {
        let bound = |bound: &FrameBound, side: &str| match bound {
            FrameBound::Unbounded => format!("the {side} row"),
            FrameBound::Rows(0) => "this row".into(),
            FrameBound::Rows(rows @ ..0) => format!("{} preceding", rows.unsigned_abs()),
            FrameBound::Rows(rows) => format!("{rows} following"),
            FrameBound::Peers => format!("this row's {side} peer"),
            FrameBound::Value(value) => self.expr(value),
        };
        match function {
            WindowFunction::RowNumber => "row_number()".into(),
            WindowFunction::Rank => "rank()".into(),
            WindowFunction::DenseRank => "dense_rank()".into(),
            WindowFunction::Ntile(tiles) => format!("ntile({tiles})"),
            WindowFunction::Shift { value, rows, .. } => {
                let name = if *rows > 0 { "lead" } else { "lag" };
                format!("{name}({}, {})", self.expr(value), rows.unsigned_abs())
            }
            WindowFunction::Aggregate(aggregate, frame) => {
                let (start, end) = (bound(&frame.start, "first"), bound(&frame.end, "last"));
                format!("{} over ({start} to {end})", self.aggregate(aggregate))
            }
        }
    }

    /// The line for a scan that reads some `columns`, or whole rows.
    pub fn scan(&self, scan: &TableScan, columns: Option<&Vec<usize>>) -> String {
        let cells =
            |columns: &Vec<usize>| self.list(columns.iter().map(|&column| scan.cell(column)));
        format!("Scan {}: {}", scan.input.describe(), columns.map_or("whole rows".into(), cells))
    }
}

impl Explained {
    /// The tree as indented lines, or for Graphviz.
    pub fn render(&self, form: Explain) -> String {
        let mut text = String::new();
        match form {
            Explain::Text => self.write_lines(0, &mut text),
            Explain::Dot => {
                text += "digraph bykey {\n  node [shape=box];\n";
                self.write_nodes(&mut 0, &mut text);
                text += "}\n";
            }
        }
        text
    }

    fn write_lines(&self, depth: usize, text: &mut String) {
        let _ = writeln!(text, "{}{}", "  ".repeat(depth), self.line.replace('\n', "\\n"));
        self.inputs.iter().for_each(|input| input.write_lines(depth + 1, text));
    }

    /// Returns its own node's number.
    fn write_nodes(&self, count: &mut usize, text: &mut String) -> usize {
        let inputs: Vec<_> =
            self.inputs.iter().map(|input| input.write_nodes(count, text)).collect();
        *count += 1;
        text.push_str(&crate::dataflow::dot_node(*count, &self.line, inputs));
        *count
    }
}

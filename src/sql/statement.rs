//! A whole query, ready to run.

use std::path::Path;

use sqlparser::ast;

use super::binder::Binder;
use super::relation::column_names;
use super::tables::Tables;
use super::{Catalog, NamedColumn, Relation, describe, parse, sharing};
use crate::exec::Query;
use crate::expr::Expr;
use crate::format::text::Line;
use crate::plan::{How, Plan, TableScan};
use crate::stack::with_deep_stack;
use crate::{Input, Job, Partition, Result, Running, Shape, WriteOptions};

/// A query whose names have been found and whose types have been checked.
#[derive(Clone)]
pub struct Statement {
    /// Its rows, before the optimizer has seen them.
    pub plan: Plan,
    /// What is written of each row. A whole line of a scan may stand for all of them.
    pub columns: Vec<Expr>,
    /// The result's columns, with their names and typed values.
    pub named_columns: Vec<NamedColumn>,
    /// The output's format and header.
    pub shape: Shape,
    /// How the rows are shared among the output's parts.
    pub partition: Partition,
}

/// Opens the tables of the query `text`, and plans it.
pub fn bind(job: &Job, text: &str, catalog: &Catalog) -> Result<Statement> {
    parse::statements(text, |statements| {
        let mentioned = statements.iter().flat_map(parse::mentioned_columns).collect();
        let mut tables = Tables::new(job, catalog, mentioned);
        tables.names_all = parse::name_all_columns(statements);
        if statements.iter().any(|own| describe::described(own).is_some()) {
            let queries =
                statements.iter().map(|own| describe::described(own).unwrap_or(own).clone());
            tables.is_described = true;
            return Ok(bind_statements(text, &Vec::from_iter(queries), tables)?.description());
        }
        let mut statement = bind_statements(text, statements, tables)?;
        if parse::is_select_all(statements) && statement.has_json_lines() {
            statement.shape = statement.shape.copying_lines();
        }
        Ok(statement)
    })
}

/// Plans the `statements` of `text` over `tables`.
pub(super) fn bind_statements(
    text: &str,
    statements: &[ast::Statement],
    tables: Tables<'_>,
) -> Result<Statement> {
    plan_with_settled_types(tables, |tables| {
        let mut binder = Binder::new(text, tables);
        let bound = binder.script(statements);
        let Binder { suspects_guesses, distribution, .. } = binder;
        Attempt { bound, suspects_guesses, distribution }
    })
}

/// What came of binding a statement once. The last two fields are those of its [`Binder`].
pub(super) struct Attempt {
    pub bound: Result<Relation>,
    pub suspects_guesses: bool,
    pub distribution: Option<Partition>,
}

/// Has `bind` make a statement of `tables`, in as many passes as their partitions take.
pub(super) fn plan_with_settled_types(
    mut tables: Tables<'_>,
    bind: impl Fn(&mut Tables<'_>) -> Attempt,
) -> Result<Statement> {
    let job = tables.job;
    job.in_pruning_passes(|| {
        tables.close();
        let statement = settle_types(&mut tables, &bind)?;
        if job.has_deferred_files() {
            with_deep_stack(0, || statement.query().review(job))?;
        }
        Ok(statement)
    })
}

/// Has `bind` make a statement of `tables`, and again whenever a column's type has proved wider.
fn settle_types(
    tables: &mut Tables<'_>,
    bind: impl Fn(&mut Tables<'_>) -> Attempt,
) -> Result<Statement> {
    // Each further round has the true type of at least one more column.
    loop {
        let Attempt { bound, suspects_guesses, distribution } = bind(tables);
        match bound {
            Ok(mut relation) => {
                // Shared rows are computed by a dataflow that sets no bad rows aside.
                sharing::inline(&mut relation, tables.job.running.bad_rows.is_some());
                let relation = relation.check_size()?;
                tables
                    .unread_dates(&relation.plan)
                    .check_plan(&relation.plan, distribution.is_some())?;
                let statement = Statement::new(relation, distribution, tables);
                let outputs = match tables.is_described {
                    true => statement.named_columns.iter().map(|own| own.value.into()).collect(),
                    false => statement.columns.clone(),
                };
                if !tables.settle_used(&statement.plan, &outputs)? {
                    tables.fix_types();
                    return Ok(statement);
                }
            }
            Err(_) if suspects_guesses && tables.settle_mentioned()? => {}
            Err(error) => return Err(error),
        }
    }
}

/// Runs the query `text` as a job, which writes to `path`, or else to standard output. It starts again if a
/// guess at a column's type proves wrong.
pub fn run(
    running: &Running,
    text: &str,
    catalog: &Catalog,
    path: Option<&Path>,
    write: &WriteOptions,
) -> Result<()> {
    Job::run_restarting(running, |job| bind(job, text, catalog)?.run(job, path, write))
}

impl Statement {
    fn new(relation: Relation, distribution: Option<Partition>, tables: &Tables<'_>) -> Self {
        let names: Vec<_> = relation.columns.iter().map(|column| &column.name).collect();
        let (columns, shape) = match (whole_rows(&relation), tables.first()) {
            (Some(scan), Some(first)) if scan.input.is_same(first) => {
                (vec![scan.line().into()], Shape::of(first))
            }
            (_, first) => {
                let header = || (!tables.catalog.read.no_header).then(|| Line::of_cells(&names));
                let would_have_header = |first: &Input| {
                    let options = first.options();
                    options.header || (options.hive.schema.is_none() && !options.no_header)
                };
                let shape = match first {
                    // An input with no rows has no header either, and the result still names its columns.
                    Some(first)
                        if first.width().is_none()
                            && first.names().is_none()
                            && !names.is_empty() =>
                    {
                        let header = header().filter(|_| would_have_header(first));
                        Shape::formatted_as(first).named(&names).header(header)
                    }
                    Some(first) => Shape::with_columns(first, &names),
                    None => Shape::default().columns(names.len()).header(header()),
                };
                (relation.columns.iter().map(NamedColumn::output).collect(), shape)
            }
        };
        let partition = distribution.unwrap_or_else(|| usual_partition(&relation.plan));
        Self { plan: relation.plan, columns, named_columns: relation.columns, shape, partition }
    }

    /// Whether it writes just the columns of one scan of JSON, under their own names.
    fn has_json_lines(&self) -> bool {
        self.plan.scans().into_iter().filter(|scan| scan.input.has_json_lines()).any(|scan| {
            let own = column_names(&scan.input).into_iter().enumerate();
            let written =
                self.named_columns.iter().map(|column| (column.output(), column.name.clone()));
            written.eq(own.map(|(index, name)| (scan.cell(index).into(), name)))
        })
    }

    /// Writes the result to `path`, or else to standard output.
    pub fn run(&self, job: &Job, path: Option<&Path>, write: &WriteOptions) -> Result<()> {
        let output = job.output(path, write, &self.shape)?;
        with_deep_stack(0, || self.query().run(job, &output))
    }

    pub(crate) fn query(&self) -> Query {
        Query {
            plan: self.plan.clone(),
            columns: self.columns.clone(),
            partition: self.partition.clone(),
        }
    }
}

/// The scan whose lines the rows of `relation` are, if it has just that one's columns under their own names.
fn whole_rows(Relation { plan, columns }: &Relation) -> Option<&TableScan> {
    let first = columns.first()?.spelling?;
    let scan = plan.scans().into_iter().find(|scan| scan.relation == first.relation)?;
    let mut has_outer_join = false;
    plan.visit(&mut |node| {
        has_outer_join |= matches!(node, Plan::Join(join) if matches!(join.how, How::Right | How::Full) || (join.how == How::Left && join.right.provides(first)));
    });
    // Rows may be narrower or wider than a schema.
    let has_schema = scan.input.options().hive.schema.is_some();
    let names = column_names(&scan.input);
    let is_own = |(index, column): (usize, &NamedColumn)| {
        column.spelling == Some(scan.cell(index)) && column.name == names[index]
    };
    (!has_outer_join
        && scan.input.stored_types().is_none()
        && !has_schema
        && names.len() == columns.len()
        && columns.iter().enumerate().all(is_own))
    .then_some(scan)
}

/// Hadoop's hash for groups and joins, as in the commands, and ranges wherever the order is the point.
fn usual_partition(plan: &Plan) -> Partition {
    match plan {
        Plan::Filter(_) | Plan::Compute(_) => usual_partition(plan.inputs()[0]),
        Plan::Aggregation(_) | Plan::Join(_) => Partition::Hash,
        _ => Partition::Range,
    }
}

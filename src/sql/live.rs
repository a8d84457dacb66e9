//! Keeps a statement's result up to date: it is bound again to the files of each step.

use std::path::{Path, PathBuf};

use sqlparser::ast;

use super::binder::Binder;
use super::statement::bind_statements;
use super::table_list::tables_in;
use super::tables::{TableSource, Tables, needs};
use super::{Catalog, Statement, errors, parse};
use crate::expr::RelationId;
use crate::live::{Follow, LiveInput, LiveSpec, OpenTypes, StepTables, digest, read_settings};
use crate::stack::with_deep_stack;
use crate::{Error, Job, ReadOptions, Result, WriteOptions};

/// A table's paths, and how they are read.
#[derive(Clone)]
pub(crate) struct LiveTable {
    pub(super) source: TableSource,
    pub(super) options: ReadOptions,
}

impl LiveTable {
    /// The rows at `paths`, as a table that is no other.
    pub fn new(paths: Vec<PathBuf>, options: ReadOptions) -> Self {
        let identity = (String::new(), format!("{:?}", RelationId::fresh()));
        Self { source: (paths, vec![identity]), options }
    }

    /// The tables of the query `text`, which reads its quoted paths with `options`. The `named`
    /// relations are no tables.
    pub fn all_in(
        job: &Job,
        text: &str,
        options: &ReadOptions,
        named: &[String],
    ) -> Result<Vec<Self>> {
        Self::listed(job, text, &Catalog { read: options.clone(), ..Catalog::default() }, named)
    }

    fn listed(job: &Job, text: &str, catalog: &Catalog, named: &[String]) -> Result<Vec<Self>> {
        let table = |source: TableSource| {
            Ok(Self { options: catalog.options(&source.1).map_err(Error::Usage)?, source })
        };
        tables_in(job, text, catalog, named)?.into_iter().map(table).collect()
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.source == other.source
    }

    /// The options with which it is read, as a job's identity has them.
    pub fn settings(&self) -> String {
        let given = read_settings(&self.options).into_iter().filter(|own| !own.1.is_empty());
        Vec::from_iter(given.map(|(name, value)| format!("{name} {value}"))).join(" ")
    }
}

/// What a live statement reads and writes.
pub(crate) struct LiveStatement<'a> {
    pub follow: &'a Follow,
    pub tables: Vec<LiveTable>,
    /// The names that it may mean columns by.
    pub mentioned: Vec<String>,
    /// As [`Needs::names_all`](crate::Needs::names_all).
    pub names_all: bool,
    pub output: Option<&'a Path>,
    pub write: &'a WriteOptions,
    /// What tells it from another statement over the same tables.
    pub settings: Vec<(&'static str, String)>,
}

/// Runs the query `text` as `follow` says. With `--follow` the directory `path` gets each epoch's change to
/// the result. A table that is a directory of epochs is followed, and any other is constant.
///
/// Run the `job` by [`Job::run_restarting`], since the first epoch's types are guessed.
pub fn follow(
    job: &Job,
    text: &str,
    catalog: &Catalog,
    follow: &Follow,
    path: Option<&Path>,
    write: &WriteOptions,
) -> Result<()> {
    if !follow.follow {
        return super::bind(job, text, catalog)?.run(job, path, write);
    }
    let tables = LiveTable::listed(job, text, catalog, &[])?;
    // A file that appears among `--tables` later must not change what a name means.
    let catalog = &catalog.with_listed_tables(|path: &PathBuf| {
        tables.iter().any(|table| table.source.0.contains(path))
    })?;
    // The text and the parameters may hold secrets, so the journal gets only their digests.
    let params = catalog.params.iter();
    let params = params
        .flat_map(|(name, value)| [name.clone(), value.data_type().to_string(), value.to_string()]);
    let settings = vec![
        ("command", "sql".into()),
        ("query digest", digest(parse::tokens(text))),
        ("--param digest", if catalog.params.is_empty() { String::new() } else { digest(params) }),
    ];
    parse::statements(text, |statements| {
        let mentioned = statements.iter().flat_map(parse::mentioned_columns).collect();
        let names_all = parse::name_all_columns(statements);
        let live =
            LiveStatement { follow, tables, mentioned, names_all, output: path, write, settings };
        live.refuse_unsupported(job, catalog, text, statements)?;
        live.run(job, catalog, |tables| bind_statements(text, statements, tables))
    })
}

impl LiveStatement<'_> {
    /// Binds the query to tables with no files, so that it is refused before the first epoch has come if it
    /// could never run. Any other error may only mean that the columns are not yet known.
    fn refuse_unsupported(
        &self,
        job: &Job,
        catalog: &Catalog,
        text: &str,
        statements: &[ast::Statement],
    ) -> Result<()> {
        let open = |LiveTable { options, .. }: &LiveTable| {
            job.input_under(
                &[],
                options,
                &needs(options, &self.mentioned, self.names_all),
                None,
                false,
            )
        };
        let inputs = self.tables.iter().map(open).collect::<Result<Vec<_>>>()?;
        let step = StepTables::new(&inputs, &vec![Vec::new(); inputs.len()], OpenTypes::Text);
        let mut tables =
            Tables::new(job, catalog, self.mentioned.clone()).of_step(&self.tables, &step);
        let mut binder = Binder::new(text, &mut tables);
        let Err(error) = binder.script(statements) else { return Ok(()) };
        let message = error.to_string();
        let problem = message.lines().next().unwrap_or_default();
        let is_refusal =
            problem.contains(errors::UNSUPPORTED) || problem.starts_with(errors::NO_FUNCTION);
        // A name that was taken for an outer query's may prove to be the subquery's own.
        if is_refusal && !binder.has_outer_references { Err(error) } else { Ok(()) }
    }

    /// Runs the live job. `bind` plans the statement over one step's tables.
    pub(super) fn run(
        self,
        job: &Job,
        catalog: &Catalog,
        bind: impl Fn(Tables<'_>) -> Result<Statement>,
    ) -> Result<()> {
        let Self { follow, tables, mentioned, names_all, output, write, settings } = self;
        let input = |LiveTable { source: (paths, given), options }: &LiveTable| LiveInput {
            paths: paths.clone(),
            read: options.clone(),
            needs: needs(options, &mentioned, names_all),
            window: given.iter().rfind(|own| own.0 == "window").and_then(|own| own.1.parse().ok()),
        };
        let inputs = tables.iter().map(input).collect();
        let spec = LiveSpec { inputs, read: &catalog.read, output, write, settings };
        let plan = |step: &StepTables<'_>| {
            bind(Tables::new(job, catalog, mentioned.clone()).of_step(&tables, step))
        };
        follow.run_planned(job, &spec, true, plan, |statement, step| {
            let output = step.output(&statement.shape)?;
            with_deep_stack(0, || statement.query().run_step(job, step, &output))
        })
    }
}

//! The tables of a `FROM`: named queries, the catalog's tables, quoted inputs, `read(...)` and subqueries.

use std::collections::HashSet;
use std::path::PathBuf;

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, Spanned, TableFactor};

use super::binder::{Binder, check_size};
use super::catalog::stem;
use super::relation::is_named;
use super::tables::TableSource;
use super::{Catalog, Relation, errors};
use crate::Result;
use crate::expr::{DataType, Value};
use crate::plan::{How, Plan};

/// `read`, and DuckDB's names for it with the format that each stands for.
const READERS: [(&str, Option<&str>); 7] = [
    ("read", None),
    ("read_csv", Some("csv")),
    ("read_csv_auto", Some("csv")),
    ("read_parquet", Some("parquet")),
    ("read_json", Some("jsonl")),
    ("read_json_auto", Some("jsonl")),
    ("read_ndjson", Some("jsonl")),
];

impl<'job> Binder<'_, 'job> {
    pub(super) fn from(&mut self, tables: &[ast::TableWithJoins]) -> Result<Relation> {
        let Some((first, others)) = tables.split_first() else {
            return Ok(Relation { plan: Plan::one_row(), columns: Vec::new() });
        };
        let mut relation = self.joined_tables(first)?;
        for other in others {
            let right = self.joined_tables(other)?;
            relation = self.join(
                relation,
                right,
                How::Inner,
                (&ast::JoinConstraint::None, None),
                &other.relation,
            )?;
            check_size(&relation.plan)?;
        }
        Ok(relation)
    }

    fn joined_tables(&mut self, tables: &ast::TableWithJoins) -> Result<Relation> {
        let mut relation = self.table(&tables.relation)?;
        let mut previous = &tables.relation;
        for join in &tables.joins {
            // The parser takes the word for an alias, and the rest for a cross join.
            if let TableFactor::Table { alias: Some(alias), .. }
            | TableFactor::Derived { alias: Some(alias), .. } = previous
            {
                self.refuse(
                    alias,
                    &[(
                        !alias.explicit && alias.name.value.eq_ignore_ascii_case("positional"),
                        "POSITIONAL JOIN",
                    )],
                )?;
            }
            previous = &join.relation;
            let right = self.table(&join.relation)?;
            relation = self.join_clause(relation, right, join)?;
            check_size(&relation.plan)?;
        }
        Ok(relation)
    }

    fn table(&mut self, table: &TableFactor) -> Result<Relation> {
        let (mut relation, own_name, alias) = match table {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                inheritance,
            } => {
                let has_options = !with_hints.is_empty()
                    || !partitions.is_empty()
                    || !index_directives.is_empty();
                let has_path = version.is_some() || json_path.is_some() || inheritance.is_some();
                self.refuse(
                    table,
                    &[
                        (sample.is_some(), "TABLESAMPLE"),
                        (*with_ordinality, "WITH ORDINALITY"),
                        (has_options || has_path, "this clause after a table"),
                    ],
                )?;
                let (relation, name) = match args {
                    Some(arguments) => {
                        let (source, table) =
                            self.read_source(self.plain_name(name)?, &arguments.args)?;
                        (self.open(source, name)?, table)
                    }
                    None => self.named_table(name)?,
                };
                (relation, Some(name), alias)
            }
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                self.refuse(table, &[(*lateral, "LATERAL"), (sample.is_some(), "TABLESAMPLE")])?;
                let mut relation = self.query(subquery)?;
                self.rename(&mut relation, [])?;
                (relation, None, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let mut relation =
                    self.nested(table, |binder| binder.joined_tables(table_with_joins))?;
                relation.columns.retain(|column| alias.is_none() || column.is_shown());
                (relation, None, alias)
            }
            other => {
                let form = match other {
                    TableFactor::UNNEST { .. } => "UNNEST",
                    TableFactor::Pivot { .. } => "PIVOT",
                    TableFactor::Unpivot { .. } | TableFactor::UnpivotExpr { .. } => "UNPIVOT",
                    TableFactor::Function { lateral: true, .. } => "LATERAL",
                    _ => "this table function",
                };
                return Err(self.unsupported(other.span(), form));
            }
        };
        if let Some(alias) = alias.as_ref().filter(|alias| !alias.columns.is_empty()) {
            self.rename(&mut relation, self.alias_columns(alias)?)?;
        }
        if let Some(name) = alias.as_ref().map(|alias| alias.name.value.clone()).or(own_name) {
            relation.columns.iter_mut().for_each(|column| column.table = Some(name.clone()));
        }
        Ok(relation)
    }

    pub(super) fn alias_columns<'q>(
        &self,
        alias: &'q ast::TableAlias,
    ) -> Result<Vec<&'q ast::Ident>> {
        let is_typed = alias.columns.iter().any(|column| column.data_type.is_some());
        self.refuse(
            alias,
            &[
                (is_typed, "a type in a list of column names"),
                (alias.at.is_some(), "AT after an alias"),
            ],
        )?;
        Ok(alias.columns.iter().map(|column| &column.name).collect())
    }

    /// Gives the first columns of `relation` these `names`. A name that is repeated gets a number, as `a_1`.
    pub(super) fn rename<'q>(
        &self,
        relation: &mut Relation,
        names: impl IntoIterator<Item = &'q ast::Ident>,
    ) -> Result<()> {
        let count = relation.columns.len();
        for (at, name) in names.into_iter().enumerate() {
            let too_many = || {
                self.error(
                    name.span,
                    format!(
                        "the alias names too many columns: the table has only {count} column(s)"
                    ),
                )
            };
            relation.columns.get_mut(at).ok_or_else(too_many)?.name.clone_from(&name.value);
        }
        let mut taken = HashSet::new();
        for column in &mut relation.columns {
            let (base, mut number) = (column.name.clone(), 0);
            while !taken.insert(column.name.to_lowercase()) {
                number += 1;
                column.name = format!("{base}_{number}");
            }
        }
        Ok(())
    }

    fn catalog(&self, place: &impl Spanned) -> Result<&'job Catalog> {
        self.tables
            .as_ref()
            .map(|tables| tables.catalog)
            .ok_or_else(|| self.unsupported(place.span(), "a table outside bykey sql"))
    }

    /// The table that `name` means, and what the query may call it.
    fn named_table(&mut self, name: &ast::ObjectName) -> Result<(Relation, String)> {
        let (whole, is_path) = table_name(name);
        self.catalog(name)?;
        let query = self.named_queries.iter().rev().find(|query| is_named(&query.name, &whole));
        if let Some(query) = query.filter(|_| !is_path) {
            return Ok((query.relation(), last_part(name)));
        }
        let (source, table) = self.named_source(name)?;
        Ok((self.open(source, name)?, table))
    }

    /// The input that `name` means where it is no named query, and what the query may call it.
    pub(super) fn named_source(&self, name: &ast::ObjectName) -> Result<(TableSource, String)> {
        let ((whole, is_path), catalog) = (table_name(name), self.catalog(name)?);
        if !is_path {
            let paths_in = |tables: &[(String, PathBuf)]| -> Vec<_> {
                tables
                    .iter()
                    .filter(|table| is_named(&table.0, &whole))
                    .map(|table| table.1.clone())
                    .collect()
            };
            let (mut paths, mut listed) = (paths_in(&catalog.tables), Vec::new());
            if paths.is_empty() {
                listed = catalog.listed_tables()?;
                paths = paths_in(&listed);
                if let [one, other, ..] = &paths[..] {
                    let problem = format!(
                        "both {} and {} are named {whole}; choose one with --table {whole}=INPUT",
                        one.display(),
                        other.display()
                    );
                    return Err(self.error(name.span(), problem));
                }
            }
            if !paths.is_empty() {
                return Ok(((paths, Vec::new()), last_part(name)));
            }
            if !whole.contains(['.', '/']) {
                let tables = catalog.tables.iter().chain(&listed).map(|table| &*table.0);
                let mut names: Vec<_> =
                    self.named_queries.iter().map(|query| &*query.name).chain(tables).collect();
                names.dedup();
                let advice = format!(
                    "\nName an input with --table {whole}=INPUT, or write its path in single quotes"
                );
                return Err(
                    self.error(name.span(), errors::unknown("table", &whole, &names) + &advice)
                );
            }
        }
        let path = PathBuf::from(whole);
        Ok(((vec![path.clone()], Vec::new()), stem(&path)))
    }

    /// `read('INPUT', ..., OPTION => VALUE, ...)`.
    pub(super) fn read_source(
        &mut self,
        name: &ast::Ident,
        arguments: &[FunctionArg],
    ) -> Result<(TableSource, String)> {
        let usage = "write read('INPUT', OPTION => VALUE, ...), whose options are the input flags";
        let (mut paths, mut options) = (Vec::new(), Vec::new());
        let place = ast::Expr::Identifier(name.clone());
        let function = READERS.iter().find(|own| name.value.eq_ignore_ascii_case(own.0));
        let Some(&(_, format)) = function else {
            return Err(self
                .error(name.span, format!("the table function {name} is not supported; {usage}")));
        };
        options.extend(format.map(|format| ("format".to_owned(), format.to_owned())));
        for argument in arguments {
            let (option, value) = match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => (None, value),
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
                    (Some(name), value)
                }
                other => return Err(self.error(other.span(), usage)),
            };
            let text = match self.constant(value, DataType::Text, "an argument of read")? {
                Value::Null => {
                    return Err(self.error(value.span(), "an argument of read cannot be null"));
                }
                text => text.to_string(),
            };
            let Some(option) = option else {
                paths.push(PathBuf::from(text));
                continue;
            };
            options.push((option.value.to_lowercase().replace('-', "_"), text));
            self.catalog(&place)?
                .options(&options)
                .map_err(|problem| self.error(argument.span(), problem))?;
        }
        let table = stem(paths.first().ok_or_else(|| self.error(name.span, usage))?);
        Ok(((paths, options), table))
    }

    fn open(&mut self, source: TableSource, place: &impl Spanned) -> Result<Relation> {
        let options = self
            .catalog(place)?
            .options(&source.1)
            .map_err(|problem| self.error(place.span(), problem))?;
        let tables = self.tables.as_mut().expect("there is a catalog");
        if !tables.is_live() && source.1.iter().any(|option| option.0 == "window") {
            let problem = "read(..., window => N) counts the epochs of a live job; give --follow";
            return Err(self.error(place.span(), problem));
        }
        tables.scan(source, &options)
    }
}

/// All parts of a table's `name`, and whether it is a path in single quotes.
pub(super) fn table_name(name: &ast::ObjectName) -> (String, bool) {
    let parts = || name.0.iter().filter_map(ast::ObjectNamePart::as_ident);
    let whole = Vec::from_iter(parts().map(|part| &*part.value)).join(".");
    (whole, parts().any(|part| part.quote_style == Some('\'')))
}

fn last_part(name: &ast::ObjectName) -> String {
    let last = name.0.iter().rev().find_map(ast::ObjectNamePart::as_ident);
    last.map(|last| last.value.clone()).unwrap_or_default()
}

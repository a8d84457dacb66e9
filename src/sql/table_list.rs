//! The tables that a query reads, found without opening any. A live job needs them before it has rows.

use std::collections::HashSet;
use std::ops::ControlFlow;

use sqlparser::ast::{self, TableFactor, Visit, Visitor};

use super::binder::Binder;
use super::from::table_name;
use super::relation::is_named;
use super::tables::{TableSource, Tables};
use super::{Catalog, parse};
use crate::{Error, Job, Result};

/// The tables of the query `text`, each once, in the order in which the binder opens them. The `named`
/// relations are no tables.
pub(super) fn tables_in(
    job: &Job,
    text: &str,
    catalog: &Catalog,
    named: &[String],
) -> Result<Vec<TableSource>> {
    parse::statements(text, |statements| {
        let mut tables = Tables::new(job, catalog, Vec::new());
        let mut finder = TableFinder {
            binder: Binder::new(text, &mut tables),
            named: named.into(),
            enclosing: Vec::new(),
            selects: HashSet::new(),
            found: Vec::new(),
        };
        match statements.iter().try_for_each(|statement| statement.visit(&mut finder)) {
            ControlFlow::Continue(()) => Ok(finder.found),
            ControlFlow::Break(error) => Err(error),
        }
    })
}

struct TableFinder<'a, 'job> {
    binder: Binder<'a, 'job>,
    /// The views and `WITH` queries that are in scope.
    named: Vec<String>,
    /// The queries that are being visited, with the innermost last.
    enclosing: Vec<EnclosingQuery>,
    /// The `SELECT`s whose `FROM` has been visited.
    selects: HashSet<*const ast::Select>,
    found: Vec<TableSource>,
}

struct EnclosingQuery {
    /// How many names were in scope before it.
    visible: usize,
    /// The queries of its `WITH`, and their names.
    defines: Vec<(*const ast::Query, String)>,
}

impl TableFinder<'_, '_> {
    fn add(&mut self, table: &TableFactor) -> Result<()> {
        let TableFactor::Table { name, args, .. } = table else { return Ok(()) };
        let is_named_query = |(whole, is_path): (String, bool)| {
            !is_path && self.named.iter().any(|own| is_named(own, &whole))
        };
        let (source, _) = match args {
            Some(arguments) => {
                self.binder.read_source(self.binder.plain_name(name)?, &arguments.args)?
            }
            None if is_named_query(table_name(name)) => return Ok(()),
            None => self.binder.named_source(name)?,
        };
        if !self.found.contains(&source) {
            self.found.push(source);
        }
        Ok(())
    }
}

fn flow(outcome: Result<()>) -> ControlFlow<Error> {
    outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

impl Visitor for TableFinder<'_, '_> {
    type Break = Error;

    fn post_visit_statement(&mut self, statement: &ast::Statement) -> ControlFlow<Error> {
        if let ast::Statement::CreateView(view) = statement {
            self.named.push(table_name(&view.name).0);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<Error> {
        let is_recursive = query.with.as_ref().is_some_and(|with| with.recursive);
        flow(self.binder.refuse(query, &[(is_recursive, "WITH RECURSIVE")]))?;
        let defines = query.with.iter().flat_map(|with| &with.cte_tables);
        let defines = defines.map(|own| (&raw const *own.query, own.alias.name.value.clone()));
        self.enclosing
            .push(EnclosingQuery { visible: self.named.len(), defines: defines.collect() });
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &ast::Query) -> ControlFlow<Error> {
        self.named.truncate(self.enclosing.pop().expect("the query has been entered").visible);
        let mut defined = self.enclosing.last().into_iter().flat_map(|outer| &outer.defines);
        self.named.extend(defined.find(|own| std::ptr::eq(own.0, query)).map(|own| own.1.clone()));
        ControlFlow::Continue(())
    }

    /// The first table of `FROM` gives the result its format, so it comes before those of subqueries.
    fn pre_visit_select(&mut self, select: &ast::Select) -> ControlFlow<Error> {
        if self.selects.insert(select) {
            select.from.visit(self)
        } else {
            ControlFlow::Continue(())
        }
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Error> {
        flow(self.add(table))
    }

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<Error> {
        match expr {
            ast::Expr::Function(function) => flow(self.binder.refuse_unrepeatable(&function.name)),
            _ => ControlFlow::Continue(()),
        }
    }
}

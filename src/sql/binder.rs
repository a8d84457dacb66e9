//! The binder's state, and the outer forms of a query: views, `WITH`, and what its body may be.

use std::sync::Arc;

use sqlparser::ast::{self, Spanned};
use sqlparser::tokenizer::Span;

use super::order::Ordering;
use super::relation::is_named;
use super::scope::Scope;
use super::tables::Tables;
use super::{
    MOST_NESTING, MOST_OPERATORS, MOST_PLAN_DEPTH, NamedColumn, Relation, describe, errors, sharing,
};
use crate::plan::Plan;
use crate::{Error, Partition, Result};

/// A query that has a name: one of a `WITH`, or a view.
pub(super) struct NamedQuery {
    pub name: String,
    plan: Arc<Plan>,
    columns: Vec<NamedColumn>,
    /// Whether it may read columns of an outer query, and so cannot be computed once.
    is_correlated: bool,
}

impl NamedQuery {
    pub fn new(name: String, Relation { plan, columns }: Relation, is_correlated: bool) -> Self {
        Self { name, plan: plan.into(), columns, is_correlated }
    }

    pub fn relation(&self) -> Relation {
        match self.is_correlated {
            true => {
                Relation { plan: Plan::clone(&self.plan), columns: self.columns.clone() }.copy()
            }
            false => sharing::use_of(&self.plan, &self.columns),
        }
    }
}

/// Turns a syntax tree into a plan.
pub(super) struct Binder<'a, 'job> {
    text: &'a str,
    /// Absent for an expression that stands by itself.
    pub tables: Option<&'a mut Tables<'job>>,
    /// The innermost is last.
    pub named_queries: Vec<NamedQuery>,
    /// That of the clause being bound is last. Those before it are of the queries that it is a subquery of.
    pub scopes: Vec<Scope>,
    depth: usize,
    /// The partitioner that the outermost query's `DISTRIBUTE BY` asks for.
    pub distribution: Option<Partition>,
    /// Set with an error that a wider type of some column would not have caused.
    pub suspects_guesses: bool,
    /// Whether a name in a subquery has been taken for a column of an outer query.
    pub has_outer_references: bool,
}

impl<'a, 'job> Binder<'a, 'job> {
    pub fn of_expression(text: &'a str) -> Self {
        let (named_queries, scopes) = Default::default();
        Self {
            text,
            tables: None,
            named_queries,
            scopes,
            depth: 0,
            distribution: None,
            suspects_guesses: false,
            has_outer_references: false,
        }
    }

    pub fn new(text: &'a str, tables: &'a mut Tables<'job>) -> Self {
        Self { tables: Some(tables), ..Self::of_expression(text) }
    }

    pub fn error(&self, span: Span, problem: impl std::fmt::Display) -> Error {
        errors::at(self.text, span, problem)
    }

    pub fn unsupported(&self, span: Span, form: impl std::fmt::Display) -> Error {
        self.error(span, format!("{form} {}", errors::UNSUPPORTED))
    }

    /// Refuses the first of some `forms` that is present at `place`.
    pub fn refuse(&self, place: &impl Spanned, forms: &[(bool, &str)]) -> Result<()> {
        forms
            .iter()
            .find(|form| form.0)
            .map_or(Ok(()), |form| Err(self.unsupported(place.span(), form.1)))
    }

    /// Binds something one level deeper.
    pub fn nested<T>(
        &mut self,
        place: &impl Spanned,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.depth > MOST_NESTING {
            return Err(self.error(place.span(), errors::too_deep()));
        }
        self.depth += 1;
        let bound = bind(self);
        self.depth -= 1;
        bound
    }

    /// One query, with any views that are made before it and dropped after it.
    pub fn script(&mut self, statements: &[ast::Statement]) -> Result<Relation> {
        let mut result = None;
        for statement in statements {
            match statement {
                ast::Statement::Query(query) if result.is_none() => {
                    result = Some(self.query(query)?)
                }
                ast::Statement::Query(query) => {
                    return Err(self.unsupported(query.span(), "a second query"));
                }
                ast::Statement::CreateView(view)
                    if result.is_none() && !view.materialized && view.to.is_none() =>
                {
                    self.define(
                        self.plain_name(&view.name)?,
                        view.columns.iter().map(|column| &column.name),
                        &view.query,
                    )?;
                }
                other if describe::described(other).is_some() => {
                    return Err(Error::Usage(format!(
                        "DESCRIBE {} in a live job or in a table's query; run it by itself with bykey sql",
                        errors::UNSUPPORTED
                    )));
                }
                ast::Statement::Drop { object_type: ast::ObjectType::View, .. }
                    if result.is_some() => {}
                other => {
                    let text = other.to_string();
                    let keywords = text
                        .split(' ')
                        .take_while(|word| word.bytes().all(|byte| byte.is_ascii_uppercase()));
                    let keywords = keywords.take(2).collect::<Vec<_>>().join(" ");
                    let advice = if text.starts_with("EXPLAIN") {
                        "--explain shows a query's plan"
                    } else if text.starts_with("SHOW") {
                        "DESCRIBE TABLE lists a table's columns"
                    } else {
                        "write a SELECT, and give -o to keep its result"
                    };
                    return Err(
                        self.error(other.span(), format!("{keywords} is not supported; {advice}"))
                    );
                }
            }
        }
        result.ok_or_else(|| {
            Error::Usage("there is no query; write one such as: select * from 'sales.csv'".into())
        })
    }

    pub fn query(&mut self, query: &ast::Query) -> Result<Relation> {
        let ast::Query {
            with,
            body,
            order_by: _,
            limit_clause: _,
            fetch: _,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        self.refuse(
            query,
            &[
                (with.as_ref().is_some_and(|with| with.recursive), "WITH RECURSIVE"),
                (!locks.is_empty() || for_clause.is_some(), "a FOR clause"),
                (settings.is_some(), "SETTINGS"),
                (format_clause.is_some(), "FORMAT"),
                (!pipe_operators.is_empty(), "the pipe operator |>"),
            ],
        )?;
        self.nested(query, |binder| {
            let visible = binder.named_queries.len();
            for ast::Cte { alias, query, from, .. } in with.iter().flat_map(|with| &with.cte_tables)
            {
                binder.refuse(alias, &[(from.is_some(), "FROM after a WITH query")])?;
                if binder.named_queries[visible..]
                    .iter()
                    .any(|other| is_named(&other.name, &alias.name.value))
                {
                    return Err(binder.error(
                        alias.name.span,
                        format!("two queries of this WITH are named {}; rename one", alias.name),
                    ));
                }
                binder.define(&alias.name, binder.alias_columns(alias)?, query)?;
            }
            let ordering = binder.ordering(query)?;
            let relation = binder.body(body, &ordering)?;
            binder.named_queries.truncate(visible);
            Ok(relation)
        })
    }

    fn define<'n>(
        &mut self,
        name: &ast::Ident,
        columns: impl IntoIterator<Item = &'n ast::Ident>,
        query: &ast::Query,
    ) -> Result<()> {
        let mut relation = self.nested(query, |binder| binder.query(query))?;
        self.rename(&mut relation, columns)?;
        check_size(&relation.plan)?;
        let is_correlated = self.may_be_correlated();
        self.named_queries.push(NamedQuery::new(name.value.clone(), relation, is_correlated));
        Ok(())
    }

    pub fn body(&mut self, body: &ast::SetExpr, ordering: &Ordering<'_>) -> Result<Relation> {
        let relation = match body {
            ast::SetExpr::Select(select) => return self.select(select, ordering),
            ast::SetExpr::Query(query) => self.query(query)?,
            ast::SetExpr::SetOperation { .. } => {
                self.nested(body, |binder| binder.set_operations(body))?
            }
            ast::SetExpr::Values(values) => self.values(values)?,
            other => {
                return Err(self.unsupported(
                    other.span(),
                    other.to_string().split(' ').next().unwrap_or_default(),
                ));
            }
        };
        self.order_relation(relation, ordering)
    }

    /// Whether a query that has just been bound may read columns of an outer one.
    pub fn may_be_correlated(&self) -> bool {
        self.scopes.iter().any(|scope| !scope.outer_references.is_empty())
    }

    /// Whether the clause being bound is one of the outermost query.
    pub fn is_outermost(&self) -> bool {
        self.depth == 1
    }

    /// The only part of `name`.
    pub fn plain_name<'n>(&self, name: &'n ast::ObjectName) -> Result<&'n ast::Ident> {
        match &name.0[..] {
            [ast::ObjectNamePart::Identifier(name)] => Ok(name),
            _ => {
                Err(self
                    .unsupported(name.span(), format!("a name of several parts, such as {name},")))
            }
        }
    }
}

/// Refuses a plan that is too large to lower.
pub(super) fn check_size(plan: &Plan) -> Result<()> {
    let problem = match plan.size() {
        (_, depth) if depth > MOST_PLAN_DEPTH => format!(
            "the query has more than {MOST_PLAN_DEPTH} steps, such as joins and filters, one after another"
        ),
        (operators, _) if operators > MOST_OPERATORS => {
            format!("the query has more than {MOST_OPERATORS} steps, such as scans and joins")
        }
        _ => return Ok(()),
    };
    Err(Error::Usage(format!(
        "{problem}, which is the limit; run a part of it first, and write that to a file"
    )))
}

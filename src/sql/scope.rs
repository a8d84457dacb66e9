//! What the names in a clause mean, and what its expressions need of the plan beneath them.
//!
//! An aggregate, a window function or a subquery is bound to an attribute that no node has yet. The scope
//! keeps what it stands for until the plan has reached the step that computes it.

use std::collections::HashMap;

use sqlparser::ast;
use sqlparser::tokenizer::Span;

use super::binder::Binder;
use super::relation::{Visibility, is_named};
use super::subqueries::Subquery;
use super::windows::WindowStep;
use super::{AggregateSet, NamedColumn, errors};
use crate::Result;
use crate::expr::{Attribute, Expr, ExprKind, RelationId};
use crate::plan::Plan;

#[derive(Default)]
pub(super) struct Scope {
    pub columns: Vec<NamedColumn>,
    /// The select items that have been given names.
    pub aliases: Vec<(String, Expr)>,
    /// Each `GROUP BY` expression and its attribute, once the query is known to have groups.
    pub group_keys: Option<Vec<(Attribute, Expr)>>,
    pub is_in_aggregate: bool,
    /// Whether the plan has reached its groups, and so has lost the columns.
    pub is_aggregated: bool,
    pub aggregates: AggregateSet,
    pub windows: Vec<WindowStep>,
    pub named_windows: Vec<ast::NamedWindowDefinition>,
    pub subqueries: HashMap<Attribute, Subquery>,
    /// The values of the subqueries that the plan has been joined with.
    pub joined: HashMap<Attribute, Expr>,
    /// What the subquery being bound reads of this scope, and the attribute that stands for each there.
    pub outer_references: Vec<(Attribute, Expr)>,
    /// Where each column was first named outside an aggregate.
    pub places: HashMap<Attribute, Span>,
}

/// An attribute for a value that the plan does not have yet.
pub(super) fn fresh_attribute(data_type: crate::expr::DataType) -> Attribute {
    RelationId::fresh().attribute(0, data_type)
}

/// The position of the column `name`, of `table` if that is given, or why there are several.
pub(super) fn find(
    columns: &[NamedColumn],
    table: Option<&str>,
    name: &str,
) -> Result<Option<usize>, String> {
    let is_visible = |column: &NamedColumn| match table {
        Some(table) => column.is_of(table),
        None => column.visibility != Visibility::Qualified,
    };
    let matching = |is_match: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..columns.len())
            .filter(|&at| is_visible(&columns[at]) && is_match(&columns[at].name))
            .collect()
    };
    let mut found = matching(&|own| is_named(own, name));
    if found.is_empty() {
        // A header may be marked as a comment, as VCF's `#CHROM` is.
        found = matching(&|own| own.strip_prefix('#').is_some_and(|own| is_named(own, name)));
    }
    let is_real = |&at: &usize| columns[at].visibility != Visibility::Presumed;
    if found.iter().any(is_real) {
        found.retain(is_real);
    } else {
        found.truncate(1);
    }
    let is_one_table =
        found.windows(2).all(|pair| columns[pair[0]].table == columns[pair[1]].table);
    if is_one_table && found.iter().any(|&at| columns[at].name == name) {
        found.retain(|&at| columns[at].name == name);
    }
    match found[..] {
        [] | [_] => Ok(found.pop()),
        _ if is_one_table => Err(format!(
            "two columns are named {name:?}; rename them after the table, as in FROM ... AS t (a, b, c)"
        )),
        _ => {
            let qualified = found
                .iter()
                .filter_map(|&at| Some(format!("{}.{name}", columns[at].table.as_ref()?)));
            Err(format!(
                "the column {name:?} is ambiguous; write {}",
                qualified.collect::<Vec<_>>().join(" or ")
            ))
        }
    }
}

/// The spelling of the one of `columns` that `expr` is.
pub(super) fn spelling(columns: &[NamedColumn], expr: &Expr) -> Option<Attribute> {
    let value = expr.as_attribute()?;
    columns.iter().find(|column| column.value == value)?.spelling
}

impl NamedColumn {
    pub(super) fn is_of(&self, table: &str) -> bool {
        self.table.as_ref().is_some_and(|own| is_named(own, table))
    }
}

impl Scope {
    pub fn new(columns: Vec<NamedColumn>) -> Self {
        Self { columns, ..Self::default() }
    }

    pub fn alias(&self, name: &str) -> Option<&Expr> {
        self.aliases.iter().find(|alias| is_named(&alias.0, name)).map(|alias| &alias.1)
    }

    /// A column comes before an alias, unless the clause is about groups and the column is no key of them.
    fn look_up(&mut self, table: Option<&str>, name: &ast::Ident) -> Result<Option<Expr>, String> {
        let alias = self.alias(&name.value).filter(|_| table.is_none()).cloned();
        let column = match find(&self.columns, table, &name.value) {
            Ok(Some(at))
                if alias.is_none() || self.columns[at].visibility != Visibility::Presumed =>
            {
                self.columns[at].value
            }
            Err(problem) if alias.is_none() => return Err(problem),
            _ => return Ok(alias),
        };
        if self.is_in_aggregate {
            return Ok(Some(column.into()));
        }
        self.places.entry(column).or_insert(name.span);
        let is_lost = self
            .group_keys
            .as_ref()
            .is_some_and(|keys| keys.iter().all(|key| key.1 != column.into()));
        Ok(alias.filter(|_| is_lost).or(Some(column.into())))
    }

    /// The attributes that `expr` reads, and those that its subqueries read of this scope.
    pub fn reads(&self, expr: &Expr) -> Vec<Attribute> {
        let mut attributes = expr.attributes();
        let nested = attributes
            .iter()
            .filter_map(|own| self.subqueries.get(own))
            .flat_map(Subquery::outer_exprs);
        attributes.extend(nested.flat_map(|expr| self.reads(expr)).collect::<Vec<_>>());
        attributes
    }

    pub fn has_aggregate(&self, expr: &Expr) -> bool {
        self.reads(expr).into_iter().any(|own| self.aggregates.provides(own))
    }

    pub fn has_window(&self, expr: &Expr) -> bool {
        self.reads(expr).iter().any(|own| self.windows.iter().any(|step| step.attribute == *own))
    }

    /// `expr` over the groups, or the column in it that they do not have.
    fn over_groups(&self, expr: &Expr) -> Result<Expr, &NamedColumn> {
        let key = self.group_keys.iter().flatten().find(|key| key.1 == *expr);
        match (&expr.kind, key) {
            (ExprKind::Literal(_), _) => Ok(expr.clone()),
            (_, Some(key)) => Ok(key.0.into()),
            (ExprKind::Attribute(own), _) => self
                .columns
                .iter()
                .find(|column| column.value == *own)
                .map_or(Ok(expr.clone()), Err),
            (ExprKind::Call(function, arguments), _) => {
                let arguments = arguments
                    .iter()
                    .map(|argument| self.over_groups(argument))
                    .collect::<Result<_, _>>()?;
                Ok(Expr { kind: ExprKind::Call(*function, arguments), data_type: expr.data_type })
            }
        }
    }
}

impl Binder<'_, '_> {
    pub(super) fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("a clause is being bound")
    }

    /// Binds clauses over `columns`.
    pub(super) fn within<T>(
        &mut self,
        columns: Vec<NamedColumn>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.scopes.push(Scope::new(columns));
        let bound = bind(self);
        self.scopes.pop();
        bound
    }

    /// The column or alias `name`, in the innermost scope that has it.
    pub(super) fn column(&mut self, table: Option<&ast::Ident>, name: &ast::Ident) -> Result<Expr> {
        let span = table.map_or(name.span, |table| table.span.union(&name.span));
        for level in (0..self.scopes.len()).rev() {
            let found = self.scopes[level].look_up(table.map(|table| table.value.as_str()), name);
            let Some(mut expr) = found.map_err(|problem| self.error(span, problem))? else {
                continue;
            };
            let innermost = self.scopes.len() - 1;
            self.has_outer_references |= level < innermost;
            for Scope { outer_references: references, .. } in &mut self.scopes[level..innermost] {
                let known = references
                    .iter()
                    .find(|reference| reference.1 == expr)
                    .map(|reference| reference.0);
                let attribute = known.unwrap_or_else(|| fresh_attribute(expr.data_type));
                references.extend(known.is_none().then_some((attribute, expr)));
                expr = attribute.into();
            }
            return Ok(expr);
        }
        Err(self.unknown_column(table, name))
    }

    pub(super) fn unknown_column(
        &self,
        table: Option<&ast::Ident>,
        name: &ast::Ident,
    ) -> crate::Error {
        let columns = self.scopes.iter().rev().flat_map(|scope| &scope.columns);
        let mut names: Vec<&str> = columns
            .filter(|column| table.is_none_or(|table| column.is_of(&table.value)))
            .map(|column| &*column.name)
            .collect();
        match table {
            Some(table) if names.is_empty() => return self.unknown_table(table),
            Some(_) => {}
            None => names
                .extend(self.scopes.iter().flat_map(|scope| &scope.aliases).map(|alias| &*alias.0)),
        }
        let mut problem = errors::unknown("column", &name.value, &names);
        if name.quote_style == Some('"') && table.is_none() {
            problem +=
                &format!("\nIf you meant a string, write it in single quotes: '{}'", name.value);
        }
        self.error(name.span, problem)
    }

    pub(super) fn unknown_table(&self, table: &ast::Ident) -> crate::Error {
        let columns = self.scopes.iter().rev().flat_map(|scope| &scope.columns);
        let mut tables: Vec<&str> = columns.filter_map(|column| column.table.as_deref()).collect();
        tables.dedup();
        self.error(table.span, errors::unknown("table", &table.value, &tables))
    }

    /// Refuses an aggregate or a window function in `exprs`, which are of `clause`.
    pub(super) fn refuse_aggregates<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        place: &impl ast::Spanned,
        clause: &str,
    ) -> Result<()> {
        for expr in exprs {
            if self.scope().has_aggregate(expr) {
                let advice = if clause == "WHERE" {
                    "; to filter groups by an aggregate, use HAVING"
                } else {
                    ""
                };
                return Err(
                    self.error(place.span(), format!("{clause} cannot have an aggregate{advice}"))
                );
            }
            self.refuse_windows([expr], place, clause)?;
        }
        Ok(())
    }

    pub(super) fn refuse_windows<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        place: &impl ast::Spanned,
        clause: &str,
    ) -> Result<()> {
        if !exprs.into_iter().any(|expr| self.scope().has_window(expr)) {
            return Ok(());
        }
        let advice = if matches!(clause, "WHERE" | "HAVING") {
            "to filter by a window function, use QUALIFY"
        } else {
            "compute it in a subquery"
        };
        Err(self.error(place.span(), format!("{clause} cannot have a window function; {advice}")))
    }

    /// `expr` over the groups, if the plan has reached them.
    pub(super) fn regrouped(&self, expr: &Expr) -> Result<Expr> {
        let scope = self.scopes.last().expect("a clause is being bound");
        if !scope.is_aggregated {
            return Ok(expr.clone());
        }
        scope.over_groups(expr).map_err(|NamedColumn { name, value, .. }| {
            let problem = format!("the column {name:?} must be in GROUP BY, or inside an aggregate such as first({name})");
            self.error(scope.places.get(value).copied().unwrap_or(Span::empty()), problem)
        })
    }

    /// Makes `exprs` computable over `plan`, which is joined with their subqueries for that.
    pub(super) fn resolve<'e>(
        &mut self,
        plan: &mut Plan,
        exprs: impl IntoIterator<Item = &'e mut Expr>,
    ) -> Result<()> {
        for expr in exprs {
            *expr = self.regrouped(expr)?;
            for attribute in expr.attributes() {
                self.join_subquery(plan, attribute)?;
            }
            let joined = &self.scope().joined;
            *expr = expr.substitute(&|own| joined.get(&own).cloned());
        }
        Ok(())
    }
}

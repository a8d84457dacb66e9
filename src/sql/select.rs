//! One `SELECT`: all its clauses are bound first, and then planned in the order in which SQL applies them.

use std::sync::Arc;

use sqlparser::ast::{self, Spanned};

use super::binder::Binder;
use super::expressions::{bare, row};
use super::names::default_name;
use super::order::{Ordering, ascending, distribute};
use super::relation::{Visibility, is_named};
use super::scope::{self, fresh_attribute};
use super::windows::{WindowStep, add_windows};
use super::{NamedColumn, Relation, errors};
use crate::Result;
use crate::expr::{Attribute, Expr};
use crate::format::typed::StoredType;
use crate::plan::{JoinOrder, Plan, SortKey};

/// One column of a select list.
pub(super) struct SelectItem {
    pub name: String,
    pub value: Expr,
    spelling: Option<Attribute>,
    object: Option<Arc<StoredType>>,
}

impl SelectItem {
    pub fn of(column: &NamedColumn) -> Self {
        Self {
            name: column.name.clone(),
            value: column.value.into(),
            spelling: column.spelling,
            object: column.object.clone(),
        }
    }
}

fn left_depth(plan: &Plan) -> usize {
    std::iter::successors(Some(plan), |plan| plan.inputs().first().copied()).count()
}

/// Has the joins that have been added to a plan of this `depth` keep its order, as the subqueries of a select
/// list should.
fn keep_left_order(plan: &mut Plan, depth: usize) {
    if left_depth(plan) > depth
        && let Plan::Join(join) = plan
    {
        join.order = JoinOrder::Left;
        keep_left_order(&mut join.left, depth);
    }
}

impl Binder<'_, '_> {
    pub(super) fn select(
        &mut self,
        select: &ast::Select,
        ordering: &Ordering<'_>,
    ) -> Result<Relation> {
        let is_distributed = !(select.distribute_by.is_empty()
            && select.cluster_by.is_empty()
            && select.sort_by.is_empty());
        self.refuse(
            &select.select_token.0,
            &[
                (select.top.is_some(), "TOP"),
                (select.into.is_some(), "SELECT INTO"),
                (!select.lateral_views.is_empty(), "LATERAL VIEW"),
                (select.prewhere.is_some(), "PREWHERE"),
                (!select.connect_by.is_empty(), "CONNECT BY"),
                (select.exclude.is_some(), "EXCLUDE after a select list"),
                (
                    select.value_table_mode.is_some() || select.select_modifiers.is_some(),
                    "a modifier after SELECT",
                ),
                (
                    is_distributed && ordering.order_by.is_some(),
                    "ORDER BY beside DISTRIBUTE BY, SORT BY or CLUSTER BY",
                ),
                (
                    !(select.cluster_by.is_empty()
                        || select.distribute_by.is_empty() && select.sort_by.is_empty()),
                    "CLUSTER BY beside DISTRIBUTE BY or SORT BY",
                ),
            ],
        )?;
        let Relation { plan, columns } = self.from(&select.from)?;
        self.within(columns, |binder| binder.clauses(plan, select, ordering))
    }

    fn clauses(
        &mut self,
        mut plan: Plan,
        select: &ast::Select,
        ordering: &Ordering<'_>,
    ) -> Result<Relation> {
        self.scope().named_windows.clone_from(&select.named_window);
        let mut items = self.select_list(select)?;
        if let Some(selection) = &select.selection {
            let condition = self.condition(selection)?;
            self.refuse_aggregates([&condition], selection, "WHERE")?;
            self.filter(&mut plan, condition)?;
        }
        self.group_by(select, &items)?;
        let having = select.having.as_ref().map(|having| self.condition(having)).transpose()?;
        if let Some(place) = &select.having {
            self.refuse_windows(&having, place, "HAVING")?;
        }
        let qualify = select.qualify.as_ref().map(|qualify| self.condition(qualify)).transpose()?;
        let mut outputs = |exprs: &[ast::Expr]| {
            exprs.iter().map(|expr| self.output_expr(expr, &items)).collect::<Result<Vec<_>>>()
        };
        let mut distinct = match &select.distinct {
            None | Some(ast::Distinct::All) => None,
            Some(ast::Distinct::Distinct) => {
                Some(items.iter().map(|item| item.value.clone()).collect())
            }
            Some(ast::Distinct::On(exprs)) => Some(outputs(exprs)?),
        };
        let clustered = outputs(&select.cluster_by)?;
        let mut distributed = [outputs(&select.distribute_by)?, clustered.clone()].concat();
        let mut keys = [
            self.order_by(ordering, &items)?,
            self.output_keys(&select.sort_by, &items)?,
            ascending(clustered),
        ]
        .concat();

        self.group(&mut plan)?;
        having.into_iter().try_for_each(|having| self.filter(&mut plan, having))?;
        let mut windows = std::mem::take(&mut self.scope().windows);
        self.resolve(&mut plan, windows.iter_mut().flat_map(WindowStep::exprs_mut))?;
        plan = add_windows(plan, windows);
        qualify.into_iter().try_for_each(|qualify| self.filter(&mut plan, qualify))?;

        let (is_sorted, depth) = (!keys.is_empty() || distinct.is_some(), left_depth(&plan));
        let others = distinct
            .iter_mut()
            .flatten()
            .chain(&mut distributed)
            .chain(keys.iter_mut().map(|key| &mut key.expr));
        self.resolve(&mut plan, items.iter_mut().map(|item| &mut item.value).chain(others))?;
        if !is_sorted {
            keep_left_order(&mut plan, depth);
        }
        let (mut plan, values) = plan.compute(items.iter().map(|item| item.value.clone()));
        keys.retain(|key| key.expr.as_literal().is_none());
        if !distributed.is_empty() || !select.sort_by.is_empty() {
            if let Some(values) = distinct.take() {
                plan = Ordering::default().apply_distinct(plan, values, Vec::new());
            }
            let partition;
            (plan, partition) = distribute(plan, distributed, std::mem::take(&mut keys));
            if self.is_outermost() && !ordering.is_limited() {
                self.distribution = Some(partition);
            }
        }
        let plan = match distinct {
            Some(values) => ordering.apply_distinct(plan, values, keys),
            None => ordering.apply(plan, keys),
        };
        let is_carried = !self.scope().is_aggregated;
        let column = |(item, value): (SelectItem, _)| NamedColumn {
            spelling: item.spelling.filter(|_| is_carried),
            object: item.object,
            ..NamedColumn::new(item.name, value)
        };
        Ok(Relation { plan, columns: items.into_iter().zip(values).map(column).collect() })
    }

    fn select_list(&mut self, select: &ast::Select) -> Result<Vec<SelectItem>> {
        if select.flavor == ast::SelectFlavor::FromFirstNoSelect {
            return self.wildcard(None, &Default::default());
        }
        let mut items = Vec::new();
        for item in &select.projection {
            match item {
                ast::SelectItem::UnnamedExpr(expr) => items.push(self.item(expr, None)?),
                ast::SelectItem::ExprWithAlias { expr, alias } => {
                    let item = self.item(expr, Some(&alias.value))?;
                    self.scope().aliases.push((item.name.clone(), item.value.clone()));
                    items.push(item);
                }
                ast::SelectItem::Wildcard(_) if select.from.is_empty() => {
                    return Err(self.error(item.span(), "SELECT * needs a FROM clause"));
                }
                ast::SelectItem::Wildcard(options) => items.extend(self.wildcard(None, options)?),
                ast::SelectItem::QualifiedWildcard(
                    ast::SelectItemQualifiedWildcardKind::ObjectName(table),
                    options,
                ) => {
                    items.extend(self.wildcard(Some(self.plain_name(table)?), options)?);
                }
                other => {
                    return Err(self.unsupported(other.span(), format!("the select item {other}")));
                }
            }
        }
        Ok(items)
    }

    fn item(&mut self, expr: &ast::Expr, alias: Option<&str>) -> Result<SelectItem> {
        let value = self.expr(expr)?;
        let reference = match bare(expr) {
            ast::Expr::Identifier(name) => Some(self.reference(std::slice::from_ref(name))?),
            ast::Expr::CompoundIdentifier(parts) => Some(self.reference(parts)?),
            _ => None,
        };
        let (columns, written) = (&self.scope().columns, reference.as_ref().map(|own| &own.name));
        // A column keeps the case that its table gives it.
        let own = written.map(|written| {
            let column = columns
                .iter()
                .find(|column| value == column.value.into() && is_named(&column.name, written));
            column.map_or(written, |column| &column.name).as_str()
        });
        let name = alias.or(own).map_or_else(|| default_name(expr), str::to_owned);
        Ok(SelectItem {
            name,
            spelling: written.and_then(|_| scope::spelling(columns, &value)),
            object: reference.and_then(|own| own.object),
            value,
        })
    }

    fn wildcard(
        &mut self,
        table: Option<&ast::Ident>,
        options: &ast::WildcardAdditionalOptions,
    ) -> Result<Vec<SelectItem>> {
        let ast::WildcardAdditionalOptions {
            wildcard_token,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        self.refuse(
            options,
            &[(
                opt_ilike.is_some() || opt_except.is_some() || opt_alias.is_some(),
                "this form of *",
            )],
        )?;
        let scope = self.scope();
        let mut columns = scope.columns.clone();
        columns
            .retain(|column| table.map_or(column.is_shown(), |table| column.is_of(&table.value)));
        for column in &columns {
            scope.places.entry(column.value).or_insert(wildcard_token.0.span);
        }
        if let Some(table) = table.filter(|_| columns.is_empty()) {
            return Err(self.unknown_table(table));
        }
        let unknown = |binder: &Self, name: &ast::Ident, columns: &[NamedColumn]| {
            let names: Vec<_> = columns.iter().map(|column| &*column.name).collect();
            binder.error(name.span, errors::unknown("column", &name.value, &names))
        };
        let is_open = columns.is_empty()
            || columns.iter().any(|column| column.visibility == Visibility::Presumed);
        let excluded = match opt_exclude {
            Some(ast::ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ast::ExcludeSelectItem::Multiple(names)) => names,
            None => &[],
        };
        for name in excluded {
            let (table, name) = match &name.0[..] {
                [ast::ObjectNamePart::Identifier(table), ast::ObjectNamePart::Identifier(name)] => {
                    (Some(table), name)
                }
                _ => (None, self.plain_name(name)?),
            };
            let is_excluded = |column: &NamedColumn| {
                is_named(&column.name, &name.value)
                    && table.is_none_or(|table| column.is_of(&table.value))
            };
            if !is_open && !columns.iter().any(is_excluded) {
                return Err(unknown(self, name, &columns));
            }
            columns.retain(|column| !is_excluded(column));
        }
        if columns.is_empty() && !is_open {
            return Err(self.error(options.span(), "EXCLUDE leaves no column"));
        }
        columns.retain(|column| column.visibility != Visibility::Presumed);
        let mut items: Vec<_> = columns.iter().map(SelectItem::of).collect();
        let position = |binder: &Self, name: &ast::Ident| {
            columns
                .iter()
                .position(|column| is_named(&column.name, &name.value))
                .ok_or_else(|| unknown(binder, name, &columns))
        };
        for replacement in opt_replace.iter().flat_map(|replace| &replace.items) {
            let at = position(self, &replacement.column_name)?;
            items[at] = self.item(&replacement.expr, Some(&columns[at].name))?;
        }
        let renamed = match opt_rename {
            Some(ast::RenameSelectItem::Single(rename)) => std::slice::from_ref(rename),
            Some(ast::RenameSelectItem::Multiple(renames)) => renames,
            None => &[],
        };
        for rename in renamed {
            items[position(self, &rename.ident)?].name.clone_from(&rename.alias.value);
        }
        Ok(items)
    }

    /// Gives the scope its group keys, if the query has groups as far as is known.
    fn group_by(&mut self, select: &ast::Select, items: &[SelectItem]) -> Result<()> {
        let (ast::GroupByExpr::All(modifiers) | ast::GroupByExpr::Expressions(_, modifiers)) =
            &select.group_by;
        if let Some(modifier) = modifiers.first() {
            return Err(self.unsupported(select.group_by.span(), modifier));
        }
        let (mut values, mut has_groups) =
            (Vec::new(), select.having.is_some() || !self.scope().aggregates.is_empty());
        match &select.group_by {
            ast::GroupByExpr::All(_) => {
                items.iter().for_each(|item| self.keys_of_item(&item.value, &mut values))
            }
            ast::GroupByExpr::Expressions(exprs, _) => {
                has_groups |= !exprs.is_empty();
                for expr in exprs.iter().flat_map(row) {
                    let value = self.ordinal(expr, items)?.map_or_else(|| self.expr(expr), Ok)?;
                    self.refuse_aggregates([&value], expr, "GROUP BY")?;
                    values.push(value);
                }
            }
        }
        let mut keys: Vec<(Attribute, Expr)> = Vec::new();
        for value in values {
            if keys.iter().all(|key| key.1 != value) {
                keys.push((fresh_attribute(value.data_type), value));
            }
        }
        self.scope().group_keys = (has_groups || !keys.is_empty()).then_some(keys);
        Ok(())
    }

    /// Adds what `GROUP BY ALL` takes from a select item: all of it, or its parts outside aggregates.
    fn keys_of_item(&mut self, value: &Expr, keys: &mut Vec<Expr>) {
        let scope = self.scope();
        if scope.has_aggregate(value) || scope.has_window(value) {
            value.arguments().iter().for_each(|argument| self.keys_of_item(argument, keys));
        } else if scope
            .reads(value)
            .iter()
            .any(|own| scope.columns.iter().any(|column| column.value == *own))
        {
            keys.push(value.clone());
        }
    }

    fn group(&mut self, plan: &mut Plan) -> Result<()> {
        let mut aggregates = std::mem::take(&mut self.scope().aggregates);
        let Some(mut keys) =
            self.scope().group_keys.clone().or((!aggregates.is_empty()).then(Vec::new))
        else {
            return Ok(());
        };
        self.resolve(plan, keys.iter_mut().map(|key| &mut key.1).chain(aggregates.exprs_mut()))?;
        let keys = keys
            .into_iter()
            .map(|(attribute, value)| (attribute, SortKey::new(value, false)))
            .collect();
        *plan = aggregates.group(plan.take(), keys);
        self.scope().joined.clear();
        self.scope().is_aggregated = true;
        Ok(())
    }
}

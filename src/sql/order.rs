//! What follows a query's select list: `DISTINCT`, `ORDER BY`, `LIMIT`, and Hive's `DISTRIBUTE BY`.

use sqlparser::ast::{self, Spanned};

use super::Relation;
use super::binder::Binder;
use super::expressions::{bare, is_null, not};
use super::relation::is_named;
use super::select::SelectItem;
use crate::expr::{DataType, Expr, Function};
use crate::key::HadoopHash;
use crate::plan::{Plan, Sort, SortKey};
use crate::{KeyLayout, Partition, Result};

/// A query's `ORDER BY`, `OFFSET` and `LIMIT`.
#[derive(Default)]
pub(super) struct Ordering<'q> {
    pub order_by: Option<&'q ast::OrderBy>,
    offset: usize,
    limit: Option<usize>,
}

impl Ordering<'_> {
    pub fn is_limited(&self) -> bool {
        self.offset > 0 || self.limit.is_some()
    }

    /// The wanted rows of `input` in the order of `keys`.
    pub fn apply(&self, input: Plan, keys: Vec<SortKey>) -> Plan {
        if keys.is_empty() && !self.is_limited() {
            return input;
        }
        Plan::Sort(Box::new(Sort {
            offset: self.offset,
            limit: self.limit,
            ..Sort::new(input, keys)
        }))
    }

    /// As [`apply`](Self::apply), of the first row by `keys` among those that are equal in `values`.
    pub fn apply_distinct(&self, input: Plan, values: Vec<Expr>, keys: Vec<SortKey>) -> Plan {
        if !keys.iter().all(|key| values.contains(&key.expr)) {
            let distinct = Sort {
                order_by: keys.clone(),
                first: Some(1),
                ..Sort::new(input, ascending(values))
            };
            return self.apply(Plan::Sort(distinct.into()), keys);
        }
        let others =
            ascending(values.into_iter().filter(|value| keys.iter().all(|key| key.expr != *value)));
        Plan::Sort(Box::new(Sort {
            first: Some(1),
            offset: self.offset,
            limit: self.limit,
            ..Sort::new(input, [keys, others].concat())
        }))
    }
}

pub(super) fn ascending(values: impl IntoIterator<Item = Expr>) -> Vec<SortKey> {
    values.into_iter().map(|value| SortKey::new(value, false)).collect()
}

/// Hive's clauses: the rows of `input` in parts by `values`, and each part in the order of `keys`.
pub(super) fn distribute(input: Plan, values: Vec<Expr>, keys: Vec<SortKey>) -> (Plan, Partition) {
    // Hadoop hashes a key's text, and only texts and numbers are kept in a key as that.
    let as_text = |value: Expr| match value.data_type {
        DataType::Number => value,
        _ => super::expressions::built(Function::Cast(DataType::Text), [value]),
    };
    let hashed = ascending(values.into_iter().map(as_text));
    let is_prefix = keys.iter().zip(&hashed).all(|(key, hashed)| key == hashed);
    let (sort, partition) = if hashed.is_empty() {
        (Sort::new(input, keys), Partition::Range)
    } else if is_prefix {
        (
            Sort {
                order_by: keys.get(hashed.len()..).unwrap_or_default().to_vec(),
                ..Sort::new(input, hashed)
            },
            Partition::Hash,
        )
    } else {
        let (start, keys) = (keys.len(), [keys, hashed].concat());
        let (layout, end) = (KeyLayout::group_by(keys.iter().map(|key| key.field)), keys.len());
        let part_of = move |key: &[u8], parts| {
            let mut text = Vec::new();
            for index in start..end {
                text.extend((index > start).then_some(b'\t'));
                layout.text(key, index, &mut text);
            }
            let mut hash = HadoopHash::default();
            hash.write(&text);
            hash.part(parts)
        };
        (Sort::new(input, keys), Partition::custom(part_of))
    };
    (Plan::Sort(sort.into()), partition)
}

impl Binder<'_, '_> {
    pub(super) fn ordering<'q>(&mut self, query: &'q ast::Query) -> Result<Ordering<'q>> {
        let (mut limit, offset) = match &query.limit_clause {
            None => (None, None),
            Some(ast::LimitClause::OffsetCommaLimit { offset, limit }) => {
                (Some(limit), Some(offset))
            }
            Some(clause @ ast::LimitClause::LimitOffset { limit, offset, limit_by }) => {
                self.refuse(clause, &[(!limit_by.is_empty(), "LIMIT BY")])?;
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
        };
        let one = ast::Expr::value(ast::Value::Number("1".into(), false));
        if let Some(fetch) = &query.fetch {
            let forms = [
                (fetch.with_ties, "FETCH WITH TIES"),
                (fetch.percent, "FETCH PERCENT"),
                (limit.is_some(), "FETCH beside LIMIT"),
            ];
            self.refuse(query, &forms)?;
            limit = fetch.quantity.as_ref().or(Some(&one));
        }
        let mut count = |expr: Option<&ast::Expr>, what| {
            expr.map_or(Ok(None), |expr| self.count(expr, what))
                .map(|count| count.map(|count| count as usize))
        };
        Ok(Ordering {
            order_by: query.order_by.as_ref(),
            limit: count(limit, "LIMIT")?,
            offset: count(offset, "OFFSET")?.unwrap_or(0),
        })
    }

    /// Orders the rows of anything but a `SELECT`, by its own columns.
    pub(super) fn order_relation(
        &mut self,
        relation: Relation,
        ordering: &Ordering<'_>,
    ) -> Result<Relation> {
        let Relation { mut plan, columns } = relation;
        let items: Vec<_> = columns.iter().map(SelectItem::of).collect();
        let keys = self.within(columns.clone(), |binder| {
            let mut keys = binder.order_by(ordering, &items)?;
            if let Some(order_by) = ordering.order_by {
                binder.refuse_aggregates(
                    keys.iter().map(|key| &key.expr),
                    order_by,
                    "this ORDER BY",
                )?;
            }
            binder.resolve(&mut plan, keys.iter_mut().map(|key| &mut key.expr))?;
            Ok(keys)
        })?;
        Ok(Relation { plan: ordering.apply(plan, keys), columns })
    }

    pub(super) fn order_by(
        &mut self,
        ordering: &Ordering<'_>,
        items: &[SelectItem],
    ) -> Result<Vec<SortKey>> {
        let Some(order_by) = ordering.order_by else { return Ok(Vec::new()) };
        self.refuse(order_by, &[(order_by.interpolate.is_some(), "INTERPOLATE")])?;
        match &order_by.kind {
            ast::OrderByKind::All(options) => {
                Ok(items.iter().flat_map(|item| directed(item.value.clone(), options)).collect())
            }
            ast::OrderByKind::Expressions(keys) => self.output_keys(keys, items),
        }
    }

    /// Keys that may be the names or the numbers of select `items`.
    pub(super) fn output_keys(
        &mut self,
        keys: &[ast::OrderByExpr],
        items: &[SelectItem],
    ) -> Result<Vec<SortKey>> {
        self.keys_by(keys, |binder, expr| binder.output_expr(expr, items))
    }

    pub(super) fn sort_keys(&mut self, keys: &[ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        self.keys_by(keys, Self::expr)
    }

    fn keys_by(
        &mut self,
        keys: &[ast::OrderByExpr],
        bind: impl Fn(&mut Self, &ast::Expr) -> Result<Expr>,
    ) -> Result<Vec<SortKey>> {
        let mut bound = Vec::new();
        for key in keys {
            let is_using = matches!(key.options.sort, Some(ast::OrderBySort::Using(_)));
            self.refuse(
                key,
                &[(key.with_fill.is_some(), "WITH FILL"), (is_using, "ORDER BY with USING")],
            )?;
            bound.extend(directed(bind(self, &key.expr)?, &key.options));
        }
        Ok(bound)
    }

    /// An expression that, if it is just a name or a number, means a select item before a column.
    pub(super) fn output_expr(&mut self, expr: &ast::Expr, items: &[SelectItem]) -> Result<Expr> {
        if let ast::Expr::Identifier(name) = bare(expr) {
            let mut named = items
                .iter()
                .filter(|item| is_named(&item.name, &name.value))
                .map(|item| &item.value);
            let first = named.next().filter(|first| named.all(|other| other == *first));
            if let Some(value) = self.scope().alias(&name.value).or(first) {
                return Ok(value.clone());
            }
        }
        self.ordinal(expr, items)?.map_or_else(|| self.expr(expr), Ok)
    }

    /// The select item that `expr` is the number of, if it is a number.
    pub(super) fn ordinal(&self, expr: &ast::Expr, items: &[SelectItem]) -> Result<Option<Expr>> {
        let ast::Expr::Value(ast::ValueWithSpan { value, .. }) = bare(expr) else {
            return Ok(None);
        };
        let problem = match value {
            ast::Value::Number(number, _) => match number
                .parse::<usize>()
                .ok()
                .and_then(|number| items.get(number.checked_sub(1)?))
            {
                Some(item) => return Ok(Some(item.value.clone())),
                None => format!(
                    "there is no select item {number}; the items of the SELECT list are numbered \
                     from 1 to {}",
                    items.len()
                ),
            },
            ast::Value::SingleQuotedString(name)
                if items.iter().any(|item| is_named(&item.name, name)) =>
            {
                format!(
                    "'{name}' is a string constant, not a column; write the column's name in \
                     double quotes"
                )
            }
            _ => return Ok(None),
        };
        Err(self.error(expr.span(), problem))
    }
}

/// The keys that order by `value` as `options` say. Nulls are last unless they say otherwise.
fn directed(value: Expr, options: &ast::OrderByOptions) -> Vec<SortKey> {
    let nulls = (options.nulls_first == Some(true))
        .then(|| SortKey::new(not(is_null(value.clone())), false));
    nulls
        .into_iter()
        .chain([SortKey::new(value, options.sort == Some(ast::OrderBySort::Desc))])
        .collect()
}

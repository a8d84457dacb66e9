//! Plans a statement one operation at a time, for the table API.

use std::collections::HashMap;
use std::sync::Arc;

use super::binder::{Binder, NamedQuery};
use super::set_operations::{union, widen};
use super::statement::{Attempt, plan_with_settled_types};
use super::tables::Tables;
use super::{
    AggregateSet, Catalog, LiveStatement, LiveTable, NamedColumn, Relation, Statement, parse,
    sharing,
};
use crate::expr::{DataType, Expr, RelationId};
use crate::plan::Plan;
use crate::{Error, Job, ReadOptions, Result};

/// Opens the inputs of one statement, and binds the SQL in its operations.
pub(crate) struct RelationBuilder<'a, 'job> {
    /// The same in each attempt at one statement, and in no other statement.
    pub statement: RelationId,
    tables: &'a mut Tables<'job>,
    shared: HashMap<RelationId, (Arc<Plan>, Vec<NamedColumn>)>,
    suspects_guesses: bool,
}

impl RelationBuilder<'_, '_> {
    /// The statement of the rows that `build` makes. That is called again if a column's type proves wider.
    ///
    /// `mentioned` has the names that it may mean columns by. A query's quoted paths are read with `options`.
    pub fn plan(
        job: &Job,
        options: &ReadOptions,
        mentioned: Vec<String>,
        build: impl Fn(&mut RelationBuilder<'_, '_>) -> Result<Relation>,
    ) -> Result<Statement> {
        let catalog = Catalog { read: options.clone(), ..Catalog::default() };
        Self::plan_over(Tables::new(job, &catalog, mentioned), build)
    }

    /// Keeps the rows that `build` makes up to date, as `live` says.
    pub fn follow(
        job: &Job,
        options: &ReadOptions,
        live: LiveStatement<'_>,
        build: impl Fn(&mut RelationBuilder<'_, '_>) -> Result<Relation>,
    ) -> Result<()> {
        let catalog = Catalog { read: options.clone(), ..Catalog::default() };
        live.run(job, &catalog, |tables| Self::plan_over(tables, &build))
    }

    fn plan_over(
        tables: Tables<'_>,
        build: impl Fn(&mut RelationBuilder<'_, '_>) -> Result<Relation>,
    ) -> Result<Statement> {
        let statement = RelationId::fresh();
        plan_with_settled_types(tables, |tables| {
            let mut builder = RelationBuilder {
                statement,
                tables,
                shared: HashMap::new(),
                suspects_guesses: false,
            };
            let mut bound = build(&mut builder);
            bound.iter_mut().for_each(|relation| relation.columns.retain(NamedColumn::is_shown));
            Attempt { bound, suspects_guesses: builder.suspects_guesses, distribution: None }
        })
    }

    /// One use of the rows of `table`. All its uses share the opened input.
    pub fn scan(&mut self, table: &LiveTable) -> Result<Relation> {
        self.tables.scan(table.source.clone(), &table.options)
    }

    /// One use of `relation`. Uses with one `identity` compute it once.
    pub fn shared(&mut self, identity: RelationId, relation: Relation) -> Relation {
        let (plan, columns) =
            self.shared.entry(identity).or_insert_with(|| (relation.plan.into(), relation.columns));
        sharing::use_of(plan, columns)
    }

    /// As [`Relation::expr`], cast to any `data_type`.
    pub fn expr(
        &mut self,
        input: &Relation,
        text: &str,
        data_type: Option<DataType>,
    ) -> Result<Expr> {
        parse::expression(text, |expr| {
            let mut binder = Binder::of_expression(text);
            let bound = binder.scalar(&input.columns, expr, data_type);
            self.suspects_guesses |= binder.suspects_guesses;
            bound
        })
    }

    /// The SQL expression `text` over groups of `input`. Its aggregates are added to `set`.
    pub fn aggregate_expr(
        &mut self,
        input: &Relation,
        text: &str,
        set: &mut AggregateSet,
    ) -> Result<Expr> {
        parse::expression(text, |expr| {
            let mut binder = Binder::of_expression(text);
            let bound = binder.within(input.columns.clone(), |binder| {
                binder.scope().aggregates = std::mem::take(set);
                let bound = binder.expr(expr)?;
                binder.refuse_windows([&bound], expr, "an aggregate")?;
                let has_subquery = !binder.scope().subqueries.is_empty();
                binder.refuse(expr, &[(has_subquery, "a subquery in an aggregate")])?;
                *set = std::mem::take(&mut binder.scope().aggregates);
                binder.scope().is_aggregated = true;
                binder.regrouped(&bound)
            });
            self.suspects_guesses |= binder.suspects_guesses;
            bound
        })
    }

    /// The result of the query `text`, which may read some `named` relations.
    pub fn query(
        &mut self,
        text: &str,
        named: impl IntoIterator<Item = (String, Relation)>,
    ) -> Result<Relation> {
        parse::statements(text, |statements| {
            let mut binder = Binder::new(text, self.tables);
            binder.named_queries.extend(
                named.into_iter().map(|(name, relation)| NamedQuery::new(name, relation, false)),
            );
            let bound = binder.script(statements);
            self.suspects_guesses |= binder.suspects_guesses;
            match binder.distribution {
                Some(_) => Err(Error::Usage(
                    "a table's query cannot have DISTRIBUTE BY, SORT BY or CLUSTER BY; give write_with a partitioner".into(),
                )),
                None => bound,
            }
        })
    }
}

impl Relation {
    /// Its rows and then those of `other`, whose columns are matched by position.
    pub(crate) fn union(self, other: Self) -> Result<Self> {
        let mut types = Vec::from_iter(self.columns.iter().map(|column| column.value.data_type));
        widen(&mut types, other.columns.iter().map(|column| column.value.data_type))
            .map_err(Error::Usage)?;
        Ok(union(vec![self, other], &types))
    }
}

//! A program's own MapReduce steps between table operations.

use std::sync::Arc;

use super::keys::TableKey;
use super::{Table, strings};
use crate::expr::{DataType, RelationId};
use crate::key::KeyType;
use crate::plan::{BuildSteps, MapReduce, Plan};
use crate::sql::{NamedColumn, Relation};
use crate::{Error, Graph, Job, Result, RowStream};

impl Job {
    /// As [`Table::map_reduce`], for `steps` that read several `tables`, or that need the [`Graph`] for a
    /// counter or a spool.
    pub fn map_reduce<'job, const N: usize>(
        &'job self,
        tables: [Table<'job>; N],
        columns: impl IntoIterator<Item = impl AsRef<str>>,
        steps: impl for<'scope> Fn(&Graph<'scope>, [RowStream<'scope>; N]) -> RowStream<'scope>
        + Send
        + Sync
        + 'static,
    ) -> Table<'job> {
        let build: Arc<BuildSteps> = Arc::new(move |graph, inputs| {
            Ok(steps(
                graph,
                inputs.try_into().unwrap_or_else(|_| unreachable!("the plan has N inputs")),
            ))
        });
        let names = strings(columns);
        Table::new(
            self,
            format!("map_reduce({names:?}, ..)"),
            tables,
            [],
            move |_, inputs: [_; N]| {
                if names.is_empty() {
                    return Err(Error::Usage("name the columns that the steps write".into()));
                }
                let relation = RelationId::fresh();
                let columns = names
                    .iter()
                    .enumerate()
                    .map(|(index, name)| written_column(relation, index, name));
                let inputs = inputs.map(|Relation { plan, columns }| {
                    (plan, columns.iter().map(NamedColumn::output).collect())
                });
                let plan = Plan::MapReduce(MapReduce {
                    relation,
                    inputs: inputs.into(),
                    build: Arc::clone(&build),
                });
                Ok(Relation { plan, columns: columns.collect::<Result<_>>()? })
            },
        )
    }
}

impl Table<'_> {
    /// The rows that `steps` make of this table's rows, in the same dataflow.
    ///
    /// The steps are those of [`pairs`](crate::pairs). They get the rows in the table's order, with its columns
    /// counted from 0. `columns` names the cells that they write, each as `NAME`, `NAME:num` or `NAME:time`.
    /// Every worker calls `steps` once, and the [rules for a graph's code](crate#rules-for-a-graphs-code) hold.
    pub fn map_reduce(
        self,
        columns: impl IntoIterator<Item = impl AsRef<str>>,
        steps: impl for<'scope> Fn(RowStream<'scope>) -> RowStream<'scope> + Send + Sync + 'static,
    ) -> Self {
        self.job.map_reduce([self], columns, move |_, [rows]| steps(rows))
    }
}

/// The column that `declaration` names, at `index` in the rows of the steps.
fn written_column(relation: RelationId, index: usize, declaration: &str) -> Result<NamedColumn> {
    let TableKey { column: name, kind, descending } = TableKey::parse(declaration);
    let data_type = match (kind, descending) {
        (None | Some(KeyType::Text), false) => DataType::Text,
        (Some(KeyType::Num), false) => DataType::Number,
        (Some(KeyType::Time), false) => DataType::Timestamp,
        _ => {
            return Err(Error::Usage(format!(
                "{declaration:?} does not declare a column; write {name}, {name}:num or \
                 {name}:time"
            )));
        }
    };
    let mut column = NamedColumn::new(name, relation.attribute(index, data_type));
    column.spelling = Some(relation.attribute(index, DataType::Cell));
    Ok(column)
}

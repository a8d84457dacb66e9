//! Groups: their aggregates, and their first rows.

use super::keys::{find_key, key_columns, sort_keys};
use super::{AggregateColumn, Table, TableReads, first, strings};
use crate::Error;
use crate::expr::RelationId;
use crate::key::KeyType;
use crate::plan::{Plan, Sort};
use crate::sql::{AggregateSet, NamedColumn, Relation};

/// A table's rows in groups, to [aggregate](Self::aggregate) them or to keep the [first](Self::first) of each.
#[derive(Clone)]
#[must_use = "groups compute nothing until a table is made of them"]
pub struct GroupBy<'job> {
    table: Table<'job>,
    keys: Vec<String>,
    order_by: Vec<String>,
}

impl<'job> Table<'job> {
    /// Groups the rows that have equal `keys`, which are written as for [`sort`](Self::sort). Nulls are a group.
    pub fn group_by(self, keys: impl IntoIterator<Item = impl AsRef<str>>) -> GroupBy<'job> {
        GroupBy { table: self, keys: strings(keys), order_by: Vec::new() }
    }

    /// One row, with the `aggregates` of all rows.
    pub fn aggregate(self, aggregates: impl IntoIterator<Item = AggregateColumn>) -> Self {
        self.group_by([""; 0]).aggregate(aggregates)
    }
}

impl<'job> GroupBy<'job> {
    /// Orders each group's rows by `keys`, before their own order. That decides which are the
    /// [first rows](Self::first), and the aggregates [`first`] and [`last`](super::last).
    pub fn order_by(self, keys: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { order_by: strings(keys), ..self }
    }

    /// The first `rows` rows of each group, with the groups in key order.
    pub fn first(self, rows: usize) -> Table<'job> {
        let (call, mentioned) = (self.call(&format!("first({rows})")), self.mentioned());
        let Self { table, keys, order_by } = self;
        table.then(call, mentioned, move |_, input| {
            let (keys, order_by) = (sort_keys(&input, &keys)?, sort_keys(&input, &order_by)?);
            let sort = Sort { order_by, first: Some(rows), ..Sort::new(input.plan, keys) };
            Ok(Relation { plan: Plan::Sort(sort.into()), ..input })
        })
    }

    /// One row for each group, in key order: its keys, and then its `aggregates`.
    pub fn aggregate(self, aggregates: impl IntoIterator<Item = AggregateColumn>) -> Table<'job> {
        let aggregates = Vec::from_iter(aggregates);
        let calls = Vec::from_iter(aggregates.iter().map(|aggregate| &*aggregate.call));
        let call = self.call(&format!("aggregate([{}])", calls.join(", ")));
        let mut mentioned = self.mentioned();
        mentioned.extend(aggregates.iter().flat_map(AggregateColumn::mentioned));
        let Self { table, keys, order_by } = self;
        let names = Vec::from_iter(aggregates.iter().map(|aggregate| &*aggregate.name)).join(",");
        let groups = table.then(call, mentioned, move |builder, input| {
            if keys.is_empty() && aggregates.is_empty() {
                return Err(Error::Usage("give at least one aggregate".into()));
            }
            let (order_by, mut set) = (sort_keys(&input, &order_by)?, AggregateSet::default());
            let (relation, mut group_keys, mut outputs) =
                (RelationId::fresh(), Vec::new(), Vec::new());
            for key in &keys {
                let (at, key) = find_key(&input, key)?;
                let attribute = relation.attribute(group_keys.len(), key.expr.data_type);
                let output = match key.field.kind {
                    // Such a key does not keep the text, so the group shows that of its first row.
                    KeyType::NoCase | KeyType::Natural => first(&input.columns[at].name)
                        .add_to(&mut set, builder, &input, &order_by)?,
                    _ => (attribute.into(), None),
                };
                group_keys.push((attribute, key));
                outputs.push((&input.columns[at].name, output));
            }
            for aggregate in &aggregates {
                outputs.push((
                    &aggregate.name,
                    aggregate.add_to(&mut set, builder, &input, &order_by)?,
                ));
            }
            let values = outputs.iter().map(|(_, (value, _))| value.clone());
            let (plan, values) = set.group(input.plan, group_keys).compute(values);
            let columns = outputs.into_iter().zip(values).map(|((name, (_, spelling)), value)| {
                let mut column = NamedColumn::new(name, value);
                column.spelling = spelling.and_then(|spelling| spelling.as_attribute());
                column
            });
            Ok(Relation { plan, columns: columns.collect() })
        });
        groups.described(names, TableReads::Nothing)
    }

    /// How the program wrote these groups and their `last` call.
    fn call(&self, last: &str) -> String {
        let calls = [("group_by", &self.keys), ("order_by", &self.order_by)];
        let calls = calls
            .iter()
            .filter(|call| !call.1.is_empty())
            .map(|(name, keys)| format!("{name}({keys:?})."));
        calls.collect::<String>() + last
    }

    fn mentioned(&self) -> Vec<String> {
        key_columns(self.keys.iter().chain(&self.order_by))
    }
}

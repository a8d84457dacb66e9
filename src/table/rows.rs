//! Operations that pick, order or repeat a table's rows, and leave its columns as they are.

use super::columns::has_column;
use super::keys::{key_columns, sort_keys};
use super::{Table, strings};
use crate::expr::{DataType, RelationId};
use crate::plan::{Plan, Sort};
use crate::sql::{Relation, columns_in};
use crate::{Error, Result};

impl Table<'_> {
    /// The rows for which the SQL `condition` is true.
    pub fn filter(self, condition: &str) -> Self {
        let text = condition.to_owned();
        self.then(
            format!("filter({text:?})"),
            columns_in(&text).unwrap_or_default(),
            move |builder, input| {
                let condition = builder.expr(&input, &text, Some(DataType::Boolean))?;
                Ok(Relation { plan: input.plan.filter(condition), ..input })
            },
        )
    }

    /// The rows in the order of `keys`, and then in their own order.
    ///
    /// A key is `COLUMN[:text|nocase|natural|num|time][:desc]`. With no type it has that of its column.
    pub fn sort(self, keys: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let keys = strings(keys);
        self.then(format!("sort({keys:?})"), key_columns(&keys), move |_, input| {
            let keys = sort_keys(&input, &keys)?;
            Ok(Relation { plan: Plan::Sort(Sort::new(input.plan, keys).into()), ..input })
        })
    }

    /// The first `rows` rows. After a [`sort`](Self::sort), only those are kept while sorting.
    pub fn limit(self, rows: usize) -> Self {
        self.then(format!("limit({rows})"), [], move |_, input| {
            let mut sort = match input.plan {
                Plan::Sort(sort) => sort,
                other => Sort::new(other, Vec::new()).into(),
            };
            sort.limit = Some(sort.limit.map_or(rows, |limit| limit.min(rows)));
            Ok(Relation { plan: Plan::Sort(sort), ..input })
        })
    }

    /// The first of each set of rows with equal values, sorted by all columns.
    pub fn distinct(self) -> Self {
        self.then("distinct()".into(), [], |_, input| Ok(input.distinct()))
    }

    /// This table's rows and then those of `other`, which must have columns of the same names, in any order.
    /// Equal rows all stay, as in SQL's `UNION ALL`.
    pub fn union(self, other: Self) -> Self {
        Self::new(self.job, "union(..)".into(), [self, other], [], |_, [first, second]| {
            // An input with no header and no rows has no columns to match.
            if first.columns.iter().all(|column| !column.is_shown()) {
                return Ok(second);
            } else if second.columns.iter().all(|column| !column.is_shown()) {
                return Ok(first);
            }
            for (own, other, which) in [(&first, &second, "first"), (&second, &first, "second")] {
                if let Some(lone) = own
                    .columns
                    .iter()
                    .find(|column| column.is_shown() && !has_column(other, &column.name))
                {
                    return Err(Error::Usage(format!(
                        "only the {which} table has a column {:?}; drop it there, or add it to the other by with_column",
                        lone.name
                    )));
                }
            }
            let matched = first.columns.iter().map(|column| second.column(&column.name).cloned());
            let second = Relation { columns: matched.collect::<Result<_>>()?, plan: second.plan };
            first.union(second)
        })
    }

    /// The same rows, computed once for all clones of the result that one [`write`](Self::write) uses.
    /// They wait in a temporary file.
    pub fn cache(self) -> Self {
        let identity = RelationId::fresh();
        self.then("cache()".into(), [], move |builder, input| Ok(builder.shared(identity, input)))
    }
}

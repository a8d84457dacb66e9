//! The aggregates that a table's groups can have.

use super::keys::position;
use crate::expr::Expr;
use crate::plan::SortKey;
use crate::sql::{AggregateCall, AggregateSet, Relation, RelationBuilder, columns_in};
use crate::{Error, Result};

/// A column that has one value for each group: [`count`], [`sum`] and so on.
#[derive(Clone)]
#[must_use]
pub struct AggregateColumn {
    pub(super) name: String,
    /// How the program called it, for errors.
    pub(super) call: String,
    form: AggregateForm,
}

#[derive(Clone)]
enum AggregateForm {
    /// One of SQL's functions, of a column or of none.
    Call {
        function: &'static str,
        column: Option<String>,
        is_distinct: bool,
    },
    Sql(String),
}

/// The number of rows, as the column `count`.
pub fn count() -> AggregateColumn {
    let form = AggregateForm::Call { function: "count", column: None, is_distinct: false };
    AggregateColumn { name: "count".into(), call: "count()".into(), form }
}

/// The number of different values of `column` besides null, as the column `distinct_COLUMN`.
pub fn count_distinct(column: &str) -> AggregateColumn {
    let form =
        AggregateForm::Call { function: "count", column: Some(column.into()), is_distinct: true };
    AggregateColumn {
        name: format!("distinct_{column}"),
        call: format!("count_distinct({column:?})"),
        form,
    }
}

/// The exact sum of `column`, as the column `sum_COLUMN`. Nulls are left out, here and in the other aggregates.
pub fn sum(column: &str) -> AggregateColumn {
    of_column("sum", column)
}

/// The mean of `column`, as the column `mean_COLUMN`.
pub fn mean(column: &str) -> AggregateColumn {
    of_column("mean", column)
}

/// The exact median of `column`, as the column `median_COLUMN`.
pub fn median(column: &str) -> AggregateColumn {
    of_column("median", column)
}

/// The least value of `column`, as the column `min_COLUMN`.
pub fn min(column: &str) -> AggregateColumn {
    of_column("min", column)
}

/// The greatest value of `column`, as the column `max_COLUMN`.
pub fn max(column: &str) -> AggregateColumn {
    of_column("max", column)
}

/// The cell of `column` in the group's first row, even if it is null, as the column `first_COLUMN`.
pub fn first(column: &str) -> AggregateColumn {
    of_column("first", column)
}

/// The cell of `column` in the group's last row, even if it is null, as the column `last_COLUMN`.
pub fn last(column: &str) -> AggregateColumn {
    of_column("last", column)
}

/// A SQL expression of aggregates, such as `sum(price * units) / count(*)`. The text is its column's name.
pub fn aggregate_expr(text: &str) -> AggregateColumn {
    AggregateColumn {
        name: text.into(),
        call: format!("aggregate_expr({text:?})"),
        form: AggregateForm::Sql(text.into()),
    }
}

fn of_column(function: &'static str, column: &str) -> AggregateColumn {
    let form = AggregateForm::Call { function, column: Some(column.into()), is_distinct: false };
    AggregateColumn {
        name: format!("{function}_{column}"),
        call: format!("{function}({column:?})"),
        form,
    }
}

impl AggregateColumn {
    /// The same aggregate as the column `name`.
    pub fn alias(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub(super) fn mentioned(&self) -> Vec<String> {
        match &self.form {
            AggregateForm::Call { column, .. } => column.iter().cloned().collect(),
            AggregateForm::Sql(text) => columns_in(text).unwrap_or_default(),
        }
    }

    /// Adds it to `set`, for groups of `input` whose rows are in the order of `order_by`. Returns its value,
    /// and its spelling if it carries a cell.
    pub(super) fn add_to(
        &self,
        set: &mut AggregateSet,
        builder: &mut RelationBuilder<'_, '_>,
        input: &Relation,
        order_by: &[SortKey],
    ) -> Result<(Expr, Option<Expr>)> {
        let (function, column, is_distinct) = match &self.form {
            AggregateForm::Call { function, column, is_distinct } => {
                (*function, column, *is_distinct)
            }
            AggregateForm::Sql(text) => {
                return Ok((builder.aggregate_expr(input, text, set)?, None));
            }
        };
        let column = column
            .as_ref()
            .map(|name| position(input, name))
            .transpose()?
            .map(|at| &input.columns[at]);
        let mut add = |argument: Option<Expr>| {
            let call = AggregateCall::new(function, Vec::from_iter(argument));
            set.add(AggregateCall { is_distinct, order_by: order_by.into(), ..call })
                .map_err(Error::Usage)
        };
        let spelling = column
            .and_then(|column| column.spelling)
            .filter(|_| matches!(function, "first" | "last"));
        Ok((
            add(column.map(|column| column.value.into()))?,
            spelling.map(|cell| add(Some(cell.into()))).transpose()?,
        ))
    }
}

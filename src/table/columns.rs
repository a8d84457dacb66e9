//! Operations that change a table's columns.

use super::keys::position;
use super::{Table, strings};
use crate::Error;
use crate::key::same_name;
use crate::sql::{Relation, columns_in};

impl Table<'_> {
    /// The same rows with the SQL expression `expr` as the column `name`. It takes the place of any column of
    /// that name, and otherwise comes last.
    pub fn with_column(self, name: &str, expr: &str) -> Self {
        let (name, expr) = (name.to_owned(), expr.to_owned());
        self.then(
            format!("with_column({name:?}, {expr:?})"),
            columns_in(&expr).unwrap_or_default(),
            move |builder, input| {
                let value = builder.expr(&input, &expr, None)?;
                input.with_expr(&name, value)
            },
        )
    }

    /// Only these `columns`, in this order. A column is a name, or a number from 1.
    pub fn select(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = strings(columns);
        self.then(format!("select({names:?})"), names.clone(), move |_, input| {
            if names.is_empty() {
                return Err(Error::Usage("give at least one column".into()));
            }
            let column = |name: &String| Ok(input.columns[position(&input, name)?].shown());
            Ok(Relation {
                columns: names.iter().map(column).collect::<Result<_, Error>>()?,
                plan: input.plan,
            })
        })
    }

    /// All but these `columns`.
    pub fn drop(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = strings(columns);
        self.then(format!("drop({names:?})"), names.clone(), move |_, mut input| {
            let dropped =
                names.iter().map(|name| position(&input, name)).collect::<Result<_, _>>()?;
            let had_columns = input.columns.iter().any(|column| column.is_shown());
            remove(&mut input.columns, dropped);
            if had_columns && input.columns.is_empty() {
                return Err(Error::Usage("no column would be left; keep at least one".into()));
            }
            Ok(input)
        })
    }

    /// The same rows, with the column `old` called `new`.
    pub fn rename(self, old: &str, new: &str) -> Self {
        let (old, new) = (old.to_owned(), new.to_owned());
        self.then(format!("rename({old:?}, {new:?})"), [old.clone()], move |_, mut input| {
            let at = position(&input, &old)?;
            input.columns[at].name.clear();
            if has_column(&input, &new) {
                return Err(Error::Usage(format!(
                    "there is a column {new:?} already; drop or rename it first"
                )));
            }
            input.columns[at].name.clone_from(&new);
            Ok(input)
        })
    }
}

pub(super) fn has_column(relation: &Relation, name: &str) -> bool {
    relation
        .columns
        .iter()
        .any(|column| column.is_shown() && same_name(column.name.as_bytes(), name.as_bytes()))
}

/// Removes the items at some `positions`, which may repeat.
pub(super) fn remove<T>(items: &mut Vec<T>, positions: std::collections::BTreeSet<usize>) {
    positions.into_iter().rev().for_each(|at| _ = items.remove(at));
}

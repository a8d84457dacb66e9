//! Joins.

use super::columns::{has_column, remove};
use super::keys::{TableKey, key_columns, position};
use super::{Table, TableReads, strings};
use crate::expr::Comparison;
use crate::key::Field;
use crate::plan::{AsOf, How, Join, JoinKey, JoinOrder, Plan, Side};
use crate::sql::{Relation, matching_key, merged_column};
use crate::{Error, Result};

/// Which rows of a [join](Table::join) match. A list of keys is one, and [`on`] makes one with more options.
#[derive(Clone, Default)]
#[must_use]
pub struct JoinOn {
    keys: Vec<String>,
    right_keys: Option<Vec<String>>,
    as_of: Option<[String; 2]>,
    keeps_order: bool,
    matches_nulls: bool,
}

/// Matches the rows that have equal `keys`, which are written as for [`Table::sort`]. With no keys, all rows match.
pub fn on(keys: impl IntoIterator<Item = impl AsRef<str>>) -> JoinOn {
    JoinOn { keys: strings(keys), ..JoinOn::default() }
}

impl<Key: AsRef<str>, const N: usize> From<[Key; N]> for JoinOn {
    fn from(keys: [Key; N]) -> Self {
        on(keys)
    }
}

impl JoinOn {
    /// The right table's `keys`, where they have other names than the left's. A type given on one side is both's.
    pub fn right(self, keys: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { right_keys: Some(strings(keys)), ..self }
    }

    /// Of the right rows with its key, a left row matches only the latest whose `right_time` is at or before
    /// its `left_time`. Of several at that time, it matches the last. The times may be numbers too.
    pub fn as_of(self, left_time: &str, right_time: &str) -> Self {
        Self { as_of: Some([left_time.into(), right_time.into()]), ..self }
    }

    /// Gives the rows in the left table's order, and each left row's matches in the right table's order.
    pub fn keep_order(self) -> Self {
        Self { keeps_order: true, ..self }
    }

    /// Lets null keys match one another.
    pub fn match_nulls(self) -> Self {
        Self { matches_nulls: true, ..self }
    }

    fn right_keys(&self) -> &[String] {
        self.right_keys.as_ref().unwrap_or(&self.keys)
    }

    fn check(&self, how: How) -> Result<()> {
        let problem = if self.right_keys().len() != self.keys.len() {
            "right(..) needs as many keys as on(..) has"
        } else if self.keeps_order && how.keeps_unmatched(Side::Right) {
            "keep_order cannot be used with a right or full join, since unmatched right rows have \
             no position in the left table; leave it out, or use How::Left with the tables \
             swapped"
        } else if self.as_of.is_some() && !matches!(how, How::Inner | How::Left) {
            "an as-of join must be How::Inner or How::Left"
        } else {
            return Ok(());
        };
        Err(Error::Usage(problem.into()))
    }

    /// Finds a key's columns in the left and the right table.
    fn find(
        &self,
        [left, right]: [&Relation; 2],
        keys: [&str; 2],
    ) -> Result<([usize; 2], JoinKey)> {
        let [left_key, right_key] = keys.map(TableKey::parse);
        if left_key.kind.zip(right_key.kind).is_some_and(|(one, other)| one != other) {
            return Err(Error::Usage(format!(
                "{:?} and {:?} give one key different types",
                keys[0], keys[1]
            )));
        }
        let advice = if self.right_keys.is_none() {
            "\nName the right table's keys with on(..).right(..)"
        } else {
            ""
        };
        let own = position(left, &left_key.column)
            .map_err(|problem| Error::Usage(format!("in the left table, {problem}")))?;
        let other = position(right, &right_key.column)
            .map_err(|problem| Error::Usage(format!("in the right table, {problem}{advice}")))?;
        let key =
            TableKey { kind: left_key.kind.or(right_key.kind), descending: false, ..left_key };
        let (left, right) = (key.over(&left.columns[own])?, key.over(&right.columns[other])?);
        let mut matched = matching_key(left.expr, right.expr)
            .map_err(|problem| Error::Usage(format!("{}: {problem}", key.column)))?;
        if matched.field == Field::TEXT {
            matched.field = left.field;
        }
        Ok(([own, other], matched))
    }

    fn join(&self, mut left: Relation, mut right: Relation, how: How) -> Result<Relation> {
        self.check(how)?;
        let find = |own: &String, other: &String| self.find([&left, &right], [own, other]);
        let keys = self.keys.iter().zip(self.right_keys()).map(|(own, other)| find(own, other));
        let (places, mut keys): (Vec<_>, Vec<_>) = keys.collect::<Result<_>>()?;
        keys.iter_mut().for_each(|key| key.matches_nulls = self.matches_nulls);
        let times = self.as_of.as_ref().map(|[own, other]| find(own, other)).transpose()?;
        left.plan = Plan::Join(Box::new(Join {
            as_of: times.map(|(_, times)| AsOf { times, comparison: Comparison::GreaterOrEqual }),
            order: if self.keeps_order { JoinOrder::Left } else { JoinOrder::Any },
            ..Join::new(left.plan, right.plan, how, keys)
        }));
        if !how.has_pairs() {
            return Ok(left);
        }
        for &[own, other] in &places {
            let merged =
                merged_column(&mut left.plan, &left.columns[own], &right.columns[other], how);
            merged.map_err(Error::Usage)?.into_iter().for_each(|merged| left.columns[own] = merged);
        }
        remove(&mut right.columns, places.iter().map(|place| place[1]).collect());
        for mut column in right.columns {
            while column.is_shown() && has_column(&left, &column.name) {
                column.name += "_right";
            }
            left.columns.push(column);
        }
        Ok(left)
    }
}

impl Table<'_> {
    /// Joins this table, the left one, with `right`: `orders.join(users, ["user"], How::Inner)`.
    ///
    /// The result has the left columns, and then the right ones without the keys. A right column whose name is
    /// taken gets the suffix `_right`. A semi or anti join has only the left columns. Unless the join
    /// [keeps the order](JoinOn::keep_order), its rows come in one that depends on the job and its inputs alone.
    pub fn join(self, right: Self, on: impl Into<JoinOn>, how: How) -> Self {
        let on = on.into();
        let mentioned =
            key_columns(on.keys.iter().chain(on.right_keys()).chain(on.as_of.iter().flatten()));
        let call = format!("join(.., {:?}, {how:?})", on.keys);
        let JoinOn { keys: _, right_keys, as_of, keeps_order, matches_nulls } = &on;
        let details = format!("{right_keys:?} {as_of:?} {keeps_order} {matches_nulls}");
        Self::new(self.job, call, [self, right], mentioned, move |_, [left, right]| {
            on.join(left, right, how)
        })
        .described(details, TableReads::Nothing)
    }
}

//! The grammar of `--agg`.

use std::str::FromStr;

use crate::key::{Column, KeyType};

/// One aggregate of `--agg`, such as `count`, `sum:amount` or `max:day:time`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AggregateSpec {
    /// The number of rows.
    Count,
    /// The exact sum of the numbers.
    Sum(Column),
    /// The sum over the count of the numbers, rounded half to even at six more places than the sum.
    Mean(Column),
    /// The least cell, as the earliest row that has it spells it.
    Min(Column, KeyType),
    /// The greatest cell, as the earliest row that has it spells it.
    Max(Column, KeyType),
    /// The exact number of different values.
    Distinct(Column, KeyType),
    /// The first row's cell.
    First(Column),
    /// The last row's cell.
    Last(Column),
}

impl AggregateSpec {
    /// The function's name, and its column.
    pub(super) fn parts(&self) -> (&'static str, Option<&Column>) {
        match self {
            Self::Count => ("count", None),
            Self::Sum(column) => ("sum", Some(column)),
            Self::Mean(column) => ("mean", Some(column)),
            Self::Min(column, _) => ("min", Some(column)),
            Self::Max(column, _) => ("max", Some(column)),
            Self::Distinct(column, _) => ("distinct", Some(column)),
            Self::First(column) => ("first", Some(column)),
            Self::Last(column) => ("last", Some(column)),
        }
    }
}

impl FromStr for AggregateSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (function, rest) = text.split_once(':').map_or((text, None), |(f, r)| (f, Some(r)));
        let function = function.trim().to_ascii_lowercase();
        let rest = rest.ok_or_else(|| format!("{function} needs a column, as in {function}:2"));
        let column = || rest.clone()?.parse::<Column>();
        // A name may hold colons, so a suffix that is no type is part of it.
        let typed = |default: KeyType| {
            let suffixed = rest.clone()?.rsplit_once(':');
            match suffixed.and_then(|(name, kind)| Some((name, kind.trim().parse().ok()?))) {
                Some((name, kind)) => name.parse::<Column>().map(|column| (column, kind)),
                None => column().map(|column| (column, default)),
            }
        };
        match function.as_str() {
            "count" if rest.is_err() => Ok(Self::Count),
            "count" => {
                Err("count counts rows and takes no column; distinct:COL counts values".into())
            }
            "sum" => column().map(Self::Sum),
            "mean" => column().map(Self::Mean),
            "min" => typed(KeyType::Num).map(|(column, kind)| Self::Min(column, kind)),
            "max" => typed(KeyType::Num).map(|(column, kind)| Self::Max(column, kind)),
            "distinct" => typed(KeyType::Text).map(|(column, kind)| Self::Distinct(column, kind)),
            "first" => column().map(Self::First),
            "last" => column().map(Self::Last),
            _ => Err("use count, sum:COL, mean:COL, min:COL[:TYPE], max:COL[:TYPE], \
                      distinct:COL[:TYPE], first:COL or last:COL"
                .into()),
        }
    }
}

impl std::fmt::Display for AggregateSpec {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (function, column) = self.parts();
        write!(
            out,
            "{function}{}",
            column.map_or_else(String::new, |column| format!(":{column}"))
        )?;
        match self {
            Self::Min(_, kind) | Self::Max(_, kind) | Self::Distinct(_, kind) => {
                write!(out, ":{kind}")
            }
            _ => Ok(()),
        }
    }
}

//! The grammar of `--agg`.

use std::str::FromStr;

use bigdecimal::BigDecimal;

use crate::cli::habits;
use crate::key::{Column, KeyType};

/// One aggregate of `--agg`, such as `count`, `sum:amount` or `max:day:time`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AggregateSpec {
    /// The number of rows.
    Count,
    /// The number of cells that are not null.
    CountOf(Column),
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
    /// The percentile at 50.
    Median(Column),
    /// An exact percentile of the numbers, interpolated between the two nearest. It is from 0 to 100.
    Percentile(BigDecimal, Column),
    /// The standard deviation of a sample of numbers.
    Stddev(Column),
}

/// One `--agg [NAME=]SPEC`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedAggregate {
    /// The output column's name, in place of one such as `sum_amount`.
    pub name: Option<String>,
    /// What it computes.
    pub spec: AggregateSpec,
    /// Whether the user named the type in which values are compared. Otherwise a typed file's column is
    /// compared by its own type.
    pub has_type: bool,
}

impl FromStr for NamedAggregate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // An `=` after a colon is part of a column's name.
        let (name, spec) = match text.split_once('=').filter(|(name, _)| !name.contains(':')) {
            Some((name, _)) if name.trim().is_empty() => {
                return Err(
                    "write the output column's name before the =, as in total=sum:amount".into()
                );
            }
            Some((name, spec)) => (Some(name.trim().into()), spec),
            None => (None, text),
        };
        let has_type = spec.split_once(':').and_then(|(_, column)| split_type(column)).is_some();
        Ok(Self { name, spec: spec.parse()?, has_type })
    }
}

impl std::fmt::Display for NamedAggregate {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.name.iter().try_for_each(|name| write!(out, "{name}="))?;
        self.spec.fmt(out)
    }
}

impl AggregateSpec {
    /// Which percentile it is, if it is one.
    pub(super) fn percent(&self) -> Option<BigDecimal> {
        match self {
            Self::Median(_) => Some(50.into()),
            Self::Percentile(percent, _) => Some(percent.clone()),
            _ => None,
        }
    }

    /// The function's name, and its column.
    pub(super) fn parts(&self) -> (String, Option<&Column>) {
        let (function, column) = match self {
            Self::Percentile(percent, column) => {
                return (format!("p{}", percent.to_plain_string()), Some(column));
            }
            Self::CountOf(column) => ("count", Some(column)),
            Self::Median(column) => ("median", Some(column)),
            Self::Stddev(column) => ("stddev", Some(column)),
            Self::Count => ("count", None),
            Self::Sum(column) => ("sum", Some(column)),
            Self::Mean(column) => ("mean", Some(column)),
            Self::Min(column, _) => ("min", Some(column)),
            Self::Max(column, _) => ("max", Some(column)),
            Self::Distinct(column, _) => ("distinct", Some(column)),
            Self::First(column) => ("first", Some(column)),
            Self::Last(column) => ("last", Some(column)),
        };
        (function.into(), column)
    }
}

impl FromStr for AggregateSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (function, rest) = text.split_once(':').map_or((text, None), |(f, r)| (f, Some(r)));
        let function = function.trim().to_ascii_lowercase();
        let rest = rest.ok_or_else(|| format!("{function} needs a column, as in {function}:2"));
        let column = || rest.clone()?.parse::<Column>();
        let typed = |default: KeyType| match split_type(rest.clone()?) {
            Some((name, kind)) => name.parse::<Column>().map(|column| (column, kind)),
            None => column().map(|column| (column, default)),
        };
        match function.as_str() {
            "count" if rest.is_err() => Ok(Self::Count),
            "count" => column().map(Self::CountOf),
            "sum" => column().map(Self::Sum),
            "mean" => column().map(Self::Mean),
            "min" => typed(KeyType::Num).map(|(column, kind)| Self::Min(column, kind)),
            "max" => typed(KeyType::Num).map(|(column, kind)| Self::Max(column, kind)),
            "distinct" => typed(KeyType::Text).map(|(column, kind)| Self::Distinct(column, kind)),
            "first" => column().map(Self::First),
            "last" => column().map(Self::Last),
            "median" => column().map(Self::Median),
            "stddev" => column().map(Self::Stddev),
            _ if let Some(percent) = percent(&function) => match percent <= 100 {
                true => column().map(|column| Self::Percentile(percent, column)),
                false => Err("a percentile is from p0 to p100, such as p95 or p99.9".into()),
            },
            _ => Err(habits::aggregate_advice(text).unwrap_or_else(|| {
                "use count, count:COL, sum:COL, mean:COL, median:COL, p95:COL (or any percentile), \
                 stddev:COL, min:COL[:TYPE], max:COL[:TYPE], distinct:COL[:TYPE], first:COL or last:COL"
                    .into()
            })),
        }
    }
}

/// The column and the type in `COLUMN:TYPE`. A name may hold colons, so a suffix that is no type is part of it.
fn split_type(text: &str) -> Option<(&str, KeyType)> {
    let (name, kind) = text.rsplit_once(':')?;
    Some((name, kind.trim().parse().ok()?))
}

/// The number in a `function` such as `p99.9`.
fn percent(function: &str) -> Option<BigDecimal> {
    let digits = function.strip_prefix('p')?;
    digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.')).then(|| digits.parse().ok())?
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

//! SQL's aggregates, made of the few that a plan has.
//!
//! Means, variances and correlations come from exact sums. An aggregate of distinct values, or a quantile
//! over a window, first numbers the rows in a window, so a group need not fit in memory.

use super::expressions::{built, compare, integer, is_null, not, only_if, operator};
use super::scope::fresh_attribute;
use super::windows::{WHOLE_PARTITION, WindowStep, add_windows};
use crate::expr::{Attribute, Comparison, DataType, Expr, Function, Value};
use crate::plan::{
    Aggregate, Aggregation, Frame, FrameBound, Pick, Plan, Quantile, SortKey, Ties, WindowFunction,
};

pub(super) const AGGREGATES: &[&str] = &[
    "count",
    "sum",
    "avg",
    "mean",
    "min",
    "max",
    "first",
    "last",
    "any_value",
    "arg_min",
    "arg_max",
    "min_by",
    "max_by",
    "median",
    "quantile_cont",
    "percentile_cont",
    "stddev",
    "stddev_samp",
    "stddev_pop",
    "variance",
    "var_samp",
    "var_pop",
    "corr",
    "covar_samp",
    "covar_pop",
    "string_agg",
    "group_concat",
    "listagg",
    "bool_and",
    "bool_or",
    "count_if",
];

/// A call of an aggregate function, such as `quantile_cont(price, 0.95)`.
#[derive(Clone, Default)]
pub struct AggregateCall {
    /// SQL's name for it, in lower case.
    pub name: String,
    /// Its arguments. `count(*)` has none.
    pub arguments: Vec<Expr>,
    /// Whether equal values count once.
    pub is_distinct: bool,
    /// The condition that the rows which it sees meet.
    pub filter: Option<Expr>,
    /// The order in which it sees them, before their own.
    pub order_by: Vec<SortKey>,
    /// Whether `count(DISTINCT ...)` counts a combination of values that has nulls.
    pub counts_null_parts: bool,
}

impl AggregateCall {
    /// A call that sees all rows of its group.
    pub fn new(name: &str, arguments: impl Into<Vec<Expr>>) -> Self {
        Self { name: name.into(), arguments: arguments.into(), ..Self::default() }
    }

    pub(super) fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.arguments.iter().chain(&self.filter).chain(self.order_by.iter().map(|key| &key.expr))
    }

    fn restrict(&mut self, conditions: impl IntoIterator<Item = Expr>) {
        self.filter = Expr::all(self.filter.take().into_iter().chain(conditions));
    }

    pub(super) fn ignore_nulls(&mut self) {
        self.restrict(self.arguments.first().cloned().map(|value| not(is_null(value))));
    }

    /// `value` in the rows that it sees, and null in the others.
    fn seen(&self, value: Expr) -> Expr {
        self.filter.clone().into_iter().fold(value, |value, filter| only_if(filter, value))
    }
}

/// The aggregates of one grouping, or of one window's frames.
#[derive(Clone, Default)]
pub struct AggregateSet {
    aggregates: Vec<(Attribute, Aggregate)>,
    /// What is computed for each row first. The group's keys are yet to be added to their partitions.
    windows: Vec<WindowStep>,
    /// For the aggregates of a window, its order and frame.
    frame: Option<(Vec<SortKey>, Frame)>,
}

impl AggregateSet {
    pub(super) fn over(order_by: Vec<SortKey>, frame: Frame) -> Self {
        Self { frame: Some((order_by, frame)), ..Self::default() }
    }

    /// Adds `call`. Returns its value over the rows of [`group`](Self::group), or what is wrong with it.
    pub fn add(&mut self, mut call: AggregateCall) -> Result<Expr, String> {
        let name = call.name.clone();
        let counts = match &*name {
            "count" => 0..=if call.is_distinct { usize::MAX } else { 1 },
            "string_agg" | "group_concat" | "listagg" => 1..=2,
            "quantile_cont" | "corr" | "covar_samp" | "covar_pop" | "arg_min" | "arg_max"
            | "min_by" | "max_by" => 2..=2,
            "percentile_cont" => {
                return Err("write percentile_cont(FRACTION) WITHIN GROUP (ORDER BY VALUE)".into());
            }
            _ if AGGREGATES.contains(&&*name) => 1..=1,
            _ => return Err(format!("there is no aggregate {name}")),
        };
        if !counts.contains(&call.arguments.len()) {
            let expected = match (*counts.start(), *counts.end()) {
                (_, 1) => "one argument",
                (1, _) => "one or two arguments",
                _ => "two arguments",
            };
            return Err(format!("{name} takes {expected}, not {}", call.arguments.len()));
        }
        let numbers = match &*name {
            "corr" | "covar_samp" | "covar_pop" => 2,
            "sum" | "avg" | "mean" | "median" | "quantile_cont" => 1,
            _ => usize::from(name.starts_with("stddev") || name.starts_with("var")),
        };
        for argument in &mut call.arguments[..numbers] {
            *argument = numeric(&name, argument.clone())?;
        }
        if call.is_distinct
            && !call.arguments.is_empty()
            && !matches!(&*name, "min" | "max" | "bool_and" | "bool_or")
        {
            if let ("count", [value]) = (&*name, &call.arguments[..])
                && self.frame.as_ref().is_none_or(|own| own.1.start != FrameBound::Unbounded)
            {
                return Ok(self.push(Aggregate::CountDistinct(SortKey::new(
                    call.seen(value.clone()),
                    false,
                ))));
            }
            self.keep_distinct(&mut call)?;
        }
        let Some(value) = call.arguments.first().cloned() else {
            return Ok(
                self.push(Aggregate::Count(call.filter.is_some().then(|| call.seen(integer(0)))))
            );
        };
        Ok(match &*name {
            "count" => self.push(Aggregate::Count(Some(call.seen(value)))),
            "count_if" => self.push(Aggregate::Sum(
                call.seen(value.cast(DataType::Boolean)?.cast(DataType::Number)?),
            )),
            "sum" => self.push(Aggregate::Sum(call.seen(value))),
            "avg" | "mean" => {
                let value = call.seen(value);
                operator(
                    "/",
                    [
                        self.push(Aggregate::Sum(value.clone())),
                        self.push(Aggregate::Count(Some(value))),
                    ],
                )
            }
            "min" | "max" => self.extreme(call.seen(value), name == "max"),
            "bool_and" | "bool_or" => {
                self.extreme(call.seen(value.cast(DataType::Boolean)?), name == "bool_or")
            }
            "first" | "last" | "any_value" => {
                if name == "any_value" {
                    call.ignore_nulls();
                }
                let by = call.filter.is_some().then(|| SortKey::new(call.seen(integer(0)), false));
                let ties = if name == "last" { Ties::Last } else { Ties::First };
                self.push(Aggregate::Pick(Pick {
                    value: call.seen(value),
                    by,
                    order_by: call.order_by,
                    ties,
                }))
            }
            "arg_min" | "arg_max" | "min_by" | "max_by" => {
                call.ignore_nulls();
                let by =
                    Some(SortKey::new(call.seen(call.arguments[1].clone()), name.contains("max")));
                self.push(Aggregate::Pick(Pick {
                    value: call.seen(value),
                    by,
                    order_by: call.order_by,
                    ties: Ties::First,
                }))
            }
            "string_agg" | "group_concat" | "listagg" => {
                let separator = call
                    .arguments
                    .get(1)
                    .cloned()
                    .unwrap_or(Value::from(",").into())
                    .cast(DataType::Text)?;
                let Some(Value::Text(separator)) = separator.as_literal().cloned() else {
                    return Err(format!("the separator of {name} must be a constant string"));
                };
                self.push(Aggregate::Concat {
                    value: call.seen(value.cast(DataType::Text)?),
                    separator,
                    order_by: call.order_by,
                })
            }
            "median" | "quantile_cont" => {
                let fraction = call.arguments.get(1).cloned().unwrap_or(Value::from("0.5").into());
                self.quantile(call.seen(value), fraction.cast(DataType::Number)?)?
            }
            _ => self.moments(call)?,
        })
    }

    /// Whether it has no aggregate.
    pub fn is_empty(&self) -> bool {
        self.aggregates.is_empty()
    }

    /// One row for each group of `input`, with the attribute of each of `keys` and of each aggregate.
    pub fn group(mut self, mut input: Plan, keys: Vec<(Attribute, SortKey)>) -> Plan {
        if !self.windows.is_empty() && self.aggregates.iter().any(|own| own.1.needs_order()) {
            // The windows are about to reorder the group's rows.
            let position = fresh_attribute(DataType::Number);
            self.windows.insert(
                0,
                WindowStep {
                    attribute: position,
                    ..WindowStep::new(Vec::new(), Vec::new(), WindowFunction::RowNumber)
                },
            );
            for (_, aggregate) in self.aggregates.iter_mut().filter(|own| own.1.needs_order()) {
                if let Aggregate::Pick(Pick { order_by, .. }) | Aggregate::Concat { order_by, .. } =
                    aggregate
                {
                    order_by.push(SortKey::new(position, false));
                }
            }
        }
        let partition: Vec<_> = keys.iter().map(|key| key.1.clone()).collect();
        input = add_windows(input, self.windows.into_iter().map(|step| step.within(&partition)));
        Plan::Aggregation(Box::new(Aggregation {
            input,
            keys,
            aggregates: self.aggregates,
            checked_keys: Vec::new(),
        }))
    }

    /// The steps that give each row of a `partition` the aggregates of its frame.
    pub(super) fn into_windows(self, partition: &[SortKey]) -> impl Iterator<Item = WindowStep> {
        let (order_by, frame) = self.frame.expect("it is of a window");
        let steps = self.aggregates.into_iter().map(move |(attribute, aggregate)| WindowStep {
            attribute,
            ..WindowStep::new(
                Vec::new(),
                order_by.clone(),
                WindowFunction::Aggregate(aggregate, frame.clone()),
            )
        });
        self.windows.into_iter().chain(steps).map(|step| step.within(partition))
    }

    pub(super) fn provides(&self, attribute: Attribute) -> bool {
        self.aggregates.iter().any(|own| own.0 == attribute)
    }

    pub(super) fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let windows = self.windows.iter_mut().flat_map(WindowStep::exprs_mut);
        self.aggregates.iter_mut().flat_map(|own| own.1.exprs_mut()).chain(windows)
    }

    /// Adds one of a plan's own aggregates, and returns its value.
    pub(crate) fn push(&mut self, aggregate: Aggregate) -> Expr {
        let known = self.aggregates.iter().find(|own| own.1 == aggregate).map(|own| own.0);
        let attribute = known.unwrap_or_else(|| fresh_attribute(aggregate.data_type()));
        self.aggregates.extend(known.is_none().then_some((attribute, aggregate)));
        attribute.into()
    }

    fn extreme(&mut self, value: Expr, is_greatest: bool) -> Expr {
        self.push(extreme(value, is_greatest))
    }

    /// Has `call` see only the first row of each value.
    fn keep_distinct(&mut self, call: &mut AggregateCall) -> Result<(), String> {
        let order_by = match &self.frame {
            Some((order_by, Frame { start: FrameBound::Unbounded, .. })) => order_by.clone(),
            Some(_) => return Err(
                "DISTINCT in a frame that does not start at UNBOUNDED PRECEDING is not supported"
                    .into(),
            ),
            None => call.order_by.clone(),
        };
        if call.name == "count" && !call.counts_null_parts {
            call.restrict(call.arguments.clone().into_iter().map(|value| not(is_null(value))));
        }
        let values =
            call.arguments.iter().map(|value| call.seen(value.clone())).chain(call.filter.clone());
        let partition = values
            .filter(|value| !value.attributes().is_empty())
            .map(|value| SortKey::new(value, false));
        let number = WindowStep::new(partition.collect(), order_by, WindowFunction::RowNumber)
            .add_to(&mut self.windows);
        call.restrict([compare(number, Comparison::Equal, integer(1))]);
        if call.name == "count" {
            call.arguments.clear();
        }
        Ok(())
    }

    /// The value that lies a `fraction` of the way through the sorted values, between the two nearest.
    fn quantile(&mut self, value: Expr, fraction: Expr) -> Result<Expr, String> {
        let is_within = |bound, comparison| {
            compare(fraction.clone(), comparison, integer(bound)).as_literal() == Some(&true.into())
        };
        if !is_within(0, Comparison::GreaterOrEqual) || !is_within(1, Comparison::LessOrEqual) {
            return Err("the fraction of a quantile must be a constant from 0 to 1".into());
        }
        if self.frame.as_ref().is_some_and(|own| own.1 != WHOLE_PARTITION) {
            return Err(
                "a median or quantile over a moving frame is not supported; compute it over the \
                 whole partition, with no ORDER BY in OVER (...)"
                    .into(),
            );
        }
        let count = Aggregate::Count(Some(value.clone()));
        let place_among =
            |count| operator("*", [operator("-", [count, integer(1)]), fraction.clone()]);
        let past_floor = |place: Expr| operator("-", [place.clone(), operator("floor", [place])]);
        let (low, high, share) = match (&self.frame, fraction.as_literal()) {
            (None, Some(Value::Number(fraction))) => {
                let [low, high] = [false, true].map(|is_upper| {
                    let (value, fraction) = (value.clone(), fraction.clone());
                    self.push(Aggregate::Quantile(Quantile { value, fraction, is_upper }))
                });
                (low, high, past_floor(place_among(self.push(count))))
            }
            _ => {
                let mut window = |function| {
                    WindowStep::new(Vec::new(), vec![SortKey::new(value.clone(), false)], function)
                        .add_to(&mut self.windows)
                };
                let index = operator("-", [window(WindowFunction::RowNumber), integer(1)]);
                let place = place_among(window(WindowFunction::Aggregate(count, WHOLE_PARTITION)));
                let mut at = |rounding, value| {
                    let row = operator(rounding, [place.clone()]);
                    self.extreme(
                        only_if(compare(index.clone(), Comparison::Equal, row), value),
                        false,
                    )
                };
                let (low, high) = (at("floor", value.clone()), at("ceil", value));
                (low, high, at("floor", past_floor(place.clone())))
            }
        };
        let mut step = operator("*", [operator("-", [high.clone(), low.clone()]), share]);
        // The sum then has the places of the values, and more only where it needs them.
        if step.data_type == DataType::Number {
            step = operator("trim_scale", [step]);
        }
        let between = operator("+", [low.clone(), step]);
        // The difference of two equal infinities is no number.
        Ok(built(Function::Case, [compare(low.clone(), Comparison::Equal, high), low, between]))
    }

    /// Variances, covariances and correlations. They round only once the sums have cancelled.
    fn moments(&mut self, mut call: AggregateCall) -> Result<Expr, String> {
        if call.arguments.len() == 2 {
            call.restrict(call.arguments.clone().into_iter().map(|value| not(is_null(value))));
        }
        let exact = |value: &Expr| value.clone().cast(DataType::Number);
        let (x, y) =
            (exact(&call.arguments[0])?, exact(&call.arguments[call.arguments.len() - 1])?);
        let count = self.push(Aggregate::Count(Some(call.seen(x.clone()))));
        // The count times the sum of the products of the deviations from the means.
        let mut moment = |a: &Expr, b: &Expr| {
            let [a, b, products] = [a.clone(), b.clone(), operator("*", [a.clone(), b.clone()])]
                .map(|terms| self.push(Aggregate::Sum(call.seen(terms))));
            operator("-", [operator("*", [count.clone(), products]), operator("*", [a, b])])
        };
        if call.name == "corr" {
            let spread = operator("sqrt", [operator("*", [moment(&x, &x), moment(&y, &y)])]);
            return Ok(operator("/", [moment(&x, &y), spread]));
        }
        let freedom =
            operator("-", [count.clone(), integer((!call.name.ends_with("_pop")).into())]);
        let variance =
            operator("/", [moment(&x, &y), operator("*", [count.clone(), freedom.clone()])]);
        let variance = only_if(compare(freedom, Comparison::Greater, integer(0)), variance);
        Ok(if call.name.starts_with("stddev") { operator("sqrt", [variance]) } else { variance })
    }
}

/// `min` or `max`.
pub(super) fn extreme(value: Expr, is_greatest: bool) -> Aggregate {
    Aggregate::Pick(Pick {
        by: Some(SortKey::new(value.clone(), is_greatest)),
        value,
        order_by: Vec::new(),
        ties: Ties::Any,
    })
}

/// `value` as a type that the aggregate `name` computes on.
fn numeric(name: &str, value: Expr) -> Result<Expr, String> {
    match (value.data_type, name) {
        (DataType::Number | DataType::Float, _)
        | (DataType::Interval, "sum" | "avg" | "mean" | "median" | "quantile_cont") => Ok(value),
        (DataType::Date | DataType::Timestamp, "median" | "quantile_cont") => {
            value.cast(DataType::Timestamp)
        }
        (other, _) => value
            .cast(DataType::Number)
            .map_err(|_| format!("{name} takes numbers, not values of the type {other}")),
    }
}

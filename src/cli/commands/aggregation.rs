//! The plan of `group --agg`.

use super::group_columns::GroupColumns;
use super::source::{NamedRows, as_text};
use super::{AggregateSpec, NamedAggregate};
use crate::expr::{DataType, Expr, RelationId, Value};
use crate::format::typed::StoredType;
use crate::key::{Field, KeyType};
use crate::plan::{Aggregate, Pick, Plan, SortKey, Ties};
use crate::sql::{AggregateCall, AggregateSet};
use crate::{Dialect, Error, Result, Variant};

/// The groups of `source` by `keys`, each in the order of `order_by`, and the `columns` that an output in
/// `dialect` has of them.
pub(super) fn aggregation(
    columns: GroupColumns<'_>,
    source: &NamedRows,
    (keys, order_by): (Vec<SortKey>, Vec<SortKey>),
    dialect: Dialect,
) -> Result<(Plan, Vec<Expr>)> {
    // Equal text is spelled alike, except with CSV's optional quotes, escapes or `--null`.
    let has_one_spelling = (!dialect.quoted || dialect.hive)
        && !dialect.variant.has(Variant::ESCAPED)
        && source.input().options().nulls.is_empty();
    let is_own_spelling = |place: usize, key: &SortKey| {
        let stored =
            source.column(&columns.keys[place].column).ok().and_then(|own| source.stored_type(own));
        match key.expr.data_type {
            DataType::Number => matches!(stored, Some(StoredType::Integer { .. })),
            DataType::Cell => key.field.kind == KeyType::Text && has_one_spelling,
            // A typed value that is compared as text is still written in its own type.
            DataType::Text => {
                key.field.kind == KeyType::Text
                    && stored.is_none_or(|own| DataType::of_stored(own) == Some(DataType::Text))
            }
            _ => false,
        }
    };
    let relation = RelationId::fresh();
    let attribute =
        |(place, key): (usize, SortKey)| (relation.attribute(place, key.expr.data_type), key);
    let keys: Vec<_> = keys.into_iter().enumerate().map(attribute).collect();
    let mut aggregates = GroupAggregates {
        source,
        order_by: &order_by,
        input: source.plan.clone(),
        set: AggregateSet::default(),
        numbers: Vec::new(),
    };
    let column = |place: usize| match keys.get(place) {
        Some((attribute, key)) if is_own_spelling(place, key) => Ok((*attribute).into()),
        Some(_) => aggregates.add(&AggregateSpec::First(columns.keys[place].column.clone()), false),
        None => {
            let NamedAggregate { spec, has_type, .. } = &columns.aggregates[place - keys.len()];
            aggregates.add(spec, *has_type)
        }
    };
    let written = columns.selected(source)?.into_iter().map(column).collect::<Result<_>>()?;
    let mut plan = aggregates.set.group(aggregates.input, keys);
    if let Plan::Aggregation(aggregation) = &mut plan {
        aggregation.checked_keys = order_by;
    }
    Ok((plan, written))
}

/// The aggregates of a job, as they are gathered.
struct GroupAggregates<'a> {
    source: &'a NamedRows,
    order_by: &'a [SortKey],
    /// The source's rows, with the `numbers`.
    input: Plan,
    set: AggregateSet,
    /// The place of each column that is read as numbers, and those.
    numbers: Vec<(usize, Expr)>,
}

impl GroupAggregates<'_> {
    /// Adds `spec`, and returns its value.
    fn add(&mut self, spec: &AggregateSpec, has_type: bool) -> Result<Expr> {
        let Some(column) = spec.parts().1 else { return Ok(self.set.push(Aggregate::Count(None))) };
        let place = self.source.column(column)?;
        self.add_of(spec, place, has_type)
            .map_err(|problem| Error::Usage(format!("--agg {spec}: {problem}")))
    }

    fn add_of(
        &mut self,
        spec: &AggregateSpec,
        place: usize,
        has_type: bool,
    ) -> Result<Expr, String> {
        let (source, order_by) = (self.source, self.order_by);
        let value = Expr::from(source.cell(place));
        let is_cell = value.data_type == DataType::Cell;
        let key = |kind, descending| source.key(place, Field { kind, descending }, has_type);
        let pick = |by, ties| {
            Aggregate::Pick(Pick { value: value.clone(), by, order_by: order_by.into(), ties })
        };
        let aggregate = match *spec {
            AggregateSpec::Count => Aggregate::Count(None),
            AggregateSpec::CountOf(_) if is_cell => Aggregate::Count(Some(as_text(value))),
            AggregateSpec::CountOf(_) => Aggregate::Count(Some(value)),
            AggregateSpec::Sum(_) if is_cell => Aggregate::Sum(value),
            AggregateSpec::Sum(_) => Aggregate::Sum(self.number(place)?),
            AggregateSpec::Mean(_) if is_cell => Aggregate::Mean(value),
            AggregateSpec::Mean(_) => Aggregate::Mean(self.number(place)?),
            AggregateSpec::Min(_, kind) => pick(Some(key(kind, false)), Ties::First),
            AggregateSpec::Max(_, kind) => pick(Some(key(kind, true)), Ties::First),
            AggregateSpec::Distinct(_, kind) => Aggregate::CountDistinct(key(kind, false)),
            AggregateSpec::First(_) => pick(None, Ties::First),
            AggregateSpec::Last(_) => pick(None, Ties::Last),
            AggregateSpec::Median(_) | AggregateSpec::Percentile(..) | AggregateSpec::Stddev(_) => {
                let number = self.number(place)?;
                let Some(percent) = spec.percent() else {
                    return self.set.add(AggregateCall::new("stddev", [number]));
                };
                let fraction = Value::Number((percent / 100_u8).normalized().into());
                return self
                    .set
                    .add(AggregateCall::new("quantile_cont", [number, fraction.into()]));
            }
        };
        Ok(self.set.push(aggregate))
    }

    /// The column at `place` as numbers. Its aggregates share them.
    fn number(&mut self, place: usize) -> Result<Expr, String> {
        if let Some((_, known)) = self.numbers.iter().find(|own| own.0 == place) {
            return Ok(known.clone());
        }
        let value = Expr::from(self.source.cell(place));
        let value = if value.data_type == DataType::Float {
            value
        } else {
            value.cast(DataType::Number)?
        };
        let attributes;
        (self.input, attributes) = self.input.clone().compute([value]);
        self.numbers.push((place, attributes[0].into()));
        Ok(attributes[0].into())
    }
}

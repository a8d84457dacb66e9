//! Aggregates, over all rows of a group at once.

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};
use bykey::expr::{DataType, Expr, Value};
use bykey::plan::{Aggregate, Aggregation, Pick, Quantile, SortKey, Ties};

use super::{Row, cast, groups, sorted};

pub fn rows(aggregation: &Aggregation, rows: Vec<Row>) -> Vec<Row> {
    let keys = Vec::from_iter(aggregation.keys.iter().map(|key| key.1.clone()));
    let groups = if keys.is_empty() { vec![rows] } else { groups(rows, &keys) };
    let row = |group: &Vec<Row>| {
        let key = |expr| match group[0].value(expr) {
            Value::Number(number) => Value::Number(number.to_wide().normalized().into()),
            other => other,
        };
        let keys = aggregation.keys.iter().map(|(own, by)| (*own, key(&by.expr)));
        let aggregates = aggregation.aggregates.iter().map(|(own, how)| (*own, value(how, group)));
        Row::of(keys.chain(aggregates))
    };
    groups.iter().map(row).collect()
}

pub fn value(aggregate: &Aggregate, rows: &[Row]) -> Value {
    let having =
        |expr: &Expr| Vec::from_iter(rows.iter().filter(|row| !row.value(expr).is_null()).cloned());
    let count = |count: usize| Value::from(count as i64);
    match aggregate {
        Aggregate::Count(None) => count(rows.len()),
        Aggregate::Count(Some(expr)) => count(having(expr).len()),
        Aggregate::CountDistinct(key) => {
            count(groups(having(&key.expr), std::slice::from_ref(key)).len())
        }
        Aggregate::Sum(expr) | Aggregate::Mean(expr) => {
            let term = |row: &Row| match cast(row.value(expr), DataType::Number) {
                Value::Number(number) => number.to_wide(),
                other => unreachable!("{other} is no number"),
            };
            let terms = Vec::from_iter(having(expr).iter().map(term));
            let Some(places) = terms.iter().map(BigDecimal::fractional_digit_count).max() else {
                return Value::Null;
            };
            let mut total = terms.iter().sum::<BigDecimal>().with_scale(places);
            if let Aggregate::Mean(_) = aggregate {
                let mean = total / BigDecimal::from(terms.len() as u64);
                total = mean.with_scale_round(places + 6, RoundingMode::HalfEven).normalized();
            }
            cast(Value::Number(total.into()), aggregate.data_type())
        }
        Aggregate::Pick(Pick { value, by, order_by, ties }) => {
            let rows = by.as_ref().map_or_else(|| rows.to_vec(), |by| having(&by.expr));
            let rows = sorted(rows, &Vec::from_iter(by.iter().chain(order_by).cloned()));
            let picked = if *ties == Ties::Last { rows.last() } else { rows.first() };
            picked.map_or(Value::Null, |row| row.value(value))
        }
        Aggregate::Quantile(Quantile { value, fraction, is_upper }) => {
            let mut rows = having(value);
            rows.sort_by_key(|row| match row.value(value) {
                Value::Number(number) => number.to_wide().fractional_digit_count(),
                _ => 0,
            });
            let rows = sorted(rows, &[SortKey::new(value.clone(), false)]);
            let place = fraction.to_wide() * BigDecimal::from(rows.len().saturating_sub(1) as u64);
            let rounding = if *is_upper { RoundingMode::Ceiling } else { RoundingMode::Floor };
            let place = place.with_scale_round(0, rounding).to_usize().expect("it is a row's");
            rows.get(place).map_or(Value::Null, |row| row.value(value))
        }
        Aggregate::Concat { value, separator, order_by } => {
            let rows = sorted(having(value), order_by);
            let texts =
                Vec::from_iter(rows.iter().map(|row| row.value(value).to_string().into_bytes()));
            if texts.is_empty() { Value::Null } else { Value::Text(texts.join(&separator[..])) }
        }
    }
}

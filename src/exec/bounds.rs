//! Tells from the least and the greatest values of some rows that a condition is true for none of them.

use crate::expr::{Attribute, Comparison, DataType, Expr, ExprKind, Function, Value, read};
use crate::format::typed::Bounds;
use crate::key::Notation;

/// [`Bounds`] as values.
pub(super) struct ColumnBounds {
    range: Option<[Value; 2]>,
    may_have_nulls: bool,
    may_have_values: bool,
}

impl ColumnBounds {
    pub fn new(bounds: Bounds, data_type: DataType) -> Self {
        let Bounds { range, may_have_nulls, may_have_values } = bounds;
        let value = |row: usize| {
            let mut text = Vec::new();
            range.as_ref().filter(|range| range.is_valid(row))?.print(row, &mut text);
            read::text_as(&text, data_type, &Notation::default()).ok()
        };
        Self { range: value(0).zip(value(1)).map(Into::into), may_have_nulls, may_have_values }
    }

    /// Whether any value may compare so with the `constant`.
    fn may_compare(&self, comparison: Comparison, constant: &Value) -> bool {
        if !self.may_have_values || constant.is_null() {
            return false;
        }
        let Some([least, greatest]) = &self.range else { return true };
        // Statistics leave out NaN, which SQL puts above all other floats.
        let nan = Value::Float(f64::NAN);
        if matches!(constant, Value::Float(_))
            && nan.compare(constant).is_some_and(|order| comparison.holds(order))
        {
            return true;
        }
        let Some((low, high)) = least.compare(constant).zip(greatest.compare(constant)) else {
            return true;
        };
        match comparison {
            Comparison::Equal => low.is_le() && high.is_ge(),
            _ => comparison.holds(low) || comparison.holds(high),
        }
    }
}

type BoundsOf<'a> = &'a dyn Fn(Attribute) -> ColumnBounds;

/// Whether `condition` may be true for a row whose columns lie within their `bounds`.
pub(super) fn may_be_true(condition: &Expr, bounds: BoundsOf<'_>) -> bool {
    may_be(true, condition, bounds)
}

fn may_be(truth: bool, condition: &Expr, bounds: BoundsOf<'_>) -> bool {
    let compares = |value: &Expr, comparison: Comparison, constant: &Expr| {
        let comparison = if truth { comparison } else { comparison.negated() };
        Some(bounds_of(value, bounds)?.may_compare(comparison, constant.as_literal()?))
    };
    let (function, arguments) = match &condition.kind {
        ExprKind::Call(function, arguments) => (*function, &arguments[..]),
        ExprKind::Literal(value) => return *value == truth.into(),
        ExprKind::Attribute(own) => {
            return bounds(*own).may_compare(Comparison::Equal, &truth.into());
        }
    };
    let part_may_be = |part: &Expr| may_be(truth, part, bounds);
    match (function, arguments) {
        (Function::And | Function::Or, parts) if (function == Function::And) == truth => {
            parts.iter().all(part_may_be)
        }
        (Function::And | Function::Or, parts) => parts.iter().any(part_may_be),
        (Function::Not, [inner]) => may_be(!truth, inner, bounds),
        (Function::IsNull, [value]) => bounds_of(value, bounds)
            .is_none_or(|own| if truth { own.may_have_nulls } else { own.may_have_values }),
        (Function::Compare(comparison), [left, right]) => compares(left, comparison, right)
            .or_else(|| compares(right, comparison.flipped(), left))
            .unwrap_or(true),
        (Function::In, [value, list @ ..]) if truth => {
            let Some(own) = bounds_of(value, bounds) else { return true };
            let may_equal = |constant| own.may_compare(Comparison::Equal, constant);
            list.iter().any(|item| item.as_literal().is_none_or(may_equal))
        }
        _ => true,
    }
}

/// The bounds of a column, or of a cast of one that keeps its order.
fn bounds_of(expr: &Expr, bounds: BoundsOf<'_>) -> Option<ColumnBounds> {
    use DataType::{Date, Float, Number, Timestamp};
    let ExprKind::Call(Function::Cast(to), arguments) = &expr.kind else {
        return expr.as_attribute().map(bounds);
    };
    let attribute = arguments[0].as_attribute().filter(|from| {
        matches!((from.data_type, to), (Date, Timestamp) | (Timestamp, Date) | (Number, Float))
    })?;
    let own = bounds(attribute);
    let cast = |value: Value| expr.value(&|_| value.clone(), &Notation::default()).ok();
    let range = own.range.and_then(|[least, greatest]| Some([cast(least)?, cast(greatest)?]));
    Some(ColumnBounds { range, ..own })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::RelationId;

    fn condition(column: Attribute, depth: usize, random: &mut fastrand::Rng) -> Expr {
        use Comparison::*;
        let constant = |random: &mut fastrand::Rng| match value(random) {
            Value::Null => Expr::null(DataType::Float),
            value => value.into(),
        };
        let inner = |random: &mut fastrand::Rng| condition(column, depth - 1, random);
        let comparisons = [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual];
        let compare = Function::Compare(comparisons[random.usize(..6)]);
        let (function, arguments) = match random.usize(..if depth == 0 { 4 } else { 7 }) {
            0 => (compare, vec![column.into(), constant(random)]),
            1 => (compare, vec![constant(random), column.into()]),
            2 => (Function::IsNull, vec![column.into()]),
            3 => (Function::In, vec![column.into(), constant(random), constant(random)]),
            4 => (Function::Not, vec![inner(random)]),
            5 => (Function::And, vec![inner(random), inner(random)]),
            _ => (Function::Or, vec![inner(random), inner(random)]),
        };
        Expr { kind: ExprKind::Call(function, arguments), data_type: DataType::Boolean }
    }

    fn value(random: &mut fastrand::Rng) -> Value {
        match random.u8(..10) {
            0 => Value::Null,
            1 => Value::Float(f64::NAN),
            number => Value::Float(number.into()),
        }
    }

    #[test]
    fn no_rows_are_pruned_that_pass_and_many_are_that_do_not() {
        let (mut random, mut pruned) = (fastrand::Rng::with_seed(7), 0);
        let column = RelationId::fresh().attribute(0, DataType::Float);
        for _ in 0..5000 {
            let rows = Vec::from_iter((0..random.usize(1..4)).map(|_| value(&mut random)));
            let numbers = rows.iter().filter_map(|value| match *value {
                Value::Float(float) if !float.is_nan() => Some(float),
                _ => None,
            });
            let range = numbers.clone().reduce(f64::min).zip(numbers.reduce(f64::max));
            let bounds = |_| ColumnBounds {
                range: range.map(|ends| <[f64; 2]>::from(ends).map(Value::Float)),
                may_have_nulls: rows.iter().any(Value::is_null),
                may_have_values: !rows.iter().all(Value::is_null),
            };
            let condition = condition(column, 2, &mut random);
            let passes = |row: &Value| {
                condition.value(&|_| row.clone(), &Notation::default()) == Ok(true.into())
            };
            if !may_be_true(&condition, &bounds) {
                assert!(!rows.iter().any(passes), "{condition:?} on {rows:?}");
                pruned += 1;
            }
        }
        assert!(pruned > 1000, "{pruned}");
    }
}

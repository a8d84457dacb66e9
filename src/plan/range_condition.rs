//! Finds `value BETWEEN low AND high` in the condition of a join that has no keys.

use super::{Join, Plan, Side};
use crate::expr::{Comparison, DataType, Expr, ExprKind, Function, Number, Value};
use crate::key::print::DAY;

/// One end of a range.
#[derive(Clone)]
pub(crate) struct RangeEnd {
    pub expr: Expr,
    /// Whether a value that equals it lies within the range.
    pub is_inclusive: bool,
}

/// A condition that a value of one input lies within a range of the other.
#[derive(Clone)]
pub(crate) struct RangeCondition {
    pub value: Expr,
    /// The low end and the high one.
    pub ends: [RangeEnd; 2],
    /// Two comparisons that say so and cannot fail, and the rest of the join's condition.
    pub comparisons: Expr,
    pub rest: Option<Expr>,
}

impl Join {
    /// The range in its condition whose ends are of the input on `side`, if it has no keys.
    pub(crate) fn range_condition(&self, side: Side) -> Option<RangeCondition> {
        let has_no_keys = self.keys.is_empty() && self.as_of.is_none();
        // A lookup computes it for other rows than a comparison of all pairs does.
        let condition = self.condition.as_ref().filter(|own| has_no_keys && !own.can_fail())?;
        let inputs =
            if side == Side::Right { [&self.left, &self.right] } else { [&self.right, &self.left] };
        let conjuncts = condition.clone().into_conjuncts();
        let readings: [Reading; 2] = [as_written, in_microseconds];
        readings.into_iter().find_map(|reading| {
            let bounds =
                Vec::from_iter(conjuncts.iter().filter_map(|own| Bound::of(own, inputs, reading)));
            let (low, high) = bounds.iter().filter(|low| low.is_low).find_map(|low| {
                Some((low, bounds.iter().find(|high| !high.is_low && high.value == low.value)?))
            })?;
            let rest = conjuncts.iter().filter(|&own| own != low.conjunct && own != high.conjunct);
            Some(RangeCondition {
                value: low.value.clone(),
                ends: [low.end.clone(), high.end.clone()],
                comparisons: Expr::all([low.comparison.clone(), high.comparison.clone()])?,
                rest: Expr::all(rest.cloned()),
            })
        })
    }
}

/// Gives an expression that is ordered as another is, and has a value for every row.
type Reading = fn(&Expr) -> Option<Expr>;

/// Refuses a time that a function computes, which may lie outside the calendar, as `9999-12-31 + 1` does.
fn as_written(expr: &Expr) -> Option<Expr> {
    fn computes_time(expr: &Expr) -> bool {
        use DataType::{Date, Interval, Months, Timestamp};
        matches!(
            (&expr.kind, expr.data_type),
            (ExprKind::Call(Function::Named(_), _), Date | Timestamp | Interval | Months)
        ) || expr.arguments().iter().any(computes_time)
    }
    (!computes_time(expr)).then(|| expr.clone())
}

/// A date or a timestamp as a number, to which any constant length can be added.
fn in_microseconds(time: &Expr) -> Option<Expr> {
    let is_time = |expr: &Expr| matches!(expr.data_type, DataType::Date | DataType::Timestamp);
    let call = |name, arguments| Expr::call(Function::Named(name), arguments).ok();
    match (&time.kind, time.arguments()) {
        _ if !is_time(time) => None,
        (ExprKind::Call(Function::Cast(DataType::Timestamp), _), [day]) if is_time(day) => {
            in_microseconds(day)
        }
        (&ExprKind::Call(Function::Named(operator @ ("+" | "-")), _), [start, length]) => {
            let micros = match *length.as_literal()? {
                Value::Interval(micros) => micros,
                Value::Number(Number::Small { units: days, scale: 0 }) => days.checked_mul(DAY)?,
                _ => return None,
            };
            call(operator, vec![in_microseconds(start)?, Value::from(micros).into()])
        }
        _ => call("epoch_us", vec![as_written(time)?.cast(DataType::Timestamp).ok()?]),
    }
}

/// A `conjunct` that compares a value with one end of a range, and the `comparison` that it is read as.
struct Bound<'a> {
    conjunct: &'a Expr,
    comparison: Expr,
    value: Expr,
    end: RangeEnd,
    is_low: bool,
}

impl<'a> Bound<'a> {
    /// For a value of the first of `inputs`, and an end of the second.
    fn of(conjunct: &'a Expr, inputs: [&Plan; 2], reading: Reading) -> Option<Self> {
        let (&ExprKind::Call(Function::Compare(operator), _), [a, b]) =
            (&conjunct.kind, conjunct.arguments())
        else {
            return None;
        };
        let is_of = |expr: &Expr, input: &Plan| {
            let attributes = expr.attributes();
            !attributes.is_empty() && attributes.iter().all(|&own| input.provides(own))
        };
        let (value, operator, end) = [(a, operator, b), (b, operator.flipped(), a)]
            .into_iter()
            .find(|&(value, _, end)| is_of(value, inputs[0]) && is_of(end, inputs[1]))?;
        let (is_low, is_inclusive) = match operator {
            Comparison::Greater => (true, false),
            Comparison::GreaterOrEqual => (true, true),
            Comparison::Less => (false, false),
            Comparison::LessOrEqual => (false, true),
            Comparison::Equal | Comparison::NotEqual => return None,
        };
        let (value, expr) = (reading(value)?, reading(end)?);
        let comparison =
            Expr::call(Function::Compare(operator), vec![value.clone(), expr.clone()]).ok()?;
        Some(Self { conjunct, comparison, value, end: RangeEnd { expr, is_inclusive }, is_low })
    }
}

//! Finds `row_number() <= N` in a filter, so that a window keeps only the first rows of each partition.

use crate::expr::{Comparison, Expr, ExprKind, Function, Number, Value};
use crate::plan::{Plan, Window, WindowFunction};

/// A window, and any filter directly above it.
pub(in crate::exec) struct FilteredWindow<'p> {
    pub window: &'p Window,
    /// No later row of a partition passes the filter.
    pub first: Option<usize>,
    /// What those first rows must still be filtered by.
    pub rest: Option<Expr>,
}

impl<'p> FilteredWindow<'p> {
    pub fn of(plan: &'p Plan) -> Option<Self> {
        let (window, mut conjuncts) = match plan {
            Plan::Window(window) => (window, Vec::new()),
            Plan::Filter(filter) if let Plan::Window(window) = &filter.input => {
                (window, filter.condition.clone().into_conjuncts())
            }
            _ => return None,
        };
        let mut first: Option<usize> = None;
        conjuncts.retain(|conjunct| {
            let Some((last, passes_all)) = last_row_number(window, conjunct) else { return true };
            first = Some(first.map_or(last, |first| first.min(last)));
            !passes_all
        });
        Some(Self { window, first, rest: Expr::all(conjuncts) })
    }
}

/// The greatest row number that passes `condition`, if it bounds that, and whether all lower ones pass too.
fn last_row_number(window: &Window, condition: &Expr) -> Option<(usize, bool)> {
    use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual};
    let (&ExprKind::Call(Function::Compare(comparison), _), [left, right]) =
        (&condition.kind, condition.arguments())
    else {
        return None;
    };
    let is_row_number = |expr: &Expr| {
        let own = expr.as_attribute();
        own.is_some_and(|own| window.functions.contains(&(own, WindowFunction::RowNumber)))
    };
    let bound = match comparison {
        Less | LessOrEqual | Equal if is_row_number(left) => right,
        Greater | GreaterOrEqual | Equal if is_row_number(right) => left,
        _ => return None,
    };
    let &Value::Number(Number::Small { units, scale: 0 }) = bound.as_literal()? else {
        return None;
    };
    let last = units.saturating_sub(matches!(comparison, Less | Greater).into());
    Some((last.max(0).try_into().ok()?, comparison != Equal || last <= 1))
}

//! Spells a text as a typed column prints the same value, for comparisons that are made on printed values.

use std::collections::HashMap;
use std::sync::Arc;

use super::Query;
use super::output_types::stored_types_in;
use crate::expr::{DataType, Expr, ExprKind, Function, Value, read};
use crate::format::json;
use crate::format::typed::{StoredType, TimeUnit, push_widened_json, push_with_scale};
use crate::key::{Notation, parse_time, print};
use crate::plan::Plan;

/// How a column of the type `stored` prints the value that `text` spells in `notation`, if it spells one.
/// No digit is dropped.
pub(super) fn spell_as(text: &[u8], stored: &StoredType, notation: &Notation) -> Option<Vec<u8>> {
    use StoredType::*;
    let mut out = Vec::new();
    let value =
        |data_type| read::text_as(text, data_type, notation).ok().filter(|own| !own.is_null());
    match stored {
        Integer { .. } | Decimal { .. } => {
            let mut digits = Vec::new();
            value(DataType::Number)?.write(b'.', &mut digits);
            push_with_scale(&digits, stored.digits()?.1, &mut out);
        }
        Float { .. } => value(DataType::Float)?.write(b'.', &mut out),
        Boolean => value(DataType::Boolean)?.write(b'.', &mut out),
        Date => {
            let (day, _) = day_and_nanos(text, notation).filter(|time| time.1 == 0)?;
            print::write_time(day, None, &mut out);
        }
        Timestamp { zone, .. } => {
            let (day, nanos) = day_and_nanos(text, notation)?;
            print::write_time(day, None, &mut out);
            out.push(b' ');
            write_clock(nanos, &mut out);
            out.extend(zone.iter().flat_map(|_| print::UTC.bytes()));
        }
        Time(_) => {
            let time = day_and_nanos(&[b"1970-01-01 ", text].concat(), &Notation::default());
            write_clock(time.filter(|time| time.0 == 0)?.1, &mut out);
        }
        Uuid => out = text.to_ascii_lowercase(),
        List(_) | Map(..) | Struct(_) if json::is_value(text) => {
            push_widened_json(text.trim_ascii(), stored, &mut out)
        }
        _ => return None,
    }
    Some(out)
}

/// The day since 1970 of the time that `text` spells, and the nanoseconds since that day began.
fn day_and_nanos(text: &[u8], notation: &Notation) -> Option<(i64, i64)> {
    let nanos = parse_time(text, notation).ok()??.as_nanos();
    let day = i128::from(print::DAY) * 1000;
    Some((nanos.div_euclid(day) as i64, nanos.rem_euclid(day) as i64))
}

fn write_clock(nanos: i64, out: &mut Vec<u8>) {
    const SECOND: i64 = print::SECOND * 1000;
    print::write_clock(nanos / SECOND * print::SECOND, out);
    let fraction = format!(".{:09}", nanos % SECOND);
    out.extend_from_slice(fraction.trim_end_matches('0').trim_end_matches('.').as_bytes());
}

/// Whether expressions may read values of this type as text, which is in their order.
fn is_compared_as_text(stored: &StoredType) -> bool {
    use StoredType::{Time, Timestamp, Uuid};
    matches!(stored, Time(_) | Uuid | Timestamp { unit: TimeUnit::Nanosecond, .. })
}

impl Query {
    /// The same query, where a constant that is compared with such a column is spelled as that column's
    /// values are. `None` if all constants are.
    pub(super) fn with_stored_spellings(&self) -> Option<Self> {
        let scans = self.plan.scans().into_iter();
        let mut types = scans.filter_map(|scan| scan.input.stored_types()).flatten();
        let mut respeller = Respeller {
            stored_type: types.any(is_compared_as_text).then(|| stored_types_in(&self.plan))?,
            shared: HashMap::new(),
            has_changed: false,
        };
        let mut query = self.clone();
        respeller.plan(&mut query.plan);
        query.columns.iter_mut().for_each(|column| respeller.expr(column));
        respeller.has_changed.then_some(query)
    }
}

struct Respeller<F> {
    stored_type: F,
    /// The new form of each shared plan.
    shared: HashMap<*const Plan, Arc<Plan>>,
    has_changed: bool,
}

impl<F: FnMut(&Expr) -> StoredType> Respeller<F> {
    fn plan(&mut self, plan: &mut Plan) {
        if let Plan::Shared(shared) = plan {
            let key = Arc::as_ptr(&shared.input);
            if !self.shared.contains_key(&key) {
                let mut input = Plan::clone(&shared.input);
                self.plan(&mut input);
                self.shared.insert(key, input.into());
            }
            shared.input = Arc::clone(&self.shared[&key]);
        }
        plan.exprs_mut().into_iter().for_each(|expr| self.expr(expr));
        plan.inputs_mut().into_iter().for_each(|input| self.plan(input));
    }

    fn expr(&mut self, expr: &mut Expr) {
        let ExprKind::Call(function, arguments) = &mut expr.kind else { return };
        arguments.iter_mut().for_each(|argument| self.expr(argument));
        if !matches!(function, Function::Compare(_) | Function::NotDistinct | Function::In) {
            return;
        }
        let texts = arguments.iter().filter(|argument| argument.data_type == DataType::Text);
        let Some(stored) = texts.map(&mut self.stored_type).find(is_compared_as_text) else {
            return;
        };
        for argument in arguments {
            if let ExprKind::Literal(Value::Text(text)) = &mut argument.kind
                && let Some(spelled) = spell_as(text, &stored, &Notation::default())
            {
                self.has_changed |= *text != spelled;
                *text = spelled;
            }
        }
    }
}

//! Evaluates an expression for one row.

use super::functions::{self, Arguments};
use super::{Attribute, Expr, ExprKind, Function, Value, cast};
use crate::key::Notation;

impl Expr {
    /// Its value for the row whose attributes have the values that `value_of` gives, or why it has none.
    ///
    /// This is the plain definition of every operator. Jobs evaluate a batch at a time, to the same values.
    pub fn value(
        &self,
        value_of: &dyn Fn(Attribute) -> Value,
        notation: &Notation,
    ) -> Result<Value, String> {
        let (function, arguments) = match &self.kind {
            ExprKind::Attribute(attribute) => return Ok(value_of(*attribute)),
            ExprKind::Literal(value) => return Ok(value.clone()),
            ExprKind::Call(function, arguments) => (*function, arguments),
        };
        let value = |argument: &Self| argument.value(value_of, notation);
        let all = || arguments.iter().map(value).collect::<Result<Vec<_>, _>>();
        let or_null = |truth: Option<bool>| truth.map_or(Value::Null, Value::Boolean);
        Ok(match function {
            Function::And | Function::Or => {
                let (decisive, mut result) =
                    (function == Function::Or, Some(function == Function::And));
                for argument in arguments {
                    match value(argument)? {
                        Value::Boolean(truth) if truth == decisive => return Ok(truth.into()),
                        Value::Null => result = None,
                        _ => {}
                    }
                }
                or_null(result)
            }
            Function::Not => match value(&arguments[0])? {
                Value::Boolean(truth) => (!truth).into(),
                _ => Value::Null,
            },
            Function::Compare(comparison) => {
                let order = value(&arguments[0])?.compare(&value(&arguments[1])?);
                or_null(order.map(|order| comparison.holds(order)))
            }
            Function::NotDistinct => {
                let (a, b) = (value(&arguments[0])?, value(&arguments[1])?);
                a.compare(&b).map_or(a.is_null() && b.is_null(), |order| order.is_eq()).into()
            }
            Function::IsNull => value(&arguments[0])?.is_null().into(),
            Function::In => {
                let values = all()?;
                let is_found = values[1..]
                    .iter()
                    .any(|own| own.compare(&values[0]).is_some_and(|order| order.is_eq()));
                let is_unknown = values.len() > 1 && values.iter().any(Value::is_null);
                or_null((is_found || !is_unknown).then_some(is_found))
            }
            Function::Case => {
                let (branches, otherwise) = arguments.as_chunks();
                for [condition, result] in branches {
                    if value(condition)? == true.into() {
                        return value(result);
                    }
                }
                value(&otherwise[0])?
            }
            Function::Coalesce => {
                let mut values = arguments.iter().map(value);
                values.find(|value| !matches!(value, Ok(Value::Null))).unwrap_or(Ok(Value::Null))?
            }
            Function::Cast(to) => cast::cast(&value(&arguments[0])?, to, notation)?,
            Function::TryCast(to) => {
                cast::cast(&value(&arguments[0])?, to, notation).unwrap_or(Value::Null)
            }
            Function::Named(name) => {
                let (overload, values) = (functions::overload_for(name, arguments), all()?);
                if !overload.takes_nulls && values.iter().any(Value::is_null) {
                    return Ok(Value::Null);
                }
                (overload.body)(Arguments(&values))?
            }
        })
    }
}

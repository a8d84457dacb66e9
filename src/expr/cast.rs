//! `CAST` of one value.

use super::calendar::DAY;
use super::{DataType, Number, Value, read};
use crate::key::Notation;

/// Whether any value of the type `from` can be cast `to` another, and if so whether some cannot.
pub(super) fn can_fail(from: DataType, to: DataType) -> Option<bool> {
    use DataType::{Boolean, Date, Float, Null, Number, Text, Timestamp};
    match (from, to) {
        _ if from == to => Some(false),
        (_, Null | DataType::Cell) => None,
        (Null, _) | (_, Text) => Some(false),
        _ if from.is_text() => Some(true),
        (Float, Number) => Some(true),
        (Boolean | Number | Float, Boolean | Number | Float) => Some(false),
        (Date | Timestamp, Date | Timestamp) => Some(false),
        _ => None,
    }
}

/// `value` as another type. Text is read and written in `notation`.
pub(super) fn cast(value: &Value, to: DataType, notation: &Notation) -> Result<Value, String> {
    let not_one = || format!("{value} is not a {to}");
    Ok(match (value, to) {
        _ if value.is_null() || value.data_type() == to => value.clone(),
        (Value::Text(text), _) => read::text_as(text, to, notation)?,
        (_, DataType::Text) => {
            let mut text = Vec::new();
            value.write(notation.point(), &mut text);
            Value::Text(text)
        }
        (&Value::Boolean(truth), _) => cast(&i64::from(truth).into(), to, notation)?,
        (Value::Number(number), DataType::Boolean) => number.sign().is_ne().into(),
        (Value::Number(number), DataType::Float) => Value::Float(number.to_float()),
        (&Value::Float(float), DataType::Boolean) => (float != 0.0).into(),
        (&Value::Float(float), DataType::Number) => {
            Value::Number(Number::of_float(float).ok_or_else(not_one)?)
        }
        (&Value::Date(days), DataType::Timestamp) => Value::Timestamp(days.saturating_mul(DAY)),
        (&Value::Timestamp(micros), DataType::Date) => Value::Date(micros.div_euclid(DAY)),
        _ => return Err(not_one()),
    })
}

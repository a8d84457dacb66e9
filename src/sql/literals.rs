//! Constants, parameters, casts and intervals.

use sqlparser::ast::{self, ExactNumberInfo, Spanned};

use super::binder::Binder;
use super::errors;
use super::expressions::{integer, operator};
use crate::Result;
use crate::expr::{DataType, Expr, Function, Value, read};
use crate::key::Notation;

/// The decimal places of a bare `DECIMAL`, as in DuckDB.
const DEFAULT_SCALE: i64 = 3;

const INTEGER_TYPES: [&str; 20] = [
    "tinyint",
    "smallint",
    "int",
    "integer",
    "bigint",
    "hugeint",
    "utinyint",
    "usmallint",
    "uinteger",
    "ubigint",
    "uhugeint",
    "int1",
    "int2",
    "int4",
    "int8",
    "int16",
    "int32",
    "int64",
    "long",
    "signed",
];

/// The type that SQL's `name` means, and the decimal places that it rounds to.
fn sql_type(name: &ast::DataType) -> Option<(DataType, Option<i64>)> {
    use ast::DataType::{Array, Dec, Decimal, Numeric};
    if let Decimal(digits) | Numeric(digits) | Dec(digits) = name {
        let scale = match *digits {
            ExactNumberInfo::None => DEFAULT_SCALE,
            ExactNumberInfo::Precision(_) => 0,
            ExactNumberInfo::PrecisionAndScale(_, scale) => scale,
        };
        return Some((DataType::Number, Some(scale)));
    }
    let data_type = match name.to_string().to_lowercase().split(['(', ' ']).next()? {
        _ if matches!(name, Array(_)) => return None,
        word if INTEGER_TYPES.contains(&word) => return Some((DataType::Number, Some(0))),
        "double" | "float" | "float4" | "float8" | "real" => DataType::Float,
        "varchar" | "char" | "character" | "text" | "string" | "nvarchar" | "bpchar" => {
            DataType::Text
        }
        "boolean" | "bool" => DataType::Boolean,
        "date" => DataType::Date,
        "timestamp" | "datetime" | "timestamptz" => DataType::Timestamp,
        "interval" => DataType::Interval,
        _ => return None,
    };
    Some((data_type, None))
}

impl Binder<'_, '_> {
    pub(super) fn literal(&self, literal: &ast::ValueWithSpan) -> Result<Expr> {
        let value = match &literal.value {
            ast::Value::Null => Value::Null,
            ast::Value::Boolean(truth) => (*truth).into(),
            ast::Value::Number(digits, _) => {
                let data_type = if digits.contains(['e', 'E']) { DataType::Float } else { DataType::Number };
                let number = read::text_as(digits.replace('_', "").as_bytes(), data_type, &Notation::default());
                number.map_err(|problem| self.error(literal.span, problem))?
            }
            ast::Value::SingleQuotedString(text) | ast::Value::EscapedStringLiteral(text) | ast::Value::NationalStringLiteral(text) => text.as_str().into(),
            ast::Value::DollarQuotedString(text) => text.value.as_str().into(),
            ast::Value::Placeholder(name) if name.starts_with('$') => self.parameter(&name[1..], literal)?,
            ast::Value::Placeholder(name) => return Err(self.error(literal.span, format!("the parameter {name} is not supported; write $NAME, and give --param NAME=VALUE"))),
            other => return Err(self.unsupported(literal.span, format!("the constant {other}"))),
        };
        Ok(value.into())
    }

    fn parameter(&self, name: &str, place: &ast::ValueWithSpan) -> Result<Value> {
        let params = || self.tables.iter().flat_map(|tables| &tables.catalog.params);
        let found = params()
            .find(|param| param.0 == name)
            .or_else(|| params().find(|param| param.0.eq_ignore_ascii_case(name)));
        found.map(|param| param.1.clone()).ok_or_else(|| {
            let nearest = errors::nearest(name, params().map(|param| param.0.as_str()));
            let advice = nearest.map_or(format!("give --param {name}=VALUE"), |nearest| {
                format!("did you mean ${nearest}?")
            });
            self.error(place.span, format!("${name} has no value; {advice}"))
        })
    }

    pub(super) fn cast(
        &mut self,
        value: Expr,
        name: &ast::DataType,
        is_try: bool,
        place: &ast::Expr,
    ) -> Result<Expr> {
        let Some((mut data_type, scale)) = sql_type(name) else {
            let types =
                "BOOLEAN, INTEGER, DECIMAL(P, S), DOUBLE, VARCHAR, DATE, TIMESTAMP and INTERVAL";
            return Err(self.error(
                place.span(),
                format!("the type {name} is not supported; the types are {types}"),
            ));
        };
        let is_months = || matches!(value.clone().cast(DataType::Months), Ok(months) if months.as_literal().is_some_and(|own| !own.is_null() && *own != Value::Months(0)));
        if data_type == DataType::Interval && (value.data_type == DataType::Months || is_months()) {
            data_type = DataType::Months;
        }
        let is_written_out = value.as_literal().is_some()
            && matches!(place, ast::Expr::TypedString(_) | ast::Expr::Interval(_));
        let cast = self.call(
            if is_try { Function::TryCast(data_type) } else { Function::Cast(data_type) },
            vec![value],
            place,
        )?;
        if is_written_out {
            self.value_of(&cast, place, "it")?;
        }
        match scale {
            Some(scale) => self.call(Function::Named("rescale"), vec![cast, integer(scale)], place),
            None => Ok(cast),
        }
    }

    /// `INTERVAL 3 DAY`, or `INTERVAL '3 days'`. A precision, as in `DAY (3)`, limits nothing here.
    pub(super) fn interval(&mut self, interval: &ast::Interval, place: &ast::Expr) -> Result<Expr> {
        self.refuse(
            place,
            &[(interval.last_field.is_some(), "an interval from one unit TO another")],
        )?;
        let value = self.expr(&interval.value)?;
        let Some(unit) = &interval.leading_field else {
            return self.cast(
                value,
                &ast::DataType::Interval { fields: None, precision: None },
                false,
                place,
            );
        };
        let name = format!("to_{}s", unit.to_string().to_lowercase().trim_end_matches('s'));
        let function = Function::named(&name).ok_or_else(|| {
            self.unsupported(place.span(), format!("an interval of the unit {unit}"))
        })?;
        let mut count = self.call(Function::Cast(DataType::Number), vec![value], place)?;
        if !name.ends_with("seconds") {
            count = operator("trunc", [count]);
        }
        let interval = self.call(function, vec![count], place)?;
        if interval.attributes().is_empty() {
            self.value_of(&interval, place, "it")?;
        }
        Ok(interval)
    }
}

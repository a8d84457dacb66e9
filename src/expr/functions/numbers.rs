//! Arithmetic, rounding and the functions of mathematics.

use super::{Arguments, Computed, Overload, Prepared, define, with_constant_options};
use crate::batch::subset;
use crate::expr::DataType::{Boolean, Float, Number};
use crate::expr::arithmetic::Rounding::{self, Ceiling, Floor, HalfAwayFromZero, TowardZero};
use crate::expr::kernels::numbers::{add, floats, multiply};
use crate::expr::kernels::{BinaryKernel, Kernel};
use crate::expr::{self, Expr, Value, Vector};

pub const OVERLOADS: &[Overload] = &[
    define("+", &[Number, Number], Number, |a| Ok(Value::Number(a.number(0).plus(a.number(1)))))
        .prepared(|_| binary(add::<false>)),
    define("-", &[Number, Number], Number, |a| Ok(Value::Number(a.number(0).minus(a.number(1)))))
        .prepared(|_| binary(add::<true>)),
    define("*", &[Number, Number], Number, |a| a.number(0).times(a.number(1)).map(Value::Number))
        .prepared(|_| binary(multiply)),
    define("//", &[Number, Number], Number, |a| {
        a.number(0).quotient(a.number(1)).map(Value::Number).ok_or_else(|| by_zero(a, "//"))
    })
    .fallible_if(may_divide_by_zero),
    define("%", &[Number, Number], Number, |a| {
        a.number(0).remainder(a.number(1)).map(Value::Number).ok_or_else(|| by_zero(a, "%"))
    })
    .fallible_if(may_divide_by_zero),
    define("negate", &[Number], Number, |a| Ok(Value::Number(a.number(0).negated()))),
    define("abs", &[Number], Number, |a| match a.number(0) {
        number if number.sign().is_lt() => Ok(Value::Number(number.negated())),
        _ => Ok(a[0].clone()),
    }),
    define("sign", &[Number], Number, |a| Ok((a.number(0).sign() as i64).into())),
    define("round", &[Number, Number], Number, |a| round(a, HalfAwayFromZero)).optional(1),
    define("trunc", &[Number, Number], Number, |a| round(a, TowardZero)).optional(1),
    define("floor", &[Number], Number, |a| round(a, Floor)),
    define("ceil", &[Number], Number, |a| round(a, Ceiling)),
    define("trim_scale", &[Number], Number, |a| Ok(Value::Number(a.number(0).trimmed()))),
    define("rescale", &[Number, Number], Number, |a| {
        a.number(0).rescale(a.integer(1)).map(Value::Number)
    })
    .prepared(rescale_kernel),
    // Floats.
    define("+", &[Float, Float], Float, |a| float(a.float(0) + a.float(1)))
        .prepared(|_| binary(|a, b, _| floats(a, b, |a, b| a + b))),
    define("-", &[Float, Float], Float, |a| float(a.float(0) - a.float(1)))
        .prepared(|_| binary(|a, b, _| floats(a, b, |a, b| a - b))),
    define("*", &[Float, Float], Float, |a| float(a.float(0) * a.float(1)))
        .prepared(|_| binary(|a, b, _| floats(a, b, |a, b| a * b))),
    define("/", &[Float, Float], Float, |a| float(a.float(0) / a.float(1)))
        .prepared(|_| binary(|a, b, _| floats(a, b, |a, b| a / b))),
    define("//", &[Float, Float], Float, |a| match a.float(1) {
        0.0 => Err(by_zero(a, "//")),
        divisor => float(a.float(0) / divisor),
    })
    .fallible_if(may_divide_by_zero),
    define("%", &[Float, Float], Float, |a| float(a.float(0) % a.float(1))),
    define("negate", &[Float], Float, |a| float(-a.float(0))),
    define("abs", &[Float], Float, |a| float(a.float(0).abs())),
    define("sign", &[Float], Number, |a| {
        Ok(a.float(0).partial_cmp(&0.0).map_or(0, |sign| sign as i64).into())
    }),
    define("round", &[Float, Number], Float, |a| round_float(a, f64::round)).optional(1),
    define("trunc", &[Float, Number], Float, |a| round_float(a, f64::trunc)).optional(1),
    define("floor", &[Float], Float, |a| float(a.float(0).floor())),
    define("ceil", &[Float], Float, |a| float(a.float(0).ceil())),
    define("isnan", &[Float], Boolean, |a| Ok(a.float(0).is_nan().into())),
    define("isinf", &[Float], Boolean, |a| Ok(a.float(0).is_infinite().into())),
    define("isfinite", &[Float], Boolean, |a| Ok(a.float(0).is_finite().into())),
    define("sqrt", &[Float], Float, |a| float(a.float(0).sqrt())),
    define("cbrt", &[Float], Float, |a| float(a.float(0).cbrt())),
    define("pow", &[Float, Float], Float, |a| float(a.float(0).powf(a.float(1)))),
    define("exp", &[Float], Float, |a| float(a.float(0).exp())),
    define("ln", &[Float], Float, |a| float(a.float(0).ln())),
    define("log", &[Float], Float, |a| float(a.float(0).log10())),
    define("log", &[Float, Float], Float, |a| float(a.float(1).log10() / a.float(0).log10())),
    define("log2", &[Float], Float, |a| float(a.float(0).log2())),
    define("log10", &[Float], Float, |a| float(a.float(0).log10())),
    define("pi", &[], Float, |_| float(std::f64::consts::PI)),
    define("degrees", &[Float], Float, |a| float(a.float(0).to_degrees())),
    define("radians", &[Float], Float, |a| float(a.float(0).to_radians())),
    define("sin", &[Float], Float, |a| float(a.float(0).sin())),
    define("cos", &[Float], Float, |a| float(a.float(0).cos())),
    define("tan", &[Float], Float, |a| float(a.float(0).tan())),
    define("asin", &[Float], Float, |a| float(a.float(0).asin())),
    define("acos", &[Float], Float, |a| float(a.float(0).acos())),
    define("atan", &[Float], Float, |a| float(a.float(0).atan())),
    define("atan2", &[Float, Float], Float, |a| float(a.float(0).atan2(a.float(1)))),
];

pub fn binary(kernel: BinaryKernel) -> Prepared {
    Ok(Some(Kernel::Binary(kernel)))
}

fn float(value: f64) -> Computed {
    Ok(Value::Float(value))
}

pub fn by_zero(a: Arguments<'_>, operator: &str) -> String {
    format!(
        "{} {operator} {} divides by zero; write nullif(DIVISOR, 0) to get null there",
        a[0], a[1]
    )
}

pub fn may_divide_by_zero(arguments: &[Expr]) -> bool {
    match arguments[1].as_literal() {
        Some(Value::Number(divisor)) => divisor.sign().is_eq(),
        Some(&Value::Float(divisor)) => divisor == 0.0,
        constant => constant.is_none(),
    }
}

fn round(a: Arguments<'_>, rounding: Rounding) -> Computed {
    a.number(0).round(a.integer_or(1, 0), rounding).map(Value::Number)
}

fn round_float(a: Arguments<'_>, to_integer: fn(f64) -> f64) -> Computed {
    let (value, places) = (a.float(0), a.integer_or(1, 0));
    let factor = 10_f64.powf(places.unsigned_abs() as f64);
    float(
        match if places < 0 {
            to_integer(value / factor) * factor
        } else {
            to_integer(value * factor) / factor
        } {
            rounded if rounded.is_finite() => rounded,
            _ if places < 0 && value.is_finite() => 0.0,
            _ => value,
        },
    )
}

/// Pads numbers that have no more places than they should, as most in a column of that type do.
fn rescale_kernel(arguments: &[Expr]) -> Prepared {
    with_constant_options(arguments, |a| {
        let Ok(scale @ ..=expr::Number::MOST_SCALE) = a.integer(1).try_into() else {
            return Ok(None);
        };
        let zero =
            Vector::constant(&Value::Number(expr::Number::Small { units: 0, scale }), Number);
        Ok(Some(Kernel::unary(move |numbers, rows| {
            let scales = &numbers.as_numbers()?.scales;
            (subset(|at| scales[at] > scale) & rows == 0)
                .then(|| add::<false>(numbers, &zero, rows))?
        })))
    })
}

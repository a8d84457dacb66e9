//! Arithmetic, rounding and the functions of mathematics.

use super::{Arguments, Computed, Overload, Prepared, define, with_constant_options};
use crate::batch::{Subset, subset};
use crate::expr::DataType::{Boolean, Float, Number};
use crate::expr::arithmetic::Rounding::{self, Ceiling, Floor, HalfAwayFromZero, TowardZero};
use crate::expr::kernels::numbers::{add, each_float, each_number, floats, multiply};
use crate::expr::kernels::{BinaryKernel, Kernel};
use crate::expr::value::float_rank;
use crate::expr::{self, Expr, Value, Values, Vector};

/// An integer that sorts as a float does, and is quicker to make a key of.
pub const FLOAT_RANK: &str = "float_rank";

/// Defines a function of one float, and its kernel.
macro_rules! of_float {
    ($name:literal, $operation:expr) => {
        define($name, &[Float], Float, |a| float($operation(a.float(0)))).prepared(|_| {
            Ok(Some(Kernel::unary(|floats, rows| each_float(floats, rows, $operation))))
        })
    };
}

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
    .fallible_if(may_divide_by_zero)
    .prepared(|_| binary(|a, b, rows| each_pair(a, b, rows, expr::Number::quotient))),
    define("%", &[Number, Number], Number, |a| {
        a.number(0).remainder(a.number(1)).map(Value::Number).ok_or_else(|| by_zero(a, "%"))
    })
    .fallible_if(may_divide_by_zero)
    .prepared(|_| binary(|a, b, rows| each_pair(a, b, rows, expr::Number::remainder))),
    define("negate", &[Number], Number, |a| Ok(Value::Number(a.number(0).negated()))),
    define("abs", &[Number], Number, |a| match a.number(0) {
        number if number.sign().is_lt() => Ok(Value::Number(number.negated())),
        _ => Ok(a[0].clone()),
    }),
    define("sign", &[Number], Number, |a| Ok((a.number(0).sign() as i64).into())),
    define("round", &[Number, Number], Number, |a| round(a, HalfAwayFromZero))
        .optional(1)
        .prepared(|arguments| round_kernel(arguments, HalfAwayFromZero)),
    define("trunc", &[Number, Number], Number, |a| round(a, TowardZero))
        .optional(1)
        .prepared(|arguments| round_kernel(arguments, TowardZero)),
    define("floor", &[Number], Number, |a| round(a, Floor))
        .prepared(|arguments| round_kernel(arguments, Floor)),
    define("ceil", &[Number], Number, |a| round(a, Ceiling))
        .prepared(|arguments| round_kernel(arguments, Ceiling)),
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
    of_float!("negate", std::ops::Neg::neg),
    of_float!("abs", f64::abs),
    define("sign", &[Float], Number, |a| {
        Ok(a.float(0).partial_cmp(&0.0).map_or(0, |sign| sign as i64).into())
    }),
    define("round", &[Float, Number], Float, |a| float(float_rounder(a, f64::round)(a.float(0))))
        .optional(1)
        .prepared(|arguments| round_float_kernel(arguments, f64::round)),
    define("trunc", &[Float, Number], Float, |a| float(float_rounder(a, f64::trunc)(a.float(0))))
        .optional(1)
        .prepared(|arguments| round_float_kernel(arguments, f64::trunc)),
    of_float!("floor", f64::floor),
    of_float!("ceil", f64::ceil),
    define(FLOAT_RANK, &[Float], Number, |a| Ok(float_rank(a.float(0)).into())).prepared(|_| {
        Ok(Some(Kernel::unary(|vector, rows| {
            let Values::Floats(floats) = &vector.values else { return None };
            each_number(rows, |at| Some(float_rank(floats[at]).into()))
        })))
    }),
    define("isnan", &[Float], Boolean, |a| Ok(a.float(0).is_nan().into())),
    define("isinf", &[Float], Boolean, |a| Ok(a.float(0).is_infinite().into())),
    define("isfinite", &[Float], Boolean, |a| Ok(a.float(0).is_finite().into())),
    of_float!("sqrt", f64::sqrt),
    of_float!("cbrt", f64::cbrt),
    define("pow", &[Float, Float], Float, |a| float(a.float(0).powf(a.float(1)))),
    of_float!("exp", f64::exp),
    of_float!("ln", f64::ln),
    of_float!("log", f64::log10),
    define("log", &[Float, Float], Float, |a| float(a.float(1).log10() / a.float(0).log10())),
    of_float!("log2", f64::log2),
    of_float!("log10", f64::log10),
    define("pi", &[], Float, |_| float(std::f64::consts::PI)),
    of_float!("degrees", f64::to_degrees),
    of_float!("radians", f64::to_radians),
    of_float!("sin", f64::sin),
    of_float!("cos", f64::cos),
    of_float!("tan", f64::tan),
    of_float!("asin", f64::asin),
    of_float!("acos", f64::acos),
    of_float!("atan", f64::atan),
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

fn round_kernel(arguments: &[Expr], rounding: Rounding) -> Prepared {
    with_constant_options(arguments, |a| {
        let places = a.integer_or(1, 0);
        Ok(Some(Kernel::unary(move |vector, rows| {
            let numbers = vector.as_numbers()?;
            each_number(rows, |at| numbers.get(at).round(places, rounding).ok())
        })))
    })
}

/// What rounds a float to the places in the second argument.
fn float_rounder(a: Arguments<'_>, to_integer: fn(f64) -> f64) -> impl Fn(f64) -> f64 + use<> {
    let places = a.integer_or(1, 0);
    let factor = 10_f64.powf(places.unsigned_abs() as f64);
    move |value| match if places < 0 {
        to_integer(value / factor) * factor
    } else {
        to_integer(value * factor) / factor
    } {
        rounded if rounded.is_finite() => rounded,
        _ if places < 0 && value.is_finite() => 0.0,
        _ => value,
    }
}

fn round_float_kernel(arguments: &[Expr], to_integer: fn(f64) -> f64) -> Prepared {
    with_constant_options(arguments, |a| {
        let round = float_rounder(a, to_integer);
        Ok(Some(Kernel::unary(move |floats, rows| each_float(floats, rows, &round))))
    })
}

/// `operation` on the `rows` of two vectors of numbers, if it has a result for each.
#[inline(always)]
fn each_pair(
    a: &Vector<'_>,
    b: &Vector<'_>,
    rows: Subset,
    operation: impl Fn(&expr::Number, &expr::Number) -> Option<expr::Number>,
) -> Option<Values<'static>> {
    let (a, b) = (a.as_numbers()?, b.as_numbers()?);
    each_number(rows, |at| operation(&a.get(at), &b.get(at)))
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

//! Exact arithmetic on one number at a time.

use std::cmp::Ordering;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, Signed, ToPrimitive, Zero};

use super::Number;
use crate::key::float::{nearest_float, shortest_decimal};
pub(super) use crate::key::print::TENS;

/// The most digits of a product or a rescaled number. Printing more would take time that grows with
/// their square.
const MOST_DIGITS: u64 = 100_000;

/// What becomes of the digits that a number loses.
#[derive(Clone, Copy)]
pub(super) enum Rounding {
    HalfAwayFromZero,
    TowardZero,
    Floor,
    Ceiling,
}

impl Rounding {
    /// `dividend` over a positive `divisor`.
    fn divide<T: Signed + Clone + Ord>(self, dividend: T, divisor: T) -> T {
        let rest = dividend.clone() % divisor.clone();
        let goes_away = match self {
            Self::HalfAwayFromZero => rest.abs() + rest.abs() >= divisor,
            Self::TowardZero => false,
            Self::Floor => rest.is_negative(),
            Self::Ceiling => rest.is_positive(),
        };
        dividend / divisor + if goes_away { rest.signum() } else { T::zero() }
    }
}

/// The units of two numbers at the larger of their scales, and that scale.
enum AlignedUnits {
    Small(i128, i128, u8),
    Wide(BigInt, BigInt, i64),
}

/// Evaluates `$body` with the aligned units of two numbers, of either size, as `$a` and `$b`.
macro_rules! with_aligned {
    ($left:expr, $right:expr, |$a:ident, $b:ident, $scale:pat_param| $body:expr) => {
        match $left.align($right) {
            AlignedUnits::Small($a, $b, $scale) => $body,
            AlignedUnits::Wide($a, $b, $scale) => $body,
        }
    };
}

fn power_of_ten(exponent: i64) -> BigInt {
    BigInt::from(10).pow(exponent as u32)
}

fn check_digits(digits: u64) -> Result<(), String> {
    if digits > MOST_DIGITS {
        return Err(format!(
            "the result would pass the limit of exact numbers, {MOST_DIGITS} digits; cast to DOUBLE \
             to compute it approximately"
        ));
    }
    Ok(())
}

impl Number {
    /// `units / 10^scale`.
    #[inline]
    pub(super) fn scaled(units: impl ToPrimitive + Into<BigInt>, scale: impl Into<i64>) -> Self {
        match (units.to_i64(), scale.into()) {
            (Some(units), scale) if (0..=Self::MOST_SCALE.into()).contains(&scale) => {
                Self::Small { units, scale: scale as u8 }
            }
            (_, scale) => BigDecimal::new(units.into(), scale).into(),
        }
    }

    /// Its decimal places.
    pub(super) fn scale(&self) -> i64 {
        match self {
            &Self::Small { scale, .. } => scale.into(),
            Self::Wide(wide) => wide.fractional_digit_count(),
        }
    }

    fn wide_units(&self) -> BigInt {
        self.to_wide().into_bigint_and_scale().0
    }

    /// About how many digits its units have, without counting them.
    fn digits(&self) -> u64 {
        self.wide_units().bits() * 30_103 / 100_000
    }

    #[inline]
    fn align(&self, other: &Self) -> AlignedUnits {
        if let (&Self::Small { units: a, scale: own }, &Self::Small { units: b, scale: others }) =
            (self, other)
        {
            let scale = own.max(others);
            let widen =
                |units, from| i128::from(units) * i128::from(TENS[usize::from(scale - from)]);
            return AlignedUnits::Small(widen(a, own), widen(b, others), scale);
        }
        let scale = self.scale().max(other.scale());
        let widen = |number: &Self| number.wide_units() * power_of_ten(scale - number.scale());
        AlignedUnits::Wide(widen(self), widen(other), scale)
    }

    /// How it compares with `other` by value.
    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        with_aligned!(self, other, |a, b, _| a.cmp(&b))
    }

    /// How it compares with zero.
    pub(super) fn sign(&self) -> Ordering {
        self.compare(&0.into())
    }

    pub(super) fn plus(&self, other: &Self) -> Self {
        with_aligned!(self, other, |a, b, scale| Self::scaled(a + b, scale))
    }

    pub(super) fn minus(&self, other: &Self) -> Self {
        with_aligned!(self, other, |a, b, scale| Self::scaled(a - b, scale))
    }

    pub(super) fn negated(&self) -> Self {
        Self::from(0).minus(self)
    }

    /// The product, which has the decimal places of both.
    pub(crate) fn times(&self, other: &Self) -> Result<Self, String> {
        let scale = self.scale() + other.scale();
        if let (&Self::Small { units: a, .. }, &Self::Small { units: b, .. }) = (self, other) {
            return Ok(Self::scaled(i128::from(a) * i128::from(b), scale));
        }
        check_digits((self.digits() + other.digits()).max(scale as u64))?;
        Ok(Self::scaled(self.wide_units() * other.wide_units(), scale))
    }

    /// The quotient without its fraction, unless `divisor` is zero.
    pub(super) fn quotient(&self, divisor: &Self) -> Option<Self> {
        with_aligned!(self, divisor, |a, b, _| (!b.is_zero()).then(|| Self::scaled(a / b, 0)))
    }

    /// The remainder, which has this number's sign, unless `divisor` is zero.
    pub(super) fn remainder(&self, divisor: &Self) -> Option<Self> {
        with_aligned!(self, divisor, |a, b, scale| (!b.is_zero())
            .then(|| Self::scaled(a % b, scale)))
    }

    /// The number with at most `places` decimal places. Negative places round to tens, hundreds and so on.
    #[inline]
    pub(super) fn round(&self, places: i64, rounding: Rounding) -> Result<Self, String> {
        let dropped = self.scale().saturating_sub(places);
        if dropped <= 0 {
            return Ok(self.clone());
        }
        if let (&Self::Small { units, .. }, Some(&divisor)) = (self, TENS.get(dropped as usize)) {
            return Ok(Self::scaled(rounding.divide(units, divisor), places));
        }
        check_digits(places.unsigned_abs())?;
        Ok(Self::scaled(rounding.divide(self.wide_units(), power_of_ten(dropped)), places))
    }

    /// The number with exactly `places` decimal places.
    pub(super) fn rescale(&self, places: i64) -> Result<Self, String> {
        check_digits(places.unsigned_abs())?;
        let rounded = self.round(places, Rounding::HalfAwayFromZero)?;
        Ok(rounded.plus(&Self::scaled(0, places.max(0))))
    }

    /// The nearest integer that fits 64 bits.
    #[inline]
    pub(super) fn to_integer(&self) -> i64 {
        if let &Self::Small { units, scale: 0 } = self {
            return units;
        }
        match self.round(0, Rounding::HalfAwayFromZero) {
            Ok(Self::Small { units, .. }) => units,
            _ if self.sign().is_lt() => i64::MIN,
            _ => i64::MAX,
        }
    }

    /// The nearest float.
    #[inline]
    pub fn to_float(&self) -> f64 {
        match *self {
            Self::Small { units, scale } => nearest_float(units, scale),
            _ => format!("{}e-{}", self.wide_units(), self.scale()).parse().expect("it is a float"),
        }
    }

    /// The number with the fewest digits that read back as `value`, if that is finite.
    pub(super) fn of_float(value: f64) -> Option<Self> {
        if let Some((units, scale)) = shortest_decimal(value) {
            return Some(Self::scaled(units, scale));
        }
        value.is_finite().then(|| format!("{value:e}").parse::<BigDecimal>().ok())?.map(Self::from)
    }
}

//! How many digits exact numbers have, and the type that holds them.

use crate::expr::{Expr, Number, Value};
use crate::format::typed::StoredType;

/// The precisions of decimals of 64, 128 and 256 bits.
pub(super) const PRECISIONS: [u32; 3] = [18, 38, 76];

/// A type is chosen for numbers that could overflow it only if it leaves this many digits before the point.
const LEAST_WHOLE: u32 = 8;

/// The digits that a sum may have beyond those of its terms.
const SUM_DIGITS: u32 = 12;

/// The decimal places that a mean has beyond those of its terms.
const MEAN_PLACES: u32 = 6;

/// The most digits of an expression's values.
#[derive(Clone, Copy, Default)]
pub(super) struct Digits {
    /// Before the point, and after it.
    whole: u32,
    scale: u32,
    /// The precision of its widest operand, unless all fit 64 bits.
    operand_precision: u32,
    /// Whether nothing has told the scale, which is then only assumed.
    is_open: bool,
    /// Whether it is a quotient, which is written as a float.
    pub is_quotient: bool,
}

impl Digits {
    /// Those of a count, a length or a part of a date.
    pub const COUNT: Self = Self::new(18, 0);

    /// Those of a number that is read from any text.
    pub const UNKNOWN: Self = Self { is_open: true, ..Self::new(20, 18) };

    pub const fn new(whole: u32, scale: u32) -> Self {
        Self { whole, scale, operand_precision: 0, is_open: false, is_quotient: false }
    }

    /// Those of an integer or a decimal.
    pub fn of_stored(stored: &StoredType) -> Option<Self> {
        let (whole, scale) = stored.digits().map(|(whole, scale)| (whole.into(), scale.into()))?;
        let is_narrow = whole + scale <= PRECISIONS[0]
            || matches!(stored, StoredType::Integer { is_signed: true, .. });
        Some(Self {
            operand_precision: if is_narrow { 0 } else { whole + scale },
            ..Self::new(whole, scale)
        })
    }

    pub fn of_constant(number: &Number) -> Self {
        let wide = number.to_wide();
        let (digits, scale) = (wide.digits() as u32, wide.fractional_digit_count() as u32);
        let is_wide = matches!(number, Number::Wide(_));
        Self {
            operand_precision: if is_wide { digits } else { 0 },
            ..Self::new(digits.saturating_sub(scale), scale)
        }
    }

    /// Those of a value that may be either.
    pub fn or(self, other: Self) -> Self {
        Self {
            whole: self.whole.max(other.whole),
            scale: self.scale.max(other.scale),
            operand_precision: self.operand_precision.max(other.operand_precision),
            is_open: self.is_open || other.is_open,
            is_quotient: self.is_quotient || other.is_quotient,
        }
    }

    pub fn sum(self) -> Self {
        Self { whole: self.whole.saturating_add(SUM_DIGITS), ..self }
    }

    pub fn mean(self) -> Self {
        Self { scale: self.scale.saturating_add(MEAN_PLACES), is_quotient: true, ..self }
    }

    /// Those of the function `name` of numbers with these `digits`, which its `arguments` have.
    pub fn of_call(name: &str, digits: &[Self], arguments: &[Expr]) -> Self {
        let places = match arguments.get(1).map(Expr::as_literal) {
            Some(Some(&Value::Number(Number::Small { units, scale: 0 }))) => {
                Some(units.clamp(0, u32::MAX.into()) as u32)
            }
            Some(_) => None,
            None => Some(0),
        };
        let with = |own: Self, whole: u32, scale: u32| Self { whole, scale, ..own };
        let rounded = |own: Self, scale| Self {
            is_open: false,
            is_quotient: false,
            ..with(own, own.whole.saturating_add(1), scale)
        };
        match (name, digits, places) {
            ("+" | "-", &[a, b], _) => Self { whole: a.or(b).whole.saturating_add(1), ..a.or(b) },
            ("*", &[a, b], _) => {
                with(a.or(b), a.whole.saturating_add(b.whole), a.scale.saturating_add(b.scale))
            }
            ("//", &[a, b], _) => rounded(with(a.or(b), a.whole.saturating_add(b.scale), 0), 0),
            ("%", &[a, b], _) => a.or(b),
            ("round" | "trunc" | "floor" | "ceil", &[own, ..], Some(places)) => {
                rounded(own, if own.is_open { places } else { own.scale.min(places) })
            }
            ("rescale", &[own, _], Some(places)) => rounded(own, places),
            ("rescale", ..) => Self::UNKNOWN,
            ("negate" | "abs" | "trim_scale" | "round" | "trunc", &[own, ..], _) => own,
            _ => Self::COUNT,
        }
    }

    /// The type to write them as. Sums and products seldom need all their digits, so it is first the usual type of
    /// their operands, and a wider one for each of the `overflows` that the job has met.
    pub fn stored(self, overflows: usize) -> StoredType {
        let Self { whole, scale, operand_precision, is_open, is_quotient } = self;
        let holds = |precision: u32| whole.saturating_add(scale) <= precision;
        // Only an integer is tried in 64 bits.
        let is_tried = |precision: u32| {
            operand_precision <= precision
                && scale.saturating_add(LEAST_WHOLE) <= precision
                && (scale == 0 || precision > PRECISIONS[0])
        };
        let mut tried = PRECISIONS.into_iter().filter(|&own| holds(own) || is_tried(own));
        match tried.nth(overflows) {
            _ if is_quotient => StoredType::Float { bits: 64 },
            _ if is_open && overflows > 0 => StoredType::Text,
            Some(precision) if scale == 0 && precision == PRECISIONS[0] => {
                StoredType::Integer { bits: 64, is_signed: true }
            }
            Some(precision) => {
                StoredType::Decimal { precision: precision as u8, scale: scale as u8 }
            }
            None => StoredType::Text,
        }
    }
}

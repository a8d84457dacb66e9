//! Exact integers and decimals.

use std::hash::{Hash, Hasher};

use bigdecimal::{BigDecimal, ToPrimitive};

use crate::key::{Decimal, Notation, print};

/// An exact integer or decimal. It remembers its decimal places, so `1.50` prints as that.
///
/// Two are equal only if they also print alike. Expressions compare them by value.
#[derive(Clone, Debug)]
pub enum Number {
    /// `units / 10^scale`, with a scale of at most [`MOST_SCALE`](Self::MOST_SCALE).
    Small {
        /// The digits.
        units: i64,
        /// The decimal places.
        scale: u8,
    },
    /// One that is not small. Its scale is not negative.
    Wide(Box<BigDecimal>),
}

impl Number {
    /// The most decimal places of a small number. Ten to this power fits 64 bits.
    pub const MOST_SCALE: u8 = 18;

    /// Its value in any size.
    pub fn to_wide(&self) -> BigDecimal {
        match self {
            &Self::Small { units, scale } => BigDecimal::new(units.into(), scale.into()),
            Self::Wide(wide) => BigDecimal::clone(wide),
        }
    }

    /// The number that a sum is, unless that is infinite.
    #[inline]
    pub(crate) fn of_sum(sum: &Decimal) -> Option<Self> {
        if let Some((units, scale @ ..=Self::MOST_SCALE)) = sum.as_small()
            && let Ok(units) = units.try_into()
        {
            return Some(Self::Small { units, scale });
        }
        let mut text = Vec::new();
        sum.write(&Notation::default(), &mut text);
        BigDecimal::parse_bytes(&text, 10).map(Self::from)
    }

    /// The mean of `count` terms, without needless zeros, if it is a small number.
    #[inline]
    pub(crate) fn of_small_mean(sum: &Decimal, count: u64) -> Option<Self> {
        let (units, scale) = sum.small_mean(count)?;
        let (units, scale) = without_trailing_zeros(units.try_into().ok()?, scale);
        (scale <= Self::MOST_SCALE.into()).then_some(Self::Small { units, scale: scale as u8 })
    }

    /// The same number, without any zeros at the end of its decimal places.
    pub(crate) fn trimmed(&self) -> Self {
        match *self {
            Self::Small { units, scale } => {
                let (units, scale) = without_trailing_zeros(units, scale.into());
                Self::Small { units, scale: scale as u8 }
            }
            Self::Wide(ref wide) => wide.normalized().into(),
        }
    }

    /// Appends its digits, with `point` before any decimal places.
    #[inline]
    pub(crate) fn write(&self, point: u8, out: &mut Vec<u8>) {
        match *self {
            Self::Small { units, scale } => print::write_decimal(units, scale, point, out),
            Self::Wide(ref wide) => out.extend(
                wide.to_plain_string().bytes().map(|byte| if byte == b'.' { point } else { byte }),
            ),
        }
    }
}

#[inline]
fn without_trailing_zeros(mut units: i64, mut scale: u32) -> (i64, u32) {
    while scale > 0 && units % 10 == 0 {
        (units, scale) = (units / 10, scale - 1);
    }
    (units, scale)
}

impl From<i64> for Number {
    #[inline]
    fn from(units: i64) -> Self {
        Self::Small { units, scale: 0 }
    }
}

impl From<BigDecimal> for Number {
    fn from(value: BigDecimal) -> Self {
        let value = if value.fractional_digit_count() < 0 { value.with_scale(0) } else { value };
        let (units, scale) = value.as_bigint_and_scale();
        match (units.to_i64(), u8::try_from(scale)) {
            (Some(units), Ok(scale @ ..=Self::MOST_SCALE)) => Self::Small { units, scale },
            _ => Self::Wide(Box::new(value)),
        }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.to_wide().into_bigint_and_scale() == other.to_wide().into_bigint_and_scale()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.to_wide().into_bigint_and_scale().hash(state);
    }
}

//! Exact sums and means.

use std::borrow::Cow;

use bigdecimal::{Signed, Zero};

use super::Notation;
use super::limbs::Limbs;
use super::numeral::{Digits, Numeral, Plain};
use super::unreadable::{Cause, Unreadable};
use super::words::eight_digits;

/// The most digits in a term. Printing more would take time that grows with their square.
pub(super) const MOST_DIGITS: usize = 100_000;
/// The largest exponent of a term, up or down. A sum prints every digit between its terms.
pub(super) const MOST_EXPONENT: u64 = 9_999;
/// How many more places a mean has than its sum.
const MEAN_PLACES: u32 = 6;

/// The powers of ten that fit.
const TENS: [i128; 39] = {
    let mut powers = [1; 39];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

// A stored sum begins with a small one's scale, or with one of these.
const BIG: u8 = 0xfc;
const INFINITY: u8 = 0xfd;
const NEGATIVE_INFINITY: u8 = 0xfe;
const UNDEFINED: u8 = 0xff;

/// An exact sum. What it prints does not depend on the order of additions. The default is zero.
///
/// ```
/// use bykey::key::{Decimal, Notation};
///
/// let notation = Notation::default();
/// let mut sum = Decimal::default();
/// for cell in ["1.50", "1"] {
///     sum.add(&Decimal::parse(cell.as_bytes(), &notation).unwrap().unwrap());
/// }
/// let mut text = Vec::new();
/// sum.write(&notation, &mut text);
/// assert_eq!(text, b"2.50");
/// ```
#[derive(Clone, Debug)]
pub struct Decimal(Representation);

/// A finite value prints with `scale` decimal places. A small one is `units / 10^scale`.
#[derive(Clone, Debug)]
enum Representation {
    Small {
        units: i128,
        scale: u8,
    },
    Big {
        limbs: Limbs,
        scale: u32,
    },
    Infinite {
        negative: bool,
    },
    /// The sum of both infinities.
    Undefined,
}

impl Default for Decimal {
    fn default() -> Self {
        Self(Representation::Small { units: 0, scale: 0 })
    }
}

impl Decimal {
    /// Reads a cell as a `num` key does; `None` is a missing value. A cell of over 100,000 digits,
    /// or with an exponent past ±9,999, is refused.
    #[inline(always)]
    pub fn parse(cell: &[u8], notation: &Notation) -> Result<Option<Self>, Unreadable> {
        let Some(Plain { negative, integer, fraction, scale }) = Plain::parse(cell, notation)
        else {
            return Self::parse_unusual(cell, notation);
        };
        let units = match scale {
            0 => integer,
            _ => integer * TENS[scale] as u64 + eight_digits(fraction << (64 - 8 * scale)),
        };
        let sign = -i64::from(negative);
        Ok(Some(Self(Representation::Small {
            units: ((units as i64 ^ sign) - sign).into(),
            scale: scale as u8,
        })))
    }

    #[inline(never)]
    fn parse_unusual(cell: &[u8], notation: &Notation) -> Result<Option<Self>, Unreadable> {
        let numeral = Numeral::parse(cell, notation).map_err(Unreadable::in_sum)?;
        let Digits { negative, integer, fraction, exponent } = match numeral {
            Numeral::Missing => return Ok(None),
            Numeral::Infinite { negative } => {
                return Ok(Some(Self(Representation::Infinite { negative })));
            }
            Numeral::Finite(digits) => digits,
        };
        let len = integer.len() + fraction.len();
        if len > MOST_DIGITS || exponent.unsigned_abs() > MOST_EXPONENT {
            return Err(Cause::TooLongToAdd.into());
        }
        let places = fraction.len() as i64 - exponent;
        let (scale, padding) = (places.max(0) as u32, (-places).max(0) as u32);
        if len + (padding as usize) < TENS.len() && (scale as usize) < TENS.len() {
            let digits = integer.iter().chain(fraction).map(|digit| digit - b'0');
            let units = digits.fold(0, |units, digit| units * 10 + i128::from(digit));
            let units = if negative { -units } else { units } * TENS[padding as usize];
            return Ok(Some(Self(Representation::Small { units, scale: scale as u8 })));
        }
        let limbs = Limbs::new(negative, &[&*integer, fraction].concat(), -places);
        Ok(Some(Self(Representation::Big { limbs, scale })))
    }

    /// The number with these units and scale, as [`as_small`](Self::as_small) gives them.
    #[inline(always)]
    pub(crate) fn small((units, scale): (i128, u8)) -> Self {
        Self(Representation::Small { units, scale })
    }

    /// The units and scale of a finite number of up to 38 digits.
    #[inline(always)]
    pub(crate) fn as_small(&self) -> Option<(i128, u8)> {
        match self.0 {
            Representation::Small { units, scale } => Some((units, scale)),
            _ => None,
        }
    }

    /// The sum of two small numbers, if that is small.
    #[inline(always)]
    pub(crate) fn add_small(
        (a, a_scale): (i128, u8),
        (b, b_scale): (i128, u8),
    ) -> Option<(i128, u8)> {
        if a_scale == b_scale {
            return Some((a.checked_add(b)?, a_scale));
        }
        let ((finer, scale), (coarser, own)) = if a_scale > b_scale {
            ((a, a_scale), (b, b_scale))
        } else {
            ((b, b_scale), (a, a_scale))
        };
        Some((finer.checked_add(coarser.checked_mul(TENS[usize::from(scale - own)])?)?, scale))
    }

    /// Adds `term`. The sum keeps the most decimal places of any term.
    #[inline(always)]
    pub fn add(&mut self, term: &Self) {
        match self
            .as_small()
            .zip(term.as_small())
            .and_then(|(own, term)| Self::add_small(own, term))
        {
            Some(sum) => *self = Self::small(sum),
            None => self.add_large(term),
        }
    }

    #[inline(never)]
    fn add_large(&mut self, term: &Self) {
        use Representation::{Big, Infinite, Small, Undefined};
        if let (Small { .. }, Some((limbs, scale))) = (&self.0, self.finite()) {
            self.0 = Big { limbs: limbs.into_owned(), scale };
        }
        match (&mut self.0, term.finite()) {
            (Big { limbs, scale }, Some((more, places))) => {
                limbs.add(&more);
                *scale = places.max(*scale);
            }
            (Big { .. }, None) => self.0 = term.0.clone(),
            (_, Some(_)) => {}
            (own, None) => match (&*own, &term.0) {
                (Infinite { negative: a }, Infinite { negative: b }) if a == b => {}
                _ => *own = Undefined,
            },
        }
    }

    /// A finite number so many `times`, with the same decimal places. Any other stays as it is.
    pub(crate) fn times(&self, times: i64) -> Self {
        let Some((limbs, scale)) = self.finite() else { return self.clone() };
        let mut term = if times < 0 { limbs.negated() } else { limbs.into_owned() };
        let (mut limbs, mut rest) = (Limbs::default(), times.unsigned_abs());
        while rest > 0 {
            if rest & 1 == 1 {
                limbs.add(&term);
            }
            term.add(&term.clone());
            rest >>= 1;
        }
        Self(Representation::Big { limbs, scale })
    }

    /// A finite value and its scale.
    fn finite(&self) -> Option<(Cow<'_, Limbs>, u32)> {
        match &self.0 {
            &Representation::Small { units, scale } => {
                let mut buffer = itoa::Buffer::new();
                let digits = buffer.format(units.unsigned_abs()).as_bytes();
                Some((Cow::Owned(Limbs::new(units < 0, digits, -i64::from(scale))), scale.into()))
            }
            Representation::Big { limbs, scale } => Some((Cow::Borrowed(limbs), *scale)),
            _ => None,
        }
    }

    /// Appends the sum in plain digits, or `inf`, `-inf` or, for the sum of those two, `NaN`.
    pub fn write(&self, notation: &Notation, out: &mut Vec<u8>) {
        match &self.0 {
            &Representation::Small { units, scale } => {
                write_small(units, scale.into(), notation, out);
            }
            Representation::Big { limbs, scale } => {
                write_scaled(&limbs.units(*scale).to_string(), *scale, notation, out);
            }
            Representation::Infinite { negative: false } => out.extend_from_slice(b"inf"),
            Representation::Infinite { negative: true } => out.extend_from_slice(b"-inf"),
            Representation::Undefined => out.extend_from_slice(b"NaN"),
        }
    }

    /// Appends the sum divided by `count`, rounded half to even at six more places than the sum
    /// has, without trailing zeros. The mean of no terms is no text.
    pub fn write_mean(&self, count: u64, notation: &Notation, out: &mut Vec<u8>) {
        if count == 0 {
            return;
        }
        if let Some((mean, scale)) = self.small_mean(count) {
            write_small(mean, scale, notation, out);
        } else if let Some((limbs, scale)) = self.finite() {
            let mean = divide_half_even(limbs.units(scale + MEAN_PLACES), count.into());
            write_scaled(&mean.to_string(), scale + MEAN_PLACES, notation, out);
        } else {
            return self.write(notation, out);
        }
        while out.pop_if(|digit| *digit == b'0').is_some() {}
        out.pop_if(|last| *last == notation.point());
    }

    /// The units and the scale of the mean of `count` terms, with any zeros at its end, if the sum is small.
    #[inline]
    pub(crate) fn small_mean(&self, count: u64) -> Option<(i128, u32)> {
        let (units, scale) = self.as_small()?;
        let units = units.checked_mul(TENS[MEAN_PLACES as usize])?;
        // Processors divide only words.
        let mean = match (i64::try_from(units), u32::try_from(count)) {
            (Ok(units), Ok(count)) => divide_half_even(units, count.into()).into(),
            _ => divide_half_even(units, count.into()),
        };
        Some((mean, u32::from(scale) + MEAN_PLACES))
    }

    /// Appends a form that [`load`](Self::load) reads: 17 bytes for a sum of up to 38 digits.
    #[inline(always)]
    pub fn store(&self, out: &mut Vec<u8>) {
        match &self.0 {
            &Representation::Small { units, scale } => {
                let mut bytes = [scale; 17];
                bytes[1..].copy_from_slice(&units.to_le_bytes());
                out.extend_from_slice(&bytes);
            }
            Representation::Big { limbs, scale } => {
                let bytes = limbs.as_bytes();
                out.push(BIG);
                out.extend_from_slice(&scale.to_le_bytes());
                out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
                out.extend_from_slice(bytes);
            }
            Representation::Infinite { negative: false } => out.push(INFINITY),
            Representation::Infinite { negative: true } => out.push(NEGATIVE_INFINITY),
            Representation::Undefined => out.push(UNDEFINED),
        }
    }

    /// Adds the stored sum that `term` begins with to the one that `sum` begins with, if both are small
    /// and alike. Returns the size of each.
    #[inline(always)]
    pub(crate) fn add_stored(sum: &mut [u8], term: &[u8]) -> Option<usize> {
        let ([scale @ ..BIG, units @ ..], [other, more @ ..]) =
            (sum.first_chunk_mut::<17>()?, term.first_chunk::<17>()?)
        else {
            return None;
        };
        let total = i128::from_le_bytes(*units)
            .checked_add(i128::from_le_bytes(*more))
            .filter(|_| scale == other)?;
        *units = total.to_le_bytes();
        Some(17)
    }

    /// The units and the scale of the stored sum that `bytes` begins with, and its size, if it is small.
    #[inline(always)]
    pub(crate) fn stored_small(bytes: &[u8]) -> Option<((i128, u8), usize)> {
        let [scale @ ..BIG, units @ ..] = *bytes.first_chunk::<17>()? else { return None };
        Some(((i128::from_le_bytes(units), scale), 17))
    }

    /// Takes one sum off the front of `stored`.
    ///
    /// # Panics
    /// If `stored` does not begin with what [`store`](Self::store) wrote.
    #[inline]
    pub fn load(stored: &mut &[u8]) -> Self {
        Self(match take(stored) {
            [scale @ ..BIG] => {
                Representation::Small { units: i128::from_le_bytes(take(stored)), scale }
            }
            [BIG] => {
                let scale = u32::from_le_bytes(take(stored));
                let len = u32::from_le_bytes(take(stored)) as usize;
                let bytes = stored.split_off(..len).expect("a whole stored sum");
                Representation::Big { limbs: Limbs::from_bytes(bytes), scale }
            }
            [INFINITY] => Representation::Infinite { negative: false },
            [NEGATIVE_INFINITY] => Representation::Infinite { negative: true },
            [UNDEFINED] => Representation::Undefined,
        })
    }
}

#[inline(always)]
fn take<const N: usize>(bytes: &mut &[u8]) -> [u8; N] {
    let (first, rest) = bytes.split_first_chunk().expect("a whole stored sum");
    *bytes = rest;
    *first
}

fn divide_half_even<T: Signed + Clone + Ord>(dividend: T, divisor: T) -> T {
    let two = || T::one() + T::one();
    let quotient = dividend.clone() / divisor.clone();
    let twice_rest = (dividend.clone() - quotient.clone() * divisor.clone()).abs() * two();
    let away = twice_rest > divisor
        || twice_rest == divisor && !Zero::is_zero(&(quotient.clone() % two()));
    if away { quotient + dividend.signum() } else { quotient }
}

#[inline]
fn write_small(units: i128, scale: u32, notation: &Notation, out: &mut Vec<u8>) {
    match i64::try_from(units) {
        Ok(units) => super::print::write_decimal(units, scale as u8, notation.point(), out),
        Err(_) => write_scaled(itoa::Buffer::new().format(units), scale, notation, out),
    }
}

/// Appends the integer `units` with its last `scale` digits behind the point.
fn write_scaled(units: &str, scale: u32, notation: &Notation, out: &mut Vec<u8>) {
    if scale == 0 {
        return out.extend_from_slice(units.as_bytes());
    }
    let (sign, digits) = units.as_bytes().split_at(usize::from(units.starts_with('-')));
    let (integer, fraction) = digits.split_at(digits.len().saturating_sub(scale as usize));
    out.extend_from_slice(sign);
    out.extend_from_slice(if integer.is_empty() { b"0" } else { integer });
    out.push(notation.point());
    out.resize(out.len() + scale as usize - fraction.len(), b'0');
    out.extend_from_slice(fraction);
}

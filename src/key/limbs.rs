//! Decimal numbers too long for a machine word, held so that adding one costs only its own digits.

use bigdecimal::num_bigint::BigInt;

use super::numeral::value_of;

/// The decimal digits in a limb. Two limbs add up without overflow.
const DIGITS: i64 = 18;
const BASE: i64 = 10_i64.pow(DIGITS as u32);

/// A place as an `i16`, then a value as an `i64`. It stands for `value * BASE^place`.
///
/// Bytes, because a sum is stored and loaded again for each term, and that is then one copy.
type Limb = [u8; 10];

fn pack(place: i16, value: i64) -> Limb {
    let mut limb = Limb::default();
    limb[..2].copy_from_slice(&place.to_le_bytes());
    limb[2..].copy_from_slice(&value.to_le_bytes());
    limb
}

fn unpack(&[low, high, ref value @ ..]: &Limb) -> (i16, i64) {
    (i16::from_le_bytes([low, high]), i64::from_le_bytes(*value))
}

/// The sum of some limbs, in the order of their places.
///
/// Places that no term has reached take no room, so `1e8000 + 1e-8000` is two limbs. Each value lies
/// between `-BASE` and `BASE` and has its own sign, so a negative term borrows from no other limb.
#[derive(Clone, Debug, Default)]
pub struct Limbs(Vec<Limb>);

impl Limbs {
    /// The ASCII `digits` times ten to the `exponent`, both within the limits of a term.
    pub fn new(negative: bool, digits: &[u8], exponent: i64) -> Self {
        let (lowest, padding) = (exponent.div_euclid(DIGITS), exponent.rem_euclid(DIGITS));
        let (rest, last) =
            digits.split_at(digits.len().saturating_sub((DIGITS - padding) as usize));
        let last = value_of(last) * 10_u64.pow(padding as u32);
        let values = std::iter::once(last).chain(rest.rchunks(DIGITS as usize).map(value_of));
        let sign = if negative { -1 } else { 1 };
        let limbs = values.zip(lowest as i16..).filter(|&(value, _)| value != 0);
        Self(limbs.map(|(value, place)| pack(place, sign * value as i64)).collect())
    }

    pub fn add(&mut self, term: &Self) {
        for (mut place, mut carry) in term.0.iter().map(unpack) {
            while carry != 0 {
                let found = self.0.binary_search_by_key(&place, |limb| unpack(limb).0);
                let at = found.unwrap_or_else(|at| {
                    self.0.insert(at, pack(place, 0));
                    at
                });
                let total = unpack(&self.0[at]).1 + carry;
                self.0[at] = pack(place, total % BASE);
                (place, carry) = (place + 1, total / BASE);
            }
        }
    }

    pub fn negated(&self) -> Self {
        Self(self.0.iter().map(unpack).map(|(place, value)| pack(place, -value)).collect())
    }

    /// The number times ten to the `scale`, which must make it whole.
    pub fn units(&self, scale: u32) -> BigInt {
        let power = |exponent: i64| BigInt::from(10).pow(exponent as u32);
        let mut limbs = self.0.iter().map(unpack).rev();
        let Some((mut lowest, highest)) = limbs.next() else { return BigInt::ZERO };
        let mut units = BigInt::from(highest);
        for (place, value) in limbs {
            units = units * power(i64::from(lowest - place) * DIGITS) + value;
            lowest = place;
        }
        match i64::from(lowest) * DIGITS + i64::from(scale) {
            exponent @ 0.. => units * power(exponent),
            exponent => units / power(-exponent),
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_flattened()
    }

    /// The reverse of [`as_bytes`](Self::as_bytes).
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.as_chunks().0.to_vec())
    }
}

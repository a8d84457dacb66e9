//! Arithmetic on vectors of small numbers, floats and times.

use crate::batch::{self, BATCH, Lanes, Subset, lanes, members, subset, subset_by_words};
use crate::cpu::{Cpu, with_wide_vectors};
use crate::expr::arithmetic::TENS;
use crate::expr::calendar::DAY;
use crate::expr::{DataType, Number, Numbers, Values, Vector};
use crate::key::Decimals;
use crate::key::float::{EXACT_IN_FLOAT, nearest_float};

/// Ten to a power of up to [`Number::MOST_SCALE`].
#[inline(always)]
fn ten_to(power: u8) -> i64 {
    TENS[usize::from(power.min(Number::MOST_SCALE))]
}

/// The value that all of `rows` have, if they have one.
#[inline(always)]
fn uniform(values: &Lanes<u8>, rows: Subset) -> Option<u8> {
    let first = values[rows.trailing_zeros() as usize % BATCH];
    (rows & !Cpu::PLAIN.matches(values, first) == 0).then_some(first)
}

impl Numbers<'_> {
    /// The units of `rows` at `scales`, which are no less than their own, if they fit. They may be put
    /// in `scratch`.
    #[inline(always)]
    fn units_at<'a>(
        &'a self,
        scales: &Lanes<u8>,
        rows: Subset,
        scratch: &'a mut Option<Lanes<i64>>,
    ) -> Option<&'a Lanes<i64>> {
        let gaps: Lanes<u8> = lanes(|at| scales[at].wrapping_sub(self.scales[at]));
        let factors = match uniform(&gaps, rows) {
            Some(0) => return Some(&self.units),
            Some(gap) => [ten_to(gap); BATCH],
            None => lanes(|at| ten_to(gaps[at])),
        };
        let units = scratch.insert([0; BATCH]);
        (batch::multiply((&self.units, &factors), rows, units) == 0).then_some(units)
    }

    /// Does `work` on the units of `self` and `other` at the larger of their scales, and on those scales,
    /// if all of `rows` are small there.
    #[inline(always)]
    pub(super) fn with_aligned<T>(
        &self,
        other: &Numbers<'_>,
        rows: Subset,
        work: impl FnOnce(&Lanes<i64>, &Lanes<i64>, Lanes<u8>) -> Option<T>,
    ) -> Option<T> {
        if (self.wide | other.wide) & rows != 0 {
            return None;
        }
        with_wide_vectors(
            #[inline(always)]
            || {
                let scales = lanes(|at| self.scales[at].max(other.scales[at]));
                let (mut own, mut others) = (None, None);
                let a = self.units_at(&scales, rows, &mut own)?;
                work(a, other.units_at(&scales, rows, &mut others)?, scales)
            },
        )
    }

    /// The `units` of a constant of this `scale` at the scale of `rows`, if those are small and have one that
    /// is no less.
    #[inline(always)]
    pub(super) fn align_constant(&self, (units, scale): (i64, u8), rows: Subset) -> Option<i64> {
        let gap = uniform(&self.scales, rows)?.checked_sub(scale)?;
        units.checked_mul(ten_to(gap)).filter(|_| self.wide & rows == 0)
    }

    /// The nearest floats, and those of `rows` where they were found.
    pub(in crate::expr) fn to_floats(&self, rows: Subset) -> (Lanes<f64>, Subset) {
        with_wide_vectors(
            #[inline(always)]
            || {
                let divisors = match uniform(&self.scales, rows) {
                    Some(scale) => [ten_to(scale); BATCH],
                    None => lanes(|at| ten_to(self.scales[at])),
                };
                let exact = subset(|at| self.units[at].unsigned_abs() <= EXACT_IN_FLOAT);
                let mut floats = lanes(|at| self.units[at] as f64 / divisors[at] as f64);
                for at in members(rows & !exact & !self.wide) {
                    floats[at] = nearest_float(self.units[at], self.scales[at]);
                }
                (floats, rows & !self.wide)
            },
        )
    }

    /// Writes its products with `other`, and returns those of `rows` where they are not small numbers.
    #[inline(always)]
    pub(crate) fn multiply_into(
        &self,
        other: &Numbers<'_>,
        rows: Subset,
        (units, scales): (&mut Lanes<i64>, &mut Lanes<u8>),
    ) -> Subset {
        let unfit = with_wide_vectors(
            #[inline(always)]
            || {
                *scales = lanes(|at| self.scales[at].wrapping_add(other.scales[at]));
                batch::multiply((&self.units, &other.units), rows, units)
                    | subset(|at| scales[at] > Number::MOST_SCALE)
            },
        );
        (unfit | self.wide | other.wide) & rows
    }
}

/// `a + b`, or `a - b` if it `SUBTRACTS`.
pub fn add<const SUBTRACTS: bool>(
    a: &Vector<'_>,
    b: &Vector<'_>,
    rows: Subset,
) -> Option<Values<'static>> {
    a.as_numbers()?.with_aligned(
        b.as_numbers()?,
        rows,
        #[inline(always)]
        |a, b, scales| {
            let (mut sums, overflows) = Numbers::filled(
                #[inline(always)]
                |units, _| {
                    subset_by_words(
                        #[inline(always)]
                        |at| {
                            let (a, b) = (a[at], b[at]);
                            let sum = if SUBTRACTS { a.wrapping_sub(b) } else { a.wrapping_add(b) };
                            units[at] = sum;
                            // The terms have one sign, and the sum has the other.
                            (a ^ sum) & (if SUBTRACTS { !b } else { b } ^ sum) < 0
                        },
                    )
                },
            );
            sums.scales = scales;
            (overflows & rows == 0).then_some(Values::Numbers(sums))
        },
    )
}

pub fn multiply(a: &Vector<'_>, b: &Vector<'_>, rows: Subset) -> Option<Values<'static>> {
    let (a, b) = (a.as_numbers()?, b.as_numbers()?);
    let (products, unfit) =
        Numbers::filled(|units, scales| a.multiply_into(b, rows, (units, scales)));
    (unfit == 0).then_some(Values::Numbers(products))
}

/// The numbers that `number` gives for `rows`, if it has one for each.
#[inline(always)]
pub fn each_number(
    rows: Subset,
    mut number: impl FnMut(usize) -> Option<Number>,
) -> Option<Values<'static>> {
    let mut numbers = Numbers::integers([0; BATCH]);
    for at in members(rows) {
        numbers.set(at, number(at)?);
    }
    Some(Values::Numbers(numbers))
}

/// `operation` on the `rows` of a vector of floats.
#[inline(always)]
pub fn each_float(
    vector: &Vector<'_>,
    rows: Subset,
    operation: impl Fn(f64) -> f64,
) -> Option<Values<'static>> {
    let Values::Floats(floats) = &vector.values else { return None };
    let mut results = floats.clone();
    members(rows).for_each(|at| results[at] = operation(floats[at]));
    Some(Values::Floats(results))
}

/// `operation` on two vectors of floats.
#[inline(always)]
pub fn floats(
    a: &Vector<'_>,
    b: &Vector<'_>,
    operation: impl Fn(f64, f64) -> f64,
) -> Option<Values<'static>> {
    let (Values::Floats(a), Values::Floats(b)) = (&a.values, &b.values) else { return None };
    Some(Values::Floats(lanes(|at| operation(a[at], b[at])).into()))
}

/// What `operation`, which must not panic, makes of each date or timestamp.
#[inline(always)]
pub fn map_times(times: &Vector<'_>, operation: impl Fn(i64) -> i64) -> Option<Values<'static>> {
    let units = &times.as_numbers()?.units;
    Some(Values::Numbers(Numbers::integers(with_wide_vectors(
        #[inline(always)]
        || {
            lanes(
                #[inline(always)]
                |at| operation(units[at]),
            )
        },
    ))))
}

/// Casts those of `rows` that are quick to cast, between types that are not text. The others are null.
pub fn convert(vector: &Vector<'_>, from: DataType, to: DataType, rows: Subset) -> Vector<'static> {
    let values = match (from, to, &vector.values) {
        (DataType::Number, DataType::Float, Values::Numbers(numbers)) => {
            let (floats, valid) = numbers.to_floats(rows);
            return Vector { valid, values: Values::Floats(floats.into()) };
        }
        (DataType::Float, DataType::Number, Values::Floats(floats)) => {
            let Decimals { units, scales, plain } = Decimals::of_floats(floats, rows);
            let mut numbers = Numbers::integers(units);
            numbers.scales = scales;
            return Vector { valid: plain, values: Values::Numbers(numbers) };
        }
        (DataType::Boolean, DataType::Number, &Values::Booleans(truths)) => {
            Some(Values::Numbers(Numbers::integers(lanes(|at| (truths >> at & 1) as i64))))
        }
        (DataType::Date, DataType::Timestamp, _) => {
            map_times(vector, |days| days.wrapping_mul(DAY))
        }
        (DataType::Timestamp, DataType::Date, _) => {
            map_times(vector, |micros| micros.div_euclid(DAY))
        }
        _ => None,
    };
    match values {
        Some(values) => Vector { valid: rows, values },
        None => Vector::build(to, 0, |_| unreachable!("it has no rows")),
    }
}

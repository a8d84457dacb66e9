//! Quantiles. A group's count reaches the reducer before its sorted values do, so the reducer knows which of
//! them it wants, and holds no other.
//!
//! A value's key does not say how it is printed, so a *trailer* follows it: a number's decimal places, or
//! whether a float has a minus sign. That is one byte, or [`WIDE`] and a `u32`. So `1` comes before `1.0`
//! whatever the order of their rows, and a live job takes back a quantile as it wrote it.

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

use super::accumulator::Ranked;
use super::values::{self, ListNumber};
use crate::batch::{BATCH, Subset, lanes};
use crate::exec::keys::{self, EncodedKeys};
use crate::expr::{DataType, Number, Value, Values};
use crate::key::print::TENS;
use crate::key::{Codes, Field};
use crate::plan::Quantile;
use crate::{Emitter, copy};

const WIDE: u8 = u8::MAX;

/// The values of one expression, of which some quantiles are wanted.
#[derive(Clone)]
pub(super) struct QuantileList {
    /// Their slot, and which of the batch's ranks they are.
    pub slot: usize,
    pub rank: usize,
    /// Which accumulator counts them.
    pub count: usize,
    pub field: Field,
    pub quantiles: Vec<Quantile>,
}

impl QuantileList {
    /// Emits the values of the live rows under their groups' `keys`, as the list `number`.
    #[inline(never)]
    pub fn emit(
        &self,
        input: Ranked<'_, '_>,
        keys: &EncodedKeys,
        number: ListNumber,
        out: &mut Emitter,
    ) {
        let (words, short) = match &input.batch.vector(self.slot).values {
            Values::Numbers(own) => (lanes(|at| u64::from(own.scales[at]) << 56), !own.wide),
            Values::Floats(own) => (lanes(|at| own[at].to_bits() >> 63 << 56), Subset::MAX),
            _ => unreachable!("a quantile is of numbers or times"),
        };
        let (trailers, values) = (Codes { words, lens: [1; BATCH] }, &input.ranks[self.rank]);
        values::emit(
            input.batch.live() & values.first_is_valid,
            (keys, number, values),
            Some((&trailers, short)),
            |at, key| self.append(input, at, key),
            out,
        );
    }

    /// Appends the value of the row `at`, and its trailer.
    pub fn append(&self, input: Ranked<'_, '_>, at: usize, key: &mut Vec<u8>) {
        input.ranks[self.rank].append(at, key);
        let trailer = match input.batch.vector(self.slot).value(at, self.data_type()) {
            Value::Number(Number::Small { scale, .. }) => scale.into(),
            Value::Number(Number::Wide(wide)) => wide.fractional_digit_count() as u32,
            Value::Float(float) => float.is_sign_negative().into(),
            _ => 0,
        };
        key.push(trailer.min(WIDE.into()) as u8);
        if trailer >= WIDE.into() {
            key.extend_from_slice(&trailer.to_be_bytes());
        }
    }

    fn data_type(&self) -> DataType {
        self.quantiles[0].value.data_type
    }

    /// The reverse of [`append`](Self::append). No bytes are null.
    pub fn decode(&self, bytes: &[u8]) -> Value {
        if bytes.is_empty() {
            return Value::Null;
        }
        let (encoded, trailer) = bytes.split_at(self.field.skip(bytes));
        let trailer =
            trailer.last_chunk().map_or(trailer[0].into(), |own| u32::from_be_bytes(*own));
        match keys::decode(self.field, encoded, self.data_type()) {
            Value::Number(number) => {
                Value::Number(number.to_wide().with_scale(trailer.into()).into())
            }
            Value::Float(float) => Value::Float(float.copysign(1.0 - 2.0 * f64::from(trailer))),
            other => other,
        }
    }
}

/// Where `quantile` is among `count` sorted values, counted from 0.
fn place(Quantile { fraction, is_upper, .. }: &Quantile, count: u64) -> u64 {
    let last = count.saturating_sub(1);
    if let &Number::Small { units, scale } = fraction {
        let (place, one) = (u128::from(last) * units as u128, TENS[usize::from(scale)] as u128);
        return (if *is_upper { place.div_ceil(one) } else { place / one }) as u64;
    }
    let rounding = if *is_upper { RoundingMode::Ceiling } else { RoundingMode::Floor };
    let place = (fraction.to_wide() * BigDecimal::from(last)).with_scale_round(0, rounding);
    place.to_u64().expect("the fraction is from 0 to 1")
}

/// Picks the quantiles of one list out of a group's sorted values.
#[derive(Clone, Default, PartialEq)]
pub(super) struct QuantileFinder {
    /// For each quantile, its place, and its value with the trailer once that has come.
    wanted: Vec<(u64, Vec<u8>)>,
    /// How many values have come, and the next place that is wanted.
    passed: u64,
    next: Option<u64>,
}

impl QuantileFinder {
    /// Starts on a group that has `count` values of `list`.
    pub fn open(&mut self, list: &QuantileList, count: u64) {
        self.wanted.resize(list.quantiles.len(), Default::default());
        for ((own, value), quantile) in self.wanted.iter_mut().zip(&list.quantiles) {
            *own = place(quantile, count);
            value.clear();
        }
        self.passed = 0;
        self.next = self.wanted.iter().map(|own| own.0).min().filter(|_| count > 0);
    }

    /// Whether it wants no more values.
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.next.is_none()
    }

    /// Shows it the group's next `value`, which comes so many `times`.
    #[inline(always)]
    pub fn offer(&mut self, value: &[u8], times: u64) {
        self.passed += times;
        if self.next.is_some_and(|next| next < self.passed) {
            self.take(value, self.passed - times);
        }
    }

    #[inline(never)]
    fn take(&mut self, value: &[u8], first: u64) {
        let own = self.wanted.iter_mut().filter(|own| (first..self.passed).contains(&own.0));
        own.for_each(|own| copy::append(&mut own.1, value));
        self.next = self.wanted.iter().map(|own| own.0).filter(|&own| own >= self.passed).min();
    }

    /// What it has found for the quantile at `index` of its list.
    pub fn found(&self, index: usize) -> &[u8] {
        &self.wanted[index].1
    }
}

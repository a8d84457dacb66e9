//! Reads the terms that a batch gives a sum, as exact decimals.

use crate::Result;
use crate::batch::{BATCH, Lanes, Subset, members};
use crate::exec::pipeline::PipelineBuilder;
use crate::expr::{Batch, DataType, Expr, ExprKind, Function, Number, Texts, Value, Values};
use crate::key::float::shortest_decimal;
use crate::key::print::float_digits;
use crate::key::{Decimal, Decimals, Notation};

#[derive(Clone)]
pub(super) struct Terms {
    slot: usize,
    data_type: DataType,
    /// For a product, the slot of the second factor. A square of 17 digits fits a sum, but no vector.
    factor: Option<usize>,
    /// The slot of a condition that a row must meet to have a term.
    filter: Option<usize>,
    /// The batch's rows that have a term. Most terms are small, and the others are in `large`.
    pub rows: Subset,
    pub units: Lanes<i64>,
    pub scales: Lanes<u8>,
    pub is_large: Subset,
    large: Vec<Decimal>,
}

impl Terms {
    /// Where the `terms` are a product, or a value only if a condition holds, as `FILTER` makes them, their
    /// parts get slots, which other aggregates then share.
    pub fn new(mut terms: &Expr, pipeline: &mut PipelineBuilder) -> Result<Self> {
        let (data_type, mut filter, mut factor) = (terms.data_type, None, None);
        if let (ExprKind::Call(Function::Case, _), [condition, then, otherwise]) =
            (&terms.kind, terms.arguments())
            && otherwise.as_literal().is_some_and(Value::is_null)
            && then.data_type == DataType::Number
            && !then.can_fail()
        {
            (terms, filter) = (then, Some(pipeline.slot(condition)?));
        }
        if let (ExprKind::Call(Function::Named("*"), _), [first, second], DataType::Number) =
            (&terms.kind, terms.arguments(), data_type)
        {
            (terms, factor) = (first, Some(pipeline.slot(second)?));
        }
        let (slot, units, scales) = (pipeline.slot(terms)?, [0; BATCH], [0; BATCH]);
        let (rows, is_large, large) = Default::default();
        Ok(Self { slot, data_type, factor, filter, rows, units, scales, is_large, large })
    }

    /// The term of the row `at`, which [is large](Self::is_large).
    #[inline(always)]
    pub fn large(&self, at: usize) -> &Decimal {
        &self.large[self.units[at] as usize]
    }

    /// Reads the live rows of `batch`, and may reject some.
    #[inline(never)]
    pub fn read(&mut self, batch: &Batch<'_>) {
        let vector = batch.vector(self.slot);
        let factors = self.factor.map(|factor| batch.vector(factor));
        let passing = self.filter.map_or(Subset::MAX, |filter| batch.vector(filter).truths());
        self.rows = vector.valid & passing & factors.map_or(Subset::MAX, |own| own.valid);
        self.is_large = 0;
        self.large.clear();
        let (rows, terms) = (self.rows & batch.live(), (&mut self.units, &mut self.scales));
        let others = match (&vector.values, factors.map(|own| &own.values)) {
            (Values::Numbers(a), Some(Values::Numbers(b))) => {
                for at in members(a.multiply_into(b, rows, terms)) {
                    if (a.wide | b.wide) >> at & 1 == 0 {
                        let units = i128::from(a.units[at]) * i128::from(b.units[at]);
                        self.set_large(at, Decimal::small((units, a.scales[at] + b.scales[at])));
                        continue;
                    }
                    match a.get(at).times(&b.get(at)) {
                        Ok(product) => self.set_value(batch, at, &Value::Number(product)),
                        Err(problem) => batch.reject(at, crate::Error::bad_row(problem)),
                    }
                }
                return;
            }
            (Values::Numbers(numbers), _) => {
                (self.units, self.scales) = (*numbers.units, numbers.scales);
                numbers.wide
            }
            (Values::Floats(floats), _) => {
                let decimals = Decimals::of_floats(floats, rows);
                (self.units, self.scales) = (decimals.units, decimals.scales);
                !decimals.plain
            }
            (Values::Cells(cells), _) => {
                let (Texts { bytes, places }, notation) = (&cells.raw, batch.notation());
                let plain = Decimals::read_into((bytes, places), batch.live(), notation, terms);
                for at in members(batch.live() & (!plain | cells.unusual)) {
                    let cell = cells.get(at);
                    match Decimal::parse(&cell.text(), notation) {
                        Ok(term) => self.set(at, term),
                        Err(unreadable) => batch.reject(at, cell.unreadable(unreadable)),
                    }
                }
                return;
            }
            _ => Subset::MAX,
        };
        members(others & rows)
            .for_each(|at| self.set_value(batch, at, &vector.value(at, self.data_type)));
    }

    /// Makes `term` that of the row `at`.
    #[inline(always)]
    fn set(&mut self, at: usize, term: Option<Decimal>) {
        let small = term.as_ref().and_then(Decimal::as_small);
        let small = small.filter(|small| small.1 <= Number::MOST_SCALE);
        match (small.and_then(|(units, scale)| Some((units.try_into().ok()?, scale))), term) {
            (Some(small), _) => (self.units[at], self.scales[at]) = small,
            (None, None) => self.rows &= !(1 << at),
            (None, Some(term)) => self.set_large(at, term),
        }
    }

    #[inline(always)]
    fn set_large(&mut self, at: usize, term: Decimal) {
        (self.units[at], self.scales[at]) = (self.large.len() as i64, 0);
        self.is_large |= 1 << at;
        self.large.push(term);
    }

    #[inline(never)]
    fn set_value(&mut self, batch: &Batch<'_>, at: usize, value: &Value) {
        let parse = |text: &[u8]| {
            Decimal::parse(text, &Notation::default()).map_err(|why| why.describe(text))
        };
        let mut text = Vec::new();
        let term = match *value {
            Value::Float(float) if let Some((units, scale)) = shortest_decimal(float) => {
                Ok(Some(Decimal::small((units.into(), scale))))
            }
            // The sum of both infinities is the one sum that is no number.
            Value::Float(float) if float.is_nan() => parse(b"inf").and_then(|mut sum| {
                sum.iter_mut().zip(parse(b"-inf")?).for_each(|(sum, other)| sum.add(&other));
                Ok(sum)
            }),
            Value::Float(float) => parse(float_digits(float, &mut [0; 32])),
            _ => {
                value.write(b'.', &mut text);
                parse(&text)
            }
        };
        term.map_or_else(
            |problem| batch.reject(at, crate::Error::bad_row(problem)),
            |term| self.set(at, term),
        );
    }
}

//! `sum` and `mean`, which are exact. A state is the number of terms as a `u64`, and their [`Decimal`].
//!
//! A float is added as the shortest decimal that reads back as it, so no order of additions rounds.

use std::collections::HashMap;
use std::io::Write;

use super::accumulator::{Accumulator, GroupedRows, MergedSizes, Ranked};
use super::count;
use crate::Result;
use crate::batch::{BATCH, Lanes, Subset, members};
use crate::cpu::with_bit_instructions;
use crate::exec::rows::Encoding;
use crate::expr::{Batch, DataType, Number, Value, Values};
use crate::key::{Decimal, Integers, Notation};
use crate::shuffle::Found;

/// A group's words are the two halves of its sum's units, and `terms << 8 | scale`.
#[derive(Clone)]
pub(super) struct Sum {
    slot: usize,
    data_type: DataType,
    /// The batch's rows that have a term. Most terms are small, and the others are in `large`.
    has_term: Subset,
    units: Lanes<i64>,
    scales: Lanes<u8>,
    is_large: Subset,
    large: Vec<Decimal>,
    /// By number, the sum of the terms that a group's words could not take.
    overflow: HashMap<u32, Decimal>,
}

#[inline(always)]
fn load([low, high, tally]: [u64; 3]) -> (u64, (i128, u8)) {
    (tally >> 8, (i128::from(high) << 64 | i128::from(low), tally as u8))
}

/// The number of terms, the sum and the size of the state that `bytes` starts with.
#[inline(always)]
pub(super) fn decode(bytes: &[u8]) -> (u64, Decimal, usize) {
    let mut rest = &bytes[8..];
    (count::load(bytes), Decimal::load(&mut rest), bytes.len() - rest.len())
}

#[inline(always)]
pub(super) fn encode(terms: u64, total: &Decimal, out: &mut Vec<u8>) {
    out.extend_from_slice(&terms.to_le_bytes());
    total.store(out);
}

impl Sum {
    pub fn new(slot: usize, data_type: DataType) -> Self {
        let (large, overflow) = Default::default();
        Self {
            slot,
            data_type,
            has_term: 0,
            units: [0; BATCH],
            scales: [0; BATCH],
            is_large: 0,
            large,
            overflow,
        }
    }

    /// Makes `term` that of the row `at`.
    #[inline(always)]
    fn set(&mut self, at: usize, term: Option<Decimal>) {
        let small = term.as_ref().and_then(Decimal::as_small);
        match (small.and_then(|(units, scale)| Some((units.try_into().ok()?, scale))), term) {
            (Some(small), _) => (self.units[at], self.scales[at]) = small,
            (None, None) => self.has_term &= !(1 << at),
            (None, Some(term)) => {
                (self.units[at], self.is_large) =
                    (self.large.len() as i64, self.is_large | 1 << at);
                self.large.push(term);
            }
        }
    }

    #[cold]
    fn set_value(&mut self, batch: &Batch<'_>, at: usize, value: &Value) {
        let parse = |text: &[u8]| {
            Decimal::parse(text, &Notation::default()).map_err(|why| why.describe(text))
        };
        let mut text = Vec::new();
        let term = match *value {
            // The sum of both infinities is the one sum that is no number.
            Value::Float(float) if float.is_nan() => parse(b"inf").and_then(|mut sum| {
                sum.iter_mut().zip(parse(b"-inf")?).for_each(|(sum, other)| sum.add(&other));
                Ok(sum)
            }),
            Value::Float(float) => {
                let mut digits = std::io::Cursor::new([0; 32]);
                write!(digits, "{float:e}").expect("a float has at most 17 digits");
                parse(&digits.get_ref()[..digits.position() as usize])
            }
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

    /// Appends the sum, or the mean, of the state that `bytes` starts with.
    #[inline(always)]
    pub fn write(
        &self,
        bytes: &[u8],
        is_mean: bool,
        encoding: &Encoding,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (terms, total, _) = decode(bytes);
        let write = |notation: &Notation, out: &mut Vec<u8>| match is_mean {
            true => total.write_mean(terms, notation, out),
            false => total.write(notation, out),
        };
        let plain = || {
            let mut text = Vec::new();
            write(&Notation::default(), &mut text);
            text
        };
        let value = match self.data_type {
            _ if terms == 0 => Value::Null,
            DataType::Cell => {
                return encoding.push_printed(|out| write(&encoding.notation, out), out);
            }
            DataType::Float => {
                let start = out.len();
                write(&Notation::default(), out);
                let float = String::from_utf8_lossy(&out[start..]).parse().unwrap_or(f64::NAN);
                out.truncate(start);
                Value::Float(float)
            }
            _ if is_mean => Number::of_small_mean(&total, terms)
                .or_else(|| bigdecimal::BigDecimal::parse_bytes(&plain(), 10).map(Number::from))
                .map_or(Value::Null, Value::Number),
            data_type => {
                Number::of_sum(&total).map_or(Value::Null, |sum| Value::of_number(sum, data_type))
            }
        };
        encoding.push_value(&value, out)
    }
}

impl Accumulator for Sum {
    fn fresh(&self) -> &'static [u64] {
        &[0; 3]
    }

    #[inline(never)]
    fn read(&mut self, batch: &Batch<'_>) {
        let vector = batch.vector(self.slot);
        (self.has_term, self.is_large) = (vector.valid, 0);
        self.large.clear();
        let others = match &vector.values {
            Values::Numbers(numbers) => {
                (self.units, self.scales) = (*numbers.units, numbers.scales);
                numbers.wide
            }
            Values::Cells(cells) => {
                let integers = Integers::read(&cells.raw.bytes, &cells.raw.places);
                (self.units, self.scales) = (integers.values, [0; BATCH]);
                return with_bit_instructions(
                    #[inline(always)]
                    || {
                        for at in members(batch.live() & (!integers.plain | cells.unusual)) {
                            let cell = cells.get(at);
                            match Decimal::parse(&cell.text(), batch.notation()) {
                                Ok(term) => self.set(at, term),
                                Err(unreadable) => batch.reject(at, cell.unreadable(unreadable)),
                            }
                        }
                    },
                );
            }
            _ => Subset::MAX,
        };
        members(others & vector.valid & batch.live())
            .for_each(|at| self.set_value(batch, at, &vector.value(at, self.data_type)));
    }

    #[inline(never)]
    fn update(
        &mut self,
        _: Ranked<'_, '_>,
        rows: GroupedRows,
        mut groups: Found<'_>,
        word: usize,
    ) -> usize {
        let before = self.overflow.len();
        for at in members(rows.rows & self.has_term & !self.is_large) {
            let term = (i128::from(self.units[at]), self.scales[at]);
            let (number, words) = (groups.numbers[at], groups.array(at, word));
            let (terms, total) = load(*words);
            let (units, scale) = Decimal::add_small(total, term).unwrap_or_else(|| {
                std::hint::cold_path();
                self.overflow.entry(number).or_default().add(&Decimal::small(term));
                total
            });
            *words = [units as u64, (units >> 64) as u64, (terms + 1) << 8 | u64::from(scale)];
        }
        let (mut taken, mut stored) = (0, Vec::new());
        for at in members(rows.rows & self.has_term & self.is_large) {
            let term = &self.large[self.units[at] as usize];
            self.overflow.entry(groups.numbers[at]).or_default().add(term);
            groups.array::<3>(at, word)[2] += 1 << 8;
            stored.clear();
            term.store(&mut stored);
            taken += stored.len();
        }
        taken + (self.overflow.len() - before) * 4 * size_of::<Decimal>()
    }

    #[inline(always)]
    fn state(&mut self, number: u32, words: &[u64], out: &mut Vec<u8>) {
        let (terms, total) = load(*words.first_chunk().unwrap());
        let mut total = Decimal::small(total);
        if !self.overflow.is_empty()
            && let Some(more) = self.overflow.remove(&number)
        {
            total.add(&more);
        }
        encode(terms, &total, out);
    }

    #[inline(always)]
    fn row_state(&self, _: Ranked<'_, '_>, at: usize, out: &mut Vec<u8>) {
        match (self.has_term >> at & 1, self.is_large >> at & 1) {
            (0, _) => encode(0, &Decimal::default(), out),
            (_, 0) => encode(1, &Decimal::small((self.units[at].into(), self.scales[at])), out),
            _ => encode(1, &self.large[self.units[at] as usize], out),
        }
    }

    #[inline(always)]
    fn size(&self, bytes: &[u8]) -> usize {
        decode(bytes).2
    }

    #[inline(always)]
    fn merge(&self, held: &mut [u8], other: &[u8], grown: &mut Vec<u8>) -> MergedSizes {
        if let Some(size) = Decimal::add_stored(&mut held[8..], &other[8..]) {
            count::add(held, other);
            return MergedSizes { held: 8 + size, other: 8 + size, has_grown: false };
        }
        let ((terms, mut total, held_size), (more, term, other_size)) =
            (decode(held), decode(other));
        total.add(&term);
        encode(terms + more, &total, grown);
        let has_grown = grown.len() != held_size;
        if !has_grown {
            held[..held_size].copy_from_slice(grown);
            grown.clear();
        }
        MergedSizes { held: held_size, other: other_size, has_grown }
    }

    #[inline(always)]
    fn finish(&self, bytes: &[u8], encoding: &Encoding, out: &mut Vec<u8>) -> Result<()> {
        self.write(bytes, false, encoding, out)
    }
}

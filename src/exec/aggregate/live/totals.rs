//! A live group's counts and sums, from which states can be taken away again.
//!
//! A sum has the most decimal places of any term, and a sum with an infinity has forgotten its other terms.
//! So terms are added up apart by their kind, and a kind is gone once its last term is.

use crate::exec::aggregate::accumulator::{Accumulator, AnyAccumulator, dispatch};
use crate::exec::aggregate::{count, sum};
use crate::key::{Decimal, Notation};

/// The kinds past this are those of `inf`, `-inf` and their sum. The others are numbers of decimal places.
const FINITE: u64 = u32::MAX as u64;

/// The terms of one kind in one sum.
#[derive(Clone)]
struct Subtotal {
    accumulator: usize,
    kind: u64,
    terms: i64,
    total: Decimal,
}

#[derive(Clone)]
pub(super) struct Totals {
    /// How many states have been added. The group is there while that is not 0.
    pub states: i64,
    /// For each accumulator, its count if it is one, and then each count of distinct values.
    pub counts: Vec<i64>,
    subtotals: Vec<Subtotal>,
}

impl Totals {
    pub fn new(counts: usize) -> Self {
        Self { states: 0, counts: vec![0; counts], subtotals: Vec::new() }
    }

    /// Adds the counts and sums among the `states` of `accumulators`.
    #[inline]
    pub fn add_states(&mut self, accumulators: &[AnyAccumulator], mut states: &[u8]) {
        self.states += 1;
        for (accumulator, any) in accumulators.iter().enumerate() {
            let size = match any {
                AnyAccumulator::Count(own) => {
                    self.counts[accumulator] += count::load(states) as i64;
                    own.size(states)
                }
                AnyAccumulator::Sum(_) => {
                    let (terms, total, size) = sum::decode(states);
                    if terms > 0 {
                        let (kind, terms) = (kind_of(&total), terms as i64);
                        self.add_subtotal(Subtotal { accumulator, kind, terms, total });
                    }
                    size
                }
                _ => dispatch!(any, own => own.size(states)),
            };
            states = &states[size..];
        }
    }

    /// Adds the `stored` totals, a signed number of `times`. No bytes are those of no rows.
    #[inline]
    pub fn add_stored(&mut self, mut stored: &[u8], times: i64) {
        let stored = &mut stored;
        let counts = [&mut self.states].into_iter().chain(&mut self.counts);
        counts.for_each(|count| *count += take_varint(stored) as i64 * times);
        while !stored.is_empty() {
            let [accumulator, kind, terms] = [(); 3].map(|()| take_varint(stored));
            let (accumulator, terms) = (accumulator as usize, terms as i64 * times);
            let total = multiplied(Decimal::load(stored), times);
            self.add_subtotal(Subtotal { accumulator, kind, terms, total });
        }
    }

    pub fn clear(&mut self) {
        self.states = 0;
        self.counts.fill(0);
        self.subtotals.clear();
    }

    #[inline(always)]
    fn add_subtotal(&mut self, Subtotal { accumulator, kind, terms, total }: Subtotal) {
        let is_alike = |own: &&mut Subtotal| (own.accumulator, own.kind) == (accumulator, kind);
        match self.subtotals.iter_mut().find(is_alike) {
            Some(subtotal) => {
                subtotal.terms += terms;
                subtotal.total.add(&total);
            }
            None => self.subtotals.push(Subtotal { accumulator, kind, terms, total }),
        }
    }

    /// Appends the state of the sum that is this `accumulator`.
    #[inline]
    pub fn push_sum(&self, accumulator: usize, out: &mut Vec<u8>) {
        let (mut terms, mut total) = (0, Decimal::default());
        for own in
            self.subtotals.iter().filter(|own| own.accumulator == accumulator && own.terms != 0)
        {
            terms += own.terms;
            total.add(&own.total);
        }
        sum::encode(terms as u64, &total, out);
    }

    /// Appends a form that [`add_stored`](Self::add_stored) reads.
    #[inline]
    pub fn store(&self, out: &mut Vec<u8>) {
        [self.states].iter().chain(&self.counts).for_each(|&count| push_varint(count as u64, out));
        for own in self.subtotals.iter().filter(|own| own.terms != 0) {
            let numbers = [own.accumulator as u64, own.kind, own.terms as u64];
            numbers.into_iter().for_each(|number| push_varint(number, out));
            own.total.store(out);
        }
    }
}

fn text_of(number: &Decimal) -> Vec<u8> {
    let mut text = Vec::new();
    number.write(&Notation::default(), &mut text);
    text
}

#[inline(always)]
fn kind_of(total: &Decimal) -> u64 {
    if let Some((_, scale)) = total.as_small() {
        return scale.into();
    }
    match &text_of(total)[..] {
        b"inf" => FINITE + 1,
        b"-inf" => FINITE + 2,
        b"NaN" => FINITE + 3,
        digits => digits.iter().rev().position(|&byte| byte == b'.').unwrap_or(0) as u64,
    }
}

/// A finite `number` so many `times`, with the same decimal places. Any other stays as it is.
#[inline(always)]
fn multiplied(number: Decimal, times: i64) -> Decimal {
    if times == 1 {
        return number;
    }
    let small = number
        .as_small()
        .and_then(|(units, scale)| Some((units.checked_mul(times.into())?, scale)));
    small.map_or_else(|| number.times(times), Decimal::small)
}

#[inline(always)]
fn push_varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline(always)]
fn take_varint(bytes: &mut &[u8]) -> u64 {
    let (mut number, mut shift) = (0, 0);
    while let Some(&byte) = bytes.split_off_first() {
        number |= u64::from(byte & 0x7f) << shift;
        shift += 7;
        if byte < 0x80 {
            break;
        }
    }
    number
}

//! `sum` and `mean`, which are exact. A state is the number of terms as a `u64`, and their [`Decimal`].
//!
//! A float is added as the shortest decimal that reads back as it, so no order of additions rounds.

use super::accumulator::{Accumulator, GroupedRows, MergedSizes, Ranked};
use super::count;
use super::long_sums::LongSums;
use super::terms::Terms;
use crate::Result;
use crate::batch::{BATCH, Lanes, Subset, for_each, lanes, members, select, signed_width, subset};
use crate::cpu::{Cpu, with_wide_vectors};
use crate::exec::rows::Encoding;
use crate::expr::{Batch, DataType, Number, Value};
use crate::key::print::TENS;
use crate::key::{Decimal, Notation};
use crate::shuffle::Found;

/// One term in a group's tally. The bits below it stand for the scales.
const TERM: u64 = 2 << Number::MOST_SCALE;

const MANY_DIGITS: u64 = TENS[14] as u64;

/// A group's words are its sum's units and its *tally*. The units of all groups are at one scale, so adding
/// a term takes no branch. The tally counts the terms, and has a bit for each scale that any of them had.
#[derive(Clone)]
pub(super) struct Sum {
    terms: Terms,
    data_type: DataType,
    /// The scale of the groups' units. It only grows.
    scale: u8,
    /// Whether too many groups' units have proved too large for a greater scale.
    is_scale_fixed: bool,
    /// The terms that the groups' words could not take.
    overflow: LongSums,
}

/// The sum of a group whose units are at `scale`, with the most decimal places of its terms.
#[inline(always)]
fn total_of([units, tally]: [u64; 2], scale: u8) -> Decimal {
    let own = ((tally % TERM) | 1).ilog2() as u8;
    let units = match scale - own {
        0 => units as i64,
        gap => units as i64 / TENS[usize::from(gap)],
    };
    Decimal::small((units.into(), own))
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
    pub fn new(terms: Terms, data_type: DataType) -> Self {
        Self { terms, data_type, scale: 0, is_scale_fixed: false, overflow: LongSums::default() }
    }

    /// Gives `units` the small terms at `scale`, and returns those of `rows` that have fitted there.
    #[inline(always)]
    fn align(&self, scale: u8, rows: Subset, units: &mut Lanes<i64>) -> Subset {
        *units = self.terms.units;
        let others = rows & !Cpu::PLAIN.matches(&self.terms.scales, scale);
        (rows ^ others)
            | select(
                others,
                #[inline(always)]
                |at| {
                    let factor =
                        scale.checked_sub(self.terms.scales[at]).map(|gap| TENS[usize::from(gap)]);
                    let aligned = factor.and_then(|factor| units[at].checked_mul(factor));
                    units[at] = aligned.unwrap_or(0);
                    aligned.is_some()
                },
            )
    }

    /// Gives all groups the greatest scale among `rows`, if those terms and nearly all groups' sums fit there.
    #[cold]
    fn raise_scale(&mut self, rows: Subset, groups: &mut Found<'_>, word: usize) {
        let scale = members(rows).map(|at| self.terms.scales[at]).fold(self.scale, u8::max);
        if self.is_scale_fixed
            || scale == self.scale
            || self.align(scale, rows, &mut [0; BATCH]) != rows
        {
            return;
        }
        let factor = TENS[usize::from(scale - self.scale)];
        let raise = |words: &[u64]| (words[0] as i64).checked_mul(factor);
        // The table checks its size only between batches, so one batch may set only so many sums aside.
        if groups.all(word).filter(|(_, words)| raise(words).is_none()).nth(BATCH).is_some() {
            self.is_scale_fixed = true;
            return;
        }
        for (number, words) in groups.all(word) {
            let raised = raise(words);
            if raised.is_none() {
                self.set_aside(number, [words[0], words[1]]);
            }
            words[0] = raised.unwrap_or(0) as u64;
        }
        self.scale = scale;
    }

    /// Moves the sum in the `words` of the group `number` to the overflow. The caller resets its units.
    #[cold]
    #[inline(never)]
    fn set_aside(&mut self, number: u32, words: [u64; 2]) {
        self.overflow.add(number, &total_of(words, self.scale));
    }

    /// Adds the `units` of some `terms`, which have these `scales`, to the group of the row `at`.
    #[inline(always)]
    fn add(
        &mut self,
        (mut groups, at, word): (Found<'_>, usize, usize),
        units: i64,
        (terms, scales): (u32, u64),
    ) {
        let number = groups.numbers[at % BATCH];
        let words: &mut [u64; 2] = groups.array(at, word);
        let (mut total, has_overflowed) = (words[0] as i64).overflowing_add(units);
        if has_overflowed {
            self.set_aside(number, *words);
            total = units;
        }
        *words = [total as u64, (words[1] + u64::from(terms) * TERM) | scales];
    }

    /// Adds the small terms of `rows` that fit the groups' scale, and returns those rows.
    #[inline(always)]
    fn add_small(
        &mut self,
        (rows, by_group): (Subset, Option<&[Subset]>),
        mut groups: Found<'_>,
        word: usize,
    ) -> Subset {
        let (mut units, mut may_raise) = ([0; BATCH], true);
        let added = loop {
            let added = self.align(self.scale, rows, &mut units);
            if added == rows || !std::mem::take(&mut may_raise) {
                break added;
            }
            self.raise_scale(rows, &mut groups, word);
        };
        let scale_bit = |scale: u8| 1_u64 << (scale % 32);
        let mask = |rows: Subset, at: usize| (rows >> at & 1).wrapping_neg();
        if let Some(by_group) = by_group {
            let terms: Lanes<i64> = lanes(|at| units[at] & mask(added, at) as i64);
            if signed_width(&terms) + BATCH.ilog2() <= i64::BITS {
                let others = !Cpu::PLAIN.matches(&self.terms.scales, self.scale);
                for own in by_group.iter().map(|own| own & added).filter(|&own| own != 0) {
                    let mut sum = 0;
                    for (at, term) in terms.iter().enumerate() {
                        sum += term & mask(own, at) as i64;
                    }
                    let usual = if own & !others == 0 { 0 } else { scale_bit(self.scale) };
                    let scales = members(own & others)
                        .fold(usual, |all, at| all | scale_bit(self.terms.scales[at]));
                    let first = own.trailing_zeros() as usize;
                    self.add((groups.local(), first, word), sum, (own.count_ones(), scales));
                }
                return added;
            }
        }
        // This loop calls nothing, so all that it needs stays in registers.
        let (scales, mut overflowing, mut entries) = (&self.terms.scales, 0, groups.local());
        for_each(
            added,
            #[inline(always)]
            |at| {
                let [total, tally] = entries.array(at, word);
                let Some(sum) = (*total as i64).checked_add(units[at]) else {
                    std::hint::cold_path();
                    return overflowing |= 1 << at;
                };
                (*total, *tally) = (sum as u64, (*tally + TERM) | scale_bit(scales[at]));
            },
        );
        for at in members(overflowing) {
            self.add((groups.local(), at, word), units[at], (1, scale_bit(self.terms.scales[at])));
        }
        added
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
        if let (Some(((units, scale @ ..=Number::MOST_SCALE), _)), DataType::Number, false, 1..) =
            (Decimal::stored_small(&bytes[8..]), self.data_type, is_mean, count::load(bytes))
            && let Ok(units) = units.try_into()
        {
            return encoding.push_small(units, scale, out);
        }
        self.write_any(bytes, is_mean, encoding, out)
    }

    #[inline(never)]
    fn write_any(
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
        &[0; 2]
    }

    #[inline(always)]
    fn read(&mut self, batch: &Batch<'_>) {
        self.terms.read(batch);
    }

    #[inline(never)]
    fn update(
        &mut self,
        _: Ranked<'_, '_>,
        rows: GroupedRows<'_>,
        mut groups: Found<'_>,
        word: usize,
    ) -> usize {
        let (before, terms) = (self.overflow.memory(), rows.rows & self.terms.rows);
        let added = with_wide_vectors(
            #[inline(always)]
            || {
                let mut small = terms & !self.terms.is_large;
                // Once sums have overflowed, terms with many digits would soon make them do so again.
                if before > 0 {
                    small &= subset(|at| self.terms.units[at].unsigned_abs() < MANY_DIGITS);
                }
                self.add_small((small, rows.by_group), groups.local(), word)
            },
        );
        for at in members(terms & !added) {
            let (Self { terms, overflow, .. }, number) = (&mut *self, groups.numbers[at]);
            groups.array::<2>(at, word)[1] += TERM;
            match terms.is_large >> at & 1 {
                0 => overflow.add_small(number, (terms.units[at].into(), terms.scales[at])),
                _ => overflow.add(number, terms.large(at)),
            }
        }
        self.overflow.memory() - before
    }

    #[inline(always)]
    fn state(&mut self, number: u32, words: &[u64], out: &mut Vec<u8>) {
        let (terms, mut total) = (words[1] / TERM, total_of([words[0], words[1]], self.scale));
        if let Some(more) = self.overflow.take(number) {
            total.add(&more);
        }
        encode(terms, &total, out);
    }

    #[inline(always)]
    fn row_state(&self, _: Ranked<'_, '_>, at: usize, out: &mut Vec<u8>) {
        match (self.terms.rows >> at & 1, self.terms.is_large >> at & 1) {
            (0, _) => encode(0, &Decimal::default(), out),
            (_, 0) => encode(
                1,
                &Decimal::small((self.terms.units[at].into(), self.terms.scales[at])),
                out,
            ),
            _ => encode(1, self.terms.large(at), out),
        }
    }

    fn clear(&mut self) {
        (self.scale, self.is_scale_fixed, self.overflow) = Default::default();
    }

    #[inline(always)]
    fn size(&self, bytes: &[u8]) -> usize {
        Decimal::stored_small(&bytes[8..]).map_or_else(|| decode(bytes).2, |small| 8 + small.1)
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

//! One `sum` or `mean` of all groups.

use std::collections::HashMap;

use crate::batch::{BATCH, Lanes, Places, Subset, members};
use crate::cpu::with_bit_instructions;
use crate::format::text::RowBatch;
use crate::jobs::group::state::append_sum;
use crate::key::{Decimal, Integers, Notation};
use crate::shuffle::Found;

/// A group's words are the two halves of its sum's units, and `terms << 8 | scale`.
pub(super) struct Sums {
    column: usize,
    first_word: usize,
    /// The batch's terms, and the rows that have one.
    units: Lanes<i128>,
    scales: Lanes<u8>,
    has_term: Subset,
    /// By number, the sum of the terms that a group's words could not take.
    overflow: HashMap<u32, Decimal>,
}

#[inline(always)]
fn load([low, high, tally]: [u64; 3]) -> (u64, (i128, u8)) {
    (tally >> 8, (i128::from(high) << 64 | i128::from(low), tally as u8))
}

impl Sums {
    pub const FRESH: [u64; 3] = [0; 3];

    pub fn new(column: usize, first_word: usize) -> Self {
        let (units, scales) = ([0; BATCH], [0; BATCH]);
        Self { column, first_word, units, scales, has_term: 0, overflow: HashMap::new() }
    }

    /// Reads the terms of `rows`. A row whose term is unreadable or long is `left`.
    #[inline(never)]
    pub fn read(&mut self, rows: &RowBatch<'_>, left: &mut Subset, notation: &Notation) {
        let (column, mut cells) = (self.column, Places::EMPTY);
        *left |= rows.find(column, column, &mut cells);
        let integers = Integers::read(rows.text(), &cells);
        with_bit_instructions(
            #[inline(always)]
            || {
                (self.units, self.scales) = (integers.values.map(i128::from), [0; BATCH]);
                self.has_term = rows.all();
                for at in members(rows.all() & !*left & !integers.plain) {
                    let text = rows.cell(cells.get(at), column).plain_text();
                    match text.map(|text| Decimal::parse(text, notation)) {
                        Some(Ok(None)) => self.has_term ^= 1 << at,
                        Some(Ok(Some(term))) if let Some(term) = term.as_small() => {
                            (self.units[at], self.scales[at]) = term;
                        }
                        _ => *left |= 1 << at,
                    }
                }
            },
        );
    }

    /// Returns how many bytes it has taken.
    #[inline(never)]
    pub fn fold(&mut self, mut groups: Found<'_>, left: Subset) -> usize {
        let (first_word, before) = (self.first_word, self.overflow.len());
        for at in members(self.has_term & !left) {
            let term = (self.units[at], self.scales[at]);
            let (number, words) = (groups.numbers[at], groups.array(at, first_word));
            let (terms, total) = load(*words);
            let (units, scale) = Decimal::add_small(total, term).unwrap_or_else(|| {
                std::hint::cold_path();
                self.overflow.entry(number).or_default().add(&Decimal::small(term));
                total
            });
            *words = [units as u64, (units >> 64) as u64, (terms + 1) << 8 | u64::from(scale)];
        }
        (self.overflow.len() - before) * 4 * size_of::<Decimal>()
    }

    /// Appends the slot of group `number`, which has `words`.
    #[inline(always)]
    pub fn append(&mut self, number: u32, words: &[u64], out: &mut Vec<u8>) {
        let (terms, total) = load(*words[self.first_word..].first_chunk().unwrap());
        let mut total = Decimal::small(total);
        if !self.overflow.is_empty()
            && let Some(more) = self.overflow.remove(&number)
        {
            total.add(&more);
        }
        append_sum(terms, &total, out);
    }
}

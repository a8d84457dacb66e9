//! The terms that a group's two words cannot take, such as floats of 17 digits and their squares.

use foldhash::HashMap;

use crate::key::Decimal;

/// What a map takes for an entry at most, while it grows.
const ENTRY_BYTES: usize = 4 * size_of::<Decimal>();

/// Sums by the numbers of their groups.
#[derive(Clone, Default)]
pub(super) struct LongSums {
    /// The units of a group's terms that have one scale. Those add up without being aligned.
    by_scale: HashMap<(u32, u8), i128>,
    /// The rest of each sum.
    totals: HashMap<u32, Decimal>,
    /// The digits of the terms that have more than 38, in bytes.
    big_bytes: usize,
}

impl LongSums {
    /// The bytes that it takes at most, until it is drained.
    pub fn memory(&self) -> usize {
        (self.by_scale.len() * 3 / 2 + self.totals.len()) * ENTRY_BYTES + self.big_bytes
    }

    #[inline(always)]
    pub fn add_small(&mut self, group: u32, (units, scale): (i128, u8)) {
        let sum = self.by_scale.entry((group, scale)).or_default();
        match sum.checked_add(units) {
            Some(total) => *sum = total,
            None => self
                .totals
                .entry(group)
                .or_default()
                .add(&Decimal::small((std::mem::replace(sum, units), scale))),
        }
    }

    #[inline(always)]
    pub fn add(&mut self, group: u32, term: &Decimal) {
        if let Some(small) = term.as_small() {
            return self.add_small(group, small);
        }
        let mut stored = Vec::new();
        term.store(&mut stored);
        self.big_bytes += stored.len();
        self.totals.entry(group).or_default().add(term);
    }

    /// Takes out the sum of `group`, if it has any.
    #[inline(always)]
    pub fn take(&mut self, group: u32) -> Option<Decimal> {
        if !self.by_scale.is_empty() {
            self.add_up();
        }
        if self.totals.is_empty() { None } else { self.totals.remove(&group) }
    }

    #[cold]
    fn add_up(&mut self) {
        for ((group, scale), units) in std::mem::take(&mut self.by_scale) {
            self.totals.entry(group).or_default().add(&Decimal::small((units, scale)));
        }
    }
}

//! Finds the groups of keys that are small natural numbers, without hashing those keys.

use crate::batch::{BATCH, Lanes, Subset, lanes, members, subset, subset_by_words};
use crate::cpu::{Cpu, with_wide_vectors};
use crate::expr::{Batch, Values};

/// With more keys than this, the index would miss the cache as often as the hash table does.
const MOST_KEYS: usize = 1 << 20;

/// The numbers that the hash table has given to keys, in an array by the keys' values.
pub(super) struct DirectIndex {
    slot: usize,
    /// The number of the key `k` is at `k + 1`, or else 0. The first element stands for all other keys.
    numbers: Vec<u32>,
    most_keys: u64,
    /// The element of each row of the batch.
    places: Lanes<u32>,
    /// Whether most of the batch's integer keys have elements.
    is_in_use: bool,
}

impl DirectIndex {
    /// For the key in `slot`. It takes at most `bytes`.
    pub fn new(slot: usize, bytes: usize) -> Self {
        let most_keys = (bytes / size_of::<u32>() / 2).min(MOST_KEYS) as u64;
        Self { slot, numbers: vec![0], most_keys, places: [0; BATCH], is_in_use: false }
    }

    /// Gives `numbers` those that it knows for the live rows of `batch`, and returns those rows. The
    /// other rows get 0. It also returns the rows that have the key of the row before them.
    #[inline(never)]
    pub fn find(&mut self, batch: &Batch<'_>, numbers: &mut Lanes<u32>) -> (Subset, Subset) {
        self.is_in_use = false;
        let vector = batch.vector(self.slot);
        let Values::Numbers(keys) = &vector.values else { return (0, 0) };
        let rows = batch.live() & vector.valid & !keys.wide & Cpu::PLAIN.matches(&keys.scales, 0);
        let (Self { numbers: known, most_keys, places, is_in_use, .. }, keys) =
            (self, &*keys.units);
        with_wide_vectors(
            #[inline(always)]
            || {
                *places = lanes(|at| {
                    let key = keys[at] as u64 | (rows >> at & 1).wrapping_sub(1);
                    if key < *most_keys { key as u32 + 1 } else { 0 }
                });
                // Finding a few rows here would not repay a second visit to memory for the batch.
                *is_in_use = 2 * subset(|at| places[at] != 0).count_ones() > rows.count_ones();
                let mut found = 0;
                if *is_in_use {
                    let greatest = places.iter().fold(0, |greatest, &place| place.max(greatest));
                    if greatest as usize >= known.len() {
                        known.resize(greatest as usize + 1, 0);
                    }
                    for (number, &place) in numbers.iter_mut().zip(&*places) {
                        *number = known[place as usize];
                    }
                    found = subset(|at| numbers[at] != 0);
                }
                if found == rows {
                    return (found, 0);
                }
                let mut before = [0; BATCH];
                before[1..].copy_from_slice(&keys[..BATCH - 1]);
                (found, subset_by_words(|at| keys[at] == before[at]) & rows & rows << 1)
            },
        )
    }

    /// Notes the `numbers` of some `rows` of the batch that it was last asked about.
    #[inline(always)]
    pub fn note(&mut self, rows: Subset, numbers: &Lanes<u32>) {
        if self.is_in_use {
            members(rows).for_each(|at| self.numbers[self.places[at] as usize] = numbers[at]);
            self.numbers[0] = 0;
        }
    }

    pub fn clear(&mut self) {
        self.numbers.truncate(1);
    }
}

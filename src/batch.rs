//! Work on a batch of rows, a column at a time: arrays that compilers turn into vector code, and
//! subsets of the rows as the bits of a word.

use crate::cpu::Cpu;

/// The most rows in a batch. It is also about as many misses in cache as can be under way.
pub(crate) const BATCH: usize = Subset::BITS as usize;

/// A value for each row of a batch. Those past its last row mean nothing.
pub(crate) type Lanes<T> = [T; BATCH];

/// Bit `at` stands for the row at that place.
pub(crate) type Subset = u64;

/// Where a piece of each row lies in a buffer.
#[derive(Clone, PartialEq)]
pub(crate) struct Places {
    pub starts: Lanes<u32>,
    pub lens: Lanes<u32>,
}

impl Places {
    pub const EMPTY: Self = Self { starts: [0; BATCH], lens: [0; BATCH] };

    #[inline(always)]
    pub fn get(&self, at: usize) -> (u32, u32) {
        (self.starts[at % BATCH], self.lens[at % BATCH])
    }

    /// The places of `rows`, one after another.
    #[inline(always)]
    pub fn compacted(&self, rows: Subset) -> Self {
        let mut compact = self.clone();
        for (nth, at) in members(rows).enumerate() {
            (compact.starts[nth], compact.lens[nth]) = self.get(at);
        }
        compact
    }

    #[inline(always)]
    pub fn set(&mut self, at: usize, span: std::ops::Range<usize>) {
        (self.starts[at % BATCH], self.lens[at % BATCH]) =
            (span.start as u32, (span.end - span.start) as u32);
    }
}

/// The places that are `wanted`, which should take no branch.
#[inline(always)]
pub(crate) fn subset(mut wanted: impl FnMut(usize) -> bool) -> Subset {
    let mut flags = [0; BATCH];
    for (at, flag) in flags.iter_mut().enumerate() {
        *flag = u8::from(wanted(at));
    }
    Cpu::PLAIN.matches(&flags, 1)
}

/// Those of `rows` that are `wanted`, which should take no branch. Unless the rows are few, it is asked
/// about every place.
#[inline(always)]
pub(crate) fn subset_of(rows: Subset, wanted: impl FnMut(usize) -> bool) -> Subset {
    if rows.count_ones() > 8 {
        return subset(wanted) & rows;
    }
    select(rows, wanted)
}

/// Those of `rows` that are `wanted`, which is asked about no other place.
#[inline(always)]
pub(crate) fn select(rows: Subset, mut wanted: impl FnMut(usize) -> bool) -> Subset {
    // A `fold` would not be inlined, and so would lose the caller's choice of instructions.
    let mut found = 0;
    for at in members(rows) {
        found |= Subset::from(wanted(at % BATCH)) << at;
    }
    found
}

/// Shows `visit` each of `rows`, in a loop without branches if they are all.
#[inline(always)]
pub(crate) fn for_each(rows: Subset, mut visit: impl FnMut(usize)) {
    if rows == Subset::MAX {
        for at in 0..BATCH {
            visit(at);
        }
    } else {
        for at in members(rows) {
            visit(at % BATCH);
        }
    }
}

/// The `value` of each place. Unlike `array::from_fn`, it is always inlined.
#[inline(always)]
pub(crate) fn lanes<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> Lanes<T> {
    let mut lanes = [T::default(); BATCH];
    for (at, lane) in lanes.iter_mut().enumerate() {
        *lane = value(at);
    }
    lanes
}

/// The first `len` places, of which there is at least one.
#[inline(always)]
pub(crate) fn all_of(len: usize) -> Subset {
    Subset::MAX >> (BATCH - len)
}

/// The places in `subset`, in order.
#[inline(always)]
pub(crate) fn members(subset: Subset) -> impl Iterator<Item = usize> + Clone {
    #[derive(Clone)]
    struct Members(Subset);
    impl Iterator for Members {
        type Item = usize;
        #[inline(always)]
        fn next(&mut self) -> Option<usize> {
            let at = std::num::NonZero::new(self.0)?.trailing_zeros();
            self.0 &= self.0 - 1;
            Some(at as usize)
        }
    }
    Members(subset)
}

/// The members of `among` that `nths` picks, where bit `n` stands for the n-th member.
#[inline(always)]
pub(crate) fn spread(nths: Subset, among: Subset) -> Subset {
    if among & among.wrapping_add(1) == 0 {
        return nths & among;
    }
    members(among).enumerate().fold(0, |picked, (nth, at)| picked | (nths >> nth & 1) << at)
}

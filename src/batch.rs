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

/// As [`subset`], where `wanted` works on 64-bit values. Packing their flags into bytes would be slow.
#[inline(always)]
pub(crate) fn subset_by_words(mut wanted: impl FnMut(usize) -> bool) -> Subset {
    let mut found = 0;
    for at in 0..BATCH {
        found |= if wanted(at) { 1 << at } else { 0 };
    }
    found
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

/// For each of `rows`, the eight bytes at its offset in `text`, the first one lowest, or 0 if the text has fewer.
#[inline(always)]
pub(crate) fn words_at(text: &[u8], offsets: &Lanes<u32>, rows: Subset) -> Lanes<u64> {
    let (mut words, mut greatest) = ([0; BATCH], 0);
    for &offset in offsets {
        greatest = greatest.max(offset);
    }
    if rows.count_ones() > 16 && text.len() >= greatest as usize + 8 {
        for (word, &offset) in words.iter_mut().zip(offsets) {
            // SAFETY: eight bytes of the text follow the greatest offset, as was just checked.
            let bytes = unsafe { text.get_unchecked(offset as usize..offset as usize + 8) };
            *word = u64::from_le_bytes(bytes.try_into().expect("they are eight"));
        }
        return words;
    }
    for at in members(rows).map(|at| at % BATCH) {
        if let Some(bytes) = text.get(offsets[at] as usize..offsets[at] as usize + 8) {
            words[at] = u64::from_le_bytes(bytes.try_into().expect("they are eight"));
        }
    }
    words
}

/// How many bits, with the sign's, hold each of `integers`.
#[inline(always)]
pub(crate) fn signed_width(integers: &Lanes<i64>) -> u32 {
    let mut changes = 0;
    for &integer in integers {
        changes |= integer ^ integer << 1;
    }
    i64::BITS - changes.leading_zeros()
}

/// Gives `products` those of `a` and `b`, and returns those of `rows` where they do not fit.
#[inline(always)]
pub(crate) fn multiply(
    (a, b): (&Lanes<i64>, &Lanes<i64>),
    rows: Subset,
    products: &mut Lanes<i64>,
) -> Subset {
    // The other lanes may hold anything.
    let width = |all: &Lanes<i64>| match rows {
        Subset::MAX => signed_width(all),
        _ => signed_width(&lanes(|at| all[at] & (rows >> at & 1).wrapping_neg() as i64)),
    };
    let widths = (width(a), width(b));
    // Only AVX-512 multiplies wider lanes in one step.
    if widths.0.max(widths.1) <= i32::BITS {
        for at in 0..BATCH {
            products[at] = i64::from(a[at] as i32) * i64::from(b[at] as i32);
        }
        return 0;
    }
    for at in 0..BATCH {
        products[at] = a[at].wrapping_mul(b[at]);
    }
    if widths.0 + widths.1 <= i64::BITS {
        return 0;
    }
    select(rows, |at| a[at].checked_mul(b[at]).is_none())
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
    let wanted = members(among).take((Subset::BITS - nths.leading_zeros()) as usize);
    wanted.enumerate().fold(0, |picked, (nth, at)| picked | (nths >> nth & 1) << at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_are_right_or_reported() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut integers = || -> Lanes<i64> {
                let shift = random.u32(..64);
                std::array::from_fn(|_| random.i64(..) >> shift)
            };
            let (a, b, mut products) = (integers(), integers(), [0; BATCH]);
            let rows = random.u64(..) | if random.bool() { Subset::MAX } else { 0 };
            let unfit = multiply((&a, &b), rows, &mut products);
            for at in members(rows) {
                let product = (unfit >> at & 1 == 0).then_some(products[at]);
                assert_eq!(product, a[at].checked_mul(b[at]));
            }
        }
    }

    #[test]
    fn words_past_the_text_are_zero() {
        let (mut random, text) = (fastrand::Rng::with_seed(2), Vec::from_iter(1..=200));
        for end in 185..210 {
            let offsets: Lanes<u32> = std::array::from_fn(|_| random.u32(170..end));
            let expected = offsets.map(|offset| {
                let bytes = text.get(offset as usize..).and_then(<[u8]>::first_chunk);
                bytes.map_or(0, |bytes| u64::from_le_bytes(*bytes))
            });
            assert_eq!(words_at(&text, &offsets, Subset::MAX), expected);
        }
    }
}

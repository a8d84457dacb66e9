//! A search among sorted words, for a whole batch at a time.

/// Ascending numbers, searched by a table of their top bits and then a few halvings.
#[derive(Default)]
pub(crate) struct DigitSearch {
    /// The numbers, and enough of the greatest one that no search leaves them.
    sorted: Vec<u64>,
    least: u64,
    shift: u32,
    /// For each bucket of `(number - least) >> shift`, how many numbers are in earlier ones.
    below: Vec<u32>,
    /// A power of two, or 0, such that no bucket holds twice as many numbers.
    first_step: u32,
}

impl DigitSearch {
    const BUCKETS_FOR_A_NUMBER: usize = 8;

    /// The most bytes that it takes for each number.
    pub const BYTES_FOR_A_NUMBER: usize =
        3 * size_of::<u64>() + 2 * Self::BUCKETS_FOR_A_NUMBER * size_of::<u32>();

    pub fn new(mut sorted: Vec<u64>) -> Self {
        let (least, most) = (*sorted.first().unwrap_or(&0), *sorted.last().unwrap_or(&0));
        let bits = (sorted.len() * Self::BUCKETS_FOR_A_NUMBER).max(2).next_power_of_two().ilog2();
        let shift = (u64::BITS - (most - least).leading_zeros()).saturating_sub(bits);
        let mut below = vec![0; ((most - least) >> shift) as usize + 1];
        sorted.iter().for_each(|number| below[((number - least) >> shift) as usize] += 1);
        let fullest = below.iter().max().map_or(0, |&count| count as usize);
        let mut before = 0;
        below.iter_mut().for_each(|count| before += std::mem::replace(count, before));
        let first_step = (fullest + 1).next_power_of_two() / 2;
        sorted.resize(sorted.len() + 2 * first_step + 1, u64::MAX);
        Self { sorted, least, shift, below, first_step: first_step as u32 }
    }

    /// The number that `count` others are before, or else `u64::MAX`.
    #[inline(always)]
    pub fn after(&self, count: u32) -> u64 {
        self.sorted[count as usize]
    }

    /// For each `wanted` number, how many of these are less. It takes no branch that depends on that.
    #[inline(always)]
    pub fn count_below<const N: usize>(&self, wanted: &[u64; N]) -> [u32; N] {
        let (&Self { least, shift, first_step, .. }, sorted, below) =
            (self, &self.sorted[..], &self.below[..]);
        let last_bucket = below.len().checked_sub(1).expect("there is a bucket");
        // The bounds are kept without a branch, so that the loops become vector code.
        let (last, mut counts, mut step) =
            (sorted.len().checked_sub(1).expect("it is filled up"), [0; N], first_step);
        for (count, wanted) in counts.iter_mut().zip(wanted) {
            *count = below[((wanted.saturating_sub(least) >> shift) as usize).min(last_bucket)];
        }
        while step > 0 {
            for (count, &wanted) in counts.iter_mut().zip(wanted) {
                let is_less = sorted[((*count + step - 1) as usize).min(last)] < wanted;
                *count = std::hint::select_unpredictable(is_less, *count + step, *count);
            }
            step /= 2;
        }
        counts
    }
}

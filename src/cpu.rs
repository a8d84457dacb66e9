//! Instructions that are chosen at run time, so that one build runs on every processor.

use wide::u8x16;

/// Defines a function that runs its `work` with x86-64's `features` if the processor has them all, and
/// else hands it to `otherwise`.
macro_rules! tier {
    ($(#[$doc:meta])* $name:ident, $has_all:ident, [$($feature:tt),*], $otherwise:expr) => {
        #[cfg(target_arch = "x86_64")]
        static $has_all: std::sync::LazyLock<bool> =
            std::sync::LazyLock::new(|| $(std::arch::is_x86_feature_detected!($feature))&&*);

        $(#[$doc])*
        #[inline(always)]
        pub(crate) fn $name<T>(work: impl FnOnce() -> T) -> T {
            #[cfg(target_arch = "x86_64")]
            {
                $(#[target_feature(enable = $feature)])*
                fn tuned<T>(work: impl FnOnce() -> T) -> T {
                    work()
                }
                if *$has_all {
                    // SAFETY: the processor has these features, as was just checked.
                    return unsafe { tuned(work) };
                }
            }
            $otherwise(work)
        }
    };
}

#[inline(always)]
fn plainly<T>(work: impl FnOnce() -> T) -> T {
    work()
}

tier!(
    /// Runs `work`, which must be inlined, with bit instructions and 256-bit vectors where there are any.
    /// Counting a word's bits then takes one instruction instead of a dozen.
    with_bit_instructions,
HAS_BIT_INSTRUCTIONS,
["popcnt", "lzcnt", "bmi1", "bmi2", "avx2", "movbe"],
    plainly
);

tier!(
    /// As [`with_bit_instructions`], for a loop over a batch's lanes, with 512-bit vectors where there are any.
    with_wide_vectors,
HAS_WIDE_VECTORS,
[
        "popcnt", "lzcnt", "bmi1", "bmi2", "movbe", "avx512f", "avx512bw", "avx512cd", "avx512dq",
        "avx512vl", "avx512vpopcntdq"
    ],
    with_bit_instructions
);

/// Whether the processor has the features of [`with_wide_vectors`], and AVX-512 VBMI2's packing of bytes.
pub(crate) fn can_list_bits() -> bool {
    #[cfg(target_arch = "x86_64")]
    return *HAS_WIDE_VECTORS && std::arch::is_x86_feature_detected!("avx512vbmi2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Operations that one instruction does on some processors, and that compilers do not find by themselves.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
pub(crate) struct Cpu {
    /// Set only where the processor has the features of [`with_bit_instructions`], and of [`with_wide_vectors`].
    has_bits: bool,
    is_wide: bool,
}

impl Cpu {
    /// What every processor can do.
    pub const PLAIN: Self = Self { has_bits: false, is_wide: false };

    /// Runs `work`, which must be inlined, with all that this processor can do.
    #[inline(always)]
    pub fn best<T>(work: impl FnOnce(Self) -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        if *HAS_WIDE_VECTORS {
            return with_wide_vectors(
                #[inline(always)]
                || work(Self { has_bits: true, is_wide: true }),
            );
        } else if *HAS_BIT_INSTRUCTIONS {
            return with_bit_instructions(
                #[inline(always)]
                || work(Self { has_bits: true, is_wide: false }),
            );
        }
        work(Self::PLAIN)
    }

    /// The bits of `word` under `mask`, moved together.
    #[inline(always)]
    pub fn extract(self, word: u64, mut mask: u64) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if self.has_bits {
            // SAFETY: the processor has BMI2.
            return unsafe { std::arch::x86_64::_pext_u64(word, mask) };
        }
        // A step for each run of ones.
        let (mut packed, mut filled) = (0, 0);
        while mask != 0 {
            let start = mask.trailing_zeros();
            let rest = mask & mask.wrapping_add(1 << start);
            packed |= (word & (mask ^ rest)) >> (start - filled);
            filled += (mask >> start).trailing_ones();
            mask = rest;
        }
        packed
    }

    /// A bit for each of `bytes` that is `byte`.
    #[inline(always)]
    pub fn matches(self, bytes: &[u8; 64], byte: u8) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if self.is_wide {
            use std::arch::x86_64::{_mm512_cmpeq_epi8_mask, _mm512_loadu_si512, _mm512_set1_epi8};
            // SAFETY: the processor has AVX-512BW, and the load is of the array's 64 bytes.
            return unsafe {
                _mm512_cmpeq_epi8_mask(
                    _mm512_loadu_si512(bytes.as_ptr().cast()),
                    _mm512_set1_epi8(byte as i8),
                )
            };
        }
        let wanted = u8x16::splat(byte);
        bytes.as_chunks::<16>().0.iter().enumerate().fold(0, |bits, (lane, bytes)| {
            bits | u64::from(u8x16::from_array(*bytes).simd_eq(wanted).to_bitmask()) << (16 * lane)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Cpu;

    #[test]
    fn extraction_keeps_the_masked_bits_in_order() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let (word, mask) = (random.u64(..), random.u64(..) | random.u64(..));
            let kept = (0..64).rev().filter(|bit| mask >> bit & 1 == 1);
            let expected = kept.fold(0, |packed, bit| packed << 1 | word >> bit & 1);
            assert_eq!(Cpu::PLAIN.extract(word, mask), expected);
            assert_eq!(Cpu::best(|cpu| cpu.extract(word, mask)), expected);
        }
    }

    #[test]
    fn matching_marks_the_equal_bytes() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..100 {
            let bytes: [u8; 64] = std::array::from_fn(|_| random.u8(253..));
            let expected = (0..64).filter(|&at| bytes[at] == 255).map(|at| 1 << at).sum::<u64>();
            assert_eq!(Cpu::PLAIN.matches(&bytes, 255), expected);
            assert_eq!(Cpu::best(|cpu| cpu.matches(&bytes, 255)), expected);
        }
    }
}

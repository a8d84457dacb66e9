//! Instructions that are chosen at run time, so that one build runs on every processor.

/// Defines a function that runs its `work` with x86-64's `features` if the processor has them all, and
/// else hands it to `otherwise`.
macro_rules! tier {
    ($(#[$doc:meta])* $name:ident, [$($feature:tt),*], $otherwise:expr) => {
        $(#[$doc])*
        #[inline(always)]
        pub(crate) fn $name<T>(work: impl FnOnce() -> T) -> T {
            #[cfg(target_arch = "x86_64")]
            {
                $(#[target_feature(enable = $feature)])*
                fn tuned<T>(work: impl FnOnce() -> T) -> T {
                    work()
                }
                static HAS_ALL: std::sync::LazyLock<bool> =
                    std::sync::LazyLock::new(|| $(std::arch::is_x86_feature_detected!($feature))&&*);
                if *HAS_ALL {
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
    ["popcnt", "lzcnt", "bmi1", "bmi2", "avx2", "movbe"],
    plainly
);

tier!(
    /// As [`with_bit_instructions`], for a loop over a batch's lanes, with 512-bit vectors where there are any.
    with_wide_vectors,
    [
        "popcnt", "lzcnt", "bmi1", "bmi2", "movbe", "avx512f", "avx512bw", "avx512cd", "avx512dq",
        "avx512vl", "avx512vpopcntdq"
    ],
    with_bit_instructions
);

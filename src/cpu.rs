//! Instructions that are chosen at run time, so that one build runs on every processor.

/// Runs `work`, which must be inlined, with x86-64's bit and vector instructions where the processor has them.
/// Counting a word's bits then takes one instruction instead of a dozen.
#[inline(always)]
pub(crate) fn with_bit_instructions<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;

        #[target_feature(enable = "popcnt,lzcnt,bmi1,bmi2,avx2,movbe")]
        fn tuned<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        static HAS_ALL: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
            has!("popcnt")
                && has!("lzcnt")
                && has!("bmi1")
                && has!("bmi2")
                && has!("avx2")
                && has!("movbe")
        });
        if *HAS_ALL {
            // SAFETY: the processor has these features, as was just checked.
            return unsafe { tuned(work) };
        }
    }
    work()
}

//! Instructions that are chosen at run time, so that one build runs on every processor.

/// Runs `work`, which must be inlined, with x86-64's bit instructions where the processor has them.
/// Counting a word's bits then takes one instruction instead of a dozen.
#[inline(always)]
pub(crate) fn with_bit_instructions<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;

        #[target_feature(enable = "popcnt,bmi1,bmi2")]
        fn tuned<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if has!("popcnt") && has!("bmi1") && has!("bmi2") {
            // SAFETY: the processor has these features, as was just checked.
            return unsafe { tuned(work) };
        }
    }
    work()
}

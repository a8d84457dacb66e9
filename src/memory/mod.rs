//! Where a process's memory goes: one arena for rows that wait, and small buffers that are reused.

mod arena;
mod budget;
mod buffer;
mod code;
mod heap;
mod huge;
mod spill;
mod turns;

pub(crate) use arena::{Arena, is_long};
pub use budget::Budget;
pub(crate) use budget::TransferBuffers;
pub(crate) use buffer::Buffer;
pub(crate) use code::release_code_pages;
pub(crate) use heap::{keep_freed_blocks, trim_heap};
pub(crate) use huge::{vacate, with_huge_pages};
pub(crate) use spill::SpillDir;
pub(crate) use turns::Turns;

/// Frees `scratch` if a long row has grown it, since every worker would else keep as much.
#[inline(always)]
pub(crate) fn free_if_long(scratch: &mut Vec<u8>) {
    if scratch.capacity() > arena::LONG_ROW {
        std::hint::cold_path();
        *scratch = Vec::new();
    }
}

/// Asks the processor to bring `value` into cache, without waiting for it.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    prefetch_at(std::slice::from_ref(value), 0);
}

/// As [`prefetch`], for `items[at]`, which need not exist.
#[inline(always)]
pub(crate) fn prefetch_at<T>(items: &[T], at: usize) {
    let value = items.as_ptr().wrapping_add(at);
    // SAFETY: a prefetch has no effect but on the cache, and every x86-64 has this one.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(value.cast());
    }
    // SAFETY: as above, for every ARM64.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{0}]", in(reg) value, options(nostack, readonly, preserves_flags));
    }
    let _ = value;
}

//! Tunes glibc's heap for a worker that has memory to spare.
//!
//! Readers and tables take and free megabytes at a time. Left alone, glibc hands each such block back to the
//! kernel, and the page faults of the next one take a quarter of a short query's time.

use super::Budget;
use super::huge::with_huge_pages;

/// The part of a worker's share of the arena that may stay in its heap once it has been freed.
const KEPT_SHARE: usize = 64;

/// glibc maps a block of 32 MiB or more by itself, whatever it is told.
const BLOCK_SIZES: std::ops::RangeInclusive<usize> = 8 << 20..=30 << 20;

/// Has the process's heaps keep what is freed, and this thread's heap use huge pages.
pub(crate) fn keep_freed_blocks(budget: &Budget) {
    let block = (budget.arena / budget.workers / KEPT_SHARE / 2).min(*BLOCK_SIZES.end());
    if !BLOCK_SIZES.contains(&block) {
        return;
    }
    set_thresholds(block + (1 << 20), 2 * block + (2 << 20));
    // Nothing is written to these. Their addresses stay in the heap, and so does the advice on them.
    std::hint::black_box([with_huge_pages::<u8>(block), with_huge_pages(block)]);
}

/// Has vectors of `bytes` or more go back to the system when they are freed. Left alone, glibc keeps
/// blocks as large as any that it has seen freed, up to 32 MiB, for each thread.
pub(super) fn stop_keeping_blocks_of(bytes: usize) {
    set_thresholds(bytes, bytes);
    trim_heap();
}

/// Returns the heap's free pages to the system. Left alone, they serve only the thread that freed them.
pub(crate) fn trim_heap() {
    // SAFETY: the call takes an integer only, and locks what it changes.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// A block of `mapped` bytes gets a mapping of its own, and a heap shrinks when `trimmed` bytes at its end are free.
fn set_thresholds(mapped: usize, trimmed: usize) {
    // SAFETY: the calls take integers only, and lock what they change.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, mapped as i32);
        libc::mallopt(libc::M_TRIM_THRESHOLD, trimmed as i32);
    }
    let _ = (mapped, trimmed);
}

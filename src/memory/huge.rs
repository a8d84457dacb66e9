//! Vectors for tables that are probed at random, where a miss in the TLB costs as much as one in cache.

const HUGE_PAGE: usize = 2 << 20;

/// `Vec::with_capacity`, with the whole huge pages inside it asked for as such.
pub(crate) fn with_huge_pages<T>(capacity: usize) -> Vec<T> {
    let mut vector = Vec::<T>::with_capacity(capacity);
    let start = vector.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let len = (capacity * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    #[cfg(target_os = "linux")]
    if len > 0 {
        // SAFETY: the range lies within the vector's allocation, and this advice changes no contents.
        // A kernel without huge pages refuses it, and is merely slower.
        let _ = unsafe {
            rustix::mm::madvise(start.add(skipped).cast(), len, rustix::mm::Advice::LinuxHugepage)
        };
    }
    let _ = len;
    vector
}

/// Empties a vector and keeps its addresses, but gives its memory back to the system.
pub(crate) fn vacate<T: Copy>(vector: &mut Vec<T>) {
    let (start, page) = (vector.as_mut_ptr().cast::<u8>(), rustix::param::page_size());
    let skipped = start.align_offset(page);
    let len = size_of_val(&vector[..]).saturating_sub(skipped) / page * page;
    vector.clear();
    #[cfg(target_os = "linux")]
    if len > 0 {
        // SAFETY: the range is whole pages of the vector's spare capacity, whose contents are never read.
        // If the kernel refuses, they merely stay resident.
        let _ = unsafe {
            rustix::mm::madvise(start.add(skipped).cast(), len, rustix::mm::Advice::LinuxDontNeed)
        };
    }
    let _ = len;
}

//! The program's own code, which counts towards `--memory` for as long as it is mapped in.

/// Unmaps the pages of code that have run so far, most of which only parsed flags or made a plan. They stay
/// in the page cache, and those that run again come back.
#[cfg(target_os = "linux")]
pub(crate) fn release_code_pages() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let own_code = release_code_pages as fn() as usize;
    let span = |line: &str| {
        let (start, end) = line.split_once(" r-xp ")?.0.split_once('-')?;
        Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    };
    if let Some(code) = maps.lines().filter_map(span).find(|span| span.contains(&own_code)) {
        // SAFETY: the mapping is a file's and cannot be written, so its pages are read again as they were.
        unsafe { libc::madvise(code.start as *mut _, code.len(), libc::MADV_DONTNEED) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn release_code_pages() {}

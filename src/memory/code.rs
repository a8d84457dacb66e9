//! The program's own code, which counts towards `--memory` for as long as it is mapped in.

/// Unmaps the pages of code and constants that have been used so far, most of which only started the program,
/// parsed flags or made a plan. They stay in the page cache, and those that are used again come back.
#[cfg(target_os = "linux")]
pub(crate) fn release_code_pages() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let mappings = Vec::from_iter(maps.lines().filter_map(Mapping::parse));
    let own_code = release_code_pages as fn() as usize;
    let Some(code) = mappings.iter().find(|own| own.span.contains(&own_code)) else { return };
    // The read-only mapping after the code is left alone, since the loader has written addresses into it.
    let is_constants = |own: &&Mapping<'_>| {
        (own.access, own.file, own.span.end) == ("r--p", code.file, code.span.start)
    };
    for Mapping { span, .. } in mappings.iter().filter(is_constants).chain([code]) {
        // SAFETY: the mapping is a file's and has never been written, so its pages are read again as they were.
        unsafe { libc::madvise(span.start as *mut _, span.len(), libc::MADV_DONTNEED) };
    }
}

/// A line of `/proc/self/maps`.
#[cfg(target_os = "linux")]
struct Mapping<'a> {
    span: std::ops::Range<usize>,
    access: &'a str,
    /// The device and the inode.
    file: (&'a str, &'a str),
}

#[cfg(target_os = "linux")]
impl<'a> Mapping<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.split_ascii_whitespace();
        let (start, end) = fields.next()?.split_once('-')?;
        let span = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        let (access, _offset) = (fields.next()?, fields.next()?);
        Some(Self { span, access, file: (fields.next()?, fields.next()?) })
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn release_code_pages() {}

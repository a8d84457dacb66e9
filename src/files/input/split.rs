//! Reads the rows of one byte range of a plain text file, apart from the other ranges.
//!
//! A split has the rows that start in it, and a row starts after an LF. In CSV that LF may be inside
//! quotes, so each split's reader guesses that it is not, and then learns from the reader of the
//! split before where the last whole row really ended.

use std::io;
use std::ops::Range;

use super::Origin;
use super::bytes::FileSlice;
use crate::Result;
use crate::files::Rows;
use crate::format::text::Scan;
use crate::memory::Buffer;

/// The first place at or after `offset` that follows an LF or ends the file, if there is one by `last`.
pub(super) fn line_start(file: &mut FileSlice, offset: u64, last: u64) -> io::Result<Option<u64>> {
    let (mut probe, mut step) = (Vec::new(), 1 << 10);
    file.offset = offset - 1;
    while file.offset < last {
        let from = file.offset;
        probe.clear();
        file.append(step.min((last - from) as usize), &mut probe)?;
        match memchr::memchr(b'\n', &probe) {
            Some(at) => return Ok(Some(from + at as u64 + 1)),
            None if file.offset >= file.end => return Ok(Some(file.end)),
            None => step = (step * 4).min(256 << 10),
        }
    }
    Ok(None)
}

/// The text of `span`, with an LF after the file's last row.
pub(super) fn read_span(
    file: &mut FileSlice,
    span: Range<u64>,
    text: &mut Vec<u8>,
) -> io::Result<()> {
    text.clear();
    file.offset = span.start;
    file.append(span.end.saturating_sub(span.start) as usize, text)?;
    if span.end == file.end && text.last().is_some_and(|&last| last != b'\n') {
        text.push(b'\n');
    }
    Ok(())
}

/// Reads the split `span` of `origin`'s file. For a quoted file, `true_start` waits for the end of the
/// whole rows before the split. Returns the rows and where they end.
pub(super) fn read_split(
    mut origin: Origin,
    span: Range<u64>,
    true_start: impl FnOnce() -> Result<u64>,
) -> Result<(Rows, u64)> {
    let input = origin.input.clone();
    let (plan, limit) = (&input.0.files[origin.file], input.0.reading.limits.row as u64);
    let (dialect, fail) = (plan.layout.dialect, |cause| plan.error(cause));
    let mut file = plan.slice(0).map_err(fail)?;
    let is_first = span.start == plan.layout.skipped_bytes;
    let start = if is_first {
        Some(span.start)
    } else {
        line_start(&mut file, span.start, span.end - 1).map_err(fail)?
    };
    // Where no line starts in the split, or its last has no end in reach, it is cut where it stands.
    let end = match start {
        Some(_) if span.end < file.end => {
            line_start(&mut file, span.end, span.end + limit).map_err(fail)?
        }
        _ => Some(span.end),
    };
    let mut wanted = start.unwrap_or(span.end)..end.unwrap_or(span.end);
    let mut text = Buffer::reused();
    read_span(&mut file, wanted.clone(), &mut text).map_err(fail)?;

    let mut scan = dialect.quoted.then(Box::<Scan>::default);
    let whole = if let Some(scan) = &mut scan {
        let mut outcome = scan.run(&text, dialect);
        let true_start = if is_first { span.start } else { true_start()? };
        // With no LF in the split, no row ends in it either, unless the file does.
        if start.is_none() && span.end < file.end {
            wanted = true_start..true_start;
        } else if true_start != wanted.start {
            wanted.start = true_start;
            read_span(&mut file, wanted.clone(), &mut text).map_err(fail)?;
            outcome = scan.run(&text, dialect);
        }
        origin.offset = wanted.start;
        outcome.map_err(|malformed| origin.error(&text[..scan.whole_len()], None, malformed))?;
        scan.whole_len()
    } else {
        origin.offset = wanted.start;
        memchr::memrchr(b'\n', &text).map_or(0, |last| last + 1)
    };

    if text.len() as u64 > limit || end.is_none() {
        let mut rows = Scan::default();
        let _ = rows.run(&text, dialect);
        let long =
            rows.rows(&text).find(|row| row.bytes().len() as u64 > limit).map(|row| row.offset());
        if let Some(start) =
            long.or((end.is_none() || (text.len() - whole) as u64 > limit).then_some(whole))
        {
            return Err(origin.too_long(&text[..start]));
        }
    }
    if wanted.end == file.end && whole < text.len() {
        return Err(origin.unclosed(&text[..whole]));
    }
    text.truncate(whole);
    Ok((origin.into_rows(text, scan), (wanted.start + whole as u64).min(file.end)))
}

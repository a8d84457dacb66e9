//! Reads the rows of one byte range of a plain text file, apart from the other ranges.
//!
//! A split has the rows that start in it, and a row starts after an LF. In CSV that LF may be inside
//! quotes, so each split's reader guesses that it is not, and then learns from the reader of the
//! split before where the last whole row really ended.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use super::Origin;
use super::chunk::Lines;
use super::decode::buffered;
use super::escapes::LOOK_AHEAD;
use crate::Result;
use crate::files::Rows;
use crate::format::text::{Dialect, Scan, Variant};
use crate::memory::Buffer;
use crate::storage::FileRange;

/// The first place at or after `offset` that follows an LF or ends the file, if there is one by `last`.
pub(super) fn line_start(file: &mut FileRange, offset: u64, last: u64) -> io::Result<Option<u64>> {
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
    file: &mut FileRange,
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

/// Reads the split `span` of `origin`'s file, and returns its rows and where they end.
///
/// For a quoted file, `true_start` gives the end of the whole rows before the split. The result is `None`
/// if that is not known yet, or if `may_hold` refuses the length of the text.
pub(super) fn read_split(
    mut origin: Origin,
    span: Range<u64>,
    true_start: impl FnOnce() -> Result<Option<u64>>,
    may_hold: impl Fn(usize) -> bool,
) -> Result<Option<(Rows, u64)>> {
    let input = origin.input.clone();
    let (file, limit) = (&input.0.files[origin.file], input.0.reading.limits.row);
    let (dialect, fail) = (file.layout.dialect, |cause| file.error(cause));
    let is_first = span.start == file.rows_start;
    let mut bytes = file.slice(0).map_err(fail)?;
    let lines = LineSpan::of(&mut bytes, &span, is_first, limit).map_err(fail)?;
    // Rows of about a split's size make a chunk of the usual size, and show only by their overhang.
    let overhang = (lines.span.end - span.end).min((span.end - span.start) / 2);
    let may_hold_from =
        |start: u64| may_hold((lines.span.end.saturating_sub(start) + overhang) as usize);
    let (mut text, mut start) = (Buffer::reused(), lines.span.start);
    if !may_hold_from(start) {
        return Ok(None);
    }
    read_span(&mut bytes, lines.span.clone(), &mut text).map_err(fail)?;

    let mut scan = dialect.has_multiline_rows().then(Box::<Scan>::default);
    let mut outcome = Ok(());
    if let Some(scan) = &mut scan {
        outcome = scan.run(&text, dialect);
        let Some(known) = (if is_first { Some(span.start) } else { true_start()? }) else {
            return Ok(None);
        };
        let guess = std::mem::replace(&mut start, known);
        // With no LF in the split, no row ends in it either, unless the file does.
        if start != guess && (!lines.span.is_empty() || span.end == bytes.end) {
            if !may_hold_from(start) {
                return Ok(None);
            }
            read_span(&mut bytes, start..lines.span.end, &mut text).map_err(fail)?;
            outcome = scan.run(&text, dialect);
        }
    }
    let whole = match &scan {
        Some(scan) => scan.whole_len(),
        None => memchr::memrchr(b'\n', &text).map_or(0, |last| last + 1),
    };

    origin.offset = start;
    outcome.map_err(|malformed| origin.error(&text[..whole], None, malformed))?;
    if let Some(long) = long_row(&text, dialect, limit).or(lines.is_cut.then_some(whole)) {
        return Err(origin.too_long(&text[..long]));
    }
    if lines.span.end == bytes.end && whole < text.len() {
        return Err(origin.unclosed(&text[..whole]));
    }
    text.truncate(whole);
    let (mut lines, end) = (Lines { text, scan }, (start + whole as u64).min(bytes.end));
    if origin.transcode(&mut lines)?
        && let Some(long) = long_row(&lines.text, dialect, limit)
    {
        return Err(origin.too_long(&lines.text[..long]));
    }
    if let Some(last) = origin.last_rows(&lines).next()
        && origin.looks_like_footer(&lines, last.clone())
        && !has_row_from(&origin, end).map_err(fail)?
    {
        return Err(origin.footer_error(&lines.text[..last.start]));
    }
    let ahead = || {
        let (span, mut text) = (end..bytes.end.min(end + LOOK_AHEAD as u64), Vec::new());
        read_span(&mut bytes, span, &mut text).map(|()| text).map_err(fail)
    };
    Ok(Some((origin.into_rows(lines, ahead)?, end)))
}

/// Where the whole rows end that come before the split at `offset` of a quoted file, if the text just before
/// it tells. That text grows to a little over the longest row, which settles it for a file without quotes.
pub(super) fn row_end_from_nearby(origin: &Origin, offset: u64) -> io::Result<Option<u64>> {
    const NEAR: u64 = 128 << 10;
    let (file, limit) = (origin.file(), origin.input.0.reading.limits.row);
    let (mut bytes, dialect) = (file.slice(0)?, file.layout.dialect);
    let end = line_start(&mut bytes, offset, offset + limit as u64)?;
    // An escaped LF may also lie in the middle of a cell that has no quotes.
    let Some(end) = end.filter(|&end| end < bytes.end && !dialect.variant.has(Variant::ESCAPED))
    else {
        return Ok(None);
    };
    let mut text = Vec::new();
    for distance in [NEAR, limit as u64 + NEAR] {
        if end <= file.rows_start + distance {
            break;
        }
        let span = end - distance..end;
        bytes.file.will_read(std::slice::from_ref(&span));
        read_span(&mut bytes, span, &mut text)?;
        if let Some(unfinished) = unfinished_len(&mut text, dialect, limit) {
            return Ok(Some(end - unfinished as u64));
        }
    }
    Ok(None)
}

/// How many bytes follow the last whole row of `text`, which is cut from the middle of a quoted file.
///
/// Its first LF either ends a row or lies inside quotes, so the text is scanned both ways. The answer is
/// certain if both agree, or if one meets a fault. Should the file really have a fault there, the reader
/// of that split fails the job.
fn unfinished_len(text: &mut [u8], dialect: Dialect, limit: usize) -> Option<usize> {
    let first = memchr::memchr(b'\n', text)?;
    let (text, mut scan) = (&mut text[first..], Scan::default());
    let [after_row, in_quotes] = [b'\n', b'"'].map(|first| {
        text[0] = first;
        let is_valid = scan.run(text, dialect).is_ok() && long_row(text, dialect, limit).is_none();
        is_valid.then(|| scan.whole_len())
    });
    let whole = after_row.xor(in_quotes).or(after_row.filter(|_| after_row == in_quotes))?;
    (whole > 0).then(|| text.len() - whole)
}

/// Whether the file of `origin` has any row from `offset` on, where a line starts.
fn has_row_from(origin: &Origin, offset: u64) -> io::Result<bool> {
    let (mut rest, mut line) = (buffered(origin.file().slice(offset)?), Vec::new());
    while (&mut rest).take(LOOK_AHEAD as u64).read_until(b'\n', &mut line)? > 0 {
        if !origin.is_no_row(line.trim_ascii_end()) {
            return Ok(true);
        }
        line.clear();
    }
    Ok(false)
}

/// The lines that start in a split.
pub(super) struct LineSpan {
    pub span: Range<u64>,
    /// Whether the last has no end within the limit, so that `span` stops where the split does.
    pub is_cut: bool,
}

impl LineSpan {
    pub fn of(
        file: &mut FileRange,
        split: &Range<u64>,
        is_first: bool,
        limit: usize,
    ) -> io::Result<Self> {
        let start = if is_first {
            Some(split.start)
        } else {
            line_start(file, split.start, split.end - 1)?
        };
        let end = if start.is_some() && split.end < file.end {
            line_start(file, split.end, split.end + limit as u64)?
        } else {
            Some(split.end)
        };
        let span = start.unwrap_or(split.end)..end.unwrap_or(split.end);
        Ok(Self { span, is_cut: end.is_none() })
    }
}

/// Where the first row of `text` starts that is longer than `limit`, whether or not it ends there.
pub(super) fn long_row(text: &[u8], dialect: Dialect, limit: usize) -> Option<usize> {
    if text.len() <= limit {
        return None;
    }
    let mut scan = Scan::default();
    let _ = scan.run(text, dialect);
    let long = scan.rows(text).find(|row| row.bytes().len() > limit).map(|row| row.offset());
    long.or(Some(scan.whole_len()).filter(|&whole| text.len() - whole > limit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_the_middle_of_a_file_tells_the_true_end_of_rows_or_nothing() {
        const CELLS: [&str; 9] = [
            "",
            "a",
            "5\"",
            "\"\"",
            "\"b\"",
            "\"\n\"",
            "\",\n,\"",
            "\"\"\"\nc\n\"\"\"",
            "\"d\ne\nf\"",
        ];
        let mut told = 0;
        for seed in 0..3000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let kinds = [(); 3].map(|()| CELLS[random.usize(..CELLS.len())]);
            let mut row = || format!("{},{}\n", kinds[random.usize(..3)], kinds[random.usize(..3)]);
            let file = String::from_iter((0..40).map(|_| row())).into_bytes();
            let ends = Vec::from_iter(memchr::memchr_iter(b'\n', &file));
            let text = &file[..=ends[random.usize(..ends.len())]];
            let mut scan = Scan::default();
            scan.run(text, Dialect::CSV).unwrap();
            let mut nearby = text[random.usize(..text.len())..].to_vec();
            if let Some(len) = unfinished_len(&mut nearby, Dialect::CSV, 24) {
                assert_eq!(len, text.len() - scan.whole_len(), "seed {seed}");
                told += 1;
            }
        }
        assert!(told > 1500, "{told}");
    }
}

//! Makes a chunk of rows from whole lines of a file: it checks them, takes out those that are no rows,
//! and gives them the input's columns in its order.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use memchr::arch::all::packedpair::HeuristicFrequencyRank;
use memchr::memmem::FinderBuilder;

use super::Origin;
use super::layout::BYTE_ORDER_MARK;
use crate::Result;
use crate::files::Rows;
use crate::format::encoding::to_utf8;
use crate::format::text::{Line, Scan};
use crate::memory::{Buffer, is_long};

/// Whole lines of a file.
pub(super) struct Lines {
    pub text: Buffer,
    /// The scan of `text`, if reading it needed one.
    pub scan: Option<Box<Scan>>,
}

impl Lines {
    /// Where the row that holds the byte `at` is, with its line end.
    pub fn row_around(&self, at: usize) -> Range<usize> {
        let ends_row = |end: &usize| self.scan.as_ref().is_none_or(|scan| scan.ends_row(*end));
        let start =
            memchr::memrchr_iter(b'\n', &self.text[..at]).find(ends_row).map_or(0, |end| end + 1);
        let end = memchr::memchr_iter(b'\n', &self.text[at..]).map(|end| at + end).find(ends_row);
        start..end.map_or(self.text.len(), |end| end + 1)
    }

    /// Where the rows are, from the last to the first.
    pub fn rows_backwards(&self) -> impl Iterator<Item = Range<usize>> {
        let before = |end: usize| Some(self.row_around(end.checked_sub(1)?));
        std::iter::successors(before(self.text.len()), move |row| before(row.start))
    }

    /// The row at `span`, without its line end.
    pub fn row(&self, span: Range<usize>) -> &[u8] {
        let row = &self.text[span.start..span.end - 1];
        row.strip_suffix(b"\r").unwrap_or(row)
    }
}

impl Origin {
    /// Makes `lines` UTF-8, if the reader of their file has not. Returns whether they have changed.
    pub(super) fn transcode(&self, lines: &mut Lines) -> Result<bool> {
        let is_raw = self.file().is_transcoded_by_split;
        let Some(encoding) = self.input.options().encoding.filter(|_| is_raw) else {
            return Ok(false);
        };
        let decoded = to_utf8(&lines.text, encoding)
            .map_err(|problem| self.error(&lines.text[..problem.valid_len], None, &problem))?;
        let Some(decoded) = decoded else { return Ok(false) };
        lines.text = Buffer::default();
        *lines.text = decoded;
        self.rescan(lines);
        Ok(true)
    }

    /// Brings any scan of `lines` up to date.
    pub(super) fn rescan(&self, lines: &mut Lines) {
        if let Some(scan) = &mut lines.scan {
            // These are rows that have been scanned without fault.
            let _ = scan.run(&lines.text, self.file().layout.dialect);
        }
    }

    /// The chunk of `lines` at this place. `ahead` gives some of the text that follows them.
    pub(super) fn into_rows(
        mut self,
        mut lines: Lines,
        ahead: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Rows> {
        // One pass shows that the usual chunk has neither.
        let rest =
            &lines.text[memchr::memchr2(b'\r', b'\\', &lines.text).unwrap_or(lines.text.len())..];
        self.has_cr = memchr::memchr(b'\r', rest).is_some();
        if memchr::memchr(b'\\', rest).is_some() {
            self.check_escapes(&lines, ahead)?;
        }
        self.drop_other_lines(&mut lines)?;
        if self.file().layout.refuses_comments {
            self.check_no_comments(&lines)?;
        }
        Ok(self.aligned(lines))
    }

    /// Refuses a row that would be a comment at the top of the file, such as GFF's `###`.
    fn check_no_comments(&self, lines: &Lines) -> Result<()> {
        let layout = &self.file().layout;
        let marks = memchr::memchr_iter(b'#', &lines.text);
        for at in marks.filter(|&at| at == 0 || lines.text[at - 1] == b'\n') {
            let span = lines.row_around(at);
            let width =
                || Line::from((lines.row(span.clone()).to_vec(), layout.dialect)).row().width();
            if span.start == at && width() < layout.usual_width as usize {
                let problem = "this line looks like a comment, as those at the top of the file are; \
                               give --comment '#' to skip such lines";
                return Err(self.error(&lines.text[..at], None, problem));
            }
        }
        Ok(())
    }

    /// The chunk of `lines` from anywhere in the file, which are not checked.
    pub(super) fn into_sample(self, mut lines: Lines) -> Option<Rows> {
        let encoding = self.input.options().encoding.filter(|_| self.file().is_transcoded_by_split);
        if let Some(decoded) =
            encoding.map_or(Ok(None), |encoding| to_utf8(&lines.text, encoding)).ok()?
        {
            (*lines.text, lines.scan) = (decoded, None);
        }
        Some(self.aligned(lines))
    }

    /// The chunk of `lines` as they are, with their columns in the input's order.
    pub(super) fn aligned(mut self, mut lines: Lines) -> Rows {
        if let Some(order) = &self.file().columns.reorder {
            lines = self.reordered(lines, order);
        }
        let dialect = self.add_partition_cells(&mut lines);
        let Lines { text, mut scan } = lines;
        // A worker keeps the room of the scans that it makes itself.
        if scan.is_none() && is_long(text.len()) {
            let _ = scan.insert(Box::default()).run(&text, dialect);
        }
        scan.iter_mut().for_each(|scan| scan.follow(self.cell_rules()));
        Rows { text, dialect, scan, origin: Some(self.into()), ..Rows::default() }
    }

    fn header(&self) -> Option<&[u8]> {
        Some(&self.input.0.headers[self.file().header? as usize])
    }

    fn comment(&self) -> Option<&[u8]> {
        self.input.options().comment.as_ref().map(String::as_bytes)
    }

    /// Whether `row` is a comment or a repeat of the header, which files that were joined by `cat` have.
    pub(super) fn is_other_line(&self, row: &[u8]) -> bool {
        Some(row.strip_prefix(BYTE_ORDER_MARK).unwrap_or(row)) == self.header()
            || self.comment().is_some_and(|prefix| row.starts_with(prefix))
    }

    fn drop_other_lines(&mut self, lines: &mut Lines) -> Result<()> {
        let mut spans = Vec::new();
        for needle in [self.header(), self.comment()].into_iter().flatten() {
            let finder = FinderBuilder::new()
                .build_forward_with_ranker(Frequencies::of(&lines.text), needle);
            let starts_line = |&at: &usize| {
                let before = &lines.text[..at];
                matches!(before.strip_suffix(BYTE_ORDER_MARK).unwrap_or(before), [] | [.., b'\n'])
            };
            let rows =
                finder.find_iter(&lines.text).filter(starts_line).map(|at| lines.row_around(at));
            spans.extend(rows.filter(|span| self.is_other_line(lines.row(span.clone()))));
        }
        if spans.is_empty() {
            return Ok(());
        }
        spans.sort_by_key(|span| span.start);
        spans.dedup();
        let (mut kept, mut from, mut kept_lines, mut dropped) =
            (Buffer::reused(), 0, 0, Vec::new());
        for span in spans {
            let row = lines.row(span.clone());
            let is_comment = self.comment().is_some_and(|prefix| row.starts_with(prefix));
            let line_count = memchr::memchr_iter(b'\n', &lines.text[span.clone()]).count();
            if is_comment && line_count > 1 {
                let problem =
                    "a quote in this comment runs on into the next line; remove the quote";
                return Err(self.error(&lines.text[..span.start], None, problem));
            }
            let skips = &self.input.0.skips;
            if is_comment { &skips.comments } else { &skips.headers }.store(true, Relaxed);
            kept.extend_from_slice(&lines.text[from..span.start]);
            kept_lines += memchr::memchr_iter(b'\n', &lines.text[from..span.start]).count() as u32;
            dropped.extend(std::iter::repeat_n(kept_lines, line_count));
            from = span.end;
        }
        kept.extend_from_slice(&lines.text[from..]);
        (lines.text, self.dropped) = (kept, dropped);
        self.rescan(lines);
        Ok(())
    }

    /// `lines` with the columns of `order`, and then any further ones.
    fn reordered(&self, lines: Lines, order: &[usize]) -> Lines {
        let (dialect, mut scan) = (self.file().layout.dialect, lines.scan.unwrap_or_default());
        let (mut text, mut cells) = (Buffer::reused(), Vec::new());
        // Quoted text has been scanned without fault already, and other text can have none.
        let _ = scan.run(&lines.text, dialect);
        for row in scan.rows(&lines.text).map(|row| row.without_cr()) {
            cells.clear();
            cells.extend(row.cells().map(|cell| cell.raw()));
            let columns = order.iter().copied().chain(order.len()..cells.len());
            let Ok(()) = dialect.push_each(
                columns.filter(|_| !row.bytes().is_empty()),
                &mut text,
                |column, text| {
                    text.extend_from_slice(cells.get(column).unwrap_or(&dialect.padding()));
                    Ok::<_, std::convert::Infallible>(())
                },
            );
            text.push(b'\n');
        }
        Lines { text, scan: None }
    }
}

/// How often each byte occurs at the start of a text. A search goes by the rarest bytes of its needle.
struct Frequencies([u8; 256]);

impl Frequencies {
    fn of(text: &[u8]) -> Self {
        let mut counts = [0_u8; 256];
        for &byte in &text[..text.len().min(1 << 10)] {
            counts[usize::from(byte)] = counts[usize::from(byte)].saturating_add(1).min(200);
        }
        Self(counts)
    }
}

impl HeuristicFrequencyRank for Frequencies {
    fn rank(&self, byte: u8) -> u8 {
        self.0[usize::from(byte)]
    }
}

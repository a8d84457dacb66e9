//! Cuts whatever must be read from its start into chunks of whole rows: a pipe, a compressed
//! or UTF-16 file, or a span of a container.

use std::io::{self, Read};
use std::ops::Range;

use super::Origin;
use super::bytes::{Reader, append};
use super::chunk::Lines;
use super::decode::buffered;
use super::escapes::LOOK_AHEAD;
use super::layout::Layout;
use super::origin::count_lines;
use super::split::long_row;
use crate::files::Rows;
use crate::format::hadoop::ContainerRows;
use crate::format::text::{Dialect, Malformed, Scan, sniff};
use crate::memory::Buffer;
use crate::{Error, Result};

/// A split that yields chunks one after another.
pub(super) struct Stream {
    /// The place of the next chunk.
    origin: Origin,
    source: Source,
    /// The text yielded so far.
    pub yielded: u64,
    pub is_done: bool,
    /// The error to report if no row follows the last one so far.
    footer: Option<Error>,
}

enum Source {
    /// A reader, and the text that it has given and that is in no chunk yet.
    Text(Reader, Vec<u8>),
    Container(Box<ContainerRows>),
}

impl Stream {
    /// Reads `span` of `origin`'s file from `reader`, which is at the span's start.
    pub fn new(mut origin: Origin, mut reader: Reader, span: Range<u64>) -> Result<Self> {
        let (input, file) = (&origin.input.0, origin.file());
        let source = if file.is_container() {
            let container = file.container(&input.reading).map_err(|cause| file.error(cause))?;
            let wanted = origin.input.1.as_ref().filter(|_| !file.layout.holds_lines());
            let wanted: Option<Vec<usize>> =
                wanted.map(|wanted| wanted.iter().map(|&column| file.place_of(column)).collect());
            Source::Container(Box::new(container.rows(buffered(reader), span, wanted.as_deref())))
        } else {
            let mut preamble = (&mut reader).take(file.layout.skipped_bytes);
            io::copy(&mut preamble, &mut io::sink()).map_err(|cause| file.error(cause))?;
            Source::Text(reader, Vec::new())
        };
        origin.lines = file.layout.skipped_lines;
        Ok(Self { origin, source, yielded: 0, is_done: false, footer: None })
    }

    /// The next chunk, of about `size` bytes. Only the last may be empty. `None` if a row is longer than
    /// `may_hold` allows for now.
    pub fn next(&mut self, size: usize, may_hold: impl Fn(usize) -> bool) -> Result<Option<Rows>> {
        loop {
            let origin = self.origin.clone();
            let Some(lines) = self.next_lines(size, &may_hold)? else { return Ok(None) };
            let file = origin.file();
            self.origin.lines += count_lines(&lines.text, file.layout.dialect);
            if let Some(last) = origin.last_rows(&lines).next() {
                let is_footer = origin.looks_like_footer(&lines, last.clone());
                self.footer = is_footer.then(|| origin.footer_error(&lines.text[..last.start]));
            }
            if let Some(error) = self.footer.take_if(|_| self.is_done) {
                return Err(error);
            }
            let rows = origin.into_rows(lines, || self.look_ahead())?;
            // Aligning columns may pad rows, and their positions must stay inside the chunk's.
            self.yielded += rows.text.len() as u64;
            if self.is_done || !rows.text.is_empty() {
                return Ok(Some(rows));
            }
        }
    }

    fn next_lines(
        &mut self,
        size: usize,
        may_hold: impl Fn(usize) -> bool,
    ) -> Result<Option<Lines>> {
        let (origin, mut text) = (&self.origin, Buffer::reused());
        let file = origin.file();
        let (reader, carried) = match &mut self.source {
            Source::Text(reader, carried) => (reader, carried),
            Source::Container(rows) => {
                self.is_done = !rows.fill(&mut text, size).map_err(|cause| file.error(cause))?;
                let text = if file.layout.holds_lines() { unpack_lines(&text) } else { text };
                let mut lines = Lines { text, scan: None };
                return origin.transcode(&mut lines).map(|_| Some(lines));
            }
        };
        text.append(&mut std::mem::take(carried));
        let Some(Filled { whole, scan, is_done }) =
            read_rows(origin, reader, size, may_hold, &mut text)?
        else {
            *carried = std::mem::take(&mut *text);
            return Ok(None);
        };
        *carried = text[whole..].to_vec();
        text.truncate(whole);
        self.is_done = is_done;
        let mut lines = Lines { text, scan };
        // Rows that may be the footer wait for the next chunk, and the last chunk drops them.
        let footer = origin.input.options().footer.unwrap_or(0);
        if let Some(held) = origin.last_rows(&lines).take(footer).last() {
            carried.splice(..0, lines.text.drain(held.start..));
            if carried.len() > origin.input.0.reading.limits.row + size + LOOK_AHEAD {
                let problem =
                    "the rows of --footer are longer together than one row may be; raise --memory";
                return Err(origin.error(&lines.text, None, problem));
            }
            origin.rescan(&mut lines);
        }
        Ok(Some(lines))
    }

    /// Some of the text that follows the last chunk.
    fn look_ahead(&mut self) -> Result<Vec<u8>> {
        let Source::Text(reader, carried) = &mut self.source else { return Ok(Vec::new()) };
        let (file, wanted) = (self.origin.file(), LOOK_AHEAD.saturating_sub(carried.len()));
        let is_all = append(reader, wanted, carried).map_err(|cause| file.error(cause))? < wanted;
        let mut text = carried[..carried.len().min(LOOK_AHEAD)].to_vec();
        if is_all {
            end_last_row(&mut text, false);
        }
        Ok(text)
    }
}

/// The lines that are the cells of a container of one column.
pub(super) fn unpack_lines(rows: &[u8]) -> Buffer {
    let (mut scan, mut lines) = (Scan::default(), Buffer::reused());
    // Rows that we spelled ourselves are well formed.
    let _ = scan.run(rows, Dialect::CONTAINER);
    for cell in scan.rows(rows).flat_map(|row| row.get(0)) {
        lines.extend_from_slice(&cell.text());
        lines.push(b'\n');
    }
    lines
}

/// What is known of a text that holds a whole row, or all that was left.
struct Filled {
    /// The length of its whole rows, and their scan if one was needed.
    whole: usize,
    scan: Option<Box<Scan>>,
    is_done: bool,
}

/// Reads until `text` holds a whole row, or would grow past what `may_hold` allows.
fn read_rows(
    origin: &Origin,
    reader: &mut Reader,
    size: usize,
    may_hold: impl Fn(usize) -> bool,
    text: &mut Vec<u8>,
) -> Result<Option<Filled>> {
    let (file, limit) = (origin.file(), origin.input.0.reading.limits.row);
    let Layout { dialect, ends_in_cr, .. } = file.layout;
    let mut scan = (dialect.has_multiline_rows() || ends_in_cr).then(Box::<Scan>::default);
    let mut searched = 0;
    loop {
        // A scan looks through a long row again after each read, so its reads grow with the row.
        let seen = text.len();
        let wanted = if scan.is_some() { size.max(seen / 8) } else { size };
        if !may_hold(seen + wanted) {
            return Ok(None);
        }
        let is_done = append(reader, wanted, text).map_err(|cause| file.error(cause))? < wanted;
        if is_done {
            end_last_row(text, ends_in_cr);
        }
        let whole = match &mut scan {
            Some(scan) => {
                let outcome = if ends_in_cr {
                    scan_crs(scan, text, dialect)
                } else {
                    scan.run(text, dialect)
                };
                outcome.map_err(|malformed| {
                    origin.error(&text[..scan.whole_len()], None, malformed)
                })?;
                scan.whole_len()
            }
            None => memchr::memrchr(b'\n', &text[searched..]).map_or(0, |last| searched + last + 1),
        };
        searched = text.len();
        if let Some(long) = long_row(text, dialect, limit) {
            return Err(origin.too_long(&text[..long]));
        }
        if is_done && whole < text.len() {
            return Err(origin.unclosed(&text[..whole]));
        }
        if whole > 0 || is_done {
            return Ok(Some(Filled { whole, scan, is_done }));
        }
    }
}

/// Gives the last row of a file one line end.
fn end_last_row(text: &mut Vec<u8>, ends_in_cr: bool) {
    match text[..] {
        [.., b'\r', b'\n'] if ends_in_cr => _ = text.pop(),
        [.., b'\r'] if ends_in_cr => {}
        [] | [.., b'\n'] => {}
        _ => text.push(b'\n'),
    }
}

/// Scans `text`, in which a CR outside quotes ends a row too, and makes each such CR an LF.
fn scan_crs(scan: &mut Scan, text: &mut [u8], dialect: Dialect) -> Result<(), Malformed> {
    let lines = sniff::cr_to_lf(text);
    let outcome = scan.run(&lines, dialect);
    scan.rows(&lines).for_each(|row| text[row.offset() + row.bytes().len()] = b'\n');
    outcome
}

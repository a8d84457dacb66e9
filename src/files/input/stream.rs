//! Cuts whatever must be read from its start into chunks of whole rows: a pipe, a compressed
//! or UTF-16 file, or a span of a container.

use std::io::{self, Read};
use std::ops::Range;

use super::Origin;
use super::bytes::{Reader, append};
use super::decode::buffered;
use super::layout::Layout;
use super::origin::count_lines;
use crate::Result;
use crate::files::Rows;
use crate::format::hadoop::ContainerRows;
use crate::format::text::{Dialect, Malformed, Scan, sniff};
use crate::memory::{Buffer, is_long};

/// A split that yields chunks one after another.
pub(super) struct Stream {
    /// The place of the next chunk.
    origin: Origin,
    source: Source,
    /// The text yielded so far.
    pub yielded: u64,
    pub is_done: bool,
}

enum Source {
    /// A reader, and the start of a row that it has given.
    Text(Reader, Vec<u8>),
    Container(Box<ContainerRows>),
}

impl Stream {
    /// Reads `span` of `origin`'s file from `reader`, which is at the span's start.
    pub fn new(mut origin: Origin, mut reader: Reader, span: Range<u64>) -> Result<Self> {
        let (input, file) = (&origin.input.0, origin.file());
        let source = if file.is_container() {
            let container = file.container(&input.reading).map_err(|cause| file.error(cause))?;
            let wanted = input.wanted.as_ref().filter(|_| !file.layout.holds_lines());
            let wanted: Option<Vec<usize>> =
                wanted.map(|wanted| wanted.iter().map(|&column| file.place_of(column)).collect());
            Source::Container(Box::new(container.rows(buffered(reader), span, wanted.as_deref())))
        } else {
            let mut preamble = (&mut reader).take(file.layout.skipped_bytes);
            io::copy(&mut preamble, &mut io::sink()).map_err(|cause| file.error(cause))?;
            Source::Text(reader, Vec::new())
        };
        origin.lines = file.layout.skipped_lines;
        Ok(Self { origin, source, yielded: 0, is_done: false })
    }

    /// The next chunk, of about `size` bytes. Only the last may be empty. `None` if a row is longer than
    /// `may_hold` allows for now.
    pub fn next(&mut self, size: usize, may_hold: impl Fn(usize) -> bool) -> Result<Option<Rows>> {
        let (origin, mut text) = (self.origin.clone(), Buffer::reused());
        let file = origin.file();
        let scan = match &mut self.source {
            Source::Container(rows) => {
                self.is_done = !rows.fill(&mut text, size).map_err(|cause| file.error(cause))?;
                None
            }
            Source::Text(reader, carried) => {
                text.append(&mut std::mem::take(carried));
                let Some(Filled { whole, scan, is_done }) =
                    read_rows(&origin, reader, size, may_hold, &mut text)?
                else {
                    *carried = std::mem::take(&mut *text);
                    return Ok(None);
                };
                *carried = text[whole..].to_vec();
                text.truncate(whole);
                self.is_done = is_done;
                scan
            }
        };
        if file.layout.holds_lines() {
            text = unpack_lines(&text);
        }
        self.origin.lines += count_lines(&text, file.layout.dialect);
        // Aligning columns may pad rows, and their positions must stay inside the chunk's.
        let rows = origin.into_rows(text, scan);
        self.yielded += rows.text.len() as u64;
        Ok(Some(rows))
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
    let mut scan = (dialect.quoted || ends_in_cr).then(Box::<Scan>::default);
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
            None => memchr::memrchr(b'\n', &text[seen..]).map_or(0, |last| seen + last + 1),
        };
        if text.len() > limit {
            let first_row = match &scan {
                Some(scan) => scan.rows(text).next().map(|row| row.bytes().len()),
                None => memchr::memchr(b'\n', text),
            };
            if first_row.is_none_or(|len| len > limit) {
                return Err(origin.too_long(b""));
            }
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

impl Origin {
    /// The chunk of `text` at this place, with its columns in the order of the input's header.
    pub(super) fn into_rows(self, mut text: Buffer, mut scan: Option<Box<Scan>>) -> Rows {
        let dialect = self.file().layout.dialect;
        if let Some(order) = &self.file().reorder {
            let (mut scanned, mut aligned) = (scan.take().unwrap_or_default(), Buffer::reused());
            // Quoted text has been scanned without fault already, and other text can have none.
            let _ = scanned.run(&text, dialect);
            for row in scanned.rows(&text).map(|row| row.without_cr()) {
                let columns = order.iter().copied().chain(order.len()..row.width());
                for column in columns.filter(|_| !row.bytes().is_empty()) {
                    aligned.extend_from_slice(row.get(column).map_or(b"", |cell| cell.raw()));
                    aligned.push(dialect.separator);
                }
                aligned.pop_if(|_| !row.bytes().is_empty());
                aligned.push(b'\n');
            }
            text = aligned;
        }
        // A worker keeps the room of the scans that it makes itself.
        if scan.is_none() && is_long(text.len()) {
            let _ = scan.insert(Box::default()).run(&text, dialect);
        }
        Rows { text, dialect, scan, span: Default::default(), origin: Some(self.into()) }
    }
}

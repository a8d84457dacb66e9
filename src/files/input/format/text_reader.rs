//! Cuts text that must be read from its start into chunks of whole rows: a pipe, or a compressed or
//! UTF-16 file.

use std::io::{self, Read};

use super::ChunkReader;
use crate::files::Rows;
use crate::files::input::Origin;
use crate::files::input::bytes::append;
use crate::files::input::chunk::Lines;
use crate::files::input::escapes::LOOK_AHEAD;
use crate::files::input::layout::FileLayout;
use crate::files::input::origin::count_lines;
use crate::files::input::split::long_row;
use crate::format::text::{Dialect, Malformed, Scan, sniff};
use crate::memory::Buffer;
use crate::storage::ByteStream;
use crate::{Error, Result};

pub(super) struct TextReader {
    /// The place of the next chunk.
    origin: Origin,
    reader: ByteStream,
    /// The text that `reader` has given and that is in no chunk yet.
    carried: Vec<u8>,
    is_done: bool,
    /// The error to report if no row follows the last one so far.
    footer: Option<Error>,
}

impl ChunkReader for TextReader {
    fn next(&mut self, size: usize, may_hold: &dyn Fn(usize) -> bool) -> Result<Option<Rows>> {
        loop {
            let origin = self.origin.clone();
            let Some(lines) = self.next_lines(size, may_hold)? else { return Ok(None) };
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
            if self.is_done || !rows.text.is_empty() {
                return Ok(Some(rows));
            }
        }
    }

    fn is_done(&self) -> bool {
        self.is_done
    }
}

impl TextReader {
    /// Reads `origin`'s file from `reader`, which is at its start.
    pub fn new(mut origin: Origin, mut reader: ByteStream) -> Result<Self> {
        let file = origin.file();
        let mut preamble = (&mut reader).take(file.layout.skipped_bytes);
        io::copy(&mut preamble, &mut io::sink()).map_err(|cause| file.error(cause))?;
        origin.lines = file.layout.skipped_lines;
        Ok(Self { origin, reader, carried: Vec::new(), is_done: false, footer: None })
    }

    fn next_lines(
        &mut self,
        size: usize,
        may_hold: impl Fn(usize) -> bool,
    ) -> Result<Option<Lines>> {
        let Self { origin, reader, carried, .. } = self;
        let mut text = Buffer::reused();
        text.append(&mut std::mem::take(carried));
        let Some(WholeRows { whole, scan, is_done }) =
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
                let problem = "the rows that --footer drops are together longer than the limit for one row; \
                     raise --memory";
                return Err(origin.error(&lines.text, None, problem));
            }
            origin.rescan(&mut lines);
        }
        Ok(Some(lines))
    }

    /// Some of the text that follows the last chunk.
    fn look_ahead(&mut self) -> Result<Vec<u8>> {
        let Self { reader, carried, .. } = self;
        let (file, wanted) = (self.origin.file(), LOOK_AHEAD.saturating_sub(carried.len()));
        let is_all = append(reader, wanted, carried).map_err(|cause| file.error(cause))? < wanted;
        let mut text = carried[..carried.len().min(LOOK_AHEAD)].to_vec();
        if is_all {
            end_last_row(&mut text, false);
        }
        Ok(text)
    }
}

/// What is known of a text that holds a whole row, or all that was left.
struct WholeRows {
    /// The length of its whole rows, and their scan if one was needed.
    whole: usize,
    scan: Option<Box<Scan>>,
    is_done: bool,
}

/// Reads until `text` holds a whole row, or would grow past what `may_hold` allows.
fn read_rows(
    origin: &Origin,
    reader: &mut ByteStream,
    size: usize,
    may_hold: impl Fn(usize) -> bool,
    text: &mut Vec<u8>,
) -> Result<Option<WholeRows>> {
    let (file, limit) = (origin.file(), origin.input.0.reading.limits.row);
    let FileLayout { dialect, ends_in_cr, .. } = file.layout;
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
            return Ok(Some(WholeRows { whole, scan, is_done }));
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

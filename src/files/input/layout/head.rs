//! The start of a text file, which is looked at before any row is read.

use std::borrow::Cow;
use std::io::{self, Read};

use crate::files::input::bytes::append;
use crate::format::text::sniff;

/// How much of a file is looked at, if that holds [`HEAD_ROWS`].
const HEAD: usize = 32 << 10;
const HEAD_ROWS: usize = 4;

/// Past this much, one row is enough.
const LONG_HEAD: usize = 1 << 20;

/// The most that comments at the top of a file may take.
const MOST_COMMENTS: usize = 16 << 20;

/// Comments among titles are looked for until this many other lines have been seen.
const TITLE_LINES: usize = 16;

pub(in crate::files::input) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// How to read a [`TextHead`].
#[derive(Clone, Copy)]
pub(super) struct Expecting<'a> {
    pub is_csv: bool,
    pub has_header: bool,
    pub comment: Option<&'a [u8]>,
    /// Whether a line that starts with `#` may be a comment.
    pub marks_comments: bool,
    pub row_limit: usize,
}

impl Expecting<'_> {
    /// Whether `line` may be a comment.
    pub fn is_marked(&self, line: &[u8]) -> bool {
        (self.marks_comments && line.starts_with(b"#")) || self.is_declared_comment(line)
    }

    /// Whether `line` starts with the prefix of `--comment`.
    pub fn is_declared_comment(&self, line: &[u8]) -> bool {
        self.comment.is_some_and(|prefix| line.starts_with(prefix))
    }

    /// `text` with the marked lines near its top made blank lines of the same length.
    pub fn unmarked<'t>(&self, text: &'t [u8]) -> Cow<'t, [u8]> {
        let (mut unmarked, mut others) = (Cow::Borrowed(text), 0);
        for (start, line) in lines(text) {
            if self.is_marked(line) {
                unmarked.to_mut()[start..][..line.len()].fill(b'\n');
            } else if !line.trim_ascii().is_empty() {
                others += 1;
            }
            if others == TITLE_LINES && self.comment.is_none() {
                break;
            }
        }
        unmarked
    }
}

/// Where each line of `text` starts, and the line with its end.
pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut end = 0;
    text.split_inclusive(|&byte| byte == b'\n').map(move |line| {
        end += line.len();
        (end - line.len(), line)
    })
}

/// The start of a text, with its line ends made LF.
pub(super) struct TextHead {
    pub text: Vec<u8>,
    /// The bytes that came from the file, which may lack its last line end.
    pub len: usize,
    pub ends_in_cr: bool,
    /// Where the rows start, after a byte-order mark and a `sep=` line.
    pub start: usize,
    /// The separator that a `sep=` line names.
    pub declared: Option<u8>,
}

impl TextHead {
    pub fn read(reader: &mut dyn Read, expecting: Expecting<'_>) -> io::Result<Self> {
        let (Expecting { is_csv, has_header, row_limit, .. }, mut raw) = (expecting, Vec::new());
        loop {
            let wanted = HEAD.max(raw.len() / if raw.len() < LONG_HEAD { 1 } else { 4 });
            let is_all = append(reader, wanted, &mut raw)? < wanted;
            // The CR of a CRLF may be the last byte read so far.
            let known = &raw[..raw.len() - usize::from(!is_all)];
            let ends_in_cr = sniff::ends_in_cr(known, is_csv, has_header);
            let with_lfs = ends_in_cr.then(|| sniff::cr_to_lf(&raw));
            let text = with_lfs.as_ref().unwrap_or(&raw);
            let has_rows = || {
                let rows = if text.len() < LONG_HEAD { HEAD_ROWS } else { 1 };
                let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
                let text =
                    if text.len() < MOST_COMMENTS { expecting.unmarked(text) } else { text.into() };
                sniff::whole_rows(&text, is_csv, rows) == rows
            };
            if is_all || text.len() > row_limit || has_rows() {
                return Ok(Self::new(with_lfs.unwrap_or(raw), is_all, is_csv, ends_in_cr));
            }
        }
    }

    fn new(mut text: Vec<u8>, is_all: bool, is_csv: bool, ends_in_cr: bool) -> Self {
        let len = text.len();
        text.extend(is_all.then_some(b'\n'));
        let mark = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let declared = sniff::declared_separator(&text[mark..]).filter(|_| is_csv);
        let start = mark + declared.map_or(0, |(_, line)| line);
        Self { text, len, ends_in_cr, start, declared: declared.map(|(separator, _)| separator) }
    }

    pub fn rows(&self) -> &[u8] {
        &self.text[self.start..]
    }
}

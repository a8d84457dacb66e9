//! What stands above a text file's rows: comments, titles and the header.

use super::SchemaDetector;
use super::head::{Expecting, TextHead, lines};
use crate::format::text::{Dialect, Line, Row, Scan, header, sniff};
use crate::key::Column;
use crate::{Error, Result};

/// The lines of a file that are neither its header nor its rows.
#[derive(Clone, Default)]
pub(in crate::files::input) struct Preamble {
    /// The comments, each ending in LF.
    pub comments: Vec<u8>,
    pub title_lines: usize,
    /// Whether it has Excel's `sep=` line.
    pub declares_separator: bool,
}

impl Preamble {
    /// From the `text` above a table.
    pub(super) fn of(
        text: &[u8],
        head: &TextHead,
        dialect: Dialect,
        expecting: Expecting<'_>,
    ) -> Self {
        let mut preamble = Self { declares_separator: head.declared.is_some(), ..Self::default() };
        for (_, line) in lines(text) {
            if expecting.is_marked(line) {
                preamble.comments.extend_from_slice(without_line_end(line));
                preamble.comments.push(b'\n');
            } else if !is_void(line, dialect) {
                preamble.title_lines += 1;
            }
        }
        preamble
    }
}

fn without_line_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// A marked `line` as a row. A comment is free text, so its quotes may not pair.
fn as_row(line: &[u8], dialect: Dialect) -> Line {
    let mut scan = Scan::default();
    let is_row = scan.run(line, dialect).is_ok() && scan.whole_len() == line.len();
    let dialect =
        if is_row { dialect } else { Dialect { separator: dialect.separator, ..Dialect::TSV } };
    (without_line_end(line).to_vec(), dialect).into()
}

/// Where the rows of a `text` with no header start: after the marked lines that are narrower than they.
pub(super) fn rows_start(text: &[u8], dialect: Dialect, expecting: Expecting<'_>) -> usize {
    let (unmarked, mut scan) = (expecting.unmarked(text), Scan::default());
    let width = sniff::first_rows(&unmarked, dialect, &mut scan).first().map_or(0, Row::width);
    let is_comment = |line: &[u8]| {
        expecting.is_declared_comment(line)
            || (expecting.is_marked(line) && as_row(line, dialect).row().width() < width)
    };
    let filled = lines(text).filter(|(_, line)| !without_line_end(line).is_empty());
    filled.take_while(|(_, line)| is_comment(line)).last().map_or(0, |(at, line)| at + line.len())
}

impl SchemaDetector<'_> {
    /// Where the header starts among the rows of `head`. If no row has the names, the first is taken,
    /// so that the message can list what it has.
    pub(super) fn find_header(
        &self,
        head: &TextHead,
        dialect: Dialect,
        expecting: Expecting<'_>,
        named: &[Column],
    ) -> Result<usize> {
        if self.reading.options.no_header {
            let problem = "a column is given by its name, which needs a header or --schema; leave out \
                 --no-header, or give the column's number";
            return Err(Error::Usage(problem.into()));
        }
        let (text, unmarked) = (head.rows(), expecting.unmarked(head.rows()));
        let by_names = || header_among(text, &unmarked, dialect, expecting, named);
        let at = by_names().or_else(|| header_among(text, &unmarked, dialect, expecting, &[]));
        match at {
            Some(at) if named.is_empty() && header::starts_with_title(&text[at..], dialect) => {
                Err(self.usage(
                    "the first row looks like a title, not a header; give a column by its name, \
                 so that the header can be found",
                ))
            }
            Some(at) => Ok(at),
            None if head.len < head.text.len() && is_void(&unmarked, dialect) => Ok(text.len()),
            None => Err(Error::input(
                format!("{}, line 1", self.name()),
                "the header never ends: a quote in it is not closed where its cell ends, \
                 or it is longer than a row may be",
            )),
        }
    }
}

/// Where in `text` the header starts that holds the `named` columns. `unmarked` is the same text with
/// the lines that may be comments blanked out.
///
/// There are two candidates: an ordinary row, and a marked line above it, such as VCF's `#CHROM`. The
/// marked line is the header only if there is no such row, or if that row is data.
fn header_among(
    text: &[u8],
    unmarked: &[u8],
    dialect: Dialect,
    expecting: Expecting<'_>,
    named: &[Column],
) -> Option<usize> {
    let mut scan = Scan::default();
    let rows = sniff::first_rows(unmarked, dialect, &mut scan);
    let ordinary = header::find(unmarked, dialect, named);
    let above = &text[..ordinary.or(rows.first().map(Row::offset)).unwrap_or(text.len())];
    match (last_marked_header(above, dialect, expecting, named), ordinary) {
        (None, _) => ordinary,
        (Some((marked, _)), None) => Some(marked),
        (Some((marked, line)), Some(ordinary)) => {
            let below = &rows[rows.partition_point(|row| row.offset() < marked)..];
            let is_data = is_data_under(&line.row(), below, ordinary, named);
            Some(if is_data { marked } else { ordinary })
        }
    }
}

/// The last marked line of `text` that holds the `named` columns, and where it starts.
fn last_marked_header(
    text: &[u8],
    dialect: Dialect,
    expecting: Expecting<'_>,
    named: &[Column],
) -> Option<(usize, Line)> {
    let marked: Vec<_> = lines(text).filter(|(_, line)| expecting.is_marked(line)).collect();
    let mut from_last = marked.into_iter().rev().map(|(at, line)| (at, as_row(line, dialect)));
    let (at, line) = from_last.find(|(_, line)| header::holds_names(&line.row(), named))?;
    // Only a column's name can overrule `--comment`.
    (!named.is_empty() || !expecting.is_declared_comment(line.row().bytes())).then_some((at, line))
}

/// Whether the row at offset `candidate` is data in a table whose header is the `marked` line. The rows
/// `below` that line include it.
fn is_data_under(marked: &Row<'_>, below: &[Row<'_>], candidate: usize, named: &[Column]) -> bool {
    let down_to_candidate = &below[..below.partition_point(|row| row.offset() <= candidate)];
    if down_to_candidate.iter().any(|row| row.width() != marked.width()) {
        return false;
    }
    if down_to_candidate.len() > 1 || down_to_candidate.iter().any(header::holds_number) {
        return true;
    }
    // With no names to go by, `#id,name` is a header and `# made, by us` is a remark.
    named.is_empty() && !marked.bytes().starts_with(b"# ") && !header::names_numbers(below)
}

/// Whether `text` has nothing but empty cells.
pub(super) fn is_void(text: &[u8], dialect: Dialect) -> bool {
    let mut cells = text.split(|&byte| byte == dialect.separator || byte == b'\n');
    cells.all(|cell| matches!(cell.trim_ascii(), b"" | b"\"\""))
}

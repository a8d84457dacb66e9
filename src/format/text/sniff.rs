//! What the first rows of a text say about the rest: its line ends and its separator.

use super::{Dialect, Row, Scan, header};
use crate::key::Column;

/// The separators that a CSV file may use.
const SEPARATORS: [u8; 4] = *b",;\t|";

/// How many rows are looked at.
const FIRST_ROWS: usize = 100;

/// Whether a CR alone ends rows: where a header ends in one, or else where LF ends none.
pub(crate) fn ends_in_cr(head: &[u8], quoted: bool, has_header: bool) -> bool {
    let outside_quotes = head.split(|&byte| quoted && byte == b'"').step_by(2);
    let ends = outside_quotes
        .flat_map(|piece| memchr::memchr2_iter(b'\r', b'\n', piece).map(move |at| &piece[at..]));
    let is_lone_cr = |end: &&[u8]| end[0] == b'\r' && !end.starts_with(b"\r\n");
    let first_crs = ends.clone().take_while(is_lone_cr).count();
    // An editor may have added an LF at the very end.
    let allowed_lfs = usize::from(first_crs > 1 && head.ends_with(b"\n"));
    first_crs > 0 && (has_header || ends.filter(|end| end[0] == b'\n').count() <= allowed_lfs)
}

/// `text` with each CR made an LF, which leaves its rows and cells in their places.
pub(crate) fn cr_to_lf(text: &[u8]) -> Vec<u8> {
    text.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect()
}

/// How many whole rows `head` has, up to `most`, whichever its separator turns out to be.
pub(crate) fn whole_rows(head: &[u8], quoted: bool, most: usize) -> usize {
    let mut scan = Scan::default();
    let rows = |&separator: &u8| {
        match scan.run(head, Dialect { separator, quoted, ..Dialect::TSV }) {
            Ok(()) => scan.rows(head).filter(|row| !row.without_cr().is_blank()).take(most).count(),
            // More text would not mend it.
            Err(_) => most,
        }
    };
    let separators = if quoted && head.contains(&b'"') { &SEPARATORS[..] } else { b"\t" };
    separators.iter().map(rows).min().unwrap_or(0)
}

/// The separator that Excel's `sep=;` line names, and the line's length.
pub(crate) fn declared_separator(head: &[u8]) -> Option<(u8, usize)> {
    let line = head.split_inclusive(|&byte| byte == b'\n').next()?;
    let text = line.strip_suffix(b"\n")?;
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    match text.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(text) {
        // A spreadsheet that saves the line again pads it like any row.
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, padding @ ..]
            if padding.iter().all(|byte| byte == separator) =>
        {
            Some((*separator, line.len()))
        }
        _ => None,
    }
}

/// Whether `head` is Hive's text: its first row holds `\x01` and no tab, or most rows hold `\x01` and
/// the file is not `named_tsv`.
pub(crate) fn is_hive_text(head: &[u8], named_tsv: bool) -> bool {
    let lines = head.split(|&byte| byte == b'\n').filter(|line| !matches!(line, [] | [b'\r']));
    let lines: Vec<_> = lines.take(FIRST_ROWS).collect();
    lines.first().is_some_and(|line| line.contains(&1) && !line.contains(&b'\t'))
        || (!named_tsv && 2 * lines.iter().filter(|line| line.contains(&1)).count() > lines.len())
}

/// Whether `row`, which was scanned as [spaced](super::Variant::SPACED), has several cells, and a space
/// after each separator that does not end it.
pub(crate) fn is_spaced(row: &Row<'_>) -> bool {
    let (line, cells) = (row.bytes(), row.cells().skip(1).map(|cell| cell.raw()));
    let starts = cells.map(|cell| cell.as_ptr().addr() - line.as_ptr().addr());
    let mut starts = starts.filter(|&start| start < line.len()).peekable();
    starts.peek().is_some() && starts.all(|start| line[start - 1] == b' ')
}

/// The first rows of `head`, without blank lines.
pub(crate) fn first_rows<'a>(head: &'a [u8], dialect: Dialect, scan: &'a mut Scan) -> Vec<Row<'a>> {
    // The rows before a fault are evidence enough. The reader will report it, with its line.
    let _ = scan.run(head, dialect);
    let rows = scan.rows(head).map(Row::without_cr);
    rows.filter(|row| !row.bytes().is_empty()).take(FIRST_ROWS).collect()
}

/// Whether `text` looks like a number, with either decimal mark.
pub(crate) fn is_number(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit)
        && text.iter().all(|byte| byte.is_ascii_digit() || b"+-.,eE ".contains(byte))
}

/// How well a separator explains the first rows; greater is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    names_found: bool,
    /// Whether every quote is one that opens or lies in a quoted cell.
    quotes_fit: bool,
    /// The rows that are as wide as the first.
    alike: usize,
    not_decimal_mark: bool,
}

/// The separator that the first rows of a CSV file agree on, or the two that they fit equally well.
/// `header` has the names known to be in the header, if there is one.
pub(crate) fn csv_separator(
    head: &[u8],
    header: Option<&[Column]>,
    decimal_comma: bool,
) -> Result<u8, [u8; 2]> {
    let mut fits: Vec<(Fit, u8)> = SEPARATORS
        .into_iter()
        .filter_map(|separator| Some((fit(head, separator, header, decimal_comma)?, separator)))
        .collect();
    fits.sort_by_key(|&(fit, _)| std::cmp::Reverse(fit));
    match fits[..] {
        [(best, one), (next, other), ..] if best == next => Err([one, other]),
        [(_, separator), ..] => Ok(separator),
        // One column. Its commas are decimal marks if the user says so.
        [] => Ok(if decimal_comma { b';' } else { b',' }),
    }
}

/// How well `separator` fits, unless it leaves the table one column.
fn fit(head: &[u8], separator: u8, header: Option<&[Column]>, decimal_comma: bool) -> Option<Fit> {
    memchr::memchr(separator, head)?;
    let (dialect, mut scan) = (Dialect { separator, ..Dialect::CSV }, Scan::default());
    let header_at = header.and_then(|named| header::find(head, dialect, named));
    let rows = first_rows(&head[header_at.unwrap_or(0)..], dialect, &mut scan);
    let (width, is_mark) = (rows.first()?.width(), decimal_comma && separator == b',');
    let is_split = |row: &&Row<'_>| match row.width() {
        2 if is_mark => !is_number(row.bytes()),
        cells => cells > 1,
    };
    let splits = match header {
        Some(_) => width > 1,
        None => rows.iter().filter(is_split).count() * 2 > rows.len(),
    };
    splits.then(|| Fit {
        names_found: header_at.is_some(),
        quotes_fit: !rows.iter().flat_map(Row::cells).any(|cell| has_stray_quote(cell.raw())),
        alike: rows.iter().filter(|row| row.width() == width && width > 1).count(),
        not_decimal_mark: !is_mark,
    })
}

fn has_stray_quote(cell: &[u8]) -> bool {
    !cell.starts_with(b"\"") && cell.contains(&b'"')
}

/// The separator with which `head`, read as CSV, has a header that holds the `named` columns.
pub(crate) fn separator_of_names(head: &[u8], named: &[Column]) -> Option<u8> {
    let names_found = |fit: Fit| fit.names_found;
    SEPARATORS
        .into_iter()
        .find(|&separator| fit(head, separator, Some(named), false).is_some_and(names_found))
}

/// Another separator that every one of `rows` holds, where none is split by its own.
pub(crate) fn overlooked_separator(rows: &[Row<'_>], decimal_comma: bool) -> Option<u8> {
    let in_all = |separator: &u8| rows.iter().all(|row| row.bytes().contains(separator));
    let candidates =
        SEPARATORS.into_iter().filter(|&separator| !(decimal_comma && separator == b','));
    candidates.filter(|_| are_unsplit(rows)).find(in_all)
}

/// Whether every one of `rows` has a space between words, where none is split by its own separator.
pub(crate) fn may_be_spaced(rows: &[Row<'_>]) -> bool {
    are_unsplit(rows) && rows.iter().all(|row| row.bytes().trim_ascii().contains(&b' '))
}

/// Whether there are rows, and each is one cell though no quotes make it so.
fn are_unsplit(rows: &[Row<'_>]) -> bool {
    let is_quoted = |row: &Row<'_>| row.dialect().quoted && row.bytes().starts_with(b"\"");
    !rows.is_empty() && rows.iter().all(|row| row.width() == 1 && !is_quoted(row))
}

//! What the first rows of a text say about the rest: its line ends, separator and header.

use super::{Dialect, Row, Scan};
use crate::key::Column;

/// The separators that a CSV file may use.
const SEPARATORS: [u8; 4] = *b",;\t|";

/// How many rows are looked at.
const FIRST_ROWS: usize = 100;

/// The byte that ends rows: CR where `head` has rows that end in it and none that end in LF.
pub(crate) fn newline(head: &[u8], quoted: bool) -> u8 {
    let mut outside_quotes = head.split(|&byte| quoted && byte == b'"').step_by(2);
    let has_cr = outside_quotes.clone().any(|piece| piece.contains(&b'\r'));
    if has_cr && !outside_quotes.any(|piece| piece.contains(&b'\n')) { b'\r' } else { b'\n' }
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

/// Whether `head` is Hive's text: its first row holds `\x01` and no tab.
pub(crate) fn is_hive_text(head: &[u8]) -> bool {
    let first = head.split(|&byte| byte == b'\n').find(|line| !matches!(line, [] | [b'\r']));
    first.is_some_and(|line| line.contains(&1) && !line.contains(&b'\t'))
}

/// The first rows of `head` that hold anything.
pub(crate) fn first_rows<'a>(head: &'a [u8], dialect: Dialect, scan: &'a mut Scan) -> Vec<Row<'a>> {
    let lines = memchr::memchr_iter(b'\n', head).nth(4 * FIRST_ROWS);
    // The rows before a fault are evidence enough. The reader will report it, with its line.
    let _ = scan.run(&head[..lines.map_or(head.len(), |end| end + 1)], dialect);
    scan.rows(head).map(Row::without_cr).filter(|row| !row.is_blank()).take(FIRST_ROWS).collect()
}

/// Which of `rows` holds all the `named` columns.
pub(crate) fn find_header(rows: &[Row<'_>], named: &[Column]) -> Option<usize> {
    let holds =
        |row: &Row<'_>, column: &Column| row.cells().any(|cell| column.matches(&cell.text()));
    rows.iter().position(|row| named.iter().all(|column| holds(row, column)))
}

/// The separator that the first rows of a CSV file agree on, or the two that they fit equally well.
pub(crate) fn csv_separator(
    head: &[u8],
    header: Option<&[Column]>,
    decimal_comma: bool,
) -> Result<u8, [u8; 2]> {
    let mut scan = Scan::default();
    let mut fits: Vec<(Fit, u8)> = SEPARATORS
        .into_iter()
        .filter(|separator| head.contains(separator))
        .filter_map(|separator| {
            let rows = first_rows(head, Dialect { separator, ..Dialect::CSV }, &mut scan);
            let rows =
                &rows[header.map_or(Some(0), |named| find_header(&rows, named)).unwrap_or(0)..];
            let width = rows.first()?.width();
            let split = rows.iter().filter(|row| row.width() > 1).count();
            let fit = Fit {
                names_found: header.is_some_and(|named| find_header(rows, named).is_some()),
                alike: rows.iter().filter(|row| row.width() == width && width > 1).count(),
                not_decimal_mark: !(decimal_comma && separator == b','),
            };
            let plausible = if header.is_some() { width > 1 } else { split * 2 > rows.len() };
            plausible.then_some((fit, separator))
        })
        .collect();
    fits.sort_by_key(|fit| std::cmp::Reverse(fit.0));
    match fits[..] {
        [(best, one), (next, other), ..] if best == next => Err([one, other]),
        // Under a header of one name, a comma in the rows is a decimal mark if the user says so.
        [] if decimal_comma => Ok(b';'),
        [(Fit { not_decimal_mark: false, .. }, _)] if header.is_none() && !head.contains(&b'"') => {
            Ok(b';')
        }
        [] => Ok(b','),
        [(_, separator), ..] => Ok(separator),
    }
}

/// How well a separator explains the first rows; greater is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    names_found: bool,
    /// The rows that are as wide as the first.
    alike: usize,
    not_decimal_mark: bool,
}

/// Another separator that every one of `rows` holds, where none is split by its own.
pub(crate) fn overlooked_separator(rows: &[Row<'_>], decimal_comma: bool) -> Option<u8> {
    let in_all = |separator: &u8| rows.iter().all(|row| row.bytes().contains(separator));
    let is_unsplit = |row: &Row<'_>| row.width() == 1 && row.bytes().first() != Some(&b'"');
    let candidates =
        SEPARATORS.into_iter().filter(|&separator| !(decimal_comma && separator == b','));
    candidates.filter(|_| !rows.is_empty() && rows.iter().all(is_unsplit)).find(in_all)
}

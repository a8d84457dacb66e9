//! Tells a table's header from the title lines above it and the data below it.

use std::collections::HashSet;

use super::sniff::first_rows;
use super::{Dialect, Row, Scan, Variant};
use crate::key::{Column, Decimal, Notation, fold_name};

/// How many lines are searched for a title's stray quote.
const TITLE_LINES: usize = 16;

/// Where in `head` the header starts that holds all the `named` columns.
pub(crate) fn find(head: &[u8], dialect: Dialect, named: &[Column]) -> Option<usize> {
    // A quoted name may follow a space, and outer spaces are no part of a name anyway.
    let (dialect, mut scan) = (dialect.with(Variant::SPACED), Scan::default());
    let search_from = |start: usize| {
        let rows = filled_rows(&head[start..], dialect, &mut scan);
        position(&rows, named).map(|at| start + rows[at].offset())
    };
    // A title is free text, and a stray quote in it hides the rows below.
    let restarts = after_stray_quotes(head, dialect).filter(|_| !named.is_empty());
    std::iter::once(0).chain(restarts).find_map(search_from)
}

/// Whether the first row is a title that a spreadsheet has padded to the width of the header below.
pub(crate) fn starts_with_title(head: &[u8], dialect: Dialect) -> bool {
    let mut scan = Scan::default();
    let rows = filled_rows(head, dialect, &mut scan);
    next_wider(&rows, 0).is_some_and(|wider| {
        let below = &rows[wider];
        rows[0].width() >= reach(below) && filled(below) == reach(below) && !holds_number(below)
    })
}

/// Whether the first row has quotes around each of its names.
pub(crate) fn is_quoted(head: &[u8], dialect: Dialect) -> bool {
    let mut scan = Scan::default();
    let rows = first_rows(head, dialect, &mut scan);
    rows.first().is_some_and(|row| row.cells().all(|cell| matches!(cell.raw(), [] | [b'"', ..])))
}

fn filled_rows<'a>(head: &'a [u8], dialect: Dialect, scan: &'a mut Scan) -> Vec<Row<'a>> {
    let mut rows = first_rows(head, dialect, scan);
    rows.retain(|row| filling(row).any(|is_filled| is_filled));
    rows
}

/// The ends of the first lines that are no row by themselves.
fn after_stray_quotes(head: &[u8], dialect: Dialect) -> impl Iterator<Item = usize> {
    let (mut scan, mut end) = (Scan::default(), 0);
    head.split_inclusive(|&byte| byte == b'\n').take(TITLE_LINES).filter_map(move |line| {
        end += line.len();
        (scan.run(line, dialect).is_err() || scan.whole_len() == 0).then_some(end)
    })
}

fn position(rows: &[Row<'_>], named: &[Column]) -> Option<usize> {
    let holds_names = |row: &Row<'_>| holds_names(row, named);
    let first = rows.iter().position(holds_names)?;
    // A title such as `Region,North` may hold the names too, but the header reaches further.
    let mut wider = std::iter::successors(next_wider(rows, first), |&at| next_wider(rows, at));
    let header = wider
        .find(|&at| !named.is_empty() && holds_names(&rows[at]) && !holds_number(&rows[at]))
        .unwrap_or(first);
    (!is_data(&rows[header], &rows[..header])).then_some(header)
}

/// Whether each of the `named` columns is a cell of `row`.
pub(crate) fn holds_names(row: &Row<'_>, named: &[Column]) -> bool {
    if named.is_empty() {
        return true;
    }
    let mut names: HashSet<_> = row.cells().map(|cell| fold_name(&cell.text())).collect();
    names.extend(row.get(0).and_then(|first| first.text().strip_prefix(b"#").map(fold_name)));
    named.iter().all(|column| names.contains(&fold_name(column.to_string().as_bytes())))
}

/// Whether `row` continues a table that began `above`, so that a name in it is only a value.
fn is_data(row: &Row<'_>, above: &[Row<'_>]) -> bool {
    let as_full = above.iter().rev().take_while(|other| filled(other) >= filled(row)).count();
    // Export details come as pairs of label and value, and one full row may name groups of columns.
    (as_full > 0 && holds_number(row)) || (as_full > 1 && filled(row) > 2)
}

/// The first row after `rows[at]` that reaches further.
fn next_wider(rows: &[Row<'_>], at: usize) -> Option<usize> {
    let own = reach(rows.get(at)?);
    (at + 1..rows.len()).find(|&next| rows[next].width() > own && reach(&rows[next]) > own)
}

fn filling<'a>(row: &Row<'a>) -> impl Iterator<Item = bool> + use<'a> {
    row.cells().map(|cell| !cell.text().trim_ascii().is_empty())
}

fn filled(row: &Row<'_>) -> usize {
    filling(row).filter(|&is_filled| is_filled).count()
}

/// The number of cells up to the last that is filled.
fn reach(row: &Row<'_>) -> usize {
    filling(row).zip(1..).filter(|&(is_filled, _)| is_filled).last().map_or(0, |(_, cells)| cells)
}

/// Whether the first of `rows` has a word in a column where all the others have numbers.
pub(crate) fn names_numbers(rows: &[Row<'_>]) -> bool {
    let [first, data @ ..] = rows else { return false };
    // A missing number, such as `NA`, is no word.
    let is_word = |text: &[u8]| Decimal::parse(text, &Notation::default()).is_err();
    let mut candidates: Vec<bool> = first.cells().map(|cell| is_word(&cell.text())).collect();
    for row in data {
        let mut cells = row.cells();
        for is_candidate in &mut candidates {
            *is_candidate &= cells.next().is_some_and(|cell| super::sniff::is_number(&cell.text()));
        }
    }
    !data.is_empty() && candidates.contains(&true)
}

pub(crate) fn holds_number(row: &Row<'_>) -> bool {
    row.cells().any(|cell| super::sniff::is_number(&cell.text()))
}

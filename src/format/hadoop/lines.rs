//! What both formats need to know of the lines that they read into and write from.

use std::borrow::Cow;
use std::io;

use crate::format::fault::Fault;
use crate::format::text::{Cell, Dialect, NULL, Scan};

/// A row of one empty cell, which must not look like a blank line.
pub(super) const EMPTY_ROW: &[u8; 2] = b"\"\"";

/// Appends `text` as a cell in which `\N` means NULL.
#[inline]
pub(super) fn push_text_cell(text: &[u8], line: &mut Vec<u8>) {
    let held = Dialect::CONTAINER.push_cell(text, line);
    debug_assert!(held, "a quoted dialect holds any cell");
}

/// Appends `text` as a cell that is not NULL, whatever it says.
#[inline]
pub(super) fn push_string_cell(text: &[u8], line: &mut Vec<u8>) {
    if text == NULL { Dialect::push_quoted(text, line) } else { push_text_cell(text, line) }
}

#[cold]
pub(super) fn row_too_long(limit: usize) -> Fault {
    Fault::Refused(format!(
        "a row is longer than the limit of {limit} bytes; raise --memory (up to 64 MiB a row)"
    ))
}

pub(super) fn unwritable(problem: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem)
}

/// The start of `text`, fit for a message.
pub(super) fn shown(text: &[u8]) -> String {
    format!("\"{}\"", text[..text.len().min(40)].escape_ascii())
}

/// The bytes for `cell` in Hive's text serdes. `None` is a cell that its row lacks.
#[inline(always)]
pub(super) fn text_of(cell: Option<Cell<'_>>) -> io::Result<Cow<'_, [u8]>> {
    let Some(cell) = cell else { return Ok(Cow::Borrowed(NULL)) };
    if !cell.raw().starts_with(b"\"") {
        return Ok(Cow::Borrowed(cell.raw()));
    }
    match cell.text() {
        text if *text == *NULL => Err(unwritable(
            "the string \\N would be read back as NULL; write an RCFile with --serde binary".into(),
        )),
        text => Ok(text),
    }
}

/// Calls `visit` with each column of each row, and returns the number of rows.
#[inline(always)]
pub(super) fn for_each_cell(
    lines: &[u8],
    columns: usize,
    mut visit: impl FnMut(usize, Option<Cell<'_>>) -> io::Result<()>,
) -> io::Result<usize> {
    let mut scan = Scan::default();
    scan.run(lines, Dialect::CONTAINER)?;
    if scan.whole_len() != lines.len() {
        return Err(unwritable("the last row to write is not complete".into()));
    }
    let mut rows = 0;
    for row in scan.rows(lines) {
        let mut cells = row.unchecked_cells();
        for column in 0..columns {
            visit(column, cells.next())?;
        }
        if cells.next().is_some() {
            return Err(unwritable(format!(
                "the row {} has {} cells, but the table has {columns} column(s); pick the columns \
                 with --select, or write text",
                shown(row.bytes()),
                row.width()
            )));
        }
        rows += 1;
    }
    Ok(rows)
}

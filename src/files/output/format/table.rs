//! Aligned columns for a terminal, as an [`OutputFormat`].
//!
//! Rows are aligned a page at a time, so a result of any length takes little memory. The first page sets
//! each column's least width and its alignment, and a later page widens the columns that it must.

use std::fmt::Write;
use std::io;
use std::sync::Arc;

use unicode_width::UnicodeWidthStr;

use super::{BlockEncoder, FileEncoder, OutputFormat, first_block};
use crate::Abort;
use crate::format::Format;
use crate::format::text::{Dialect, Row, Scan};
use crate::key::is_missing;

/// The text of the rows that are aligned together.
const PAGE: usize = 64 << 10;

/// No column is padded to more than this. A wider cell pushes the rest of its own row to the right.
const WIDEST_COLUMN: usize = 60;

const GAP: usize = 2;

pub(in crate::files::output) struct TableOutput {
    pub has_header: bool,
}

impl OutputFormat for TableOutput {
    fn extension(&self) -> &'static str {
        ""
    }

    fn row_dialect(&self) -> Option<Dialect> {
        Some(Format::Table.dialect())
    }

    fn block_size(&self) -> usize {
        PAGE
    }

    fn memory(&self) -> usize {
        PAGE * (WIDEST_COLUMN + GAP)
    }

    fn start_file(&self, text: &[u8], _: &Abort) -> Arc<dyn FileEncoder> {
        let page = &text[..first_block(text, self).unwrap_or(text.len())];
        let (scan, mut columns) = (scanned(page), Vec::new());
        widen(&mut columns, scan.rows(page));
        // A first row may be a header that was passed on as a row.
        let names = usize::from(self.has_header || scan.rows(page).nth(1).is_some());
        for row in scan.rows(page).skip(names) {
            for (column, cell) in columns.iter_mut().zip(row.cells()) {
                let text = cell.text();
                if !is_missing(&text) {
                    column.has_numbers =
                        Some(column.has_numbers != Some(false) && is_number(&text));
                }
            }
        }
        Arc::new(TableEncoder { has_header: self.has_header, columns })
    }
}

#[derive(Clone, Copy, Default)]
struct AlignedColumn {
    /// In a terminal's cells.
    width: usize,
    /// Whether all its values are numbers, which are aligned right. `None` if it has no value.
    has_numbers: Option<bool>,
}

struct TableEncoder {
    has_header: bool,
    /// As the first page has them.
    columns: Vec<AlignedColumn>,
}

impl BlockEncoder for TableEncoder {
    fn encode(&self, text: &[u8], number: u64, out: &mut Vec<u8>) -> io::Result<()> {
        let (scan, mut columns) = (scanned(text), self.columns.clone());
        widen(&mut columns, scan.rows(text));
        for (nth, row) in scan.rows(text).enumerate() {
            push_line(&columns, row.cells().map(|cell| printable(&cell.text())), out);
            if self.has_header && number == 0 && nth == 0 {
                push_line(&columns, columns.iter().map(|column| "-".repeat(column.width)), out);
            }
        }
        Ok(())
    }
}

fn scanned(text: &[u8]) -> Scan {
    let mut scan = Scan::default();
    // Rows that we formatted ourselves are well formed.
    let _ = scan.run(text, Format::Table.dialect());
    scan
}

/// Makes `columns` as many and as wide as `rows` need.
fn widen<'r>(columns: &mut Vec<AlignedColumn>, rows: impl Iterator<Item = Row<'r>>) {
    for row in rows {
        columns.resize(columns.len().max(row.width()), AlignedColumn::default());
        for (column, cell) in columns.iter_mut().zip(row.cells()) {
            column.width = column.width.max(printable(&cell.text()).width().min(WIDEST_COLUMN));
        }
    }
}

/// Appends one line of `cells`, with no padding at its end.
fn push_line(columns: &[AlignedColumn], cells: impl Iterator<Item = String>, out: &mut Vec<u8>) {
    let mut owed = 0;
    for (column, cell) in columns.iter().zip(cells) {
        let padding = column.width.saturating_sub(cell.width());
        let before = if column.has_numbers == Some(true) { padding } else { 0 };
        owed += before;
        if !cell.is_empty() {
            out.resize(out.len() + std::mem::take(&mut owed), b' ');
            out.extend_from_slice(cell.as_bytes());
        }
        owed += padding - before + GAP;
    }
    out.push(b'\n');
}

/// `text` with escapes for all that could move a terminal's cursor, change its state or reorder its line.
fn printable(text: &[u8]) -> String {
    let mut shown = String::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        for letter in chunk.valid().chars() {
            // These separate lines, or override the direction of the text after them.
            let is_layout = matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            match letter {
                _ if letter.is_ascii_control() => {
                    _ = write!(shown, "{}", (letter as u8).escape_ascii())
                }
                _ if letter.is_control() || is_layout => shown.extend(letter.escape_unicode()),
                _ => shown.push(letter),
            }
        }
        _ = write!(shown, "{}", chunk.invalid().escape_ascii());
    }
    shown
}

fn is_number(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
    digits.first().is_some_and(u8::is_ascii_digit)
        && str::from_utf8(digits).is_ok_and(|digits| digits.replace(',', "").parse::<f64>().is_ok())
}

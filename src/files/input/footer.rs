//! The last rows of a file, which may be a total or a remark and not data.

use std::ops::Range;

use super::Origin;
use super::chunk::Lines;
use crate::Error;
use crate::format::text::{Line, Row, sniff};

impl Origin {
    /// Where the rows of `lines` are that count towards a footer, from the last to the first.
    pub(super) fn last_rows<'a>(&'a self, lines: &'a Lines) -> impl Iterator<Item = Range<usize>> {
        lines.rows_backwards().filter(|span| !self.is_no_row(lines.row(span.clone())))
    }

    /// Whether `line` is skipped wherever it stands.
    pub(super) fn is_no_row(&self, line: &[u8]) -> bool {
        let separator = self.file().layout.dialect.separator;
        let mut cells = line.split(|&byte| byte == separator);
        cells.all(|cell| matches!(cell.trim_ascii(), b"" | b"\"\"")) || self.is_other_line(line)
    }

    /// Whether the row at `span` of `lines` would be taken for a footer if it were the file's last.
    pub(super) fn looks_like_footer(&self, lines: &Lines, span: Range<usize>) -> bool {
        if self.file().header.is_none() || self.input.options().footer.is_some() {
            return false;
        }
        let line = Line::from((lines.row(span).to_vec(), self.file().layout.dialect));
        line.row().width() == 1 || is_total(&line.row())
    }

    /// The error for a last row that looks like a footer, and follows the text `before` in the chunk.
    #[cold]
    pub(super) fn footer_error(&self, before: &[u8]) -> Error {
        let problem = "the last row looks like a total or a remark, not data; give --footer N to drop \
                       each file's last N rows, or --footer 0 if it is data";
        self.error(before, None, problem)
    }
}

/// Whether `row` opens with "Total", and holds only numbers and empty cells besides.
fn is_total(row: &Row<'_>) -> bool {
    let texts = row.cells().map(|cell| cell.text());
    let mut filled = texts.filter(|text| !text.trim_ascii().is_empty());
    let label = filled.next().unwrap_or_default();
    let label = label.trim_ascii()[..label.trim_ascii().len().min(16)].to_ascii_lowercase();
    let label = label.strip_prefix(b"grand ").unwrap_or(&label);
    let rest = label.strip_prefix(b"totals").or(label.strip_prefix(b"total"));
    let is_amount = |text: &[u8]| {
        let digits: Vec<u8> = text
            .iter()
            .copied()
            .filter(|byte| byte.is_ascii() && !b"$%()".contains(byte))
            .collect();
        sniff::is_number(&digits)
    };
    rest.is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_alphanumeric))
        && filled.all(|text| is_amount(&text))
}

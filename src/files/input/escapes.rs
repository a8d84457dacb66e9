//! Notices backslash escapes in a file that is read without `--escaped`.

use memchr::memmem;

use super::Origin;
use super::chunk::Lines;
use crate::Result;
use crate::format::text::{Row, Scan, Variant};

/// How far past a chunk a row that an escape has torn is followed.
pub(super) const LOOK_AHEAD: usize = 64 << 10;

const PROBLEM: &str = "a backslash seems to escape a separator, a quote or a line end in the row that \
    begins here; give --escaped to read it so, or --no-escapes if backslashes are plain text";

impl Origin {
    /// Refuses a row that has the table's width only if its backslashes are escapes. `ahead` gives the
    /// text after the `lines`.
    pub(super) fn check_escapes(
        &self,
        lines: &Lines,
        ahead: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<()> {
        let (options, file, text) = (self.input.options(), self.file(), &lines.text);
        let (dialect, width) = (file.layout.dialect, file.layout.usual_width as usize);
        let escapable =
            [dialect.separator, b'\n', b'\r', if dialect.quoted { b'"' } else { b'\n' }];
        if options.escaped
            || options.no_escapes
            || dialect.variant.has(Variant::BLANKS)
            || escapable.iter().all(|&byte| memmem::find(text, &[b'\\', byte]).is_none())
        {
            return Ok(());
        }
        let continues =
            |row: &[u8]| row.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
        let mut longer = Vec::new();
        if lines.rows_backwards().next().is_some_and(|last| continues(lines.row(last))) {
            longer = [&text[..], &ahead()?].concat();
        }
        let all: &[u8] = if longer.is_empty() { text } else { &longer };
        let (mut plain, mut escaped) = (Scan::default(), Scan::default());
        let _ = plain.run(all, dialect);
        // The row that starts the run of lines in hand, and whether any of those is ragged.
        let (mut start, mut is_ragged) = (0, false);
        for row in plain.rows(all) {
            let (end, row) = (row.offset() + row.bytes().len() + 1, row.without_cr());
            is_ragged |= row.width() != width || row.bytes().is_empty();
            if continues(row.bytes()) {
                continue;
            }
            let run = &all[start..end];
            let has_width = |row: Row<'_>| row.width() == width;
            if is_ragged
                && run.contains(&b'\\')
                && escaped.run(run, dialect.escaped()).is_ok()
                && escaped.rows(run).next().is_some_and(has_width)
            {
                return Err(self.error(&text[..start], None, PROBLEM));
            }
            (start, is_ragged) = (end, false);
            if start >= text.len() {
                break;
            }
        }
        Ok(())
    }
}

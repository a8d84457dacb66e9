//! Which format a text file has, and in which dialect.

use std::os::unix::ffi::OsStrExt;

use super::SchemaDetector;
use super::head::TextHead;
use crate::format::text::{Dialect, Row, Scan, Variant, header, sniff};
use crate::format::{Delimiter, Format};
use crate::key::Column;
use crate::{Error, Result};

impl SchemaDetector<'_> {
    /// Whether a job wrote it. A part's name says nothing of its format.
    pub(super) fn is_part(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default();
        name.as_bytes().starts_with(b"part-") && Format::from_extension(self.path).is_none()
    }

    /// Whether a flag or its name says that it is CSV.
    pub fn is_named_csv(&self) -> bool {
        let directory = self.path.parent().filter(|_| self.is_part() && !self.is_in_epoch);
        let named_by = directory.map_or(self.path, |directory| self.table.unwrap_or(directory));
        self.reading.options.format.or(Format::from_extension(named_by)) == Some(Format::Csv)
    }

    /// Whether nothing names its format, and only CSV finds the `named` columns in `text`.
    pub(super) fn proves_csv(&self, text: &[u8], named: &[Column]) -> bool {
        let options = &self.reading.options;
        options.format.or(Format::from_extension(self.path)).is_none()
            && options.delimiter.is_none()
            && !named.is_empty()
            && !sniff::is_hive_text(text, false)
            && header::find(text, Dialect::TSV, named).is_none()
            && sniff::separator_of_names(text, named).is_some()
    }

    /// The format and dialect that fit `text`, which is some of the `head`.
    pub(super) fn dialect(
        &self,
        (head, text): (&TextHead, &[u8]),
        is_csv: bool,
        named: &[Column],
    ) -> Result<(Format, Dialect)> {
        let options = &self.reading.options;
        let told = options.delimiter.or(head.declared.map(Delimiter::Byte));
        let named_tsv = Format::from_extension(self.path) == Some(Format::Tsv);
        let format = match (options.format, told) {
            _ if is_csv => Format::Csv,
            (Some(Format::Hive), _) | (None, Some(Delimiter::Byte(1))) => Format::Hive,
            (None, None) if sniff::is_hive_text(text, named_tsv) => Format::Hive,
            _ => Format::Tsv,
        };
        if format == Format::Tsv && options.format.is_none() && told.is_none() {
            self.check_partition(text)?;
        }
        let mut dialect = match told {
            Some(delimiter) => delimiter.dividing(format.dialect()),
            None if is_csv => {
                Dialect { separator: self.csv_separator(text, named)?, ..Dialect::CSV }
            }
            None => format.dialect(),
        };
        // Where nothing has said that it is plain TSV, its header may show that it is not.
        if format == Format::Tsv && options.format.is_none() && self.expects_header(named) {
            let quoted = Dialect { quoted: true, ..dialect };
            let at = header::find(text, quoted, named);
            if at.is_some_and(|at| header::is_quoted(&text[at..], quoted)) {
                dialect = quoted;
            } else if told.is_none() && options.hive.schema.is_none() {
                self.check_names(text, named)?;
            }
        }
        Ok((format, if options.escaped { dialect.escaped() } else { dialect }))
    }

    /// Refuses a partition's part that may be CSV, since its whole lines would become one column beside the
    /// directory's.
    fn check_partition(&self, text: &[u8]) -> Result<()> {
        if self.table.is_none() || !self.is_part() || self.is_in_epoch || text.contains(&b'\t') {
            return Ok(());
        }
        let mut scan = Scan::default();
        let rows = sniff::first_rows(text, Dialect::CSV, &mut scan);
        let width = rows.first().map_or(0, Row::width);
        if width > 1 && rows.len() > 1 && rows.iter().all(|row| row.width() == width) {
            return Err(self.usage(
                "it looks like CSV, but its name does not end in .csv; give --format csv, or \
                 --format tsv if each line is one cell",
            ));
        }
        Ok(())
    }

    /// Refuses tab-separated `text` whose `named` columns only another separator finds.
    fn check_names(&self, text: &[u8], named: &[Column]) -> Result<()> {
        if header::find(text, Dialect::TSV, named).is_some() || named.is_empty() {
            return Ok(());
        }
        if let Some(other) = sniff::separator_of_names(text, named) {
            return Err(self.wrong_separator(Dialect::TSV, other));
        }
        let is_aligned = !text.contains(&b'\t')
            && header::find(text, Delimiter::Blanks.dividing(Dialect::TSV), named).is_some();
        if is_aligned {
            return Err(self.usage("its columns are divided by spaces, not tabs; give -d blank"));
        }
        Ok(())
    }

    fn csv_separator(&self, text: &[u8], named: &[Column]) -> Result<u8> {
        let header = self.expects_header(named).then_some(named);
        let header = header.filter(|_| !self.is_named_by_schema() || self.reading.options.header);
        let decimal_comma = self.reading.options.notation.decimal_comma;
        sniff::csv_separator(text, header, decimal_comma).map_err(|pair| {
            let [one, other] = pair.map(char::from);
            self.usage(format!(
                "the first rows fit both {one:?} and {other:?}; name the separator with -d"
            ))
        })
    }

    /// `dialect` with the variants that the first rows of `table` show.
    pub(super) fn with_variants(
        &self,
        table: &[u8],
        dialect: Dialect,
        has_header: bool,
    ) -> Dialect {
        if dialect.separator == b' ' || self.reading.is_verbatim {
            return dialect;
        }
        let (spaced, mut scan) = (dialect.with(Variant::SPACED), Scan::default());
        let rows = sniff::first_rows(table, spaced, &mut scan);
        // With no header, a space after each tab is more likely to align numbers.
        let evidence = match dialect.separator {
            _ if has_header => &rows[..rows.len().min(1)],
            b',' | b';' | b'|' => &rows[..],
            _ => &[],
        };
        let is_spaced = !evidence.is_empty() && evidence.iter().all(sniff::is_spaced);
        let ends_in_separator = |row: &Row<'_>| {
            Some(row.width() - 1) == self.schema_columns()
                && row.bytes().ends_with(&[dialect.separator])
        };
        let is_terminated = !has_header && !rows.is_empty() && rows.iter().all(ends_in_separator);
        let dialect = if is_spaced { spaced } else { dialect };
        if is_terminated { dialect.with(Variant::TERMINATED) } else { dialect }
    }

    pub(super) fn wrong_separator(&self, own: Dialect, other: u8) -> Error {
        let (own, other) = (char::from(own.separator), char::from(other));
        let options = &self.reading.options;
        let is_settled = self.expects_header(&self.needs.named()) || options.no_header;
        let and_header = if is_settled { "" } else { " with --header or --no-header" };
        self.usage(format!(
            "its first rows are divided by {other:?}, not {own:?}, so a whole line would be one cell; \
             give --format csv{and_header} if it is CSV, -d {other:?} if no cell is ever quoted, or \
             -d {own:?} if whole lines are meant"
        ))
    }
}

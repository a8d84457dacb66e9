//! The layout of a text file: its line ends, then its dialect, then its header.

use std::collections::{HashMap, HashSet};

use super::head::{Expecting, TextHead, lines};
use super::preamble::{Preamble, is_void, rows_start};
use super::{FileLayout, SchemaDetector};
use crate::Result;
use crate::files::input::bytes::peek;
use crate::format::text::{Dialect, Line, Row, Scan, Variant, header, sniff};
use crate::format::{Delimiter, Format};
use crate::key::{Column, ColumnNames, fold_name};
use crate::storage::ByteStream;

impl SchemaDetector<'_> {
    /// The layout of the text in `reader`.
    pub fn text(&self, reader: &mut ByteStream) -> Result<FileLayout> {
        let mut named = self.needs.named();
        let mut expecting = Expecting {
            is_csv: self.is_named_csv(),
            has_header: self.expects_header(&named),
            comment: self.reading.options.comment.as_ref().map(String::as_bytes),
            marks_comments: !self.reading.is_verbatim,
            row_limit: self.reading.limits.row,
        };
        let mut read = |expecting| {
            let head = peek(reader, |mut text: ByteStream| TextHead::read(&mut text, expecting));
            head.map_err(|cause| self.error(cause))
        };
        let mut head = read(expecting)?;
        let options = &self.reading.options;
        let has_schema = options.hive.schema.is_some();
        let has_own_names = options.header || (expecting.has_header && !has_schema);
        if let Some(names) = self.needs.possible_names.as_ref().filter(|_| has_own_names) {
            named = likeliest_names(head.rows(), names);
        }
        if !expecting.is_csv && self.proves_csv(&evidence(&head, expecting, &named), &named) {
            expecting.is_csv = true;
            head = read(expecting)?;
        }
        let evidence = evidence(&head, expecting, &named);
        let (format, dialect) = self.dialect((&head, &evidence), expecting.is_csv, &named)?;
        expecting.has_header &= format != Format::Hive
            || self.needs.possible_names.is_none()
            || options.header
            || has_schema;
        let has_header =
            expecting.has_header && !self.schema_stands_in(&evidence, format, dialect, &named);
        let start = match has_header {
            true => self.find_header(&head, dialect, expecting, &named)?,
            false => rows_start(head.rows(), dialect, expecting),
        };

        let (above, table) = head.rows().split_at(start);
        let (dialect, mut scan) = (self.with_variants(table, dialect, has_header), Scan::default());
        let mut rows = sniff::first_rows(table, dialect, &mut scan);
        let header = rows.first().copied().filter(|_| has_header);
        rows.retain(|row| {
            header.is_some_and(|header| header.offset() == row.offset())
                || !expecting.is_declared_comment(row.bytes())
        });
        let mut layout = FileLayout {
            ends_in_cr: head.ends_in_cr,
            has_header,
            ..FileLayout::bare(format, dialect)
        };
        let preamble = Preamble::of(above, &head, dialect, expecting);
        layout.refuses_comments =
            self.needs.matches_keys && !preamble.comments.is_empty() && expecting.comment.is_none();
        layout.findings.preamble = Some(Box::new(preamble));
        let mut skipped = head.start + start;
        if let Some(header) = header {
            let end = header.offset() + header.bytes().len();
            skipped += end + if table[end] == b'\r' { 2 } else { 1 };
            layout.findings.names = Some(Box::new(header.into()));
        } else if expecting.has_header && !has_header {
            layout.findings.names = self.schema_names();
        }
        self.check_rows(&rows, &head, &layout)?;
        layout.may_be_spaced = self.needs.matches_keys
            && named.is_empty()
            && !self.is_separator_told(&head)
            && sniff::may_be_spaced(&rows);
        let terminators = usize::from(dialect.variant.has(Variant::TERMINATED));
        layout.width = rows.first().map(|row| row.width() - terminators);
        layout.usual_width =
            header.map_or_else(|| usual_width(&rows), |header| header.width()) as u32;
        let lines = |text: &[u8]| memchr::memchr_iter(b'\n', text).count();
        layout.skipped_bytes = skipped.min(head.len) as u64;
        layout.skipped_lines = lines(&head.text[..skipped]) as u64;
        let sized = if skipped + 1 < head.text.len() { &head.text[skipped..] } else { &head.text };
        layout.row_bytes = sized.len() / lines(sized).max(1);
        Ok(layout)
    }

    pub(super) fn expects_header(&self, named: &[Column]) -> bool {
        self.reading.options.header
            || self.needs.header
            || !named.is_empty()
            || self.presumes_header
            // The schema then stands in for a header. One that several inputs share may not be this one's.
            || (self.needs.writes_names && self.reading.options.hive.schema.is_some() && !self.schema_use.is_shared)
    }

    /// Whether `--schema` names the columns of `text`, which then has no header.
    fn schema_stands_in(
        &self,
        text: &[u8],
        format: Format,
        dialect: Dialect,
        named: &[Column],
    ) -> bool {
        let options = &self.reading.options;
        let Some(names) = self.schema_names().filter(|_| !self.presumes_header) else {
            return false;
        };
        let mut scan = Scan::default();
        let rows = sniff::first_rows(text, dialect.with(Variant::SPACED), &mut scan);
        let first_row_holds_names = rows.first().is_some_and(|row| header::holds_names(row, named));
        if options.no_header {
            return true;
        }
        if !header::holds_names(&names.row(), named) {
            return header::find(text, dialect, named).is_none();
        }
        if options.header {
            return format != Format::Csv && !first_row_holds_names;
        }
        let Some(first) = rows.first().filter(|_| format != Format::Hive) else { return true };
        // In a join, the schema may be meant for the other input alone.
        let is_others = self.schema_use.is_shared
            && (format == Format::Csv
                || self.schema_use.has_hive_table
                || Some(first.width()) != self.schema_columns());
        let repeats_schema = !self.reading.is_verbatim
            && names.row().width() > 1
            && names.alignment(&Line::from(*first)).is_ok();
        !(repeats_schema || (is_others && first_row_holds_names))
    }

    /// Refuses first rows that could be misread with nobody noticing.
    fn check_rows(&self, rows: &[Row<'_>], head: &TextHead, layout: &FileLayout) -> Result<()> {
        let (options, has_columns) = (&self.reading.options, !self.needs.columns.is_empty());
        // A header that was not found by its names may be a title, which holds no separator.
        let may_be_titled = layout.format == Format::Csv
            && layout.has_header
            && self.needs.named().is_empty()
            && rows.len() > 2;
        let evidence = if may_be_titled && rows[0].width() == 1 { &rows[1..] } else { rows };
        let has_schema_columns =
            has_columns && self.schema_columns() > Some(1) && layout.format != Format::Hive;
        if (self.needs.matches_keys || (has_columns && self.is_part()) || has_schema_columns)
            && !self.is_separator_told(head)
            && let Some(other) =
                sniff::overlooked_separator(evidence, options.notation.decimal_comma)
        {
            return Err(self.wrong_separator(layout.dialect, other));
        }
        let may_be_aligned = options.format.is_none() && !self.reading.is_verbatim;
        if options.delimiter == Some(Delimiter::Byte(b' ')) && may_be_aligned {
            let names =
                layout.findings.names.as_ref().map(|names| ColumnNames::from(names.names()));
            let columns =
                self.needs.columns.iter().filter_map(|column| column.resolve(names.as_ref()).ok());
            let is_emptied = |column| {
                rows.iter().any(|row| {
                    column + 1 < row.width()
                        && row.get(column).is_some_and(|cell| cell.raw().is_empty())
                })
            };
            let is_header_aligned = layout.has_header
                && names
                    .as_ref()
                    .is_some_and(|names| names.iter().rev().skip(1).any(Vec::is_empty));
            if columns.into_iter().any(is_emptied) || (has_columns && is_header_aligned) {
                return Err(self.usage(
                    "with -d ' ' every space is a separator, so a run of spaces leaves a column \
                     empty; give -d blank for aligned columns, or add --format tsv if empty cells \
                     are meant",
                ));
            }
        }
        Ok(())
    }

    fn is_separator_told(&self, head: &TextHead) -> bool {
        let options = &self.reading.options;
        options.delimiter.is_some()
            || head.declared.is_some()
            || options.format == Some(Format::Tsv)
    }
}

/// Those of `names` that are cells of the first line of `text` which has the most of them.
fn likeliest_names(text: &[u8], names: &[String]) -> Vec<Column> {
    /// Titles stand above a header, but not many.
    const MOST_LINES: usize = 16;
    let (mut likeliest, mut others) = (Vec::new(), 0);
    for (_, line) in lines(text) {
        let cells = line.split(|byte| b"\t,;|".contains(byte)).map(|cell| {
            let cell = cell.trim_ascii();
            fold_name(
                cell.strip_prefix(b"\"").and_then(|cell| cell.strip_suffix(b"\"")).unwrap_or(cell),
            )
        });
        let cells: HashSet<_> = cells.collect();
        let held: Vec<_> =
            names.iter().filter(|name| cells.contains(&fold_name(name.as_bytes()))).collect();
        if held.len() > likeliest.len() {
            likeliest = held;
        }
        others += usize::from(!line.starts_with(b"#"));
        if others == MOST_LINES {
            break;
        }
    }
    likeliest.into_iter().cloned().map(Column::Name).collect()
}

/// The text that shows the format of `head`. Comments are free text and would mislead, so they are left
/// out, unless the header is one of them or there is nothing else.
fn evidence(head: &TextHead, expecting: Expecting<'_>, named: &[Column]) -> Vec<u8> {
    let (text, unmarked) = (head.rows(), expecting.unmarked(head.rows()));
    let has_comments = *unmarked != *text;
    let has_rows = !is_void(&unmarked, Dialect::TSV);
    let has_names = |text: &[u8]| {
        header::find(text, Dialect::TSV, named).is_some()
            || sniff::separator_of_names(text, named).is_some()
    };
    if !has_comments || (has_rows && (named.is_empty() || has_names(&unmarked))) {
        return unmarked.into_owned();
    }
    let with_marked_header = from_last_top_comment(text, &unmarked);
    if has_names(with_marked_header) {
        with_marked_header.to_vec()
    } else if has_rows {
        unmarked.into_owned()
    } else {
        text.to_vec()
    }
}

/// `text` from the last of the comments at its top, which are blank lines in `unmarked`.
fn from_last_top_comment<'t>(text: &'t [u8], unmarked: &[u8]) -> &'t [u8] {
    let first_row = unmarked.iter().position(|&byte| byte != b'\n').unwrap_or(text.len());
    let comments = text[..first_row].trim_ascii_end();
    &text[memchr::memrchr(b'\n', comments).map_or(0, |end| end + 1)..]
}

/// The commonest width among the `rows` that no backslash escape can have torn or broken.
fn usual_width(rows: &[Row<'_>]) -> usize {
    let (mut counts, mut follows_backslash) = (HashMap::new(), false);
    for row in rows {
        let has_escape = row.cells().any(|cell| cell.raw().ends_with(b"\\"));
        if !has_escape && !follows_backslash {
            *counts.entry(row.width()).or_insert(0) += 1;
        }
        follows_backslash = row.bytes().ends_with(b"\\");
    }
    let commonest = counts.into_iter().max_by_key(|&(width, count)| (count, width));
    commonest.map(|(width, _)| width).or(rows.first().map(Row::width)).unwrap_or(0)
}

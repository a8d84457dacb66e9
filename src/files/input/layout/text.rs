//! The layout of a text file: its line ends, then its dialect, then its header.

use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;

use super::{Examiner, Layout};
use crate::files::input::bytes::{Reader, append, peek};
use crate::format::Format;
use crate::format::text::{Dialect, Line, Row, Scan, header, sniff};
use crate::key::Column;
use crate::{Error, Result};

/// How much of a file is looked at, if that holds [`HEAD_ROWS`].
const HEAD: usize = 32 << 10;
const HEAD_ROWS: usize = 4;

/// Past this much, one row is enough.
const LONG_HEAD: usize = 1 << 20;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The start of a text, with its line ends made LF.
struct Head {
    text: Vec<u8>,
    /// The bytes that came from the file, which may lack its last line end.
    len: usize,
    ends_in_cr: bool,
    /// Where the rows start, after a byte-order mark and a `sep=` line.
    start: usize,
    /// The separator that a `sep=` line names.
    declared: Option<u8>,
}

impl Head {
    fn read(
        reader: &mut dyn Read,
        is_csv: bool,
        has_header: bool,
        row_limit: usize,
    ) -> io::Result<Self> {
        let mut raw = Vec::new();
        loop {
            let wanted = HEAD.max(raw.len() / if raw.len() < LONG_HEAD { 1 } else { 4 });
            let is_all = append(reader, wanted, &mut raw)? < wanted;
            // The CR of a CRLF may be the last byte read so far.
            let known = &raw[..raw.len() - usize::from(!is_all)];
            let ends_in_cr = sniff::ends_in_cr(known, is_csv, has_header);
            let with_lfs = ends_in_cr.then(|| sniff::cr_to_lf(&raw));
            let text = with_lfs.as_ref().unwrap_or(&raw);
            let rows = if text.len() < LONG_HEAD { HEAD_ROWS } else { 1 };
            if is_all || text.len() > row_limit || sniff::whole_rows(text, is_csv, rows) == rows {
                return Ok(Self::new(with_lfs.unwrap_or(raw), is_all, is_csv, ends_in_cr));
            }
        }
    }

    fn new(mut text: Vec<u8>, is_all: bool, is_csv: bool, ends_in_cr: bool) -> Self {
        let len = text.len();
        text.extend(is_all.then_some(b'\n'));
        let mark = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let declared = sniff::declared_separator(&text[mark..]).filter(|_| is_csv);
        let start = mark + declared.map_or(0, |(_, line)| line);
        Self { text, len, ends_in_cr, start, declared: declared.map(|(separator, _)| separator) }
    }

    fn rows(&self) -> &[u8] {
        &self.text[self.start..]
    }
}

impl Examiner<'_> {
    /// The layout of the text in `reader`.
    pub fn text(&self, reader: &mut Reader) -> Result<Layout> {
        let (named, limit) = (self.needs.named(), self.reading.limits.row);
        let read = |mut text: Reader| {
            Head::read(&mut text, self.is_csv(), self.expects_header(&named), limit)
        };
        let head = peek(reader, read).map_err(|cause| self.error(cause))?;
        let (format, dialect) = self.dialect(&head, &named)?;
        let mut layout = Layout { ends_in_cr: head.ends_in_cr, ..Layout::bare(format, dialect) };
        layout.names = self.names_from_schema(head.rows(), &layout, &named);
        layout.has_header = layout.names.is_none() && self.expects_header(&named);
        let table = if layout.has_header { self.find_header(&head, dialect, &named)? } else { 0 };

        let (titles, table) = head.rows().split_at(table);
        let mut scan = Scan::default();
        let rows = sniff::first_rows(table, dialect, &mut scan);
        self.check_rows(&rows, &head, &layout)?;
        layout.may_be_spaced = self.needs.matches_keys
            && named.is_empty()
            && !self.is_separator_told(&head)
            && sniff::may_be_spaced(&rows);
        layout.width = rows.first().map(Row::width);
        let mut skipped = head.start + titles.len();
        if let Some(&header) = rows.first().filter(|_| layout.has_header) {
            let end = header.offset() + header.bytes().len();
            skipped += end + if table[end] == b'\r' { 2 } else { 1 };
            layout.names = Some(header.into());
            let lines = titles.split(|&byte| byte == b'\n');
            layout.title_lines = lines.filter(|line| !is_void(line, dialect)).count();
        }
        let lines = |text: &[u8]| memchr::memchr_iter(b'\n', text).count();
        layout.skipped_bytes = skipped.min(head.len) as u64;
        layout.skipped_lines = lines(&head.text[..skipped]) as u64;
        layout.row_bytes = head.text.len() / lines(&head.text).max(1);
        Ok(layout)
    }

    fn expects_header(&self, named: &[Column]) -> bool {
        self.reading.options.header || self.needs.header || !named.is_empty()
    }

    /// Whether a job wrote it. A part's name says nothing of its format.
    fn is_part(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default();
        name.as_bytes().starts_with(b"part-") && Format::from_extension(self.path).is_none()
    }

    fn is_csv(&self) -> bool {
        let directory = self.path.parent().filter(|_| self.is_part() && !self.is_in_epoch);
        let named_by = directory.unwrap_or(self.path);
        self.reading.options.format.or(Format::from_extension(named_by)) == Some(Format::Csv)
    }

    fn dialect(&self, head: &Head, named: &[Column]) -> Result<(Format, Dialect)> {
        let (options, text) = (&self.reading.options, head.rows());
        let told = options.delimiter.or(head.declared);
        let format = match (options.format, told) {
            _ if self.is_csv() => Format::Csv,
            (Some(Format::Hive), _) | (None, Some(1)) => Format::Hive,
            (None, None) if sniff::is_hive_text(text) => Format::Hive,
            _ => Format::Tsv,
        };
        let separator = match told {
            Some(separator) => separator,
            None if format == Format::Csv => self.csv_separator(text, named)?,
            None => format.dialect().separator,
        };
        let dialect = Dialect { separator, ..format.dialect() };
        if format != Format::Tsv || options.format.is_some() || !self.expects_header(named) {
            return Ok((format, dialect));
        }

        // Nothing has said that it is plain TSV, and its header may show that it is not.
        let quoted = Dialect { quoted: true, ..dialect };
        if header::find(text, quoted, named)
            .is_some_and(|at| header::is_quoted(&text[at..], quoted))
        {
            return Ok((format, quoted));
        }
        if told.is_some() || named.is_empty() || header::find(text, dialect, named).is_some() {
            return Ok((format, dialect));
        }
        match sniff::separator_of_names(text, named) {
            Some(separator) if self.is_part() => {
                Ok((Format::Csv, Dialect { separator, ..Dialect::CSV }))
            }
            Some(other) => Err(self.wrong_separator(dialect, other)),
            None => Ok((format, dialect)),
        }
    }

    fn csv_separator(&self, text: &[u8], named: &[Column]) -> Result<u8> {
        let header = self.expects_header(named).then_some(named);
        let decimal_comma = self.reading.options.notation.decimal_comma;
        sniff::csv_separator(text, header, decimal_comma).map_err(|pair| {
            let [one, other] = pair.map(char::from);
            self.usage(format!(
                "the first rows fit both {one:?} and {other:?}; name the separator with -d"
            ))
        })
    }

    /// `--schema` names the columns of a Hive table's text too, which has no header.
    fn names_from_schema(&self, text: &[u8], layout: &Layout, named: &[Column]) -> Option<Line> {
        let options = &self.reading.options;
        let names = self.schema_names().filter(|_| self.expects_header(named))?;
        let holds = |column: &Column| names.names().iter().any(|name| column.matches(name));
        let lacks_header = match layout.format {
            _ if options.no_header => true,
            Format::Csv => false,
            _ if named.is_empty() => layout.format == Format::Hive && !options.header,
            _ => header::find(text, layout.dialect, named).is_none(),
        };
        (lacks_header && named.iter().all(holds)).then_some(names)
    }

    /// Where the header starts among the rows. If no row has the names, the first is taken, so that
    /// the message can list what it has.
    fn find_header(&self, head: &Head, dialect: Dialect, named: &[Column]) -> Result<usize> {
        let text = head.rows();
        if self.reading.options.no_header {
            let problem = "a column is named, which needs a header; leave out --no-header";
            return Err(Error::Usage(problem.into()));
        }
        if named.is_empty() && header::starts_with_title(text, dialect) {
            return Err(self.usage(
                "the first row looks like a title, not a header; give a column by its name, \
                 so that the header can be found",
            ));
        }
        match header::find(text, dialect, named).or_else(|| header::find(text, dialect, &[])) {
            Some(at) => Ok(at),
            None if head.len < head.text.len() && is_void(text, dialect) => Ok(text.len()),
            None => Err(Error::input(
                format!("{}, line 1", self.name()),
                "the header never ends: a quote in it is not closed where its cell ends, \
                 or it is longer than a row may be",
            )),
        }
    }

    /// Refuses first rows that could be misread with nobody noticing.
    fn check_rows(&self, rows: &[Row<'_>], head: &Head, layout: &Layout) -> Result<()> {
        let (options, has_columns) = (&self.reading.options, !self.needs.columns.is_empty());
        // A header that was not found by its names may be a title, which holds no separator.
        let may_be_titled = layout.format == Format::Csv
            && layout.has_header
            && self.needs.named().is_empty()
            && rows.len() > 2;
        let evidence = if may_be_titled && rows[0].width() == 1 { &rows[1..] } else { rows };
        if (self.needs.matches_keys || (has_columns && self.is_part()))
            && !self.is_separator_told(head)
            && let Some(other) =
                sniff::overlooked_separator(evidence, options.notation.decimal_comma)
        {
            return Err(self.wrong_separator(layout.dialect, other));
        }
        let is_settled = layout.has_header || options.no_header || rows.is_empty();
        if layout.format == Format::Csv && has_columns && !is_settled {
            return Err(self.usage(
                "columns are given by number, so say whether the first row is a header: \
                 --header or --no-header",
            ));
        }
        Ok(())
    }

    fn is_separator_told(&self, head: &Head) -> bool {
        let options = &self.reading.options;
        options.delimiter.or(head.declared).is_some() || options.format == Some(Format::Tsv)
    }

    fn wrong_separator(&self, own: Dialect, other: u8) -> Error {
        let (own, other) = (char::from(own.separator), char::from(other));
        self.usage(format!(
            "its first rows are divided by {other:?}, not {own:?}, so a whole line would be one \
             cell; give -d {other:?}, or --format csv for quoted cells, or -d {own:?} if that is meant"
        ))
    }
}

/// Whether `text` has nothing but empty cells.
fn is_void(text: &[u8], dialect: Dialect) -> bool {
    let mut cells = text.split(|&byte| byte == dialect.separator || byte == b'\n');
    cells.all(|cell| matches!(cell.trim_ascii(), b"" | b"\"\""))
}

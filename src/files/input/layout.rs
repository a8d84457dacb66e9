//! Settles from a text file's first rows how to read the rest.

use std::io::{self, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::bytes::append;
use super::{Needs, ReadOptions};
use crate::format::Format;
use crate::format::text::{Dialect, Line, Scan, sniff};
use crate::{Error, Result};

/// How much of a file is looked at, if that holds a few rows.
const HEAD: usize = 32 << 10;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Where a file's rows are and how they are spelled.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Layout {
    pub format: Format,
    pub dialect: Dialect,
    /// The byte that ends rows.
    pub newline: u8,
    /// The bytes and lines before the first row: a byte-order mark, titles and the header.
    pub skipped_bytes: u64,
    pub skipped_lines: u64,
    pub header: Option<Line>,
    /// The cells of the first row, if there is one.
    pub width: Option<usize>,
    /// The mean length of the first rows.
    pub row_bytes: usize,
}

/// The start of a text, and whether that is all of it.
pub(super) fn read_head(reader: &mut dyn Read, row_limit: usize) -> io::Result<(Vec<u8>, bool)> {
    let mut head = Vec::new();
    loop {
        let wanted = head.len().max(HEAD);
        let is_all = append(reader, wanted, &mut head)? < wanted;
        let ends = memchr::memchr2_iter(b'\n', b'\r', &head).take(8).count();
        if is_all || ends == 8 || head.len() > row_limit || (ends > 1 && head.len() >= 32 * HEAD) {
            return Ok((head, is_all));
        }
    }
}

/// What is known while one text file is examined.
pub(super) struct Examiner<'a> {
    pub path: &'a Path,
    pub name: &'a str,
    pub options: &'a ReadOptions,
    pub needs: &'a Needs,
}

impl Examiner<'_> {
    /// The layout of the text that starts with `head`, and a note if title lines are skipped.
    pub fn examine(&self, mut head: Vec<u8>, is_all: bool) -> Result<(Layout, Option<String>)> {
        let Self { options, needs, name, .. } = *self;
        let named = needs.named();
        let has_header = options.header || needs.header || !named.is_empty();
        if has_header && options.no_header {
            return Err(Error::Usage(
                "a column is named, which needs a header; leave out --no-header".into(),
            ));
        }
        let is_csv = options.format.or(Format::from_extension(self.path)) == Some(Format::Csv);
        let newline = sniff::newline(&head, is_csv);
        head.iter_mut().filter(|byte| **byte == newline).for_each(|byte| *byte = b'\n');
        if is_all {
            head.push(b'\n');
        }
        let mut start = if head.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let declared = sniff::declared_separator(&head[start..]).filter(|_| is_csv);
        start += declared.map_or(0, |(_, len)| len);
        let text = &head[start..];

        let format = match options.format {
            _ if is_csv => Format::Csv,
            Some(Format::Hive) => Format::Hive,
            None if options
                .delimiter
                .map_or_else(|| sniff::is_hive_text(text), |byte| byte == 1) =>
            {
                Format::Hive
            }
            _ => Format::Tsv,
        };
        let separator = match options.delimiter.or(declared.map(|(separator, _)| separator)) {
            Some(separator) => separator,
            None if is_csv => self.csv_separator(text, has_header.then_some(&named))?,
            None => format.dialect().separator,
        };
        let dialect = Dialect { separator, ..format.dialect() };

        let mut scan = Scan::default();
        let rows = sniff::first_rows(text, dialect, &mut scan);
        let header_at = sniff::find_header(&rows, &named);
        let is_told = options.delimiter.is_some()
            || options.format == Some(Format::Tsv)
            || declared.is_some();
        if (needs.matches_keys || header_at.is_none())
            && !is_told
            && let Some(other) = sniff::overlooked_separator(&rows, options.notation.decimal_comma)
        {
            let (own, other) = (char::from(separator), char::from(other));
            return Err(Error::Usage(format!(
                "{name}: every first row holds {other:?} and none holds {own:?}, so a whole line would be one \
                 cell; give -d {other:?}, or --format csv for quoted cells, or -d {own:?} if that is meant"
            )));
        }
        if is_csv
            && !has_header
            && !options.no_header
            && !needs.columns.is_empty()
            && !rows.is_empty()
        {
            return Err(Error::Usage(format!(
                "{name}: columns are given by number, so say whether the first row is a header: \
                 --header or --no-header"
            )));
        }

        let header_at = header_at.unwrap_or(0);
        let header = rows.get(header_at).filter(|_| has_header);
        match header {
            Some(row) => {
                start += row.offset()
                    + row.bytes().len()
                    + 1
                    + usize::from(text[row.offset() + row.bytes().len()] == b'\r')
            }
            None if has_header
                && text.iter().any(|byte| !b"\r\n\"".contains(byte) && *byte != separator) =>
            {
                let problem = "the header never ends: a quote is left open, or it is longer than a row may be";
                return Err(Error::input(format!("{name}, line 1"), problem));
            }
            None => {}
        }
        let note = (header.is_some() && header_at > 0)
            .then(|| format!("{name}: skipped {header_at} title line(s) above the header"));
        let layout = Layout {
            format,
            dialect,
            newline,
            skipped_bytes: start.min(head.len() - usize::from(is_all)) as u64,
            skipped_lines: memchr::memchr_iter(b'\n', &head[..start]).count() as u64,
            header: header.map(|row| Line::from(*row)),
            width: rows.get(header_at).map(|row| row.width()),
            row_bytes: head.len() / memchr::memchr_iter(b'\n', &head).count().max(1),
        };
        Ok((layout, note))
    }

    fn csv_separator(&self, text: &[u8], header: Option<&[crate::key::Column]>) -> Result<u8> {
        sniff::csv_separator(text, header, self.options.notation.decimal_comma).map_err(|pair| {
            let [one, other] = pair.map(char::from);
            let name = self.name;
            Error::Usage(format!(
                "{name}: the first rows fit both {one:?} and {other:?}; name the separator with -d"
            ))
        })
    }
}

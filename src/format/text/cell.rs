//! One cell of a row.

use std::borrow::Cow;

use super::{Dialect, NULL, Variant, escape};
use crate::key::{Field, Notation, Presence, Unreadable};
use crate::{BadRow, Error, Result, copy};

/// One cell, as its file spells it. Make one of other text with `Cell::from`.
#[derive(Clone, Copy, Debug)]
pub struct Cell<'a> {
    pub(super) raw: &'a [u8],
    pub(super) column: Option<u32>,
    pub(super) dialect: Dialect,
    pub(super) form: Form,
}

/// What lies between a cell's bytes and its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Form {
    /// Outer quotes at most.
    Plain,
    /// Quotes inside it may be doubled.
    MayDoubleQuotes,
    /// It has a backslash escape.
    Escaped,
    /// It is one of the texts of `--null`.
    Null,
}

/// Starts a carried cell that the output cannot hold, which is an error only if the cell is written.
/// Only dialects without quotes refuse cells, and none of their cells starts with this byte.
const UNSPELLED: u8 = b'\n';

impl<'a> Cell<'a> {
    /// The cell that was [carried](Self::carry) as `raw` for an output in `dialect`.
    #[inline(always)]
    pub(crate) fn carried(raw: &'a [u8], dialect: Dialect) -> Self {
        match raw {
            [UNSPELLED, text @ ..] => text.into(),
            _ => {
                let is_escaped =
                    dialect.variant.has(Variant::ESCAPED) && raw != NULL && raw.contains(&b'\\');
                let form = if is_escaped { Form::Escaped } else { Form::MayDoubleQuotes };
                Self { raw, column: None, dialect, form }
            }
        }
    }

    /// Appends the cell for an output in `dialect` that it may never reach, and so need not fit.
    #[inline(always)]
    pub(crate) fn carry(&self, dialect: Dialect, out: &mut Vec<u8>) {
        if self.write(dialect, out).is_err() {
            out.push(UNSPELLED);
            out.extend_from_slice(&self.text());
        }
    }

    /// Whether it was made of other text, and has no file's spelling.
    #[inline(always)]
    fn is_made(&self) -> bool {
        self.column.is_none() && self.form == Form::Plain
    }

    /// The cell's bytes in its file, with any quotes.
    #[inline(always)]
    pub fn raw(&self) -> &'a [u8] {
        self.raw
    }

    /// The cell's value: its bytes after unquoting.
    #[inline(always)]
    pub fn text(&self) -> Cow<'a, [u8]> {
        match self.plain_text() {
            Some(text) => Cow::Borrowed(text),
            None => Cow::Owned(self.unescaped()),
        }
    }

    /// The cell's value, unless that takes a copy because it has doubled quotes or escapes.
    #[inline(always)]
    pub(crate) fn plain_text(&self) -> Option<&'a [u8]> {
        if self.form > Form::MayDoubleQuotes {
            std::hint::cold_path();
            return (self.form == Form::Null).then(|| self.dialect.null());
        }
        if self.dialect.quoted
            && let [b'"', inner @ .., b'"'] = self.raw
        {
            let is_plain = self.form == Form::Plain || memchr::memchr(b'"', inner).is_none();
            return is_plain.then_some(inner);
        }
        Some(self.raw)
    }

    /// What the cell's file spells, whatever `--null` says of it.
    #[cold]
    pub(crate) fn unescaped(self) -> Vec<u8> {
        match self.raw {
            [b'"', inner @ .., b'"'] if self.dialect.quoted => {
                escape::decode(inner, true, self.dialect)
            }
            NULL => NULL.into(),
            raw => escape::decode(raw, false, self.dialect),
        }
    }

    /// Whether the cell is SQL's NULL: `\N`, a text of `--null`, or empty outside Hive's formats.
    #[inline(always)]
    pub fn is_null(&self) -> bool {
        // No spelling of NULL is longer than a quoted `\N`.
        self.form == Form::Null
            || self.raw.len() <= 4
                && if self.dialect.hive {
                    self.raw == NULL
                } else {
                    matches!(self.plain_text(), Some(b"" | NULL))
                }
    }

    /// The error that rejects this cell's row, with the cell's place.
    #[inline(always)]
    pub fn reject(&self, problem: impl std::fmt::Display) -> Error {
        // Built in line, so that the caller's code is known to leave on this path.
        Error::Row(BadRow {
            column: self.column.map(|column| column as usize),
            problem: problem.to_string(),
        })
    }

    /// The error that rejects this cell's row because the cell is not of its type.
    #[inline(always)]
    pub(crate) fn unreadable(&self, why: Unreadable) -> Error {
        self.reject(why.describe(&self.text()))
    }

    /// Appends the cell's value as a `field` of a key.
    #[inline(always)]
    pub(crate) fn encode(
        &self,
        field: Field,
        notation: &Notation,
        out: &mut Vec<u8>,
    ) -> Result<Presence, Unreadable> {
        #[cold]
        fn encode_escaped(
            cell: Cell<'_>,
            field: Field,
            notation: &Notation,
            out: &mut Vec<u8>,
        ) -> Result<Presence, Unreadable> {
            field.encode(&cell.unescaped(), notation, out)
        }
        match self.plain_text() {
            Some(text) => field.encode(text, notation, out),
            None => encode_escaped(*self, field, notation, out),
        }
    }

    /// Appends the cell as `dialect` spells it. Within one dialect it keeps its bytes.
    #[inline(always)]
    pub fn write(&self, dialect: Dialect, line: &mut Vec<u8>) -> Result<()> {
        if !self.is_made() && self.dialect.reads_as(dialect) {
            copy::append(line, self.raw);
            return Ok(());
        }
        self.convert_apart(dialect, line)
    }

    /// Keeps the code of [`convert`](Self::convert) out of loops that seldom need it.
    #[inline(never)]
    fn convert_apart(self, dialect: Dialect, line: &mut Vec<u8>) -> Result<()> {
        self.convert(dialect, line)
    }

    /// As [`write`](Self::write), where the dialects differ.
    #[inline(always)]
    pub(super) fn convert(self, dialect: Dialect, line: &mut Vec<u8>) -> Result<()> {
        if !(self.dialect.variant | dialect.variant).is_plain() || self.form == Form::Null {
            return self.convert_variant(dialect, line);
        }
        self.convert_value(dialect, line)
    }

    #[inline(always)]
    fn convert_value(self, dialect: Dialect, line: &mut Vec<u8>) -> Result<()> {
        // CSV has nothing for NULL, and so tells the empty string by its quotes.
        if self.dialect.hive && dialect.quoted && !dialect.hive && matches!(self.raw, NULL | b"") {
            line.extend_from_slice(if self.raw == NULL { b"" } else { b"\"\"" });
            return Ok(());
        }
        match self.plain_text() {
            Some(text) if dialect.push_cell(text, line) => Ok(()),
            _ => push_text(&self.text(), dialect, line),
        }
    }

    #[cold]
    fn convert_variant(self, dialect: Dialect, line: &mut Vec<u8>) -> Result<()> {
        let between_cells = Variant::SPACED | Variant::TERMINATED;
        let is_alike = self.dialect.without(between_cells).reads_as(dialect.without(between_cells));
        let needs_null = match self.form {
            Form::Null => dialect.hive,
            _ => self.raw.is_empty() && self.is_null() && dialect.variant.has(Variant::BLANKS),
        };
        if !self.is_made() && is_alike && !self.raw.starts_with(b" ") {
            line.extend_from_slice(self.raw);
        } else if needs_null {
            line.extend_from_slice(NULL);
        } else if self.form == Form::Null {
            push_text(&self.unescaped(), dialect, line)?;
        } else {
            self.convert_value(dialect, line)?;
        }
        Ok(())
    }
}

#[cold]
fn push_text(text: &[u8], dialect: Dialect, line: &mut Vec<u8>) -> Result<()> {
    if dialect.push_cell(text, line) {
        return Ok(());
    }
    let shown = String::from_utf8_lossy(&text[..text.len().min(60)]);
    let problem = match dialect {
        _ if dialect.variant.has(Variant::BLANKS) => {
            "is empty or holds a blank or a line end".into()
        }
        Dialect { separator: 1, .. } => {
            "holds a line end or \\x01, the separator of hive text".into()
        }
        Dialect { separator, .. } => {
            format!("holds a line end or the output's separator {:?}", char::from(separator))
        }
    };
    Err(Error::Output(format!(
        "the cell {shown:?} {problem}, so the output cannot hold it; give --output-format csv or rcfile"
    )))
}

impl<'a, T: AsRef<[u8]> + ?Sized> From<&'a T> for Cell<'a> {
    #[inline(always)]
    fn from(text: &'a T) -> Self {
        Self { raw: text.as_ref(), column: None, dialect: Dialect::TSV, form: Form::Plain }
    }
}

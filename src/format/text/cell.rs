//! One cell of a row.

use std::borrow::Cow;

use super::{Dialect, NULL};
use crate::key::{Field, Notation, Presence, Unreadable};
use crate::{BadRow, Error, Result, copy};

/// One cell, as its file spells it. Make one of other text with `Cell::from`.
#[derive(Clone, Copy, Debug)]
pub struct Cell<'a> {
    pub(super) raw: &'a [u8],
    pub(super) column: Option<u32>,
    pub(super) dialect: Dialect,
    /// False only if `raw` surely holds no doubled quote.
    pub(super) may_escape: bool,
}

impl<'a> Cell<'a> {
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
            None => Cow::Owned(unescape(self.raw)),
        }
    }

    /// The cell's value, unless that takes a copy because it has doubled quotes.
    #[inline(always)]
    pub(crate) fn plain_text(&self) -> Option<&'a [u8]> {
        if self.dialect.quoted
            && let [b'"', inner @ .., b'"'] = self.raw
        {
            return (!self.may_escape || memchr::memchr(b'"', inner).is_none()).then_some(inner);
        }
        Some(self.raw)
    }

    /// Whether the cell is SQL's NULL: `\N`, or empty outside Hive's formats.
    #[inline(always)]
    pub fn is_null(&self) -> bool {
        // No spelling of NULL is longer than a quoted `\N`.
        self.raw.len() <= 4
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
            raw: &[u8],
            field: Field,
            notation: &Notation,
            out: &mut Vec<u8>,
        ) -> Result<Presence, Unreadable> {
            field.encode(&unescape(raw), notation, out)
        }
        match self.plain_text() {
            Some(text) => field.encode(text, notation, out),
            None => encode_escaped(self.raw, field, notation, out),
        }
    }

    /// Appends the cell as `dialect` spells it. Within one dialect it keeps its bytes.
    #[inline(always)]
    pub fn write(&self, dialect: Dialect, line: &mut Vec<u8>) -> Result<()> {
        if self.column.is_some() && self.dialect.reads_as(dialect) {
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
        let is_csv = dialect.quoted && !dialect.hive;
        if is_csv && self.dialect.hive && self.raw == NULL {
            return Ok(());
        }
        match self.plain_text() {
            Some(text) if dialect.push_cell(text, line) => Ok(()),
            _ => self.convert_unusual(dialect, line),
        }
    }

    #[cold]
    fn convert_unusual(self, dialect: Dialect, line: &mut Vec<u8>) -> Result<()> {
        let text = self.text();
        if dialect.push_cell(&text, line) {
            return Ok(());
        }
        let shown = String::from_utf8_lossy(&text[..text.len().min(60)]);
        Err(Error::Output(format!(
            "the cell {shown:?} holds a line end or the output's separator {:?}, \
             which only --output-format csv, rcfile or seqfile can write",
            char::from(dialect.separator)
        )))
    }
}

impl<'a, T: AsRef<[u8]> + ?Sized> From<&'a T> for Cell<'a> {
    #[inline(always)]
    fn from(text: &'a T) -> Self {
        Self { raw: text.as_ref(), column: None, dialect: Dialect::TSV, may_escape: false }
    }
}

/// The value of a quoted cell, with its doubled quotes halved.
#[cold]
pub(crate) fn unescape(raw: &[u8]) -> Vec<u8> {
    let pieces = raw[1..raw.len() - 1].split_inclusive(|&byte| byte == b'"');
    pieces.step_by(2).fold(Vec::with_capacity(raw.len()), |mut text, piece| {
        text.extend_from_slice(piece);
        text
    })
}

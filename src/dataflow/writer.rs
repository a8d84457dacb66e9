//! What a reducer writes its rows into.

use super::backlog::Backlog;
use crate::Result;
use crate::files::Rows;
use crate::files::rows::Span;
use crate::format::text::{Cell, Dialect};
use crate::memory::Buffer;
use crate::shuffle::{KeyLayout, PADDING, Padded, Record, Spool};

/// Takes a reducer's or a mapper's rows, whole or a cell at a time, and formats them for the output.
pub struct RowWriter<'a> {
    pub(crate) text: Buffer,
    dialect: Dialect,
    /// Where the current row starts, and whether it has a cell yet.
    row_start: usize,
    has_cell: bool,
    writes_blank_lines: bool,
    part: usize,
    /// Gets the text whenever that has grown to `full_at`.
    pass_on: Option<&'a mut dyn FnMut(Buffer)>,
    full_at: usize,
    /// If set, it takes the full chunks in place of `pass_on`, which may pause the caller.
    backlog: Option<Backlog>,
}

impl<'a> RowWriter<'a> {
    /// A writer for `part` that gives `pass_on` its rows in pieces of about `size` bytes.
    pub(crate) fn in_pieces(
        dialect: Dialect,
        part: usize,
        size: usize,
        pass_on: &'a mut dyn FnMut(Buffer),
    ) -> Self {
        let mut out = Self { part, pass_on: Some(pass_on), full_at: size, ..Self::whole(dialect) };
        out.make_room();
        out
    }

    /// Makes room for a whole piece at once. Text that grew to that size would touch twice the memory.
    fn make_room(&mut self) {
        self.text.reserve_exact(self.full_at + self.full_at / 7);
    }

    /// A writer that keeps all its rows.
    pub(crate) fn whole(dialect: Dialect) -> Self {
        Self {
            text: Buffer::reused(),
            dialect,
            row_start: 0,
            has_cell: false,
            writes_blank_lines: false,
            part: 0,
            pass_on: None,
            full_at: usize::MAX,
            backlog: None,
        }
    }

    /// From now on, the caller is paused only in [`catch_up`](Self::catch_up). Rows wait in `spool`.
    pub(crate) fn defer_pauses(&mut self, spool: Spool) {
        self.backlog = Some(Backlog::new(spool));
    }

    /// Passes on the chunks that have waited for this call.
    #[inline(always)]
    pub(crate) fn catch_up(&mut self) -> Result<()> {
        match (&mut self.backlog, &mut self.pass_on) {
            (Some(backlog), Some(pass_on)) if !backlog.is_empty() => backlog.drain(*pass_on),
            _ => Ok(()),
        }
    }

    /// The rows that have not been passed on. One that was never ended is ended now.
    pub(crate) fn into_text(mut self) -> Buffer {
        self.backlog = None;
        if self.has_cell {
            self.end_row();
        }
        self.text
    }

    pub(crate) fn into_rows(self, span: Span) -> Rows {
        Rows { dialect: self.dialect, text: self.into_text(), span, ..Rows::default() }
    }

    /// Takes back what `write` wrote if it fails. For a writer that keeps all its rows.
    #[inline(always)]
    pub(crate) fn all_or_none(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let start = self.row_start;
        write(self).inspect_err(|_| {
            self.text.truncate(start);
            (self.row_start, self.has_cell) = (start, false);
        })
    }

    /// The rows that `write` writes, in place of all earlier ones. For a writer that keeps all its rows.
    pub(super) fn text_of(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<&[u8]> {
        self.text.clear();
        (self.row_start, self.has_cell) = (0, false);
        write(self)?;
        if self.has_cell {
            self.end_row();
        }
        Ok(&self.text)
    }

    /// How it formats cells.
    #[inline(always)]
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// The part that the rows go to, counted from 0.
    pub fn part(&self) -> usize {
        self.part
    }

    /// Writes a row of `cells`.
    #[inline(always)]
    pub fn row<'c>(&mut self, cells: impl IntoIterator<Item = impl Into<Cell<'c>>>) -> Result<()> {
        cells.into_iter().try_for_each(|cell| self.cell(cell))?;
        self.end_row();
        Ok(())
    }

    /// Writes a row that is already formatted in this writer's dialect.
    #[inline(always)]
    pub fn line(&mut self, line: &[u8]) {
        self.spelled(line);
        self.end_row();
    }

    /// Adds a cell to the current row, in quotes if it needs them. One that the dialect cannot hold
    /// is an error.
    #[inline(always)]
    pub fn cell<'c>(&mut self, cell: impl Into<Cell<'c>>) -> Result<()> {
        let dialect = self.dialect;
        cell.into().write(dialect, self.next_cell())
    }

    /// Adds field `index` of an encoded `key` to the current row, as [`KeyLayout::text`] gives it.
    #[inline(always)]
    pub fn field(&mut self, layout: &KeyLayout, key: &[u8], index: usize) -> Result<()> {
        let start = self.next_cell().len();
        layout.text(key, index, &mut self.text);
        if self.dialect.holds_bare(&self.text[start..]) { Ok(()) } else { self.quote_from(start) }
    }

    /// Quotes or escapes the text from `start` on, so that it is one cell.
    #[cold]
    fn quote_from(&mut self, start: usize) -> Result<()> {
        // A cell that came with a CR at its end keeps it, as it does in a row that is copied.
        let Dialect { separator, quoted, variant, .. } = self.dialect;
        let is_copyable = !quoted && variant.is_plain() && !self.dialect.ends_rows_at_cr();
        if is_copyable && !self.text[start..].iter().any(|&byte| byte == separator || byte == b'\n')
        {
            return Ok(());
        }
        let text = self.text.split_off(start);
        Cell::from(&text).write(self.dialect, &mut self.text)
    }

    /// Adds a number to the current row.
    #[inline(always)]
    pub fn int(&mut self, number: impl itoa::Integer) -> Result<()> {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(number);
        if !self.dialect.holds_integers_bare() {
            return self.cell(digits);
        }
        self.spelled(digits.as_bytes());
        Ok(())
    }

    /// Adds one or more cells that are already formatted in this writer's dialect.
    #[inline(always)]
    pub fn spelled(&mut self, cells: &[u8]) {
        crate::copy::append(self.next_cell(), cells);
    }

    /// Adds the value of `record`, which is cells formatted in this writer's dialect.
    #[inline(always)]
    pub fn value(&mut self, record: Record<'_>) {
        record.padded_value().append_to(self.next_cell());
    }

    /// Writes each record's value as a row, when no row is begun.
    #[inline(always)]
    pub(crate) fn value_lines<'r>(&mut self, records: impl Iterator<Item = Record<'r>>) {
        self.lines(records.map(
            #[inline(always)]
            |record| record.padded_value(),
        ));
    }

    /// Writes each of `values` as a row, when no row is begun.
    #[inline(always)]
    pub(crate) fn lines<'v>(&mut self, mut values: impl Iterator<Item = Padded<'v>>) {
        /// Rows are copied into a slice of this much, whose end stays in a register.
        const ROOM: usize = 8 << 10;
        let mut next = values.next();
        while let Some(first) = next {
            let (start, mut len) = (self.text.len(), 0);
            if !(1..ROOM / 8).contains(&first.len()) {
                self.line(first.bytes());
                next = values.next();
                continue;
            }
            self.text.resize(start + ROOM + PADDING, 0);
            let room = &mut self.text[start..];
            while let Some(value) = next.filter(|value| value.len() > 0 && len + value.len() < ROOM)
            {
                value.copy_to(room, len);
                room[len + value.len()] = b'\n';
                (len, next) = (len + value.len() + 1, values.next());
            }
            // The last row's end is `end_row`'s to write.
            self.text.truncate(start + len - 1);
            self.end_row();
        }
    }

    /// Ends the current row. In CSV, a lone empty cell gets quotes, since a blank line is read as no row.
    #[inline(always)]
    pub fn end_row(&mut self) {
        if self.text.len() == self.row_start && self.has_cell && !self.writes_blank_lines {
            self.dialect.keep_row_visible(self.row_start, &mut self.text);
        }
        self.text.push(b'\n');
        (self.row_start, self.has_cell) = (self.text.len(), false);
        if self.text.len() >= self.full_at {
            self.flush();
        }
    }

    /// Says that the rows are whole lines of an input, where a blank one stays blank.
    pub(crate) fn keep_blank_lines(&mut self) {
        self.writes_blank_lines = true;
    }

    /// The text, ready for a cell to be appended.
    #[inline(always)]
    pub(crate) fn next_cell(&mut self) -> &mut Vec<u8> {
        if std::mem::replace(&mut self.has_cell, true) {
            self.dialect.push_separator(&mut self.text);
        }
        &mut self.text
    }

    #[cold]
    fn flush(&mut self) {
        if let Some(pass_on) = &mut self.pass_on {
            let chunk = std::mem::take(&mut self.text);
            match &mut self.backlog {
                Some(backlog) => backlog.push(chunk),
                None => pass_on(chunk),
            }
            (self.text, self.row_start) = (Buffer::reused(), 0);
            self.make_room();
        }
    }
}

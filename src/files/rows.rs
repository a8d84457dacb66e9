//! A chunk of whole rows: what sources and reducers produce, and mappers and sinks take.

use std::sync::Arc;

use timely::Accountable;

use super::input::Origin;
use crate::format::text::{Dialect, Row, Scan};
use crate::memory::Buffer;
use crate::{Error, Result};

/// Where a chunk lies among all chunks of its stream.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub part: usize,
    /// The chunk's first position, and the next chunk's. A row's position is `from` plus its offset.
    pub from: u64,
    pub to: u64,
    pub opens_part: bool,
    pub closes_part: bool,
}

/// About a megabyte of whole rows. It is the container of a [`RowStream`](crate::RowStream).
#[derive(Clone, Default)]
pub struct Rows {
    /// Each row ends in LF.
    pub(crate) text: Buffer,
    pub(crate) dialect: Dialect,
    /// The scan of `text`, if reading it needed one.
    pub(crate) scan: Option<Box<Scan>>,
    pub(crate) span: Span,
    /// The file that the rows were read from, whose rules they follow.
    pub(crate) origin: Option<Arc<Origin>>,
}

/// A chunk is never empty to timely: even without rows it says that its span has none.
impl Accountable for Rows {
    fn record_count(&self) -> i64 {
        1
    }
}

impl Rows {
    /// Calls `visit` on each row that holds anything. A row that is wider than its header, or that
    /// `visit` fails on, goes to `reject` instead. Returns the number of rows.
    #[inline(always)]
    pub(crate) fn visit(
        &self,
        scratch: &mut Scan,
        visit: impl FnMut(&Row<'_>) -> Result<()>,
        reject: &mut dyn FnMut(Row<'_>, Error) -> Result<()>,
    ) -> Result<u64> {
        self.visit_from(self.scanned(scratch)?, 0, visit, reject)
    }

    /// The scan of the text: its own, or else one made in `scratch`.
    pub(crate) fn scanned<'a>(&'a self, scratch: &'a mut Scan) -> Result<&'a Scan> {
        match &self.scan {
            Some(scan) => Ok(scan),
            None => {
                scratch.run(&self.text, self.dialect).map(|()| &*scratch).map_err(Error::custom)
            }
        }
    }

    /// How many columns a header promises (0 without one), and whether blank lines are rows.
    pub(crate) fn rules(&self) -> (usize, bool) {
        self.origin.as_ref().map_or((0, true), |origin| origin.rules())
    }

    /// Whether any row may end in the CR of a CRLF.
    pub(crate) fn has_cr(&self) -> bool {
        self.origin.is_some() && memchr::memchr(b'\r', &self.text).is_some()
    }

    /// As [`visit`](Self::visit), from the row that starts at `from`.
    #[inline(always)]
    pub(crate) fn visit_from(
        &self,
        scan: &Scan,
        from: usize,
        mut visit: impl FnMut(&Row<'_>) -> Result<()>,
        reject: &mut dyn FnMut(Row<'_>, Error) -> Result<()>,
    ) -> Result<u64> {
        let ((columns, keeps_blank), has_cr) =
            (self.rules(), from < self.text.len() && self.has_cr());
        let mut count = 0;
        for row in scan.rows_from(&self.text, from) {
            let mut row = row.placed(self.span.from, columns);
            if has_cr {
                row = row.without_cr();
            }
            let is_empty = if columns > 0 { row.is_blank() } else { row.bytes().is_empty() };
            if is_empty && !keeps_blank {
                continue;
            }
            count += 1;
            if columns > 0
                && row.is_wider_than(columns)
                && let Err(error) = row.check_overhang()
            {
                reject(row, error)?;
            } else if let Err(error) = visit(&row) {
                reject(row, error)?;
            }
        }
        Ok(count)
    }

    /// `error`, with the file and line of `row` if it is about the row.
    #[cold]
    pub(crate) fn locate(&self, row: Row<'_>, error: Error) -> Error {
        let Some(origin) = &self.origin else { return error };
        let before = &self.text[..row.offset()];
        match error {
            Error::Row(bad) => origin.error(before, bad.column, bad.problem),
            Error::Output(problem) => origin.error(before, None, problem),
            other => other,
        }
    }
}

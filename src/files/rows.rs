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
        mut visit: impl FnMut(&Row<'_>) -> Result<()>,
        reject: &mut dyn FnMut(Row<'_>, Error) -> Result<()>,
    ) -> Result<u64> {
        let scan = match &self.scan {
            Some(scan) => scan,
            None => {
                scratch.run(&self.text, self.dialect).map_err(Error::custom)?;
                &*scratch
            }
        };
        let (columns, keeps_blank) =
            self.origin.as_ref().map_or((0, true), |origin| origin.rules());
        let has_cr = self.origin.is_some() && memchr::memchr(b'\r', &self.text).is_some();
        let mut count = 0;
        for row in scan.rows(&self.text) {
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

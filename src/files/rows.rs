//! A chunk of whole rows: what sources and reducers produce, and mappers and sinks take.

use std::sync::Arc;

use timely::Accountable;

use super::input::{Origin, RowLocation};
use crate::format::text::{Dialect, Row, Rules, Scan, ScannedRows};
use crate::format::typed::ColumnChunk;
use crate::memory::Buffer;
use crate::{Error, Result};

/// Where a chunk lies among all chunks of its stream.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub part: usize,
    /// The chunk's first position, and the next chunk's. A row's position is `from` plus its offset, or
    /// for a packed row or one of columns its number.
    pub from: u64,
    pub to: u64,
    pub opens_part: bool,
    pub closes_part: bool,
}

/// About a megabyte of whole rows. It is the container of a [`RowStream`](crate::RowStream).
#[derive(Clone, Default)]
pub struct Rows {
    /// Each row ends in LF. An operator may add padding after the last.
    pub(crate) text: Buffer,
    pub(crate) dialect: Dialect,
    /// The scan of `text`, if reading it needed one.
    pub(crate) scan: Option<Box<Scan>>,
    /// A typed file's rows, in place of any text. Only a scan that asks for them gets these.
    pub(crate) columns: Option<Arc<ColumnChunk>>,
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
    /// Its share of its input's text size.
    pub(crate) fn size(&self) -> usize {
        self.origin.as_ref().and_then(|origin| origin.size).unwrap_or(self.text.len())
    }

    /// Roughly the bytes that it takes.
    pub(crate) fn memory(&self) -> usize {
        self.columns.as_ref().map_or(self.text.len(), |columns| columns.memory())
    }

    /// How many positions its rows take.
    pub(crate) fn positions(&self) -> u64 {
        self.columns.as_ref().map_or(self.text.len(), |columns| columns.len) as u64
    }

    /// The place of one of its rows in its file.
    pub(crate) fn mark(&self, row: &Row<'_>) -> Option<RowLocation> {
        let origin = self.origin.as_ref()?;
        Some(match &self.columns {
            Some(columns) => {
                origin.mark_row(columns.row_number((row.position() - self.span.from) as usize))
            }
            None => origin.mark(&self.text[..row.offset()]),
        })
    }

    /// Calls `visit` on each row that holds anything. A row that is wider than its header, or that
    /// `visit` fails on, goes to `reject` instead. Returns the number of rows.
    #[inline(always)]
    pub(crate) fn visit(
        &self,
        scratch: &mut Scan,
        visit: impl FnMut(&Row<'_>) -> Result<()>,
        reject: &mut dyn FnMut(Row<'_>, Error) -> Result<()>,
    ) -> Result<u64> {
        visit_each(self.all(self.scanned(scratch)?), visit, reject)
    }

    /// The scan of the text: its own, or else one made in `scratch`.
    pub(crate) fn scanned<'a>(&'a self, scratch: &'a mut Scan) -> Result<&'a Scan> {
        match &self.scan {
            Some(scan) => Ok(scan),
            None => {
                scratch.run(&self.text, self.dialect).map_err(Error::custom)?;
                scratch.follow(self.origin.as_ref().and_then(|origin| origin.cell_rules()));
                Ok(scratch)
            }
        }
    }

    /// How its lines are read as rows.
    pub(crate) fn rules(&self) -> Rules {
        let columns = self.origin.as_ref().map_or(0, |origin| origin.rules().0);
        let has_cr = self.origin.as_ref().is_some_and(|origin| origin.has_cr);
        Rules { base: self.span.from, columns, has_cr }
    }

    /// The rows that hold anything.
    #[inline(always)]
    pub(crate) fn all<'a>(&'a self, scan: &'a Scan) -> Filled<'a> {
        let rows = scan.rows_in(&self.text, 0..scan.whole_len());
        Filled { rows, rules: self.rules(), keeps_blank: self.keeps_blank_lines() }
    }

    /// Whether a blank line is a row.
    pub(crate) fn keeps_blank_lines(&self) -> bool {
        self.origin.as_ref().is_none_or(|origin| origin.rules().1)
    }

    /// `error`, with the file and line of `row` if it is about the row.
    #[cold]
    pub(crate) fn locate(&self, row: Row<'_>, error: Error) -> Error {
        let Some(place) = self.mark(&row) else { return error };
        match error {
            Error::Row(bad) => place.error(bad.column, bad.problem),
            Error::Output(problem) => place.error(None, problem),
            other => other,
        }
    }
}

/// The rows of a chunk that hold anything.
pub(crate) struct Filled<'a> {
    rows: ScannedRows<'a>,
    rules: Rules,
    keeps_blank: bool,
}

impl<'a> Iterator for Filled<'a> {
    type Item = Row<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Row<'a>> {
        loop {
            let mut row = self.rows.next()?.placed(self.rules);
            if self.rules.has_cr {
                row = row.without_cr();
            }
            if !row.holds_nothing() || self.keeps_blank {
                return Some(row);
            }
        }
    }
}

/// As [`Rows::visit`], on some of the rows.
#[inline(always)]
pub(crate) fn visit_each(
    rows: Filled<'_>,
    mut visit: impl FnMut(&Row<'_>) -> Result<()>,
    reject: &mut dyn FnMut(Row<'_>, Error) -> Result<()>,
) -> Result<u64> {
    let mut count = 0;
    for row in rows {
        count += 1;
        if row.overhangs()
            && let Err(error) = row.check_overhang()
        {
            reject(row, error)?;
        } else if let Err(error) = visit(&row) {
            reject(row, error)?;
        }
    }
    Ok(count)
}

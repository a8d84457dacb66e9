//! Picks a row's columns, and spells them for the output.

use super::common::KeyColumns;
use crate::format::text::{Cell, Dialect, Line, Row};
use crate::key::Column;
use crate::{Input, Keyed, Result, RowStream, RowWriter, Shape, copy};

/// Each run is searched for from the start of its row. With more runs, listing all cells is faster.
const MOST_SEARCHED_RUNS: usize = 32;

/// Some columns of a row, in some order.
#[derive(Clone)]
pub(super) struct Projection {
    runs: Vec<Run>,
    dialect: Dialect,
    /// Whether a cell that the row lacks is null, not an error.
    pads: bool,
}

/// Neighbouring columns, which are copied at once.
#[derive(Clone, Copy)]
enum Run {
    Columns { first: usize, last: usize },
    Null,
}

impl Projection {
    /// `None` among `columns` is a null cell.
    pub fn new(
        columns: impl IntoIterator<Item = Option<usize>>,
        dialect: Dialect,
        pads: bool,
    ) -> Self {
        let mut runs = Vec::new();
        for column in columns {
            match (runs.last_mut(), column) {
                (Some(Run::Columns { last, .. }), Some(column)) if *last + 1 == column => {
                    *last = column
                }
                (_, Some(column)) => runs.push(Run::Columns { first: column, last: column }),
                (_, None) => runs.push(Run::Null),
            }
        }
        Self { runs, dialect, pads }
    }

    /// The columns as a piece of the row's own bytes, if they are one.
    #[inline(always)]
    pub fn borrow<'r>(&self, row: &Row<'r>) -> Option<&'r [u8]> {
        match self.runs[..] {
            [Run::Columns { first, last }] if row.spans_read_as(self.dialect) => {
                row.span(first, last)
            }
            _ => None,
        }
    }

    /// Appends the columns, with separators between them.
    #[inline(always)]
    pub fn write(&self, row: &Row<'_>, out: &mut Vec<u8>) -> Result<()> {
        if self.runs.len() > MOST_SEARCHED_RUNS {
            return self.write_scattered(*row, out);
        }
        self.dialect.push_each(
            &self.runs,
            out,
            #[inline(always)]
            |run, out| {
                match *run {
                    Run::Null => out.extend_from_slice(self.dialect.null()),
                    Run::Columns { first, last } => {
                        match row.span(first, last).filter(|_| row.spans_read_as(self.dialect)) {
                            Some(cells) => copy::append(out, cells),
                            None => self.write_each(*row, first, last, out)?,
                        }
                    }
                }
                Ok(())
            },
        )
    }

    fn write_each(&self, row: Row<'_>, first: usize, last: usize, out: &mut Vec<u8>) -> Result<()> {
        let mut cells = row.unchecked_cells().skip(first);
        self.dialect.push_each(first..=last, out, |column, out| {
            self.write_cell(row, column, cells.next(), out)
        })
    }

    #[inline(never)]
    fn write_scattered(&self, row: Row<'_>, out: &mut Vec<u8>) -> Result<()> {
        let cells: Vec<Cell<'_>> = row.unchecked_cells().collect();
        self.dialect.push_each(&self.runs, out, |run, out| match *run {
            Run::Null => {
                out.extend_from_slice(self.dialect.null());
                Ok(())
            }
            Run::Columns { first, last } => {
                self.dialect.push_each(first..=last, out, |column, out| {
                    self.write_cell(row, column, cells.get(column).copied(), out)
                })
            }
        })
    }

    /// Appends the `cell` in `column`, or what stands for it if the row lacks it.
    #[inline(always)]
    fn write_cell(
        &self,
        row: Row<'_>,
        column: usize,
        cell: Option<Cell<'_>>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        match cell {
            Some(cell) => return cell.write(self.dialect, out),
            None if self.pads && row.dialect().hive => out.extend_from_slice(self.dialect.null()),
            None if self.pads => out.extend_from_slice(self.dialect.padding()),
            None => return row.cell(column)?.write(self.dialect, out),
        }
        Ok(())
    }
}

/// The rows that a job passes on: whole, or the columns of `--select`.
#[derive(Clone)]
pub(super) struct Selection(Option<Vec<usize>>);

impl Selection {
    pub fn new(select: &[Column], input: &Input) -> Result<Self> {
        let columns =
            select.iter().map(|column| input.column(column)).collect::<Result<Vec<_>>>()?;
        Ok(Self::of(columns))
    }

    /// No `columns` are the whole row.
    pub fn of(columns: Vec<usize>) -> Self {
        Self(Some(columns).filter(|columns| !columns.is_empty()))
    }

    /// Keys `rows` by `columns`, or without any by their lines, with what is selected as the value.
    pub fn keyed<'scope>(
        &self,
        rows: RowStream<'scope>,
        columns: &KeyColumns,
        dialect: Dialect,
    ) -> Keyed<'scope> {
        let (columns, mut speller) = (columns.clone(), self.speller(dialect));
        match (&columns.0[..], &self.0) {
            ([], None) => rows.key_by_line(dialect),
            (&[column], None) => rows.key_by(column, dialect),
            ([], Some(_)) => rows.key(move |row, out| {
                speller.with_line(row, |line| out.emit(&[row.bytes().into()], line))
            }),
            _ => rows.key(
                #[inline(always)]
                move |row, out| {
                    let mut record = out.record();
                    columns.add(row, &mut record)?;
                    speller.with_line(
                        row,
                        #[inline(always)]
                        |line| record.value(line),
                    )
                },
            ),
        }
    }

    /// The shape of the selected columns of `input`.
    pub fn shape(&self, input: &Input) -> Shape {
        let Some(columns) = &self.0 else { return Shape::of(input) };
        let header = input.header().map(|header| pick_names(header, columns));
        Shape::formatted_as(input).columns(columns.len()).header(header)
    }

    pub fn speller(&self, dialect: Dialect) -> Speller {
        let projection = self
            .0
            .as_ref()
            .map(|columns| Projection::new(columns.iter().copied().map(Some), dialect, false));
        Speller { projection, dialect, scratch: Vec::new() }
    }
}

/// The `columns` of a header, spelled as they were.
pub(super) fn pick_names(header: &Line, columns: &[usize]) -> Line {
    let (row, mut text) = (header.row(), Vec::new());
    let projection = Projection::new(columns.iter().copied().map(Some), row.dialect(), true);
    projection.write(&row, &mut text).expect("a dialect holds its own cells");
    (text, row.dialect()).into()
}

/// Spells the selected columns of rows in one dialect.
#[derive(Clone)]
pub(super) struct Speller {
    projection: Option<Projection>,
    dialect: Dialect,
    scratch: Vec<u8>,
}

impl Speller {
    /// Gives `take` the output's line for `row`.
    #[inline(always)]
    pub fn with_line(
        &mut self,
        row: &Row<'_>,
        take: impl FnOnce(&[u8]) -> Result<()>,
    ) -> Result<()> {
        take(self.line(row)?)?;
        crate::memory::free_if_long(&mut self.scratch);
        Ok(())
    }

    /// Writes the output's line for `row`, without a copy on the way.
    #[inline(always)]
    pub fn write(&self, row: &Row<'_>, out: &mut RowWriter<'_>) -> Result<()> {
        match &self.projection {
            Some(projection) => projection.write(row, out.next_cell())?,
            None if row.reads_as(self.dialect) => out.spelled(row.bytes()),
            None => row.convert(self.dialect, out.next_cell())?,
        }
        out.end_row();
        Ok(())
    }

    /// The output's line for `row`: a piece of the row's own bytes where that serves.
    #[inline(always)]
    fn line<'s>(&'s mut self, row: &Row<'s>) -> Result<&'s [u8]> {
        let Some(projection) = &self.projection else {
            return row.spelled(self.dialect, &mut self.scratch);
        };
        if let Some(cells) = projection.borrow(row).filter(|cells| !cells.is_empty()) {
            return Ok(cells);
        }
        self.scratch.clear();
        projection.write(row, &mut self.scratch)?;
        self.dialect.keep_row_visible(0, &mut self.scratch);
        Ok(&self.scratch)
    }
}

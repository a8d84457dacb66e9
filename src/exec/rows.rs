//! Writes some columns of a batch's rows, as the output's text or as packed rows.

use super::batch_rows::{BatchRows, copy_cell};
use super::packed_batch::pack;
use super::pipeline::PipelineBuilder;
use crate::batch::{BATCH, Places, Subset, lanes, select, subset};
use crate::cpu::with_bit_instructions;
use crate::expr::{Attribute, Batch, DataType, Expr, Number, Slot, Value, Values, Vector, packed};
use crate::format::text::{Cell, Dialect, NULL, Row, RowBatch, Variant};
use crate::key::Notation;
use crate::key::print::{write_decimal, write_integer};
use crate::shuffle::{PADDING, Padded};
use crate::{Result, copy};

/// Each run of a text's columns is searched for from the start of its row. With more runs, listing all
/// cells is faster.
const MOST_SEARCHED_RUNS: usize = 32;

/// The most pieces and, for a text's cells, the most bytes of a row that is put together with its whole batch.
/// Larger rows would not stay in cache.
const MOST_BATCHED_PIECES: usize = 64;
const LONGEST_BATCHED_ROW: u32 = 1 << 10;

/// How values are written: in the output's dialect, or packed.
#[derive(Clone)]
pub(super) struct Encoding {
    pub dialect: Dialect,
    /// The output's, in which packed rows hold the cells that they carry.
    pub carried: Dialect,
    pub notation: Notation,
}

impl Encoding {
    #[inline(always)]
    pub fn is_packed(&self) -> bool {
        self.dialect == Dialect::PACKED
    }

    /// Appends a `cell` of text, in the spelling that it has.
    #[inline(always)]
    pub fn push_cell(&self, cell: Cell<'_>, out: &mut Vec<u8>) -> Result<()> {
        if !self.is_packed() {
            return cell.write(self.dialect, out);
        }
        let start = packed::open(out);
        cell.carry(self.carried, out);
        packed::close(start, out);
        Ok(())
    }

    /// Appends a text that is not null.
    #[inline(always)]
    pub fn push_text(&self, text: &[u8], out: &mut Vec<u8>) -> Result<()> {
        match self.dialect {
            Dialect::PACKED => packed::push_bytes(text, out),
            // CSV tells the empty string from null by its quotes.
            Dialect { quoted: true, hive: false, .. } if text.is_empty() => {
                Dialect::push_quoted(text, out)
            }
            // Quotes tell this string from null in the rows of a container or a typed file.
            Dialect { quoted: true, hive: true, .. } if text == NULL => {
                Dialect::push_quoted(text, out)
            }
            dialect if dialect.variant.is_plain() && dialect.holds_bare(text) => {
                copy::append(out, text)
            }
            dialect => return Cell::from(text).write(dialect, out),
        }
        Ok(())
    }

    #[inline(always)]
    pub fn push_value(&self, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        match value {
            Value::Text(text) => return self.push_text(text, out),
            &Value::Number(Number::Small { units, scale }) => {
                return self.push_small(units, scale, out);
            }
            _ if self.is_packed() => packed::push_value(value, out),
            Value::Null => out.extend_from_slice(self.dialect.null()),
            _ => return self.push_printed(|out| value.write(self.notation.point(), out), out),
        }
        Ok(())
    }

    #[inline(always)]
    pub fn push_integer(&self, integer: i64, out: &mut Vec<u8>) -> Result<()> {
        self.push_small(integer, 0, out)
    }

    /// Appends the number `units / 10^scale`.
    #[inline(always)]
    pub fn push_small(&self, units: i64, scale: u8, out: &mut Vec<u8>) -> Result<()> {
        let (point, separator) = (self.notation.point(), self.dialect.separator);
        match self.dialect {
            Dialect::PACKED => packed::push_small(units, scale, out),
            _ if !self.dialect.holds_integers_bare() || separator == point => {
                return self.push_printed(|out| write_decimal(units, scale, point, out), out);
            }
            _ if scale == 0 => write_integer(units, out),
            _ => write_decimal(units, scale, point, out),
        }
        Ok(())
    }

    /// Appends a cell of the text that `print` appends.
    #[inline(always)]
    pub fn push_printed(&self, print: impl FnOnce(&mut Vec<u8>), out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        print(out);
        if !self.is_packed() && self.dialect.holds_bare(&out[start..]) {
            return Ok(());
        }
        self.push_cell(Cell::from(&out.split_off(start)), out)
    }

    /// As [`push_slot`](Self::push_slot), for a value that may never be written, and so need not fit the
    /// output. [`push_carried`](Self::push_carried) writes it.
    #[inline(always)]
    pub fn carry_slot(
        &self,
        batch: &Batch<'_>,
        slot: (usize, DataType),
        at: usize,
        out: &mut Vec<u8>,
    ) {
        if let (Values::Cells(cells), false) = (&batch.vector(slot.0).values, self.is_packed()) {
            return cells.get(at).carry(self.dialect, out);
        }
        self.carry_value(batch, slot, at, out);
    }

    #[inline(never)]
    fn carry_value(
        &self,
        batch: &Batch<'_>,
        slot: (usize, DataType),
        at: usize,
        out: &mut Vec<u8>,
    ) {
        if self.push_slot(batch, slot, at, out).is_err() {
            self.carry_printed(&batch.vector(slot.0).value(at, slot.1), out);
        }
    }

    /// As [`carry_slot`](Self::carry_slot), for a `value`.
    #[inline(always)]
    pub fn carry(&self, value: &Value, out: &mut Vec<u8>) {
        if self.push_value(value, out).is_err() {
            self.carry_printed(value, out);
        }
    }

    #[cold]
    fn carry_printed(&self, value: &Value, out: &mut Vec<u8>) {
        let mut text = Vec::new();
        value.write(self.notation.point(), &mut text);
        Cell::from(&text).carry(self.dialect, out);
    }

    #[inline(always)]
    pub fn push_carried(&self, carried: &[u8], out: &mut Vec<u8>) -> Result<()> {
        if self.is_packed() {
            copy::append(out, carried);
            return Ok(());
        }
        Cell::carried(carried, self.dialect).write(self.dialect, out)
    }

    /// Appends the value of the row `at` in a `slot` of `data_type`.
    #[inline(always)]
    pub fn push_slot(
        &self,
        batch: &Batch<'_>,
        (slot, data_type): (usize, DataType),
        at: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let vector = batch.vector(slot);
        match &vector.values {
            _ if vector.valid >> at & 1 == 0 => out.extend_from_slice(self.dialect.null()),
            Values::Cells(cells) => return self.push_cell(cells.get(at), out),
            Values::Texts(texts) => return self.push_text(texts.get(at), out),
            Values::Numbers(numbers) if self.is_packed() => {
                packed::push_number(&numbers.get(at), out)
            }
            Values::Numbers(numbers) if data_type == DataType::Number && numbers.wide == 0 => {
                return self.push_small(numbers.units[at % BATCH], numbers.scales[at % BATCH], out);
            }
            _ => return self.push_value(&vector.value(at, data_type), out),
        }
        Ok(())
    }
}

/// One or more neighbouring columns of the rows that are written.
#[derive(Clone)]
enum Piece {
    /// The whole row of a text.
    Line,
    /// Columns of a text.
    CellRun(Box<CellRun>),
    Slot(usize, DataType),
    /// The text in a slot, which is columns that have been written already.
    Written(usize),
}

impl Piece {
    fn as_run(&self) -> Option<&CellRun> {
        if let Self::CellRun(run) = self { Some(run) } else { None }
    }
}

#[derive(Clone)]
struct CellRun {
    first: usize,
    last: usize,
    /// The rows where it is copied as it is, and where it is in those.
    found: Subset,
    places: Places,
}

/// Writes some columns of each row, with separators between them.
#[derive(Clone)]
pub(super) struct RowEncoder {
    pieces: Vec<Piece>,
    encoding: Encoding,
    is_scattered: bool,
    /// Whether the batch's lines are copied as they are.
    keeps_lines: bool,
    /// Set if the rows are packed values with no cell among them, or several runs of a text's cells.
    batched: Option<Box<BatchRows>>,
}

impl RowEncoder {
    pub fn new(
        columns: &[Expr],
        encoding: &Encoding,
        pipeline: &mut PipelineBuilder,
    ) -> Result<Self> {
        let mut pieces = Vec::new();
        for expr in columns {
            match (pipeline.text_column(expr), pieces.last_mut()) {
                (Some((Attribute::LINE, DataType::Cell)), _) => pieces.push(Piece::Line),
                (Some((column, DataType::Cell)), Some(Piece::CellRun(run)))
                    if run.last + 1 == column as usize =>
                {
                    run.last += 1
                }
                (Some((column, DataType::Cell)), _) => {
                    let column = column as usize;
                    pieces.push(Piece::CellRun(Box::new(CellRun {
                        first: column,
                        last: column,
                        found: 0,
                        places: Places::EMPTY,
                    })));
                }
                _ => {
                    let slot = pipeline.slot(expr)?;
                    let is_line = matches!(pipeline.table.slots[slot], Slot::Line { .. });
                    pieces.push(
                        match is_line && pipeline.table.is_columnar && !encoding.is_packed() {
                            true => Piece::Written(slot),
                            false => Piece::Slot(slot, expr.data_type),
                        },
                    );
                }
            }
        }
        let is_scattered = pieces.iter().filter(|piece| matches!(piece, Piece::CellRun(_))).count()
            > MOST_SEARCHED_RUNS;
        let is_value =
            |piece: &Piece| matches!(piece, Piece::Slot(_, own) if *own != DataType::Cell);
        let is_batched = match encoding.is_packed() {
            true => !pieces.is_empty() && pieces.iter().all(is_value),
            false => {
                pieces.len() > 1
                    && pieces.iter().all(|piece| piece.as_run().is_some())
                    && !encoding.dialect.variant.has(Variant::SPACED)
            }
        };
        let batched = (is_batched && pieces.len() <= MOST_BATCHED_PIECES).then(BatchRows::new);
        Ok(Self { pieces, encoding: encoding.clone(), is_scattered, keeps_lines: false, batched })
    }

    /// For rows that an earlier stage has written whole, as the text in `slot`.
    pub fn of_written(slot: usize, encoding: &Encoding) -> Self {
        Self {
            pieces: vec![Piece::Written(slot)],
            encoding: encoding.clone(),
            is_scattered: false,
            keeps_lines: false,
            batched: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Finds the columns in all rows of `batch`, and computes those that must be. That may reject rows.
    #[inline]
    pub fn prepare(&mut self, batch: &Batch<'_>) {
        let (Encoding { dialect, carried, .. }, is_packed) =
            (&self.encoding, self.encoding.is_packed());
        let target = if is_packed { *carried } else { *dialect };
        for piece in &mut self.pieces {
            match (piece, batch.text()) {
                (Piece::Line, Some(rows)) => self.keeps_lines = rows.row(0).reads_as(target),
                (Piece::CellRun(run), Some(rows)) => {
                    let is_copied = !self.is_scattered
                        && (!is_packed || run.first == run.last)
                        && rows.row(0).spans_read_as(target);
                    run.found = if is_copied {
                        !rows.find_whole(run.first, run.last, &mut run.places)
                    } else {
                        0
                    };
                }
                (Piece::Slot(slot, _) | Piece::Written(slot), _) => _ = batch.vector(*slot),
                _ => unreachable!("only text has lines and runs"),
            }
        }
        let slot =
            |piece: &Piece| if let Piece::Slot(slot, _) = *piece { Some(slot) } else { None };
        match &mut self.batched {
            Some(out) if is_packed => pack(batch, self.pieces.iter().filter_map(slot), out),
            Some(out) => join_runs(batch, &self.pieces, dialect.separator, out),
            None => {}
        }
    }

    /// Where the written rows are in the batch's bytes or in the encoder's, and the rows for which that is so.
    #[inline(always)]
    pub fn in_place<'b>(&'b self, batch: &'b Batch<'_>) -> Option<(&'b [u8], &'b Places, Subset)> {
        let text =
            || batch.text().filter(|rows| rows.is_padded(PADDING) && !self.encoding.is_packed());
        match &self.pieces[..] {
            _ if let Some(own) = &self.batched => Some(own.get()),
            [Piece::Line] if self.keeps_lines => {
                text().map(|rows| (rows.text(), rows.places(), Subset::MAX))
            }
            [Piece::CellRun(run)] => text().map(|rows| (rows.text(), &run.places, run.found)),
            [Piece::Written(slot)] => match &batch.vector(*slot).values {
                Values::Texts(texts) => Some((&texts.bytes, &texts.places, Subset::MAX)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Some of `rows` for which [`append`](Self::append) cannot fail.
    #[inline(never)]
    pub fn surely_written(&self, batch: &Batch<'_>, rows: Subset) -> Subset {
        let dialect = self.encoding.dialect;
        let holds_all = self.encoding.is_packed() || dialect == Dialect::CSV;
        let written = |rows: Subset, piece: &Piece| match *piece {
            Piece::Slot(_, DataType::Cell) => 0,
            Piece::Slot(..) if holds_all => rows,
            Piece::Slot(slot, _) if dialect == Dialect::TSV => match batch.vector(slot) {
                Vector { values: Values::Texts(texts), valid } => {
                    rows & !select(rows & valid, |at| !dialect.holds_bare(texts.get(at)))
                }
                _ => rows,
            },
            _ => 0,
        };
        self.pieces.iter().fold(rows, written)
    }

    /// Appends the row `at`.
    #[inline(always)]
    pub fn append(&self, batch: &Batch<'_>, at: usize, out: &mut Vec<u8>) -> Result<()> {
        if let Some((bytes, places, rows)) = self.batched.as_deref().map(BatchRows::get)
            && rows >> at & 1 == 1
        {
            Padded::at(bytes, places.get(at)).append_to(out);
            return Ok(());
        }
        let encoding = &self.encoding;
        let rows = || batch.text().expect("only text has lines and runs");
        let cells: Vec<Cell<'_>> =
            if self.is_scattered { rows().row(at).cells().collect() } else { Vec::new() };
        encoding.dialect.push_each(
            &self.pieces,
            out,
            #[inline(always)]
            |piece, out| {
                match piece {
                    Piece::Line if self.keeps_lines => {
                        self.append_piece(rows(), rows().places().get(at), out)
                    }
                    Piece::Line if encoding.is_packed() => {
                        let start = packed::open(out);
                        rows().row(at).convert(encoding.carried, out)?;
                        packed::close(start, out);
                    }
                    Piece::Line => rows().row(at).convert(encoding.dialect, out)?,
                    Piece::CellRun(run) if run.found >> at & 1 == 1 => {
                        self.append_piece(rows(), run.places.get(at), out)
                    }
                    Piece::CellRun(run) if self.is_scattered => self.append_each(
                        batch,
                        rows().row(at),
                        run,
                        cells.iter().copied().skip(run.first),
                        out,
                    )?,
                    Piece::CellRun(run) => self.append_each(
                        batch,
                        rows().row(at),
                        run,
                        rows().row(at).cells().skip(run.first),
                        out,
                    )?,
                    &Piece::Slot(slot, data_type) => {
                        encoding.push_slot(batch, (slot, data_type), at, out)?
                    }
                    Piece::Written(_) => {
                        self.in_place(batch).iter().for_each(|(bytes, places, _)| {
                            Padded::at(bytes, places.get(at)).append_to(out)
                        })
                    }
                }
                Ok(())
            },
        )
    }

    /// Appends the piece of the text of `rows` at `place`, as it is.
    #[inline(always)]
    fn append_piece(&self, rows: &RowBatch<'_>, place: (u32, u32), out: &mut Vec<u8>) {
        let start = self.encoding.is_packed().then(|| packed::open(out));
        if rows.is_padded(PADDING) {
            Padded::at(rows.text(), place).append_to(out);
        } else {
            copy::append(out, &rows.text()[place.0 as usize..][..place.1 as usize]);
        }
        if let Some(start) = start {
            packed::close(start, out);
        }
    }

    /// Appends the `cells` of a `run` one by one, and what stands for those that the `row` lacks.
    #[inline(never)]
    fn append_each<'r>(
        &self,
        batch: &Batch<'_>,
        row: Row<'r>,
        run: &CellRun,
        mut cells: impl Iterator<Item = Cell<'r>>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (encoding, pads) = (&self.encoding, batch.table().text.pads);
        encoding.dialect.push_each(run.first..=run.last, out, |column, out| match cells.next() {
            Some(cell) => encoding.push_cell(cell, out),
            None if pads => {
                let is_null = row.dialect().hive || encoding.is_packed();
                out.extend_from_slice(if is_null {
                    encoding.dialect.null()
                } else {
                    encoding.dialect.padding()
                });
                Ok(())
            }
            None => encoding.push_cell(row.cell(column)?, out),
        })
    }
}

/// Puts together the short live rows that have all of the `pieces`, which are runs of cells that have been found.
#[inline(never)]
fn join_runs(batch: &Batch<'_>, pieces: &[Piece], separator: u8, out: &mut BatchRows) {
    let Some(text) = batch.text().filter(|rows| rows.is_padded(PADDING)).map(RowBatch::text) else {
        return out.clear();
    };
    with_bit_instructions(
        #[inline(always)]
        || {
            let (mut rows, mut room) = (batch.live(), [0_u32; BATCH]);
            for run in pieces.iter().filter_map(Piece::as_run) {
                rows &= run.found;
                room = lanes(|at| room[at] + run.places.lens[at].min(LONGEST_BATCHED_ROW) + 1);
            }
            rows &= subset(|at| room[at] <= LONGEST_BATCHED_ROW);
            out.fill(
                rows,
                &room,
                #[inline(always)]
                |cursors| {
                    for CellRun { places, .. } in pieces.iter().filter_map(Piece::as_run) {
                        cursors.push(
                            rows,
                            #[inline(always)]
                            |at, room| copy_cell((text, places.get(at)), separator, room),
                        );
                    }
                },
            );
        },
    );
}

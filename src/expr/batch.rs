//! Up to 64 rows of a chunk, whose columns are read or computed when they are first asked for.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};

use super::vector::{CellOrigin, VectorPlace};
use super::{
    Attribute, Cells, DataType, Evaluator, Numbers, Pooled, Texts, Values, Vector, arrays, packed,
    read,
};
use crate::batch::{BATCH, Lanes, Places, Subset, all_of, for_each, members};
use crate::cpu::Cpu;
use crate::format::text::{Dialect, Line, RowBatch};
use crate::format::typed::ColumnChunk;
use crate::key::Notation;
use crate::shuffle::PADDING;
use crate::{BadRow, Error};

/// Where a batch gets one of its columns.
pub(crate) enum Slot {
    /// The cells in this column of a text.
    Cells(usize),
    /// The values in this column of a typed file.
    Stored(usize, DataType),
    /// A text's whole rows: as the file has them, or as the output would.
    Line {
        is_carried: bool,
    },
    /// The values of the cells in another slot.
    Read(usize, DataType),
    /// This column of packed rows: of the chunk's own for source 0, and of a join's matches for a later one.
    Packed {
        source: usize,
        column: usize,
        data_type: DataType,
    },
    Computed(Evaluator),
    /// Each row's [position](Batch::position), as a number.
    Position,
}

/// What a batch of text checks and assumes of its rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct TextRules {
    /// Whether a cell that a row lacks is null, and not an error.
    pub pads: bool,
    /// How many leading columns are never padded.
    pub required_columns: usize,
    /// The width that no row may pass, where no header checks that.
    pub most_columns: Option<usize>,
}

/// The columns that the batches of one pipeline have.
#[derive(Default)]
pub(crate) struct SlotTable {
    pub slots: Vec<Slot>,
    pub attributes: foldhash::HashMap<Attribute, usize>,
    /// How many columns each source of packed rows has. The first is the chunk, unless that is text.
    pub packed_columns: Vec<usize>,
    pub text: TextRules,
    /// Whether the chunks are columns of typed files.
    pub is_columnar: bool,
    /// The columns whose types the user or the file gave. Those of the others are guesses.
    pub declared: Vec<usize>,
    pub notation: Notation,
    /// How packed rows spell the cells that they carry.
    pub carried: Dialect,
}

impl SlotTable {
    /// Adds the `slot` that holds `attribute`.
    pub fn add(&mut self, attribute: Attribute, slot: Slot) -> usize {
        self.slots.push(slot);
        self.attributes.insert(attribute, self.slots.len() - 1);
        self.slots.len() - 1
    }

    /// Adds a source of packed rows that have `columns`, and returns its number.
    pub fn add_packed(&mut self, columns: &[Attribute]) -> usize {
        let source = self.packed_columns.len();
        self.packed_columns.push(columns.len());
        for (column, &attribute) in columns.iter().enumerate() {
            self.add(attribute, Slot::Packed { source, column, data_type: attribute.data_type });
        }
        source
    }

    /// The slot of `attribute`, which the pipeline must have.
    pub fn slot_of(&self, attribute: Attribute) -> usize {
        *self.attributes.get(&attribute).unwrap_or_else(|| panic!("no node defines {attribute:?}"))
    }
}

/// One packed row for each row of a batch.
struct PackedRows<'a> {
    /// [`PADDING`] bytes follow the last row.
    bytes: &'a [u8],
    /// For each column, where its cells are, and those that are not null.
    columns: Vec<(Places, Subset)>,
}

impl PackedRows<'_> {
    /// Finds the cells of the batch's row `at`, which starts at `start`. Returns where it ends.
    #[inline(always)]
    fn index(&mut self, at: usize, start: usize) -> usize {
        let columns = self.columns.iter_mut().map(|(places, valid)| (places, valid));
        packed::index_row(self.bytes, start, at, columns)
    }
}

#[allow(clippy::large_enum_variant, reason = "a chunk has one, and it is read for every row")]
enum Source<'a> {
    Text(RowBatch<'a>),
    /// The position of the chunk's first row, and the number of the batch's.
    Columns {
        chunk: &'a ColumnChunk,
        base: u64,
        first: usize,
    },
    /// The position of the batch's first row, where it and the next batch start, and where the chunk's rows end.
    Packed {
        base: u64,
        first: usize,
        next: usize,
        end: usize,
    },
}

/// Neighbouring rows of a chunk. Filters take rows out of it, and so does a cell that cannot be read.
pub(crate) struct Batch<'a> {
    table: &'a SlotTable,
    source: Source<'a>,
    len: usize,
    packed: Vec<PackedRows<'a>>,
    vectors: Vec<OnceCell<Vector<'a>>>,
    /// The slots whose vectors have been made.
    made: RefCell<Vec<usize>>,
    live: Cell<Subset>,
    rejected: RefCell<Vec<(usize, Error)>>,
}

impl<'a> Batch<'a> {
    /// A batch of no rows, before the first of `rows`.
    pub fn of_text(table: &'a SlotTable, rows: RowBatch<'a>) -> Self {
        Self::new(table, Source::Text(rows), &[])
    }

    /// A batch of no rows, before the first of the packed `rows`, which end in [`PADDING`] bytes and start
    /// at the position `base`.
    pub fn of_packed(table: &'a SlotTable, rows: &'a [u8], base: u64) -> Self {
        Self::new(
            table,
            Source::Packed { base, first: 0, next: 0, end: rows.len() - PADDING },
            rows,
        )
    }

    /// A batch of no rows, before the first of `chunk`, which has the position `base`.
    pub fn of_columns(table: &'a SlotTable, chunk: &'a ColumnChunk, base: u64) -> Self {
        Self::new(table, Source::Columns { chunk, base, first: 0 }, &[])
    }

    fn new(table: &'a SlotTable, source: Source<'a>, bytes: &'a [u8]) -> Self {
        let packed =
            |&columns: &usize| PackedRows { bytes, columns: vec![(Places::EMPTY, 0); columns] };
        Self {
            table,
            source,
            len: 0,
            packed: table.packed_columns.iter().map(packed).collect(),
            vectors: table.slots.iter().map(|_| OnceCell::new()).collect(),
            made: RefCell::default(),
            live: Cell::new(0),
            rejected: RefCell::default(),
        }
    }

    /// Moves on to the next rows. Returns how many there are, but for blank lines, unless it is at the end.
    #[inline]
    pub fn advance(&mut self, keeps_blank: bool) -> Option<usize> {
        self.made.get_mut().drain(..).for_each(|slot| self.vectors[slot] = OnceCell::new());
        match &mut self.source {
            Source::Text(rows) => {
                let odd = rows.advance()?;
                (self.len, self.live) = (rows.len(), rows.all().into());
                let blank = if odd == 0 { 0 } else { self.check_odd(odd, keeps_blank) };
                self.table.text.most_columns.inspect(|&width| self.check_width(width));
                Some(self.len - blank)
            }
            Source::Columns { chunk, first, .. } => {
                *first += self.len;
                let (chunk, first) = (*chunk, *first);
                self.len = (chunk.len - first).min(BATCH);
                self.live.set(all_of(Some(self.len).filter(|&len| len > 0)?));
                let faults = &chunk.faults[chunk.faults.partition_point(|fault| fault.0 < first)..];
                for (row, problem) in faults.iter().take_while(|fault| fault.0 < first + BATCH) {
                    self.reject(row - first, Error::bad_row(problem));
                }
                Some(self.len)
            }
            Source::Packed { base, first, next, end } => {
                (*base, *first) = (*base + self.len as u64, *next);
                let rows = &mut self.packed[0];
                rows.columns.iter_mut().for_each(|column| column.1 = 0);
                let (mut len, limit) = (0, (*end).min(*next + RowBatch::MOST_BYTES));
                while *next < limit && len < BATCH {
                    (*next, len) = (rows.index(len, *next), len + 1);
                }
                (len > 0).then(|| {
                    (self.len, self.live) = (len, all_of(len).into());
                    len
                })
            }
        }
    }

    /// Drops the blank lines among `odd`, and rejects rows that are wider than their header. Returns how
    /// many were blank.
    #[inline(never)]
    fn check_odd(&self, odd: Subset, keeps_blank: bool) -> usize {
        let (rows, mut blank) = (self.text().expect("only text has odd rows"), 0);
        for (at, row) in members(odd).map(|at| (at, rows.row(at))) {
            if !keeps_blank && row.holds_nothing() {
                self.keep(!(1 << at));
                blank += 1;
            } else if let Some(Err(error)) = row.overhangs().then(|| row.check_overhang()) {
                self.reject(at, error);
            }
        }
        blank
    }

    #[inline(never)]
    fn check_width(&self, width: usize) {
        let rows = self.text().expect("only text is ragged");
        for (at, row) in members(rows.wider_than(width) & self.live()).map(|at| (at, rows.row(at)))
        {
            if row.width() > width + usize::from(row.is_terminated()) {
                let problem = format!(
                    "the row has {} cells, but the input's first row has {width}, so the columns \
                     that are added after it would shift; correct the row, or set it aside with \
                     --bad-rows",
                    row.width()
                );
                self.reject(at, Error::Row(BadRow { column: None, problem }));
            }
        }
    }

    /// Gives each of `rows` the packed row of `bytes` that `start` says, as its match in a join. The other
    /// rows get nulls.
    #[inline]
    pub fn attach(
        &mut self,
        source: usize,
        bytes: &'a [u8],
        rows: Subset,
        start: impl Fn(usize) -> usize,
    ) {
        let packed = &mut self.packed[source];
        packed.bytes = bytes;
        packed.columns.fill((Places::EMPTY, 0));
        if !packed.columns.is_empty() {
            members(rows).for_each(|at| _ = packed.index(at, start(at)));
        }
    }

    /// Has the vectors in `slots` made again, once other rows have been [attached](Self::attach).
    #[inline]
    pub fn forget(&mut self, slots: std::ops::Range<usize>) {
        let made = self.made.get_mut().extract_if(.., |slot| slots.contains(slot));
        made.for_each(|slot| self.vectors[slot] = OnceCell::new());
    }

    /// The rows as text, if they are that.
    #[inline(always)]
    pub fn text(&self) -> Option<&RowBatch<'a>> {
        if let Source::Text(rows) = &self.source { Some(rows) } else { None }
    }

    /// The row `at` of a typed file as text: its own line, or else its cells.
    #[cold]
    pub fn stored_row(&self, at: usize) -> Option<Line> {
        let Source::Columns { chunk, first, .. } = self.source else { return None };
        let mut cells = Vec::new();
        Some(match &chunk.lines {
            Some(lines) => (lines.get(first + at).to_vec(), Dialect::TSV).into(),
            None => {
                chunk.push_row(first + at, &mut cells);
                (cells, Dialect::CONTAINER).into()
            }
        })
    }

    pub fn table(&self) -> &'a SlotTable {
        self.table
    }

    /// How numbers and times are written in cells.
    #[inline(always)]
    pub fn notation(&self) -> &'a Notation {
        &self.table.notation
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The bytes of its rows in their chunk.
    #[inline(always)]
    pub fn source_bytes(&self) -> usize {
        match &self.source {
            Source::Text(rows) => rows.bytes(),
            Source::Columns { chunk, first, .. } => {
                chunk.columns.iter().map(|column| column.memory(*first..first + self.len)).sum()
            }
            Source::Packed { first, next, .. } => next - first,
        }
    }

    /// The rows that have been neither filtered out nor rejected.
    #[inline(always)]
    pub fn live(&self) -> Subset {
        self.live.get()
    }

    /// Filters out all but `rows`.
    #[inline(always)]
    pub fn keep(&self, rows: Subset) {
        self.live.set(self.live() & rows);
    }

    /// Forgets all rows after the first `count` that are live, and any errors of theirs.
    #[cold]
    pub fn truncate(&self, count: usize) {
        if let Some(last) = members(self.live()).nth(count - 1) {
            self.keep(all_of(last + 1));
            self.rejected.borrow_mut().retain(|&(at, _)| at <= last);
        }
    }

    /// Takes the row `at` out for an `error`, which fails the job or sets the row aside. The first counts.
    #[cold]
    pub fn reject(&self, at: usize, error: Error) {
        if self.live() >> at & 1 == 1 {
            self.keep(!(1 << at));
            self.rejected.borrow_mut().push((at, error));
        }
    }

    #[inline(always)]
    pub fn has_rejected(&self) -> bool {
        !self.rejected.borrow().is_empty()
    }

    /// The rows that have been rejected since the last call, in order.
    #[inline]
    pub fn take_rejected(&self) -> Vec<(usize, Error)> {
        let mut rejected = self.rejected.take();
        rejected.sort_by_key(|&(at, _)| at);
        rejected
    }

    /// A number that grows along the stream of rows, whichever worker has the row.
    #[inline(always)]
    pub fn position(&self, at: usize) -> u64 {
        match &self.source {
            Source::Text(rows) => rows.position(at),
            Source::Columns { base, first, .. } => base + (first + at) as u64,
            Source::Packed { base, .. } => base + at as u64,
        }
    }

    /// The [position](Self::position) of every row.
    #[inline(always)]
    pub fn positions(&self, positions: &mut Lanes<u64>) {
        *positions = match &self.source {
            Source::Text(rows) => crate::batch::lanes(
                #[inline(always)]
                |at| rows.position(at),
            ),
            _ => {
                let first = self.position(0);
                crate::batch::lanes(
                    #[inline(always)]
                    |at| first + at as u64,
                )
            }
        };
    }

    /// The column in `slot`, for the rows that are live.
    #[inline(always)]
    pub fn vector(&self, slot: usize) -> &Vector<'a> {
        self.vectors[slot].get().unwrap_or_else(|| self.make(slot))
    }

    /// The live rows for which the condition in `slot` is true.
    #[inline(always)]
    pub fn truths(&self, slot: usize) -> Subset {
        match &self.table.slots[slot] {
            Slot::Computed(condition) if self.vectors[slot].get().is_none() => {
                condition.test(self, self.live()).holds
            }
            _ => self.vector(slot).truths(),
        }
    }

    #[inline(never)]
    fn make(&self, slot: usize) -> &Vector<'a> {
        self.made.borrow_mut().push(slot);
        // `get_or_init` would put all of this in a cold function, which is compiled for size.
        let place = VectorPlace(&self.vectors[slot]);
        match self.table.slots[slot] {
            Slot::Cells(column) => self.cells(column, place),
            Slot::Line { is_carried } => place.fill(self.lines(is_carried)),
            Slot::Read(cells, data_type) => self.read(cells, data_type, place),
            Slot::Stored(column, data_type) => self.stored(column, data_type, place),
            Slot::Packed { source, column, data_type } => {
                place.fill(self.unpack(source, column, data_type))
            }
            Slot::Computed(Evaluator::Call(ref call)) => {
                place.fill(call.evaluate(self, self.live()))
            }
            Slot::Computed(ref other) => place.fill(other.evaluate(self, self.live()).into_owned()),
            Slot::Position => {
                let mut positions = [0; BATCH];
                self.positions(&mut positions);
                let values = Values::Numbers(Numbers::integers(positions.map(|own| own as i64)));
                place.fill(Vector { valid: Subset::MAX, values })
            }
        }
        self.vectors[slot].get().expect("it was just set")
    }

    #[inline(always)]
    fn read(&self, cells: usize, data_type: DataType, place: VectorPlace<'_, 'a>) {
        let is_declared = || match self.table.slots[cells] {
            Slot::Cells(column) => self.table.declared.binary_search(&column).is_ok(),
            _ => false,
        };
        read::cells_as(self, self.vector(cells), (data_type, self.notation()), is_declared, place)
    }

    #[inline(always)]
    fn stored(&self, column: usize, data_type: DataType, place: VectorPlace<'_, 'a>) {
        let Source::Columns { chunk, first, .. } = self.source else {
            unreachable!("only a typed file has stored columns")
        };
        arrays::read(self, (chunk.column(column), first), (column, data_type), place)
    }

    fn lines(&self, is_carried: bool) -> Vector<'a> {
        if let Source::Columns { chunk, first, .. } = self.source {
            let lines = chunk.lines.as_ref().expect("only JSON is copied by lines");
            let values = Values::Texts(arrays::texts(lines, first, self.len));
            return Vector { valid: Subset::MAX, values };
        }
        let (rows, dialect) = (self.text().expect("only text has lines"), self.table.carried);
        let lines = if !is_carried || rows.row(0).reads_as(dialect) {
            self.padded(rows.places().clone().into())
        } else {
            Texts::build(self.live(), |at, out| {
                rows.row(at).convert(dialect, out).unwrap_or_else(|error| self.reject(at, error))
            })
        };
        Vector { valid: Subset::MAX, values: Values::Texts(lines) }
    }

    #[inline(always)]
    fn cells(&self, column: usize, place: VectorPlace<'_, 'a>) {
        let (rows, mut places) = (self.text().expect("only text has cells"), Pooled::spare());
        let unusual = rows.find(column, &mut places) & self.live();
        let origin = CellOrigin::Scanned(rows.scan(), column);
        let vector = |raw| Vector {
            valid: Subset::MAX,
            values: Values::Cells(Cells { raw, unusual, origin }),
        };
        match unusual {
            0 if rows.is_padded(PADDING) => {
                place.fill(vector(Texts { bytes: Cow::Borrowed(rows.text()), places }))
            }
            0 => place.fill(vector(self.padded(places))),
            _ => place.fill(vector(self.one_by_one(column))),
        }
    }

    /// The cells in `column`, where some rows may lack one.
    #[cold]
    fn one_by_one(&self, column: usize) -> Texts<'a> {
        let rows = self.text().expect("only text has cells");
        Texts::build(self.live(), |at, out| match rows.row(at).cell(column) {
            Ok(cell) => out.extend_from_slice(cell.raw()),
            Err(_) if self.table.text.pads && column >= self.table.text.required_columns => {
                out.extend_from_slice(rows.scan().dialect().null())
            }
            Err(error) => self.reject(at, error),
        })
    }

    /// The pieces of the text at `places`. They are copied if the text has no padding after them.
    #[inline(always)]
    pub fn padded(&self, places: Pooled<Places>) -> Texts<'a> {
        let rows = self.text().expect("only text has no padding");
        let texts = Texts { bytes: Cow::Borrowed(rows.text()), places };
        if rows.is_padded(PADDING) {
            return texts;
        }
        Texts::build(rows.all(), |at, out| out.extend_from_slice(texts.get(at)))
    }

    fn unpack(&self, source: usize, column: usize, data_type: DataType) -> Vector<'a> {
        let PackedRows { bytes, ref columns } = self.packed[source];
        let (places, valid) = (&columns[column].0, columns[column].1);
        let raw = || Texts { bytes: Cow::Borrowed(bytes), places: places.clone().into() };
        let values = match data_type {
            DataType::Text => Values::Texts(raw()),
            DataType::Cell => {
                let (dialect, own, nulls) = (self.table.carried, raw(), self.live() & !valid);
                let or_null = |at, out: &mut Vec<u8>| {
                    out.extend_from_slice(if valid >> at & 1 == 1 {
                        own.get(at)
                    } else {
                        dialect.null()
                    })
                };
                let raw = if nulls == 0 { raw() } else { Texts::build(self.live(), or_null) };
                let is_unusual = |at| !dialect.variant.is_plain() || raw.get(at).starts_with(b"\n");
                let unusual = members(self.live())
                    .fold(0, |rows, at| rows | Subset::from(is_unusual(at)) << at);
                let cells = Cells { raw, unusual, origin: CellOrigin::Packed(dialect) };
                return Vector { valid: Subset::MAX, values: Values::Cells(cells) };
            }
            _ => {
                let (mut numbers, ()) = Numbers::filled(|units, scales| {
                    for_each(valid & self.live(), |at| {
                        let (start, len) = places.get(at);
                        (units[at], scales[at]) =
                            packed::small_at(bytes, start as usize, len as usize);
                    })
                });
                let wide = Cpu::PLAIN.matches(&numbers.scales, packed::WIDE);
                for (at, (start, len)) in members(wide).map(|at| (at, places.get(at))) {
                    numbers.set(at, packed::number_at(bytes, start as usize, len as usize));
                }
                Values::of_numbers(numbers, data_type)
            }
        };
        Vector { valid, values }
    }
}

//! The cells that differ between the rows of two inputs that have one key.

use super::lower::{Lowering, Request};
use super::mapper::Mapper;
use super::operator::{Build, Explained, Operator};
use super::output_types::with_zones;
use super::pipeline::Pipeline;
use super::rows::{Encoding, RowEncoder};
use super::typed_difference::{COMPARED, CommonSpelling, write_compared};
use crate::expr::{Expr, packed};
use crate::format::text::{Cell, Dialect, Scan};
use crate::key::quoted;
use crate::live::{GroupView, Retention};
use crate::memory::free_if_long;
use crate::plan::{CellComparison, Difference, Plan, SortKey};
use crate::{Error, Group, KeyLayout, Partition, Result, RowStream, RowWriter};

/// A record's value is its row's key cells and compared cells, as text.
struct CellDifferenceOperator {
    inputs: Vec<(Pipeline, Mapper)>,
    layout: KeyLayout,
    partition: Option<Partition>,
    comparer: RowComparer,
    dialect: Dialect,
    retentions: Option<Vec<Retention>>,
    line: String,
}

impl Lowering<'_> {
    pub(super) fn cell_difference(
        &self,
        difference: &Difference,
        comparison: &CellComparison,
        request: &Request,
    ) -> Result<Box<dyn Operator>> {
        let (keys, spellings) = (&difference.inputs[0].1, CommonSpelling::of(difference));
        let dialect = if spellings.is_some() { COMPARED } else { self.output.dialect() };
        let layout = self.layout(keys, &[]);
        let encoding = Encoding { dialect, ..self.encoding(request) };
        let input = |(plan, keys, columns): &(Plan, Vec<SortKey>, Vec<Expr>)| {
            let columns = &with_zones(plan, columns);
            let exprs = columns.iter().chain(keys.iter().map(|key| &key.expr));
            let needed = exprs.flat_map(Expr::attributes).collect();
            let mut pipeline = self.pipeline(plan, needed, request.below(false))?;
            let value = RowEncoder::new(columns, &encoding, &mut pipeline)?;
            let mapper = Mapper::new(keys, &layout, vec![value], &mut pipeline)?;
            Ok((pipeline.finish(), mapper))
        };
        Ok(Box::new(CellDifferenceOperator {
            inputs: difference.inputs.iter().map(input).collect::<Result<_>>()?,
            layout,
            partition: self.partition(request),
            comparer: RowComparer {
                comparison: comparison.clone(),
                key_cells: keys.len(),
                has_same_columns: comparison.columns.iter().all(|column| column.1 == [true; 2]),
                dialect,
                output_dialect: self.output.dialect(),
                spellings,
                lines: Default::default(),
                scans: Default::default(),
            },
            dialect: request.dialect,
            retentions: self.retentions(&difference.inputs.each_ref().map(|input| &input.0)),
            line: format!(
                "Sort both inputs by {}, and compare each key's two rows cell by cell",
                self.names.keys(keys)
            ),
        }))
    }
}

impl Operator for CellDifferenceOperator {
    fn rows<'scope>(&self, build: &Build<'_, 'scope>) -> Result<RowStream<'scope>> {
        let inputs = self.inputs.iter().map(|(pipeline, mapper)| mapper.keyed(pipeline, build));
        let (inputs, mut comparer) = (inputs.collect::<Result<Vec<_>>>()?, self.comparer.clone());
        let exchange = build.exchange(inputs, &self.layout, self.partition.as_ref());
        let reduce =
            move |group: &mut Group<'_, '_>, out: &mut RowWriter<'_>| comparer.reduce(group, out);
        match &self.retentions {
            Some(own) => exchange.stage(own.clone()).reduce(GroupView::of(&self.layout, 2), reduce),
            None => {
                Ok(exchange.arrange().shown_as("comparing").reduce_streaming(self.dialect, reduce))
            }
        }
    }

    fn explain(&self) -> Explained {
        Explained::new(&self.line, self.inputs.iter().map(|input| input.0.explained.clone()))
    }
}

/// Compares one key's old row with its new one.
#[derive(Clone)]
struct RowComparer {
    comparison: CellComparison,
    key_cells: usize,
    has_same_columns: bool,
    /// That of the records' values.
    dialect: Dialect,
    output_dialect: Dialect,
    /// Those of the old and the new input, if either has types.
    spellings: Option<[CommonSpelling; 2]>,
    /// The old row and the new, each with an LF. An input that lacks the key has nothing here.
    lines: [Vec<u8>; 2],
    scans: [Scan; 2],
}

impl RowComparer {
    fn reduce(&mut self, group: &mut Group<'_, '_>, out: &mut RowWriter<'_>) -> Result<()> {
        let mut repeated = None;
        while let Some(record) = group.next_record()? {
            let line = &mut self.lines[record.tag()];
            if !line.is_empty() {
                repeated = Some(record.tag());
                break;
            }
            line.extend_from_slice(record.value());
            line.push(b'\n');
        }
        if !self.has_same_columns || self.lines[0] != self.lines[1] || repeated.is_some() {
            self.compare(repeated, out)?;
        }
        for (line, scan) in self.lines.iter_mut().zip(&mut self.scans) {
            free_if_long(line);
            if line.capacity() == 0 {
                *scan = Scan::default();
            }
            line.clear();
        }
        Ok(())
    }

    /// Writes a row for each cell that differs, or fails if an input has `repeated` the key.
    fn compare(&mut self, repeated: Option<usize>, out: &mut RowWriter<'_>) -> Result<()> {
        let Self { comparison, key_cells, dialect, spellings, lines, scans, .. } = self;
        let written = (self.output_dialect, spellings.is_some());
        for (scan, line) in scans.iter_mut().zip(&*lines) {
            scan.run(line, *dialect).map_err(Error::custom)?;
        }
        let rows: [Vec<Cell<'_>>; 2] =
            [0, 1].map(|side| scans[side].rows(&lines[side]).flat_map(|row| row.cells()).collect());
        let key = &rows[usize::from(!rows[1].is_empty())][..*key_cells];
        if let Some(side) = repeated {
            let key: Vec<_> = key.iter().map(|cell| quoted(&cell.text())).collect();
            return Err(Error::input(
                &comparison.input_names[side],
                format!(
                    "several rows have the key {}, so --columns cannot tell which to compare; add \
                     columns to -k, or leave out --columns",
                    key.join(", ")
                ),
            ));
        }
        for (nth, (name, is_in)) in comparison.columns.iter().enumerate() {
            let [old, new] =
                [0, 1].map(|side| rows[side].get(*key_cells + nth).filter(|_| is_in[side]));
            let [old_value, new_value] = [(0, old), (1, new)].map(|(side, cell)| {
                cell.map(|&cell| match &spellings {
                    Some(own) => (false, own[side].text(*key_cells + nth, cell)),
                    None => (cell.is_null(), Some(cell.text())),
                })
            });
            if old_value != new_value {
                let name = Cell::from(name);
                push_cells(key.iter().map(Some), written, out)?;
                push_cells([Some(&name), old, new], written, out)?;
                out.end_row();
            }
        }
        Ok(())
    }
}

/// Adds `cells` in `dialect` to the current row, as one of its attributes. A cell that is absent is null.
fn push_cells<'c>(
    cells: impl IntoIterator<Item = Option<&'c Cell<'c>>>,
    (dialect, has_types): (Dialect, bool),
    out: &mut RowWriter<'_>,
) -> Result<()> {
    let is_packed = out.dialect() == Dialect::PACKED;
    let row = out.next_cell();
    let start = is_packed.then(|| packed::open(row));
    dialect.push_each(cells, row, |cell, row| match cell {
        Some(&cell) if has_types => write_compared(cell, dialect, row),
        Some(cell) => cell.write(dialect, row),
        None => {
            row.extend_from_slice(dialect.null());
            Ok(())
        }
    })?;
    start.inspect(|&start| packed::close(start, row));
    Ok(())
}

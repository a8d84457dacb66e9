//! The commands' mapper, for a library user's own exchange.

use super::mapper::Mapper;
use super::pipeline::PipelineBuilder;
use super::rows::{Encoding, RowEncoder};
use super::sources::ValuesOperator;
use crate::dataflow::MapChunk;
use crate::dataflow::pairs::{PairStream, RowValue};
use crate::expr::{Attribute, DataType, RelationId, SlotTable};
use crate::plan::SortKey;
use crate::{Dialect, KeyLayout, Keyed, Result, RowStream};

impl<'scope> RowStream<'scope> {
    /// Keys each row by its cell in `column`, counted from 0. It is
    /// `pairs(|row, out| out.emit(row.cell(column)?, row))`, and faster, since it takes many rows at a time.
    pub fn pairs_by(self, column: usize) -> PairStream<'scope, RowValue<'static>> {
        self.pairs_by_columns([column])
    }

    /// As [`pairs_by`](Self::pairs_by), with one of `columns` for each field of the key.
    pub fn pairs_by_columns(
        self,
        columns: impl Into<Vec<usize>>,
    ) -> PairStream<'scope, RowValue<'static>> {
        self.row_pairs(|rows, dialect| rows.key_in_batches(columns.into(), dialect))
    }

    /// As [`pairs_by`](Self::pairs_by), for values that are plain bytes: the row in `dialect`.
    pub fn key_by(self, column: usize, dialect: Dialect) -> Keyed<'scope> {
        self.key_in_batches(vec![column], move || dialect)
    }

    /// As [`key_by`](Self::key_by), with the whole row in `dialect` as the key too.
    pub fn key_by_line(self, dialect: Dialect) -> Keyed<'scope> {
        self.key_by(Attribute::LINE as usize, dialect)
    }

    fn key_in_batches(
        self,
        columns: Vec<usize>,
        dialect: impl Fn() -> Dialect + 'static,
    ) -> Keyed<'scope> {
        let mut made = None;
        // Only the exchange knows the key's layout.
        Keyed::new(
            self,
            Box::new(move |rows, scan, emitter, overflow, reject| {
                let map = match &mut made {
                    Some(map) => map,
                    None => made.insert(mapper(&columns, emitter.layout(), dialect())?),
                };
                map(rows, scan, emitter, overflow, reject)
            }),
        )
    }
}

fn mapper(columns: &[usize], layout: &KeyLayout, dialect: Dialect) -> Result<MapChunk> {
    if columns.len() != layout.fields().len() {
        return Err(layout.misfit());
    }
    let (relation, notation) = (RelationId::fresh(), layout.notation.clone());
    let cell = |column: usize| relation.attribute(column, DataType::Cell).into();
    let keys: Vec<_> = columns
        .iter()
        .zip(layout.fields())
        .map(|(&column, &field)| SortKey { expr: cell(column), field })
        .collect();
    let table = SlotTable { notation: notation.clone(), carried: dialect, ..SlotTable::default() };
    let mut pipeline =
        PipelineBuilder::of_text(Box::new(ValuesOperator::default()), table, relation, &[])?;
    let encoding = Encoding { dialect, carried: dialect, notation };
    let line = RowEncoder::new(&[cell(Attribute::LINE as usize)], &encoding, &mut pipeline)?;
    Ok(Mapper::new(&keys, layout, vec![line], &mut pipeline)?.after(pipeline.finish().runner))
}

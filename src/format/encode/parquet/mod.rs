//! Writes rows as Parquet. Each block of rows gives one page of each column, and some blocks make a row group.
//!
//! ```text
//! block ─► columns, and a ─► place in the row group, ─► encode and ─► write the row group's
//!          dictionary of     and merge dictionaries     compress      pages, column by column
//!          each              (in order)                 pages         (in order)
//! ```
//!
//! A block fits in cache, and all work for each value is done on it by any worker. Only its distinct values are
//! hashed in order. The `parquet` crate's writer needs a whole row group on one thread, so it is not used.
//! Pages have version 1, and the encodings that every reader knows: plain, and by dictionary.

mod dictionary;
mod footer;
mod hybrid;
mod leaf;
mod page;
mod row_group;
mod schema;
mod snappy;
mod statistics;
mod thrift;

pub(crate) use footer::ChunkPlace;
pub(crate) use page::{Compression, Pages};
pub(crate) use row_group::{RowGroup, RowGroupBuilder};

use super::OutputSchema;
use super::column::columns_of;
use crate::Result;
use leaf::LeafValues;
use page::PageWriter;
use schema::ParquetSchema;

/// What a file starts and ends with.
pub(crate) const MAGIC: &[u8] = b"PAR1";

/// Encodes the files of one output.
pub(crate) struct ParquetWriter {
    schema: OutputSchema,
    layout: ParquetSchema,
    compression: Compression,
}

/// A block's rows, as the values and levels of each leaf column.
pub(crate) struct Block {
    rows: usize,
    leaves: Vec<LeafValues>,
}

impl ParquetWriter {
    pub fn new(mut schema: OutputSchema, compression: Compression) -> Self {
        schema.columns.iter_mut().for_each(|column| schema::make_storable(&mut column.stored));
        Self { layout: ParquetSchema::of(&schema), schema, compression }
    }

    pub fn schema(&self) -> &OutputSchema {
        &self.schema
    }

    /// How many columns the file has, once lists, maps and structs are taken apart.
    pub fn leaves(&self) -> usize {
        self.layout.leaves.len()
    }

    /// Takes some `rows` apart.
    pub fn block(&self, rows: &mut Vec<u8>) -> Result<Block> {
        let ((columns, rows), mut leaves) = (columns_of(&self.schema, rows)?, Vec::new());
        for (column, own) in columns.into_iter().zip(&self.schema.columns) {
            leaf::add_leaves(column, own, &self.layout.leaves, &mut leaves)?;
        }
        Ok(Block { rows, leaves })
    }

    /// The data pages of a `block` that has been [placed](RowGroupBuilder::place).
    pub fn data_pages(&self, block: Block) -> Result<Pages> {
        let mut pages = PageWriter::new(self.compression);
        for (values, leaf) in block.leaves.into_iter().zip(&self.layout.leaves) {
            if block.rows > 0 { pages.add_data(&values, leaf)? } else { pages.add_nothing() }
        }
        Ok(pages.finish())
    }

    /// The dictionary pages of a `group`. They are empty for columns that have none.
    pub fn dictionary_pages(&self, group: &RowGroup) -> Result<Pages> {
        let mut pages = PageWriter::new(self.compression);
        for (chunk, leaf) in group.chunks.iter().zip(&self.layout.leaves) {
            match &chunk.dictionary {
                Some(values) => pages.add_dictionary(values, leaf)?,
                None => pages.add_nothing(),
            }
        }
        Ok(pages.finish())
    }
}

//! The metadata that ends a file. That of each row group is encoded as soon as the group is written.

use super::page::{DATA_PAGE, DICTIONARY_PAGE, PLAIN, RLE, RLE_DICTIONARY};
use super::row_group::Chunk;
use super::schema::Leaf;
use super::statistics::{Range, Statistics};
use super::thrift::{BINARY, Fields, I32, STRUCT, push_binary, push_integer, push_struct};
use super::{MAGIC, ParquetWriter, RowGroup};
use crate::format::encode::SortColumn;

/// In the form that readers parse. They distrust the statistics of a writer whose version they cannot tell.
const CREATED_BY: &str = concat!("bykey version ", env!("CARGO_PKG_VERSION"), " (build release)");

/// Where a row group's pages of one column are in the file.
#[derive(Clone, Copy, Default)]
pub(crate) struct ChunkPlace {
    pub start: u64,
    /// Where the data pages start, after any dictionary.
    pub data: u64,
    pub end: u64,
    /// Their length if they were not compressed.
    pub uncompressed: u64,
}

impl RowGroup {
    pub fn rows(&self) -> u64 {
        self.rows
    }
}

impl ParquetWriter {
    /// The `RowGroup` of a `group` whose columns are at these `places`.
    pub fn row_group_metadata(&self, group: &RowGroup, places: &[ChunkPlace]) -> Vec<u8> {
        let mut metadata = Vec::new();
        push_struct(&mut metadata, |fields| {
            let columns = fields.list(1, STRUCT, places.len());
            for ((chunk, leaf), place) in group.chunks.iter().zip(&self.layout.leaves).zip(places) {
                push_struct(columns, |column| {
                    column.i64(2, 0).nested(3, |own| self.describe_chunk(chunk, leaf, place, own));
                });
            }
            fields.i64(2, places.iter().map(|place| place.uncompressed).sum()).i64(3, group.rows);
            let sorted_by = self.sorted_by(group);
            if !sorted_by.is_empty() {
                let columns = fields.list(4, STRUCT, sorted_by.len());
                for (leaf, descending) in sorted_by {
                    push_struct(columns, |own| {
                        _ = own.i32(1, leaf as i32).bool(2, descending).bool(3, false)
                    });
                }
            }
            if let Some((first, last)) = places.first().zip(places.last()) {
                fields.i64(5, first.start).i64(6, last.end - first.start);
            }
        });
        metadata.shrink_to_fit();
        metadata
    }

    /// Adds the fields of `ColumnMetaData`.
    fn describe_chunk(
        &self,
        chunk: &Chunk,
        leaf: &Leaf,
        place: &ChunkPlace,
        fields: &mut Fields<'_>,
    ) {
        let has_dictionary = chunk.dictionary.is_some();
        let encodings = &[PLAIN, RLE, RLE_DICTIONARY][..2 + usize::from(has_dictionary)];
        let list = fields.i32(1, leaf.physical.code()).list(2, I32, encodings.len());
        encodings.iter().for_each(|&encoding| push_integer(encoding.into(), list));
        let path = fields.list(3, BINARY, leaf.path.len());
        leaf.path.iter().for_each(|name| push_binary(name.as_bytes(), path));
        fields.i32(4, self.compression as i32).i64(5, chunk.count);
        fields.i64(6, place.uncompressed).i64(7, place.end - place.start).i64(9, place.data);
        if has_dictionary {
            fields.i64(11, place.start);
        }
        fields.nested(12, |own| chunk.statistics.write(leaf, own));
        // These tell a reader whether the dictionary holds all values.
        let pages = [
            (DICTIONARY_PAGE, PLAIN, has_dictionary.into()),
            (DATA_PAGE, RLE_DICTIONARY, chunk.indexed_pages),
            (DATA_PAGE, PLAIN, chunk.plain_pages),
        ];
        let pages = pages.into_iter().filter(|pages| pages.2 > 0);
        let list = fields.list(13, STRUCT, pages.clone().count());
        for (kind, encoding, count) in pages {
            push_struct(list, |own| _ = own.i32(1, kind).i32(2, encoding).i32(3, count));
        }
    }

    /// The leaves by which `group` is sorted in Parquet's own order, and whether each descends.
    fn sorted_by(&self, group: &RowGroup) -> Vec<(usize, bool)> {
        let holds = |sort: &SortColumn| {
            let leaf = self.layout.first_leaves[sort.column];
            let Statistics { nulls, range } = &group.chunks[leaf].statistics;
            let holds = !matches!(range, Range::Unordered) && (sort.puts_nulls_last || *nulls == 0);
            holds.then_some((leaf, sort.descending))
        };
        self.schema.sorted_by.iter().map_while(holds).collect()
    }

    /// The start of the `FileMetaData` of a file with this many `rows` and `row_groups`, up to the metadata
    /// of those.
    pub fn footer_start(&self, rows: u64, row_groups: usize) -> Vec<u8> {
        let mut start = Vec::new();
        let mut fields = Fields::after(0, &mut start);
        let elements = fields.i32(1, 1).list(2, STRUCT, self.layout.element_count);
        elements.extend_from_slice(&self.layout.elements);
        fields.i64(3, rows).list(4, STRUCT, row_groups);
        start
    }

    /// What ends a file after `len` bytes of its footer, which end in the last row group's metadata.
    pub fn footer_end(&self, len: u64) -> crate::Result<Vec<u8>> {
        let mut end = Vec::new();
        let mut fields = Fields::after(4, &mut end);
        if let Some(schema) = &self.layout.arrow_schema {
            let pairs = fields.list(5, STRUCT, 1);
            push_struct(pairs, |pair| {
                _ = pair.binary(1, b"ARROW:schema").binary(2, schema.as_bytes())
            });
        }
        // Each column's statistics follow the order of its type.
        let orders = fields.binary(6, CREATED_BY.as_bytes()).list(7, STRUCT, self.leaves());
        (0..self.leaves()).for_each(|_| push_struct(orders, |union| _ = union.case(1)));
        end.push(0);
        let len = i32::try_from(len + end.len() as u64).map_err(|_| {
            crate::Error::Output(
                "the output is too large for one Parquet file; give --parts".into(),
            )
        })?;
        end.extend([&len.to_le_bytes(), MAGIC].concat());
        Ok(end)
    }
}

//! Apache Parquet.
//!
//! The library parses the footer. Pages are decoded here, straight into a chunk's arrays: the library's
//! reader allocates whatever a page claims, and cannot skip by a filter that is given chunk by chunk.

mod encodings;
mod hints;
mod hybrid;
mod leaf;
mod nested;
mod pages;
mod plain;
mod sampled;
mod schema;
mod statistics;
mod thrift;

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{CompressionCodec, Type as Kind};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};

use super::codec::BlockCodec;
use super::errors::{check_depth, encrypted, require};
use super::{ColumnInfo, ColumnReader, ColumnarFile, Fault, Result, Source, values};
use crate::format::typed::{Bounds, StoredType, TimeUnit};
use leaf::LeafReader;
use nested::{LeafCursor, NestedReader};
use pages::Pages;
use sampled::SampledPages;
use schema::{Leaf, Node, SchemaReader, Shape};
use statistics::ColumnStatistics;
use thrift::Value;

/// A footer takes at least this many times its bytes once it is parsed.
const FOOTER_GROWTH: u64 = 2;

pub(super) struct ParquetFile {
    metadata: ParquetMetaData,
    columns: Vec<ColumnInfo>,
    roots: Vec<Arc<Node>>,
    leaves: Vec<Arc<Leaf>>,
    row_groups: Vec<u64>,
    sampled: Arc<SampledPages>,
}

impl ParquetFile {
    pub fn open(source: &Source) -> Result<Self> {
        let footer = source.footer(|tail| match tail.last_chunk() {
            Some(&[a, b, c, d, b'P', b'A', b'R', b'1']) => {
                Ok(u64::from(u32::from_le_bytes([a, b, c, d])) + 8)
            }
            Some([.., b'P', b'A', b'R', b'E']) => Err(encrypted()),
            _ => Err(Fault::Cut),
        })?;
        source.allow(FOOTER_GROWTH * footer.len() as u64)?;
        check_footer(&footer)?;
        let metadata = ParquetMetaDataReader::decode_metadata(&footer[..footer.len() - 8])
            .map_err(|cause| Fault::Corrupt(format!("its footer is unreadable ({cause})")))?;

        let fields = metadata.file_metadata().schema().get_fields();
        let mut reader =
            SchemaReader { leaves: Vec::new(), hints: hints::of(metadata.file_metadata()) };
        let roots = fields.iter().map(|field| reader.field(field, (0, 0)).map(Arc::new));
        let (roots, mut leaves) = (roots.collect::<Result<Vec<_>>>()?, reader.leaves);
        let groups = metadata.row_groups();
        let row_groups: Vec<u64> = groups.iter().map(|group| group.num_rows() as u64).collect();
        let total = row_groups.iter().try_fold(0i64, |sum, &rows| sum.checked_add_unsigned(rows));
        // Some old writers leave the file's own count at 0.
        let claimed = metadata.file_metadata().num_rows();
        require(
            total.is_some_and(|total| claimed == total || claimed == 0)
                && groups.iter().all(|group| group.num_columns() == leaves.len()),
            "its row groups do not add up to its rows and columns",
        )?;
        if let Some(first) = groups.iter().find(|group| group.num_rows() > 0) {
            for (leaf, chunk) in leaves.iter_mut().zip(first.columns()) {
                if chunk.column_type() == Kind::INT96 && has_nanoseconds(source, leaf, chunk)? {
                    leaf.stored = StoredType::Timestamp { unit: TimeUnit::Nanosecond, zone: None };
                }
            }
        }
        let column = |(field, root): (&parquet::schema::types::TypePtr, &Arc<Node>)| {
            let stored = root.stored(&leaves);
            let value_bytes = value_bytes(&metadata, root, &stored);
            ColumnInfo { name: field.name().into(), stored, value_bytes }
        };
        let columns = fields.iter().zip(&roots).map(column).collect();
        let leaves = leaves.into_iter().map(Arc::new).collect();
        Ok(Self { metadata, columns, roots, leaves, row_groups, sampled: Arc::default() })
    }

    fn statistics(&self, group: usize, column: usize) -> Option<ColumnStatistics<'_>> {
        let root = &self.roots[column];
        let index = root.leaves.start;
        matches!(root.shape, Shape::Leaf).then(|| ColumnStatistics {
            file: self.metadata.file_metadata(),
            chunk: self.metadata.row_group(group).column(index),
            leaf: (&self.leaves[index], index),
            rows: self.row_groups[group],
        })
    }
}

impl ColumnarFile for ParquetFile {
    fn columns(&self) -> &[ColumnInfo] {
        &self.columns
    }

    fn row_groups(&self) -> &[u64] {
        &self.row_groups
    }

    fn can_seek(&self) -> bool {
        self.roots.iter().all(|root| matches!(root.shape, Shape::Leaf))
    }

    fn memory(&self) -> usize {
        self.metadata.memory_size() + 256 * self.leaves.len()
    }

    fn bounds(&self, group: usize, column: usize) -> Bounds {
        self.statistics(group, column).map_or(Bounds::UNKNOWN, |own| own.bounds())
    }

    fn page_bounds(
        &self,
        source: &Source,
        group: usize,
        column: usize,
    ) -> Result<Vec<(Range<u64>, Bounds)>> {
        self.statistics(group, column).map_or(Ok(Vec::new()), |own| own.page_bounds(source))
    }

    fn byte_ranges(&self, group: usize, columns: &[usize]) -> Vec<Range<u64>> {
        let chunks = self.metadata.row_group(group).columns();
        let leaves = columns.iter().flat_map(|&column| self.roots[column].leaves.clone());
        leaves.map(|leaf| claimed_bytes(&chunks[leaf])).collect()
    }

    fn readers(
        &self,
        source: &Source,
        group: usize,
        columns: &[usize],
    ) -> Result<Vec<Box<dyn ColumnReader>>> {
        let chunks = self.metadata.row_group(group).columns();
        let wanted = self.byte_ranges(group, columns).into_iter();
        source.will_read(wanted.filter(|range| range.end <= source.len()));
        let leaf_reader = |leaf: usize| {
            let pages = pages_of(source, &chunks[leaf], Arc::clone(&self.sampled))?;
            Result::Ok(LeafReader::new(Arc::clone(&self.leaves[leaf]), pages))
        };
        let cursor = |leaf: usize| {
            let slots = chunks[leaf].num_values().max(0) as u64;
            Ok(LeafCursor::new(Arc::clone(&self.leaves[leaf]), leaf_reader(leaf)?, slots))
        };
        let reader = |&column: &usize| -> Result<Box<dyn ColumnReader>> {
            let root = &self.roots[column];
            if let Shape::Leaf = root.shape {
                return Ok(Box::new(leaf_reader(root.leaves.start)?));
            }
            let cursors = root.leaves.clone().map(cursor).collect::<Result<_>>()?;
            Ok(Box::new(NestedReader::new(Arc::clone(root), cursors, source.limit)))
        };
        columns.iter().map(reader).collect()
    }
}

/// Checks what the library does not: that the schema's depth and its numbers of fields are within reason.
fn check_footer(mut footer: &[u8]) -> Result<()> {
    const SCHEMA: i64 = 2;
    const ENCRYPTION_ALGORITHM: i64 = 8;
    const NUM_CHILDREN: i64 = 5;
    // How many more children each open group has.
    let mut open: Vec<u64> = Vec::new();
    let mut add = |element: Value<'_, '_>| {
        let mut children = 0;
        element.fields(|number, field| match number {
            NUM_CHILDREN => field.size().map(|count| children = count),
            _ => field.skip(),
        })?;
        check_depth(open.len())?;
        open.last_mut().into_iter().for_each(|left| *left -= 1);
        open.push(children);
        while open.pop_if(|left| *left == 0).is_some() {}
        Ok(())
    };
    Value::root(&mut footer).fields(|number, field| match number {
        SCHEMA => field.list(&mut add).map(drop),
        ENCRYPTION_ALGORITHM => Err(encrypted()),
        _ => field.skip(),
    })?;
    require(open.is_empty(), "its schema lacks some fields")
}

/// Roughly the bytes of one value of the column `root`.
fn value_bytes(metadata: &ParquetMetaData, root: &Node, stored: &StoredType) -> usize {
    let largest = metadata.row_groups().iter().max_by_key(|group| group.num_rows());
    let Some(group) = largest.filter(|_| values::has_varying_size(stored)) else {
        return values::usual_bytes(stored);
    };
    // A dictionary's indices say nothing of its values, but the statistics show two of them.
    let leaf_bytes = |chunk: &ColumnChunkMetaData| {
        let own = chunk.statistics().and_then(|own| own.min_bytes_opt().zip(own.max_bytes_opt()));
        let shown = own.map_or(0, |(least, most)| (least.len() + most.len()) / 2);
        let all = chunk.unencoded_byte_array_data_bytes().unwrap_or(chunk.uncompressed_size());
        (all / group.num_rows().max(1)).clamp(shown.min(1 << 10) as i64, 1 << 20) as usize + 8
    };
    group.columns()[root.leaves.clone()].iter().map(leaf_bytes).sum()
}

fn has_nanoseconds(source: &Source, leaf: &Leaf, chunk: &ColumnChunkMetaData) -> Result<bool> {
    let mut reader =
        LeafReader::new(Arc::new(leaf.clone()), pages_of(source, chunk, Arc::default())?);
    let raw = reader.first_bytes(values::UNIT_SAMPLE as u64)?;
    Ok((0..raw.lens.len()).any(|row| !plain::int96(raw.get(row)).nanos.is_multiple_of(1000)))
}

fn bytes_of(source: &Source, chunk: &ColumnChunkMetaData) -> Result<Range<u64>> {
    let claimed = claimed_bytes(chunk);
    source.range(claimed.start, claimed.end - claimed.start)
}

/// Where the footer says that `chunk` is, which may be past the file's end.
fn claimed_bytes(chunk: &ColumnChunkMetaData) -> Range<u64> {
    // Some writers give the offset 0 to a page that is absent.
    let offsets = [chunk.dictionary_page_offset().unwrap_or(0), chunk.data_page_offset()];
    let start = offsets.into_iter().filter(|&offset| offset > 0).min().unwrap_or(0);
    start as u64..(start as u64).saturating_add(chunk.compressed_size() as u64)
}

fn pages_of(
    source: &Source,
    chunk: &ColumnChunkMetaData,
    sampled: Arc<SampledPages>,
) -> Result<Pages> {
    let refused = |why: &str| Err(Fault::Refused(why.into()));
    if chunk.file_path().is_some_and(|path| !path.is_empty()) {
        return refused("it is only a summary of other files; name those files instead");
    }
    let codec = match chunk.compression_codec() {
        CompressionCodec::UNCOMPRESSED => BlockCodec::None,
        CompressionCodec::SNAPPY => BlockCodec::Snappy,
        CompressionCodec::GZIP => BlockCodec::Gzip,
        CompressionCodec::BROTLI => BlockCodec::Brotli,
        CompressionCodec::LZ4 => BlockCodec::HadoopLz4,
        CompressionCodec::ZSTD => BlockCodec::Zstd,
        CompressionCodec::LZ4_RAW => BlockCodec::Lz4,
        CompressionCodec::LZO => {
            return refused("it is compressed with LZO; write it again with Snappy or zstd");
        }
    };
    Ok(Pages::new(source.clone(), bytes_of(source, chunk)?, codec, sampled))
}

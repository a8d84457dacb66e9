//! Reads Parquet, ORC and Arrow's IPC format, one column of one row group at a time.
//!
//! Each format is a [`ColumnarFile`], which gives a [`ColumnReader`] for each column of a row group. ORC
//! calls a row group a stripe, and Arrow calls it a record batch.

#[cfg(any(feature = "parquet", feature = "orc"))]
mod codec;
mod errors;
pub(crate) mod ipc;
mod json;
#[cfg(feature = "orc")]
mod orc;
#[cfg(feature = "parquet")]
mod parquet;
mod source;
mod values;

use std::ops::Range;

pub(crate) use errors::{describe, guarded};
pub(crate) use source::Source;

use super::Format;
pub(crate) use super::fault::Fault;
use super::typed::{Bounds, ColumnArray, StoredType};

pub(crate) type Result<T> = std::result::Result<T, Fault>;

/// How deeply a schema may nest.
const MOST_DEPTH: usize = 64;

/// Reads the footer of a file in `format`.
pub(crate) fn open(format: Format, source: &Source) -> Result<Box<dyn ColumnarFile>> {
    guarded(|| -> Result<Box<dyn ColumnarFile>> {
        Ok(match format {
            #[cfg(feature = "parquet")]
            Format::Parquet => Box::new(parquet::ParquetFile::open(source)?),
            #[cfg(feature = "orc")]
            Format::Orc => Box::new(orc::OrcFile::open(source)?),
            _ => Box::new(ipc::IpcFile::open(source)?),
        })
    })
}

/// A file's parsed footer.
pub(crate) trait ColumnarFile: Send + Sync {
    fn columns(&self) -> &[ColumnInfo];

    /// How many rows each row group has.
    fn row_groups(&self) -> &[u64];

    /// Whether its readers reach a row without decoding those before it.
    fn can_seek(&self) -> bool;

    /// Roughly the bytes that it takes.
    fn memory(&self) -> usize;

    /// What the statistics say of a `column` in a row `group`.
    fn bounds(&self, _group: usize, _column: usize) -> Bounds {
        Bounds::UNKNOWN
    }

    /// What an index says of runs of the group's rows. It is empty if there is no index.
    fn page_bounds(
        &self,
        _source: &Source,
        _group: usize,
        _column: usize,
    ) -> Result<Vec<(Range<u64>, Bounds)>> {
        Ok(Vec::new())
    }

    /// A reader for each of `columns`, which are in order and distinct.
    fn readers(
        &self,
        source: &Source,
        group: usize,
        columns: &[usize],
    ) -> Result<Vec<Box<dyn ColumnReader>>>;

    /// The bytes that those [`readers`](Self::readers) read, if the footer alone tells.
    fn byte_ranges(&self, _group: usize, _columns: &[usize]) -> Vec<Range<u64>> {
        Vec::new()
    }
}

/// A column at the top of a file's schema.
#[derive(Clone)]
pub(crate) struct ColumnInfo {
    pub name: String,
    pub stored: StoredType,
    /// Roughly the bytes of one value, as text or in a chunk.
    pub value_bytes: usize,
}

/// Decodes one column of one row group. Rows are counted from the group's start.
///
/// A call never asks for a row before the end of an earlier [`read`](Self::read). Rows in between are skipped.
pub(crate) trait ColumnReader: Send {
    /// How many of `rows`, at least one, can be read in about `bytes`. What a value shares with others,
    /// as in a dictionary, need not count.
    fn rows_within(&mut self, rows: Range<u64>, bytes: usize) -> Result<usize>;

    /// The values of `rows`, or `only` of those at these increasing distances from the first.
    fn read(&mut self, rows: Range<u64>, only: Option<&[u32]>) -> Result<ColumnArray>;

    /// The bytes that [`release`](Self::release) would free.
    fn memory(&self) -> usize {
        0
    }

    /// Frees its pages and its dictionary. The next call reads them again.
    fn release(&mut self) {}
}

/// How many `rows` there are, which are few enough to read at once.
fn count_of(rows: &Range<u64>) -> usize {
    (rows.end - rows.start) as usize
}

/// How many values of these `sizes`, at least one, fit in `bytes`.
#[cfg(feature = "orc")]
fn count_within(sizes: impl Iterator<Item = usize>, bytes: usize) -> usize {
    let mut sum = 0usize;
    let fits = |size: &usize| {
        sum = sum.saturating_add(*size);
        sum <= bytes
    };
    sizes.take_while(fits).count().max(1)
}

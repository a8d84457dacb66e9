//! How each file format is read. A new format implements [`InputFormat`] and [`ChunkReader`], and is
//! named in [`of`] and, if its files have magic bytes, in [`by_magic`].

#[cfg(feature = "arrow")]
mod columnar;
mod hadoop;
pub(super) mod json;
mod text;
mod text_reader;

use std::any::Any;
use std::io;
use std::ops::Range;

pub(super) use hadoop::unpack_lines;
pub(super) use text::TextInput;

use super::Origin;
use super::decode::Decoded;
use super::layout::{FileLayout, SchemaDetector};
use crate::Result;
use crate::files::Rows;
use crate::format::Format;
use crate::format::hadoop::is_container;
use crate::format::typed::Bounds;
use crate::storage::{ByteStream, FileRange};

/// The implementation that reads `format`.
pub(super) fn of(format: Format) -> &'static dyn InputFormat {
    match format {
        Format::Tsv | Format::Csv | Format::Hive | Format::Table => &TextInput,
        Format::Rcfile | Format::Seqfile => &hadoop::ContainerInput,
        #[cfg(feature = "parquet")]
        Format::Parquet => &columnar::ColumnarInput(Format::Parquet),
        #[cfg(feature = "orc")]
        Format::Orc => &columnar::ColumnarInput(Format::Orc),
        #[cfg(feature = "arrow")]
        Format::Arrow => &columnar::ColumnarInput(Format::Arrow),
        Format::Jsonl => &json::JsonInput,
        // The text reader refuses a file of a format that this build lacks.
        #[allow(unreachable_patterns)]
        _ => &TextInput,
    }
}

/// The binary format of a file that starts with `head`, once it has been decompressed.
pub(super) fn by_magic(head: &[u8]) -> Option<&'static dyn InputFormat> {
    match Format::columnar_by_magic(head) {
        Some(format) => Some(of(format)).filter(|reader| !reader.has_lines()),
        None => is_container(head).then_some(&hadoop::ContainerInput),
    }
}

/// Turns the files of one family of formats into rows: Hadoop's `InputFormat`.
pub(super) trait InputFormat: Sync {
    /// What messages call one of its files, with the article.
    fn description(&self) -> &'static str;

    /// Whether its rows are the file's lines. Only then can it have comments, a footer or blank lines,
    /// and be split at line ends.
    fn has_lines(&self) -> bool;

    /// Finds a file's columns, and how it can be split. Process 0 does this once for each file.
    ///
    /// It must leave `decoded` at its start. `stored` is the file's own bytes, unless it is a pipe.
    fn detect(
        &self,
        detector: &SchemaDetector<'_>,
        decoded: &mut Decoded,
        stored: Option<FileRange>,
    ) -> Result<Detected>;

    /// The bytes in a split, where a chunk should have about `chunk`.
    fn split_size(&self, chunk: u64) -> u64;

    /// A reader of the rows that belong to `split` of `origin`'s file. `bytes` runs from the split's
    /// start to the file's end. Splits that tile the file give each row once, in order.
    ///
    /// It may leave empty the cells that are not among the [`wanted`](Origin::wanted) columns.
    fn reader(
        &self,
        origin: Origin,
        bytes: ByteStream,
        split: Range<u64>,
    ) -> Result<Box<dyn ChunkReader>>;

    /// Finishes the rows of [`ChunkReader::next_undecoded`], while another worker reads on.
    fn decode(&self, rows: Rows) -> Result<Rows> {
        Ok(rows)
    }

    /// Some rows that start within `spot` of a file that can be split, for a sample. `size` is roughly
    /// the text that is enough. Faults in the rows are left for the real reading to report.
    fn sample(
        &self,
        origin: &Origin,
        file: &mut FileRange,
        spot: Range<u64>,
        size: usize,
    ) -> Result<Option<Rows>>;

    /// For a format whose readers skip bytes: the ranges that the reader of `split` needs, for each of its
    /// row groups. It makes no request, and gives `None` if it would have to.
    fn ranges_of_split(
        &self,
        _origin: &Origin,
        _split: Range<u64>,
    ) -> Option<Vec<Vec<Range<u64>>>> {
        None
    }

    /// As [`ranges_of_split`](Self::ranges_of_split), for the row group of the [`sample`](Self::sample) at `spot`.
    fn ranges_of_sample(&self, _origin: &Origin, _spot: u64) -> Option<Vec<Range<u64>>> {
        None
    }

    /// What the footer of `origin`'s file says of the column at `place`, if it has that.
    fn summary(&self, _origin: &Origin, _place: usize) -> Option<ColumnSummary> {
        None
    }

    /// How many lines, or else rows, stand before the offset of `origin`. Only messages need this.
    fn count_before(&self, origin: &Origin) -> io::Result<u64>;
}

/// What a footer says of one column.
pub(super) struct ColumnSummary {
    /// Roughly the bytes of one value.
    pub value_bytes: usize,
    /// Those of each row group.
    pub bounds: Vec<Bounds>,
}

/// Yields the rows of one split as chunks: Hadoop's `RecordReader`.
pub(super) trait ChunkReader: Send {
    /// The next chunk, of about `size` bytes. Only the last may be empty.
    ///
    /// It is `None` if it would be longer than `may_hold` allows for now. A later call goes on from there.
    fn next(&mut self, size: usize, may_hold: &dyn Fn(usize) -> bool) -> Result<Option<Rows>>;

    /// As [`next`](Self::next), but it may leave work for [`InputFormat::decode`]. That must not make the
    /// rows take more positions.
    fn next_undecoded(
        &mut self,
        size: usize,
        may_hold: &dyn Fn(usize) -> bool,
    ) -> Result<Option<Rows>> {
        self.next(size, may_hold)
    }

    /// Whether the last chunk has been given.
    fn is_done(&self) -> bool;
}

/// What [`InputFormat::detect`] found. The fields become those of an `InputFile`.
pub(super) struct Detected {
    pub layout: FileLayout,
    pub is_splittable: bool,
    pub rows_start: u64,
    pub is_transcoded_by_split: bool,
    /// Set if detection has read it already.
    pub metadata: Option<FileMetadata>,
}

/// What all readers of one file share, such as its parsed header. The format chooses the type.
pub(super) type FileMetadata = Box<dyn Any + Send + Sync>;

//! Parquet, Arrow and JSON Lines as an [`OutputFormat`].
//!
//! Their columns are settled after the output is planned: by a plan's lowering, or else by the output's shape.

#[cfg(feature = "arrow")]
mod arrow;
mod json_lines;
mod names;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "parquet")]
mod staged;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::{BLOCK, FileEncoder, OutputFormat};
use crate::files::output::{ColumnType, PartitionBy, Shape};
use crate::format::Format;
use crate::format::codec::Codec;
use crate::format::encode::{OutputColumn, OutputSchema, SortColumn};
use crate::format::text::Dialect;
use crate::format::typed::StoredType;
use crate::memory::SpillDir;
use crate::{Abort, Error, Result};

/// What a worker holds for each column while it encodes a block, besides its values.
const BYTES_FOR_COLUMN: usize = 2 << 10;

/// An output in a format that names its columns and has types.
pub(crate) struct TypedOutput {
    format: Format,
    codec: Option<Codec>,
    dialect: Dialect,
    /// The columns' names, as far as the shape gives them.
    names: Vec<String>,
    shape: Shape,
    /// The columns of the shape that its files leave out.
    partition_by: Option<Arc<PartitionBy>>,
    /// Makes the writer, once the columns are known.
    start: Box<StartWriter>,
    writer: OnceLock<Arc<dyn TypedWriter>>,
}

type StartWriter = dyn Fn(OutputSchema) -> Arc<dyn TypedWriter> + Send + Sync;

/// Encodes the files of an output whose columns are settled.
trait TypedWriter: Send + Sync {
    fn schema(&self) -> &OutputSchema;

    fn start_file(self: Arc<Self>, abort: &Abort) -> Arc<dyn FileEncoder>;

    /// The bytes of rows in each block.
    fn block_size(&self) -> usize {
        BLOCK
    }

    /// The memory that each open file needs.
    fn file_memory(&self) -> usize {
        0
    }

    /// Offers it `room` for what this many open `files` could also keep in `spill_dir`. Returns how much it takes.
    fn offer(&self, _room: usize, _files: usize, _spill_dir: &SpillDir) -> usize {
        0
    }
}

impl TypedOutput {
    /// An output of `shape` at `path`, or an error if `format` cannot be written with `codec`.
    pub(in crate::files::output) fn new(
        format: Format,
        codec: Option<Codec>,
        path: Option<&Path>,
        shape: &Shape,
        partition_by: Option<Arc<PartitionBy>>,
    ) -> Result<Self> {
        let start = match format {
            Format::Jsonl => json_lines::start(codec),
            #[cfg(feature = "parquet")]
            Format::Parquet => parquet::start(codec)?,
            #[cfg(feature = "arrow")]
            Format::Arrow => arrow::start(codec, path)?,
            Format::Orc => {
                return Err(Error::Usage(
                    "bykey reads ORC, but does not write it; name the output .parquet, or give \
                     --output-format parquet, which Hive and Spark read too"
                        .into(),
                ));
            }
            _ => {
                let (feature, _) = (format!("{format:?}").to_lowercase(), path);
                return Err(Error::Usage(format!(
                    "this program was built without the Cargo feature `{feature}`; build it with \
                     that, or give --output-format csv"
                )));
            }
        };
        // Cells stay as they are spelled if their dialect holds any other cell too, or they are all there is.
        let own = shape.like.filter(|(format, own)| format.is_text() && own.variant.is_plain());
        let dialect = own.map(|like| like.1).filter(|own| own.quoted || shape.has_input_rows);
        Ok(Self {
            format,
            codec,
            dialect: dialect.unwrap_or(Dialect::CONTAINER),
            names: names::of(shape)?,
            shape: shape.clone(),
            partition_by,
            start,
            writer: OnceLock::new(),
        })
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// That of its rows if they are text, and of the cells that they carry if they are packed.
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Whether its rows start with a count of changes, which [`settle`](Self::settle) is not told of.
    pub fn is_counted(&self) -> bool {
        self.shape.is_counted
    }

    /// Says what its rows will be like, unless that has been said.
    pub fn settle(&self, columns: Vec<OutputColumn>, is_packed: bool, sorted_by: Vec<SortColumn>) {
        self.writer.get_or_init(|| self.writer_of(columns, is_packed, sorted_by));
    }

    fn writer_of(
        &self,
        mut columns: Vec<OutputColumn>,
        is_packed: bool,
        sorted_by: Vec<SortColumn>,
    ) -> Arc<dyn TypedWriter> {
        if self.is_counted() {
            columns.insert(0, ColumnType::integer().0);
        }
        names::give(&self.names, &mut columns, self.is_counted().into());
        for column in columns.iter_mut().filter(|_| self.format != Format::Jsonl) {
            // A number whose digits nothing has told is a float, as long as that loses none.
            if column.stored == StoredType::JsonNumber {
                (column.stored, column.may_round) = (StoredType::Float { bits: 64 }, false);
                column.advice = "give its type with --schema, as in --schema id:bigint".into();
            }
        }
        let rows = OutputSchema { columns, is_packed, dialect: self.dialect, sorted_by };
        (self.start)(match &self.partition_by {
            Some(partition_by) => partition_by.schema_of_files(rows),
            None => rows,
        })
    }

    fn writer(&self) -> &Arc<dyn TypedWriter> {
        self.writer.get_or_init(|| self.writer_of(self.shape.column_types(), false, Vec::new()))
    }

    /// Its files' columns, which are its shape's from now on if nothing has settled them.
    pub fn schema(&self) -> &OutputSchema {
        self.writer().schema()
    }

    /// The memory that it needs besides [`OutputFormat::memory`], with this many `workers` and open `files`.
    pub fn shared_memory(&self, workers: usize, files: usize) -> usize {
        workers * self.schema().columns.len() * BYTES_FOR_COLUMN
            + files * self.writer().file_memory()
    }

    /// Offers it `room` for what this many open `files` could also keep in `spill_dir`. Returns how much it takes.
    pub fn offer(&self, room: usize, files: usize, spill_dir: &SpillDir) -> usize {
        self.writer().offer(room, files, spill_dir)
    }
}

impl OutputFormat for TypedOutput {
    fn extension(&self) -> &'static str {
        self.codec.filter(|_| self.format == Format::Jsonl).map_or("", Codec::extension)
    }

    fn row_dialect(&self) -> Option<Dialect> {
        Some(self.dialect)
    }

    fn block_size(&self) -> usize {
        self.writer().block_size()
    }

    fn memory(&self) -> usize {
        let columns = if self.format == Format::Jsonl { BLOCK } else { 2 * BLOCK };
        columns + self.codec.map_or(0, Codec::encoder_memory)
    }

    fn start_file(&self, _text: &[u8], abort: &Abort) -> Arc<dyn FileEncoder> {
        Arc::clone(self.writer()).start_file(abort)
    }

    fn typed(&self) -> Option<&TypedOutput> {
        Some(self)
    }
}

/// The error for a `codec` that `format` lacks.
#[cfg(feature = "arrow")]
fn lacks_codec(format: &str, codec: Codec, others: &str) -> Error {
    Error::Usage(format!("{format} has no {codec} compression; give --compress {others}"))
}

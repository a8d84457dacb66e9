//! Parquet, ORC and Arrow as an [`InputFormat`].
//!
//! A file's rows are taken to be spread evenly over its bytes, and a split has the row groups whose first
//! rows fall in it. An [`Origin`] counts rows from the file's start.

mod footer;
mod reader;
mod scan;

use std::io;
use std::ops::Range;

use super::{ChunkReader, ColumnSummary, Detected, InputFormat};
use crate::Result;
use crate::files::Rows;
use crate::files::input::Origin;
use crate::files::input::bytes::peek;
use crate::files::input::decode::{Decoded, buffered};
use crate::files::input::layout::{FileLayout, SchemaDetector};
use crate::files::input::sample::STREAM_SPOT;
use crate::files::input::typed::are_positional;
use crate::format::Format;
use crate::format::columnar::ipc::IpcStream;
use crate::format::columnar::{ColumnInfo, describe, guarded};
use crate::format::typed::StoredType;
use crate::key::same_name;
use crate::storage::{ByteStream, FileRange};
use footer::{Footer, SharedFooter, Slice};
use reader::{Reader, RowGroups, wanted_ranges};

pub(super) struct ColumnarInput(pub Format);

impl InputFormat for ColumnarInput {
    fn description(&self) -> &'static str {
        match self.0 {
            Format::Parquet => "a Parquet file",
            Format::Orc => "an ORC file",
            _ => "an Arrow file or stream",
        }
    }

    fn has_lines(&self) -> bool {
        false
    }

    fn detect(
        &self,
        detector: &SchemaDetector<'_>,
        decoded: &mut Decoded,
        stored: Option<FileRange>,
    ) -> Result<Detected> {
        let (reading, fail) = (detector.reading, |cause| detector.error(cause));
        let detected = |layout, is_splittable, metadata| Detected {
            layout,
            is_splittable,
            rows_start: 0,
            is_transcoded_by_split: false,
            metadata,
        };
        if self.is_stream(&mut decoded.reader).map_err(fail)? {
            let columns = peek(&mut decoded.reader, |bytes| {
                open_stream(bytes, reading.limits.memory).map(|stream| stream.columns().to_vec())
            });
            return Ok(detected(self.layout(detector, &columns.map_err(fail)?)?, false, None));
        }
        let (is_pipe, plain) = (stored.is_none(), stored.filter(|_| decoded.is_plain));
        let is_splittable = plain.is_some();
        let footer = match plain {
            Some(file) => Footer::read(self.0, file, reading),
            None => Footer::spool(self.0, &mut decoded.reader, reading),
        };
        let footer = footer.map_err(fail)?;
        let mut layout = self.layout(detector, footer.file.columns())?;
        let text_size = footer.rows().saturating_mul(layout.row_bytes as u64);
        layout.text_size = text_size.clamp(1, 1 << 56).try_into().ok();
        let shared = SharedFooter::new(footer, is_pipe, reading);
        Ok(detected(layout, is_splittable, Some(Box::new(shared))))
    }

    fn split_size(&self, chunk: u64) -> u64 {
        chunk
    }

    fn reader(
        &self,
        origin: Origin,
        mut bytes: ByteStream,
        split: Range<u64>,
    ) -> Result<Box<dyn ChunkReader>> {
        let file = origin.file();
        let fail = |cause| file.error(cause);
        let groups = if !file.is_splittable && self.is_stream(&mut bytes).map_err(fail)? {
            let stream = open_stream(bytes, origin.input.0.reading.limits.memory).map_err(fail)?;
            RowGroups::Stream { stream, next_row: 0 }
        } else {
            drop(bytes);
            let footer = SharedFooter::of(&origin).map_err(fail)?;
            let size = file.size().filter(|_| file.is_splittable);
            let rows = size.map_or(0..u64::MAX, |size| {
                footer.row_at(split.start, size)..footer.row_at(split.end, size)
            });
            let slices = footer.slices(rows, size.is_some() && !file.is_remote());
            RowGroups::File { footer, slices }
        };
        Ok(Box::new(Reader::new(origin, groups)))
    }

    fn sample(
        &self,
        origin: &Origin,
        _file: &mut FileRange,
        spot: Range<u64>,
        size: usize,
    ) -> Result<Option<Rows>> {
        let (file, size) = (origin.file(), size.max(STREAM_SPOT));
        let footer = SharedFooter::of(origin).map_err(|cause| file.error(cause))?;
        let row = footer.row_at(spot.start, file.layout.text_size.map_or(0, u64::from));
        let Some(Slice { group, rows }) = footer.slice_near(row, !file.is_remote()) else {
            return Ok(None);
        };
        let end = rows.end.min(rows.start + size.div_ceil(file.layout.row_bytes) as u64);
        let slices = [Slice { group, rows: rows.start..end }].into();
        let mut reader = Reader::new(origin.clone(), RowGroups::File { footer, slices });
        Ok(reader.next(size, &|len| len <= 2 * size).unwrap_or(None))
    }

    fn ranges_of_split(&self, origin: &Origin, split: Range<u64>) -> Option<Vec<Vec<Range<u64>>>> {
        let (footer, size) = (SharedFooter::if_kept(origin)?, origin.file().size()?);
        let slices =
            footer.slices(footer.row_at(split.start, size)..footer.row_at(split.end, size), false);
        Some(slices.iter().map(|slice| wanted_ranges(origin, &footer, slice.group)).collect())
    }

    fn ranges_of_sample(&self, origin: &Origin, spot: u64) -> Option<Vec<Range<u64>>> {
        let footer = SharedFooter::if_kept(origin)?;
        let row = footer.row_at(spot, origin.file().layout.text_size.map_or(0, u64::from));
        Some(wanted_ranges(origin, &footer, footer.slice_near(row, false)?.group))
    }

    fn summary(&self, origin: &Origin, place: usize) -> Option<ColumnSummary> {
        let footer = SharedFooter::of(origin).ok()?;
        let file = &footer.file;
        let value_bytes = file.columns().get(place)?.value_bytes;
        let bounds = (0..file.row_groups().len()).map(|group| file.bounds(group, place));
        Some(ColumnSummary { value_bytes, bounds: guarded(|| Ok(bounds.collect())).ok()? })
    }

    fn count_before(&self, _: &Origin) -> io::Result<u64> {
        Ok(0)
    }
}

impl ColumnarInput {
    /// Whether the file that `bytes` start is an Arrow stream, which has no footer.
    fn is_stream(&self, bytes: &mut ByteStream) -> io::Result<bool> {
        let mut first = [0];
        let is_read = self.0 == Format::Arrow && peek(bytes, |mut own| own.read(&mut first))? > 0;
        Ok(is_read && first == [0xff])
    }

    fn layout(&self, detector: &SchemaDetector<'_>, own: &[ColumnInfo]) -> Result<FileLayout> {
        let mut columns =
            Vec::from_iter(own.iter().map(|own| (own.name.clone(), own.stored.clone())));
        let declared = detector.reading.options.hive.schema.iter().flat_map(|own| own.names());
        if are_positional(own.iter().map(|own| own.name.as_bytes())) {
            for (place, name) in declared.enumerate() {
                match columns.get_mut(place) {
                    Some(column) => column.0 = name,
                    None => columns.push((name, StoredType::Null)),
                }
            }
        } else if self.0 == Format::Orc && !detector.schema_use.is_shared && !own.is_empty() {
            // Old files of its table would give that name a column, which would be null in this one.
            let has =
                |name: &str| own.iter().any(|own| same_name(own.name.as_bytes(), name.as_bytes()));
            if let Some(name) = declared.into_iter().find(|name| !has(name)) {
                return Err(detector.error(io::Error::other(format!(
                    "--schema lists the column {name:?}, which this file does not have; correct \
                     --schema, or leave it out"
                ))));
            }
        }
        Ok(FileLayout::typed(self.0, columns, own.iter().map(|own| own.value_bytes).sum()))
    }
}

fn open_stream(bytes: ByteStream, limit: usize) -> io::Result<IpcStream> {
    let stream = guarded(|| IpcStream::open(buffered(bytes), limit));
    stream.map_err(|fault| describe(fault, Format::Arrow, ""))
}

//! RCFiles and SequenceFiles as an [`InputFormat`].

use std::io;
use std::ops::Range;

use super::{ChunkReader, Detected, InputFormat};
use crate::Result;
use crate::files::Rows;
use crate::files::input::Origin;
use crate::files::input::chunk::Lines;
use crate::files::input::decode::{Decoded, buffered};
use crate::files::input::layout::SchemaDetector;
use crate::files::input::origin::count_lines;
use crate::files::input::sample::STREAM_SPOT;
use crate::format::hadoop::{Container, ContainerRows};
use crate::format::text::{Dialect, Scan};
use crate::memory::Buffer;
use crate::storage::{ByteStream, FileRange};

/// A split is this many chunks, to be longer than the usual row group.
const CHUNKS_IN_SPLIT: u64 = 4;

pub(super) struct ContainerInput;

impl InputFormat for ContainerInput {
    fn description(&self) -> &'static str {
        "an RCFile or a SequenceFile"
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
        let encoding = detector.reading.options.encoding;
        if let Some(encoding) = encoding.filter(|encoding| !encoding.is_ascii_compatible()) {
            let name = encoding.name();
            let problem = format!("Hadoop's files cannot be read as {name}; leave out --encoding");
            return Err(detector.error(io::Error::other(problem)));
        }
        // The first row group of any other file is left to the worker that reads it.
        let opens = detector.leads || stored.is_none();
        let (layout, container) = detector.container(&mut decoded.reader, opens)?;
        Ok(Detected {
            layout,
            is_splittable: stored.is_some() && decoded.is_plain,
            rows_start: 0,
            is_transcoded_by_split: true,
            metadata: container.map(|container| Box::new(container) as _),
        })
    }

    fn split_size(&self, chunk: u64) -> u64 {
        CHUNKS_IN_SPLIT * chunk
    }

    fn reader(
        &self,
        mut origin: Origin,
        bytes: ByteStream,
        split: Range<u64>,
    ) -> Result<Box<dyn ChunkReader>> {
        let container = container(&origin).map_err(|cause| origin.file().error(cause))?;
        let wanted = origin.wanted().filter(|_| !origin.file().layout.holds_lines());
        let rows = container.rows(buffered(bytes), split, wanted.as_deref());
        let columns = container.columns().unwrap_or(0);
        origin.is_pruned =
            wanted.is_some_and(|wanted| (0..columns).any(|column| !wanted.contains(&column)));
        Ok(Box::new(ContainerReader { origin, rows, is_done: false }))
    }

    fn sample(
        &self,
        origin: &Origin,
        file: &mut FileRange,
        spot: Range<u64>,
        _size: usize,
    ) -> Result<Option<Rows>> {
        let bytes = Box::new(FileRange { offset: spot.start, ..file.clone() });
        let reader = self.reader(origin.clone(), bytes, spot.start..spot.end.min(file.end));
        Ok(reader.and_then(|mut reader| reader.next(STREAM_SPOT, &|_| true)).unwrap_or(None))
    }

    fn count_before(&self, origin: &Origin) -> io::Result<u64> {
        let bytes = buffered(origin.file().slice(0)?);
        let mut rows = container(origin)?.rows(bytes, 0..origin.offset, Some(&[]));
        let (mut count, mut text) = (0, Vec::new());
        while rows.fill(&mut text, 1 << 20)? {
            count += count_lines(&std::mem::take(&mut text), Dialect::CONTAINER);
        }
        Ok(count + count_lines(&text, Dialect::CONTAINER))
    }
}

/// The header of `origin`'s file, which each process reads once.
fn container(origin: &Origin) -> io::Result<&Container> {
    let (file, reading) = (origin.file(), &origin.input.0.reading);
    file.metadata(|| {
        let mut bytes = buffered(file.decoded(reading, |_| ())?);
        Container::open(&mut bytes, &reading.options.hive, reading.limits)
    })
}

struct ContainerReader {
    /// The place of the next chunk.
    origin: Origin,
    rows: ContainerRows,
    is_done: bool,
}

impl ChunkReader for ContainerReader {
    /// It never waits for memory, since a row group has its own limit.
    fn next(&mut self, size: usize, _: &dyn Fn(usize) -> bool) -> Result<Option<Rows>> {
        let (mut origin, mut text) = (self.origin.clone(), Buffer::reused());
        let file = origin.file();
        self.is_done = !self.rows.fill(&mut text, size).map_err(|cause| file.error(cause))?;
        let text = if file.layout.holds_lines() { unpack_lines(&text) } else { text };
        let mut lines = Lines { text, scan: None };
        origin.transcode(&mut lines)?;
        self.origin.lines += count_lines(&lines.text, file.layout.dialect);
        origin.has_cr = memchr::memchr(b'\r', &lines.text).is_some();
        Ok(Some(origin.aligned(lines)))
    }

    fn is_done(&self) -> bool {
        self.is_done
    }
}

/// The lines that are the cells of a container of one column.
pub(in crate::files::input) fn unpack_lines(rows: &[u8]) -> Buffer {
    let (mut scan, mut lines) = (Scan::default(), Buffer::reused());
    // Rows that we formatted ourselves are well formed.
    let _ = scan.run(rows, Dialect::CONTAINER);
    for cell in scan.rows(rows).flat_map(|row| row.get(0)) {
        lines.extend_from_slice(&cell.text());
        lines.push(b'\n');
    }
    lines
}

//! Delimited text as an [`InputFormat`].
//!
//! Files that can be split are read by `split.rs`, a whole split at a time. The others, such as pipes and
//! compressed files, go through a [`TextReader`].

use std::io;
use std::ops::Range;

use super::text_reader::TextReader;
use super::{ChunkReader, Detected, InputFormat};
use crate::Result;
use crate::files::Rows;
use crate::files::input::Origin;
use crate::files::input::chunk::Lines;
use crate::files::input::decode::{Decoded, buffered};
use crate::files::input::layout::SchemaDetector;
use crate::files::input::origin::count_lines;
use crate::files::input::sample::LONGEST_ROW;
use crate::files::input::split::{line_start, read_span};
use crate::format::text::{Dialect, Scan, Variant};
use crate::memory::Buffer;
use crate::storage::{ByteStream, FileRange};

pub(in crate::files::input) struct TextInput;

impl InputFormat for TextInput {
    fn description(&self) -> &'static str {
        "a text file"
    }

    fn has_lines(&self) -> bool {
        true
    }

    fn detect(
        &self,
        detector: &SchemaDetector<'_>,
        decoded: &mut Decoded,
        stored: Option<FileRange>,
    ) -> Result<Detected> {
        let layout = detector.text(&mut decoded.reader)?;
        // Quotes are followed before transcoding, and a character's later bytes may be digits or from `@` on.
        let Dialect { quoted, separator, variant, .. } = layout.dialect;
        let is_safe =
            (!quoted || matches!(separator, ..b'0' | b':'..b'@')) && !variant.has(Variant::ESCAPED);
        // Only a reader that goes through the file in order knows which rows are its last.
        let is_read_in_order = layout.ends_in_cr || detector.reading.options.footer > Some(0);
        let stored = stored.filter(|_| !is_read_in_order);
        let is_transcoded_by_split = stored.is_some() && decoded.has_plain_lines && is_safe;
        let is_splittable = is_transcoded_by_split || (stored.is_some() && decoded.is_plain);
        let mut rows_start = layout.skipped_bytes;
        if let Some(bytes) = stored.filter(|_| is_transcoded_by_split && layout.skipped_lines > 0) {
            let mut bytes = buffered(bytes);
            let lines = (0..layout.skipped_lines).map(|_| bytes.skip_until(b'\n'));
            rows_start =
                lines.sum::<io::Result<usize>>().map_err(|cause| detector.error(cause))? as u64;
        }
        Ok(Detected { layout, is_splittable, rows_start, is_transcoded_by_split, metadata: None })
    }

    fn split_size(&self, chunk: u64) -> u64 {
        chunk
    }

    fn reader(
        &self,
        origin: Origin,
        bytes: ByteStream,
        split: Range<u64>,
    ) -> Result<Box<dyn ChunkReader>> {
        assert_eq!(split, 0..u64::MAX, "text is read in order only as a whole file");
        Ok(Box::new(TextReader::new(origin, bytes)?))
    }

    fn sample(
        &self,
        origin: &Origin,
        file: &mut FileRange,
        spot: Range<u64>,
        size: usize,
    ) -> Result<Option<Rows>> {
        let fail = |cause| origin.file().error(cause);
        let (start, mut text) =
            (spot.start.max(origin.file().rows_start).max(1), Buffer::default());
        let span =
            whole_lines(file, start..start + (spot.end - spot.start), size as u64).map_err(fail)?;
        read_span(file, span, &mut text).map_err(fail)?;
        let mut scan = Box::<Scan>::default();
        let _ = scan.run(&text, origin.file().layout.dialect);
        text.truncate(scan.whole_len());
        Ok(origin.clone().into_sample(Lines { text, scan: Some(scan) }))
    }

    fn count_before(&self, origin: &Origin) -> io::Result<u64> {
        lines_before(origin, origin.file().layout.dialect)
    }
}

/// How many lines in `dialect` stand before the offset of `origin`.
pub(super) fn lines_before(origin: &Origin, dialect: Dialect) -> io::Result<u64> {
    let (file, mut lines, mut text) = (origin.file(), 0, Vec::new());
    let mut before = FileRange { end: origin.offset, ..file.slice(0)? };
    while before.append(1 << 20, &mut text)? > 0 {
        lines += count_lines(&text, dialect);
        text.clear();
    }
    Ok(lines)
}

/// About `bytes` of whole lines that start within `spot`. Rows may be far longer than the first were.
pub(super) fn whole_lines(
    file: &mut FileRange,
    spot: Range<u64>,
    bytes: u64,
) -> io::Result<Range<u64>> {
    let Some(start) = line_start(file, spot.start, spot.end.min(spot.start + LONGEST_ROW))? else {
        return Ok(0..0);
    };
    let least = (start + bytes).min(file.end);
    Ok(start..line_start(file, least, least + LONGEST_ROW)?.unwrap_or(least))
}

//! JSON Lines as an [`InputFormat`].
//!
//! Keys are looked up among the input's columns, so all its JSON files have those in the same places.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::text::{lines_before, whole_lines};
use super::{ChunkReader, Detected, InputFormat, TextInput};
use crate::Result;
use crate::copy::PADDING;
use crate::files::Rows;
use crate::files::input::bytes::{append, peek};
use crate::files::input::decode::Decoded;
use crate::files::input::layout::{FileLayout, SchemaDetector};
use crate::files::input::origin::count_lines;
use crate::files::input::split::{LineSpan, long_row, read_span};
use crate::files::input::{Origin, ReadOptions};
use crate::format::Format;
use crate::format::codec::Codec;
use crate::format::json::{self, JsonSchema, Projection};
use crate::format::text::Dialect;
use crate::memory::Buffer;
use crate::storage::{ByteStream, FileRange};

/// How much is sampled of a pipe, of an input's first file, and of each other file.
const PIPE_SAMPLE: usize = 1 << 20;
const FIRST_SAMPLE: usize = 128 << 10;
const LATER_SAMPLE: usize = 4 << 10;

/// How much is sampled of the first file's end, where a log has its newest keys.
const TAIL_SAMPLE: u64 = 32 << 10;

/// The most rows times columns in a chunk. A short line may stand for a great many nulls.
const MOST_CELLS: usize = 192 << 10;

pub(in crate::files::input) struct JsonInput;

impl JsonInput {
    /// Whether the text at `path` that starts with `head` may be JSON. [`detect`](Self::detect) decides.
    pub fn may_be(head: &[u8], path: &Path, options: &ReadOptions) -> bool {
        match options.format.or(Format::from_extension(path)) {
            Some(named) => named == Format::Jsonl,
            None => options.delimiter.is_none() && starts_as_json(head),
        }
    }
}

fn starts_as_json(head: &[u8]) -> bool {
    matches!(json::content(head).trim_ascii_start(), [b'{' | b'[', ..])
}

impl InputFormat for JsonInput {
    fn description(&self) -> &'static str {
        "a JSON Lines file"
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
        let (reading, fail) = (detector.reading, |cause| detector.error(cause));
        let size = match (&stored, detector.leads) {
            (None, _) => PIPE_SAMPLE,
            (_, true) => FIRST_SAMPLE,
            (_, false) => LATER_SAMPLE,
        };
        let read = |mut bytes: ByteStream| read_head(&mut bytes, size, reading.limits.row);
        let (head, is_all) = peek(&mut decoded.reader, read).map_err(fail)?;
        if !is_json_lines(&head, detector)? {
            return TextInput.detect(detector, decoded, stored);
        }
        // Only a reader that goes through the file in order knows which lines are its last.
        let footer = reading.options.footer.unwrap_or(0);
        let stored = stored.filter(|_| decoded.is_plain && footer == 0);
        let (mut text, is_splittable) = (head, stored.is_some());
        if !is_all {
            text.truncate(memchr::memrchr(b'\n', &text).map_or(0, |end| end + 1));
        }
        text.truncate(footer_start(&text, if is_all { footer } else { 0 }));
        if let Some(mut file) = stored.filter(|file| detector.leads && file.end > 8 * TAIL_SAMPLE) {
            let (spot, mut tail) = (file.end - TAIL_SAMPLE..file.end, Vec::new());
            let span = whole_lines(&mut file, spot, TAIL_SAMPLE).map_err(fail)?;
            read_span(&mut file, span, &mut tail).map_err(fail)?;
            text.extend(tail);
        }
        let mut schema = JsonSchema::new(detector.needs.names());
        let mut lines = 0;
        for line in text.split(|&byte| byte == b'\n').map(json::content) {
            if reading.json_schema.is_none() && json::is_object(line) {
                schema.add(line, lines, &reading.options.nulls);
            }
            lines += 1;
        }
        let mut layout = FileLayout {
            is_sampled: !is_all && reading.json_schema.is_none(),
            ..FileLayout::typed(Format::Jsonl, Vec::new(), text.len() / (lines as usize - 1).max(1))
        };
        layout.findings.json_schema = Some(Box::new(schema));
        Ok(Detected {
            layout,
            is_splittable,
            rows_start: 0,
            is_transcoded_by_split: false,
            metadata: None,
        })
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
        let source =
            if split.end == u64::MAX { Source::Stream(bytes) } else { Source::Split(split) };
        Ok(Box::new(JsonReader::new(origin, source, Buffer::default())))
    }

    fn decode(&self, mut rows: Rows) -> Result<Rows> {
        let Some(origin) = rows.origin.take_if(|origin| origin.undecoded_lines.is_some()) else {
            return Ok(rows);
        };
        Ok(Rows { span: rows.span, ..decode(Arc::unwrap_or_clone(origin), rows.text)? })
    }

    fn sample(
        &self,
        origin: &Origin,
        file: &mut FileRange,
        spot: Range<u64>,
        size: usize,
    ) -> Result<Option<Rows>> {
        let (fail, mut text) = (|cause| origin.file().error(cause), Buffer::default());
        let span = whole_lines(file, spot.start.max(1)..spot.end + 1, size as u64).map_err(fail)?;
        read_span(file, span, &mut text).map_err(fail)?;
        let mut reader = JsonReader::new(origin.clone(), Source::Ended, text);
        reader.find_lines();
        Ok(reader.next(size, &|_| true).unwrap_or(None))
    }

    fn count_before(&self, origin: &Origin) -> io::Result<u64> {
        lines_before(origin, Dialect::TSV)
    }
}

/// At least `size` bytes and one whole line of `bytes`, and whether that is all of them.
fn read_head(bytes: &mut ByteStream, size: usize, row_limit: usize) -> io::Result<(Vec<u8>, bool)> {
    let mut head = Vec::new();
    loop {
        let wanted = size.max(head.len() / 2);
        let is_all = append(bytes, wanted, &mut head)? < wanted;
        let has_line = json::content(&head).trim_ascii_start().contains(&b'\n');
        if is_all || has_line || head.len() > row_limit {
            return Ok((head, is_all));
        }
    }
}

/// Where the last `count` lines of `text` start that are not blank.
fn footer_start(text: &[u8], count: usize) -> usize {
    let line_before =
        |end: usize, _| memchr::memrchr(b'\n', text[..end].trim_ascii_end()).map_or(0, |at| at + 1);
    (0..count).fold(text.len(), line_before)
}

/// Whether the text that starts with `head` is JSON Lines. It refuses other JSON that was meant as a table.
fn is_json_lines(head: &[u8], detector: &SchemaDetector<'_>) -> Result<bool> {
    let (options, path) = (&detector.reading.options, detector.path);
    let is_named = options.format.or(Format::from_extension(path)) == Some(Format::Jsonl);
    let text = json::content(head).trim_ascii_start();
    let first = &text[..memchr::memchr(b'\n', text).unwrap_or(text.len())];
    // A tab after the object divides it from an empty cell.
    if json::is_object(first) && !first.strip_suffix(b"\r").unwrap_or(first).ends_with(b"\t") {
        return Ok(true);
    }
    let is_json = Codec::strip_extension(path)
        .extension()
        .is_some_and(|own| own.eq_ignore_ascii_case("json"));
    let names_columns = detector.needs.header || !detector.needs.named().is_empty();
    if (is_named || is_json || names_columns) && json::is_document(head) {
        let (what, filter) = match text[0] {
            b'[' => ("one JSON array", "'.[]'"),
            _ => ("JSON whose objects take several lines", "."),
        };
        return Err(detector.error(io::Error::other(format!(
            "it is {what}, and bykey reads JSON Lines, which has one object on each line; convert it \
             with jq -c {filter}, or give --format tsv to read its lines as text"
        ))));
    }
    Ok(is_named || (is_json && text.starts_with(b"{") && !first.contains(&b'\t')))
}

/// The rows of `text`, which are whole lines at `origin`.
fn decode(mut origin: Origin, text: Buffer) -> Result<Rows> {
    let (input, size) = (origin.input.clone(), text.len());
    let (options, scan) = (input.options(), input.1.as_deref());
    let projection = Projection {
        columns: input.json_columns(),
        wanted: scan.map(|scan| &scan.columns[..]),
        needs_every_key: input.needs_every_key(),
        checks_kinds: scan.is_some_and(|scan| scan.is_columnar),
        comment: options.comment.as_ref().map(String::as_bytes),
        nulls: &options.nulls,
    };
    let line_count = origin.undecoded_lines.take().expect("the lines have been counted");
    let (chunk, has_comments) = json::decode(text, line_count, &projection);
    input.0.skips.comments.fetch_or(has_comments, Relaxed);
    origin.column_rows(chunk, size)
}

enum Source {
    /// The lines that start in this range of a plain file.
    Split(Range<u64>),
    Stream(ByteStream),
    Ended,
}

struct JsonReader {
    /// The place of the next chunk.
    origin: Origin,
    source: Source,
    text: Buffer,
    /// The whole lines in `text` that are in no chunk yet, and how many they are.
    lines: Range<usize>,
    line_count: usize,
}

impl ChunkReader for JsonReader {
    fn next(&mut self, size: usize, may_hold: &dyn Fn(usize) -> bool) -> Result<Option<Rows>> {
        let lines = self.next_lines(size, may_hold)?;
        lines.map(|(origin, text)| decode(origin, text)).transpose()
    }

    fn next_undecoded(
        &mut self,
        size: usize,
        may_hold: &dyn Fn(usize) -> bool,
    ) -> Result<Option<Rows>> {
        // Printed rows may take more positions than their lines have bytes.
        if !self.is_columnar() {
            return self.next(size, may_hold);
        }
        let lines = self.next_lines(size, may_hold)?;
        Ok(lines.map(|(origin, text)| Rows {
            text,
            origin: Some(origin.into()),
            ..Rows::default()
        }))
    }

    fn is_done(&self) -> bool {
        matches!(self.source, Source::Ended) && self.lines.is_empty()
    }
}

impl JsonReader {
    fn new(origin: Origin, source: Source, text: Buffer) -> Self {
        Self { origin, source, text, lines: 0..0, line_count: 0 }
    }

    fn is_columnar(&self) -> bool {
        self.origin.input.1.as_ref().is_some_and(|scan| scan.is_columnar)
    }

    /// The next chunk's place and its lines.
    fn next_lines(
        &mut self,
        size: usize,
        may_hold: &dyn Fn(usize) -> bool,
    ) -> Result<Option<(Origin, Buffer)>> {
        while self.lines.is_empty() && !self.is_done() {
            if !self.read(size, may_hold)? {
                return Ok(None);
            }
        }
        let input = &self.origin.input;
        let wanted = input.1.as_ref().filter(|_| self.is_columnar()).map(|scan| scan.columns.len());
        // A row's own place takes as much as two cells.
        let most_rows = MOST_CELLS.div_ceil(wanted.or(input.width()).unwrap_or(0) + 2);
        let (count, lines) = (self.line_count.min(most_rows), self.lines.clone());
        let mut text = Buffer::default();
        if count == self.line_count && lines.start == 0 {
            text.extend_from_slice(&self.text[lines.end..]);
            std::mem::swap(&mut text, &mut self.text);
            text.truncate(lines.end);
            self.lines = 0..0;
        } else {
            let last = memchr::memchr_iter(b'\n', &self.text[lines.clone()]).nth(count - 1);
            self.lines.start += last.expect("the lines have been counted") + 1;
            text.reserve_exact(self.lines.start - lines.start + PADDING);
            text.extend_from_slice(&self.text[lines.start..self.lines.start]);
        }
        let origin = Origin { undecoded_lines: Some(count), ..self.origin.clone() };
        self.line_count -= count;
        self.origin.lines += count as u64;
        Ok(Some((origin, text)))
    }

    /// Reads a split, or `size` more bytes of a stream. Returns whether `may_hold` allowed that.
    fn read(&mut self, size: usize, may_hold: &dyn Fn(usize) -> bool) -> Result<bool> {
        let input = self.origin.input.clone();
        let (file, limit) = (&input.0.files[self.origin.file], input.0.reading.limits.row);
        let (fail, mut is_cut) = (|cause| file.error(cause), false);
        match &mut self.source {
            Source::Split(split) => {
                let mut bytes = file.slice(0).map_err(fail)?;
                let lines =
                    LineSpan::of(&mut bytes, split, split.start == 0, limit).map_err(fail)?;
                let len = (lines.span.end - lines.span.start) as usize;
                if !may_hold(len) {
                    return Ok(false);
                }
                (self.text, self.origin.offset) = (Buffer::reused(), lines.span.start);
                self.text.reserve_exact(len + 1 + PADDING);
                read_span(&mut bytes, lines.span, &mut self.text).map_err(fail)?;
                (self.source, is_cut) = (Source::Ended, lines.is_cut);
            }
            Source::Stream(bytes) => {
                let carried = &self.text[self.lines.end..];
                // A long line is searched and copied after each read, so the reads grow with it.
                let size = size.max(carried.len() / 4);
                if !may_hold(carried.len() + size) {
                    return Ok(false);
                }
                let mut text = Buffer::reused();
                text.reserve_exact(carried.len() + size + 1 + PADDING);
                text.extend_from_slice(carried);
                self.text = text;
                if append(bytes, size, &mut self.text).map_err(fail)? < size {
                    let is_open = self.text.last().is_some_and(|&last| last != b'\n');
                    self.text.extend(is_open.then_some(b'\n'));
                    self.source = Source::Ended;
                }
            }
            Source::Ended => {}
        }
        self.find_lines();
        if let Some(long) =
            long_row(&self.text, Dialect::TSV, limit).or(is_cut.then_some(self.lines.end))
        {
            self.origin.lines += count_lines(&self.text[..long], Dialect::TSV);
            return Err(self.origin.too_long(&[]));
        }
        Ok(true)
    }

    fn find_lines(&mut self) {
        let whole = &self.text[..memchr::memrchr(b'\n', &self.text).map_or(0, |end| end + 1)];
        // Lines that may be the footer wait for the next read, and the last read leaves them.
        self.lines = 0..footer_start(whole, self.origin.input.options().footer.unwrap_or(0));
        self.line_count = count_lines(&whole[self.lines.clone()], Dialect::TSV) as usize;
    }
}

//! Takes the layers off a file's bytes: compression, and then any text encoding.

use std::io::{self, BufReader, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::ReadContext;
use super::bytes::{append, peek};
use super::format::json::JsonInput;
use super::format::{self, InputFormat, TextInput};
use crate::format::codec::Codec;
use crate::format::encoding::{Utf8Reader, unmarked_utf16};
use crate::format::{Format, Refusal, refusal};
use crate::storage::{ByteStream, FileRange};

/// Enough of a file's start to tell what it is.
const MAGIC: usize = 512;

/// A file may have been compressed twice by mistake, as in `.gz.gz`. Each layer takes memory.
const MOST_CODECS: usize = 2;

const READ_AHEAD: usize = 64 << 10;

/// A file, opened.
pub(super) struct Decoded {
    /// Its bytes after decompression and transcoding, from the start, with any UTF-8 byte-order mark.
    pub reader: ByteStream,
    /// Whether those are the file's own bytes, so that it can be read from any offset.
    pub is_plain: bool,
    /// Whether the file's own bytes are in `--encoding`, and that writes an LF as ASCII does.
    pub has_plain_lines: bool,
    pub is_compressed: bool,
    pub format: &'static dyn InputFormat,
}

pub(super) fn buffered(reader: impl Read + Send + 'static) -> Box<dyn io::BufRead + Send> {
    Box::new(BufReader::with_capacity(READ_AHEAD, reader))
}

fn magic(reader: &mut ByteStream) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    peek(reader, |mut reader| append(&mut reader, MAGIC, &mut head)).map(|_| head)
}

/// Whether a `file` ends as one of ORC does: in its magic bytes and the length of its postscript.
fn ends_as_orc(file: &FileRange) -> io::Result<bool> {
    let (mut tail, offset) = (Vec::new(), file.end.saturating_sub(4).max(file.offset));
    FileRange { offset, ..file.clone() }.append(4, &mut tail)?;
    // Text may end in the word too, and then in a line end. No postscript is that short.
    Ok(matches!(tail[..], [b'O', b'R', b'C', len] if len > b'\r' && len < b'0'))
}

/// `stored` is the bytes of `reader`, unless that is a pipe.
pub(super) fn decode(
    (mut reader, stored): (ByteStream, Option<&FileRange>),
    path: &Path,
    reading: &ReadContext,
) -> io::Result<Decoded> {
    let ReadContext { options, limits, .. } = reading;
    let mut head = magic(&mut reader)?;
    let invalid = |problem: String| Err(io::Error::new(io::ErrorKind::InvalidData, problem));
    let (mut path, mut codecs) = (path.to_owned(), 0);
    while let Some(codec) = Codec::detect(&head, &path) {
        if codecs == MOST_CODECS {
            return invalid(
                "it has been compressed three times or more; decompress it first".into(),
            );
        }
        reader = codec.reader(buffered(reader), limits.memory)?;
        head = magic(&mut reader)?;
        if Codec::from_extension(&path).is_some() {
            path.set_extension("");
        }
        codecs += 1;
    }
    let is_compressed = codecs > 0;
    let told = options.format.map(format::of);
    // An ORC file with no index and no compression may go on with the text of its first column.
    let is_called_orc = options.format.or(Format::from_extension(&path)) == Some(Format::Orc);
    let stored = stored.filter(|_| !is_compressed);
    let is_orc =
        head.starts_with(b"ORC") && (is_called_orc || stored.map_or(Ok(false), ends_as_orc)?);
    let orc = is_orc.then(|| format::of(Format::Orc));
    let by_magic = format::by_magic(&head).or(orc.filter(|reader| !reader.has_lines()));
    let by_magic = by_magic.filter(|_| told.is_none_or(|told| !told.has_lines()));
    if let Some(told) = told.filter(|told| !told.has_lines() && !head.is_empty())
        && by_magic.is_none_or(|found| found.description() != told.description())
    {
        return invalid(format!(
            "it does not start as {} does; leave out --format, so that the format is detected",
            told.description()
        ));
    }
    if let Some(format) = by_magic {
        return Ok(Decoded {
            reader,
            is_plain: !is_compressed,
            has_plain_lines: false,
            is_compressed,
            format,
        });
    }
    if let Some(Refusal { kind, advice }) =
        refusal(&head, &path).filter(|_| options.format != Some(Format::Tsv))
    {
        return invalid(format!("it is {kind}, which bykey does not read; {advice}"));
    }
    let encoding = match (Encoding::for_bom(&head), options.encoding) {
        (Some((marked, _)), told) if marked != UTF_8 || told == Some(UTF_8) => Some(marked),
        (Some(_), _) => None,
        (None, told) => told,
    };
    if let Some(encoding) = encoding {
        reader = Box::new(Utf8Reader::new(buffered(reader), encoding));
    } else if let Some(order) = unmarked_utf16(&head) {
        return invalid(format!(
            "it looks like UTF-16 with no byte-order mark; give --encoding {}, or --encoding utf-8 \
             if its zero bytes are data",
            order.name().to_lowercase()
        ));
    }
    if let Some(encoding) = encoding.filter(|encoding| !encoding.is_ascii_compatible()) {
        head = encoding.decode(&head).0.into_owned().into();
    }
    let may_be_json = !reading.is_verbatim && JsonInput::may_be(&head, &path, options);
    Ok(Decoded {
        reader,
        is_plain: !is_compressed && encoding.is_none(),
        has_plain_lines: !is_compressed && encoding.is_some_and(Encoding::is_ascii_compatible),
        is_compressed,
        format: if may_be_json { &JsonInput } else { &TextInput },
    })
}

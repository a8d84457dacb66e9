//! Takes the layers off a file's bytes: compression, then a container or a text encoding.

use std::io::{self, BufReader, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::ReadOptions;
use super::bytes::{Reader, append, peek};
use crate::format::codec::Codec;
use crate::format::hadoop::{Limits, is_container};
use crate::format::refused_kind;

/// Enough of a file's start to tell what it is.
const MAGIC: usize = 512;

const READ_AHEAD: usize = 64 << 10;

/// A file, opened.
pub(super) struct Decoded {
    /// Its bytes after decompression and transcoding, from the start, with any UTF-8 byte-order mark.
    pub reader: Reader,
    /// Whether those are the file's own bytes, so that it can be read from any offset.
    pub is_plain: bool,
    /// Whether the file's own bytes are in `--encoding`, and that spells an LF as ASCII does.
    pub has_plain_lines: bool,
    pub is_compressed: bool,
    pub is_container: bool,
}

pub(super) fn buffered(reader: impl Read + Send + 'static) -> Box<dyn io::BufRead + Send> {
    Box::new(BufReader::with_capacity(READ_AHEAD, reader))
}

fn magic(reader: &mut Reader) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    peek(reader, |mut reader| append(&mut reader, MAGIC, &mut head)).map(|_| head)
}

pub(super) fn decode(
    mut reader: Reader,
    path: &Path,
    options: &ReadOptions,
    limits: Limits,
) -> io::Result<Decoded> {
    let mut head = magic(&mut reader)?;
    let codec = Codec::detect(&head, path);
    if let Some(codec) = codec {
        reader = codec.reader(buffered(reader), limits.memory)?;
        head = magic(&mut reader)?;
    }
    let is_compressed = codec.is_some();
    let invalid = |problem: String| Err(io::Error::new(io::ErrorKind::InvalidData, problem));
    let wants_container = options.format.map(|format| format.container().is_some());
    if is_container(&head) && wants_container != Some(false) {
        return Ok(Decoded {
            reader,
            is_plain: !is_compressed,
            has_plain_lines: false,
            is_compressed,
            is_container: true,
        });
    }
    if wants_container == Some(true) && !head.is_empty() {
        return invalid(
            "it does not start as an RCFile or a SequenceFile does; leave out --format".into(),
        );
    }
    if let Some(kind) = refused_kind(&head).filter(|_| options.format.is_none()) {
        return invalid(format!(
            "it is {kind}, which bykey does not read; export it as CSV or TSV"
        ));
    }
    let encoding = Encoding::for_bom(&head).map(|(marked, _)| marked).or(options.encoding);
    let encoding = encoding.filter(|&encoding| encoding != UTF_8);
    if encoding.is_some() {
        reader = Box::new(
            DecodeReaderBytesBuilder::new().encoding(encoding).bom_override(true).build(reader),
        );
    }
    Ok(Decoded {
        reader,
        is_plain: !is_compressed && encoding.is_none(),
        has_plain_lines: !is_compressed && encoding.is_some_and(Encoding::is_ascii_compatible),
        is_compressed,
        is_container: false,
    })
}

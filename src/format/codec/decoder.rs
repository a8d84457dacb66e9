//! Decompression state that is kept apart from its input, so that one serves many small streams.

use std::fmt::Display;
use std::io::{self, BufRead, Read};

use super::blocks::Blocks;
use super::members::Members;
use super::{Codec, Counted};

/// Why a stream cannot be read.
#[derive(Debug)]
pub(crate) enum Fault {
    /// It ends too early.
    Cut,
    /// Its bytes break the format, as described.
    Corrupt(String),
    /// It may be sound, but cannot be read as asked. The text gives the cause and the way out.
    Refused(String),
    /// It needs more memory than was granted.
    Memory,
    /// The reader under it failed.
    Io(io::Error),
}

impl Fault {
    pub(crate) fn corrupt(cause: impl Display) -> Self {
        Self::Corrupt(cause.to_string())
    }

    /// The error for a fault in `what` that was noticed at `offset`.
    pub(crate) fn at(self, what: impl Display, offset: u64) -> io::Error {
        let message = match self {
            Self::Io(error) => return error,
            Self::Cut => format!(
                "the {what} is cut short (truncated) at byte {offset}; copy or write the file again"
            ),
            Self::Corrupt(cause) => format!(
                "the {what} is corrupt at byte {offset}: {cause}; copy or write the file again"
            ),
            Self::Refused(cause) => format!("the {what} cannot be read at byte {offset}: {cause}"),
            Self::Memory => format!(
                "the {what} needs more memory at byte {offset} than a reader may take; \
                 unless the file is corrupt, raise --memory or lower --workers"
            ),
        };
        io::Error::new(io::ErrorKind::InvalidData, message)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::Cut } else { Self::Io(error) }
    }
}

/// Decodes any codec but LZ4 frames, whose library must own its input.
pub(crate) struct Decoder {
    codec: Codec,
    framing: Framing,
}

enum Framing {
    Members(Members),
    Blocks(Blocks),
}

impl Decoder {
    pub(crate) fn new(codec: Codec, memory: usize) -> io::Result<Self> {
        let framing = match codec {
            Codec::Snappy | Codec::HadoopLz4 => Framing::Blocks(Blocks::new(codec, memory)),
            _ => Framing::Members(Members::new(codec, memory)?),
        };
        Ok(Self { codec, framing })
    }

    /// Gets ready for another stream, once one was read to its end. Not for xz.
    pub(crate) fn restart(&mut self) {
        if let Framing::Members(members) = &mut self.framing {
            members.restart();
        }
    }

    /// Fills a part of `out`, which is not empty. Returns 0 only at a proper end of `input`.
    pub(crate) fn read(
        &mut self,
        input: &mut impl BufRead,
        out: &mut [u8],
    ) -> Result<usize, Fault> {
        match &mut self.framing {
            Framing::Members(members) => members.read(input, out),
            Framing::Blocks(blocks) => blocks.read(input, out),
        }
    }
}

/// A compressed file as a reader.
pub(super) struct Stream<R> {
    pub(super) decoder: Decoder,
    pub(super) input: Counted<R>,
}

impl<R: BufRead> Read for Stream<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if out.is_empty() {
            return Ok(0);
        }
        let codec = self.decoder.codec;
        let result = self.decoder.read(&mut self.input, out);
        result.map_err(|fault| fault.at(format_args!("{codec} stream"), self.input.offset()))
    }
}

//! Decompression state that is kept apart from its input, so that one serves many small streams.

use std::io::{self, BufRead, Read};

use super::Codec;
use super::blocks::Blocks;
use super::members::MemberDecoder;
use crate::format::counted::Counted;
use crate::format::fault::Fault;

/// Decodes any codec but LZ4 frames, whose library must own its input.
pub(crate) struct Decoder {
    codec: Codec,
    framing: Framing,
}

enum Framing {
    MemberDecoder(MemberDecoder),
    Blocks(Blocks),
}

impl Decoder {
    pub(crate) fn new(codec: Codec, memory: usize) -> io::Result<Self> {
        let framing = match codec {
            Codec::Snappy | Codec::HadoopLz4 => Framing::Blocks(Blocks::new(codec, memory)),
            _ => Framing::MemberDecoder(MemberDecoder::new(codec, memory)?),
        };
        Ok(Self { codec, framing })
    }

    /// Gets ready for another stream, once one was read to its end. Not for xz.
    pub(crate) fn restart(&mut self) {
        if let Framing::MemberDecoder(members) = &mut self.framing {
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
            Framing::MemberDecoder(members) => members.read(input, out),
            Framing::Blocks(blocks) => blocks.read(input, out),
        }
    }
}

/// A compressed file as a reader.
pub(super) struct DecodedStream<R> {
    pub(super) decoder: Decoder,
    pub(super) input: Counted<R>,
}

impl<R: BufRead> Read for DecodedStream<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if out.is_empty() {
            return Ok(0);
        }
        let codec = self.decoder.codec;
        let result = self.decoder.read(&mut self.input, out);
        result.map_err(|fault| fault.at(format_args!("{codec} stream"), self.input.offset()))
    }
}

//! gzip, zlib, Zstandard, bzip2 and xz: streams of members that each mark their own end.

use std::io::{self, BufRead};

use liblzma::stream as xz;
use zstd::stream::raw::{self as zstd_raw, Operation};

use super::Codec;
use crate::format::fault::Fault;

/// What liblzma needs beside its dictionary, rounded up.
const XZ_OVERHEAD: u64 = 1 << 20;
const GZIP_WINDOW_BITS: u8 = 15;

pub(super) struct MemberDecoder {
    library: Library,
    place: MemberPosition,
}

#[derive(Clone, Copy, PartialEq)]
enum MemberPosition {
    InMember,
    AfterMember,
    /// In the zeros that tape and block devices add, which must run to the end.
    InPadding,
}

enum Library {
    Gzip(flate2::Decompress),
    Zlib(flate2::Decompress),
    Zstd(zstd_raw::Decoder<'static>),
    Bzip2(bzip2::Decompress),
    Xz(xz::Stream),
}

struct DecodeStep {
    read: usize,
    written: usize,
    ended: bool,
}

impl MemberDecoder {
    pub(super) fn new(codec: Codec, memory: usize) -> io::Result<Self> {
        let library = match codec {
            Codec::Gzip => Library::Gzip(flate2::Decompress::new_gzip(GZIP_WINDOW_BITS)),
            Codec::Deflate => Library::Zlib(flate2::Decompress::new(true)),
            Codec::Bzip2 => Library::Bzip2(bzip2::Decompress::new(false)),
            Codec::Zstd => {
                let mut decoder = zstd_raw::Decoder::new()?;
                let window_log = memory.clamp(1 << 10, 1 << 31).ilog2();
                decoder.set_parameter(zstd_raw::DParameter::WindowLogMax(window_log))?;
                Library::Zstd(decoder)
            }
            Codec::Xz => {
                let limit = (memory as u64).saturating_add(XZ_OVERHEAD);
                Library::Xz(xz::Stream::new_stream_decoder(limit, xz::CONCATENATED)?)
            }
            Codec::Lz4 | Codec::Snappy | Codec::HadoopLz4 => unreachable!("{codec} has blocks"),
        };
        Ok(Self { library, place: MemberPosition::InMember })
    }

    pub(super) fn restart(&mut self) {
        if std::mem::replace(&mut self.place, MemberPosition::InMember) != MemberPosition::InMember
        {
            self.library.restart();
        }
    }

    pub(super) fn read(
        &mut self,
        input: &mut impl BufRead,
        out: &mut [u8],
    ) -> Result<usize, Fault> {
        loop {
            let stored = input.fill_buf()?;
            if self.place != MemberPosition::InMember {
                if stored.is_empty() {
                    return Ok(0);
                }
                let zeros = stored.iter().take_while(|&&byte| byte == 0).count();
                if zeros > 0 && matches!(self.library, Library::Gzip(_)) {
                    input.consume(zeros);
                    self.place = MemberPosition::InPadding;
                    continue;
                }
                if self.place == MemberPosition::InPadding {
                    return Err(Fault::corrupt("there are zeros between its members"));
                }
                self.restart();
            }
            let exhausted = stored.is_empty();
            let step = self.library.step(stored, out)?;
            input.consume(step.read);
            if step.ended {
                self.place = MemberPosition::AfterMember;
            }
            if step.written > 0 {
                return Ok(step.written);
            }
            if !step.ended && step.read == 0 {
                return Err(if exhausted { Fault::Cut } else { Fault::corrupt("bad data") });
            }
        }
    }
}

impl Library {
    fn restart(&mut self) {
        match self {
            // `reset` would forget the gzip wrapper.
            Self::Gzip(state) => *state = flate2::Decompress::new_gzip(GZIP_WINDOW_BITS),
            Self::Zlib(state) => state.reset(true),
            Self::Bzip2(state) => *state = bzip2::Decompress::new(false),
            // These go from member to member by themselves.
            Self::Zstd(_) | Self::Xz(_) => {}
        }
    }

    /// Decodes what it can. An empty `stored` means that the input has ended.
    fn step(&mut self, stored: &[u8], out: &mut [u8]) -> Result<DecodeStep, Fault> {
        macro_rules! measured {
            ($state:ident, $ended:expr) => {{
                let before = ($state.total_in(), $state.total_out());
                let ended = $ended;
                let read = ($state.total_in() - before.0) as usize;
                DecodeStep { read, written: ($state.total_out() - before.1) as usize, ended }
            }};
        }
        Ok(match self {
            Self::Gzip(state) | Self::Zlib(state) => measured!(state, {
                let status = state.decompress(stored, out, flate2::FlushDecompress::None);
                status.map_err(Fault::corrupt)? == flate2::Status::StreamEnd
            }),
            Self::Bzip2(state) => measured!(state, {
                state.decompress(stored, out).map_err(Fault::corrupt)? == bzip2::Status::StreamEnd
            }),
            Self::Xz(state) => measured!(state, {
                let action = if stored.is_empty() { xz::Action::Finish } else { xz::Action::Run };
                match state.process(stored, out, action) {
                    Err(xz::Error::MemLimit | xz::Error::Mem) => return Err(Fault::Memory),
                    status => status.map_err(Fault::corrupt)? == xz::Status::StreamEnd,
                }
            }),
            Self::Zstd(state) => {
                let status = state.run_on_buffers(stored, out).map_err(|error| {
                    // The crate passes on only the text of an error code.
                    let cause = error.to_string();
                    if cause.contains("memory") { Fault::Memory } else { Fault::Corrupt(cause) }
                })?;
                let ended = status.remaining == 0;
                DecodeStep { read: status.bytes_read, written: status.bytes_written, ended }
            }
        })
    }
}

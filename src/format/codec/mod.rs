//! Compression: naming, reading and writing each codec.

mod blocks;
mod decoder;
mod encode;
mod lz4_frames;
mod members;

use std::fmt;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use super::counted::Counted;
use decoder::DecodedStream;
pub(crate) use decoder::Decoder;
use lz4_frames::Lz4Frames;

/// A compression format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// gzip (.gz)
    Gzip,
    /// Zstandard (.zst)
    Zstd,
    /// bzip2 (.bz2)
    Bzip2,
    /// xz (.xz)
    Xz,
    /// LZ4 frames, as the lz4 program writes them (.lz4)
    Lz4,
    /// Hadoop's blocks of Snappy (.snappy)
    Snappy,
    /// Hadoop's blocks of LZ4 (.lz4)
    HadoopLz4,
    /// zlib, Hadoop's default codec (.deflate)
    Deflate,
}

impl Codec {
    /// Every codec.
    pub const ALL: [Self; 8] = [
        Self::Gzip,
        Self::Zstd,
        Self::Bzip2,
        Self::Xz,
        Self::Lz4,
        Self::Snappy,
        Self::HadoopLz4,
        Self::Deflate,
    ];

    /// The codec that `path`'s last extension stands for. `.lz4` is the frame format.
    pub fn from_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "gz" | "gzip" | "bgz" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            "bz2" => Some(Self::Bzip2),
            "xz" => Some(Self::Xz),
            "lz4" => Some(Self::Lz4),
            "snappy" => Some(Self::Snappy),
            "deflate" => Some(Self::Deflate),
            _ => None,
        }
    }

    /// `path` without the extensions of its codecs.
    pub(crate) fn strip_extension(path: &Path) -> PathBuf {
        if Self::from_extension(path).is_some() {
            Self::strip_extension(&path.with_extension(""))
        } else {
            path.into()
        }
    }

    /// The usual extension, with its dot.
    pub fn extension(self) -> &'static str {
        let [gzip, zstd, bzip2, xz, lz4, snappy, deflate] =
            crate::storage::layout::CODEC_EXTENSIONS;
        match self {
            Self::Gzip => gzip,
            Self::Zstd => zstd,
            Self::Bzip2 => bzip2,
            Self::Xz => xz,
            Self::Lz4 | Self::HadoopLz4 => lz4,
            Self::Snappy => snappy,
            Self::Deflate => deflate,
        }
    }

    /// Decompresses every member or frame of `input`.
    ///
    /// Reading fails with [`io::ErrorKind::InvalidData`] where the stream is cut or corrupt, or
    /// has a window, dictionary or chunk of more than `memory` bytes.
    pub(crate) fn reader(
        self,
        input: Box<dyn BufRead + Send>,
        memory: usize,
    ) -> io::Result<Box<dyn Read + Send>> {
        let input = Counted::new(input, 0);
        Ok(match self {
            Self::Lz4 => Box::new(Lz4Frames::new(input)),
            _ => Box::new(DecodedStream { decoder: Decoder::new(self, memory)?, input }),
        })
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
            Self::Lz4 => "lz4",
            Self::Snappy => "snappy",
            Self::HadoopLz4 => "hadoop-lz4",
            Self::Deflate => "deflate",
        })
    }
}

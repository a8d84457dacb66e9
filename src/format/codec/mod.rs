//! Compression: recognising, reading and writing each codec.

mod blocks;
mod counted;
mod decoder;
mod encode;
mod lz4_frames;
mod members;

use std::fmt;
use std::io::{self, BufRead, Read};
use std::path::Path;

use clap::ValueEnum;

use super::hadoop::is_container;
use super::refused_kind;
pub(crate) use counted::Counted;
use decoder::Stream;
pub(crate) use decoder::{Decoder, Fault};
use lz4_frames::Lz4Frames;

/// A compression format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Codec {
    /// gzip (.gz)
    #[value(alias = "gz")]
    Gzip,
    /// Zstandard (.zst)
    #[value(alias = "zst")]
    Zstd,
    /// bzip2 (.bz2)
    #[value(alias = "bz2")]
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
    /// The codec of the file at `path`, given its first bytes (16 or more, unless it is shorter).
    ///
    /// Magic bytes decide. Hadoop's codecs have none and go by the extension.
    pub fn detect(head: &[u8], path: &Path) -> Option<Self> {
        let named = Self::from_extension(path);
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Some(Self::Xz),
            [0x04, 0x22, 0x4d, 0x18, ..] | [0x02, 0x21, 0x4c, 0x18, ..] => Some(Self::Lz4),
            // Zstandard and LZ4 share their skippable frames; pzstd starts with one.
            [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Some(if named == Some(Self::Lz4) { Self::Lz4 } else { Self::Zstd })
            }
            [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..]
                if named == Some(Self::Bzip2)
                    || rest.starts_with(b"1AY&SY")
                    || rest.starts_with(b"\x17rE8P\x90") =>
            {
                Some(Self::Bzip2)
            }
            _ if is_container(head) || refused_kind(head).is_some() => None,
            _ => match named? {
                Self::Lz4 => Some(Self::HadoopLz4),
                codec @ (Self::Snappy | Self::Deflate) => Some(codec),
                _ => None,
            },
        }
    }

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

    /// The usual extension, with its dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
            Self::Bzip2 => ".bz2",
            Self::Xz => ".xz",
            Self::Lz4 | Self::HadoopLz4 => ".lz4",
            Self::Snappy => ".snappy",
            Self::Deflate => ".deflate",
        }
    }

    /// Decompresses every member or frame of `input`.
    ///
    /// Reading fails with [`io::ErrorKind::InvalidData`] where the stream is cut or corrupt, or
    /// has a window, dictionary or chunk of more than `memory` bytes.
    pub fn reader(
        self,
        input: Box<dyn BufRead + Send>,
        memory: usize,
    ) -> io::Result<Box<dyn Read + Send>> {
        let input = Counted::new(input, 0);
        Ok(match self {
            Self::Lz4 => Box::new(Lz4Frames::new(input)),
            _ => Box::new(Stream { decoder: Decoder::new(self, memory)?, input }),
        })
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

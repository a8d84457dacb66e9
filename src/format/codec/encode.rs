//! Compression, at levels that favour speed and little memory.

use std::io::{self, Write};

use libdeflater::{CompressionLvl, Compressor};
use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};

use super::{Codec, blocks};

const DEFLATE_LEVEL: i32 = 1;
const ZSTD_LEVEL: i32 = 1;
const BZIP2_LEVEL: u32 = 4;
const XZ_PRESET: u32 = 0;

impl Codec {
    /// Appends `plain` as one self-contained piece. Pieces put end to end are a valid file.
    ///
    /// The bytes depend on `plain` alone.
    pub fn compress(self, plain: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        macro_rules! through {
            ($encoder:expr) => {{
                let mut encoder = $encoder;
                encoder.write_all(plain)?;
                encoder.finish()?;
            }};
        }
        match self {
            Self::Gzip | Self::Deflate => deflate(self == Self::Gzip, plain, out)?,
            Self::Bzip2 => {
                through!(bzip2::write::BzEncoder::new(out, bzip2::Compression::new(BZIP2_LEVEL)));
            }
            Self::Xz => through!(liblzma::write::XzEncoder::new(out, XZ_PRESET)),
            Self::Lz4 => {
                let frame = FrameInfo::new().block_size(BlockSize::Max256KB).content_checksum(true);
                through!(FrameEncoder::with_frame_info(frame, out));
            }
            Self::Zstd => {
                let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
                compressor.include_checksum(true)?;
                out.reserve(zstd::compress_bound(plain.len()));
                let start = out.len() as u64;
                let mut tail = io::Cursor::new(out);
                tail.set_position(start);
                compressor.compress_to_buffer(plain, &mut tail)?;
            }
            Self::Snappy | Self::HadoopLz4 => blocks::compress(self, plain, out)?,
        }
        Ok(())
    }

    /// The most bytes that one call of [`Self::compress`] takes beside its input and output.
    pub(crate) fn encoder_memory(self) -> usize {
        match self {
            Self::Snappy | Self::HadoopLz4 => 64 << 10,
            Self::Gzip | Self::Deflate => 512 << 10,
            Self::Zstd | Self::Lz4 => 1 << 20,
            Self::Bzip2 | Self::Xz => 4 << 20,
        }
    }
}

/// libdeflate takes whole pieces only, and is twice as fast on them as a streaming encoder.
fn deflate(is_gzip: bool, plain: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let (mut compressor, start) =
        (Compressor::new(CompressionLvl::new(DEFLATE_LEVEL).expect("it is a level")), out.len());
    // The bound for gzip is the greater.
    out.resize(start + compressor.gzip_compress_bound(plain.len()), 0);
    let compress = if is_gzip { Compressor::gzip_compress } else { Compressor::zlib_compress };
    let len = compress(&mut compressor, plain, &mut out[start..]).map_err(io::Error::other)?;
    out.truncate(start + len);
    Ok(())
}

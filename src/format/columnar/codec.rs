//! Decompresses Parquet's pages and ORC's blocks, into buffers whose size has been checked.

use std::cell::RefCell;
use std::io::Read;

use super::errors::require;
use super::{Fault, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(all(feature = "parquet", feature = "orc")), expect(dead_code))]
pub(super) enum BlockCodec {
    None,
    Snappy,
    Gzip,
    Deflate,
    Zstd,
    Lz4,
    /// Hadoop's framing of LZ4. Some writers put a bare block or an LZ4 frame under the same name.
    HadoopLz4,
    #[cfg(feature = "parquet")]
    Brotli,
    #[cfg(feature = "orc")]
    Lzo,
}

thread_local! {
    static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
    static DEFLATE: RefCell<libdeflater::Decompressor> = RefCell::default();
}

impl BlockCodec {
    /// Decompresses `stored` into the start of `out`, and returns how many bytes that gave.
    pub fn decompress(self, stored: &[u8], out: &mut [u8]) -> Result<usize> {
        let lz4 = lz4_flex::block::decompress_into;
        match self {
            Self::None => read_all(stored, out),
            Self::Snappy => {
                snap::raw::Decoder::new().decompress(stored, out).map_err(Fault::corrupt)
            }
            Self::Gzip => match DEFLATE.with_borrow_mut(|own| own.gzip_decompress(stored, out)) {
                Ok(len) if len == out.len() => Ok(len),
                // It may have several members.
                _ => read_all(flate2::bufread::MultiGzDecoder::new(stored), out),
            },
            Self::Deflate => DEFLATE
                .with_borrow_mut(|own| own.deflate_decompress(stored, out))
                .map_err(Fault::corrupt),
            Self::Zstd => ZSTD
                .with_borrow_mut(|own| own.decompress_to_buffer(stored, out))
                .map_err(Fault::corrupt),
            Self::Lz4 => lz4(stored, out).map_err(Fault::corrupt),
            Self::HadoopLz4 => match hadoop_lz4(stored, out) {
                Some(len) => Ok(len),
                None => lz4(stored, out)
                    .or_else(|_| read_all(lz4_flex::frame::FrameDecoder::new(stored), out)),
            },
            #[cfg(feature = "parquet")]
            Self::Brotli => read_all(brotli::Decompressor::new(stored, 4 << 10), out),
            #[cfg(feature = "orc")]
            Self::Lzo => {
                let plain = lzokay_native::decompress_all(stored, Some(out.len()));
                read_all(&plain.map_err(Fault::corrupt)?[..], out)
            }
        }
    }
}

fn read_all(mut plain: impl Read, out: &mut [u8]) -> Result<usize> {
    let mut len = 0;
    while len < out.len() {
        match plain.read(&mut out[len..]).map_err(Fault::corrupt)? {
            0 => return Ok(len),
            read => len += read,
        }
    }
    let is_all = plain.read(&mut [0]).map_err(Fault::corrupt)? == 0;
    require(is_all, "a block holds more than its size says").map(|()| len)
}

/// Each block has its plain size, and then chunks that each start with their stored size.
fn hadoop_lz4(mut stored: &[u8], out: &mut [u8]) -> Option<usize> {
    fn take_size(bytes: &mut &[u8]) -> Option<usize> {
        Some(u32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?) as usize)
    }
    let mut len = 0;
    while !stored.is_empty() {
        let end = len + take_size(&mut stored)?;
        while len < end {
            let size = take_size(&mut stored)?;
            let chunk = stored.split_off(..size)?;
            len += lz4_flex::block::decompress_into(chunk, out.get_mut(len..end)?).ok()?;
        }
    }
    Some(len)
}

/// Takes an integer of seven bits to a byte off the front of `bytes`.
#[inline]
pub(super) fn take_varint(bytes: &mut &[u8]) -> Result<u64> {
    let mut value = 0;
    for (at, &byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * at);
        if byte < 0x80 {
            *bytes = &bytes[at + 1..];
            return Ok(value);
        }
    }
    Err(ends_early())
}

/// The signed integer whose sign is the lowest bit of `zigzag`.
#[inline(always)]
pub(super) fn unzigzag(zigzag: u64) -> i64 {
    (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
}

#[inline]
pub(super) fn take<'a>(bytes: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    bytes.split_off(..len).ok_or_else(ends_early)
}

#[cold]
pub(super) fn ends_early() -> Fault {
    Fault::corrupt("its encoded values end too early")
}

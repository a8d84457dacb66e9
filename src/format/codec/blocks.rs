//! Hadoop's framing of raw Snappy and LZ4.
//!
//! ```text
//! stream = block*     block = i32 plain size, chunk*     chunk = i32 stored size, bytes
//! ```

use std::io::{self, BufRead, Read};
use std::ops::Range;

use lz4_flex::block::DecompressError;

use super::Codec;
use crate::format::fault::Fault;
use crate::format::wire::{push_fixed_size, read_fixed_size};

/// Plain bytes in a block that we write. Compressed, it must fit Hadoop's 256 KiB buffer.
const BLOCK: usize = 128 << 10;
/// Neither codec makes more than this of one stored byte.
const MOST_GROWTH: usize = 255;

pub(super) struct Blocks {
    codec: Codec,
    memory: usize,
    /// Plain bytes of the current block that are still in later chunks.
    left: usize,
    stored: Vec<u8>,
    /// Holds a chunk that the caller had no room for.
    plain: Vec<u8>,
    unread: Range<usize>,
}

impl Blocks {
    pub(super) fn new(codec: Codec, memory: usize) -> Self {
        Self { codec, memory, left: 0, stored: Vec::new(), plain: Vec::new(), unread: 0..0 }
    }

    pub(super) fn read(
        &mut self,
        input: &mut impl BufRead,
        out: &mut [u8],
    ) -> Result<usize, Fault> {
        while self.unread.is_empty() {
            if self.left == 0 {
                if input.fill_buf()?.is_empty() {
                    return Ok(0);
                }
                self.left = read_fixed_size(input)?;
                continue;
            }
            let room = self.read_chunk(input)?;
            if room <= out.len() {
                return self.expand(&mut out[..room]);
            }
            let mut plain = std::mem::take(&mut self.plain);
            if plain.len() < room {
                // Unlike `resize`, this touches no page that the chunk does not fill.
                plain = vec![0; room];
            }
            self.unread = 0..self.expand(&mut plain[..room])?;
            self.plain = plain;
        }
        let count = (&self.plain[self.unread.clone()]).read(out)?;
        self.unread.start += count;
        Ok(count)
    }

    /// Reads the next chunk and returns the most plain bytes that it may hold.
    fn read_chunk(&mut self, input: &mut impl BufRead) -> Result<usize, Fault> {
        let size = read_fixed_size(input)?;
        if size > snap::raw::max_compress_len(self.left) {
            return Err(Fault::corrupt("a chunk is longer than its block"));
        }
        if size > self.memory {
            return Err(Fault::Memory);
        }
        self.stored.clear();
        if input.take(size as u64).read_to_end(&mut self.stored)? < size {
            return Err(Fault::Cut);
        }
        let most = self.left.min(size.saturating_mul(MOST_GROWTH));
        if self.codec == Codec::HadoopLz4 {
            return Ok(most.min(self.memory));
        }
        match snap::raw::decompress_len(&self.stored).map_err(Fault::corrupt)? {
            plain if plain > most => Err(Fault::corrupt("a chunk is longer than its block")),
            plain if plain > self.memory => Err(Fault::Memory),
            plain => Ok(plain),
        }
    }

    fn expand(&mut self, out: &mut [u8]) -> Result<usize, Fault> {
        let count = if self.codec == Codec::HadoopLz4 {
            match lz4_flex::block::decompress_into(&self.stored, out) {
                Err(DecompressError::OutputTooSmall { .. }) if out.len() == self.memory => {
                    return Err(Fault::Memory);
                }
                count => count.map_err(Fault::corrupt)?,
            }
        } else {
            snap::raw::Decoder::new().decompress(&self.stored, out).map_err(Fault::corrupt)?
        };
        if count == 0 {
            return Err(Fault::corrupt("a chunk is empty"));
        }
        self.left -= count;
        Ok(count)
    }
}

/// Appends `plain` as blocks of one chunk each.
///
/// An empty input gets no block: Hadoop takes a block of size 0 for the end of the file, and
/// would drop the pieces that follow it.
pub(super) fn compress(codec: Codec, plain: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let mut snappy = snap::raw::Encoder::new();
    for block in plain.chunks(BLOCK) {
        push_fixed_size(block.len(), out);
        let start = out.len() + 4;
        let size = if codec == Codec::HadoopLz4 {
            out.resize(start + lz4_flex::block::get_maximum_output_size(block.len()), 0);
            lz4_flex::block::compress_into(block, &mut out[start..]).map_err(io::Error::other)?
        } else {
            out.resize(start + snap::raw::max_compress_len(block.len()), 0);
            snappy.compress(block, &mut out[start..])?
        };
        out[start - 4..start].copy_from_slice(&(size as u32).to_be_bytes());
        out.truncate(start + size);
    }
    Ok(())
}

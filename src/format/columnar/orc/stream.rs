//! One of ORC's streams, which is read and decompressed a block at a time.

use std::collections::VecDeque;
use std::ops::Range;

use crate::format::columnar::codec::{BlockCodec, ends_early};
use crate::format::columnar::errors::require;
use crate::format::columnar::{Result, Source};

/// Readable bytes after a stream's own, so that values can be loaded as whole words.
pub(super) const SLACK: usize = 16;

const BLOCK_HEADER: usize = 3;

/// How much of a stream that is not compressed is read at once.
const PLAIN_BLOCK: u64 = 64 << 10;

/// A file's codec, and the most plain bytes in one of its blocks.
#[derive(Clone, Copy)]
pub(super) struct Compression(pub BlockCodec, pub usize);

#[derive(Clone)]
pub(super) struct Stream {
    source: Source,
    compression: Compression,
    /// Its bytes in the file that have not been read.
    stored: Range<u64>,
    /// Plain bytes, of which those in `unread` come next.
    buffer: Vec<u8>,
    unread: Range<usize>,
    /// The offset and plain length of each block that ends in the buffer.
    blocks: VecDeque<(u64, usize)>,
    /// How many bytes of the next block were read before a [release](Self::release).
    seen: usize,
}

impl Stream {
    pub fn new(source: &Source, compression: Compression, stored: Range<u64>) -> Self {
        let (source, (buffer, unread, blocks)) = (source.clone(), Default::default());
        Self { source, compression, stored, buffer, unread, blocks, seen: 0 }
    }

    /// Its next bytes, `len` or more unless it ends first, and then [`SLACK`].
    #[inline]
    pub fn peek(&mut self, len: usize) -> Result<&[u8]> {
        while self.unread.len() < len && !self.stored.is_empty() {
            self.read_block()?;
        }
        Ok(self.buffer.get(self.unread.start..self.unread.end + SLACK).unwrap_or(&[0; SLACK]))
    }

    pub fn is_at_end(&mut self) -> Result<bool> {
        Ok(self.peek(1)?.len() == SLACK)
    }

    /// Moves past `len` bytes that it has shown.
    #[inline]
    pub fn consume(&mut self, len: usize) -> Result<()> {
        self.unread.start += len;
        if self.unread.start <= self.unread.end { Ok(()) } else { Err(ends_early()) }
    }

    /// Appends its next `len` bytes.
    pub fn append(&mut self, mut len: usize, out: &mut Vec<u8>) -> Result<()> {
        while len > 0 {
            let bytes = self.peek(1)?;
            let count = len.min(bytes.len() - SLACK).max(1);
            out.extend_from_slice(&bytes[..count]);
            self.consume(count)?;
            len -= count;
        }
        Ok(())
    }

    pub fn read_to_end(mut self) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        while let len @ 1.. = self.peek(1)?.len() - SLACK {
            self.source.allow((all.len() + len) as u64)?;
            self.append(len, &mut all)?;
        }
        Ok(all)
    }

    #[cold]
    fn read_block(&mut self) -> Result<()> {
        let (Compression(mut codec, mut most), Range { start, end }) =
            (self.compression, self.stored.clone());
        let mut block = start..end.min(start + PLAIN_BLOCK);
        if codec != BlockCodec::None {
            let header = self.source.read(start..start + BLOCK_HEADER as u64)?;
            let header = u64::from(u32::from_le_bytes([header[0], header[1], header[2], 0]));
            block = start + BLOCK_HEADER as u64..start + BLOCK_HEADER as u64 + header / 2;
            require(block.end <= end, "a block is longer than its stream")?;
            codec = if header & 1 == 1 { BlockCodec::None } else { codec };
        }
        let stored = self.source.read(block.clone())?;
        most = if codec == BlockCodec::None { stored.len() } else { most };
        self.forget_blocks();
        let (kept, size) = (self.unread.len(), self.unread.len() + most + SLACK);
        if self.buffer.len() < size {
            // Unlike `resize`, this touches no page that the block does not fill.
            let old = std::mem::replace(&mut self.buffer, vec![0; size + most / 32]);
            self.buffer[..kept].copy_from_slice(&old[self.unread.clone()]);
        } else {
            self.buffer.copy_within(self.unread.clone(), 0);
        }
        let len = codec.decompress(&stored, &mut self.buffer[kept..kept + most])?;
        self.blocks.push_back((start, len));
        (self.unread, self.stored.start) = (std::mem::take(&mut self.seen)..kept + len, block.end);
        Ok(())
    }

    /// Forgets the blocks that have been read whole, and returns the plain bytes of the others.
    fn forget_blocks(&mut self) -> usize {
        let mut held: usize = self.blocks.iter().map(|block| block.1).sum();
        while let Some((_, len)) = self.blocks.pop_front_if(|own| held - own.1 >= self.unread.len())
        {
            held -= len;
        }
        held
    }

    pub fn memory(&self) -> usize {
        self.buffer.len()
    }

    /// Frees its buffer. The block that it stands in will be read again.
    pub fn release(&mut self) {
        let held = self.forget_blocks();
        if let Some(&(offset, _)) = self.blocks.front() {
            (self.stored.start, self.seen) = (offset, held - self.unread.len());
        }
        (self.buffer, self.unread, self.blocks) = Default::default();
    }
}

//! Room for one row group, block or record, which grows only as real bytes arrive.

use std::io::{BufRead, Read};
use std::ops::Range;

use crate::format::codec::Decoder;
use crate::format::fault::Fault;

/// How far past the contents a fixed-size copy may read.
pub(super) const SLACK: usize = 32;
const LEAST_GROWTH: usize = 64 << 10;
const MOST_GROWTH: usize = 1 << 20;

pub(super) struct PaddedBuffer {
    /// At least `len + SLACK` bytes. It never shrinks, so each byte is zeroed only once.
    bytes: Vec<u8>,
    len: usize,
    limit: usize,
}

impl PaddedBuffer {
    pub fn new(limit: usize) -> Self {
        Self { bytes: vec![0; SLACK], len: 0, limit }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// The contents, and then at least [`SLACK`] bytes of no meaning.
    #[inline]
    pub fn padded(&self) -> &[u8] {
        &self.bytes
    }

    /// Appends `bytes`, whatever the limit.
    pub fn push(&mut self, bytes: &[u8]) {
        self.room(bytes.len())[..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
    }

    /// Fails unless `size` more bytes are within the limit.
    #[inline]
    pub fn admit(&self, size: usize) -> Result<(), Fault> {
        if self.len.saturating_add(size) > self.limit { Err(Fault::Memory) } else { Ok(()) }
    }

    /// Appends the next `stored` bytes of `input`, through `decoder` if there is one, and returns
    /// where they are.
    #[inline]
    pub fn load(
        &mut self,
        input: &mut impl BufRead,
        stored: usize,
        decoder: Option<&mut Decoder>,
    ) -> Result<Range<usize>, Fault> {
        let start = self.len;
        match decoder {
            Some(decoder) if stored > 0 => self.decompress(input, stored, decoder)?,
            _ => self.copy(input, stored)?,
        }
        Ok(start..self.len)
    }

    #[inline]
    fn copy(&mut self, input: &mut impl Read, size: usize) -> Result<(), Fault> {
        self.admit(size)?;
        let end = self.len + size;
        while self.len < end {
            let step = (end - self.len).min(MOST_GROWTH);
            input.read_exact(&mut self.room(step)[..step])?;
            self.len += step;
        }
        Ok(())
    }

    fn decompress(
        &mut self,
        input: &mut impl BufRead,
        stored: usize,
        decoder: &mut Decoder,
    ) -> Result<(), Fault> {
        let mut input = input.take(stored as u64);
        decoder.restart();
        loop {
            let room = self.room(self.len.clamp(LEAST_GROWTH, MOST_GROWTH));
            match decoder.read(&mut input, room) {
                Ok(0) if input.limit() > 0 => return Err(Fault::Cut),
                Ok(0) => return Ok(()),
                Ok(count) => self.len += count,
                Err(Fault::Cut) if input.limit() == 0 => {
                    return Err(Fault::corrupt("a compressed piece has no end"));
                }
                Err(fault) => return Err(fault),
            }
            self.admit(0)?;
        }
    }

    /// At least `size` bytes after the contents.
    #[inline]
    fn room(&mut self, size: usize) -> &mut [u8] {
        if self.bytes.len() < self.len + size + SLACK {
            self.bytes.resize(self.len + size + SLACK, 0);
        }
        let end = self.bytes.len() - SLACK;
        &mut self.bytes[self.len..end]
    }
}

//! Records and blocks to the texts of keys and values.

use std::io::{self, BufRead};
use std::ops::Range;

use super::Writable;
use crate::format::codec::{Codec, Decoder};
use crate::format::fault::Fault;
use crate::format::hadoop::body::Body;
use crate::format::hadoop::buffer::PaddedBuffer;
use crate::format::wire::{fixed_size, read_fixed_size, read_size, take_size};

pub struct Pairs {
    pub key: Writable,
    pub value: Writable,
    buffer: PaddedBuffer,
    decoder: Option<Decoder>,
    in_blocks: bool,
    /// The records of the current block that are still to read.
    records_left: usize,
    keys: Items,
    values: Items,
    scratch: (Vec<u8>, Vec<u8>),
}

/// The unread keys or values of a block, as places in the buffer.
#[derive(Default)]
struct Items {
    sizes: Range<usize>,
    bytes: Range<usize>,
}

impl Items {
    #[inline(always)]
    fn next<'a>(&mut self, buffer: &'a [u8]) -> Option<&'a [u8]> {
        let mut sizes = &buffer[self.sizes.clone()];
        let item = buffer[self.bytes.clone()].get(..take_size(&mut sizes)?)?;
        self.sizes.start = self.sizes.end - sizes.len();
        self.bytes.start += item.len();
        Some(item)
    }

    fn is_empty(&self) -> bool {
        self.sizes.is_empty() && self.bytes.is_empty()
    }
}

impl Pairs {
    pub fn new(
        (key, value): (Writable, Writable),
        in_blocks: bool,
        codec: Option<Codec>,
        memory: usize,
    ) -> io::Result<Self> {
        Ok(Self {
            key,
            value,
            buffer: PaddedBuffer::new(memory),
            decoder: codec.map(|codec| Decoder::new(codec, memory)).transpose()?,
            in_blocks,
            records_left: 0,
            keys: Items::default(),
            values: Items::default(),
            scratch: Default::default(),
        })
    }

    /// The next key and value, or `None` at the end of the span.
    #[inline(always)]
    pub fn next(&mut self, body: &mut Body<impl BufRead>) -> Result<Option<[&[u8]; 2]>, Fault> {
        let (key, value) = if self.in_blocks {
            while self.records_left == 0 {
                if !self.next_block(body)? {
                    return Ok(None);
                }
            }
            self.records_left -= 1;
            let bytes = self.buffer.padded();
            self.keys.next(bytes).zip(self.values.next(bytes)).ok_or_else(lies)?
        } else {
            let Some(start) = body.next_unit()? else { return Ok(None) };
            let (size, key_size) = (fixed_size(start)?, read_fixed_size(&mut body.input)?);
            let value_size = size.checked_sub(key_size).ok_or_else(lies)?;
            self.buffer.truncate(0);
            let key = self.buffer.load(&mut body.input, key_size, None)?;
            let value = self.buffer.load(&mut body.input, value_size, self.decoder.as_mut())?;
            let bytes = self.buffer.padded();
            (&bytes[key], &bytes[value])
        };
        let key = self.key.text(key, &mut self.scratch.0).ok_or_else(lies)?;
        let value = self.value.text(value, &mut self.scratch.1).ok_or_else(lies)?;
        Ok(Some([key, value]))
    }

    fn next_block(&mut self, body: &mut Body<impl BufRead>) -> Result<bool, Fault> {
        if !(self.keys.is_empty() && self.values.is_empty()) {
            return Err(lies());
        }
        if !body.next_block()? {
            return if body.ended_at_mark() { Err(Fault::Cut) } else { Ok(false) };
        }
        self.records_left = read_size(&mut body.input)?;
        self.buffer.truncate(0);
        let mut load = || {
            let stored = read_size(&mut body.input)?;
            self.buffer.load(&mut body.input, stored, self.decoder.as_mut())
        };
        self.keys = Items { sizes: load()?, bytes: load()? };
        self.values = Items { sizes: load()?, bytes: load()? };
        Ok(true)
    }
}

#[cold]
fn lies() -> Fault {
    Fault::corrupt("the lengths of its keys and values do not add up")
}

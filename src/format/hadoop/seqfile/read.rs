//! Records and blocks to lines.

use std::io::{self, BufRead};
use std::ops::Range;

use wide::u8x16;

use super::Writable;
use crate::format::codec::{Codec, Decoder};
use crate::format::fault::Fault;
use crate::format::hadoop::Limits;
use crate::format::hadoop::body::Body;
use crate::format::hadoop::buffer::Buffer;
use crate::format::hadoop::lines::{EMPTY_ROW, push_text_cell, row_too_long};
use crate::format::text::Dialect;
use crate::format::wire::{fixed_size, read_fixed_size, read_size, take_size};

pub struct Reader {
    buffer: Buffer,
    decoder: Option<Decoder>,
    in_blocks: bool,
    /// The records of the current block that are still to read.
    records_left: usize,
    keys: Items,
    values: Items,
    printer: Printer,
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

impl Reader {
    pub fn new(
        (key, value): (Writable, Writable),
        in_blocks: bool,
        codec: Option<Codec>,
        limits: Limits,
    ) -> io::Result<Self> {
        Ok(Self {
            buffer: Buffer::new(limits.memory),
            decoder: codec.map(|codec| Decoder::new(codec, limits.memory)).transpose()?,
            in_blocks,
            records_left: 0,
            keys: Items::default(),
            values: Items::default(),
            printer: Printer { key, value, row_limit: limits.row, scratch: Default::default() },
        })
    }

    /// Appends at most one row. Returns false at the end of the span.
    #[inline]
    pub fn advance(
        &mut self,
        body: &mut Body<impl BufRead>,
        lines: &mut Vec<u8>,
    ) -> Result<bool, Fault> {
        if !self.in_blocks {
            return self.next_record(body, lines);
        }
        if self.records_left == 0 {
            return self.next_block(body);
        }
        let bytes = self.buffer.padded();
        let (key, value) = self.keys.next(bytes).zip(self.values.next(bytes)).ok_or_else(lies)?;
        self.records_left -= 1;
        self.printer.print(key, value, lines).map(|()| true)
    }

    #[inline]
    fn next_record(
        &mut self,
        body: &mut Body<impl BufRead>,
        lines: &mut Vec<u8>,
    ) -> Result<bool, Fault> {
        let Some(start) = body.next_unit()? else { return Ok(false) };
        let (size, key_size) = (fixed_size(start)?, read_fixed_size(&mut body.input)?);
        let value_size = size.checked_sub(key_size).ok_or_else(lies)?;
        self.buffer.truncate(0);
        let key = self.buffer.load(&mut body.input, key_size, None)?;
        let value = self.buffer.load(&mut body.input, value_size, self.decoder.as_mut())?;
        let bytes = self.buffer.padded();
        self.printer.print(&bytes[key], &bytes[value], lines).map(|()| true)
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

/// Turns a pair into a line.
struct Printer {
    key: Writable,
    value: Writable,
    row_limit: usize,
    scratch: (Vec<u8>, Vec<u8>),
}

impl Printer {
    #[inline(always)]
    fn print(&mut self, key: &[u8], value: &[u8], lines: &mut Vec<u8>) -> Result<(), Fault> {
        let key = self.key.text(key, &mut self.scratch.0).ok_or_else(lies)?;
        let value = self.value.text(value, &mut self.scratch.1).ok_or_else(lies)?;
        let start = lines.len();
        if self.key == Writable::Bytes && key.is_empty() {
            // A Hive table, whose cells may also be divided by tabs.
            let hive = Dialect::HIVE.separator;
            let separator = if memchr::memchr(hive, value).is_some() { hive } else { b'\t' };
            push_cells(value, separator, lines);
        } else {
            push_cells(key, b'\t', lines);
            if self.key != Writable::Null && self.value != Writable::Null {
                lines.push(b'\t');
            }
            push_cells(value, b'\t', lines);
        }
        match lines.len() - start {
            0 => lines.extend(EMPTY_ROW),
            size if size > self.row_limit => {
                lines.truncate(start);
                return Err(row_too_long(self.row_limit));
            }
            _ => {}
        }
        lines.push(b'\n');
        Ok(())
    }
}

/// Appends the cells that `separator` divides `text` into.
#[inline(always)]
fn push_cells(text: &[u8], separator: u8, line: &mut Vec<u8>) {
    const LANES: usize = 16;
    // Padding makes whole vectors of it: rows are short, and a bytewise tail would cost the most.
    let start = line.len();
    line.extend_from_slice(text);
    line.extend([b' '; LANES - 1]);
    let mut special = u8x16::ZERO;
    for chunk in line[start..].as_chunks_mut::<LANES>().0 {
        let bytes = u8x16::from(*chunk);
        let is = |byte| bytes.simd_eq(u8x16::splat(byte));
        special |= is(b'"') | is(b'\n') | is(b'\r') | (is(b'\t') & !is(separator));
        *chunk = (bytes ^ (is(separator) & u8x16::splat(separator ^ b'\t'))).into();
    }
    if special.to_bitmask() == 0 {
        return line.truncate(start + text.len());
    }
    line.truncate(start);
    for cell in text.split(|&byte| byte == separator) {
        push_text_cell(cell, line);
        line.push(b'\t');
    }
    line.pop();
}

//! ORC's run-length encodings of integers, bytes and bits.

use super::stream::{SLACK, Stream};
use crate::format::columnar::Result;
use crate::format::columnar::codec::{take, take_varint, unzigzag};
use crate::format::columnar::errors::require;

/// No run takes more bytes than this.
const LONGEST_RUN: usize = 5 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Bits,
    Bytes,
    /// Integers, in version 1 or 2 of their encoding, and whether they have a sign.
    Version1(bool),
    Version2(bool),
}

#[derive(Clone)]
pub(super) struct Runs {
    pub stream: Stream,
    encoding: Encoding,
    /// Values that have been decoded and not yet read.
    ahead: Vec<i64>,
}

impl Runs {
    pub fn new(stream: Stream, encoding: Encoding) -> Self {
        Self { stream, encoding, ahead: Vec::new() }
    }

    /// The next `count` values, or all that are left.
    pub fn peek(&mut self, count: usize) -> Result<&[i64]> {
        self.ahead.reserve((count + 1024).saturating_sub(self.ahead.len()));
        while self.ahead.len() < count && !self.stream.is_at_end()? {
            let padded = self.stream.peek(LONGEST_RUN)?;
            let (mut bytes, out) = (padded, &mut self.ahead);
            match self.encoding {
                Encoding::Bits => byte_run(&mut bytes, |byte| {
                    out.extend((0..8).rev().map(|bit| i64::from(byte >> bit & 1)))
                })?,
                Encoding::Bytes => byte_run(&mut bytes, |byte| out.push((byte as i8).into()))?,
                Encoding::Version1(is_signed) => version_1(&mut bytes, is_signed, out)?,
                Encoding::Version2(is_signed) => version_2(&mut bytes, is_signed, out)?,
            }
            let used = padded.len() - bytes.len();
            self.stream.consume(used)?;
        }
        Ok(&self.ahead[..count.min(self.ahead.len())])
    }

    pub fn read(&mut self, count: usize) -> Result<Vec<i64>> {
        require(self.peek(count)?.len() == count, "a column has fewer values than its stripe")?;
        let later = self.ahead.split_off(count);
        Ok(std::mem::replace(&mut self.ahead, later))
    }
}

fn byte_run(bytes: &mut &[u8], mut push: impl FnMut(u8)) -> Result<()> {
    match take(bytes, 1)?[0] as i8 {
        len @ 0.. => std::iter::repeat_n(take(bytes, 1)?[0], len as usize + 3).for_each(push),
        len => take(bytes, len.unsigned_abs().into())?.iter().for_each(|&byte| push(byte)),
    }
    Ok(())
}

#[inline(always)]
fn signed(raw: u64, is_signed: bool) -> i64 {
    if is_signed { unzigzag(raw) } else { raw as i64 }
}

fn steps(first: i64, step: i64, len: usize, out: &mut Vec<i64>) {
    out.extend((0..len as i64).map(|at| first.wrapping_add(step.wrapping_mul(at))));
}

fn version_1(bytes: &mut &[u8], is_signed: bool, out: &mut Vec<i64>) -> Result<()> {
    match take(bytes, 1)?[0] as i8 {
        len @ 0.. => {
            let step = take(bytes, 1)?[0] as i8;
            steps(signed(take_varint(bytes)?, is_signed), step.into(), len as usize + 3, out);
        }
        len => {
            for _ in len..0 {
                out.push(signed(take_varint(bytes)?, is_signed));
            }
        }
    }
    Ok(())
}

/// The widths in bits that the codes from 24 on stand for. A lower code stands for one more than itself.
const WIDE_WIDTHS: [usize; 8] = [26, 28, 30, 32, 40, 48, 56, 64];

fn width_of(code: u8) -> usize {
    usize::from(code & 31).checked_sub(24).map_or(usize::from(code & 31) + 1, |at| WIDE_WIDTHS[at])
}

fn take_big_endian(bytes: &mut &[u8], len: usize) -> Result<u64> {
    Ok(take(bytes, len)?.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

/// Takes `len` values of `width` bits, which stand highest bit first.
#[inline(always)]
fn unpack<'a>(
    bytes: &mut &'a [u8],
    len: usize,
    width: usize,
) -> Result<impl Iterator<Item = u64> + use<'a>> {
    let size = (len * width).div_ceil(8);
    let padded = take(&mut &**bytes, size + SLACK)?;
    *bytes = &bytes[size..];
    Ok((0..len).map(move |at| {
        let word = padded[at * width / 8..].first_chunk().expect("it is padded");
        u64::from_be_bytes(*word) << (at * width % 8) >> (64 - width)
    }))
}

fn version_2(bytes: &mut &[u8], is_signed: bool, out: &mut Vec<i64>) -> Result<()> {
    const SHORT_REPEAT: u8 = 0;
    const DIRECT: u8 = 1;
    const PATCHED_BASE: u8 = 2;
    let header = take(bytes, 1)?[0];
    if header >> 6 == SHORT_REPEAT {
        let value = signed(take_big_endian(bytes, usize::from(header >> 3) + 1)?, is_signed);
        out.resize(out.len() + usize::from(header & 7) + 3, value);
        return Ok(());
    }
    let len = (usize::from(header & 1) << 8 | usize::from(take(bytes, 1)?[0])) + 1;
    let width = width_of(header >> 1);
    match header >> 6 {
        DIRECT if is_signed => out.extend(unpack(bytes, len, width)?.map(unzigzag)),
        DIRECT => out.extend(unpack(bytes, len, width)?.map(|raw| raw as i64)),
        PATCHED_BASE => patched(bytes, len, width, out)?,
        _ => {
            let first = signed(take_varint(bytes)?, is_signed);
            let step = unzigzag(take_varint(bytes)?);
            let has_one_step = header >> 1 & 31 == 0;
            steps(first, step, if has_one_step { len } else { len.min(2) }, out);
            if !has_one_step {
                let (mut last, sign) = (first.wrapping_add(step), if step < 0 { -1 } else { 1 });
                out.extend(unpack(bytes, len.saturating_sub(2), width)?.map(|step| {
                    last = last.wrapping_add((step as i64).wrapping_mul(sign));
                    last
                }));
            }
        }
    }
    Ok(())
}

/// A base, each value's low bits above it, and the high bits of a few.
fn patched(bytes: &mut &[u8], len: usize, width: usize, out: &mut Vec<i64>) -> Result<()> {
    let [third, fourth] = (take_big_endian(bytes, 2)? as u16).to_be_bytes();
    let (base_len, patch_width) = (usize::from(third >> 5) + 1, width_of(third));
    let (base, sign) = (take_big_endian(bytes, base_len)?, 1 << (8 * base_len - 1));
    let base = if base & sign == 0 { base as i64 } else { -((base ^ sign) as i64) };
    let start = out.len();
    out.extend(unpack(bytes, len, width)?.map(|low| base.wrapping_add(low as i64)));
    let needed = patch_width + usize::from(fourth >> 5) + 1;
    require(needed <= 64, "a run's patches are too wide")?;
    let entry_width = (0..32).map(width_of).find(|&own| own >= needed).unwrap_or(64);
    let mut at = start;
    for entry in unpack(bytes, usize::from(fourth & 31), entry_width)? {
        at += (entry >> patch_width) as usize;
        require(at < out.len(), "a patch lies outside its run")?;
        let high = (entry & ((1 << patch_width) - 1)).unbounded_shl(width as u32);
        out[at] = out[at].wrapping_add(high as i64);
    }
    Ok(())
}

//! Parquet's hybrid of run lengths and packed bits, which holds levels and dictionary indices.

use std::ops::Range;

use crate::format::columnar::codec::{ends_early, take, take_varint};
use crate::format::columnar::errors::require;
use crate::format::columnar::{Fault, Result};

/// Which of the next `count` values are wanted: all, or those at `only`, less `base`.
#[derive(Clone, Copy)]
pub(super) struct Selection<'a> {
    pub count: usize,
    pub only: Option<&'a [u32]>,
    pub base: usize,
}

impl Selection<'_> {
    pub fn all(count: usize) -> Self {
        Self { count, only: None, base: 0 }
    }

    pub fn none(count: usize) -> Self {
        Self { count, only: Some(&[]), base: 0 }
    }

    /// How many values are wanted.
    pub fn len(&self) -> usize {
        self.only.map_or(self.count, <[u32]>::len)
    }

    /// Takes the first `count` values off it.
    #[inline]
    pub fn split_off(&mut self, count: usize) -> Self {
        let first = Self { count, ..*self };
        (self.count, self.base) = (self.count - count, self.base + count);
        let Some(only) = self.only else { return first };
        // At most `count` of them are in the first part.
        let near = &only[..count.min(only.len())];
        let (before, after) = only.split_at(near.partition_point(|&at| (at as usize) < self.base));
        self.only = Some(after);
        Self { only: Some(before), ..first }
    }

    /// Appends the `value` at each wanted place.
    #[inline(always)]
    pub fn extend(&self, out: &mut Vec<i64>, mut value: impl FnMut(usize) -> i64) {
        match self.only {
            None => out.extend((0..self.count).map(value)),
            Some(only) => out.extend(only.iter().map(|&at| value(at as usize - self.base))),
        }
    }
}

/// A place in encoded values. The page that holds them is padded.
#[derive(Clone)]
pub(super) struct Hybrid {
    /// The page's bytes that hold later runs.
    unread: Range<usize>,
    width: usize,
    /// The values left in the current run.
    left: usize,
    run: Run,
}

#[derive(Clone, Copy)]
enum Run {
    Repeated(usize),
    /// The page's bit at which the next value starts.
    Packed(usize),
}

impl Hybrid {
    pub fn new(bytes: Range<usize>, width: usize) -> Result<Self> {
        require(width <= 32, "its dictionary indices are too wide")?;
        Ok(Self { unread: bytes, width, left: 0, run: Run::Repeated(0) })
    }

    #[inline]
    fn start_run(&mut self, page: &[u8]) -> Result<()> {
        while self.left == 0 {
            let mut bytes = &page[self.unread.clone()];
            let header = take_varint(&mut bytes)?;
            let len = (header >> 1).min(u32::MAX.into()) as usize;
            if header & 1 == 1 && self.width > 0 {
                // Some writers leave out the unused end of the last run.
                let size = (len * self.width).min(bytes.len());
                self.run = Run::Packed(8 * (self.unread.end - bytes.len()));
                self.left = if size < bytes.len() { 8 * len } else { 8 * size / self.width };
                bytes = &bytes[size..];
            } else {
                let value = take(&mut bytes, self.width.div_ceil(8))?.iter().rev();
                self.run = Run::Repeated(value.fold(0, |all, &byte| all << 8 | usize::from(byte)));
                self.left = if header & 1 == 1 { 8 * len } else { len };
            }
            self.unread.start = self.unread.end - bytes.len();
        }
        Ok(())
    }

    /// Moves past the next `count` values if they are one run of `value`, and says whether they are.
    pub fn skip_run_of(&mut self, page: &[u8], value: usize, count: usize) -> Result<bool> {
        self.start_run(page)?;
        let is_run = matches!(self.run, Run::Repeated(own) if own == value) && self.left >= count;
        self.left -= if is_run { count } else { 0 };
        Ok(is_run)
    }

    /// Appends the entries of `table` that the `wanted` values stand for.
    pub fn look_up(
        &mut self,
        page: &[u8],
        mut wanted: Selection<'_>,
        table: &[i64],
        out: &mut Vec<i64>,
    ) -> Result<()> {
        let (width, mut is_in_table) = (self.width, true);
        while wanted.count > 0 {
            self.start_run(page)?;
            let mut part = wanted.split_off(wanted.count.min(self.left));
            self.left -= part.count;
            let mut bit = match &mut self.run {
                Run::Repeated(index) => {
                    let entry = *table.get(*index).ok_or_else(out_of_range)?;
                    out.resize(out.len() + part.len(), entry);
                    continue;
                }
                Run::Packed(bit) => std::mem::replace(bit, *bit + part.count * width),
            };
            let mut singly = |part: Selection<'_>, bit: usize, out: &mut Vec<i64>| {
                part.extend(out, |at| {
                    let entry = table.get(unpack(page, bit + at * width, width) as usize);
                    is_in_table &= entry.is_some();
                    entry.copied().unwrap_or(0)
                });
                bit + part.count * width
            };
            if part.only.is_none() {
                let unaligned = (0..8).take_while(|at| (bit + at * width) % 8 != 0).count();
                bit = singly(part.split_off(unaligned.min(part.count)), bit, out);
                let groups = part.split_off(part.count / 8 * 8).count / 8;
                look_up_groups(width, &page[bit / 8..], groups, table, out)?;
                bit += 8 * groups * width;
            }
            singly(part, bit, out);
        }
        if is_in_table { Ok(()) } else { Err(out_of_range()) }
    }
}

#[cold]
fn out_of_range() -> Fault {
    Fault::corrupt("a level or a dictionary index is out of range")
}

/// The value of `width` bits, at most 56, that starts at `bit`.
#[inline(always)]
fn unpack(padded: &[u8], bit: usize, width: usize) -> u64 {
    let word = u64::from_le_bytes(*padded[bit / 8..].first_chunk().expect("it is padded"));
    word >> (bit % 8) & ((1 << width) - 1)
}

/// Appends the entries for `groups` of eight values, with a loop that is built for their `width`.
fn look_up_groups(
    width: usize,
    padded: &[u8],
    groups: usize,
    table: &[i64],
    out: &mut Vec<i64>,
) -> Result<()> {
    fn of_width<const WIDTH: usize>(
        padded: &[u8],
        table: &[i64],
        out: &mut [[i64; 8]],
    ) -> Result<()> {
        for (group, entries) in out.iter_mut().enumerate() {
            let bytes =
                padded.get(group * WIDTH..group * WIDTH + WIDTH + 8).ok_or_else(ends_early)?;
            for (at, entry) in entries.iter_mut().enumerate() {
                let index = unpack(bytes, at * WIDTH, WIDTH) as usize;
                *entry = *table.get(index).ok_or_else(out_of_range)?;
            }
        }
        Ok(())
    }
    let start = out.len();
    out.resize(start + 8 * groups, 0);
    let out = out[start..].as_chunks_mut().0;
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                $($width => of_width::<$width>(padded, table, out),)*
                _ => of_width::<32>(padded, table, out),
            }
        };
    }
    by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
}

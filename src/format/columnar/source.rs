//! Reads ranges of a file, whose sizes come from the file and are checked first.

use std::ops::Range;

use super::errors::require;
use super::{Fault, Result};
use crate::storage::FileRange;

/// The end of a file is read in one piece of this size, which holds most footers.
const TAIL: u64 = 64 << 10;

/// No buffer is larger, so that a place in one fits 32 bits.
const LARGEST_BUFFER: usize = 1 << 30;

/// An open file, and what may be spent on reading it.
#[derive(Clone)]
pub(crate) struct Source {
    /// Its bytes, of which the first is at `file.offset`.
    pub file: FileRange,
    /// The most bytes of one page, dictionary, footer or record batch.
    pub limit: usize,
    /// Whether only a few rows will be read. Otherwise a remote store should fetch whole row groups ahead.
    pub is_sample: bool,
}

/// Returns a `size` that a file claims, if it is within `limit`.
pub(super) fn allow(size: u64, limit: usize) -> Result<usize> {
    (size <= limit.min(LARGEST_BUFFER) as u64).then_some(size as usize).ok_or(Fault::Memory)
}

impl Source {
    pub(super) fn len(&self) -> u64 {
        self.file.end - self.file.offset
    }

    /// The `len` bytes at `start`, if the file has them.
    pub(super) fn range(&self, start: u64, len: u64) -> Result<Range<u64>> {
        let end = start.saturating_add(len);
        require(end <= self.len(), "a part of it lies past its end").map(|()| start..end)
    }

    /// Returns a `size` that the file claims, if that much may be allocated.
    pub(super) fn allow(&self, size: u64) -> Result<usize> {
        allow(size, self.limit)
    }

    /// The bytes of `range`, as a stream.
    pub(super) fn slice(&self, range: Range<u64>) -> Result<FileRange> {
        let range = self.range(range.start, range.end.wrapping_sub(range.start))?;
        let (offset, end) = (self.file.offset + range.start, self.file.offset + range.end);
        Ok(FileRange { offset, end, ..self.file.clone() })
    }

    /// Appends the bytes of `range` to `out`.
    pub(super) fn append(&self, range: Range<u64>, out: &mut Vec<u8>) -> Result<()> {
        let mut bytes = self.slice(range)?;
        bytes.append(self.allow(bytes.end - bytes.offset)?, out)?;
        Ok(())
    }

    pub(super) fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.append(range, &mut bytes).map(|()| bytes)
    }

    /// The file's last bytes, as many as `footer_len` asks for when it has seen some of them.
    pub(super) fn footer(&self, footer_len: impl FnOnce(&[u8]) -> Result<u64>) -> Result<Vec<u8>> {
        let tail_start = self.len().saturating_sub(TAIL);
        let mut tail = self.read(tail_start..self.len())?;
        let start = self.len().checked_sub(footer_len(&tail)?);
        let start = start.ok_or_else(|| Fault::corrupt("its footer is longer than the file"))?;
        if start >= tail_start {
            return Ok(tail.split_off((start - tail_start) as usize));
        }
        let mut footer = self.read(start..tail_start)?;
        footer.append(&mut tail);
        Ok(footer)
    }

    /// Says that `ranges` will be read soon.
    pub(super) fn will_read(&self, ranges: impl Iterator<Item = Range<u64>>) {
        if !self.is_sample {
            let base = self.file.offset;
            let ranges = ranges.map(|range| base + range.start..base + range.end);
            self.file.file.will_read(&Vec::from_iter(ranges));
        }
    }
}

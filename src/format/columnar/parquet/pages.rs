//! Finds the pages of one column chunk, and decompresses those that are asked for.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::sampled::SampledPages;
use super::thrift::Value;
use crate::copy::PADDING;
use crate::format::columnar::codec::BlockCodec;
use crate::format::columnar::errors::require;
use crate::format::columnar::{Fault, Result, Source};

const DATA_PAGE: i64 = 0;
const DICTIONARY_PAGE: i64 = 2;
const DATA_PAGE_V2: i64 = 3;

/// The bytes of most page headers. One with long statistics is read again.
const USUAL_HEADER: u64 = 256;

/// Small pages are read together, in pieces of this size.
const READ_AHEAD: u64 = 32 << 10;

#[derive(Clone, Default)]
pub(super) struct PageHeader {
    kind: i64,
    /// The page's bytes in the file, after the header.
    stored: Range<u64>,
    pub plain_len: u64,
    checksum: Option<u32>,
    /// Its slots in the column chunk. A *slot* is a value or a null; in a flat column it is a row.
    pub slots: Range<u64>,
    pub encoding: i64,
    /// In a page of version 1, the encodings of the repetition and definition levels.
    pub level_encodings: [i64; 2],
    /// In a page of version 2, the bytes of those levels, which are never compressed.
    pub level_lens: Option<[u64; 2]>,
    is_stored_plain: bool,
}

impl PageHeader {
    /// The header that starts `bytes`, which are at `offset`, of a page that starts at `first_slot`.
    fn parse(mut bytes: &[u8], offset: u64, first_slot: u64) -> Result<Self> {
        let (mut page, mut stored_len, mut slots, len) = (Self::default(), 0, 0, bytes.len());
        let mut level_lens = [0; 2];
        Value::root(&mut bytes).fields(|outer, field| {
            match outer {
                1 => page.kind = field.integer()?,
                2 => page.plain_len = field.size()?,
                3 => stored_len = field.size()?,
                4 => page.checksum = Some(field.integer()? as u32),
                5 | 7 | 8 => field.fields(|inner, field| {
                    match (outer, inner) {
                        (_, 1) => slots = field.size()?.min(i32::MAX as u64),
                        (5 | 7, 2) | (8, 4) => page.encoding = field.integer()?,
                        (5, 3) => page.level_encodings[1] = field.integer()?,
                        (5, 4) => page.level_encodings[0] = field.integer()?,
                        (8, 5) => level_lens[1] = field.size()?,
                        (8, 6) => level_lens[0] = field.size()?,
                        (8, 7) => page.is_stored_plain = !field.boolean()?,
                        _ => field.skip()?,
                    }
                    Ok(())
                })?,
                _ => field.skip()?,
            }
            Ok(())
        })?;
        let start = offset + (len - bytes.len()) as u64;
        page.level_lens = (page.kind == DATA_PAGE_V2).then_some(level_lens);
        Ok(Self {
            stored: start..start + stored_len,
            slots: first_slot..first_slot + slots,
            ..page
        })
    }
}

/// The pages of one column in one row group.
pub(super) struct Pages {
    pub source: Source,
    codec: BlockCodec,
    sampled: Arc<SampledPages>,
    /// The bytes whose headers have not been read, and the first slot there.
    unread: Range<u64>,
    next_slot: u64,
    pub dictionary: Option<PageHeader>,
    /// The data pages that have been found and not passed.
    found: VecDeque<PageHeader>,
    /// The bytes last read, and their offset.
    window: Vec<u8>,
    window_start: u64,
}

impl Pages {
    pub fn new(
        source: Source,
        bytes: Range<u64>,
        codec: BlockCodec,
        sampled: Arc<SampledPages>,
    ) -> Self {
        let (dictionary, found, window, window_start) = Default::default();
        Self {
            source,
            codec,
            sampled,
            unread: bytes,
            next_slot: 0,
            dictionary,
            found,
            window,
            window_start,
        }
    }

    /// Forgets the pages before `slot`, and returns the one that has it.
    pub fn advance_to(&mut self, slot: u64) -> Result<PageHeader> {
        loop {
            match self.found.front() {
                Some(page) if page.slots.end > slot => return Ok(page.clone()),
                Some(_) => drop(self.found.pop_front()),
                None => self.find_next()?,
            }
        }
    }

    /// The page that is `distance` pages after the current one.
    pub fn ahead(&mut self, distance: usize) -> Result<&PageHeader> {
        while self.found.len() <= distance {
            self.find_next()?;
        }
        Ok(&self.found[distance])
    }

    fn find_next(&mut self) -> Result<()> {
        let Range { start, end } = self.unread;
        require(start < end, "a column has fewer values than its row group")?;
        let mut len = USUAL_HEADER;
        let page = loop {
            let (range, slot) = (start..end.min(start + len), self.next_slot);
            match PageHeader::parse(self.bytes(range.clone(), 0)?, start, slot) {
                Err(_) if range.end < end && 4 * len <= self.source.limit as u64 => len *= 4,
                page => break page?,
            }
        };
        require(page.stored.end <= end, "a page is longer than its column")?;
        self.unread.start = page.stored.end;
        match page.kind {
            DATA_PAGE | DATA_PAGE_V2 => {
                self.next_slot = page.slots.end;
                self.found.push_back(page);
            }
            DICTIONARY_PAGE => {
                require(self.dictionary.replace(page).is_none(), "a column has two dictionaries")?
            }
            _ => {}
        }
        Ok(())
    }

    /// The bytes of `range`. If they have to be read, up to `more` of those that follow are read too.
    fn bytes(&mut self, range: Range<u64>, more: u64) -> Result<&[u8]> {
        let window_end = self.window_start + self.window.len() as u64;
        if range.start < self.window_start || range.end > window_end {
            let end = if self.unread.end - range.start <= READ_AHEAD {
                self.unread.end
            } else {
                self.unread.end.min(range.end + more)
            };
            self.window.clear();
            self.window_start = range.start;
            self.source.append(range.start..end, &mut self.window)?;
        }
        let start = (range.start - self.window_start) as usize;
        Ok(&self.window[start..][..(range.end - range.start) as usize])
    }

    /// The plain bytes of `page`, and then [`PADDING`]. They go into `spare` if nothing else uses that.
    pub fn read(&mut self, page: &PageHeader, spare: Bytes) -> Result<Bytes> {
        // Where a damaged file's columns overlap, two headers may claim the same bytes.
        let has_its_size = |plain: &Bytes| plain.len() as u64 == page.plain_len + PADDING as u64;
        if let Some(plain) = self.sampled.find(&self.source, page.stored.start).filter(has_its_size)
        {
            return Ok(plain);
        }
        let plain = self.decompress(page, spare)?;
        self.sampled.offer(&self.source, page.stored.start, &plain);
        Ok(plain)
    }

    fn decompress(&mut self, page: &PageHeader, spare: Bytes) -> Result<Bytes> {
        let (len, codec) = (self.source.allow(page.plain_len)?, self.codec);
        let more = READ_AHEAD.saturating_sub(page.stored.end - page.stored.start);
        let stored = self.bytes(page.stored.clone(), more.max(USUAL_HEADER))?;
        let is_intact = page.checksum.is_none_or(|sum| sum == libdeflater::crc32(stored));
        require(is_intact, "a page does not match its checksum")?;

        let mut plain = if spare.is_unique() { Vec::from(spare) } else { Vec::new() };
        if plain.capacity() < len + PADDING {
            drop(plain);
            plain = vec![0; len + PADDING];
        }
        plain.resize(len + PADDING, 0);
        let wrong_size = || Fault::corrupt("a page does not have the size that its header gives");
        let levels = page.level_lens.map_or(0, |[reps, defs]| (reps + defs) as usize);
        let (stored_levels, stored) = stored.split_at_checked(levels).ok_or_else(wrong_size)?;
        let (levels, values) = plain[..len].split_at_mut_checked(levels).ok_or_else(wrong_size)?;
        levels.copy_from_slice(stored_levels);
        let codec = if page.is_stored_plain { BlockCodec::None } else { codec };
        if !values.is_empty() && codec.decompress(stored, values)? != values.len() {
            return Err(wrong_size());
        }
        if self.window.capacity() > self.source.limit / 64 {
            self.release();
        }
        Ok(plain.into())
    }

    pub fn memory(&self) -> usize {
        self.window.capacity()
    }

    pub fn release(&mut self) {
        self.window = Vec::new();
    }
}

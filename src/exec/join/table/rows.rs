//! The rows of a join's table: a word for each key, and one buffer of values.
//!
//! ```text
//! bytes   [spelled key │ its length:32] │ value
//!         [spelled key │ its length:32] │ length:32 │ value │ length:32 │ value ...     for a key of several rows
//!                                       ▲ start
//! ```

use crate::Result;
use crate::memory::prefetch_at;
use crate::shuffle::{PADDING, Padded};

const LENGTH: usize = size_of::<u32>();

/// The flags of a span's `len`.
const SPELLED: u32 = 1 << 31;
const SEVERAL: u32 = 1 << 30;

/// How many repeats ahead of the one that is copied its row is prefetched, and half as many its value.
const LOOKAHEAD: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Row {
    pub word: u64,
    pub span: Span,
}

/// Where a row's values are.
#[derive(Clone, Copy, Default)]
pub(in crate::exec::join) struct Span {
    pub start: u32,
    len: u32,
}

impl Span {
    #[inline(always)]
    pub(super) fn is_spelled(self) -> bool {
        self.len & SPELLED != 0
    }

    /// The same values, for a key that is a word.
    pub(super) fn unspelled(self) -> Self {
        Self { len: self.len & !SPELLED, ..self }
    }

    #[inline(always)]
    pub(super) fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + (self.len & (SEVERAL - 1)) as usize
    }
}

/// The numbers of the first row with some key, and of a later one.
pub(super) type Repeat = (u32, u32);

#[derive(Default)]
pub(super) struct Rows {
    pub rows: Vec<Row>,
    pub bytes: Vec<u8>,
}

impl Rows {
    /// Adds a row whose value `write` appends.
    #[inline(always)]
    pub fn push(
        &mut self,
        (word, spelling): (u64, Option<Padded<'_>>),
        write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        if let Some(key) = spelling {
            key.append_to(&mut self.bytes);
            self.bytes.extend_from_slice(&(key.len() as u32).to_ne_bytes());
        }
        let (start, flag) = (self.bytes.len(), if spelling.is_some() { SPELLED } else { 0 });
        write(&mut self.bytes)?;
        let len = (self.bytes.len() - start) as u32;
        self.rows.push(Row { word, span: Span { start: start as u32, len: len | flag } });
        Ok(())
    }

    pub fn append(&mut self, other: &Self) {
        let base = self.bytes.len() as u32;
        self.rows.extend(other.rows.iter().map(|&Row { word, span }| Row {
            word,
            span: Span { start: base + span.start, ..span },
        }));
        self.bytes.extend_from_slice(&other.bytes);
    }

    /// Makes the keys and values readable.
    pub fn pad(&mut self) {
        self.bytes.extend_from_slice(&[0; PADDING]);
    }

    #[inline(always)]
    pub fn memory(&self) -> usize {
        size_of_val(&self.rows[..]) + self.bytes.len()
    }

    /// The encoded key before `span`, if that is spelled.
    #[inline(always)]
    pub fn spelling(&self, span: Span) -> Option<Padded<'_>> {
        span.is_spelled().then(|| {
            let end = span.start as usize - LENGTH;
            let len = length_at(&self.bytes, end);
            Padded::within(&self.bytes, end - len, len)
        })
    }

    #[inline(always)]
    pub fn has_key(&self, row: Row, (word, spelling): (u64, Option<Padded<'_>>)) -> bool {
        row.word == word
            && match (self.spelling(row.span), spelling) {
                (Some(own), Some(other)) => own.equals(other),
                (own, other) => own.is_none() && other.is_none(),
            }
    }

    #[inline(always)]
    pub fn values(&self, span: Span) -> Matches<'_> {
        let (range, are_several) = (span.range(), span.len & SEVERAL != 0);
        Matches { bytes: &self.bytes, next: Some(range.start), end: range.end, are_several }
    }

    /// Gives the first row of each key the values of its `repeats` too, which are sorted by that row. Returns
    /// `None` if the buffer would pass `most_bytes`.
    pub fn gather(&mut self, repeats: &[Repeat], most_bytes: usize) -> Option<()> {
        let Self { rows, bytes } = self;
        let mut done = 0;
        for group in repeats.chunk_by(|one, other| one.0 == other.0) {
            let mut gathered = rows[group[0].0 as usize].span;
            let copy = |bytes: &mut Vec<u8>, span: std::ops::Range<usize>| {
                (bytes.len() + span.len() + LENGTH <= most_bytes)
                    .then(|| bytes.extend_from_within(span))
            };
            if gathered.is_spelled() {
                let end = gathered.start as usize;
                let start = end - LENGTH - length_at(bytes, end - LENGTH);
                copy(bytes, start..end)?;
            }
            let start = bytes.len();
            for number in [group[0].0].into_iter().chain(group.iter().map(|repeat| repeat.1)) {
                if let Some(&(first, later)) = repeats.get(done + LOOKAHEAD) {
                    prefetch_at(rows, first as usize);
                    prefetch_at(rows, later as usize);
                }
                if let Some(&(first, later)) = repeats.get(done + LOOKAHEAD / 2) {
                    for number in [first, later] {
                        prefetch_at(bytes, rows[number as usize].span.start as usize);
                    }
                }
                let span = rows[number as usize].span.range();
                bytes.extend_from_slice(&(span.len() as u32).to_ne_bytes());
                copy(bytes, span)?;
                done += usize::from(number != group[0].0);
            }
            let len = u32::try_from(bytes.len() - start).ok().filter(|&len| len < SEVERAL)?;
            (gathered.start, gathered.len) = (start as u32, gathered.len & SPELLED | SEVERAL | len);
            rows[group[0].0 as usize].span = gathered;
        }
        Some(())
    }
}

/// The values of one key, in order.
#[derive(Clone, Copy, Default)]
pub(in crate::exec::join) struct Matches<'a> {
    bytes: &'a [u8],
    next: Option<usize>,
    end: usize,
    are_several: bool,
}

impl<'a> Iterator for Matches<'a> {
    type Item = Padded<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Padded<'a>> {
        let start = self.next.take()?;
        if !self.are_several {
            return Some(Padded::within(self.bytes, start, self.end - start));
        }
        let (start, len) = (start + LENGTH, length_at(self.bytes, start));
        self.next = Some(start + len).filter(|&next| next < self.end);
        Some(Padded::within(self.bytes, start, len))
    }
}

#[inline(always)]
fn length_at(bytes: &[u8], at: usize) -> usize {
    u32::from_ne_bytes(bytes[at..at + LENGTH].try_into().unwrap()) as usize
}

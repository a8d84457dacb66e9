//! Walks the units (row groups, blocks or records) that belong to one span of a file.
//!
//! ```text
//! header unit unit MARK unit unit MARK unit MARK unit
//! |---- span 0 -----------|---- span 1 -|---- span 2 ----|
//!        0    0         0    0         1         2          who reads the unit
//! ```
//!
//! A span owns the units behind each sync mark that starts in it. Its reader stops only at an
//! intact mark, so a mark that the next reader's search would miss is an error here.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use memchr::memmem::Finder;

use crate::format::counted::Counted;
use crate::format::fault::Fault;
use crate::format::wire::read_array;

/// The bytes that end a file's header and recur in its sync marks.
pub(super) type SyncValue = [u8; 16];

const ESCAPE: [u8; 4] = [0xff; 4];
pub(super) const MARK_SIZE: usize = 20;

pub(super) fn mark_of(sync: SyncValue) -> [u8; MARK_SIZE] {
    let mut mark = [0xff; MARK_SIZE];
    mark[ESCAPE.len()..].copy_from_slice(&sync);
    mark
}

pub(super) struct Body<R> {
    pub input: Counted<R>,
    /// Where the current unit starts.
    pub unit: u64,
    sync: SyncValue,
    header_size: u64,
    span: Range<u64>,
    place: BodyPosition,
}

#[derive(Clone, Copy, PartialEq)]
enum BodyPosition {
    SpanStart,
    AfterUnit,
    AfterMark,
    Done,
}

impl<R: BufRead> Body<R> {
    /// `input` stands at the start of `span` or, if that is 0, anywhere in the header.
    pub fn new(input: Counted<R>, sync: SyncValue, header_size: u64, span: Range<u64>) -> Self {
        let place = if span.is_empty() { BodyPosition::Done } else { BodyPosition::SpanStart };
        Self { input, unit: span.start, sync, header_size, span, place }
    }

    /// Moves to the next row group or record, and returns the four bytes that it starts with.
    #[inline]
    pub fn next_unit(&mut self) -> Result<Option<[u8; 4]>, Fault> {
        loop {
            if !self.has_more()? {
                return Ok(None);
            }
            match read_array(&mut self.input)? {
                ESCAPE => self.finish_mark()?,
                start => {
                    self.place = BodyPosition::AfterUnit;
                    return Ok(Some(start));
                }
            }
        }
    }

    /// Moves behind the mark that every block has. Returns false at the span's end.
    pub fn next_block(&mut self) -> Result<bool, Fault> {
        while self.has_more()? {
            if self.place == BodyPosition::AfterMark {
                self.place = BodyPosition::AfterUnit;
                return Ok(true);
            }
            if read_array(&mut self.input)? != ESCAPE {
                return Err(Fault::corrupt("a block has no sync mark"));
            }
            self.finish_mark()?;
        }
        Ok(false)
    }

    /// Whether the file ended right behind a mark of this span.
    pub fn ended_at_mark(&self) -> bool {
        self.place == BodyPosition::AfterMark
    }

    #[inline]
    fn has_more(&mut self) -> Result<bool, Fault> {
        if self.place == BodyPosition::SpanStart {
            self.place = self.enter()?;
        }
        self.unit = self.input.offset();
        Ok(self.place != BodyPosition::Done && !self.input.at_end()?)
    }

    fn finish_mark(&mut self) -> Result<(), Fault> {
        if read_array(&mut self.input)? != self.sync {
            return Err(Fault::corrupt("a sync mark differs from the header's"));
        }
        self.place =
            if self.unit < self.span.end { BodyPosition::AfterMark } else { BodyPosition::Done };
        Ok(())
    }

    #[cold]
    fn enter(&mut self) -> Result<BodyPosition, Fault> {
        let rest_of_header = self.header_size.saturating_sub(self.input.offset());
        skip(&mut self.input, rest_of_header)?;
        if self.span.start == 0 {
            return Ok(BodyPosition::AfterUnit);
        }
        Ok(if self.find_mark()? { BodyPosition::AfterMark } else { BodyPosition::Done })
    }

    /// Reads to the end of the first mark that starts in the span.
    fn find_mark(&mut self) -> io::Result<bool> {
        const STEP: usize = 16 << 10;
        let mark = mark_of(self.sync);
        let finder = Finder::new(&mark);
        let reach = self.span.end.saturating_add(MARK_SIZE as u64 - 1);
        let left = reach.saturating_sub(self.input.offset());
        let mut input = (&mut self.input).take(left);
        // The tail of what was consumed, for a mark across two reads, and then the new bytes.
        let mut window = Vec::new();
        loop {
            let (kept, fresh) = (window.len(), input.fill_buf()?);
            if fresh.is_empty() {
                return Ok(false);
            }
            window.extend_from_slice(&fresh[..fresh.len().min(STEP)]);
            if let Some(at) = finder.find(&window) {
                input.consume(at + MARK_SIZE - kept);
                return Ok(true);
            }
            input.consume(window.len() - kept);
            window.drain(..window.len().saturating_sub(MARK_SIZE - 1));
        }
    }
}

/// Passes over `count` bytes without copying them.
pub(super) fn skip(input: &mut impl BufRead, mut count: u64) -> Result<(), Fault> {
    while count > 0 {
        let step = count.min(input.fill_buf()?.len() as u64);
        if step == 0 {
            return Err(Fault::Cut);
        }
        input.consume(step as usize);
        count -= step;
    }
    Ok(())
}

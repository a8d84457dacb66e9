//! Hands an input's splits to the workers of one process, in order, as they ask.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use super::split::read_split;
use super::stream::Stream;
use super::{Input, Origin, text_size};
use crate::files::rows::{Rows, Span};
use crate::{Error, Result};

/// A container's split is this many chunks, to be longer than the usual row group.
const CHUNKS_IN_CONTAINER_SPLIT: u64 = 4;

/// One process's share of an input.
pub(crate) struct Feed {
    input: Input,
    chunk: usize,
    /// How many output parts the splits are shared among, for a job that keeps their order.
    parts: usize,
    /// The number of each file's first split, and last the number of splits.
    first_split: Vec<usize>,
    /// The raw bytes read, for the progress bar.
    progress: Arc<AtomicU64>,
    state: Mutex<State>,
    row_ends_changed: Condvar,
}

struct State {
    /// This process's splits that nobody has claimed, the first last.
    unclaimed: Vec<Range<usize>>,
    /// The streams being read. A worker with nothing else to do takes turns at one.
    open: Vec<Arc<OpenStream>>,
    /// For a split of a quoted file, where the whole rows before it end, once that is known.
    row_ends: HashMap<usize, u64>,
    /// This process's splits whose predecessors are another's.
    firsts: Vec<usize>,
}

struct OpenStream {
    split: usize,
    /// Opened by the first worker to read from it.
    stream: Mutex<Option<Stream>>,
}

impl Feed {
    /// Processes get unbroken stretches of the input, of equal size.
    pub fn new(
        input: Input,
        chunk: usize,
        parts: usize,
        (process, processes): (usize, usize),
        progress: Arc<AtomicU64>,
    ) -> Self {
        let state = State {
            unclaimed: Vec::new(),
            open: Vec::new(),
            row_ends: HashMap::new(),
            firsts: Vec::new(),
        };
        let (first_split, state) = (vec![0], Mutex::new(state));
        let mut feed = Self {
            input,
            chunk,
            parts,
            first_split,
            progress,
            state,
            row_ends_changed: Condvar::new(),
        };
        let files = &feed.input.0.files;
        let weight = |index: usize| u128::from(text_size(&files[index]).unwrap_or(0)) + 1;
        let (total, mut before) = ((0..files.len()).map(weight).sum::<u128>(), 0);
        let mut own = Vec::new();
        for (index, file) in files.iter().enumerate() {
            let first = feed.first_split[index];
            let count = feed.step(index).map_or(1, |step| {
                feed.body(index).end.saturating_sub(feed.body(index).start).div_ceil(step).max(1)
            }) as usize;
            // The splits of this file whose middles lie before the share of `process`.
            let before_share = |process: usize| {
                let inside = (total * process as u128 / processes as u128).saturating_sub(before);
                let splits = ((2 * inside * count as u128 + weight(index)) / (2 * weight(index)))
                    .min(count as u128);
                first + if file.is_local { process.min(1) * count } else { splits as usize }
            };
            own.push(before_share(process)..before_share(process + 1));
            feed.first_split.push(first + count);
            before += weight(index);
        }
        own.retain(|splits| !splits.is_empty());
        let state = feed.state.get_mut().unwrap();
        state.firsts = own
            .iter()
            .map(|splits| splits.start)
            .filter(|split| feed.first_split.binary_search(split).is_err())
            .collect();
        state.unclaimed = own.into_iter().rev().collect();
        feed
    }

    /// The bytes in a split of `file`, if it can be split.
    fn step(&self, file: usize) -> Option<u64> {
        let file = &self.input.0.files[file];
        let chunks = if file.is_container() { CHUNKS_IN_CONTAINER_SPLIT } else { 1 };
        file.is_splittable.then_some(chunks * self.chunk as u64)
    }

    fn body(&self, file: usize) -> Range<u64> {
        let file = &self.input.0.files[file];
        file.layout.skipped_bytes..file.size.unwrap_or(0)
    }

    /// The file of `split`, and its bytes there.
    fn locate(&self, split: usize) -> (usize, Range<u64>) {
        let file = self.first_split.partition_point(|&first| first <= split) - 1;
        let Some(step) = self.step(file) else { return (file, 0..u64::MAX) };
        let start = self.body(file).start + (split - self.first_split[file]) as u64 * step;
        (file, start..(start + step).min(self.body(file).end))
    }

    fn is_stream(&self, file: usize) -> bool {
        let file = &self.input.0.files[file];
        file.is_container() || !file.is_splittable
    }

    /// The span of the chunk that is `within` the text of `split`. Positions leave each split the
    /// same room, so that they need no knowledge of the others' sizes.
    fn span(&self, split: usize, within: Range<u64>, is_last: bool) -> Span {
        let splits = self.first_split[self.first_split.len() - 1];
        let start = |split: usize| (1 << 63) / splits as u64 * split as u64;
        let part = |split: usize| split * self.parts / splits;
        Span {
            part: part(split),
            from: start(split) + within.start,
            to: if is_last { start(split + 1) } else { start(split) + within.end },
            opens_part: within.start == 0 && (split == 0 || part(split - 1) != part(split)),
            closes_part: is_last && (split + 1 == splits || part(split + 1) != part(split)),
        }
    }

    /// Claims about a chunk of text splits, or else a stream.
    fn claim(&self) -> (Vec<usize>, Option<Arc<OpenStream>>) {
        let mut state = self.state.lock().unwrap();
        let (mut splits, mut bytes) = (Vec::new(), 0);
        while bytes < self.chunk as u64 / 2 && splits.len() < 256 {
            let Some(split) = state.unclaimed.last().map(|splits| splits.start) else { break };
            let (file, span) = self.locate(split);
            if self.is_stream(file) && !splits.is_empty() {
                break;
            }
            state.unclaimed.pop_if(|splits| splits.nth(0).is_some() && Range::is_empty(splits));
            if self.is_stream(file) {
                let open = Arc::new(OpenStream { split, stream: Mutex::new(None) });
                state.open.push(Arc::clone(&open));
                return (splits, Some(open));
            }
            splits.push(split);
            bytes += span.end - span.start;
        }
        let stream = state.open.first().filter(|_| splits.is_empty()).cloned();
        // The next worker with nothing to do should help with another stream.
        if stream.is_some() {
            state.open.rotate_left(1);
        }
        (splits, stream)
    }

    fn origin(&self, file: usize) -> Origin {
        Origin { input: self.input.clone(), file, offset: 0, lines: 0 }
    }

    fn read_text(&self, split: usize) -> Result<Rows> {
        let (file, span) = self.locate(split);
        self.progress.fetch_add(span.end - span.start, Relaxed);
        let (mut rows, end) = read_split(self.origin(file), span, || self.row_end_before(split))?;
        if rows.dialect.quoted && split + 1 < self.first_split[file + 1] {
            self.state.lock().unwrap().row_ends.insert(split + 1, end);
            self.row_ends_changed.notify_all();
        }
        rows.span = self.span(split, 0..0, true);
        Ok(rows)
    }

    /// Waits for the reader of the split before. It claimed first and does not pause, so this is brief.
    fn row_end_before(&self, split: usize) -> Result<u64> {
        let mut state = self.state.lock().unwrap();
        if state.firsts.contains(&split) {
            drop(state);
            let file = self.locate(split).0;
            return (self.first_split[file]..split).try_fold(0, |end, earlier| {
                self.input.0.reading.abort.check()?;
                Ok(read_split(self.origin(file), self.locate(earlier).1, || Ok(end))?.1)
            });
        }
        loop {
            if let Some(end) = state.row_ends.remove(&split) {
                return Ok(end);
            }
            self.input.0.reading.abort.check()?;
            state = self.row_ends_changed.wait_timeout(state, Duration::from_millis(50)).unwrap().0;
        }
    }

    /// The next chunk of a stream, unless another worker has read its last.
    fn read_stream(&self, open: &Arc<OpenStream>) -> Result<Option<Rows>> {
        let mut slot = open.stream.lock().unwrap();
        let abort = &self.input.0.reading.abort;
        abort.check()?;
        // A failure is made known under the lock, so that whoever waits does not read on past it.
        let stream = match &mut *slot {
            Some(stream) if stream.is_done => return Ok(None),
            Some(stream) => stream,
            None => slot.insert(abort.ok(self.open_stream(open.split)).ok_or(Error::Aborted)?),
        };
        let from = stream.yielded;
        let mut rows = abort.ok(stream.next(self.chunk)).ok_or(Error::Aborted)?;
        if stream.is_done {
            self.state.lock().unwrap().open.retain(|other| !Arc::ptr_eq(other, open));
        }
        rows.span = self.span(open.split, from..stream.yielded, stream.is_done);
        Ok(Some(rows))
    }

    fn open_stream(&self, split: usize) -> Result<Stream> {
        let (index, span) = self.locate(split);
        let (file, progress) = (&self.input.0.files[index], Arc::clone(&self.progress));
        let reader = if file.is_splittable {
            progress.fetch_add(span.end - span.start, Relaxed);
            file.slice(span.start).map(|slice| Box::new(slice) as _)
        } else {
            file.decoded(&self.input.0.reading, move |read| {
                _ = progress.fetch_add(read as u64, Relaxed)
            })
        };
        let origin = Origin { offset: span.start, ..self.origin(index) };
        Stream::new(origin, reader.map_err(|cause| file.error(cause))?, span)
    }
}

/// One worker's end of a [`Feed`].
pub(crate) struct FeedReader {
    feed: Arc<Feed>,
    stream: Option<Arc<OpenStream>>,
}

impl FeedReader {
    pub fn new(feed: Arc<Feed>) -> Self {
        Self { feed, stream: None }
    }

    /// About a chunk's worth of rows, as one chunk or as those of several small files. None at the end.
    pub fn next(&mut self) -> Result<Vec<Rows>> {
        loop {
            if let Some(stream) = &self.stream
                && let Some(rows) = self.feed.read_stream(stream)?
            {
                return Ok(vec![rows]);
            }
            self.stream = None;
            let (splits, stream) = self.feed.claim();
            if stream.is_none() {
                return splits.into_iter().map(|split| self.feed.read_text(split)).collect();
            }
            self.stream = stream;
        }
    }
}

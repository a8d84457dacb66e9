//! Hands an input's splits to the workers of one process, in order, as they ask.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use super::shares::Splits;
use super::split::read_split;
use super::stream::Stream;
use super::{Input, Origin};
use crate::files::Rows;
use crate::{Error, Result};

/// How many small files a worker takes at once.
const MOST_CLAIMED: usize = 256;

/// One process's share of an input.
pub(crate) struct Feed {
    input: Input,
    chunk: usize,
    splits: Splits,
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
    /// The share of `process`. A job that keeps the order deals the splits among its output's `parts`.
    pub fn new(
        input: Input,
        chunk: usize,
        parts: usize,
        (process, processes): (usize, usize),
        progress: Arc<AtomicU64>,
    ) -> Self {
        let splits = Splits::new(input.clone(), chunk, parts);
        let own = splits.share(process, processes);
        let state = State {
            firsts: own
                .iter()
                .map(|run| run.start)
                .filter(|&split| !splits.opens_file(split))
                .collect(),
            unclaimed: own.into_iter().rev().collect(),
            open: Vec::new(),
            row_ends: HashMap::new(),
        };
        let (state, row_ends_changed) = (Mutex::new(state), Condvar::new());
        Self { input, chunk, splits, progress, state, row_ends_changed }
    }

    fn is_stream(&self, file: usize) -> bool {
        let file = &self.input.0.files[file];
        file.is_container() || !file.is_splittable
    }

    /// Claims about a chunk of text splits, or else a stream.
    fn claim(&self) -> (Vec<usize>, Option<Arc<OpenStream>>) {
        let mut state = self.state.lock().unwrap();
        let (mut splits, mut bytes) = (Vec::new(), 0);
        while bytes < self.chunk.div_ceil(2) as u64 && splits.len() < MOST_CLAIMED {
            let Some(split) = state.unclaimed.last().map(|splits| splits.start) else { break };
            let (file, span) = self.splits.locate(split);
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
        let (file, span) = self.splits.locate(split);
        self.progress.fetch_add(span.end - span.start, Relaxed);
        let (mut rows, end) = read_split(self.origin(file), span, || self.row_end_before(split))?;
        if rows.dialect.quoted && self.splits.of(file).contains(&(split + 1)) {
            self.state.lock().unwrap().row_ends.insert(split + 1, end);
            self.row_ends_changed.notify_all();
        }
        rows.span = self.splits.span(split, 0..0, true);
        Ok(rows)
    }

    /// Waits for the reader of the split before. It claimed first and does not pause, so this is brief.
    fn row_end_before(&self, split: usize) -> Result<u64> {
        let mut state = self.state.lock().unwrap();
        if state.firsts.contains(&split) {
            drop(state);
            let file = self.splits.locate(split).0;
            return (self.splits.of(file).start..split).try_fold(0, |end, earlier| {
                self.input.0.reading.abort.check()?;
                Ok(read_split(self.origin(file), self.splits.locate(earlier).1, || Ok(end))?.1)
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
        rows.span = self.splits.span(open.split, from..stream.yielded, stream.is_done);
        Ok(Some(rows))
    }

    fn open_stream(&self, split: usize) -> Result<Stream> {
        let (index, span) = self.splits.locate(split);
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

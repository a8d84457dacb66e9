//! Hands an input's splits to the workers of one process, in order, as they ask.
//!
//! Where memory is short, a worker that meets a long row *pauses* until it has the [turn](Turns): its
//! reader gives no rows, and keeps its claim.

use std::cell::Cell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex};
use std::task::Poll;
use std::time::Duration;

use super::format::ChunkReader;
use super::read_ahead::{FetchWindow, ReadAhead};
use super::shares::Splits;
use super::split::{read_split, row_end_from_nearby};
use super::{Input, Origin};
use crate::cpu_time::{Lane, Phase};
use crate::files::Rows;
use crate::memory::{Arena, Budget, Turns};
use crate::{Error, Result};

/// How many small files a worker takes at once.
const MOST_CLAIMED: usize = 256;

/// One process's share of an input.
pub(crate) struct SplitQueue {
    input: Input,
    chunk: usize,
    splits: Splits,
    /// The raw bytes read, for the progress bar.
    progress: Arc<AtomicU64>,
    arena: Arena,
    /// Each worker stands at its last chunk until it asks for the next.
    turns: Turns,
    state: Mutex<QueueState>,
    row_ends_changed: Condvar,
}

struct QueueState {
    /// This process's splits that nobody has claimed, the first last.
    unclaimed: Vec<Range<usize>>,
    read_ahead: ReadAhead,
    /// The streams being read. A worker with nothing else to do takes turns at one.
    open: Vec<Arc<OpenStream>>,
    /// For a split of a quoted file, where the whole rows before it end, once that is known.
    row_ends: HashMap<usize, u64>,
    /// This process's splits whose predecessors are another's.
    firsts: Vec<usize>,
    /// The splits that paused workers have claimed.
    paused: HashSet<usize>,
}

/// A split that yields several chunks, one after another.
struct OpenStream {
    split: usize,
    /// Opened by the first worker to read from it.
    stream: Mutex<Option<StreamProgress>>,
    lane: Lane,
    _fetched: Option<Arc<FetchWindow>>,
}

/// A text split that a worker has claimed, and its bytes if they are fetched ahead.
type ClaimedSplit = (usize, Option<Arc<FetchWindow>>);

struct StreamProgress {
    reader: Box<dyn ChunkReader>,
    /// The bytes of the chunks so far. Aligning columns may pad rows, so this is not a place in the file.
    yielded: u64,
}

impl SplitQueue {
    /// The share of `process`. A job that keeps the order divides the splits among its output's `parts`.
    pub fn new(
        input: Input,
        (budget, arena): (Budget, Arena),
        parts: usize,
        (process, processes): (usize, usize),
        progress: Arc<AtomicU64>,
    ) -> Self {
        let (chunk, turns) =
            (input.chunk_size(budget.chunk), Turns::new(budget.workers, Turns::AWAY));
        let splits = Splits::new(input.clone(), chunk, parts);
        let own = splits.share(process, processes);
        let state = QueueState {
            firsts: own
                .iter()
                .map(|run| run.start)
                .filter(|&split| !splits.opens_file(split))
                .collect(),
            read_ahead: ReadAhead::new(&input, &splits, &own),
            unclaimed: own.into_iter().rev().collect(),
            open: Vec::new(),
            row_ends: HashMap::new(),
            paused: HashSet::new(),
        };
        let (state, row_ends_changed) = (Mutex::new(state), Condvar::new());
        Self { input, chunk, splits, progress, arena, turns, state, row_ends_changed }
    }

    fn is_stream(&self, file: usize) -> bool {
        let file = &self.input.0.files[file];
        !file.has_line_splits() || file.layout.format.is_typed()
    }

    /// Claims about a chunk of text splits for `worker`, or else a stream.
    fn claim(&self, worker: usize) -> (VecDeque<ClaimedSplit>, Option<Arc<OpenStream>>) {
        let mut state = self.state.lock().unwrap();
        let (mut splits, mut stream, mut bytes) = (VecDeque::new(), None, 0);
        while bytes < self.chunk.div_ceil(2) as u64 && splits.len() < MOST_CLAIMED {
            let Some(split) = state.unclaimed.last().map(|splits| splits.start) else { break };
            let (file, span) = self.splits.locate(split);
            if self.is_stream(file) && !splits.is_empty() {
                break;
            }
            state.unclaimed.pop_if(|splits| splits.nth(0).is_some() && Range::is_empty(splits));
            let fetched = state.read_ahead.claim(&self.input, &self.splits, split);
            if self.is_stream(file) {
                stream = Some(Arc::new(OpenStream {
                    split,
                    stream: Mutex::new(None),
                    lane: Lane::new(Phase::Reading),
                    _fetched: fetched,
                }));
                state.open.extend(stream.clone());
                break;
            }
            splits.push_back((split, fetched));
            bytes += span.end - span.start;
        }
        if splits.is_empty() && stream.is_none() && !state.open.is_empty() {
            stream = Some(Arc::clone(&state.open[0]));
            // The next worker with nothing to do should help with another stream.
            state.open.rotate_left(1);
        }
        let first =
            splits.front().map(|claimed| &claimed.0).or(stream.as_ref().map(|open| &open.split));
        self.turns.stand(worker, first.map_or(Turns::AWAY, |&split| self.splits.start(split)));
        (splits, stream)
    }

    fn origin(&self, file: usize) -> Origin {
        Origin::new(&self.input, file)
    }

    /// The rows of a text split, unless its reader must pause.
    fn read_text(&self, split: usize, may_hold: impl Fn(usize) -> bool) -> Result<Option<Rows>> {
        let (file, span) = self.splits.locate(split);
        let (bytes, true_start) = (span.end - span.start, || self.row_end_before(split));
        let Some((mut rows, end)) = read_split(self.origin(file), span, true_start, may_hold)?
        else {
            return Ok(None);
        };
        self.progress.fetch_add(bytes, Relaxed);
        if rows.dialect.has_multiline_rows() {
            let mut state = self.state.lock().unwrap();
            state.row_ends.remove(&split);
            if self.splits.of(file).contains(&(split + 1)) {
                state.row_ends.insert(split + 1, end);
            }
            drop(state);
            self.row_ends_changed.notify_all();
        }
        rows.span = self.splits.span(split, 0..0, true);
        Ok(Some(rows))
    }

    /// Waits for the reader of the split before, which is brief, as it claimed first. `None` if that
    /// reader has paused.
    fn row_end_before(&self, split: usize) -> Result<Option<u64>> {
        let mut state = self.state.lock().unwrap();
        if state.firsts.contains(&split) && !state.row_ends.contains_key(&split) {
            drop(state);
            let end = self.read_up_to(split)?;
            state = self.state.lock().unwrap();
            state.row_ends.insert(split, end);
        }
        loop {
            let end = state.row_ends.get(&split).copied();
            if end.is_some() || state.paused.contains(&(split - 1)) {
                return Ok(end);
            }
            self.input.0.reading.abort.check()?;
            state = self.row_ends_changed.wait_timeout(state, Duration::from_millis(50)).unwrap().0;
        }
    }

    /// Where the whole rows before `split` end. If the text nearby does not tell, this reads the file from
    /// its start.
    fn read_up_to(&self, split: usize) -> Result<u64> {
        let (file, span) = self.splits.locate(split);
        let nearby = row_end_from_nearby(&self.origin(file), span.start);
        if let Some(end) = nearby.map_err(|cause| self.input.0.files[file].error(cause))? {
            return Ok(end);
        }
        let mut before = self.splits.of(file).start..split;
        let mut read_ahead =
            ReadAhead::new(&self.input, &self.splits, std::slice::from_ref(&before));
        before.try_fold(0, |end, earlier| {
            self.input.0.reading.abort.check()?;
            let _fetched = read_ahead.claim(&self.input, &self.splits, earlier);
            let span = self.splits.locate(earlier).1;
            let read = read_split(self.origin(file), span, || Ok(Some(end)), |_| true)?;
            Ok(read.expect("nothing makes it pause").1)
        })
    }

    /// The next chunk of a stream, unless another worker has read its last.
    fn read_stream(
        &self,
        open: &Arc<OpenStream>,
        worker: usize,
        may_hold: impl Fn(usize) -> bool,
    ) -> Result<Poll<Option<Rows>>> {
        let mut slot = open.stream.lock().unwrap();
        let abort = &self.input.0.reading.abort;
        abort.check()?;
        // A failure is made known under the lock, so that whoever waits does not read on past it.
        let stream = match &mut *slot {
            Some(stream) if stream.reader.is_done() => return Ok(Poll::Ready(None)),
            Some(stream) => stream,
            None => slot.insert(abort.ok(self.open_stream(open.split)).ok_or(Error::Aborted)?),
        };
        let from = stream.yielded;
        self.turns.stand(worker, self.splits.start(open.split) + from);
        let next = open.lane.time(|| stream.reader.next_undecoded(self.chunk, &may_hold));
        let Some(mut rows) = abort.ok(next).ok_or(Error::Aborted)? else {
            return Ok(Poll::Pending);
        };
        stream.yielded += rows.positions();
        let is_done = stream.reader.is_done();
        if is_done {
            self.state.lock().unwrap().open.retain(|other| !Arc::ptr_eq(other, open));
        }
        rows.span = self.splits.span(open.split, from..stream.yielded, is_done);
        drop(slot);
        let file = &self.input.0.files[self.splits.locate(open.split).0];
        Ok(Poll::Ready(Some(file.format().decode(rows)?)))
    }

    fn open_stream(&self, split: usize) -> Result<StreamProgress> {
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
        let reader = origin.reader(reader.map_err(|cause| file.error(cause))?, span)?;
        Ok(StreamProgress { reader, yielded: 0 })
    }
}

/// One worker's end of a [`SplitQueue`].
pub(crate) struct SourceReader {
    queue: Arc<SplitQueue>,
    /// Its place among the process's workers.
    worker: usize,
    stream: Option<Arc<OpenStream>>,
    /// The text splits that it has claimed and not read, and the rows of those that it has.
    claimed: VecDeque<ClaimedSplit>,
    read: Vec<Rows>,
    /// Whether it has paused for the turn, and not for the reader of the split before.
    awaits_turn: Cell<bool>,
}

impl SourceReader {
    pub fn new(queue: Arc<SplitQueue>, worker: usize) -> Self {
        let (stream, claimed, read, awaits_turn) = Default::default();
        Self { queue, worker, stream, claimed, read, awaits_turn }
    }

    /// About a chunk's worth of rows, as one chunk or as those of several small files; none at the end.
    /// Asking says that the last rows have been dealt with. If it is pending, ask again soon.
    pub fn next(&mut self) -> Result<Poll<Vec<Rows>>> {
        if !self.resume() {
            return Ok(Poll::Pending);
        }
        while self.claimed.is_empty() {
            if let Some(stream) = &self.stream {
                match self.queue.read_stream(stream, self.worker, |len| self.may_hold(len))? {
                    Poll::Ready(None) => {}
                    chunk => return Ok(chunk.map(Vec::from_iter)),
                }
            }
            (self.claimed, self.stream) = self.queue.claim(self.worker);
            if self.stream.is_none() {
                break;
            }
        }
        while let Some(&(split, _)) = self.claimed.front() {
            let Some(rows) = self.queue.read_text(split, |len| self.may_hold(len))? else {
                self.queue
                    .state
                    .lock()
                    .unwrap()
                    .paused
                    .extend(self.claimed.iter().map(|claimed| claimed.0));
                self.queue.row_ends_changed.notify_all();
                return Ok(Poll::Pending);
            };
            self.claimed.pop_front();
            self.read.push(rows);
        }
        Ok(Poll::Ready(std::mem::take(&mut self.read)))
    }

    /// Ends a pause, unless its cause remains.
    fn resume(&self) -> bool {
        if self.awaits_turn.get() && !self.queue.turns.is_first(self.worker) {
            return false;
        }
        let has_turn = self.awaits_turn.take();
        let Some(&(split, _)) = self.claimed.front() else { return true };
        let paused = &mut self.queue.state.lock().unwrap().paused;
        if !has_turn && paused.contains(&(split - 1)) {
            return false;
        }
        paused.retain(|split| self.claimed.iter().all(|claimed| claimed.0 != *split));
        true
    }

    /// Makes way for a chunk of `len` bytes, and says whether this worker may read it now.
    fn may_hold(&self, len: usize) -> bool {
        let SplitQueue { arena, turns, .. } = &*self.queue;
        let needs_turn = arena.make_way_for_text(len) && arena.is_short();
        self.awaits_turn.set(needs_turn && !turns.is_first(self.worker));
        !self.awaits_turn.get()
    }
}

//! Pieces come from any worker in any order, and each part takes them in turn.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use timely::bytes::arc::Bytes;

use super::part::{PartWriter, TextBlock};
use super::reducer::ReducerProcess;
use super::{Output, OutputState, Segment};
use crate::cpu_time::{Lane, Phase};
use crate::files::rows::Span;
use crate::memory::is_long;
use crate::{Error, Result};

pub(super) struct PartQueue {
    queue: Mutex<Queue>,
    /// Used only by the worker that has set `Queue::is_busy`.
    open: Mutex<Option<OpenPart>>,
    lane: Lane,
}

impl Default for PartQueue {
    fn default() -> Self {
        Self { queue: Mutex::default(), open: Mutex::default(), lane: Lane::new(Phase::Writing) }
    }
}

#[derive(Default)]
struct Queue {
    /// By the positions at which each starts and ends, and then as they came: several pieces of one
    /// chunk may start and end where it starts.
    waiting: BTreeMap<(u64, u64, u64), OutputPiece>,
    arrivals: u64,
    /// Where the next piece starts, once the part's first has come.
    next: Option<u64>,
    is_busy: bool,
    is_closed: bool,
}

struct OpenPart {
    writer: Arc<PartWriter>,
    reducer: Option<ReducerProcess>,
}

/// Blocks that have their place in a file, and are yet to be encoded and written.
type PlacedBlocks = (Arc<PartWriter>, Vec<TextBlock>);

fn write_all(placed: Vec<PlacedBlocks>) -> Result<()> {
    placed.into_iter().try_for_each(|(writer, blocks)| writer.write(blocks))
}

/// Finished text that waits for its turn.
pub(crate) struct OutputPiece {
    pub span: Span,
    pub text: Bytes,
    /// The worker that made it, and the one in this process that holds it.
    pub maker: usize,
    pub holder: usize,
    /// Has the holder come back to write.
    pub wake: Arc<dyn Fn() + Send + Sync>,
}

impl Output {
    /// Queues `piece` to be written in its turn.
    pub(crate) fn submit(&self, piece: OutputPiece) -> Result<()> {
        let Span { part, from, to, opens_part, .. } = piece.span;
        let misfit =
            || Error::custom("a stream was written to an output that it was not partitioned for");
        let mut queue =
            self.0.parts.get(self.queue_of(part)).ok_or_else(misfit)?.queue.lock().unwrap();
        if opens_part {
            queue.next = Some(from);
        }
        queue.arrivals += 1;
        let place = (from, to, if from == to { queue.arrivals } else { 0 });
        if queue.is_closed || queue.waiting.insert(place, piece).is_some() {
            Err(misfit())
        } else {
            Ok(())
        }
    }

    /// A partitioned output's pieces have a part for each process, and this one gets only its own.
    fn queue_of(&self, part: usize) -> usize {
        if self.partition_by().is_some() { 0 } else { part }
    }

    /// Writes the pieces of `part` that are in turn, for as long as any of `holder`'s wait, and shows
    /// each to `written`. Returns whether any of them still do.
    ///
    /// So a worker that is ahead writes for those that are behind, and none is kept from its own work.
    pub(crate) fn write_waiting(
        &self,
        part: usize,
        holder: usize,
        mut written: impl FnMut(&OutputPiece),
    ) -> Result<bool> {
        let part = self.queue_of(part);
        let PartQueue { queue, lane, .. } = &self.0.parts[part];
        loop {
            let mut state = queue.lock().unwrap();
            let is_waiting = state.waiting.values().any(|piece| piece.holder == holder);
            let (next, is_busy) = (state.next, state.is_busy);
            let Some(first) =
                state.waiting.first_entry().filter(|first| !is_busy && Some(first.key().0) == next)
            else {
                return Ok(is_waiting);
            };
            if !is_waiting {
                (first.get().wake)();
                return Ok(false);
            }
            let piece = first.remove();
            (state.is_busy, state.next, state.is_closed) =
                (true, Some(piece.span.to), piece.span.closes_part);
            drop(state);

            let mut placed = lane.time(|| self.accept_piece(part, &piece))?;
            // The maker of a long piece keeps its turn until the blocks have gone too. A container
            // holds a long row several times while it encodes it, so there the part stays busy instead.
            let (is_long, mut long) = (is_long(piece.text.len()), None);
            if is_long && !self.0.encoding.needs_whole_rows() {
                long = Some(piece);
            } else {
                written(&piece);
                drop(piece);
                if is_long {
                    write_all(std::mem::take(&mut placed))?;
                }
            }
            let mut state = queue.lock().unwrap();
            state.is_busy = false;
            if placed.iter().any(|(_, blocks)| !blocks.is_empty()) {
                state.waiting.values().for_each(|piece| (piece.wake)());
            }
            drop(state);
            write_all(placed)?;
            long.inspect(&mut written);
        }
    }

    fn accept_piece(&self, part: usize, piece: &OutputPiece) -> Result<Vec<PlacedBlocks>> {
        let (mut text, mut placed) = (&piece.text[..], Vec::new());
        if self.partition_by().is_none() {
            return Ok(vec![self.accept(Path::new(""), part, text, piece.span.closes_part)?]);
        }
        while !text.is_empty() {
            let Segment { directory, rows, is_last } = Segment::take(&mut text)?;
            placed.push(self.accept(directory, part, rows, is_last)?);
        }
        Ok(placed)
    }

    /// Writes the file in a partition's `directory`, given all its `rows`.
    pub(crate) fn write_partition(&self, directory: &Path, rows: &[u8]) -> Result<()> {
        self.0.abort.check()?;
        let writer = self.open(directory, 0)?;
        writer.write(writer.accept(rows, true)?)
    }

    /// Starts the file of `part` in `directory`, which is empty unless the output is partitioned.
    fn open(&self, directory: &Path, part: usize) -> Result<PartWriter> {
        let OutputState { committer, encoding, abort, .. } = &*self.0;
        let committer = committer.get().expect("a process gets only its own parts");
        let file = committer.open_in(directory, part)?;
        Ok(PartWriter::new(file, Arc::clone(encoding), self.line_limit(), abort.clone()))
    }

    fn accept(
        &self,
        directory: &Path,
        part: usize,
        text: &[u8],
        is_last: bool,
    ) -> Result<PlacedBlocks> {
        let OutputState { reducer, parts, abort, .. } = &*self.0;
        abort.check()?;
        self.0.has_rows.fetch_or(is_last || !text.is_empty(), Relaxed);
        let mut slot = parts[part].open.lock().unwrap();
        let open = match &mut *slot {
            Some(open) => open,
            None => {
                let writer = Arc::new(self.open(directory, part)?);
                let start = |command: &String| {
                    ReducerProcess::start(command, (part, parts.len()), Arc::clone(&writer), abort)
                };
                slot.insert(OpenPart { reducer: reducer.as_ref().map(start).transpose()?, writer })
            }
        };
        let blocks = match &mut open.reducer {
            Some(reducer) => reducer.accept(text, is_last).map(|()| Vec::new())?,
            None => open.writer.accept(text, is_last)?,
        };
        let writer = Arc::clone(&open.writer);
        slot.take_if(|_| is_last);
        Ok((writer, blocks))
    }

    /// Once all pieces are written, makes the parts of `process` that got none.
    pub(crate) fn finish(&self, process: usize, processes: usize) -> Result<()> {
        for (index, part) in
            self.0.parts.iter().enumerate().skip(self.queue_of(process)).step_by(processes)
        {
            let queue = part.queue.lock().unwrap();
            if !queue.waiting.is_empty() || queue.is_closed != queue.next.is_some() {
                return Err(Error::custom(format!("part {index} of the output is incomplete")));
            }
            if !queue.is_closed && self.partition_by().is_none() {
                let (writer, blocks) = self.accept(Path::new(""), index, b"", true)?;
                writer.write(blocks)?;
            }
        }
        Ok(())
    }
}

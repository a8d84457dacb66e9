//! An output: it takes pieces of its parts from any worker in any order, and writes them in order.

mod encoding;
mod options;
mod part;
mod reducer;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use timely::bytes::arc::Bytes;

pub use options::{Shape, WriteOptions};

use super::rows::Span;
use super::{Destination, Target};
use crate::format::text::Dialect;
use crate::{Abort, Error, Result};
use encoding::Encoding;
use part::{Block, PartWriter};
use reducer::Reducer;

/// Where a job's rows go: standard output, a file, or a directory of parts. Clones share it.
#[derive(Clone)]
pub struct Output(Arc<Shared>);

struct Shared {
    target: Target,
    /// Set in each process that writes any of it.
    destination: OnceLock<Destination>,
    encoding: Arc<Encoding>,
    reducer: Option<String>,
    parts: Vec<Part>,
    abort: Abort,
}

#[derive(Default)]
struct Part {
    queue: Mutex<Queue>,
    /// Used only by the worker that has set `Queue::is_busy`.
    open: Mutex<Option<OpenPart>>,
}

#[derive(Default)]
struct Queue {
    /// By the position at which each starts.
    waiting: BTreeMap<(u64, u64), Piece>,
    /// Where the next piece starts, once the part's first has come.
    next: Option<u64>,
    is_busy: bool,
    is_closed: bool,
}

struct OpenPart {
    writer: Arc<PartWriter>,
    reducer: Option<Reducer>,
}

/// Finished text that waits for its turn.
pub(crate) struct Piece {
    pub span: Span,
    pub text: Bytes,
    /// The worker that made it, and the one in this process that holds it.
    pub maker: usize,
    pub holder: usize,
    /// Has the holder come back to write.
    pub wake: Arc<dyn Fn() + Send + Sync>,
}

impl Output {
    /// Settles the output's format and place, and touches nothing.
    pub(crate) fn plan(
        path: Option<&Path>,
        options: &WriteOptions,
        shape: &Shape,
        abort: Abort,
    ) -> Result<Self> {
        let encoding = Arc::new(options.encoding(path, shape)?);
        let target = options.target(path, &encoding)?;
        let count = if let Target::Parts { count, .. } = target { count } else { 1 };
        let (parts, reducer) =
            ((0..count).map(|_| Part::default()).collect(), shape.reducer.clone());
        Ok(Self(Arc::new(Shared {
            target,
            destination: OnceLock::new(),
            encoding,
            reducer,
            parts,
            abort,
        })))
    }

    /// Makes ready to write, and returns where other processes' parts go.
    pub(crate) fn prepare(&self) -> Result<Option<&Path>> {
        let destination = Destination::prepare(&self.0.target)?;
        Ok(self.0.destination.get_or_init(|| destination).staging())
    }

    /// Makes ready to write parts to process 0's `staging`.
    pub(crate) fn attach(&self, staging: &Path) -> Result<()> {
        let destination = Destination::attach(&self.0.target, staging)?;
        self.0.destination.get_or_init(|| destination);
        Ok(())
    }

    /// The dialect in which it takes rows. Rows in any other are converted.
    pub fn dialect(&self) -> Dialect {
        self.0.encoding.dialect
    }

    /// How many files it has.
    pub fn parts(&self) -> usize {
        self.0.parts.len()
    }

    pub(crate) fn crlf(&self) -> bool {
        self.0.encoding.crlf
    }

    pub(crate) fn is_stdout(&self) -> bool {
        self.0.target == Target::Stdout
    }

    /// Whether a part goes through a process that takes one core at most.
    pub(crate) fn has_reducer(&self) -> bool {
        self.0.reducer.is_some()
    }

    /// The memory that each worker needs for encoding it.
    pub(crate) fn encoder_memory(&self) -> usize {
        let encoding = &self.0.encoding;
        if encoding.is_plain() {
            0
        } else {
            3 * encoding::BLOCK + encoding.codec.map_or(0, |codec| codec.encoder_memory())
        }
    }

    pub(crate) fn describe(&self) -> String {
        let place = match &self.0.target {
            Target::Stdout => "standard output".into(),
            Target::File(path) => path.display().to_string(),
            Target::Parts { dir, count, .. } => format!("{count} part(s) in {}", dir.display()),
        };
        self.0.reducer.iter().fold(place, |place, command| format!("{place}, through `{command}`"))
    }

    /// Leaves `piece` to be written in its turn.
    pub(crate) fn submit(&self, piece: Piece) -> Result<()> {
        let Span { part, from, to, opens_part, .. } = piece.span;
        let misfit =
            || Error::custom("a stream was written to an output that it was not partitioned for");
        let mut queue = self.0.parts.get(part).ok_or_else(misfit)?.queue.lock().unwrap();
        if opens_part {
            queue.next = Some(from);
        }
        if queue.is_closed || queue.waiting.insert((from, to), piece).is_some() {
            Err(misfit())
        } else {
            Ok(())
        }
    }

    /// Writes the pieces of `part` that are in turn, for as long as any of `holder`'s wait, and shows
    /// each to `written`. Returns whether any of them still do.
    ///
    /// So a worker that is ahead writes for those that are behind, and none is kept from its own work.
    pub(crate) fn write_waiting(
        &self,
        part: usize,
        holder: usize,
        mut written: impl FnMut(&Piece),
    ) -> Result<bool> {
        let queue = &self.0.parts[part].queue;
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

            let (writer, blocks) = self.accept(part, &piece.text, piece.span.closes_part)?;
            written(&piece);
            drop(piece);
            let mut state = queue.lock().unwrap();
            state.is_busy = false;
            if !blocks.is_empty() {
                state.waiting.values().for_each(|piece| (piece.wake)());
            }
            drop(state);
            writer.write(blocks)?;
        }
    }

    fn accept(
        &self,
        part: usize,
        text: &[u8],
        is_last: bool,
    ) -> Result<(Arc<PartWriter>, Vec<Block>)> {
        let Shared { destination, encoding, reducer, parts, abort, .. } = &*self.0;
        abort.check()?;
        let mut slot = parts[part].open.lock().unwrap();
        let open = match &mut *slot {
            Some(open) => open,
            None => {
                let file =
                    destination.get().expect("a process gets only its own parts").open(part)?;
                let writer = Arc::new(PartWriter::new(file, Arc::clone(encoding), abort.clone())?);
                let start = |command: &String| {
                    Reducer::start(command, (part, parts.len()), Arc::clone(&writer), abort)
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
        for (index, part) in self.0.parts.iter().enumerate().skip(process).step_by(processes) {
            let queue = part.queue.lock().unwrap();
            if !queue.waiting.is_empty() || queue.is_closed != queue.next.is_some() {
                return Err(Error::custom(format!("part {index} of the output is incomplete")));
            }
            if !queue.is_closed {
                let (writer, blocks) = self.accept(index, b"", true)?;
                writer.write(blocks)?;
            }
        }
        Ok(())
    }

    /// Puts the result in its place. Process 0 does this, once all have finished.
    pub(crate) fn commit(&self) -> Result<()> {
        self.0.destination.get().map_or(Ok(()), Destination::commit)
    }

    /// Removes whatever was staged.
    pub(crate) fn discard(&self) {
        self.0.destination.get().into_iter().for_each(Destination::discard);
    }
}

//! Writing one part.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use rustix::event::{PollFd, PollFlags, poll};

use super::system;
use crate::{Error, IoContext, Result};

/// How many parts keep a descriptor. The rest open their file for each write.
const MOST_DESCRIPTORS: usize = 16;
/// How many bytes gather before the disk is asked to take them.
const WRITEBACK_STEP: u64 = 8 << 20;

/// Counts one process's parts.
#[derive(Debug, Default)]
pub struct Tally {
    opened: AtomicUsize,
    finished: AtomicUsize,
}

impl Tally {
    pub fn opened(&self) -> usize {
        self.opened.load(SeqCst)
    }

    pub fn all_finished(&self) -> bool {
        self.finished.load(SeqCst) == self.opened()
    }

    fn unfinished(&self) -> usize {
        self.opened().saturating_sub(self.finished.load(SeqCst))
    }
}

/// When a part's bytes go to the disk.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writeback {
    /// When the system likes: no sync will follow.
    Never,
    /// While it is written, so that the commit's sync is short.
    Early,
    /// Early, and all of them before `finish` returns.
    SyncOnFinish,
}

/// One part of a [`Destination`](super::Destination), or the whole of one without parts.
#[derive(Debug)]
pub struct PartFile {
    name: String,
    handle: Handle,
    writeback: Writeback,
    written: u64,
    /// Writeback has been started for the bytes before this.
    sent: u64,
    tally: Arc<Tally>,
}

#[derive(Debug)]
enum Handle {
    Open(Arc<File>),
    Closed(PathBuf),
}

impl PartFile {
    pub(super) fn whole(
        name: String,
        file: Arc<File>,
        writeback: Writeback,
        tally: &Arc<Tally>,
    ) -> Self {
        Self::new(name, Handle::Open(file), writeback, tally)
    }

    pub(super) fn create(
        name: String,
        path: PathBuf,
        writeback: Writeback,
        tally: &Arc<Tally>,
    ) -> Result<Self> {
        let file = File::create_new(&path).cannot(|| format!("create {name}"))?;
        let keep = tally.unfinished() < MOST_DESCRIPTORS;
        let handle = if keep { Handle::Open(file.into()) } else { Handle::Closed(path) };
        Ok(Self::new(name, handle, writeback, tally))
    }

    fn new(name: String, handle: Handle, writeback: Writeback, tally: &Arc<Tally>) -> Self {
        tally.opened.fetch_add(1, SeqCst);
        Self { name, handle, writeback, written: 0, sent: 0, tally: tally.clone() }
    }

    /// Writes `bytes` with no buffer, waiting as long as a pipe is full.
    pub fn write_all(&mut self, bytes: &[u8]) -> Result<()> {
        let outcome = self.file().and_then(|file| {
            write_waiting(&file, bytes)?;
            self.written += bytes.len() as u64;
            // Whole steps only: a page that is on its way to the disk would hold up the next write.
            self.send(&file, self.written - self.written % WRITEBACK_STEP)
        });
        match outcome {
            Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Err(Error::OutputClosed),
            outcome => outcome.cannot(|| format!("write {}", self.name)),
        }
    }

    /// Marks the part as whole.
    pub fn finish(mut self) -> Result<()> {
        let outcome = self.file().and_then(|file| match self.writeback {
            Writeback::SyncOnFinish => file.sync_data(),
            _ => self.send(&file, self.written),
        });
        outcome.cannot(|| format!("write {}", self.name))?;
        self.tally.finished.fetch_add(1, SeqCst);
        Ok(())
    }

    fn file(&self) -> io::Result<Arc<File>> {
        match &self.handle {
            Handle::Open(file) => Ok(file.clone()),
            Handle::Closed(path) => File::options().append(true).open(path).map(Arc::new),
        }
    }

    fn send(&mut self, file: &File, end: u64) -> io::Result<()> {
        if self.writeback != Writeback::Never && end > self.sent {
            system::start_writeback(file, self.sent..end)?;
            self.sent = end;
        }
        Ok(())
    }
}

fn write_waiting(mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(len) => bytes = &bytes[len..],
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(file, PollFlags::OUT)], None))?;
            }
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}

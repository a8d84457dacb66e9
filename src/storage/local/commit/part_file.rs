//! Writing one part.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use rustix::event::{PollFd, PollFlags, poll};

use super::{place, system};
use crate::storage::{PartFile, attempt};
use crate::{Error, IoContext, Result};

/// How many parts keep a descriptor. The rest open their file for each write.
const MOST_DESCRIPTORS: usize = 16;
/// How many bytes gather before the disk is asked to take them.
const WRITEBACK_STEP: u64 = 8 << 20;

/// Counts one process's parts, and holds their descriptors.
#[derive(Debug, Default)]
pub struct OpenParts {
    opened: AtomicUsize,
    finished: AtomicUsize,
    /// By the order in which the parts were opened.
    files: Mutex<BTreeMap<usize, Arc<File>>>,
}

impl OpenParts {
    pub fn opened(&self) -> usize {
        self.opened.load(SeqCst)
    }

    pub fn all_finished(&self) -> bool {
        self.finished.load(SeqCst) == self.opened()
    }

    /// Closes the parts of a result that is given up.
    pub fn close_all(&self) {
        self.files.lock().unwrap().clear();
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

/// One part of a result, or the whole of one without parts.
#[derive(Debug)]
pub struct LocalPart {
    name: String,
    /// Its key in [`OpenParts`].
    number: usize,
    /// Set if it keeps no descriptor.
    path: Option<PathBuf>,
    /// Whether a closed pipe is [`Error::OutputClosed`].
    ends_quietly: bool,
    /// Whether a reader gets its bytes before the commit.
    is_irreversible: bool,
    writeback: Writeback,
    written: u64,
    /// Writeback has been started for the bytes before this.
    sent: u64,
    parts: Arc<OpenParts>,
}

impl LocalPart {
    pub(super) fn whole(
        name: String,
        file: &File,
        writeback: Writeback,
        ends_quietly: bool,
        parts: &Arc<OpenParts>,
    ) -> Result<Self> {
        let file = file.try_clone().cannot(|| format!("write {name}"))?;
        Ok(Self { ends_quietly, ..Self::new(name, writeback, parts) }.keeping(file))
    }

    pub(super) fn create(
        name: String,
        path: PathBuf,
        writeback: Writeback,
        parts: &Arc<OpenParts>,
    ) -> Result<Self> {
        let file = File::create_new(&path).cannot(|| format!("create {name}"))?;
        let keep = parts.unfinished() < MOST_DESCRIPTORS;
        let part = Self::new(name, writeback, parts);
        Ok(if keep { part.keeping(file) } else { Self { path: Some(path), ..part } })
    }

    fn new(name: String, writeback: Writeback, parts: &Arc<OpenParts>) -> Self {
        let (number, parts) = (parts.opened.fetch_add(1, SeqCst), parts.clone());
        Self {
            name,
            number,
            path: None,
            ends_quietly: false,
            is_irreversible: false,
            writeback,
            written: 0,
            sent: 0,
            parts,
        }
    }

    pub(super) fn irreversible(self) -> Self {
        Self { is_irreversible: true, ..self }
    }

    fn keeping(self, file: File) -> Self {
        self.parts.files.lock().unwrap().insert(self.number, file.into());
        self
    }

    fn file(&self) -> io::Result<Arc<File>> {
        if let Some(path) = &self.path {
            return File::options().append(true).open(path).map(Arc::new);
        }
        let kept = self.parts.files.lock().unwrap().get(&self.number).cloned();
        kept.ok_or_else(|| io::Error::other("the result was discarded"))
    }

    fn send(&mut self, file: &File, end: u64) -> io::Result<()> {
        if self.writeback != Writeback::Never && end > self.sent {
            system::start_writeback(file, self.sent..end)?;
            self.sent = end;
        }
        Ok(())
    }
}

impl PartFile for LocalPart {
    /// Writes `bytes` with no buffer, waiting as long as a pipe is full.
    fn write_all(&mut self, bytes: &[u8]) -> Result<()> {
        if self.is_irreversible && self.written == 0 && !bytes.is_empty() {
            attempt::warn_of(|| Some(place::has_written(&self.name)));
        }
        let outcome = self.file().and_then(|file| {
            if !self.is_irreversible {
                system::preallocate(&file, self.written, bytes.len());
            }
            write_waiting(&file, bytes)?;
            self.written += bytes.len() as u64;
            // Whole steps only: a page that is on its way to the disk would hold up the next write.
            self.send(&file, self.written - self.written % WRITEBACK_STEP)?;
            close_if_last(file)
        });
        match outcome {
            Err(cause) if cause.kind() == ErrorKind::BrokenPipe && self.ends_quietly => {
                Err(Error::OutputClosed)
            }
            outcome => outcome.cannot(|| format!("write {}", self.name)),
        }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let outcome = self.file().and_then(|file| {
            self.parts.files.lock().unwrap().remove(&self.number);
            match self.writeback {
                Writeback::SyncOnFinish => file.sync_data()?,
                _ => self.send(&file, self.written)?,
            }
            close_if_last(file)
        });
        outcome.cannot(|| format!("write {}", self.name))?;
        self.parts.finished.fetch_add(1, SeqCst);
        Ok(())
    }
}

fn close_if_last(file: Arc<File>) -> io::Result<()> {
    Arc::into_inner(file).map_or(Ok(()), system::close)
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

//! All or nothing: an output path holds the whole result, or is as it was before.
//!
//! | target | written to | published by |
//! |---|---|---|
//! | a new file | an unnamed file | a link |
//! | a file that exists | an unnamed file, then synced | a link in a staging directory, and a rename |
//! | parts | a staging directory, then synced | a rename, or a swap with the old result |
//! | a device or pipe | itself | |

mod claim;
mod part_file;
mod partitions;
mod parts;
mod place;
mod signals;
mod single;
mod staging;
mod system;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use claim::Claim;
use part_file::{LocalPart, OpenParts, Writeback};
use parts::StagedParts;
pub(crate) use parts::sync_names;
use place::OutputFile;
pub(crate) use place::if_found;
#[cfg(any(feature = "hdfs", feature = "s3"))]
pub use signals::watch_signals;
pub use signals::{clean_up_on_signals, take_over_signals};
use single::StagedFile;

use super::pipe;
use crate::storage::{OutputCommitter, OutputRole, PartFile, Target};
use crate::{Error, IoContext, Result};

/// A result on its way to a local [`Target`].
#[derive(Debug)]
pub struct LocalCommitter {
    target: Target,
    staging: Option<PathBuf>,
    parts: Arc<OpenParts>,
    role: OutputRole,
    /// `None` once committed or discarded.
    pending: Mutex<Option<Pending>>,
}

#[derive(Debug)]
enum Pending {
    Stream(File),
    File(StagedFile, Claim),
    Parts(StagedParts, Claim),
    Attached(PathBuf),
}

impl LocalCommitter {
    /// Checks that `target` can be written, and clears what a killed run staged for it.
    pub fn prepare(target: &Target) -> Result<Self> {
        let name = target.name();
        let write = || format!("write {name}");
        let stream = |file| {
            pipe::grow(&file);
            Pending::Stream(file)
        };
        let pending = match target {
            Target::Stdout => stream(place::duplicate(io::stdout()).cannot(write)?),
            Target::File(path) => match OutputFile::of_file(path).cannot(write)? {
                OutputFile::Stream(file) => stream(file),
                OutputFile::Regular(path) => {
                    let claim = Claim::new(path.clone(), &name)?;
                    Pending::File(StagedFile::create(path).cannot(write)?, claim)
                }
            },
            Target::Parts { dir, count, extension, overwrite } => {
                let claim = Claim::new(place::follow_links(dir).cannot(write)?, &name)?;
                Pending::Parts(
                    StagedParts::create(dir, *count, extension, *overwrite).cannot(write)?,
                    claim,
                )
            }
        };
        Ok(Self::new(target.clone(), pending))
    }

    /// Writes parts into the staging directory of another process, which alone
    /// commits or discards them.
    pub fn attach(target: &Target, staging: &Path) -> Result<Self> {
        let Target::Parts { dir, .. } = target else {
            return Err(Error::Usage("only a directory of parts can have several writers".into()));
        };
        system::check_writable(staging).cannot(|| {
            format!(
                "write {}, which must be on a file system that every host shares",
                dir.display()
            )
        })?;
        Ok(Self::new(target.clone(), Pending::Attached(staging.into())))
    }

    fn new(target: Target, pending: Pending) -> Self {
        let staging = match &pending {
            Pending::Parts(StagedParts { dir, .. }, _) | Pending::Attached(dir) => {
                Some(dir.clone())
            }
            Pending::Stream(_) | Pending::File(..) => None,
        };
        Self {
            target,
            staging,
            parts: Arc::default(),
            role: OutputRole::Main,
            pending: Mutex::new(Some(pending)),
        }
    }

    pub fn with_role(self, role: OutputRole) -> Self {
        Self { role, ..self }
    }

    fn pending(&self) -> MutexGuard<'_, Option<Pending>> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl OutputCommitter for LocalCommitter {
    fn admit_other_users(&self) -> Result<()> {
        let Some(Pending::Parts(staged, _)) = &mut *self.pending() else { return Ok(()) };
        staged
            .admit_other_users()
            .cannot(|| format!("let other users write {}", self.target.name()))
    }

    fn staging(&self) -> Option<&Path> {
        self.staging.as_deref()
    }

    fn is_staged(&self) -> bool {
        !matches!(*self.pending(), Some(Pending::Stream(_)))
    }

    fn open_in(&self, partition: &Path, part: usize) -> Result<Box<dyn PartFile>> {
        let (path, name) = (self.target.part_path(partition, part)?, self.target.name());
        let pending = self.pending();
        let whole = |file: &File, writeback| match self.parts.opened() {
            0 => LocalPart::whole(
                name.clone(),
                file,
                writeback,
                self.role == OutputRole::Main,
                &self.parts,
            ),
            _ => Err(Error::Output(format!("{name} has one part, which is opened once"))),
        };
        let one_of = |staged: &Path, writeback| {
            let name = Path::new(&name).join(&path).display().to_string();
            let path = match partition.as_os_str().is_empty() {
                true => staged.join(&path),
                false => {
                    partitions::make_room(staged, &path).cannot(|| format!("create {name}"))?
                }
            };
            LocalPart::create(name, path, writeback, &self.parts)
        };
        let part = match pending.as_ref().ok_or(Error::Aborted)? {
            Pending::Stream(file) => whole(file, Writeback::Never).map(|part| {
                if place::has_reader(&self.target) { part.irreversible() } else { part }
            }),
            Pending::File(staged, _) => whole(&staged.file, staged.writeback()),
            Pending::Parts(staged, _) => one_of(&staged.dir, Writeback::Early),
            // The committing process cannot sync what another host has cached.
            Pending::Attached(staged) => one_of(staged, Writeback::SyncOnFinish),
        };
        Ok(Box::new(part?))
    }

    /// The inode of the file, or of `_SUCCESS`. A stream has had its bytes, and needs none.
    fn receipt(&self) -> Result<Vec<u8>> {
        let marker = match self.pending().as_ref().ok_or(Error::Aborted)? {
            Pending::Stream(_) | Pending::Attached(_) => return Ok(Vec::new()),
            Pending::File(staged, _) => staged.file.metadata(),
            Pending::Parts(staged, _) => staged.mark_whole().and_then(|file| file.metadata()),
        };
        Ok(marker.cannot(|| format!("write {}", self.target.name()))?.ino().to_le_bytes().into())
    }

    fn commit(&self) -> Result<()> {
        let mut pending = self.pending();
        match pending.take().ok_or(Error::Aborted)? {
            Pending::Stream(_) | Pending::Attached(_) => Ok(()),
            _ if !self.parts.all_finished() => Err(unfinished()),
            Pending::File(..) if self.parts.opened() == 0 => Err(unfinished()),
            Pending::File(staged, _claim) => staged.publish(),
            Pending::Parts(staged, _claim) => staged.publish(),
        }
        .cannot(|| format!("write {}", self.target.name()))
    }

    fn discard(&self) {
        let mut pending = self.pending();
        // NFS and FUSE keep an open file's name, and so its directory, until the file is closed.
        self.parts.close_all();
        *pending = None;
    }
}

/// [`Storage::recover`](crate::storage::Storage::recover): a commit that was cut short is undone.
pub(super) fn recover(target: &Target, receipt: Option<&[u8]>) -> Result<bool> {
    let Some(path) = target.path().filter(|_| receipt != Some(&[])) else {
        return Ok(receipt.is_some());
    };
    let settle = || {
        let path = place::follow_links(path)?;
        let marker = match target {
            Target::Parts { extension, .. } => parts::settle(path, extension)?,
            _ => staging::Staging::claim_leftover(&staging::beside(&path)).map(|_| path)?,
        };
        if_found(fs::metadata(marker))
    };
    let marker = settle().cannot(|| format!("clear what was staged for {}", target.name()))?;
    Ok(marker.is_some_and(|found| receipt == Some(&found.ino().to_le_bytes())))
}

/// Writes `text` to standard output, as a job would its result.
pub(crate) fn print(text: &[u8]) -> Result<()> {
    let mut part = LocalCommitter::prepare(&Target::Stdout)?.open(0)?;
    part.write_all(text)?;
    part.finish()
}

/// Fails if what a program's own code has printed could not be stored.
pub(crate) fn check_stdout() -> Result<()> {
    let close = |()| place::duplicate(io::stdout()).map_or(Ok(()), system::close);
    match io::stdout().flush().and_then(close) {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Err(Error::OutputClosed),
        closed => closed.cannot(|| "write standard output".into()),
    }
}

fn unfinished() -> io::Error {
    io::Error::other("the job ended before every part was finished")
}

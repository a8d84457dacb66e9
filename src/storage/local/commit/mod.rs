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
mod parts;
mod place;
mod signals;
mod single;
mod staging;
mod system;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use claim::Claim;
use part_file::{LocalPart, OpenParts, Writeback};
pub(crate) use parts::sync_names;
use parts::{PartFiles, StagedParts};
use place::OutputFile;
pub(crate) use place::if_found;
pub use signals::clean_up_on_signals;
use single::StagedFile;

use super::pipe;
use crate::storage::{OutputCommitter, OutputRole, PartFile, Target};
use crate::{Error, IoContext, Result};

/// A result on its way to a local [`Target`].
#[derive(Debug)]
pub struct LocalCommitter {
    /// The target as the user wrote it, for messages.
    name: String,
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
    Attached(PartFiles),
}

impl LocalCommitter {
    /// Checks that `target` can be written, and clears what a killed run staged for it.
    pub fn prepare(target: &Target) -> Result<Self> {
        let name =
            target.path().map_or("standard output".into(), |path| path.display().to_string());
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
        Ok(Self::new(name, pending))
    }

    /// Writes parts into the staging directory of another process, which alone
    /// commits or discards them.
    pub fn attach(target: &Target, staging: &Path) -> Result<Self> {
        let Target::Parts { dir, count, extension, .. } = target else {
            return Err(Error::Usage("only a directory of parts can have several writers".into()));
        };
        system::check_writable(staging).cannot(|| {
            format!(
                "write {}, which must be on a file system that every host shares",
                dir.display()
            )
        })?;
        let files = PartFiles { dir: staging.into(), count: *count, extension: extension.clone() };
        Ok(Self::new(dir.display().to_string(), Pending::Attached(files)))
    }

    fn new(name: String, pending: Pending) -> Self {
        let staging = match &pending {
            Pending::Parts(StagedParts { files, .. }, _) | Pending::Attached(files) => {
                Some(files.dir.clone())
            }
            Pending::Stream(_) | Pending::File(..) => None,
        };
        Self {
            name,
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
        staged.admit_other_users().cannot(|| format!("let other users write {}", self.name))
    }

    fn staging(&self) -> Option<&Path> {
        self.staging.as_deref()
    }

    fn is_staged(&self) -> bool {
        !matches!(*self.pending(), Some(Pending::Stream(_)))
    }

    fn open(&self, part: usize) -> Result<Box<dyn PartFile>> {
        let pending = self.pending();
        let whole = |file: &File, writeback| match (part, self.parts.opened()) {
            (0, 0) => LocalPart::whole(
                self.name.clone(),
                file,
                writeback,
                self.role == OutputRole::Main,
                &self.parts,
            ),
            _ => Err(Error::Output(format!("{} has one part, which is opened once", self.name))),
        };
        let one_of = |files: &PartFiles, writeback| {
            if part >= files.count {
                return Err(Error::Output(format!("{} has no part {part}", self.name)));
            }
            let name = Path::new(&self.name).join(files.name(part)).display().to_string();
            LocalPart::create(name, files.path(part), writeback, &self.parts)
        };
        let part = match pending.as_ref().ok_or(Error::Aborted)? {
            Pending::Stream(file) => whole(file, Writeback::Never),
            Pending::File(staged, _) => whole(&staged.file, staged.writeback()),
            Pending::Parts(staged, _) => one_of(&staged.files, Writeback::Early),
            // The committing process cannot sync what another host has cached.
            Pending::Attached(files) => one_of(files, Writeback::SyncOnFinish),
        };
        Ok(Box::new(part?))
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
        .cannot(|| format!("write {}", self.name))
    }

    fn discard(&self) {
        let mut pending = self.pending();
        // NFS and FUSE keep an open file's name, and so its directory, until the file is closed.
        self.parts.close_all();
        *pending = None;
    }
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

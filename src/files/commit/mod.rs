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
pub use part_file::PartFile;
use part_file::{Tally, Writeback};
pub(crate) use parts::sync_names;
use parts::{PartFiles, StagedParts};
use place::Place;
pub(crate) use place::if_found;
pub use signals::clean_up_on_signals;
use single::StagedFile;

use super::{pipe, refuse_url};
use crate::{Error, IoContext, Result};

/// Where a job's result goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// Standard output.
    Stdout,
    /// One file, replaced atomically. A device or pipe is written through.
    File(PathBuf),
    /// A directory of `part-r-00000`... and `_SUCCESS`.
    Parts {
        /// The directory, which must be absent or empty. Missing parents are made.
        dir: PathBuf,
        /// How many parts there are.
        count: usize,
        /// What follows each part's name: nothing, or such as `.gz`.
        extension: String,
        /// Whether an earlier result in `dir` is replaced.
        overwrite: bool,
    },
}

/// A result on its way to a [`Target`]. Dropping it before [`commit`](Self::commit) discards it.
///
/// ```
/// use bykey::files::{Destination, Target};
///
/// let dir = tempfile::tempdir()?;
/// let path = dir.path().join("sorted.tsv");
/// let destination = Destination::prepare(&Target::File(path.clone()))?;
/// let mut part = destination.open(0)?;
/// part.write_all(b"a\t1\n")?;
/// part.finish()?;
/// assert!(!path.exists());
/// destination.commit()?;
/// assert_eq!(std::fs::read(path)?, b"a\t1\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Destination {
    /// The target as the user wrote it, for messages.
    name: String,
    staging: Option<PathBuf>,
    tally: Arc<Tally>,
    /// Whether a pipe's reader may leave before the end.
    is_main: bool,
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

impl Destination {
    /// Checks that `target` can be written, and clears what a killed run staged for it.
    pub fn prepare(target: &Target) -> Result<Self> {
        let name = match target {
            Target::Stdout => "standard output".to_owned(),
            Target::File(path) | Target::Parts { dir: path, .. } => {
                refuse_url(path)?;
                path.display().to_string()
            }
        };
        let write = || format!("write {name}");
        let stream = |file| {
            pipe::grow(&file);
            Pending::Stream(file)
        };
        let pending = match target {
            Target::Stdout => stream(place::duplicate(io::stdout()).cannot(write)?),
            Target::File(path) => match Place::of_file(path).cannot(write)? {
                Place::Stream(file) => stream(file),
                Place::Regular(path) => {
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

    /// As [`prepare`](Self::prepare), for what a job writes beside its main result. A closed pipe is then
    /// a failure, since [`Error::OutputClosed`] would drop that result with no message.
    pub(crate) fn prepare_secondary(target: &Target) -> Result<Self> {
        Ok(Self { is_main: false, ..Self::prepare(target)? })
    }

    /// Lets processes of other users [`attach`](Self::attach), if they are told the staging path.
    pub(crate) fn admit_other_users(&self) -> Result<()> {
        let Some(Pending::Parts(staged, _)) = &mut *self.pending() else { return Ok(()) };
        staged.admit_other_users().cannot(|| format!("let other users write {}", self.name))
    }

    /// Writes parts into the [`staging`](Self::staging) directory of another process, which alone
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
            tally: Arc::default(),
            is_main: true,
            pending: Mutex::new(Some(pending)),
        }
    }

    /// The absolute path at which parts are written. Other targets have none.
    pub fn staging(&self) -> Option<&Path> {
        self.staging.as_deref()
    }

    /// Opens a part, counted from 0; a target without parts has part 0 only. Every part, even an
    /// empty one, is opened once and [finished](PartFile::finish). Any number can be open at once.
    pub fn open(&self, part: usize) -> Result<PartFile> {
        let pending = self.pending();
        let whole = |file: &File, writeback| match (part, self.tally.opened()) {
            (0, 0) => {
                PartFile::whole(self.name.clone(), file, writeback, self.is_main, &self.tally)
            }
            _ => Err(Error::Output(format!("{} has one part, which is opened once", self.name))),
        };
        let one_of = |files: &PartFiles, writeback| {
            if part >= files.count {
                return Err(Error::Output(format!("{} has no part {part}", self.name)));
            }
            let name = Path::new(&self.name).join(files.name(part)).display().to_string();
            PartFile::create(name, files.path(part), writeback, &self.tally)
        };
        match pending.as_ref().ok_or(Error::Aborted)? {
            Pending::Stream(file) => whole(file, Writeback::Never),
            Pending::File(staged, _) => whole(&staged.file, staged.writeback()),
            Pending::Parts(staged, _) => one_of(&staged.files, Writeback::Early),
            // The committing process cannot sync what another host has cached.
            Pending::Attached(files) => one_of(files, Writeback::SyncOnFinish),
        }
    }

    /// Publishes the result. If that fails, the target is as it was.
    pub fn commit(&self) -> Result<()> {
        let mut pending = self.pending();
        match pending.take().ok_or(Error::Aborted)? {
            Pending::Stream(_) | Pending::Attached(_) => Ok(()),
            _ if !self.tally.all_finished() => Err(unfinished()),
            Pending::File(..) if self.tally.opened() == 0 => Err(unfinished()),
            Pending::File(staged, _claim) => staged.publish(),
            Pending::Parts(staged, _claim) => staged.publish(),
        }
        .cannot(|| format!("write {}", self.name))
    }

    /// Removes whatever is not committed. Parts that are still open may fail from now on.
    pub fn discard(&self) {
        let mut pending = self.pending();
        // NFS and FUSE keep an open file's name, and so its directory, until the file is closed.
        self.tally.close_all();
        *pending = None;
    }

    fn pending(&self) -> MutexGuard<'_, Option<Pending>> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Writes `text` to standard output, as a job would its result.
pub(crate) fn print(text: &[u8]) -> Result<()> {
    let mut part = Destination::prepare(&Target::Stdout)?.open(0)?;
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

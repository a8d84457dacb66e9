//! Writing a result, and publishing all of it or none.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Storage;
use super::local::LocalStorage;
use crate::Result;

/// Where a job's result goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Target {
    /// Standard output.
    Stdout,
    /// One file, replaced atomically. A device or pipe is written through.
    File(#[serde(with = "any_path")] PathBuf),
    /// A directory of `part-r-00000`... and `_SUCCESS`.
    Parts {
        /// The directory, which must be absent or empty. Missing parents are made.
        #[serde(with = "any_path")]
        dir: PathBuf,
        /// How many parts there are. With `None` they lie in partitions, `NAME=VALUE/part-r-00000`,
        /// which any process [opens](OutputCommitter::open_in) as it meets them.
        count: Option<usize>,
        /// What follows each part's name: nothing, or such as `.gz`.
        extension: String,
        /// Whether an earlier result in `dir` is replaced.
        overwrite: bool,
    },
}

impl Target {
    /// The file or directory, as the user wrote it. Standard output has none.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Stdout => None,
            Self::File(path) | Self::Parts { dir: path, .. } => Some(path),
        }
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        self.path().map_or("standard output".into(), |path| path.display().to_string())
    }

    /// The storage that it is in.
    pub fn storage(&self) -> Result<&'static dyn Storage> {
        self.path().map_or(Ok(&LocalStorage), super::of)
    }

    /// [`Storage::create`], in its storage.
    pub fn create(&self, role: OutputRole) -> Result<Box<dyn OutputCommitter>> {
        self.storage()?.create(self, role)
    }
}

/// What it means when the reader of an output's pipe leaves early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OutputRole {
    /// The job's result. The job ends quietly, with [`Error::OutputClosed`](crate::Error::OutputClosed).
    Main,
    /// A file beside the result. The job fails, since a quiet end would drop the result with no message.
    Secondary,
}

/// A result on its way to a [`Target`]. Dropping it before the commit discards it.
pub(crate) trait OutputCommitter: Send + Sync {
    /// Opens a part, counted from 0; a target without parts has part 0 only. Every part, even an
    /// empty one, is opened once and [finished](PartFile::finish). Any number can be open at once.
    fn open(&self, part: usize) -> Result<Box<dyn PartFile>> {
        self.open_in(Path::new(""), part)
    }

    /// As [`open`](Self::open), within `partition`, such as `year=2016/day=26`. That is empty unless the
    /// target is a directory with no count of parts. [`Target::part_path`] checks and names the part.
    ///
    /// Several processes may open parts, of different numbers, in one partition. Ten thousand parts
    /// may be open at once, under a limit of 64 descriptors. In HDFS or S3 each open part holds up to a
    /// block in memory, so a worker should finish one partition before it fills the next.
    fn open_in(&self, partition: &Path, part: usize) -> Result<Box<dyn PartFile>>;

    /// The path that other processes [attach](Storage::attach) to. Only a directory of parts has one.
    fn staging(&self) -> Option<&Path>;

    /// Lets processes that run as other users attach too.
    fn admit_other_users(&self) -> Result<()>;

    /// Waits until this process's finished parts are in the storage, and returns what the committing
    /// process must know of them. On S3 that is their pending uploads.
    fn hand_over(&self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// Takes note of what one process has [handed over](Self::hand_over). Every process calls this for all.
    fn adopt(&self, _handed: &[u8]) -> Result<()> {
        Ok(())
    }

    /// What [`Storage::recover`] needs if this process is lost during the commit. Under a launcher it is
    /// called once every process has finished its parts, just before the commit.
    fn receipt(&self) -> Result<Vec<u8>>;

    /// Publishes the result, once every process has finished its parts. If it fails, the target is as
    /// it was.
    ///
    /// A single file appears atomically. A directory may take several steps, but it has `_SUCCESS` only
    /// while it holds one whole result. A pipe or a device has had its bytes already.
    fn commit(&self) -> Result<()>;

    /// Removes whatever is not committed. Parts that are still open may fail from now on.
    fn discard(&self);

    /// Whether nothing reaches a reader before the commit. It does on a pipe or a device.
    fn is_staged(&self) -> bool {
        true
    }
}

/// One file of a result, which is written from start to end.
pub(crate) trait PartFile: Send {
    /// Appends `bytes`. Callers pass large pieces, so it needs no buffer.
    fn write_all(&mut self, bytes: &[u8]) -> Result<()>;

    /// Closes the part and marks it as whole. A result with an unfinished part cannot be committed.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// Serializes a path as its bytes, which need not be UTF-8.
mod any_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(from).map(PathBuf::from)
    }
}

//! Where files are kept. Inputs are read and outputs are committed only through a [`Storage`].
//!
//! [`of`] chooses the storage from a path. Spill files and a cluster's own files are always local, and
//! do not come through here.

// Much of what the stores share is unused in a build that lacks one.
#![cfg_attr(not(all(feature = "hdfs", feature = "s3")), allow(dead_code))]

pub(crate) mod attempt;
mod file;
#[cfg(feature = "hdfs")]
mod hdfs;
pub(crate) mod layout;
pub(crate) mod local;
mod open_ahead;
mod output;
#[cfg(any(feature = "hdfs", feature = "s3"))]
mod remote;
#[cfg(not(any(feature = "hdfs", feature = "s3")))]
#[path = "no_remote.rs"]
mod remote;
#[cfg(feature = "s3")]
mod s3;
mod secrets;
mod settings;
mod small_file;
mod url;

use std::any::Any;
use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use file::{
    ByteStream, FileKind, FileRange, FileStatus, FileVersion, Opened, RandomAccess,
};
pub(crate) use open_ahead::opening_ahead;
pub(crate) use output::{OutputCommitter, OutputRole, PartFile, Target};
pub(crate) use remote::is_in_use as uses_a_store;
pub(crate) use secrets::{redacted, starred, without_secrets};
pub use settings::S3Auth;
pub(crate) use settings::{
    buffers, encoded_settings, set_buffers, set_s3_auth, take_settings_from,
};
pub(crate) use small_file::SmallFile;
pub(crate) use url::{Scheme, is_local, mentions_a_store, refuse_url};

use crate::{Abort, IoContext, Result};

/// The path that means standard input.
pub(crate) const STDIN: &str = "-";

/// A file system or an object store: Hadoop's `FileSystem`.
///
/// Paths are whole, as the user wrote them, with any scheme. Methods that return an [`io::Error`] leave
/// it to the caller to name the path.
pub(crate) trait Storage: Sync {
    /// The files that `path` means: itself, all files below a directory, or those of a glob's matches.
    ///
    /// Each directory's entries are in the byte order of their names, without [hidden](is_hidden) ones.
    /// A path that is absent, or a glob with no match, is an error. A listing is not atomic: it may
    /// miss a file that is added meanwhile.
    fn list(&self, path: &Path) -> Result<Vec<(PathBuf, FileStatus)>>;

    /// The names and kinds of all entries of the directory `path`, in any order.
    fn list_directory(&self, path: &Path) -> io::Result<Vec<(OsString, FileKind)>>;

    /// What is at `path`, after any links.
    fn stat(&self, path: &Path) -> io::Result<FileStatus>;

    /// The one name that all paths to an existing file or directory share.
    fn canonical(&self, path: &Path) -> io::Result<PathBuf>;

    /// Says that `path` will be [opened](Self::open) soon, unless the result is dropped first.
    fn will_open(&self, _path: &Path) -> Option<Box<dyn Any>> {
        None
    }

    /// Opens whatever is at `path` now. A wait for a pipe's bytes ends at `abort`.
    fn open(&self, path: &Path, abort: &Abort) -> io::Result<Opened>;

    /// Opens the `version` that [`open`](Self::open) found at `path`, perhaps in another process.
    ///
    /// This call, or a read, fails if the file has been replaced, cut or rewritten since. Bytes that
    /// were appended to a local file since are ignored.
    fn open_version(&self, path: &Path, version: &FileVersion)
    -> io::Result<Arc<dyn RandomAccess>>;

    /// All of the small file at `path`.
    fn read_small(&self, path: &Path) -> io::Result<SmallFile>;

    /// Makes `bytes` the file at `path` in one step, if that still holds what is `expected`, or with
    /// `None` is absent. Missing parents are made.
    ///
    /// If another writer got there first, it fails with [`AlreadyExists`](io::ErrorKind::AlreadyExists).
    /// Files are compared by their bytes, so each writer's should differ from all others'.
    fn replace_small(
        &self,
        path: &Path,
        expected: Option<&SmallFile>,
        bytes: &[u8],
    ) -> io::Result<SmallFile>;

    /// Removes a file, or a directory and all below it. An absent path is no error.
    fn remove_tree(&self, path: &Path) -> io::Result<()>;

    /// Whether it has [`rename`](Self::rename). S3 has not.
    fn can_rename(&self) -> bool;

    /// Renames `from` in one step. A file replaces a file, and a directory an empty directory.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Starts a result for `target`. It fails at once if that cannot be written, and clears what a
    /// killed run left for it. Readers of `target` see no change before the commit.
    fn create(&self, target: &Target, role: OutputRole) -> Result<Box<dyn OutputCommitter>>;

    /// Joins the result that another process has created, given its
    /// [`staging`](OutputCommitter::staging) path. Only that process commits or discards the parts.
    fn attach(&self, target: &Target, staging: &Path) -> Result<Box<dyn OutputCommitter>>;

    /// Settles what a lost process of this job left for `target`, and returns whether its result is
    /// published. The launcher calls this once that process has ended, before any other attempt.
    ///
    /// The process may have been lost anywhere from the start of [`create`](Self::create) to the end of
    /// the commit. Its lock, if any, carries [`attempt::job_id`]. With no `receipt` the commit had not
    /// begun. With its [`receipt`](OutputCommitter::receipt), an interrupted commit is either completed
    /// (`true`) or undone (`false`); one that cannot be undone must be completed.
    ///
    /// Afterwards no lock, staged file or pending upload is left. The attempt's other processes may
    /// still be writing, or wake up later: what they write must fail, and must never join the result of
    /// a later attempt.
    fn recover(&self, target: &Target, receipt: Option<&[u8]>) -> Result<bool>;
}

/// The storage that holds `path`. A scheme that no storage has is an error, and so is a store whose
/// settings or credentials are missing.
pub(crate) fn of(path: &Path) -> Result<&'static dyn Storage> {
    match url::Url::parse(path)? {
        Some(url) => {
            settings::check_memory(path)?;
            remote::connect(&url).cannot(|| format!("use {}", path.display()))
        }
        None => Ok(&local::LocalStorage),
    }
}

fn random() -> u64 {
    RandomState::new().hash_one(())
}

/// Whether listings leave `path` out. This is Hadoop's rule, which skips `_SUCCESS` and checksums.
pub(crate) fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| matches!(name.as_bytes(), [b'_' | b'.', ..]))
}

//! The local file system, with its mounts, pipes and devices.

mod commit;
mod list;
pub(crate) mod pipe;
mod read;

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use commit::LocalCommitter;
pub(crate) use commit::{check_stdout, clean_up_on_signals, if_found, print, sync_names};
pub(crate) use list::list;
pub(super) use read::LocalVersion;

use super::{
    FileStatus, FileVersion, Opened, OutputCommitter, OutputRole, RandomAccess, STDIN, Storage,
    Target,
};
use crate::{Abort, Result};

/// The storage of every path that has no scheme.
pub(super) struct LocalStorage;

impl Storage for LocalStorage {
    fn list(&self, path: &Path) -> Result<Vec<(PathBuf, FileStatus)>> {
        if path == Path::new(STDIN) {
            return Ok(vec![(path.to_owned(), FileStatus::Stream)]);
        }
        Ok(list(path)?.into_iter().map(|(path, metadata)| (path, status(&metadata))).collect())
    }

    fn stat(&self, path: &Path) -> io::Result<FileStatus> {
        fs::metadata(path).map(|metadata| status(&metadata))
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        // Standard input may be redirected from a file.
        fs::canonicalize(if path == Path::new(STDIN) { Path::new("/dev/stdin") } else { path })
    }

    fn open(&self, path: &Path, abort: &Abort) -> io::Result<Opened> {
        read::open(path, abort)
    }

    fn open_version(
        &self,
        path: &Path,
        version: &FileVersion,
    ) -> io::Result<Arc<dyn RandomAccess>> {
        read::open_version(path, version)
    }

    fn create(&self, target: &Target, role: OutputRole) -> Result<Box<dyn OutputCommitter>> {
        Ok(Box::new(LocalCommitter::prepare(target)?.with_role(role)))
    }

    fn attach(&self, target: &Target, staging: &Path) -> Result<Box<dyn OutputCommitter>> {
        Ok(Box::new(LocalCommitter::attach(target, staging)?))
    }
}

fn status(metadata: &Metadata) -> FileStatus {
    if metadata.is_file() {
        FileStatus::File(metadata.len())
    } else if metadata.is_dir() {
        FileStatus::Directory
    } else {
        FileStatus::Stream
    }
}

//! The local file system, with its mounts, pipes and devices.

mod commit;
mod list;
pub(crate) mod pipe;
mod read;
pub(crate) mod socket;

use std::ffi::OsString;
use std::fs::{self, FileType, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use commit::LocalCommitter;
#[cfg(any(feature = "hdfs", feature = "s3"))]
pub(super) use commit::watch_signals;
pub(crate) use commit::{
    check_stdout, clean_up_on_signals, if_found, print, sync_names, take_over_signals,
};
pub(super) use read::LocalVersion;

use super::small_file::replace_by_rename;
use super::{
    FileKind, FileStatus, FileVersion, Opened, OutputCommitter, OutputRole, RandomAccess, STDIN,
    SmallFile, Storage, Target,
};
use crate::{Abort, Result};

/// The storage of every path that has no scheme.
pub(super) struct LocalStorage;

impl Storage for LocalStorage {
    fn list(&self, path: &Path) -> Result<Vec<(PathBuf, FileStatus)>> {
        if path == Path::new(STDIN) {
            let status = FileStatus { kind: FileKind::Stream, ..FileStatus::DIRECTORY };
            return Ok(vec![(path.to_owned(), status)]);
        }
        list::list(path)
    }

    fn list_directory(&self, path: &Path) -> io::Result<Vec<(OsString, FileKind)>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            let found = match entry.file_type() {
                Ok(found) if !found.is_symlink() => Ok(found),
                _ => fs::metadata(entry.path()).map(|target| target.file_type()),
            };
            // A link to nowhere is no entry, nor is a file that has just been removed.
            entries.extend(found.map(|found| (entry.file_name(), kind(found))));
        }
        Ok(entries)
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

    fn read_small(&self, path: &Path) -> io::Result<SmallFile> {
        fs::read(path).map(SmallFile::new)
    }

    fn replace_small(
        &self,
        path: &Path,
        expected: Option<&SmallFile>,
        bytes: &[u8],
    ) -> io::Result<SmallFile> {
        let path = std::path::absolute(path)?;
        let dir = path.parent().unwrap_or(&path);
        let replaced = replace_by_rename(self, &path, (expected, bytes), |draft| {
            fs::create_dir_all(dir)?;
            let mut file = fs::File::create_new(draft)?;
            file.write_all(bytes).and_then(|()| file.sync_all())
        })?;
        sync_names(dir).map(|()| replaced)
    }

    fn remove_tree(&self, path: &Path) -> io::Result<()> {
        let remove = |found: Metadata| {
            if found.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
        };
        if_found(fs::symlink_metadata(path).and_then(remove)).map(drop)
    }

    fn can_rename(&self) -> bool {
        true
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn create(&self, target: &Target, role: OutputRole) -> Result<Box<dyn OutputCommitter>> {
        Ok(Box::new(LocalCommitter::prepare(target)?.with_role(role)))
    }

    fn attach(&self, target: &Target, staging: &Path) -> Result<Box<dyn OutputCommitter>> {
        Ok(Box::new(LocalCommitter::attach(target, staging)?))
    }

    fn recover(&self, target: &Target, receipt: Option<&[u8]>) -> Result<bool> {
        commit::recover(target, receipt)
    }
}

fn kind(found: FileType) -> FileKind {
    if found.is_file() {
        FileKind::File
    } else if found.is_dir() {
        FileKind::Directory
    } else {
        FileKind::Stream
    }
}

pub(crate) fn status(metadata: &Metadata) -> FileStatus {
    FileStatus {
        kind: kind(metadata.file_type()),
        len: metadata.len(),
        modified: [metadata.mtime(), metadata.mtime_nsec()],
        changed: metadata
            .ctime()
            .saturating_mul(1_000_000_000)
            .saturating_add(metadata.ctime_nsec()),
        version: metadata.ino(),
    }
}

//! Holds back an epoch whose `_SUCCESS` may have come before its files, as it does with rsync.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use super::listing::SUCCESS;
use crate::storage::local::status;
use crate::storage::{self, is_hidden};

/// How long an epoch with no data file must stay as it is before it counts as empty.
const EMPTY_QUIET: Duration = Duration::from_secs(5);

/// How long an epoch that is being copied must stay as it is. It spans the gap between two files.
const COPY_QUIET: Duration = Duration::from_secs(2);

/// What `hadoop fs` adds to a file's name while it copies the file.
const HADOOP_COPYING: &[u8] = b"._COPYING_";

pub(super) enum CopyProgress {
    Complete,
    Arriving,
    /// A copy's temporary file is there, and nothing has moved for a while.
    Stalled(PathBuf),
}

/// The epochs that have been held back, each with its latest change and when that was first seen.
#[derive(Default)]
pub(super) struct Settling(BTreeMap<PathBuf, (i64, Instant)>);

/// What an epoch's directory shows of how it is being written. Times are those of [`FileStatus::changed`](storage::FileStatus::changed).
#[derive(Default)]
pub(super) struct CopySigns {
    /// A temporary file whose data is not yet under its own name.
    pub temporary: Option<PathBuf>,
    last_data: Option<i64>,
    last_change: i64,
    /// The time of a `_SUCCESS` that was made here. A copied one says nothing of the files around it.
    success: Option<i64>,
}

impl Settling {
    /// How far the copy of an `epoch` with a `_SUCCESS` has come. If that was written after all its
    /// files, it is complete at once.
    pub fn progress(&mut self, epoch: &Path) -> CopyProgress {
        let signs = CopySigns::of(epoch);
        let is_in_order = signs.last_data.is_some() && signs.last_data <= signs.success;
        if is_in_order && signs.temporary.is_none() && !self.0.contains_key(epoch) {
            return CopyProgress::Complete;
        }
        let now = (signs.last_change, Instant::now());
        let seen = self.0.entry(epoch.to_owned()).or_insert(now);
        if seen.0 != now.0 {
            *seen = now;
        }
        // Old epochs need no wait, and a file server whose clock is ahead must not prolong one.
        let changed = UNIX_EPOCH + Duration::from_nanos(signs.last_change.unsigned_abs());
        let quiet = changed.elapsed().unwrap_or_default().max(seen.1.elapsed());
        match signs.temporary {
            _ if quiet < signs.last_data.map_or(EMPTY_QUIET, |_| COPY_QUIET) => {
                CopyProgress::Arriving
            }
            Some(temporary) => CopyProgress::Stalled(temporary),
            None => CopyProgress::Complete,
        }
    }
}

impl CopySigns {
    /// Files that vanish or cannot be read are passed over: reading the epoch reports those that matter.
    pub fn of(epoch: &Path) -> Self {
        if !storage::is_local(epoch) {
            return Self::in_store(epoch).unwrap_or_default();
        }
        let mut signs = Self::default();
        let mut walk = walkdir::WalkDir::new(epoch).follow_links(true).into_iter();
        while let Some(entry) = walk.next() {
            let Ok(entry) = entry else { continue };
            let (path, is_dir) = (entry.path(), entry.file_type().is_dir());
            let is_skipped = entry.depth() > 0 && is_hidden(path);
            if is_skipped && is_dir {
                walk.skip_current_dir();
            }
            let name = entry.file_name().as_bytes();
            let target = rsync_target(name).filter(|_| !is_dir);
            // `rsync --delay-updates` gathers files in `.~tmp~`.
            let is_unfinished = name == b".~tmp~"
                || name.ends_with(HADOOP_COPYING)
                || target.is_some_and(|target| !path.with_file_name(target).exists());
            if is_unfinished {
                signs.temporary = Some(path.to_owned());
            }
            let Ok(metadata) = path.metadata() else { continue };
            let time = status(&metadata).changed;
            if entry.depth() == 1 && name == SUCCESS.as_bytes() {
                signs.success = (metadata.ctime() <= metadata.mtime() + 1).then_some(time);
            } else if is_skipped && target.is_none() {
                continue;
            } else if !is_dir {
                signs.last_data = signs.last_data.max(Some(time));
            }
            signs.last_change = signs.last_change.max(time);
        }
        signs
    }

    /// One listing has to do in HDFS and S3, where rsync's hidden files do not occur.
    fn in_store(epoch: &Path) -> Option<Self> {
        let storage = storage::of(epoch).ok()?;
        let (files, success) =
            (storage.list(epoch).ok()?, storage.stat(&epoch.join(SUCCESS)).ok()?);
        let last_data = files.iter().map(|file| file.1.changed).max();
        let mut paths = files.into_iter().map(|file| file.0);
        Some(Self {
            temporary: paths.find(|path| path.as_os_str().as_bytes().ends_with(HADOOP_COPYING)),
            last_data,
            last_change: last_data.unwrap_or_default().max(success.changed),
            // S3 counts whole seconds, so a file with the same time may have come later.
            success: Some(success.changed - 1),
        })
    }
}

/// The data file that `name` is to become, if it has the form of rsync's `.NAME.XXXXXX`.
fn rsync_target(name: &[u8]) -> Option<&Path> {
    let (target, [b'.', random @ ..]) = name.strip_prefix(b".")?.split_last_chunk::<7>()? else {
        return None;
    };
    let target = Path::new(std::ffi::OsStr::from_bytes(target));
    (random.iter().all(u8::is_ascii_alphanumeric) && !is_hidden(target)).then_some(target)
}

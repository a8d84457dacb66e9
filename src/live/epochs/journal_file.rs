//! The file that holds a journal's lines, and how one job at a time gets to write it.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::storage::local::{if_found, sync_names};
use crate::storage::{self, SmallFile, Storage};

/// How long the lock is waited for. A killed job keeps it until its memory has been freed.
const PATIENCE: Duration = Duration::from_secs(2);

/// A failure with [`ErrorKind::WouldBlock`] means that another job has the file, and one with
/// [`ErrorKind::AlreadyExists`] that another job has taken it.
pub(super) trait JournalFile {
    /// Keeps only the first `len` bytes.
    fn truncate(&mut self, len: usize) -> io::Result<()>;

    /// Replaces the first bytes by as many others, no later than the next `append`.
    fn overwrite_start(&mut self, bytes: &[u8]) -> io::Result<()>;

    /// Adds a line, which then outlasts the process.
    fn append(&mut self, line: &[u8]) -> io::Result<()>;

    /// Makes the names in the file's directory outlast a power failure.
    fn sync_directory(&self) -> io::Result<()>;

    /// Makes the lines outlast a power failure.
    fn sync(&self) -> io::Result<()>;
}

/// Opens or creates the file at `path` in `storage`, and returns it with its bytes.
pub(super) fn open(
    storage: &'static dyn Storage,
    path: &Path,
) -> io::Result<(Box<dyn JournalFile>, Vec<u8>)> {
    if storage::is_local(path) {
        let (mut own, mut text) = (LockedFile::open(path)?, Vec::new());
        own.file.read_to_end(&mut text)?;
        return Ok((Box::new(own), text));
    }
    let stored = if_found(storage.read_small(path))?;
    let text = stored.as_ref().map_or_else(Vec::new, |stored| stored.bytes.clone());
    let mark = format!("{{\"writer\":\"{:016x}\"}}", RandomState::new().hash_one(()));
    Ok((
        Box::new(ReplacedFile { storage, path: path.into(), stored, text: text.clone(), mark }),
        text,
    ))
}

/// A local file, which is appended to under a lock that ends with the process.
struct LockedFile {
    path: PathBuf,
    file: File,
}

impl LockedFile {
    fn open(path: &Path) -> io::Result<Self> {
        path.parent().into_iter().try_for_each(fs::create_dir_all)?;
        let file = File::options().read(true).append(true).create(true).open(path)?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                locked => return Ok(locked.map(|()| Self { path: path.into(), file })?),
            }
        }
    }
}

impl JournalFile for LockedFile {
    fn truncate(&mut self, len: usize) -> io::Result<()> {
        self.file.set_len(len as u64)
    }

    fn overwrite_start(&mut self, bytes: &[u8]) -> io::Result<()> {
        // The locked descriptor can only append.
        File::options().write(true).open(&self.path)?.write_all_at(bytes, 0)
    }

    fn append(&mut self, line: &[u8]) -> io::Result<()> {
        self.file.write_all(line)
    }

    fn sync_directory(&self) -> io::Result<()> {
        self.path.parent().into_iter().try_for_each(sync_names)
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
}

/// A file in HDFS or S3. Those have no such lock, so the file is replaced whole, on condition that it is
/// as this job last saw it. A job takes it from any other by writing it, and the other's next write fails.
struct ReplacedFile {
    storage: &'static dyn Storage,
    path: PathBuf,
    stored: Option<SmallFile>,
    text: Vec<u8>,
    /// Follows the text, so that no two jobs write the same bytes. It has no line end, so readers skip it.
    mark: String,
}

impl ReplacedFile {
    fn store(&mut self) -> io::Result<()> {
        let bytes = [&self.text[..], self.mark.as_bytes()].concat();
        self.stored = Some(self.storage.replace_small(&self.path, self.stored.as_ref(), &bytes)?);
        Ok(())
    }
}

impl JournalFile for ReplacedFile {
    fn truncate(&mut self, len: usize) -> io::Result<()> {
        self.text.truncate(len);
        self.store()
    }

    fn overwrite_start(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.text[..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn append(&mut self, line: &[u8]) -> io::Result<()> {
        self.text.extend_from_slice(line);
        self.store()
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}

/// What to tell the user, if `cause` means that another job writes `dir`.
pub(super) fn rivalry(cause: &io::Error, dir: &Path) -> Option<String> {
    let name = dir.display();
    match cause.kind() {
        ErrorKind::WouldBlock => Some(format!(
            "another job is writing {name} and holds its lock; stop that job, or write elsewhere"
        )),
        ErrorKind::AlreadyExists if !storage::is_local(dir) => Some(format!(
            "another job is writing {name}, and has taken it over from this one; run one job at a time"
        )),
        _ => None,
    }
}

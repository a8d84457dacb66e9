//! Opening and reading local files.

use std::fs::{File, Metadata};
use std::io::{self, IsTerminal, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::pipe::Pipe;
use super::socket;
use crate::Abort;
use crate::storage::file::changed;
use crate::storage::{FileVersion, Opened, RandomAccess, STDIN, attempt};

/// What one process knows of a local file's version. Hosts may number inodes differently, so each
/// process notes its own.
#[derive(Default)]
pub(in crate::storage) struct LocalVersion {
    /// A regular file that has no path to be opened by.
    pub descriptor: Option<Arc<File>>,
    /// The file's inode and modification time when this process first saw it.
    identity: OnceLock<(u64, i64)>,
}

pub(super) fn open(path: &Path, abort: &Abort) -> io::Result<Opened> {
    // A named pipe loses its bytes even to a reader that only opens it.
    attempt::warn_of(|| {
        let is_pipe = std::fs::metadata(path).ok()?.file_type().is_fifo();
        is_pipe.then(|| has_read(path))
    });
    let mut file = if path == Path::new(STDIN) {
        io::stdin().as_fd().try_clone_to_owned()?.into()
    } else {
        socket::inherited(path).map_or_else(|| File::open(path), Ok)?
    };
    let metadata = file.metadata()?;
    // The kernel's own files claim to be empty, and standard input may be part read.
    let is_regular = metadata.is_file()
        && (metadata.len() > 0 || FileExt::read_at(&file, &mut [0], 0)? == 0)
        && file.stream_position()? == 0;
    if !is_regular {
        let can_be_read_again = metadata.file_type().is_char_device() && !file.is_terminal();
        attempt::warn_of(|| (!can_be_read_again).then(|| has_read(path)));
        return Ok(Opened::Stream(Box::new(Pipe::new(file, abort.clone())?)));
    }
    let file = Arc::new(file);
    let descriptor = is_descriptor(path).then(|| Arc::clone(&file));
    let local = LocalVersion { descriptor, identity: identity(&metadata).into() };
    Ok(Opened::File(file, FileVersion { size: metadata.len(), local, remote: None }))
}

fn has_read(pipe: &Path) -> String {
    let name = if pipe == Path::new(STDIN) { "standard input".as_ref() } else { pipe };
    format!("has read from {}, which cannot be read again; give it a file", name.display())
}

pub(super) fn open_version(
    path: &Path,
    version: &FileVersion,
) -> io::Result<Arc<dyn RandomAccess>> {
    let FileVersion { size, local, .. } = version;
    let file = local.descriptor.clone().map_or_else(|| File::open(path).map(Arc::new), Ok)?;
    let metadata = file.metadata()?;
    let now = identity(&metadata);
    let then = *local.identity.get_or_init(|| now);
    if now.0 != then.0 || metadata.len() < *size || (metadata.len() == *size && now != then) {
        return Err(changed());
    }
    Ok(file)
}

/// Whether `path` names something that this process has open, and so means nothing to another.
fn is_descriptor(path: &Path) -> bool {
    [STDIN, "/dev/stdin"].map(Path::new).contains(&path) || path.starts_with("/dev/fd")
}

fn identity(metadata: &Metadata) -> (u64, i64) {
    let modified = metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec());
    (metadata.ino(), modified)
}

impl RandomAccess for File {
    fn read_at(&self, offset: u64, out: &mut [u8]) -> io::Result<usize> {
        FileExt::read_at(self, out, offset)
    }

    fn append_at(&self, offset: u64, count: usize, out: &mut Vec<u8>) -> io::Result<usize> {
        let room = &mut out.spare_capacity_mut()[..count];
        let read = rustix::io::retry_on_intr(|| {
            rustix::io::pread(self, &mut *room, offset).map(|(filled, _)| filled.len())
        })?;
        // SAFETY: `pread` has initialised the first `read` bytes of the spare capacity.
        unsafe { out.set_len(out.len() + read) };
        Ok(read)
    }
}

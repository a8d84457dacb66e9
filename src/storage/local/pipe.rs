//! Pipes at either end of a job.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::sync::Mutex;

use rustix::event::{PollFd, PollFlags, Timespec};

use crate::Abort;

/// A pipe or device. Waiting for it ends when the job fails.
pub(super) struct Pipe {
    file: File,
    abort: Abort,
    /// A terminal gives more after it has signalled the end.
    ended: bool,
    /// Its entry in [`OPEN_PIPES`], if it can be read only once.
    identity: Option<(u64, u64)>,
}

/// The device and inode of each pipe that is being read. Two readers would each get pieces of it.
static OPEN_PIPES: Mutex<Vec<(u64, u64)>> = Mutex::new(Vec::new());

impl Pipe {
    pub fn new(file: File, abort: Abort) -> io::Result<Self> {
        let found = file.metadata()?;
        // A file with a size comes here only as a part-read descriptor, whose offset readers share.
        let kind = found.file_type();
        let is_shared = kind.is_fifo() || kind.is_socket() || (kind.is_file() && found.len() > 0);
        let identity = is_shared.then(|| (found.dev(), found.ino()));
        let mut open = OPEN_PIPES.lock().unwrap();
        if identity.is_some_and(|own| open.contains(&own)) {
            return Err(io::Error::other(
                "it is named twice, and can be read only once; save it to a file",
            ));
        }
        open.extend(identity);
        grow(&file);
        Ok(Self { file, abort, ended: false, identity })
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        OPEN_PIPES.lock().unwrap().retain(|&open| Some(open) != self.identity);
    }
}

impl Read for Pipe {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let patience = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
        while !self.ended && !out.is_empty() {
            self.abort.check().map_err(io::Error::other)?;
            if rustix::event::poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&patience))?
                > 0
            {
                let read = self.file.read(out)?;
                self.ended = read == 0;
                return Ok(read);
            }
        }
        Ok(0)
    }
}

/// Lets a pipe hold the most that any user may ask for, so that its two ends wake less often. It
/// does nothing to other files.
#[cfg(target_os = "linux")]
pub fn grow(pipe: impl AsFd) {
    const SIZE: usize = 1 << 20;
    if rustix::pipe::fcntl_getpipe_size(&pipe).is_ok_and(|size| size < SIZE) {
        let _ = rustix::pipe::fcntl_setpipe_size(&pipe, SIZE);
    }
}

#[cfg(not(target_os = "linux"))]
pub fn grow(_pipe: impl AsFd) {}

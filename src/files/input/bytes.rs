//! Readers of a file's raw bytes that never come up short in silence.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::sync::{Arc, Mutex};

use rustix::event::{PollFd, PollFlags, Timespec};

use crate::Abort;

/// Any source of bytes.
pub(super) type Reader = Box<dyn Read + Send>;

pub(super) fn changed() -> io::Error {
    io::Error::other("the file changed while it was being read")
}

/// A regular file from `offset` to the `end` that it had when the job began.
pub(super) struct FileSlice {
    pub file: Arc<File>,
    pub offset: u64,
    pub end: u64,
}

impl FileSlice {
    /// Appends up to `count` bytes to `out`, fewer only at the end, without first zeroing their place.
    pub fn append(&mut self, count: usize, out: &mut Vec<u8>) -> io::Result<usize> {
        let count = self.end.saturating_sub(self.offset).min(count as u64) as usize;
        out.reserve_exact(count);
        let goal = out.len() + count;
        while out.len() < goal {
            let missing = goal - out.len();
            let room = &mut out.spare_capacity_mut()[..missing];
            let read = match rustix::io::pread(&*self.file, room, self.offset) {
                Ok(([], _)) => return Err(changed()),
                Ok((filled, _)) => filled.len(),
                Err(rustix::io::Errno::INTR) => continue,
                Err(errno) => return Err(errno.into()),
            };
            // SAFETY: `pread` has initialised the first `read` bytes of the spare capacity.
            unsafe { out.set_len(out.len() + read) };
            self.offset += read as u64;
        }
        Ok(count)
    }
}

impl Read for FileSlice {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.end.saturating_sub(self.offset).min(out.len() as u64) as usize;
        let read = self.file.read_at(&mut out[..count], self.offset)?;
        self.offset += read as u64;
        if read == 0 && count > 0 { Err(changed()) } else { Ok(read) }
    }
}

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
        crate::files::pipe::grow(&file);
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

/// Lets `look` read from `reader`, which then gives the same bytes again.
pub(super) fn peek<T>(reader: &mut Reader, look: impl FnOnce(Reader) -> T) -> T {
    struct Recorder(Arc<Mutex<(Reader, Vec<u8>)>>);
    impl Read for Recorder {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            let (reader, seen) = &mut *self.0.lock().unwrap();
            reader.read(out).inspect(|&read| seen.extend_from_slice(&out[..read]))
        }
    }
    /// Frees the bytes as soon as they have been read again.
    struct Replay(Cursor<Vec<u8>>);
    impl Read for Replay {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            let read = self.0.read(out)?;
            if self.0.position() == self.0.get_ref().len() as u64 {
                self.0 = Cursor::default();
            }
            Ok(read)
        }
    }
    let shared =
        Arc::new(Mutex::new((std::mem::replace(reader, Box::new(io::empty())), Vec::new())));
    let outcome = look(Box::new(Recorder(Arc::clone(&shared))));
    let shared = Arc::into_inner(shared).expect("`look` does not keep its reader");
    let (rest, seen) = shared.into_inner().unwrap();
    *reader = Box::new(Replay(Cursor::new(seen)).chain(rest));
    outcome
}

/// Appends up to `count` bytes to `out`, fewer only at the end.
pub(super) fn append(reader: &mut dyn Read, count: usize, out: &mut Vec<u8>) -> io::Result<usize> {
    out.reserve_exact(count);
    reader.take(count as u64).read_to_end(out)
}

//! A stored file, and reading ranges of one version of it.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::local::LocalVersion;
use super::remote::RemoteVersion;

/// Bytes that are read in order.
pub(crate) type ByteStream = Box<dyn Read + Send>;

/// What is at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    /// A regular file or an object.
    File,
    Directory,
    /// A pipe or a device.
    Stream,
}

/// What a storage knows of a path without opening it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FileStatus {
    pub kind: FileKind,
    pub len: u64,
    /// Its modification time, as seconds from 1970 and nanoseconds. A copy may carry this over.
    pub modified: [i64; 2],
    /// When it was last written or renamed, in nanoseconds from 1970. No program can set this back on a
    /// local file. HDFS and S3 have only the modification time.
    pub changed: i64,
    /// A number that differs once the file has been replaced: a hash of its ETag on S3, its modification
    /// time on HDFS, and its inode locally.
    pub version: u64,
}

impl FileStatus {
    /// A directory of which nothing more is known.
    pub(super) const DIRECTORY: Self =
        Self { kind: FileKind::Directory, len: 0, modified: [0; 2], changed: 0, version: 0 };

    /// The bytes of a regular file.
    pub fn size(self) -> Option<u64> {
        (self.kind == FileKind::File).then_some(self.len)
    }
}

/// What [`Storage::open`](super::Storage::open) found.
pub(crate) enum Opened {
    /// A file that can be read at any offset, and opened again.
    File(Arc<dyn RandomAccess>, FileVersion),
    /// A pipe or a device, whose bytes come once.
    Stream(ByteStream),
}

impl Opened {
    /// All of its bytes, in order.
    pub fn into_stream(self) -> ByteStream {
        match self {
            Self::File(file, version) => Box::new(FileRange { file, offset: 0, end: version.size }),
            Self::Stream(stream) => stream,
        }
    }
}

/// Identifies the contents that a file had when the job first opened it.
///
/// It has a field for each storage's own evidence, which only that storage reads.
#[derive(Serialize, Deserialize)]
pub(crate) struct FileVersion {
    pub size: u64,
    #[serde(skip)]
    pub(super) local: LocalVersion,
    pub(super) remote: Option<Box<StoreVersion>>,
}

/// The evidence of a remote file's version.
#[derive(Serialize, Deserialize)]
pub(super) struct StoreVersion {
    /// What the store tells versions apart by, such as an ETag.
    pub tag: String,
    #[serde(skip)]
    pub own: RemoteVersion,
}

impl FileVersion {
    pub(super) fn remote(size: u64, tag: String, own: RemoteVersion) -> Self {
        Self {
            size,
            local: LocalVersion::default(),
            remote: Some(Box::new(StoreVersion { tag, own })),
        }
    }

    /// Whether other processes can open the file too. They cannot open this one's standard input.
    pub fn is_shared(&self) -> bool {
        self.local.descriptor.is_none()
    }
}

/// One version of a file, open for reads at any offset by any number of threads.
///
/// Callers ask only for bytes within the version's size, so a short read means that the file has changed.
pub(crate) trait RandomAccess: Send + Sync {
    /// Reads some bytes at `offset` into `out`, and returns how many.
    fn read_at(&self, offset: u64, out: &mut [u8]) -> io::Result<usize>;

    /// Appends up to `count` bytes at `offset` to `out`, and returns how many. `out` has room for them,
    /// so they can be read straight into its spare capacity.
    fn append_at(&self, offset: u64, count: usize, out: &mut Vec<u8>) -> io::Result<usize>;

    /// Says that `ranges` will be read soon, so that a remote file can fetch them side by side.
    ///
    /// The bytes serve every handle on this version. They are freed when this handle has read to
    /// their end, or is dropped.
    fn will_read(&self, _ranges: &[Range<u64>]) {}
}

/// A cursor over the bytes of a file from `offset` to `end`. It fails rather than stop short.
#[derive(Clone)]
pub(crate) struct FileRange {
    pub file: Arc<dyn RandomAccess>,
    pub offset: u64,
    pub end: u64,
}

impl FileRange {
    /// Appends up to `count` bytes to `out`, fewer only at the end, without first zeroing their place.
    pub fn append(&mut self, count: usize, out: &mut Vec<u8>) -> io::Result<usize> {
        let count = self.at_most(count);
        out.reserve_exact(count);
        let goal = out.len() + count;
        while out.len() < goal {
            match self.file.append_at(self.offset, goal - out.len(), out)? {
                0 => return Err(changed()),
                read => self.offset += read as u64,
            }
        }
        Ok(count)
    }

    fn at_most(&self, count: usize) -> usize {
        self.end.saturating_sub(self.offset).min(count as u64) as usize
    }
}

impl Read for FileRange {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.at_most(out.len());
        if count == 0 {
            return Ok(0);
        }
        let read = self.file.read_at(self.offset, &mut out[..count])?;
        self.offset += read as u64;
        if read == 0 { Err(changed()) } else { Ok(read) }
    }
}

pub(super) fn changed() -> io::Error {
    io::Error::other("the file changed while it was being read")
}

//! The bytes of one member of a zip archive.
//!
//! Reading in order inflates them as it goes. The first read from anywhere else, as of a Parquet footer, checks
//! the whole member and, if it is deflated, unpacks it into a spill file.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, Read};
use std::ops::{Deref, Range};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use zip::CompressionMethod;
use zip::read::ZipFileEntry;

use crate::files::input::decode::buffered;
use crate::memory::SpillDir;
use crate::storage::{self, ByteStream, FileRange, FileVersion, RandomAccess};

/// The fixed part of the header before a member's data. Its last four bytes give the lengths of the rest.
const LOCAL_HEADER: usize = 30;

/// A value that clones share, and that other processes get a copy of.
struct Shared<T>(Arc<T>);

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Serialize> Serialize for Shared<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        T::serialize(self, out)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Shared<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        T::deserialize(from).map(|value| Self(value.into()))
    }
}

/// One version of a zip archive. Clones share it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Archive {
    path: Shared<OsString>,
    version: Shared<FileVersion>,
}

impl Archive {
    pub fn new(path: &Path, version: FileVersion) -> Self {
        Self { path: Shared(Arc::new(path.into())), version: Shared(version.into()) }
    }

    pub fn path(&self) -> &Path {
        Path::new(&*self.path)
    }

    pub fn size(&self) -> u64 {
        self.version.size
    }

    fn open(&self) -> io::Result<Arc<dyn RandomAccess>> {
        storage::of(self.path()).map_err(io::Error::other)?.open_version(self.path(), &self.version)
    }
}

/// The one spill file for all of an input's members that have been unpacked, and its length.
pub(crate) struct UnpackedFiles {
    pub dir: SpillDir,
    file: Mutex<Option<(Arc<File>, u64)>>,
}

impl UnpackedFiles {
    pub fn new(dir: SpillDir) -> Self {
        Self { dir, file: Mutex::new(None) }
    }

    /// Adds the `size` bytes of `bytes`, and returns where they start.
    fn add(&self, mut bytes: impl BufRead, size: u64) -> io::Result<(Arc<File>, u64)> {
        let (file, start) = {
            let mut slot = self.file.lock().unwrap();
            let (file, len) = match &mut *slot {
                Some(made) => made,
                None => slot.insert((self.dir.create().map_err(io::Error::other)?.into(), 0)),
            };
            (Arc::clone(file), std::mem::replace(len, *len + size))
        };
        let mut offset = start;
        while let piece @ [_, ..] = bytes.fill_buf()? {
            self.dir.on_disk(file.write_all_at(piece, offset)).map_err(io::Error::other)?;
            let len = piece.len();
            bytes.consume(len);
            offset += len as u64;
        }
        Ok((file, start))
    }
}

/// A file in a zip archive. Clones share it.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::files::input) struct Member(Shared<MemberState>);

#[derive(Serialize, Deserialize)]
struct MemberState {
    archive: Archive,
    header_start: u64,
    /// Its bytes in the archive, and once inflated.
    stored_size: u64,
    size: u64,
    is_deflated: bool,
    crc: u32,
    #[serde(skip)]
    unpacked: OnceLock<Arc<UnpackedFiles>>,
    /// Once it has been checked: the spill file that holds it, unless the archive does, and where it starts.
    #[serde(skip)]
    place: Mutex<Option<(Option<Arc<File>>, u64)>>,
}

impl Member {
    pub(super) fn new(archive: &Archive, entry: &ZipFileEntry<'_>) -> Self {
        let state = MemberState {
            archive: archive.clone(),
            header_start: entry.header_start(),
            stored_size: entry.compressed_size(),
            size: entry.size(),
            is_deflated: entry.compression() == CompressionMethod::Deflated,
            crc: entry.crc32(),
            unpacked: OnceLock::new(),
            place: Mutex::new(None),
        };
        Self(Shared(state.into()))
    }

    /// Says where it is unpacked, if it has to be. Each process does this before it reads the member.
    pub fn unpack_into(&self, files: &Arc<UnpackedFiles>) {
        self.0.unpacked.get_or_init(|| Arc::clone(files));
    }

    pub fn archive_path(&self) -> &Path {
        self.0.archive.path()
    }

    pub fn size(&self) -> u64 {
        self.0.size
    }

    /// Roughly the memory that it takes.
    pub fn memory(&self) -> usize {
        size_of::<MemberState>() + size_of::<(OsString, FileVersion)>()
    }

    /// Its bytes from `offset`.
    pub fn slice(&self, offset: u64) -> io::Result<FileRange> {
        let (member, archive) = (self.clone(), self.0.archive.open()?);
        let open =
            OpenMember { member, archive, in_order: Mutex::new(None), whole: OnceLock::new() };
        Ok(FileRange { file: Arc::new(open), offset, end: self.size() })
    }
}

struct OpenMember {
    member: Member,
    archive: Arc<dyn RandomAccess>,
    in_order: Mutex<Option<CheckedBytes>>,
    /// A file that holds the member's checked bytes, and where they start.
    whole: OnceLock<(Arc<dyn RandomAccess>, u64)>,
}

impl OpenMember {
    /// Its bytes as the archive stores them.
    fn stored(&self) -> io::Result<FileRange> {
        let MemberState { archive, header_start, stored_size, .. } = &*self.member.0;
        let (file, mut header) = (Arc::clone(&self.archive), [0; LOCAL_HEADER]);
        let mut bytes = FileRange { file, offset: *header_start, end: archive.size() };
        bytes.read_exact(&mut header).map_err(as_damage)?;
        let length = |at: usize| u64::from(u16::from_le_bytes([header[at], header[at + 1]]));
        let offset = bytes.offset + length(LOCAL_HEADER - 4) + length(LOCAL_HEADER - 2);
        if !header.starts_with(b"PK\x03\x04") || offset + stored_size > bytes.end {
            return Err(damaged("its header is not where the archive's index says"));
        }
        Ok(FileRange { offset, end: offset + stored_size, ..bytes })
    }

    fn checked(&self, stored: FileRange) -> CheckedBytes {
        let bytes: ByteStream = match self.member.0.is_deflated {
            true => Box::new(flate2::bufread::DeflateDecoder::new(buffered(stored))),
            false => Box::new(stored),
        };
        CheckedBytes { member: self.member.clone(), bytes, offset: 0, crc: flate2::Crc::new() }
    }

    fn whole(&self) -> io::Result<&(Arc<dyn RandomAccess>, u64)> {
        if let Some(whole) = self.whole.get() {
            return Ok(whole);
        }
        let member = &*self.member.0;
        let mut place = member.place.lock().unwrap();
        let (spill, start) = match &*place {
            Some(place) => place.clone(),
            None => {
                let stored = self.stored()?;
                let (start, mut bytes) = (stored.offset, buffered(self.checked(stored)));
                let found = if member.is_deflated {
                    let files = member.unpacked.get().expect("its input has a spill file");
                    files.add(bytes, member.size).map(|(file, start)| (Some(file), start))?
                } else {
                    io::copy(&mut bytes, &mut io::sink()).map(|_| (None, start))?
                };
                place.insert(found).clone()
            }
        };
        let file = spill.map_or_else(|| Arc::clone(&self.archive), |file| file as _);
        Ok(self.whole.get_or_init(|| (file, start)))
    }
}

impl RandomAccess for OpenMember {
    fn read_at(&self, offset: u64, out: &mut [u8]) -> io::Result<usize> {
        if self.whole.get().is_none() {
            let mut in_order = self.in_order.lock().unwrap();
            if offset == 0 && in_order.is_none() {
                *in_order = Some(self.checked(self.stored()?));
            }
            if let Some(bytes) = in_order.as_mut().filter(|bytes| bytes.offset == offset) {
                return bytes.read(out);
            }
        }
        let (file, start) = self.whole()?;
        file.read_at(start + offset, out)
    }

    fn append_at(&self, offset: u64, count: usize, out: &mut Vec<u8>) -> io::Result<usize> {
        if let Some((file, start)) = self.whole.get() {
            return file.append_at(start + offset, count, out);
        }
        let len = out.len();
        out.resize(len + count.min(64 << 10), 0);
        let read = self.read_at(offset, &mut out[len..]);
        out.truncate(len + read.as_ref().map_or(0, |&read| read));
        read
    }

    fn will_read(&self, ranges: &[Range<u64>]) {
        let MemberState { header_start, stored_size, .. } = *self.member.0;
        match (self.whole.get(), ranges) {
            (Some((file, start)), _) => {
                let moved = ranges.iter().map(|range| start + range.start..start + range.end);
                file.will_read(&Vec::from_iter(moved));
            }
            (None, [Range { start: 0, end }]) => {
                let stored = header_start..header_start + stored_size.min(*end);
                self.archive.will_read(&[stored]);
            }
            _ => {}
        }
    }
}

/// A member's bytes in order. The read that reaches their end fails if they are not what the index says.
struct CheckedBytes {
    member: Member,
    bytes: ByteStream,
    offset: u64,
    crc: flate2::Crc,
}

impl Read for CheckedBytes {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let MemberState { size, crc, .. } = *self.member.0;
        let wanted = (size - self.offset).min(out.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let read = self.bytes.read(&mut out[..wanted]).map_err(as_damage)?;
        self.crc.update(&out[..read]);
        self.offset += read as u64;
        if read == 0 || (self.offset == size && self.bytes.read(&mut [0]).map_err(as_damage)? > 0) {
            return Err(damaged("its length is not the one that the archive's index gives"));
        }
        if self.offset == size && self.crc.sum() != crc {
            return Err(damaged("its checksum does not match"));
        }
        Ok(read)
    }
}

fn damaged(how: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("{how}, so the zip archive is damaged; get a whole copy"))
}

/// Tells a fault in the bytes from a failure to get them.
fn as_damage(cause: io::Error) -> io::Error {
    use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
    let is_damage = matches!(cause.kind(), InvalidData | InvalidInput | UnexpectedEof);
    if is_damage && cause.raw_os_error().is_none() {
        damaged(format!("it cannot be unpacked ({cause})"))
    } else {
        cause
    }
}

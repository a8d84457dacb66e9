//! One file of an input: what it is, and how to get at its bytes.

mod description;
mod name;

use std::any::Any;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::ops::{Deref, DerefMut};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use self::description::{FileDescription, SharedDescription};
use self::name::FileName;
use super::ReadContext;
use super::bytes::{append, peek};
use super::decode::decode;
use super::format::{self, Detected, FileMetadata, InputFormat};
use super::layout::SchemaDetector;
use super::sparse::Sparse;
use super::zip::Member;
use crate::format::Format;
use crate::format::text::sniff;
use crate::storage::{self, ByteStream, FileRange, FileVersion, Opened, STDIN};
use crate::{Error, Result};

/// One file of an input. Process 0 examines it, and sends the others all but its handles.
#[derive(Serialize, Deserialize)]
pub(super) struct InputFile {
    file_name: FileName,
    /// `None` for a pipe, or a `member` of a zip archive.
    version: Option<FileVersion>,
    pub member: Option<Member>,
    description: SharedDescription,
    /// An input may have a great many files, and few need any.
    #[serde(skip)]
    handles: OnceLock<Box<Handles>>,
}

#[derive(Default)]
struct Handles {
    /// A pipe's decoded bytes, until a reader takes them.
    pipe: Option<Mutex<Option<ByteStream>>>,
    metadata: OnceLock<FileMetadata>,
}

impl Deref for InputFile {
    type Target = FileDescription;

    fn deref(&self) -> &FileDescription {
        &self.description.0
    }
}

impl DerefMut for InputFile {
    fn deref_mut(&mut self) -> &mut FileDescription {
        Arc::make_mut(&mut self.description.0)
    }
}

impl InputFile {
    /// Opens the `detector`'s file and settles how to read it.
    pub fn examine(detector: SchemaDetector<'_>) -> Result<Self> {
        let SchemaDetector { path, reading, .. } = detector;
        let fail = |cause| detector.error(cause);
        let member = detector.member()?;
        let (raw, own_bytes, version) = open(&detector, member.as_ref())?;
        let mut decoded = decode((raw, own_bytes.as_ref()), path, reading).map_err(fail)?;
        let is_pipe = own_bytes.is_none();
        // A member's lines are read in order, so that it need not be unpacked.
        let own_bytes = own_bytes.filter(|_| member.is_none() || !decoded.format.has_lines());
        let Detected { layout, is_splittable, rows_start, is_transcoded_by_split, metadata } =
            decoded.format.detect(&detector, &mut decoded, own_bytes)?;
        let path = path.as_os_str().as_bytes();
        let (directory, file_name) =
            path.split_at(memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1));
        let description = FileDescription {
            directory: directory.into(),
            is_local: member.is_none() && !version.as_ref().is_some_and(FileVersion::is_shared),
            is_splittable,
            rows_start,
            is_transcoded_by_split,
            is_compressed: decoded.is_compressed,
            layout,
            columns: Sparse::default(),
            header: None,
            has_comments: false,
            has_titles: false,
        };
        let handles = (is_pipe || metadata.is_some()).then(|| Handles {
            pipe: is_pipe.then(|| Mutex::new(Some(decoded.reader))),
            metadata: metadata.map_or_else(OnceLock::new, OnceLock::from),
        });
        Ok(Self {
            file_name: file_name.into(),
            version,
            member,
            description: SharedDescription(description.into()),
            handles: handles.map(Box::new).map_or_else(OnceLock::new, OnceLock::from),
        })
    }

    /// Frees what it no longer needs, once its input has taken its findings.
    pub fn shrink(&mut self) {
        if Arc::strong_count(&self.description.0) > 1 {
            return;
        }
        self.layout.findings = Sparse::default();
        if self.columns.reorder.is_none() && self.columns.widened.is_empty() {
            self.columns = Sparse::default();
        }
        self.description.share();
    }

    pub fn path(&self) -> PathBuf {
        OsString::from_vec([&*self.directory, self.file_name.bytes()].concat()).into()
    }

    /// Its bytes, unless it is a pipe.
    pub fn size(&self) -> Option<u64> {
        self.version.as_ref().map(|version| version.size).or(self.member.as_ref().map(Member::size))
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        display_name(&self.path())
    }

    /// The implementation that reads it.
    pub fn format(&self) -> &'static dyn InputFormat {
        format::of(self.layout.format)
    }

    /// Whether it is text that is split at line ends, each split making one chunk.
    pub fn has_line_splits(&self) -> bool {
        self.is_splittable && self.format().has_lines()
    }

    /// Where the input's `column` is in this file.
    pub fn place_of(&self, column: usize) -> usize {
        self.columns
            .reorder
            .as_ref()
            .and_then(|order| order.get(column))
            .map_or(column, |&place| place)
    }

    /// The error for a failure to read it.
    pub fn error(&self, cause: io::Error) -> Error {
        read_error(&self.name(), cause)
    }

    /// A regular file's bytes from `offset`. Growth is ignored; any other change is an error.
    pub fn slice(&self, offset: u64) -> io::Result<FileRange> {
        if let Some(member) = &self.member {
            return member.slice(offset);
        }
        let version =
            self.version.as_ref().ok_or_else(|| io::Error::other("only process 0 reads a pipe"))?;
        let path = self.path();
        let storage = storage::of(&path).map_err(io::Error::other)?;
        Ok(FileRange { file: storage.open_version(&path, version)?, offset, end: version.size })
    }

    /// The decoded bytes from the start, counting the raw ones into `progress`. A pipe has them once.
    pub fn decoded(
        &self,
        reading: &ReadContext,
        progress: impl FnMut(usize) + Send + 'static,
    ) -> io::Result<ByteStream> {
        if let Some(pipe) = self.pipe() {
            let taken = pipe.lock().unwrap().take();
            let pipe = taken.ok_or_else(|| io::Error::other("a pipe can be read only once"))?;
            return Ok(Box::new(ProgressReader(pipe, progress)));
        }
        let whole = self.slice(0)?;
        let raw = Box::new(ProgressReader(whole.clone(), progress));
        Ok(decode((raw, Some(&whole)), &self.path(), reading)?.reader)
    }

    /// Lets `look` read the decoded bytes, and leaves a pipe's to be read again.
    pub fn preview<T>(
        &self,
        reading: &ReadContext,
        look: impl FnOnce(ByteStream) -> T,
    ) -> io::Result<T> {
        let mut decoded = self.decoded(reading, |_| ())?;
        if self.size().is_some() {
            return Ok(look(decoded));
        }
        let seen = peek(&mut decoded, look);
        self.put_back(decoded);
        Ok(seen)
    }

    /// Copies a pipe to `spool`, and lets `look` read all of it without holding it in memory.
    pub fn preview_spooled<T>(
        &self,
        reading: &ReadContext,
        mut spool: File,
        look: impl FnOnce(ByteStream) -> T,
    ) -> io::Result<T> {
        let end = io::copy(&mut self.decoded(reading, |_| ())?, &mut spool)?;
        let whole = Box::new(FileRange { file: Arc::new(spool), offset: 0, end });
        self.put_back(whole.clone());
        Ok(look(whole))
    }

    fn pipe(&self) -> Option<&Mutex<Option<ByteStream>>> {
        self.handles.get()?.pipe.as_ref()
    }

    fn put_back(&self, bytes: ByteStream) {
        *self.pipe().expect("it is a pipe").lock().unwrap() = Some(bytes);
    }

    /// The most that one reader of it may keep of pages, dictionaries and footers, if it is columnar.
    pub fn columnar_memory(&self, reading: &ReadContext) -> usize {
        let is_columnar =
            matches!(self.layout.format, Format::Parquet | Format::Orc | Format::Arrow);
        let plain = self.layout.text_size.map_or(usize::MAX, |size| size.get() as usize);
        if is_columnar { plain.saturating_mul(2).min(reading.columnar_memory()) } else { 0 }
    }

    /// Roughly the memory that it takes for the whole job.
    pub fn memory(&self) -> usize {
        self.member.as_ref().map_or(0, Member::memory)
            + size_of::<Self>()
            + self.file_name.memory()
            + self.description.memory()
    }

    /// What all its readers in this process share. The first to ask has to `load` it.
    pub fn metadata<T: Any + Send + Sync>(
        &self,
        load: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<&T> {
        let slot = &self.handles.get_or_init(Box::default).metadata;
        let metadata = match slot.get() {
            Some(metadata) => metadata,
            None => {
                let loaded = load()?;
                slot.get_or_init(|| Box::new(loaded))
            }
        };
        Ok((**metadata).downcast_ref().expect("a format has one type of metadata"))
    }
}

/// The bytes of the `detector`'s file or its `member`: in order and, unless it is a pipe, at any offset.
fn open(
    detector: &SchemaDetector<'_>,
    member: Option<&Member>,
) -> Result<(ByteStream, Option<FileRange>, Option<FileVersion>)> {
    let (SchemaDetector { path, reading, .. }, fail) = (detector, |cause| detector.error(cause));
    let (whole, version) = match member {
        Some(member) => (member.slice(0).map_err(fail)?, None),
        None => match storage::of(path)?.open(path, &reading.abort).map_err(fail)? {
            Opened::File(file, version) => {
                (FileRange { file, offset: 0, end: version.size }, Some(version))
            }
            Opened::Stream(pipe) => return Ok((pipe, None, None)),
        },
    };
    Ok((Box::new(whole.clone()), Some(whole), version))
}

/// Whether the `detector`'s file, which is no pipe, starts as a container or Hive's text does.
pub(super) fn is_hive_table(detector: &SchemaDetector<'_>) -> bool {
    let SchemaDetector { path, reading, .. } = detector;
    let look = || -> io::Result<bool> {
        let opened = detector.member().and_then(|member| open(detector, member.as_ref()));
        let (raw, own_bytes, _) = opened.map_err(io::Error::other)?;
        let mut decoded = decode((raw, own_bytes.as_ref()), path, reading)?;
        let mut head = Vec::new();
        append(&mut decoded.reader, 4 << 10, &mut head)?;
        Ok(!decoded.format.has_lines() || sniff::is_hive_text(&head, false))
    };
    // Examining the file reports any fault.
    look().unwrap_or(false)
}

struct ProgressReader<R, F>(R, F);

impl<R: io::Read, F: FnMut(usize)> io::Read for ProgressReader<R, F> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.read(out).inspect(|&read| (self.1)(read))
    }
}

pub(super) fn display_name(path: &Path) -> String {
    if path == Path::new(STDIN) { "standard input".into() } else { path.display().to_string() }
}

pub(super) fn read_error(name: &str, cause: io::Error) -> Error {
    match cause.raw_os_error() {
        Some(_) => Error::Io { action: format!("read {name}"), cause },
        None => Error::input(name, cause),
    }
}

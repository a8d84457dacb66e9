//! One file of an input: what it is, and how to get at its bytes.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use super::Reading;
use super::bytes::{FileSlice, Pipe, Reader, append, changed, peek};
use super::decode::{Decoded, buffered, decode};
use super::layout::{Layout, SchemaDetector};
use super::list::STDIN;
use crate::format::hadoop::Container;
use crate::format::text::{Dialect, Variant, sniff};
use crate::{Error, Result};

/// One file of an input. Process 0 examines it, and sends the others all but its handles.
#[derive(Serialize, Deserialize)]
pub(super) struct InputFile {
    /// Not a `PathBuf`, which serde takes only as UTF-8.
    path: OsString,
    /// `None` for a pipe.
    pub size: Option<u64>,
    /// Whether only process 0 has it: a pipe, or standard input.
    pub is_local: bool,
    /// Whether it can be read from any offset.
    pub is_splittable: bool,
    /// Where the rows of such a file start, and whether each split of it must be transcoded.
    pub rows_start: u64,
    pub is_transcoded_by_split: bool,
    pub is_compressed: bool,
    pub layout: Layout,
    /// Where the columns of the input's first header are in this file, if they are elsewhere.
    pub reorder: Option<Box<[usize]>>,
    /// Which of the input's headers it has, if that has several columns.
    pub header: Option<u32>,
    /// Whether lines at its top are no rows: comments, and titles or a `sep=` line.
    pub has_comments: bool,
    pub has_titles: bool,
    #[serde(skip)]
    handles: Handles,
}

/// An input may have a great many files, so what few of them need is boxed.
#[derive(Default)]
struct Handles {
    /// A regular file that has no path to be opened by.
    open: Option<Arc<File>>,
    /// A pipe's decoded bytes, until a reader takes them.
    pipe: Option<Box<Mutex<Option<Reader>>>>,
    container: OnceLock<Box<Container>>,
    /// The file's inode and modification time when this process first saw it.
    identity: OnceLock<(u64, i64)>,
}

impl InputFile {
    /// Opens the `examiner`'s file and settles how to read it.
    pub fn examine(detector: SchemaDetector<'_>) -> Result<Self> {
        let SchemaDetector { path, reading, leads, .. } = detector;
        let fail = |cause| detector.error(cause);
        let (file, regular) = open(path).map_err(fail)?;
        let is_local = regular.is_none() || is_descriptor(path);
        let (mut handles, mut own_bytes) = (Handles::default(), None);
        let raw: Reader = match &regular {
            Some(metadata) => {
                let file = Arc::new(file);
                handles.open = is_local.then(|| Arc::clone(&file));
                handles.identity = identity(metadata).into();
                let whole =
                    || FileSlice { file: Arc::clone(&file), offset: 0, end: metadata.len() };
                own_bytes = Some(whole());
                Box::new(whole())
            }
            None => Box::new(Pipe::new(file, reading.abort.clone()).map_err(fail)?),
        };
        let Decoded { mut reader, is_plain, has_plain_lines, is_compressed, is_container } =
            decode(raw, path, &reading.options, reading.limits).map_err(fail)?;

        let layout = if is_container {
            // The first row group of any other file is left to the worker that reads it.
            let opens = leads || regular.is_none();
            let (layout, container) = detector.container(&mut reader, opens)?;
            handles.container = container.map(Box::new).map_or_else(OnceLock::new, OnceLock::from);
            layout
        } else {
            detector.text(&mut reader)?
        };
        // Quotes are followed before transcoding, and a character's later bytes may be digits or from `@` on.
        let Dialect { quoted, separator, variant, .. } = layout.dialect;
        let is_safe =
            (!quoted || matches!(separator, ..b'0' | b':'..b'@')) && !variant.has(Variant::ESCAPED);
        // Only a reader that goes through the file in order knows which rows are its last.
        let is_read_in_order =
            layout.ends_in_cr || (!is_container && reading.options.footer > Some(0));
        let by_split =
            own_bytes.filter(|_| has_plain_lines && is_safe && !is_read_in_order).map(buffered);
        let (is_transcoded_by_split, mut rows_start) = (by_split.is_some(), layout.skipped_bytes);
        if let Some(mut bytes) = by_split.filter(|_| layout.skipped_lines > 0) {
            let lines = (0..layout.skipped_lines).map(|_| bytes.skip_until(b'\n'));
            rows_start = lines.sum::<io::Result<usize>>().map_err(fail)? as u64;
        }
        handles.pipe = regular.is_none().then(|| Box::new(Mutex::new(Some(reader))));
        Ok(Self {
            path: path.into(),
            size: regular.as_ref().map(Metadata::len),
            is_local,
            is_splittable: (regular.is_some() && is_plain && !is_read_in_order)
                || is_transcoded_by_split,
            rows_start,
            is_transcoded_by_split,
            is_compressed,
            layout,
            reorder: None,
            header: None,
            has_comments: false,
            has_titles: false,
            handles,
        })
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        display_name(self.path())
    }

    pub fn is_container(&self) -> bool {
        self.layout.format.container().is_some()
    }

    /// Where the input's `column` is in this file.
    pub fn place_of(&self, column: usize) -> usize {
        self.reorder.as_ref().and_then(|order| order.get(column)).map_or(column, |&place| place)
    }

    /// The error for a failure to read it.
    pub fn error(&self, cause: io::Error) -> Error {
        read_error(&self.name(), cause)
    }

    /// A regular file's bytes from `offset`. Growth is ignored; any other change is an error.
    pub fn slice(&self, offset: u64) -> io::Result<FileSlice> {
        let file =
            self.handles.open.clone().map_or_else(|| File::open(self.path()).map(Arc::new), Ok)?;
        let (metadata, end) = (file.metadata()?, self.size.expect("only regular files are sliced"));
        let (now, then) =
            (identity(&metadata), *self.handles.identity.get_or_init(|| identity(&metadata)));
        if now.0 != then.0 || metadata.len() < end || (metadata.len() == end && now != then) {
            return Err(changed());
        }
        Ok(FileSlice { file, offset, end })
    }

    /// The decoded bytes from the start, counting the raw ones into `progress`. A pipe has them once.
    pub fn decoded(
        &self,
        reading: &Reading,
        progress: impl FnMut(usize) + Send + 'static,
    ) -> io::Result<Reader> {
        if let Some(pipe) = &self.handles.pipe {
            let taken = pipe.lock().unwrap().take();
            let pipe = taken.ok_or_else(|| io::Error::other("a pipe can be read only once"))?;
            return Ok(Box::new(Counted(pipe, progress)));
        }
        let raw = Box::new(Counted(self.slice(0)?, progress));
        Ok(decode(raw, self.path(), &reading.options, reading.limits)?.reader)
    }

    /// Lets `look` read the decoded bytes, and leaves a pipe's to be read again.
    pub fn preview<T>(&self, reading: &Reading, look: impl FnOnce(Reader) -> T) -> io::Result<T> {
        let mut decoded = self.decoded(reading, |_| ())?;
        if self.size.is_some() {
            return Ok(look(decoded));
        }
        let seen = peek(&mut decoded, look);
        self.put_back(decoded);
        Ok(seen)
    }

    /// Copies a pipe to `spool`, and lets `look` read all of it without holding it in memory.
    pub fn preview_spooled<T>(
        &self,
        reading: &Reading,
        mut spool: File,
        look: impl FnOnce(Reader) -> T,
    ) -> io::Result<T> {
        let end = io::copy(&mut self.decoded(reading, |_| ())?, &mut spool)?;
        let file = Arc::new(spool);
        let whole = || Box::new(FileSlice { file: Arc::clone(&file), offset: 0, end });
        self.put_back(whole());
        Ok(look(whole()))
    }

    fn put_back(&self, bytes: Reader) {
        *self.handles.pipe.as_ref().expect("it is a pipe").lock().unwrap() = Some(bytes);
    }

    /// Roughly the memory that it takes for the whole job.
    pub fn memory(&self) -> usize {
        size_of::<Self>() + self.path.capacity() + 2 * size_of::<usize>()
    }

    /// The header of a file that is a container.
    pub fn container(&self, reading: &Reading) -> io::Result<&Container> {
        if let Some(container) = self.handles.container.get() {
            return Ok(container);
        }
        let mut input = buffered(self.decoded(reading, |_| ())?);
        let container = Container::open(&mut input, &reading.options.hive, reading.limits)?;
        Ok(self.handles.container.get_or_init(|| Box::new(container)))
    }
}

/// Whether the regular file at `path` starts as a container or Hive's text does.
pub(super) fn is_hive_table(path: &Path, reading: &Reading) -> bool {
    let look = || -> io::Result<bool> {
        let mut decoded =
            decode(Box::new(File::open(path)?), path, &reading.options, reading.limits)?;
        let mut head = Vec::new();
        append(&mut decoded.reader, 4 << 10, &mut head)?;
        Ok(decoded.is_container || sniff::is_hive_text(&head, false))
    };
    // Examining the file reports any fault.
    look().unwrap_or(false)
}

/// Opens `path`. A file that can be read by offsets comes with its metadata.
fn open(path: &Path) -> io::Result<(File, Option<Metadata>)> {
    let mut file = if path == Path::new(STDIN) {
        io::stdin().as_fd().try_clone_to_owned()?.into()
    } else {
        File::open(path)?
    };
    let metadata = file.metadata()?;
    // The kernel's own files claim to be empty, and standard input may be part read.
    let is_regular = metadata.is_file()
        && (metadata.len() > 0 || file.read_at(&mut [0], 0)? == 0)
        && file.stream_position()? == 0;
    Ok((file, is_regular.then_some(metadata)))
}

/// Whether `path` names something that this process has open, and so means nothing to another.
fn is_descriptor(path: &Path) -> bool {
    [STDIN, "/dev/stdin"].map(Path::new).contains(&path) || path.starts_with("/dev/fd")
}

struct Counted<R, F>(R, F);

impl<R: io::Read, F: FnMut(usize)> io::Read for Counted<R, F> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.read(out).inspect(|&read| (self.1)(read))
    }
}

fn identity(metadata: &Metadata) -> (u64, i64) {
    (
        metadata.ino(),
        metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec()),
    )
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

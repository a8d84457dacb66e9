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
use super::bytes::{FileSlice, Pipe, Reader, changed, peek};
use super::decode::{Decoded, buffered, decode};
use super::layout::{Examiner, Layout};
use super::list::STDIN;
use crate::format::hadoop::Container;
use crate::format::text::Dialect;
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
    pub reorder: Option<Vec<usize>>,
    #[serde(skip)]
    handles: Handles,
}

#[derive(Default)]
struct Handles {
    /// A regular file that has no path to be opened by.
    open: Option<Arc<File>>,
    /// A pipe's decoded bytes, until a reader takes them.
    pipe: Mutex<Option<Reader>>,
    container: OnceLock<Container>,
    /// The file's inode and modification time when this process first saw it.
    identity: OnceLock<(u64, i64, i64)>,
}

impl InputFile {
    /// Opens the `examiner`'s file and settles how to read it.
    pub fn examine(examiner: Examiner<'_>) -> Result<Self> {
        let Examiner { path, reading, leads, .. } = examiner;
        let fail = |cause| examiner.error(cause);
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
            let (layout, container) = examiner.container(&mut reader, opens)?;
            handles.container = container.map_or_else(OnceLock::new, OnceLock::from);
            layout
        } else {
            examiner.text(&mut reader)?
        };
        // Quotes are followed before transcoding, and a character's later bytes may be digits or from `@` on.
        let Dialect { quoted, separator, .. } = layout.dialect;
        let is_safe = !quoted || matches!(separator, ..b'0' | b':'..b'@');
        let by_split =
            own_bytes.filter(|_| has_plain_lines && is_safe && !layout.ends_in_cr).map(buffered);
        let (is_transcoded_by_split, mut rows_start) = (by_split.is_some(), layout.skipped_bytes);
        if let Some(mut bytes) = by_split {
            let lines = (0..layout.skipped_lines).map(|_| bytes.skip_until(b'\n'));
            rows_start = lines.sum::<io::Result<usize>>().map_err(fail)? as u64;
        }
        handles.pipe = Mutex::new(regular.is_none().then_some(reader));
        Ok(Self {
            path: path.into(),
            size: regular.as_ref().map(Metadata::len),
            is_local,
            is_splittable: (regular.is_some() && is_plain && !layout.ends_in_cr)
                || is_transcoded_by_split,
            rows_start,
            is_transcoded_by_split,
            is_compressed,
            layout,
            reorder: None,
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
        if self.size.is_none() {
            let taken = self.handles.pipe.lock().unwrap().take();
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
        *self.handles.pipe.lock().unwrap() = Some(decoded);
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
        *self.handles.pipe.lock().unwrap() = Some(whole());
        Ok(look(whole()))
    }

    /// The header of a file that is a container.
    pub fn container(&self, reading: &Reading) -> io::Result<&Container> {
        if let Some(container) = self.handles.container.get() {
            return Ok(container);
        }
        let mut input = buffered(self.decoded(reading, |_| ())?);
        let container = Container::open(&mut input, &reading.options.hive, reading.limits)?;
        Ok(self.handles.container.get_or_init(|| container))
    }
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

fn identity(metadata: &Metadata) -> (u64, i64, i64) {
    (metadata.ino(), metadata.mtime(), metadata.mtime_nsec())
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

//! One file of an input: what it is, and how to get at its bytes.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use super::bytes::{FileSlice, Pipe, Reader, changed, peek};
use super::decode::{Decoded, buffered, decode};
use super::layout::{Examiner, Layout, read_head};
use super::list::STDIN;
use super::{Needs, Reading};
use crate::format::Format;
use crate::format::hadoop::{Container, ContainerKind};
use crate::format::text::{Dialect, Line, Scan};
use crate::{Error, IoContext, Result};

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
    /// Opens `path` and settles how to read it. Any note is for the user.
    pub fn examine(
        path: PathBuf,
        reading: &Reading,
        needs: &Needs,
    ) -> Result<(Self, Option<String>)> {
        let is_stdin = path == Path::new(STDIN);
        let name = display_name(&path);
        let cannot_read = || format!("read {name}");
        let opened = if is_stdin {
            io::stdin().as_fd().try_clone_to_owned().map(File::from)
        } else {
            File::open(&path)
        };
        let mut file = opened.cannot(cannot_read)?;
        let metadata = file.metadata().cannot(cannot_read)?;
        // The kernel's own files claim to be empty, and standard input may be part read.
        let is_regular = metadata.is_file()
            && (metadata.len() > 0
                || std::os::unix::fs::FileExt::read_at(&file, &mut [0], 0).cannot(cannot_read)?
                    == 0)
            && file.stream_position().cannot(cannot_read)? == 0;
        let is_local = !is_regular
            || is_stdin
            || path.starts_with("/dev/fd")
            || path == Path::new("/dev/stdin");

        let mut handles = Handles::default();
        let raw: Reader = if is_regular {
            let file = Arc::new(file);
            handles.open = is_local.then(|| Arc::clone(&file));
            handles.identity = identity(&metadata).into();
            Box::new(FileSlice { file, offset: 0, end: metadata.len() })
        } else {
            Box::new(Pipe::new(file, reading.abort.clone()))
        };
        let fail = |cause| read_error(&name, cause);
        let Decoded { reader, is_plain, is_compressed, container } =
            decode(raw, &path, &reading.options, reading.limits).map_err(fail)?;
        let (layout, note, reader) = match container {
            Some(container) => {
                let (layout, reader) = container_layout(&container, reader, reading, needs, &name)?;
                handles.container = container.into();
                (layout, None, reader)
            }
            None => {
                let (head, reader) =
                    peek(reader, |mut text| read_head(&mut text, reading.limits.row));
                let (head, is_all) = head.map_err(fail)?;
                let examiner =
                    Examiner { path: &path, name: &name, options: &reading.options, needs };
                let (layout, note) = examiner.examine(head, is_all)?;
                (layout, note, reader)
            }
        };
        handles.pipe = Mutex::new((!is_regular).then_some(reader));
        let is_splittable = is_regular && is_plain && layout.newline == b'\n';
        let (path, size) = (path.into(), is_regular.then_some(metadata.len()));
        Ok((
            Self {
                path,
                size,
                is_local,
                is_splittable,
                is_compressed,
                layout,
                reorder: None,
                handles,
            },
            note,
        ))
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
        let decoded = decode(raw, self.path(), &reading.options, reading.limits)?;
        if let Some(container) = decoded.container {
            self.handles.container.get_or_init(|| container);
        }
        Ok(decoded.reader)
    }

    /// Lets `look` read the decoded bytes, and leaves a pipe's to be read again.
    pub fn preview<T>(&self, reading: &Reading, look: impl FnOnce(Reader) -> T) -> io::Result<T> {
        let decoded = self.decoded(reading, |_| ())?;
        if self.size.is_some() {
            return Ok(look(decoded));
        }
        let (seen, again) = peek(decoded, look);
        *self.handles.pipe.lock().unwrap() = Some(again);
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
        if self.handles.container.get().is_none() {
            self.decoded(reading, |_| ())?;
        }
        self.handles.container.get().ok_or_else(changed)
    }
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

fn display_name(path: &Path) -> String {
    if path == Path::new(STDIN) { "standard input".into() } else { path.display().to_string() }
}

fn read_error(name: &str, cause: io::Error) -> Error {
    match cause.raw_os_error() {
        Some(_) => Error::Io { action: format!("read {name}"), cause },
        None => Error::input(name, cause),
    }
}

/// A container's columns have names only from `--schema`.
fn container_layout(
    container: &Container,
    mut reader: Reader,
    reading: &Reading,
    needs: &Needs,
    name: &str,
) -> Result<(Layout, Reader)> {
    let header = reading.options.hive.schema.as_ref().map(|schema| Line::of_cells(schema.names()));
    if header.is_none() && !needs.named().is_empty() {
        return Err(Error::Usage(format!(
            "{name}: the file does not name its columns; name them with --schema"
        )));
    }
    let mut width = container.columns();
    if width.is_none() {
        let (lines, again) = peek(reader, |reader| {
            let mut lines = Vec::new();
            container.rows(buffered(reader), 0..u64::MAX, None).fill(&mut lines, 1).map(|_| lines)
        });
        let (lines, mut scan) = (lines.map_err(|cause| read_error(name, cause))?, Scan::default());
        scan.run(&lines, Dialect::CONTAINER).map_err(Error::custom)?;
        (width, reader) = (scan.rows(&lines).next().map(|row| row.width()), again);
    }
    let format =
        if container.kind() == ContainerKind::RcFile { Format::Rcfile } else { Format::Seqfile };
    let (dialect, row_bytes) = (format.dialect(), 12 * width.unwrap_or(1));
    let layout = Layout {
        format,
        dialect,
        newline: b'\n',
        skipped_bytes: 0,
        skipped_lines: 0,
        header,
        width,
        row_bytes,
    };
    Ok((layout, reader))
}

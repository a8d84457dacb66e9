//! Adds each epoch's bad rows to `--bad-rows` once, wherever the job is killed.
//!
//! The rows wait in a file until their epoch is committed: in the output directory if that is local, and
//! otherwise beside the user's file. That file's first line has two numbers: how many epochs were committed before, and the offset in the user's file where
//! the rows go. So a restart drops the rows of an epoch that will run again, and finishes a copy that
//! was cut short. It never shortens the user's file.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::storage::is_local;
use crate::storage::local::if_found;
use crate::{Error, IoContext, Result};

const STAGED: &str = "_bad-rows";

/// Two numbers of 20 digits, a space and a newline.
const HEADER_LEN: u64 = 42;

/// The user's file.
pub(crate) struct BadRowsFile {
    path: PathBuf,
    file: File,
    /// The rows of the epoch that is running.
    staged: Option<StagedRows>,
}

/// One epoch's bad rows.
pub(crate) struct StagedRows {
    path: PathBuf,
    file: File,
    earlier_epochs: usize,
    /// The length of the user's file without them.
    offset: u64,
}

impl BadRowsFile {
    /// The file at `path`, for the job that writes `dir`.
    pub fn open(path: &Path, dir: &Path, is_new: bool) -> Result<Self> {
        let open = || {
            let file = File::options().append(true).create(true).open(path)?;
            if is_new && file.metadata()?.is_file() {
                file.set_len(0)?;
            }
            io::Result::Ok(file)
        };
        let file = open().cannot(|| format!("write {}", path.display()))?;
        let is_file = file.metadata().is_ok_and(|metadata| metadata.is_file());
        if !is_file && !is_local(dir) {
            return Err(Error::Usage(format!(
                "--bad-rows must name a regular file when -o is not local, since each epoch's bad \
                 rows are staged beside that file; {} is not a regular file",
                path.display()
            )));
        }
        Ok(Self { path: path.into(), file, staged: None })
    }

    /// Where the running epoch's dataflow writes them. An output that names a descriptor is appended to.
    pub fn descriptor(&self) -> String {
        let staged = self.staged.as_ref().expect("an epoch is running");
        format!("/dev/fd/{}", staged.file.as_raw_fd())
    }

    /// Has the next epoch of the output `dir` set its rows aside.
    pub fn stage(&mut self, dir: &Path, earlier_epochs: usize) -> Result<()> {
        let path = staged_path(dir, &self.path);
        let create = || {
            let mut file = File::create_new(&path)?;
            let offset = self.file.metadata()?.len();
            file.write_all(header(earlier_epochs, offset).as_bytes())?;
            io::Result::Ok(StagedRows { path: path.clone(), file, earlier_epochs, offset })
        };
        self.staged = Some(create().cannot(|| format!("write {}", path.display()))?);
        Ok(())
    }

    /// Puts the staged rows on disk, so that their epoch can be committed.
    pub fn sync(&self) -> Result<()> {
        let Some(StagedRows { path, file, .. }) = &self.staged else { return Ok(()) };
        let sync = || if file.metadata()?.len() > HEADER_LEN { file.sync_data() } else { Ok(()) };
        sync().cannot(|| format!("write {}", path.display()))
    }

    /// Adds the staged rows to the user's file, now that their epoch is committed.
    pub fn commit(&mut self) -> Result<()> {
        self.staged.take().map_or(Ok(()), |staged| self.add(&staged, false))
    }

    /// Adds the `staged` rows of a killed job, as far as the user's file lacks them.
    pub fn recover(&self, staged: &StagedRows) -> Result<()> {
        self.add(staged, true)
    }

    fn add(&self, staged: &StagedRows, may_have_begun: bool) -> Result<()> {
        let copy = || {
            let (mut rows, metadata) = (File::open(&staged.path)?, self.file.metadata()?);
            if rows.metadata()?.len() == HEADER_LEN {
                return Ok(());
            }
            let has_grown = may_have_begun && metadata.is_file() && metadata.len() > staged.offset;
            let copied = if has_grown { self.copied(staged)? } else { 0 };
            if copied == 0 && metadata.len() != staged.offset {
                let header = header(staged.earlier_epochs, metadata.len());
                staged.file.write_all_at(header.as_bytes(), 0)?;
            }
            rows.seek(SeekFrom::Start(HEADER_LEN + copied))?;
            io::copy(&mut rows, &mut &self.file)?;
            if metadata.is_file() { self.file.sync_data() } else { Ok(()) }
        };
        copy().cannot(|| format!("write {}", self.path.display()))?;
        remove(&staged.path)
    }

    /// How many bytes of the `staged` rows the user's file has. It has none if it has been replaced
    /// since.
    fn copied(&self, staged: &StagedRows) -> io::Result<u64> {
        let bytes_from = |path: &Path, offset| {
            let mut file = File::open(path)?;
            file.seek(SeekFrom::Start(offset)).map(|_| BufReader::new(file).bytes())
        };
        let (rows, mut count) = (bytes_from(&staged.path, HEADER_LEN)?, 0);
        for (ours, theirs) in rows.zip(bytes_from(&self.path, staged.offset)?) {
            if ours? != theirs? {
                return Ok(0);
            }
            count += 1;
        }
        Ok(count)
    }
}

impl StagedRows {
    /// The rows that a killed job on `dir` left for the user's `file`, if theirs is one of the `committed`
    /// epochs. Others are removed.
    pub fn left_for(dir: &Path, file: &Path, committed: usize) -> Result<Option<Self>> {
        let (path, mut line) = (staged_path(dir, file), String::new());
        let cannot_read = || format!("read {}", path.display());
        let file = if_found(File::options().read(true).write(true).open(&path));
        let Some(file) = file.cannot(cannot_read)? else { return Ok(None) };
        (&file).take(HEADER_LEN).read_to_string(&mut line).cannot(cannot_read)?;
        let numbers = line.strip_suffix('\n').and_then(|line| line.split_once(' '));
        match numbers.map(|(epochs, offset)| (epochs.parse(), offset.parse())) {
            Some((Ok(earlier_epochs), Ok(offset))) if earlier_epochs < committed => {
                Ok(Some(Self { path, file, earlier_epochs, offset }))
            }
            _ => remove(&path).map(|()| None),
        }
    }
}

fn staged_path(dir: &Path, file: &Path) -> PathBuf {
    if is_local(dir) {
        return dir.join(STAGED);
    }
    file.with_file_name(format!(".{}{STAGED}", file.file_name().unwrap_or_default().display()))
}

fn header(earlier_epochs: usize, offset: u64) -> String {
    format!("{earlier_epochs:020} {offset:020}\n")
}

fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).cannot(|| format!("remove {}", path.display()))
}

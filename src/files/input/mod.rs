//! An input: its files, their common header, and the splits in which workers read them.

mod bytes;
mod decode;
mod feed;
mod file;
mod layout;
mod list;
mod options;
mod origin;
mod sample;
mod split;
mod stream;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use feed::{Feed, FeedReader};
pub use options::{Needs, ReadOptions};
pub(crate) use origin::Origin;
pub(crate) use sample::Sampling;

use crate::format::Format;
use crate::format::hadoop::Limits;
use crate::format::text::{Dialect, Line};
use crate::key::{Column, Notation};
use crate::{Abort, Error, Result};
use file::InputFile;

/// Roughly how much larger compressed text is once read.
const EXPANSION: u64 = 4;

/// What all the files of an input are read with.
#[derive(Clone)]
pub(crate) struct Reading {
    pub options: ReadOptions,
    pub limits: Limits,
    pub abort: Abort,
}

/// What process 0 found out about an input's files.
#[derive(Serialize, Deserialize)]
pub(crate) struct Survey {
    files: Vec<InputFile>,
    /// Which of the paths given only process 0 can open.
    local_paths: Vec<usize>,
    header: Option<Line>,
    /// What the user should know, such as that title lines were skipped.
    pub notes: Vec<String>,
}

/// The files that a job reads as one table. Clones share it.
#[derive(Clone)]
pub struct Input(Arc<Shared>);

struct Shared {
    files: Vec<InputFile>,
    header: Option<Line>,
    names: Option<Vec<Vec<u8>>>,
    reading: Reading,
    /// The only columns that the job reads, if it said so.
    wanted: Option<Vec<usize>>,
    blank_lines: bool,
}

impl Survey {
    /// Finds and examines the files of `paths`. None means standard input.
    pub fn take(paths: &[PathBuf], reading: &Reading, needs: &Needs) -> Result<Self> {
        let mut survey =
            Self { files: Vec::new(), local_paths: Vec::new(), header: None, notes: Vec::new() };
        let stdin = [PathBuf::from(list::STDIN)];
        // A missing file should be reported before any pipe is waited for.
        let lists = if paths.is_empty() { &stdin } else { paths }.iter().map(|path| files_of(path));
        for (index, files) in lists.collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
            for (path, _) in files {
                let (mut file, note) = InputFile::examine(path, reading, needs)?;
                survey.local_paths.extend(file.is_local.then_some(index));
                survey.notes.extend(note);
                survey.align(&mut file)?;
                survey.files.push(file);
            }
        }
        Ok(survey)
    }

    /// Checks `file`'s header against the first, and notes where its columns are.
    fn align(&mut self, file: &mut InputFile) -> Result<()> {
        let Some(own) = file.layout.header.take() else { return Ok(()) };
        let order = self.header.get_or_insert_with(|| own.clone()).alignment(&own);
        file.reorder = order.map_err(|problem| {
            let first =
                self.files.iter().find(|file| file.layout.width.is_some()).map(InputFile::name);
            Error::input(file.name(), format!("{problem} in {}", first.unwrap_or_default()))
        })?;
        Ok(())
    }

    /// Checks that this process sees the files of `paths` as process 0 did.
    pub fn confirm(&self, paths: &[PathBuf]) -> Result<()> {
        let mut seen = Vec::new();
        for (_, path) in
            paths.iter().enumerate().filter(|(index, _)| !self.local_paths.contains(index))
        {
            seen.extend(files_of(path)?);
        }
        let differs = |path: &Path, how: String| {
            Err(Error::input(path.display(), format!("{how}; all hosts must see the same files")))
        };
        let seen: std::collections::BTreeMap<PathBuf, Option<u64>> = seen.into_iter().collect();
        for file in self.files.iter().filter(|file| !file.is_local) {
            let size = match seen.get(file.path()) {
                Some(size) => *size,
                None => std::fs::metadata(file.path()).ok().map(|metadata| metadata.len()),
            };
            match (size, file.size) {
                (None, _) => return differs(file.path(), "it is missing here".into()),
                (Some(here), Some(there)) if here != there => {
                    return differs(
                        file.path(),
                        format!("it has {here} bytes here and {there} in process 0"),
                    );
                }
                _ => {}
            }
        }
        let known: std::collections::BTreeSet<&Path> =
            self.files.iter().map(InputFile::path).collect();
        match seen.keys().find(|path| !known.contains(path.as_path())) {
            Some(path) => differs(path, "process 0 does not see it".into()),
            None => Ok(()),
        }
    }
}

/// The files that `path` means, with their sizes.
fn files_of(path: &Path) -> Result<Vec<(PathBuf, Option<u64>)>> {
    if path == Path::new(list::STDIN) {
        return Ok(vec![(path.to_owned(), None)]);
    }
    Ok(list::list(path)?.into_iter().map(|(path, metadata)| (path, Some(metadata.len()))).collect())
}

impl Input {
    pub(crate) fn new(survey: Survey, reading: Reading, needs: &Needs) -> Self {
        let Survey { files, header, .. } = survey;
        let names = header.as_ref().map(Line::names);
        let wanted = needs.columns.iter().map(|column| column.resolve(names.as_deref()).ok());
        let wanted = wanted.collect::<Option<Vec<usize>>>().filter(|_| needs.nothing_else);
        Self(Arc::new(Shared {
            files,
            header,
            names,
            reading,
            wanted,
            blank_lines: needs.blank_lines,
        }))
    }

    /// The first file that has a row or a header, or else the first.
    fn first(&self) -> Option<&InputFile> {
        self.0.files.iter().find(|file| file.layout.width.is_some()).or(self.0.files.first())
    }

    /// The first file's format.
    pub fn format(&self) -> Format {
        self.first().map_or(Format::Tsv, |file| file.layout.format)
    }

    /// How the first file spells cells.
    pub fn dialect(&self) -> Dialect {
        self.first().map_or(Dialect::TSV, |file| file.layout.dialect)
    }

    pub(crate) fn options(&self) -> &ReadOptions {
        &self.0.reading.options
    }

    /// How cells spell numbers and times.
    pub fn notation(&self) -> &Notation {
        &self.0.reading.options.notation
    }

    /// The columns' names: the files' header, or `--schema`'s.
    pub fn names(&self) -> Option<&Line> {
        self.0.header.as_ref()
    }

    /// The header that an output of these rows starts with. `--schema` makes one only with `--header`.
    pub fn header(&self) -> Option<&Line> {
        self.names()
            .filter(|_| self.0.reading.options.header || self.format().container().is_none())
    }

    /// The number of columns: the header's, or the first row's. `None` if there is neither.
    pub fn width(&self) -> Option<usize> {
        self.0.names.as_ref().map(Vec::len).or(self.first()?.layout.width)
    }

    /// The index of `column`, counted from 0. In an input with no rows and no header, any name is 0.
    pub fn column(&self, column: &Column) -> Result<usize> {
        if matches!(column, Column::Name(_)) && self.width().is_none() {
            return Ok(0);
        }
        let index = column.resolve(self.0.names.as_deref());
        index.map_err(|problem| Error::Usage(format!("{}: {problem}", self.name())))
    }

    /// What messages call it: its first file.
    pub fn name(&self) -> String {
        self.first().map_or_else(|| "an empty input".into(), InputFile::name)
    }

    /// Its first file and how many more there are, their format and their size.
    pub(crate) fn describe(&self) -> String {
        let more = match self.0.files.len() {
            0 | 1 => String::new(),
            count => format!(" and {} more", count - 1),
        };
        let size = self
            .size()
            .map_or_else(|| "size unknown".into(), |size| bytesize::ByteSize(size).to_string());
        format!("{}{more} ({}, {size})", self.name(), format!("{:?}", self.format()).to_lowercase())
    }

    /// The bytes of its files, unless one is a pipe.
    pub fn size(&self) -> Option<u64> {
        self.0.files.iter().map(|file| file.size).sum()
    }

    /// Roughly how many rows it has, unless a file is a pipe.
    pub fn estimated_rows(&self) -> Option<u64> {
        let rows = |file: &InputFile| Some(text_size(file)? / file.layout.row_bytes.max(1) as u64);
        self.0.files.iter().map(rows).sum()
    }

    /// Whether reading it takes a decoder, with memory of its own.
    pub(crate) fn needs_decoder(&self) -> bool {
        self.0.files.iter().any(|file| file.is_compressed || file.is_container())
    }
}

/// Roughly how many bytes of text `file` holds, unless it is a pipe.
fn text_size(file: &InputFile) -> Option<u64> {
    file.size.map(|size| size * if file.is_compressed { EXPANSION } else { 1 })
}

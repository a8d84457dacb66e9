//! Examines an input's files before any is read, and checks that they make one table.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::file::InputFile;
use super::layout::{Examiner, Layout};
use super::{Needs, Reading, list};
use crate::format::Format;
use crate::format::text::{Dialect, Line};
use crate::{Error, Result};

/// The format and columns of a table: those of its first file that has any.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Heading {
    pub format: Format,
    pub dialect: Dialect,
    /// The file's header, or the names of `--schema`.
    pub names: Option<Line>,
    pub has_header: bool,
    pub width: usize,
    /// What messages call the file.
    pub file: String,
}

/// What process 0 found out about an input's files.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Survey {
    pub(super) files: Vec<InputFile>,
    /// Which of the paths given only process 0 can open.
    local_paths: Vec<usize>,
    pub(super) heading: Option<Heading>,
    /// What the user should know, such as that title lines were skipped.
    pub notes: Vec<String>,
}

impl Survey {
    /// Finds and examines the files of `paths`. None means standard input.
    pub fn take(paths: &[PathBuf], reading: &Reading, needs: &Needs) -> Result<Self> {
        let stdin = [PathBuf::from(list::STDIN)];
        Self::default().extend(if paths.is_empty() { &stdin } else { paths }, reading, needs, false)
    }

    /// Finds and examines the files of the epochs at `paths`, which continue the table of `heading`.
    pub fn take_under(
        paths: &[PathBuf],
        reading: &Reading,
        needs: &Needs,
        heading: Option<Heading>,
    ) -> Result<Self> {
        Self { heading, ..Self::default() }.extend(paths, reading, needs, true)
    }

    fn extend(
        mut self,
        paths: &[PathBuf],
        reading: &Reading,
        needs: &Needs,
        are_epochs: bool,
    ) -> Result<Self> {
        // A missing file should be reported before any pipe is waited for.
        let lists = paths.iter().map(|path| files_of(path));
        for (index, files) in lists.collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
            for (path, _) in files {
                reading.abort.check()?;
                let leads = self.heading.is_none();
                let is_in_epoch = are_epochs && path.parent() == Some(&paths[index]);
                let mut file = InputFile::examine(Examiner {
                    path: &path,
                    reading,
                    needs,
                    leads,
                    is_in_epoch,
                })?;
                self.local_paths.extend(file.is_local.then_some(index));
                self.notes.extend(space_note(&file).filter(|_| leads));
                self.align(&mut file)?;
                self.files.push(file);
            }
        }
        self.notes.extend(title_note(&self.files));
        Ok(self)
    }

    /// Takes the heading from the first file that has a row or a header. Later files' names are
    /// checked against it, and their columns found.
    fn align(&mut self, file: &mut InputFile) -> Result<()> {
        let Layout { format, dialect, has_header, width, .. } = file.layout;
        let own = file.layout.names.take();
        match (&mut self.heading, own) {
            (None, names) => {
                let width = names.as_ref().map(|names| names.row().width()).or(width);
                let file = file.name();
                self.heading =
                    width.map(|width| Heading { format, dialect, names, has_header, width, file });
            }
            (Some(Heading { names: Some(names), file: first, .. }), Some(own)) => {
                let differs = |problem| Error::input(file.name(), format!("{problem} in {first}"));
                file.reorder = names.alignment(&own).map_err(differs)?;
            }
            (Some(heading), own) => heading.names = heading.names.take().or(own),
        }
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
        let seen: BTreeMap<PathBuf, Option<u64>> = seen.into_iter().collect();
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
        let known: BTreeSet<&Path> = self.files.iter().map(InputFile::path).collect();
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

/// One note for all the files that have title lines.
fn title_note(files: &[InputFile]) -> Option<String> {
    let mut titled = files.iter().filter(|file| file.layout.title_lines > 0);
    let first = titled.next()?;
    let others = match titled.count() {
        0 => String::new(),
        count => format!(", and those of {count} more file(s)"),
    };
    let (name, lines) = (first.name(), first.layout.title_lines);
    Some(format!("{name}: skipped {lines} title line(s) above the header{others}"))
}

/// Phrases and cells between spaces look alike, so this is no error.
fn space_note(file: &InputFile) -> Option<String> {
    let own = char::from(file.layout.dialect.separator);
    file.layout.may_be_spaced.then(|| {
        format!(
            "{}: its first rows hold spaces and no {own:?}, so whole lines are the keys; give -d ' ' \
             if spaces divide its cells, or -d {own:?} to say that they do not",
            file.name()
        )
    })
}

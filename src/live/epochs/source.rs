//! Where an input's rows come from: a directory of epochs, or a constant table.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::listing::{is_ready, list, subdirectories};
use crate::storage::{self, FileKind};
use crate::{Error, Job, Result};

/// An input of a live job.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Source {
    /// A directory whose subdirectories arrive over time.
    Epochs(PathBuf),
    /// Files, directories or globs. They are read with the job's first epoch, and never expire.
    Constant(Vec<PathBuf>),
}

impl Source {
    /// What each of a job's `inputs` is, by what its paths hold now. At least one has epochs.
    pub fn of_all(job: &Job, inputs: &[&[PathBuf]]) -> Result<Vec<Self>> {
        let mut sources = inputs.iter().map(|paths| Self::of(paths)).collect::<Result<Vec<_>>>()?;
        let has_epochs = |sources: &[Self]| sources.iter().any(|own| own.directory().is_some());
        let is_any_followed = has_epochs(&sources);
        for (source, paths) in sources.iter_mut().zip(inputs) {
            let (Self::Constant(_), [path]) = (&*source, paths) else { continue };
            if !is_directory(path)? || subdirectories(path)?.0.is_empty() {
                continue;
            }
            if is_any_followed {
                job.note(&format!(
                    "{} is read as a constant table, since it has a _SUCCESS and none of its \
                     subdirectories has",
                    path.display()
                ));
            } else {
                *source = Self::Epochs(path.clone());
            }
        }
        if !has_epochs(&sources) {
            return Err(Error::input(
                sources[0].name(),
                "it holds no epoch, and --follow needs an input that does; name the directory whose \
                 subdirectories, such as 20161126, hold the files",
            ));
        }
        Ok(sources)
    }

    fn of(paths: &[PathBuf]) -> Result<Self> {
        for path in paths {
            match (holds_epochs(path)?, paths.len()) {
                (true, 1) => return Ok(Self::Epochs(path.clone())),
                (true, _) => {
                    return Err(Error::Usage(format!(
                        "{} is a directory of epochs, and so must be its table's only input; make a \
                         table of each input, and join them with UNION ALL",
                        path.display()
                    )));
                }
                (false, _) => {}
            }
            let files = storage::of(path)?.list(path)?;
            if let Some((pipe, _)) = files.iter().find(|file| file.1.size().is_none()) {
                return Err(Error::Usage(format!(
                    "--follow cannot read {}, since a restart could not read that pipe again; write \
                     its rows to a file",
                    pipe.display()
                )));
            }
        }
        Ok(Self::Constant(paths.into()))
    }

    /// Its directory of epochs, unless it is constant.
    pub fn directory(&self) -> Option<&Path> {
        match self {
            Self::Epochs(dir) => Some(dir),
            Self::Constant(_) => None,
        }
    }

    /// Its paths as the user gave them.
    pub fn paths(&self) -> &[PathBuf] {
        match self {
            Self::Epochs(dir) => std::slice::from_ref(dir),
            Self::Constant(paths) => paths,
        }
    }

    /// The paths that are read for `epoch`, if the input has that.
    pub fn paths_of(&self, epoch: &str) -> Vec<PathBuf> {
        match self {
            Self::Epochs(dir) => vec![dir.join(epoch)],
            Self::Constant(paths) => paths.clone(),
        }
    }

    /// Its epochs, ready or not, in name order.
    pub fn epochs(&self) -> Result<Vec<String>> {
        self.directory().map_or(Ok(Vec::new()), list)
    }

    /// Its epochs after `epoch` that are ready, up to the first that is not.
    pub fn ready_after(&self, epoch: &str) -> Result<Vec<String>> {
        let mut ready = Vec::new();
        for name in self.epochs()?.into_iter().filter(|name| name.as_str() > epoch) {
            if !is_ready(&self.paths_of(&name)[0])? {
                break;
            }
            ready.push(name);
        }
        Ok(ready)
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        Vec::from_iter(self.paths().iter().map(|path| path.display().to_string())).join(", ")
    }

    /// What messages call the files of `epoch`, and what kind of thing they are.
    pub fn describe(&self, epoch: &str) -> (String, &'static str) {
        match self {
            Self::Epochs(dir) => (dir.join(epoch).display().to_string(), "epoch"),
            Self::Constant(_) => (self.name(), "constant table"),
        }
    }
}

fn is_directory(path: &Path) -> Result<bool> {
    Ok(storage::of(path)?.stat(path).is_ok_and(|status| status.kind == FileKind::Directory))
}

/// Whether `path` is a directory of epochs, or an empty one that is waiting for its first. A directory
/// with a `_SUCCESS` of its own is a finished table, unless a subdirectory has one too.
fn holds_epochs(path: &Path) -> Result<bool> {
    if !is_directory(path)? {
        return Ok(false);
    }
    let (names, file) = subdirectories(path)?;
    if !is_ready(path)? {
        return Ok(!names.is_empty() || file.is_none());
    }
    for name in names {
        if is_ready(&path.join(name))? {
            return Ok(true);
        }
    }
    Ok(false)
}

//! Finds the epochs in a directory.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crate::storage::is_hidden;
use crate::{Error, IoContext, Result};

pub(super) const SUCCESS: &str = "_SUCCESS";

/// The subdirectories of `input`, ready or not, in name order.
pub(crate) fn list(input: &Path) -> Result<Vec<String>> {
    let cannot_list = || format!("list the epochs in {}", input.display());
    let (mut names, mut file) = (Vec::new(), None);
    for entry in fs::read_dir(input).cannot(cannot_list)? {
        let entry = entry.cannot(cannot_list)?;
        let name = entry.file_name();
        if is_hidden(name.as_ref()) {
            continue;
        }
        match entry.file_type() {
            Ok(kind) if kind.is_file() => file = Some(name),
            Ok(kind) if kind.is_dir() || entry.path().is_dir() => {
                let refuse =
                    |_| Error::input(entry.path().display(), "an epoch's name must be UTF-8");
                names.push(name.into_string().map_err(refuse)?);
            }
            _ => {}
        }
    }
    if let Some(file) = file.filter(|_| names.is_empty()) {
        return Err(Error::input(
            input.display(),
            format!(
                "it holds {file:?} and no epoch; name the directory whose subdirectories, such as \
                 20161126, hold the files"
            ),
        ));
    }
    names.sort_unstable();
    Ok(names)
}

pub(super) fn is_ready(epoch: &Path) -> Result<bool> {
    match epoch.join(SUCCESS).try_exists() {
        Err(cause) if cause.kind() == ErrorKind::NotADirectory => Ok(false),
        found => found.cannot(|| format!("look in {}", epoch.display())),
    }
}

//! From the paths that a user gives to the files that they mean.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::status;
use crate::storage::{FileKind, FileStatus, is_hidden};
use crate::{Error, IoContext, Result};

/// The files of `path`, in order, each with its status: a file, a directory's files, or a glob's.
pub(super) fn list(path: &Path) -> Result<Vec<(PathBuf, FileStatus)>> {
    let mut files = Vec::new();
    let is_glob = path.as_os_str().as_bytes().iter().any(|byte| b"*?[".contains(byte));
    if is_glob && !path.exists() {
        let no_match = || Error::input(path.display(), "no file matches");
        let options =
            glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
        let found = glob::glob_with(path.to_str().ok_or_else(no_match)?, options)
            .map_err(|_| no_match())?;
        let asks_for_hidden = is_hidden(path);
        let mut matches = 0;
        for found in found {
            let found = found
                .map_err(std::io::Error::from)
                .cannot(|| format!("list {}", path.display()))?;
            if asks_for_hidden || !is_hidden(&found) {
                walk(&found, &mut files)?;
                matches += 1;
            }
        }
        return if matches == 0 { Err(no_match()) } else { Ok(files) };
    }
    walk(path, &mut files)?;
    Ok(files)
}

fn walk(root: &Path, files: &mut Vec<(PathBuf, FileStatus)>) -> Result<()> {
    let stat = |path: &Path| {
        std::fs::metadata(path)
            .map(|found| status(&found))
            .cannot(|| format!("read {}", path.display()))
    };
    if stat(root)?.kind != FileKind::Directory {
        files.push((root.to_owned(), stat(root)?));
        return Ok(());
    }
    let entries = walkdir::WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())) {
        // An editor's lock is a hidden link to nowhere.
        if entry
            .as_ref()
            .is_err_and(|error| error.depth() > 0 && error.path().is_some_and(is_hidden))
        {
            continue;
        }
        let entry = entry.cannot(|| format!("list {}", root.display()))?;
        if !entry.file_type().is_dir() {
            files.push((entry.path().to_owned(), stat(entry.path())?));
        }
    }
    Ok(())
}

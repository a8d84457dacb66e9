//! Finds the epochs in a directory.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Instant;

use super::watch::{DirectoryStamp, DirectoryWatch, PAUSE};
use crate::storage::{self, FileKind, is_hidden};
use crate::{Error, IoContext, Result};

pub(super) const SUCCESS: &str = "_SUCCESS";

/// An input's last listing. Each epoch takes several looks, and a listing of thousands a millisecond.
#[derive(Default)]
pub(super) struct CachedListing {
    names: Vec<String>,
    /// The directory's stamp just before it was listed, and when that was.
    taken: Option<(DirectoryStamp, Instant)>,
}

impl CachedListing {
    /// As [`list`]. It has `watch` watch `input`.
    pub fn list(&mut self, input: &Path, watch: &mut DirectoryWatch) -> Result<&[String]> {
        watch.add(input);
        let stamp = watch.stamp(input);
        // No stamp shows that a link has got its target.
        if !self.taken.is_some_and(|(then, at)| Some(then) == stamp && at.elapsed() < PAUSE) {
            self.names = list(input)?;
            self.taken = stamp.map(|stamp| (stamp, Instant::now()));
        }
        Ok(&self.names)
    }
}

/// The epochs in `input`, ready or not, in name order.
pub(super) fn list(input: &Path) -> Result<Vec<String>> {
    let (mut names, file) = subdirectories(input)?;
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

/// The subdirectories of `input` in any order, and one of its files if it has any. Neither is hidden.
pub(super) fn subdirectories(input: &Path) -> Result<(Vec<String>, Option<OsString>)> {
    let cannot_list = || format!("list the epochs in {}", input.display());
    let (mut names, mut file) = (Vec::new(), None);
    for (name, kind) in storage::of(input)?.list_directory(input).cannot(cannot_list)? {
        if is_hidden(name.as_ref()) {
            continue;
        }
        match kind {
            FileKind::File => file = Some(name),
            FileKind::Directory => {
                let refuse = |name| {
                    Error::input(input.join(name).display(), "an epoch's name must be UTF-8")
                };
                names.push(name.into_string().map_err(refuse)?);
            }
            FileKind::Stream => {}
        }
    }
    Ok((names, file))
}

pub(super) fn is_ready(epoch: &Path) -> Result<bool> {
    match storage::of(epoch)?.stat(&epoch.join(SUCCESS)) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(false)
        }
        found => found.map(|_| true).cannot(|| format!("look in {}", epoch.display())),
    }
}

//! A small file that several processes may try to replace, of which only one may succeed.

use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use super::local::if_found;
use super::{Storage, random};

/// How often writers that keep undoing each other's work try again.
const MOST_ROUNDS: u64 = 20;

/// All of a file, as one process has read or written it.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct SmallFile {
    pub bytes: Vec<u8>,
    /// Set by a store that can itself replace a file on condition.
    pub(super) etag: Option<String>,
}

impl SmallFile {
    pub(super) fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self { bytes: bytes.into(), etag: None }
    }
}

pub(super) fn conflict() -> io::Error {
    io::Error::new(ErrorKind::AlreadyExists, "another process has written it meanwhile")
}

/// [`Storage::replace_small`] for a storage that has only an atomic rename. `create` writes `bytes` to a
/// new file, and makes its parents.
///
/// A writer first makes a draft, then removes all other drafts, then compares, and then renames its own.
/// Of two writers at least one sees the other's draft. That one either removes it before it is renamed, or
/// compares after it was. No lock is held, so a writer that is killed or stopped holds up nobody.
pub(super) fn replace_by_rename(
    storage: &dyn Storage,
    path: &Path,
    (expected, bytes): (Option<&SmallFile>, &[u8]),
    create: impl Fn(&Path) -> io::Result<()>,
) -> io::Result<SmallFile> {
    let dir = path.parent().unwrap_or(path);
    let prefix = format!(".{}.draft-", path.file_name().unwrap_or_default().display());
    for round in 1..=MOST_ROUNDS {
        let own = format!("{prefix}{:016x}", random());
        let draft = dir.join(&own);
        let replace = || {
            create(&draft)?;
            for (name, _) in storage.list_directory(dir)? {
                if name.as_bytes().starts_with(prefix.as_bytes()) && name != *own {
                    storage.remove_tree(&dir.join(name))?;
                }
            }
            if if_found(storage.read_small(path))?.as_ref() != expected {
                return Err(conflict());
            }
            storage.rename(&draft, path)
        };
        match replace() {
            Ok(()) => return Ok(SmallFile::new(bytes)),
            // Another writer has removed the draft.
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                std::thread::sleep(Duration::from_millis(random() % (10 * round)));
            }
            Err(cause) => {
                _ = storage.remove_tree(&draft);
                return Err(cause);
            }
        }
    }
    Err(conflict())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::local::LocalStorage;

    #[test]
    fn writers_that_race_lose_no_update() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("new/count");
        let add_one = || {
            let seen = if_found(LocalStorage.read_small(&path)).unwrap();
            let more = vec![0; seen.as_ref().map_or(1, |seen| seen.bytes.len() + 1)];
            let outcome = LocalStorage.replace_small(&path, seen.as_ref(), &more);
            outcome.map_err(|cause| assert_eq!(cause.kind(), ErrorKind::AlreadyExists)).is_ok()
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| std::iter::repeat_with(add_one).filter(|&added| added).nth(9));
            }
        });
        assert_eq!(LocalStorage.read_small(&path).unwrap().bytes.len(), 40);
        assert_eq!(LocalStorage.list_directory(path.parent().unwrap()).unwrap().len(), 1);
    }
}

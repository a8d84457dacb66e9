//! The subdirectories of a partitioned result, while it is staged.
//!
//! Only its owner can give a directory its final mode. So a process of another user keeps its partitions
//! in a directory of its own, which is open to all, and the committing process moves the parts out.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::place::parent;
use super::staging::set_mode;
use crate::storage::layout::is_partition;

/// Makes the directories for the part at `path` within `staged`, and returns where that part goes.
///
/// It never makes `staged` itself, so a process that has been given up cannot bring that back.
pub fn make_room(staged: &Path, path: &Path) -> io::Result<PathBuf> {
    let (found, user) = (fs::metadata(staged)?, rustix::process::geteuid().as_raw());
    let is_guest = found.uid() != user && found.mode() & 0o777 == 0o777;
    let path = if is_guest { Path::new(&format!(".user-{user}")).join(path) } else { path.into() };
    make_directories(staged, parent(&path), is_guest)?;
    Ok(staged.join(path))
}

fn make_directories(staged: &Path, names: &Path, for_all: bool) -> io::Result<()> {
    let mut dir = staged.to_owned();
    for name in names {
        dir.push(name);
        match fs::create_dir(&dir) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
            Ok(()) if for_all => set_mode(&dir, fs::metadata(&dir)?.mode() | 0o777)?,
            made => made?,
        }
    }
    Ok(())
}

/// Moves other users' parts to their places, and returns every file and directory below `staged`.
pub fn gather(staged: &Path) -> io::Result<Vec<PathBuf>> {
    for entry in fs::read_dir(staged)?.collect::<io::Result<Vec<_>>>()? {
        if is_partition(&entry.file_name()) || !entry.file_type()?.is_dir() {
            continue;
        }
        let theirs = entry.path();
        for part in below(&theirs)?.iter().filter(|path| path.is_file()) {
            let path = part.strip_prefix(&theirs).expect("it was found there");
            make_directories(staged, parent(path), false)?;
            fs::rename(part, staged.join(path))?;
        }
        fs::remove_dir_all(theirs)?;
    }
    below(staged)
}

fn below(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = walkdir::WalkDir::new(dir).min_depth(1).into_iter();
    entries.map(|entry| Ok(entry?.into_path())).collect()
}

//! The names in a directory of parts, which are the same in every storage.
//!
//! ```text
//! DIR/part-r-00000                  with a count of parts
//! DIR/NAME=VALUE/.../part-r-00000   with none: each subdirectory is a *partition*
//! DIR/_SUCCESS                      at the top only
//! ```

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Target;
use crate::{Error, Result};

pub(super) const PART_PREFIX: &str = "part-r-";

/// What the name of a compressed part ends in.
pub(crate) const CODEC_EXTENSIONS: [&str; 7] =
    [".gz", ".zst", ".bz2", ".xz", ".lz4", ".snappy", ".deflate"];

impl Target {
    /// The path of a part within the directory, or an error if the target has no such part. A target
    /// that is no directory has part 0 only, whose path is empty.
    pub fn part_path(&self, partition: &Path, part: usize) -> Result<PathBuf> {
        let names = partition.as_os_str().as_bytes();
        let is_valid = match self {
            Self::Parts { count: None, .. } => {
                names.split(|&byte| byte == b'/').map(OsStr::from_bytes).all(is_partition)
            }
            Self::Parts { count: Some(count), .. } => names.is_empty() && part < *count,
            Self::Stdout | Self::File(_) => names.is_empty() && part == 0,
        };
        match self {
            Self::Parts { extension, .. } if is_valid => {
                Ok(partition.join(part_name(part, extension)))
            }
            _ if is_valid => Ok(PathBuf::new()),
            Self::Parts { dir, count: None, .. } => Err(Error::Output(format!(
                "{} cannot have the partition {partition:?}, which is not a relative path of \
                 NAME=VALUE directories",
                dir.display()
            ))),
            _ => Err(Error::Output(format!("{} has no part {part}", self.name()))),
        }
    }
}

pub(super) fn part_name(part: usize, extension: &str) -> String {
    format!("{PART_PREFIX}{part:05}{extension}")
}

/// Whether `name` is `NAME=VALUE`. `--overwrite` takes no other directory for a piece of a result.
pub(super) fn is_partition(name: &OsStr) -> bool {
    memchr::memchr(b'=', name.as_bytes()).is_some_and(|at| at > 0)
}

/// Whether the file at `path`, within a directory of parts, is a part. It ends in `own_extension`, in
/// that of any codec, or in none.
pub(super) fn is_part(path: &Path, own_extension: &str) -> bool {
    let name = path.file_name().and_then(OsStr::to_str);
    let Some(rest) = name.and_then(|name| name.strip_prefix(PART_PREFIX)) else { return false };
    let extension = rest.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let of_codec = CODEC_EXTENSIONS.contains(&extension);
    rest.len() - extension.len() >= 5
        && (extension.is_empty() || of_codec || extension == own_extension)
        && path.iter().rev().skip(1).all(is_partition)
}

/// Fails unless a directory that is not empty may be replaced. A `stranger` is a name that no result has.
pub(super) fn check_replaceable(
    stranger: Option<&Path>,
    has_success: bool,
    overwrite: bool,
) -> io::Result<()> {
    Err(io::Error::other(match stranger {
        Some(name) => format!(
            "it holds {name:?}, which is not part of a result, so even --overwrite leaves it alone; \
             name a new or empty directory"
        ),
        None if !has_success => "it holds parts without _SUCCESS, so even --overwrite leaves it \
                                 alone; remove them, or name a new directory"
            .into(),
        None if overwrite => return Ok(()),
        None => "it holds an earlier result; pass --overwrite to replace that".into(),
    }))
}

/// Fails if the output at `path` is, lies in or contains one of the process's `others`. All are canonical,
/// and `name` is how the user wrote it.
pub(super) fn check_apart(
    path: &Path,
    mut others: impl Iterator<Item = impl AsRef<Path>>,
    name: &str,
) -> Result<()> {
    if others.any(|other| other.as_ref().starts_with(path) || path.starts_with(other)) {
        return Err(Error::Usage(format!(
            "{name} is, or lies in, another output of this job; give -o, --bad-rows and --stats \
             separate paths"
        )));
    }
    Ok(())
}

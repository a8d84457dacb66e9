//! The files that an input's paths mean, before any of them is opened.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::InputRequest;
use super::partitions::{PartitionFinder, Partitions};
use crate::format::partition_name;
use crate::{Result, storage};

/// The files of one input, in order.
pub(crate) struct FoundFiles {
    pub(super) files: Vec<FoundFile>,
    pub(super) partitions: Partitions,
}

pub(super) struct FoundFile {
    pub path: PathBuf,
    /// `None` for a pipe.
    pub size: Option<u64>,
    /// Which of the input's paths it was found by.
    pub found_by: u32,
    pub partition: u32,
}

impl FoundFile {
    /// The directory above its partition directories, if it is directly in one.
    pub fn table(&self) -> Option<&Path> {
        let is_partition = |directory: &&Path| {
            directory
                .file_name()
                .is_some_and(|name| partition_name::parse(name.as_bytes()).is_some())
        };
        self.path.parent().filter(is_partition)?.ancestors().find(|own| !is_partition(own))
    }
}

impl FoundFiles {
    pub fn of(input: &InputRequest<'_>) -> Result<Self> {
        let (mut files, mut finder) = (Vec::new(), PartitionFinder::new(input));
        for (found_by, root) in (0..).zip(input.paths) {
            for (path, size) in files_of(root)? {
                let partition = finder.add(root, &path)?;
                files.push(FoundFile { path, size, found_by, partition });
            }
        }
        files.shrink_to_fit();
        Ok(Self { files, partitions: finder.finish() })
    }

    pub fn is_partitioned(&self) -> bool {
        !self.partitions.names.is_empty()
    }

    /// Whether it has a file that can be opened only once.
    pub fn has_pipe(&self) -> bool {
        self.files.iter().any(|file| file.size.is_none())
    }
}

/// The files that `path` means, with their sizes.
pub(super) fn files_of(
    path: &Path,
) -> Result<impl Iterator<Item = (PathBuf, Option<u64>)> + use<>> {
    Ok(storage::of(path)?.list(path)?.into_iter().map(|(path, status)| (path, status.size())))
}

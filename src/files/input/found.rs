//! The files that an input's paths mean, before any of them is opened.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::partitions::{PartitionFinder, Partitions};
use super::{InputRequest, zip};
use crate::format::codec::Codec;
use crate::format::{Format, partition_name};
use crate::{Result, storage};

/// The files of one input, in order.
pub(crate) struct FoundFiles {
    pub(super) files: Vec<FoundFile>,
    pub(super) partitions: Partitions,
    pub(super) has_archives: bool,
}

pub(super) struct FoundFile {
    pub path: PathBuf,
    /// `None` for a pipe.
    pub size: Option<u64>,
    /// Which of the input's paths it was found by.
    pub found_by: u32,
    pub partition: u32,
    /// Set if it is in a zip archive.
    pub entry: Option<Box<zip::Entry>>,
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
        let (mut files, mut finder, mut has_archives) =
            (Vec::new(), PartitionFinder::new(input), false);
        for (found_by, root) in (0..).zip(input.paths) {
            let mut add = |path: PathBuf, size, entry| {
                let partition = finder.add(root, &path)?;
                files.push(FoundFile { path, size, found_by, partition, entry });
                Ok(())
            };
            let listed = files_of(root)?.map(|(path, size)| {
                (size > Some(0) && may_be_archive(&path, root, input), path, size)
            });
            let listed =
                storage::opening_ahead(listed, |own| if own.0 { &own.1 } else { Path::new("") });
            for (may_be_archive, path, size) in listed {
                let members = may_be_archive.then(|| zip::members(&path, &input.reading.abort));
                let Some(members) = members.flatten() else {
                    add(path, size, None)?;
                    continue;
                };
                has_archives = true;
                members.into_iter().try_for_each(|(path, entry)| -> Result<()> {
                    add(
                        path,
                        entry.as_ref().map_or(size, |own| Some(own.size())),
                        Some(entry.into()),
                    )
                })?;
            }
        }
        files.shrink_to_fit();
        Ok(Self { files, partitions: finder.finish(), has_archives })
    }

    pub fn is_partitioned(&self) -> bool {
        !self.partitions.names.is_empty()
    }

    /// Whether it has a file that can be opened only once.
    pub fn has_pipe(&self) -> bool {
        self.files.iter().any(|file| file.size.is_none())
    }
}

/// Whether the file at `path`, which `root` means, is worth opening to see if it is a zip archive.
fn may_be_archive(path: &Path, root: &Path, input: &InputRequest<'_>) -> bool {
    let is_cheap = path == root && (storage::is_local(root) || input.paths.len() == 1);
    zip::is_named(path)
        || (is_cheap
            && Format::from_extension(path).is_none()
            && Codec::from_extension(path).is_none())
}

/// The files that `path` means, with their sizes.
pub(super) fn files_of(
    path: &Path,
) -> Result<impl Iterator<Item = (PathBuf, Option<u64>)> + use<>> {
    Ok(storage::of(path)?.list(path)?.into_iter().map(|(path, status)| (path, status.size())))
}

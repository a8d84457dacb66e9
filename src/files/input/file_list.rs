//! The files of an input that are read, which are fewer where partitions have been pruned.

use std::ops::Index;
use std::sync::Arc;

use super::file::InputFile;

/// Clones share the files.
#[derive(Clone)]
pub(super) struct FileList {
    examined: Arc<Vec<InputFile>>,
    /// For each file that is read, its index among those, and its partition.
    read: Vec<(u32, u32)>,
}

impl FileList {
    /// `files`, each in its one of `partitions`.
    pub fn new(files: Vec<InputFile>, partitions: Vec<u32>) -> Self {
        Self { examined: files.into(), read: (0..).zip(partitions).collect() }
    }

    /// Those of its files whose partitions are `kept`.
    pub fn pruned(&self, kept: &[bool]) -> Self {
        let read = self.read.iter().copied().filter(|&(_, partition)| kept[partition as usize]);
        Self { examined: Arc::clone(&self.examined), read: read.collect() }
    }

    pub fn partition(&self, file: usize) -> usize {
        self.read[file].1 as usize
    }

    pub fn len(&self) -> usize {
        self.read.len()
    }

    pub fn first(&self) -> Option<&InputFile> {
        self.iter().next()
    }

    pub fn iter(&self) -> impl Iterator<Item = &InputFile> {
        self.read.iter().map(|&(file, _)| &self.examined[file as usize])
    }

    /// Roughly the memory that it takes for the whole job.
    pub fn memory(&self) -> usize {
        // A reader keeps the number of each file's first split.
        const FOR_READER: usize = size_of::<usize>();
        self.iter().map(|file| file.memory() + FOR_READER).sum::<usize>() + size_of_val(&*self.read)
    }
}

impl Index<usize> for FileList {
    type Output = InputFile;

    fn index(&self, file: usize) -> &InputFile {
        &self.examined[self.read[file].0 as usize]
    }
}

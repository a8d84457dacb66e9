//! What a window's reducer puts on disk when a partition or a frame outgrows memory.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::rc::Rc;
use std::sync::Arc;

use crate::memory::free_if_long;
use crate::shuffle::Workspace;
use crate::{Result, copy};

const LENGTH: usize = size_of::<u32>();

/// Where one worker's reducer spills, and how many bytes each of its stacks and cursors may hold.
pub(super) struct SpillSpace {
    pub workspace: Rc<Workspace>,
    pub share: usize,
}

/// A file that is made when it is first written. Each worker clones one that has not been.
#[derive(Clone, Default)]
pub(super) struct SpillFile(Option<Arc<File>>);

impl SpillFile {
    #[cold]
    pub fn write_at(&mut self, bytes: &[u8], offset: u64, workspace: &Workspace) -> Result<()> {
        let file = self.0.take().map_or_else(|| workspace.spill_file().map(Arc::new), Ok)?;
        workspace.spilled.set(workspace.spilled.get() + bytes.len() as u64);
        workspace.on_disk(self.0.insert(file).write_all_at(bytes, offset))
    }

    /// Replaces `bytes` with those at `range`, which have been written.
    #[cold]
    pub fn read(
        &self,
        range: std::ops::Range<u64>,
        bytes: &mut Vec<u8>,
        workspace: &Workspace,
    ) -> Result<()> {
        free_if_long(bytes);
        bytes.resize((range.end - range.start) as usize, 0);
        let file = self.0.as_ref().expect("the range has been written");
        workspace.on_disk(file.read_exact_at(bytes, range.start))
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.0 = None;
    }
}

/// A stack of byte strings, whose bottom goes to disk in blocks. It is made for many pushes and then many pops.
#[derive(Clone, Default)]
pub(super) struct SpillStack {
    /// The top entries, each before its length.
    memory: Vec<u8>,
    file: SpillFile,
    /// Where each block ends in the file.
    blocks: Vec<u64>,
}

impl SpillStack {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.memory.clear();
        self.blocks.clear();
        self.file.clear();
    }

    #[inline(always)]
    pub fn push(&mut self, entry: &[u8], space: &SpillSpace) -> Result<()> {
        if self.memory.len() > space.share {
            let start = self.spilled();
            self.file.write_at(&self.memory, start, &space.workspace)?;
            self.blocks.push(start + self.memory.len() as u64);
            self.memory.clear();
        }
        copy::append(&mut self.memory, entry);
        self.memory.extend_from_slice(&(entry.len() as u32).to_le_bytes());
        Ok(())
    }

    #[inline(always)]
    pub fn top(&mut self, space: &SpillSpace) -> Result<Option<&[u8]>> {
        if self.memory.is_empty()
            && let Some(end) = self.blocks.pop()
        {
            self.file.read(self.spilled()..end, &mut self.memory, &space.workspace)?;
        }
        let top = self.memory.split_last_chunk::<LENGTH>();
        Ok(top.map(|(rest, len)| &rest[rest.len() - u32::from_le_bytes(*len) as usize..]))
    }

    #[inline(always)]
    pub fn pop(&mut self, space: &SpillSpace) -> Result<()> {
        let size = self.top(space)?.map_or(0, |top| top.len() + LENGTH);
        self.memory.truncate(self.memory.len() - size);
        Ok(())
    }

    fn spilled(&self) -> u64 {
        self.blocks.last().copied().unwrap_or(0)
    }
}

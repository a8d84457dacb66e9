//! A list of values that may outgrow memory and be read many times.

use std::fs::File;
use std::io::{BufReader, Read, Seek, Write};
use std::rc::Rc;

use super::Workspace;
use crate::Result;

const LENGTH: usize = size_of::<u32>();

/// Holds values for a reducer that needs them again, as a join does one side of a group. Past a
/// few megabytes they go to disk.
pub struct Spool {
    workspace: Rc<Workspace>,
    /// The newest values, each behind its length.
    recent: Vec<u8>,
    file: Option<File>,
    /// How many values are in the file.
    spilled: u64,
}

impl Spool {
    pub(crate) fn new(workspace: &Rc<Workspace>) -> Self {
        Self { workspace: Rc::clone(workspace), recent: Vec::new(), file: None, spilled: 0 }
    }

    /// Whether it holds no value.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.spilled == 0
    }

    /// Drops all values.
    #[inline(always)]
    pub fn clear(&mut self) {
        self.recent.clear();
        (self.file, self.spilled) = (None, 0);
    }

    /// Adds `value` at the end.
    #[inline(always)]
    pub fn push(&mut self, value: &[u8]) -> Result<()> {
        self.recent.extend_from_slice(&(value.len() as u32).to_le_bytes());
        if self.recent.len() + value.len() > self.workspace.budget.sort_buffer / 2 {
            return self.spill(value);
        }
        crate::copy::append(&mut self.recent, value);
        Ok(())
    }

    /// Calls `visit` on each value, in order.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if let Some(file) = &self.file {
            self.for_each_spilled(file, &mut visit)?;
        }
        values(&self.recent).try_for_each(visit)
    }

    /// Moves the recent values to the file, and then the `last`, whose length ends them.
    #[cold]
    fn spill(&mut self, last: &[u8]) -> Result<()> {
        let (workspace, recent) = (&self.workspace, &self.recent);
        let mut file = self.file.take().map_or_else(|| workspace.spill_file(), Ok)?;
        workspace.on_disk(file.seek(std::io::SeekFrom::End(0)))?;
        workspace.on_disk(file.write_all(recent).and_then(|()| file.write_all(last)))?;
        workspace.spilled.set(workspace.spilled.get() + (recent.len() + last.len()) as u64);
        self.spilled += values(&recent[..recent.len() - LENGTH]).count() as u64 + 1;
        self.file = Some(file);
        self.recent.clear();
        Ok(())
    }

    #[cold]
    fn for_each_spilled(
        &self,
        file: &File,
        visit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut reader, mut value) = (BufReader::with_capacity(128 << 10, file), Vec::new());
        self.workspace.on_disk(reader.rewind())?;
        for _ in 0..self.spilled {
            let mut len = [0; LENGTH];
            self.workspace.on_disk(reader.read_exact(&mut len))?;
            value.resize(u32::from_le_bytes(len) as usize, 0);
            self.workspace.on_disk(reader.read_exact(&mut value))?;
            visit(&value)?;
        }
        Ok(())
    }
}

#[inline(always)]
fn values(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (len, rest) = bytes.split_first_chunk::<LENGTH>()?;
        let (value, rest) = rest.split_at(u32::from_le_bytes(*len) as usize);
        bytes = rest;
        Some(value)
    })
}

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
        if self.spilled > 0 {
            self.for_each_spilled(&mut visit)?;
        }
        values(&self.recent).try_for_each(visit)
    }

    /// A reader of the values, from the first. Only one may be in use at a time.
    pub(crate) fn reader(&self) -> SpoolReader<'_> {
        let file = self.file.as_ref().map(|file| BufReader::with_capacity(128 << 10, file));
        SpoolReader { spool: self, file, read: 0, value: Vec::new(), recent: &self.recent }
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
    fn for_each_spilled(&self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut reader = SpoolReader { recent: &[], ..self.reader() };
        while let Some(value) = reader.next_value()? {
            visit(value)?;
        }
        Ok(())
    }
}

/// Reads the values of a [`Spool`] one at a time.
pub(crate) struct SpoolReader<'a> {
    spool: &'a Spool,
    file: Option<BufReader<&'a File>>,
    /// How many values have been read from the file, and the last of them.
    read: u64,
    value: Vec<u8>,
    /// The values in memory that have not been read.
    recent: &'a [u8],
}

impl SpoolReader<'_> {
    pub fn next_value(&mut self) -> Result<Option<&[u8]>> {
        let Some(file) = self.file.as_mut().filter(|_| self.read < self.spool.spilled) else {
            return Ok(take_value(&mut self.recent));
        };
        let (workspace, mut len) = (&self.spool.workspace, [0; LENGTH]);
        if self.read == 0 {
            workspace.on_disk(file.rewind())?;
        }
        workspace.on_disk(file.read_exact(&mut len))?;
        self.value.resize(u32::from_le_bytes(len) as usize, 0);
        workspace.on_disk(file.read_exact(&mut self.value))?;
        self.read += 1;
        Ok(Some(&self.value))
    }

    pub fn rewind(&mut self) {
        (self.read, self.recent) = (0, &self.spool.recent);
    }
}

/// Takes the first value, which follows its length, off `bytes`.
#[inline(always)]
fn take_value<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (len, rest) = bytes.split_first_chunk::<LENGTH>()?;
    let (value, rest) = rest.split_at(u32::from_le_bytes(*len) as usize);
    *bytes = rest;
    Some(value)
}

#[inline(always)]
fn values(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || take_value(&mut bytes))
}

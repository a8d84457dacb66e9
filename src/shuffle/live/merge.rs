//! Merges two runs into one, a little at a time.

use std::rc::Rc;

use super::builder::{Digest, RunBuilder};
use super::reader::{Position, Reader};
use super::run::Run;
use crate::Result;

pub(crate) struct Merge {
    /// The earlier run is first.
    sources: [(Rc<Run>, Position); 2],
    merged: RunBuilder,
}

impl Merge {
    pub fn new(earlier: Rc<Run>, later: Rc<Run>, digest: Digest) -> Self {
        let merged = RunBuilder::new(&earlier.shelf, earlier.bytes + later.bytes, digest, None);
        Self { sources: [earlier, later].map(|run| (run, Position::default())), merged }
    }

    /// Merges about `bytes` more, and takes them off. Some are left only if the merge is whole.
    pub fn work(&mut self, bytes: &mut i64) -> Result<()> {
        let [(earlier, from_earlier), (later, from_later)] = &mut self.sources;
        let mut readers = [Reader::new(earlier, *from_earlier)?, Reader::new(later, *from_later)?];
        while *bytes > 0 {
            let (side, record) = match [readers[0].record(), readers[1].record()] {
                [Some(old), Some(new)] if new.padded_key().precedes(old.padded_key()) => (1, new),
                [Some(old), _] => (0, old),
                [None, Some(new)] => (1, new),
                [None, None] => break,
            };
            let size = record.size();
            self.merged.push(record)?;
            readers[side].step(size)?;
            *bytes -= size as i64;
        }
        (*from_earlier, *from_later) = (readers[0].position(), readers[1].position());
        Ok(())
    }

    pub fn finish(self) -> Result<Option<Run>> {
        self.merged.finish()
    }
}

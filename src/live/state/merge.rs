//! Merges two runs into one, a little at a time.

use std::rc::Rc;

use super::builder::{Digest, RunBuilder};
use super::key::Brief;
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
        let merged =
            RunBuilder::new(&earlier.block_store, earlier.bytes + later.bytes, digest, None);
        Self { sources: [earlier, later].map(|run| (run, Position::default())), merged }
    }

    /// Merges about `bytes` more, and takes them off. Some are left only if the merge is whole.
    pub fn work(&mut self, bytes: &mut i64) -> Result<()> {
        let [(earlier, from_earlier), (later, from_later)] = &mut self.sources;
        let mut readers = [Reader::new(earlier, *from_earlier)?, Reader::new(later, *from_later)?];
        while *bytes > 0 || self.merged.holds_long_record() {
            let [old, new] = &readers;
            let mut takes_new = new.brief() < old.brief();
            if new.brief() == old.brief() {
                if old.brief() == Brief::END {
                    *bytes = (*bytes).max(1);
                    break;
                }
                takes_new = new.record().padded_key().precedes(old.record().padded_key());
            }
            let reader = &mut readers[usize::from(takes_new)];
            *bytes -= reader.record().size() as i64;
            self.merged.push(reader.record())?;
            reader.step()?;
        }
        self.merged.shrink();
        (*from_earlier, *from_later) = (readers[0].position(), readers[1].position());
        Ok(())
    }

    pub fn finish(self) -> Result<Option<Run>> {
        self.merged.finish()
    }
}

//! Merges two runs into one, a little at a time.

use std::rc::Rc;

use super::key_prefix::KeyPrefix;
use super::run::SortedRun;
use super::run_builder::{KeepPolicy, RunBuilder};
use super::run_reader::{RunPosition, RunReader};
use crate::Result;

pub(crate) struct RunMerge {
    /// The earlier run is first.
    sources: [(Rc<SortedRun>, RunPosition); 2],
    merged: RunBuilder,
}

impl RunMerge {
    pub fn new(earlier: Rc<SortedRun>, later: Rc<SortedRun>, keep_policy: KeepPolicy) -> Self {
        let merged =
            RunBuilder::new(&earlier.block_store, earlier.bytes + later.bytes, keep_policy, None);
        Self { sources: [earlier, later].map(|run| (run, RunPosition::default())), merged }
    }

    /// Merges about `bytes` more, and subtracts what it has merged. `bytes` stays above 0 only if the
    /// merge has finished.
    pub fn work(&mut self, bytes: &mut i64) -> Result<()> {
        let [(earlier, from_earlier), (later, from_later)] = &mut self.sources;
        let mut readers =
            [RunReader::new(earlier, *from_earlier)?, RunReader::new(later, *from_later)?];
        while *bytes > 0 || self.merged.holds_long_record() {
            let [old, new] = &readers;
            let mut takes_new = new.prefix() < old.prefix();
            if new.prefix() == old.prefix() {
                if old.prefix() == KeyPrefix::END {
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

    pub fn finish(self) -> Result<Option<SortedRun>> {
        self.merged.finish()
    }
}

//! Map outputs that wait, in memory or spilled, until their exchange has its ranges.

use std::collections::VecDeque;
use std::rc::Rc;

use super::{MapOutput, Scatter, Store, Stretch, Workspace};
use crate::Result;

/// Map outputs in the order in which they were made, each with a `T`.
pub(crate) struct MapOutputQueue<T> {
    /// A page for each.
    store: Rc<Store>,
    labels: VecDeque<T>,
    pushed: u64,
}

impl<T> MapOutputQueue<T> {
    pub fn new(workspace: &Rc<Workspace>) -> Self {
        Self { store: Store::new(workspace, 1), labels: VecDeque::new(), pushed: 0 }
    }

    /// Adds a copy of the records of a padded `map_output`.
    pub fn push(
        &mut self,
        map_output: &mut MapOutput,
        scatter: &mut Scatter,
        label: T,
    ) -> Result<()> {
        map_output.records.iter_mut().for_each(|entry| entry.part = 0);
        scatter.order(&map_output.records, 1);
        let (page, _) = scatter.page(map_output, 0..1, &self.store.workspace().arena);
        self.labels.push_back(label);
        self.pushed += 1;
        // No two pages have one tag, so a spill joins none.
        self.store.insert(Stretch { mapper: self.pushed, ..Stretch::default() }, page).map(drop)
    }

    /// Moves the first one's records to an empty `map_output`, and pads that.
    pub fn pop(&mut self, map_output: &mut MapOutput) -> Result<Option<T>> {
        let Some(label) = self.labels.pop_front() else { return Ok(None) };
        self.store.take_first(&mut map_output.bytes)?;
        map_output.index();
        Ok(Some(label))
    }
}

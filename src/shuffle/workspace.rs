//! What one worker's stores share: memory, a place to spill, and the choice of what to spill.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::rc::{Rc, Weak};
use std::sync::MutexGuard;

use super::Store;
use crate::memory::{Arena, Budget, SpillDir};
use crate::{Abort, Result};

/// One worker's view of the process's memory and spill directory.
pub(crate) struct Workspace {
    pub budget: Budget,
    pub arena: Arena,
    pub abort: Abort,
    /// The bytes that this worker has spilled.
    pub spilled: Cell<u64>,
    spill_dir: SpillDir,
    stores: RefCell<Vec<Weak<Store>>>,
}

impl Workspace {
    pub fn new(budget: Budget, arena: Arena, abort: Abort, temp_dir: PathBuf) -> Rc<Self> {
        Rc::new(Self {
            budget,
            arena,
            abort,
            spill_dir: SpillDir(temp_dir),
            spilled: Cell::new(0),
            stores: RefCell::default(),
        })
    }

    pub(super) fn register(&self, store: &Rc<Store>) {
        let mut stores = self.stores.borrow_mut();
        stores.retain(|store| store.strong_count() > 0);
        stores.push(Rc::downgrade(store));
    }

    /// Spills from this worker's largest stores while the arena is nearly full.
    pub fn spill_if_needed(&self) -> Result<()> {
        while self.arena.should_spill() {
            let share = self.arena.capacity() / self.budget.workers;
            let largest = self
                .stores
                .borrow()
                .iter()
                .filter_map(Weak::upgrade)
                .max_by_key(|store| store.held());
            // The arena is tight with an eighth to spare, so each worker may keep that of its share.
            let Some(store) = largest.filter(|store| store.held() > share / 8) else { break };
            store.spill((share / 2).clamp(2, 256 << 20))?;
        }
        Ok(())
    }

    /// Frees memory for the copies of a chunk of `len` bytes, if it has a long row. They are made while
    /// the result is held.
    pub fn make_way_for(&self, len: usize) -> Result<Option<MutexGuard<'_, ()>>> {
        if !self.arena.make_way_for(len) {
            return Ok(None);
        }
        self.spill_if_needed().map(|()| self.arena.turn_for_long_rows())
    }

    /// A private file with no name, which ends with the job however that ends.
    pub fn spill_file(&self) -> Result<File> {
        self.spill_dir.create()
    }

    /// Names the spill directory in an error from it.
    pub fn on_disk<T>(&self, result: io::Result<T>) -> Result<T> {
        self.spill_dir.on_disk(result)
    }
}

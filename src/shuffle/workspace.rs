//! What one worker's stores share: memory, a place to spill, and the choice of what to spill.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::rc::{Rc, Weak};

use super::Store;
use crate::memory::{Arena, Budget};
use crate::{Abort, IoContext, Result};

/// One worker's view of the process's memory and spill directory.
pub(crate) struct Workspace {
    pub budget: Budget,
    pub arena: Arena,
    pub abort: Abort,
    /// The bytes that this worker has spilled.
    pub spilled: Cell<u64>,
    temp_dir: PathBuf,
    stores: RefCell<Vec<Weak<Store>>>,
}

impl Workspace {
    pub fn new(budget: Budget, arena: Arena, abort: Abort, temp_dir: PathBuf) -> Rc<Self> {
        Rc::new(Self {
            budget,
            arena,
            abort,
            temp_dir,
            spilled: Cell::new(0),
            stores: RefCell::default(),
        })
    }

    pub(super) fn register(&self, store: &Rc<Store>) {
        let mut stores = self.stores.borrow_mut();
        stores.retain(|store| store.strong_count() > 0);
        stores.push(Rc::downgrade(store));
    }

    /// Spills from this worker's largest store if the arena is nearly full.
    pub(super) fn relieve(&self) -> Result<()> {
        if !self.arena.is_tight() {
            return Ok(());
        }
        let share = self.arena.capacity() / self.budget.workers;
        let largest =
            self.stores.borrow().iter().filter_map(Weak::upgrade).max_by_key(|store| store.held());
        // The arena is tight with an eighth to spare, so each worker may keep that of its share.
        match largest.filter(|store| store.held() > share / 8) {
            Some(store) => store.spill((share / 2).min(256 << 20)),
            None => Ok(()),
        }
    }

    /// A private file with no name, which ends with the job however that ends.
    pub fn spill_file(&self) -> Result<File> {
        self.on_disk(tempfile::tempfile_in(&self.temp_dir))
    }

    /// Names the spill directory in an error from it.
    pub(super) fn on_disk<T>(&self, result: io::Result<T>) -> Result<T> {
        result.cannot(|| {
            format!("spill to {} (--temp-dir names another place)", self.temp_dir.display())
        })
    }
}

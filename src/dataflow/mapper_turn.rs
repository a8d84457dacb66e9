//! Lets a worker's mappers run one after another, so that a plan of many exchanges holds the buffers of one.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use timely::scheduling::Activator;

/// The turns that have not ended, by number, each with its operator.
#[derive(Default)]
pub(super) struct MapperTurns(RefCell<BTreeMap<usize, Activator>>);

/// One mapper's place in the queue. Its turn ends when it is dropped.
pub(super) struct MapperTurn {
    turns: Rc<MapperTurns>,
    number: usize,
}

impl MapperTurns {
    /// The next place, for an `operator` that needs no rows from one with a later place.
    pub fn take(self: &Rc<Self>, operator: Activator) -> MapperTurn {
        let mut turns = self.0.borrow_mut();
        let number = turns.len();
        turns.insert(number, operator);
        MapperTurn { turns: Rc::clone(self), number }
    }
}

impl MapperTurn {
    pub fn has_come(&self) -> bool {
        self.turns.0.borrow().keys().next() == Some(&self.number)
    }
}

impl Drop for MapperTurn {
    fn drop(&mut self) {
        let mut turns = self.turns.0.borrow_mut();
        turns.remove(&self.number);
        turns.values().next().inspect(|next| next.activate());
    }
}

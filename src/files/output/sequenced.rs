//! A lock that is taken in a fixed order.

use std::sync::{Condvar, Mutex};
use std::time::Duration;

use crate::cpu_time::{Lane, Phase};
use crate::storage::PartFile;
use crate::{Abort, Result};

/// How often a wait looks whether the job has failed.
const PAUSE: Duration = Duration::from_millis(50);

/// A value that threads use one after another, in the order of the numbers that they bring.
pub(super) struct Sequenced<T> {
    /// The value, and the number whose turn it is.
    state: Mutex<(T, u64)>,
    turn_changed: Condvar,
    lane: Lane,
    abort: Abort,
}

impl<T> Sequenced<T> {
    pub fn new(value: T, abort: Abort) -> Self {
        let lane = Lane::new(Phase::Writing);
        Self { state: Mutex::new((value, 0)), turn_changed: Condvar::new(), lane, abort }
    }

    /// Runs `step` once those of all lower numbers have run. Some thread must be at work on each of them.
    pub fn in_turn<R>(&self, number: u64, step: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let mut state = self.state.lock().unwrap();
        while state.1 != number {
            self.abort.check()?;
            state = self.turn_changed.wait_timeout(state, PAUSE).unwrap().0;
        }
        let outcome = self.lane.time(|| step(&mut state.0))?;
        state.1 += 1;
        self.turn_changed.notify_all();
        Ok(outcome)
    }

    /// Runs `step` now, for a caller that keeps the order itself.
    pub fn with<R>(&self, step: impl FnOnce(&mut T) -> R) -> R {
        step(&mut self.state.lock().unwrap().0)
    }
}

/// One of an output's files, until it is finished.
pub(super) struct OpenFile(pub Option<Box<dyn PartFile>>);

impl OpenFile {
    pub fn put(&mut self, bytes: &[u8], is_last: bool) -> Result<()> {
        self.0.as_mut().expect("nothing follows a part's last bytes").write_all(bytes)?;
        self.0.take_if(|_| is_last).map_or(Ok(()), PartFile::finish)
    }
}

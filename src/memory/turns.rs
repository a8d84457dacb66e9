//! Lets one worker at a time hold a long row, where memory is too short for all to.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// A queue of a process's workers, by the place in a stream at which each stands.
///
/// The turn is the first worker's. An ordered output waits for just that worker's rows, so it may keep
/// the turn until they are written. Waiting workers must not block: they take what the first sends them.
pub(crate) struct Turns(Vec<AtomicU64>);

impl Turns {
    /// The place of a worker that needs no turn.
    pub const AWAY: u64 = u64::MAX;

    /// How soon a waiting worker looks again.
    pub const PAUSE: Duration = Duration::from_millis(1);

    /// For `workers` that all stand at `place`.
    pub fn new(workers: usize, place: u64) -> Self {
        Self((0..workers).map(|_| AtomicU64::new(place)).collect())
    }

    /// Moves `worker` to `place`, and so gives up any turn that it had before that.
    pub fn stand(&self, worker: usize, place: u64) {
        self.0[worker].store(place, SeqCst);
    }

    /// Whether it is the turn of `worker`.
    pub fn is_first(&self, worker: usize) -> bool {
        let own = self.0[worker].load(SeqCst);
        self.0.iter().all(|other| own <= other.load(SeqCst))
    }
}

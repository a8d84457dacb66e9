//! CPU time, and how much of it no further core could have shared.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The nanoseconds of the busiest lane of each [`Phase`] in the dataflow in hand.
static LONGEST: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];

/// The CPU time of the calling thread.
pub(crate) fn of_thread() -> Duration {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// The CPU time of all threads of the process, with those that have ended.
pub(crate) fn of_process() -> Duration {
    read(libc::CLOCK_PROCESS_CPUTIME_ID)
}

fn read(clock: libc::clockid_t) -> Duration {
    // SAFETY: zeros are a valid `timespec`, and the call only fills it in.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Phases follow one another, and the lanes of one phase run side by side.
#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Sampling,
    Reading,
    Writing,
}

/// Work that only one thread at a time can do, such as writing one file.
pub(crate) struct Lane {
    phase: Phase,
    nanoseconds: AtomicU64,
}

impl Lane {
    pub fn new(phase: Phase) -> Self {
        Self { phase, nanoseconds: AtomicU64::new(0) }
    }

    /// Runs `work`, and adds its CPU time to the lane's.
    pub fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let (start, outcome) = (of_thread(), work());
        let spent = (of_thread() - start).as_nanos() as u64;
        let total = self.nanoseconds.fetch_add(spent, Relaxed) + spent;
        LONGEST[self.phase as usize].fetch_max(total, Relaxed);
        outcome
    }

    /// The sum of each phase's busiest lane since the last call.
    pub fn take_longest() -> Duration {
        Duration::from_nanos(LONGEST.iter().map(|longest| longest.swap(0, Relaxed)).sum())
    }
}

//! The signal by which one failure ends every thread of a process.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::{Error, Loss, Result};

type Listener = Box<dyn FnOnce(&Error) + Send>;

static IS_SIGNALLED: AtomicBool = AtomicBool::new(false);

/// Notes that a signal is ending this process. Its clean-up makes the job's threads fail.
pub(crate) fn note_fatal_signal() {
    IS_SIGNALLED.store(true, Ordering::SeqCst);
}

/// Whether a signal is ending this process, so that any error is only a symptom of that.
pub(crate) fn has_fatal_signal() -> bool {
    IS_SIGNALLED.load(Ordering::SeqCst)
}

/// Holds a job's first error. Clones share it.
#[derive(Clone, Default)]
pub struct Abort(Arc<AbortSignal>);

#[derive(Default)]
struct AbortSignal {
    failed: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    error: Option<Error>,
    listeners: Vec<Listener>,
}

impl Abort {
    /// Ends the job with `error`, unless it has already failed.
    pub fn fail(&self, error: Error) {
        let mut state = self.0.state.lock().unwrap();
        if !self.0.failed.swap(true, Ordering::SeqCst) {
            state.listeners.drain(..).for_each(|listener| listener(&error));
            state.error = Some(error);
        }
    }

    /// The value of `result`, or `None` after failing the job with its error.
    pub fn ok<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.fail(error)).ok()
    }

    /// Whether the job has failed.
    pub fn failed(&self) -> bool {
        self.0.failed.load(Ordering::SeqCst)
    }

    /// [`Error::Aborted`] once the job has failed.
    pub fn check(&self) -> Result<()> {
        if self.failed() { Err(Error::Aborted) } else { Ok(()) }
    }

    /// Calls `listener` when the job fails, or now if it has. It runs under this signal's lock, so
    /// it must be quick and may call only [`failed`](Self::failed) and [`check`](Self::check).
    pub fn on_failure(&self, listener: impl FnOnce(&Error) + Send + 'static) {
        let mut state = self.0.state.lock().unwrap();
        if self.failed() {
            listener(state.error.as_ref().unwrap_or(&Error::Aborted));
        } else {
            state.listeners.push(Box::new(listener));
        }
    }

    /// The loss of a process, if that is what the job has failed by.
    pub(crate) fn loss(&self) -> Option<Loss> {
        match &self.0.state.lock().unwrap().error {
            Some(Error::Lost(loss)) => Some(loss.clone()),
            _ => None,
        }
    }

    /// Takes the first error, to report it.
    pub fn take(&self) -> Option<Error> {
        self.0.state.lock().unwrap().error.take()
    }
}

//! What the storages know of a job that its launcher may run again, and what they tell that launcher.

use std::hash::{BuildHasher, RandomState};
use std::sync::OnceLock;

type Listener = Box<dyn Fn(String) + Send + Sync>;

static JOB_ID: OnceLock<u64> = OnceLock::new();
static ON_IRREVERSIBLE: OnceLock<Listener> = OnceLock::new();

/// A random number that a launcher shares with process 0 of each of its attempts, and with no other job.
///
/// A lock that outlives its process, such as a marker in an object store, carries it. The launcher has
/// ended process 0 of one attempt before it goes on, so a lock that another process has marked with this
/// number can be taken over at once.
pub(crate) fn job_id() -> u64 {
    *JOB_ID.get_or_init(|| RandomState::new().hash_one(()))
}

/// Makes this process 0 of an attempt at the job `id`. `on_irreversible` is called before the process
/// does something that a later attempt could not do again, with words such as "has read the pipe x".
pub(crate) fn begin(id: u64, on_irreversible: impl Fn(String) + Send + Sync + 'static) {
    _ = JOB_ID.set(id);
    _ = ON_IRREVERSIBLE.set(Box::new(on_irreversible));
}

/// Calls `describe` if a launcher is listening, and tells it of any irreversible step that it returns.
pub(super) fn warn_of(describe: impl FnOnce() -> Option<String>) {
    if let Some(listener) = ON_IRREVERSIBLE.get()
        && let Some(step) = describe()
    {
        listener(step);
    }
}

//! Tries a request again after a fault that may pass, for a bounded time.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::storage::random;

/// Long enough for a NameNode's failover, or for S3 to stop throttling.
const PATIENCE: Duration = Duration::from_secs(30);

/// For a store that has never answered, whose address is probably wrong, or that has been given up.
const SHORT_PATIENCE: Duration = Duration::from_secs(2);

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

/// Why one try failed.
pub enum Fault {
    /// No answer came.
    Silence(io::Error),
    /// The store answered that it cannot serve the request now.
    Passing(io::Error),
    Final(io::Error),
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self::Final(cause)
    }
}

/// The retries of all requests to one store.
pub struct Retries {
    most_tries: u32,
    has_answered: AtomicBool,
    /// Whether the last request to end was given up. The clean-up that follows should not wait as long.
    has_given_up: AtomicBool,
}

impl Retries {
    pub fn new(most_tries: Option<u32>) -> Self {
        let (has_answered, has_given_up) = Default::default();
        Self { most_tries: most_tries.unwrap_or(u32::MAX), has_answered, has_given_up }
    }

    pub async fn run<T, F>(&self, try_once: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let (mut first_failure, mut pause, mut tries) = (None, FIRST_PAUSE, 0);
        loop {
            let outcome = try_once().await;
            self.has_answered.fetch_or(!matches!(outcome, Err(Fault::Silence(_))), Relaxed);
            let cause = match outcome {
                Ok(value) => {
                    self.has_given_up.store(false, Relaxed);
                    return Ok(value);
                }
                Err(Fault::Final(cause)) => return Err(cause),
                Err(Fault::Silence(cause) | Fault::Passing(cause)) => cause,
            };
            let is_hopeful = self.has_answered.load(Relaxed) && !self.has_given_up.load(Relaxed);
            let patience = if is_hopeful { PATIENCE } else { SHORT_PATIENCE };
            tries += 1;
            if tries >= self.most_tries
                || first_failure.get_or_insert_with(Instant::now).elapsed() >= patience
            {
                self.has_given_up.store(true, Relaxed);
                return Err(io::Error::other(format!("{cause} (tried {tries} time(s))")));
            }
            tokio::time::sleep(jittered(pause)).await;
            pause = (2 * pause).min(LONGEST_PAUSE);
        }
    }
}

/// Between half of `pause` and all of it, so that requests that failed together do not return together.
pub fn jittered(pause: Duration) -> Duration {
    pause / 2 + pause * (random() % 512) as u32 / 1024
}

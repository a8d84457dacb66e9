//! How one run at a time holds an output in a store, which has no lock that ends with a process.
//!
//! A *run* is one attempt at writing the output. It leaves a claim beside its staged files, and renews it
//! every second. A later run watches a claim that it finds, and takes it over if it is not renewed.
//! No clock is trusted: taking a claim over also makes every later step of its old run fail. So a run
//! that was only stopped, and wakes, cannot touch the output.

use std::io::{self, ErrorKind};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::{Request, runtime};
use crate::storage::attempt::job_id;
use crate::storage::random;

const RENEWAL: Duration = Duration::from_secs(1);

/// A claim that has not changed for this long is a dead run's.
const EXPIRY: Duration = Duration::from_secs(4);

/// A name that no other run has. It tells which job the run belongs to.
pub fn new_run() -> String {
    format!("{:016x}-{:016x}", job_id(), random())
}

pub fn is_run(name: &str) -> bool {
    name.len() == 33 && name.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// Whether `run` is an earlier attempt of this job, which the launcher has ended.
pub fn is_of_this_job(run: &str) -> bool {
    run.starts_with(&format!("{:016x}", job_id()))
}

/// The name of the claim on the file or directory `key`, in the same directory.
pub fn beside(key: &str) -> String {
    let (parent, name) = key.rsplit_once('/').unwrap_or(("", key));
    // Names have at most 255 bytes.
    super::join(parent, &format!(".{}.bykey", &name[..name.floor_char_boundary(240)]))
}

/// Watches the claim of `run`, which was `seen` once and which `look` reads again. Returns whether the
/// run has died, and `false` if it has given the claim up. It is an error if the run lives.
pub async fn has_died<'a, T: PartialEq>(
    run: &str,
    seen: &T,
    look: impl Fn() -> Request<'a, Option<T>>,
) -> io::Result<bool> {
    let started = Instant::now();
    while !is_of_this_job(run) && started.elapsed() < EXPIRY {
        sleep(RENEWAL / 5).await;
        match look().await? {
            None => return Ok(false),
            Some(now) if now != *seen => return Err(held()),
            Some(_) => {}
        }
    }
    Ok(true)
}

/// Calls `renew` every second, for as long as `holder` lives and has its claim.
pub fn keep_renewing<T: Send + Sync + 'static>(holder: &Arc<T>, renew: fn(&T) -> Request<'_, ()>) {
    let holder: Weak<T> = Arc::downgrade(holder);
    runtime::spawn(async move {
        loop {
            sleep(RENEWAL).await;
            let Some(holder) = holder.upgrade() else { return };
            if renew(&holder).await.is_err_and(|cause| cause.kind() == ErrorKind::ResourceBusy) {
                return;
            }
        }
    });
}

pub fn held() -> io::Error {
    let problem = "another run is writing it; wait for that run, or write elsewhere";
    io::Error::new(ErrorKind::ResourceBusy, problem)
}

pub fn lost() -> io::Error {
    let problem = "another run has taken it over, because this one had been silent for seconds";
    io::Error::new(ErrorKind::ResourceBusy, problem)
}

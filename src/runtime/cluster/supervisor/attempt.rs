//! Process 0's side of one attempt: it reports to the supervisor, and passes over what is already done.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Mutex, OnceLock};
use std::{env, thread};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Signal, getpid, kill_process};

use super::ledger::{Commit, History};
use super::{Orders, Report};
use crate::runtime::cluster::control::HEARTBEAT;
use crate::runtime::cluster::launch::{self, CLEAN_UP};
use crate::runtime::cluster::options::{Role, StartedBy};
use crate::runtime::cluster::wire;
use crate::storage::{self, Target};
use crate::{Error, IoContext, Result};

/// Holds the descriptor of process 0's link to its supervisor, and that socket's inode. It means nothing
/// to a program that inherits the variable and not the socket, such as a reducer that is itself a job.
pub(super) const SUPERVISOR: &str = "BYKEY_SUPERVISOR";

static CURRENT: OnceLock<Attempt> = OnceLock::new();

/// A dataflow's [counters](crate::Graph::counter).
pub(crate) type Counters = BTreeMap<String, u64>;

/// The attempt of which this is process 0.
pub(crate) struct Attempt {
    link: Mutex<UnixStream>,
    /// What earlier attempts did, and this one has yet to come to.
    history: Mutex<History>,
}

impl Attempt {
    /// `None` in any other process, and in a job that nothing supervises.
    pub fn current() -> Option<&'static Self> {
        CURRENT.get()
    }

    /// In a process that a supervisor started, takes its orders.
    pub(super) fn accept() -> Result<Option<(&'static Self, Role)>> {
        let Some(mut link) = inherited_link().filter(|_| Self::current().is_none()).map(adopt)
        else {
            return Ok(None);
        };
        let action = || "hear from the process that started this one".to_owned();
        fcntl_setfd(&link, FdFlags::CLOEXEC).cannot(action)?;
        let Orders { job_id, transport, is_retry, history } =
            launch::receive_from_same_version(&mut link)?;
        link.set_read_timeout(Some(HEARTBEAT)).cannot(action)?;
        let lifeline = link.try_clone().cannot(action)?;
        let attempt = CURRENT.get_or_init(|| Self { link: link.into(), history: history.into() });
        storage::attempt::begin(job_id, |step| _ = attempt.report(&Report::Irreversible(step)));
        wire::spawn("supervisor".into(), move || attempt.keep_in_touch(lifeline))?;
        Ok(Some((attempt, Role { index: 0, transport, origin: StartedBy::Launcher, is_retry })))
    }

    /// Sends heartbeats for as long as the supervisor lives, and then ends this process.
    fn keep_in_touch(&self, mut lifeline: UnixStream) {
        let is_waiting = |cause: io::Error| {
            wire::timed_out(&cause) || cause.kind() == io::ErrorKind::Interrupted
        };
        while lifeline.read(&mut [0]).is_err_and(is_waiting) {
            _ = self.report(&Report::Heartbeat);
        }
        // The first signal has staged outputs removed, unless it is ignored.
        _ = kill_process(getpid(), Signal::TERM);
        thread::sleep(CLEAN_UP);
        _ = kill_process(getpid(), Signal::KILL);
    }

    /// Fails once the supervisor has gone.
    fn report(&self, report: &Report) -> Result<()> {
        wire::send(&mut *self.link.lock().unwrap(), report).map_err(|_| Error::Aborted)
    }

    /// Call this before `target` is staged, so that it is cleared if this process is lost.
    pub fn announce(&self, target: &Target) -> Result<()> {
        self.report(&Report::Creating(target.clone()))
    }

    /// Whether an earlier attempt has committed the next dataflow, which is therefore passed over.
    pub fn is_replaying(&self) -> bool {
        !self.history.lock().unwrap().committed.is_empty()
    }

    /// If an earlier attempt has committed the next dataflow, which writes `outputs`, passes over it and
    /// returns its counters.
    pub fn replay(&self, outputs: &[&Target]) -> Result<Option<Counters>> {
        if !self.is_replaying() {
            return Ok(None);
        }
        let earlier = self.history.lock().unwrap().committed.remove(0);
        let paths = outputs.iter().rev().map(|target| target.path());
        if !paths.eq(earlier.outputs.iter().map(Target::path)) {
            return Err(Error::Cluster(
                "the job lost a process and cannot run again, because the program now names \
                 different outputs than it did in the first attempt"
                    .into(),
            ));
        }
        Ok(Some(earlier.counters))
    }

    /// Whether an earlier attempt published the output at `path`, but not all others of its dataflow.
    pub fn has_published(&self, path: &Path) -> bool {
        self.history.lock().unwrap().published.iter().any(|target| target.path() == Some(path))
    }

    /// Calls `commit`, so that the supervisor can tell how far it came if this process is lost.
    ///
    /// `receipts` are in the order of the commits. A dataflow with `counters` is passed over by later
    /// attempts. The supervisor prints `message` if this process is lost before it can.
    pub fn commit(
        &self,
        receipts: Vec<(Target, Vec<u8>)>,
        counters: Option<Counters>,
        message: Option<String>,
        commit: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.report(&Report::Committing(Commit { receipts, counters, message }))?;
        commit()?;
        self.history.lock().unwrap().published.clear();
        self.report(&Report::Committed)
    }

    /// Tells the supervisor how the job ended. A loss is the supervisor's to report.
    pub(super) fn conclude(&self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Ok(()) => self.report(&Report::Succeeded),
            Err(Error::Lost(loss)) => self.report(&Report::Lost(loss)).and(Err(Error::Aborted)),
            failure => failure,
        }
    }
}

/// The descriptor that [`SUPERVISOR`] names, if that is the socket which it means.
fn inherited_link() -> Option<RawFd> {
    let value = env::var(SUPERVISOR).ok()?;
    let (descriptor, inode) = value.split_once(' ')?;
    let descriptor = descriptor.parse().ok()?;
    // SAFETY: zeros are a valid `stat`, and the call only fills it in.
    let found = unsafe {
        let mut found: libc::stat = std::mem::zeroed();
        (libc::fstat(descriptor, &mut found) == 0).then_some(found)
    }?;
    let is_socket = found.st_mode & libc::S_IFMT == libc::S_IFSOCK;
    (is_socket && found.st_ino.to_string() == inode).then_some(descriptor)
}

fn adopt(link: RawFd) -> UnixStream {
    // SAFETY: the supervisor opened it for this process, which takes it once.
    unsafe { UnixStream::from_raw_fd(link) }
}

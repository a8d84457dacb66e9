//! Starting a program, with a time limit.
//!
//! [`Command::spawn`] returns only once the child has called `exec`, which one that is stopped or
//! that waits for a dead file server never does.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::mpsc::channel;
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use super::launch::CLEAN_UP;

/// Starts `command`, or gives it up after `timeout`.
pub(super) fn spawn_within(mut command: Command, timeout: Duration) -> io::Result<Child> {
    let ((tell_task, task), (tell_child, child)) = (channel(), channel());
    thread::Builder::new().name("spawn".into()).spawn(move || {
        _ = tell_task.send(fs::canonicalize("/proc/thread-self"));
        _ = tell_child.send(command.spawn());
    })?;
    // In short waits, so that a pause of the whole job counts as one of them.
    const STEPS: u32 = 100;
    if let Some(spawned) = (0..STEPS).find_map(|_| child.recv_timeout(timeout / STEPS).ok()) {
        return spawned;
    }
    // Until `exec`, the child holds this process's standard output open, and its reader would wait.
    let task: Option<PathBuf> = task.try_recv().ok().and_then(Result::ok);
    if let Some(pid) = task.as_deref().and_then(only_child) {
        _ = kill_process(pid, Signal::KILL);
        if let Ok(Ok(mut killed)) = child.recv_timeout(CLEAN_UP) {
            _ = killed.wait();
        }
    }
    Err(io::Error::new(
        io::ErrorKind::TimedOut,
        format!("it did not start within {} s (--peer-timeout sets the wait)", timeout.as_secs()),
    ))
}

/// The process that the thread at `task` in `/proc` has started. Only Linux tells.
fn only_child(task: &Path) -> Option<Pid> {
    Pid::from_raw(fs::read_to_string(task.join("children")).ok()?.trim().parse().ok()?)
}

//! The supervisor's side of one attempt: it starts process 0, hears its reports, and sees to its end.

use std::env;
use std::ffi::c_int;
use std::io::{self, BufReader};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::iterator::Signals;

use super::attempt::SUPERVISOR;
use super::ledger::Ledger;
use super::{Orders, Report};
use crate::runtime::cluster::control::loss_of;
use crate::runtime::cluster::spawn::spawn_within;
use crate::runtime::cluster::wire::{self, VERSION};
use crate::storage::local::take_over_signals;
use crate::{Error, IoContext, Loss, Result};

/// Silence is counted in waits this short, so that a pause of the whole job counts as one of them.
const TICK: Duration = Duration::from_millis(50);

/// How an attempt ended.
pub(super) enum Ending {
    /// Process 0 exited with this status, which is the job's.
    Exited(i32),
    Lost(Loss),
}

impl Ending {
    /// Whether process 0 has left nothing to be settled.
    pub fn is_orderly(&self) -> bool {
        matches!(self, Self::Exited(_))
    }
}

pub(super) struct Watcher {
    /// Found once: if the file is replaced while a job runs, the system no longer gives its name.
    program: PathBuf,
    timeout: Duration,
    signals: Signals,
    signal: Option<c_int>,
}

impl Watcher {
    pub fn new(timeout: Duration) -> Result<Self> {
        let program = env::current_exe().cannot(|| "find this program's file".into())?;
        let signals = take_over_signals().cannot(|| "watch for signals".into())?;
        Ok(Self { program, timeout, signals, signal: None })
    }

    /// The signal that is to end the job, if any has come.
    pub fn signal(&mut self) -> Option<c_int> {
        self.signal = self.signal.or_else(|| self.signals.pending().next());
        self.signal
    }

    /// Runs one attempt. On return its process 0 is gone, and `ledger` has all of its reports.
    pub fn run(&mut self, orders: &Orders, ledger: &mut Ledger) -> Result<Ending> {
        let (name, timeout) = (orders.transport.names().swap_remove(0), self.timeout);
        let action = || format!("start {name}");
        let (link, far_end) = UnixStream::pair().cannot(action)?;
        let reports = talk(&link, orders)?;
        let mut process = match self.start(far_end) {
            Err(cause) if wire::timed_out(&cause) => {
                return Ok(Ending::Lost(Loss::of(0, format!("cannot start {name}: {cause}"))));
            }
            started => started.cannot(action)?,
        };
        let (mut silence, mut has_passed_signal) = (Duration::ZERO, false);
        let (mut verdict, mut cause) = (None, io::ErrorKind::UnexpectedEof);
        loop {
            match reports.recv_timeout(TICK) {
                Ok(Report::Lost(loss)) => verdict = Some(Ending::Lost(loss)),
                Ok(Report::Succeeded) => verdict = Some(Ending::Exited(0)),
                Ok(report) => {
                    silence = Duration::ZERO;
                    ledger.enter(report);
                }
                Err(RecvTimeoutError::Timeout) => silence += TICK,
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if silence > timeout {
                cause = io::ErrorKind::TimedOut;
                _ = process.kill();
            }
            // A child of process 0 that has yet to call `exec` may still hold the link open.
            if !matches!(process.try_wait(), Ok(None)) {
                _ = link.shutdown(Shutdown::Read);
            } else if !has_passed_signal
                && let Some(signal) = self.signal().and_then(Signal::from_named_raw)
            {
                has_passed_signal = true;
                _ = [signal, Signal::CONT].map(|it| kill_process(Pid::from_child(&process), it));
            }
        }
        // Without its link, a process that has not ended by itself does so now.
        drop(link);
        let status = process.wait().cannot(|| format!("wait for {name}"))?;
        Ok(match (verdict, status.code()) {
            (Some(Ending::Lost(loss)), _) => Ending::Lost(loss),
            (_, Some(status)) => Ending::Exited(status),
            (Some(success), None) => success,
            (None, None) => Ending::Lost(Loss::of(0, loss_of(&name, &cause.into(), timeout))),
        })
    }

    /// Process 0 inherits every descriptor that the user gave the job, and `link` besides.
    fn start(&self, link: UnixStream) -> io::Result<Child> {
        fcntl_setfd(&link, FdFlags::empty())?;
        let inode = rustix::fs::fstat(&link)?.st_ino;
        let (mut command, mut arguments) = (Command::new(&self.program), env::args_os());
        command.arg0(arguments.next().unwrap_or_default()).args(arguments);
        command.env(SUPERVISOR, format!("{} {inode}", link.as_raw_fd()));
        spawn_within(command, self.timeout)
    }
}

/// Sends the orders and passes on the reports, on a thread that may wait for a stopped process.
fn talk(link: &UnixStream, orders: &Orders) -> Result<Receiver<Report>> {
    let mut link = link.try_clone().cannot(|| "talk to process 0".into())?;
    let (mut frames, (forward, reports)) = (Vec::new(), mpsc::channel());
    wire::send(&mut frames, &VERSION)
        .and_then(|()| wire::send(&mut frames, orders))
        .map_err(Error::custom)?;
    wire::spawn("reports".into(), move || {
        _ = io::Write::write_all(&mut link, &frames);
        let mut link = BufReader::new(link);
        while wire::receive(&mut link).is_ok_and(|report| forward.send(report).is_ok()) {}
    })?;
    Ok(reports)
}

//! The processes that a launcher has started: their messages, and seeing to it that they end.

use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{self, ChildStderr, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::launch::{CLEAN_UP, Invitation};
use super::spawn::spawn_within;
use super::wire;
use crate::{Error, IoContext, Loss, Result};

/// How long the last words of a process that has ended may take to arrive.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// The most of a child's standard error that is held back, or taken for one line.
const MAX_HELD_BYTES: usize = 16 << 10;

/// The processes that this one launched: process 1 first.
#[derive(Default)]
pub(super) struct Children(Vec<Child>);

struct Child {
    index: usize,
    name: String,
    /// Whether its host has already been part of an attempt at the job.
    is_retry: bool,
    process: process::Child,
    lifeline: UnixStream,
    messages: Arc<Messages>,
}

/// A child's standard error. Until the job has started it is held back, to explain a failed start.
struct Messages {
    held: Mutex<Option<Vec<u8>>>,
    ended: AtomicBool,
}

impl Messages {
    fn relay(&self, source: ChildStderr) {
        let mut source = BufReader::new(source);
        let mut line = Vec::new();
        // Whole lines, so that those of two children do not mix.
        while let Ok(1..) =
            io::Read::take(&mut source, MAX_HELD_BYTES as u64).read_until(b'\n', &mut line)
        {
            match &mut *self.held.lock().unwrap() {
                Some(held) if held.len() < MAX_HELD_BYTES => held.extend(&line),
                _ => _ = io::stderr().write_all(&line),
            }
            line.clear();
        }
        self.ended.store(true, Ordering::SeqCst);
    }

    fn ended(&self) -> bool {
        self.ended.load(Ordering::SeqCst)
    }

    fn stop_holding(&self) -> Vec<u8> {
        self.held.lock().unwrap().take().unwrap_or_default()
    }
}

impl Children {
    pub fn start(
        &mut self,
        name: &str,
        mut command: Command,
        invitation: &Invitation,
        timeout: Duration,
    ) -> Result<()> {
        let program = command.get_program().display().to_string();
        let action = || format!("run {program} to start {name}");
        let (mut lifeline, far_end) = UnixStream::pair().cannot(action)?;
        invitation.send(&mut lifeline).cannot(action)?;
        command.stdin(OwnedFd::from(far_end)).stdout(Stdio::null()).stderr(Stdio::piped());
        let Invitation { index, is_retry, .. } = *invitation;
        let mut process = match spawn_within(command, timeout) {
            Err(cause) if wire::timed_out(&cause) => {
                return Err(Error::Lost(Loss::of(index, format!("cannot {}: {cause}", action()))));
            }
            started => started.cannot(action)?,
        };
        let stderr = process.stderr.take().expect("standard error is piped");
        let messages =
            Arc::new(Messages { held: Mutex::new(Some(Vec::new())), ended: false.into() });
        self.0.push(Child {
            index,
            name: name.to_owned(),
            is_retry,
            process,
            lifeline,
            messages: Arc::clone(&messages),
        });
        wire::spawn(format!("stderr-of-{index}"), move || messages.relay(stderr))
    }

    pub fn lifeline(&self, process: usize) -> &UnixStream {
        &self.0[process - 1].lifeline
    }

    /// While the job starts: an error, in the child's own words, if one has ended.
    pub fn check(&mut self) -> Result<()> {
        for Child { index, name, is_retry, process, messages, .. } in &mut self.0 {
            if let Ok(Some(status)) = process.try_wait() {
                poll(LAST_WORDS, || messages.ended());
                let words =
                    String::from_utf8_lossy(&messages.stop_holding()).trim().replace('\r', "");
                let colon = if words.is_empty() { "" } else { ": " };
                let message = format!("{name} did not start ({status}){colon}{words}");
                return Err(match *is_retry || is_loss(status, &words) {
                    true => Error::Lost(Loss::of(*index, message)),
                    false => Error::Cluster(message),
                });
            }
        }
        Ok(())
    }

    /// Like [`Self::check`], but gives a child that is seen to be ending the time to do so.
    pub fn await_failure(&mut self) -> Option<Error> {
        let mut failure = None;
        poll(LAST_WORDS, || {
            failure = self.check().err();
            failure.is_some()
        });
        failure
    }

    /// From now on, what children write to standard error goes to this process's.
    pub fn pass_on_messages(&self) {
        for child in &self.0 {
            _ = io::stderr().write_all(&child.messages.stop_holding());
        }
    }

    /// Waits for the children to end by themselves for `patience`, then tells them to, then kills them.
    /// Those that are `lost` are killed at once.
    pub fn reap(&mut self, patience: Option<Duration>, lost: &[usize]) {
        let (mut lost, mut children): (Vec<_>, Vec<_>) =
            self.0.drain(..).partition(|child| lost.contains(&child.index));
        lost.iter_mut().for_each(Child::kill);
        let all_ended = |children: &mut [Child]| {
            children.iter_mut().all(|child| !matches!(child.process.try_wait(), Ok(None)))
        };
        poll(patience.unwrap_or_default(), || all_ended(&mut children));
        children.iter().for_each(|child| _ = child.lifeline.shutdown(Shutdown::Both));
        poll(CLEAN_UP, || all_ended(&mut children));
        children.iter_mut().for_each(Child::kill);
        poll(LAST_WORDS, || children.iter().all(|child| child.messages.ended()));
    }
}

impl Child {
    fn kill(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// Whether a child that ended with `status` and `words`, before the job had started, was killed or cut
/// off. Anything else is a fault in the set-up, which the user should mend.
fn is_loss(status: ExitStatus, words: &str) -> bool {
    match status.code() {
        // A shell adds 128 to the signal that killed its command.
        None | Some(129..255) => true,
        // So ssh ends after its own errors, and with no words after its command was killed.
        Some(255) => words.is_empty() || words.to_lowercase().contains("connect"),
        Some(_) => false,
    }
}

/// Returns when `done` says so, or after `limit`.
fn poll(limit: Duration, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() && start.elapsed() < limit {
        thread::sleep(Duration::from_millis(1));
    }
}

//! Starting the job's other processes, and seeing to it that they end.
//!
//! A child's standard input is its *lifeline*. The launcher writes the child's role on it, so that
//! no secret is on a command line or in an environment, and then holds it open. However the
//! launcher ends, the child reads the end of the file, also through ssh.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::process::{self, ChildStderr, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::control::Control;
use super::hosts::Host;
use super::options::Transport;
use super::wire::{self, VERSION};
use crate::{Error, IoContext, Result};

/// Marks a launched process. It holds that process's own id, so it means nothing to any program
/// that inherits it, such as a reducer that is itself a job.
const LAUNCHED: &str = "BYKEY_LAUNCHED";

/// How long a process of a failed job gets to clean up before it is ended by force.
const CLEAN_UP: Duration = Duration::from_secs(3);

/// How long the last words of a process that has ended may take to arrive.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// The most of a child's standard error that is held back, or taken for one line.
const MAX_HELD_BYTES: usize = 16 << 10;

/// What a launched process is told.
#[derive(Serialize, Deserialize)]
pub(super) struct Invitation {
    pub index: usize,
    pub transport: Transport,
}

/// In a launched process, takes the invitation and the lifeline, and leaves standard input empty.
pub(super) fn accept_invitation() -> Result<Option<(Invitation, File)>> {
    if env::var(LAUNCHED) != Ok(process::id().to_string()) {
        return Ok(None);
    }
    let action = || "hear from the process that launched this one".to_owned();
    let mut lifeline = File::from(io::stdin().as_fd().try_clone_to_owned().cannot(action)?);
    rustix::stdio::dup2_stdin(File::open("/dev/null").cannot(action)?).cannot(action)?;
    let version: String = wire::receive(&mut lifeline).cannot(action)?;
    if version != VERSION {
        return Err(Error::Cluster(format!(
            "this host has version {VERSION}, not {version}; install the same version on every host"
        )));
    }
    Ok(Some((wire::receive(&mut lifeline).cannot(action)?, lifeline)))
}

/// Ends this process soon after its launcher has gone, whatever its other threads are doing.
pub(super) fn end_with_launcher(lifeline: &File, control: &Arc<Control>) -> Result<()> {
    let mut lifeline = lifeline.try_clone().cannot(|| "watch the launcher".into())?;
    let control = Arc::clone(control);
    wire::spawn("lifeline".into(), move || {
        _ = io::copy(&mut lifeline, &mut io::sink());
        control.abort().fail(control.lost(0, &io::ErrorKind::UnexpectedEof.into()));
        thread::sleep(CLEAN_UP);
        process::exit(1);
    })
}

/// The words that run this program again in `directory`, marked as launched.
fn own_command(directory: OsString) -> Result<Vec<OsString>> {
    let script = format!(r#"cd "$1" && shift && export {LAUNCHED}=$$ && exec "$@""#);
    let program = env::current_exe().cannot(|| "find this program's file".into())?;
    let start =
        ["/bin/sh".into(), "-c".into(), script.into(), "sh".into(), directory, program.into()];
    Ok(start.into_iter().chain(env::args_os().skip(1)).collect())
}

pub(super) fn local_command() -> Result<Command> {
    let words = own_command(".".into())?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    Ok(command)
}

/// `shell` is called as ssh is: with a host, and one line for a shell there.
pub(super) fn remote_command(shell: &[String], host: &Host) -> Result<Command> {
    let directory = env::current_dir().cannot(|| "find the working directory".into())?;
    let words = own_command(directory.into())?;
    let line = shlex::bytes::try_join(words.iter().map(|word| word.as_encoded_bytes()))
        .expect("the system's arguments and paths hold no NUL");
    let mut command = Command::new(&shell[0]);
    command.args(&shell[1..]).arg(&host.name).arg(OsString::from_vec(line));
    Ok(command)
}

/// The processes that this one launched: process 1 first.
#[derive(Default)]
pub(super) struct Children(Vec<Child>);

struct Child {
    name: String,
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
    ) -> Result<()> {
        let program = command.get_program().display().to_string();
        let action = || format!("run {program} to start {name}");
        let (mut lifeline, far_end) = UnixStream::pair().cannot(action)?;
        wire::send(&mut lifeline, &VERSION)
            .and_then(|()| wire::send(&mut lifeline, invitation))
            .cannot(action)?;
        command.stdin(OwnedFd::from(far_end)).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut process = command.spawn().cannot(action)?;
        let stderr = process.stderr.take().expect("standard error is piped");
        let messages =
            Arc::new(Messages { held: Mutex::new(Some(Vec::new())), ended: false.into() });
        self.0.push(Child {
            name: name.to_owned(),
            process,
            lifeline,
            messages: Arc::clone(&messages),
        });
        wire::spawn(format!("stderr-of-{}", invitation.index), move || messages.relay(stderr))
    }

    pub fn lifeline(&self, process: usize) -> &UnixStream {
        &self.0[process - 1].lifeline
    }

    /// While the job starts: an error, in the child's own words, if one has ended.
    pub fn check(&mut self) -> Result<()> {
        for Child { name, process, messages, .. } in &mut self.0 {
            if let Ok(Some(status)) = process.try_wait() {
                poll(LAST_WORDS, || messages.ended());
                let words =
                    String::from_utf8_lossy(&messages.stop_holding()).trim().replace('\r', "");
                let colon = if words.is_empty() { "" } else { ": " };
                return Err(Error::Cluster(format!(
                    "{name} did not start ({status}){colon}{words}"
                )));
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
    pub fn reap(&mut self, patience: Option<Duration>) {
        let mut children = std::mem::take(&mut self.0);
        let all_ended = |children: &mut [Child]| {
            children.iter_mut().all(|child| !matches!(child.process.try_wait(), Ok(None)))
        };
        poll(patience.unwrap_or_default(), || all_ended(&mut children));
        children.iter().for_each(|child| _ = child.lifeline.shutdown(Shutdown::Both));
        poll(CLEAN_UP, || all_ended(&mut children));
        for child in &mut children {
            _ = child.process.kill();
            _ = child.process.wait();
        }
        poll(LAST_WORDS, || children.iter().all(|child| child.messages.ended()));
    }
}

/// Returns when `done` says so, or after `limit`.
fn poll(limit: Duration, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() && start.elapsed() < limit {
        thread::sleep(Duration::from_millis(1));
    }
}

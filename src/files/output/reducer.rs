//! A Hadoop Streaming reducer: a shell command that reads a part's rows and prints the part.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{ioctl_fionbio, retry_on_intr};
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitIdStatus, waitid};

use super::part::PartWriter;
use crate::storage::local::pipe;
use crate::{Abort, Error, IoContext, Result};

/// How often a wait for the command looks whether it has exited or the job has failed.
const PAUSE: Duration = Duration::from_millis(50);

/// Reads the command's pid. Once its standard input closes, which happens however the job ends, it kills
/// that process, any group that it has made, and its own group, in which the command started.
const GUARD: &str = "read pid; read _; kill -s KILL -- ${pid:+$pid -$pid} 0";

pub(super) struct ReducerProcess {
    command: String,
    part: usize,
    child: Child,
    /// `None` once the command has stopped reading.
    input: Option<ChildStdin>,
    guard: Child,
    lifeline: Arc<Mutex<Option<ChildStdin>>>,
    /// Gets the outcome of copying the command's output to the part.
    copied: Receiver<()>,
    is_copied: bool,
    abort: Abort,
}

impl ReducerProcess {
    pub fn start(
        command: &str,
        (part, parts): (usize, usize),
        writer: Arc<PartWriter>,
        abort: &Abort,
    ) -> Result<Self> {
        let cannot_start = || format!("start the reducer `{command}`");
        let shell = |script: &str, group: i32| {
            let mut shell = Command::new("/bin/sh");
            shell.arg("-c").arg(script).process_group(group).stdin(Stdio::piped());
            shell
        };
        let mut guard = shell(GUARD, 0)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .cannot(cannot_start)?;
        let mut child = shell(command, guard.id() as i32)
            .env("mapreduce_task_partition", part.to_string())
            .env("mapreduce_job_reduces", parts.to_string())
            .env_remove("BYKEY_SECRET")
            .stdout(Stdio::piped())
            .spawn()
            .cannot(cannot_start)?;
        let mut lifeline = guard.stdin.take().expect("it was piped");
        // The guard is gone only if the command has already killed its own group.
        let _ = lifeline.write_all(format!("{}\n", child.id()).as_bytes());
        let lifeline = Arc::new(Mutex::new(Some(lifeline)));
        let held = Arc::downgrade(&lifeline);
        abort.on_failure(move |_| {
            drop(held.upgrade().and_then(|lifeline| lifeline.lock().unwrap().take()))
        });

        let (input, mut output) = (child.stdin.take(), child.stdout.take().expect("it was piped"));
        input.iter().for_each(pipe::grow);
        input.iter().try_for_each(|input| ioctl_fionbio(input, true)).cannot(cannot_start)?;
        pipe::grow(&output);
        let (done, copied) = channel();
        let signal = abort.clone();
        // The pipe stays open until a failure is known, or the command's SIGPIPE could be reported first.
        let copier = move || signal.ok(copy(&mut output, &writer)).map(|()| done.send(()));
        std::thread::Builder::new().spawn(copier).cannot(cannot_start)?;
        Ok(Self {
            command: command.to_owned(),
            part,
            child,
            input,
            guard,
            lifeline,
            copied,
            is_copied: false,
            abort: abort.clone(),
        })
    }

    /// Gives the command rows. After the last, waits until the part is written.
    pub fn accept(&mut self, text: &[u8], is_last: bool) -> Result<()> {
        self.feed(text)?;
        if !is_last {
            return Ok(());
        }
        self.wait()?;
        // The command's children may print for long after it has exited.
        while !self.output_ends_within(PAUSE)? {}
        self.end().map(drop)
    }

    /// Writes `text` to the command, for as long as it can matter to the part.
    fn feed(&mut self, mut text: &[u8]) -> Result<()> {
        while let Some(input) = self.input.as_mut().filter(|_| !text.is_empty()) {
            match input.write(text) {
                Ok(len) => text = &text[len..],
                Err(cause) => match cause.kind() {
                    io::ErrorKind::Interrupted => {}
                    io::ErrorKind::BrokenPipe => self.wait()?,
                    io::ErrorKind::WouldBlock if has_room_soon(input) => {}
                    io::ErrorKind::WouldBlock => self.check_stalled()?,
                    _ => {
                        Err(cause).cannot(|| format!("write to the reducer `{}`", self.command))?
                    }
                },
            }
        }
        Ok(())
    }

    /// A command that has exited may have left its input to a child that never reads. That child is
    /// waited for only if the command has succeeded and the child can still print.
    fn check_stalled(&mut self) -> Result<()> {
        let is_copied = self.output_ends_within(Duration::ZERO)?;
        match self.exit(WaitIdOptions::NOHANG)? {
            Some(exit) if is_copied || exit.exit_status() != Some(0) => self.wait(),
            _ => Ok(()),
        }
    }

    fn output_ends_within(&mut self, patience: Duration) -> Result<bool> {
        if !self.is_copied {
            match self.copied.recv_timeout(patience) {
                Ok(()) => self.is_copied = true,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Aborted),
            }
        }
        self.abort.check().map(|()| self.is_copied)
    }

    /// Kills what is left of the command, and only then gives up its pid.
    fn end(&mut self) -> Result<ExitStatus> {
        self.lifeline.lock().unwrap().take();
        let status = self.guard.wait().and_then(|_| self.child.wait());
        status.cannot(|| format!("wait for the reducer `{}`", self.command))
    }

    /// How the command has exited. It is not reaped, so that the guard cannot kill a stranger that has
    /// been given its pid.
    fn exit(&self, options: WaitIdOptions) -> Result<Option<WaitIdStatus>> {
        let options = options | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        retry_on_intr(|| waitid(WaitId::Pid(Pid::from_child(&self.child)), options))
            .cannot(|| format!("wait for the reducer `{}`", self.command))
    }

    /// Closes the command's input, and waits until it has exited.
    fn wait(&mut self) -> Result<()> {
        self.input = None;
        let exit = self.exit(WaitIdOptions::empty())?;
        self.abort.check()?;
        if exit.and_then(|exit| exit.exit_status()) == Some(0) {
            return Ok(());
        }
        let status = self.end()?;
        Err(Error::Reducer(format!(
            "the reducer `{}` of part {} failed ({status})",
            self.command, self.part
        )))
    }
}

/// Whether a write to `input` will do something, after a wait of at most [`PAUSE`].
fn has_room_soon(input: &ChildStdin) -> bool {
    let pause = Timespec { tv_sec: 0, tv_nsec: PAUSE.as_nanos() as _ };
    poll(&mut [PollFd::new(input, PollFlags::OUT)], Some(&pause)) == Ok(1)
}

fn copy(output: &mut ChildStdout, writer: &PartWriter) -> Result<()> {
    let mut text = vec![0; 256 << 10];
    loop {
        let read = match output.read(&mut text) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            read => read.cannot(|| "read the reducer's output".into())?,
        };
        writer.write(writer.accept(&text[..read], read == 0)?)?;
        if read == 0 {
            return Ok(());
        }
    }
}

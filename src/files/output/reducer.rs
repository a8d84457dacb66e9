//! A Hadoop Streaming reducer: a shell command that reads a part's rows and prints the part.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::part::PartWriter;
use crate::files::pipe;
use crate::{Abort, Error, IoContext, Result};

/// How often a wait for the command's output looks whether the job has failed.
const PAUSE: Duration = Duration::from_millis(50);

/// Reads the command's pid. Once its standard input closes, which happens however the job ends, it kills
/// that process, any group that it has made, and its own group, in which the command started.
const GUARD: &str = "read pid; read _; kill -s KILL -- ${pid:+$pid -$pid} 0";

pub(super) struct Reducer {
    command: String,
    part: usize,
    child: Child,
    /// `None` once the command has stopped reading.
    input: Option<ChildStdin>,
    guard: Child,
    lifeline: Arc<Mutex<Option<ChildStdin>>>,
    /// Gets the outcome of copying the command's output to the part.
    copied: Receiver<()>,
    abort: Abort,
}

impl Reducer {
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

        let (input, output) = (child.stdin.take(), child.stdout.take().expect("it was piped"));
        input.iter().for_each(pipe::grow);
        pipe::grow(&output);
        let (done, copied) = channel();
        let signal = abort.clone();
        let copier = move || signal.ok(copy(output, &writer)).map(|()| done.send(()));
        std::thread::Builder::new().spawn(copier).cannot(cannot_start)?;
        Ok(Self {
            command: command.to_owned(),
            part,
            child,
            input,
            guard,
            lifeline,
            copied,
            abort: abort.clone(),
        })
    }

    /// Gives the command rows. After the last, waits until the part is written.
    pub fn accept(&mut self, text: &[u8], is_last: bool) -> Result<()> {
        match self.input.as_mut().map(|input| input.write_all(text)) {
            Some(Err(cause)) if cause.kind() == io::ErrorKind::BrokenPipe => self.wait()?,
            Some(written) => {
                written.cannot(|| format!("write to the reducer `{}`", self.command))?
            }
            None => {}
        }
        if !is_last {
            return Ok(());
        }
        self.wait()?;
        // The command's children may print for long after it has exited.
        loop {
            match self.copied.recv_timeout(PAUSE) {
                Ok(()) => return self.end().map(drop),
                Err(RecvTimeoutError::Timeout) => self.abort.check()?,
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Aborted),
            }
        }
    }

    /// Kills what is left of the command, and only then gives up its pid.
    fn end(&mut self) -> Result<ExitStatus> {
        self.lifeline.lock().unwrap().take();
        let status = self.guard.wait().and_then(|_| self.child.wait());
        status.cannot(|| format!("wait for the reducer `{}`", self.command))
    }

    /// Waits until the command has exited. It is not reaped, so that the guard cannot kill a stranger
    /// that has been given its pid.
    fn wait(&mut self) -> Result<()> {
        self.input = None;
        let (pid, options) =
            (Pid::from_child(&self.child), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
        let exit = retry_on_intr(|| waitid(WaitId::Pid(pid), options))
            .cannot(|| format!("wait for the reducer `{}`", self.command))?;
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

fn copy(mut output: ChildStdout, writer: &PartWriter) -> Result<()> {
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

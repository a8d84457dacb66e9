//! A Hadoop Streaming reducer: a shell command that reads a part's rows and prints the part.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::part::PartWriter;
use crate::{Abort, Error, IoContext, Result};

/// How long the command's own children may keep its output open after it has exited.
const GRACE: Duration = Duration::from_secs(2);

/// Kills its process group once its standard input closes, which happens however the job ends.
const GUARD: &str = "read _; kill -s KILL 0";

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
        let lifeline = Arc::new(Mutex::new(guard.stdin.take()));
        let held = Arc::downgrade(&lifeline);
        abort.on_failure(move |_| {
            drop(held.upgrade().and_then(|lifeline| lifeline.lock().unwrap().take()))
        });

        let mut child = shell(command, guard.id() as i32)
            .env("mapreduce_task_partition", part.to_string())
            .env("mapreduce_job_reduces", parts.to_string())
            .env_remove("BYKEY_SECRET")
            .stdout(Stdio::piped())
            .spawn()
            .cannot(cannot_start)?;
        let (input, output) = (child.stdin.take(), child.stdout.take().expect("it was piped"));
        // Only advice: a smaller pipe means more switches between the two processes.
        #[cfg(target_os = "linux")]
        let _ = (
            rustix::pipe::fcntl_setpipe_size(&output, 1 << 20),
            input.as_ref().map(|input| rustix::pipe::fcntl_setpipe_size(input, 1 << 20)),
        );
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
        let mut copied = self.copied.recv_timeout(GRACE);
        self.lifeline.lock().unwrap().take();
        if copied == Err(RecvTimeoutError::Timeout) {
            copied = self.copied.recv().map_err(RecvTimeoutError::from);
        }
        self.guard.wait().cannot(|| format!("wait for the reducer `{}`", self.command))?;
        copied.map_err(|_| Error::Aborted)
    }

    fn wait(&mut self) -> Result<()> {
        self.input = None;
        let status =
            self.child.wait().cannot(|| format!("wait for the reducer `{}`", self.command))?;
        self.abort.check()?;
        if status.success() {
            return Ok(());
        }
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

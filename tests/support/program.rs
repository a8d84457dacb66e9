//! Runs a real program, with a time limit.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

pub const BYKEY: &str = env!("CARGO_BIN_EXE_bykey");

/// Long enough that only a hang reaches it.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(120);

/// A program that is ready to run.
pub struct Program {
    command: Command,
    stdin: Vec<u8>,
}

impl Program {
    pub(super) fn new(program: &str, arguments: &str, directory: &Path) -> Self {
        let mut command = Command::new(program);
        command.args(shlex::split(arguments).unwrap()).current_dir(directory).process_group(0);
        Self { command, stdin: Vec::new() }
    }

    /// Adds one argument as it is.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// What it reads from a pipe on standard input.
    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    /// Starts it in the background.
    pub fn start(mut self) -> Started {
        let line = format!("{:?}", self.command);
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.command.spawn().expect(&line);
        let mut stdin = child.stdin.take().unwrap();
        // A program may end without reading its input.
        thread::spawn(move || _ = stdin.write_all(&self.stdin));
        let outputs = [drain(child.stdout.take().unwrap()), drain(child.stderr.take().unwrap())];
        Started { line, child, outputs: Some(outputs) }
    }

    /// Runs it to its end.
    #[track_caller]
    pub fn run(self) -> Outcome {
        self.start().wait()
    }

    /// Runs it: see [`Outcome::ok`].
    #[track_caller]
    pub fn ok(self) -> String {
        self.run().ok()
    }

    /// Runs it: see [`Outcome::fails`].
    #[track_caller]
    pub fn fails(self, status: i32, words: &[&str]) -> String {
        self.run().fails(status, words)
    }
}

fn drain(mut pipe: impl Read + Send + 'static) -> JoinHandle<Vec<u8>> {
    thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe.read_to_end(&mut bytes).unwrap();
        bytes
    })
}

/// A running program. Dropping it kills it and its children.
pub struct Started {
    line: String,
    child: Child,
    outputs: Option<[JoinHandle<Vec<u8>>; 2]>,
}

impl Started {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Signals the program, but not its children.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits until it has ended and its output is closed.
    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let started = Instant::now();
        while !self.outputs.iter().flatten().all(JoinHandle::is_finished)
            || self.child.try_wait().unwrap().is_none()
        {
            assert!(started.elapsed() < TIME_LIMIT, "{} hangs", self.line);
            thread::sleep(Duration::from_millis(1));
        }
        let [stdout, stderr] = self.outputs.take().unwrap().map(|output| output.join().unwrap());
        let stderr = String::from_utf8_lossy(&stderr).into();
        Outcome { line: self.line.clone(), status: self.child.wait().unwrap(), stdout, stderr }
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if self.outputs.is_some() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

/// How a program ended.
pub struct Outcome {
    /// Its command line.
    pub line: String,
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    /// Asserts that it succeeded with nothing on standard error, and returns its output.
    #[track_caller]
    pub fn ok(self) -> String {
        String::from_utf8(self.ok_bytes()).unwrap()
    }

    /// As [`ok`](Self::ok), for output that need not be UTF-8.
    #[track_caller]
    pub fn ok_bytes(self) -> Vec<u8> {
        assert!(self.status.success() && self.stderr.is_empty(), "{self}");
        self.stdout
    }

    /// Asserts that it ended with `status` and one message that holds all of `words`, and returns it.
    #[track_caller]
    pub fn fails(self, status: i32, words: &[&str]) -> String {
        assert_eq!(self.status.code(), Some(status), "{self}");
        let messages = self.stderr.lines().filter(|line| line.starts_with("error: ")).count();
        assert!(messages == 1 && !self.stderr.contains("panicked"), "not one message: {self}");
        for word in words {
            assert!(self.stderr.contains(word), "no {word:?}: {self}");
        }
        self.stderr
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}\n{}\n{:.2000}", self.line, self.status, self.stderr)
    }
}

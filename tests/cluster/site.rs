//! A job's files and hosts, and the processes that run there.

use std::fs;
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU8, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{BYKEY, Scratch};
use crate::victims::Role;

const IMEI_JOIN: &str = env!("CARGO_BIN_EXE_imei_join");

pub const SECRET: &str = "a secret for tests only";

/// Like ssh, it gives one line to a shell elsewhere that outlives it, in a fresh environment. It
/// says nothing of its own about a command that is killed.
const REMOTE_SHELL: &str = r#"#!/bin/sh
exec 3>&2 2>/dev/null
cd / && (exec env -i PATH="$PATH" /bin/sh -c "exec $2" 2>&3 3>&-)
exit $?
"#;

pub const LOCAL: &[&str] = &["--processes", "3"];
pub const REMOTE: &[&str] = &["--hosts", "hosts", "--remote-shell", "./remote-shell"];

/// A working directory with two inputs, and three hosts that are all this machine.
pub struct Site {
    directory: Scratch,
    pub hosts: Vec<SocketAddr>,
}

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn rows(seed: u64, count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count)
        .map(|row| format!("k{}\t{row}\t{}\n", random.u32(..50_000), random.u64(..)))
        .collect()
}

pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

impl Site {
    pub fn new() -> Self {
        // An address of its own keeps other tests, and outgoing connections, off this site's ports.
        static SITES: AtomicU8 = AtomicU8::new(2);
        let [.., high, low] = std::process::id().to_be_bytes();
        let address = Ipv4Addr::new(127, high, low, SITES.fetch_add(1, Ordering::Relaxed));
        let listeners = [(); 3].map(|()| TcpListener::bind((address, 0)).unwrap());
        let hosts = listeners.iter().map(|listener| listener.local_addr().unwrap()).collect();
        drop(listeners);
        let site = Self { directory: Scratch::new(), hosts };
        site.write("hosts", site.hosts.iter().map(|host| format!("{host}\n")).collect::<String>());
        site.write("left.tsv", rows(1, 60_000));
        site.write("right.tsv", rows(2, 20_000));
        site.write_script("remote-shell", REMOTE_SHELL);
        site
    }

    pub fn write_script(&self, name: &str, text: &str) {
        self.write(name, text);
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// `job` is the arguments of `bykey`, or `imei_join` and its arguments.
    pub fn command(&self, job: &str, spread: &[&str]) -> Command {
        let words = shlex::split(job).unwrap();
        let mut command = Command::new(if words[0] == "imei_join" { IMEI_JOIN } else { BYKEY });
        let arguments = words.iter().skip_while(|word| *word == "imei_join");
        command.current_dir(self.root()).args(arguments).args(spread);
        command.env_remove("BYKEY_SECRET").stdin(Stdio::null());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, job: &str, spread: &[&str]) -> Outcome {
        outcome(self.command(job, spread).spawn().unwrap())
    }

    /// Starts one process, as a scheduler would.
    pub fn schedule(&self, job: &str, process: usize, secret: &str) -> Child {
        let spread = ["--hosts", "hosts", "--process", &process.to_string()];
        self.command(job, &spread).env("BYKEY_SECRET", secret).spawn().unwrap()
    }

    /// Starts a sort that is under way on return, and lasts until its standard input is closed.
    pub fn start_open_ended(&self, flags: &str, spread: &[&str]) -> Child {
        let mut command = self.command(&format!("sort -k 1 -o out.tsv {flags}"), spread);
        let mut launcher = command.stdin(Stdio::piped()).spawn().unwrap();
        launcher.stdin.as_mut().unwrap().write_all(rows(3, 100_000).as_bytes()).unwrap();
        launcher
    }

    /// The running processes of this site's jobs.
    pub fn processes(&self) -> Vec<Pid> {
        let leads_to = |link: PathBuf, target: &Path| {
            fs::read_link(link).is_ok_and(|found| found == target.canonicalize().unwrap())
        };
        let entries = fs::read_dir("/proc").unwrap().flatten();
        entries
            .filter(|entry| leads_to(entry.path().join("cwd"), self.root()))
            .filter(|entry| {
                [BYKEY, IMEI_JOIN].iter().any(|it| leads_to(entry.path().join("exe"), it.as_ref()))
            })
            .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
            .collect()
    }

    pub fn with_role(&self, role: Role) -> Vec<Pid> {
        self.processes()
            .into_iter()
            .filter(|pid| Role::of(pid.as_raw_pid()) == Some(role))
            .collect()
    }

    /// Wakes the processes that were stopped, and waits until all have ended.
    pub fn wake_and_await_all(&self) {
        self.processes().into_iter().for_each(|pid| _ = kill_process(pid, Signal::CONT));
        self.await_all();
    }

    fn await_all(&self) {
        eventually("every process had ended", || self.processes().is_empty().then_some(()));
    }

    pub fn assert_nothing_is_left(&self) {
        self.await_all();
        assert!(!self.path("out.tsv").exists());
    }

    /// Every directory and file at or below `name`, hidden ones too, with the files' bytes.
    pub fn tree(&self, name: &str) -> Vec<(PathBuf, Vec<u8>)> {
        let entries = walkdir::WalkDir::new(self.path(name)).sort_by_file_name().into_iter();
        let read = |path: PathBuf| {
            // A journal holds the times and inodes of its inputs.
            let bytes = fs::read(&path).ok().filter(|_| !path.ends_with("_journal"));
            (path.strip_prefix(self.root()).unwrap().to_owned(), bytes.unwrap_or_default())
        };
        entries.map(|entry| read(entry.unwrap().into_path())).collect()
    }

    pub fn files_in(&self, directory: &str) -> Vec<(String, String)> {
        let read = |name: String| (name.clone(), self.text(&format!("{directory}/{name}")));
        self.list(directory).into_iter().map(read).collect()
    }
}

impl Deref for Site {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.directory
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.processes().into_iter().for_each(|pid| _ = kill_process(pid, Signal::KILL));
    }
}

/// Waits for `child`, leaving its standard input open.
pub fn outcome(mut child: Child) -> Outcome {
    let _stdin = child.stdin.take();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome {
        status: output.status.code(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

impl Outcome {
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!((self.status, self.stderr.as_str()), (Some(0), ""));
        self.stdout
    }

    /// Checks that the job succeeded and printed only notes and bad rows, and returns how many tell of a loss.
    #[track_caller]
    pub fn losses(&self, context: &str) -> usize {
        let is_note = |line: &str| line.starts_with("note: ") || line.contains("bad");
        let is_fine = self.stderr.lines().all(is_note);
        assert!(self.status == Some(0) && is_fine, "{context}: {:?}\n{}", self.status, self.stderr);
        self.stderr.lines().filter(|line| line.contains("process ")).count()
    }

    /// Checks that the job ended with `status` and one line that holds all of `phrases`.
    #[track_caller]
    pub fn failure(self, status: i32, phrases: &[&str]) {
        let Self { stderr, .. } = &self;
        assert_eq!((self.status, stderr.lines().count()), (Some(status), 1), "{stderr}");
        assert!(
            phrases.iter().all(|phrase| stderr.contains(phrase)),
            "{phrases:?} not in {stderr}"
        );
    }
}

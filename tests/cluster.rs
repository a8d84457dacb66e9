//! Jobs of several real processes, on socket pairs and on loopback TLS.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU8, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const SECRET: &str = "a secret for tests only";

/// Like ssh, it gives one line to a shell elsewhere that outlives it, in a fresh environment.
const REMOTE_SHELL: &str = r#"#!/bin/sh
cd / && env -i PATH="$PATH" /bin/sh -c "$2"
exit $?
"#;

const LOCAL: &[&str] = &["--processes", "3"];
const REMOTE: &[&str] = &["--hosts", "hosts", "--remote-shell", "./remote-shell"];

/// A working directory with two inputs, and three hosts that are all this machine.
struct Site {
    directory: TempDir,
    hosts: Vec<SocketAddr>,
}

#[derive(Debug)]
struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

fn rows(seed: u64, count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count)
        .map(|row| format!("k{}\t{row}\t{}\n", random.u32(..50_000), random.u64(..)))
        .collect()
}

fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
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
    fn new() -> Self {
        // An address of its own keeps other tests, and outgoing connections, off this site's ports.
        static SITES: AtomicU8 = AtomicU8::new(2);
        let [.., high, low] = std::process::id().to_be_bytes();
        let address = Ipv4Addr::new(127, high, low, SITES.fetch_add(1, Ordering::Relaxed));
        let listeners = [(); 3].map(|()| TcpListener::bind((address, 0)).unwrap());
        let hosts = listeners.iter().map(|listener| listener.local_addr().unwrap()).collect();
        drop(listeners);
        let site = Self { directory: TempDir::new().unwrap(), hosts };
        site.write("hosts", &site.hosts.iter().map(|host| format!("{host}\n")).collect::<String>());
        site.write("left.tsv", &rows(1, 60_000));
        site.write("right.tsv", &rows(2, 20_000));
        site.write_script("remote-shell", REMOTE_SHELL);
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn write_script(&self, name: &str, text: &str) {
        self.write(name, text);
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn command(&self, job: &str, spread: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bykey"));
        command.current_dir(&self.directory).args(shlex::split(job).unwrap()).args(spread);
        command.env_remove("BYKEY_SECRET").stdin(Stdio::null());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, job: &str, spread: &[&str]) -> Outcome {
        outcome(self.command(job, spread).spawn().unwrap())
    }

    /// Starts one process, as a scheduler would.
    fn schedule(&self, job: &str, process: usize, secret: &str) -> Child {
        let spread = ["--hosts", "hosts", "--process", &process.to_string()];
        self.command(job, &spread).env("BYKEY_SECRET", secret).spawn().unwrap()
    }

    /// Starts a sort that is under way on return, and lasts until its standard input is closed.
    fn start_open_ended(&self, flags: &str, spread: &[&str]) -> Child {
        let mut command = self.command(&format!("sort -k 1 -o out.tsv {flags}"), spread);
        let mut launcher = command.stdin(Stdio::piped()).spawn().unwrap();
        launcher.stdin.as_mut().unwrap().write_all(rows(3, 100_000).as_bytes()).unwrap();
        launcher
    }

    /// The running processes of this site's jobs.
    fn processes(&self) -> Vec<Pid> {
        let leads_to = |link: PathBuf, target: &Path| {
            fs::read_link(link).is_ok_and(|found| found == target.canonicalize().unwrap())
        };
        let entries = fs::read_dir("/proc").unwrap().flatten();
        entries
            .filter(|entry| leads_to(entry.path().join("cwd"), self.directory.path()))
            .filter(|entry| {
                leads_to(entry.path().join("exe"), env!("CARGO_BIN_EXE_bykey").as_ref())
            })
            .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
            .collect()
    }

    fn launched_by(&self, launcher: &Child) -> Vec<Pid> {
        self.processes().into_iter().filter(|&pid| pid != Pid::from_child(launcher)).collect()
    }

    fn assert_nothing_is_left(&self) {
        eventually("every process had ended", || self.processes().is_empty().then_some(()));
        assert!(!self.path("out.tsv").exists());
    }

    fn files_in(&self, directory: &str) -> Vec<(String, String)> {
        let read = |entry: fs::DirEntry| {
            (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap())
        };
        let mut files: Vec<_> =
            fs::read_dir(self.path(directory)).unwrap().flatten().map(read).collect();
        files.sort();
        files
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.processes().into_iter().for_each(|pid| _ = kill_process(pid, Signal::KILL));
    }
}

/// Waits for `child`, leaving its standard input open.
fn outcome(mut child: Child) -> Outcome {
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
    fn success(self) -> String {
        assert_eq!((self.status, self.stderr.as_str()), (Some(0), ""));
        self.stdout
    }

    /// Checks that the job ended with `status` and one line that holds all of `phrases`.
    #[track_caller]
    fn failure(self, status: i32, phrases: &[&str]) {
        let Self { stderr, .. } = &self;
        assert_eq!((self.status, stderr.lines().count()), (Some(status), 1), "{stderr}");
        assert!(
            phrases.iter().all(|phrase| stderr.contains(phrase)),
            "{phrases:?} not in {stderr}"
        );
    }
}

#[test]
fn jobs_print_what_one_process_prints() {
    let site = Site::new();
    for job in [
        "sort left.tsv right.tsv -k 1 -w 2",
        "join left.tsv right.tsv -k 1 --how full -w 1",
        "group left.tsv -k 1 --agg count,sum:2 -w 1",
        "diff left.tsv right.tsv -k 1 -w 1",
        "cat left.tsv right.tsv -w 1",
    ] {
        let expected = site.run(job, &[]).success();
        assert!(expected.lines().count() > 30_000);
        for spread in [LOCAL, REMOTE] {
            assert!(site.run(job, spread).success() == expected, "{job} {spread:?}");
            assert_eq!(site.processes(), []);
        }
    }
}

#[test]
fn files_and_parts_are_those_of_one_process() {
    let site = Site::new();
    for (output, spread) in [("one", &[][..]), ("local", LOCAL), ("remote", REMOTE)] {
        site.run(&format!("join left.tsv right.tsv -k 1 --parts 5 -o {output}"), spread).success();
        site.run(&format!("sort left.tsv -k 3:num -o {output}/sorted.tsv"), spread).success();
        assert_eq!(site.files_in(output).len(), 7);
        assert!(site.files_in(output) == site.files_in("one"), "{output}");
    }
}

#[test]
fn process_0_reads_standard_input() {
    let site = Site::new();
    let expected = site.run("sort left.tsv -k 1", &[]).success();
    for spread in [LOCAL, REMOTE] {
        for job in ["sort -k 1", "sort /dev/stdin -k 1"] {
            let mut launcher = site.command(job, spread).stdin(Stdio::piped()).spawn().unwrap();
            launcher
                .stdin
                .take()
                .unwrap()
                .write_all(&fs::read(site.path("left.tsv")).unwrap())
                .unwrap();
            assert!(outcome(launcher).success() == expected, "{job} {spread:?}");
        }
    }
}

#[test]
fn the_hosts_file_may_be_a_pipe() {
    let site = Site::new();
    let spread = ["--hosts", "/dev/stdin", "--remote-shell", "./remote-shell"];
    let mut launcher =
        site.command("sort right.tsv", &spread).stdin(Stdio::piped()).spawn().unwrap();
    launcher.stdin.take().unwrap().write_all(&fs::read(site.path("hosts")).unwrap()).unwrap();
    assert!(outcome(launcher).success() == site.run("sort right.tsv", &[]).success());
}

#[test]
fn arguments_stay_text_in_the_remote_shell() {
    let site = Site::new();
    let name = "it's \"$(echo a)\" `echo b`; $HOME \\ !\n& é.tsv";
    site.write(name, "b\na\n");
    let launcher = site.command("sort", REMOTE).arg(name).spawn().unwrap();
    assert_eq!(outcome(launcher).success(), "a\nb\n");
}

#[test]
fn a_reducer_can_run_a_job_of_its_own() {
    let site = Site::new();
    let reducer = format!("{} sort -k 2:num --processes 2", env!("CARGO_BIN_EXE_bykey"));
    for (output, spread) in [("one", &[][..]), ("local", LOCAL)] {
        let job = format!("group right.tsv -k 1 --parts 3 -o {output} --exec '{reducer}'");
        site.run(&job, spread).success();
    }
    assert_eq!(
        site.files_in("one").iter().map(|(_, rows)| rows.lines().count()).sum::<usize>(),
        20_000
    );
    assert!(site.files_in("local") == site.files_in("one"));
}

#[test]
fn scheduled_processes_start_in_any_order_with_their_own_memory() {
    let site = Site::new();
    let [two, zero, one] = [2, 0, 1].map(|process| {
        thread::sleep(Duration::from_millis(200));
        site.schedule(
            &format!("sort left.tsv -k 1 -w 1 -m {}M", 200 + 100 * process),
            process,
            SECRET,
        )
    });
    assert!(outcome(zero).success() == site.run("sort left.tsv -k 1", &[]).success());
    assert_eq!([one, two].map(|other| outcome(other).success()), ["", ""]);
}

#[test]
fn an_error_anywhere_is_one_message() {
    let site = Site::new();
    site.write("bad.tsv", &(rows(4, 200_000) + "k\tseven\t0\n"));
    for spread in [LOCAL, REMOTE] {
        site.run("sort left.tsv bad.tsv -k 2:num -o out.tsv", spread)
            .failure(1, &["bad.tsv", "200001", "seven"]);
        site.run("sort left.tsv absent.tsv -o out.tsv", spread).failure(1, &["absent.tsv"]);
        site.assert_nothing_is_left();
    }
}

#[test]
fn a_closed_output_ends_every_process_quietly() {
    let site = Site::new();
    for spread in [LOCAL, REMOTE] {
        let mut launcher = site.command("sort left.tsv", spread).spawn().unwrap();
        launcher.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
        assert_eq!(outcome(launcher).stderr, "");
        site.assert_nothing_is_left();
    }
}

#[test]
fn a_killed_process_ends_the_job_long_before_the_timeout() {
    let site = Site::new();
    // The shell would add a line of its own about the killed process.
    site.write_script("remote-shell", "#!/bin/sh\nexec /bin/sh -c \"exec $2\"\n");
    for spread in [LOCAL, REMOTE] {
        let launcher = site.start_open_ended("--peer-timeout 600", spread);
        kill_process(site.launched_by(&launcher)[0], Signal::KILL).unwrap();
        site.assert_nothing_is_left();
        outcome(launcher).failure(1, &["process ", "ended before the job did"]);
    }
}

#[test]
fn a_stopped_process_ends_the_job_after_the_timeout() {
    let site = Site::new();
    let launcher = site.start_open_ended("--peer-timeout 3", LOCAL);
    kill_process(site.launched_by(&launcher)[0], Signal::STOP).unwrap();
    site.assert_nothing_is_left();
    outcome(launcher).failure(1, &["process ", "silent for 3 s"]);
}

#[test]
fn an_idle_or_suspended_job_outlasts_the_timeout() {
    let site = Site::new();
    let mut launcher = site.start_open_ended("--peer-timeout 3", REMOTE);
    for signal in [Signal::STOP, Signal::CONT] {
        site.processes().into_iter().for_each(|pid| kill_process(pid, signal).unwrap());
        thread::sleep(Duration::from_secs(4));
    }
    drop(launcher.stdin.take());
    outcome(launcher).success();
    assert_eq!(fs::read_to_string(site.path("out.tsv")).unwrap().lines().count(), 100_000);
}

#[test]
fn a_killed_launcher_leaves_no_process() {
    let site = Site::new();
    for spread in [LOCAL, REMOTE] {
        let mut launcher = site.start_open_ended("--peer-timeout 600", spread);
        assert_eq!(site.launched_by(&launcher).len(), 2);
        launcher.kill().unwrap();
        launcher.wait().unwrap();
        site.assert_nothing_is_left();
    }
}

#[test]
fn a_launcher_that_is_killed_during_the_start_leaves_no_process() {
    let site = Site::new();
    // One of the two calls only waits for the launcher to go.
    site.write_script(
        "remote-shell",
        "#!/bin/sh\nmkdir first && exec /bin/sh -c \"$2\"\nexec cat\n",
    );
    let mut launcher =
        site.command("sort left.tsv -o out.tsv --peer-timeout 600", REMOTE).spawn().unwrap();
    eventually("one process was launched", || site.launched_by(&launcher).pop());
    launcher.kill().unwrap();
    launcher.wait().unwrap();
    site.assert_nothing_is_left();
}

#[test]
fn a_failed_launch_is_reported_in_its_own_words() {
    let site = Site::new();
    site.write_script(
        "refusing",
        "#!/bin/sh\necho 'Permission denied (publickey).' >&2\nexit 255\n",
    );
    let launch = |shell| site.run("sort left.tsv", &["--hosts", "hosts", "--remote-shell", shell]);
    let host = site.hosts[0].ip().to_string();
    launch("./refusing")
        .failure(1, &[&host, "did not start", "255", "Permission denied (publickey)."]);
    launch("./absent").failure(1, &["cannot run ./absent"]);
    launch("'").failure(2, &["--remote-shell"]);

    let _taken = TcpListener::bind(site.hosts[2]).unwrap();
    launch("./remote-shell")
        .failure(1, &["process 2", &format!("cannot listen on {}", site.hosts[2])]);
    site.assert_nothing_is_left();
}

#[test]
fn a_process_that_never_starts_is_named() {
    let site = Site::new();
    let started =
        [0, 2].map(|process| site.schedule("sort left.tsv --peer-timeout 3", process, SECRET));
    for process in started {
        outcome(process)
            .failure(1, &[&format!("process 1 ({}) did not join within 3 s", site.hosts[1])]);
    }
}

#[test]
fn strangers_and_a_wrong_secret_do_not_disturb_the_job() {
    let site = Site::new();
    let job = "sort right.tsv -w 1 --peer-timeout 600";
    let zero = site.schedule(job, 0, SECRET);
    let connect = || eventually("process 0 listened", || TcpStream::connect(site.hosts[0]).ok());

    let mut talker = connect();
    talker.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    let mut answer = Vec::new();
    _ = talker.read_to_end(&mut answer);
    assert!(answer.len() <= 7, "a stranger gets at most a TLS alert, not {answer:?}");
    let _silent: Vec<_> = (0..150).map(|_| connect()).collect();
    outcome(site.schedule(job, 1, "not the secret of this job"))
        .failure(1, &["process 0", "BYKEY_SECRET"]);

    let others = [1, 2].map(|process| site.schedule(job, process, SECRET));
    assert!(outcome(zero).success() == site.run(job, &[]).success());
    assert_eq!(others.map(|other| outcome(other).success()), ["", ""]);
}

#[test]
fn another_job_is_refused_by_name() {
    let site = Site::new();
    let zero = site.schedule("sort left.tsv -k 1", 0, SECRET);
    let one = site.schedule("sort left.tsv -k 2", 1, SECRET);
    outcome(zero).failure(1, &["process 1", "another job", r#""-k 2" in place of "-k 1""#]);
    outcome(one).failure(1, &["process 0", "another job", r#""-k 1" in place of "-k 2""#]);
}

#[test]
fn a_host_that_sees_another_file_is_named() {
    let (site, elsewhere) = (Site::new(), Site::new());
    fs::copy(site.path("hosts"), elsewhere.path("hosts")).unwrap();
    elsewhere.write("left.tsv", "an old copy\n");
    let start = |(process, site): (usize, &Site)| {
        site.schedule("sort left.tsv -o out.tsv", process, SECRET)
    };
    let [zero, one, two] = [(0, &site), (1, &site), (2, &elsewhere)].map(start);
    outcome(zero).failure(1, &[&format!("process 2 ({})", site.hosts[2]), "left.tsv"]);
    [one, two].into_iter().for_each(|other| outcome(other).failure(1, &["left.tsv"]));
    site.assert_nothing_is_left();
}

#[test]
fn flags_that_cannot_work_are_usage_errors() {
    let site = Site::new();
    site.run("sort left.tsv", &["--hosts", "hosts", "--process", "0"])
        .failure(2, &["BYKEY_SECRET"]);
    outcome(site.schedule("sort left.tsv", 0, "short")).failure(2, &["at least 16"]);
    outcome(site.schedule("sort left.tsv", 3, SECRET)).failure(2, &["processes 0 to 2"]);
    site.run("sort left.tsv", &["--hosts", "left.tsv"]).failure(2, &["left.tsv", "line 1 "]);
    for spread in
        [&["--processes", "0"][..], &["--process", "0"], &["--processes", "2", "--hosts", "hosts"]]
    {
        assert_eq!(site.run("sort left.tsv", spread).status, Some(2), "{spread:?}");
    }
}

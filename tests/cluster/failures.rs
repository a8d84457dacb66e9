//! Whatever ends one process ends them all, with one message.

use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::site::{LOCAL, REMOTE, Site, eventually, outcome, rows};
use crate::victims::Role;

#[test]
fn an_error_anywhere_is_one_message() {
    let site = Site::new();
    site.write("bad.tsv", rows(4, 200_000) + "k\tseven\t0\n");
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
fn a_killed_process_ends_a_job_that_has_read_a_pipe_long_before_the_timeout() {
    let site = Site::new();
    for (spread, role) in [(LOCAL, Role::Other), (REMOTE, Role::Other), (REMOTE, Role::First)] {
        let launcher = site.start_open_ended("--peer-timeout 600", spread);
        kill_process(site.with_role(role)[0], Signal::KILL).unwrap();
        site.assert_nothing_is_left();
        outcome(launcher)
            .failure(1, &["process ", "ended before the job did", "read from standard input"]);
    }
}

#[test]
fn a_stopped_process_ends_a_job_that_has_read_a_pipe_after_the_timeout() {
    let site = Site::new();
    let launcher = site.start_open_ended("--peer-timeout 3", LOCAL);
    kill_process(site.with_role(Role::Other)[0], Signal::STOP).unwrap();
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
    assert_eq!(site.text("out.tsv").lines().count(), 100_000);
}

#[test]
fn a_killed_launcher_leaves_no_process() {
    let site = Site::new();
    for spread in [LOCAL, REMOTE] {
        let mut launcher = site.start_open_ended("--peer-timeout 600", spread);
        assert_eq!(site.with_role(Role::Other).len(), 2);
        launcher.kill().unwrap();
        launcher.wait().unwrap();
        site.assert_nothing_is_left();
    }
}

#[test]
fn a_signal_ends_the_launcher_only_once_its_staging_is_gone() {
    let site = Site::new();
    let before = site.list(".");
    for is_stopped in [false, true] {
        let mut launcher = site.start_open_ended("--parts 3 --peer-timeout 600", LOCAL);
        if is_stopped {
            kill_process(site.with_role(Role::First)[0], Signal::STOP).unwrap();
        }
        kill_process(Pid::from_child(&launcher), Signal::TERM).unwrap();
        let _stdin = launcher.stdin.take();
        assert_eq!(launcher.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
        assert_eq!(site.list("."), before);
        assert_eq!(outcome(launcher).stderr, "");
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
    eventually("one process was launched", || site.with_role(Role::Other).pop());
    launcher.kill().unwrap();
    launcher.wait().unwrap();
    site.assert_nothing_is_left();
}

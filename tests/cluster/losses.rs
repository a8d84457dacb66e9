//! A launcher that loses a process finishes the job without it, or says why it cannot.

use std::io::Read;
use std::process::Child;
use std::thread;
use std::time::Instant;

use rustix::process::{Signal, kill_process};

use crate::site::{LOCAL, REMOTE, Site, eventually, outcome, rows};
use crate::support::seeds;
use crate::victims::Role;

/// A job whose reducers wait until the file `go` exists, and leave `waiting` meanwhile.
const GATED: &str = "group right.tsv -k 1 -w 1 --parts 3 \
    --exec 'touch waiting; while [ -e hosts -a ! -e go ]; do sleep 0.05; done; cat'";

/// Starts [`GATED`], and returns when it is writing.
fn start_gated(site: &Site, flags: &str, spread: &[&str]) -> Child {
    ["go", "waiting"].iter().for_each(|name| _ = std::fs::remove_file(site.path(name)));
    let launcher = site.command(&format!("{GATED} {flags}"), spread).spawn().unwrap();
    eventually("the job was writing", || site.path("waiting").exists().then_some(()));
    launcher
}

#[test]
fn a_loss_at_a_random_moment_changes_no_byte() {
    let site = Site::new();
    let jobs = [
        "sort left.tsv -k 2:num:desc -w 1 -o out/result",
        "join left.tsv right.tsv -k 1 -w 1 --parts 5 -o out/result",
        "sql \"select c1, count(*) from 'left.tsv' group by c1\" --no-header -w 1 -o out/result",
        "imei_join left.tsv right.tsv out/result --parts 3 -w 1",
    ];
    let clear = || site.shell("rm -rf out; mkdir out").ok();
    let expected = jobs.map(|job| {
        let start = (clear(), Instant::now()).1;
        site.run(job, LOCAL).success();
        (start.elapsed(), site.tree("out"))
    });
    let mut losses = 0;
    for seed in seeds(12) {
        let (mut random, at) = (fastrand::Rng::with_seed(seed), seed as usize % jobs.len());
        let spread = random.choice([LOCAL, REMOTE]).unwrap();
        let role = random.choice([Role::First, Role::Other]).unwrap();
        let signal = random.choice([Signal::KILL, Signal::TERM, Signal::STOP]).unwrap();
        let job = format!("{} --peer-timeout 2 --retries 9", jobs[at]);
        let context = format!("seed {seed}: {signal:?} to {role:?} of {job} {spread:?}");
        clear();
        let launcher = site.command(&job, spread).spawn().unwrap();
        thread::sleep(expected[at].0.mul_f64(random.f64()));
        random.choice(site.with_role(role)).inspect(|&pid| _ = kill_process(pid, signal));
        losses += outcome(launcher).losses(&context);
        site.wake_and_await_all();
        assert!(site.tree("out") == expected[at].1, "{context}");
    }
    assert!(losses > 0);
}

#[test]
fn a_lost_host_is_left_out_and_changes_nothing_when_it_wakes() {
    let site = Site::new();
    site.write("go", "");
    site.run(&format!("{GATED} -o out/result"), &[]).success();
    let expected = site.tree("out");
    let launcher = start_gated(&site, "-o out/result --overwrite --peer-timeout 3", REMOTE);
    let stopped = site.with_role(Role::Other);
    stopped.iter().for_each(|&pid| kill_process(pid, Signal::STOP).unwrap());
    site.write("go", "");
    let ended = outcome(launcher);
    assert!(ended.losses("two stopped hosts") > 0 && ended.stderr.contains("again without"));
    assert!(
        site.hosts[1..].iter().all(|host| ended.stderr.contains(&host.to_string())),
        "{ended:?}"
    );
    assert!(stopped.iter().all(|pid| site.processes().contains(pid)));
    site.wake_and_await_all();
    assert!(site.tree("out") == expected);
}

#[test]
fn a_host_that_cannot_be_reached_at_the_start_is_left_out() {
    let site = Site::new();
    let refusal = "echo 'ssh: connect to host x port 22: No route to host' >&2; exit 255";
    let once = format!("if mkdir down 2>/dev/null; then {refusal}; fi");
    site.write_script("remote-shell", &format!("#!/bin/sh\n{once}\nexec /bin/sh -c \"$2\"\n"));
    let ended = site.run("sort right.tsv", REMOTE);
    assert!(ended.losses("a host is down") == 1 && ended.stderr.contains("No route to host"));
    assert!(ended.stdout == site.run("sort right.tsv", &[]).success());
}

#[test]
fn retries_are_bounded_and_leave_nothing_behind() {
    let site = Site::new();
    // The reducer's parent is the process that writes its part.
    let job = "group right.tsv -k 1 --parts 1 -o out/result --exec 'echo >>tries; kill -9 $PPID'";
    for (flags, tries) in [("", 3), ("--retries 0", 1), ("--retries 1 --quiet", 2)] {
        site.shell("rm -f tries; mkdir -p out").ok();
        let ended = site.run(&format!("{job} {flags}"), LOCAL);
        let last = ended.stderr.lines().last().unwrap();
        assert!(last.starts_with("error: process 0 ended") && last.contains("--retries"), "{last}");
        let lines = if flags.contains("--quiet") { 1 } else { tries };
        assert_eq!((ended.status, ended.stderr.lines().count()), (Some(1), lines));
        assert_eq!((site.read("tries").len(), site.list("out").len()), (tries, 0));
        site.assert_nothing_is_left();
    }
}

#[test]
fn a_failing_reducer_is_not_retried() {
    let site = Site::new();
    let job = "group right.tsv -k 1 -o out.tsv --exec 'echo >>tries; exit 3'";
    site.run(job, LOCAL).failure(1, &["3"]);
    assert_eq!(site.read("tries").len(), 1);
}

#[test]
fn a_job_that_has_printed_rows_is_not_retried() {
    let site = Site::new();
    site.write("large.tsv", rows(5, 150_000));
    let mut launcher = site.command("cat large.tsv -w 1", LOCAL).spawn().unwrap();
    launcher.stdout.as_mut().unwrap().read_exact(&mut [0; 100]).unwrap();
    kill_process(site.with_role(Role::First)[0], Signal::KILL).unwrap();
    outcome(launcher).failure(1, &["process 0 ended", "already written to standard output", "-o"]);
}

#[test]
fn a_job_that_has_only_its_own_streams_behind_it_is_retried() {
    let site = Site::new();
    let once = "if mkdir once 2>/dev/null; then kill -9 $PPID; else cat; fi";
    let job = format!("$BYKEY group -k 1 --exec '{once}' --bad-rows /dev/null < right.tsv");
    let ended = site.shell(&format!("{job} --processes 2")).run();
    assert!(ended.status.success() && ended.stderr.contains("retry 1 of 2"), "{ended}");
    assert!(ended.stdout == site.shell(&job).ok().as_bytes());
}

#[test]
fn a_live_job_goes_on_though_a_stopped_process_holds_its_journal() {
    let site = Site::new();
    let publish = |epoch: u64| {
        site.write(&format!("in/{epoch}/part"), rows(epoch, 500));
        site.write(&format!("in/{epoch}/_SUCCESS"), "");
    };
    let job = "group in -k 1 --agg count --follow --window 2 --until 4 --parts 3 -w 1 -o out";
    let flags = "--peer-timeout 2 --retries 9";
    let losses =
        [(Role::Other, Signal::KILL), (Role::First, Signal::STOP), (Role::First, Signal::KILL)];
    publish(1);
    let launcher = site.command(&format!("{job} {flags}"), REMOTE).spawn().unwrap();
    for (epoch, (role, signal)) in (1..).zip(losses) {
        eventually("an epoch appeared", || {
            site.path(&format!("out/{epoch}")).exists().then_some(())
        });
        site.with_role(role).first().inspect(|&&pid| _ = kill_process(pid, signal));
        publish(epoch + 1);
    }
    assert!(outcome(launcher).losses("a live job") >= 2);
    let written = site.tree("out");
    site.shell("rm -r out").ok();
    site.run(job, &[]).success();
    assert!(written == site.tree("out"));
}

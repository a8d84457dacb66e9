//! A job that writes to a store loses a process, and still makes its result once.
#![cfg(target_os = "linux")]

use std::ffi::c_long;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::rows;
use crate::stores::Store;
use crate::support::{Outcome, seeds};
use crate::victims::{Role, lose_at_call};

/// The calls that send a request to a store, or a report to the launcher.
const CALLS: &[c_long] = &[libc::SYS_sendto, libc::SYS_writev, libc::SYS_exit_group];

const LOSSES: [(Role, Signal); 4] = [
    (Role::First, Signal::KILL),
    (Role::Other, Signal::TERM),
    (Role::First, Signal::TERM),
    (Role::Other, Signal::KILL),
];

fn contents(store: &Store, dir: &str) -> Vec<(String, Vec<u8>)> {
    let read = |name: String| {
        // A journal holds the times of its inputs.
        let is_journal = name.ends_with("_journal");
        let bytes = if is_journal { Vec::new() } else { store.read(&format!("{dir}/{name}")) };
        (name, bytes)
    };
    store.files(dir).into_iter().map(read).collect()
}

#[track_caller]
fn assert_success(outcome: &Outcome, context: &str) {
    let has_only_notes = outcome.stderr.lines().all(|line| line.starts_with("note: "));
    assert!(outcome.status.success() && has_only_notes, "{context}: {outcome}");
}

/// Checks that no loss changes what `job` makes of the `files`. `@` is a directory that holds only those.
fn at_seeded_calls(stores: impl IntoIterator<Item = Store>, files: &[&str], job: &str) {
    for store in stores {
        let run = |dir: &str, loss, nth| {
            for name in files {
                let text = if name.ends_with("_SUCCESS") { "".into() } else { rows(1, 20) };
                store.write(&format!("{dir}/{name}"), text);
            }
            let job = format!("{} --processes 2 -w 1", job.replace('@', &format!("@{dir}/")));
            lose_at_call((CALLS, nth), loss, || store.bykey(&job).run())
        };
        let Some((outcome, calls)) = run("whole", LOSSES[0], usize::MAX) else { return };
        outcome.ok();
        let (expected, count, mut notes) = (contents(&store, "whole"), calls.len(), 0);
        for seed in seeds(4).map(|seed| seed as usize) {
            // Most of the first seeds fall in the commit, which comes last.
            let nth = count - 1 - (5 * seed + 5 * seed / count) % count;
            let nth = if seed == 3 { nth / 2 } else { nth };
            let loss = LOSSES[if seed % 3 < 2 { 0 } else { seed / 3 % LOSSES.len() }];
            let (outcome, seen) = run(&seed.to_string(), loss, nth).unwrap();
            let context = format!("seed {seed}: {loss:?} at call {nth} of {}", seen.len());
            assert_success(&outcome, &context);
            assert_eq!(contents(&store, &seed.to_string()), expected, "{context}: {outcome}");
            store.assert_tidy();
            notes += outcome.stderr.lines().count();
        }
        assert!(notes > 0);
    }
}

#[test]
fn new_parts_are_not_in_their_own_way() {
    at_seeded_calls(Store::each(), &["in"], "sort @in --parts 3 -o @out");
}

#[test]
fn old_parts_are_replaced_once() {
    let files = ["in", "t/part-r-00000", "t/part-r-00001", "t/part-r-00002", "t/_SUCCESS"];
    // On S3 a directory cannot replace the job's own input.
    for (store, input) in [(Store::s3(), "in"), (Store::hdfs(), "t")] {
        let job = format!("group @{input} -k 1 --agg count --parts 2 --overwrite -o @t");
        at_seeded_calls(store, &files, &job);
    }
}

#[test]
fn a_file_that_replaces_its_input_is_made_once() {
    at_seeded_calls(Store::each(), &["t"], "group @t -k 1 --agg count -o @t --bad-rows @bad");
}

#[test]
fn a_live_job_writes_each_epoch_once() {
    let epochs = ["in/1/a", "in/1/_SUCCESS", "in/2/a", "in/2/_SUCCESS"];
    at_seeded_calls(
        Store::each(),
        &epochs,
        "group @in -k 1 --agg count --follow --until 2 -o @out",
    );
}

fn eventually(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The other host gets no variables from its shell, so it also shows that settings reach it.
#[test]
fn a_host_that_is_signalled_while_it_writes_adds_nothing_later() {
    // The reducer of part 1 leaves the id of its process, and signals that once it has begun its part.
    let reducer = "if [ $mapreduce_task_partition = 1 ] && mkdir once 2>/dev/null; then \
        echo $PPID >victim; head -c 6000000 /dev/zero; kill -$(cat signal) $PPID; fi; cat";
    for (store, signal) in ["STOP", "TERM"].into_iter().flat_map(|it| Store::each().zip([it; 2])) {
        let scratch = &store.scratch;
        let ports = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        let hosts = ports.map(|port| format!("{}\n", port.local_addr().unwrap()));
        scratch.write("hosts", hosts.concat());
        scratch.write("signal", signal);
        scratch.write("shell", "env -i PATH=\"$PATH\" sh -c \"exec $2\"; exit $?");
        store.write("in", rows(2, 2000));
        let job = "group @in -k 1 --parts 2 -w 1";
        store.bykey(&format!("{job} --exec cat -o @expected")).ok();
        let spread = "--hosts hosts --remote-shell 'sh shell' --peer-timeout 3";
        let outcome = store.bykey(&format!("{job} -o @out {spread} --exec")).arg(reducer).run();
        assert!(outcome.status.success() && outcome.stderr.contains("again without"), "{outcome}");

        let victim: i32 = scratch.text("victim").trim().parse().unwrap();
        if Role::of(victim) == Some(Role::Other) {
            _ = kill_process(Pid::from_raw(victim).unwrap(), Signal::CONT);
        }
        eventually("the lost process had ended", || Role::of(victim).is_none());
        assert!(store.parts("out") == store.parts("expected"), "{signal}");
        store.assert_tidy();
    }
}

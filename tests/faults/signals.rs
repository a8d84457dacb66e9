//! A signal arrives at the Nth file system call of the program, for every N.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

use crate::intercept::{Call, intercept, intercept_only};
use crate::rows;
use crate::support::Scratch;

fn at_every_call(flags: &str, result: fn(&Scratch) -> Vec<u8>) {
    let (scratch, (input, sorted)) = (Scratch::new(), rows(50, 4));
    scratch.write("in", input);
    scratch.write("old", "old\n");
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        for nth in 0.. {
            // This is also the next run, which clears what a killed one has staged.
            scratch.bykey(&format!("sort old {flags}")).ok();
            assert_eq!(scratch.list("."), ["in", "old", "out"]);

            let (mut calls, mut process) = (0, None);
            let judge = |call: Call| {
                if !Path::new(&format!("/proc/self/task/{}", call.thread)).exists() {
                    let process =
                        *process.get_or_insert(Pid::from_raw(call.thread as i32).unwrap());
                    if calls == nth {
                        kill_process(process, signal).unwrap();
                    }
                    calls += 1;
                }
                None
            };
            let run = || {
                scratch
                    .bykey(&format!("sort in -w 2 -m 64M {flags}"))
                    .env("LD_LIBRARY_PATH", "")
                    .run()
            };
            let Some(outcome) = intercept(run, judge) else { return };
            let (context, result) =
                (format!("{signal:?} at call {nth}: {outcome}"), result(&scratch));
            let was_ended = outcome.status.signal() == Some(signal.as_raw());
            assert!(
                (was_ended || outcome.status.success()) && outcome.stderr.is_empty(),
                "{context}"
            );
            assert!(result == sorted.as_bytes() || (was_ended && result == b"old\n"), "{context}");
            assert!(signal == Signal::KILL || scratch.list(".").len() == 3, "left over: {context}");
            if calls <= nth {
                assert!(nth > 20 && !was_ended, "{context}");
                break;
            }
        }
    }
}

#[test]
fn a_file_is_the_old_one_or_the_whole_new_one() {
    at_every_call("-o out", |scratch| scratch.read("out"));
}

#[test]
fn parts_appear_whole_or_not_at_all() {
    at_every_call("-o out --parts 2 --overwrite", |scratch| scratch.parts("out").concat());
}

#[test]
fn spill_files_are_private_and_end_with_a_killed_job() {
    let scratch = Scratch::new();
    scratch.write("in", rows(50_000, 1000).0);
    // The job waits for the rest of its input until it is killed.
    let modes = scratch.shell(
        "mkdir spill; mkfifo pipe
         $BYKEY sort pipe -m 48M -w 1 --temp-dir spill -o out &
         exec 3>pipe; cat in >&3
         find /proc/$!/fd -lname \"$PWD/spill/*\" -exec stat -L -c %a {} +
         kill -KILL $!; wait 2>/dev/null",
    );
    assert_eq!(modes.ok(), "600\n");
    assert!(scratch.list("spill").is_empty());
    assert_eq!(scratch.list("."), ["in", "pipe", "spill"]);
}

#[test]
fn a_launcher_replaces_a_child_that_is_stopped_before_exec() {
    let (scratch, mut starts) = (Scratch::new(), 0);
    scratch.write("in", "a\n");
    let judge = |call: Call| {
        let program = std::fs::read_link(format!("/proc/{}/exe", call.thread)).ok()?;
        starts += usize::from(program.ends_with("bykey"));
        // The first attempt loses process 0, and the second process 1.
        if program.ends_with("bykey") && [1, 3].contains(&starts) {
            kill_process(Pid::from_raw(call.thread as i32)?, Signal::STOP).unwrap();
        }
        None
    };
    let run = || scratch.bykey("sort in --processes 2 --peer-timeout 3 --retries 9").run();
    let Some(outcome) = intercept_only(&[libc::SYS_execve], run, judge) else { return };
    assert!(outcome.status.success() && outcome.stdout == b"a\n", "{outcome}");
    for words in ["process 0", "process 1", "3 s", "retry 2 of 9"] {
        assert!(outcome.stderr.contains(words), "{outcome}");
    }
}

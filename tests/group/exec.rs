//! `--exec`, with real reducers.

use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, flock};
use rustix::process::Signal;

use crate::support::{Program, Scratch, assert_same, has_tool};

/// A scratch directory whose file `in` has several times more rows than a pipe holds.
fn with_rows() -> Scratch {
    let scratch = Scratch::new();
    let row = |n: u32| format!("k{}\t{n}\t{}\n", n * 31 % 1000, "x".repeat(200));
    scratch.write("in", (0..20_000).map(row).collect::<String>());
    scratch
}

fn exec(scratch: &Scratch, flags: &str, command: &str) -> Program {
    scratch.bykey(&format!("group in -k 1 {flags} --exec")).arg(command)
}

#[track_caller]
fn eventually(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "never: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn cat_gives_the_secondary_sort() {
    let scratch = with_rows();
    let sorted = scratch.bykey("sort in -k 1 -k 2:num:desc").ok();
    for running in ["-w 1", "-w 3", "--processes 2 -w 2"] {
        let piped = exec(&scratch, &format!("--order-by 2:num:desc {running}"), "cat").ok();
        assert_same(piped.as_bytes(), sorted.as_bytes(), running);
    }
}

#[test]
fn a_streaming_reducer_runs_once_for_each_part() {
    let scratch = Scratch::new();
    scratch.write("in", "word\tn\nb\t1\na\t2\nb\t3\nd\t4\n");
    let reducer = r#"echo "$mapreduce_task_partition of $mapreduce_job_reduces"
        awk -F '\t' '$1 != k { if (NR > 1) print k, s; k = $1; s = 0 } { s += $2 } END { if (NR) print k, s }'"#;
    assert_eq!(exec(&scratch, "--header", reducer).ok(), "0 of 1\na 2\nb 4\nd 4\n");
    for running in ["-w 1", "-w 4", "--processes 2"] {
        exec(&scratch, &format!("--header --parts 3 -o out --overwrite {running}"), reducer).ok();
        assert_eq!(scratch.text_parts("out"), ["0 of 3\nb 4\n", "1 of 3\n", "2 of 3\na 2\nd 4\n"]);
    }
}

#[test]
fn a_reducer_runs_even_with_no_rows() {
    let scratch = Scratch::new();
    scratch.write("in", "");
    assert_eq!(exec(&scratch, "", "wc -l").ok().trim(), "0");
}

#[test]
fn a_reducer_that_fails_or_is_killed_leaves_no_output() {
    let scratch = with_rows();
    for (command, word) in [
        ("cat; exit 3", "exit status: 3"),
        ("exit 4", "exit status: 4"),
        ("head -n 1; kill -s KILL $$", "signal: 9"),
        ("./absent 2>/dev/null", "127"),
    ] {
        for flags in ["-o out", "-o out --parts 3", "-o out --parts 3 --processes 2"] {
            exec(&scratch, flags, command).fails(1, &["reducer", word]);
            assert_eq!(scratch.list("."), ["in"], "{command} {flags}");
        }
    }
}

#[test]
fn a_reducer_may_stop_reading() {
    let scratch = with_rows();
    assert_eq!(exec(&scratch, "", "head -n 1 | cut -f 1,2").ok(), "k0\t0\n");
    assert_eq!(exec(&scratch, "", "exec <&-; printf done").ok(), "done");
}

#[test]
fn a_reducer_may_write_much_to_either_stream_before_it_reads() {
    let scratch = with_rows();
    let command = "head -c 5000000 /dev/zero; head -c 3000000 /dev/zero >&2; cat";
    let run = exec(&scratch, "", command).run();
    assert!(run.status.success());
    assert_eq!(run.stdout.len(), 5_000_000 + scratch.read("in").len());
    assert_eq!(run.stderr.len(), 3_000_000);
}

#[test]
fn no_reducer_outlives_the_job() {
    if !has_tool("flock") || !has_tool("timeout") {
        return;
    }
    // The lock is free again only when every process that has inherited it is gone.
    let hold = "exec 9>lock; flock 9; sleep 600 >/dev/null 2>&1 &";
    let own_group = "exec timeout 100 sh -c 'touch started; sleep 100' 2>/dev/null";
    for (rest, signal, succeeds) in [
        ("cat", None, true),
        ("exit 1", None, false),
        ("wait", Some(Signal::TERM), false),
        ("wait", Some(Signal::KILL), false),
        ("sleep 600 & touch started; exit 1", None, false),
        ("exec <&-; (sleep 0.2; touch started; sleep 600) &", Some(Signal::TERM), false),
        (own_group, Some(Signal::TERM), false),
        (own_group, Some(Signal::KILL), false),
    ] {
        let scratch = with_rows();
        let start = if rest.contains("started") { "" } else { "touch started;" };
        let job = exec(&scratch, "-o out", &format!("{hold} {start} {rest}")).start();
        eventually("the reducer starts", || scratch.path("started").exists());
        signal.inspect(|&signal| job.signal(signal));
        assert_eq!(job.wait().status.success(), succeeds);
        assert_eq!(scratch.path("out").exists(), succeeds);
        let lock = std::fs::File::open(scratch.path("lock")).unwrap();
        eventually(rest, || flock(&lock, FlockOperation::NonBlockingLockExclusive).is_ok());
    }
}

#[test]
fn rows_and_file_names_stay_out_of_the_command() {
    let (scratch, text) = (Scratch::new(), "$(touch a); `touch b`");
    scratch.write(&format!("in/{text}"), format!("{text}\t'\n"));
    assert_eq!(exec(&scratch, "", r#"cat; echo "$#" {}"#).ok(), format!("{text}\t'\n0 {{}}\n"));
    assert_eq!(scratch.list("."), ["in"]);
}

#[test]
fn a_reducer_reads_the_input_s_own_text_whatever_the_output_is() {
    let scratch = Scratch::new();
    scratch.write("in", "b\t1,2\r\na\t\"3\r\n");
    for output in ["out.csv", "out.csv.gz", "out.rc", "out.seq"] {
        exec(&scratch, &format!("-o {output}"), "tee seen").ok();
        assert_eq!(scratch.text("seen"), "a\t\"3\nb\t1,2\n", "{output}");
    }
    assert_eq!(scratch.read("out.csv"), scratch.read("seen"));
    scratch.bykey("group out.rc -k 1 -o again.csv --exec cat").ok();
    assert_eq!(scratch.read("again.csv"), scratch.read("seen"));

    scratch.write("in.csv", "k,v\na,\"1,2\"\n");
    scratch
        .bykey("group in.csv -k k -o packed.rc --exec")
        .arg(r#"cat >seen; printf '"x\ty\n'"#)
        .ok();
    assert_eq!(scratch.text("seen"), "a,\"1,2\"\n");
    assert_eq!(scratch.bykey("cat packed.rc --select 2,1").ok(), "y\t\"x\n");

    for flag in ["--crlf", "--output-delimiter ,", "--output-format csv"] {
        exec(&scratch, flag, "cat").fails(2, &[flag.split(' ').next().unwrap(), "reducer"]);
    }
}

#[test]
fn output_that_comes_long_after_the_shell_has_exited_is_kept() {
    let scratch = Scratch::new();
    scratch.write("in", "b\na\n");
    assert_eq!(exec(&scratch, "", r#"rows=$(cat); (sleep 3; echo "$rows") &"#).ok(), "a\nb\n");
}

#[test]
fn a_child_that_keeps_the_input_open_does_not_hold_up_the_job() {
    let (scratch, keep) = (with_rows(), "exec 3<&0; sleep 600 <&3");
    assert_eq!(exec(&scratch, "", &format!("{keep} >/dev/null & echo done")).ok(), "done\n");
    exec(&scratch, "", &format!("{keep} & exit 3")).fails(1, &["failed", "3"]);
    // One that can still print gets every row, however late it starts to read.
    assert_eq!(exec(&scratch, "", "exec 3<&0; (sleep 0.5; wc -l) <&3 &").ok().trim(), "20000");
}

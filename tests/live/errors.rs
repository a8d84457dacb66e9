//! What a live job refuses.

use std::fs;

use crate::epochs::{publish, result, wait_for, written};
use crate::support::Scratch;

const JOB: &str = "group in -k 1 --agg count --follow -o out";

/// A job that has run 01, 03 and 04, with 05 ready.
fn begun(flags: &str) -> Scratch {
    let scratch = Scratch::new();
    ["01", "03", "04", "05"]
        .iter()
        .for_each(|epoch| publish(&scratch, &format!("in/{epoch}"), "a\t1\n"));
    scratch.bykey(&format!("{JOB} {flags} --until 04")).ok();
    scratch
}

#[test]
fn a_different_job() {
    let scratch = begun("");
    publish(&scratch, "other/01", "a\t1\n");
    for (line, word) in [
        (format!("{JOB} --window 2"), "--window 2"),
        (format!("{JOB} --parts 2"), "--parts 2"),
        (format!("{JOB} --header"), "--header"),
        (JOB.replace("-k 1", "-k 2"), "--key 2"),
        (JOB.replace("count", "max:2"), "--agg max:2"),
        (JOB.replace(" in ", " other "), "other"),
        ("join in in -k 1 --follow -o out".into(), "join"),
    ] {
        scratch.bykey(&line).fails(1, &["different job", word]);
    }
    scratch.bykey(&format!("{} --until 05 -w 3 -m 200M", JOB.replace(" in ", " ./in/ "))).ok();
    assert_eq!(result(&scratch, "out/05"), "-1\ta\t3\n+1\ta\t4\n");
}

#[test]
fn an_epoch_that_is_gone_unless_it_has_left_the_window() {
    let scratch = begun("--window 2");
    fs::remove_dir_all(scratch.path("in/01")).unwrap();
    scratch.bykey(&format!("{JOB} --window 2 --until 05")).ok();
    fs::remove_dir_all(scratch.path("in/04")).unwrap();
    scratch.bykey(&format!("{JOB} --window 2")).fails(1, &["in/04", "gone"]);
}

#[test]
fn an_epoch_that_has_changed_but_not_one_that_was_copied() {
    let scratch = begun("");
    for (name, rows) in [("part-0", "b\t1\n"), ("part-0", "a\t12\n"), ("part-1", "")] {
        publish(&scratch, "in/03", "a\t1\n");
        let file = fs::File::open(scratch.write(&format!("in/03/{name}"), rows)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        scratch.bykey(JOB).fails(1, &["in/03", "changed"]);
    }
    fs::remove_file(scratch.path("in/03/part-1")).unwrap();
    scratch.bykey(&format!("{JOB} --until 05")).ok();
}

#[test]
fn a_late_epoch_while_running_or_stopped() {
    let scratch = begun("");
    let job = scratch.bykey(JOB).start();
    wait_for(&scratch, "out/05");
    publish(&scratch, "in/02", "a\t1\n");
    job.wait().fails(1, &["in/02", "late"]);
    scratch.bykey(JOB).fails(1, &["in/02", "late"]);
    assert_eq!(written(&scratch, "out"), ["01", "03", "04", "05"]);
}

#[test]
fn a_second_job_on_one_directory() {
    let scratch = begun("");
    let first = scratch.bykey(&format!("{JOB} --until 06 -q")).start();
    wait_for(&scratch, "out/05");
    scratch.bykey(JOB).fails(1, &["another job", "out"]);
    publish(&scratch, "in/06", "b\t1\n");
    first.wait().ok();
    assert_eq!(result(&scratch, "out/06"), "+1\tb\t1\n");
}

#[test]
fn a_bad_row_commits_nothing_and_can_be_mended_or_set_aside() {
    let scratch = Scratch::new();
    let job = "group in -k 1:num --agg count --follow -o out";
    for (epoch, rows) in [("1", "1\n"), ("2", "1\nx\n"), ("3", "y\n2\n"), ("4", "z\n")] {
        publish(&scratch, &format!("in/{epoch}"), rows);
    }
    scratch.bykey(job).fails(1, &["in/2/part-0, line 2"]);
    assert_eq!(scratch.list("out"), ["1", "_journal"]);
    publish(&scratch, "in/2", "1\n1\n");
    for until in [3, 4] {
        let outcome = scratch.bykey(&format!("{job} --bad-rows bad --until {until}")).run();
        assert!(
            outcome.status.success() && outcome.stderr.starts_with("1 bad row(s) are in bad\n"),
            "{outcome}"
        );
    }
    assert_eq!(result(&scratch, "out/2"), "-1\t1\t1\n+1\t1\t3\n");
    assert_eq!(scratch.text("bad"), "y\nz\n");
}

#[test]
fn wrong_usage_and_wrong_places() {
    let scratch = begun("");
    for (line, status, word) in [
        ("group in -k 1 --agg count --follow", 2, "-o"),
        ("group in -k 1 --exec cat --follow -o new", 2, "--exec"),
        ("group in in -k 1 --first 1 --follow -o new", 2, "one input"),
        ("group in -k 1 --first 1 --follow --window 1,2 -o new", 2, "--window"),
        ("group in -k 1 --first 1 --follow --window 0 -o new", 2, "--window"),
        ("group in -k 1 --first 1 --until 3", 2, "--follow"),
        ("group in -k 1 --first 1 --follow --overwrite -o out", 2, "--overwrite"),
        ("group in -k 1 --first 1 --follow -o in", 2, "is an input"),
        ("join in in -k 1 --keep-order --follow -o new", 2, "--keep-order"),
        ("group absent -k 1 --first 1 --follow -o new", 1, "absent"),
        ("group in/01 -k 1 --first 1 --follow -o new", 1, "no epoch"),
        ("group in -k 1 --first 1 --follow -o in/01", 2, "inside"),
        ("group in -k 1 --first 1 --follow -o out/../in/new/deep", 2, "inside"),
        ("group in -k 1 --first 1 --follow -o out/01", 1, "new or empty"),
    ] {
        scratch.bykey(line).fails(status, &[word]);
    }
    assert_eq!(scratch.list(""), ["in", "out"]);
    scratch.write("out/_journal", "{\"version\":99}\n");
    scratch.bykey(JOB).fails(1, &["version 99"]);
    scratch.write("out/_journal", "nonsense\n");
    scratch.bykey(JOB).fails(1, &["damaged"]);
}

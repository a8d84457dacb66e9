//! Several processes give what one gives.

use std::io::Write;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use crate::site::{LOCAL, REMOTE, SECRET, Site, outcome};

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
            launcher.stdin.take().unwrap().write_all(&site.read("left.tsv")).unwrap();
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
    launcher.stdin.take().unwrap().write_all(&site.read("hosts")).unwrap();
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
    let reducer = format!("{} sort -k 2:num --processes 2", crate::support::BYKEY);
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

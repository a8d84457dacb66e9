//! An output in a store is all or nothing, and one run at a time writes it.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::gate::{Gate, eventually};
use crate::namenode::{self, Verdict};
use crate::proxy::{Action, Proxy, Request, error};
use crate::rows;
use crate::stores::Store;
use crate::support::Started;

const OLD: [&[u8]; 3] = [b"old 0\n", b"old 1\n", b"old 2\n"];

fn write_old_result(store: &Store) {
    store.write_all(&[0, 1, 2].map(|part| (format!("out/part-r-0000{part}"), OLD[part])));
    store.write("out/_SUCCESS", "");
}

/// Writes the local input `in`, and returns its parts under `sort in --parts 2`.
fn new_result(store: &Store) -> Vec<Vec<u8>> {
    store.scratch.write("in", rows(2, 500));
    store.scratch.bykey("sort in -o new --parts 2").ok();
    store.scratch.parts("new")
}

/// Starts `bykey cat FIFO` with `flags`, and returns once it has staged some rows. It runs until the
/// returned end of the FIFO is closed.
fn start_endless(store: &Store, flags: &str) -> (Started, std::fs::File) {
    store.scratch.shell("rm -f fifo; mkfifo fifo").ok();
    let job = store.bykey(&format!("cat fifo {flags}")).start();
    let (fifo, text) =
        (std::fs::File::create(store.scratch.path("fifo")).unwrap(), rows(3, 10_000));
    eventually("rows were staged", || {
        (&fifo).write_all(text.as_bytes()).unwrap();
        let is_part = |name: &String| name.ends_with("/new") || name.ends_with("/new/part-r-00000");
        store.pending_uploads().iter().any(|name| !name.ends_with("_SUCCESS"))
            || store.files("").iter().any(is_part)
    });
    (job, fifo)
}

#[test]
fn only_an_earlier_result_is_replaced_and_only_with_overwrite() {
    for store in Store::each() {
        let new = new_result(&store);
        write_old_result(&store);
        let others = ["other/notes.txt", "partial/part-r-00000", "file"];
        store.write_all(&others.map(|name| (name, "mine\n")));
        let before = store.files("");
        let refusals = [
            ("@out --parts 2", "pass --overwrite"),
            ("@out", "pass --overwrite"),
            ("@other --parts 2 --overwrite", "\"notes.txt\""),
            ("@partial --parts 2 --overwrite", "without _SUCCESS"),
            ("@file --parts 2 --overwrite", "it is a file"),
        ];
        for (flags, words) in refusals {
            store.bykey(&format!("sort in -o {flags}")).fails(1, &[&store.url(""), words]);
        }
        store.bykey("sort in -o @a/ --bad-rows @a/bad").fails(2, &["another output of this job"]);
        assert_eq!(store.files(""), before);
        let in_place = store.bykey("sort @out -o @out --parts 2 --overwrite").run();
        _ = if store.is_s3() { in_place.fails(2, &["another directory"]) } else { in_place.ok() };
        store.bykey("sort in -o @out --parts 2 --overwrite").ok();
        assert_eq!(store.parts("out"), new);
        store.assert_tidy();
    }
}

#[test]
fn a_failure_leaves_the_old_result_and_nothing_else() {
    for store in Store::each() {
        write_old_result(&store);
        store.write("file", "old\n");
        store
            .scratch
            .write("in.csv", format!("a,b\n{}\"open", format!("1,{:0999}\n", 2).repeat(7000)));
        let before = store.files("");
        for flags in
            ["@out --parts 2 --overwrite --processes 2", "@file", "@new/deep/out --parts 1"]
        {
            store.bykey(&format!("cat in.csv --header -w 1 -o {flags}")).fails(1, &["in.csv"]);
        }
        assert_eq!(
            (store.parts("out"), store.text("file")),
            (OLD.map(Vec::from).into(), "old\n".into())
        );
        assert_eq!(store.files(""), before);
        store.assert_tidy();
    }
}

#[test]
fn a_signal_leaves_the_old_result_and_nothing_else() {
    for store in Store::each() {
        write_old_result(&store);
        let before = store.files("");
        let cases = [
            (Signal::TERM, "-o @out --overwrite"),
            (Signal::INT, "-o @file"),
            (Signal::INT, "-o @out --overwrite --processes 2"),
        ];
        for (signal, flags) in cases {
            let (job, _fifo) = start_endless(&store, flags);
            job.signal(signal);
            let outcome = job.wait();
            assert_eq!(outcome.status.signal(), Some(signal.as_raw()), "{outcome}");
            assert_eq!(store.files(""), before, "{outcome}");
            store.assert_tidy();
        }
        assert_eq!(store.parts("out"), OLD);
    }
}

fn on_each_store(test: impl Fn(Store) + Sync) {
    std::thread::scope(|scope| Store::each().for_each(|store| _ = scope.spawn(|| test(store))));
}

#[test]
fn the_next_run_clears_what_a_killed_one_left() {
    on_each_store(|store| {
        let new = new_result(&store);
        let (job, _fifo) = start_endless(&store, "-o @out --parts 1");
        job.signal(Signal::KILL);
        job.wait();
        assert!(store.files("").iter().all(|name| name.contains(".bykey")));
        store.bykey("sort in -o @out --parts 2").ok();
        assert_eq!(store.parts("out"), new);
        store.assert_tidy();
    });
}

#[test]
fn of_two_jobs_only_one_commits() {
    on_each_store(|store| {
        new_result(&store);
        let (first, fifo) = start_endless(&store, "-o @out --parts 1");
        let second = store.bykey("sort in -o @out --parts 2").run();
        drop(fifo);
        // On a machine that stalls for seconds, the second job takes the output over.
        let (winner, loser, parts) = if second.status.success() {
            (second, first.wait(), 2)
        } else {
            (first.wait(), second, 1)
        };
        winner.ok();
        loser.fails(1, &[&store.url("out"), "another run"]);
        assert_eq!(store.parts("out").len(), parts);

        let start = |parts| store.bykey(&format!("sort in -o @race --parts {parts}")).start();
        let outcomes = [1, 2, 3, 4].map(start).map(Started::wait);
        let winners: Vec<_> =
            (1..=4).filter(|parts| outcomes[parts - 1].status.success()).collect();
        assert_eq!(winners, [store.parts("race").len()]);
        store.assert_tidy();
    });
}

type PicksRequest = fn(&Request) -> bool;

/// The steps of a commit under `--overwrite`, as requests to S3 and as calls to a NameNode.
type Step = (PicksRequest, fn(&str, &str) -> bool);
const STEPS: [Step; 4] = [
    (
        |it| it.is("PUT", "part-r-00001"),
        |method, call| method == "create" && call.contains("00001"),
    ),
    (|it| it.is("DELETE", "_SUCCESS"), |method, call| method == "rename2" && call.contains("/old")),
    (
        |it| it.completes("part-r-00001"),
        |method, call| method == "rename2" && call.contains("/new"),
    ),
    (|it| it.is("DELETE", "/.bykey"), |method, call| method == "delete" && !call.contains("/new")),
];

#[test]
fn a_stopped_job_that_wakes_cannot_touch_a_later_result() {
    let stop_at = |(on_s3, on_hdfs): Step, store: Store| {
        let (new, gate) = (new_result(&store), Gate::default());
        write_old_result(&store);
        store.scratch.write("other", rows(4, 100));
        let job =
            gate.bykey(&store, "sort other -o @out --parts 2 --overwrite", on_s3, on_hdfs).start();
        gate.await_arrival();
        job.signal(Signal::STOP);
        store.bykey("sort in -o @out --parts 2 --overwrite").ok();
        gate.open();
        job.signal(Signal::CONT);
        let outcome = job.wait();
        assert!(outcome.status.success() || outcome.stderr.contains("another run"), "{outcome}");
        assert_eq!(store.parts("out"), new, "{outcome}");
        store.assert_tidy();
    };
    std::thread::scope(|scope| {
        for step in STEPS {
            Store::each().for_each(|store| _ = scope.spawn(move || stop_at(step, store)));
        }
    });
}

#[test]
fn a_launcher_settles_the_commit_of_a_process_that_is_killed() {
    for (on_s3, on_hdfs) in STEPS {
        on_each_store(|store| {
            let (new, gate) = (new_result(&store), Gate::default());
            write_old_result(&store);
            let line = "sort in -o @out --parts 2 --overwrite --processes 2 -w 1 -q";
            let job = gate.bykey(&store, line, on_s3, on_hdfs).start();
            gate.await_arrival();
            let children =
                std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", job.id()));
            let first = Pid::from_raw(children.unwrap().trim().parse().unwrap()).unwrap();
            kill_process(first, Signal::KILL).unwrap();
            job.wait().ok();
            gate.open();
            assert_eq!(store.parts("out"), new);
            store.assert_tidy();
        });
    }
}

#[test]
fn parts_of_an_interrupted_commit_on_s3_are_no_input_and_the_next_run_replaces_them() {
    let Some(store) = Store::s3() else { return };
    let (new, gate) = (new_result(&store), Gate::default());
    write_old_result(&store);
    let line = "sort in -o @out --parts 2 --overwrite";
    let job = gate.bykey(&store, line, STEPS[2].0, STEPS[2].1).start();
    gate.await_arrival();
    kill_process_group(Pid::from_raw(job.id() as i32).unwrap(), Signal::KILL).unwrap();
    job.wait();
    assert!(!store.files("out").contains(&"_SUCCESS".into()));
    for input in ["out", "ou?", "out/part-*", "*/part-r-*", "out/part-r-00002"] {
        store.bykey(&format!("cat @{input}")).fails(1, &[&store.url(input), "only some parts"]);
    }
    store.bykey(line).ok();
    assert_eq!(store.parts("out"), new);
    store.assert_tidy();
}

#[test]
fn no_part_is_visible_until_every_process_has_finished() {
    let Some(store) = Store::s3() else { return };
    let gate = Gate::default();
    new_result(&store);
    let line = "sort in -o @out --parts 2 --processes 2 -w 1";
    let job = gate.bykey(&store, line, STEPS[0].0, STEPS[0].1).start();
    gate.await_arrival();
    eventually("both parts were pending", || store.pending_uploads().len() == 3);
    assert_eq!(store.files("out"), [".bykey"]);
    gate.open();
    job.wait().ok();
    assert_eq!(store.parts("out").len(), 2);
}

#[test]
fn a_refused_block_or_completion_leaves_the_old_result_on_s3() {
    let Some(store) = Store::s3() else { return };
    new_result(&store);
    write_old_result(&store);
    store.write("file", "old\n");
    let before = store.files("");
    let cases: [(&str, PicksRequest, u16); 5] = [
        ("@out --parts 2 --overwrite", |it| it.is("PUT", "part-r-00001"), 503),
        ("@out --parts 2 --overwrite", |it| it.completes("part-r-"), 200),
        ("@fresh --parts 2", |it| it.completes("part-r-00001"), 200),
        ("@fresh --parts 2", |it| it.completes("_SUCCESS"), 503),
        ("@file", |it| it.completes("file"), 200),
    ];
    for (flags, is_refused, status) in cases {
        let rule = move |it: &Request| {
            if is_refused(it) { error(status, "SlowDown") } else { Action::Pass }
        };
        let job = Proxy::new(&store, rule).bykey(&store, &format!("sort in -o {flags}"));
        let words = [&store.url(""), "SlowDown", "tried 3 time(s)"];
        assert_eq!(job.env("AWS_MAX_ATTEMPTS", "3").fails(1, &words).lines().count(), 1);
        assert_eq!(store.files(""), before, "{flags}");
        store.assert_tidy();
    }
    assert_eq!(
        (store.parts("out"), store.text("file")),
        (OLD.map(Vec::from).into(), "old\n".into())
    );
}

#[test]
fn a_refused_rename_leaves_the_old_result_on_hdfs() {
    let Some(store) = Store::hdfs() else { return };
    new_result(&store);
    write_old_result(&store);
    let refusing = namenode::start(&store, |method, call| match STEPS[2].1(method, call) {
        true => Verdict::Throw("org.apache.hadoop.hdfs.protocol.NSQuotaExceededException"),
        false => Verdict::Pass,
    });
    let job = namenode::bykey(&store, &refusing, "sort in -o @out --parts 2 --overwrite");
    let message = job.fails(1, &[&store.path("out"), "NSQuotaExceededException"]);
    assert_eq!(message.lines().count(), 1, "{message}");
    assert_eq!(store.parts("out"), OLD);
    store.assert_tidy();
}

#[test]
fn a_call_whose_answer_is_lost_is_not_made_twice_on_hdfs() {
    let Some(store) = Store::hdfs() else { return };
    let new = new_result(&store);
    for lost in ["rename2", "create", "mkdirs", "delete", "complete"] {
        write_old_result(&store);
        let calls = Arc::new(AtomicUsize::new(0));
        let forgetful = namenode::start(&store, move |method, call| {
            // A lost answer takes the whole connection, and so another part's calls, with it.
            let is_alone = !["create", "complete"].contains(&method) || call.contains("_SUCCESS");
            let is_lost =
                method == lost && is_alone && calls.fetch_add(1, SeqCst).is_multiple_of(2);
            if is_lost { Verdict::LoseAnswer } else { Verdict::Pass }
        });
        namenode::bykey(&store, &forgetful, "sort in -o @out --parts 2 --overwrite").ok();
        assert_eq!(store.parts("out"), new, "{lost}");
    }
}

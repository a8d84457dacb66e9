//! Jobs that wait for their epochs, and run for long.

use std::time::Duration;

use crate::epochs::{publish, result, wait_for, wait_until, written};
use crate::support::Scratch;

#[test]
fn an_epoch_runs_when_every_input_has_it_or_a_later_one() {
    let scratch = Scratch::new();
    publish(&scratch, "left/1", "a\tx\n");
    scratch.write("right/1/part-0", "a\tnever ready\n");
    let job = scratch.bykey("join left right -k 1 --follow --window 1 -o out --until 3").start();
    std::thread::sleep(Duration::from_millis(300));
    assert!(!scratch.path("out/1").exists());
    publish(&scratch, "right/2", "a\ty\n");
    wait_for(&scratch, "out/1");
    assert_eq!(written(&scratch, "out"), ["1"]);
    publish(&scratch, "left/4", "a\tz\n");
    publish(&scratch, "right/4", "a\tz\n");
    let outcome = job.wait();
    assert!(outcome.status.success(), "{outcome}");
    assert_eq!(outcome.stderr.matches("note: waiting for").count(), 1, "{outcome}");
    assert_eq!(written(&scratch, "out"), ["1", "2"]);
    // The left input has had no other epoch, so its snapshot stands.
    assert_eq!(result(&scratch, "out/2"), "+1\ta\tx\ty\n");
}

#[test]
fn later_epochs_keep_the_first_columns_also_after_a_restart() {
    let scratch = Scratch::new();
    let epochs =
        ["id,name\n1,\"a,\nb\"\n", "name,id\nc,1\n", "", "name,id\r\nd,2\r\n", "id,other\n"];
    for (epoch, rows) in (1..).zip(epochs) {
        scratch.write(&format!("in/{epoch}/rows.csv"), rows);
        scratch.write(&format!("in/{epoch}/_SUCCESS"), "");
    }
    let job = "group in -k id --first 1 --follow --window 1 -o out";
    scratch.bykey(&format!("{job} --until 3")).ok();
    scratch.bykey(job).fails(1, &["in/5/rows.csv", "header"]);
    let changes = [2, 3, 4].map(|epoch| result(&scratch, &format!("out/{epoch}")));
    let expected = ["-1,1,\"a,\nb\"\n+1,1,c\n", "-1,1,c\n", "+1,2,d\n"];
    assert_eq!(changes, expected.map(|rows| format!("diff,id,name\n{rows}")));
}

#[test]
fn a_frequent_key_costs_its_change_and_not_its_product() {
    let scratch = Scratch::new();
    let rows = |count| (0..count).map(|row| format!("hot\t{row}\n")).collect::<String>();
    for (epoch, count) in [(1, 300), (2, 1)] {
        ["left", "right"]
            .iter()
            .for_each(|side| publish(&scratch, &format!("{side}/{epoch}"), rows(count)));
    }
    let job = "join left right -k 1 --follow -o out --stats stats.json --until";
    scratch.bykey(&format!("{job} 1")).ok();
    scratch.bykey(&format!("{job} 2")).ok();
    let stats: serde_json::Value = serde_json::from_str(&scratch.text("stats.json")).unwrap();
    let workers = stats["workers"].as_array().unwrap();
    let arranged: u64 =
        workers.iter().map(|worker| worker["rows_arranged"].as_u64().unwrap()).sum();
    assert_eq!(arranged, 602 + 601);
}

#[test]
fn explain_shows_the_live_plan_and_writes_nothing() {
    let scratch = Scratch::new();
    publish(&scratch, "in/1", "a\n");
    let graph = scratch.bykey("group in -k 1 --agg count --follow -o out --explain").ok();
    assert!(graph.contains("each epoch") && graph.contains("Aggregate by c1"), "{graph}");
    assert_eq!(scratch.list(""), ["in"]);
}

#[cfg(target_os = "linux")]
#[test]
fn memory_stays_flat_over_a_thousand_epochs_and_waiting_is_free() {
    let scratch = Scratch::new();
    let publish_all = |epochs: std::ops::Range<u32>| {
        for epoch in epochs.clone() {
            let rows: String = (0..40).map(|row| format!("{epoch}-{row}\t{:500}\n", "x")).collect();
            publish(&scratch, &format!("in/{epoch:04}"), rows);
        }
        wait_for(&scratch, &format!("out/{:04}", epochs.end - 1));
    };
    std::fs::create_dir(scratch.path("in")).unwrap();
    let job = scratch.bykey("group in -k 1 --first 1 --follow --window 3 -o out -w 2").start();
    let field = |file: &str, nth: usize| -> u64 {
        let text = std::fs::read_to_string(format!("/proc/{}/{file}", job.id())).unwrap();
        text.split(' ').nth(nth).unwrap().parse().unwrap()
    };
    let resident = || field("statm", 1) * rustix::param::page_size() as u64;
    publish_all(0..200);
    let early = resident();
    publish_all(200..1000);
    // The rows that have passed through are 16 MB.
    assert!(resident() < early + (4 << 20), "from {early} to {}", resident());

    let ticks = || field("stat", 13) + field("stat", 14);
    let before = ticks();
    std::thread::sleep(Duration::from_secs(1));
    assert!(ticks() - before <= 10, "{} ticks", ticks() - before);
}

#[test]
fn a_job_says_what_it_waits_for() {
    let none_ready = "right/1/_SUCCESS; no epoch in right has a _SUCCESS, and an epoch runs only \
                      once it has one";
    for (unready, until, awaited) in [
        ("right/_none", "--until 2", "right/2/_SUCCESS"),
        ("right/1/part-0", "--until 2", none_ready),
        ("right/1/part-0", "", none_ready),
    ] {
        let scratch = Scratch::new();
        publish(&scratch, "left/2", "a\n");
        scratch.write(unready, "");
        let log = scratch.write("log", "");
        let script = format!("exec $BYKEY join left right -k 1 --follow {until} -o out 2>log");
        let _job = scratch.shell(&script).start();
        wait_until("a note", || log.metadata().unwrap().len() > 0);
        publish(&scratch, "right/2", "");
        wait_for(&scratch, "out/2");
        assert_eq!(scratch.text("log"), format!("note: waiting for {awaited}\n"));
    }
}

#[test]
fn a_directory_keeps_its_first_format_also_after_restarts() {
    for stops in [&[3][..], &[1, 2, 3]] {
        let scratch = Scratch::new();
        for (epoch, name, rows) in [
            ("right/1", "p.csv", "k,w\na,9\n"),
            ("left/2", "p.tsv", "k\tv\nb\t1\n"),
            ("left/3", "p.tsv", "k\tv\nc\t2\n"),
            ("right/3", "p.csv", "k,w\n"),
        ] {
            scratch.write(&format!("{epoch}/{name}"), rows);
            scratch.write(&format!("{epoch}/_SUCCESS"), "");
        }
        for until in stops {
            let job = format!("join left right -k k --how full --follow -o out --until {until}");
            scratch.bykey(&job).ok();
        }
        assert_eq!(
            [1, 2, 3].map(|epoch| result(&scratch, &format!("out/{epoch}"))),
            [
                "diff,k,w\n+1,a,9\n",
                "diff,k,v,w\n-1,a,9\n+1,a,,9\n+1,b,1,\n",
                "diff,k,v,w\n+1,c,2,\n"
            ]
        );
    }
}

#[test]
fn the_directory_s_name_chooses_the_format_and_no_epoch_s_does() {
    let scratch = Scratch::new();
    for epoch in ["2.csv", "3.gz"] {
        scratch.write(&format!("in/{epoch}/rows.tsv"), "a\t1\n");
        scratch.write(&format!("in/{epoch}/_SUCCESS"), "");
    }
    let job = "group in -k 1 --first 9 --follow --until 3.gz -o";
    for (dir, change) in [("out", "+1\ta\t1\n"), ("out.csv", "+1,a,1\n")] {
        scratch.bykey(&format!("{job} {dir}")).ok();
        for epoch in ["2.csv", "3.gz"] {
            assert_eq!(scratch.text(&format!("{dir}/{epoch}/part-r-00000")), change);
        }
    }
    std::fs::rename(scratch.path("out"), scratch.path("moved.csv")).unwrap();
    scratch.bykey(&format!("{job} moved.csv")).fails(1, &["different job", "extension"]);
}

#[test]
fn selected_columns_are_null_while_an_input_has_shown_none() {
    let scratch = Scratch::new();
    for (epoch, rows) in
        [("l/1", ""), ("l/2", "k\tv\na\t1\n"), ("r/1", "k\tw\na\t9\n"), ("r/2", "")]
    {
        publish(&scratch, epoch, rows);
    }
    for (nth, (flags, first, second)) in [
        ("l r --select k,v,w", "k\tv\tw\n", "k\tv\tw\n+1\ta\t1\t9\n"),
        ("l r --how anti --select 2", "\n", "v\n"),
        ("l r --how full --select v,w", "v\tw\n+1\t\t9\n", "v\tw\n-1\t\t9\n+1\t1\t9\n"),
        ("r l --how left --select v,w", "v\tw\n+1\t\t9\n", "v\tw\n-1\t\t9\n+1\t1\t9\n"),
    ]
    .into_iter()
    .enumerate()
    {
        scratch.bykey(&format!("join {flags} -k k --follow --until 2 -o out{nth}")).ok();
        let changes = [1, 2].map(|epoch| result(&scratch, &format!("out{nth}/{epoch}")));
        assert_eq!(changes, [first, second].map(|rows| format!("diff\t{rows}")), "{flags}");
    }
}

#[test]
fn a_batch_join_with_an_empty_input_selects_likewise() {
    let scratch = Scratch::new();
    scratch.write("none", "");
    scratch.write("some", "k\tj\tw\na\tb\t9\n");
    for (flags, rows) in [
        ("none some -k k --how full --select w,v,k", "w\tv\tk\n9\t\ta\n"),
        ("some none -k k --how left --select w,v,k", "w\tv\tk\n9\t\ta\n"),
        ("none some -k id --right-key k --how right --select w,id", "w\tid\n9\ta\n"),
        ("none some -k k,j --how right", "k\tj\tw\na\tb\t9\n"),
        ("none some -k 1 --how right --select 1,9", "a\t\nk\t\n"),
    ] {
        assert_eq!(scratch.bykey(&format!("join {flags}")).ok(), rows, "{flags}");
    }
    scratch.bykey("join some none -k k --how anti --select v").fails(2, &["no column"]);
}

#[test]
fn an_input_epoch_s_name_is_not_its_files_format() {
    let scratch = Scratch::new();
    ["1", "2.csv"].iter().for_each(|epoch| publish(&scratch, &format!("in/{epoch}"), "\"a\t1\n"));
    scratch.bykey("group in -k 1 --agg count --follow -o out --until 2.csv").ok();
    assert_eq!(result(&scratch, "out/2.csv"), "-1\t\"a\t1\n+1\t\"a\t2\n");
}

//! Jobs that wait for their epochs, and run for long.

use std::time::Duration;

use crate::epochs::{publish, result, wait_for, written};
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
    job.wait().ok();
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
fn explain_shows_the_standing_dataflow_and_writes_nothing() {
    let scratch = Scratch::new();
    publish(&scratch, "in/1", "a\n");
    let graph = scratch.bykey("group in -k 1 --agg count --follow -o out --explain").ok();
    assert!(graph.contains("Arrange across epochs") && graph.contains("Sink"), "{graph}");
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
fn the_manual_s_week_gives_what_it_shows() {
    let manual = include_str!("../../docs/live.md");
    let block = |fence| manual.split(fence).nth(1).unwrap().split("```").next().unwrap();
    let script = format!("bykey() {{ \"$BYKEY\" \"$@\"; }}\n{}", block("```sh\n"));
    assert_eq!(Scratch::new().shell(&script).ok(), block("```text\n"));
}

//! `bykey` as a user runs it: flags, messages and exit statuses.

use crate::support::Scratch;

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in", "b\t2\na\t10\nc\t1\n");
    scratch.write("bad", "b\t2\na\tten\nc\t1\nd\n");
    scratch
}

#[test]
fn reads_standard_input_globs_and_directories_in_order() {
    let scratch = Scratch::new();
    for name in ["d/2.tsv", "d/1.tsv", "d/3/x.tsv", "d/_skipped", "d/.hidden"] {
        scratch.write(name, format!("k\t{name}\n"));
    }
    let sorted = scratch.bykey("sort -k 1 d/2.tsv - d 'd/1*'").stdin("k\tpipe").ok();
    assert_eq!(sorted, "k\td/2.tsv\nk\tpipe\nk\td/1.tsv\nk\td/2.tsv\nk\td/3/x.tsv\nk\td/1.tsv\n");
    assert_eq!(scratch.bykey("sort").ok(), "");
    assert_eq!(scratch.bykey("sort -d ';' -k 2:num").stdin("a;10\nb;9\n").ok(), "b;9\na;10\n");
}

#[test]
fn a_bad_cell_is_one_message_with_its_place() {
    let scratch = scratch();
    scratch.write("out", "old");
    scratch.bykey("sort bad -k 2:num -o out -w 4").fails(1, &["bad, line 2, column 2", "ten"]);
    scratch.bykey("join in bad -k 2:num -o parts --parts 2").fails(1, &["bad, line 2", "ten"]);
    scratch.bykey("sort bad -k 2 -o out").fails(1, &["bad, line 4"]);
    assert_eq!(scratch.text("out"), "old");
    assert_eq!(scratch.list("."), ["bad", "in", "out"]);
}

#[test]
fn bad_rows_are_kept_and_counted() {
    let scratch = scratch();
    let outcome = scratch.bykey("sort bad -k 2:num --bad-rows rejects").run();
    assert!(outcome.status.success() && outcome.stderr.contains("2 bad row"), "{outcome}");
    assert_eq!(outcome.stdout, b"c\t1\nb\t2\n");
    assert_eq!(scratch.text("rejects"), "a\tten\nd\n");
}

#[test]
fn a_join_refuses_a_row_that_would_shift_columns() {
    let scratch = scratch();
    scratch.write("wide", "a\t1\nb\t2\t3\n");
    scratch.bykey("join wide in -k 1").fails(1, &["wide, line 2"]);
    scratch.bykey("join in wide -k 1").fails(1, &["wide, line 2"]);
    scratch.bykey("sort wide -k a").fails(1, &["wide, line 2"]);
}

#[test]
fn wrong_usage_is_status_two_and_names_the_way_out() {
    let scratch = scratch();
    for (line, word) in [
        ("sort in -k 0", "from 1"),
        ("sort in -w 0", "--workers"),
        ("sort in -m lots", "256M"),
        ("sort in -m 1M", "--memory"),
        ("sort in -m 64M -w 16", "--workers"),
        ("sort in --parts 2", "-o"),
        ("sort in --parts 0 -o out", "--parts"),
        ("sort in --cuts b --parts 3 -o out", "--cuts"),
        ("sort in --temp-dir absent", "absent"),
        ("join in in", "--key"),
        ("join - - -k 1", "standard input"),
        ("join in in -k 1 --right-key 1,2", "--right-key"),
        ("join in in -k 1 --how full --keep-order", "--keep-order"),
    ] {
        scratch.bykey(line).fails(2, &[word]);
    }
    assert_eq!(scratch.list("."), ["bad", "in"]);
}

#[test]
fn two_results_cannot_share_a_path() {
    let scratch = scratch();
    for flags in ["-o out --bad-rows out", "-o out --stats ./out", "--stats out --bad-rows out"] {
        scratch.bykey(&format!("sort bad -k 2:num {flags}")).fails(2, &["out"]);
    }
    assert_eq!(scratch.list("."), ["bad", "in"]);
}

#[test]
fn stats_add_up() {
    let scratch = Scratch::new();
    scratch.write(
        "in",
        (0..400_000).map(|row| format!("{:07}\n", row * 7 % 400_000)).collect::<String>(),
    );
    scratch.bykey("sort in -o out -w 3 --stats stats").ok();
    let stats: serde_json::Value = serde_json::from_str(&scratch.text("stats")).unwrap();
    let workers = stats["workers"].as_array().unwrap();
    let sum = |name: &str| workers.iter().map(|worker| worker[name].as_u64().unwrap()).sum::<u64>();
    assert_eq!(workers.len(), 3);
    assert_eq!(["rows_read", "rows_arranged", "rows_written"].map(sum), [400_000; 3]);
    assert_eq!(
        ["bytes_read", "bytes_written", "bytes_spilled"].map(sum),
        [3_200_000, 3_200_000, 0]
    );
    assert!((1..400_000).contains(&sum("rows_exchanged")));
    assert!(stats["peak_memory"][0].as_u64().unwrap() > 3_200_000);
}

#[test]
fn explain_shows_the_plan_and_writes_nothing() {
    let scratch = scratch();
    let text = scratch.bykey("join in bad -k 1 --parts 2 -o out --stats stats --explain").ok();
    for step in ["Write 2 parts in out", "Inner join on c1 = c1; merge", "Scan in", "Scan bad"] {
        assert!(text.contains(step), "{step}: {text}");
    }
    assert!(scratch.bykey("sort in --explain dot").ok().starts_with("digraph"));
    assert_eq!(scratch.list("."), ["bad", "in"]);
}

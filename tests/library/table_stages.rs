//! Later stages of a table job are as well balanced as the first, and all stages share one `--memory`.

use std::fmt::Write;

use bykey::key::Field;
use bykey::table::{How, Table, count, last, sum};
use bykey::{Budget, Job, KeyLayout, Partition, Running, WriteOptions};

use crate::in_own_process;
use crate::support::{Scratch, assert_same, budgets};

const KEYS: usize = 30_000;
const PARTS: usize = 8;

#[track_caller]
fn assert_balanced(shares: &[usize], what: &str) {
    let mean = shares.iter().sum::<usize>() / shares.len();
    assert!(shares.iter().all(|share| share.abs_diff(mean) < mean / 4), "{what}: {shares:?}");
}

/// Runs `stages`, which keep one row for each key, from rows whose value is their key, to range parts.
fn check_balance(stages: for<'job> fn(Table<'job>) -> Table<'job>) {
    let scratch = Scratch::new();
    let rows = (0..KEYS).map(|row| row * 7919 % KEYS).map(|key| format!("{key},{key}\n"));
    scratch.write("in.csv", format!("k,v\n{}", rows.collect::<String>()));
    let budget = Budget { chunk: 8000, range: 4000, ..budgets(3)[0] };
    let running =
        Running { budget: Some(budget), stats: Some(scratch.path("stats")), ..Running::default() };
    let options = WriteOptions { parts: Some(PARTS), ..WriteOptions::default() };
    Job::run(&running, |job| {
        stages(job.read(scratch.path("in.csv"))).write_with(
            scratch.path("out"),
            &options,
            Partition::Range,
        )
    })
    .unwrap();

    let parts = scratch.text_parts("out");
    let keys = parts
        .iter()
        .flat_map(|part| part.lines().skip(1))
        .map(|row| row.split(',').next().unwrap());
    assert!(keys.map(|key| key.parse::<usize>().unwrap()).eq(0..KEYS));
    assert_balanced(
        &Vec::from_iter(parts.iter().map(|part| part.lines().count())),
        "rows of each part",
    );
    let stats: serde_json::Value = serde_json::from_slice(&scratch.read("stats")).unwrap();
    for figure in ["rows_arranged", "rows_written"] {
        let shares = stats["workers"]
            .as_array()
            .unwrap()
            .iter()
            .map(|worker| worker[figure].as_u64().unwrap() as usize);
        assert_balanced(&Vec::from_iter(shares), figure);
    }
}

fn regrouped(table: Table<'_>) -> Table<'_> {
    table.map_reduce(["k:num", "v:num"], |rows| {
        rows.pairs_by(0).exchange(KeyLayout::group_by([Field::NUM])).arrange().values()
    })
}

#[test]
fn a_sort_after_a_group_by_a_correlated_key_is_balanced() {
    check_balance(|rows| rows.group_by(["k"]).aggregate([sum("v")]).sort(["sum_v"]));
}

#[test]
fn a_group_after_a_join_is_balanced() {
    check_balance(|rows| {
        rows.clone().join(rows, ["k"], How::Full).group_by(["v"]).aggregate([count()])
    });
}

#[test]
fn steps_before_or_after_a_sort_are_balanced() {
    check_balance(|rows| regrouped(rows).sort(["v"]));
    check_balance(|rows| regrouped(rows.sort(["v"])));
}

#[test]
fn three_stages_stay_within_one_memory_limit() {
    const ROWS: usize = 100_000;
    const LIMIT: u64 = 64 << 20;
    /// What the limit allows for the program itself. An unoptimised test takes more, so that is measured.
    const PROGRAM: u64 = 10 << 20;

    // Each stage carries the notes, which alone are larger than the limit.
    let (scratch, note) = (Scratch::new(), |id: usize| format!("n{id:0800}"));
    let make_inputs = |rows: usize| {
        let (mut orders, mut notes) = ("id,amount\n".to_owned(), "id,note\n".to_owned());
        for id in (0..rows).map(|row| row * 7919 % rows) {
            writeln!(orders, "{id},{}\n{id},1", rows - id).unwrap();
            writeln!(notes, "{id},{}", note(id)).unwrap();
        }
        scratch.write("orders.csv", orders);
        scratch.write("notes.csv", notes);
    };
    let job = |job: &Job| {
        let joined = job.read("orders.csv").join(job.read("notes.csv"), ["id"], How::Inner);
        let totals = joined.group_by(["id"]).aggregate([sum("amount"), last("note")]);
        totals.sort(["sum_amount"]).write("out.csv")
    };
    let [for_one_row, peak] = [1, ROWS].map(|rows| {
        make_inputs(rows);
        let stats = Some("stats".into());
        let running =
            Running { memory: Some(LIMIT), workers: Some(2), stats, ..Running::default() };
        in_own_process(&scratch, 0, |_| Job::run(&running, job));
        let stats: serde_json::Value = serde_json::from_slice(&scratch.read("stats")).unwrap();
        stats["peak_memory"][0].as_u64().unwrap()
    });
    assert!(
        peak - for_one_row <= LIMIT - PROGRAM,
        "{} MiB, from {}",
        peak >> 20,
        for_one_row >> 20
    );

    let rows = (0..ROWS).rev().map(|id| format!("{id},{},{}\n", ROWS - id + 1, note(id)));
    let expected = format!("id,sum_amount,last_note\n{}", rows.collect::<String>());
    assert_same(&scratch.read("out.csv"), expected.as_bytes(), "the output");
}

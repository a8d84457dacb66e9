//! `--where`, `--set` and `--limit`, percentiles, as-of joins, `diff --columns` and tables.

mod aggregates;
mod as_of;
mod diff;
mod joins;
mod live;
mod rows;
#[path = "../support/mod.rs"]
mod support;
mod table;

use fastrand::Rng;
use support::{Scratch, assert_prints, assert_same, budgets, run_in_process, with_files};

/// Asserts that a command writes `expected`, on any workers and under two of the budgets, which `seed` picks.
#[track_caller]
fn assert_writes(scratch: &Scratch, command: &str, expected: &str, seed: u64) {
    let workers = Rng::with_seed(seed).usize(1..=3);
    for budget in [seed, seed + 2].map(|nth| budgets(workers)[nth as usize % 5]) {
        let line = format!("{command} -q -w {workers} -o @out");
        let context = format!("seed {seed}: {line}\n{budget:?}");
        run_in_process(scratch, &line, budget).expect(&context);
        assert_same(&scratch.read("out"), expected.as_bytes(), &context);
    }
}

/// Lines of comma-separated cells.
fn csv(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    rows.into_iter().map(|cells| cells.join(",") + "\n").collect()
}

/// A number's text, or an empty cell.
fn cell(number: Option<i64>) -> String {
    number.map_or_else(String::new, |number| number.to_string())
}

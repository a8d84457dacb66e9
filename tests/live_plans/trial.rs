//! Runs a query over random epochs, with restarts, and compares each epoch with a batch job on its windows.

use fastrand::Rng;

use crate::epochs::{Counts, apply, count, publish, result};
use crate::support::{Scratch, budgets, run_in_process, seeds};

const SCHEMA: &str = "--schema k:int,s:string,v:decimal,t:int";
const EPOCHS: usize = 6;

/// Whether a query fixes the order of its rows, so that a snapshot has the bytes of a batch job's result.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Fixed,
    Free,
}

/// Rows with few keys, many ties, nulls, and equal numbers that are spelled in several ways.
fn rows(random: &mut Rng) -> String {
    let count = [0, random.usize(..60), random.usize(..14), random.usize(..8)][random.usize(..4)];
    let row = |_| {
        let mut pick = |cells: &[&'static str]| cells[random.usize(..cells.len())];
        let cells = [
            pick(&["0", "1", "1", "2", "3", "4", "5", "\\N"]),
            pick(&["a", "a", "b", "ab", "a text that is longer than a key's prefix", "\\N"]),
            pick(&[
                "1",
                "1.0",
                "2.50",
                "-3",
                "0.125",
                "7",
                "123456789012345678901234567890123456789",
                "\\N",
            ]),
            pick(&["1", "2", "2", "3", "5", "8", "\\N"]),
        ];
        cells.join("\t") + "\n"
    };
    (0..count).map(row).collect()
}

/// Checks each of `queries`, which may read the epochs of `a` and `b`, and the constant table `c`.
pub fn check(order: Order, queries: &[&str]) {
    for (nth, query) in queries.iter().enumerate() {
        seeds(2).for_each(|seed| check_once(order, query, (seed, nth as u64)));
    }
}

fn check_once(order: Order, query: &str, (seed, nth): (u64, u64)) {
    let (mut random, scratch) = (Rng::with_seed(seed * 1000 + nth), Scratch::new());
    let is_snapshot = seed % 2 == 1;
    let window = [1, 2, 3, 3, EPOCHS][random.usize(..5)];
    let epochs = ["a", "b"].map(|table| {
        let epochs: Vec<_> = (0..EPOCHS).map(|_| rows(&mut random)).collect();
        (0..).zip(&epochs).for_each(|(at, rows)| publish(&scratch, &format!("{table}/{at}"), rows));
        epochs
    });
    scratch.write("c", rows(&mut random) + "1\ta\t1\t1\n");
    scratch.write("query.sql", query);
    let run = |flags: &str, budget| {
        let line =
            format!("sql -f @query.sql {SCHEMA} --tables {} {flags}", scratch.root().display());
        let outcome = run_in_process(&scratch, &line, budget);
        outcome.unwrap_or_else(|error| panic!("seed {seed}: {query}\n{flags}\n{error}"));
    };

    let (length, parts) =
        (if window < EPOCHS { window.to_string() } else { "all".into() }, random.usize(1..3));
    let snapshot = if is_snapshot { "--snapshot" } else { "" };
    for until in [random.usize(..EPOCHS), EPOCHS - 1] {
        let budget = budgets(random.usize(1..4))[random.usize(..5)];
        run(
            &format!(
                "--follow --window {length} --until {until} --parts {parts} {snapshot} -o @out"
            ),
            budget,
        );
    }

    let mut total = Counts::new();
    for at in 0..EPOCHS {
        let held = epochs.each_ref().map(|own| own[(at + 1).saturating_sub(window)..=at].concat());
        let [a, b] = [0, 1].map(|nth| scratch.write(&format!("held-{nth}"), &held[nth]));
        run(
            &format!(
                "--table a={} --table b={} --parts {parts} -o @batch-{at}",
                a.display(),
                b.display()
            ),
            budgets(1)[0],
        );
        let (live, batch) =
            (result(&scratch, &format!("out/{at}")), result(&scratch, &format!("batch-{at}")));
        let context = format!(
            "seed {seed}, window {length}, epoch {at}: {query}\n{}--\n{}",
            held[0], held[1]
        );
        if is_snapshot && order == Order::Fixed {
            assert_eq!(live, batch, "{context}");
        } else if is_snapshot {
            assert_eq!(count(&live), count(&batch), "{context}");
        } else {
            apply(&mut total, &live);
            assert_eq!(total, count(&batch), "{context}");
        }
    }
}

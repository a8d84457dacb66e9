//! A key with a large share of the rows is spread over all workers, and the result stays the same.

use std::collections::BTreeMap;

use bykey::Budget;

use crate::support::{Scratch, assert_same, budgets, run_in_process};

type Table = Vec<(String, usize)>;

/// Numbered rows, of which those that `is_hot` have one key.
fn table(rows: usize, seed: u64, mut is_hot: impl FnMut(usize) -> bool) -> Table {
    let mut random = fastrand::Rng::with_seed(seed);
    let key = |row| if is_hot(row) { "5hot".into() } else { random.usize(..rows).to_string() };
    (0..rows).map(key).zip(0..).collect()
}

fn text(table: &Table) -> String {
    table.iter().map(|(key, number)| format!("{key}\t{number}\n")).collect()
}

fn sorted(table: &Table) -> Table {
    let mut table = table.clone();
    table.sort();
    table
}

fn joined(left: &Table, right: &Table, how: &str) -> String {
    let (mut rights, mut out) = (BTreeMap::<_, Vec<_>>::new(), String::new());
    right.iter().for_each(|(key, number)| rights.entry(key).or_default().push(number));
    for (key, number) in sorted(left) {
        match (how, rights.get(&key)) {
            ("inner" | "left", Some(matches)) => {
                out.extend(matches.iter().map(|other| format!("{key}\t{number}\t{other}\n")))
            }
            ("left", None) => out += &format!("{key}\t{number}\t\n"),
            ("semi", Some(_)) | ("anti", None) => out += &format!("{key}\t{number}\n"),
            _ => {}
        }
    }
    out
}

/// The rows that the busiest worker got, over an even share of the `input` or of all that were sent.
///
/// How many rows an aggregation combines before it sends them depends on which worker reads which chunk.
fn skew(scratch: &Scratch, input: usize) -> f64 {
    let stats: serde_json::Value = serde_json::from_slice(&scratch.read("stats")).unwrap();
    let workers = stats["workers"].as_array().unwrap();
    let rows = || workers.iter().map(|worker| worker["rows_arranged"].as_u64().unwrap());
    (rows().max().unwrap() * workers.len() as u64) as f64
        / rows().sum::<u64>().max(input as u64) as f64
}

#[test]
fn the_busiest_of_sixteen_workers_has_at_most_twice_the_mean() {
    const ROWS: usize = 30_000;
    let budget = Budget { chunk: 2000, range: 1000, ..Budget::new(512 << 20, 0, 16).unwrap() };
    let shapes: [fn(usize) -> bool; 2] = [|row| row % 2 == 0, |row| row >= ROWS / 2];
    for is_hot in shapes {
        let scratch = Scratch::new();
        let (left, right) = (table(ROWS, 1, is_hot), table(ROWS / 10, 2, |row| row % 2000 == 7));
        scratch.write("left", text(&left));
        scratch.write("right", text(&right));
        let mut counts = BTreeMap::<_, usize>::new();
        left.iter().for_each(|(key, _)| *counts.entry(key.clone()).or_default() += 1);
        for (line, expected) in [
            ("sort @left -k 1", text(&sorted(&left))),
            ("join @left @right -k 1", joined(&left, &right, "inner")),
            ("join @left @right -k 1 --how left", joined(&left, &right, "left")),
            ("group @left -k 1 --agg count", text(&counts.into_iter().collect())),
        ] {
            run_in_process(&scratch, &format!("{line} -q -o @out --stats @stats"), budget).unwrap();
            assert_same(&scratch.read("out"), expected.as_bytes(), line);
            let skew = skew(&scratch, if line.starts_with("group") { ROWS } else { 0 });
            assert!(skew <= 2.0, "{line}: {skew}");
        }
    }
}

#[test]
fn pieces_give_the_same_bytes_under_every_budget() {
    for seed in 0..3 {
        let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(seed));
        let left = table(1500, seed, |_| random.u64(..4) <= seed);
        let right = table(600, seed + 9, |row| row % 100 == 1 && seed > 0);
        scratch.write("left", text(&left));
        scratch.write("right", text(&right));
        let mut jobs = vec![("sort @left -k 1".to_owned(), text(&sorted(&left)))];
        for how in ["inner", "left", "semi", "anti"] {
            jobs.push((format!("join @left @right -k 1 --how {how}"), joined(&left, &right, how)));
        }
        // Wide windows let small pages be pooled, and so overtake each other, while the stores spill.
        let [_, many_ranges, spilling, _, least] = budgets(3);
        for budget in [many_ranges, spilling, least, Budget { window: 40_000, ..least }] {
            for (line, expected) in &jobs {
                run_in_process(&scratch, &format!("{line} -q -o @out"), budget).unwrap();
                let context = format!("{line}, seed {seed}\n{budget:?}");
                assert_same(&scratch.read("out"), expected.as_bytes(), &context);
            }
        }
    }
}

#[test]
fn a_hot_key_stays_in_one_part() {
    let (scratch, left) = (Scratch::new(), table(4000, 3, |row| row % 2 == 0));
    scratch.write("left", text(&left));
    let hot = text(&left.iter().filter(|row| row.0 == "5hot").cloned().collect());
    for partition in ["range", "hash"] {
        let line = format!("sort @left -k 1 -q -o @{partition} --parts 3 --partition {partition}");
        run_in_process(&scratch, &line, budgets(4)[1]).unwrap();
        let parts = [0, 1, 2].map(|part| scratch.text(&format!("{partition}/part-r-0000{part}")));
        assert_eq!(parts.iter().filter(|part| part.contains("5hot")).count(), 1, "{line}");
        assert!(parts.iter().any(|part| part.contains(&hot)), "{line}");
        assert_eq!(parts.concat().lines().count(), left.len(), "{line}");
    }
}

//! Inputs that mislead the sample, under budgets that they overflow.

use crate::support::{Scratch, assert_same, budgets, run_in_process};

/// Runs `line` on one and three workers under each budget. All but the first two must spill.
fn check(scratch: &Scratch, line: &str, expected: &str) {
    for (nth, budget) in
        [1, 3].into_iter().flat_map(|workers| budgets(workers).into_iter().enumerate())
    {
        let context = format!("{line}\n{budget:?}");
        run_in_process(scratch, &format!("{line} -o @out --stats @stats"), budget).expect(&context);
        assert_same(&scratch.read("out"), expected.as_bytes(), &context);
        let stats: serde_json::Value = serde_json::from_slice(&scratch.read("stats")).unwrap();
        let spills = |worker: &serde_json::Value| worker["bytes_spilled"] != 0;
        assert_eq!(stats["workers"].as_array().unwrap().iter().any(spills), nth >= 2, "{context}");
    }
}

fn check_sort(keys: impl Iterator<Item = String>) {
    let mut rows: Vec<_> = keys.enumerate().map(|(number, key)| (key, number)).collect();
    let text = |rows: &[(String, usize)]| -> String {
        rows.iter().map(|(key, number)| format!("{key}\t{number}\n")).collect()
    };
    let scratch = Scratch::new();
    scratch.write("plain", text(&rows));
    rows.sort();
    check(&scratch, "sort @plain -k 1", &text(&rows));
}

#[test]
fn one_key_holds_the_whole_input() {
    check_sort((0..4000).map(|_| "key".into()));
}

#[test]
fn rare_keys_hide_beside_a_hot_one() {
    let rare = ["ke", "key\0", "keyy", "kex", ""];
    check_sort((0..4000).map(|row| if row % 797 == 796 { rare[row / 797] } else { "key" }.into()));
}

#[test]
fn each_key_is_a_prefix_of_the_one_before() {
    check_sort((0..400).rev().map(|length| "a".repeat(length)));
}

#[test]
fn every_key_is_longer_than_a_leaf() {
    check_sort((0..40).map(|row| format!("{}{}", "a".repeat(5000), row * 7 % 11)));
}

#[test]
fn keys_shift_after_the_sample() {
    let scratch = Scratch::new();
    // Of a compressed file, only the first half megabyte is sampled.
    let head = (0..600).map(|row| format!("m{row:03}{:1000}\n", ""));
    let mut lines: Vec<_> =
        head.chain((0..4000).map(|row| format!("z{}\n", row * 7919 % 4001))).collect();
    scratch.write("in", lines.concat());
    scratch.program("gzip", "in").ok();
    lines.sort();
    check(&scratch, "sort @in.gz", &lines.concat());
}

#[test]
fn a_hot_key_on_either_or_both_sides_of_a_join() {
    for (lefts, rights) in [(3000, 2), (2, 3000), (120, 120)] {
        let filler = "x".repeat(if lefts == rights { 100 } else { 1 });
        let side = |rows: usize, other: &str| -> String {
            let hot: String = (0..rows).map(|row| format!("hot\t{row}{filler}\n")).collect();
            format!("{other}\t0\n{hot}")
        };
        let scratch = Scratch::new();
        scratch.write("left", side(lefts, "z"));
        scratch.write("right", side(rights, "a"));
        let pairs: String = (0..lefts * rights)
            .map(|nth| format!("hot\t{}{filler}\t{}{filler}\n", nth / rights, nth % rights))
            .collect();
        check(&scratch, "join @left @right -k 1 --how full", &format!("a\t\t0\n{pairs}z\t0\t\n"));
        if lefts != rights {
            // With `--bad-rows` even a small right input is sorted.
            let line = "join @left @right -k 1 --how left --keep-order --bad-rows @bad";
            check(&scratch, line, &format!("z\t0\t\n{pairs}"));
        }
    }
}

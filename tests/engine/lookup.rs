//! `join --keep-order` holds a right input that fits, and gives the same rows either way.

use std::fmt::Write;

use crate::support::{Scratch, assert_same, budgets, run_in_process};

#[test]
fn the_plan_follows_the_job_s_shape() {
    let scratch = Scratch::new();
    scratch.write("left", "b\t1\na\t2\nc\t3\n");
    scratch.write("right", "a\tx\nb\ty\na\tz\n");
    for (rest, looks_up) in [
        ("right", true),
        ("right --parts 2 -o out", false),
        ("right --bad-rows bad", false),
        ("-", false),
    ] {
        let line = format!("join -k 1 --keep-order --explain left {rest}");
        assert_eq!(
            scratch.bykey(&line).stdin("a\tx\n").ok().contains("; hash:"),
            looks_up,
            "{line}"
        );
    }
    let joined = scratch.bykey("join - right -k 1 --keep-order").stdin("b\t1\na\t2\nc\t3\n").ok();
    assert_eq!(joined, "b\t1\ty\na\t2\tx\na\t2\tz\n");
}

#[test]
fn one_chunk_may_give_many_of_output() {
    let (scratch, mut expected) = (Scratch::new(), String::new());
    scratch.write("left", (0..300).map(|n| format!("{}\tleft{n}\n", n % 3)).collect::<String>());
    scratch.write("right", (0..150).map(|n| format!("{}\t{n}\n", n % 2)).collect::<String>());
    for (left, right) in (0..300).flat_map(|left| (0..150).map(move |right| (left, right))) {
        if left % 3 == right % 2 {
            writeln!(expected, "{}\tleft{left}\t{right}", left % 3).unwrap();
        }
    }
    for workers in [1, 3] {
        run_in_process(
            &scratch,
            "join @left @right -k 1 --keep-order -o @out",
            budgets(workers)[1],
        )
        .unwrap();
        assert_same(scratch.text("out").as_bytes(), expected.as_bytes(), "many matches");
    }
}

#[test]
fn a_right_input_that_cannot_be_held_is_sorted_after_all() {
    let scratch = Scratch::new();
    let check = |right: &str, left: &str, expected: &str| {
        scratch.write("right", right);
        scratch.write("left", left);
        scratch.bykey("cat right -o right.zst").ok();
        let line = "join left right.zst -k 1 --keep-order -m 50M -w 2";
        assert!(scratch.bykey(&format!("{line} --explain")).ok().contains("; hash:"));
        assert_same(scratch.bykey(line).ok().as_bytes(), expected.as_bytes(), line);
    };
    // It is far larger than its file suggests.
    let filler = "x".repeat(2000);
    let right: String = (0..5000).map(|n| format!("{n}\t{filler}\n")).collect();
    check(&right, "4999\tl\nnone\tm\n0\tn\n", &format!("4999\tl\t{filler}\n0\tn\t{filler}\n"));
    // A long key is held like any other.
    let key = "k".repeat(5000);
    check(
        &format!("a\t1\n{key}\t2\n"),
        &format!("{key}\tl\na\tm\n"),
        &format!("{key}\tl\t2\na\tm\t1\n"),
    );
}

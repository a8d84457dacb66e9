//! The programs in `graphs/`.

use std::collections::{BTreeMap, BTreeSet};

use crate::parts::hadoop_part;
use crate::support::Scratch;

const IMEI_JOIN: &str = env!("CARGO_BIN_EXE_imei_join");
const NUMBER_SORT: &str = env!("CARGO_BIN_EXE_number_sort");

#[test]
fn imei_join_writes_the_channel_of_each_active_device() {
    let scratch = Scratch::new();
    scratch.write("all/20161126/part-0", "a\tweino\nb\tweibo\nc\tweibo\n");
    scratch.write("all/20161126/_SUCCESS", "not\tread\n");
    scratch.write("active", "d\nb\na\nb\n");
    let run = |flags| scratch.program(IMEI_JOIN, &format!("all/20161126 active - {flags}")).ok();
    assert_eq!(run(""), "a\tweino\nb\tweibo\n");
    assert_eq!(run("--label seen"), "a\tseen\nb\tseen\n");
}

#[test]
fn imei_join_says_when_nothing_matches() {
    let scratch = Scratch::new();
    scratch.write("all", "007\tweino\n");
    scratch.write("active", "7\n");
    let outcome = scratch.program(IMEI_JOIN, "all active -").run();
    assert!(outcome.status.success() && outcome.stdout.is_empty(), "{outcome}");
    assert!(outcome.to_string().contains("no key matched"), "{outcome}");
}

#[test]
fn imei_join_keeps_the_last_row_in_hadoops_parts() {
    let (scratch, mut rng) = (Scratch::new(), fastrand::Rng::with_seed(1));
    let mut imei = || format!("86{:013}", rng.u32(..60_000));
    let all: Vec<_> = (0..100_000).map(|row| (imei(), row)).collect();
    let active: Vec<_> = (0..30_000).map(|_| imei()).collect();
    scratch
        .write("all", all.iter().map(|(imei, wm)| format!("{imei}\t{wm}\n")).collect::<String>());
    scratch.write("active", active.join("\n"));

    let (active, mut expected) = (BTreeSet::from_iter(active), vec![String::new(); 3]);
    for (imei, wm) in BTreeMap::from_iter(all).iter().filter(|row| active.contains(row.0)) {
        expected[hadoop_part(imei.as_bytes(), 3)] += &format!("{imei}\t{wm}\n");
    }
    for workers in [1, 3] {
        scratch
            .program(IMEI_JOIN, &format!("all active out --parts 3 --overwrite -w {workers}"))
            .ok();
        assert!(scratch.text_parts("out") == expected);
    }
}

#[test]
fn number_sort_cuts_where_it_is_told() {
    let (scratch, long) = (Scratch::new(), "1234567890123456789012345678901234");
    scratch.write("a", format!("50\n99\n{long}\n-7\n51\n"));
    scratch.write("b", format!("100\n99\n-{long}\n{long}.5"));
    scratch.program(NUMBER_SORT, "out a b --cuts 99,50").ok();
    let expected =
        [format!("{long}.5\n{long}\n100\n"), "99\n99\n51\n".into(), format!("50\n-7\n-{long}\n")];
    assert_eq!(scratch.text_parts("out"), expected);
    scratch.program(NUMBER_SORT, "other a --cuts 50,99").fails(2, &["--cuts"]);
}

#[test]
fn number_sort_balances_three_parts_of_sorted_input() {
    let (scratch, numbers) = (Scratch::new(), (0..300_000).map(|number| format!("{number}\n")));
    scratch.write("in", numbers.clone().collect::<String>());
    scratch.program(NUMBER_SORT, "out in").ok();
    let parts = scratch.text_parts("out");
    assert!(parts.len() == 3 && parts.iter().all(|part| part.lines().count() <= 125_000));
    assert!(parts.concat() == numbers.rev().collect::<String>());
}

//! `bykey diff`.

use std::collections::BTreeMap;

use crate::support::{Scratch, assert_same, budgets, run_in_process, seeds};

#[test]
fn agrees_with_a_model() {
    for seed in seeds(60) {
        let (mut random, scratch) = (fastrand::Rng::with_seed(seed), Scratch::new());
        let (keys, is_keyed) = (random.i32(1..200), seed % 2 == 0);
        let mut counts = BTreeMap::<(i32, String), i64>::new();
        for (name, sign) in [("old", -1), ("new", 1)] {
            let mut text = String::new();
            for _ in 0..random.usize(..400) {
                let key = random.i32(-keys..keys);
                let line = format!("{key}\t{}", ["", "a", "ab", "b"][random.usize(..4)]);
                text += &format!("{line}\n");
                *counts.entry((if is_keyed { key } else { 0 }, line)).or_default() += sign;
            }
            scratch.write(name, text);
        }
        let mut changes: Vec<_> = counts.into_iter().filter(|change| change.1 != 0).collect();
        changes.sort_by_key(|&((key, _), count)| (key, is_keyed && count > 0));
        let expected: String =
            changes.iter().map(|((_, line), n)| format!("{n:+}\t{line}\n")).collect();

        let line = format!("diff @old @new -o @out {}", if is_keyed { "-k 1:num" } else { "" });
        run_in_process(&scratch, &line, budgets(random.usize(1..4))[random.usize(..5)]).unwrap();
        assert_same(&scratch.read("out"), expected.as_bytes(), &format!("seed {seed}"));
    }
}

#[test]
fn aligns_headers_and_names_its_column() {
    let scratch = Scratch::new();
    scratch.write("old.csv", "id,name\n1,\"a,\nb\"\n2,c\n");
    scratch.write("new.csv", "name,id\nc,2\nd,1\nd,1\n");
    let changes = scratch.bykey("diff old.csv new.csv -k id").ok();
    assert_eq!(changes, "diff,id,name\n-1,1,\"a,\nb\"\n+2,1,d\n");
}

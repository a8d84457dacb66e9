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

#[test]
fn rows_with_the_same_cells_are_the_same_row_in_either_order() {
    let scratch = Scratch::new();
    let spellings = [
        ("bare.csv", "id,a,b\n1,a,\n2,x\"y,\n3,\"c,d\",e\n"),
        ("quoted.csv", "id,a,b\n\"1\",\"a\",\"\"\n2,\"x\"\"y\",\n3,\"c,d\",\"e\"\n"),
        ("ragged.csv", "id,a,b\r\n1,a\r\n2,\"x\"\"y\"\r\n3,\"c,d\",e,,\"\"\r\n"),
        ("turned.csv", "a,id,b\n\"a\",1\nx\"y,2\n\"c,d\",3,e\n"),
        ("tabs.tsv", "id\ta\tb\n1\ta\n2\tx\"y\t\t\n3\tc,d\te\n"),
    ];
    spellings.iter().for_each(|(name, rows)| drop(scratch.write(name, rows)));
    for (old, _) in spellings {
        for (new, _) in spellings {
            let changes = scratch.bykey(&format!("diff {old} {new} --header")).ok();
            assert_eq!(changes.lines().count(), 1, "{old} {new}: {changes}");
        }
    }
    scratch.write("more.csv", "id,a,b\n\"1\",a\n1,\"a\",\n1,a,,\n3,\"c,d\",e\n");
    let changes = scratch.bykey("diff bare.csv more.csv -k id").ok();
    assert_eq!(changes, "diff,id,a,b\n+2,1,a,\n-1,2,\"x\"\"y\",\n");

    // Without a header, nothing says that a row lacks a cell.
    scratch.write("old.csv", "1,\"a\"\n2,b\n");
    scratch.write("new.csv", "1,a\n2,b,\n");
    assert_eq!(scratch.bykey("diff old.csv new.csv --no-header").ok(), "-1,2,b\n+1,2,b,\n");
}

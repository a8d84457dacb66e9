//! `diff --columns`, and the spellings that `diff` does not tell apart.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::support::seeds;
use crate::{assert_prints, assert_writes, csv, with_files};

#[test]
fn each_cell_that_differs_is_a_row() {
    let scratch = with_files(&[
        ("old.csv", "id,name,age\n1,\"ann\",30\n2,bo,4\n"),
        ("new.csv", "AGE,id,name,city\n30,1,ann,\n5,2,\"b,o\",Oslo\n"),
        ("a", "k\t1\nm\t2\n"),
        ("b", "k\t1\nm\t3\nn\t4\n"),
        ("keys", "k\n"),
        ("empty", ""),
    ]);
    assert_prints(
        &scratch,
        &[
            (
                "diff old.csv new.csv -k id --columns",
                "id,column,old,new\n1,city,,\n2,name,bo,\"b,o\"\n2,age,4,5\n2,city,,Oslo\n",
            ),
            (
                "diff old.csv new.csv -k id --columns --select city,age --where 'id = 2'",
                "id,column,old,new\n2,city,,Oslo\n2,age,4,5\n",
            ),
            (
                "diff old.csv new.csv -k id --columns --set 'age=age//10' --select age",
                "id,column,old,new\n",
            ),
            ("diff a b -k 1 --columns", "m\tc2\t2\t3\nn\tc2\t\t4\n"),
            ("diff a empty -k 1 --columns --limit 1", "k\tc2\t1\t\n"),
            ("diff empty keys -k 1 --columns", "k\tc1\t\tk\n"),
            ("diff a b -k 1 --columns --schema key,v --limit 1", "m\tv\t2\t3\n"),
            ("diff empty empty -k 1 --columns", ""),
        ],
    );
    scratch.bykey("diff a b --columns").fails(2, &["--key"]);
    scratch.bykey("diff old.csv new.csv -k id").fails(1, &["--columns"]);
    scratch
        .bykey("diff a - -k 1 --columns")
        .stdin("k\t1\nk\t1\n")
        .fails(1, &["standard input", "\"k\"", "-k"]);
}

#[test]
fn spacing_and_a_last_separator_are_no_difference() {
    for (old, new, flags, expected) in [
        ("a  1\n", "a 1\n", "-d blank", ""),
        ("n, v\n1,   x\n", "n, v\n1,x\n", "--format csv --header", "diff, n, v\n"),
        ("1|a|\n", "1|a\n", "-d '|' --schema n,v", ""),
        ("1|a\n2|\n", "1|a|\n2||\n", "-d '|' --schema n,v", ""),
        ("1|a\n2|b|\n", "1|a|\n2|b\n", "-d '|' --schema n,v", ""),
        ("1|a|\n", "1|a\n2|b\n", "-d '|' --schema n,v", "+1|2|b|\n"),
    ] {
        let scratch = with_files(&[("old", old), ("new", new)]);
        assert_eq!(
            scratch.bykey(&format!("diff old new {flags}")).ok(),
            expected,
            "{old:?} {new:?}"
        );
    }
}

/// Some of the columns in any order, and each key's cells by column.
type Table = (Vec<&'static str>, BTreeMap<u32, BTreeMap<&'static str, &'static str>>);

fn random_table(rng: &mut Rng) -> Table {
    let count = rng.usize(2..=4);
    let mut names = rng.choose_multiple(["a", "b", "c", "d"], count);
    rng.shuffle(&mut names);
    let keys: Vec<u32> = (0..rng.usize(..200)).map(|_| rng.u32(..120)).collect();
    let cells = ["", "x", "x", "x", "x", "\"x\"", "1.0", "1", "\"p,q\"", "\"two\nlines\""];
    let row = |key| (key, names.iter().map(|&name| (name, rng.choice(cells).unwrap())).collect());
    let rows = keys.into_iter().map(row).collect();
    (names, rows)
}

#[test]
fn differences_of_cells_agree_with_a_model() {
    for seed in seeds(15) {
        let mut rng = Rng::with_seed(seed);
        let tables = [random_table(&mut rng), random_table(&mut rng)];
        let [old, new] = tables.each_ref().map(|(names, rows)| {
            let mut lines: Vec<Vec<String>> = rows
                .iter()
                .map(|(key, row)| {
                    names.iter().map(|name| row[name].into()).chain([key.to_string()]).collect()
                })
                .collect();
            rng.shuffle(&mut lines);
            format!("{},id\n{}", names.join(","), csv(lines))
        });
        let added = tables[1].0.iter().filter(|name| !tables[0].0.contains(name));
        let (names, mut expected) = (Vec::from_iter(tables[0].0.iter().chain(added)), Vec::new());
        for key in BTreeSet::from_iter(tables.iter().flat_map(|table| table.1.keys())) {
            for name in &names {
                let cells = tables.each_ref().map(|table| table.1.get(key)?.get(*name).copied());
                let [old, new] = cells.map(|cell| cell.map(|cell| cell.trim_matches('"')));
                if old != new {
                    let [old, new] = cells.map(|cell| cell.unwrap_or_default().into());
                    expected.push(vec![key.to_string(), name.to_string(), old, new]);
                }
            }
        }
        let limit = if seed % 3 == 0 { " --limit 50" } else { "" };
        expected.truncate(if limit.is_empty() { usize::MAX } else { 50 });
        let scratch = with_files(&[("old.csv", &old), ("new.csv", &new)]);
        let command = format!("diff @old.csv @new.csv -k id:num --columns{limit}");
        assert_writes(&scratch, &command, &format!("id,column,old,new\n{}", csv(expected)), seed);
    }
}

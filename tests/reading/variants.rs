//! Text that departs from plain TSV and CSV: spaces, aligned columns, escapes, terminators and nulls.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::support::{Scratch, budgets, run_in_process, seeds};
use crate::table::parse;
use crate::{assert_prints, script, with};

/// A file's name, the flags that read it, the pieces of its cells, and how it spells a row.
type Form =
    (&'static str, &'static str, &'static [&'static str], fn(&[String], &mut Rng) -> String);

const ANY: &[&str] = &["a", "b", " ", ",", "\t", "\n", "\"", "\\", "\\\\", "n", "0123456789abcdef"];

fn joined(cells: &[String], separator: &str, spell: impl Fn(&str) -> String) -> String {
    cells.iter().map(|cell| spell(cell)).collect::<Vec<_>>().join(separator)
}

const FORMS: [Form; 5] = [
    ("spaced.csv", "", ANY, |cells, _| {
        let needs_quotes = |cell: &str| cell.contains([',', '\n', '"']) || cell.starts_with(' ');
        joined(cells, ", ", |cell| {
            if needs_quotes(cell) {
                format!("\"{}\"", cell.replace('"', "\"\""))
            } else {
                cell.into()
            }
        })
    }),
    ("postgres.tsv", "--escaped", ANY, |cells, _| {
        joined(cells, "\t", |cell| {
            cell.replace('\\', "\\\\").replace('\t', "\\t").replace('\n', "\\n")
        })
    }),
    ("mysql.tsv", "--escaped", ANY, |cells, _| {
        joined(cells, "\t", |cell| {
            cell.replace('\\', "\\\\").replace('\t', "\\\t").replace('\n', "\\\n")
        })
    }),
    ("spark.csv", "--escaped", ANY, |cells, _| {
        joined(cells, ",", |cell| {
            format!("\"{}\"", cell.replace('\\', "\\\\").replace('"', "\\\""))
        })
    }),
    (
        "aligned.txt",
        "-d blank",
        &["a", "b", ",", "\"", "\\", "0123456789abcdef"],
        |cells, random| {
            let mut blanks =
                |least: usize| [" ", "\t"][random.usize(..2)].repeat(random.usize(least..40));
            blanks(0) + &cells.join(&blanks(1)) + &blanks(0)
        },
    ),
];

#[test]
fn each_form_gives_the_cells_that_were_written() {
    for (seed, (name, flags, pieces, spell)) in
        seeds(4).flat_map(|seed| FORMS.map(|form| (seed, form)))
    {
        let (scratch, mut random) = (Scratch::new(), Rng::with_seed(seed));
        let mut rows = vec![["v", "k", "w"].map(String::from)];
        let mut cell =
            |most| (0..random.usize(1..most)).map(|_| *random.choice(pieces).unwrap()).collect();
        rows.extend((0..300).map(|_| [cell(9), cell(3), cell(9)]));
        let mut lines: Vec<_> =
            rows.iter().map(|row| (row, spell(row, &mut random) + "\n")).collect();
        let text =
            |lines: &[(_, String)]| lines.iter().map(|line| line.1.as_str()).collect::<String>();
        scratch.write(name, text(&lines));
        lines[1..].sort_by_key(|(row, _)| &row[1]);
        let mut counts = BTreeMap::new();
        rows[1..].iter().for_each(|row| *counts.entry(row[1].clone()).or_insert(0) += 1);
        let counts = counts.into_iter().map(|(key, count)| vec![key, count.to_string()]);
        let counts: Vec<_> = [vec!["k".into(), "count".into()]].into_iter().chain(counts).collect();
        for budget in budgets(2) {
            let run = |line: &str, output: &str| {
                let line = format!("{line} {flags} -o @{output}");
                run_in_process(&scratch, &line, budget)
                    .unwrap_or_else(|error| panic!("{line}: {error}"));
            };
            let cells_of = |file: &str| {
                let format = if name.ends_with("csv") { "--format csv" } else { "" };
                run(&format!("cat @{file} --header {format}"), "cells.rc");
                run_in_process(&scratch, "cat @cells.rc --serde text -o @cells.csv", budget)
                    .unwrap();
                parse(&scratch.text("cells.csv"))
            };
            run(&format!("sort @{name} -k k"), "sorted");
            assert_eq!(scratch.text("sorted"), text(&lines), "{name}, seed {seed}");
            assert_eq!(cells_of(name), rows[1..], "{name}, seed {seed}");
            run(&format!("group @{name} -k k --agg count"), "counts");
            assert_eq!(cells_of("counts"), counts[1..], "{name}, seed {seed}");
            run(
                &format!("join @{name} @{name} -k k --how semi --keep-order --select w,v"),
                "joined",
            );
            let swapped: Vec<_> =
                rows[1..].iter().map(|[v, _, w]| [w.clone(), v.clone()]).collect();
            assert_eq!(cells_of("joined"), swapped, "{name}, seed {seed}");
        }
    }
}

#[test]
fn rows_keep_the_space_after_each_separator() {
    let scratch = with(&[
        ("l.csv", "item, bin\npen, b1\nink, b9\n"),
        ("r.csv", "floor,bin\n3,b1\n"),
        ("bare.csv", "pen, b1\n"),
    ]);
    assert_prints(
        &scratch,
        &[
            ("join l.csv r.csv -k bin --how left", "item, bin, floor\npen, b1, 3\nink, b9, \n"),
            ("join r.csv l.csv -k bin", "floor,bin,item\n3,b1,pen\n"),
            ("group l.csv -k bin --agg count", "bin,count\nb1,1\nb9,1\n"),
            ("cat l.csv --select bin", "bin\nb1\nb9\n"),
            ("join bare.csv r.csv -k 2 --no-header", "pen, b1, 3\n"),
            ("diff l.csv l.csv -k bin", "diff, item, bin\n"),
        ],
    );
}

#[test]
fn aligned_columns_need_d_blank() {
    let scratch = with(&[
        ("a", "  7 oak  red\n 12 elm  red \n"),
        ("named", "n  tree\n7  oak\n"),
        ("b", "oak 1\n"),
    ]);
    scratch.bykey("group a -d ' ' -k 1 --agg count").fails(2, &["-d blank", "--format tsv"]);
    scratch.bykey("sort named -k tree").fails(2, &["-d blank"]);
    scratch.bykey("sort named -d ' ' -k tree").fails(2, &["-d blank"]);
    assert_prints(
        &scratch,
        &[
            ("group a -d blank -k 3 --agg sum:1", "red 19\n"),
            ("sort a -d blank -k 1:num:desc", " 12 elm  red \n  7 oak  red\n"),
            ("join a b -d blank -k 2 --right-key 1 --how left", "12 elm  red \\N\n7 oak  red 1\n"),
            ("group a -d ' ' --format tsv -k 1 --agg count", " 2\n"),
        ],
    );
}

#[test]
fn a_row_that_an_escape_tears_or_breaks_is_an_error() {
    let rows = "1\ta\tb\n".repeat(50);
    for broken in ["2\tx\\\ny\tz", "2\tx\ty\\\n\\\nz", "2\tx\\\ty\tz", "2\\\r\n\tx\ty"] {
        for (before, after) in (0..50).step_by(7).map(|at| rows.split_at(6 * at)) {
            let scratch = with(&[("a", &format!("{before}{broken}\n{after}"))]);
            script(&scratch, "gzip -k a").ok();
            for (name, budget) in ["a", "a.gz"].into_iter().zip([budgets(2)[0]; 2]) {
                let error =
                    run_in_process(&scratch, &format!("cat @{name} -o @b"), budget).unwrap_err();
                let place = format!("line {}: ", before.len() / 6 + 1);
                assert!(
                    error.to_string().contains(&place) && error.to_string().contains("--escaped"),
                    "{error}"
                );
                run_in_process(&scratch, &format!("cat @{name} --escaped -o @b"), budget).unwrap();
                assert_eq!(scratch.text("b"), scratch.text("a"));
            }
        }
    }
    let scratch = with(&[
        ("paths", "C:\\\tD:\\\nE:\\\tF:\\\n"),
        ("ragged", "a\tC:\\\nb\n"),
        ("a.csv", "k,v\n1,\"a\\\"\"\n"),
    ]);
    assert_prints(
        &scratch,
        &[("cat paths", &scratch.text("paths")), ("cat ragged --no-escapes", "a\tC:\\\nb\n")],
    );
    scratch.bykey("sort a.csv -k k").fails(1, &["--escaped"]);
}

#[test]
fn escapes_are_written_where_a_cell_needs_them() {
    let scratch = with(&[("a.csv", "k,v\n1,\"a\tb\nc\"\n"), ("pg", "1\t\\N\t\ta\\tb\\\\\n")]);
    assert_prints(
        &scratch,
        &[
            ("cat a.csv --escaped --output-format tsv", "k\tv\n1\ta\\tb\\nc\n"),
            ("cat pg --escaped --output-format csv", "1,,\"\",a\tb\\\n"),
        ],
    );
}

#[test]
fn a_separator_at_the_end_of_each_row_is_no_column() {
    let scratch = with(&[("a.tbl", "2|b|\n1||\n")]);
    assert_prints(
        &scratch,
        &[
            ("sort a.tbl -d '|' --schema id,v -k id", "1||\n2|b|\n"),
            ("cat a.tbl -d '|' --schema id,v --output-format csv", "2,b\n1,\n"),
            ("join a.tbl a.tbl -d '|' --schema id,v -k 1", "1||\n2|b|b\n"),
            (
                "cat a.tbl -d '|' --schema id,v -o a.rc && bykey cat a.rc --serde text --schema id,v",
                "2\tb\n1\t\n",
            ),
        ],
    );
}

#[test]
fn a_null_marker_is_null_in_every_type() {
    let scratch = with(&[("a.csv", "k,n\n-,-1\nNA,5\nb,-1\nb,-\n\"NA\",2\n")]);
    let nulls = "--null NA --null - --null -1";
    assert_prints(
        &scratch,
        &[
            (
                &format!("group a.csv -k k --agg count,sum:n,min:n,distinct:n {nulls}"),
                "k,count,sum_n,min_n,distinct_n\n-,3,7,2,2\nb,2,,,0\n",
            ),
            (&format!("sort a.csv -k n:num {nulls}"), "k,n\n\"NA\",2\nNA,5\n-,-1\nb,-1\nb,-\n"),
            (
                &format!("join a.csv a.csv -k k --how anti --keep-order {nulls}"),
                "k,n\n-,-1\nNA,5\n\"NA\",2\n",
            ),
            (
                &format!("cat a.csv --select k --output-format hive {nulls}"),
                "k\n\\N\n\\N\nb\nb\n\\N\n",
            ),
        ],
    );
}

#[test]
fn a_lone_empty_cell_is_never_a_blank_line_of_csv() {
    let scratch = with(&[("a.csv", "k,v\n1,\n"), ("blank.csv", "b\n\na\n"), ("hive", "\\N\x01\n")]);
    for job in [
        "join a.csv a.csv -k k",
        "join a.csv a.csv -k k --keep-order",
        "join a.csv a.csv -k k --keep-order --processes 2",
        "sort a.csv -k k",
        "group a.csv -k k --first 1",
        "group a.csv -k v --agg count",
        "cat a.csv",
    ] {
        assert_prints(&scratch, &[(&format!("{job} --select v"), "v\n\"\"\n")]);
    }
    assert_prints(
        &scratch,
        &[
            ("sort blank.csv --no-header", "\na\nb\n"),
            ("sort blank.csv --no-header --unique", "\na\nb\n"),
            ("sort hive -k 2 --output-format csv", ",\"\"\n"),
            ("group hive -k 1,2 --agg count --output-format csv", ",\"\",1\n"),
        ],
    );
}

#[test]
fn hive_text_takes_no_carriage_return() {
    let scratch = with(&[("a.csv", "a,\"x\ry\"\n")]);
    for job in
        ["cat a.csv", "sort a.csv -k 1", "group a.csv -k 2 --agg count", "join a.csv a.csv -k 1"]
    {
        scratch.bykey(&format!("{job} --no-header --output-format hive")).fails(1, &["hive"]);
    }
}

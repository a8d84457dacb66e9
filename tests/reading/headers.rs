//! Which line is the header, where flags, names or `--schema` leave room for doubt.

use crate::{assert_prints, script, with};

#[test]
fn files_that_begin_alike_have_headers() {
    let scratch = with(&[
        ("a.csv", "k,v\nb,1\n"),
        ("b.csv", "V,k\n2,a\n"),
        ("c.tsv", "k\tv\nb\t1\n"),
        ("empty.csv", ""),
    ]);
    assert_prints(
        &scratch,
        &[
            ("cat a.csv empty.csv b.csv", "k,v\nb,1\na,2\n"),
            ("sort a.csv b.csv", "k,v\na,2\nb,1\n"),
            ("group a.csv b.csv -k 1 --agg count", "k,count\na,1\nb,1\n"),
            ("join a.csv c.tsv -k 1", "k,v,v_right\nb,1,1\n"),
            ("diff a.csv c.tsv", "diff,k,v\n"),
            ("cat a.csv b.csv --no-header", "k,v\nb,1\nV,k\n2,a\n"),
            ("cat a.csv empty.csv --select 2", "v\n1\n"),
            ("cat a.csv --output-format tsv", "k\tv\nb\t1\n"),
        ],
    );
    let joined = scratch.program(env!("CARGO_BIN_EXE_imei_join"), "a.csv c.tsv -").ok();
    assert_eq!(joined, "imei,wm\nb,1\n");
}

#[test]
fn a_first_line_in_doubt_is_an_error_where_it_matters() {
    let scratch = with(&[
        ("a.csv", "k,v\nb,1\n"),
        ("other.csv", "k,w\nb,1\n"),
        ("numbers.csv", "k,1\nb,1\n"),
        ("gap.csv", "k,\nb,1\n"),
        ("empty.csv", ""),
    ]);
    for line in [
        "sort a.csv",
        "sort a.csv empty.csv --unique",
        "cat a.csv other.csv",
        "cat numbers.csv numbers.csv",
        "cat gap.csv gap.csv",
        "diff a.csv other.csv",
        "cat a.csv -o a.rc",
        "cat a.csv --parts 2 -o parts",
    ] {
        scratch.bykey(line).fails(2, &["--header", "--no-header"]);
    }
}

#[test]
fn named_columns_show_that_a_pipe_or_a_txt_is_csv() {
    let scratch = with(&[("a.txt", "sep=;\nk;v\n\"x;\ny\";2\nw;1\n"), ("a.tsv", "k,v\nb,1\n")]);
    assert_prints(
        &scratch,
        &[
            ("sort a.txt -k v", "k;v\nw;1\n\"x;\ny\";2\n"),
            ("sort a.txt -k k | bykey group -k v --agg count", "v;count\n1;1\n2;1\n"),
        ],
    );
    scratch.bykey("sort a.tsv -k v").fails(2, &["--format csv"]);
    let advised = script(&scratch, "cat a.tsv | bykey group -k 1 --agg count").fails(2, &[]);
    assert!(advised.contains("--format csv with --header or --no-header"), "{advised}");
}

#[test]
fn a_schema_names_any_text_without_a_header() {
    let scratch = with(&[
        ("hive", "word\x01tag\nb\x01x\nc\n"),
        ("a.tsv", "word\tz\nb\tx\n"),
        ("a.csv", "word,z\nb,x\n"),
        ("headed.csv", "tag,word\nx,b\n"),
        ("own.csv", "word,city\nb,Oslo\n"),
    ]);
    assert_prints(
        &scratch,
        &[
            ("sort hive --schema word,tag -k word", "b\x01x\nc\nword\x01tag\n"),
            ("cat hive --schema word,tag --select tag", "tag\nx\n\\N\n"),
            ("group hive --schema word,tag -k 2 --agg count", "\\N\x011\ntag\x011\nx\x011\n"),
            ("sort a.tsv --schema word,tag -k word", "b\tx\nword\tz\n"),
            ("sort a.csv --schema word,tag -k word", "b,x\nword,z\n"),
            ("sort a.csv --schema word,tag", "b,x\nword,z\n"),
            ("cat headed.csv --schema word,tag --select word", "word\nb\n"),
            ("join own.csv hive --schema word,tag -k word", "word,city,tag\nb,Oslo,x\n"),
        ],
    );
}

#[test]
fn a_tab_in_a_cell_leaves_hive_text_what_it_is() {
    let scratch =
        with(&[("t/0", "b\x01p\tq\n"), ("t/1", "c\x01\t\na\x01z\n"), ("a.tsv", "b\x01\t1\n")]);
    assert_prints(
        &scratch,
        &[("sort t -k 1 --select 1", "a\nb\nc\n"), ("cat a.tsv --select 2", "1\n")],
    );
}

#[test]
fn wide_headers_are_matched_in_any_order() {
    let names: Vec<String> = (0..20_000).map(|n| format!("Ünï{n}")).collect();
    let table = |names: &[String]| format!("{}\n{}\n", names.join(","), names.join("x,") + "x");
    let reversed: Vec<String> = names.iter().rev().cloned().collect();
    let scratch = with(&[("a.csv", &table(&names)), ("b.csv", &table(&reversed))]);
    let row = table(&names).split_once('\n').unwrap().1.to_owned();
    assert!(scratch.bykey("cat a.csv b.csv").ok() == table(&names) + &row);
    assert_eq!(scratch.bykey("diff a.csv b.csv").ok().lines().count(), 1);
    let joined = scratch.bykey("join a.csv b.csv -k Ünï7").ok();
    assert_eq!(joined.matches("_right").count(), 19_999);
}

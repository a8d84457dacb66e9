//! `--partition-by`.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::support::{Scratch, assert_same, budgets, run_in_process, seeds};
use crate::with_files;

const TABLE: &str = "id,k,v\n3,a,30\n2,../x,20\n4,,40\n1,a,10\n";
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The file of each partition of the result `name`, which must hold those, `_SUCCESS` and nothing else.
#[track_caller]
fn partitions(scratch: &Scratch, name: &str) -> BTreeMap<String, Vec<u8>> {
    let (root, mut files) = (scratch.path(name), BTreeMap::new());
    assert!(root.join("_SUCCESS").exists());
    for entry in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(&root).unwrap().to_str().unwrap();
        if entry.file_type().is_file() && path != "_SUCCESS" {
            let (directory, _) = path.split_once("/part-r-00000").expect(path);
            let earlier = files.insert(directory.to_owned(), std::fs::read(entry.path()).unwrap());
            assert!(earlier.is_none(), "{path}");
        }
    }
    files
}

/// Asserts that the result `name` has the `expected` directories and texts.
#[track_caller]
fn assert_partitions(scratch: &Scratch, name: &str, expected: &[(&str, &str)], context: &str) {
    let text = |(directory, bytes)| (directory, String::from_utf8(bytes).unwrap());
    let expected =
        expected.iter().map(|&(directory, text)| (directory.replace("NULL", NULL), text.into()));
    let actual = BTreeMap::from_iter(partitions(scratch, name).into_iter().map(text));
    assert_eq!(actual, BTreeMap::from_iter(expected), "{context}");
}

#[test]
fn every_command_writes_its_result_without_the_columns() {
    let scratch = with_files(&[
        ("t.csv", TABLE),
        ("u.csv", "id,city\n1,Oslo\n3,Oslo\n"),
        ("bare", "1\ta\tx\n2\tb\n"),
        ("ended", "a|b|\n1|x|\n"),
        ("lines.jsonl", "{\"k\":\"\",\"v\":1}\n{\"k\":null,\"v\":2}\n"),
        ("empty.csv", ""),
    ]);
    let cases: [(&str, &[(&str, &str)]); 13] = [
        (
            "cat t.csv --partition-by k",
            &[
                ("k=a", "id,v\n3,30\n1,10\n"),
                ("k=..%2Fx", "id,v\n2,20\n"),
                ("k=NULL", "id,v\n4,40\n"),
            ],
        ),
        ("sort t.csv -k id --where \"k = 'a'\" --partition-by K", &[("k=a", "id,v\n1,10\n3,30\n")]),
        (
            "cat u.csv --partition-by city --crlf --output-format tsv",
            &[("city=Oslo", "id\r\n1\r\n3\r\n")],
        ),
        ("cat u.csv --partition-by city --null Oslo", &[("city=NULL", "id\n1\n3\n")]),
        ("group u.csv -k 2 --agg count --partition-by city", &[("city=Oslo", "count\n2\n")]),
        ("join t.csv u.csv -k 1 --partition-by city,k", &[("city=Oslo/k=a", "id,v\n1,10\n3,30\n")]),
        (
            "sql \"select id, id % 2 as odd from 'u.csv' order by id desc\" --partition-by odd",
            &[("odd=1", "id\n3\n1\n")],
        ),
        ("cat bare --partition-by 3", &[("c3=x", "1\ta\n"), ("c3=NULL", "2\tb\n")]),
        (
            "cat bare --schema n,k,v --select k,n --partition-by k",
            &[("k=a", "1\n"), ("k=b", "2\n")],
        ),
        (
            "cat bare --set 'z=c1 * 2' --select 2,z --partition-by z",
            &[("z=2", "a\n"), ("z=4", "b\n")],
        ),
        ("cat ended -d '|' --partition-by b", &[("b=x", "a|\n1|\n")]),
        ("cat lines.jsonl --partition-by k", &[("k=", "{\"v\":1}\n"), ("k=NULL", "{\"v\":2}\n")]),
        ("cat empty.csv --partition-by k", &[]),
    ];
    for (job, expected) in cases {
        scratch.bykey(&format!("{job} -o out --overwrite")).ok();
        assert_partitions(&scratch, "out", expected, job);
    }
    let plan = scratch.bykey("cat t.csv --partition-by k,v -o new --explain").ok();
    assert!(plan.starts_with("Write partitions by k, v in new\n"), "{plan}");
}

#[test]
fn a_row_that_has_only_partition_values_is_read_back() {
    for (name, rows) in [
        ("t.csv", "a,b,k\n,,x\n1,,x\n,,y\n"),
        ("t.csv", "a,k\n,x\n1,x\n,y\n"),
        ("t.tsv", "a\tk\n\tx\n1\tx\n\ty\n"),
    ] {
        let scratch = with_files(&[(name, rows)]);
        scratch.bykey(&format!("cat {name} --partition-by k -o out/{name}")).ok();
        let read = scratch.bykey(&format!("cat out/{name} --header")).ok();
        assert_eq!(read.replace("\"\"", ""), rows);
        let count = format!("sql \"select count(*) as n from 'out/{name}'\"");
        assert_eq!(scratch.bykey(&count).ok(), "n\n3\n", "{rows}");
    }
}

#[test]
fn a_graph_program_takes_the_flag() {
    let clicks = "user,time\nann,2016-11-26 10:00:00\nbob,2016-11-26 11:00:00\n";
    let scratch = with_files(&[("clicks.csv", clicks)]);
    for format in ["csv", "jsonl"] {
        let flags = format!(
            "clicks.csv {format} --header --partition-by user,events --output-format {format}"
        );
        scratch.program(env!("CARGO_BIN_EXE_sessions"), &flags).ok();
        let rows =
            format!("cat {format} --format {format} --select user,start --output-format csv");
        assert_eq!(scratch.bykey(&rows).ok(), clicks.replace("time", "start"));
        let directories = Vec::from_iter(partitions(&scratch, format).into_keys());
        assert_eq!(directories, ["user=ann/events=1", "user=bob/events=1"]);
    }
}

#[test]
fn each_epoch_is_partitioned() {
    let scratch = with_files(&[
        ("t/1/a.csv", "k,v\na,1\nb,2\n"),
        ("t/1/_SUCCESS", ""),
        ("t/2/a.csv", "k,v\na,5\n"),
        ("t/2/_SUCCESS", ""),
    ]);
    let job = "group t -k k --agg sum:v --follow -o out";
    for until in [1, 2] {
        scratch.bykey(&format!("{job} --partition-by k --until {until}")).ok();
    }
    assert_partitions(&scratch, "out/2", &[("k=a", "diff,sum_v\n-1,1\n+1,6\n")], job);
    scratch.bykey(&format!("{job} --until 2")).fails(1, &["--partition-by"]);
}

#[test]
fn what_cannot_be_written_is_refused_and_leaves_nothing() {
    let long = |value: String| format!("k,v\n{value},1\n");
    let scratch = with_files(&[
        ("t.csv", TABLE),
        ("twice.csv", "k,K,v\n1,2,3\n"),
        ("long.csv", &long("x".repeat(300))),
        ("escaped.csv", &long("/".repeat(85))),
    ]);
    let before = scratch.list("");
    for (job, status, words) in [
        ("cat t.csv --partition-by k", 2, "-o DIR"),
        ("cat t.csv --partition-by k --parts 2 -o out", 2, "--parts"),
        ("sort t.csv -k id --partition-by k --cuts 2 -o out", 2, "--cuts"),
        ("group t.csv -k id --exec cat --partition-by k -o out", 2, "--exec"),
        ("cat t.csv --partition-by city -o out", 2, "no column \"city\""),
        ("cat t.csv --select id,v --partition-by k -o out.jsonl", 2, "no column \"k\""),
        ("cat t.csv --partition-by k,id,v -o out", 2, "no column is left"),
        ("cat t.csv --partition-by k,2 -o out", 2, "given twice"),
        ("cat twice.csv --partition-by k -o out", 2, "several columns"),
        ("cat long.csv --partition-by k -o out", 1, "has 302 bytes"),
        ("cat escaped.csv --partition-by k -o out", 1, "has 257 bytes"),
    ] {
        scratch.bykey(job).fails(status, &[words]);
        assert_eq!(scratch.list(""), before, "{job}");
    }
}

/// Values as CSV spells them.
const VALUES: [&str; 10] =
    ["a", "", "../x", "a=b", "\"x,y\"", "\"two\nlines\"", "50%2F", "é ü", "_x", NULL];

fn random_table(random: &mut Rng) -> String {
    let mut table = "id,k,note,n\n".to_owned();
    for id in 0..[3, 200, 1500][random.usize(..3)] {
        // Some partitions are large, and others have a row or two.
        let k = if random.bool() { "large" } else { VALUES[random.usize(..VALUES.len())] };
        let (note, n) = (VALUES[random.usize(..VALUES.len())], random.u8(..3).min(random.u8(..3)));
        table += &format!("{id},{k},{note},{n}\n");
    }
    table
}

#[test]
fn a_result_reads_back_equal_and_has_the_same_bytes_on_any_workers() {
    let mut formats = vec!["csv", "csv --compress gzip", "jsonl", "rcfile"];
    formats.extend(["parquet", "arrow"].iter().filter(|_| cfg!(feature = "parquet")));
    for seed in seeds(12) {
        let (scratch, mut random) = (Scratch::new(), Rng::with_seed(seed));
        let table = scratch.path("t.csv").display().to_string();
        let format = formats[seed as usize % formats.len()];
        scratch.write("t.csv", random_table(&mut random));
        let (by, others) = [("k", "id,note,n"), ("n,k", "id,note")][random.usize(..2)];
        let job = [
            format!("cat {table} --header"),
            format!("sort {table} -k note,id:num:desc"),
            format!(
                "sql \"select id + 1 as id, k, note, n * 2 as n from '{table}' order by note\""
            ),
        ];
        let job = format!("{} -q --output-format {format}", job[random.usize(..3)]);
        let context = format!("seed {seed}: {job} --partition-by {by}");
        scratch.bykey(&format!("{job} -o flat")).ok();
        scratch.bykey(&format!("{job} --partition-by {by} -o out --processes 2 -w 2")).ok();

        // A stable sort shows whether each file has the result's order.
        let read = |name: &str, columns: &str| {
            let format = format.split(' ').next().unwrap();
            let schema = if format == "rcfile" {
                format!("--serde text --schema {columns}")
            } else {
                "".into()
            };
            let flags =
                format!("--format {format} {schema} --select id,k,note,n --output-format csv");
            // Formats differ in where nulls sort.
            let keys = format!("--set \"key=coalesce(k, '')\" -k {}", by.replace('k', "key"));
            scratch.bykey(&format!("sort {name} {keys} {flags}")).ok()
        };
        let unquoted = |rows: String| rows.replace("\"\"", "");
        let [out, flat] = [read("out", others), read("flat", "id,k,note,n")].map(unquoted);
        assert_same(out.as_bytes(), flat.as_bytes(), &context);

        let expected = partitions(&scratch, "out");
        for nth in [1, random.usize(2..5)] {
            let workers = random.usize(1..=3);
            let line = format!("{job} --partition-by {by} -w {workers} -o @again --overwrite");
            run_in_process(&scratch, &line, budgets(workers)[nth]).expect(&context);
            assert!(partitions(&scratch, "again") == expected, "{context}: budget {nth}");
        }
    }
}

#[test]
fn many_small_partitions_and_a_large_one_need_few_descriptors() {
    let row = |id: usize| format!("{}\t{id:060}\n", if id.is_multiple_of(100) { id } else { 1 });
    let scratch = with_files(&[("t", &String::from_iter((0..50_000).map(row)))]);
    let job = "$BYKEY cat t --partition-by 1 -o out -m 64M --processes 2 -w 1";
    scratch.shell(&format!("ulimit -n 64; {job}")).ok();
    let files = partitions(&scratch, "out");
    let large = (0..50_000).filter(|id| id % 100 != 0).map(|id| format!("{id:060}\n"));
    assert_eq!((files.len(), &files["c1=700"]), (501, &format!("{:060}\n", 700).into_bytes()));
    assert_same(&files["c1=1"], String::from_iter(large).as_bytes(), job);
}

#[cfg(feature = "parquet")]
#[test]
fn duckdb_and_pyarrow_read_it_back_and_the_recorded_order_is_true() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let python = root.join("benches/.work/venv/bin/python");
    if !python.exists() {
        return crate::support::skip(&format!("{} is absent", python.display()));
    }
    let scratch = Scratch::new();
    let script =
        scratch.program(python.to_str().unwrap(), "").arg(root.join("tests/partitions/peers.py"));
    let outcome = script.arg(crate::support::BYKEY).run();
    assert!(outcome.status.success(), "{outcome}");
}

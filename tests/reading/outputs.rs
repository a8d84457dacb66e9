//! Outputs' formats, names and bytes.

use fastrand::Rng;

use crate::support::{Scratch, assert_same, budgets, run_in_process};
use crate::table::Table;
use crate::{script, with};

#[test]
fn encoded_bytes_do_not_depend_on_workers_or_budget() {
    let (scratch, table) = (Scratch::new(), Table::random(&mut Rng::with_seed(2), 60_000));
    scratch.write("in.csv", table.text("\n"));
    assert!(scratch.read("in.csv").len() > 1 << 20, "several blocks");
    for (name, flags) in [
        ("out.csv.gz", "--crlf"),
        ("out.csv.zst", ""),
        ("out.rc", "--compress snappy"),
        ("out.seq", ""),
    ] {
        let written = |budget| {
            let line = format!("cat @in.csv --header -o @{name} {flags}");
            run_in_process(&scratch, &line, budget).unwrap();
            scratch.read(name)
        };
        assert!(written(budgets(1)[0]) == written(budgets(3)[2]), "{name}");
        let numbers = scratch.bykey(&format!("cat {name} --select 2 --no-header")).ok();
        let expected: String = (0..60_000).map(|n| format!("{n}\n")).collect();
        assert_same(numbers.trim_start_matches("n\n").as_bytes(), expected.as_bytes(), name);
    }
}

#[test]
fn the_format_is_the_inputs_unless_named() {
    let scratch = with(&[("a.csv", "k;v\n\"007\";\"x,y\"\n"), ("hive", "a\x01\\N\x01\n")]);
    let outputs = [
        ("a.csv -o out", "out", "k;v\n\"007\";\"x,y\"\n"),
        ("a.csv -o out.csv --crlf", "out.csv", "k;v\r\n\"007\";\"x,y\"\r\n"),
        ("a.csv -o out.tsv", "out.tsv", "k\tv\n007\tx,y\n"),
        ("a.csv -o out --output-format csv", "out", "k,v\n007,\"x,y\"\n"),
        ("a.csv -o out --output-format hive", "out", "k\x01v\n007\x01x,y\n"),
        ("hive -o out.tsv", "out.tsv", "a\t\\N\t\n"),
        ("hive -o out.csv", "out.csv", "a,,\"\"\n"),
    ];
    for (flags, name, expected) in outputs {
        scratch.bykey(&format!("cat {flags}")).ok();
        assert_eq!(scratch.text(name), expected, "{flags}");
    }
    script(&scratch, "bykey cat hive -o a.rc && bykey cat a.rc -o copy").ok();
    assert_eq!(scratch.read("copy"), scratch.read("a.rc"));
    assert_eq!(scratch.bykey("cat a.rc -o /dev/stdout").ok(), "a\t\\N\t\n");
    scratch.bykey("cat a.rc -o copy --crlf").fails(2, &["--output-format"]);
}

#[test]
fn a_cell_that_the_output_cannot_hold_is_an_error() {
    for cell in ["a\tb", "\"a\nb\""] {
        let scratch = with(&[("a.csv", &format!("k,v\n1,{cell}\n"))]);
        scratch.bykey("sort a.csv -k k -o out.tsv").fails(1, &["line 2", "--output-format"]);
        assert_eq!(scratch.list(""), ["a.csv"]);
    }
}

#[test]
fn parts_have_hadoops_names_and_are_read_back() {
    let text = "k,v\na,\"x\ny\"\nb,\"1,2\"\n";
    let scratch = with(&[("a.csv", text)]);
    let forms = [("out", "", ""), ("gz", "--compress gzip", ".gz"), ("out.csv", "", "")];
    for (directory, flags, extension) in forms {
        scratch.bykey(&format!("sort a.csv -k k --cuts b,c -o {directory} {flags}")).ok();
        let names = (0..3).map(|part| format!("part-r-0000{part}{extension}"));
        assert!(names.eq(scratch.list(directory).into_iter().skip(1)));
        assert_eq!(scratch.bykey(&format!("sort {directory} -k k")).ok(), text);
    }
    assert_eq!(scratch.text_parts("out")[1..], ["k,v\nb,\"1,2\"\n", "k,v\n"]);
    assert_eq!(scratch.bykey("sort out.csv -k 1 --header").ok(), text);
    scratch.bykey("sort out -k 1 --header").fails(2, &["--format csv"]);
}

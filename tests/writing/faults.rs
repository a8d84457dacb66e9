//! What cannot be written is an error with a way out, and leaves no file.

use crate::{assert_writes, with};

#[test]
fn flags_that_the_format_lacks_are_refused() {
    let scratch = with(&[("a.tsv", "1\n")]);
    let cases: [(&str, &[&str]); 7] = [
        ("cat a.tsv -o a.orc", &["ORC", ".parquet"]),
        ("cat a.tsv --output-format orc", &["--output-format parquet"]),
        ("cat a.tsv -o a.parquet --compress xz", &["xz", "zstd"]),
        ("cat a.tsv -o a.arrow --compress snappy", &["zstd or lz4"]),
        ("cat a.tsv -o a.jsonl --output-delimiter ,", &["--output-delimiter", "jsonl"]),
        ("cat a.tsv -o a.parquet --crlf", &["--crlf", "parquet"]),
        ("group a.tsv -k 1 --exec cat -o a.parquet", &["reducer", "bykey cat"]),
    ];
    for (line, words) in cases {
        scratch.bykey(line).fails(2, words);
    }
    assert_eq!(scratch.list(""), ["a.tsv"]);
}

#[test]
fn text_that_is_not_utf8_is_never_replaced() {
    let scratch = with(&[]);
    scratch.write("a.csv", b"name\ncaf\xe9\n");
    // Two cells that are UTF-8 only together.
    scratch.write("halves.csv", b"name\n\xc3\n\xa9\n");
    scratch.write("header.csv", b"caf\xe9\nx\n");
    for output in ["out.parquet", "out.arrow", "out.jsonl"] {
        for (input, shown) in [("a", "caf\\xe9"), ("halves", "\\xc3"), ("header", "caf\\xe9")] {
            scratch
                .bykey(&format!("cat {input}.csv --header -o {output}"))
                .fails(1, &[shown, "UTF-8", "--encoding"]);
        }
    }
    assert_eq!(scratch.list("").len(), 3);
    assert_writes(&scratch, "cat a.csv --encoding latin1", "name:Utf8", &["café"]);
}

#[test]
fn a_value_that_does_not_fit_its_declared_type_is_not_rounded() {
    let cases = [
        ("tinyint", "128", "out of range"),
        ("int", "1.5", "decimal places"),
        ("bigint", "x", "not a number"),
        ("decimal(5,2)", "1.234", "decimal places"),
        ("decimal(5,2)", "1000", "out of range"),
        ("decimal(38,0)", "1e38", "out of range"),
        ("float", "1e39", "out of range"),
        ("double", "1e400", "out of range"),
        ("date", "2016-11-26 01:00:00", "more precise"),
        ("timestamp", "2016-11-26 01:00:00.0000001", "more precise"),
        ("boolean", "maybe", "true or false"),
    ];
    for (kind, cell, problem) in cases {
        let scratch = with(&[("a.tsv", &format!("{cell}\n"))]);
        let line = format!("cat a.tsv --schema 'v:{kind}' -o a.parquet");
        scratch.bykey(&line).fails(1, &["column \"v\"", cell, problem, "--schema"]);
        assert_eq!(scratch.list(""), ["a.tsv"]);
    }
    let scratch = with(&[("a.tsv", "1.500\n")]);
    assert_writes(&scratch, "cat a.tsv --schema 'v:decimal(5,2)'", "v:Decimal128(5,2)", &["1.50"]);
}

#[test]
fn a_row_with_more_cells_than_columns_is_an_error() {
    let scratch = with(&[("a.tsv", "1\ta\n2\tb\tlost\n")]);
    scratch.bykey("cat a.tsv -o a.parquet").fails(1, &["\"lost\"", "--schema"]);
    assert_writes(
        &scratch,
        "cat a.tsv --schema a,b,c",
        "a:Int64 b:Utf8 c:Utf8",
        &["1|a|NULL", "2|b|lost"],
    );
}

#[test]
fn too_little_memory_is_refused_with_a_figure_that_works() {
    let names = Vec::from_iter((0..1000).map(|column| format!("c{column}"))).join(",");
    let scratch = with(&[("a.csv", &format!("{names}\n{}\n", ["1"; 1000].join(",")))]);
    let message = scratch
        .bykey("cat a.csv --header -o a.parquet -m 30M -w 1")
        .fails(2, &["1000 column", "--memory"]);
    assert_eq!(scratch.list(""), ["a.csv"]);
    let figure = message.split_once("--memory ").unwrap().1.split(' ').next().unwrap();
    scratch.bykey(&format!("cat a.csv --header -o a.parquet -m {figure} -w 1")).ok();
}

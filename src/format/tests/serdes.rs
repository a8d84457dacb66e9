//! Telling an RCFile's serde, and binary values.

use std::io;

use super::support::*;
use crate::format::hadoop::ContainerKind::RcFile;
use crate::format::hadoop::Serde::{self, Binary, Text};

fn table(schema: &str, serde: Serde, groups: &[&str]) -> io::Result<Vec<u8>> {
    let options = options(Some(schema), Some(serde));
    write(RcFile, None, &options, options.schema.as_ref().unwrap().names().len(), groups)
}

#[test]
fn the_first_rows_decide_where_they_can() {
    let cases = [
        ("s:string,n:int", "a\t1\nb\t1000\n"),
        ("s:string,n:int", "a\t\\N\nb\t5\n"),
        ("s:string,d:date", "\t2016-11-26\n"),
        ("s:string,b:boolean", "a\ttrue\n"),
        ("s:string,t:string", "a\tb\n"),
        ("s:string,t:string", "\t\\N\n"),
    ];
    for (schema, rows) in cases {
        for serde in [Text, Binary] {
            let file = table(schema, serde, &[rows]).unwrap();
            let lines = read(&file, &options(Some(schema), None));
            assert_same(&lines.unwrap(), rows.as_bytes(), (schema, serde));
        }
    }
    let loaded = table("n:int", Text, &["n/a\n12\n"]).unwrap();
    assert_eq!(read(&loaded, &options(Some("n:int"), None)).unwrap(), b"n/a\n12\n");
}

#[test]
fn rows_that_could_be_either_ask_for_the_serde() {
    let cases: [(_, _, &[_]); 5] = [
        ("n:int", Text, &["1\n2\n"]),
        ("n:int", Binary, &["49\n50\n"]),
        ("s:string,t:string", Text, &["a\t\n"]),
        ("s:string,t:string", Binary, &["a\t\\N\n"]),
        ("s:string,t:string", Binary, &["a\tb\n", "a\t\\N\n"]),
    ];
    for (schema, serde, groups) in cases {
        let file = table(schema, serde, groups).unwrap();
        assert_refused(read(&file, &options(Some(schema), None)), "--serde");
        let lines = read(&file, &options(Some(schema), Some(serde))).unwrap();
        assert_eq!(lines, groups.concat().as_bytes());
    }
}

#[test]
fn binary_cells_without_a_schema_are_refused() {
    let cases = [
        ("string", "\"\""),
        ("boolean", "true"),
        ("tinyint", "-3"),
        ("smallint", "300"),
        ("smallint", "-300"),
        ("int", "9"),
        ("bigint", "860000000000001"),
        ("float", "0.1"),
        ("double", "0.1"),
        ("date", "2016-11-26"),
        ("timestamp", "2016-11-26 12:34:56"),
        ("decimal(5,2)", "1.25"),
    ];
    for (kind, cell) in cases {
        let (schema, cell) = (format!("c:{kind}"), format!("{cell}\n"));
        for groups in [&[&*cell][..], &["\\N\n", &cell]] {
            let file = table(&schema, Binary, groups).unwrap();
            assert_refused(read(&file, &options(None, None)), "--schema");
            assert_refused(read(&file, &options(None, Some(Binary))), "--schema");
            assert_refused(read(&file, &options(Some("c"), None)), "--s");
            assert_refused(read(&file, &options(Some("c"), Some(Binary))), "c:bigint");
        }
    }
}

#[test]
fn a_column_without_a_type_is_a_string_unless_it_may_be_a_binary_number() {
    for (stored, serde, rows, given) in [
        ("s,n", Text, "a\t1\nb\t\\N\n", "s,n"),
        ("s,n", Text, "a\t1\nb\t2\n", "s,n"),
        ("s,t", Binary, "\tabc\nabc\t\\N\n", "s,t"),
        ("s,n:int", Binary, "abc\t1000\n", "s,n:int"),
    ] {
        let file = table(stored, serde, &[rows]).unwrap();
        for serde in [None, Some(serde)] {
            assert_same(&read(&file, &options(Some(given), serde)).unwrap(), rows.as_bytes(), rows);
        }
    }
    // 65 is stored as the letter A.
    let file = table("n:int,m:int", Binary, &["1000\t65\n"]).unwrap();
    assert_refused(read(&file, &options(Some("n:int,m"), None)), "m:bigint");
    let file = table("n:int", Binary, &["65\n", "1000\n"]).unwrap();
    assert_refused(read(&file, &options(Some("n"), None)), "n:bigint");
}

#[test]
fn odd_text_is_still_text() {
    let plain = options(None, None);
    let columns: [&[u8]; 5] = [
        b"\xb1\xb1\xbe\xa9\n\xc9\xcf\xba\xa3\n",
        b"\xc4\xd0\n\xc5\xae\n",
        b"\"12\tWEIBO\"\n",
        b"1\x0222\n",
        "男\n¿\n".as_bytes(),
    ];
    for lines in columns {
        assert_eq!(
            read(&write(RcFile, None, &plain, 1, &[lines]).unwrap(), &plain).unwrap(),
            lines
        );
    }
    let groups: [&[u8]; 2] = [b"a\nbcd\n", b"caf\xe9\n"];
    let file = write(RcFile, None, &plain, 1, &groups).unwrap();
    assert_eq!(read(&file, &plain).unwrap(), groups.concat());
}

#[test]
fn a_wrong_schema_or_serde_is_refused() {
    let file = table("n:bigint", Binary, &["1\n", "5000000000\n"]).unwrap();
    assert_refused(read(&file, &options(Some("n:int"), None)), "--schema");
    let wide = table("n:bigint,m:int", Binary, &["1\t2\n"]).unwrap();
    assert_refused(read(&wide, &options(Some("n:bigint"), None)), "2 columns");
    let file = table("n:int", Text, &["12\n"]).unwrap();
    assert_refused(read(&file, &options(Some("n:int"), Some(Binary))), "--serde");
}

#[test]
fn values_are_stored_exactly_or_not_at_all() {
    let kept = [
        ("decimal(4,2)", "-1.5", "-1.50"),
        ("decimal(2,2)", "0", "0.00"),
        ("decimal(5,0)", "1e3", "1000"),
        ("double", "1e7", "1.0E7"),
        ("double", "-inf", "-Infinity"),
        ("float", "0.001", "0.001"),
        ("char(3)", "é", "é  "),
        ("int", "\"\"", "\\N"),
        ("timestamp", "1969-12-31T23:59:59.50", "1969-12-31 23:59:59.5"),
        ("timestamp", "9999-12-31 23:59:59.999999999", "9999-12-31 23:59:59.999999999"),
    ];
    for (kind, cell, printed) in kept {
        let schema = format!("c:{kind}");
        let file = table(&schema, Binary, &[&format!("{cell}\n")]).unwrap();
        let lines = read(&file, &options(Some(&schema), Some(Binary))).unwrap();
        assert_same(&lines, format!("{printed}\n").as_bytes(), kind);
    }
    let refused = [
        ("tinyint", "128"),
        ("int", "1.5"),
        ("float", "1e39"),
        ("varchar(2)", "abc"),
        ("decimal(4,2)", "0.001"),
        ("decimal(4,2)", "100"),
        ("decimal(4,2)", "1e9223372036854775807"),
        ("date", "2016-11-26 12:00"),
        ("timestamp", "2016-11-26 12:00:00+08:00"),
        ("array<int>", "1"),
    ];
    for (kind, cell) in refused {
        assert_refused(table(&format!("c:{kind}"), Binary, &[&format!("{cell}\n")]), kind);
    }
}

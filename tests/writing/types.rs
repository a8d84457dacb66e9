//! The types that columns get: those of text, of typed files, and of expressions.

use crate::support::Scratch;
use crate::{assert_writes, columns, rows, with};

#[test]
fn a_text_column_has_the_narrowest_type_that_keeps_its_values() {
    let cases = [
        ("1 -2 NA", "Int64", "1 -2 NULL"),
        (
            "9223372036854775807 -9223372036854775808",
            "Int64",
            "9223372036854775807 -9223372036854775808",
        ),
        ("9223372036854775808 1", "Decimal128(38,0)", "9223372036854775808 1"),
        ("007 1", "Utf8", "007 1"),
        ("+1 NA", "Utf8", "+1 NA"),
        ("1.5 2.25 1e2", "Decimal128(18,2)", "1.50 2.25 100.00"),
        ("0.30000000000000004 0.5 1e-20", "Float64", "0.30000000000000004 0.5 1e-20"),
        ("0.10000000000000001 1", "Decimal128(18,17)", "0.10000000000000001 1.00000000000000000"),
        ("inf 1.5", "Float64", "inf 1.5"),
        ("inf 9007199254740993", "Utf8", "inf 9007199254740993"),
        (
            "1234567890123456789012345678901234567890",
            "Utf8",
            "1234567890123456789012345678901234567890",
        ),
        ("2016-11-26 n/a", "Date32", "2016-11-26 NULL"),
        (
            "2016-11-26 2016-11-26T01:02:03.5",
            "Timestamp(µs)",
            "2016-11-26T00:00:00 2016-11-26T01:02:03.500",
        ),
        ("2016-11-26T01:02:03.123456789", "Utf8", "2016-11-26T01:02:03.123456789"),
        ("2016-11 2016-12", "Utf8", "2016-11 2016-12"),
        ("true false", "Utf8", "true false"),
        ("\\N", "Utf8", "NULL"),
    ];
    for (cells, kind, values) in cases {
        let scratch = with(&[("a.tsv", &format!("v\n{}\n", cells.replace(' ', "\n")))]);
        assert_writes(
            &scratch,
            "cat a.tsv --header",
            &format!("v:{kind}"),
            &Vec::from_iter(values.split(' ')),
        );
    }
    let scratch = with(&[("a.csv", "t\n2016-11-26T01:00:00+01:00\n")]);
    scratch.bykey("cat a.csv --header -o a.parquet").ok();
    assert_eq!(scratch.bykey("cat a.parquet").ok(), "t\n2016-11-26 00:00:00+00\n");
}

#[test]
fn input_flags_say_how_cells_are_read() {
    let scratch = with(&[
        ("de.csv", "v;d;s\n1.250,5;26.11.2016;-\n-;-;x\n"),
        ("hive", "1\x01\x01007\n\\N\x01\\N\x01\\N\n"),
        ("spaced.csv", "a, b\n1, x y\n"),
        ("escaped", "a\\tb\t1\n"),
    ]);
    let expected = ["1250.5|2016-11-26|NULL", "NULL|NULL|x"];
    assert_writes(
        &scratch,
        "cat de.csv --decimal-comma --null -",
        "v:Decimal128(18,1) d:Date32 s:Utf8",
        &expected,
    );
    let line = "sql \"select v * 2 as w, d from 'de.csv'\" --decimal-comma --null -";
    assert_writes(
        &scratch,
        line,
        "w:Decimal128(38,1) d:Date32",
        &["2501.0|2016-11-26", "NULL|NULL"],
    );
    assert_writes(&scratch, "cat hive", "c1:Int64 c2:Utf8 c3:Utf8", &["1||007", "NULL|NULL|NULL"]);
    let typed = "a:Int8 b:Utf8 c:Float32";
    assert_writes(
        &scratch,
        "cat hive --schema a:tinyint,b,c:float",
        typed,
        &["1||7.0", "NULL|NULL|NULL"],
    );
    assert_writes(&scratch, "cat hive --schema a,b,c --select c", "c:Utf8", &["007", "NULL"]);
    assert_writes(&scratch, "cat spaced.csv", "a:Int64 b:Utf8", &["1|x y"]);
    assert_writes(&scratch, "cat escaped --escaped", "c1:Utf8 c2:Int64", &["a\tb|1"]);
}

#[test]
fn a_late_cell_that_disagrees_starts_the_job_again() {
    let ones = "1,2016-11-26\n".repeat(150_000);
    let cases = [
        ("007,2016-11-26", "n:Utf8 d:Date32", "007|2016-11-26"),
        (
            "0.25,2016-11-26 01:00:00",
            "n:Decimal128(18,2) d:Timestamp(µs)",
            "0.25|2016-11-26T01:00:00",
        ),
    ];
    for (late, expected, last) in cases {
        let scratch = with(&[("a.csv", &format!("n,d\n{ones}{late}\n"))]);
        scratch.bykey("cat a.csv --header -o a.parquet").ok();
        assert_eq!(columns(&scratch, "a.parquet"), expected);
        assert_eq!(rows(&scratch, "a.parquet")[150_000..], [last]);
        let piped =
            scratch.bykey("cat --format csv --header -o b.parquet").stdin(scratch.read("a.csv"));
        piped.fails(1, &["column \"n\"", "--schema"]);
        assert_eq!(scratch.list(""), ["a.csv", "a.parquet"]);
    }
}

const TYPED: &str = "k:Int16 v:Decimal128(7,2) f:Float32 d:Date32 b:Boolean s:Utf8";

/// `t.parquet`, which has the [`TYPED`] columns.
fn with_typed_file() -> Scratch {
    let scratch = with(&[(
        "t.csv",
        "k,v,f,d,b,s\n2,1.50,0.1,2016-11-26,true,007\n1,,,,,\n2,-3.25,2.5,2016-11-27,false,x\n",
    )]);
    let schema = "'k:smallint,v:decimal(7,2),f:float,d:date,b:boolean,s:string'";
    scratch.bykey(&format!("cat t.csv --header --schema {schema} -o t.parquet")).ok();
    scratch
}

#[test]
fn a_carried_column_keeps_its_type_through_any_plan() {
    let scratch = with_typed_file();
    let sql = |query: &str| format!("sql '{query}' --table t=t.parquet");
    let each = |pattern: &str| {
        ["k", "v", "f", "d", "b", "s"]
            .map(|name| format!("{} as {name}", pattern.replace('?', name)))
            .join(", ")
    };
    let jobs = [
        "cat t.parquet --where 'k > 1' --limit 1".into(),
        "sort t.parquet -k d:desc --unique".into(),
        "group t.parquet -k s --order-by v --first 1".into(),
        "group t.parquet -k k,v,f,d,b,s --agg count --select 1,2,3,4,5,6".into(),
        "group t.parquet -k k --agg v=min:v,f=max:f,d=max:d,b=first:b,s=last:s".into(),
        "join t.parquet t.parquet -k k --how full --select 1,2,3,4,5,6".into(),
        sql("select distinct * from t"),
        sql("select * from t union all select * from t"),
        sql("select * from t except select * from t where k = 1"),
        sql(
            "with u as (select * from t order by v limit 2) select a.* from u a join u b using (k)",
        ),
        sql("select b.* from t a left join t b on a.v < b.v"),
        sql(&format!("select {} from t", each("min(?)"))),
        sql(&format!("select {} from t", each("lag(?) over (order by k)"))),
        sql(&format!("select {} from t", each("case when k = 2 then ? end"))),
        sql(&format!("select {} from t", each("(select first(?) from t)"))),
    ];
    for job in jobs {
        scratch.bykey(&format!("{job} -o out.parquet")).ok();
        assert_eq!(columns(&scratch, "out.parquet"), TYPED, "{job}");
        let text = scratch.bykey(&job).ok();
        assert_eq!(scratch.bykey("cat out.parquet").ok(), text, "{job}");
    }
    scratch.bykey("cat t.parquet --where 'k = 2' -o u.parquet").ok();
    assert_writes(
        &scratch,
        "diff t.parquet u.parquet",
        &format!("diff:Int64 {TYPED}"),
        &["-1|1|NULL|NULL|NULL|NULL|NULL"],
    );
    scratch.write("w.csv", "k,w\n1,\n2,y\n");
    let line = "join t.parquet w.csv -k k:num --select k,w";
    assert_writes(&scratch, line, "k:Int16 w:Utf8", &["1|NULL", "2|y", "2|y"]);
    // The key of a row that has no left side is the right one, so their column must hold both.
    scratch.write("y.csv", "k,w\n300,y\n");
    assert_writes(
        &scratch,
        "join t.parquet y.csv -k k --how right --select k,w",
        "k:Utf8 w:Utf8",
        &["300|y"],
    );
    assert_eq!(
        scratch.bykey("join y.csv t.parquet -k k --how full --select k").ok(),
        "k\n1\n2\n2\n300\n"
    );
    scratch.write("x.csv", "k,w\n1,a\n2,y\n");
    let cells = "k:Int64 column:Utf8 old:Utf8 new:Utf8";
    assert_writes(&scratch, "diff w.csv x.csv -k k --columns", cells, &["1|w|NULL|a"]);
}

#[test]
fn a_computed_column_has_a_type_that_loses_nothing() {
    let scratch = with_typed_file();
    let cases = [
        ("count(*)", "Int64", "3"),
        ("sum(k)", "Int64", "5"),
        ("sum(v)", "Decimal128(38,2)", "-1.75"),
        ("min(v * v)", "Decimal128(18,4)", "2.2500"),
        ("min(v + 0.001)", "Decimal128(18,3)", "-3.249"),
        ("avg(v)", "Float64", "-0.875"),
        ("min(k / 4)", "Float64", "0.25"),
        ("min(round(v, 1))", "Decimal128(18,1)", "-3.3"),
        ("min(floor(v))", "Int64", "-4"),
        ("min(cast(s as decimal(9, 3))) filter (where b)", "Decimal128(38,3)", "7.000"),
        ("max(coalesce(v, 100))", "Decimal128(18,2)", "100.00"),
        ("max(length(s))", "Int64", "3"),
        ("max(d) - min(d)", "Int64", "1"),
        ("max(d + interval 1 hour) - min(d + interval 0 hour)", "Duration(µs)", "PT90000S"),
        ("max(k) > 1", "Boolean", "true"),
        ("max(s) || ''", "Utf8", "x"),
        ("''", "Utf8", ""),
        ("cast(null as int)", "Int64", "NULL"),
        ("null", "Null", "NULL"),
        ("sum(k) * 9223372036854775807", "Decimal128(38,0)", "46116860184273879035"),
    ];
    let list =
        Vec::from_iter(cases.iter().enumerate().map(|(at, case)| format!("{} as x{at}", case.0)));
    let types =
        Vec::from_iter(cases.iter().enumerate().map(|(at, case)| format!("x{at}:{}", case.1)));
    let line = format!("sql \"select {} from 't.parquet'\"", list.join(", "));
    assert_writes(&scratch, &line, &types.join(" "), &[&cases.map(|case| case.2).join("|")]);
    scratch
        .bykey(&format!("{line} --output-format parquet"))
        .fails(1, &["out of range", "column 20", "VARCHAR", "-o"]);

    let types = "k:Int64 count:Int64 sum_v:Decimal128(38,2) mean_v:Float64 max_d:Date32";
    let expected = ["1|1|NULL|NULL|NULL", "2|2|-1.75|-0.875|2016-11-27"];
    assert_writes(
        &scratch,
        "group t.csv -k k --agg count,sum:v,mean:v,max:d:time",
        types,
        &expected,
    );
}

#[test]
fn json_keeps_its_kinds_and_its_digits() {
    let lines = "{\"n\":1.50,\"i\":7,\"b\":true,\"s\":\"7\",\"o\":{\"a\":[1,null]},\"z\":null}\n";
    let scratch = with(&[
        ("a.jsonl", lines),
        ("a.csv", "n,z,s,d\n1.50,007,\"a\"\"\n\\\",2016-11-26\n.5,,é\u{1},\n"),
    ]);
    let types = "n:Decimal128(18,2) i:Int64 b:Boolean s:Utf8 o:Utf8 z:Utf8";
    assert_writes(&scratch, "cat a.jsonl", types, &["1.50|7|true|7|{\"a\":[1,null]}|NULL"]);
    assert_eq!(scratch.bykey("cat out.parquet --output-format jsonl").ok(), lines);
    assert_eq!(scratch.bykey("cat a.jsonl --select n,i,b,s,o,z").ok(), lines);
    assert_eq!(
        scratch.bykey("cat a.csv --header --output-format jsonl").ok(),
        "{\"n\":1.50,\"z\":\"007\",\"s\":\"a\\\"\\n\\\\\",\"d\":\"2016-11-26\"}\n\
         {\"n\":0.5,\"z\":null,\"s\":\"é\\u0001\",\"d\":null}\n"
    );
}

#[test]
fn the_numbers_in_a_field_of_json_are_guessed_as_a_columns_are() {
    let scratch =
        with(&[("a.jsonl", "{\"a\":{\"i\":1,\"n\":1.5,\"o\":{\"b\":true}}}\n{\"a\":{\"n\":2}}\n")]);
    let types = "a.i:Int64 a.n:Decimal128(18,1) a.o.b:Boolean a.o:Utf8";
    let expected = ["1|1.5|true|{\"b\":true}", "NULL|2.0|NULL|NULL"];
    assert_writes(&scratch, "cat a.jsonl --select a.i,a.n,a.o.b,a.o", types, &expected);
    assert_eq!(
        scratch.bykey("cat a.jsonl --select a.o --limit 1").ok(),
        "{\"a.o\":{\"b\":true}}\n"
    );
}

#[test]
fn a_timestamp_with_a_zone_says_so_in_text() {
    let scratch = with(&[
        ("a.csv", "k,t\n1,2016-11-26T01:00:00Z\n"),
        ("b.csv", "k,t\n2,2016-11-27T01:00:00Z\n"),
    ]);
    for name in ["a", "b"] {
        scratch.bykey(&format!("cat {name}.csv --header -o {name}.parquet")).ok();
    }
    let jobs = [
        "sort a.parquet -k t",
        "group a.parquet -k t --agg count",
        "join a.parquet a.parquet -k k",
        "diff a.parquet b.parquet",
        "diff a.parquet b.parquet -k k --columns",
        "sql \"select max(t) + interval 0 hour from 'a.parquet'\"",
        "cat a.parquet --output-format jsonl",
    ];
    for job in jobs {
        let text = scratch.bykey(job).ok();
        assert!(
            text.contains("2016-11-26 01:00:00+00") && !text.contains("+00+00"),
            "{job}: {text}"
        );
    }
    scratch.bykey("diff a.parquet b.parquet -o d.parquet").ok();
    assert_eq!(columns(&scratch, "d.parquet"), "diff:Int64 k:Int64 t:Timestamp(µs,\"UTC\")");
}

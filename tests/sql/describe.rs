//! `DESCRIBE`.

use crate::support::Scratch;
use crate::{small_tables, sql};

const HEADER: &str = "column_name\tcolumn_type\n";

#[test]
fn a_table_is_named_as_in_from() {
    let scratch = small_tables();
    let expected = format!("{HEADER}id\tnumber\nk\tnumber\nv\tnumber\ns\ttext\nd\tdate\n");
    for query in [
        "describe t",
        "DESC TABLE t;",
        "describe 'tables/t.csv'",
        "describe read('tables/t.csv', format => 'csv')",
        "describe from t",
        "describe (select * from t)",
        "create view w as select * from t; describe w",
    ] {
        assert_eq!(sql(&scratch, query, "--tables tables").ok(), expected, "{query}");
    }
    let piped = sql(&scratch, "describe '-'", "--format csv").stdin(scratch.read("tables/t.csv"));
    assert_eq!(piped.ok(), expected);
    let unnamed = sql(&scratch, "describe '-'", "--no-header").stdin("1\tx\n").ok();
    assert_eq!(unnamed, format!("{HEADER}c1\tnumber\nc2\ttext\n"));
    assert_eq!(sql(&scratch, "describe '-'", "").stdin("").ok(), HEADER);
}

#[test]
fn a_query_is_not_run() {
    let query = "describe select s, avg(v) as m, max(cast(s as int)) > 1 as big from t group by s";
    let described = sql(&small_tables(), query, "--tables tables --processes 2").ok();
    assert_eq!(described, format!("{HEADER}s\ttext\nm\tdouble\nbig\tboolean\n"));
}

#[test]
fn a_typed_file_shows_its_own_types_too() {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", "{\"id\":1,\"price\":1.50}\n");
    scratch.bykey("cat in.jsonl --schema id:int,price:float -o in.parquet").ok();
    assert_eq!(
        sql(&scratch, "describe select *, id + 1 as next from 'in.parquet'", "").ok(),
        "column_name\tcolumn_type\tstored_type\nid\tnumber\tint32\nprice\tdouble\tfloat32\nnext\tnumber\t\n"
    );
}

#[test]
fn partition_columns_come_after_those_of_the_files() {
    let scratch = Scratch::new();
    scratch.write("in/dt=2016-11-26/a.csv", "user,pages\nann,3\n");
    scratch.write("in/dt=2016-11-27/a.csv", "user,pages\nbob,4\n");
    for query in ["describe 'in'", "describe select * from 'in' where dt = '2016-11-27'"] {
        let described = sql(&scratch, query, "").ok();
        assert_eq!(described, format!("{HEADER}user\ttext\npages\tnumber\ndt\tdate\n"));
    }
}

#[test]
fn a_column_with_no_value_in_the_sample_is_read_through() {
    let scratch = Scratch::new();
    let rows = format!("{},\n", "x".repeat(200)).repeat(30_000);
    scratch.write("in.csv", format!("note,late\n{rows}y,7\n{rows}"));
    let described = sql(&scratch, "describe 'in.csv'", "").ok();
    assert_eq!(described, format!("{HEADER}note\ttext\nlate\tnumber\n"));
}

#[test]
fn mistakes_are_named() {
    for (query, flags, problem) in [
        ("describe tt", "", "there is no table"),
        ("describe select (k from t", "", "syntax error"),
        ("describe t; select 1", "", "a second query"),
        ("describe 'days'", "--follow -o out", "DESCRIBE is not supported in a live job"),
    ] {
        let scratch = small_tables();
        scratch.write("days/1/_SUCCESS", "");
        sql(&scratch, query, &format!("--tables tables {flags}")).fails(2, &[problem]);
    }
}

#[test]
fn whole_lines_do_not_pass_for_a_column() {
    let scratch = Scratch::new();
    scratch.write("in.txt", "code;name\n1;ann\n2;bob\n");
    sql(&scratch, "describe 'in.txt'", "").fails(2, &["-d ';'"]);
    let described = sql(&scratch, "describe 'in.txt'", "-d ';'").ok();
    assert_eq!(described, format!("{HEADER}code\tnumber\nname\ttext\n"));
}

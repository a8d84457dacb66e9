//! How a query finds and reads its tables and parameters.

use crate::support::Scratch;
use crate::{small_tables, sql};

#[test]
fn hives_tables_have_no_header_and_take_a_schema() {
    let scratch = Scratch::new();
    scratch.write("all/part-0", "861\x01x\n862\x01\\N\n863\x01z\n");
    scratch.write("active/part-0", "863\n862\n");
    let flags =
        "--table all_imei=all --table active_imei=active --schema imei,wm --output-format tsv";
    let query = "select a.imei, b.wm is null from all_imei a join active_imei b where a.imei = b.imei order by 1";
    assert_eq!(sql(&scratch, query, flags).ok(), "862\ttrue\n863\ttrue\n");
    assert_eq!(sql(&scratch, "select c1 + 1 from 'all' where c2 is null", "").ok(), "863\n");
}

#[test]
fn read_takes_the_input_flags_for_one_table() {
    let scratch = small_tables();
    scratch.write("n.tbl", "1|1,5|\n2|2,5|\n");
    let query = "select id, t.s, n from t join read('n.tbl', schema => 'id:int,n', delimiter => '|') using (id) order by 1";
    assert_eq!(sql(&scratch, query, "--tables tables").ok(), "id,s,n\n1,a,\"1,5\"\n2,b,\"2,5\"\n");
    let query = "select count(*) from read('tables/u.csv', 'tables/u.csv', header => false)";
    assert_eq!(sql(&scratch, query, "--header").ok(), "12\n");
    let query = "select count(s) from read('tables/u.csv', null => 'a')";
    assert_eq!(sql(&scratch, query, "").ok(), "count(s)\n3\n");
}

#[test]
fn a_directory_has_a_table_for_each_file_and_folder() {
    let scratch = Scratch::new();
    scratch.write("w/Days/a.csv", "n\n1\n");
    scratch.write("w/Days/b.csv", "n\n2\n");
    scratch.write("w/twice.csv", "n\n1\n");
    scratch.write("w/twice.tsv", "n\n1\n");
    assert_eq!(sql(&scratch, "select sum(n) as n from days", "--tables w").ok(), "n\n3\n");
    sql(&scratch, "select * from twice", "--tables w")
        .fails(2, &["twice.csv", "twice.tsv", "--table"]);
    assert_eq!(
        sql(&scratch, "select * from twice", "--tables w --table twice=w/Days/b.csv").ok(),
        "n\n2\n"
    );
}

#[test]
fn a_pipe_may_be_read_twice_and_is_csv_if_its_names_say_so() {
    let query = "select b from '-' where a = (select max(a) from '-')";
    for flags in ["", "--processes 2"] {
        assert_eq!(sql(&Scratch::new(), query, flags).stdin("a,b\n9,x\n10,y\n").ok(), "b\ny\n");
    }
}

#[test]
fn an_empty_input_has_any_column() {
    let query = "select count(a) as n, sum(b) as total from '-' where c = 'x'";
    assert_eq!(sql(&Scratch::new(), query, "").stdin("").ok(), "n\ttotal\n0\t\n");
}

#[test]
fn a_parameter_is_a_value_and_never_sql() {
    let scratch = small_tables();
    let query = "select id from t where v >= $least and d < $day and s <> $s limit $n";
    let program =
        sql(&scratch, query, "--tables tables --param least=7 --param day=2020-01-04 --param n=3");
    assert_eq!(program.arg("--param=s=a' or 'a' = 'a").ok(), "id\n1\n2\n5\n");
}

#[test]
fn a_query_from_standard_input_reaches_every_process() {
    let program = small_tables();
    let printed = program
        .bykey("sql -f - --tables tables --processes 2")
        .stdin("select sum(v) as v from t;\n")
        .ok();
    assert_eq!(printed, "v\n62\n");
}

#[test]
fn a_query_may_open_with_a_comment() {
    let program = Scratch::new();
    let printed = program
        .bykey("sql")
        .arg("-- a = 1\nselect $n as n")
        .arg("--param=n=x y\nz")
        .arg("--output-format=csv")
        .ok();
    assert_eq!(printed, "n\n\"x y\nz\"\n");
}

#[test]
fn an_rcfile_has_guessed_types() {
    let scratch = Scratch::new();
    scratch.write("in.tsv", "a\t9\na\t10\nb\t\\N\n");
    scratch.bykey("cat in.tsv --output-format rcfile -o in.rc").ok();
    let query = "select k, max(n) from 'in.rc' group by k";
    assert_eq!(sql(&scratch, query, "--schema k,n --output-format csv").ok(), "a,10\nb,\n");
}

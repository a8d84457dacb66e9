//! The types of a text's columns, and the bytes of the cells that are only carried.

use std::fmt::Write;

use crate::sql;
use crate::support::Scratch;

const ROWS: usize = 30_000;

/// A CSV of `id,x,y`, whose `x` and `y` are digits but in a few rows that no sample reaches.
fn late(cells: &[(usize, &str)]) -> String {
    let mut text = String::from("id,x,y\n");
    for id in 0..ROWS {
        let usual = format!("{0},{0}", id % 10);
        let own = cells.iter().find(|cell| cell.0 == id).map_or(&*usual, |cell| cell.1);
        writeln!(text, "{id},{own}").unwrap();
    }
    text
}

#[test]
fn a_column_has_the_type_of_all_its_cells() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "n,zip,day,note\n10,9,26.11.2016,10\nNA,007,01.12.2016,x\n9.5,10,,9\n");
    let query = "select max(n), count(n), max(zip), max(day), min(note), sum(zip) from 'in.csv'";
    assert_eq!(sql(&scratch, query, "").ok().lines().nth(1), Some("10,2,9,2016-12-01,10,26"));
}

#[test]
fn a_schema_wins_over_the_guess() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "n,zip\n10,9\n9,010\n");
    let query = "select max(n) as n, max(zip) as zip from 'in.csv'";
    assert_eq!(sql(&scratch, query, "--header --schema zip:int,n:string").ok(), "n,zip\n9,10\n");
    scratch.write("in.csv", "n,zip\n10,9\n9,x\n");
    sql(&scratch, query, "--header --schema zip:int").fails(1, &["in.csv, line 3", "zip"]);
}

#[test]
fn carried_cells_keep_their_bytes() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "k,n,day\n\"b\",1e3,26.11.2016\na,NA,\"2016-11-01\"\n");
    let sorted = "k,n,day\na,NA,\"2016-11-01\"\n\"b\",1e3,26.11.2016\n";
    for query in [
        "select * from 'in.csv' order by day",
        "select distinct k, n, day from (select * from 'in.csv') order by n desc nulls first",
        "with c as (select * from 'in.csv') select * from c union select * from c order by k",
        "select * from 'in.csv' intersect select * from 'in.csv' order by k",
        "select a.k, b.n, b.day from 'in.csv' a left join 'in.csv' b using (day) order by 1",
    ] {
        assert_eq!(sql(&scratch, query, "").ok(), sorted, "{query}");
    }
}

#[test]
fn a_late_cell_widens_the_type_however_the_job_runs() {
    let scratch = Scratch::new();
    scratch.write("in.csv", late(&[(ROWS - 700, "10,inf"), (ROWS - 2, "007,1")]));
    let query = "select min(x) as x, max(x) as most, max(y) as y, count(*) as n from 'in.csv'";
    let expected = format!("x,most,y,n\n0,9,inf,{ROWS}\n");
    for flags in ["--workers 1", "--workers 3", "--processes 2", "--bad-rows bad"] {
        assert_eq!(sql(&scratch, query, flags).ok(), expected, "{flags}");
    }
    assert_eq!(scratch.text("bad"), "");
    sql(&scratch, "select id from 'in.csv' where x > '8' and y > 9", "-o out.csv").ok();
    assert_eq!(scratch.text("out.csv"), "id\n");
}

#[test]
fn a_wrong_guess_fails_where_the_job_cannot_start_again_and_the_advice_works() {
    let scratch = Scratch::new();
    let (text, query) = (
        late(&[(ROWS - 2, "007,1")]).replace(",1\n", &format!(",{}\n", "1".repeat(200))),
        "select min(x) as x from '-'",
    );
    let line = format!("line {ROWS}");
    sql(&scratch, query, "").stdin(text.clone()).fails(1, &[&line, "--header --schema x:string"]);
    assert_eq!(sql(&scratch, query, "--header --schema x:string").stdin(text).ok(), "x\n0\n");
}

#[test]
fn rows_are_never_printed_twice() {
    let scratch = Scratch::new();
    let rows: String = (0..40_000).map(|id| format!("{id},{}\n", "x".repeat(100))).collect();
    scratch.write("in.csv", format!("id,note\n{rows}007,y\n"));
    let outcome = sql(&scratch, "select id + 0 as id from 'in.csv'", "--workers 1").run();
    assert_eq!(outcome.stdout.windows(3).filter(|bytes| bytes == b"id\n").count(), 1);
    outcome.fails(1, &["line 40002", "--schema"]);
}

#[test]
fn a_column_that_the_sample_cannot_tell_is_read_through() {
    let scratch = Scratch::new();
    let empty: String = (0..ROWS).map(|id| format!("{id},,{id}\n")).collect();
    scratch.write("in.csv", format!("id,x,code\n{empty}1,10,1\n2,9,A1\n"));
    assert_eq!(sql(&scratch, "select max(x) as x from 'in.csv'", "").ok(), "x\n10\n");
    assert_eq!(sql(&scratch, "select id from 'in.csv' where code = 'A1'", "").ok(), "id\n2\n");
}

#[test]
fn a_cell_that_an_expression_cannot_read_names_its_line_or_is_set_aside() {
    let scratch = Scratch::new();
    for id in [3, ROWS - 2] {
        scratch.write("in.csv", late(&[(id, "oops,1")]));
        let query = "select count(x + 1) as n from 'in.csv'";
        sql(&scratch, query, "").fails(1, &[&format!("in.csv, line {}", id + 2), "oops"]);
        let outcome = sql(&scratch, query, "--bad-rows bad").run();
        assert_eq!(outcome.stdout, format!("n\n{}\n", ROWS - 1).as_bytes());
        assert_eq!(scratch.text("bad"), format!("{id},oops,1\n"));
    }
}

#[test]
fn a_text_key_that_is_no_number_matches_no_number() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "id\n7\nunknown\n8\n");
    scratch.write("b.csv", "id\n7\n9\n");
    assert_eq!(
        sql(&scratch, "select a.id from 'a.csv' join 'b.csv' on a.id = b.id", "").ok(),
        "id\n7\n"
    );
    let query = "select id from 'a.csv' where id not in (select id from 'b.csv') order by id";
    assert_eq!(sql(&scratch, query, "").ok(), "id\n8\nunknown\n");
}

#[test]
fn null_tests_divide_the_rows_between_them() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "id,x\n1,1.5\n2,\n3,NaN\n4,inf\n");
    let ids = |test: &str| sql(&scratch, &format!("select id from 'in.csv' where {test}"), "").ok();
    assert_eq!(ids("x is null"), "id\n2\n3\n");
    assert_eq!(ids("x is not null"), "id\n1\n4\n");
    assert_eq!(ids("not x > 2"), "id\n1\n");
}

#[test]
fn dates_of_an_unknown_form_are_not_ordered_as_text() {
    let scratch = Scratch::new();
    scratch.write("t.csv", "id,day\n1,9/1/2023\n2,10/14/2024\n3,\n");
    let advice = ["\"day\"", "--time-format '%m/%d/%Y',", "--header --schema day:string"];
    for query in [
        "select max(day) from t",
        "select * from t order by day",
        "select id from t where day between '2024-01-01' and '2024-12-31'",
        "select day, count(*) from t group by day order by day",
        "select lag(id) over (order by day) from t",
        "select min(day) from (select day from t union all select day from t)",
        "with c as (from t) select 1 from c a join c b on a.day < b.day",
    ] {
        sql(&scratch, query, "--tables .").fails(2, &advice);
        sql(&scratch, query, "--tables . --time-format %m/%d/%Y").ok();
    }
    scratch.bykey("cat t.csv --where").arg("day > '2024-01-01'").fails(2, &advice);
    for (query, flags, expected) in [
        ("select max(day) from t", "--time-format %m/%d/%Y", "2024-10-14"),
        ("select max(day) from t", "--header --schema day:string", "9/1/2023"),
        ("select max(strptime(day, '%m/%d/%Y'))::date from t", "", "2024-10-14"),
        ("select id from t where day = '9/1/2023'", "", "1"),
        ("select day, count(distinct day) from t group by day", "", "10/14/2024,1"),
        ("select distinct day from t", "", "10/14/2024"),
        ("select day from t except all select day from t where id = 2", "", "9/1/2023"),
        ("select day from t intersect select day from t where id = 1", "", "9/1/2023"),
        ("select count(*) from t where day not in (select day from t where id = 1)", "", "1"),
    ] {
        let printed = sql(&scratch, query, &format!("--tables . {flags}")).ok();
        assert_eq!(printed.lines().nth(1), Some(expected), "{query}");
    }
}

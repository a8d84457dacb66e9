//! Queries that random ones have shown to be hard, with their right results.

use bykey::Budget;

use crate::support::{Scratch, budgets, run_in_process};

/// The output of `query` with some `flags`, over the tables `t` and `u`.
#[track_caller]
fn output(query: &str, flags: &str) -> String {
    let scratch = Scratch::new();
    scratch.write("t.csv", "id,a,d,s\n1,2,1.50,x\n2,,1.5,\n3,1,,y\n4,2,2,x\n");
    scratch.write("u.csv", "id,a,d,s\n1,2,2.0,x\n2,5,,\n3,,1.5,z\n");
    scratch.bykey(&format!("sql --table t=t.csv --table u=u.csv {flags}")).arg(query).ok()
}

#[test]
fn rows_that_are_computed_once_serve_several_processes() {
    let query = "with c as (select a, count(*) n from t group by a) \
                 select c.a, e.n from c join c e on c.a = e.n order by 1";
    assert_eq!(output(query, "--processes 2"), "a,n\n1,1\n1,1\n2,2\n");
}

#[test]
fn a_range_frame_may_have_nulls_first() {
    let query = "select id, sum(id) over (order by a nulls first \
                 range between 1 preceding and current row) n from t order by id";
    assert_eq!(output(query, ""), "id,n\n1,8\n2,2\n3,3\n4,8\n");
}

#[test]
fn nan_is_a_key_above_infinity_and_is_not_null() {
    let ratios = "(select (id - 1) / (a - 2) as x from t)";
    let query = format!("select x, count(*) n from {ratios} group by x order by x desc");
    assert_eq!(output(&query, ""), "x,n\nnan,1\ninf,1\n-2.0,1\n,1\n");
    let query = format!("select l.x from {ratios} l join {ratios} r on l.x = r.x order by 1");
    assert_eq!(output(&query, ""), "x\n-2.0\ninf\nnan\n");
    let query = format!("select min(x) a, max(x) b, count(distinct x) c, sum(x) d from {ratios}");
    assert_eq!(output(&query, ""), "a,b,c,d\n-2.0,nan,3,nan\n");
}

#[test]
fn a_correlated_subquery_does_not_copy_those_before_it() {
    let counts = (1..=12).map(|n| format!("(select count(*) from u where u.a < t.id + {n})"));
    let query = format!("select {} as n from t order by id", Vec::from_iter(counts).join(" + "));
    assert_eq!(output(&query, ""), "n\n19\n21\n22\n23\n");
    assert!(output(&query, "--explain").matches("Scan").count() <= 25);
}

#[test]
fn an_exchange_may_have_more_inputs_than_its_window_has_bytes() {
    let scratch = Scratch::new();
    scratch.write("tables/t.csv", "a\n1\n");
    let query = ["select a from t"; 5].join(" union all ");
    let line = format!("sql '{query}' --tables @tables -o @out.csv --workers 1");
    run_in_process(&scratch, &line, Budget { window: 2, ..budgets(1)[4] }).unwrap();
    assert_eq!(scratch.text("out.csv"), "a\n1\n1\n1\n1\n1\n");
}

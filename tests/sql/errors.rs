//! Queries that are refused, and queries at the limits.

use crate::{small_tables, sql};

/// Checks that each query is refused with some words, before anything is written.
fn check(cases: &[(&str, &str)]) {
    let scratch = small_tables();
    for (query, words) in cases {
        sql(&scratch, query, "--tables tables -o out.csv").fails(2, &[words, "^"]);
        assert!(!scratch.path("out.csv").exists(), "{query}");
    }
}

#[test]
fn an_error_points_at_its_place() {
    let query = "select id,\n\t'é', lenght(s)\nfrom t";
    assert_eq!(
        sql(&small_tables(), query, "--tables tables").fails(2, &[]),
        "error: there is no function lenght; did you mean length?\n  line 2:  'é', lenght(s)\n                ^^^^^^\n"
    );
}

#[test]
fn an_unknown_name_gets_the_nearest() {
    check(&[
        ("select idd from t", "did you mean \"id\"?"),
        ("select nothing from u", "the columns are k, w, s"),
        ("select * from tt", "did you mean \"t\"?"),
        ("select * from sales", "--table sales=INPUT"),
        ("select x.k from t", "there is no table \"x\""),
        ("select medain(v) from t", "did you mean median?"),
        ("select * from t where s = \"a\"", "single quotes: 'a'"),
        ("select * exclude (idd) from t", "did you mean \"id\"?"),
        ("select * from t join u using (id)", "on the right of the join"),
        ("select sum(v) over win from t window wins as ()", "did you mean \"wins\"?"),
        ("select * from read('tables/t.csv', delimitr => ',')", "did you mean \"delimiter\"?"),
        ("select $day", "--param day=VALUE"),
    ]);
}

#[test]
fn a_query_that_has_no_meaning_is_refused() {
    check(&[
        ("select * form t", "syntax error"),
        ("select * from t where", "the query ends"),
        ("select 'abc", "unterminated"),
        ("select k from t, u", "write t.k or u.k"),
        ("select s from t group by k", "\"s\" must be in GROUP BY"),
        ("select * from t group by k", "\"id\" must be in GROUP BY"),
        (
            "select k, (select max(w) from u where w = v) from t group by k",
            "\"v\" must be in GROUP BY",
        ),
        ("select * from t where count(*) > 1", "use HAVING"),
        ("select rank() over () as r from t where r = 1", "QUALIFY"),
        ("select sum(sum(v)) from t", "cannot have an aggregate"),
        ("select rank() from t", "OVER"),
        ("select k from t order by 3", "no select item 3"),
        ("select k from t order by 'k'", "string constant"),
        ("select 1 limit -1", "whole number"),
        ("select * from t where k = 'x'", "\"x\" is not a number\n"),
        ("select date '2020-13-01'", "not a time"),
        ("select sum(d) from t", "takes numbers"),
        ("select quantile_cont(v, 2) from t", "from 0 to 1"),
        ("select k from t union select k, w from u", "1 column(s)"),
        ("select k from t union select d from t", "mixes number and date"),
        ("select (select k, w from u)", "one column"),
        ("select * from t asof join u on t.k = u.k and v >= w", "MATCH_CONDITION (l.t >= r.t)"),
    ]);
}

#[test]
fn an_unsupported_form_is_refused_by_name() {
    check(&[
        ("with recursive r as (select 1) select * from r", "WITH RECURSIVE is not"),
        ("select k from t group by rollup (k)", "ROLLUP is not"),
        ("select k from t group by k with cube", "CUBE is not"),
        ("select k from t group by grouping sets ((k))", "GROUPING SETS is not"),
        ("select * from t, lateral (select 1)", "LATERAL is not"),
        ("select * from t tablesample (10 percent)", "TABLESAMPLE is not"),
        ("select * from t positional join u", "POSITIONAL JOIN is not"),
        ("select k from t union by name select k from u", "UNION BY NAME is not"),
        ("select top 1 k from t", "TOP is not"),
        ("select k from t for update", "FOR clause is not"),
        ("select k from t fetch first 1 rows with ties", "WITH TIES is not"),
        ("select sum(v) over (order by k groups 1 preceding) from t", "GROUPS frame is not"),
        ("select median(v) over (order by k) from t", "moving frame is not"),
        ("select lag(v ignore nulls) over () from t", "IGNORE NULLS in lag is not"),
        ("select s collate nocase from t", "COLLATE is not"),
        ("select [1, 2]", "a list is not"),
        ("select cast(v as time) from t", "the type TIME is not"),
        ("select now()", "the same result"),
        ("insert into t values (1)", "INSERT INTO is not"),
        ("select 1; select 2", "a second query is not"),
    ]);
}

#[test]
fn a_value_from_a_subquery_with_several_rows_fails() {
    let query = "select (select w from u where u.k = t.k) from t";
    sql(&small_tables(), query, "--tables tables").fails(1, &["more than one row", "LIMIT 1"]);
}

fn chain(count: usize, between: &str, link: impl Fn(usize) -> String) -> String {
    (0..count).map(link).collect::<Vec<_>>().join(between)
}

fn nest(depth: usize, before: &str, core: &str, after: &str) -> String {
    before.repeat(depth) + core + &after.repeat(depth)
}

#[test]
fn long_chains_and_nesting_within_the_limit_work() {
    let scratch = small_tables();
    for (query, expected) in [
        (
            format!(
                "select count(*) from t where {}",
                chain(10_000, " or ", |n| format!("id = {}", n + 3))
            ),
            "4",
        ),
        (
            format!(
                "select count(*) from t where {}",
                chain(500, " and ", |n| format!("id <> {}", n + 3))
            ),
            "2",
        ),
        (
            format!("select {} as x from t where id = 2", chain(10_000, " - ", |_| "id".into())),
            "-19996",
        ),
        (
            format!(
                "select count(*) from t where id in ({})",
                chain(50_000, ",", |n| (n + 2).to_string())
            ),
            "5",
        ),
        (
            format!(
                "select sum(n) from ({})",
                chain(300, " union all ", |n| format!("select {n} as n"))
            ),
            "44850",
        ),
        (format!("select {} as x from t where id = 2", nest(120, "abs(", "id", ")")), "2"),
        (
            format!(
                "select max(k) from ({})",
                nest(120, "select k + 1 as k from (", "from t", ") group by 1")
            ),
            "123",
        ),
        (
            format!(
                "select count(*) from ({})",
                nest(12, "select id from t where id not in (", "select 1", ")")
            ),
            "1",
        ),
    ] {
        scratch.write("query.sql", &query);
        let printed = scratch.bykey("sql -f query.sql --tables tables").ok();
        assert_eq!(printed.lines().nth(1), Some(expected), "{}", &query[..80]);
    }
}

#[test]
fn a_query_past_a_limit_is_refused() {
    let scratch = small_tables();
    let named = |n| format!("c{} as (select * from c{n} where id > 0)", n + 1);
    for (query, limit) in [
        (format!("select {}", nest(50_000, "(", "1", ")")), "128 levels"),
        (format!("select {}", nest(5_000, "case when true then ", "1", " end")), "128 levels"),
        (format!("select {}1", "- ".repeat(50_000)), "128 levels"),
        (format!("select {} from t", chain(50_000, " * ", |_| "id".into())), "128 levels"),
        (format!("select id{} from t", "::int".repeat(50_000)), "128 levels"),
        (nest(200, "select * from (", "select 1", ")"), "128 levels"),
        (chain(1_000, " except ", |_| "select id from t".into()), "256 steps"),
        (format!("select 1 from {}", chain(1_000, ", ", |n| format!("t t{n}"))), "256 steps"),
        (
            format!(
                "with c0 as (select * from t), {} select * from c1000",
                chain(1_000, ", ", named)
            ),
            "256 steps",
        ),
        (format!("select {}", chain(150_000, " or ", |_| "true".into())), "200000 names"),
    ] {
        scratch.write("query.sql", query);
        scratch.bykey("sql -f query.sql --tables tables").fails(2, &[limit]);
    }
}

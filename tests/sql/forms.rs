//! Each form of a query. Unless a test says otherwise, the expected rows are those that DuckDB gives.

use crate::support::Scratch;
use crate::{small_tables, sql};

/// Checks each query's rows, which are written with `;` between them.
fn check(cases: &[(&str, &str)]) {
    let scratch = small_tables();
    for (query, expected) in cases {
        let printed = sql(&scratch, query, "--tables tables --output-format tsv").ok();
        let rows: Vec<_> = printed.lines().skip(1).map(|row| row.replace('\t', ",")).collect();
        assert_eq!(rows.join(";"), *expected, "{query}");
    }
}

#[test]
fn select_lists_and_aliases() {
    check(&[
        ("select id, v * 2 as w, w + 1 from t where w > 14", "1,20,21;2,40,41;5,40,41"),
        ("select * exclude (d, s) replace (v + 1 as v) from t where id < 3", "1,1,11;2,1,21"),
        ("select ID, \"V\", T.S from T /* a note */ where id = 1; -- another", "1,10,a"),
        (
            "select 'a' || 1 + 2, 2 ^ 3 * 2, -2 ^ 2, 7 / 2, 7 // 2, cast(2.5 as int), 1.005::decimal(5, 2)",
            "a3,16.0,4.0,3.5,3,3,1.01",
        ),
        ("select * from (values (1, 'a'), (2, null)) v (a, b)", "1,a;2,"),
        ("select id from t where k is distinct from 1 and v is not distinct from 20", "5"),
        ("select id from t where (k, v) in ((1, 10), (2, 20))", "1;5"),
        (
            "select s like 'a%', s in ('a', null), v between 6 and 10, case k when 1 then 'x' end, (v > 7) \
             is not true from t",
            "true,true,true,x,false;false,,false,x,false;true,true,,,true;,,false,,true;false,,false,,false;false,,true,,true",
        ),
        (
            "select extract(month from d), d + interval '1' month, d - interval '2 days', d + 1 from t \
             where id = 1",
            "1,2020-02-01 00:00:00,2019-12-30 00:00:00,2020-01-02",
        ),
        (
            "select substring('hello' from 2 for 3), trim(leading 'x' from 'xax'), position('l' in 'hello')",
            "ell,ax,3",
        ),
    ]);
}

#[test]
fn grouping() {
    check(&[
        (
            "select k, count(*), sum(v), avg(v), min(s), max(d), count(distinct s) from t group by k order by k",
            "1,2,30,15.0,a,2020-01-03,2;2,2,20,20.0,a,2020-02-01,2;3,1,7,7.0,b,2020-01-03,1;,1,5,5.0,,,0",
        ),
        ("select k, sum(v) as v from t group by all having v > 10 order by v desc", "1,30;2,20"),
        ("select k + 1, count(*) from t group by 1 order by 1 nulls first", ",1;2,2;3,2;4,1"),
        ("select count(*) from t having count(*) > 6", ""),
        ("select count(*), sum(z::int), median(z::int), max(z) from e", "0,,,"),
        (
            "select sum(distinct v), avg(distinct v), string_agg(distinct s, '-' order by s), \
             count(distinct (k, s)) from t",
            "42,10.5,a-b-c,6",
        ),
        ("select median(v)::double, string_agg(s, ''), first(s), last(s) from t", "10.0,abacb,a,b"),
        (
            "select count(*) filter (where v > 7), sum(v) filter (where k = 1), first(id) filter (where k = \
             2) from t",
            "3,30,3",
        ),
        (
            "select k, variance(v), var_pop(v), round(stddev(v), 4), corr(v, id) from t where k = 1 group by k",
            "1,50.0,25.0,7.0711,1.0",
        ),
        (
            "select arg_max(id, d), min_by(s, v), bool_or(v > 10), count_if(v > 5), median(d) from t",
            "3,b,true,4,2020-01-03 00:00:00",
        ),
    ]);
}

#[test]
fn order_distinct_and_limits() {
    check(&[
        ("select s, id from t order by all desc", "c,5;b,6;b,2;a,3;a,1;,4"),
        ("select id from t order by v desc nulls first, id limit 3 offset 1", "2;5;1"),
        ("select distinct k from t order by k desc limit 2 offset 1", "2;1"),
        ("select distinct on (k) k, id from t order by k, id desc", "1,2;2,5;3,6;,4"),
        ("select distinct on (k) k, id from t order by id desc", "3,6;2,5;,4;1,2"),
        ("select id from t order by v limit 0", ""),
        ("select id from t order by -id fetch first 2 rows only", "6;5"),
    ]);
}

#[test]
fn joins() {
    check(&[
        (
            "select k, id, w from t join u using (k) order by all",
            "1,1,10;1,1,15;1,2,10;1,2,15;2,3,;2,5,",
        ),
        (
            "select k, t.k, u.k from t full join u using (k) order by all",
            "1,1,1;1,1,1;1,1,1;1,1,1;2,2,2;2,2,2;3,3,;4,,4;,,;,,",
        ),
        (
            "select * from t right join u using (k, s) order by k, s",
            "1,1,10,a,2020-01-01,10;,1,,x,,15;5,2,20,c,2020-01-02,;,4,,,,7;,,,b,,20",
        ),
        ("select id, w from t natural left join u order by all", "1,10;2,;3,;4,;5,;6,"),
        (
            "select id, w from t left join u on t.k = u.k and w > v order by all",
            "1,15;2,;3,;4,;5,;6,",
        ),
        ("select id from t semi join u on t.k = u.k order by id", "1;2;3;5"),
        ("select id from t anti join u on t.k = u.k order by id", "4;6"),
        ("select id, w from t, u where v + 9 < w order by all", "1,20;4,15;4,20;6,20"),
        (
            "select id, w from t left join u on t.k = u.k and w in (select v from t) order by all",
            "1,10;2,10;3,;4,;5,;6,",
        ),
    ]);
}

#[test]
fn subqueries_follow_the_rules_on_nulls() {
    check(&[
        ("select id from t where k in (select k from u) order by id", "1;2;3;5"),
        ("select id from t where k not in (select k from u) order by id", ""),
        ("select id from t where k not in (select k from u where k is not null) order by id", "6"),
        (
            "select id from t where k not in (select k from u where k > 100) order by id",
            "1;2;3;4;5;6",
        ),
        (
            "select id, v in (select w from u where u.k = t.k), v not in (select w from u where u.k < t.k) \
             from t order by id",
            "1,true,true;2,false,true;3,,;4,false,true;5,,true;6,false,",
        ),
        (
            "select id, v > any (select w from u), v >= all (select w from u where w is not null), v = all \
             (select w from u where u.k = t.k) from t order by id",
            "1,true,false,false;2,true,true,false;3,,,;4,,false,true;5,true,true,;6,,false,true",
        ),
        ("select id from t where (k, s) in (select k, s from u) order by id", "1;5"),
        (
            "select id from t where not exists (select 1 from u where u.k = t.k) or v = 10 order by id",
            "1;4;6",
        ),
    ]);
}

#[test]
fn correlated_subqueries() {
    check(&[
        (
            "select id, (select count(*) from u where u.k = t.k) from t order by id",
            "1,2;2,2;3,1;4,0;5,1;6,0",
        ),
        (
            "select id, (select count(*) + t.id from u where u.k < t.k) from t order by id",
            "1,1;2,2;3,5;4,4;5,7;6,9",
        ),
        (
            "select id, (select sum(w * t.v) from u where u.k = t.k) from t order by id",
            "1,250;2,500;3,;4,;5,;6,",
        ),
        (
            "select id, (select count(*) from u where u.k = t.k having count(*) < 2) from t order by id",
            "1,;2,;3,1;4,0;5,1;6,0",
        ),
        (
            "select id, 0 in (select count(*) from u where u.k = t.k) from t order by id",
            "1,false;2,false;3,false;4,true;5,false;6,true",
        ),
        (
            "select id, (select w from u where u.k = t.k order by w desc limit 1) from t order by id",
            "1,15;2,15;3,;4,;5,;6,",
        ),
        (
            "select id, (select w from u where u.k <= t.k order by w desc limit 1 offset 1) from t order by id",
            "1,10;2,10;3,10;4,;5,10;6,10",
        ),
        ("select id, (select w from u where u.k = t.k) from t where k > 1 order by id", "3,;5,;6,"),
        (
            "select id from t where exists (select 1 from u where u.k = t.k and exists (select 1 from t x \
             where x.v = u.w and x.id < t.id)) order by id",
            "2",
        ),
        (
            "select id, (select count(*) from (select w from u where u.k = t.k union select v from t x \
             where x.k = t.k)) from t order by id",
            "1,3;2,3;3,2;4,0;5,2;6,1",
        ),
        (
            "select id, (select count(*) from u a full join u b on a.k = b.k and b.w > t.v) from t order by id",
            "1,9;2,10;3,10;4,9;5,10;6,10",
        ),
        ("select k from t group by k having sum(v) > (select min(w) from u where u.k = t.k)", "1"),
    ]);
}

#[test]
fn set_operations_and_named_queries() {
    check(&[
        ("select k from t union select k from u order by 1", "1;2;3;4;"),
        ("select k, s from t union all select w, s from u order by 1, 2 limit 3", "1,a;1,b;2,a"),
        ("select k from t intersect select k from u order by 1", "1;2;"),
        ("select k from t except select k from u order by 1", "3"),
        ("select k from t intersect all select k from u order by 1", "1;1;2;"),
        ("select k from t except all select k from u order by 1", "2;3"),
        (
            "select k from t union select w from u intersect select v from t order by 1",
            "1;2;3;7;10;20;",
        ),
        (
            "with c (a, b) as (select k, sum(v) from t group by k) select * from c where b = (select max(b) \
             from c)",
            "1,30",
        ),
        (
            "with c as (select * from t), d as (select * from c where v > 7) select d.id, c.id from d join \
             c on c.id = d.id + 1 order by 1",
            "1,2;2,3;5,6",
        ),
    ]);
}

#[test]
fn windows() {
    check(&[
        (
            "select id, row_number() over (partition by k order by id desc), rank() over (order by v), \
             dense_rank() over (order by v desc nulls first), ntile(4) over (order by id) from t order by id",
            "1,2,3,3,1;2,1,4,2,1;3,2,6,1,2;4,1,1,5,2;5,1,4,2,3;6,1,2,4,4",
        ),
        (
            "select id, lag(v) over w, lead(v, 2, 0) over w, first_value(v) over w, sum(v) over (w rows 1 \
             preceding) from t window w as (order by id) order by id",
            "1,,,10,10;2,10,5,10,30;3,20,20,10,20;4,,7,10,5;5,5,0,10,25;6,20,0,10,27",
        ),
        (
            "select id, sum(v) over (order by v range between 5 preceding and 3 following), count(*) over \
             (order by d range interval 36 hour preceding) from t order by id",
            "1,22,1;2,40,3;3,,1;4,12,1;5,40,2;6,22,3",
        ),
        (
            "select id, count(distinct s) over (order by id), last_value(v ignore nulls) over (order by \
             id), percent_rank() over (order by v) from t order by id",
            "1,1,10,0.4;2,2,20,0.6;3,2,20,1.0;4,2,5,0.0;5,3,20,0.6;6,3,7,0.2",
        ),
        (
            "select id from t qualify row_number() over (partition by k order by id) = 1 order by id",
            "1;3;4;6",
        ),
        (
            "select k, sum(sum(v)) over (order by k) as running from t group by k qualify running > 30 \
             order by k",
            "2,50;3,57;,62",
        ),
    ]);
}

/// Worked out by hand, since DuckDB lacks these forms or leaves their results open.
#[test]
fn forms_of_hive_and_of_the_standard() {
    check(&[
        ("select a.id from `t` a join u b where a.k = b.k and b.w = 15 order by 1", "1;2"),
        ("select id from t left semi join u on t.k = u.k order by id", "1;2;3;5"),
        ("select id from t left anti join u using (k) order by id", "4;6"),
        ("select count(distinct k, s) from t", "5"),
        ("select date '1998-12-01' - interval '90' day (3)", "1998-09-02 00:00:00"),
        ("create view v (n) as select max(w) from u; select n from v; drop view v;", "20"),
        ("select id, (k, s) not in (select k, s from u) from t", "1,false;2,;3,true;4,;5,false;6,"),
    ]);
}

/// Worked out by hand. They are exact, where DuckDB's are doubles.
#[test]
fn quantiles_interpolate() {
    check(&[
        (
            "select k, median(v), quantile_cont(v, 0.25) from t group by k",
            "1,15,12.5;2,20,20;3,7,7;,5,5",
        ),
        ("select quantile_cont(v, 0), quantile_cont(v, 1), median(distinct v) from t", "5,20,8.5"),
        ("select percentile_cont(0.125) within group (order by v desc) from t", "20"),
        (
            "select id, median(v) over (partition by k) from t where k < 3 order by id",
            "1,15;2,15;3,20;5,20",
        ),
        (
            "select median(x) from (values (9007199254740993), (9007199254740994)) v (x)",
            "9007199254740993.5",
        ),
        ("select median(x) from (values (1.50), (2.50)) v (x)", "2.00"),
        (
            "select median(x) from (values (0), (200000000000000000000)) v (x)",
            "100000000000000000000",
        ),
        ("select variance(x + 1000000000000000) from (values (1), (2), (3)) v (x)", "1.0"),
    ]);
}

#[test]
fn rows_have_an_order_without_order_by() {
    check(&[
        ("select id from t where v > 5 limit 3", "1;2;5"),
        ("select s, count(*) from t group by s", "a,2;b,2;c,1;,1"),
        ("select id from t order by v desc", "2;5;1;6;4;3"),
        ("select id from t where id > 4 union all select w from u where k = 1", "5;6;10;15"),
        ("select id, (select count(*) from u where u.k = t.k) from t", "1,2;2,2;3,1;4,0;5,1;6,0"),
    ]);
}

#[test]
fn columns_are_named_as_in_duckdb() {
    let scratch = small_tables();
    let header = |query| {
        sql(&scratch, query, "--tables tables --output-format tsv")
            .ok()
            .lines()
            .next()
            .unwrap()
            .replace('\t', " | ")
    };
    assert_eq!(
        header(
            "select K, count(*), COUNT(distinct s), sum(t.v), max(v + 1), k is null from t group by k"
        ),
        "k | count_star() | count(DISTINCT s) | sum(t.v) | max((v + 1)) | (k IS NULL)"
    );
    assert_eq!(header("select * from (select k, k from t)"), "k | k_1");
    assert_eq!(header("values (1, 2)"), "col0 | col1");
}

#[test]
fn an_as_of_join_takes_unsorted_rows_and_keeps_those_with_no_time() {
    let scratch = Scratch::new();
    scratch.write("trades.csv", "id,sym,at\n1,a,30\n2,b,5\n3,a,\n4,a,10\n5,a,9\n6,c,50\n");
    scratch.write("quotes.csv", "sym,at,price\na,20,2.50\nb,1,7\na,,9\na,10,1\na,20,2.60\n");
    let run = |condition: &str| {
        let query = format!(
            "select id, price from 'trades.csv' t asof join 'quotes.csv' q \
             match_condition ({condition}) on t.sym = q.sym order by id"
        );
        sql(&scratch, &query, "").ok()
    };
    assert_eq!(run("t.at >= q.at"), "id,price\n1,2.60\n2,7\n3,\n4,1\n5,\n6,\n");
    assert_eq!(run("q.at < t.at"), "id,price\n1,2.60\n2,7\n3,\n4,\n5,\n6,\n");
}

#[test]
fn distribute_by_is_hadoops_hash_and_sort_by_orders_each_part() {
    let scratch = Scratch::new();
    let rows: String = (0..60).map(|row| format!("user{}\t{}\n", row % 7, row * 37 % 60)).collect();
    scratch.write("in.tsv", rows);
    scratch.bykey("sort in.tsv -k 1 -k 2:num --parts 3 -o all").ok();
    scratch.bykey("group in.tsv -k 1 --order-by 2:num --first 99 --parts 3 -o grouped").ok();
    let run = |clauses: &str, output: &str| {
        sql(
            &scratch,
            &format!("select * from 'in.tsv' {clauses}"),
            &format!("--no-header --parts 3 -o {output}"),
        )
        .ok();
        scratch.text_parts(output)
    };
    let grouped = scratch.text_parts("grouped");
    assert_eq!(run("distribute by c1 sort by c1, c2", "a"), grouped);
    let by_number = |part: &String| {
        let mut rows: Vec<_> = part.split_inclusive('\n').collect();
        rows.sort_by_key(|row| row.trim_end().split('\t').nth(1).unwrap().parse::<u32>().unwrap());
        rows.concat()
    };
    assert_eq!(
        run("distribute by c1 sort by c2", "b"),
        grouped.iter().map(by_number).collect::<Vec<_>>()
    );
    assert_eq!(run("cluster by c1", "c"), run("distribute by c1 sort by c1", "d"));
    assert_eq!(run("order by c1, c2", "e").concat(), scratch.text_parts("all").concat());
}

/// The expected rows follow Hive's manual, but for `~`.
#[test]
fn hives_names_and_matches_anywhere() {
    check(&[
        (
            "select nvl(v, 0), isnull(v), isnotnull(v) from t where k = 2",
            "0,true,false;20,false,true",
        ),
        (
            "select to_date('2020-03-01 10:00:00'), date(d), datediff('2020-01-03 00:00:01', d), \
             datediff('day', d, d + 5), date_sub(d, 1), date_sub(d, interval 1 hour) from t where id = 1",
            "2020-03-01,2020-01-01,2,5,2019-12-31,2019-12-31 23:00:00",
        ),
        (
            "select unix_timestamp('1970-01-02 00:00:01.5'), from_unixtime(86401)",
            "86401,1970-01-02 00:00:01",
        ),
        ("select percentile(id, 0.5) = 3.5 from t", "true"),
        (
            "select 'cab' ~ 'a', 'cab' !~ 'a', 'cab' rlike 'a', 'cab' similar to 'a'",
            "true,false,true,false",
        ),
    ]);
}

//! Each kind of node, alone and over others.

use crate::trial::{Order, check};

#[test]
fn rows_in_their_own_order() {
    check(
        Order::Fixed,
        &[
            "select * from a",
            "select s, v * 2 from a where k > 1",
            "select * from a order by t desc",
            "select k, s from a union all select t, s from b union all select 9, 'z'",
            "select count(*) from (select k from a union all select k from b)",
            "select k from (select k from b order by t) union all select count(*) from a group by s",
        ],
    );
}

#[test]
fn aggregates() {
    check(
        Order::Fixed,
        &[
            "select k, count(*), count(v), sum(v), avg(v), min(v), max(s) from a group by k",
            "select count(*), sum(v), max(t), count(distinct s) from a where k = 2",
            "select s, count(distinct v), count(distinct k) from a group by s",
            "select v, first(s), last(t), string_agg(s, '+'), arg_max(k, t) from a group by v",
            "select n, count(*), sum(x), min(x) from (select k, count(*) n, sum(v) x from a group by k) group by n",
            "select s, sum(t) from a group by s having count(*) > 2",
            "select k, first(s), last(v), string_agg(s), count(distinct t)
             from (select * from a union all select * from b) group by k",
            "select first(k), string_agg(s) from (select * from a order by t desc)",
            "select k, median(t), stddev(t), sum(distinct t), sum(t / 3) from a group by k",
            "select t, sum(cast(case k when 0 then 'inf' when 5 then '-inf' else '0.1' end as double)) from a group by t",
        ],
    );
}

#[test]
fn distinct_rows_and_limits() {
    check(
        Order::Fixed,
        &[
            "select distinct s, v from a",
            "select distinct on (k) k, s, t from a order by k, t desc",
            "select * from a order by t limit 4",
            "select * from a limit 3 offset 2",
            "select k, sum(t) x from a group by k order by x desc limit 2 offset 1",
            "select distinct k from a order by k desc limit 3",
            "select s from a order by k offset 3",
            "select k, s from a union select k, s from b",
            "select k from a except all select k from b order by k",
            "select k, s from a intersect select k, s from b order by k, s",
        ],
    );
}

#[test]
fn windows() {
    check(
        Order::Fixed,
        &[
            "select k, s, row_number() over (partition by k order by t), lag(v) over (partition by k order by t) from a",
            "select * from a qualify row_number() over (partition by s order by t desc) <= 2",
            "select k, sum(v) over w, min(v) over w, string_agg(s) over w from a
             window w as (order by t rows between 2 preceding and 1 following)",
            "select k, rank() over (order by n), first_value(k) over (order by n) from (select k, count(*) n from a group by k)",
            "select s, count(distinct k) over (partition by s order by t rows 2 preceding) from a",
            "select s, max(v) over (partition by k) from (select * from a union all select * from b)",
        ],
    );
}

#[test]
fn joins_of_every_kind() {
    let mut queries = Vec::new();
    for how in ["inner", "left", "right", "full", "semi", "anti"] {
        let columns = if matches!(how, "semi" | "anti") { "a.*" } else { "a.k, a.v, b.k, b.s" };
        queries.push(format!("select {columns} from a {how} join b on a.k = b.k"));
        queries.push(format!("select {columns} from a {how} join b on a.s = b.s and a.t < b.t"));
    }
    check(Order::Free, &Vec::from_iter(queries.iter().map(String::as_str)));
}

#[test]
fn joins_with_constant_tables() {
    check(
        Order::Free,
        &[
            "select a.s, c.s from a join c using (k)",
            "select a.s, c.s from c left join a on a.k = c.k and a.t >= c.t",
            "select k, a.s, c.s from a full join c using (k)",
            "select * from c where k not in (select k from a where t = 2)",
            "select a.k, x, n from a, (values (1), (2)) v (x), (select count(*) n from c) where a.t = x",
        ],
    );
}

#[test]
fn as_of_joins() {
    check(
        Order::Fixed,
        &[
            "select a.*, b.s, b.v from a asof join b match_condition (a.t >= b.t) on a.k = b.k",
            "select a.*, b.s from a asof join b match_condition (a.t < b.t) on a.k = b.k where b.v > 0",
            "select a.s, c.v from a asof join c match_condition (a.t > c.t)",
            "select c.s, x.v from c asof join (select * from a union all select * from b) x
             match_condition (c.t <= x.t)",
        ],
    );
}

#[test]
fn chains_and_subqueries() {
    check(
        Order::Free,
        &[
            "select c.s, count(*), sum(a.v * b.t) from a, b, c where a.k = b.k and b.t = c.t group by c.s",
            "select x.k, y.s, b.t from a x join a y on x.t = y.k left join b on b.s = y.s where x.k < 3",
            "select count(*), count(distinct a.s), max(b.t) from a cross join b",
            "select k, t in (select t from b where b.k = a.k), exists (select 1 from b where b.t > a.t) from a",
            "select k, k not in (select k from b where t > 2), (select count(*) from b) > 4 from a",
            "select * from a where t > (select avg(t) from b)",
            "select k, (select max(t) from b where b.s = a.s) from a",
            "with n as (select k, count(*) n from a group by k) select * from n where n = (select max(n) from n)",
            "with x as (select * from a where t > 1) select p.k, q.s from x p join x q on p.k = q.t",
            "with x as (select k, sum(t) t from a group by k) select * from x union all select k + 1, t from x",
            "select a.k, count(b.t) from a left join b on a.k = b.k group by a.k order by 2 desc, 1 limit 3",
        ],
    );
}

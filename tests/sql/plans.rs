//! The shapes of optimized plans, as `--explain` shows them, and that the rewritten plans keep their answers.

use std::fmt::Write;

use crate::support::Scratch;

const SALES: usize = 20_000;

fn table(header: &str, rows: usize, row: impl Fn(usize) -> String) -> String {
    (0..rows).fold(format!("{header}\n"), |text, at| text + &row(at) + "\n")
}

/// Sales of 2,000 items in 200 shops, which are in 10 towns.
fn shop() -> Scratch {
    let scratch = Scratch::new();
    let sale = |at: usize| format!("{at},{},{},{}", at * 7919 % 2000, at * 31 % 200, at % 97);
    scratch.write("sales.csv", table("sale,item,shop,amount", SALES, sale));
    scratch.write(
        "items.csv",
        table("id,kind,size", 2000, |at| format!("{at},k{},{}", at % 100, at % 7)),
    );
    scratch.write("shops.csv", table("id,town", 200, |at| format!("{at},{}", at % 10)));
    scratch.write("towns.csv", table("id,name", 10, |at| format!("{at},t{at}")));
    scratch
}

/// As [`shop`], with so many long sales that it pays to read them once.
fn large_shop() -> Scratch {
    let (scratch, note) = (shop(), "n".repeat(100));
    let sale =
        |at: usize| format!("{at},{},{},{},{note}", at * 7919 % 2000, at * 31 % 200, at % 97);
    scratch.write("sales.csv", table("sale,item,shop,amount,note", 10 * SALES, sale));
    scratch
}

fn run(scratch: &Scratch, query: &str, flags: &str) -> String {
    scratch.bykey(&format!("sql --tables . {flags}")).arg(query).ok()
}

/// The operators of a query's plan, with scans cut down to their tables and joins to their strategies.
fn outline(scratch: &Scratch, query: &str, flags: &str) -> String {
    let mut outline = String::new();
    for line in run(scratch, query, &format!("--explain {flags}")).lines().skip(1) {
        let line = line[2..].replace("./", "");
        let ends = [".csv", "; each worker", ": the second", ": both inputs", ", and ke"]
            .map(|end| line.find(end));
        writeln!(outline, "{}", &line[..ends.into_iter().flatten().min().unwrap_or(line.len())])
            .unwrap();
    }
    outline
}

#[track_caller]
fn assert_plan(scratch: &Scratch, query: &str, expected: &[&str]) {
    let outline = outline(scratch, query, "");
    assert!(outline.lines().eq(expected.iter().copied()), "{query}\n{outline}");
}

#[test]
fn the_largest_table_streams_past_the_others_however_they_are_listed() {
    let scratch = shop();
    for tables in ["towns t, sales, shops s", "sales, towns t, shops s", "shops s, towns t, sales"]
    {
        assert_plan(
            &scratch,
            &format!(
                "select sum(amount) from {tables} where shop = s.id and town = t.id and name = 't3'"
            ),
            &[
                "Aggregate all rows: sum(amount)",
                "  Inner join on shop = id; hash",
                "    Scan sales",
                "    Inner join on town = id; hash",
                "      Scan shops",
                "      Filter name = 't3'",
                "        Scan towns",
            ],
        );
    }
}

#[test]
fn an_or_gives_up_its_common_key_and_a_filter_for_each_side() {
    assert_plan(
        &shop(),
        "select count(*) from sales, items \
         where (item = id and size = 1 and amount < 5) or (id = item and size = 2 and amount > 20)",
        &[
            "Aggregate all rows: count(*)",
            "  Filter size = 1 AND amount < 5 OR size = 2 AND amount > 20",
            "    Inner join on item = id; hash",
            "      Filter amount < 5 OR amount > 20",
            "        Scan sales",
            "      Filter size = 1 OR size = 2",
            "        Scan items",
        ],
    );
}

#[test]
fn a_filter_of_a_key_reaches_both_sides_and_passes_an_aggregation() {
    assert_plan(
        &shop(),
        "select sum(n) from shops join (select shop, count(*) n from sales group by shop) on id = shop \
         where id = 7",
        &[
            "Aggregate all rows: sum(count(*))",
            "  Inner join on shop = id; hash",
            "    Aggregate by shop: count(*)",
            "      Filter shop = 7",
            "        Scan sales",
            "    Filter id = 7",
            "      Scan shops",
        ],
    );
}

#[test]
fn cheap_conjuncts_run_first() {
    assert_plan(
        &shop(),
        "select id from items where kind like '%1%' and not (size >= 2 + 1)",
        &["Filter size < 3 AND kind LIKE '%1%'", "  Scan items"],
    );
}

#[test]
fn an_outer_join_becomes_inner_only_under_a_filter_that_drops_its_padded_rows() {
    let scratch = shop();
    let join_of = |condition: &str| {
        let query =
            format!("select count(*) from sales full join items on item = id where {condition}");
        let outline = outline(&scratch, &query, "");
        outline
            .lines()
            .find_map(|line| Some(line.trim().split_once(" join")?.0.to_owned()))
            .unwrap()
    };
    assert_eq!(join_of("size + 1 > 3 and amount is not null"), "Inner");
    assert_eq!(join_of("amount > 3"), "Left");
    assert_eq!(join_of("size is null"), "Full");
    assert_eq!(join_of("coalesce(size, 9) > 3"), "Full");
    assert_eq!(join_of("size > 3 or amount > 3"), "Full");
}

#[test]
fn a_filter_stays_above_a_limit_and_a_window_unless_it_keeps_whole_partitions() {
    let scratch = shop();
    let limited = "select * from (select id from items order by id desc limit 3) where id < 1999";
    assert_eq!(run(&scratch, limited, ""), "id\n1998\n1997\n");
    let ranked = "select id, r from (select id, size, rank() over (partition by size order by id) r from items) \
                  where size = 3 and id = 17";
    assert_eq!(run(&scratch, ranked, ""), "id,r\n17,3\n");
    let outline = outline(&scratch, ranked, "");
    let filters: Vec<_> = outline.lines().filter(|line| line.contains("Filter")).collect();
    assert_eq!(filters, ["Filter id = 17", "    Filter size = 3"], "{outline}");
}

#[test]
fn a_filter_that_tells_equal_numbers_apart_is_not_moved_to_the_other_side() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "x\n1.0\n2\n");
    scratch.write("b.csv", "y\n1\n2\n");
    let query = "select y from a join b on x = y where cast(x as varchar) = '1.0'";
    assert_eq!(run(&scratch, query, ""), "y\n1\n");
}

#[test]
fn a_cast_sees_only_the_rows_that_the_conditions_before_it_keep() {
    let scratch = Scratch::new();
    scratch.write("facts.csv", "kind,value\nn,5\nt,five\nn,7\n");
    scratch.write("kinds.csv", "name\nn\n");
    scratch.write("wanted.csv", "n,kind\n5,n\n6,n\n");
    for query in [
        "select value from facts join kinds on kind = name where cast(value as int) < 6",
        "select value from facts where kind in (select name from kinds) and cast(value as int) < 6 \
         and kind <> 't'",
        "select value from facts, kinds, wanted where facts.kind = name and n = cast(value as int)",
        "select value from facts f join wanted w on f.kind <= w.kind and n = cast(value as int)",
    ] {
        assert_eq!(run(&scratch, query, ""), "value\n5\n", "{query}");
        assert!(!outline(&scratch, query, "").contains("all pairs"), "{query}");
    }
}

#[test]
fn a_selective_semi_join_runs_before_the_other_joins_and_a_costly_one_after() {
    assert_plan(
        &shop(),
        "select count(*) from sales s, shops where shop = id \
         and exists (select 1 from sales o where o.item = s.item and o.shop <> s.shop) \
         and town in (select id from towns where name = 't1')",
        &[
            "Aggregate all rows: count(*)",
            "  Semi join on item = item and shop <> shop; hash",
            "    Inner join on shop = id; hash",
            "      Scan sales",
            "      Semi join on town = id; hash",
            "        Scan shops",
            "        Filter name = 't1'",
            "          Scan towns",
            "    Scan sales",
        ],
    );
}

#[test]
fn a_mark_that_a_filter_tests_becomes_a_semi_or_an_anti_join() {
    let scratch = shop();
    for (condition, join, count) in [("m", "Semi", "20"), ("not m", "Anti", "180")] {
        let query = format!(
            "select count(*) n from (select exists (select 1 from towns t where t.id = town and name = 't1') m \
             from shops) where {condition}"
        );
        assert!(outline(&scratch, &query, "").contains(&format!("{join} join on town = id")));
        assert_eq!(run(&scratch, &query, ""), format!("n\n{count}\n"));
    }
}

#[test]
fn a_sort_by_the_keys_of_an_aggregation_or_a_join_is_dropped() {
    let scratch = shop();
    let grouped =
        "select size, kind, count(*) from items group by size, kind order by kind desc, size";
    assert_plan(
        &scratch,
        grouped,
        &["Aggregate by kind descending, size: count(*)", "  Scan items"],
    );
    assert!(run(&scratch, grouped, "").lines().skip(1).take(2).eq(["0,k99,3", "1,k99,3"]));
    let joined = "select town, name from shops join towns t on town = t.id order by t.id desc";
    assert_plan(
        &scratch,
        joined,
        &["Inner join on town = id; merge", "  Scan shops", "  Scan towns"],
    );
    let rows = run(&scratch, joined, "");
    assert!(
        rows.lines().skip(1).step_by(20).eq((0..10).rev().map(|id| format!("{id},t{id}"))),
        "{rows}"
    );
}

#[test]
fn a_correlated_aggregate_reads_a_large_table_once_and_keeps_only_the_rows_that_match() {
    let scratch = large_shop();
    let query = "select count(*) n from sales s, items where item = id and kind = 'k5' \
                 and amount = (select max(amount) from sales o where o.item = id)";
    let plan = outline(&scratch, query, "");
    let lines: Vec<_> = plan.lines().map(str::trim).collect();
    let shared = ["Compute once", "Semi join on item = id; hash", "Scan sales"];
    assert!(lines.windows(3).any(|own| own == shared), "{plan}");
    assert_eq!(plan.matches("Scan sales").count(), 1, "{plan}");

    let amounts =
        |item| (0..10 * SALES).filter(move |at| at * 7919 % 2000 == item).map(|at| at % 97);
    let greatest = |item| {
        let most = amounts(item).max();
        amounts(item).filter(|&amount| Some(amount) == most).count()
    };
    let expected = format!("n\n{}\n", (5..2000).step_by(100).map(greatest).sum::<usize>());
    assert_eq!(run(&scratch, query, ""), expected);
    // Shared rows could not be set aside.
    assert!(!outline(&scratch, query, "--bad-rows bad").contains("Compute once"));
}

#[test]
fn scans_with_different_filters_share_one_reading() {
    let scratch = large_shop();
    let query = "select sale from sales where amount = 1 and sale < 100 \
                 union all select sale from sales where shop = 31 and sale < 300";
    assert_eq!(outline(&scratch, query, "").matches("Scan sales").count(), 1);
    assert_eq!(run(&scratch, query, ""), "sale\n1\n98\n1\n201\n");
}

#[test]
fn the_large_side_of_a_left_join_is_counted_before_the_join() {
    let scratch = large_shop();
    scratch.write("shops.csv", "id,town\n0,a\n1,a\n1,a\n200,a\n201,b\n");
    let query = "select town, count(*) n, count(sale) sold, sum(item) s from shops left join sales on id = shop \
                 group by town";
    assert!(outline(&scratch, query, "").contains("Aggregate by shop:"));
    let items = |shop| {
        (0..10 * SALES).filter(|at| at * 31 % 200 == shop).map(|at| at * 7919 % 2000).sum::<usize>()
    };
    let expected = format!("town,n,sold,s\na,3001,3000,{}\nb,1,0,\n", items(0) + 2 * items(1));
    assert_eq!(run(&scratch, query, ""), expected);
}

#[test]
fn fifty_tables_are_joined_with_no_cross_product() {
    let scratch = shop();
    // Neighbours in the list have no key in common.
    let tables: Vec<_> = (0..50).map(|at| format!("towns t{}", at * 7 % 50)).collect();
    let key = |at: usize| if at.is_multiple_of(2) { "id" } else { "name" };
    let keys: Vec<_> = (1..50).map(|at| format!("t{0}.{1} = t{at}.{1}", at - 1, key(at))).collect();
    let query =
        format!("select count(*) n from {} where {}", tables.join(", "), keys.join(" and "));
    assert!(!outline(&scratch, &query, "").contains("all pairs"));
    assert_eq!(run(&scratch, &query, ""), "n\n10\n");
}

#[test]
fn a_join_on_either_of_two_keys_has_keys_and_each_pair_once() {
    const PEOPLE: usize = 1500;
    let scratch = Scratch::new();
    let phone = |at: usize| (!at.is_multiple_of(5)).then_some(at % 400);
    let mail = |at: usize| (!at.is_multiple_of(7)).then_some(at % 600);
    let person = |at: usize| {
        let phone = phone(at).map(|own| own.to_string()).unwrap_or_default();
        format!("{at},{phone},{}", mail(at).map(|own| format!("m{own}")).unwrap_or_default())
    };
    scratch.write("people.csv", table("id,phone,mail", PEOPLE, person));
    let same = |a: Option<usize>, b| a.is_some() && a == b;
    type Holds<'a> = &'a dyn Fn(usize, usize) -> bool;
    let cases: [(&str, Holds<'_>); 3] = [
        ("a.phone = b.phone or a.mail = b.mail", &|a, b| {
            same(phone(a), phone(b)) || same(mail(a), mail(b))
        }),
        ("(a.phone = b.phone and a.id < b.id) or b.mail = a.mail", &|a, b| {
            (same(phone(a), phone(b)) && a < b) || same(mail(a), mail(b))
        }),
        ("b.phone in (a.phone, a.id)", &|a, b| same(phone(b), phone(a)) || phone(b) == Some(a)),
    ];
    for (condition, holds) in cases {
        let query = format!("select a.id, b.id from people a join people b on {condition}");
        assert!(run(&scratch, &query, "--explain").contains("CASE"), "{query}");
        let pairs = (0..PEOPLE).flat_map(|a| (0..PEOPLE).map(move |b| (a, b)));
        let mut expected: Vec<_> =
            pairs.filter(|&(a, b)| holds(a, b)).map(|(a, b)| format!("{a},{b}")).collect();
        let printed = run(&scratch, &query, "--workers 1");
        assert_eq!(run(&scratch, &query, "--processes 2"), printed, "{query}");
        let mut rows: Vec<_> = printed.lines().skip(1).collect();
        rows.sort_unstable();
        expected.sort_unstable();
        assert_eq!(rows, expected, "{query}");
    }
}

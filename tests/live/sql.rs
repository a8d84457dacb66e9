//! `bykey sql --follow`: its tables, its types and its identity.

use crate::epochs::{publish, result, written};
use crate::support::{Program, Scratch};

/// `query` under `--follow`, with further `flags`.
pub fn follow(scratch: &Scratch, query: &str, flags: &str) -> Program {
    scratch.write("query.sql", query);
    scratch.bykey(&format!("sql -f query.sql --follow -o out {flags}"))
}

/// The lines of an output epoch, with spaces for tabs and `|` for line ends.
pub fn epoch(scratch: &Scratch, name: &str) -> String {
    result(scratch, &format!("out/{name}"))
        .trim_end_matches('\n')
        .replace('\t', " ")
        .replace('\n', "|")
}

fn sales() -> Scratch {
    let scratch = Scratch::new();
    publish(&scratch, "db/sales/1", "shop\tamount\na\t9\nb\t10\n");
    publish(&scratch, "db/sales/2", "shop\tamount\na\t10\n");
    publish(&scratch, "db/sales/3", "shop\tamount\nb\t2\n");
    scratch
}

#[test]
fn a_window_is_the_flag_or_the_tables_own() {
    for (from, flags) in [
        ("sales", "--tables db --window 2"),
        ("sales", "--table sales=db/sales --window 2"),
        ("read('db/sales', window => 2)", "--window 1"),
    ] {
        let (scratch, query) =
            (sales(), format!("select shop, max(amount) as top from {from} group by shop"));
        (1..=3).for_each(|until| {
            _ = follow(&scratch, &query, &format!("{flags} --until {until}")).ok()
        });
        assert_eq!(epoch(&scratch, "1"), "diff shop top|+1 a 9|+1 b 10");
        assert_eq!(epoch(&scratch, "2"), "diff shop top|-1 a 9|+1 a 10");
        assert_eq!(epoch(&scratch, "3"), "diff shop top|-1 b 10|+1 b 2");
    }
}

#[test]
fn only_the_tables_that_a_query_reads_are_waited_for() {
    let scratch = sales();
    std::fs::create_dir(scratch.path("db/recent")).unwrap();
    let query = "with sales as (select * from sales), recent as (select shop from sales)
                 select shop, count(*) as n from recent group by shop";
    follow(&scratch, query, "--tables db --until 2").ok();
    assert_eq!(epoch(&scratch, "2"), "diff shop n|-1 a 1|+1 a 2");
}

#[test]
fn the_first_epoch_with_a_value_fixes_a_columns_type() {
    for flags in ["", "--processes 2"] {
        let scratch = Scratch::new();
        publish(&scratch, "t/1", "");
        publish(&scratch, "t/2", "k\tv\na\tNA\n");
        publish(&scratch, "t/3", "k\tv\na\t9\na\t10\n");
        publish(&scratch, "t/4", "k\tv\na\t8\n");
        publish(&scratch, "t/5", "k\tv\na\t7\na\tseven\n");
        let run = |until: u32| {
            let query = "select k, max(v) as top from 't' group by k";
            follow(&scratch, query, &format!("{flags} --window 2 --until {until}"))
        };
        run(4).ok();
        assert_eq!(epoch(&scratch, "2"), "diff k top|+1 a NA");
        assert_eq!(epoch(&scratch, "3"), "diff k top|-1 a NA|+1 a 10");
        assert_eq!(epoch(&scratch, "4"), "diff k top");
        run(5).fails(1, &["t/5/part-0, line 3", "--schema", "new output directory"]);
        assert_eq!(written(&scratch, "out"), ["1", "2", "3", "4"]);
        publish(&scratch, "t/5", "k\tv\na\t7\n");
        run(5).ok();
        assert_eq!(epoch(&scratch, "5"), "diff k top|-1 a 10|+1 a 8");
    }
}

#[test]
fn a_text_column_stays_text_once_its_text_has_left_the_window() {
    let scratch = Scratch::new();
    publish(&scratch, "t/1", "k\tv\na\tx\n");
    publish(&scratch, "t/2", "k\tv\na\t1\n");
    publish(&scratch, "t/3", "k\tv\na\t9\na\t10\n");
    for until in 1..=3 {
        let query = "select k, max(v) as top from 't' group by k";
        follow(&scratch, query, &format!("--window 1 --until {until}")).ok();
    }
    assert_eq!(epoch(&scratch, "3"), "diff k top|-1 a 1|+1 a 9");
}

#[test]
fn a_type_holds_all_cells_of_the_epoch_that_fixes_it() {
    let rows = format!("k\tv\n{}a\tx\n{0}", "a\t10\n".repeat(150_001));
    for epochs in [&[&*rows][..], &["k\tv\n", &rows]] {
        let scratch = Scratch::new();
        (1..).zip(epochs).for_each(|(name, rows)| publish(&scratch, &format!("t/{name}"), rows));
        let query = "select k, max(v) as top from 't' group by k";
        follow(&scratch, query, &format!("--until {}", epochs.len())).ok();
        assert_eq!(epoch(&scratch, &epochs.len().to_string()), "diff k top|+1 a x");
    }
}

#[test]
fn a_table_that_starts_later_lends_its_columns_to_a_query_that_needs_them() {
    let scratch = sales();
    publish(&scratch, "db/returns/2", "");
    publish(&scratch, "db/returns/3", "shop\tamount\nb\t-3\n");
    let query = "select shop, min(amount) as least
                 from (select * from sales union all select * from returns) group by shop";
    (1..=3).for_each(|until| {
        _ = follow(&scratch, query, &format!("--tables db --until {until}")).ok()
    });
    assert_eq!(epoch(&scratch, "1"), "diff shop least|+1 a 9|+1 b 10");
    assert_eq!(epoch(&scratch, "3"), "diff shop least|-1 b 10|+1 b -3");
}

#[test]
fn typed_files_are_followed_and_written() {
    for format in ["parquet", "jsonl", "arrow"] {
        let scratch = sales();
        scratch.write("shops.tsv", "shop\tcity\na\tOslo\nb\tOslo\n");
        let convert = |from: &str, to: &str| {
            scratch.bykey(&format!("sql --table t={from} -o {to}")).arg("select * from t").ok();
        };
        convert("shops.tsv", &format!("shops.{format}"));
        for until in 1..=3 {
            convert(
                &format!("db/sales/{until}"),
                &format!("typed/{until} --parts 1 --output-format {format}"),
            );
            let query = format!(
                "select city, max(amount) as most, sum(amount) as total
                 from 'typed' join 'shops.{format}' using (shop) group by city"
            );
            follow(&scratch, &query, &format!("--window 2 --until {until}")).ok();
        }
        let read = scratch.bykey("sql --table t=out/3 --output-format csv");
        let rows = read
            .arg("select diff::int as n, city, most::int as most, total::int as total from t")
            .ok();
        assert_eq!(rows, "n,city,most,total\n-1,Oslo,10,29\n1,Oslo,10,12\n", "{format}");
    }
}

#[test]
fn a_json_key_of_nulls_gets_its_type_from_a_later_epoch() {
    let row = |k: &str, n: &str| format!("{{\"k\":\"{k}\",\"n\":{n}}}\n");
    // The first value lies beyond any sample of its file.
    let padding = row("pad", "null").repeat(30_000);
    let epochs = [row("a", "null"), format!("{padding}{}{padding}", row("a", "9")), row("a", "10")];
    for flags in ["", "--processes 2"] {
        let (scratch, query) =
            (Scratch::new(), "select k, max(n) as most from 't' where k = 'a' group by k");
        for (until, rows) in (1..).zip(&epochs) {
            publish(&scratch, &format!("t/{until}"), rows);
            follow(&scratch, query, &format!("{flags} --output-format csv --until {until}")).ok();
        }
        assert_eq!(epoch(&scratch, "1"), "diff,k,most|+1,a,");
        assert_eq!(epoch(&scratch, "2"), "diff,k,most|-1,a,|+1,a,9");
        assert_eq!(epoch(&scratch, "3"), "diff,k,most|-1,a,9|+1,a,10");
    }
}

#[test]
fn a_typed_file_of_another_type_than_the_first_is_refused_with_a_way_out() {
    let scratch = Scratch::new();
    scratch.write("rows", "7\n");
    let write = |epoch: u32, own: &str| {
        let flags = format!("--schema n:{own} --parts 1 --output-format parquet --overwrite");
        scratch.bykey(&format!("cat rows {flags} -o t/{epoch}")).ok()
    };
    let query = "select count(n) as rows from 't'";
    write(1, "int");
    write(2, "bigint");
    let flags = "--output-format tsv --until 2";
    follow(&scratch, query, flags).fails(1, &["int64", "write this file again with that type"]);
    write(2, "int");
    follow(&scratch, query, flags).ok();
    assert_eq!(epoch(&scratch, "2"), "diff rows|-1 1|+1 2");
}

#[test]
fn an_empty_first_epoch_is_written_as_the_later_ones_are() {
    let scratch = Scratch::new();
    publish(&scratch, "t/1", "");
    publish(&scratch, "t/2", "{\"v\":4}\n");
    for until in ["--until 1", "--until 2"] {
        follow(&scratch, "select count(*) as n from 't'", until).ok();
    }
    assert_eq!([epoch(&scratch, "1"), epoch(&scratch, "2")], ["diff n|+1 0", "diff n|-1 0|+1 1"]);
    scratch.bykey("group t --agg count --follow --until 2 -o counts").ok();
    assert_eq!(result(&scratch, "counts/2"), "diff\tcount\n-1\t0\n+1\t1\n");
}

#[test]
fn a_table_that_starts_late_has_no_header_under_a_schema() {
    let scratch = Scratch::new();
    publish(&scratch, "early/1", "a\t1\n");
    publish(&scratch, "early/2", "");
    publish(&scratch, "late/2", "b\t2\n");
    let query = "select k, v from 'late' union all select k, v from 'early'";
    follow(&scratch, query, "--schema k,v:int --until 2").ok();
    assert_eq!([epoch(&scratch, "1"), epoch(&scratch, "2")], ["+1 a 1", "+1 b 2"]);
}

#[test]
fn a_subquery_is_not_judged_before_its_table_has_columns() {
    let scratch = sales();
    scratch.write("db/limits.tsv", "least\n10\n");
    let query = "select shop from sales where amount >= (select max(least) from limits)";
    follow(&scratch, query, "--tables db --until 1").ok();
    assert_eq!(epoch(&scratch, "1"), "diff shop|+1 b");
}

#[test]
fn the_query_its_parameters_and_its_tables_are_the_job() {
    let scratch = sales();
    publish(&scratch, "other/1", "shop\tamount\n");
    let query =
        "select shop, count(*) from t where shop <> $skip and shop <> 'hunter2' group by shop";
    let flags = "--table t=db/sales --param skip=swordfish --until 1";
    follow(&scratch, query, flags).ok();
    let journal = scratch.text("out/_journal");
    assert!(!journal.contains("hunter2") && !journal.contains("swordfish"), "{journal}");
    for (query, flags, word) in [
        (query.replace("hunter2", "hunter3"), flags.into(), "query"),
        (query.into(), flags.replace("swordfish", "tuna"), "--param"),
        (query.into(), flags.replace("db/sales", "other"), "other"),
        (query.into(), format!("{flags} --snapshot"), "--snapshot"),
    ] {
        follow(&scratch, &query, &flags).fails(1, &["different job", word]);
    }
    let spaced = format!("-- A comment.\n{};\n", query.replace(' ', "\n  "));
    follow(&scratch, &spaced, &flags.replace("--until 1", "--until 2")).ok();
    assert_eq!(written(&scratch, "out"), ["1", "2"]);
}

#[test]
fn what_cannot_be_kept_is_refused_before_any_epoch_has_come() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("t")).unwrap();
    scratch.write("fixed.csv", "k\n1\n");
    for (query, status, word) in [
        ("select * from 't' where at > now()", 2, "now"),
        ("select * from 't' union select *, current_date from 't'", 2, "current_date"),
        ("with recursive r as (select * from r, 't') select * from r", 2, "WITH RECURSIVE"),
        ("select k from 't' tablesample (1 percent)", 2, "TABLESAMPLE"),
        ("select k, count(*) from 't' group by rollup (k)", 2, "ROLLUP"),
        ("select uper(k) from 't'", 2, "did you mean upper"),
        ("select k from absent", 2, "--table absent=INPUT"),
        ("select k from read('t', window => 0)", 2, "window"),
        ("select 1 from 't', read('fixed.csv', window => 2)", 2, "no window"),
        ("select 1 from read('t', 'fixed.csv')", 2, "UNION ALL"),
        ("select 1 from 't', '-'", 2, "pipe"),
        ("select k from 'fixed.csv'", 1, "no epoch"),
        ("select 1", 2, "needs an input"),
    ] {
        follow(&scratch, query, "").fails(status, &[word]);
        assert!(!scratch.path("out").exists(), "{query}");
    }
    scratch.write("query.sql", "select k from read('fixed.csv', window => 2)");
    scratch.bykey("sql -f query.sql").fails(2, &["window", "--follow"]);
}

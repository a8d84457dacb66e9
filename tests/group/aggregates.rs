//! `--agg` as a user meets it: names, messages, formats and large groups.

use crate::support::{Scratch, budgets, run_in_process};

fn group(flags: &str, input: &str) -> String {
    Scratch::new().bykey(&format!("group {flags}")).stdin(input).ok()
}

#[test]
fn the_header_names_keys_and_aggregates() {
    let input = "\"region\",\"net, EUR\",day\nn,1.50,2016-11-26\ns,,\nn,2,20161127\n";
    assert_eq!(
        group("--format csv -k REGION --agg count,sum:2,max:day:time", input),
        "\"region\",count,\"sum_net, EUR\",max_day\nn,2,3.50,20161127\ns,1,,\n"
    );
    assert_eq!(
        group("--format csv -k region --agg count,min:day:time --select min_day,region", input),
        "min_day,\"region\"\n2016-11-26,n\n,s\n"
    );
}

#[test]
fn selecting_an_aggregate_by_name_takes_no_row_for_a_header() {
    assert_eq!(group("-k 1 --agg count,sum:2 --select sum_2,count", "a\t1\na\t2\n"), "3\t2\n");
    assert_eq!(group("-k 1 --agg count --select count,k", "k\tv\na\t2\n"), "count\tk\n1\ta\n");
}

#[test]
fn the_very_first_row_can_be_its_group_s_last() {
    assert_eq!(group("-k 1 --agg last:2", "a\t1\nb\t2\nb\t3\n"), "a\t1\nb\t3\n");
}

#[test]
fn a_sum_may_outgrow_a_machine_s_integers() {
    let (large, small) = ("9".repeat(38), format!("0.{}1", "0".repeat(36)));
    let input = format!("a\t{large}\nb\t{small}\n").repeat(3) + "a\t3\nb\t1000\n";
    let expected = format!("a\t3{}\nb\t1000.{}3\n", "0".repeat(38), "0".repeat(36));
    assert_eq!(group("-k 1 --agg sum:2", &input), expected);
}

#[test]
fn a_key_is_read_as_its_own_file_spells_it() {
    let scratch = Scratch::new();
    scratch.write("in/1.tsv", "\"a\"\t1\na\t2\n");
    scratch.write("in/2.csv", "\"a\",4\na,8\n");
    scratch.write("in/3.tsv", "\"a\"\t16\n");
    let sums = scratch.bykey("group in -k 1 --no-header --agg sum:2 -w 1").ok();
    assert_eq!(sums, "\"a\"\t17\na\t14\n");
}

#[test]
fn no_rows_give_no_groups() {
    assert_eq!(group("-k 1 --agg count,max:2", ""), "");
    assert_eq!(group("-k k --agg count,max:v", "k\tv\n"), "k\tcount\tmax_v\n");
}

#[test]
fn sums_are_exact_and_means_round_half_to_even() {
    let input = "a\t0.1\na\t0.2\nb\t1e40\nb\t1\nc\tinf\nc\t1\nd\tinf\nd\t-inf\n";
    let big = format!("1{}1", "0".repeat(39));
    assert_eq!(group("-k 1 --agg sum:2", input), format!("a\t0.3\nb\t{big}\nc\tinf\nd\tNaN\n"));
    let of_128 =
        |key: &str, sum: u8| format!("{key}\t{sum}\n") + &format!("{key}\t0\n").repeat(127);
    assert_eq!(
        group("-k 1 --agg mean:2", &(of_128("a", 1) + &of_128("b", 3))),
        "a\t0.007812\nb\t0.023438\n"
    );
}

#[test]
fn a_sum_with_a_decimal_comma_is_quoted_where_it_must_be() {
    let flags = "--format csv -k k --agg sum:v --decimal-comma";
    assert_eq!(group(flags, "k;v\na;1.000,5\na;1\n"), "k;sum_v\na;1001,5\n");
    assert_eq!(group(flags, "k,v\na,\"1,5\"\na,1\n"), "k,sum_v\na,\"2,5\"\n");
}

#[test]
fn a_key_keeps_a_carriage_return() {
    assert_eq!(group("-k 1 --agg count", "b\t1\na\r\t1\na\r\t2\n"), "a\r\t2\nb\t1\n");
}

#[test]
fn only_a_cell_that_is_written_must_fit_the_output() {
    let (flags, input) = ("--format csv -k k --output-format tsv", "k,v\na,x\na,\"y\tz\"\n");
    assert_eq!(group(&format!("{flags} --agg first:v"), input), "k\tfirst_v\na\tx\n");
    for more in ["--agg last:v", "-k v --agg count"] {
        let scratch = Scratch::new();
        scratch.bykey(&format!("group {flags} {more}")).stdin(input).fails(1, &["y\\tz", "csv"]);
    }
}

#[test]
fn a_bad_cell_is_located_or_its_whole_row_set_aside() {
    let scratch = Scratch::new();
    scratch.write("in.tsv", "k\tw\tv\na\tp\t1\na\tq\tten\na\tp\t2\n");
    for flags in ["sum:v", "mean:v", "min:v", "max:v", "distinct:v:num", "count --order-by v:num"] {
        let words = ["in.tsv, line 3, column 3 (v)", "\"ten\" is not a number"];
        scratch.bykey(&format!("group in.tsv -k k --agg {flags} -o out")).fails(1, &words);
        assert_eq!(scratch.list("."), ["in.tsv"]);
    }
    let run = scratch.bykey("group in.tsv -k k --agg distinct:w,count,sum:v --bad-rows bad").run();
    assert_eq!(run.stdout, b"k\tdistinct_w\tcount\tsum_v\na\t1\t2\t3\n", "{run}");
    assert!(scratch.text("bad").ends_with("a\tq\tten\n"));
}

#[test]
fn a_bad_key_sets_a_row_aside_that_the_output_could_not_hold() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "k,v\n1,a\nx,\"a\nb\"\n");
    for job in ["group in.csv --first 1", "sort in.csv"] {
        let run =
            scratch.bykey(&format!("{job} -k k:num --bad-rows bad --output-format tsv")).run();
        assert_eq!(run.stdout, b"k\tv\n1\ta\n", "{run}");
    }
}

#[test]
fn an_early_failure_under_bad_rows_is_one_message() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "k,v\n1,a\n2,\"a\nb\"\n");
    for _ in 0..10 {
        let line = "cat in.csv --output-format tsv -w 8 --bad-rows bad -o out";
        scratch.bykey(line).fails(1, &["holds a line end"]);
    }
}

#[test]
fn wrong_flags_name_the_way_out() {
    for (flags, words) in [
        ("--agg avg:2", "mean:2"),
        ("--agg sum", "sum:2"),
        ("--agg max:0", "from 1"),
        ("--agg count --select 3", "only 2"),
        ("--agg count --first 1", "cannot be used with"),
        ("", "--agg"),
    ] {
        Scratch::new().bykey(&format!("group -k 1 {flags}")).stdin("a\t1\n").fails(2, &[words]);
    }
}

#[test]
fn an_rcfile_is_aggregated_by_some_of_its_columns() {
    let scratch = Scratch::new();
    scratch.bykey("cat --output-format rcfile -o t").stdin("a\tx\t1\nb\ty\t\\N\na\tz\t2\n").ok();
    let result = scratch.bykey("group t -k 1 --agg sum:3,count --serde text").ok();
    assert_eq!(result, "a\t3\t2\nb\t\\N\t1\n");
}

#[test]
fn distinct_streams_a_group_that_is_larger_than_memory() {
    let scratch = Scratch::new();
    scratch.write("in", (0..20_000).map(|n| format!("a\t{}\n", n * 7 % 9001)).collect::<String>());
    let line = "group @in -k 1 --agg distinct:2,count,max:2 -o @out --stats @stats";
    run_in_process(&scratch, line, budgets(2)[2]).unwrap();
    assert_eq!(scratch.text("out"), "a\t9001\t20000\t9000\n");
    assert!(total(&scratch, "bytes_spilled") > 100_000);
}

#[test]
fn few_keys_are_combined_before_the_exchange() {
    let scratch = Scratch::new();
    scratch.write("in", (0..50_000).map(|n| format!("{}\t{n}\n", n % 5)).collect::<String>());
    for (reducer, most) in [("--agg count,last:2,sum:2", 10), ("--first 2", 20)] {
        scratch.bykey(&format!("group in -k 1 {reducer} -w 2 --stats stats")).ok();
        assert!((5..=most).contains(&total(&scratch, "rows_arranged")), "{reducer}");
    }
}

/// The sum of `field` over the workers in the file `stats`.
fn total(scratch: &Scratch, field: &str) -> u64 {
    let stats: serde_json::Value = serde_json::from_slice(&scratch.read("stats")).unwrap();
    let workers = stats["workers"].as_array().unwrap_or_else(|| panic!("{stats}"));
    workers.iter().map(|worker| worker[field].as_u64().unwrap()).sum()
}

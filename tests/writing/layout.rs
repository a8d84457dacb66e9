//! Row groups, dictionaries, statistics and the sort order.

use bykey::Budget;
use parquet::basic::Encoding;

use crate::support::{Scratch, budgets, run_in_process};
use crate::{open, rows, with};

#[test]
fn row_groups_are_large_and_use_dictionaries_where_they_pay() {
    // `late` has few values at first, and then many.
    let row = |n: u32| {
        format!(
            "{n}\t{}\t{}\n",
            ["a", "b", "c"][n as usize % 3],
            if n < 150_000 { n % 5 } else { n }
        )
    };
    let scratch = with(&[("a.tsv", &String::from_iter((0..400_000).map(row)))]);
    // With this budget, pages wait for their row group on disk.
    run_in_process(
        &scratch,
        "cat @a.tsv --schema n,kind,late -o @a.parquet",
        Budget { arena: 16_000, ..budgets(2)[0] },
    )
    .unwrap();
    scratch.bykey("cat a.tsv --schema n,kind,late -o b.parquet").ok();
    assert!(scratch.read("a.parquet") == scratch.read("b.parquet"));
    assert!(
        rows(&scratch, "a.parquet")
            .into_iter()
            .eq((0..400_000).map(|n| row(n).trim_end().replace('\t', "|")))
    );

    let file = open(&scratch, "a.parquet");
    let [first, second] = file.metadata().row_groups() else { panic!("not two row groups") };
    assert!((1 << 18..350_000).contains(&first.num_rows()));
    let has_dictionary = |group: &parquet::file::metadata::RowGroupMetaData| {
        [0, 1, 2].map(|column| {
            group.column(column).encodings().any(|own| own == Encoding::RLE_DICTIONARY)
        })
    };
    assert_eq!([first, second].map(has_dictionary), [[false, true, true], [false, true, false]]);
    let statistics = second.column(0).statistics().unwrap();
    let bounds = [statistics.min_bytes_opt(), statistics.max_bytes_opt()].map(Option::unwrap);
    assert_eq!(bounds, [first.num_rows(), 399_999].map(i64::to_le_bytes));
}

#[test]
fn the_bounds_of_long_strings_are_short_and_true() {
    let (least, most) = (format!("a{}", "é".repeat(40)), format!("z{}\u{d7ff}xyz", "é".repeat(30)));
    let scratch = with(&[("a.tsv", &format!("m\n{most}\n{least}\n\\N\n"))]);
    scratch.bykey("cat a.tsv -o a.parquet").ok();
    let file = open(&scratch, "a.parquet");
    let statistics = file.metadata().row_group(0).column(0).statistics().unwrap();
    let [lower, upper] = [statistics.min_bytes_opt(), statistics.max_bytes_opt()]
        .map(|own| str::from_utf8(own.unwrap()).unwrap());
    assert!(
        lower <= least.as_str() && most.as_str() < upper && lower.len().max(upper.len()) <= 64,
        "{lower} {upper}"
    );
    assert_eq!(
        (statistics.min_is_exact(), statistics.max_is_exact(), statistics.null_count_opt()),
        (false, false, Some(1))
    );
}

/// The sort order that a `job` records, as `0 2:desc`.
fn recorded_order(scratch: &Scratch, job: &str) -> String {
    scratch.bykey(&format!("{job} -q -o out.parquet")).ok();
    let file = open(scratch, "out.parquet");
    let columns = file.metadata().row_group(0).sorting_columns().into_iter().flatten();
    let keys = columns
        .map(|own| format!("{}{}", own.column_idx, if own.descending { ":desc" } else { "" }));
    Vec::from_iter(keys).join(" ")
}

#[test]
fn only_an_order_that_holds_in_parquets_terms_is_recorded() {
    let scratch = with(&[("a.csv", "s,n,d,gap\nb,10,2016-11-26,x\nA,9,2016-11-27,\n")]);
    scratch.bykey("cat a.csv --header -o a.parquet").ok();
    let cases = [
        ("sort a.csv -k s,n:num:desc,d:time", "0 1:desc 2"),
        ("sort a.csv -k s,n,d:time", "0"),
        ("sort a.csv -k s:nocase", ""),
        ("sort a.csv -k gap", ""),
        ("sort a.csv -k n:num --select s", ""),
        ("sort a.parquet -k gap,d:desc,n --limit 5", "3 2:desc 1"),
        ("sort a.parquet -k n:text", ""),
        ("group a.parquet -k s --order-by n:desc --first 1", "0 1:desc"),
        ("join a.parquet a.parquet -k n", "1"),
        ("join a.parquet a.parquet -k n --keep-order", ""),
        ("sql \"select d, n from 'a.csv' order by n desc, d\"", "1:desc 0"),
        ("sql \"select gap from 'a.parquet' order by gap nulls first\"", ""),
        ("sql \"select count(*), n from 'a.parquet' group by n\"", "1"),
        ("cat a.parquet", ""),
    ];
    for (job, expected) in cases {
        assert_eq!(recorded_order(&scratch, job), expected, "{job}");
    }
}

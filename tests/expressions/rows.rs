//! `--where`, `--set` and `--limit` on one input.

use crate::support::Scratch;
use crate::{assert_prints, with_files};

fn sales() -> Scratch {
    with_files(&[
        ("s.csv", "id,item,price,n\n007,\"pen\",1.50,2\n8,ink,,3\n9,\"a,b\",10,1\n10,cap,NaN,0\n"),
        ("t", "b\t9\na\t10\nc\t2\n"),
        ("empty", ""),
    ])
}

#[test]
fn a_filtered_row_keeps_its_bytes() {
    assert_prints(
        &sales(),
        &[
            ("cat s.csv --where 'price < 5'", "id,item,price,n\n007,\"pen\",1.50,2\n"),
            (
                "sort s.csv -k n:num --where 'n > 0' --where \"item <> 'ink'\"",
                "id,item,price,n\n9,\"a,b\",10,1\n007,\"pen\",1.50,2\n",
            ),
            (
                "group s.csv -k item --first 1 --where 'n = 2'",
                "id,item,price,n\n007,\"pen\",1.50,2\n",
            ),
            ("cat t --where 'c2 > 5'", "b\t9\na\t10\n"),
            ("sort t --where '-c2 < -5'", "a\t10\nb\t9\n"),
            ("cat t --where false", ""),
        ],
    );
}

#[test]
fn is_null_and_its_negation_share_all_rows() {
    assert_prints(
        &sales(),
        &[
            ("cat s.csv --select id --where 'price is null'", "id\n8\n10\n"),
            ("cat s.csv --select id --where 'price is not null'", "id\n007\n9\n"),
            ("cat s.csv --select id --where 'not price > 5'", "id\n007\n"),
        ],
    );
}

#[test]
fn computed_columns_can_be_named_by_other_flags() {
    assert_prints(
        &sales(),
        &[
            (
                "cat s.csv --set 'total=price*n' --where 'total > 1'",
                "id,item,price,n,total\n007,\"pen\",1.50,2,3.00\n9,\"a,b\",10,1,10\n",
            ),
            (
                "cat s.csv --set 'n=n+1' --set 'n=n*2' --set m=id --limit 1",
                "id,item,price,n,m\n007,\"pen\",1.50,6,007\n",
            ),
            ("sort s.csv --set 'x=n*5' -k x:desc --select x,id", "x,id\n15,8\n10,007\n5,9\n0,10\n"),
            (
                "group s.csv --set 'odd=n%2' --set 'x=n*n' -k odd --agg sum:x,max:x",
                "odd,sum_x,max_x\n0,4,4\n1,10,9\n",
            ),
            ("cat s.csv --set 'r=6/n' --where 'n <> 0' --select r", "r\n3.0\n2.0\n6.0\n"),
            ("sort t --set 'x=c2+1' -k x", "c\t2\t3\nb\t9\t10\na\t10\t11\n"),
            ("sort t --set 'c1=c2*2' -k 1 --select c1", "4\n18\n20\n"),
            ("sort t --set c1=0 --set 'c2=c2%2' --unique", "0\t0\n0\t1\n"),
            ("diff t empty --set 'x=upper(c1)' --where 'c2 < 5'", "-1\tc\t2\tC\n"),
            ("sort empty --set 'x=a+1' --where 'b > 2' -k x", ""),
        ],
    );
}

#[test]
fn computed_dates_are_keys_and_can_be_cut() {
    let scratch =
        with_files(&[("e", "2016-11-27 01:00:00\n2016-11-26 09:00:00\n2016-11-26 10:00:00\n")]);
    let by_day = "group e -q --set 'day=cast(c1 as date)' -k day --agg count,max:day";
    scratch.bykey(&format!("{by_day} --cuts 2016-11-27 -o out")).ok();
    assert_eq!(
        scratch.text_parts("out"),
        ["2016-11-26\t2\t2016-11-26\n", "2016-11-27\t1\t2016-11-27\n"]
    );
}

#[test]
fn a_name_in_an_expression_shows_that_there_is_a_header() {
    let scratch = with_files(&[("h", "a\tb\n1\t2\n3\t4\n"), ("n.csv", "1,2\n3,4\n")]);
    assert_eq!(scratch.bykey("cat h --where 'b = 4'").ok(), "a\tb\n3\t4\n");
    assert_eq!(scratch.bykey("cat --where 'b = 4'").stdin("a,b\n1,2\n3,4\n").ok(), "a,b\n3,4\n");
    scratch.bykey("cat n.csv --where 'c1 = 1'").fails(2, &["--header", "--no-header"]);
    scratch.bykey("cat n.csv --limit 1").fails(2, &["--header", "--no-header"]);
}

#[test]
fn every_command_takes_a_limit() {
    let scratch = sales();
    assert_prints(
        &scratch,
        &[
            ("cat t --limit 2", "b\t9\na\t10\n"),
            ("cat s.csv --header --limit 0", "id,item,price,n\n"),
            ("sort t --limit 1", "a\t10\n"),
            ("group t -k 1 --agg sum:2 --limit 2", "a\t10\nb\t9\n"),
            ("group t -k 1:desc --first 2 --limit 1", "c\t2\n"),
            ("join t t -k 1 --limit 2", "a\t10\t10\nb\t9\t9\n"),
            ("join t t -k 1 --keep-order --limit 1", "b\t9\t9\n"),
            ("diff empty t --limit 2", "+1\ta\t10\n+1\tb\t9\n"),
            ("diff s.csv empty -k item --limit 1", "diff,id,item,price,n\n-1,9,\"a,b\",10,1\n"),
        ],
    );
    scratch.bykey("cat t --limit 1 --parts 2 -o out").fails(2, &["--limit", "--parts"]);
    scratch.bykey("group t -k 1 --exec cat --limit 1").fails(2, &["--limit", "head"]);
}

#[test]
fn an_rcfile_is_read_for_the_columns_of_expressions() {
    let scratch = sales();
    scratch.bykey("cat s.csv --header -o s.rc").ok();
    assert_prints(
        &scratch,
        &[
            ("cat s.rc --select 1 --where 'c4 > 1'", "007\n8\n"),
            (
                "group s.rc --serde text --schema id,item,price,n --set 'x=n*2' --where \"item < 'j'\" --agg sum:x",
                "8\n",
            ),
        ],
    );
}

#[test]
fn a_wrong_guess_at_a_type_starts_the_job_again() {
    let mut rows: Vec<_> = (0..200_000).map(|number| format!("{}\n", number % 7 + 1)).collect();
    rows[150_001] = "x1\n".into();
    let scratch = with_files(&[("t", &rows.concat())]);
    scratch.bykey("group t --where \"c1 > '7'\" -k 1 --agg count -o out").ok();
    assert_eq!(scratch.text("out"), "x1\t1\n");
    scratch.bykey("join t out -k 1 --where \"c1 > '7'\" -o both").ok();
    assert_eq!(scratch.text("both"), "x1\t1\n");
}

#[test]
fn mistakes_are_named() {
    let scratch = sales();
    scratch.bykey("cat s.csv --where 'prise > 1 and n > 1'").fails(2, &["prise", "price"]);
    scratch.bykey("cat s.csv --where 'n >'").fails(2, &["n >"]);
    scratch.bykey("cat s.csv --where 'sum(n) > 1'").fails(2, &["--where", "sum"]);
    scratch.bykey("cat s.csv --set n").fails(2, &["total=price * quantity"]);
    scratch.bykey("cat s.csv --where 'item > 1'").fails(1, &["s.csv, line 2", "pen"]);
    // The extra cell would be taken for the new column.
    scratch.bykey("cat --set x=1").stdin("a\nb\tc\n").fails(1, &["line 2", "2 cells"]);
}

#[test]
fn a_bad_number_under_a_header_is_not_taken_for_one() {
    let scratch = with_files(&[("t.csv", "v\n1\nabc\n")]);
    for command in ["sort t.csv -k v:num", "sort t.csv -k v:time", "group t.csv --agg sum:v"] {
        let message = scratch.bykey(command).fails(1, &["t.csv, line"]);
        assert!(!message.contains("--header"), "{message}");
    }
    scratch.bykey("sort -k 1:num").stdin("v\n1\n").fails(1, &["--header"]);
}

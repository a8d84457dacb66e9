//! Keys and kinds of values that the sample does not show.

use crate::support::Scratch;
use crate::{assert_prints, script, with};

/// Too much to be read through unasked, with `middle` as line 1201.
pub fn large(middle: &str) -> Scratch {
    let half =
        format!("{{\"id\":1,\"none\":null,\"o\":{{\"x\":1}},\"pad\":\"{}\"}}\n", "x".repeat(2000));
    with(&[("a.jsonl", &format!("{0}{middle}\n{0}", half.repeat(1200)))])
}

#[test]
fn a_file_is_read_through_for_a_late_key() {
    let scratch = large("{\"late\":\"here\",\"id\":2,\"none\":5}");
    let whole = "id,none,o,pad,late\n2,5,,,here\n";
    assert_prints(
        &scratch,
        &[
            ("csv sort a.jsonl -k id:desc --limit 1", whole),
            ("csv cat a.jsonl --where 'id = 2' --processes 2 -o out && cat out", whole),
            ("csv group a.jsonl -k late --agg count", "late,count\nhere,1\n,2400\n"),
            ("csv sql 'SELECT max(late) AS a, sum(none) AS b FROM \"a.jsonl\"'", "a,b\nhere,5\n"),
            ("csv cat a.jsonl --where 'id = 2' --bad-rows bad && cat bad", whole),
        ],
    );
}

#[test]
fn a_file_is_read_through_for_another_kind_of_value() {
    let scratch = large("{\"id\":\"two\",\"ID\":3}");
    let grouped = "id,count\n\"\"\"two\"\"\",1\n1,2400\n";
    assert_prints(
        &scratch,
        &[
            ("csv group a.jsonl -k id --agg count", grouped),
            ("csv group a.jsonl --agg sum:ID", "sum_ID\n3\n"),
        ],
    );
}

#[test]
fn a_pipe_fails_with_a_way_out_that_works() {
    let scratch = large("{\"late\":\"here\",\"id\":2,\"none\":5}");
    let run = |rest: &str| script(&scratch, &format!("csv {rest} < <(cat a.jsonl)"));
    let all = "sort -k id:desc --limit 1";
    run(all).fails(1, &["line 1201", "\"late\"", "--schema late:string"]);
    run(&format!("{all} --schema late:string"))
        .fails(1, &["line 1201", "\"none\" holds a number", "--schema none:string"]);
    let declared = run(&format!("{all} --schema late:string,none:string")).ok();
    assert_eq!(declared, "late,none,id,o,pad\nhere,5,2,,\n");
    run("group -k late --agg count").fails(2, &["\"late\"", "--schema"]);
    assert_eq!(run("sql \"SELECT sum(id) AS n FROM '-'\"").ok(), "n\n2402\n");
    run("sql \"SELECT * EXCLUDE (none) FROM '-' ORDER BY id\"").fails(1, &["\"late\""]);
    assert_eq!(run("group --agg sum:id --where 'id > 0'").ok(), "sum_id\n2402\n");
}

#[test]
fn keys_that_are_data_need_no_columns() {
    let rows = (0..12_000).map(|row| format!("{{\"id\":1,\"k{row}\":{row}}}\n"));
    let scratch = with(&[("a.jsonl", &String::from_iter(rows))]);
    assert_prints(
        &scratch,
        &[("csv group a.jsonl --agg sum:id,sum:k11000", "sum_id,sum_k11000\n12000,11000\n")],
    );
}

//! Graph programs and live jobs, whose rows reach the output as text.

use crate::{columns, rows, with};

#[test]
fn graph_programs_name_and_type_their_columns() {
    let scratch = with(&[
        ("events.tsv", "7\t2016-11-26 01:00:00\n7\t2016-11-26 01:10:00\n"),
        ("all.tsv", "7\tshop\n8\t\n"),
    ]);
    scratch.bykey("cat events.tsv -o events.parquet").ok();
    scratch.bykey("cat all.tsv -o all.parquet").ok();
    let (sessions, imei_join) = (env!("CARGO_BIN_EXE_sessions"), env!("CARGO_BIN_EXE_imei_join"));
    let cases = [
        (
            sessions,
            "events.parquet out",
            "user:Int64 start:Timestamp(µs) end:Timestamp(µs) events:Int64",
            "7|2016-11-26T01:00:00|2016-11-26T01:10:00|2",
        ),
        (
            sessions,
            "events.tsv out --output-format parquet",
            "user:Utf8 start:Utf8 end:Utf8 events:Int64",
            "7|2016-11-26 01:00:00|2016-11-26 01:10:00|2",
        ),
        (imei_join, "all.parquet events.parquet out", "imei:Int64 wm:Utf8", "7|shop"),
    ];
    for (program, arguments, expected, row) in cases {
        scratch.program(program, arguments).ok();
        assert_eq!(
            (columns(&scratch, "out"), rows(&scratch, "out")),
            (expected.into(), vec![row.into()])
        );
    }
    scratch.program(env!("CARGO_BIN_EXE_number_sort"), "sorted all.parquet --parts 1").ok();
    assert_eq!(columns(&scratch, "sorted/part-r-00000"), "c1:Int64 c2:Utf8");
    assert_eq!(rows(&scratch, "sorted/part-r-00000"), ["8|NULL", "7|shop"]);
}

#[test]
fn the_epochs_of_a_live_job_have_one_schema() {
    let scratch = with(&[
        ("text/1/a.csv", "k,v,t\n1,2,2016-11-26T01:00:00Z\n"),
        ("text/2/a.csv", "k,v,t\n1,0.25,2016-11-27T01:00:00Z\n"),
    ]);
    for epoch in ["1", "2"] {
        scratch.write(&format!("text/{epoch}/_SUCCESS"), "");
        let schema = "--header --schema 'k:int,v:decimal(5,2)'";
        scratch
            .bykey(&format!(
                "cat text/{epoch} {schema} --parts 1 --output-format parquet -o typed/{epoch}"
            ))
            .ok();
    }
    let cases = [
        (
            "group text -k k --agg count,sum:v --output-format parquet",
            "diff:Int64 k:Utf8 count:Int64 sum_v:Decimal128(38,18)",
            &["-1|1|1|2.000000000000000000", "1|1|2|2.250000000000000000"][..],
        ),
        (
            "group typed -k k --agg sum:v",
            "diff:Int64 k:Int32 sum_v:Decimal128(18,2)",
            &["-1|1|2.00", "1|1|2.25"],
        ),
        (
            "sql 'select k, sum(v) as s from t group by k' --table t=typed --snapshot",
            "k:Int32 s:Decimal128(18,2)",
            &["1|2.25"],
        ),
    ];
    for (nth, (job, expected, last)) in cases.into_iter().enumerate() {
        scratch.bykey(&format!("{job} --follow --until 2 -q -o out{nth}")).ok();
        let parts = ["1", "2"].map(|epoch| format!("out{nth}/{epoch}/part-r-00000"));
        assert_eq!(parts.each_ref().map(|part| columns(&scratch, part)), [expected; 2], "{job}");
        assert_eq!(rows(&scratch, &parts[1]), last, "{job}");
    }
    scratch
        .bykey(
            "join typed typed -k k --select t --follow --until 1 -q -o times --output-format csv",
        )
        .ok();
    assert_eq!(scratch.text_parts("times/1"), ["diff,t\n+1,2016-11-26 01:00:00+00\n"]);
}

//! `--snapshot`.

use crate::epochs::{publish, result};
use crate::support::Scratch;

#[test]
fn each_epoch_is_the_whole_result_in_any_format() {
    let scratch = Scratch::new();
    for (epoch, rows) in
        [("1", "a\t9\nb\t10\n"), ("2", ""), ("3", "a\t10\nc\t1\n"), ("4", "c\t2\n")]
    {
        publish(&scratch, &format!("sales/{epoch}"), format!("shop\tamount\n{rows}"));
    }
    let query =
        "select shop, sum(amount) as total from 'sales' group by shop order by total desc, shop";
    for format in ["tsv", "csv", "parquet", "jsonl", "arrow"] {
        for until in [1, 4] {
            let flags = format!("--window 3 --until {until} --output-format {format} -o {format}");
            scratch.bykey(&format!("sql --follow --snapshot {flags}")).arg(query).ok();
        }
        for (epoch, rows) in [
            (1, "b\t10\na\t9\n"),
            (2, "b\t10\na\t9\n"),
            (3, "a\t19\nb\t10\nc\t1\n"),
            (4, "a\t10\nc\t3\n"),
        ] {
            let read = format!("sql --table t={format}/{epoch} --output-format tsv");
            let written = scratch.bykey(&read).arg("select shop, total::int as total from t").ok();
            assert_eq!(written, format!("shop\ttotal\n{rows}"), "{format}");
        }
    }
}

#[test]
fn a_program_of_the_library_writes_its_batch_result() {
    let scratch = Scratch::new();
    let run = |flags: &str| scratch.program(env!("CARGO_BIN_EXE_retention"), flags).ok();
    for (day, all, active) in [
        (20161126, "a\tweb\nb\tapp\n", "a\n"),
        (20161127, "c\tweb\n", "a\nb\n"),
        (20161128, "", "c\n"),
    ] {
        publish(&scratch, &format!("all/{day}"), all);
        publish(&scratch, &format!("active/{day}"), active);
        run(&format!("all active out --follow --snapshot --until {day}"));
        assert_eq!(result(&scratch, &format!("out/{day}")), run("all active -"));
    }
}

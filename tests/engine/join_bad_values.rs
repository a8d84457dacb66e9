//! A bad value in a row that matches nothing fails a join, whether that is hashed, reduced or merged.

use bykey::Budget;

use crate::support::{Scratch, budgets, run_in_process};

/// Enough for a reduction.
const ROWS: usize = 60_000;

/// Writes `large.csv`, where one row that matches nothing has only the cells `odd` after its key, and two small
/// inputs.
fn inputs(odd: &str) -> Scratch {
    let (scratch, header) = (Scratch::new(), "k,a,b\n");
    let row =
        |id: usize| if id == 40_000 { format!("{id},{odd}\n") } else { format!("{id},7,t\n") };
    scratch.write(
        "large.csv",
        String::from_iter([header.into()].into_iter().chain((0..ROWS).map(row))),
    );
    scratch.write("uniq.csv", format!("{header}1,2,u\n5,3,v\n"));
    scratch.write("repeats.csv", format!("{header}1,2,u\n5,3,v\n5,4,w\n"));
    scratch
}

/// Checks that `line` fails for `cause`, both with room for a table and with none.
fn check(scratch: &Scratch, line: &str, cause: &str) {
    let roomy = budgets(2)[0];
    for budget in [roomy, Budget { arena: 100, ..roomy }] {
        let error = run_in_process(scratch, line, budget).expect_err(line).to_string();
        assert!(error.contains(cause), "{line}\n{budget:?}\n{error}");
    }
}

#[test]
fn a_cell_that_the_output_cannot_hold() {
    let scratch = inputs("\"x\ty\",t");
    for inputs in [
        "@large.csv @uniq.csv",
        "@large.csv @uniq.csv --keep-order",
        "@uniq.csv @large.csv --how left --keep-order",
    ] {
        check(&scratch, &format!("join {inputs} -k k -q -o @out.tsv"), "line 40002");
    }
}

#[test]
fn an_expression_that_fails_before_the_join() {
    let scratch = inputs("oops,t");
    run_in_process(
        &scratch,
        "sql 'select * from large' --tables @. --schema a:string --header -q -o @typed.parquet",
        budgets(2)[0],
    )
    .unwrap();
    for table in ["large", "typed"] {
        let large = format!("(select k, cast(a as int) c from {table}) l");
        for from in [
            format!("{large} join uniq s"),
            format!("{large} join repeats s"),
            format!("uniq s left join {large}"),
        ] {
            let line =
                format!("sql 'select c, s.b from {from} on s.k = l.k' --tables @. -q -o @out");
            check(&scratch, &line, "oops");
        }
    }
    // After the join, it sees only the rows that match.
    let line = "sql 'select cast(l.a as int) c from large l join uniq s on s.k = l.k' --tables @. -q -o @out.csv";
    run_in_process(&scratch, line, budgets(2)[0]).unwrap();
    assert_eq!(scratch.text("out.csv"), "c\n7\n7\n");
}

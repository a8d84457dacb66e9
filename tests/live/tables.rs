//! The table API under `--follow`.

use bykey::live::Follow;
use bykey::table::{How, JoinOn, on, sum};
use bykey::{Job, Result, Running};

use crate::epochs::publish;
use crate::sql::epoch;
use crate::support::Scratch;

/// Follows each shop's sales of more than `least`, until an epoch.
fn report(scratch: &Scratch, join_on: JoinOn, least: u32, until: u32) -> Result<()> {
    let window = vec!["2".parse().unwrap()];
    let follow = Follow { follow: true, window, until: Some(until.to_string()), snapshot: false };
    Job::run(&Running::default(), |job| {
        let sales = job.read(scratch.path("sales"));
        job.sql(&format!("select * from s where amount > {least}"), [("s", sales)])
            .join(job.read(scratch.path("shops.tsv")), join_on, How::Inner)
            .group_by(["city"])
            .aggregate([sum("amount")])
            .follow(&follow, scratch.path("out"))
    })
}

#[test]
fn a_table_is_kept_up_to_date_and_its_directory_refuses_another() {
    let scratch = Scratch::new();
    scratch.write("shops.tsv", "shop\tcity\na\tOslo\nb\tOslo\nc\tPune\n");
    for (epoch, rows) in [("1", "a\t9\nc\t1\n"), ("2", "b\t10\n"), ("3", "c\t5\n")] {
        publish(&scratch, &format!("sales/{epoch}"), format!("shop\tamount\n{rows}"));
    }
    [2, 3].into_iter().for_each(|until| report(&scratch, on(["shop"]), 1, until).unwrap());
    assert_eq!(epoch(&scratch, "1"), "diff city sum_amount|+1 Oslo 9");
    assert_eq!(epoch(&scratch, "2"), "diff city sum_amount|-1 Oslo 9|+1 Oslo 19");
    assert_eq!(epoch(&scratch, "3"), "diff city sum_amount|-1 Oslo 19|+1 Oslo 10|+1 Pune 5");
    for (join_on, least) in [(on(["shop"]), 2), (on(["shop"]).match_nulls(), 1)] {
        let error = report(&scratch, join_on, least, 3).unwrap_err().to_string();
        assert!(error.contains("different job"), "{error}");
    }
    // Directories of earlier releases have this digest.
    let journal = scratch.text("out/_journal");
    assert!(journal.contains(r#"["table digest","04e4e86460a61bdc"]"#), "{journal}");
}

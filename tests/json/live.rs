//! JSON Lines under `--follow`, where the columns are those of the first epoch.

use crate::with;

#[test]
fn a_later_epoch_may_have_keys_that_the_job_does_not_need() {
    let scratch = with(&[
        ("in/1/_SUCCESS", ""),
        ("in/2/_SUCCESS", ""),
        ("in/1/a.jsonl", "{\"user\":{\"id\":1},\"n\":5}\n"),
        ("in/2/a.jsonl", "{\"new\":true,\"n\":2,\"user\":{\"id\":1}}\n"),
    ]);
    let sums = "group in -k user.id --agg sum:n --follow --snapshot -q -o sums --output-format csv";
    scratch.bykey(&format!("{sums} --until 1")).ok();
    scratch.bykey(&format!("{sums} --until 2")).ok();
    assert_eq!(scratch.bykey("cat sums/2 --format csv --header").ok(), "user.id,sum_n\n1,7\n");
    let rows = scratch.bykey("group in -k n --first 1 --follow --until 2 -q -o rows");
    rows.fails(1, &["2/a.jsonl, line 1", "\"new\""]);
}

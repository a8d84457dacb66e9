//! The commands' own plans: their snapshots, and keys that make them plans of several stages.

use crate::epochs::{publish, result};
use crate::support::Scratch;

const EPOCHS: [&str; 4] =
    ["b\t3\tz\na\t1\ty\nb\t3\tm\n", "a\t7\tx\nb\t2\tw\nc\t1\tv\n", "", "b\t3\ta\na\t1\tu\n"];

#[test]
fn a_snapshot_has_the_bytes_of_the_batch_job() {
    for command in [
        "group T -k 1 --order-by 2:num:desc --first 3",
        "group T -k 1 --agg count,first:3,sum:2 --parts 2",
        "join T T -k 1 --how full",
        "group T --set 'odd=c2 % 2' -k odd --agg count,last:3",
        "group T --set 'odd=c2 % 2' -k odd --first 2 --parts 2",
    ] {
        let scratch = Scratch::new();
        (0..).zip(EPOCHS).for_each(|(at, rows)| publish(&scratch, &format!("t/{at}"), rows));
        for until in [1, 3] {
            let live = command.replace(" T", " t");
            scratch
                .bykey(&format!("{live} --follow --snapshot --window 3 --until {until} -o out"))
                .ok();
        }
        for at in 0..EPOCHS.len() {
            scratch.write("held", EPOCHS[at.saturating_sub(2)..=at].concat());
            let parts = if command.contains("--parts") { "" } else { "--parts 1" };
            scratch
                .bykey(&format!("{} {parts} -o batch-{at}", command.replace(" T", " held")))
                .ok();
            let batch = scratch.text_parts(&format!("batch-{at}"));
            assert_eq!(scratch.text_parts(&format!("out/{at}")), batch, "{command}: epoch {at}");
        }
    }
}

#[test]
fn changes_come_by_key_with_its_removed_rows_first_on_several_processes() {
    let scratch = Scratch::new();
    (0..).zip(EPOCHS).for_each(|(at, rows)| publish(&scratch, &format!("t/{at}"), rows));
    let query =
        "select c1, count(*) from (select distinct c1, c2 from 't') group by c1 order by c1 desc";
    scratch.write("query.sql", query);
    scratch.bykey("sql -f query.sql --no-header --follow --until 1 --processes 2 -o out").ok();
    assert_eq!(result(&scratch, "out/1"), "+1\tc\t1\n-1\tb\t1\n+1\tb\t2\n-1\ta\t1\n+1\ta\t2\n");
}

//! An input that shows its columns after rows have been written.

use crate::epochs::{Counts, apply, count, publish};
use crate::support::Scratch;

/// The late input's columns change the plan: a zone needs a stage for the result, and JSON's numbers need
/// keys of another type.
#[test]
fn rows_are_taken_back_whatever_plan_a_late_input_leads_to() {
    let scratch = Scratch::new();
    publish(&scratch, "left/1", "k\tv\n1\ta\n2\tb\n");
    publish(&scratch, "left/2", "k\tv\n");
    scratch.write("zoned.csv", "k,t\n1,2016-11-26 10:00:00+00\n");
    scratch
        .bykey(
            "cat zoned.csv --header --schema k:string --parts 1 --output-format parquet -o zoned/2",
        )
        .ok();
    publish(&scratch, "numbers/2", "{\"k\":1,\"t\":7}\n");
    for (right, t) in [("zoned", "2016-11-26 10:00:00+00"), ("numbers", "7")] {
        let flags = "-k k --how left --follow --until 2 --parts 2 --workers 2 --output-format tsv";
        scratch.bykey(&format!("join left {right} {flags} -o {right}-out")).ok();
        let mut sum = Counts::new();
        for part in
            [1, 2].iter().flat_map(|epoch| scratch.text_parts(&format!("{right}-out/{epoch}")))
        {
            apply(&mut sum, part.split_once('\n').unwrap().1);
        }
        assert_eq!(sum, count(&format!("1\ta\t{t}\n2\tb\t\n")), "{right}");
    }
}

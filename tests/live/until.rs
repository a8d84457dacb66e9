//! How `--until` is compared with epochs' names.

use crate::epochs::{publish, written};
use crate::support::Scratch;

const JOB: &str = "group in -k 1 --agg count --follow -o out --until";

fn with_epochs(names: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    names.iter().for_each(|name| publish(&scratch, &format!("in/{name}"), "a\n"));
    scratch
}

#[test]
fn a_name_or_a_partition_s_value_stops_the_job_also_at_a_restart() {
    let days = ["dt=20161125", "dt=20161126", "dt=20161128"];
    for (names, until, count) in [
        (days, "20161126", 2),
        (days, "dt=20161126", 2),
        (days, "20161127", 2),
        (days, "20161128", 3),
        (["at=09%3A30", "at=10%3A30", "at=11%3A30"], "10:30", 2),
        (["at=09%3A30", "at=10%3A30", "at=11%3A30"], "10%3A30", 2),
        (["2016-10-31", "2016-11-30", "2016-12-01"], "2016-12", 2),
        (["1", "2", "end"], "end", 3),
    ] {
        let scratch = with_epochs(&names);
        for _ in 0..2 {
            scratch.bykey(&format!("{JOB} {until}")).ok();
            assert_eq!(written(&scratch, "out"), names[..count], "{until}");
        }
    }
}

#[test]
fn one_that_is_written_otherwise_is_refused() {
    for (name, until) in [
        ("20161126", "2016-11-26"),
        ("2016-11-26", "20161126"),
        ("dt=2016-11-26", "20161126"),
        ("dt=20161126", "ds=20161126"),
        ("20161126", "dt=20161126"),
        ("day20161126", "20161126"),
        ("20161126", "''"),
    ] {
        let scratch = with_epochs(&[name]);
        scratch.bykey(&format!("{JOB} {until}")).fails(2, &["--until", name]);
        assert!(written(&scratch, "out").is_empty());
        scratch.bykey(&format!("{JOB} {name}")).ok();
        scratch.bykey(&format!("{JOB} {until}")).fails(2, &["--until", name]);
    }
}

#[test]
fn one_before_the_first_epoch_gets_a_note() {
    let outcome = with_epochs(&["dt=20161126"]).bykey(&format!("{JOB} 2016112")).run();
    assert!(outcome.status.success() && outcome.stderr.contains("no epoch ran"), "{outcome}");
}

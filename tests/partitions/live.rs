//! Partition directories under `--follow`.

use crate::support::Scratch;
use crate::with_files;

fn epochs() -> Scratch {
    with_files(&[
        ("t/dt=1/hour=7/a", "k\tv\na\t1\n"),
        ("t/dt=1/_SUCCESS", ""),
        ("t/dt=2/hour=8/a", "k\tv\nb\t2\n"),
        ("t/dt=2/_SUCCESS", ""),
    ])
}

#[test]
fn an_epochs_name_is_a_column_only_where_the_job_names_it() {
    for (job, expected) in [
        ("group t -k k --first 1", "diff\tk\tv\thour\n+1\tb\t2\t8\n"),
        ("group t -k dt,hour --agg sum:v", "diff\tdt\thour\tsum_v\n+1\t2\t8\t2\n"),
        ("sql \"select dt, sum(v) as v from 't' group by dt\"", "diff\tdt\tv\n+1\t2\t2\n"),
    ] {
        let scratch = epochs();
        for until in ["dt=1", "dt=2"] {
            scratch.bykey(&format!("{job} --follow -o out --until {until}")).ok();
        }
        assert_eq!(
            scratch.text_parts("out/dt=2").concat().replace("\n1", "\n+1"),
            expected,
            "{job}"
        );
    }
}

#[test]
fn a_directory_from_before_partitions_were_columns_keeps_its_columns() {
    let scratch = epochs();
    let job = "group t -k k --first 1 --follow -o out --until";
    // Without the subdirectory, the first epoch shows what an earlier release saw.
    scratch.shell("mv t/dt=1/hour=7 t/dt=1/7").ok();
    scratch.bykey(&format!("{job} dt=1")).ok();
    let outcome = scratch.bykey(&format!("{job} dt=2")).run();
    assert!(
        outcome.status.success() && outcome.stderr.contains("hour=... do not add a column"),
        "{outcome}"
    );
    assert!(scratch.text_parts("out/dt=2").concat().ends_with("1\tb\t2\n"));
}

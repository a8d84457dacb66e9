//! Directories that each version of the journal was written in go on.
//!
//! `journals/VERSION/JOB/` is the `out` of a job below, as a release with that version left it after the
//! second epoch of `journals/inputs`. Never write one again: add a directory for a new version.

use crate::epochs::{Counts, apply, count, publish, result, written};
use crate::support::{BYKEY, Scratch};

const RETENTION: &str = env!("CARGO_BIN_EXE_retention");

/// Each job's name, the first version that could run it, its program and its flags.
const JOBS: [(&str, u64, &str, &str); 4] = [
    ("group", 1, BYKEY, "group all -k 2 --agg count --window 2 --format tsv --no-header -o out"),
    ("join", 1, BYKEY, "join people people -k id --select id,name --output-format tsv -o out"),
    ("retention", 1, RETENTION, "all active out"),
    ("sql", 3, BYKEY, "sql -f report.sql --param least=0 --window 2 --output-format tsv -o out"),
];

fn copy(scratch: &Scratch, script: &str) {
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/live/journals");
    scratch.shell(script).env("FROM", examples).ok();
}

fn with_inputs() -> Scratch {
    let scratch = Scratch::new();
    copy(&scratch, r#"cp -R "$FROM"/inputs/* .; for day in */*; do touch $day/_SUCCESS; done"#);
    for dir in ["active", "all", "people"] {
        publish(&scratch, &format!("{dir}/20161129"), "");
    }
    scratch
}

/// What the epochs in `out` add up to, and the headers that they have.
fn total(scratch: &Scratch) -> (Counts, Vec<String>) {
    let (mut sum, mut headers) = (Counts::new(), Vec::new());
    for epoch in written(scratch, "out") {
        for line in result(scratch, &format!("out/{epoch}")).lines() {
            if line.starts_with("diff") { headers.push(line.into()) } else { apply(&mut sum, line) }
        }
    }
    (sum, headers)
}

fn version(scratch: &Scratch) -> u64 {
    let journal = scratch.text("out/_journal");
    let first: serde_json::Value = serde_json::from_str(journal.lines().next().unwrap()).unwrap();
    first["version"].as_u64().unwrap()
}

#[test]
fn old_and_new_epochs_add_up_to_what_a_new_directory_has() {
    for (name, first_version, program, flags) in JOBS {
        let run = |scratch: &Scratch, until| {
            scratch.program(program, &format!("{flags} --follow --until {until}")).ok()
        };
        let new = with_inputs();
        run(&new, 20161129);
        for old_version in first_version..=version(&new) {
            for stops in [&[20161129][..], &[20161128, 20161129]] {
                let old = with_inputs();
                copy(&old, &format!(r#"cp -R "$FROM"/{old_version}/{name} out"#));
                run(&old, 20161127);
                assert_eq!(version(&old), old_version);
                stops.iter().for_each(|&until| _ = run(&old, until));
                assert_eq!(total(&old), total(&new), "{name}, version {old_version}");
                assert_eq!(version(&old), version(&new));
            }
        }
    }
}

#[test]
fn a_directory_that_began_without_types_goes_on_comparing_text() {
    let scratch = with_inputs();
    copy(&scratch, r#"cp -R "$FROM"/2/where out"#);
    publish(&scratch, "people/20161129", "id,name\n1.0,Di\n");
    let job =
        "group people -k name --agg count --output-format tsv -o out --follow --until 20161129";
    scratch.bykey(job).arg("--where=id = '1'").ok();
    assert_eq!(total(&scratch).0, [("Cy\t1".into(), 1), ("Lee, Ann\t1".into(), 1)].into());
}

/// Later releases read these inputs, or these directories' names, in other ways. The rows are those that the
/// first release adds up to.
#[test]
fn a_directory_of_the_first_release_keeps_its_formats() {
    for (dir, job, rows) in [
        ("spaced", "spaced --header -k 1 --agg last:2", "a\t 3\n"),
        ("remarks", "remarks -k 1 --agg count", "# day 3\t1\na\t1\n"),
        ("headers", "headers -k id --agg count", "3\t1\nTotal\t1\nid\t1\n"),
        ("objects", "objects -k 1 --agg count", "{\"day\":3}\t1\n"),
        ("partitions", "partitions -k 1 --first 1", "a\t3\n"),
        ("named.jsonl", "partitions -k 1 --agg sum:2", "a\t3\n"),
    ] {
        let scratch = with_inputs();
        copy(&scratch, &format!(r#"cp -R "$FROM"/1/{dir} out.{dir}"#));
        let format = if dir.contains('.') { "" } else { "--output-format tsv" };
        let flags = format!("{format} --follow --window 1 --until 20161128 -o out.{dir}");
        scratch.bykey(&format!("group {job} {flags}")).ok();
        copy(&scratch, &format!("mv out.{dir} out"));
        assert_eq!(total(&scratch).0, count(rows), "{dir}");
    }
}

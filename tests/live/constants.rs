//! Inputs that are no directories of epochs.

use std::fs;

use crate::epochs::{publish, written};
use crate::sql::epoch;
use crate::support::Scratch;

const NAMES: &str = "a\tAda\nb\tBo\n";

fn visits() -> Scratch {
    let scratch = Scratch::new();
    for (name, rows) in [("1", "a\n"), ("2", "b\n"), ("3", "a\nc\n")] {
        publish(&scratch, &format!("visits/{name}"), rows);
    }
    scratch
}

#[test]
fn a_file_a_glob_or_a_finished_directory_stays_as_epochs_pass() {
    for (file, input, flags) in [
        ("names.tsv", "names.tsv", ""),
        ("names/part-0", "names", "--processes 2"),
        ("names/part-0", "names/part-*", ""),
        ("names/old/part-0", "names", "-q"),
    ] {
        for stops in [&[3][..], &[1, 2, 3]] {
            let scratch = visits();
            scratch.write(file, NAMES);
            scratch.write("names/_SUCCESS", "");
            for until in stops {
                let job = format!("join visits {input} -k 1 --follow --window 1 -o out {flags}");
                scratch.bykey(&format!("{job} --until {until}")).ok();
            }
            let changes = ["1", "2", "3"].map(|name| epoch(&scratch, name));
            assert_eq!(changes, ["+1 a Ada", "-1 a Ada|+1 b Bo", "+1 a Ada|-1 b Bo"], "{input}");
        }
    }
}

#[test]
fn a_constant_that_has_changed_stops_the_job_until_it_is_put_back() {
    let scratch = visits();
    let run =
        |until| scratch.bykey(&format!("join names visits -k 1 --follow -o out --until {until}"));
    scratch.write("names/part-0", NAMES);
    run(1).ok();
    for (file, rows) in
        [("names/part-0", NAMES.replace("Bo", "Al")), ("names/part-1", "c\tCy\n".into())]
    {
        scratch.write(file, rows);
        run(2).fails(1, &["names", "constant table has changed", "new output directory"]);
        scratch.write("names/part-0", NAMES);
    }
    fs::remove_dir_all(scratch.path("names")).unwrap();
    publish(&scratch, "names/2", NAMES);
    run(2).fails(1, &["different job", "constant table names"]);
    assert_eq!(written(&scratch, "out"), ["1"]);
    fs::remove_dir_all(scratch.path("names")).unwrap();
    scratch.write("names/part-0", NAMES);
    run(2).ok();
    assert_eq!(epoch(&scratch, "2"), "+1 b Bo");
}

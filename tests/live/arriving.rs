//! Epochs whose `_SUCCESS` comes before their files.

use std::fs;
use std::time::Duration;

use crate::epochs::{publish, result, wait_for, wait_until, written};
use crate::support::Scratch;

const JOB: &str = "group in -k 1 --agg count --follow -o out";

#[test]
fn parts_that_come_after_success_are_waited_for() {
    let scratch = Scratch::new();
    publish(&scratch, "in/1", "a\n");
    let job = scratch.bykey(&format!("{JOB} --until 3 -q")).start();
    wait_for(&scratch, "out/1");
    scratch.write("in/2/_SUCCESS", "");
    publish(&scratch, "in/3", "c\n");
    for part in ["part-0", "part-1"] {
        std::thread::sleep(Duration::from_millis(300));
        let temporary = scratch.write(&format!("in/2/.{part}.x7GqLw"), "b\n");
        fs::rename(temporary, scratch.path(&format!("in/2/{part}"))).unwrap();
    }
    job.wait().ok();
    assert_eq!(result(&scratch, "out/2"), "+1\tb\t2\n");
}

#[test]
fn a_stalled_copy_is_named_and_waited_for() {
    let cases =
        ["in/1/.part-1.x7GqLw", "in/1/part-1._COPYING_", "in/1/.~tmp~/part-1"].map(|name| {
            let scratch = Scratch::new();
            scratch.write(name, "b\n");
            publish(&scratch, "in/1", "a\n");
            scratch.write("log", "");
            let job = scratch.shell(&format!("$BYKEY {JOB} --until 1 2>log")).start();
            (name, scratch, job)
        });
    for (name, scratch, _) in &cases {
        wait_until(name, || scratch.text("log").contains(name.trim_end_matches("/part-1")));
        assert!(written(scratch, "out").is_empty());
        fs::rename(scratch.path(name), scratch.path("in/1/part-1")).unwrap();
        let _ = fs::remove_dir(scratch.path("in/1/.~tmp~"));
    }
    for (_, scratch, job) in cases {
        job.wait().ok();
        assert_eq!(result(&scratch, "out/1"), "+1\ta\t1\n+1\tb\t1\n");
    }
}

#[test]
fn success_alone_is_an_empty_epoch_and_leftovers_hold_nothing_up() {
    let scratch = Scratch::new();
    for name in ["1/_SUCCESS", "2/._SUCCESS.crc", "2/_SUCCESS", "3/.part-0.x7GqLw", "3/.part-0.crc"]
    {
        scratch.write(&format!("in/{name}"), "");
    }
    publish(&scratch, "in/3", "a\n");
    scratch.bykey(&format!("{JOB} --until 3")).ok();
    let changes = [1, 2, 3].map(|epoch| result(&scratch, &format!("out/{epoch}")));
    assert_eq!(changes, ["", "", "+1\ta\t1\n"]);
}

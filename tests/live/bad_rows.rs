//! `--bad-rows` across kills.

use std::time::Duration;

use crate::epochs::{publish, wait_for, written};
use crate::support::Scratch;

const JOB: &str = "group in -k 1:num --agg count --follow -o out --bad-rows bad";

#[test]
fn kills_at_any_moment_leave_each_bad_row_once() {
    let (scratch, mut random, mut expected) =
        (Scratch::new(), fastrand::Rng::with_seed(3), String::new());
    for epoch in 10..50 {
        let bad = format!("same\nbad {epoch}\n").repeat(random.usize(..3));
        publish(&scratch, &format!("in/{epoch}"), format!("1\n{bad}"));
        expected += &bad;
    }
    let mut done = 0;
    while done < 40 {
        let processes = random.usize(1..3);
        let running = scratch.bykey(&format!("{JOB} -w 2 --processes {processes}")).start();
        wait_for(&scratch, &format!("out/{}", 10 + done));
        std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
        drop(running);
        done = written(&scratch, "out").len();
    }
    scratch.bykey(&format!("{JOB} --until 49")).ok();
    assert_eq!(scratch.text("bad"), expected);
    assert!(!scratch.path("out/_bad-rows").exists());
}

#[test]
fn a_restart_settles_the_rows_that_were_waiting() {
    for (is_committed, found, expected) in [
        (false, "x\n", "x\nyy\nz\n"),
        (true, "x\n", "x\nyy\nz\n"),
        (true, "x\ny", "x\nyy\nz\n"),
        (true, "x\nyy\nz\n", "x\nyy\nz\n"),
        (true, "", "yy\nz\n"),
        (true, "another file\n", "another file\nyy\nz\n"),
    ] {
        let scratch = Scratch::new();
        publish(&scratch, "in/1", "1\nx\n");
        publish(&scratch, "in/2", "yy\n2\nz\n");
        let run = |until| scratch.bykey(&format!("{JOB} --until {until}")).run().status.success();
        assert!(run(if is_committed { 2 } else { 1 }));
        scratch.write("out/_bad-rows", format!("{:020} {:020}\nyy\nz\n", 1, 2));
        scratch.write("bad", found);
        assert!(run(2));
        assert_eq!(scratch.text("bad"), expected, "{found:?}");
        assert_eq!(scratch.list("out"), ["1", "2", "_journal"]);
    }
}

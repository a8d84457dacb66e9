//! What `--bad-rows` reports, and when it fails the job all the same.

use crate::support::{Scratch, seeds};

#[test]
fn an_input_with_no_good_row_fails_the_job() {
    let scratch = Scratch::new();
    scratch.write("good", "1\ta\n2\tb\n");
    scratch.write("words", "x\ta\ny\tb\n");
    scratch.write("empty", "");
    scratch.write("out", "old");
    for job in [
        "sort words -k 1:num",
        "sort empty words -k 1:num",
        "group words -k 2 --agg sum:1",
        "join good words -k 1:num --how left",
        "join words good -k 1:num",
        "diff good words -k 1:num",
    ] {
        for spread in ["-w 1", "--processes 2"] {
            let words = ["every row is bad (2 in all)", "words, line 1, column 1", "\"x\""];
            let line = format!("{job} {spread} --no-header --bad-rows bad -o out");
            scratch.bykey(&line).fails(1, &words);
            assert_eq!(scratch.text("out"), "old");
        }
    }
    assert_eq!(scratch.bykey("sort empty -k 1:num --bad-rows bad").ok(), "");
    let one_table = scratch.bykey("sort good words -k 1:num --bad-rows bad").run();
    assert!(one_table.status.success() && one_table.stdout == b"1\ta\n2\tb\n", "{one_table}");
}

#[test]
fn a_live_input_needs_one_good_row_in_any_epoch_so_far() {
    let scratch = Scratch::new();
    let publish = |epoch: u32, rows: &str| {
        scratch.write(&format!("in/{epoch}/part-0"), rows);
        scratch.write(&format!("in/{epoch}/_SUCCESS"), "");
    };
    let job = "group in -k 1:num --agg count --no-header --bad-rows bad --follow -o out --until";
    publish(1, "x\n");
    scratch.bykey(&format!("{job} 1")).fails(1, &["every row is bad", "in/1/part-0, line 1"]);
    assert!(!scratch.path("out/1").exists());
    for (epoch, rows) in [(1, "7\n"), (2, "y\n"), (3, "z\n")] {
        publish(epoch, rows);
    }
    for epoch in [2, 3] {
        let run = scratch.bykey(&format!("{job} {epoch}")).run();
        let place = format!("in/{epoch}/part-0, line 1");
        assert!(run.status.success() && run.stderr.contains(&place), "{run}");
    }
    assert_eq!(scratch.text("bad"), "y\nz\n");
}

#[test]
fn the_first_reasons_are_the_same_however_the_job_runs() {
    for seed in seeds(4) {
        let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(seed));
        let (one_in, filler) = ([2, 1500][seed as usize % 2], "x".repeat(1000));
        let mut places = Vec::new();
        for file in ["a", "b"] {
            let mut text = String::new();
            for line in 1..=3000 {
                let is_bad = random.u32(..one_in) == 0 || line == 3000;
                places.extend(is_bad.then(|| format!("  {file}, line {line}, column 1")));
                text += &format!("{}{line}\t{filler}\n", if is_bad { "no" } else { "" });
            }
            scratch.write(file, text);
        }
        let mut expected = vec![format!("{} bad row(s) are in bad", places.len())];
        expected.extend(places.into_iter().take(3));
        for spread in ["-w 1", "-w 3 --parts 2", "-w 2 --processes 3"] {
            let line = format!("sort a b -k 1:num --no-header --bad-rows bad -o out {spread}");
            let run = scratch.shell(&format!("rm -rf out; $BYKEY {line}")).run();
            let starts = run.stderr.lines().map(|line| line.split(':').next().unwrap());
            assert!(run.status.success() && starts.eq(&expected), "{expected:?}: {run}");
            assert!(!run.stderr.contains("--bad-rows"), "advice that was followed: {run}");
        }
    }
}

#[test]
fn bad_rows_and_statistics_never_replace_an_input() {
    let scratch = Scratch::new();
    scratch.write("in", "1\nx\n");
    for flag in ["--bad-rows", "--stats"] {
        scratch.bykey(&format!("sort in -k 1:num {flag} ./in")).fails(2, &[flag, "an input"]);
        assert_eq!(scratch.text("in"), "1\nx\n");
    }
}

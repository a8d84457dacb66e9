//! Kills and restarts.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use crate::epochs::{publish, result, wait_for, written};
use crate::support::Scratch;

#[test]
fn kills_at_any_moment_lose_and_repeat_nothing() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(7));
    for epoch in 10..50 {
        for side in ["left", "right"] {
            let row = |_| format!("{}\t{}\n", random.u32(..500), random.u32(..3));
            publish(&scratch, &format!("{side}/{epoch}"), (0..100).map(row).collect::<String>());
        }
    }
    let job = "join left right -k 1 --how full --follow --window 4,2 --parts 2 --until 49 -o";
    scratch.bykey(&format!("{job} whole")).ok();

    fs::create_dir(scratch.path("out")).unwrap();
    let inode = |epoch: &str| scratch.path(&format!("out/{epoch}")).metadata().unwrap().ino();
    let mut inodes = Vec::new();
    while inodes.len() < 40 {
        let processes = random.usize(1..3);
        let running = scratch.bykey(&format!("{job} out -w 2 --processes {processes}")).start();
        if random.bool() {
            wait_for(&scratch, &format!("out/{}", 10 + inodes.len()));
        }
        std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
        drop(running);
        let epochs = written(&scratch, "out");
        for epoch in &epochs {
            assert_eq!(
                scratch.parts(&format!("out/{epoch}")),
                scratch.parts(&format!("whole/{epoch}"))
            );
        }
        let now: Vec<u64> = epochs.iter().map(|epoch| inode(epoch)).collect();
        assert!(now.starts_with(&inodes));
        inodes = now;
    }
    scratch.bykey(&format!("{job} out")).ok();
    assert_eq!(written(&scratch, "out"), written(&scratch, "whole"));
}

#[test]
fn a_journal_that_is_cut_before_its_last_commit_is_settled_by_the_directory() {
    let scratch = Scratch::new();
    ["1", "2", "3"].iter().for_each(|epoch| publish(&scratch, &format!("in/{epoch}"), "a\n"));
    let job = |until| {
        scratch.bykey(&format!("group in -k 1 --agg count --follow -o out --until {until}")).ok()
    };
    job(2);
    let journal = scratch.text("out/_journal");
    let begin = journal.rfind("{\"begin\"").unwrap();
    let begun = begin + journal[begin..].find('\n').unwrap() + 1;
    for (len, has_appeared) in
        [(begin + 5, false), (begun, false), (begun, true), (begun + 3, true)]
    {
        scratch.write("out/_journal", &journal[..len]);
        let _ = fs::remove_dir_all(scratch.path("out/3"));
        if !has_appeared {
            fs::remove_dir_all(scratch.path("out/2")).unwrap();
        }
        job(3);
        assert_eq!(result(&scratch, "out/2"), "-1\ta\t1\n+1\ta\t2\n");
        assert_eq!(result(&scratch, "out/3"), "-1\ta\t2\n+1\ta\t3\n");
    }
}

#[test]
fn epochs_that_a_reader_has_removed_are_not_written_again() {
    let scratch = Scratch::new();
    ["1", "2"].iter().for_each(|epoch| publish(&scratch, &format!("in/{epoch}"), "a\n"));
    scratch.bykey("group in -k 1 --agg count --follow -o out --until 1").ok();
    fs::remove_dir_all(scratch.path("out/1")).unwrap();
    scratch.bykey("group in -k 1 --agg count --follow -o out --until 2").ok();
    assert_eq!(written(&scratch, "out"), ["2"]);
}

#[test]
fn an_epoch_that_is_still_hidden_appears_once() {
    for is_committed in [false, true] {
        let scratch = Scratch::new();
        ["1", "2"].iter().for_each(|epoch| publish(&scratch, &format!("in/{epoch}"), "a\n"));
        let job = "group in -k 1 --agg count --follow -o out --until 2";
        scratch.bykey(job).ok();
        let journal = scratch.text("out/_journal");
        let next_line = if is_committed { "{\"checksums\"" } else { "\"commit\"" };
        scratch.write("out/_journal", &journal[..journal.rfind(next_line).unwrap()]);
        fs::rename(scratch.path("out/2"), scratch.path("out/.2")).unwrap();
        scratch.bykey(job).ok();
        assert_eq!(scratch.list("out"), ["1", "2", "_journal"]);
        assert_eq!(result(&scratch, "out/2"), "-1\ta\t1\n+1\ta\t2\n");
    }
}

#[test]
fn a_reader_that_takes_each_epoch_and_kills_the_job_sees_none_twice() {
    let (scratch, epochs) = (Scratch::new(), 10..50);
    let mut taken = Vec::new();
    for epoch in epochs.clone() {
        publish(&scratch, &format!("in/{epoch}"), "a\n");
        let running = scratch.bykey("group in -k 1 --agg count --follow -o out").start();
        let (dir, started) = (scratch.path(&format!("out/{epoch}")), Instant::now());
        while !dir.exists() {
            assert!(started.elapsed() < Duration::from_secs(120), "{epoch} never came");
        }
        drop(running);
        taken.extend(written(&scratch, "out"));
        fs::remove_dir_all(dir).unwrap();
    }
    assert_eq!(taken, epochs.map(|epoch| epoch.to_string()).collect::<Vec<_>>());
}

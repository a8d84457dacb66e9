//! `--follow` with inputs and outputs in a store.

use std::time::{Duration, Instant};

use crate::stores::Store;

const JOB: &str = "join @visits @names.tsv -k 1 --follow --window 1 -o @out";
const CHANGES: [&str; 3] = ["+1\ta\tAda\n", "-1\ta\tAda\n+1\tb\tBo\n", "+1\ta\tAda\n-1\tb\tBo\n"];

fn publish(store: &Store, epoch: &str, rows: &str) {
    store.write(&format!("{epoch}/part-0"), rows);
    store.write(&format!("{epoch}/_SUCCESS"), "");
}

fn write_inputs(store: &Store) {
    store.write("names.tsv", "a\tAda\nb\tBo\n");
    for (epoch, rows) in (1..).zip(["a\n", "b\n", "a\nc\n"]) {
        publish(store, &format!("visits/{epoch}"), rows);
    }
}

fn change(store: &Store, epoch: usize) -> String {
    String::from_utf8(store.parts(&format!("out/{epoch}")).concat()).unwrap()
}

fn wait_for(store: &Store, epoch: usize) {
    let started = Instant::now();
    while !store.files("out").contains(&format!("{epoch}/_SUCCESS")) {
        assert!(started.elapsed() < Duration::from_secs(120), "epoch {epoch} never came");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_job_goes_on_after_a_restart_unless_its_inputs_have_changed() {
    for store in Store::each() {
        write_inputs(&store);
        store.bykey(&format!("{JOB} --until 2 --processes 2")).ok();
        let again = || store.bykey(&format!("{JOB} --until 3"));
        for (file, rows) in [("names.tsv", "a\tAda\nb\tBo\n"), ("visits/2/part-0", "b\n")] {
            store.write(file, rows.replace('b', "c"));
            again().fails(1, &[file.trim_end_matches("/part-0"), "has changed"]);
            store.write(file, rows);
        }
        store.bykey(&JOB.replace("--window 1", "--window 2")).fails(1, &["different job"]);
        store.bykey(&JOB.replace("@out", "@visits/out")).fails(2, &["inside"]);
        store.bykey(&JOB.replace("@out", "@out/1")).fails(1, &["new or empty"]);
        again().ok();
        assert_eq!([1, 2, 3].map(|epoch| change(&store, epoch)), CHANGES);
        store.assert_tidy();
    }
}

#[test]
fn a_second_job_takes_the_directory_over() {
    for store in Store::each() {
        write_inputs(&store);
        let first = store.bykey(&format!("{JOB} -q")).start();
        wait_for(&store, 3);
        store.bykey(&format!("{JOB} --until 3")).ok();
        publish(&store, "visits/4", "b\n");
        first.wait().fails(1, &["another job", "taken it over"]);
        assert!(store.files("out/4").is_empty());
        store.bykey(&format!("{JOB} --until 4")).ok();
        assert_eq!([1, 2, 3].map(|epoch| change(&store, epoch)), CHANGES);
        assert_eq!(change(&store, 4), CHANGES[1]);
    }
}

#[test]
fn kills_lose_and_repeat_no_epoch_and_no_bad_row() {
    const EPOCHS: usize = 8;
    for store in Store::each() {
        let mut random = fastrand::Rng::with_seed(1);
        for epoch in 1..=EPOCHS {
            store.scratch.write(&format!("in/{epoch}/part-0"), format!("7\nbad{epoch}\n"));
            store.scratch.write(&format!("in/{epoch}/_SUCCESS"), "");
        }
        let job = format!(
            "group in -k 1:num --agg count --follow --until {EPOCHS} --bad-rows bad -o @out"
        );
        for epoch in [2, 5] {
            let running = store.bykey(&job).start();
            wait_for(&store, epoch);
            std::thread::sleep(Duration::from_millis(random.u64(..60)));
            drop(running);
        }
        let outcome = store.bykey(&job).run();
        assert!(outcome.status.success(), "{outcome}");
        for epoch in 2..=EPOCHS {
            // A kill just after `_SUCCESS` leaves the claim in the directory, and readers skip that.
            let change = store.bykey(&format!("cat @out/{epoch} --no-header")).ok();
            assert_eq!(change, format!("-1\t7\t{}\n+1\t7\t{epoch}\n", epoch - 1));
        }
        let bad_rows = String::from_iter((1..=EPOCHS).map(|epoch| format!("bad{epoch}\n")));
        assert_eq!(store.scratch.text("bad"), bad_rows);
    }
}

#[test]
fn an_epoch_whose_success_came_first_waits_for_its_files() {
    for store in Store::each() {
        store.write("in/1/_SUCCESS", "");
        store.write("in/1/part-0._COPYING_", "a\n");
        let job = store.bykey("group @in -k 1 --agg count --follow --until 1 -q -o @out").start();
        while store.files("out").is_empty() {
            std::thread::sleep(Duration::from_millis(20));
        }
        store.write("in/1/part-0", "a\na\n");
        store.remove("in/1/part-0._COPYING_");
        job.wait().ok();
        assert_eq!(change(&store, 1), "+1\ta\t2\n");
    }
}

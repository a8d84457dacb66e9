//! Makes epochs, and reads their changes.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::support::Scratch;

/// How often each line is in a result. None is there 0 times.
pub type Counts = BTreeMap<String, i64>;

/// Makes `epoch`, such as `left/01`, ready with one file.
pub fn publish(scratch: &Scratch, epoch: &str, rows: impl AsRef<[u8]>) {
    scratch.write(&format!("{epoch}/part-0"), rows);
    scratch.write(&format!("{epoch}/_SUCCESS"), "");
}

/// All parts of a result.
pub fn result(scratch: &Scratch, dir: &str) -> String {
    scratch.text_parts(dir).concat()
}

/// The epochs that are in an output directory.
pub fn written(scratch: &Scratch, dir: &str) -> Vec<String> {
    scratch.list(dir).into_iter().filter(|name| !name.starts_with(['_', '.'])).collect()
}

pub fn count(text: &str) -> Counts {
    let mut counts = Counts::new();
    text.lines().for_each(|line| *counts.entry(line.into()).or_default() += 1);
    counts
}

/// Adds tab-separated `changes` to `counts`.
pub fn apply(counts: &mut Counts, changes: &str) {
    for change in changes.lines() {
        let (count, line) = change.split_once('\t').unwrap();
        assert!(count.starts_with(['+', '-']) && count[1..] != *"0", "{change}");
        *counts.entry(line.into()).or_default() += count.parse::<i64>().unwrap();
    }
    counts.retain(|_, count| *count != 0);
}

/// What all epochs in an output directory add up to.
pub fn total(scratch: &Scratch, dir: &str) -> Counts {
    let mut sum = Counts::new();
    for epoch in written(scratch, dir) {
        apply(&mut sum, &result(scratch, &format!("{dir}/{epoch}")));
    }
    sum
}

#[track_caller]
pub fn wait_for(scratch: &Scratch, epoch: &str) {
    wait_until(epoch, || scratch.path(epoch).join("_SUCCESS").exists());
}

#[track_caller]
pub fn wait_until(what: &str, has_come: impl Fn() -> bool) {
    let started = Instant::now();
    while !has_come() {
        assert!(started.elapsed() < Duration::from_secs(120), "{what} never came");
        std::thread::sleep(Duration::from_millis(1));
    }
}

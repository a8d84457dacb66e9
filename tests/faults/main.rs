//! Jobs that meet a failing system, a signal or a tight limit end in the right result or a clean error.
#![cfg(target_os = "linux")]

mod bad_rows;
mod calls;
mod closing;
mod intercept;
mod limits;
mod memory;
mod mounts;
mod pipes;
mod signals;
#[path = "../support/mod.rs"]
mod support;
mod urls;

/// `count` rows of a distinct key and `filler` bytes more, out of order and sorted.
fn rows(count: usize, filler: usize) -> (String, String) {
    let filler = "x".repeat(filler);
    let mut rows: Vec<_> = (0..count).map(|key| format!("{key:08}\t{filler}\n")).collect();
    let sorted = rows.concat();
    fastrand::Rng::with_seed(1).shuffle(&mut rows);
    (rows.concat(), sorted)
}

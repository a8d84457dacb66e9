//! What a job tells of itself: `--stats` and the progress bar.

#[path = "../support/mod.rs"]
mod support;

mod cpu;
mod progress;
mod stats;

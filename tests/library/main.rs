//! The library's tables and MapReduce steps, used as a user's program uses it.

#[path = "../support/mod.rs"]
mod support;

mod bytes;
mod differential;
mod mistakes;
mod table;
mod table_calls;
mod table_stages;
mod typed;

use std::sync::mpsc::channel;
use std::time::Duration;

use bykey::{Graph, Input, Job, Output, ReadOptions, Running, Shape, WriteOptions};

use support::{Scratch, budgets};

/// Every budget, on one to four workers.
fn settings() -> impl Iterator<Item = Running> + Clone {
    let budgets = [1, 3].into_iter().flat_map(budgets).chain([budgets(2)[3], budgets(4)[2]]);
    budgets.map(|budget| Running { budget: Some(budget), quiet: true, ..Running::default() })
}

/// 600 pairs of numbers under `limit`, and their rows.
fn pairs(seed: u64, limit: i64) -> (Vec<(i64, i64)>, String) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let pairs: Vec<_> = (0..600).map(|_| (rng.i64(0..limit), rng.i64(0..limit))).collect();
    (pairs.clone(), text(pairs))
}

fn text(pairs: impl IntoIterator<Item = (i64, i64)>) -> String {
    pairs.into_iter().map(|(a, b)| format!("{a}\t{b}\n")).collect()
}

/// What `work` returns. It fails the test if it hangs.
fn unless_it_hangs<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (report, outcome) = channel();
    std::thread::spawn(move || report.send(work()));
    outcome.recv_timeout(Duration::from_secs(120)).expect("the job ends")
}

/// Runs `work` on `argument` in a new process, whose directory is `scratch`.
///
/// A job on several processes starts its own program again, which here is the test binary. So the new
/// process runs the calling test alone, and ends when that test first comes here.
fn in_own_process(scratch: &Scratch, argument: u64, work: impl FnOnce(u64) -> bykey::Result<()>) {
    const ARGUMENT: &str = "BYKEY_TEST_ARGUMENT";
    if let Ok(argument) = std::env::var(ARGUMENT) {
        let outcome = work(argument.parse().unwrap()).inspect_err(|error| eprintln!("{error}"));
        _ = std::fs::remove_dir_all(scratch.root());
        std::process::exit(outcome.is_err().into());
    }
    let (binary, test) = (std::env::current_exe().unwrap(), std::thread::current());
    let program = scratch.program(binary.to_str().unwrap(), "--exact --nocapture");
    program.arg(test.name().unwrap()).env(ARGUMENT, argument.to_string()).ok();
}

/// Runs a graph from the file `from`, which holds `text`, to the files `to`, and returns their texts.
fn between_files<const N: usize>(
    (from, text): (&str, &str),
    to: [&str; N],
    build: impl Fn(&Graph<'_>, &Input, &[Output; N]) + Send + Sync + 'static,
) -> bykey::Result<[String; N]> {
    let scratch = Scratch::new();
    scratch.write(from, text);
    let read = ReadOptions { no_header: true, ..ReadOptions::default() };
    Job::run_with(&Running::default(), &read, &WriteOptions::default(), |job| {
        let input = job.input(&[scratch.path(from)], job.read_options(), &Default::default())?;
        let outputs = to.map(|name| {
            let path = scratch.path(name);
            job.output(Some(&path), &WriteOptions::default(), &Shape::default()).unwrap()
        });
        job.dataflow(move |graph| {
            build(graph, &input, &outputs);
            Ok(())
        })
    })?;
    Ok(to.map(|name| scratch.text(name)))
}

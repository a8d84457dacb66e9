//! Runs a command inside the test, where its budget can be far smaller than `--memory` allows.

use std::sync::mpsc::channel;

use bykey::cli::commands::{
    CatCommand, DiffCommand, GroupCommand, JoinCommand, SortCommand, SqlCommand,
};
use bykey::{Budget, Job, Running};
use clap::{Args, Command, FromArgMatches};

use super::Scratch;
use super::program::TIME_LIMIT;

/// Budgets that take a few kilobytes of rows down different paths. The first holds all in memory in
/// one range, the second in many; the others spill, and split ranges again.
pub fn budgets(workers: usize) -> [Budget; 5] {
    let roomy = Budget::new(256 << 20, 0, workers).unwrap();
    [
        roomy,
        Budget { chunk: 700, range: 300, ..roomy },
        Budget {
            chunk: 2000,
            range: 1000,
            sort_buffer: 4000,
            arena: 16_000,
            window: 4000,
            ..roomy
        },
        Budget { chunk: 500, range: 4000, sort_buffer: 600, arena: 3000, window: 1000, ..roomy },
        Budget { chunk: 100, range: 100, sort_buffer: 200, arena: 500, window: 200, ..roomy },
    ]
}

/// Runs a command line such as `sort @in -k 2 -o @out`, in which `@` stands for `scratch`.
///
/// Standard input and output are the test's own, so the line must name its files.
#[track_caller]
pub fn run_in_process(scratch: &Scratch, line: &str, budget: Budget) -> bykey::Result<()> {
    let path = |word: String| match word.strip_prefix('@') {
        Some(name) => scratch.path(name).into_os_string().into_string().unwrap(),
        None => word,
    };
    let words: Vec<String> = shlex::split(line).unwrap().into_iter().map(path).collect();
    let (report, outcome) = channel();
    std::thread::spawn(move || {
        report.send(match &*words[0] {
            "sort" => run(&words, budget, SortCommand::run),
            "join" => run(&words, budget, JoinCommand::run),
            "group" => run(&words, budget, GroupCommand::run),
            "diff" => run(&words, budget, DiffCommand::run),
            "cat" => run(&words, budget, CatCommand::run),
            "sql" => {
                let (command, running) = parse::<SqlCommand>(&words, budget);
                command.run(&running)
            }
            other => panic!("{other} is no command"),
        })
    });
    outcome.recv_timeout(TIME_LIMIT).unwrap_or_else(|why| panic!("{line}\n{budget:?}\n{why}"))
}

fn run<Flags: Args + FromArgMatches + Clone>(
    words: &[String],
    budget: Budget,
    body: fn(Flags, &Job) -> bykey::Result<()>,
) -> bykey::Result<()> {
    let (flags, running) = parse::<Flags>(words, budget);
    Job::run_restarting(&running, |job| body(flags.clone(), job))
}

fn parse<Flags: Args + FromArgMatches>(words: &[String], budget: Budget) -> (Flags, Running) {
    let command = Running::augment_args(Flags::augment_args(Command::new("bykey")));
    let matches = command.try_get_matches_from(words).unwrap_or_else(|error| panic!("{error}"));
    let running = Running { budget: Some(budget), ..Running::from_arg_matches(&matches).unwrap() };
    (Flags::from_arg_matches(&matches).unwrap(), running)
}

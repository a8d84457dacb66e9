//! A graph as a program: its own arguments, and the flags that all programs share.

use std::process::ExitCode;

use clap::{ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser};
use jiff::{SignedDuration, Span, SpanRelativeTo};

use super::short_help::HELP_WIDTH;
use crate::runtime::AfterCommit;
use crate::{Job, ReadOptions, Result, Running, WriteOptions};

/// What the user said about formats, for [`Job::input`] and [`Job::output`].
#[derive(Clone, Default, Args)]
pub struct Flags {
    /// How inputs are read.
    #[command(flatten)]
    pub read: ReadOptions,
    /// How the output is written.
    #[command(flatten)]
    pub write: WriteOptions,
}

/// Runs `body` as a program that takes the arguments of `Own` and bykey's flags for input, output
/// and running. The job applies those flags by itself. The program ends as [`main`](super::main) does.
///
/// If the job loses one of its processes, the program runs again in new ones. `body` then starts from
/// the top, and a dataflow that has already committed its outputs only returns its counters.
pub fn program<Own: Parser>(body: impl FnOnce(&Job, Own) -> Result<()>) -> ExitCode {
    graph(|job, own, _| body(job, own))
}

/// As [`program`], for a `body` that wants its own copy of the flags, to change them.
pub fn graph<Own: Parser>(body: impl FnOnce(&Job, Own, Flags) -> Result<()>) -> ExitCode {
    super::main(|Program::<Own>(own, flags, running)| {
        let body = |job: &Job| body(job, own, flags.clone());
        let job = || Job::run_with(&running, &flags.read, &flags.write, body);
        Ok(running.supervise(AfterCommit::OwnCode, job)?)
    })
}

/// Reads a length of time such as `90s`, `1h30m` or `2d`, as a flag's `value_parser`. A day is 24 hours.
pub fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    let span = text.parse::<Span>().ok().filter(|span| !span.is_negative());
    let length = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    length.ok_or("give a length of time with its unit, such as 30m")
}

struct Program<Own>(Own, Flags, Running);

impl<Own: Parser> Parser for Program<Own> {}

impl<Own: Parser> CommandFactory for Program<Own> {
    fn command() -> Command {
        // Each group of flags would describe the program with its own doc comment.
        let own = Own::command().max_term_width(HELP_WIDTH);
        let [about, long_about] = [own.get_about(), own.get_long_about()]
            .map(|text| clap::builder::Resettable::from(text.cloned()));
        Running::augment_args(Flags::augment_args(own)).about(about).long_about(long_about)
    }

    fn command_for_update() -> Command {
        Self::command()
    }
}

impl<Own: Parser> FromArgMatches for Program<Own> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (own, flags) = (Own::from_arg_matches(matches)?, Flags::from_arg_matches(matches)?);
        Ok(Self(own, flags, Running::from_arg_matches(matches)?))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|program| *self = program)
    }
}

//! Starts a job again when the guess at a column's type has proved wrong, or a computed number has overflowed
//! the type that the output gave it.

use std::cell::{Cell, OnceCell};

use super::Job;
use crate::files::input::WRONG_GUESS;
use crate::format::json::FROM_SAMPLE;
use crate::{Result, Running};

/// Ends the message for a computed number that does not fit its column. A job knows by this that it may start again.
pub(crate) const TOO_NARROW: &str = "If every input is a file and the output is given with -o, the job starts again with a wider \
     type by itself";

/// What a job knows about starting again.
#[derive(Default)]
pub(super) struct Restart {
    pub has_restarted: Cell<bool>,
    /// The errors for the numbers that overflowed their columns in earlier attempts.
    overflows: OnceCell<Vec<String>>,
    /// Whether it has read a pipe, or committed an output.
    pub is_impossible: Cell<bool>,
}

impl Job {
    /// As [`run`](Self::run), for a `body` that [guesses the types](crate::sql::Relation::scan) of columns.
    ///
    /// If a cell shows that a guess was wrong, the job starts once more, with all its processes, and reads the
    /// columns through for their types first. Likewise, if a computed number overflows its type in Parquet or
    /// Arrow, it starts again with a wider one. It fails instead if it has read a pipe or printed a row.
    pub fn run_restarting<T>(running: &Running, body: impl Fn(&Self) -> Result<T>) -> Result<T> {
        let can_restart = Cell::new(false);
        let attempt = |lessons: &(bool, Vec<String>)| {
            Self::run(running, |job| {
                // A process that was launched for a later attempt has had no first one.
                let (doubts, overflows) = job.process.cluster.all_gather(lessons)?.swap_remove(0);
                job.restart.has_restarted.set(doubts);
                job.restart.overflows.get_or_init(|| overflows);
                let outcome = body(job).map_err(|error| job.with_json_advice(error));
                // Processes that a scheduler started decide each by itself, and only one sees standard output.
                let is_scheduled = running.cluster.process.is_some();
                let is_clean = job.outputs.borrow().iter().all(|output| {
                    output.can_start_again() && !(is_scheduled && output.is_stdout())
                });
                can_restart.set(is_clean && !job.restart.is_impossible.get());
                outcome
            })
        };
        let mut lessons = (false, Vec::new());
        loop {
            let outcome = attempt(&lessons);
            match outcome.as_ref().err().filter(|_| can_restart.get()).map(ToString::to_string) {
                Some(message) if !lessons.0 && is_wrong_guess(&message) => lessons.0 = true,
                // A column's widest type is text, which holds any number.
                Some(message) if message.contains(TOO_NARROW) && !lessons.1.contains(&message) => {
                    lessons.1.push(message)
                }
                _ => return outcome,
            }
        }
    }

    /// Runs a `body` that guesses types, and commits outputs of its own, as a part of this job.
    ///
    /// A failed job cannot go on, so `body` gets a [restarting](Self::run_restarting) job to itself. A job of
    /// several processes cannot start a second one, and reads the columns through for their types instead.
    pub(crate) fn run_guessing_types<T>(&self, body: impl Fn(&Self) -> Result<T>) -> Result<T> {
        if self.process.cluster.count() > 1 {
            self.restart.has_restarted.set(true);
            return body(self);
        }
        self.process.arena.trim();
        Self::run_restarting(&self.running, body)
    }

    /// Whether a wrong guess at a type has already made it start again.
    pub(crate) fn doubts_type_guesses(&self) -> bool {
        self.restart.has_restarted.get()
    }

    /// How many earlier attempts ended in an overflow whose error gave this `advice`.
    pub(crate) fn overflows(&self, advice: &str) -> usize {
        self.restart
            .overflows
            .get()
            .into_iter()
            .flatten()
            .filter(|error| error.contains(advice))
            .count()
    }
}

/// Whether an error's `message` says that a sample has misled the job.
fn is_wrong_guess(message: &str) -> bool {
    message.contains(WRONG_GUESS) || message.contains(FROM_SAMPLE)
}

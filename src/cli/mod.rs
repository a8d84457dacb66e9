//! What makes a graph a program: its arguments, its messages and its exit status.

mod arguments;
mod command;
pub mod commands;
mod flags;
mod graph;
mod habits;
mod manual;
mod short_help;

use std::io::Write;
use std::process::ExitCode;

pub use command::Bykey;
pub use graph::{Flags, duration, graph, program};

use crate::Error;

/// Runs a program: parses its arguments, calls `body`, and reports a failure as one message.
///
/// The status is 0 when done or when the main output's pipe was closed, 2 for wrong usage, and else 1.
pub fn main<Args: clap::Parser>(body: impl FnOnce(Args) -> anyhow::Result<()>) -> ExitCode {
    crate::storage::local::clean_up_on_signals();
    let outcome = arguments::parse().map_err(Into::into).and_then(body);
    let Err(error) = outcome.and_then(|()| Ok(crate::storage::local::check_stdout()?)) else {
        return ExitCode::SUCCESS;
    };
    let status = match error.downcast_ref() {
        Some(Error::OutputClosed) => return ExitCode::SUCCESS,
        Some(Error::Aborted) => return ExitCode::FAILURE,
        Some(Error::Usage(_)) => ExitCode::from(2),
        _ => ExitCode::FAILURE,
    };
    // The status must tell what happened even where the message cannot.
    _ = writeln!(std::io::stderr(), "error: {}", arguments::redacted(&format!("{error:#}")));
    status
}

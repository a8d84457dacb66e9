//! `-h`: the usual flags and the examples, on one screen.
//!
//! A flag's first paragraph is its line here, and `hide_short_help` leaves it to `--help`.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{Arg, Command};

/// Help is wrapped at this many columns, or at the terminal's width if that is less.
pub(super) const HELP_WIDTH: usize = 100;

/// A flag with more values than this has them listed only by `--help`.
const MOST_LISTED_VALUES: usize = 3;

/// The screen to print in place of clap's `error`, if that is the short help that `words` ask of `command`.
pub(super) fn screen(
    command: impl FnOnce() -> Command,
    error: &clap::Error,
    words: &[OsString],
) -> Option<clap::Error> {
    let is_long = words.iter().any(|word| word == "--help")
        || words.get(1).is_some_and(|word| word == "help");
    match error.kind() {
        ErrorKind::DisplayHelp if !is_long => {}
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {}
        _ => return None,
    }
    shorten(command()).try_get_matches_from(words).err()
}

/// `command` with its flags in one list, and with a pointer to `--help` before its examples.
fn shorten(command: Command) -> Command {
    let pointer = if command.has_subcommands() {
        Some("Each command has -h for its usual flags, and --help for all of them.")
    } else {
        let has_more = command.get_arguments().any(Arg::is_hide_short_help_set);
        has_more.then_some(
            "These are the usual flags. --help lists all of them, and says more about each.",
        )
    };
    let examples = command.get_after_help().map(ToString::to_string);
    let end = Vec::from_iter(pointer.map(String::from).into_iter().chain(examples)).join("\n\n");
    let shorten_flag = |flag: Arg| {
        let is_long_list = flag.get_possible_values().len() > MOST_LISTED_VALUES;
        let flag = if is_long_list { flag.hide_possible_values(true) } else { flag };
        flag.help_heading(None)
    };
    command.mut_args(shorten_flag).mut_subcommands(shorten).after_help(end)
}

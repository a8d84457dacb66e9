//! Parses a program's command line.

use std::ffi::{OsStr, OsString};
use std::io::Write;

use super::{habits, short_help};
use crate::{Error, Result, storage};

/// The program's arguments. Help, and clap's own errors, are printed and end the process.
pub(super) fn parse<Args: clap::Parser>() -> Result<Args> {
    let mut words: Vec<OsString> = Vec::new();
    for mut word in std::env::args_os() {
        if words.get(1).is_some_and(|command| command == "sql") && opens_with_comment(&word) {
            word = OsString::from_iter([" ".into(), word]);
        }
        // `--explain` takes the next word only if that is a form, so that a file may follow it.
        match words
            .last_mut()
            .filter(|last| *last == "--explain" && (word == "dot" || word == "text"))
        {
            Some(flag) => flag.extend(["=".into(), word]),
            None => words.push(word),
        }
    }
    Args::try_parse_from(&words).map_err(|error| {
        let command = words.get(1).and_then(|word| word.to_str()).unwrap_or_default();
        match habits::advice(command, &error, &words[words.len().min(2)..]) {
            Some(advice) => Error::Usage(advice),
            None => exit(&short_help::screen(Args::command, &error, &words).unwrap_or(error)),
        }
    })
}

/// Prints clap's `error` or help, and ends the process.
fn exit(error: &clap::Error) -> ! {
    let message = error.to_string();
    let shown = redacted(&message);
    if shown == message || !error.use_stderr() {
        error.exit();
    }
    _ = write!(std::io::stderr(), "{shown}");
    std::process::exit(error.exit_code())
}

/// `message` without the secrets of any URL that it repeats, whole or as a piece of an argument.
pub(super) fn redacted(message: &str) -> String {
    let words = Vec::from_iter(std::env::args_os().map(|word| word.to_string_lossy().into_owned()));
    storage::redacted(message, words.iter().map(String::as_str))
}

/// Whether `word` is a query whose first line is a comment, and so only looks like a flag.
fn opens_with_comment(word: &OsStr) -> bool {
    let text = word.to_string_lossy();
    let name = text.split('=').next().unwrap_or_default();
    text.starts_with("--") && text.contains('\n') && name.contains(char::is_whitespace)
}

//! Parses a program's command line.

use std::ffi::{OsStr, OsString};

use super::{habits, short_help};
use crate::{Error, Result};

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
            None => short_help::screen(Args::command, &error, &words).unwrap_or(error).exit(),
        }
    })
}

/// Whether `word` is a query whose first line is a comment, and so only looks like a flag.
fn opens_with_comment(word: &OsStr) -> bool {
    let text = word.to_string_lossy();
    let name = text.split('=').next().unwrap_or_default();
    text.starts_with("--") && text.contains('\n') && name.contains(char::is_whitespace)
}

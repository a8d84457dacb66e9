//! Parses a program's command line.

use std::ffi::OsString;

use super::habits;
use crate::{Error, Result};

/// The program's arguments. Help, and clap's own errors, are printed and end the process.
pub(super) fn parse<Args: clap::Parser>() -> Result<Args> {
    let mut words: Vec<OsString> = Vec::new();
    for word in std::env::args_os() {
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
            None => error.exit(),
        }
    })
}

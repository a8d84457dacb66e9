//! Reading and writing partition directories, and reading zip archives.

mod columns;
mod live;
#[cfg(feature = "parquet")]
mod parquet;
mod property;
mod pruning;
#[path = "../support/mod.rs"]
mod support;
mod typed;
mod writing;
mod zip;

use support::Scratch;

/// A directory with `files`, each a name and its text.
fn with_files(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    files.iter().for_each(|(name, text)| _ = scratch.write(name, text));
    scratch
}

/// Asserts that each command prints its text.
#[track_caller]
fn assert_prints(scratch: &Scratch, cases: &[(&str, &str)]) {
    for (command, expected) in cases {
        assert_eq!(scratch.bykey(command).ok(), *expected, "{command}");
    }
}

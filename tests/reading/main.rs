//! Reading and writing files as people have them, through the real programs.

#[path = "../support/mod.rs"]
mod support;

mod cases;
mod containers;
mod damage;
mod encodings;
mod forms;
mod graphs;
mod headers;
mod notes;
mod other_lines;
mod outputs;
mod public;
mod splits;
mod table;
mod unread_columns;
mod variants;

use support::{Program, Scratch};

/// A directory that holds `files`.
fn with(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    for (name, text) in files {
        scratch.write(name, text);
    }
    scratch
}

/// A shell script that finds `bykey` on its path.
fn script(scratch: &Scratch, text: &str) -> Program {
    scratch.shell(&format!("bykey() {{ \"$BYKEY\" \"$@\"; }}; {text}"))
}

/// Checks what each command line prints, whatever it notes.
#[track_caller]
fn assert_prints(scratch: &Scratch, cases: &[(&str, &str)]) {
    for (line, expected) in cases {
        let outcome = script(scratch, &format!("bykey {line}")).run();
        assert!(outcome.status.success(), "{outcome}");
        assert_eq!(String::from_utf8_lossy(&outcome.stdout), *expected, "{outcome}");
    }
}

/// The entries of an index under `../shared`, and a directory in which `shared` leads to its folder.
fn index(path: &str) -> Option<(Vec<serde_json::Value>, Scratch)> {
    let (path, scratch) = (support::shared(path)?, Scratch::new());
    std::os::unix::fs::symlink(path.parent().unwrap(), scratch.path("shared")).unwrap();
    let entries = match serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap() {
        serde_json::Value::Array(entries) => entries,
        other => panic!("not a list: {other}"),
    };
    assert!(!entries.is_empty());
    Some((entries, scratch))
}

//! Reading JSON Lines, and fields of objects, through the real programs.

#[path = "../support/mod.rs"]
mod support;

mod faults;
mod fields;
mod forms;
mod late_keys;
mod live;
mod random;
mod whole_lines;

use support::{Program, Scratch, with_files as with};

/// A shell script in which `csv` is `bykey` with CSV as its output.
fn script(scratch: &Scratch, text: &str) -> Program {
    scratch.shell(&format!("csv() {{ \"$BYKEY\" \"$@\" --output-format csv; }}; {text}"))
}

/// Checks what each script prints, whatever it notes.
#[track_caller]
fn assert_prints(scratch: &Scratch, cases: &[(&str, &str)]) {
    for (line, expected) in cases {
        let outcome = script(scratch, line).run();
        assert!(outcome.status.success(), "{outcome}");
        assert_eq!(String::from_utf8_lossy(&outcome.stdout), *expected, "{outcome}");
    }
}

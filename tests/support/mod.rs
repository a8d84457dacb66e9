//! What the test binaries share. Each includes it with `#[path = "../support/mod.rs"] mod support;`.
#![allow(dead_code, unused_imports, reason = "no test binary uses all of it")]

mod absent;
mod in_process;
mod program;
mod scratch;

pub use absent::{shared, skip};
pub use in_process::{budgets, run_in_process};
pub use program::{BYKEY, Outcome, Program, Started};
pub use scratch::Scratch;

/// Whether the program `name` is installed; if not, a loud skip.
pub fn has_tool(name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).any(|directory| directory.join(name).is_file());
    if !found {
        skip(&format!("{name} is not installed"));
    }
    found
}

/// The seeds of a property test: `0..count`, or `FROM..TO` in the variable `SEEDS`.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("SEEDS") else { return 0..count };
    let (from, to) = range.split_once("..").expect("SEEDS is FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

/// Asserts that two texts are equal, and shows only the first line in which they differ.
#[track_caller]
pub fn assert_same(actual: &[u8], expected: &[u8], context: &str) {
    if actual == expected {
        return;
    }
    let [actual, expected] = [actual, expected]
        .map(|text| text.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
    let at = actual.iter().zip(&expected).take_while(|(a, b)| a == b).count();
    let show = |lines: &[&[u8]]| match lines.get(at) {
        Some(line) => format!("{:.300}", line.escape_ascii().to_string()),
        None => "(the end)".into(),
    };
    panic!(
        "{context}\nline {} differs\n  actual ({} lines): {}\nexpected ({} lines): {}",
        at + 1,
        actual.len(),
        show(&actual),
        expected.len(),
        show(&expected)
    );
}

/// A directory with `files`, each a name and its text.
pub fn with_files(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    files.iter().for_each(|(name, text)| _ = scratch.write(name, text));
    scratch
}

/// Asserts that each command prints its text.
#[track_caller]
pub fn assert_prints(scratch: &Scratch, cases: &[(&str, &str)]) {
    for (command, expected) in cases {
        assert_eq!(scratch.bykey(command).ok(), *expected, "{command}");
    }
}

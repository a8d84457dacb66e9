//! Each folder of `src/` uses only those that `docs/architecture.md` lists above it.

use std::collections::BTreeMap;
use std::path::Path;

/// The names at the top of a `use` tree or a path: `a` and `c` of `{a::b, c::{d, e}}`.
fn first_names(path: &str) -> Vec<&str> {
    fn name(text: &str) -> &str {
        text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    }
    if !path.starts_with('{') {
        return vec![name(path)];
    }
    let (mut depth, mut names) = (0, Vec::new());
    for (at, symbol) in path.match_indices(['{', '}', ',']) {
        depth += i32::from(symbol == "{") - i32::from(symbol == "}");
        match depth {
            0 => break,
            1 if symbol != "}" => names.push(name(&path[at + 1..])),
            _ => {}
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn dependencies_point_one_way() {
    let rows = include_str!("../docs/architecture.md").lines();
    let mut order: Vec<&str> =
        rows.filter_map(|row| Some(row.strip_prefix("| `src/")?.split_once("/`")?.0)).collect();
    order.push("trial");
    // The other files of `src/` itself have no place, which comes before the first.
    let place = |module: &str| order.iter().position(|listed| *listed == module);

    // The module behind each name that the crate's root exports.
    let mut homes = BTreeMap::new();
    for export in include_str!("../src/lib.rs").split("\npub use ").skip(1) {
        if let Some((module, names)) = export.split_once(';').unwrap().0.split_once("::") {
            let names = first_names(names.rsplit("::").next().unwrap());
            homes.extend(names.into_iter().map(|name| (name, module)));
        }
    }
    assert_eq!(homes["Job"], "dataflow");

    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut upward = Vec::new();
    for entry in walkdir::WalkDir::new(&source).min_depth(1) {
        let path = entry.unwrap().into_path();
        let name = path.strip_prefix(&source).unwrap();
        let own = name.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        if path.is_dir() {
            assert!(place(own).is_some(), "docs/architecture.md does not list src/{own}/");
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        let code: String = text.lines().filter(|line| !line.trim().starts_with("//")).collect();
        for used in code.split("crate::").skip(1).flat_map(first_names) {
            if place(homes.get(used).unwrap_or(&used)) > place(own) {
                upward.push(format!("{} uses {used}", name.display()));
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

/// The files of `src/`, outside the `allowed` paths, whose code before any unit tests has one of `words`.
fn files_that_use(words: &[&str], allowed: &[&str]) -> Vec<String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(&source) {
        let path = entry.unwrap().into_path();
        let name = path.strip_prefix(&source).unwrap();
        if path.is_dir()
            || name.iter().any(|part| part == "tests" || part == "tests.rs")
            || allowed.iter().any(|place| name.starts_with(place))
        {
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let mut lines = code.lines().filter(|line| !line.trim().starts_with("//"));
        if let Some(line) = lines.find(|line| words.iter().any(|word| line.contains(word))) {
            found.push(format!("{}: {}", name.display(), line.trim()));
        }
    }
    found
}

#[test]
fn only_the_command_line_uses_clap() {
    assert_eq!(files_that_use(&["clap"], &["cli"]), [""; 0]);
}

#[test]
fn inputs_and_outputs_reach_the_file_system_through_storage() {
    let calls = [
        "fs::read",
        "fs::write",
        "fs::metadata",
        " File::open",
        "(File::open",
        "File::create",
        "File::options",
        ".is_dir()",
        ".exists()",
        ".canonicalize()",
        "walkdir",
        "glob::",
    ];
    // Spill files, a cluster's own files, /proc, and a trial's files are local. So far, so are a live
    // job's output directory and its check for a copy in progress.
    let local = [
        "storage/local",
        "storage/url.rs",
        "storage/hdfs/settings.rs",
        "storage/remote/listing.rs",
        "storage/s3/settings.rs",
        "memory/code.rs",
        "shuffle",
        "runtime",
        "live/state",
        "live/epochs/journal_file.rs",
        "live/epochs/bad_rows_file.rs",
        "live/epochs/settle.rs",
        "cli/habits.rs",
        "trial.rs",
    ];
    assert_eq!(files_that_use(&calls, &local), [""; 0]);
}

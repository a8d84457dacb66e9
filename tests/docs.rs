//! Runs the `console` examples of the README and the manual, each page in its own copy of the sample.

#[path = "support/mod.rs"]
mod support;

use std::path::Path;

use support::Scratch;

/// Each command of the page's `console` blocks, with what it should print.
fn examples(page: &str) -> Vec<(String, String)> {
    let mut examples: Vec<(String, String)> = Vec::new();
    for block in page.split("```console\n").skip(1) {
        for line in block.split("```").next().unwrap().lines() {
            let (command, printed) = (line.strip_prefix("$ "), examples.last_mut());
            match (command, printed) {
                (Some(command), _) => examples.push((command.into(), String::new())),
                (None, Some((_, printed))) => *printed += &format!("{line}\n"),
                (None, None) => panic!("a block starts with output: {line}"),
            }
        }
    }
    examples
}

#[test]
fn examples_print_what_the_manual_shows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let programs = Path::new(env!("CARGO_BIN_EXE_bykey")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let pages = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|end| end == "md"));
    let mut count = 0;
    for page in pages.chain([root.join("README.md")]) {
        let scratch = Scratch::new();
        scratch.shell("cp -R \"$SAMPLE\"/. .").env("SAMPLE", root.join("docs/sample")).ok();
        for (command, printed) in examples(&std::fs::read_to_string(&page).unwrap()) {
            let actual = scratch.shell(&command).env("PATH", &path).ok();
            assert_eq!(actual, printed, "{}: {command}", page.display());
            count += 1;
        }
    }
    assert!(count >= 15, "only {count} examples were found");
}

#[test]
fn the_readme_runs_the_main_job_on_the_sample() {
    let readme = include_str!("../README.md");
    let (_, rest) = readme.split_once("cargo run --release --bin imei_join -- ").unwrap();
    let mut program = std::process::Command::new(env!("CARGO_BIN_EXE_imei_join"));
    program.args(rest.lines().next().unwrap().split(' ')).current_dir(env!("CARGO_MANIFEST_DIR"));
    let printed = program.output().unwrap().stdout;
    assert_eq!(printed, b"860000000000001\tweino\n860000000000002\tweibo\n");
}

//! pyarrow, DuckDB and Polars read what bykey writes. `peers.py` makes the inputs and compares the results.

use std::path::{Path, PathBuf};

use crate::support::{BYKEY, Scratch, seeds, shared, skip};

/// Runs `peers.py` in the benchmarks' environment, which `benches/run --lint` installs.
fn run_peers(arguments: &[PathBuf]) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let python = root.join("benches/.work/venv/bin/python");
    if !python.exists() {
        return skip(&format!("{} is absent", python.display()));
    }
    let scratch = Scratch::new();
    let script = scratch
        .program(python.to_str().unwrap(), "")
        .arg(root.join("tests/writing/peers.py"))
        .arg(BYKEY);
    let outcome = arguments.iter().fold(script, |script, argument| script.arg(argument)).run();
    assert!(outcome.status.success(), "{}\n{outcome}", String::from_utf8_lossy(&outcome.stdout));
}

#[test]
fn every_type_that_came_in_is_read_back_the_same() {
    for seed in seeds(1) {
        run_peers(&["types".into(), seed.to_string().into()]);
    }
}

#[test]
fn apaches_files_are_copied_with_their_types_and_values() {
    if let [Some(parquet), Some(orc)] = ["public/parquet", "public/orc"].map(shared) {
        run_peers(&["copies".into(), parquet, orc]);
    }
}

//! Skipping a test whose files or tools are absent. The library's unit tests include this file too.

use std::io::Write;
use std::path::{Path, PathBuf};

/// Says that a test did not run, past the harness's capture of its output.
pub fn skip(reason: &str) {
    let thread = std::thread::current();
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {reason}", thread.name().unwrap_or("a test"));
}

/// `path` under `../shared`, which holds other projects' files, or a loud skip.
pub fn shared(path: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(path);
    if !path.exists() {
        skip(&format!("{} is absent", path.display()));
    }
    path.exists().then_some(path)
}

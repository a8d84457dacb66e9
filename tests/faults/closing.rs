//! A file system that reports a failed write only when the file is closed, as NFS does.

use crate::intercept::{Call, intercept_only};
use crate::support::Scratch;

#[test]
fn a_failed_close_fails_the_job() {
    for (line, file, name) in [
        ("sort in >shown", "/shown", "standard output"),
        ("sort in --processes 2 >shown", "/shown", "standard output"),
        ("sort in --explain >shown", "/shown", "standard output"),
        ("completions bash >shown", "/shown", "standard output"),
        ("sort in -o dir/out", "/dir/", "dir/out"),
        ("sort in -o out --parts 2", "/part-r-00001", "out/part-r-00001"),
        ("sort in -o out --parts 40 --processes 2", "/part-r-00039", "out/part-r-00039"),
        ("sort in -o out --stats dir/stats", "/dir/", "dir/stats"),
        ("sort in -o out --bad-rows dir/bad", "/dir/", "dir/bad"),
    ] {
        let scratch = Scratch::new();
        scratch.write("in", "b\na\n");
        std::fs::create_dir(scratch.path("dir")).unwrap();
        let judge = |call: Call| {
            let process = format!("/proc/{}", call.thread);
            let path = std::fs::read_link(format!("{process}/fd/{}", call.argument)).ok()?;
            let program = std::fs::read_link(format!("{process}/exe")).ok()?;
            (program.ends_with("bykey") && path.to_str()?.contains(file)).then_some(libc::EDQUOT)
        };
        let run = || scratch.shell(&format!("$BYKEY {line}")).run();
        let Some(outcome) = intercept_only(&[libc::SYS_close], run, judge) else { return };
        outcome.fails(1, &[&format!("cannot write {name}"), "uota"]);
        assert!(!scratch.path("out").exists() && scratch.list("dir").is_empty(), "{line}");
    }
}

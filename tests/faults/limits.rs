//! Full disks and few descriptors.

use std::os::unix::fs::PermissionsExt;

use crate::rows;
use crate::support::{BYKEY, Scratch, skip};

#[test]
fn a_full_disk_is_an_error_that_names_it() {
    let scratch = Scratch::new();
    scratch.write("in", rows(50_000, 1000).0);
    scratch.bykey("sort in -o /dev/full").fails(1, &["/dev/full", "No space"]);

    let on_small_disk = |script: &str| {
        let script = format!("mkdir -p small && mount -t tmpfs -o size=1m none small && {script}");
        scratch.shell("unshare -rm sh -c \"$0\"").arg(script).run()
    };
    if !on_small_disk("true").status.success() {
        return skip("this user cannot mount a small file system");
    }
    for (flags, place) in [
        ("--temp-dir small -o out", "spill to small"),
        ("-o small/old", "small/old"),
        ("-o small/parts --parts 3", "small/parts"),
    ] {
        let outcome = on_small_disk(&format!(
            "echo kept >small/old; {BYKEY} sort in -m 64M -w 2 {flags}
             status=$?; ls -A small; cat small/old; exit $status"
        ));
        assert_eq!(outcome.stdout, b"old\nkept\n", "{outcome}");
        outcome.fails(1, &[place, "No space"]);
    }
    assert_eq!(scratch.list("."), ["in", "small"]);
}

#[test]
fn a_file_size_limit_is_an_error_too() {
    let scratch = Scratch::new();
    scratch.write("in", rows(1000, 1000).0);
    scratch.shell("ulimit -f 100; $BYKEY sort in -o out --parts 2").fails(1, &["out", "too large"]);
    assert_eq!(scratch.list("."), ["in"]);
}

#[test]
fn ten_thousand_files_and_a_thousand_parts_need_64_descriptors() {
    let (scratch, (input, sorted)) = (Scratch::new(), rows(30_000, 4));
    for (nth, text) in input.as_bytes().chunks(input.len() / 10_000).enumerate() {
        scratch.write(&format!("in/{}/{nth}", nth % 7), text);
    }
    scratch.shell("ulimit -n 64; $BYKEY sort in -o sorted --parts 1000 -m 128M -w 4").ok();
    let parts = scratch.text_parts("sorted");
    assert!(parts.len() == 1000 && parts.concat() == sorted);

    let join = "join in sorted -k 1 --how semi -o joined --parts 1000 --compress gzip -m 64M -w 2";
    let rows = scratch.shell(&format!("ulimit -n 64; $BYKEY {join} && $BYKEY sort joined")).ok();
    assert!(rows == sorted);
}

#[test]
fn an_input_is_replaced_by_its_own_result_and_keeps_its_mode() {
    let (scratch, (input, sorted)) = (Scratch::new(), rows(50_000, 1000));
    let path = scratch.write("in", input);
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o640)).unwrap();
    scratch.bykey("sort in -o in -m 64M -w 2").ok();
    assert!(scratch.text("in") == sorted);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

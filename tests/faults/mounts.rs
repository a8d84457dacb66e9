//! Outputs on FUSE and overlayfs, each mounted in namespaces that end with the test's script.

use crate::rows;
use crate::support::{Scratch, has_tool, skip};

/// The standard output of `script`, run after `mount`, unless this system refuses that.
fn mounted(scratch: &Scratch, mount: &str, script: &str) -> Option<String> {
    if !has_tool("unshare") {
        return None;
    }
    let run = |script: &str| {
        scratch.write("script", format!("set -e\n{mount}\n{script}\n"));
        scratch.shell("export BYKEY; unshare --mount --pid --fork --mount-proc bash script").run()
    };
    let trial = run("");
    if !trial.status.success() {
        skip(&format!("cannot mount: {}", trial.stderr.trim()));
        return None;
    }
    Some(run(script).ok())
}

#[test]
fn nothing_stays_beside_an_output_on_fuse() {
    if !has_tool("bindfs") {
        return;
    }
    // The second mount shows this user's files as another's, as NFS does root's.
    for options in ["", "--force-user=12345"] {
        let scratch = Scratch::new();
        let (input, sorted) = rows(3000, 1000);
        scratch.write("in", input);
        scratch.write("real/.killed.bykey/lock", "");
        let script = r#"
            for again in 1 2; do
                $BYKEY sort in -o fuse/file
                $BYKEY sort in -o fuse/parts --parts 2 --overwrite
                ls -A real | grep -v killed | xargs
            done
            for flags in '' '--parts 2' '--parts 2 --processes 2'; do
                $BYKEY group in -k 1 --exec 'cat; exit 1' -o fuse/failed $flags 2>/dev/null && exit 1
                ls -A real | grep -v killed | xargs
            done
            $BYKEY sort in -o fuse/killed
            ls -A real | xargs"#;
        let mount = format!("mkdir -p fuse; bindfs {options} real fuse");
        let Some(names) = mounted(&scratch, &mount, script) else { return };
        assert_eq!(names, "file parts\n".repeat(5) + "file killed parts\n", "{options}");
        assert!(scratch.text("real/file") == sorted);
        assert!(scratch.text_parts("real/parts").concat() == sorted);
    }
}

#[test]
fn overwrite_replaces_a_result_in_a_lower_layer() {
    let scratch = Scratch::new();
    scratch.write("old", "x\ny\nz\n");
    scratch.write("new", "b\na\n");
    scratch.bykey("sort old -o lower/out --parts 3").ok();
    let mount = "mkdir -p top merged; mount -t tmpfs tmpfs top; mkdir top/upper top/work
        mount -t overlay overlay -o lowerdir=lower,upperdir=top/upper,workdir=top/work merged";
    let script = "$BYKEY sort new -o merged/out --parts 2 --overwrite
        cd merged; find . -mindepth 1 | LC_ALL=C sort | xargs; cat out/part-*";
    let Some(shown) = mounted(&scratch, mount, script) else { return };
    assert_eq!(shown, "./out ./out/_SUCCESS ./out/part-r-00000 ./out/part-r-00001\na\nb\n");
}

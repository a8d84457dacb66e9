//! Pipes that close or stall.

use crate::rows;
use crate::support::Scratch;

#[test]
fn a_closed_pipe_ends_the_job_quietly() {
    let scratch = Scratch::new();
    scratch.write("in", rows(5000, 1000).0);
    for job in ["sort in", "join in in -k 2", "sort in --processes 2", "cat < <(yes 00000000)"] {
        let first = scratch.shell(&format!("$BYKEY {job} -w 2 | head -c 4")).ok();
        assert_eq!(first, "0000", "{job}");
    }
}

#[test]
fn an_error_ends_the_job_while_another_input_stalls() {
    let scratch = Scratch::new();
    scratch.write("good", rows(2000, 1000).0);
    scratch.write("bad", "1\ta\nx\tb\n");
    let script = "mkfifo pipe; exec 3<>pipe; cat good >&3 2>/dev/null &
        $BYKEY sort pipe bad -k 1:num -w 2; status=$?; kill $! 2>/dev/null; exit $status";
    scratch.shell(script).fails(1, &["bad, line 2"]);
}

#[test]
fn unusable_paths_are_found_before_a_pipe_has_ended() {
    let scratch = Scratch::new();
    scratch.write("taken/mine", "kept");
    for (flags, word) in [
        ("absent", "absent"),
        ("-o absent/out", "absent/out"),
        ("-o taken", "directory"),
        ("-o taken --parts 2 --overwrite", "mine"),
        ("--stats absent/stats", "absent/stats"),
        ("--bad-rows absent/bad", "absent/bad"),
    ] {
        scratch.shell(&format!("$BYKEY sort - {flags} < <(yes)")).fails(1, &[word]);
    }
    assert_eq!(scratch.text("taken/mine"), "kept");
}

#[test]
fn a_closed_pipe_behind_another_output_fails_the_job() {
    let scratch = Scratch::new();
    scratch.write("in", "2\nx\n1\n");
    for flags in ["--stats /dev/stdout --bad-rows bad", "--bad-rows /dev/stdout", "--bad-rows -"] {
        for spread in ["", "--processes 2"] {
            let script = format!(
                "rm -f pipe; mkfifo pipe; exec 4<>pipe 3>pipe 4<&-
                $BYKEY sort in -k 1:num -o out {flags} {spread} >&3"
            );
            scratch.shell(&script).fails(1, &["cannot write", "Broken pipe"]);
            assert!(!scratch.path("out").exists());
        }
    }
}

//! Something goes wrong at the Nth file system call of a small spilling job, for every N.

use std::ffi::c_int;

use bykey::{Budget, Error};

use crate::intercept::{Call, intercept};
use crate::rows;
use crate::support::{Scratch, budgets, run_in_process};

/// What happens to a job.
#[derive(Clone, Copy, Debug)]
enum Fault {
    /// One call fails.
    Once(c_int),
    /// One read or write is interrupted, which is no failure.
    Interrupt,
    /// The input loses its second half, at a row's end.
    Shrink,
}

/// The bytes at `out`, a file or a whole directory of parts.
fn result(scratch: &Scratch) -> Option<Vec<u8>> {
    let path = scratch.path("out");
    path.exists()
        .then(|| if path.is_dir() { scratch.parts("out").concat() } else { scratch.read("out") })
}

/// Runs `line` with `fault` at each call in turn, from the state that `prepare` makes.
fn at_every_call(line: &str, fault: Fault, prepare: impl Fn(&Scratch)) {
    let budget =
        Budget { chunk: 1000, range: 2000, sort_buffer: 1500, arena: 3000, ..budgets(2)[3] };
    let line = format!("{line} -o @out --temp-dir @spill");
    let fresh = || {
        let scratch = Scratch::new();
        std::fs::create_dir(scratch.path("spill")).unwrap();
        scratch.write("in", rows(100, 40).0);
        prepare(&scratch);
        scratch
    };
    let scratch = fresh();
    let (old, mut names) = (result(&scratch), scratch.list("."));
    run_in_process(&scratch, &line, budget).unwrap();
    let (new, mut messages) = (result(&scratch), Vec::new());
    names.retain(|name| name != "out");

    for nth in 0.. {
        let (scratch, mut seen) = (fresh(), Vec::new());
        let judge = |call: Call| {
            seen.push(call);
            let moves_bytes =
                [libc::SYS_read, libc::SYS_pread64, libc::SYS_write].contains(&call.number);
            match fault {
                _ if seen.len() != nth + 1 => None,
                Fault::Once(errno) => Some(errno),
                Fault::Interrupt => moves_bytes.then_some(libc::EINTR),
                Fault::Shrink => {
                    let input = std::fs::File::options().write(true).open(scratch.path("in"));
                    input.unwrap().set_len(50 * 50).unwrap();
                    None
                }
            }
        };
        let Some(outcome) = intercept(|| run_in_process(&scratch, &line, budget), judge) else {
            return;
        };
        let context = format!("{line}: {fault:?} at call {nth}, {:?}: {outcome:?}", seen.get(nth));
        match (outcome, fault) {
            // Before its first read, a shorter file is simply the input.
            (Ok(()), Fault::Shrink) if messages.is_empty() => {}
            (Ok(()), _) => assert!(result(&scratch) == new, "a wrong result: {context}"),
            (
                Err(error @ (Error::Io { .. } | Error::Input { .. } | Error::Usage(_))),
                Fault::Once(_) | Fault::Shrink,
            ) => {
                let message = error.to_string();
                assert!(message.contains(scratch.root().to_str().unwrap()), "no place: {context}");
                assert!(result(&scratch) == old, "the output changed: {context}");
                messages.push(message);
            }
            _ => panic!("not a clean end: {context}"),
        }
        // A failed clean-up is made good by the next run.
        if scratch.list(".").iter().any(|name| name.starts_with('.')) {
            run_in_process(&scratch, &line, budget).expect(&context);
        }
        assert!(scratch.list(".").iter().filter(|name| *name != "out").eq(&names), "{context}");
        assert!(scratch.list("spill").is_empty(), "{context}");
        if seen.len() <= nth {
            break;
        }
    }
    let causes: &[&str] = match fault {
        Fault::Once(_) => &["cannot read", "cannot spill to", "cannot write"],
        Fault::Interrupt => &[],
        Fault::Shrink => &["changed"],
    };
    for cause in causes {
        assert!(messages.iter().any(|message| message.contains(cause)), "{cause}: {messages:?}");
    }
}

#[test]
fn a_sort_that_replaces_a_file() {
    for fault in [Fault::Once(libc::EIO), Fault::Interrupt, Fault::Shrink] {
        at_every_call("sort @in -k 1", fault, |scratch| _ = scratch.write("out", "old\n"));
    }
}

#[test]
fn a_sort_that_replaces_parts() {
    at_every_call("sort @in --parts 3 --overwrite", Fault::Once(libc::ENOSPC), |scratch| {
        scratch.write("out/part-r-00000", "old\n");
        scratch.write("out/_SUCCESS", "");
    });
}

#[test]
fn a_join_of_a_directory_with_a_hot_key_into_a_new_file() {
    at_every_call("join @left @right -k 2 --compress gzip", Fault::Once(libc::EIO), |scratch| {
        scratch.write("left/plain", rows(2, 40).0);
        scratch.write("left/more/zipped", rows(1, 40).0);
        scratch.program("gzip", "left/more/zipped").ok();
        scratch.write("right", rows(90, 40).0);
    });
}

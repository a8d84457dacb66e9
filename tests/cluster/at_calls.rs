//! A process is lost when process 0 makes its Nth call that changes a file or reports a step, for every N.

use std::ffi::c_long;
use std::process::Command;

use bykey::Result;
use rustix::process::Signal;

use crate::site::{Site, outcome, rows};
use crate::victims::{Role, lose_at_call};

const CALLS: &[c_long] = &[
    libc::SYS_sendto,
    libc::SYS_flock,
    libc::SYS_fsync,
    libc::SYS_linkat,
    libc::SYS_mkdirat,
    libc::SYS_renameat2,
    libc::SYS_unlinkat,
    libc::SYS_exit_group,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mkdir,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rmdir,
];

const KILL_FIRST: (Role, Signal) = (Role::First, Signal::KILL);
const KILL_OTHER: (Role, Signal) = (Role::Other, Signal::KILL);
const TWO: &[&str] = &["--processes", "2", "-w", "1", "--peer-timeout", "600"];

/// Runs `job` in the state that the script `prepare` gives the directory `data`, and checks that no `loss`
/// changes what it makes of that directory. The loss comes at each of the `calls` in turn.
fn at_every_call(
    calls: &[c_long],
    (role, signal): (Role, Signal),
    prepare: &str,
    job: impl Fn(&Site) -> Command + Sync,
) {
    let site = Site::new();
    site.write("small.tsv", rows(1, 30) + &rows(1, 10));
    let reset = || site.shell(&format!("rm -rf data; mkdir data; cd data; {prepare}")).ok();
    reset();
    outcome(job(&site).spawn().unwrap()).losses("no loss");
    let (expected, mut losses) = (site.tree("data"), 0);
    for nth in 0.. {
        reset();
        let run = || outcome(job(&site).spawn().unwrap());
        let Some((ended, seen)) = lose_at_call((calls, nth), (role, signal), run) else { return };
        let context = format!("{signal:?} to {role:?} at call {nth} of {seen:?}: {ended:?}");
        losses += ended.losses(&context);
        assert!(site.tree("data") == expected, "{context}");
        if seen.len() <= nth {
            break;
        }
    }
    assert!(losses > 0);
}

#[test]
fn a_file_that_replaces_its_input_is_made_once() {
    let job = "group data/rows -k 1 --agg count -o data/rows --bad-rows data/bad";
    for loss in [KILL_FIRST, KILL_OTHER] {
        at_every_call(CALLS, loss, "cp ../small.tsv rows", |site| site.command(job, TWO));
    }
}

#[test]
fn parts_that_replace_their_input_are_made_once() {
    let prepare = "$BYKEY cat ../small.tsv -o rows --parts 2";
    let job = "group . -k 1 --agg count --parts 2 --overwrite -o .";
    // The working directory is not swapped: its parts are replaced one by one.
    for (job, directory) in [(job.replace('.', "rows"), "data"), (job.into(), "data/rows")] {
        at_every_call(CALLS, KILL_FIRST, prepare, |site| {
            let mut command = site.command(&job, TWO);
            command.current_dir(site.path(directory));
            command
        });
    }
}

#[test]
fn a_graph_program_does_not_trip_over_its_own_result() {
    let job = "imei_join small.tsv small.tsv data/out --parts 2";
    for loss in [KILL_FIRST, KILL_OTHER] {
        at_every_call(CALLS, loss, "", |site| site.command(job, TWO));
    }
}

#[test]
fn a_process_that_is_stopped_in_the_commit_never_finishes_it() {
    let job = "sort small.tsv -o data/out --parts 2 --processes 2 --peer-timeout 2 --retries 9";
    let renames = [libc::SYS_renameat2, libc::SYS_unlinkat];
    let prepare = "mkdir out; touch out/_SUCCESS";
    at_every_call(&renames, (Role::First, Signal::STOP), prepare, |site| {
        site.command(job, &["--overwrite"])
    });
}

#[test]
fn a_live_job_writes_each_epoch_and_bad_row_once() {
    let prepare = "for e in 1 2; do mkdir -p in/$e; printf '%s\\nbad\\n' $e >in/$e/a; \
        touch in/$e/_SUCCESS; done";
    let job = "group data/in -k 1:num --agg count --follow --until 2 -o data/out --parts 2 \
        --bad-rows data/bad";
    at_every_call(CALLS, KILL_FIRST, prepare, |site| site.command(job, TWO));
}

/// This test's own program is also the graph program that it runs.
#[test]
fn a_later_dataflow_goes_on_from_those_that_were_committed() {
    #[derive(clap::Parser)]
    struct TestHarnessArguments {
        #[arg(long)]
        exact: String,
        /// The harness takes the next word for this flag's value, and so lets `--processes` pass.
        #[arg(long)]
        skip: bool,
    }
    fn count_twice(job: &bykey::Job) -> Result<()> {
        for _ in 0..2 {
            let rows = job.read("data/rows.csv").group_by(["k"]);
            rows.aggregate([bykey::table::count().alias("n")])
                .select(["n"])
                .rename("n", "k")
                .write("data/rows.csv")?;
        }
        Ok(())
    }
    if std::env::var_os("BYKEY_TEST_IS_PROGRAM").is_some() {
        let status = bykey::cli::program(|job, _: TestHarnessArguments| count_twice(job));
        std::process::exit((status != std::process::ExitCode::SUCCESS).into());
    }
    let test = std::thread::current().name().unwrap().to_owned();
    // One more or one fewer round of counting gives other rows.
    let prepare = "printf '%s\\n' k 1 1 2 2 3 3 4 5 6 6 6 >rows.csv";
    for loss in [KILL_FIRST, KILL_OTHER] {
        at_every_call(CALLS, loss, prepare, |site| {
            let mut program = Command::new(std::env::current_exe().unwrap());
            program.args(["--exact", &test, "--skip", "--processes=2"]).current_dir(site.root());
            program.env("BYKEY_TEST_IS_PROGRAM", "");
            program.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::piped());
            program
        });
    }
}

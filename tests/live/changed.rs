//! Epochs that change under a running job.

use std::fs;

use bykey::key::Field;
use bykey::live::{Follow, LiveJob, Step};
use bykey::{
    Dialect, Job, KeyLayout, Needs, Partition, ReadOptions, Result, Running, Shape, WriteOptions,
};

use crate::epochs::{count, publish, total, wait_for, written};
use crate::support::{Scratch, Started};

const JOB: &str = "group in -k 1 --agg count --follow -o out -q";

/// A job that has run epochs 1 and 2, and waits.
fn waiting(flags: &str) -> (Scratch, Started) {
    let scratch = Scratch::new();
    ["in/1", "in/2"].iter().for_each(|epoch| publish(&scratch, epoch, "a\n"));
    let job = scratch.bykey(&format!("{JOB} {flags}")).start();
    wait_for(&scratch, "out/2");
    (scratch, job)
}

fn goes_on_to_the_batch_result(scratch: &Scratch) {
    publish(scratch, "in/3", "c\n");
    scratch.bykey(&format!("{JOB} --until 3")).ok();
    assert_eq!(total(scratch, "out"), count(&scratch.bykey("group in -k 1 --agg count").ok()));
}

#[test]
fn late_files_are_named_and_can_move_to_a_later_epoch() {
    for (epoch, flags) in [("in/1", ""), ("in/2", "--processes 2")] {
        let (scratch, job) = waiting(flags);
        let late = format!("{epoch}/late");
        fs::rename(scratch.write("late", "b\n"), scratch.path(&late)).unwrap();
        let words = ["changed", &format!("were added: {late})"), "move"];
        job.wait().fails(1, &words);
        scratch.bykey(JOB).fails(1, &words);
        fs::create_dir(scratch.path("in/3")).unwrap();
        fs::rename(scratch.path(&late), scratch.path("in/3/late")).unwrap();
        goes_on_to_the_batch_result(&scratch);
    }
}

#[test]
fn removed_and_rewritten_files_can_be_put_back() {
    for (script, word) in [
        ("rm in/1/part-0", "had 2 bytes"),
        ("mv in/1 gone", "gone"),
        ("echo b >> in/1/part-0", "rewritten: in/1/part-0"),
        ("echo b > new; touch -r in/1/part-0 new; mv new in/1/part-0", "rewritten: in/1/part-0"),
    ] {
        let (scratch, job) = waiting("");
        scratch.shell(script).ok();
        job.wait().fails(1, &["in/1", word, "put it back"]);
        scratch.bykey(JOB).fails(1, &["in/1", word]);
        publish(&scratch, "in/1", "a\n");
        goes_on_to_the_batch_result(&scratch);
    }
}

#[test]
fn new_times_and_epochs_outside_the_window_stop_nothing() {
    let (scratch, job) = waiting("--window 1 --until 3");
    scratch.shell("echo b > in/1/late; touch in/2/part-0; ln in/2/part-0 link").ok();
    publish(&scratch, "in/3", "c\n");
    job.wait().ok();
    assert_eq!(total(&scratch, "out"), count("c\t1\n"));
}

/// Keeps the rows of `in` up to epoch 2, and adds the file `late` once that epoch's files are listed.
fn run_and_add(scratch: &Scratch, late: Option<&str>) -> Result<()> {
    let (read, output) = (ReadOptions::default(), scratch.path("out"));
    let live = LiveJob {
        inputs: vec![(scratch.path("in"), &read, Needs::columns([0]))],
        output: Some(&output),
        write: &WriteOptions::default(),
        settings: Vec::new(),
    };
    let step = |step: &Step<'_>| {
        late.filter(|_| step.latest[0] == Some("2")).map(|late| scratch.write(late, "late\n"));
        let (input, windows) = (step.inputs[0].clone(), step.windows.clone());
        let output = step.output(&Shape::default())?;
        step.dataflow(move |graph| {
            let keyed = graph.source(&input).key(|row, out| out.emit(&[row.cell(0)?], row.bytes()));
            let kept =
                graph.exchange([keyed], KeyLayout::group_by([Field::TEXT])).keep(&windows)?;
            let rows = kept.reduce(Dialect::TSV, |group, out| {
                while let Some(record) = group.next_record()? {
                    out.line(record.value());
                }
                Ok(())
            });
            rows.sink(Partition::Hash, &output)
        })
    };
    let follow = Follow { follow: true, until: Some("2".into()), ..Follow::default() };
    Job::run(&Running::default(), |job| follow.run(job, &live, step))
}

#[test]
fn a_change_during_the_last_epoch_fails_the_job() {
    for (late, words, committed) in
        [("in/2/late", "while it was being read", 1), ("in/1/late", "were added", 2)]
    {
        let scratch = Scratch::new();
        ["in/1", "in/2"].iter().for_each(|epoch| publish(&scratch, epoch, "a\n"));
        let error = run_and_add(&scratch, Some(late)).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
        assert_eq!(written(&scratch, "out").len(), committed);
        if committed == 1 {
            run_and_add(&scratch, None).unwrap();
            assert_eq!(total(&scratch, "out"), count("a\na\nlate\n"));
        }
    }
}

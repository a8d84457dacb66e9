//! A program on `bykey::live` gives one result with and without `--follow`, on any budget.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Mutex;

use bykey::key::Field;
use bykey::live::{Follow, LiveJob, Step};
use bykey::{
    Budget, Dialect, Error, Group, Job, KeyLayout, Needs, Partition, ReadOptions, Result,
    RowWriter, Running, Shape, WriteOptions,
};
use differential_dataflow::VecCollection;

use crate::epochs::{count, publish, result, total};
use crate::support::{Scratch, budgets, seeds};

/// How a program makes its result of the groups.
#[derive(Clone, Copy, Debug)]
enum Ending {
    Sink,
    CountRows,
    CountGroups,
    Totals,
}

/// The group's values in their order, end to end.
fn values(group: &mut Group<'_, '_>) -> Result<Vec<u8>> {
    let mut all = Vec::new();
    while let Some(record) = group.next_record()? {
        all.extend_from_slice(record.value());
    }
    Ok(all)
}

fn as_rows(values: VecCollection<'_, u64, Vec<u8>>) -> VecCollection<'_, u64, Vec<Vec<u8>>> {
    values.map(|value| vec![value])
}

fn step(step: &Step<'_>, ending: Ending) -> Result<()> {
    let (inputs, windows) = (step.inputs.clone(), step.windows.clone());
    let output = step.output(&Shape::default())?;
    step.dataflow(move |graph| {
        let keyed = inputs.iter().map(|input| {
            graph.source(input).key_with_epoch(
                |name| Ok(name.as_bytes()[0]),
                |row, epoch, out| {
                    out.emit(&[row.cell(0)?], &[&[epoch], row.cell(1)?.raw()].concat())
                },
            )
        });
        let kept = graph.exchange(keyed, KeyLayout::group_by([Field::TEXT])).keep(&windows)?;
        let write = |group: &mut Group<'_, '_>, out: &mut RowWriter<'_>| out.row([&values(group)?]);
        let counts = match ending {
            Ending::Sink => {
                return kept.reduce(Dialect::TSV, write).sink(Partition::Range, &output);
            }
            Ending::CountRows => {
                kept.reduce(Dialect::TSV, write).counts(|row| Ok(row.bytes().to_vec()))
            }
            Ending::CountGroups => kept.counts(|group, out| values(group).map(|all| out.add(&all))),
            Ending::Totals => {
                let totals = kept.totals(|group, all| {
                    *all = values(group)?;
                    Ok([1])
                })?;
                graph.standing(totals, |totals| {
                    totals.explode(|(all, [groups])| Some((all, groups)))
                })
            }
        };
        graph.sink_changes(graph.standing(counts?, as_rows)?, 1, Partition::Range, &output)
    })
}

fn run(scratch: &Scratch, follow: &Follow, output: &str, ending: Ending, budget: Budget) {
    let (read, output) = (ReadOptions::default(), scratch.path(output));
    let live = LiveJob {
        inputs: ["a", "b"].map(|name| (scratch.path(name), &read, Needs::columns([0, 1]))).into(),
        output: Some(&output),
        write: &WriteOptions { parts: Some(2), ..WriteOptions::default() },
        settings: Vec::new(),
    };
    let running = Running { budget: Some(budget), ..Running::default() };
    Job::run(&running, |job| follow.run(job, &live, |own| step(own, ending))).unwrap();
}

#[test]
fn a_group_comes_by_input_then_epoch_then_row() {
    for seed in seeds(20) {
        let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(seed));
        let mut groups = BTreeMap::<_, String>::new();
        for epoch in ["a/1", "a/2", "a/4", "b/1", "b/3", "b/4"] {
            let mut rows = String::new();
            for _ in 0..random.choice([0, 5, 900, 900]).unwrap() {
                // One key is frequent, and the others are about as long as the prefix that a merge compares.
                let key =
                    format!("{:01$}", random.u32(..500).saturating_sub(30), random.usize(14..18));
                let value = random.alphabetic();
                rows += &format!("{key}\t{value}\n");
                groups.entry(key).or_default().extend([&epoch[2..], &value.to_string()]);
            }
            // An epoch's first file need not have rows.
            scratch.write(&format!("{epoch}/empty"), "");
            publish(&scratch, epoch, rows);
        }
        let expected = count(&groups.into_values().map(|all| all + "\n").collect::<String>());
        let ending = [Ending::Sink, Ending::CountRows, Ending::CountGroups, Ending::Totals]
            [seed as usize % 4];
        let budget = budgets(random.usize(1..=3))[seed as usize % 5];

        run(&scratch, &Follow::default(), "once", ending, budget);
        assert_eq!(count(&result(&scratch, "once")), expected, "seed {seed}");

        let follow = Follow { follow: true, until: Some("4".into()), ..Follow::default() };
        run(&scratch, &follow, "out", ending, budget);
        assert_eq!(total(&scratch, "out"), expected, "seed {seed}");
    }
}

/// The first reducer's rows fill many chunks. If it were paused at one, its worker would come to the second
/// reducer while the lock is held.
#[test]
fn a_live_reducer_may_hold_a_lock_while_it_writes() {
    const ROWS: usize = 200_000;
    let scratch = Scratch::new();
    std::fs::create_dir_all(scratch.path("in/1")).unwrap();
    std::fs::write(scratch.path("in/1/part-0"), "a\t1\nb\t2\n").unwrap();
    std::fs::write(scratch.path("in/1/_SUCCESS"), "").unwrap();
    let (read, output) = (ReadOptions::default(), scratch.path("out"));
    let live = LiveJob {
        inputs: vec![(scratch.path("in"), &read, Needs::columns([0, 1]))],
        output: Some(&output),
        write: &WriteOptions::default(),
        settings: Vec::new(),
    };
    let step = |step: &Step<'_>| {
        let (input, windows) = (step.inputs[0].clone(), step.windows.clone());
        let output = step.output(&Shape::default())?;
        step.dataflow(move |graph| {
            let keyed = graph.source(&input).key_by(0, Dialect::TSV);
            let kept =
                graph.exchange([keyed], KeyLayout::group_by([Field::TEXT])).keep(&windows)?;
            let lock = Rc::new(Mutex::new(()));
            let other_lock = Rc::clone(&lock);
            let rows = kept.reduce(Dialect::TSV, move |group, out| {
                let _held = lock.lock().unwrap();
                let row = values(group)?;
                (0..ROWS).for_each(|_| out.line(&row));
                Ok(())
            });
            rows.sink(Partition::Range, &output)?;
            let other = kept.counts(move |_, out| {
                out.add(&());
                other_lock.try_lock().map(drop).map_err(|_| Error::custom("the lock is held"))
            });
            other.map(drop)
        })
    };
    Job::run(&Running::default(), |job| Follow::default().run(job, &live, step)).unwrap();
    let expected = "a\t1\n".repeat(ROWS) + &"b\t2\n".repeat(ROWS);
    assert!(std::fs::read_to_string(output).unwrap() == expected, "each group's rows, in order");
}

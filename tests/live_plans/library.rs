//! Plans and graphs that only the library can make.

use std::num::NonZeroUsize;
use std::sync::Arc;

use bykey::Query;
use bykey::expr::{DataType, RelationId};
use bykey::key::Field;
use bykey::live::{Follow, LiveJob, Step, WindowLength};
use bykey::plan::{CellComparison, Difference, MapReduce, Plan, SortKey, TableScan};
use bykey::{Dialect, Input, Job, KeyLayout, Needs, Partition, Result, Running, Shape};

use crate::epochs::{publish, result, written};
use crate::support::Scratch;

/// Runs `step` on three epochs of `old` and `new`, with windows of two.
fn follow(snapshot: bool, step: impl Fn(&Job, &Step<'_>) -> Result<()>) -> (Scratch, Result<()>) {
    let scratch = Scratch::new();
    let epochs = [["a\t1\nb\t2\n", "a\t1\nb\t3\n"], ["c\t4\n", "d\t5\n"], ["d\t5\n", "a\t6\n"]];
    for (at, [old, new]) in epochs.into_iter().enumerate() {
        publish(&scratch, &format!("old/{at}"), old);
        publish(&scratch, &format!("new/{at}"), new);
    }
    let window = vec![WindowLength::Last(NonZeroUsize::new(2).unwrap())];
    let outcome = ["1", "2"].into_iter().try_for_each(|until| {
        let follow =
            Follow { follow: true, window: window.clone(), until: Some(until.into()), snapshot };
        Job::run(&Running::default(), |job| {
            let (inputs, out) = (
                ["old", "new"].map(|own| (scratch.path(own), Needs::default())),
                scratch.path("out"),
            );
            follow.run(job, &LiveJob::new(job, "test", inputs, &out), |own| step(job, own))
        })
    });
    (scratch, outcome)
}

fn difference(inputs: &[Input], cells: Option<CellComparison>) -> Query {
    let input = |nth: usize| {
        let scan = TableScan::new(&inputs[nth]);
        let (keys, columns) =
            (vec![SortKey::new(scan.cell(0), false)], [0, 1].map(|own| scan.cell(own).into()));
        (Plan::Scan(scan), keys, columns.into())
    };
    let relation = RelationId::fresh();
    let attributes = [0, 1].map(|index| relation.attribute(index, DataType::Cell));
    let plan = Plan::Difference(
        Difference { attributes, inputs: [0, 1].map(input), width: None, cells }.into(),
    );
    Query { plan, columns: attributes.map(Into::into).into(), partition: Partition::Range }
}

#[test]
fn a_difference_is_kept() {
    let cells =
        CellComparison { columns: vec![(b"v".into(), [true; 2])], input_names: Default::default() };
    for (cells, change) in [
        (None, "+1\t+1\ta\t6\n-1\t+1\tb\t3\n-1\t+1\td\t5\n-1\t-1\tb\t2\n"),
        (Some(cells), "+1\ta\tv\t\t6\n-1\tb\tv\t2\t3\n-1\td\tv\t\t5\n"),
    ] {
        let (scratch, outcome) = follow(false, |job, step| {
            difference(&step.inputs, cells.clone()).run_step(
                job,
                step,
                &step.output(&Shape::default())?,
            )
        });
        outcome.unwrap();
        assert_eq!(result(&scratch, "out/2"), change);
    }
}

#[test]
fn what_cannot_be_kept_is_refused_before_any_output() {
    for word in ["MapReduce", "not an input of the live job"] {
        let (scratch, outcome) = follow(false, |job, step| {
            let other = job.input(
                &[env!("CARGO_MANIFEST_PATH").into()],
                job.read_options(),
                &Needs::default(),
            )?;
            let mut query = difference(&[step.inputs[0].clone(), other], None);
            if word == "MapReduce" {
                query.plan = Plan::MapReduce(MapReduce {
                    relation: query.columns[0].attributes()[0].relation,
                    inputs: vec![(Plan::Scan(TableScan::new(&step.inputs[0])), Vec::new())],
                    build: Arc::new(|_, mut inputs| Ok(inputs.remove(0))),
                });
            }
            query.run_step(job, step, &step.output(&Shape::default())?)
        });
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(word), "{error}");
        assert_eq!(written(&scratch, "out"), [""; 0]);
    }
}

#[test]
fn a_programs_snapshot_is_its_whole_result() {
    for has_standing_dataflow in [false, true] {
        let (scratch, outcome) = follow(true, |_, step| {
            let (inputs, windows) = (step.inputs.clone(), step.windows.clone());
            let output = step.output(&Shape::default())?;
            step.dataflow(move |graph| {
                let keyed = inputs.iter().map(|own| graph.source(own).key_by(0, Dialect::TSV));
                let kept =
                    graph.exchange(keyed, KeyLayout::group_by([Field::TEXT])).keep(&windows)?;
                let keys = kept.reduce(Dialect::TSV, |group, out| out.row([group.key()]));
                if !has_standing_dataflow {
                    return keys.sink(Partition::Range, &output);
                }
                let rows = graph
                    .standing(keys.counts(|row| Ok(vec![row.bytes().to_vec()]))?, |rows| rows)?;
                graph.sink_changes(rows, 1, Partition::Range, &output)
            })
        });
        outcome.unwrap();
        let snapshots = [0, 1, 2].map(|at| result(&scratch, &format!("out/{at}")));
        assert_eq!(snapshots, ["a\nb\n", "a\nb\nc\nd\n", "a\nc\nd\n"]);
    }
}

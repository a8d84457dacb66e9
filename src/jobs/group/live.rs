//! `group --follow`: the batch job's mappers and reducers, over an arrangement that lives across epochs.

use std::cell::RefCell;
use std::rc::Rc;

use super::super::follow::{list, settings};
use super::{Aggregate, Aggregation, GroupBy, first_rows};
use crate::live::{Fold, LiveJob, Step};
use crate::{Error, Job, Partition, Result};

impl GroupBy {
    pub(super) fn run_live(&self, job: &Job, partition: &Partition) -> Result<()> {
        if self.exec.is_some() {
            return Err(Error::Usage(
                "--follow cannot tell what --exec prints for each key; use --first or --agg".into(),
            ));
        }
        if self.inputs.len() != 1 {
            return Err(Error::Usage("--follow takes one input, a directory of epochs".into()));
        }
        let own = [
            ("command", "group".into()),
            ("--key", list(&self.keys)),
            ("--order-by", list(&self.order_by)),
            ("--first", list(self.first)),
            ("--agg", list(self.agg.iter().map(spelled))),
        ];
        let live = LiveJob {
            inputs: vec![(self.inputs[0].clone(), &self.files.read, self.needs())],
            output: self.files.output.as_deref(),
            write: &self.files.write,
            settings: settings(own, &self.files, &self.partitioning, partition),
        };
        self.follow.run(job, &live, |step| match self.first {
            Some(count) => self.first_step(step, count, partition.clone()),
            None => self.aggregate_step(step, partition.clone()),
        })
    }

    fn first_step(&self, step: &Step<'_>, count: usize, partition: Partition) -> Result<()> {
        let (passing, window) = (self.passing(&step.inputs[0])?, step.windows[0]);
        let output = step.output(&passing.shape())?;
        step.dataflow(move |graph| {
            passing
                .exchange(graph, output.dialect())
                .keep(&[window.first(count)])?
                .reduce(output.dialect(), move |group, out| first_rows(group, count, out).map(drop))
                .sink(partition.clone(), &output)
        })
    }

    fn aggregate_step(&self, step: &Step<'_>, partition: Partition) -> Result<()> {
        let (input, windows) = (step.inputs[0].clone(), step.windows.clone());
        let output = step.output(&self.table().shape(&input)?)?;
        let aggregation = Aggregation::new(self.table(), &input, output.dialect())?;
        step.dataflow(move |graph| {
            let fold = Folder(aggregation.clone(), aggregation.folder().into());
            aggregation
                .exchange(graph, &input)
                .keep_folded(&windows, Some(Rc::new(fold)))?
                .reduce(output.dialect(), aggregation.reducer())
                .sink(partition.clone(), &output)
        })
    }
}

fn spelled(aggregate: &Aggregate) -> String {
    let (function, column) = aggregate.parts();
    let column = column.map_or_else(String::new, |column| format!(":{column}"));
    match aggregate {
        Aggregate::Min(_, kind) | Aggregate::Max(_, kind) | Aggregate::Distinct(_, kind) => {
            format!("{function}{column}:{kind}")
        }
        _ => format!("{function}{column}"),
    }
}

struct Folder<F>(Aggregation, RefCell<F>);

impl<F: FnMut(&mut Vec<u8>, &[u8])> Fold for Folder<F> {
    fn fold(&self, held: &mut Vec<u8>, value: &[u8]) {
        if !value.is_empty() {
            self.1.borrow_mut()(held, value);
        }
    }

    fn date(&self, held: &mut [u8], epoch: u64) {
        self.0.set_positions(held, epoch);
    }
}

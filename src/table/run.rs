//! The calls that plan a table, and report any mistake in it.

use std::path::Path;

use super::Table;
use crate::runtime::{Explain, Running};
use crate::sql::{RelationBuilder, Statement};
use crate::stack::with_deep_stack;
use crate::{Job, Partition, Result, WriteOptions};

impl Table<'_> {
    /// Computes the rows, and commits them to `path` with the job's [write options](Job::write_options).
    /// `-` is standard output. If it fails, the output stays as it was.
    ///
    /// With several parts, groups and joins go to them by Hadoop's hash, and sorted rows by range.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        self.run(path.as_ref(), self.job.write_options(), None)
    }

    /// As [`write`](Self::write), with `options` of its own. `partition` shares the rows among the parts by
    /// the keys of the last sort, group or join.
    pub fn write_with(
        &self,
        path: impl AsRef<Path>,
        options: &WriteOptions,
        partition: Partition,
    ) -> Result<()> {
        let mut options = options.clone();
        if let Partition::Cuts(cuts) = &partition {
            options.parts.get_or_insert(cuts.len() + 1);
        }
        self.run(path.as_ref(), &options, Some(partition))
    }

    /// What [`write`](Self::write) would do, as `--explain` prints it. It reads only a sample of the inputs.
    pub fn explain(&self) -> Result<String> {
        self.inspect(|job, statement| {
            let output = job.output(None, &WriteOptions::default(), &statement.shape)?;
            statement.query().explain(job, &output)
        })
    }

    /// The names of the columns. It reads only a sample of the inputs.
    pub fn columns(&self) -> Result<Vec<String>> {
        self.inspect(|_, statement| {
            Ok(statement.named_columns.into_iter().map(|column| column.name).collect())
        })
    }

    fn run(&self, path: &Path, options: &WriteOptions, partition: Option<Partition>) -> Result<()> {
        self.job.run_guessing_types(|job| {
            let mut statement = self.statement(job)?;
            statement.partition = partition.clone().unwrap_or(statement.partition);
            statement.run(job, Some(path), options)
        })
    }

    /// Plans the table in a job that runs nothing.
    fn inspect<T>(&self, look: impl FnOnce(&Job, Statement) -> Result<T>) -> Result<T> {
        let running =
            Running { explain: Some(Explain::Text), quiet: true, ..self.job.running.clone() };
        Job::run(&running, |job| with_deep_stack(0, || look(job, self.statement(job)?)))
    }

    fn statement(&self, job: &Job) -> Result<Statement> {
        let mentioned = self.operation.mentioned.iter().cloned().collect();
        let build = |builder: &mut RelationBuilder<'_, '_>| self.operation.relation(builder);
        with_deep_stack(0, || RelationBuilder::plan(job, self.job.read_options(), mentioned, build))
    }
}

//! `bykey group`.

use std::path::PathBuf;

use super::aggregation::aggregation;
use super::common::{list, live_settings};
use super::group_columns::GroupColumns;
use super::keys::note_numbers_as_text;
use super::selection::Selection;
use super::source::NamedRows;
use super::{Expressions, Files, NamedAggregate, Partitioning, Scheme};
use crate::key::KeySpec;
use crate::live::{Follow, LiveJob, StepTables};
use crate::plan::{Plan, Sort, TableScan};
use crate::{Dialect, Error, Job, Needs, Partition, Query, Result, Shape};

/// Group rows by key, order each group, and reduce it
#[derive(Clone, Default, clap::Args)]
#[command(before_help = "Examples:
  bykey group events.tsv -k 1 --order-by 2:time:desc --first 3     # each user's latest three
  bykey group sales.csv -k region --agg count,sum:amount,max:day:time
  bykey group requests.csv --where 'status = 200' --agg n=count,median:ms,p99:ms
  bykey group words/ -k 1 --exec 'python3 reducer.py' --parts 4 -o counts")]
#[command(group = clap::ArgGroup::new("reducer").required(true))]
pub struct GroupCommand {
    /// Files, directories, quoted globs or pipes [default: standard input]
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,

    /// COLUMN[:text|nocase|natural|num|time][:desc]; repeat or use commas for more. Without it, --agg
    /// writes one row for the whole input
    #[arg(
        short,
        long = "key",
        value_name = "KEY",
        value_delimiter = ',',
        required_unless_present = "agg"
    )]
    pub keys: Vec<KeySpec>,

    /// The order of the rows in a group, as for --key [default: input order]
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    pub order_by: Vec<KeySpec>,

    /// Write each group's first N rows
    #[arg(long, value_name = "N", group = "reducer")]
    pub first: Option<usize>,

    /// Write one row a group, its key and then: count, count:COL, sum:COL, mean:COL, median:COL,
    /// p95:COL (any percentile), stddev:COL, min:COL[:TYPE], max:COL[:TYPE], distinct:COL[:TYPE],
    /// first:COL, last:COL
    #[arg(long, value_name = "[NAME=]SPEC", value_delimiter = ',', group = "reducer")]
    pub agg: Vec<NamedAggregate>,

    /// Give each part's sorted rows to a shell command, as Hadoop Streaming does; what it prints is the part
    #[arg(long, value_name = "COMMAND", group = "reducer")]
    pub exec: Option<String>,

    /// Filters, computed columns and a limit.
    #[command(flatten)]
    pub expressions: Expressions,

    /// Formats and the output.
    #[command(flatten)]
    pub files: Files,

    /// Parts.
    #[command(flatten)]
    pub partitioning: Partitioning,

    /// Epochs.
    #[command(flatten)]
    pub follow: Follow,
}

impl GroupCommand {
    /// Runs it in `job`.
    pub fn run(mut self, job: &Job) -> Result<()> {
        let partition = self.partitioning.resolve(Scheme::Hash, &mut self.files.write)?;
        self.expressions.check_limit(&self.files.write)?;
        if self.follow.follow {
            return self.run_live(job, &partition);
        }
        if self.exec.is_some() && self.expressions.limit.is_some() {
            return Err(Error::Usage(
                "--limit cannot count what --exec prints; end its command with | head -n N".into(),
            ));
        }
        let needs = self.needs()?;
        let input = job.input(&self.inputs, &self.files.read, &needs)?;
        let source = NamedRows::new(
            TableScan::new(&input),
            &self.expressions,
            &self.expressions.typing(job, None)?,
        )?;
        note_numbers_as_text(job, &source, &self.order_by)?;
        let output = self.files.output(job, &self.shape(&source)?)?;
        self.query(source, output.dialect(), partition)?.run(job, &output)
    }

    fn run_live(&self, job: &Job, partition: &Partition) -> Result<()> {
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
            ("--agg", list(&self.agg)),
        ];
        let live = LiveJob {
            inputs: vec![(self.inputs[0].clone(), &self.files.read, self.needs()?)],
            output: self.files.output.as_deref(),
            write: &self.files.write,
            settings: live_settings(
                own,
                &self.expressions,
                &self.files,
                &self.partitioning,
                partition,
            ),
        };
        let rows = |tables: &StepTables<'_>| {
            let typing = self.expressions.typing(job, Some(tables))?;
            NamedRows::new(TableScan::new(&tables.inputs[0]), &self.expressions, &typing)
        };
        self.follow.run_planned(job, &live.spec()?, rows, |source, step| {
            let output = step.output(&self.shape(&source)?)?;
            self.query(source, output.dialect(), partition.clone())?.run_step(job, step, &output)
        })
    }

    fn columns(&self) -> GroupColumns<'_> {
        let Self { keys, order_by, agg, files, .. } = self;
        GroupColumns { keys, order_by, aggregates: agg, select: &files.select }
    }

    fn needs(&self) -> Result<Needs> {
        self.expressions.needs(if self.agg.is_empty() {
            Needs { matches_keys: true, ..self.files.needs(self.keys.iter().chain(&self.order_by)) }
        } else {
            Needs { writes_names: self.files.writes_names(), ..self.columns().needs() }
        })
    }

    fn shape(&self, source: &NamedRows) -> Result<Shape> {
        if !self.agg.is_empty() {
            return self.columns().shape(source);
        }
        let selection = Selection::new(&self.files.select, source)?;
        let shape = if self.follow.follow {
            selection.shape(source)
        } else {
            selection.copied_shape(source)
        };
        Ok(self.exec.iter().fold(shape, Shape::through))
    }

    /// For an output in `dialect`.
    fn query(&self, source: NamedRows, dialect: Dialect, partition: Partition) -> Result<Query> {
        let (keys, order_by) = (source.sort_keys(&self.keys)?, source.sort_keys(&self.order_by)?);
        let (plan, columns) = if self.agg.is_empty() {
            let columns = Selection::new(&self.files.select, &source)?.exprs(&source);
            let sort = Sort { order_by, first: self.first, ..Sort::new(source.plan, keys) };
            (Plan::Sort(sort.into()), columns)
        } else {
            aggregation(self.columns(), &source, (keys, order_by), dialect)?
        };
        Ok(Query { plan: self.expressions.limited(plan), columns, partition })
    }
}

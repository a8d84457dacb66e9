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
#[command(after_help = "Examples:
  bykey group sales.csv -k region --agg count,sum:amount,max:day:time
  bykey group requests.parquet --where 'status = 200' --agg n=count,median:ms,p99:ms
  bykey group events.tsv -k 1 --order-by 2:time:desc --first 3     # each user's latest three
  bykey group words/ -k 1 --exec 'python3 reducer.py' --parts 4 -o counts")]
#[command(group = clap::ArgGroup::new("reducer").required(true))]
pub struct GroupCommand {
    /// Read these files, directories or quoted globs, or else standard input.
    ///
    /// A path can be local, or an hdfs:// or s3:// URL. A directory stands for all files below it,
    /// except those whose names start with _ or a dot. A partition directory, such as
    /// dt=2016-11-26, adds a column. Compressed files and zip archives are unpacked as they are
    /// read. A pipe can be an input too, and - is standard input.
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,

    /// Group by this column, as in -k city or -k 1,2:num.
    ///
    /// A key is COLUMN[:TYPE][:desc]. COLUMN is a name from the header, or a number from 1. TYPE is
    /// text (the default), nocase (text in any case), natural (chr2 before chr10), num or time. For
    /// a key of several columns, separate them with commas or repeat the flag. Without -k, --agg
    /// writes one row for the whole input.
    #[arg(
        short,
        long = "key",
        value_name = "KEY",
        value_delimiter = ',',
        required_unless_present = "agg"
    )]
    pub keys: Vec<KeySpec>,

    /// Sort the rows within each group by this column.
    ///
    /// This is Hadoop's secondary sort. KEY is written as for --key. Without it, a group's rows are
    /// in input order.
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    pub order_by: Vec<KeySpec>,

    /// Write the first N rows of each group
    #[arg(long, value_name = "N", group = "reducer")]
    pub first: Option<usize>,

    /// Write each group's key and aggregates: count, sum:COL, mean:COL, or likewise min, max,
    /// median, p95, stddev, distinct, first and last.
    ///
    /// count counts rows, and count:COL counts the values that are not null. distinct:COL counts
    /// the different values. p95 stands for any percentile from p0 to p100.
    ///
    /// min and max compare numbers, and distinct compares text, unless a key's TYPE follows the
    /// column, as in max:day:time. NAME= names the output column, as in total=sum:amount.
    #[arg(long, value_name = "[NAME=]SPEC", value_delimiter = ',', group = "reducer")]
    pub agg: Vec<NamedAggregate>,

    /// Reduce with a shell command, as Hadoop Streaming does.
    ///
    /// The command is started once for each part of the output. It reads that part's rows on
    /// standard input, sorted by key, and what it prints becomes the part.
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
                "--limit does not apply to the lines that --exec prints; leave it out, and end \
                 the command of --exec with | head -n N"
                    .into(),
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
                "--exec cannot be used with --follow, since the job cannot tell which printed \
                 lines belong to which key; use --first or --agg"
                    .into(),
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
        self.follow.run_planned(job, &live.spec()?, self.keys.is_empty(), rows, |source, step| {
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
            let written = [&self.files.select[..], &self.files.write.partition_by].concat();
            let needs = GroupColumns { select: &written, ..self.columns() }.needs();
            Needs { writes_names: self.files.writes_names(), ..needs }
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

//! `bykey group`.

mod aggregation;
mod pick;
mod spec;
mod state;
mod table;

use std::path::PathBuf;

pub(crate) use aggregation::Aggregation;
pub use spec::Aggregate;
pub(crate) use table::Table;

use super::columns::Selection;
use super::common::{KeyColumns, fields};
use super::{Files, Partitioning, Scheme};
use crate::key::KeySpec;
use crate::{Group, Job, KeyLayout, Result, RowWriter};

/// Group rows by key, order each group, and reduce it
#[derive(Clone, Default, clap::Args)]
#[command(before_help = "Examples:
  bykey group events.tsv -k 1 --order-by 2:time:desc --first 3     # each user's latest three
  bykey group sales.csv -k region --agg count,sum:amount,max:day:time
  bykey group words/ -k 1 --exec 'python3 reducer.py' --parts 4 -o counts")]
#[command(group = clap::ArgGroup::new("reducer").required(true))]
pub struct GroupBy {
    /// Files, directories, quoted globs or pipes [default: standard input]
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,

    /// COLUMN[:text|nocase|num|time][:desc]; repeat or use commas for more
    #[arg(short, long = "key", value_name = "KEY", value_delimiter = ',', required = true)]
    pub keys: Vec<KeySpec>,

    /// The order of the rows in a group, as for --key [default: input order]
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    pub order_by: Vec<KeySpec>,

    /// Write each group's first N rows
    #[arg(long, value_name = "N", group = "reducer")]
    pub first: Option<usize>,

    /// Write one row a group, its key and then: count, sum:COL, mean:COL, min:COL[:TYPE],
    /// max:COL[:TYPE], distinct:COL[:TYPE], first:COL, last:COL
    #[arg(long, value_name = "SPEC", value_delimiter = ',', group = "reducer")]
    #[allow(rustdoc::broken_intra_doc_links)]
    pub agg: Vec<Aggregate>,

    /// Give each part's sorted rows to a shell command, as Hadoop Streaming does; what it prints is the part
    #[arg(long, value_name = "COMMAND", group = "reducer")]
    pub exec: Option<String>,

    /// Formats and the output.
    #[command(flatten)]
    pub files: Files,

    /// Parts.
    #[command(flatten)]
    pub partitioning: Partitioning,
}

impl GroupBy {
    /// Runs it in `job`.
    pub fn run(self, job: &Job) -> Result<()> {
        if self.agg.is_empty() { self.pass_rows(job) } else { self.aggregate(job) }
    }

    /// `--agg`.
    fn aggregate(self, job: &Job) -> Result<()> {
        let Self { inputs, keys, order_by, agg, mut files, partitioning, .. } = self;
        let partition = partitioning.resolve(Scheme::Hash, &mut files.write)?;
        let table =
            Table { keys: &keys, order_by: &order_by, aggregates: &agg, select: &files.select };
        let input = job.input(&inputs, &files.read, &table.needs())?;
        let output = files.output(job, &table.shape(&input)?)?;
        let aggregation = Aggregation::new(table, &input, output.dialect())?;

        job.dataflow(move |graph| {
            let keyed =
                graph.source(&input).key(aggregation.mapper()).combine(aggregation.combiner());
            let groups = graph
                .exchange([keyed], aggregation.layout())
                .partition(partition.clone(), &output)
                .arrange();
            groups.reduce(output.dialect(), aggregation.reducer()).sink(&output);
            Ok(())
        })?;
        Ok(())
    }

    /// `--first` and `--exec`.
    fn pass_rows(self, job: &Job) -> Result<()> {
        let Self { inputs, keys, order_by, first, exec, mut files, partitioning, .. } = self;
        let partition = partitioning.resolve(Scheme::Hash, &mut files.write)?;
        let mut needs = files.needs(keys.iter().chain(&order_by));
        needs.matches_keys = true;
        let input = job.input(&inputs, &files.read, &needs)?;
        let columns = KeyColumns(
            [KeyColumns::new(&keys, &input)?.0, KeyColumns::new(&order_by, &input)?.0].concat(),
        );
        let selection = Selection::new(&files.select, &input)?;
        let output = files.output(
            job,
            &exec
                .into_iter()
                .fold(selection.shape(&input), |shape, command| shape.through(command)),
        )?;
        let layout = KeyLayout::group_by(fields(&keys))
            .order_by(fields(&order_by))
            .notation(input.notation());

        job.dataflow(move |graph| {
            let (dialect, columns) = (output.dialect(), columns.clone());
            let mut speller = selection.speller(dialect);
            let keyed = graph.source(&input).key(move |row, out| {
                let mut record = out.record();
                columns.add(row, &mut record)?;
                record.value(speller.line(row)?)
            });
            let keyed = keyed.first(first.unwrap_or(usize::MAX));
            let groups = graph
                .exchange([keyed], layout.clone())
                .partition(partition.clone(), &output)
                .arrange();
            let rows = match first {
                Some(count) => groups
                    .reduce(dialect, move |group, out| first_rows(group, count, out).map(drop)),
                None => groups.values(dialect),
            };
            rows.sink(&output);
            Ok(())
        })?;
        Ok(())
    }
}

/// Writes the values of the group's first `count` records, and returns how many there were.
#[inline(always)]
pub(super) fn first_rows(
    group: &mut Group<'_, '_>,
    count: usize,
    out: &mut RowWriter<'_>,
) -> Result<usize> {
    for written in 0..count {
        let Some(record) = group.next_record()? else { return Ok(written) };
        out.value(record);
        out.end_row();
    }
    Ok(count)
}

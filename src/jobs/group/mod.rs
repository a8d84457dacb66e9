//! `bykey group`.

mod aggregation;
mod fold;
mod live;
mod pick;
mod spec;
mod state;
mod table;

use std::path::PathBuf;

pub(crate) use aggregation::Aggregation;
use fold::Groups;
pub use spec::Aggregate;
pub(crate) use table::Table;

use super::columns::Selection;
use super::common::{KeyColumns, fields, note_numbers_as_text};
use super::{Files, Partitioning, Scheme};
use crate::key::KeySpec;
use crate::live::Follow;
use crate::{
    Dialect, Exchange, Graph, Group, Input, Job, KeyLayout, Needs, Partition, Result, RowWriter,
    Shape,
};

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

    /// COLUMN[:text|nocase|natural|num|time][:desc]; repeat or use commas for more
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

    /// Epochs.
    #[command(flatten)]
    pub follow: Follow,
}

impl GroupBy {
    /// Runs it in `job`.
    pub fn run(mut self, job: &Job) -> Result<()> {
        let partition = self.partitioning.resolve(Scheme::Hash, &mut self.files.write)?;
        if self.follow.follow {
            return self.run_live(job, &partition);
        }
        let input = job.input(&self.inputs, &self.files.read, &self.needs())?;
        note_numbers_as_text(
            job,
            &input,
            &self.order_by,
            &KeyColumns::new(&self.order_by, &input)?,
        );
        if self.agg.is_empty() {
            self.pass_rows(job, &input, partition)
        } else {
            self.aggregate(job, input, partition)
        }
    }

    /// `--agg`.
    fn aggregate(&self, job: &Job, input: Input, partition: Partition) -> Result<()> {
        let output = self.files.output(job, &self.table().shape(&input)?)?;
        let aggregation = Aggregation::new(self.table(), &input, output.dialect())?;
        job.dataflow(move |graph| {
            let exchange = aggregation.exchange(graph, &input);
            let groups = exchange.partition(partition.clone(), &output).arrange();
            groups.reduce_streaming(output.dialect(), aggregation.reducer()).sink(&output);
            Ok(())
        })?;
        Ok(())
    }

    /// `--first` and `--exec`.
    fn pass_rows(&self, job: &Job, input: &Input, partition: Partition) -> Result<()> {
        let passing = self.passing(input)?;
        let shape = self.exec.iter().fold(passing.shape(), Shape::through);
        let output = self.files.output(job, &shape)?;
        job.dataflow(move |graph| {
            let (dialect, exchange) = (output.dialect(), passing.exchange(graph, output.dialect()));
            let groups = exchange.partition(partition.clone(), &output).arrange();
            let rows = match passing.first {
                Some(count) => groups.reduce_streaming(dialect, move |group, out| {
                    first_rows(group, count, out).map(drop)
                }),
                None => groups.values(dialect),
            };
            rows.sink(&output);
            Ok(())
        })?;
        Ok(())
    }

    fn table(&self) -> Table<'_> {
        let Self { keys, order_by, agg, files, .. } = self;
        Table { keys, order_by, aggregates: agg, select: &files.select }
    }

    fn needs(&self) -> Needs {
        if self.agg.is_empty() {
            Needs { matches_keys: true, ..self.files.needs(self.keys.iter().chain(&self.order_by)) }
        } else {
            self.table().needs()
        }
    }

    fn passing(&self, input: &Input) -> Result<Passing> {
        let Self { keys, order_by, first, files, .. } = self;
        let columns = [KeyColumns::new(keys, input)?.0, KeyColumns::new(order_by, input)?.0];
        let layout = KeyLayout::group_by(fields(keys)).order_by(fields(order_by));
        Ok(Passing {
            input: input.clone(),
            columns: KeyColumns(columns.concat()),
            selection: Selection::new(&files.select, input)?,
            layout: layout.notation(input.notation()),
            first: *first,
        })
    }
}

/// A grouping whose values are its input's rows.
struct Passing {
    input: Input,
    columns: KeyColumns,
    selection: Selection,
    layout: KeyLayout,
    first: Option<usize>,
}

impl Passing {
    fn shape(&self) -> Shape {
        self.selection.shape(&self.input)
    }

    fn exchange<'scope>(&self, graph: &Graph<'scope>, dialect: Dialect) -> Exchange<'scope> {
        let keyed = self.selection.keyed(graph.source(&self.input), &self.columns, dialect);
        graph.exchange([keyed.first(self.first.unwrap_or(usize::MAX))], self.layout.clone())
    }
}

impl Aggregation {
    fn exchange<'scope>(&self, graph: &Graph<'scope>, input: &Input) -> Exchange<'scope> {
        let plan = self.clone();
        let keyed =
            graph.source(input).key_folding(self.mapper(), move |bytes| Groups::new(plan, bytes));
        graph.exchange([keyed], self.layout())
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

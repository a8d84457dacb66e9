//! `bykey group`.

use std::path::PathBuf;

use super::common::{list, live_settings};
use super::group_columns::GroupColumns;
use super::keys::{note_numbers_as_text, sort_keys};
use super::selection::Selection;
use super::{AggregateSpec, Files, Partitioning, Scheme};
use crate::expr::{DataType, Expr, RelationId};
use crate::key::{Field, KeySpec, KeyType};
use crate::live::{Follow, LiveJob};
use crate::plan::{Aggregate, Aggregation, Pick, Plan, Scan, Sort, SortKey, Ties};
use crate::{Dialect, Error, Input, Job, Needs, Partition, Query, Result, Shape, Variant};

/// Group rows by key, order each group, and reduce it
#[derive(Clone, Default, clap::Args)]
#[command(before_help = "Examples:
  bykey group events.tsv -k 1 --order-by 2:time:desc --first 3     # each user's latest three
  bykey group sales.csv -k region --agg count,sum:amount,max:day:time
  bykey group words/ -k 1 --exec 'python3 reducer.py' --parts 4 -o counts")]
#[command(group = clap::ArgGroup::new("reducer").required(true))]
pub struct GroupCommand {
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
    pub agg: Vec<AggregateSpec>,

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

impl GroupCommand {
    /// Runs it in `job`.
    pub fn run(mut self, job: &Job) -> Result<()> {
        let partition = self.partitioning.resolve(Scheme::Hash, &mut self.files.write)?;
        if self.follow.follow {
            return self.run_live(job, &partition);
        }
        let input = job.input(&self.inputs, &self.files.read, &self.needs())?;
        note_numbers_as_text(job, &input, &self.order_by)?;
        let output = self.files.output(job, &self.shape(&input)?)?;
        self.query(&input, output.dialect(), partition)?.run(job, &output)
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
            inputs: vec![(self.inputs[0].clone(), &self.files.read, self.needs())],
            output: self.files.output.as_deref(),
            write: &self.files.write,
            settings: live_settings(own, &self.files, &self.partitioning, partition),
        };
        self.follow.run(job, &live, |step| {
            let output = step.output(&self.shape(&step.inputs[0])?)?;
            self.query(&step.inputs[0], output.dialect(), partition.clone())?
                .run_step(job, step, &output)
        })
    }

    fn columns(&self) -> GroupColumns<'_> {
        let Self { keys, order_by, agg, files, .. } = self;
        GroupColumns { keys, order_by, aggregates: agg, select: &files.select }
    }

    fn needs(&self) -> Needs {
        if self.agg.is_empty() {
            Needs { matches_keys: true, ..self.files.needs(self.keys.iter().chain(&self.order_by)) }
        } else {
            self.columns().needs()
        }
    }

    fn shape(&self, input: &Input) -> Result<Shape> {
        if !self.agg.is_empty() {
            return self.columns().shape(input);
        }
        Ok(self
            .exec
            .iter()
            .fold(Selection::new(&self.files.select, input)?.shape(input), Shape::through))
    }

    /// For an output in `dialect`.
    fn query(&self, input: &Input, dialect: Dialect, partition: Partition) -> Result<Query> {
        let scan = Scan::new(input);
        let (keys, order_by) = (sort_keys(&self.keys, &scan)?, sort_keys(&self.order_by, &scan)?);
        if self.agg.is_empty() {
            let columns = Selection::new(&self.files.select, input)?.exprs(&scan);
            let sort = Sort { order_by, first: self.first, ..Sort::new(Plan::Scan(scan), keys) };
            return Ok(Query { plan: Plan::Sort(sort.into()), columns, partition });
        }
        // Equal text is spelled alike, except with CSV's optional quotes, escapes or `--null`.
        let has_one_spelling = (!dialect.quoted || dialect.hive)
            && !dialect.variant.has(Variant::ESCAPED)
            && input.options().nulls.is_empty();
        let (relation, mut aggregates, mut columns) = (RelationId::fresh(), Vec::new(), Vec::new());
        for place in self.columns().selected(input)? {
            let aggregate = match self.keys.get(place) {
                Some(key) if key.field.kind == KeyType::Text && has_one_spelling => {
                    columns.push(relation.attribute(place, DataType::Cell).into());
                    continue;
                }
                Some(key) => {
                    aggregate(&AggregateSpec::First(key.column.clone()), &scan, &order_by)?
                }
                None => aggregate(&self.agg[place - keys.len()], &scan, &order_by)?,
            };
            let attribute =
                relation.attribute(keys.len() + aggregates.len(), aggregate.data_type());
            aggregates.push((attribute, aggregate));
            columns.push(attribute.into());
        }
        let keys = keys
            .into_iter()
            .enumerate()
            .map(|(place, key)| (relation.attribute(place, DataType::Cell), key));
        let aggregation = Aggregation {
            input: Plan::Scan(scan),
            keys: keys.collect(),
            aggregates,
            checked_keys: order_by,
        };
        Ok(Query { plan: Plan::Aggregation(aggregation.into()), columns, partition })
    }
}

/// What `spec` computes from the cells of `scan`, where a group's rows are in the order of `order_by`.
fn aggregate(spec: &AggregateSpec, scan: &Scan, order_by: &[SortKey]) -> Result<Aggregate> {
    let Some(column) = spec.parts().1 else { return Ok(Aggregate::Count(None)) };
    let value = Expr::from(scan.cell(scan.input.column(column)?));
    let key = |kind, descending| SortKey { expr: value.clone(), field: Field { kind, descending } };
    let pick = |by, ties| {
        Aggregate::Pick(Pick { value: value.clone(), by, order_by: order_by.into(), ties })
    };
    Ok(match *spec {
        AggregateSpec::Count => Aggregate::Count(None),
        AggregateSpec::Sum(_) => Aggregate::Sum(value),
        AggregateSpec::Mean(_) => Aggregate::Mean(value),
        AggregateSpec::Min(_, kind) => pick(Some(key(kind, false)), Ties::First),
        AggregateSpec::Max(_, kind) => pick(Some(key(kind, true)), Ties::First),
        AggregateSpec::Distinct(_, kind) => Aggregate::CountDistinct(key(kind, false)),
        AggregateSpec::First(_) => pick(None, Ties::First),
        AggregateSpec::Last(_) => pick(None, Ties::Last),
    })
}

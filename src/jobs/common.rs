//! The flags that the commands share, and what they mean for a graph.

use std::path::PathBuf;

use crate::format::text::Row;
use crate::key::{Column, Field, KeySpec, KeyType, Presence, quoted};
use crate::{
    Error, Input, Job, Needs, Output, Partition, ReadOptions, RecordBuilder, Result, Shape,
    WriteOptions,
};

/// How a command reads and where it writes.
#[derive(Clone, Default, clap::Args)]
pub struct Files {
    /// Write to this file, or with --parts this directory [default: standard output]
    #[arg(short, long, value_name = "PATH", help_heading = "Output")]
    pub output: Option<PathBuf>,

    /// Write only these columns, in this order: numbers from 1, or names
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', help_heading = "Output")]
    pub select: Vec<Column>,

    /// How inputs are read.
    #[command(flatten)]
    pub read: ReadOptions,

    /// How the output is written.
    #[command(flatten)]
    pub write: WriteOptions,
}

impl Files {
    pub(super) fn output(&self, job: &Job, shape: &Shape) -> Result<Output> {
        job.output(self.output.as_deref(), &self.write, shape)
    }

    /// What a job that is keyed by `keys`, and whose output has its input's columns, needs of that input.
    pub(super) fn needs<'k>(&self, keys: impl IntoIterator<Item = &'k KeySpec>) -> Needs {
        let keys: Vec<Column> = keys.into_iter().map(|key| key.column.clone()).collect();
        let nothing_else = !keys.is_empty() && !self.select.is_empty();
        let copies = most_repeats(&keys).max(most_repeats(&self.select));
        Needs {
            columns: [keys, self.select.clone()].concat(),
            nothing_else,
            copies,
            ..Needs::default()
        }
    }
}

/// How often the most frequent of `columns` is listed.
pub(super) fn most_repeats<'c>(columns: impl IntoIterator<Item = &'c Column>) -> usize {
    let mut names: Vec<_> = columns.into_iter().map(Column::to_string).collect();
    names.sort_unstable();
    names.chunk_by(String::eq).map(<[_]>::len).max().unwrap_or(0)
}

/// How a command shares rows among parts.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Partitioning {
    /// How keys are dealt to parts [default: range for sort and diff, hash for join and group]
    #[arg(long, value_enum, value_name = "HOW")]
    pub partition: Option<Scheme>,

    /// The first key of the second part, of the third and so on, in place of sampled ones
    #[arg(long, value_name = "KEYS", value_delimiter = ',', allow_hyphen_values = true)]
    pub cuts: Vec<String>,
}

/// A way to share rows among parts.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Scheme {
    /// The parts, read in order, are the whole result
    Range,
    /// Hadoop's hash of the key
    Hash,
}

impl Partitioning {
    /// The partitioner, which is `default` unless the flags name one. Cuts set the number of parts in
    /// `write` if that has none.
    pub fn resolve(&self, default: Scheme, write: &mut WriteOptions) -> Result<Partition> {
        if self.cuts.is_empty() {
            return Ok(if self.partition.unwrap_or(default) == Scheme::Hash {
                Partition::Hash
            } else {
                Partition::Range
            });
        }
        if self.partition == Some(Scheme::Hash) {
            return Err(Error::Usage(
                "--cuts makes range parts; leave out --partition hash".into(),
            ));
        }
        write.parts.get_or_insert(self.cuts.len() + 1);
        Ok(Partition::Cuts(self.cuts.iter().map(|cut| cut.clone().into_bytes()).collect()))
    }
}

/// The columns of a key in one input.
#[derive(Clone)]
pub(super) struct KeyColumns(pub Vec<usize>);

impl KeyColumns {
    pub fn new(keys: &[KeySpec], input: &Input) -> Result<Self> {
        KeySpec::check_list(keys).map_err(Error::Usage)?;
        keys.iter().map(|key| input.column(&key.column)).collect::<Result<_>>().map(Self)
    }

    /// Gives `record` the row's key cells.
    #[inline(always)]
    pub fn add<'r>(&self, row: &Row<'r>, record: &mut RecordBuilder<'_, 'r>) -> Result<()> {
        // One column is usual, and without the loop the record stays in registers.
        if let [column] = self.0[..] {
            return record.cell(row.cell(column)?).map(drop);
        }
        for &column in &self.0 {
            record.cell(row.cell(column)?)?;
        }
        Ok(())
    }

    /// As [`add`](Self::add), and returns whether any of the cells is null.
    #[inline(always)]
    pub fn add_nullable<'r>(
        &self,
        row: &Row<'r>,
        record: &mut RecordBuilder<'_, 'r>,
    ) -> Result<bool> {
        if let [column] = self.0[..] {
            let cell = row.cell(column)?;
            return Ok((record.cell(cell)? == Presence::Missing) | cell.is_null());
        }
        let mut is_null = false;
        for &column in &self.0 {
            let cell = row.cell(column)?;
            is_null |= (record.cell(cell)? == Presence::Missing) | cell.is_null();
        }
        Ok(is_null)
    }
}

/// Notes a text key whose first cells are all numbers, if text would put them in another order.
pub(super) fn note_numbers_as_text(
    job: &Job,
    input: &Input,
    keys: &[KeySpec],
    columns: &KeyColumns,
) {
    if job.process.cluster.index() > 0 {
        return;
    }
    let whole_line = [KeySpec { column: Column::Index(0), field: Field::TEXT }];
    let (keys, columns) = match input.width() {
        Some(1) if keys.is_empty() => (&whole_line[..], &[0][..]),
        _ => (keys, &columns.0[..]),
    };
    for (key, &column) in
        keys.iter().zip(columns).filter(|(key, _)| key.field.kind == KeyType::Text)
    {
        let cells = input.first_rows().iter().filter_map(|line| line.row().get(column));
        let numbers = cells.filter(|cell| !cell.is_null()).map(|cell| {
            let mut number = Vec::new();
            cell.encode(Field::NUM, input.notation(), &mut number).map(|_| (cell.text(), number))
        });
        let mut numbers: Vec<_> = numbers.collect::<Result<_, _>>().unwrap_or_default();
        numbers.sort();
        if let Some(pair) = numbers.windows(2).find(|pair| pair[0].1 > pair[1].1) {
            let [first, second] = [&pair[0].0, &pair[1].0].map(|text| quoted(text));
            let numeric =
                KeySpec { field: Field { kind: KeyType::Num, ..key.field }, ..key.clone() };
            job.note(&format!(
                "column {} is sorted as text, where {first} is less than {second}; write the key as {numeric} to sort numbers",
                key.column
            ));
        }
    }
}

pub(super) fn fields(keys: &[KeySpec]) -> impl Iterator<Item = Field> + use<'_> {
    keys.iter().map(|key| key.field)
}

pub(super) fn has_name<'c>(columns: impl IntoIterator<Item = &'c Column>) -> bool {
    columns.into_iter().any(|column| matches!(column, Column::Name(_)))
}

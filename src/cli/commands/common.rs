//! The flags that the commands share.

use std::path::PathBuf;

use super::Expressions;
use crate::key::{Column, KeySpec};
use crate::{
    Error, Input, Job, Needs, Output, Partition, ReadOptions, Result, Shape, WriteOptions,
};

/// How a command reads and where it writes.
#[derive(Clone, Default, clap::Args)]
pub struct Files {
    /// Write to this file, and not to standard output.
    ///
    /// The extension chooses the format and the compression, as in out.parquet or out.csv.gz. PATH
    /// can be local, or an hdfs:// or s3:// URL. With --parts, --partition-by or --follow it is a
    /// directory.
    #[arg(short, long, value_name = "PATH", help_heading = "Output")]
    pub output: Option<PathBuf>,

    /// Write only these columns, in this order, as in id,name or 3,1.
    ///
    /// A column is a name from the header, or a number from 1.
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

    pub(super) fn writes_names(&self) -> bool {
        self.write.writes_names(self.output.as_deref())
    }

    /// What a job that is keyed by `keys`, and whose output has its input's columns, needs of that input.
    pub(super) fn needs<'k>(&self, keys: impl IntoIterator<Item = &'k KeySpec>) -> Needs {
        let keys: Vec<Column> = keys.into_iter().map(|key| key.column.clone()).collect();
        let nothing_else = !keys.is_empty() && !self.select.is_empty();
        let copies = most_repeats(&keys).max(most_repeats(&self.select));
        Needs {
            columns: [keys, self.select.clone()].concat(),
            other_names: names_among(&self.write.partition_by),
            nothing_else,
            copies,
            writes_names: self.writes_names(),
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
    /// Choose how keys are assigned to the files of --parts. The default is range for sort and
    /// diff, and hash for join and group
    #[arg(long, value_enum, value_name = "HOW", hide_short_help = true)]
    pub partition: Option<Scheme>,

    /// Set the boundaries between range parts yourself. The second part starts at the first of
    /// KEYS, the third at the next, and so on. By default the boundaries come from a sample
    #[arg(long, value_name = "KEYS", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(hide_short_help = true)]
    pub cuts: Vec<String>,
}

/// A way to share rows among parts.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Scheme {
    /// Each part has a range of keys, so the parts in order are the whole sorted result
    Range,
    /// A key's part comes from its hash, as with Hadoop's HashPartitioner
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
                "--cuts divides the output by ranges of keys, so it cannot be used with \
                 --partition hash; leave one of them out"
                    .into(),
            ));
        }
        write.parts.get_or_insert(self.cuts.len() + 1);
        Ok(Partition::Cuts(self.cuts.iter().map(|cut| cut.clone().into_bytes()).collect()))
    }
}

/// The names of those `columns` that are given by name.
pub(super) fn names_among<'c>(columns: impl IntoIterator<Item = &'c Column>) -> Vec<String> {
    columns.into_iter().filter(|column| has_name([*column])).map(Column::to_string).collect()
}

pub(super) fn has_name<'c>(columns: impl IntoIterator<Item = &'c Column>) -> bool {
    columns.into_iter().any(|column| matches!(column, Column::Name(_)))
}

/// What tells one live job from another: a command's `own` settings, and those of the flags that commands share.
pub(super) fn live_settings(
    own: impl IntoIterator<Item = (&'static str, String)>,
    expressions: &Expressions,
    files: &Files,
    partitioning: &Partitioning,
    partition: &Partition,
) -> Vec<(&'static str, String)> {
    let scheme = if partition.is_ordered() { "range" } else { "hash" };
    let shared = [
        ("--select", list(&files.select)),
        ("--partition", scheme.into()),
        ("--cuts", list(&partitioning.cuts)),
    ];
    own.into_iter().chain(shared).chain(expressions.live_settings()).collect()
}

pub(super) fn list(values: impl IntoIterator<Item = impl ToString>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(",")
}

/// How many cells a row of `input` must have, to hold those of `keys` that are its own columns.
pub(super) fn columns_through<'a>(
    input: &Input,
    keys: impl IntoIterator<Item = &'a KeySpec>,
) -> usize {
    let own = keys.into_iter().filter_map(|key| input.column(&key.column).ok());
    own.max().map_or(0, |last| last + 1)
}

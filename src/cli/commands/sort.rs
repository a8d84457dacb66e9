//! `bykey sort`.

use std::path::PathBuf;

use super::keys::note_numbers_as_text;
use super::selection::Selection;
use super::source::NamedRows;
use super::{Expressions, Files, Partitioning, Scheme};
use crate::expr::{Attribute, DataType};
use crate::key::{Field, KeySpec};
use crate::plan::{Plan, Sort, SortKey, TableScan};
use crate::{Error, Job, Query, Result};

/// Sort rows by key; rows with equal keys stay in input order
#[derive(Clone, Default, clap::Args)]
#[command(after_help = "Examples:
  bykey sort words.txt                             # whole lines, as LC_ALL=C sort does
  bykey sort sales.csv -k region,amount:num:desc -o sorted.csv
  bykey sort scores.tsv -k 3:num:desc --limit 10
  bykey sort 'logs/*.gz' -k 2:time --parts 8 -o by-time
  bykey sort s3://logs/events/ -k user -o events.parquet")]
pub struct SortCommand {
    /// Read these files, directories or quoted globs, or else standard input.
    ///
    /// A path can be local, or an hdfs:// or s3:// URL. A directory stands for all files below it,
    /// except those whose names start with _ or a dot. A partition directory, such as
    /// dt=2016-11-26, adds a column. Compressed files and zip archives are unpacked as they are
    /// read. A pipe can be an input too, and - is standard input.
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,

    /// Sort by this column, as in -k city or -k 2:num:desc.
    ///
    /// A key is COLUMN[:TYPE][:desc]. COLUMN is a name from the header, or a number from 1. TYPE is
    /// text (the default), nocase (text in any case), natural (chr2 before chr10), num or time. For
    /// a key of several columns, separate them with commas or repeat the flag. Without -k, the
    /// whole line is the key.
    #[arg(short, long = "key", value_name = "KEY", value_delimiter = ',')]
    pub keys: Vec<KeySpec>,

    /// Keep only the first row of each key
    #[arg(short, long)]
    pub unique: bool,

    /// Filters, computed columns and a limit.
    #[command(flatten)]
    pub expressions: Expressions,

    /// Formats and the output.
    #[command(flatten)]
    pub files: Files,

    /// Parts.
    #[command(flatten)]
    pub partitioning: Partitioning,
}

impl SortCommand {
    /// Runs it in `job`.
    pub fn run(self, job: &Job) -> Result<()> {
        let Self { inputs, keys, unique, expressions, mut files, partitioning } = self;
        let partition = partitioning.resolve(Scheme::Range, &mut files.write)?;
        expressions.check_limit(&files.write)?;
        KeySpec::check_list(&keys).map_err(Error::Usage)?;
        let mut needs = files.needs(&keys);
        needs.blank_lines = keys.is_empty();
        let needs = expressions.needs(needs)?;
        let input = job.input(&inputs, &files.read, &needs)?;
        let source =
            NamedRows::new(TableScan::new(&input), &expressions, &expressions.typing(job, None)?)?;
        let (mut by, selection) =
            (source.sort_keys(&keys)?, Selection::new(&files.select, &source)?);
        let output =
            files.output(job, &selection.copied_shape(&source).with_comments_of(&input))?;
        note_numbers_as_text(job, &source, &keys)?;
        if by.is_empty() {
            by = whole_row(&source, files.select.is_empty(), output.copies_lines());
        }
        let columns = selection.exprs(&source);
        let sort = Sort { first: unique.then_some(1), ..Sort::new(source.plan, by) };
        let plan = expressions.limited(Plan::Sort(sort.into()));
        Query { plan, columns, partition }.run(job, &output)
    }
}

/// The keys of a sort without `-k`: the line or, where `--set` has changed it, each column in turn.
fn whole_row(source: &NamedRows, is_written_whole: bool, copies_json: bool) -> Vec<SortKey> {
    let Some(line) = source.line().or(source.json_line().filter(|_| copies_json)) else {
        return (0..source.width().unwrap_or(0))
            .map(|place| source.key(place, Field::TEXT, false))
            .collect();
    };
    // Whole rows are sorted as the output spells them, and selected ones as the input does.
    let data_type = if is_written_whole { DataType::Cell } else { DataType::Text };
    vec![SortKey::new(Attribute { data_type, ..line }, false)]
}

//! `bykey sort`.

use std::path::PathBuf;

use super::keys::{note_numbers_as_text, sort_keys};
use super::selection::Selection;
use super::{Files, Partitioning, Scheme};
use crate::expr::{Attribute, DataType};
use crate::key::KeySpec;
use crate::plan::{Plan, Scan, Sort, SortKey};
use crate::{Error, Job, Query, Result};

/// Sort rows by key; rows with equal keys stay in input order
#[derive(Clone, Default, clap::Args)]
#[command(before_help = "Examples:
  bykey sort words.txt                             # as LC_ALL=C sort
  bykey sort sales.csv -k region,amount:num:desc -o sorted.csv
  bykey sort 'logs/*.gz' -k 2:time --parts 8 -o by-time
  bykey sort scores.tsv -k 3:num:desc --limit 10")]
pub struct SortCommand {
    /// Files, directories, quoted globs or pipes [default: standard input]
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,

    /// COLUMN[:text|nocase|natural|num|time][:desc]; repeat or use commas for more [default: the whole line]
    #[arg(short, long = "key", value_name = "KEY", value_delimiter = ',')]
    pub keys: Vec<KeySpec>,

    /// Keep only the first row of each key
    #[arg(short, long)]
    pub unique: bool,

    /// Keep only the first N rows
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,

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
        let Self { inputs, keys, unique, limit, mut files, partitioning } = self;
        let partition = partitioning.resolve(Scheme::Range, &mut files.write)?;
        if limit.is_some() && files.write.parts.is_some_and(|parts| parts > 1) {
            return Err(Error::Usage(
                "--limit writes one file; leave out --parts and --cuts".into(),
            ));
        }
        KeySpec::check_list(&keys).map_err(Error::Usage)?;
        let mut needs = files.needs(&keys);
        needs.blank_lines = keys.is_empty();
        let input = job.input(&inputs, &files.read, &needs)?;
        let scan = Scan::new(&input);
        let (mut by, selection) =
            (sort_keys(&keys, &scan)?, Selection::new(&files.select, &input)?);
        let output = files.output(job, &selection.shape(&input).with_comments_of(&input))?;
        note_numbers_as_text(job, &input, &keys)?;
        if by.is_empty() {
            // Whole rows are sorted as the output spells them, and selected ones as the input does.
            let data_type = if files.select.is_empty() { DataType::Cell } else { DataType::Text };
            by.push(SortKey::new(Attribute { data_type, ..scan.line() }, false));
        }
        let columns = selection.exprs(&scan);
        let sort = Sort { first: unique.then_some(1), limit, ..Sort::new(Plan::Scan(scan), by) };
        Query { plan: Plan::Sort(sort.into()), columns, partition }.run(job, &output)
    }
}

//! `bykey sort`.

use std::path::PathBuf;

use super::columns::Selection;
use super::common::{KeyColumns, fields, note_numbers_as_text};
use super::group::first_rows;
use super::{Files, Partitioning, Scheme};
use crate::dataflow::write_values;
use crate::key::{Field, KeySpec};
use crate::{Error, Job, KeyLayout, Result};

/// Sort rows by key; rows with equal keys stay in input order
#[derive(Clone, Default, clap::Args)]
#[command(before_help = "Examples:
  bykey sort words.txt                             # as LC_ALL=C sort
  bykey sort sales.csv -k region,amount:num:desc -o sorted.csv
  bykey sort 'logs/*.gz' -k 2:time --parts 8 -o by-time
  bykey sort scores.tsv -k 3:num:desc --limit 10")]
pub struct Sort {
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

impl Sort {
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
        let (columns, selection) =
            (KeyColumns::new(&keys, &input)?, Selection::new(&files.select, &input)?);
        let output = files.output(job, &selection.shape(&input).with_comments_of(&input))?;
        note_numbers_as_text(job, &input, &keys, &columns);
        let has_blank_lines = keys.is_empty() && files.select.is_empty();
        let layout = if keys.is_empty() {
            KeyLayout::group_by([Field::TEXT])
        } else {
            KeyLayout::group_by(fields(&keys))
        };
        let layout = layout.notation(input.notation());

        job.dataflow(move |graph| {
            let dialect = output.dialect();
            let keyed = selection.keyed(graph.source(&input), &columns, dialect);
            let keyed = match limit {
                Some(limit) => keyed.top(limit, unique),
                None if unique => keyed.first(1),
                None => keyed,
            };
            let sorted = graph
                .exchange([keyed], layout.clone())
                .partition(partition.clone(), &output)
                .arrange();
            let per_key = if unique { 1 } else { usize::MAX };
            let mut left = limit.unwrap_or(usize::MAX);
            let name = if unique || limit.is_some() { "Reduce" } else { "Values in key order" };
            let rows = sorted.walk(name, dialect, move |cursor, out| {
                if has_blank_lines {
                    out.keep_blank_lines();
                }
                if !unique && limit.is_none() {
                    return write_values(cursor, out);
                }
                cursor.for_each_group(|group| {
                    first_rows(group, per_key.min(left), out).map(|written| left -= written)
                })
            });
            rows.sink(&output);
            Ok(())
        })?;
        Ok(())
    }
}

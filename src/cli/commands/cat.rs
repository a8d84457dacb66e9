//! `bykey cat`.

use std::path::PathBuf;

use super::selection::Selection;
use super::source::NamedRows;
use super::{Expressions, Files};
use crate::plan::TableScan;
use crate::{Job, Partition, Query, Result};

/// Print, filter or convert files, keeping the rows in input order
#[derive(Clone, Default, clap::Args)]
#[command(after_help = r#"Examples:
  bykey cat table/ --limit 10                      # Parquet, ORC or RCFiles, as text
  bykey cat day.csv.gz --header -o day.parquet
  bykey cat users.jsonl --select email,id -o users.csv
  bykey cat hdfs:///warehouse/sales --where "dt = '2016-11-26'" -o day.tsv.zst
  bykey cat sales.csv --set 'total=price * quantity' --where 'total > 100' --output-format table"#)]
pub struct CatCommand {
    /// Read these files, directories or quoted globs, or else standard input.
    ///
    /// A path can be local, or an hdfs:// or s3:// URL. A directory stands for all files below it,
    /// except those whose names start with _ or a dot. A partition directory, such as
    /// dt=2016-11-26, adds a column. Compressed files and zip archives are unpacked as they are
    /// read. A pipe can be an input too, and - is standard input.
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,

    /// Filters, computed columns and a limit.
    #[command(flatten)]
    pub expressions: Expressions,

    /// Formats and the output.
    #[command(flatten)]
    pub files: Files,
}

impl CatCommand {
    /// Runs it in `job`.
    pub fn run(self, job: &Job) -> Result<()> {
        let Self { inputs, expressions, files } = &self;
        expressions.check_limit(&files.write)?;
        let mut needs = files.needs([]);
        needs.nothing_else = !files.select.is_empty();
        needs.copies_text = files.write.is_one_text(files.output.as_deref());
        // A first look at a file should need no flag.
        needs.writes_names |= expressions.limit.is_some() && files.read.hive.schema.is_none();
        let needs = expressions.needs(needs)?;
        let input = job.input(inputs, &files.read, &needs)?;
        let source =
            NamedRows::new(TableScan::new(&input), expressions, &expressions.typing(job, None)?)?;
        let selection = Selection::new(&files.select, &source)?;
        let output =
            files.output(job, &selection.copied_shape(&source).with_comments_of(&input))?;
        let (columns, plan) = (selection.exprs(&source), expressions.limited(source.plan));
        Query { plan, columns, partition: Partition::Range }.run(job, &output)
    }
}

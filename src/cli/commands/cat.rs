//! `bykey cat`.

use std::path::PathBuf;

use super::Files;
use super::selection::Selection;
use crate::plan::{Plan, Scan};
use crate::{Job, Partition, Query, Result};

/// Read any format and write any format, in input order
#[derive(Clone, Default, clap::Args)]
#[command(before_help = "Examples:
  bykey cat table/                       # a directory of RCFiles, as text
  bykey cat day.csv.gz --header -o day.tsv.zst
  bykey cat users.csv --select email,id")]
pub struct CatCommand {
    /// Files, directories, quoted globs or pipes [default: standard input]
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,

    /// Formats and the output.
    #[command(flatten)]
    pub files: Files,
}

impl CatCommand {
    /// Runs it in `job`.
    pub fn run(self, job: &Job) -> Result<()> {
        let mut needs = self.files.needs([]);
        needs.nothing_else = !self.files.select.is_empty();
        needs.copies_text = self.files.write.is_one_text(self.files.output.as_deref());
        let input = job.input(&self.inputs, &self.files.read, &needs)?;
        let selection = Selection::new(&self.files.select, &input)?;
        let output = self.files.output(job, &selection.shape(&input).with_comments_of(&input))?;
        let scan = Scan::new(&input);
        Query {
            columns: selection.exprs(&scan),
            plan: Plan::Scan(scan),
            partition: Partition::Range,
        }
        .run(job, &output)
    }
}

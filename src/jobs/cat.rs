//! `bykey cat`.

use std::path::PathBuf;

use super::Files;
use super::columns::Selection;
use crate::{Job, Result};

/// Read any format and write any format, in input order
#[derive(Clone, Default, clap::Args)]
#[command(before_help = "Examples:
  bykey cat table/                       # a directory of RCFiles, as text
  bykey cat day.csv.gz --header -o day.tsv.zst
  bykey cat users.csv --select email,id")]
pub struct Cat {
    /// Files, directories, quoted globs or pipes [default: standard input]
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,

    /// Formats and the output.
    #[command(flatten)]
    pub files: Files,
}

impl Cat {
    /// Runs it in `job`.
    pub fn run(self, job: &Job) -> Result<()> {
        let mut needs = self.files.needs([]);
        needs.nothing_else = !self.files.select.is_empty();
        needs.copies_text = self.files.write.is_one_text(self.files.output.as_deref());
        let input = job.input(&self.inputs, &self.files.read, &needs)?;
        let selection = Selection::new(&self.files.select, &input)?;
        let output = self.files.output(job, &selection.shape(&input).with_comments_of(&input))?;
        job.dataflow(move |graph| {
            let speller = selection.speller(output.dialect());
            let rows = graph.source_for(&input, &output).map(
                output.dialect(),
                #[inline(always)]
                move |row, out| speller.write(row, out),
            );
            rows.sink(&output);
            Ok(())
        })?;
        Ok(())
    }
}

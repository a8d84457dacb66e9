//! `bykey diff`.

use std::path::PathBuf;

use super::keys::sort_keys;
use super::selection::Selection;
use super::{Files, Partitioning, Scheme};
use crate::expr::{DataType, Expr, RelationId};
use crate::key::{Column, KeySpec};
use crate::live::counted;
use crate::plan::{Difference, Plan, Scan};
use crate::{Error, Input, Job, Query, Result};

/// Write the rows that two inputs do not hold equally often, each behind a signed count
#[derive(Clone, Default, clap::Args)]
#[command(before_help = "Examples:
  bykey diff monday.tsv tuesday.tsv
  bykey diff old.csv new.csv -k id       # a changed row is -1 and then +1, side by side")]
pub struct DiffCommand {
    /// A file, directory, quoted glob or pipe, or - for standard input
    pub old: PathBuf,

    /// Likewise
    pub new: PathBuf,

    /// The order of the changes: COLUMN[:text|nocase|natural|num|time][:desc] [default: the whole line]
    #[arg(short, long = "key", value_name = "KEY", value_delimiter = ',')]
    pub keys: Vec<KeySpec>,

    /// Formats and the output.
    #[command(flatten)]
    pub files: Files,

    /// Parts.
    #[command(flatten)]
    pub partitioning: Partitioning,
}

impl DiffCommand {
    /// Runs it in `job`.
    pub fn run(self, job: &Job) -> Result<()> {
        let Self { old, new, keys, mut files, partitioning } = self;
        let partition = partitioning.resolve(Scheme::Range, &mut files.write)?;
        if old == new && old == std::path::Path::new("-") {
            return Err(Error::Usage("only one input can be standard input".into()));
        }
        let needs = files.needs(&keys);
        let [old, new] =
            job.inputs([(&[old], &files.read, &needs), (&[new], &files.read, &needs)])?;
        let selections =
            [Selection::new(&files.select, &old)?, aligned(&files.select, &old, &new)?];
        let side = |input: &Input, selection: &Selection| {
            let scan = Scan::new(input);
            let (keys, columns) = (sort_keys(&keys, &scan)?, selection.exprs(&scan));
            Ok::<_, Error>((Plan::Scan(scan), keys, columns))
        };
        let inputs = [side(&old, &selections[0])?, side(&new, &selections[1])?];
        let (like, selection) =
            if old.width().is_some() { (&old, &selections[0]) } else { (&new, &selections[1]) };
        let output = files.output(job, &counted(&selection.shape(like)))?;
        let width = like.header().and(like.width()).filter(|_| files.select.is_empty());
        let relation = RelationId::fresh();
        let attributes = [0, 1].map(|index| relation.attribute(index, DataType::Cell));
        let plan = Plan::Difference(Difference { attributes, inputs, width }.into());
        Query { plan, columns: attributes.map(Expr::from).into(), partition }.run(job, &output)
    }
}

/// The selection of `new` that has its columns in the order of `old`'s.
fn aligned(select: &[Column], old: &Input, new: &Input) -> Result<Selection> {
    let (Some(wanted), Some(found), true) = (old.names(), new.names(), select.is_empty()) else {
        return Selection::new(select, new);
    };
    let order = wanted
        .alignment(found)
        .map_err(|problem| Error::input(new.name(), format!("{problem} in {}", old.name())))?;
    Ok(Selection(order.unwrap_or_default()))
}

//! `bykey diff`.

use std::path::PathBuf;

use super::common::columns_through;
use super::common::names_among;
use super::diff_columns::ComparedColumns;
use super::selection::Selection;
use super::source::{NamedRows, Typing, of_one_type};
use super::{Expressions, Files, Partitioning, Scheme};
use crate::expr::{DataType, Expr, Function, RelationId, Value};
use crate::key::{Column, KeySpec};
use crate::live::counted;
use crate::plan::{Difference, Plan, SortKey, TableScan};
use crate::{Error, Input, Job, Partition, Query, Result, Shape};

/// Compare two inputs, and write the rows that were removed or added
#[derive(Clone, Default, clap::Args)]
#[command(after_help = "Examples:
  bykey diff monday.tsv tuesday.tsv
  bykey diff old.csv new.csv -k id               # a changed row is written as -1 and then +1
  bykey diff old.csv new.csv -k id --columns     # writes id, column, old, new")]
pub struct DiffCommand {
    /// The earlier rows: a file, a directory or a quoted glob.
    ///
    /// A path can be local, or an hdfs:// or s3:// URL. A directory stands for all files below it,
    /// except those whose names start with _ or a dot. A partition directory, such as
    /// dt=2016-11-26, adds a column. Compressed files and zip archives are unpacked as they are
    /// read. A pipe can be an input too, and - is standard input.
    pub old: PathBuf,

    /// The later rows, given in the same way
    pub new: PathBuf,

    /// Order the changes by this column, as in -k id or -k 1:num.
    ///
    /// A key is COLUMN[:TYPE][:desc]. COLUMN is a name from the header, or a number from 1. TYPE is
    /// text (the default), nocase (text in any case), natural (chr2 before chr10), num or time. For
    /// a key of several columns, separate them with commas or repeat the flag. Without -k, the
    /// changes are ordered by the whole line. Rows are compared whole in either case.
    #[arg(short, long = "key", value_name = "KEY", value_delimiter = ',')]
    pub keys: Vec<KeySpec>,

    /// Write a row for each cell that differs; this needs -k.
    ///
    /// The old and the new row of each key are compared. An output row has the key, the column's
    /// name, the old value and the new value.
    #[arg(long, requires = "keys")]
    pub columns: bool,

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

impl DiffCommand {
    /// Runs it in `job`.
    pub fn run(mut self, job: &Job) -> Result<()> {
        let partition = self.partitioning.resolve(Scheme::Range, &mut self.files.write)?;
        self.expressions.check_limit(&self.files.write)?;
        if self.old == self.new && self.old == std::path::Path::new("-") {
            return Err(Error::Usage("only one input can be standard input".into()));
        }
        let mut needs = self.files.needs(&self.keys);
        if self.columns {
            // A selected column need be in only one of the inputs.
            needs.other_names.extend(names_among(&self.files.select));
            needs.header = self.files.read.hive.schema.is_some();
            needs.columns.truncate(self.keys.len());
            (needs.nothing_else, needs.matches_keys) = (false, true);
        }
        let needs = self.expressions.needs(needs)?;
        let request = |path| (std::slice::from_ref(path), &self.files.read, &needs);
        let [old, new] = job.inputs([request(&self.old), request(&self.new)])?;
        let (query, shape) =
            self.query([&old, &new], &self.expressions.typing(job, None)?, partition)?;
        query.run(job, &self.files.output(job, &shape)?)
    }

    /// The difference between the old and the new of `inputs`, and the shape of its output.
    fn query(
        &self,
        inputs: [&Input; 2],
        typing: &Typing<'_>,
        partition: Partition,
    ) -> Result<(Query, Shape)> {
        let source = |input| {
            let scan = TableScan {
                pads: self.columns,
                required_columns: columns_through(input, &self.keys),
                refuses_wider_rows: self.columns,
                ..TableScan::new(input)
            };
            NamedRows::new(scan, &self.expressions, typing)
        };
        let (sources, select) = ([&source(inputs[0])?, &source(inputs[1])?], &self.files.select);
        // The output follows the first input that has shown columns.
        let lead = usize::from(sources[0].width().is_none());
        let (columns, shape, cells, first_type) = if self.columns {
            let compared = ComparedColumns::new(sources, &self.keys, select)?;
            let columns = [0, 1].map(|side| compared.exprs(side));
            (columns, compared.shape(lead), Some(compared.comparison()), DataType::Cell)
        } else {
            let selections = [Selection::new(select, sources[0])?, aligned(select, sources)?];
            let columns = [0, 1].map(|side| selections[side].exprs(sources[side]));
            (columns, counted(&selections[lead].shape(sources[lead])), None, DataType::Text)
        };
        let [old_keys, new_keys] = comparable_keys(&self.keys, sources)?;
        let ([old, new], [old_columns, new_columns]) =
            (sources.map(|own| own.plan.clone()), columns);
        let relation = RelationId::fresh();
        let attributes = [relation.attribute(0, first_type), relation.attribute(1, DataType::Cell)];
        let difference = Difference {
            attributes,
            inputs: [(old, old_keys, old_columns), (new, new_keys, new_columns)],
            width: named_width(sources[lead]).filter(|_| select.is_empty()),
            cells,
        };
        let plan = self.expressions.limited(Plan::Difference(difference.into()));
        Ok((Query { plan, columns: attributes.map(Expr::from).into(), partition }, shape))
    }
}

/// How many columns a header names, or the `--schema` of a text.
fn named_width(source: &NamedRows) -> Option<usize> {
    let input = source.input();
    let schema = input.options().hive.schema.as_ref().filter(|_| input.format().is_text());
    match (source.header(), source.line()) {
        (None, Some(_)) => schema.map(|schema| schema.names().len()),
        _ => source.width(),
    }
}

/// The keys of both `sources`, which are compared alike even where `--set` gives them different types.
fn comparable_keys(keys: &[KeySpec], [old, new]: [&NamedRows; 2]) -> Result<[Vec<SortKey>; 2]> {
    let pairs = old.sort_keys(keys)?.into_iter().zip(new.sort_keys(keys)?);
    let is_typed = |source: &&NamedRows| source.input().stored_types().is_some();
    let empty_is_null = [old, new].iter().any(is_typed)
        && [old, new].iter().any(|source| source.input().takes_empty_for_null());
    // Rows that are equal must have equal keys.
    let key = |mut key: SortKey| {
        for null in ["", "\\N"].into_iter().filter(|_| empty_is_null) {
            if key.expr.data_type == DataType::Text {
                let arguments = vec![key.expr, Value::from(null).into()];
                key.expr = Expr::call(Function::Named("nullif"), arguments).expect("both are text");
            }
        }
        key
    };
    let (old, new) = pairs.map(|(old, new)| of_one_type([old, new]).map(key).into()).unzip();
    Ok([old, new])
}

/// The selection of the new input that has its columns in the order of the old one's.
fn aligned(select: &[Column], [old, new]: [&NamedRows; 2]) -> Result<Selection> {
    let (Some(wanted), Some(found), true) = (old.names(), new.names(), select.is_empty()) else {
        return Selection::new(select, new);
    };
    let order = wanted.alignment(found).map_err(|problem| {
        let advice = "to compare inputs that have different columns, give -k and --columns";
        Error::input(new.input().name(), format!("{problem} in {}; {advice}", old.input().name()))
    })?;
    Ok(Selection(order.unwrap_or_default()))
}

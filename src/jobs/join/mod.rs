//! `bykey join`: the reduce-side join. Both inputs go into one arrangement, where a key's right rows
//! come before its left rows.

mod keep_order;
mod live;
mod lookup;
mod mapper;
mod reducer;
mod template;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::common::{KeyColumns, has_name};
use super::{Files, Partitioning, Scheme};
use crate::key::{Field, KeySpec};
use crate::live::Follow;
use crate::{
    Dialect, Error, Graph, Input, Job, KeyLayout, Keyed, Needs, Output, Partition, Result,
};
use mapper::SideMapper;
use reducer::Joiner;
use template::Template;

/// Join two inputs by key
#[derive(Clone, Default, clap::Args)]
#[command(before_help = "Examples:
  bykey join orders.csv customers.csv -k customer_id --right-key id
  bykey join all/20161126 active/20161126 -k 1 --how semi --parts 3 -o both
  bykey join clicks.tsv users.tsv -k 2:num --right-key 1 --how left --keep-order
  bykey join all active -k 1 --how semi --follow --window all,7 -o changes")]
pub struct Join {
    /// A file, directory, quoted glob or pipe, or - for standard input
    pub left: PathBuf,

    /// Likewise
    pub right: PathBuf,

    /// COLUMN[:text|nocase|natural|num|time][:desc]; repeat or use commas for more
    #[arg(short, long = "key", value_name = "KEY", value_delimiter = ',', required = true)]
    pub keys: Vec<KeySpec>,

    /// The right input's key columns [default: those of --key]
    #[arg(long = "right-key", value_name = "KEY", value_delimiter = ',')]
    pub right_keys: Vec<KeySpec>,

    /// Which rows are written
    #[arg(long, value_enum, default_value = "inner")]
    pub how: How,

    /// Let null keys match one another
    #[arg(long)]
    pub match_nulls: bool,

    /// Write rows in the left input's order, not in key order
    #[arg(long)]
    pub keep_order: bool,

    /// Formats and the output.
    #[command(flatten)]
    pub files: Files,

    /// The right input as a Hive table.
    #[command(flatten)]
    pub right_table: crate::RightTable,

    /// Parts.
    #[command(flatten)]
    pub partitioning: Partitioning,

    /// Epochs.
    #[command(flatten)]
    pub follow: Follow,
}

/// Which rows a join writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum How {
    /// Each pair of rows with equal keys
    #[default]
    Inner,
    /// Pairs, and left rows with no match
    Left,
    /// Pairs, and right rows with no match
    Right,
    /// Pairs, and all rows with no match
    Full,
    /// Left rows with a match
    Semi,
    /// Left rows with no match
    Anti,
}

/// An input of a join. Its number is its place in the exchange.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Right,
    Left,
}

impl How {
    /// Whether rows of `side` that match nothing are written.
    fn keeps_unmatched(self, side: Side) -> bool {
        match side {
            Side::Left => matches!(self, Self::Left | Self::Full | Self::Anti),
            Side::Right => matches!(self, Self::Right | Self::Full),
        }
    }

    fn writes_right_cells(self) -> bool {
        !matches!(self, Self::Semi | Self::Anti)
    }
}

/// A join whose columns have been found in its inputs.
#[derive(Clone)]
struct Plan {
    how: How,
    match_nulls: bool,
    /// Whether joined rows carry their left rows' positions, to be sorted by.
    keep_order: bool,
    layout: KeyLayout,
    /// By [`Side`].
    keys: [KeyColumns; 2],
    template: Template,
    /// Whether this process has met a key on both sides.
    has_matched: Arc<AtomicBool>,
}

/// A batch join's plan and inputs.
#[derive(Clone)]
struct Sides {
    plan: Plan,
    /// By [`Side`].
    inputs: [Input; 2],
    /// The output's.
    dialect: Dialect,
}

impl Join {
    /// Runs it in `job`.
    pub fn run(mut self, job: &Job) -> Result<()> {
        let partition = self.partitioning.resolve(Scheme::Hash, &mut self.files.write)?;
        let fields = self.check()?;
        if self.follow.follow {
            return self.run_live(job, &fields, &partition);
        }
        let right_options = self.right_table.options(&self.files.read);
        let [left, right] = job.inputs([
            (std::slice::from_ref(&self.left), &self.files.read, &self.needs(Side::Left)),
            (std::slice::from_ref(&self.right), &right_options, &self.needs(Side::Right)),
        ])?;
        let plan = self.plan(fields, &left, &right)?;
        let output = self.files.output(job, &plan.template.shape(&left))?;

        let sides = Sides { plan, inputs: [right, left], dialect: output.dialect() };
        self.run_batch(job, sides.clone(), partition, output)?;
        if !job.process.cluster.all_gather(&sides.plan.has_matched.load(Relaxed))?.contains(&true) {
            let side =
                |side: Side| (&sides.inputs[side as usize], &sides.plan.keys[side as usize].0[..]);
            job.note_no_match([Side::Left, Side::Right].map(side));
        }
        Ok(())
    }

    fn run_batch(
        &self,
        job: &Job,
        sides: Sides,
        partition: Partition,
        output: Output,
    ) -> Result<()> {
        if self.keep_order
            && output.parts() == 1
            && let Some(rights) = lookup::hold_right(job, &sides)?
        {
            return lookup::join(job, sides, rights, output);
        }
        job.dataflow(move |graph| {
            let Sides { plan, dialect, .. } = &sides;
            let keyed =
                [(Side::Right, Side::Left), (Side::Left, Side::Right)].map(|(side, other)| {
                    let keyed = sides.keyed(graph, side);
                    if plan.how.keeps_unmatched(side) {
                        keyed
                    } else {
                        keyed.within(other as usize)
                    }
                });
            let groups = graph
                .exchange(keyed, plan.layout.clone())
                .partition(partition.clone(), &output)
                .arrange();
            let mut joiner = Joiner::new(plan, graph, *dialect);
            let rows =
                groups.reduce_streaming(*dialect, move |group, out| joiner.reduce(group, out));
            if plan.keep_order { keep_order::restore(graph, rows, &output) } else { rows }
                .sink(&output);
            Ok(())
        })?;
        Ok(())
    }

    fn keys_of(&self, side: Side) -> &[KeySpec] {
        if side == Side::Right && !self.right_keys.is_empty() {
            &self.right_keys
        } else {
            &self.keys
        }
    }

    /// Refuses flags that cannot work, and returns the key's fields. A type given on one side is both's.
    fn check(&self) -> Result<Vec<Field>> {
        let refuse = |why: &str| Err(Error::Usage(why.into()));
        let (left, right) = (self.keys_of(Side::Left), self.keys_of(Side::Right));
        KeySpec::check_list(left)
            .and_then(|()| KeySpec::check_list(right))
            .map_err(Error::Usage)?;
        if left.len() != right.len() {
            return refuse("--right-key needs as many columns as --key has");
        }
        if self.keep_order && self.how.keeps_unmatched(Side::Right) {
            return refuse(
                "--keep-order has no place for right rows with no match; use --how left with the inputs swapped",
            );
        }
        if self.left == self.right && self.left == std::path::Path::new("-") {
            return refuse("only one input can be standard input");
        }
        let field = |(left, right): (&KeySpec, &KeySpec)| {
            let (left, right) = (left.field, right.field);
            let kind = if left.kind == Field::TEXT.kind { right.kind } else { left.kind };
            let agree = right.kind == kind || right.kind == Field::TEXT.kind;
            agree.then_some(Field { kind, descending: left.descending || right.descending })
        };
        match left.iter().zip(right).map(field).collect() {
            Some(fields) => Ok(fields),
            None => Err(Error::Usage("--key and --right-key give a column different types".into())),
        }
    }

    fn needs(&self, side: Side) -> Needs {
        let all_keys = self.keys.iter().chain(&self.right_keys).map(|key| &key.column);
        Needs {
            columns: self.keys_of(side).iter().map(|key| key.column.clone()).collect(),
            header: has_name(all_keys.chain(&self.files.select)),
            nothing_else: side == Side::Right && !self.how.writes_right_cells(),
            matches_keys: true,
            copies: super::common::most_repeats(&self.files.select),
            ..Needs::default()
        }
    }

    fn plan(&self, fields: Vec<Field>, left: &Input, right: &Input) -> Result<Plan> {
        let mut keys = [
            KeyColumns::new(self.keys_of(Side::Right), right).map_err(|error| match error {
                Error::Usage(problem)
                    if self.right_keys.is_empty()
                        && self.keys.iter().all(|key| left.column(&key.column).is_ok()) =>
                {
                    Error::Usage(format!("{problem}; name the right input's key with --right-key"))
                }
                other => other,
            })?,
            KeyColumns::new(self.keys_of(Side::Left), left)?,
        ];
        // Named keys have no places in an input without columns, and each needs one of its own.
        if left.width().is_none() && has_name(self.keys.iter().map(|key| &key.column)) {
            keys[Side::Left as usize] = KeyColumns((0..self.keys.len()).collect());
        }
        Ok(Plan {
            how: self.how,
            match_nulls: self.match_nulls,
            keep_order: self.keep_order,
            layout: KeyLayout::group_by(fields).notation(left.notation()),
            template: Template::new(
                self.how,
                [right, left],
                &keys,
                &self.keys,
                &self.files.select,
            )?,
            keys,
            has_matched: Arc::default(),
        })
    }
}

impl Sides {
    fn keyed<'scope>(&self, graph: &Graph<'scope>, side: Side) -> Keyed<'scope> {
        let input = &self.inputs[side as usize];
        let mapper = SideMapper::new(&self.plan, side, input, self.dialect);
        graph.source(input).key(
            #[inline(always)]
            move |row, out| mapper.map(row, out),
        )
    }
}

//! `bykey join`.

use std::path::PathBuf;

use super::common::{has_name, list, live_settings, most_repeats};
use super::join_columns::JoinColumns;
use super::keys::key_columns;
use super::{Files, Partitioning, Scheme};
use crate::expr::Attribute;
use crate::key::{Field, KeySpec};
use crate::live::{Follow, LiveJob};
use crate::plan::{How, Join, JoinKey, JoinOrder, Plan, Scan, Side};
use crate::{Error, Input, Job, Needs, Partition, Query, Result, Shape};

/// Join two inputs by key
#[derive(Clone, Default, clap::Args)]
#[command(before_help = "Examples:
  bykey join orders.csv customers.csv -k customer_id --right-key id
  bykey join all/20161126 active/20161126 -k 1 --how semi --parts 3 -o both
  bykey join clicks.tsv users.tsv -k 2:num --right-key 1 --how left --keep-order
  bykey join all active -k 1 --how semi --follow --window all,7 -o changes")]
pub struct JoinCommand {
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

impl JoinCommand {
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
        let (query, shape) = self.query(&fields, [&right, &left], partition)?;
        query.run(job, &self.files.output(job, &shape)?)
    }

    fn run_live(&self, job: &Job, fields: &[Field], partition: &Partition) -> Result<()> {
        if self.keep_order {
            return Err(Error::Usage(
                "--follow writes changes by key; leave out --keep-order".into(),
            ));
        }
        let (table, right_read) = (&self.right_table, self.right_table.options(&self.files.read));
        let own = [
            ("command", "join".into()),
            ("--key", list(&self.keys)),
            ("--right-key", list(self.keys_of(Side::Right))),
            ("--how", format!("{:?}", self.how).to_lowercase()),
            ("--match-nulls", list(self.match_nulls.then_some(true))),
            ("--right-schema", list(table.right_schema.iter().map(|schema| format!("{schema:?}")))),
            ("--right-serde", list(table.right_serde.map(|serde| format!("{serde:?}")))),
        ];
        let live = LiveJob {
            inputs: vec![
                (self.left.clone(), &self.files.read, self.needs(Side::Left)),
                (self.right.clone(), &right_read, self.needs(Side::Right)),
            ],
            output: self.files.output.as_deref(),
            write: &self.files.write,
            settings: live_settings(own, &self.files, &self.partitioning, partition),
        };
        self.follow.run(job, &live, |step| {
            let (query, shape) =
                self.query(fields, [&step.inputs[1], &step.inputs[0]], partition.clone())?;
            query.run_step(job, step, &step.output(&shape)?)
        })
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
            nothing_else: side == Side::Right && !self.how.has_pairs(),
            matches_keys: true,
            copies: most_repeats(&self.files.select),
            ..Needs::default()
        }
    }

    /// The join of `inputs`, which are by [`Side`], and the shape of its output.
    fn query(
        &self,
        fields: &[Field],
        inputs: [&Input; 2],
        partition: Partition,
    ) -> Result<(Query, Shape)> {
        let [right, left] = inputs;
        let mut keys = [
            key_columns(self.keys_of(Side::Right), right).map_err(|error| match error {
                Error::Usage(problem)
                    if self.right_keys.is_empty()
                        && self.keys.iter().all(|key| left.column(&key.column).is_ok()) =>
                {
                    Error::Usage(format!("{problem}; name the right input's key with --right-key"))
                }
                other => other,
            })?,
            key_columns(self.keys_of(Side::Left), left)?,
        ];
        // Named keys have no places in an input without columns, and each needs one of its own.
        if left.width().is_none() && has_name(self.keys.iter().map(|key| &key.column)) {
            keys[Side::Left as usize] = (0..self.keys.len()).collect();
        }
        let output = JoinColumns::new(self.how, inputs, &keys, &self.keys, &self.files.select)?;
        let is_written = |side| side == Side::Left || self.how.has_pairs();
        let [rights, lefts] = [Side::Right, Side::Left].map(|side| Scan {
            pads: true,
            refuses_wider_rows: is_written(side),
            ..Scan::new(inputs[side as usize])
        });
        let cell = |&(side, column): &(Side, usize)| {
            if side == Side::Left { &lefts } else { &rights }.cell(column).into()
        };
        let columns = output.columns.iter().map(cell).collect();
        let pairs = keys[Side::Left as usize].iter().zip(&keys[Side::Right as usize]);
        let stand_ins: Vec<_> =
            pairs.map(|(&left, &right)| (lefts.cell(left), rights.cell(right))).collect();
        let key = |(&(left, right), &field): (&(Attribute, Attribute), &Field)| JoinKey {
            left: left.into(),
            right: right.into(),
            field,
            matches_nulls: self.match_nulls,
        };
        let keys = stand_ins.iter().zip(fields).map(key).collect();
        let join = Join {
            stand_ins,
            order: if self.keep_order { JoinOrder::Left } else { JoinOrder::Key },
            notes_no_match: true,
            ..Join::new(Plan::Scan(lefts), Plan::Scan(rights), self.how, keys)
        };
        Ok((Query { plan: Plan::Join(join.into()), columns, partition }, output.shape(left)))
    }
}

//! `bykey join`.

use std::path::PathBuf;

use super::common::{columns_through, has_name, list, live_settings, most_repeats, names_among};
use super::join_columns::JoinColumns;
use super::keys::note_numbers_as_text;
use super::source::{NamedRows, Typing, of_one_type};
use super::{Expressions, Files, Partitioning, Scheme};
use crate::expr::{Attribute, Comparison, DataType};
use crate::key::{Column, Field, KeySpec, KeyType};
use crate::live::{Follow, LiveJob, StepTables};
use crate::plan::{AsOf, How, Join, JoinKey, JoinOrder, Plan, Side, TableScan};
use crate::{Error, Input, Job, Line, Needs, Partition, Query, Result, Shape};

/// Join two inputs by key
#[derive(Clone, Default, clap::Args)]
#[command(after_help = "Examples:
  bykey join orders.csv customers.parquet -k customer_id --right-key id
  bykey join all/20161126 active/20161126 -k 1 --how semi --parts 3 -o both
  bykey join clicks.tsv users.tsv -k 2:num --right-key 1 --how left --keep-order
  bykey join trades.csv quotes.csv -k symbol --asof time:time --how left
  bykey join all active -k 1 --how semi --follow --window all,7 -o changes")]
pub struct JoinCommand {
    /// The left input: a file, a directory or a quoted glob.
    ///
    /// A path can be local, or an hdfs:// or s3:// URL. A directory stands for all files below it,
    /// except those whose names start with _ or a dot. A partition directory, such as
    /// dt=2016-11-26, adds a column. Compressed files and zip archives are unpacked as they are
    /// read. A pipe can be an input too, and - is standard input.
    pub left: PathBuf,

    /// The right input, given in the same way
    pub right: PathBuf,

    /// Join on this column, as in -k id or -k 2:num.
    ///
    /// A key is COLUMN[:TYPE][:desc]. COLUMN is a name from the header, or a number from 1. TYPE is
    /// text (the default), nocase (text in any case), natural (chr2 before chr10), num or time. For
    /// a key of several columns, separate them with commas or repeat the flag.
    #[arg(
        short,
        long = "key",
        value_name = "KEY",
        value_delimiter = ',',
        required_unless_present = "asof"
    )]
    pub keys: Vec<KeySpec>,

    /// Name the right input's key, if it differs from --key
    #[arg(long = "right-key", value_name = "KEY", value_delimiter = ',')]
    pub right_keys: Vec<KeySpec>,

    /// Match only the latest right row at or before the left row's time.
    ///
    /// KEY names the time column, as in --asof day:time. Each left row is matched with at most one
    /// right row of its key.
    #[arg(long, value_name = "KEY")]
    pub asof: Option<KeySpec>,

    /// Name the right input's time column, if it differs from --asof
    #[arg(long, value_name = "KEY", requires = "asof", hide_short_help = true)]
    pub right_asof: Option<KeySpec>,

    /// Choose inner, left, right, full, semi or anti
    #[arg(long, value_enum, default_value = "inner")]
    pub how: How,

    /// Let null keys match one another. By default a null key matches nothing, as in SQL
    #[arg(long, hide_short_help = true)]
    pub match_nulls: bool,

    /// Write the rows in the left input's order. By default they are in key order
    #[arg(long, hide_short_help = true)]
    pub keep_order: bool,

    /// Filters, computed columns and a limit.
    #[command(flatten)]
    pub expressions: Expressions,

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
        let needs = [self.needs(Side::Left)?, self.needs(Side::Right)?];
        let [left, right] = job.inputs([
            (std::slice::from_ref(&self.left), &self.files.read, &needs[0]),
            (std::slice::from_ref(&self.right), &right_options, &needs[1]),
        ])?;
        let sources = self.sources([&right, &left], &self.expressions.typing(job, None)?)?;
        if fields.last().is_some_and(|field| field.kind == KeyType::Text) {
            note_numbers_as_text(job, &sources[Side::Left as usize], self.asof.as_slice())?;
        }
        let (query, shape) = self.query(&fields, sources, partition)?;
        query.run(job, &self.files.output(job, &shape)?)
    }

    fn run_live(&self, job: &Job, fields: &[Field], partition: &Partition) -> Result<()> {
        if self.keep_order && !self.follow.snapshot && self.expressions.limit.is_none() {
            return Err(Error::Usage(
                "--follow writes its changes in key order, so it cannot keep the left input's \
                 order; leave out --keep-order, or give --snapshot"
                    .into(),
            ));
        }
        let (table, right_read) = (&self.right_table, self.right_table.options(&self.files.read));
        let own = [
            ("command", "join".into()),
            ("--key", list(&self.keys)),
            ("--right-key", list(self.keys_of(Side::Right))),
            ("--how", format!("{:?}", self.how).to_lowercase()),
            ("--match-nulls", list(self.match_nulls.then_some(true))),
            ("--asof", list(&self.asof)),
            ("--right-asof", list(self.asof_of(Side::Right))),
            ("--keep-order", list(self.keep_order.then_some(true))),
            ("--right-schema", list(table.right_schema.iter().map(|schema| format!("{schema:?}")))),
            ("--right-serde", list(table.right_serde.map(|serde| format!("{serde:?}")))),
        ];
        let live = LiveJob {
            inputs: vec![
                (self.left.clone(), &self.files.read, self.needs(Side::Left)?),
                (self.right.clone(), &right_read, self.needs(Side::Right)?),
            ],
            output: self.files.output.as_deref(),
            write: &self.files.write,
            settings: live_settings(
                own,
                &self.expressions,
                &self.files,
                &self.partitioning,
                partition,
            ),
        };
        let plan = |tables: &StepTables<'_>| {
            let typing = self.expressions.typing(job, Some(tables))?;
            let sources = self.sources([&tables.inputs[1], &tables.inputs[0]], &typing)?;
            self.query(fields, sources, partition.clone())
        };
        self.follow.run_planned(job, &live.spec()?, false, plan, |(query, shape), step| {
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

    fn asof_of(&self, side: Side) -> Option<&KeySpec> {
        self.right_asof.as_ref().filter(|_| side == Side::Right).or(self.asof.as_ref())
    }

    /// The keys of `side`, and then any column of `--asof`.
    fn matched_by(&self, side: Side) -> impl Iterator<Item = &KeySpec> {
        self.keys_of(side).iter().chain(self.asof_of(side))
    }

    /// The `--set` flags that are evaluated on the rows of `side`, because it is matched by their columns.
    fn expressions_of(&self, side: Side) -> Result<(Expressions, Vec<bool>)> {
        self.expressions.making(self.matched_by(side).map(|key| key.column.clone()).collect())
    }

    /// The expressions that are evaluated on the joined rows.
    fn joined_expressions(&self) -> Result<Expressions> {
        let (left, right) =
            (self.expressions_of(Side::Left)?.1, self.expressions_of(Side::Right)?.1);
        let (mut joined, mut is_early) = (self.expressions.clone(), left.into_iter().zip(right));
        joined.assignments.retain(|_| is_early.next() == Some((false, false)));
        Ok(joined)
    }

    /// Refuses flags that cannot work, and returns the fields that rows are [matched by](Self::matched_by).
    /// A type given on one side is both's.
    fn check(&self) -> Result<Vec<Field>> {
        let refuse = |why: &str| Err(Error::Usage(why.into()));
        let (left, right) = (self.keys_of(Side::Left), self.keys_of(Side::Right));
        KeySpec::check_list(left)
            .and_then(|()| KeySpec::check_list(right))
            .map_err(Error::Usage)?;
        if left.len() != right.len() {
            return refuse("--right-key needs as many columns as --key has");
        }
        self.expressions.check_limit(&self.files.write)?;
        if self.asof.is_some() && !matches!(self.how, How::Inner | How::Left) {
            return refuse("--asof can be used only with --how inner or --how left");
        }
        if self.keep_order && self.how.keeps_unmatched(Side::Right) {
            return refuse(
                "--keep-order cannot be used with a right or full join, since unmatched right \
                 rows have no position in the left input; leave it out, or use --how left with \
                 the inputs swapped",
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
        let pairs = self.matched_by(Side::Left).zip(self.matched_by(Side::Right));
        let fields = pairs.map(field).enumerate().map(|(nth, field)| {
            let flags =
                if nth < left.len() { "--key and --right-key" } else { "--asof and --right-asof" };
            field.ok_or_else(|| Error::Usage(format!("{flags} give a column different types; write the same type in both, or in only \
                 one of them")))
        });
        fields.collect()
    }

    fn needs(&self, side: Side) -> Result<Needs> {
        let keys = self.matched_by(Side::Left).chain(self.matched_by(Side::Right));
        let named = keys.map(|key| &key.column).chain(&self.files.select);
        let named = named.chain(&self.files.write.partition_by);
        let named = named.filter(|column| !self.expressions.sets(column));
        let read = self.expressions.input_columns()?;
        self.expressions_of(side)?.0.needs(Needs {
            columns: self.matched_by(side).map(|key| key.column.clone()).collect(),
            other_names: names_among(named.chain(&read)),
            nothing_else: side == Side::Right
                && !self.how.has_pairs()
                && self.expressions.is_empty(),
            names_all: !self.files.select.is_empty()
                || (side == Side::Right && !self.how.has_pairs()),
            matches_keys: true,
            copies: most_repeats(&self.files.select),
            writes_names: self.files.writes_names(),
            ..Needs::default()
        })
    }

    /// The rows that are joined. They and the `inputs` are by [`Side`].
    fn sources(&self, inputs: [&Input; 2], typing: &Typing<'_>) -> Result<[NamedRows; 2]> {
        let source = |side: Side| {
            let is_written = side == Side::Left || self.how.has_pairs();
            let scan = TableScan::new(inputs[side as usize]);
            let mut typing = typing.clone();
            if !typing.used.is_empty() {
                typing.used.extend(self.renamed_columns(side, &scan.input, &typing.used));
            }
            let required_columns = columns_through(&scan.input, self.matched_by(side));
            let scan =
                TableScan { pads: true, required_columns, refuses_wider_rows: is_written, ..scan };
            NamedRows::new(scan, &self.expressions_of(side)?.0, &typing)
        };
        Ok([source(Side::Right)?, source(Side::Left)?])
    }

    /// The names in `input` of columns of `side` that expressions may read under other, `used` names.
    fn renamed_columns(&self, side: Side, input: &Input, used: &[String]) -> Vec<String> {
        if side == Side::Left {
            return Vec::new();
        }
        let Some(names) = input.names().map(Line::names) else {
            return (1..=input.width().unwrap_or(0)).map(|number| format!("c{number}")).collect();
        };
        let keys =
            self.keys_of(side).iter().filter_map(|key| names.get(input.column(&key.column).ok()?));
        let suffixed =
            used.iter().map(|name| name.to_lowercase().trim_end_matches("_right").into());
        keys.map(|name| String::from_utf8_lossy(name).into()).chain(suffixed).collect()
    }

    /// The places of the columns that each of `sources` is [matched by](Self::matched_by).
    fn places(&self, [right, left]: &[NamedRows; 2]) -> Result<[Vec<usize>; 2]> {
        let mut rights = Vec::new();
        for (nth, key) in self.matched_by(Side::Right).enumerate() {
            let (is_told, flag) = match nth < self.keys.len() {
                true => (!self.right_keys.is_empty(), "key with --right-key"),
                false => (self.right_asof.is_some(), "column with --right-asof"),
            };
            rights.push(right.column(&key.column).map_err(|error| match error {
                Error::Usage(problem) if !is_told && left.column(&key.column).is_ok() => {
                    Error::Usage(format!("{problem}; name the right input's {flag}"))
                }
                other => other,
            })?);
        }
        let columns: Vec<&Column> = self.matched_by(Side::Left).map(|key| &key.column).collect();
        // Named keys have no places in an input without columns, and each needs one of its own.
        if left.width().is_none() && has_name(columns.iter().copied()) {
            return Ok([rights, (0..columns.len()).collect()]);
        }
        Ok([rights, columns.into_iter().map(|column| left.column(column)).collect::<Result<_>>()?])
    }

    /// The left key columns, each with the right one that stands in for it where there is no left row.
    fn stand_ins(
        &self,
        [right, left]: &mut [NamedRows; 2],
        keys: &[Vec<usize>; 2],
    ) -> Vec<(Attribute, Attribute)> {
        let mut stand_ins = Vec::new();
        for (&in_right, &in_left) in
            keys[Side::Right as usize].iter().zip(&keys[Side::Left as usize])
        {
            // Such a column has the values of both inputs, and so they need one type.
            let is_mixed = self.how.keeps_unmatched(Side::Right) && !self.expressions.is_empty();
            let is_converted = left.cell(in_left).data_type != right.cell(in_right).data_type;
            let may_stand_in = self.how.keeps_unmatched(Side::Right) && right.width().is_some();
            if (is_converted && (may_stand_in || is_mixed))
                || (is_mixed && left.value(in_left).data_type != right.value(in_right).data_type)
            {
                let types = left.stored_type(in_left).zip(right.stored_type(in_right));
                let wider =
                    types.and_then(|(left, right)| DataType::of_stored(&left.widened(right)?));
                let common = wider.unwrap_or(DataType::Text);
                left.read_as(in_left, common, is_converted);
                right.read_as(in_right, common, is_converted);
            }
            stand_ins.push((left.cell(in_left), right.cell(in_right)));
            stand_ins.extend(is_mixed.then(|| (left.value(in_left), right.value(in_right))));
        }
        stand_ins
    }

    /// The join of `sources`, which are by [`Side`], and the shape of its output.
    fn query(
        &self,
        fields: &[Field],
        mut sources: [NamedRows; 2],
        partition: Partition,
    ) -> Result<(Query, Shape)> {
        let mut places = self.places(&sources)?;
        let key = |(nth, &field): (usize, &Field)| {
            let has_type =
                self.keys.iter().chain(&self.asof).nth(nth).is_some_and(|key| key.has_type);
            let key = |side: usize| {
                sources[side].key(places[side][nth], field, has_type || field.kind != KeyType::Text)
            };
            let [right, left] = of_one_type([0, 1].map(key));
            let matches_nulls = self.match_nulls && nth < self.keys.len();
            JoinKey { left: left.expr, right: right.expr, field: left.field, matches_nulls }
        };
        let mut keys: Vec<_> = fields.iter().enumerate().map(key).collect();
        let as_of = keys.pop_if(|_| self.asof.is_some()).map(|times| {
            let is_forward = times.field.descending;
            let comparison =
                if is_forward { Comparison::LessOrEqual } else { Comparison::GreaterOrEqual };
            AsOf { times, comparison }
        });
        // The right input's time is written, unlike its keys.
        places.iter_mut().for_each(|places| places.truncate(keys.len()));
        let stand_ins = self.stand_ins(&mut sources, &places);
        let [right, left] = &sources;
        let join = Join {
            as_of,
            stand_ins,
            order: if self.keep_order { JoinOrder::Left } else { JoinOrder::Key },
            // The note could blame the keys for rows that a filter, a limit or a time has ruled out.
            notes_no_match: self.expressions.conditions.is_empty()
                && self.expressions.limit.is_none()
                && self.asof.is_none(),
            ..Join::new(left.plan.clone(), right.plan.clone(), self.how, keys)
        };
        let mut output = JoinColumns::new(self.how, [right, left], &places);
        let plan = output.apply(&self.joined_expressions()?, Plan::Join(join.into()))?;
        output.select(&self.files.select, &self.keys, &places[Side::Left as usize])?;
        let plan = self.expressions.limited(plan);
        let copies_json = !self.how.has_pairs()
            && left.json_line().is_some()
            && self.files.select.is_empty()
            && self.expressions.assignments.is_empty()
            && !self.follow.follow;
        let shape = if copies_json { output.shape().copying_lines() } else { output.shape() };
        Ok((Query { plan, columns: output.exprs(), partition }, shape))
    }
}

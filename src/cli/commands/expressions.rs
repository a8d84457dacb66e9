//! `--set`, `--where` and `--limit`.

use std::str::FromStr;

use super::common::list;
use super::source::Typing;
use crate::expr::{Attribute, DataType, Expr};
use crate::key::{Column, same_name};
use crate::live::StepTables;
use crate::plan::{Plan, Sort};
use crate::sql::{self, NamedColumn, Relation};
use crate::{Error, Job, Needs, Result, WriteOptions};

/// Which rows a command keeps, and the columns that it computes for them.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Expressions")]
pub struct Expressions {
    /// Keep the rows that meet a SQL condition, as in 'amount > 5'.
    ///
    /// The condition applies to the input's rows, or in a join to the joined rows. Columns that
    /// have no names are called c1, c2 and so on.
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    pub conditions: Vec<String>,

    /// Add or replace a column, as in 'total=price * quantity'.
    ///
    /// EXPR is a SQL expression. Other flags, such as -k and --where, can name the column. Repeat
    /// the flag for more columns.
    #[arg(long = "set", value_name = "NAME=EXPR")]
    pub assignments: Vec<Assignment>,

    /// Write only the first N rows of the result
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

/// One `--set NAME=EXPR`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// The column that is added or replaced.
    pub name: String,
    /// Its value, in SQL.
    pub expr: String,
}

impl FromStr for Assignment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('=').map(|(name, expr)| (name.trim(), expr.trim()));
        let (name, expr) = parts
            .filter(|(name, expr)| !name.is_empty() && !expr.is_empty())
            .ok_or("write a name, = and a SQL expression, as in --set 'total=price * quantity'")?;
        let unquoted = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
        Ok(Self { name: unquoted.unwrap_or(name).into(), expr: expr.into() })
    }
}

impl Assignment {
    fn sets(&self, column: &Column) -> bool {
        column.matches(self.name.as_bytes())
    }
}

/// A column that `--set` has computed.
#[derive(Clone)]
pub(super) struct ComputedColumn {
    pub name: String,
    /// The column whose place it takes. Otherwise it follows all others.
    pub replaces: Option<usize>,
    /// What expressions read.
    pub value: Attribute,
    /// What is written: the value, or the cell that it is a copy of.
    pub attribute: Attribute,
}

impl Expressions {
    /// Whether there is neither a `--set` nor a `--where`.
    pub(super) fn is_empty(&self) -> bool {
        self.conditions.is_empty() && self.assignments.is_empty()
    }

    /// How they get the types of an input's columns in `job`, or in one `step` of it.
    pub(super) fn typing<'j>(
        &self,
        job: &'j Job,
        step: Option<&'j StepTables<'j>>,
    ) -> Result<Typing<'j>> {
        Ok(Typing { job, step, used: self.input_names()? })
    }

    /// Whether `--set` makes `column`.
    pub(super) fn sets(&self, column: &Column) -> bool {
        self.assignments.iter().any(|assignment| assignment.sets(column))
    }

    /// The names that the expressions read of their input, as opposed to those of an earlier `--set`.
    pub(super) fn input_names(&self) -> Result<Vec<String>> {
        let texts = self.assignments.iter().map(|own| &own.expr).chain(&self.conditions);
        let mut names = Vec::new();
        for (nth, text) in texts.enumerate() {
            let earlier = &self.assignments[..nth.min(self.assignments.len())];
            let is_set = |name: &str| {
                earlier.iter().any(|own| same_name(own.name.as_bytes(), name.as_bytes()))
            };
            names.extend(sql::columns_in(text)?.into_iter().filter(|name| !is_set(name)));
        }
        Ok(names)
    }

    /// The columns of [`input_names`](Self::input_names), where `c2` is the second.
    pub(super) fn input_columns(&self) -> Result<Vec<Column>> {
        let column = |name: String| {
            let number = name.strip_prefix(['c', 'C']).and_then(|number| number.parse().ok());
            number.filter(|own| matches!(own, Column::Index(_))).unwrap_or(Column::Name(name))
        };
        Ok(self.input_names()?.into_iter().map(column).collect())
    }

    /// What a job needs of its input, if it has these `needs` of the rows that the expressions make.
    pub(super) fn needs(&self, mut needs: Needs) -> Result<Needs> {
        needs.copies_text &= self.is_empty() && self.limit.is_none();
        needs.blank_lines &= self.is_empty();
        needs.names_all |= needs.nothing_else;
        // Types are guessed from whole rows. The plan's scan still decodes only what it reads.
        needs.nothing_else &= self.is_empty();
        needs.columns.retain(|column| !self.sets(column));
        needs.other_names.retain(|name| !self.sets(&Column::Name(name.clone())));
        needs.columns.extend(self.input_columns()?);
        Ok(needs)
    }

    /// The assignments that make any of `columns`, and for each assignment whether it is one of them. Those
    /// that must come first are included: they make a column that one reads, or read a column that one replaces.
    pub(super) fn making(&self, mut columns: Vec<Column>) -> Result<(Self, Vec<bool>)> {
        let (mut making, mut is_taken) = (Self::default(), vec![false; self.assignments.len()]);
        for (nth, assignment) in self.assignments.iter().enumerate().rev() {
            let read: Vec<_> =
                sql::columns_in(&assignment.expr)?.into_iter().map(Column::Name).collect();
            if columns.iter().any(|column| assignment.sets(column))
                || read.iter().any(|column| making.sets(column))
            {
                columns.extend(read);
                making.assignments.insert(0, assignment.clone());
                is_taken[nth] = true;
            }
        }
        Ok((making, is_taken))
    }

    /// Applies each `--set` and then each `--where` to `relation`.
    ///
    /// Rows that are `is_open` come from an empty input, which may have any columns.
    pub(super) fn apply(
        &self,
        mut relation: Relation,
        is_open: bool,
    ) -> Result<(Plan, Vec<ComputedColumn>)> {
        let width = relation.columns.len();
        for name in if is_open { self.input_names()? } else { Vec::new() } {
            if relation.column(&name).is_err() {
                let (plan, null) = relation.plan.compute([Expr::null(DataType::Text)]);
                relation.plan = plan;
                relation.columns.push(NamedColumn::new(name, null[0]));
            }
        }
        let check = |flag: &str, text: &str, relation: &Relation| match relation.expr(text) {
            Err(Error::Usage(problem)) => Err(Error::Usage(format!("{flag}: {problem}"))),
            other => other.map(drop),
        };
        let mut computed: Vec<ComputedColumn> = Vec::new();
        for Assignment { name, expr } in &self.assignments {
            check(&format!("--set {name}"), expr, &relation)?;
            relation = relation.with_column(name, expr)?;
            let column = relation.column(name)?;
            let place = relation.columns.iter().position(|own| std::ptr::eq(own, column));
            let new = ComputedColumn {
                name: name.clone(),
                replaces: place.filter(|&place| place < width),
                value: column.value,
                attribute: column.spelling.unwrap_or(column.value),
            };
            match computed.iter_mut().find(|own| same_name(own.name.as_bytes(), name.as_bytes())) {
                Some(earlier) => *earlier = new,
                None => computed.push(new),
            }
        }
        for text in &self.conditions {
            check("--where", text, &relation)?;
            relation = relation.filter(text)?;
        }
        Ok((relation.plan, computed))
    }

    /// Refuses a `--limit` that cannot be written.
    pub(super) fn check_limit(&self, write: &WriteOptions) -> Result<()> {
        if self.limit.is_some() && write.parts.is_some_and(|parts| parts > 1) {
            return Err(Error::Usage(
                "with --limit the output is a single file; leave out --parts and --cuts".into(),
            ));
        }
        Ok(())
    }

    /// The rows of `plan` that `--limit` keeps.
    pub(super) fn limited(&self, plan: Plan) -> Plan {
        match (self.limit, plan) {
            (None, plan) => plan,
            (limit, Plan::Sort(sort)) => Plan::Sort(Sort { limit, ..*sort }.into()),
            (limit, plan) => Plan::Sort(Sort { limit, ..Sort::new(plan, Vec::new()) }.into()),
        }
    }

    /// For a live job's journal, which leaves out settings that are empty.
    pub(super) fn live_settings(&self) -> [(&'static str, String); 3] {
        let quoted = |texts: Vec<String>| {
            if texts.is_empty() { String::new() } else { serde_json::json!(texts).to_string() }
        };
        let assignments = self.assignments.iter().map(|own| format!("{}={}", own.name, own.expr));
        [
            ("--set", quoted(assignments.collect())),
            ("--where", quoted(self.conditions.clone())),
            ("--limit", list(self.limit)),
        ]
    }
}

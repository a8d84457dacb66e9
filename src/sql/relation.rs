//! A plan whose columns have names.

use std::sync::Arc;

use super::binder::Binder;
use super::column_types::ColumnTypes;
use super::unread_dates::UnreadDates;
use super::{errors, parse};
use crate::expr::{Attribute, DataType, Expr};
use crate::format::typed::StoredType;
use crate::key::same_name;
use crate::live::StepTables;
use crate::plan::{Plan, TableScan};
use crate::{Error, Input, Job, Result};

/// A column of a [`Relation`].
#[derive(Clone, Debug)]
pub struct NamedColumn {
    /// What a query calls it.
    pub name: String,
    /// Its typed values.
    pub value: Attribute,
    /// Its cells as a file spells them, for as long as it is only carried.
    pub spelling: Option<Attribute>,
    pub(super) table: Option<String>,
    pub(super) visibility: Visibility,
    /// Why it cannot be ordered, if it has [unread dates](super::unread_dates).
    pub(crate) unread_dates: Option<String>,
    /// Its type as a struct or a JSON object, if it may have fields.
    pub(crate) object: Option<Arc<StoredType>>,
}

/// Which names find a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Visibility {
    Shown,
    /// Only `table.name` and `table.*`, since `USING` has made one column of it and another.
    Qualified,
    /// Only a name that finds nothing else. An input with no header and no rows may have any column.
    Presumed,
}

impl NamedColumn {
    /// A column of computed values.
    pub fn new(name: impl Into<String>, value: Attribute) -> Self {
        Self {
            name: name.into(),
            value,
            spelling: None,
            table: None,
            visibility: Visibility::Shown,
            unread_dates: None,
            object: None,
        }
    }

    /// What an output has for it: its spelling if it has one, and else its value.
    pub fn output(&self) -> Expr {
        self.spelling.unwrap_or(self.value).into()
    }

    /// The same column under no table's name, which `*` stands for too.
    pub(crate) fn shown(&self) -> Self {
        Self { table: None, visibility: Visibility::Shown, ..self.clone() }
    }

    pub(crate) fn is_shown(&self) -> bool {
        self.visibility == Visibility::Shown
    }

    pub(super) fn attributes_mut(&mut self) -> impl Iterator<Item = &mut Attribute> {
        [&mut self.value].into_iter().chain(&mut self.spelling)
    }
}

/// Whether two names are the same but for case and outer spaces.
pub(super) fn is_named(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() {
        a.trim().eq_ignore_ascii_case(b.trim())
    } else {
        same_name(a.as_bytes(), b.as_bytes())
    }
}

/// Rows, and the columns that SQL can name in them.
#[derive(Clone)]
pub struct Relation {
    /// The rows.
    pub plan: Plan,
    /// Their columns, in order.
    pub columns: Vec<NamedColumn>,
}

impl Relation {
    /// The rows of `input`. A column has the type that `--schema` gives it, or one guessed from a sample.
    ///
    /// If the sample leaves the type of one of the `used` columns in doubt, the input is read through for
    /// it. A guess may still prove wrong, so run the job by [`Job::run_restarting`].
    pub fn scan(job: &Job, input: &Input, used: &[String]) -> Result<Self> {
        Self::scan_in(job, input, used, None)
    }

    /// As [`scan`](Self::scan). In a live job, `input` is one of the `step`'s, and keeps these types.
    pub(crate) fn scan_in(
        job: &Job,
        input: &Input,
        used: &[String],
        step: Option<&StepTables<'_>>,
    ) -> Result<Self> {
        let names = column_names(input);
        let mut types = ColumnTypes::of(job, input, step)?;
        types
            .settle(job, input, |column| used.iter().any(|name| is_named(name, &names[column])))?;
        step.inspect(|step| types.fix(step, input));
        Ok(Self::of_scan(TableScan::new(input), &types, used))
    }

    pub(super) fn of_scan(scan: TableScan, types: &ColumnTypes, used: &[String]) -> Self {
        let column = |(index, name)| NamedColumn {
            spelling: Some(scan.cell(index)).filter(|cell| cell.data_type == DataType::Cell),
            unread_dates: types.unread_dates(index).map(String::from),
            object: scan.input.object_type(index).cloned().map(Arc::new),
            ..NamedColumn::new(name, scan.relation.attribute(index, types.get(index)))
        };
        let mut columns: Vec<_> =
            column_names(&scan.input).into_iter().enumerate().map(column).collect();
        if columns.is_empty() {
            let presumed = |name: &String| NamedColumn {
                visibility: Visibility::Presumed,
                ..column((0, name.clone()))
            };
            columns.extend(used.iter().map(presumed));
        }
        Self { plan: Plan::Scan(scan), columns }
    }

    /// The column called `name`.
    pub fn column(&self, name: &str) -> Result<&NamedColumn> {
        Ok(&self.columns[self.position(name)?])
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        let found = super::scope::find(&self.columns, None, name).map_err(Error::Usage)?;
        let names = || Vec::from_iter(self.columns.iter().map(|column| column.name.as_str()));
        found.ok_or_else(|| Error::Usage(errors::unknown("column", name, &names())))
    }

    /// The SQL expression `text`, over its columns. It may have no aggregate, window function or subquery.
    pub fn expr(&self, text: &str) -> Result<Expr> {
        self.scalar(text, None)
    }

    fn scalar(&self, text: &str, data_type: Option<DataType>) -> Result<Expr> {
        let expr = parse::expression(text, |expr| {
            Binder::of_expression(text).scalar(&self.columns, expr, data_type)
        })?;
        let unread = self.columns.iter().filter_map(|column| {
            Some((column.value, (column.name.clone(), column.unread_dates.as_deref()?)))
        });
        UnreadDates(unread.collect()).check_expr(&expr)?;
        Ok(expr)
    }

    /// The rows for which the SQL condition `text` is true.
    pub fn filter(self, text: &str) -> Result<Self> {
        let condition = self.scalar(text, Some(DataType::Boolean))?;
        Ok(Self { plan: self.plan.filter(condition), ..self })
    }

    /// The same rows with the SQL expression `text` as the column `name`, in place of any of that name.
    pub fn with_column(self, name: &str, text: &str) -> Result<Self> {
        let expr = self.expr(text)?;
        self.with_expr(name, expr)
    }

    pub(crate) fn with_expr(self, name: &str, expr: Expr) -> Result<Self> {
        let Self { plan, mut columns } = self;
        let spelling = super::scope::spelling(&columns, &expr);
        let (plan, values) = plan.compute([expr]);
        let column = NamedColumn { spelling, ..NamedColumn::new(name, values[0]) };
        match super::scope::find(&columns, None, name).map_err(Error::Usage)? {
            Some(index) if columns[index].is_shown() => {
                columns[index] = NamedColumn { name: columns[index].name.clone(), ..column }
            }
            _ => columns.push(column),
        }
        Ok(Self { plan, columns })
    }

    /// The first of each set of equal rows, sorted by all columns.
    pub(crate) fn distinct(self) -> Self {
        super::set_operations::distinct(self)
    }

    /// Itself, unless its plan is too large to lower.
    pub(crate) fn check_size(self) -> Result<Self> {
        super::binder::check_size(&self.plan).map(|()| self)
    }

    /// The same rows and columns under new attributes, so that one plan may have both.
    pub(super) fn copy(&self) -> Self {
        let mut copy = self.clone();
        copy.plan.renew_attributes(copy.columns.iter_mut().flat_map(NamedColumn::attributes_mut));
        copy
    }

    pub(super) fn values(&self) -> Vec<Expr> {
        self.columns.iter().map(|column| column.value.into()).collect()
    }
}

/// The names of the columns of `input`. One with no name is `c1`, `c2` and so on.
pub(super) fn column_names(input: &Input) -> Vec<String> {
    let given = input.names().map(|names| names.names());
    let name = |index: usize| match given
        .as_ref()
        .map(|names| &names[index])
        .filter(|name| !name.is_empty())
    {
        Some(name) => String::from_utf8_lossy(name).into_owned(),
        None => format!("c{}", index + 1),
    };
    (0..given.as_ref().map(Vec::len).or(input.width()).unwrap_or(0)).map(name).collect()
}

//! Settles in which form the last stage writes the output's columns, and for a typed output their types.
//!
//! A column that is only carried has the type that its file gave it, or one that is guessed from its cells. A
//! computed one has a type that follows from its expression.

mod digits;
mod guess;
mod sort_order;
mod trace;

use super::lower::{Lowering, Position, Request};
use crate::Result;
use crate::dataflow::TOO_NARROW;
use crate::expr::{DataType, Expr, Function, Value};
use crate::files::input::wrong_guess_in_output;
use crate::files::output::TypedOutput;
use crate::format::Format;
use crate::format::encode::{CellForm, OutputColumn};
use crate::format::text::Dialect;
use crate::format::typed::StoredType;
use crate::key::{Notation, print};
use crate::plan::Plan;
use trace::{Traced, Tracer, TypeRules};

impl Lowering<'_> {
    /// What the output wants of `plan`, whose `columns` it has.
    pub fn output_request(
        &self,
        plan: &Plan,
        columns: &[Expr],
        position: Position,
    ) -> Result<Request> {
        let dialect = self.output.dialect();
        let Some(typed) = self.output.typed() else {
            if let Some(partition_by) = self.output.partition_by() {
                let mut tracer = Tracer::new(plan, TypeRules::default(), &self.notation);
                partition_by
                    .settle(tracer.columns(columns).into_iter().map(|own| own.column.name))?;
            }
            return Ok(Request { columns: with_zones(plan, columns), dialect, position });
        };
        let traced = self.trace(plan, columns, typed)?;
        if let Some(partition_by) = self.output.partition_by() {
            partition_by.settle(traced.iter().map(|own| own.column.name.clone()))?;
        }
        // Cells are copied as text, several at a time. Changes are consolidated as lines of text.
        let is_packed = !self.is_live
            && !typed.is_counted()
            && traced.len() == columns.len()
            && columns.iter().any(|column| column.data_type != DataType::Cell);
        let sorted_by = match self.is_live || typed.is_counted() {
            true => Vec::new(),
            false => sort_order::of(plan, &traced),
        };
        let written = traced.into_iter().map(|column| self.as_written(column, is_packed));
        typed.settle(written.collect(), is_packed, sorted_by);
        Ok(Request {
            columns: columns.into(),
            dialect: if is_packed { Dialect::PACKED } else { dialect },
            position,
        })
    }

    /// The output's columns. A first pass shows which columns of the inputs need a guess.
    fn trace(&self, plan: &Plan, columns: &[Expr], output: &TypedOutput) -> Result<Vec<Traced>> {
        let rules = TypeRules {
            // A guess could differ between epochs.
            guesses: !self.is_live,
            keeps_digits: output.format() == Format::Jsonl,
        };
        let mut tracer = Tracer::new(plan, rules, &self.notation);
        tracer.columns(columns);
        tracer.guess_wanted(self.job)?;
        let mut traced = tracer.columns(columns);
        traced
            .iter_mut()
            .enumerate()
            .for_each(|(place, column)| self.allow_for_misfits(place, column));
        Ok(traced)
    }

    /// Says what becomes of a value that does not fit the column at `place`, and widens the column if one has not.
    fn allow_for_misfits(&self, place: usize, traced: &mut Traced) {
        let Traced { column, digits, is_computed, may_be_wrong, .. } = traced;
        let cast = format!("cast column {} of the result to DOUBLE or VARCHAR", place + 1);
        match digits.filter(|_| *is_computed && column.stored.digits().is_some() && !self.is_live) {
            Some(digits) => {
                column.advice = format!("{cast}. {TOO_NARROW}");
                column.stored = digits.stored(self.job.overflows(&column.advice));
            }
            None if *is_computed => column.advice = cast,
            None => {}
        }
        if *may_be_wrong {
            column.advice = wrong_guess_in_output(&column.name);
        }
    }

    /// Says how the last stage writes a `traced` column.
    fn as_written(
        &self,
        Traced { mut column, data_type, .. }: Traced,
        is_packed: bool,
    ) -> OutputColumn {
        if data_type == DataType::Cell {
            return column;
        }
        let decimal_comma =
            self.notation.decimal_comma && !is_packed && data_type != DataType::Text;
        (column.null_texts, column.fits_guess) = (Vec::new(), None);
        column.notation = Notation { decimal_comma, ..Notation::default() };
        column.form = match data_type {
            _ if !is_packed => CellForm::Cell,
            DataType::Cell => CellForm::Cell,
            DataType::Text => CellForm::Text,
            DataType::Boolean => CellForm::Boolean,
            DataType::Null | DataType::Number => CellForm::Number,
            DataType::Float => CellForm::Float,
            DataType::Date => CellForm::Date,
            DataType::Timestamp => CellForm::Timestamp,
            DataType::Interval => CellForm::Microseconds,
            DataType::Months => CellForm::Months,
        };
        column
    }
}

/// Tells the type that an expression over `plan` has in its files.
pub(super) fn stored_types_in(plan: &Plan) -> impl FnMut(&Expr) -> StoredType {
    let mut tracer = Tracer::new(plan, TypeRules::default(), &Notation::default());
    move |expr| tracer.expr(expr).column.stored
}

/// The `columns` of `plan` as text has them: a timestamp that came with a time zone ends in `+00`.
pub(crate) fn with_zones(plan: &Plan, columns: &[Expr]) -> Vec<Expr> {
    let is_zoned =
        |stored: &StoredType| matches!(stored, StoredType::Timestamp { zone: Some(_), .. });
    let mut types = plan.scans().into_iter().filter_map(|scan| scan.input.stored_types()).flatten();
    if !types.any(is_zoned) {
        return columns.into();
    }
    let mut tracer = Tracer::new(plan, TypeRules::default(), &Notation::default());
    let printed = |column: &Expr| {
        if column.data_type != DataType::Timestamp || !is_zoned(&tracer.expr(column).column.stored)
        {
            return column.clone();
        }
        let text = column.clone().cast(DataType::Text);
        text.and_then(|text| {
            Expr::call(Function::Named("||"), vec![text, Value::from(print::UTC).into()])
        })
        .expect("any value can be written as text")
    };
    columns.iter().map(printed).collect()
}

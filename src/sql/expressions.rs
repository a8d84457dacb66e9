//! The forms of an expression, and short ways to build one whose types are known to fit.

use sqlparser::ast::{self, BinaryOperator as Operator, Spanned, UnaryOperator};

use super::binder::Binder;
use super::operators::conjuncts;
use super::{MOST_NESTING, NamedColumn, errors};
use crate::Result;
use crate::expr::read::without_advice;
use crate::expr::{Comparison, DataType, Expr, Function, Value};

/// How many operators and operands an expression may have, once aliases are written out.
const MOST_TERMS: usize = 1_000_000;

/// The call of a `function` on `arguments` that are known to fit it.
pub(super) fn built(function: Function, arguments: impl Into<Vec<Expr>>) -> Expr {
    Expr::call(function, arguments.into()).expect("the binder has checked the types")
}

pub(super) fn operator(name: &'static str, arguments: impl Into<Vec<Expr>>) -> Expr {
    built(Function::Named(name), arguments)
}

pub(super) fn compare(
    left: impl Into<Expr>,
    comparison: Comparison,
    right: impl Into<Expr>,
) -> Expr {
    built(Function::Compare(comparison), [left.into(), right.into()])
}

pub(super) fn not(condition: Expr) -> Expr {
    built(Function::Not, [condition])
}

pub(super) fn is_null(value: Expr) -> Expr {
    built(Function::IsNull, [value])
}

/// `value` where `condition` is true, and else null.
pub(super) fn only_if(condition: Expr, value: Expr) -> Expr {
    let null = Expr::null(value.data_type);
    built(Function::Case, [condition, value, null])
}

pub(super) fn integer(value: i64) -> Expr {
    Value::from(value).into()
}

/// `a = b` as a join's condition, where null is as good as false. A column of text may be matched with one
/// of numbers or times, and a cell of it that is not one then matches nothing.
pub(super) fn matching(a: Expr, b: Expr) -> Result<Expr, String> {
    let are_columns = a.as_attribute().is_some() && b.as_attribute().is_some();
    let compared = DataType::compared(a.data_type, b.data_type).filter(|_| are_columns);
    let read = |side: Expr| match compared {
        Some(to) if side.data_type.is_text() => Expr::call(Function::TryCast(to), vec![side]),
        _ => Ok(side),
    };
    Expr::call(Function::Compare(Comparison::Equal), vec![read(a)?, read(b)?])
}

pub(super) fn comparison(operator: &Operator) -> Option<Comparison> {
    Some(match operator {
        Operator::Eq => Comparison::Equal,
        Operator::NotEq => Comparison::NotEqual,
        Operator::Lt => Comparison::Less,
        Operator::LtEq => Comparison::LessOrEqual,
        Operator::Gt => Comparison::Greater,
        Operator::GtEq => Comparison::GreaterOrEqual,
        _ => return None,
    })
}

/// `expr` without the parentheses around it.
pub(super) fn bare(mut expr: &ast::Expr) -> &ast::Expr {
    while let ast::Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

/// The values of a row such as `(a, b)`, or else `expr` alone.
pub(super) fn row(expr: &ast::Expr) -> &[ast::Expr] {
    if let ast::Expr::Tuple(values) = bare(expr) { values } else { std::slice::from_ref(expr) }
}

/// How many terms `expr` has, and how deep it is.
fn measure(expr: &Expr) -> (usize, usize) {
    expr.arguments()
        .iter()
        .map(measure)
        .fold((1, 1), |(terms, depth), own| (terms + own.0, depth.max(own.1 + 1)))
}

impl Binder<'_, '_> {
    /// An expression over `columns` that needs nothing but one row of them.
    pub(super) fn scalar(
        &mut self,
        columns: &[NamedColumn],
        expr: &ast::Expr,
        data_type: Option<DataType>,
    ) -> Result<Expr> {
        self.within(columns.to_vec(), |binder| {
            let bound = binder.expr(expr)?;
            binder.refuse_aggregates([&bound], expr, "an expression of one row")?;
            binder.call(Function::Cast(data_type.unwrap_or(bound.data_type)), vec![bound], expr)
        })
    }

    /// The value of `expr`, which is `what` in a message.
    pub(super) fn constant(
        &mut self,
        expr: &ast::Expr,
        data_type: DataType,
        what: &str,
    ) -> Result<Value> {
        let bound = self.within(Vec::new(), |binder| binder.expr(expr))?;
        let bound = self.call(Function::Cast(data_type), vec![bound], expr)?;
        self.value_of(&bound, expr, what)
    }

    pub(super) fn value_of(&self, bound: &Expr, place: &impl Spanned, what: &str) -> Result<Value> {
        let value = match bound.attributes().is_empty() {
            true => bound.value(&|_| Value::Null, &Default::default()),
            false => Err(format!("{what} must be a constant")),
        };
        value.map_err(|problem| self.error(place.span(), without_advice(&problem)))
    }

    /// The constant `expr` as a count, unless it is null.
    pub(super) fn count(&mut self, expr: &ast::Expr, what: &str) -> Result<Option<i64>> {
        match self.constant(expr, DataType::Number, what)? {
            Value::Null => Ok(None),
            value => (value.to_string().parse().ok().filter(|&count| count >= 0).map(Some))
                .ok_or_else(|| {
                    self.error(
                        expr.span(),
                        format!("{what} must be a whole number from 0, not {value}"),
                    )
                }),
        }
    }

    /// The condition of a `WHERE`, an `ON` or the like.
    pub(super) fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let mut parts = Vec::new();
        for conjunct in conjuncts(expr) {
            let part = match conjunct {
                ast::Expr::BinaryOp { left, op: Operator::Eq, right } if row(left).len() == 1 => {
                    let sides = [self.expr(left)?, self.expr(right)?];
                    self.checked(sides.into(), conjunct, |mut sides| {
                        matching(sides.remove(0), sides.remove(0))
                    })?
                }
                _ => self.expr(conjunct)?,
            };
            parts.push(self.call(Function::Cast(DataType::Boolean), vec![part], conjunct)?);
        }
        self.call(Function::And, parts, expr)
    }

    /// What `build` makes of `arguments`, with any error pointing at `place`.
    pub(super) fn checked(
        &mut self,
        arguments: Vec<Expr>,
        place: &impl Spanned,
        build: impl FnOnce(Vec<Expr>) -> Result<Expr, String>,
    ) -> Result<Expr> {
        let is_typed_column = |own: &Expr| !own.data_type.is_text() && own.as_attribute().is_some();
        let mixes_text = arguments.iter().any(is_typed_column)
            && arguments.iter().any(|own| matches!(own.as_literal(), Some(Value::Text(_))));
        let call = build(arguments).map_err(|problem| {
            // In `code = 'A1'` the column may be text after all, though its first cells are numbers.
            self.suspects_guesses = mixes_text;
            self.error(place.span(), without_advice(&problem))
        })?;
        match measure(&call) {
            (_, depth) if depth > MOST_NESTING => Err(self.error(place.span(), errors::too_deep())),
            (terms, _) if terms > MOST_TERMS => Err(self.error(
                place.span(),
                format!("the expression has more than {MOST_TERMS} terms, which is the limit"),
            )),
            _ => Ok(call),
        }
    }

    pub(super) fn call(
        &mut self,
        function: Function,
        arguments: Vec<Expr>,
        place: &impl Spanned,
    ) -> Result<Expr> {
        self.checked(arguments, place, |arguments| Expr::call(function, arguments))
    }

    pub(super) fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn apply<'e>(
        &mut self,
        function: Function,
        arguments: impl IntoIterator<Item = &'e ast::Expr>,
        place: &ast::Expr,
    ) -> Result<Expr> {
        let arguments = self.exprs(arguments)?;
        self.call(function, arguments, place)
    }

    pub(super) fn expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        self.nested(expr, |binder| {
            let (positive, is_negated) = binder.positive(bare(expr))?;
            if is_negated { binder.call(Function::Not, vec![positive], expr) } else { Ok(positive) }
        })
    }

    /// `expr` but for any `NOT` that is part of its form, and whether it has one.
    fn positive(&mut self, expr: &ast::Expr) -> Result<(Expr, bool)> {
        use ast::Expr as Form;
        let is_negated = matches!(
            expr,
            Form::IsNotNull(_)
                | Form::IsNotUnknown(_)
                | Form::IsNotTrue(_)
                | Form::IsNotFalse(_)
                | Form::IsDistinctFrom(..)
                | Form::In { negated: true, .. }
                | Form::Between { negated: true, .. }
                | Form::Exists { negated: true, .. }
                | Form::Like { negated: true, .. }
                | Form::ILike { negated: true, .. }
                | Form::SimilarTo { negated: true, .. }
                | Form::RLike { negated: true, .. }
                | Form::AllOp { .. }
                | Form::UnaryOp { op: UnaryOperator::Not, .. }
        );
        let named = Function::Named;
        let positive = match expr {
            Form::Identifier(name) => self.column(None, name)?,
            Form::CompoundIdentifier(parts) => self.reference(parts)?.value,
            Form::Value(value) => self.literal(value)?,
            Form::TypedString(typed) => {
                let text = self.literal(&typed.value)?;
                self.cast(text, &typed.data_type, false, expr)?
            }
            Form::Cast { kind, expr: value, data_type, format: None } => {
                let value = self.expr(value)?;
                self.cast(
                    value,
                    data_type,
                    matches!(kind, ast::CastKind::TryCast | ast::CastKind::SafeCast),
                    expr,
                )?
            }
            Form::Interval(interval) => self.interval(interval, expr)?,
            Form::Function(function) => self.function(function)?,
            Form::BinaryOp { left, op, right } => self.binary(left, op, right, expr)?,
            Form::UnaryOp { op: UnaryOperator::Not, expr: value } => self.expr(value)?,
            Form::UnaryOp { op: UnaryOperator::Minus, expr: value } => {
                self.apply(named("negate"), [&**value], expr)?
            }
            Form::UnaryOp { op: UnaryOperator::Plus, expr: value } => match self.expr(value)? {
                text if text.data_type.is_text() => {
                    self.call(Function::Cast(DataType::Number), vec![text], expr)?
                }
                other => other,
            },
            Form::IsNull(value)
            | Form::IsNotNull(value)
            | Form::IsUnknown(value)
            | Form::IsNotUnknown(value) => self.apply(Function::IsNull, [&**value], expr)?,
            Form::IsTrue(value)
            | Form::IsNotTrue(value)
            | Form::IsFalse(value)
            | Form::IsNotFalse(value) => {
                let truth = Value::from(matches!(expr, Form::IsTrue(_) | Form::IsNotTrue(_)));
                let value = self.apply(Function::Cast(DataType::Boolean), [&**value], expr)?;
                self.call(Function::NotDistinct, vec![value, truth.into()], expr)?
            }
            Form::IsDistinctFrom(a, b) | Form::IsNotDistinctFrom(a, b) => {
                self.apply(Function::NotDistinct, [&**a, b], expr)?
            }
            Form::Between { expr: value, low, high, .. } => {
                let (value, low, high) = (self.expr(value)?, self.expr(low)?, self.expr(high)?);
                let above = self.call(
                    Function::Compare(Comparison::GreaterOrEqual),
                    vec![value.clone(), low],
                    expr,
                )?;
                let below =
                    self.call(Function::Compare(Comparison::LessOrEqual), vec![value, high], expr)?;
                self.call(Function::And, vec![above, below], expr)?
            }
            Form::In { expr: value, target: ast::InTarget::List(list), .. }
                if row(value).len() == 1 =>
            {
                self.apply(Function::In, [&**value].into_iter().chain(list), expr)?
            }
            Form::In { expr: value, target: ast::InTarget::List(list), .. } => {
                let equalities = list
                    .iter()
                    .map(|other| self.compare_rows(value, Comparison::Equal, other, expr));
                let equalities = equalities.collect::<Result<_>>()?;
                self.call(Function::Or, equalities, expr)?
            }
            Form::In { expr: value, target: ast::InTarget::Subquery(query), .. } => {
                self.any(value, Comparison::Equal, query, expr)?
            }
            Form::AnyOp { left, compare_op, right, .. }
            | Form::AllOp { left, compare_op, right } => {
                let (Some(comparison), Form::Subquery(query)) =
                    (comparison(compare_op), bare(right))
                else {
                    return Err(
                        self.unsupported(expr.span(), "ANY or ALL of anything but a subquery")
                    );
                };
                self.any(
                    left,
                    if is_negated { comparison.negated() } else { comparison },
                    query,
                    expr,
                )?
            }
            Form::Exists { subquery, .. } => self.exists(subquery)?,
            Form::Subquery(query) => self.scalar_subquery(query)?,
            Form::Like { any: false, expr: text, pattern, escape_char, .. }
            | Form::ILike { any: false, expr: text, pattern, escape_char, .. } => {
                let name = if matches!(expr, Form::Like { .. }) { "like" } else { "ilike" };
                self.apply(
                    named(name),
                    [&**text, pattern].into_iter().chain(escape_char.as_deref()),
                    expr,
                )?
            }
            Form::SimilarTo { expr: text, pattern, escape_char: None, .. } => {
                self.apply(named("regexp_full_match"), [&**text, pattern], expr)?
            }
            Form::RLike { expr: text, pattern, .. } => {
                self.apply(named("regexp_matches"), [&**text, pattern], expr)?
            }
            Form::Case { operand, conditions, else_result, .. } => {
                let (operand, mut arguments) = (self.exprs(operand.as_deref())?.pop(), Vec::new());
                for ast::CaseWhen { condition, result } in conditions {
                    let mut when = self.expr(condition)?;
                    if let Some(operand) = &operand {
                        when = self.call(
                            Function::Compare(Comparison::Equal),
                            vec![operand.clone(), when],
                            condition,
                        )?;
                    }
                    arguments.extend([when, self.expr(result)?]);
                }
                arguments
                    .push(self.exprs(else_result.as_deref())?.pop().unwrap_or(Value::Null.into()));
                self.call(Function::Case, arguments, expr)?
            }
            Form::Extract { field, expr: time, .. } => {
                let arguments = vec![
                    Value::from(field.to_string().to_lowercase().trim_matches(['\'', '"'])).into(),
                    self.expr(time)?,
                ];
                self.call(named("date_part"), arguments, expr)?
            }
            Form::Ceil { expr: value, field } | Form::Floor { expr: value, field }
                if *field == ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime) =>
            {
                self.apply(
                    named(if matches!(expr, Form::Ceil { .. }) { "ceil" } else { "floor" }),
                    [&**value],
                    expr,
                )?
            }
            Form::Position { expr: part, r#in: text } => {
                self.apply(named("strpos"), [&**text, part], expr)?
            }
            Form::Substring { expr: text, substring_from, substring_for, .. } => {
                let mut arguments = vec![
                    self.expr(text)?,
                    self.exprs(substring_from.as_deref())?.pop().unwrap_or(integer(1)),
                ];
                arguments.extend(self.exprs(substring_for.as_deref())?);
                self.call(named("substring"), arguments, expr)?
            }
            Form::Trim { trim_where, trim_what, expr: text, trim_characters } => {
                let name = match trim_where {
                    Some(ast::TrimWhereField::Leading) => "ltrim",
                    Some(ast::TrimWhereField::Trailing) => "rtrim",
                    _ => "trim",
                };
                self.apply(
                    named(name),
                    [&**text]
                        .into_iter()
                        .chain(trim_what.as_deref())
                        .chain(trim_characters.iter().flatten()),
                    expr,
                )?
            }
            other => return Err(self.unsupported(other.span(), form_name(other))),
        };
        Ok((positive, is_negated))
    }
}

/// What a refusal calls the form of `expr`.
fn form_name(expr: &ast::Expr) -> String {
    use ast::Expr as Form;
    match expr {
        Form::Rollup(_) => "ROLLUP".into(),
        Form::Cube(_) => "CUBE".into(),
        Form::GroupingSets(_) => "GROUPING SETS".into(),
        Form::AtTimeZone { .. } => "AT TIME ZONE".into(),
        Form::Collate { .. } => "COLLATE".into(),
        Form::Array(_) => "a list".into(),
        Form::Tuple(_) => "a row of several values as one value".into(),
        Form::UnaryOp { op, .. } => format!("the operator {op}"),
        other => {
            format!("the expression {}", other.to_string().chars().take(80).collect::<String>())
        }
    }
}

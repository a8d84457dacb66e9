//! Checks the types of a call's arguments, and converts them where SQL does so unasked.

use super::calendar::DAY;
use super::functions::{self, ANY, Overload};
use super::{DataType, Expr, ExprKind, Function, Value, cast, read, simplify};
use crate::key::Notation;

impl Expr {
    /// `function` of `arguments`, or a message that says why they do not fit it.
    ///
    /// The result may be a simpler expression with the same values, such as a constant.
    pub fn call(function: Function, arguments: Vec<Self>) -> Result<Self, String> {
        let count = arguments.len();
        let fits = match function {
            Function::Not | Function::IsNull | Function::Cast(_) | Function::TryCast(_) => {
                count == 1
            }
            Function::Compare(_) | Function::NotDistinct => count == 2,
            Function::And | Function::Or | Function::Coalesce | Function::In => count >= 1,
            Function::Case => count % 2 == 1,
            Function::Named(name) => return call_named(name, arguments),
        };
        if !fits {
            return Err(format!("{function} cannot take {count} arguments"));
        }
        let (arguments, data_type) = match function {
            Function::And | Function::Or | Function::Not => {
                (cast_all(arguments, DataType::Boolean)?, DataType::Boolean)
            }
            Function::Compare(_) | Function::NotDistinct | Function::In | Function::IsNull => {
                (comparable(arguments)?, DataType::Boolean)
            }
            Function::Coalesce => {
                let data_type = result_type(function, arguments.iter())?;
                (cast_all(arguments, data_type)?, data_type)
            }
            Function::Case => {
                let is_result = |index: usize| index % 2 == 1 || index == count - 1;
                let results = (0..count).filter(|&index| is_result(index));
                let data_type = result_type(function, results.map(|index| &arguments[index]))?;
                let converted = arguments.into_iter().enumerate().map(|(index, argument)| {
                    argument.cast(if is_result(index) { data_type } else { DataType::Boolean })
                });
                (converted.collect::<Result<_, _>>()?, data_type)
            }
            Function::Cast(to) | Function::TryCast(to) => match arguments[0].data_type {
                from if cast::can_fail(from, to).is_some() => (arguments, to),
                from => return Err(format!("{from} cannot be read as {to}")),
            },
            Function::Named(_) => unreachable!("it has returned"),
        };
        Ok(simplify::simplified(function, arguments, data_type))
    }

    /// `CAST(self AS data_type)`, which is itself if it has that type.
    pub fn cast(self, data_type: DataType) -> Result<Self, String> {
        Self::call(Function::Cast(data_type), vec![self])
    }

    /// Whether some row's values may make it fail, so that it must not be evaluated for rows that a
    /// condition before it drops. Results past the limits on digits, years and lengths are not counted.
    pub fn can_fail(&self) -> bool {
        let ExprKind::Call(function, arguments) = &self.kind else { return false };
        let is_own_fault = match *function {
            Function::Cast(to) => cast::can_fail(arguments[0].data_type, to) == Some(true),
            Function::Named(name) => (functions::overload_for(name, arguments).can_fail)(arguments),
            _ => false,
        };
        is_own_fault || arguments.iter().any(Self::can_fail)
    }

    /// As [`call`](Self::call), for `arguments` that have the types that `function` takes already.
    pub(crate) fn folded(function: Function, arguments: Vec<Self>, data_type: DataType) -> Self {
        simplify::simplified(function, arguments, data_type)
    }

    /// Whether it is a call that is null wherever one of its arguments is.
    pub(crate) fn propagates_nulls(&self) -> bool {
        let ExprKind::Call(function, arguments) = &self.kind else { return false };
        match *function {
            Function::Not | Function::Compare(_) | Function::Cast(_) | Function::TryCast(_) => true,
            Function::Named(name) => !functions::overload_for(name, arguments).takes_nulls,
            _ => false,
        }
    }

    /// Whether it has a regular expression, which is slow to compile and to match.
    pub(crate) fn has_regexp(&self) -> bool {
        matches!(self.kind, ExprKind::Call(Function::Named(name), _) if name.starts_with("regexp"))
            || self.arguments().iter().any(Self::has_regexp)
    }

    /// The text that it is, if it is a constant one.
    pub(super) fn as_text(&self) -> Option<&[u8]> {
        if let Value::Text(text) = self.as_literal()? { Some(text) } else { None }
    }

    /// If it is a constant text, the value of `data_type` that it spells, or what is wrong with it.
    fn spelled(&self, data_type: DataType) -> Option<Result<Value, String>> {
        self.as_text().map(|text| read::text_as(text, data_type, &Notation::default()))
    }
}

fn cast_all(arguments: Vec<Expr>, data_type: DataType) -> Result<Vec<Expr>, String> {
    arguments.into_iter().map(|argument| argument.cast(data_type)).collect()
}

/// The type that holds the `results` of a `CASE` or a `COALESCE`. Constant texts take the type of the
/// other results if they all spell values of it.
fn result_type<'a>(
    function: Function,
    results: impl Iterator<Item = &'a Expr>,
) -> Result<DataType, String> {
    let (texts, others): (Vec<_>, Vec<_>) = results.partition(|result| result.as_text().is_some());
    let common = others.iter().try_fold(DataType::Null, |common, other| {
        DataType::common(common, other.data_type).ok_or_else(|| {
            let other = other.data_type;
            format!("the results of {function} mix {common} and {other}; CAST them to one type")
        })
    })?;
    let fits = |text: &&Expr| matches!(text.spelled(common), Some(Ok(value)) if !value.is_null());
    Ok(if texts.iter().all(fits) { common } else { DataType::Text })
}

/// The `arguments`, converted to the type in which they are compared.
fn comparable(mut arguments: Vec<Expr>) -> Result<Vec<Expr>, String> {
    // Text is read as whatever the other arguments have in common.
    let mut types: Vec<_> = arguments.iter().map(|argument| argument.data_type).collect();
    types.sort_by_key(|data_type| data_type.is_text());
    let has_dates = types.contains(&DataType::Date);
    let data_type = types.into_iter().try_fold(DataType::Null, |a, b| {
        DataType::compared(a, b).ok_or_else(|| match a.max(b) {
            DataType::Months if a.min(b) == DataType::Interval => MIXED_INTERVALS.into(),
            _ => format!("{a} cannot be compared with {b}; CAST one of them"),
        })
    })?;
    for argument in &mut arguments {
        if let Some(value) = argument.spelled(data_type) {
            *argument = Expr { kind: ExprKind::Literal(value?), data_type };
        }
    }
    // Dates are compared with constant midnights as they are, and not converted row by row.
    let is_whole_day = |argument: &Expr| match argument.as_literal() {
        Some(Value::Timestamp(micros)) => micros % DAY == 0,
        _ => argument.data_type == DataType::Date,
    };
    let is_in_days = has_dates && arguments.iter().all(is_whole_day);
    cast_all(arguments, if is_in_days { DataType::Date } else { data_type })
}

const MIXED_INTERVALS: &str = "an interval of months or years has no length in days; add the two \
    intervals to a date one after the other";

fn call_named(name: &str, mut arguments: Vec<Expr>) -> Result<Expr, String> {
    let name = match Function::named(name) {
        Some(Function::Named(name)) => name,
        Some(function) => return Expr::call(function, arguments),
        None => return Err(format!("there is no function {name}")),
    };
    match (name, &arguments[..]) {
        ("if", [_, _, _]) => return Expr::call(Function::Case, arguments),
        ("if", _) => return Err("if takes a condition and two results".into()),
        ("date_part", [part, _]) => {
            let part = functions::date_part(part.as_text())?;
            return call_named(part, arguments.split_off(1));
        }
        ("date_part", _) => return Err("date_part takes a part, such as 'year', and a time".into()),
        _ => {}
    }
    let costs = functions::overloads(name).filter_map(|own| Some((own, cost(own, &arguments)?)));
    let Some((overload, _)) = costs.min_by_key(|&(_, cost)| cost) else {
        return Err(misfit(name, &arguments));
    };
    let arguments = if overload.parameters.first() == Some(&ANY) {
        let has_timestamps = arguments.iter().any(|own| own.data_type == DataType::Timestamp);
        let arguments = comparable(arguments)?;
        if has_timestamps { cast_all(arguments, DataType::Timestamp)? } else { arguments }
    } else {
        let converted = arguments.into_iter().zip(overload.parameter_types());
        converted.map(|(argument, to)| argument.cast(to)).collect::<Result<_, _>>()?
    };
    // A constant that can never work, such as a malformed pattern, is reported before any row is read.
    (overload.prepare)(&arguments)?;
    let data_type = match overload.parameters.first() {
        Some(&ANY) => arguments[0].data_type,
        _ => overload.result,
    };
    Ok(simplify::simplified(Function::Named(name), arguments, data_type))
}

/// How far the `arguments` are from those that `overload` takes, if they can be converted.
fn cost(overload: &Overload, arguments: &[Expr]) -> Option<u32> {
    use DataType::{Date, Float, Null, Number, Text, Timestamp};
    let cost = |(argument, to): (&Expr, DataType)| {
        Some(match (argument.data_type, to) {
            (from, _) if from == to || to == ANY || (from.is_text() && to == Text) => 0,
            (Null, _) | (Number, Float) | (Date, Timestamp) => 1,
            (from, _) if from.is_text() => {
                let is_misspelled = matches!(argument.spelled(to), Some(Err(_)));
                (if matches!(to, Number | Timestamp) { 3 } else { 4 })
                    + 100 * u32::from(is_misspelled)
            }
            (Float, Number) => 7,
            (_, Text) => 8,
            _ => return None,
        })
    };
    let costs = arguments.iter().zip(overload.parameter_types()).map(cost);
    overload.takes(arguments.len()).then(|| costs.sum())?
}

fn misfit(name: &str, arguments: &[Expr]) -> String {
    let types: Vec<_> = arguments.iter().map(|argument| argument.data_type).collect();
    if types.contains(&DataType::Interval) && types.contains(&DataType::Months) {
        return MIXED_INTERVALS.into();
    }
    let mut forms: Vec<_> = functions::overloads(name).map(Overload::signature).collect();
    let mut seen = std::collections::HashSet::new();
    forms.retain(|form| seen.insert(form.clone()));
    let given: Vec<_> = types.iter().map(DataType::to_string).collect();
    format!("{name} cannot take ({}); it takes {}", given.join(", "), forms.join(" or "))
}

//! Folds the constants of a call, and drops the branches that they rule out.

use super::{DataType, Expr, ExprKind, Function, Value};
use crate::key::Notation;

/// The call of `function` on `arguments` of the right types, or something simpler with the same values.
pub(super) fn simplified(
    function: Function,
    mut arguments: Vec<Expr>,
    data_type: DataType,
) -> Expr {
    let is = |argument: &Expr, value: Value| argument.as_literal() == Some(&value);
    match function {
        Function::Cast(to) | Function::TryCast(to) if arguments[0].data_type == to => {
            return arguments.remove(0);
        }
        Function::And | Function::Or => {
            let decisive = function == Function::Or;
            let parts = arguments.into_iter().flat_map(|argument| match argument.kind {
                ExprKind::Call(inner, parts) if inner == function => parts,
                _ => vec![argument],
            });
            arguments = parts.filter(|part| !is(part, (!decisive).into())).collect();
            if arguments.iter().any(|part| is(part, decisive.into())) {
                return Value::Boolean(decisive).into();
            }
        }
        Function::Coalesce => {
            arguments.retain(|argument| !is(argument, Value::Null));
            let constant = arguments.iter().position(|argument| argument.as_literal().is_some());
            arguments.truncate(constant.map_or(usize::MAX, |last| last + 1));
        }
        Function::Case => {
            let mut rest = std::mem::take(&mut arguments).into_iter();
            while let Some(first) = rest.next() {
                match (first.as_literal(), rest.next()) {
                    (_, None) => arguments.push(first),
                    (None, Some(result)) => arguments.extend([first, result]),
                    (Some(Value::Boolean(true)), Some(result)) => rest = vec![result].into_iter(),
                    (Some(_), Some(_)) => {}
                }
            }
        }
        _ => {}
    }
    let is_choice =
        matches!(function, Function::And | Function::Or | Function::Coalesce | Function::Case);
    if is_choice && arguments.len() == 1 {
        return arguments.remove(0);
    }
    let call = Expr { kind: ExprKind::Call(function, arguments), data_type };
    // A constant that fails is left to fail for the rows that reach it, and there may be none.
    if call.arguments().iter().all(|argument| argument.as_literal().is_some())
        && let Ok(value) = call.value(&|_| Value::Null, &Notation::default())
    {
        return Expr { kind: ExprKind::Literal(value), data_type };
    }
    call
}

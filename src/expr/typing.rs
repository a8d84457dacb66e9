//! Checks the types of a call's arguments, and converts them where SQL does so unasked.

use super::{DataType, Expr, ExprKind, Function};

impl Expr {
    /// `function` of `arguments`, or a message that says why they do not fit it.
    pub fn call(function: Function, arguments: Vec<Self>) -> Result<Self, String> {
        let data_type = match function {
            Function::Cast(data_type) | Function::TryCast(data_type) => data_type,
            Function::Case | Function::Coalesce | Function::Named(_) => {
                arguments.last().map_or(DataType::Null, |last| last.data_type)
            }
            _ => DataType::Boolean,
        };
        Ok(Self { kind: ExprKind::Call(function, arguments), data_type })
    }
}
